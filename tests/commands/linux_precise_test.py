"""PEBS, the LBR and BTS of Intel's parts, under Debian's kernels and the real perf, with --check."""

import functools
import re
import statistics
import unittest

from harness import FULL
from linux_harness import HIDE_KERNEL, QUICKLY, LinuxTest

# From precise.c.
PATTERN, MULTIPLIES, MISSES = "0x1122334455667788", 20, 200 * 20


class Precise(LinuxTest):
    kernel = "6.12"

    def record(self, tool, options, program, *arguments):
        """A finding that is an error fails the test."""
        command = f"perf {tool} {QUICKLY} -N -q {options} -- {program} {' '.join(map(str, arguments))}"
        self.shell(HIDE_KERNEL + command, "--check", "--smp", self.cores, "--out", "out")

    def script(self, fields):
        """From the host's perf, which is quicker than the guest's."""
        return self.call("perf", "script", "-f", "-i", "out/perf.data", "-F", fields).stdout

    @functools.cache
    def address(self, program, symbol):
        return int(re.search(rf"(\w+) \w {symbol}\n", self.call("nm", program).stdout)[1], 16)

    def lines(self, fields, pattern):
        found = [line for line in self.script(fields).splitlines() if re.search(pattern, line)]
        self.assertGreater(len(found), 10, pattern)
        return found


class AlderLake(Precise):
    cpu, cores = "alderlake", 4
    multiply_cycles = {"cpu_core": 3, "cpu_atom": 4}

    def sample(self, options, tool="record"):
        self.record(tool, options, self.guest("precise"), 0, 3)

    def cycles(self, modifiers):
        return "-c 20011 -e " + ",".join(f"{pmu}/event=0x3c/{modifiers}" for pmu in self.multiply_cycles)

    def check_branches(self):
        """Three entries in a row are a round of leaf(), and their cycles are its multiplies'."""
        for pmu, multiply in self.multiply_cycles.items():
            rounds = []
            for line in self.lines("event,brstacksym", rf"{pmu}\S+( +leaf\S+/leaf\S+){{32}} *$"):
                entries = [entry.split("/") for entry in line.split()[1:4]]
                self.assertEqual({entry[6] for entry in entries}, {"COND", "UNCOND", "IND"})
                rounds.append(sum(int(entry[5]) for entry in entries))
            self.assertEqual(statistics.mode(rounds), MULTIPLIES * multiply)

    def test_records_hold_registers_and_branches(self):
        self.sample(self.cycles("uppp") + " --intr-regs=bx,xmm7 -b")
        self.check_branches()
        for pmu in self.multiply_cycles:
            for line in self.lines("event,ip,sym,symoff,iregs", rf"{pmu}.* leaf\+0x[2-4]. "):
                self.assertRegex(line, f"BX:{PATTERN} +XMM7:{PATTERN} ")

    @unittest.skipUnless(FULL, "only with PMUEMU_TEST_FULL=1")
    def test_the_handler_reads_branches(self):
        self.sample(self.cycles("u") + " -b")
        self.check_branches()

    def test_call_stacks_outlast_sleeps_and_moves(self):
        self.sample(self.cycles("u") + " --call-graph lbr")
        samples = [block.split() for block in self.script("event,ip,sym").split("\n\n")]
        for pmu in self.multiply_cycles:
            chains = [words[2:10:2] for words in samples if words[2:3] == ["leaf"] and pmu in words[0]]
            self.assertGreater(len(chains), 10)
            self.assertEqual(chains, [["leaf", "middle", "outer", "main"]] * len(chains))

    def test_perf_mem_finds_the_loads_and_stores_that_miss(self):
        self.sample("-c 97", tool="mem record --all-user")
        for pmu in self.multiply_cycles:
            for variable, operation in (("loaded", "LOAD"), ("stored", "STORE")):
                lines = self.lines("event,addr,data_src,weight,ip,sym", f"{pmu}.* misses$")
                lines = [line for line in lines if f" {self.address('precise', variable):x} " in line]
                self.assertAlmostEqual(len(lines), MISSES / 97, delta=3)
                for line in lines:
                    self.assertRegex(line, rf"OP {operation}\|LVL [^|]*RAM hit\|.*\|TLB L1 or L2 hit")
                    self.assertGreater(int(line.split()[-3]), 100)


@unittest.skipUnless(FULL, "only with PMUEMU_TEST_FULL=1")
class AlderLake_6_1(AlderLake):
    kernel = "6.1"


if __name__ == "__main__":
    unittest.main()
