"""The lessons that start from a C program: what they claim follows from arithmetic.

Their counts vary a little with the compiler and the C library, so the pages are not compared with
the true output. Each claim must hold both for what a page shows and for what its commands print.
PMUEMU_UPDATE_DOCS=1 rewrites what the pages show.
"""

import os
import re
import unittest

from docs_harness import COMMAND, DocsTest, blocks
from harness import ROOT

LESSONS = ROOT / "docs" / "lessons"
PROGRAMS = ROOT / "examples" / "lessons"

# Upper bounds for what starting a program and printf add.
START_MISSES = 5000
START_LOADS = 80000

# Zen 4, from docs/timing.md and AMD's optimization guide.
WIDTH, MISPREDICT_PENALTY, FLOAT_ADD_LATENCY = 6, 13, 3
LOCKED_LATENCY, HANDOVER_LATENCY = 10, 125


def rows(output):
    """Each count of perf or pmuemu: its event, its value, and the share of the time for a counter."""
    found = re.findall(r"^ +([\d,]+) {6}(\S+).*?(?:\(([\d.]+)%\))? *$", output, re.MULTILINE)
    return [(event, int(value.replace(",", "")), float(share or 100) / 100)
            for value, event, share in found]


def counts(output):
    return {event: value for event, value, _ in rows(output)}


def metrics(output):
    return {name: float(value) / 100 for value, name in re.findall(r"([\d.]+) +% +(\w+)", output)}


