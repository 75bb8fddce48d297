"""False sharing under Linux, whose cores take longer turns than those of `stat`."""

import re
import unittest

from harness import ROOT
from linux_harness import HIDE_KERNEL, QUICKLY, counts, on_each_machine


class FalseSharing:
    def test_it_costs_cycles_and_c2c_finds_the_line(self):
        self.call("cc", "-O1", "-pthread", "-no-pie", "-o", "sharing", ROOT / "examples/lessons/13-sharing.c")
        result = self.shell(
            f"{HIDE_KERNEL} for distance in 1 8; do perf stat -x, -e cycles:u ./sharing $distance; done;"
            f"perf c2c record -- {QUICKLY} -N -q -a -o /tmp/data ./sharing 1;"
            "perf c2c report -i /tmp/data --stdio", "--smp", 2)
        together, apart = (sum(filter(None, counts("\n".join(lines)).values()))
                           for lines in halves(re.findall(r".*cycles:u.*", result.stderr)))
        self.assertGreater(together, 4 * apart)

        line = int(re.search(r"(\w+) B counters", self.call("nm", "sharing").stdout)[1], 16)
        first = re.search(r"^ +0 +(0x\w+) +\d+ +\d+ +([\d.]+)%", result.stdout, re.M)
        self.assertEqual(int(first[1], 16), line)
        self.assertGreater(float(first[2]), 90)
        self.assertEqual({*re.findall(r"% +(0x\w+) +\d+ +\d+ +0x\w+ .* count ", result.stdout)}, {"0x0", "0x8"})


def halves(items):
    return items[:len(items) // 2], items[len(items) // 2:]


on_each_machine(globals(), FalseSharing)

if __name__ == "__main__":
    unittest.main()
