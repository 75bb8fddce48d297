"""The Zen parts under Debian's kernels and the real perf: each generation's driver, IBS and metrics."""

import collections
import re
import unittest

from harness import FULL
from linux_harness import HIDE_KERNEL, LOOP_INSTRUCTIONS, QUICKLY, LinuxTest, counts
from linux_perf_test import COMPLAINTS
from perf_metrics import PERF

# From the logs of real parts: the core's driver, IBS's capabilities, and the data fabric's counters.
BANNERS = {
    "zen3": ("Fam17h+ core perfctr, AMD PMU driver.", 0x3FF, 4),
    "zen4": ("Fam17h+ 16-deep LBR, core perfctr, AMD PMU driver.", 0xBFF, 16),
    "zen5": ("Fam17h+ 16-deep LBR, core perfctr, AMD PMU driver.", 0x81BFF, 16),
}
RECORD = f"{PERF} record {QUICKLY} -N -q -o /tmp/data"


class Zen:
    def checked(self, script):
        result = self.shell(f"{HIDE_KERNEL} {script}; dmesg", "--check", "--smp", 2)
        self.assertNotRegex(result.stdout, COMPLAINTS)
        self.assertNotRegex(result.stderr, r"(note|error)\[")
        return result

    def test_the_driver_finds_the_part_and_counts_and_samples(self):
        self.guest("loop")
        result = self.checked("perf stat -x, -e instructions:u ./loop;"
                              f"{RECORD} -e instructions:u -c 100000 taskset 1 ./loop; {PERF} script -i /tmp/data -F event")
        core, ibs, fabric = BANNERS[self.cpu]
        for line in (f"Performance Events: {core}", f"AMD IBS detected ({ibs:#010x})", f"{fabric} amd_df counters"):
            self.assertIn(line, re.sub(" +", " ", result.stdout))
        self.assertEqual(counts(result.stderr)["instructions:u"], LOOP_INSTRUCTIONS)
        # 80 periods, and some for taskset, less what is left over on each CPU.
        self.assertIn(result.stdout.count("instructions:u"), range(79, 85))

    def test_ibs_samples_fetches_and_loads(self):
        self.guest("loop")
        self.guest("precise")
        result = self.checked(
            f"{RECORD} -a -R -e ibs_fetch/rand_en=1/ -c 40000 ./loop; {PERF} script -i /tmp/data -F ip,dso;"
            f"{PERF} script -i /tmp/data -D | grep ibs_fetch_ctl;"
            f"{PERF} mem record -- {QUICKLY} -N -q -a -c 50000 -o /tmp/data ./precise 0 1 0 1;"
            f"{PERF} script -i /tmp/data --comms precise -F addr,data_src")
        # The four million iterations each lie across two lines. The kernel's fetches shift a few periods.
        self.assertIn(len(re.findall(r"/loop\)$", result.stdout, re.M)), range(190, 206))
        self.assertEqual({*re.findall(r" Cnt +40000 Lat +[1-9]\d* En 1 (Val . Comp .)", result.stdout)}, {"Val 1 Comp 1"})
        loaded = re.search(r"0*(\w+) B loaded", self.call("nm", "precise").stdout)[1]
        levels = collections.Counter(re.findall(rf" {loaded} +\w+ \|OP LOAD\|LVL (.*?)\|", result.stdout))
        # Each load follows a flush. Linux 6.1 gives only the older code for the level.
        self.assertIn(list(levels), (["RAM hit"], ["Local RAM hit"]))
        self.assertGreater(sum(levels.values()), 20)


class FromZen4:
    def test_branches_are_sampled(self):
        self.guest("loop")
        result = self.checked(f"{RECORD} -b -e branches:u -c 100003 ./loop; {PERF} script -i /tmp/data -F brstack")
        self.assertEqual({len(line.split()) for line in result.stdout.splitlines() if line.strip().startswith("0x")}, {16})

    def test_a_chase_through_memory_is_bound_by_memory(self):
        self.compile("portable/bound.c", "-static")
        text = self.checked(f"{PERF} stat --all-user -M PipelineL1,backend_bound_group ./bound memory").stderr
        shares = {name: float(share) for share, name in re.findall(r"# +([\d.]+) %\w* +(\w+)", text)}
        memory = shares.pop(next(name for name in shares if name.endswith("memory")))
        core = shares.pop(next(name for name in shares if name.endswith("cpu")))
        self.assertGreater(memory, 10 * core, text)
        self.assertGreater(memory, 80, text)
        self.assertAlmostEqual(sum(shares.values()), 100, delta=5, msg=text)  # the groups take turns


# linux_perf_test.py has zen4 in every run.
for cpu in BANNERS if FULL else ("zen3", "zen5"):
    for kernel in ("6.12", "6.1") if FULL else ("6.12",):
        name = f"{cpu}_{kernel.replace('.', '_')}"
        suites = (Zen,) if cpu == "zen3" else (Zen, FromZen4)
        globals()[name] = type(name, (*suites, LinuxTest), {"cpu": cpu, "kernel": kernel})

if __name__ == "__main__":
    unittest.main()
