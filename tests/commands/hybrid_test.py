"""stat, record, replay and the other commands on a package with two kinds of core."""

import csv
import re
import unittest

from linux_harness import LOOP_INSTRUCTIONS
from stat_harness import FREESTANDING, HERMETIC, StatTest, parse

FOUR = ("--cpu", "alderlake", "--smp", "4")
LOOP_BRANCHES = 8 * (1 + 16 + 500000 + 1) + 1  # each iteration has a system call and three loops
LOOP_STORES = 8 * 16


class Hybrid(StatTest):
    def setUp(self):
        super().setUp()
        self.loop = self.compile("linux/loop.S", *FREESTANDING)

    def test_an_event_counts_on_both_kinds_or_names_the_one(self):
        events = ("instructions,branches,cpu_core/instructions/,cpu_atom/instructions/u,"
                  "mem_inst_retired.all_stores:u,mem_uops_retired.all_stores,cpu/event=0xc0/")
        found = self.stat(self.loop, events=events, flags=FOUR).counts
        self.assertEqual(found["instructions"], LOOP_INSTRUCTIONS)
        self.assertEqual(found["cpu/event=0xc0/"], LOOP_INSTRUCTIONS)
        self.assertAlmostEqual(found["branches"], LOOP_BRANCHES, delta=1)
        self.assertEqual(found["cpu_core/instructions/"] + found["cpu_atom/instructions/u"],
                         LOOP_INSTRUCTIONS)
        self.assertAlmostEqual(found["cpu_core/instructions/"], LOOP_INSTRUCTIONS / 2, delta=20)
        self.assertEqual(found["cpu_core/mem_inst_retired.all_stores/u"], LOOP_STORES / 2)
        self.assertEqual(found["cpu_atom/mem_uops_retired.all_stores/"], LOOP_STORES / 2)

    def test_one_core_is_a_p_core(self):
        found = self.stat("true", events="cpu_core/slots/,cycles,cpu_atom/cycles/",
                          flags=FOUR[:2]).counts
        self.assertEqual(found["cpu_core/slots/"], 6 * found["cycles"])
        self.assertEqual(found["cpu_atom/cycles/"], "<not supported>")
        self.assertIn("cpu_atom has no event or term \"slotz\"",
                      self.pmuemu("stat", *FOUR, "-e", "cpu_atom/slotz/", "true", status=None).stderr)

    def test_each_kind_has_its_own_top_down_shares(self):
        rows = csv.reader(self.pmuemu("stat", "-x,", *FOUR, "--topdown", self.loop).stderr.splitlines())
        shares = [(row[-1], float(row[-2])) for row in rows if row[-1].startswith("%  tma")]
        for kind in ("cpu_core", "cpu_atom"):
            own = [share for name, share in shares if name.endswith(f" of {kind}")]
            self.assertEqual(len(own), 4)
            self.assertAlmostEqual(sum(own), 100, delta=0.1)

    def test_a_recording_replays_on_the_same_cores(self):
        events = "cycles,cpu_core/instructions/,cpu_atom/instructions/,cpu_atom/cycles/"
        live = self.stat(self.loop, events=events, flags=(*FOUR, *HERMETIC, "--save", "run.rec"))
        self.assertEqual(parse(self.pmuemu("replay", "-x,", "-e", events, "run.rec").stderr),
                         live.counts)

    def test_a_profile_charges_each_kind_its_own(self):
        events = "instructions,cpu_atom/instructions/,cpu_core/instructions/"
        found = self.stat(self.loop, events=events, flags=(*FOUR, "--profile", "profile")).counts
        totals = re.search(r"(?m)^(?:summary|totals): (.*)", (self.folder / "profile").read_text())
        self.assertEqual(list(map(int, totals[1].split())), list(found.values()))

    def test_samples_come_only_from_the_kind_asked_for(self):
        self.pmuemu("record", *FOUR, "-c", "100000", "-e", "instructions,cpu_atom/instructions/",
                    self.loop)
        events = self.call("perf", "script", "-F", "event").stdout.split()
        self.assertIn(events.count("instructions:"), range(76, 81))
        self.assertIn(events.count("cpu_atom/instructions/:"), range(38, 41))

    def test_explain_and_list_lead_to_the_e_cores(self):
        for event in ("topdown_fe_bound.all", "cpu_atom/instructions/"):
            self.assertIn("alderlake-e", self.pmuemu("explain", "--cpu", "alderlake", event).stdout)
        self.assertIn("--cpu alderlake-e", self.pmuemu("list", "--cpu", "alderlake").stdout)

    def test_a_log_shows_its_part_and_its_e_cores(self):
        # The two values of PERF_CAPABILITIES differ in bit 15, which offers PERF_METRICS.
        accesses = [(0, "read_msr: 345, value f4ff"),
                    (0, "write_msr: 38f, value 1000f000000ff"),
                    (9, "read_msr: 345, value 74ff"),
                    (9, "write_msr: 38f, value 1000f000000ff #GP")]
        (self.folder / "log").write_text("".join(
            f"  perf-1 [{cpu:03}] d..1. 1.000000: {access}\n" for cpu, access in accesses))
        self.assertIn("alderlake: 4 match, 0 differ", self.pmuemu("replay", "log").stderr)


if __name__ == "__main__":
    unittest.main()
