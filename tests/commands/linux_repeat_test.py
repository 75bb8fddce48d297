"""Runs repeat exactly, on one core or four, whatever has become of the snapshot cache."""

import os
import re
import subprocess
import unittest

from harness import FULL
from linux_harness import (HIDE_KERNEL, LOOP_INSTRUCTIONS, MACHINES, QUICKLY, LinuxTest,
                           counts, new_cache, on_each_machine)


class Repeating:
    cores = 1

    def test_cold_and_restored_runs_are_identical(self):
        loop = self.guest("loop")
        script = (f"perf stat -a -A -d {loop}; {HIDE_KERNEL}"
                  f"perf record {QUICKLY} -a -b -c 20000 {loop};"
                  "head -c 16 /dev/urandom | md5sum; date +%s.%N; cat /proc/interrupts; dmesg")
        self.linux("--smp", self.cores, "--", "true")
        runs = [self.shell(script, "--smp", self.cores, "--add", loop, "--out", out, "-v", *options)
                for out, options in (("cold", ["--no-cache"]), ("restored", []))]
        self.assertEqual(runs[0].stdout, runs[1].stdout)
        self.assertEqual(runs[0].stderr, runs[1].stderr)
        self.call("cmp", "cold/perf.data", "restored/perf.data")
        cpus = self.call("perf", "script", "-f", "-i", "cold/perf.data", "-F", "cpu",
                         "--comms", "loop")
        self.assertGreater(len(cpus.stdout.split()), 100)
        self.assertEqual(len(set(cpus.stdout.split())), self.cores)


class FourCores(Repeating):
    cores = 4

    def stat(self, options):
        loop = self.guest("loop")
        return self.linux("--smp", 4, "--add", loop, "--", "perf", "stat", "-x,", *options.split(),
                          loop).stderr

    def test_a_migrating_task_is_counted_exactly(self):
        found = counts(self.stat("-e instructions:u,migrations"))
        self.assertEqual(found["instructions:u"], LOOP_INSTRUCTIONS)
        self.assertGreaterEqual(found["migrations"], 7)

    def test_each_core_counts_its_share(self):
        rows = re.findall(r"CPU(\d),(\d+),", self.stat("-a -A -e instructions:u"))
        self.assertEqual([cpu for cpu, _ in rows], list("0123"))
        for _, value in rows:
            self.assertAlmostEqual(int(value) / (LOOP_INSTRUCTIONS / 4), 1.05, delta=0.06)

    def test_a_core_counts_again_after_hotplug(self):
        loop = self.guest("loop")
        result = self.shell("cd /sys/devices/system/cpu; echo 0 > cpu2/online; cat online;"
                            "echo 1 > cpu2/online; cat online;"
                            f"perf stat -x, -e instructions:u {loop}", "--smp", 4, "--add", loop)
        self.assertEqual(result.stdout.split(), ["0-1,3", "0-3"])
        self.assertEqual(counts(result.stderr)["instructions:u"], LOOP_INSTRUCTIONS)


class Cache(LinuxTest):
    kernel, cpu = MACHINES[-1]

    def setUp(self):
        super().setUp()
        self.environment = new_cache(self.folder)
        self.snapshots = self.folder / "pmuemu" / "snapshots"

    def snapshot(self):
        (path,) = [path for path in self.snapshots.iterdir() if path.suffix != ".log"]
        return path

    def test_it_is_shared_bounded_and_rebuilt(self):
        self.snapshots.mkdir()
        for age in range(1, 70):
            (self.snapshots / f"{age}.log").touch()
            os.utime(self.snapshots / f"{age}.log", (age, age))
        command = self.command("--", "cat", "/proc/uptime", "/proc/sys/kernel/random/uuid")
        runs = [subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL,
                                 stdout=subprocess.PIPE, text=True) for _ in range(2)]
        first, second = (run.communicate()[0] for run in runs)
        self.assertEqual(([run.returncode for run in runs], first), ([0, 0], second))
        self.assertEqual(len(list(self.snapshots.iterdir())), 64)
        self.assertFalse((self.snapshots / "1.log").exists())

        made = self.snapshot().stat()
        self.assertEqual(self.call(*command, env=self.environment).stdout, first)
        self.assertEqual(self.snapshot().stat().st_ino, made.st_ino)

        with open(self.snapshot(), "r+b") as file:
            byte = os.pread(file.fileno(), 1, made.st_size // 2)
            os.pwrite(file.fileno(), bytes([byte[0] ^ 1]), made.st_size // 2)
        self.assertEqual(self.call(*command, env=self.environment).stdout, first)
        self.assertNotEqual(self.snapshot().stat().st_ino, made.st_ino)

    @unittest.skipUnless(FULL, "boots four more times")
    def test_what_affects_the_boot_has_a_snapshot_of_its_own(self):
        for options in ([], ["--append", "nmi_watchdog=0"], ["--memory", "512"], ["--skid", "3"]):
            self.linux(*options, "--", "true")
        self.assertEqual(len(list(self.snapshots.glob("*.log"))), 4)


on_each_machine(globals(), Repeating, lambda kernel, cpu: FULL)
on_each_machine(globals(), FourCores, lambda kernel, cpu: FULL or (kernel, cpu) == MACHINES[0])

if __name__ == "__main__":
    unittest.main()
