"""--exact-only: the exact events count as they do with the whole model, and the others not at all."""

import re
import unittest

from harness import ROOT
from linux_harness import LOOP_INSTRUCTIONS, LinuxTest, counts
from profiles import Profile
from stat_harness import HERMETIC, StatTest, parse

EXACT_ONLY = (*HERMETIC, "--exact-only")
UNSUPPORTED = "<not supported>"
SOFTWARE = "clock|_time$|context-switches|migrations"


class Programs(StatTest):
    def setUp(self):
        super().setUp()
        self.sort = ("sort", "--parallel=1", self.write_words("words", 2000))

    def test_every_exact_event_is_the_same_and_no_modelled_one_counts(self):
        cases = [(cpu, *self.sort) for cpu in ("zen4", "broadwell", "alderlake")]
        for cpu, architecture in (("cortex-a76", "aarch64"), ("sparc64", "sparc64"), ("8xx", "powerpc")):
            program = self.compile("profile/sorter.c", "-static", compiler=f"{architecture}-linux-gnu-gcc")
            cases.append((cpu, program.rename(program.with_name(architecture))))
        for cpu, *command in cases:
            with self.subTest(cpu):
                listed = dict(re.findall(r"(?m)^ +(\S+) +(exact|modelled)\b", self.pmuemu("list", "--cpu", cpu).stdout))
                listed = {name: fidelity for name, fidelity in listed.items() if not re.search(SOFTWARE, name)}
                whole, compiled, interpreted = (
                    self.stat(*command, events=",".join(listed), flags=("--cpu", cpu, *flags)).counts
                    for flags in (HERMETIC, EXACT_ONLY, (*EXACT_ONLY, "--no-jit")))
                self.assertGreater(whole["instructions"], 100_000)
                self.assertEqual(compiled, interpreted)
                for name, fidelity in listed.items():
                    self.assertEqual(compiled[name], whole[name] if fidelity == "exact" else UNSUPPORTED, name)

    def test_a_profile_is_the_same(self):
        program, profiles = self.compile("profile/sorter.c", "-g"), []
        for flags in (HERMETIC, EXACT_ONLY):
            self.stat(program, events="instructions,branches,L1-dcache-loads", flags=(*flags, "--profile", "costs"))
            profiles.append(Profile(self.folder / "costs"))
        self.assertEqual(profiles[1].calls["main", "shuffle"], 3)
        self.assertTrue((profiles[0].lines, profiles[0].called) == (profiles[1].lines, profiles[1].called))

    def test_regions_match_a_baseline_from_the_whole_model(self):
        program = self.compile("profile/markers.c", "-static", "-pthread", f"-I{ROOT}/include")
        self.pmuemu("stat", "-e", "instructions", "--baseline", "base", "--update", program, "regions", 1, 1000)
        self.assertIn("instructions@outer", (self.folder / "base").read_text())
        self.pmuemu("stat", "--exact-only", "--baseline", "base", program, "regions", 1, 1000)
        self.pmuemu("stat", "--exact-only", "--baseline", "base", program, "regions", 1, 1001, status=1)

    def test_a_recording_replays_either_way(self):
        events = "instructions,cycles,task-clock"
        whole = self.stat(*self.sort, events=events, flags=(*HERMETIC, "--save", "whole.rec")).counts
        exact = self.stat(*self.sort, events=events, flags=(*EXACT_ONLY, "--save", "exact.rec")).counts
        self.assertEqual(exact["cycles"], UNSUPPORTED)
        for recording in ("whole.rec", "exact.rec"):
            for flags, expected in (((), whole), (("--exact-only",), exact)):
                result = self.pmuemu("replay", "-x,", "-o", "replayed.csv", *flags, recording)
                self.assertEqual((result.stderr, parse((self.folder / "replayed.csv").read_text())), ("", expected))

    def test_what_needs_the_model_is_refused(self):
        (self.folder / "empty.pmu").write_text("cpu zen4\n")
        self.assertIn("--exact-only", self.pmuemu("run", "--exact-only", "empty.pmu", status=2).stderr)
        self.assertIn("--exact-only", self.pmuemu("record", "--exact-only", "true", status=125).stderr)


class Guests(LinuxTest):
    def test_a_guest_counts_a_cycle_for_each_step(self):
        loop = self.guest("loop")
        result = self.linux("--exact-only", "--add", loop, "--", "perf", "stat", "-x,", "-e",
                            "instructions:u,cycles:u,branch-misses:u", loop)
        found = counts(result.stderr)
        # Taking a page fault or an interrupt is a step too.
        self.assertEqual(found["instructions:u"], LOOP_INSTRUCTIONS)
        self.assertIn(found["cycles:u"] - LOOP_INSTRUCTIONS, range(8 * 16, 8 * 16 + 50))
        self.assertEqual(found["branch-misses:u"], 0)
        self.assertIn("ex_ret_brn_misp is not supported with --exact-only", result.stderr)


if __name__ == "__main__":
    unittest.main()