class Lessons(DocsTest):
    def outputs(self, lesson):
        """Two lists of what the commands that count print: as the page has it, and in truth."""
        page = LESSONS / lesson
        text = page.read_text()
        shown, true = [], []

        def run(found):
            output = self.output_of(found[1])
            if "pmuemu" in found[1]:
                shown.append(found[2])
                true.append(output)
            else:
                self.assertEqual(output, found[2], found[1])
            return f"$ {found[1]}\n" + "".join(f"{line.rstrip()}\n" for line in output.splitlines())

        for block in blocks(text, "console"):
            text = text.replace(block[1], COMMAND.sub(run, block[1]).rstrip() + "\n")
        if os.environ.get("PMUEMU_UPDATE_DOCS"):
            page.write_text(text)
            return true, true
        self.assertEqual(*([[row[0] for row in rows(each)] for each in both] for both in (shown, true)))
        return shown, true

    def count(self, source, *arguments):
        (self.folder / "exercise.c").write_text(source)
        self.call("cc", "-O1", "-pthread", "-o", "exercise", "exercise.c")
        result = self.pmuemu("stat", "--smp", 2, "--", "./exercise", *arguments)
        return result.stdout, counts(result.stderr)

    def exercise(self, lesson, program, *arguments):
        """The counts before and after the lesson's answer replaces the function of the same name."""
        answer = blocks((LESSONS / lesson).read_text(), "c")[-1][1]
        source = program.read_text()
        start = source.index(answer.splitlines()[0])
        solved = source[:start] + answer + source[source.index("\n}\n", start) + len("\n}\n"):]
        printed, before = self.count(source, *arguments)
        printed_after, after = self.count(solved, *arguments)
        self.assertEqual(printed, printed_after)
        return before, after

    def assert_between(self, value, low, high):
        self.assertTrue(low <= value <= high, f"{value} is not in {low}..{high}")

    def assert_near(self, value, wanted, share):
        self.assertAlmostEqual(value, wanted, delta=wanted * share)

    def test_caches(self):
        loads = 1024 * 1024
        for outputs in self.outputs("9-caches.md"):
            by_rows, by_columns = map(counts, outputs)
            for each, misses in (by_rows, loads // 16), (by_columns, loads):
                self.assert_between(each["L1-dcache-loads"] - loads, 0, START_LOADS)
                self.assert_between(each["L1-dcache-load-misses"] - misses, 0, START_MISSES)
            self.assert_near(by_columns["instructions"], by_rows["instructions"], 0.01)
            self.assert_between(by_columns["cycles"] / by_rows["cycles"], 2, 2.5)

    def test_caches_exercise(self):
        before, after = self.exercise("9-caches.md", LESSONS / "exercises" / "9.c")
        self.assert_near(before["L1-dcache-load-misses"], 128**3, 0.05)
        self.assert_between(after["L1-dcache-load-misses"], 128**3 // 8, 300000)

    def test_branches(self):
        for outputs in self.outputs("10-branches.md"):
            in_order, random = map(counts, outputs)
            misses = random["branch-misses"] - in_order["branch-misses"]
            for event in "instructions", "branches":
                self.assert_near(random[event], in_order[event], 0.001)
            self.assertLess(in_order["branch-misses"], START_MISSES)
            self.assert_near(misses, 1000000 / 2, 0.01)
            # Two loops and the `if`, and a jump back after keeping a byte.
            self.assert_near(random["branch-misses"] / random["branches"], 0.5 / 3.5, 0.05)
            self.assertGreater(random["cycles"], 2 * in_order["cycles"])
            # A load from L1D takes 4 cycles, and a comparison 1.
            self.assert_near((random["cycles"] - in_order["cycles"]) / misses,
                             MISPREDICT_PENALTY + 4 + 1, 0.1)

    def test_branches_exercise(self):
        before, after = self.exercise("10-branches.md", PROGRAMS / "10-branches.c", "random")
        self.assertLess(after["branch-misses"], 10000)
        self.assertGreater(after["instructions"], before["instructions"])
        self.assertLess(after["cycles"], before["cycles"] / 2)

    def test_multiplexing(self):
        loads = 400000
        for plain, two_groups, one_group in self.outputs("11-multiplexing.md"):
            truth = counts(plain)
            for output in plain, one_group:
                self.assertEqual({share for _, _, share in rows(output)}, {1})
                self.assert_between(counts(output)["L1-dcache-loads"], loads, loads + START_LOADS)
            estimates = {event: [row[1:] for row in rows(two_groups) if row[0] == event] for event in truth}
            self.assertEqual([len(each) for each in estimates.values()], [2, 2])
            for value, share in estimates["instructions"]:
                self.assert_near(share, 0.5, 0.2)
                self.assert_near(value, truth["instructions"], 0.05)
            for value, _ in estimates["L1-dcache-loads"]:
                self.assertGreater(abs(value - loads), loads / 10)
            # With the scaling undone, each load was counted by one group or the other.
            self.assert_near(sum(value * share for value, share in estimates["L1-dcache-loads"]),
                             truth["L1-dcache-loads"], 0.05)

    def test_top_down(self):
        for chain, branches in self.outputs("12-top-down.md"):
            self.assert_near(counts(chain)["ls_not_halted_cyc"], 2000 * 2000 * FLOAT_ADD_LATENCY, 0.05)
            self.assert_near(sum(metrics(chain).values()), 1, 0.005)
            self.assert_near(metrics(chain)["retiring"], 3 / (WIDTH * FLOAT_ADD_LATENCY), 0.05)
            self.assert_near(metrics(chain)["backend_bound"], 5 / 6, 0.05)
            self.assertLess(metrics(chain)["bad_speculation"], 0.01)
            shares = metrics(branches)
            self.assertEqual(max(shares, key=shares.get), "bad_speculation")
            # Each mispredict loses the penalty, and the wait for the load and the comparison before it.
            self.assert_near(shares["bad_speculation"] * counts(branches)["ls_not_halted_cyc"],
                             1000000 / 2 * (MISPREDICT_PENALTY + 4 + 1), 0.1)

    def test_top_down_exercise(self):
        before, after = self.exercise("12-top-down.md", PROGRAMS / "12-sum.c")
        self.assert_between(after["cycles"], 2000 * 2000 * FLOAT_ADD_LATENCY / 4, before["cycles"] / 3)

    def test_false_sharing(self):
        additions = 2 * 1000000
        for outputs in self.outputs("13-false-sharing.md"):
            apart, together = map(counts, outputs)
            handovers = together["L1-dcache-load-misses"] - apart["L1-dcache-load-misses"]
            self.assert_near(together["instructions"], apart["instructions"], 0.001)
            self.assert_near(apart["cycles"], additions * LOCKED_LATENCY, 0.05)
            self.assertLess(apart["L1-dcache-load-misses"], START_MISSES)
            self.assert_between(additions / handovers, 2, 3.5)
            self.assert_near((together["cycles"] - apart["cycles"]) / handovers, HANDOVER_LATENCY, 0.07)
            self.assert_between(together["cycles"] / apart["cycles"], 4.5, 5.7)

    def test_false_sharing_exercise(self):
        _, after = self.exercise("13-false-sharing.md", PROGRAMS / "13-sharing.c", "1")
        self.assertLess(after["cycles"], 2 * 1000000 * LOCKED_LATENCY / 2)


if __name__ == "__main__":
    unittest.main()
