"""stat -d, -r, -M and --topdown. The formulas are checked against those in perf's own tables."""

import csv
import json
import math
import re
import statistics
import unittest

from harness import CommandTest
from perf_metrics import PARTS, Metrics

# Reads a digit, then runs 9 + 2000 * digit instructions.
SPIN = """
.globl _start
_start: xor %eax, %eax; xor %edi, %edi; mov %rsp, %rsi; mov $1, %edx; syscall
        movzbl (%rsp), %ecx; imul $1000, %ecx
1:      dec %ecx; jnz 1b
        mov $60, %eax; syscall
"""
TOPDOWN = {
    "zen4": ["frontend_bound", "bad_speculation", "backend_bound", "smt_contention", "retiring"],
    "broadwell": ["tma_frontend_bound", "tma_bad_speculation", "tma_backend_bound", "tma_retiring"],
}


class MetricsTest(CommandTest):
    def rows(self, *arguments, **options):
        return list(csv.reader(self.pmuemu(*arguments[:1], "-x,", *arguments[1:], **options).stderr.splitlines()))

    def split(self, rows):
        """The counts by event, and the metrics by name."""
        return {row[2]: row[0] for row in rows if row[2]}, {row[-1].split()[-1]: row[-2] for row in rows if not row[2]}

    def test_topdown_shares_out_every_slot(self):
        for cpu, width, retired, cycles in (
            ("zen4", 6, "ex_ret_ops", "ls_not_halted_cyc"),
            ("broadwell", 4, "uops_retired.retire_slots", "cpu_clk_unhalted.thread"),
        ):
            counts, metrics = self.split(self.rows("stat", "--cpu", cpu, "--topdown", "--save", "t.rec", "true"))
            self.assertEqual(list(metrics), TOPDOWN[cpu])
            self.assertAlmostEqual(sum(map(float, metrics.values())), 100, delta=0.1)
            share = 100 * int(counts[retired]) / (width * int(counts[cycles]))
            self.assertAlmostEqual(float(metrics[TOPDOWN[cpu][-1]]), share, delta=0.001)
            self.assertEqual(self.split(self.rows("replay", "--topdown", "t.rec")), (counts, metrics))

    def test_every_metric_has_perfs_formula(self):
        for part in PARTS:
            theirs = Metrics(part)
            names = re.findall(r"^  (\w+)", self.pmuemu("list", "metrics", "--cpu", part.name).stdout, re.M)
            if part.name == "zen3":  # perf has no top-down analysis for it, so that is the model's own
                names = [name for name in names if not re.match("frontend_|bad_spec|backend_|retiring", name)]
            self.assertLessEqual(set().union(*(theirs.groups[group] for group in part.modelled)), set(names))
            counts, metrics = self.split(self.rows("stat", "--cpu", part.name, "-M", ",".join(names),
                                                   "-e", ",".join(theirs.events(*names)), "true"))

            def count(event):
                return float(counts[event].replace("<not supported>", "nan")) / (1e9 if event == "duration_time" else 1)

            for name in names:
                with self.subTest(part=part.name, metric=name):
                    try:
                        wanted = theirs.value(name, count)
                    except ZeroDivisionError:
                        wanted = math.nan
                    if math.isnan(wanted):
                        self.assertIn(metrics[name], ("nan", "<not supported>"))
                    else:
                        self.assertAlmostEqual(float(metrics[name]), wanted, delta=0.005)

    def test_no_standard_metric_of_perfs_rests_on_an_unmodelled_event(self):
        for part in PARTS:
            theirs = Metrics(part)
            for group in part.modelled:
                with self.subTest(part=part.name, group=group):
                    events = ",".join(theirs.events(*theirs.groups[group]))
                    lines = self.pmuemu("stat", "--cpu", part.name, "--json", "-e", events, "true").stderr.splitlines()
                    self.assertEqual([row["event"] for row in map(json.loads, lines) if row["fidelity"] == "unmodelled"], [])

    def test_a_metric_of_a_trace_needs_what_the_trace_gives(self):
        (self.folder / "t.din").write_text("0 0\n0 1000\n0 0\n")
        lines = self.pmuemu("replay", "--json", "-M", "l1_dtlb_misses,retiring", "t.din").stderr.splitlines()
        self.assertEqual([json.loads(line)["metric-value"] for line in lines[-2:]], [2, None])

    def test_a_part_without_the_metric_says_so(self):
        (self.folder / "t.din").write_text("0 0\n")
        for flags, words in (
            (("--cpu", "mpc885", "--td-level", "3"), "levels 1 and 2"),
            (("-M", "TmaL1"), "broadwell has"),
            (("-M", "tlb,retirng"), "did you mean retiring?"),
        ):
            self.assertIn(words, self.pmuemu("replay", *flags, "t.din", status=2).stderr)

    def test_each_d_adds_events_once(self):
        def events(*flags):
            return [row[2] for row in self.rows("stat", "--all-user", *flags, "true")]

        self.assertEqual(events("-d"), events() + ["LLC-loads", "LLC-load-misses"])
        loads = [f"{cache}-load{end}" for cache in ("L1-dcache", "LLC", "L1-icache", "dTLB", "iTLB") for end in ("s", "-misses")]
        self.assertEqual(events("-dd", "-e", "cycles"), ["cycles", *loads])
        self.assertEqual(events("-d", "-dd", "-e", "cycles")[11:], ["L1-dcache-prefetches", "L1-dcache-prefetch-misses"])

    def test_repeat_gives_the_mean_and_its_standard_error(self):
        (self.folder / "spin.s").write_text(SPIN)
        self.call("cc", "-static", "-nostdlib", "-o", "spin", "spin.s")
        (row,) = self.rows("stat", "-r", "3", "-e", "instructions", "./spin", input="\1\2\6")
        runs = [9 + 2000 * digit for digit in (1, 2, 6)]
        error = 100 * statistics.stdev(runs) / math.sqrt(3) / statistics.mean(runs)
        self.assertEqual(row[:4], ["6009", "", "instructions", f"{error:.2f}%"])
        table = self.pmuemu("stat", "-r2", "./spin", input="\1\1").stderr
        self.assertRegex(table, r"\(2 runs\):(.|\n)* 2,009 +instructions .*\( \+-  0.00% \)")
        self.assertIn("leave out -I", self.pmuemu("stat", "-r2", "-I1", "./spin", status=125).stderr)


if __name__ == "__main__":
    unittest.main()
