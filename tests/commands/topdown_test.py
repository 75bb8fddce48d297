"""Top-down analysis finds what holds a program back, on every part: in `stat`, and in a guest's own perf."""

import csv
import re
import unittest

from harness import FULL, CommandTest
from linux_harness import LinuxTest
from perf_metrics import PERF

# Each share, by all of the names that the vendors give it.
LEVEL_1 = {"fetch": "frontend_bound", "speculation": "bad_speculation", "backend": "backend_bound", "retiring": "retiring"}
LEVEL_2 = {"memory": "memory_bound|resource_bound|backend_bound_(by_)?memory", "core": "core_bound|backend_bound_(by_)?cpu"}

# The loops of bound.c, and their largest shares.
LOOPS = {"memory": ("backend", "memory"), "mispredicts": ("speculation",), "fetch": ("fetch",), "arithmetic": ("backend", "core")}
COMPILERS = {"x86-64": "cc", "arm64": "aarch64-linux-gnu-gcc", "sparc64": "sparc64-linux-gnu-gcc", "8xx": "powerpc-linux-gnu-gcc"}


def shares(level, metrics):
    return {share: value for share, names in level.items() for name, value in metrics.items()
            if re.fullmatch(f"(tma_)?({names})", name)}


class Shares(CommandTest):
    def check(self, loop, metrics, losses_only=False):
        self.assertAlmostEqual(sum(shares(LEVEL_1, metrics).values()), 100, delta=2, msg=metrics)
        for level, largest in zip((LEVEL_1, LEVEL_2), LOOPS[loop]):
            found = shares(level, metrics)
            self.assertEqual(found.keys(), level.keys())
            if losses_only:
                found.pop("retiring", None)
            self.assertEqual(max(found, key=found.get), largest, metrics)


class StatTest(Shares):
    def metrics(self, cpu, *command):
        text = self.pmuemu("stat", "--cpu", cpu, "--hermetic", "--td-level", "2", "-x,", *command).stderr
        return {row[-1].split()[-1]: float(row[-2]) for row in csv.reader(text.splitlines()) if not row[2]}

    def test_each_loop_has_its_own_largest_share_on_every_part(self):
        parts = [line.split()[:2] for line in self.pmuemu("list", "cpus").stdout.splitlines()[1:]]
        for arch in {arch for _, arch in parts}:
            program = self.compile("portable/bound.c", "-static", compiler=COMPILERS[arch])
            for cpu in (cpu for cpu, its in parts if its == arch):
                for loop in LOOPS:
                    with self.subTest(cpu=cpu, loop=loop):
                        metrics = self.metrics(cpu, program, loop)
                        # An MPC885 loses two slots to a mispredict, and fills as many to test a bit and branch.
                        self.check(loop, metrics, losses_only=(cpu, loop) == ("mpc885", "mispredicts"))

    def test_a_stream_of_stores_is_bound_by_memory_on_intel(self):
        program = self.compile("portable/bound.c", "-static")
        for cpu in ("broadwell", "alderlake", "alderlake-e"):
            found = shares(LEVEL_2, self.metrics(cpu, program, "stores"))
            self.assertGreater(found["memory"], 4 * found["core"], cpu)


class PerfTest(Shares, LinuxTest):
    kernel = "6.12"

    def test_perf_finds_the_same(self):
        groups = {"zen4": "Pipeline", "zen5": "Pipeline", "broadwell": "Topdown", "alderlake": "Topdown", "alderlake-e": "Topdown"}
        self.compile("portable/bound.c", "-static")
        for self.cpu in groups if FULL else ("broadwell", "alderlake"):
            levels = f"{groups[self.cpu]}L1,{groups[self.cpu]}L2"
            # Where perf has to multiplex, a slow clock and short turns give each event many of them.
            script = f"""for file in /sys/bus/event_source/devices/cpu*/perf_event_mux_interval_ms; do echo 1 > $file; done
                for loop in {' '.join(LOOPS)}; do {PERF} stat --all-user -M {levels} ./bound $loop 2>&1; echo ==; done"""
            outputs = self.shell(script, "--mhz", 100, "--add", PERF.parent).stdout.split("==\n")
            for loop, output in zip(LOOPS, outputs[:-1], strict=True):
                with self.subTest(cpu=self.cpu, loop=loop):
                    self.check(loop, {name: float(value) for value, name in re.findall(r"# +(\S+) %\w* +(\w+)", output)})


if __name__ == "__main__":
    unittest.main()
