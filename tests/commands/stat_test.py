"""pmuemu stat: its counts, beside Cachegrind's and arithmetic, and the ways it prints them."""

import csv
import itertools
import json
import re
import unittest

from harness import X86_CPUS
from stat_harness import FREESTANDING, V3, StatTest

ROUNDS = 5_000_000
L1D = "32768,8,64"  # of both CPUs


class Counts(StatTest):
    def cachegrind(self, program):
        self.call("valgrind", "--tool=cachegrind", "--vex-guest-chase=no", "--cache-sim=yes",
                  "--branch-sim=yes", f"--D1={L1D}", "--cachegrind-out-file=grind", program)
        text = (self.folder / "grind").read_text()
        names, values = (re.search(f"^{key}: (.*)", text, re.M)[1].split() for key in ("events", "summary"))
        return dict(zip(names, map(int, values)))

    def test_they_agree_with_cachegrind(self):
        conditional = {"zen4": "ex_ret_cond", "broadwell": "br_inst_retired.conditional"}
        misses = {"zen4": "ls_any_fills_from_sys.all", "broadwell": "l1d.replacement"}
        for kernel, level in itertools.product(("sort", "scatter", "multiply", "blend"), ((), V3)):
            program = self.compile("process/kernels.c", f"-DKERNEL={kernel}", *level, *FREESTANDING)
            expected = self.cachegrind(program)
            for cpu in X86_CPUS:
                with self.subTest(kernel=kernel, level=level, cpu=cpu):
                    counts = self.stat(program, flags=("--cpu", cpu, "--no-prefetch"),
                                       events=f"instructions:u,{conditional[cpu]},{misses[cpu]}").counts
                    self.assertEqual(counts["instructions:u"], expected["Ir"])
                    self.assertEqual(counts[conditional[cpu]], expected["Bc"])
                    self.assertAlmostEqual(counts[misses[cpu]] / (expected["D1mr"] + expected["D1mw"]),
                                           1, delta=0.02)

    def test_a_program_can_use_rdpmc(self):
        program = self.compile("process/rdpmc.s", *FREESTANDING)
        for cpu in X86_CPUS:
            self.stat(program, flags=("--cpu", cpu), status=43)

    def test_larger_pages_take_fewer_faults_and_walks(self):
        program = self.compile("process/pages.c", "-static")
        small_pages = (64 << 20) // 4096

        def cost(*arguments, flags=()):
            counts = self.stat(program, *arguments, flags=flags).counts
            return counts["faults"], counts["dTLB-load-misses"]

        small, large, giant = cost(), cost("21"), cost("30")
        self.assertEqual(large[0] - giant[0], 32 - 1)
        self.assertAlmostEqual(small[0] - giant[0], small_pages, delta=5)
        self.assertAlmostEqual(small[1] - giant[1], small_pages, delta=100)
        self.assertLess(max(cost(flags=("--page-size", "heap=2M"))), large[0] + 10)
        # Beside the 32 or 33 of the area: the image, the heap and the stack.
        self.assertLessEqual(cost(flags=("--page-size", "2M"))[0], 33 + 4)
        self.stat(program, "22", status=1)


class Layouts(StatTest):
    def setUp(self):
        super().setUp()
        self.program = self.compile("process/recorded.s", f"-Wa,--defsym,ROUNDS={ROUNDS}", *FREESTANDING)
        self.instructions = 42 + 2 * ROUNDS

    def printed(self, *flags):
        result = self.pmuemu("stat", *flags, "--", self.program)
        self.assertEqual(result.stdout, "\0" * 16)
        return result.stderr

    def test_the_table_has_the_default_events_and_marks_estimates(self):
        table = self.printed()
        self.assertRegex(table, rf"\n +{self.instructions:,} +instructions +# +[\d.]+ insn per cycle\n")
        self.assertRegex(table, r" cycles +# +[\d.]+ GHz +\(modelled\)\n")
        self.assertRegex(table, r" 1\.00\d{7} seconds time elapsed")

    def test_separated_values_quote_a_name_with_a_comma(self):
        raw = "cpu/event=0xc0,umask=0/"
        rows = list(csv.reader(self.printed("-x,", "-e", f"{raw},instructions:k", "-e",
                                            "task-clock,ls_smi_rx").splitlines()))
        self.assertEqual(rows[0][:3], [str(self.instructions), "", raw])
        self.assertEqual(rows[1][:3], ["0", "", "instructions:k"])
        self.assertEqual(rows[2][1:3], ["msec", "task-clock"])
        self.assertAlmostEqual(float(rows[2][0]), int(rows[2][3]) / 1e6, delta=0.01)
        self.assertEqual({len(row) for row in rows}, {7})

    def test_an_unmodelled_event_is_not_a_zero(self):
        self.assertTrue(self.printed("-x;", "-e", "node-stores").startswith("<not supported>;;node-stores;"))

    def test_json_has_perfs_keys(self):
        (row,) = map(json.loads, self.printed("--json", "-e", "instructions").splitlines())
        self.assertEqual((row["event"], float(row["counter-value"]), row["unit"], row["fidelity"]),
                         ("instructions", self.instructions, "", "exact"))

    def test_intervals_add_up_and_go_on_through_a_sleep(self):
        whole = self.stat(self.program).counts
        rows = list(csv.reader(self.printed("-x,", "-I", "1", "-e", "instructions,cycles").splitlines()))
        for event in ("instructions", "cycles"):
            self.assertEqual(sum(int(row[1]) for row in rows if row[3] == event), whole[event])
        times = [float(row[0]) for row in rows[::2]]
        self.assertGreater(len(times), 1001)
        for number, time in enumerate(times[:-1], 1):
            self.assertAlmostEqual(time, number / 1000, delta=1e-5)

    def test_bad_options_run_nothing_and_keep_the_old_output(self):
        (self.folder / "old").write_text("old")
        for flags, cause in ((("-e", "instrutions"), "did you mean instructions"),
                             (("-x,", "--json"), "choose one"),
                             (("--page-size", "64K"), "4K, 2M"),
                             (("--page-size", "code=2M"), "text, heap"),
                             (("--memory", "5"), "memory limit"),
                             (("--save", "missing/file"), "missing/file")):
            result = self.pmuemu("stat", "-o", "old", *flags, "--", self.program, status=125)
            self.assertIn(cause, result.stderr)
            self.assertEqual((result.stdout, (self.folder / "old").read_text()), ("", "old"))


if __name__ == "__main__":
    unittest.main()
