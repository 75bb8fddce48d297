"""Debian's arm64 kernels and perf on the Cortex-A76. The guests work out what to expect."""

import json
import re
import signal
import unittest

from harness import FULL
from linux_harness import ARM64_MACHINES, HIDE_KERNEL, QUICKLY, counts, on_each_machine
from linux_perf_test import COMPLAINTS, Recording

LOOP_INSTRUCTIONS = 8000606  # worked out in arm64/loop.S
CHAINED = "armv8_pmuv3/{},long/u"


class Checked(Recording):
    """Runs everything under --check, which must find nothing in the stock driver."""

    def linux(self, *arguments, **options):
        result = super().linux("--check-json", "found.json", *arguments, **options)
        self.assertEqual([json.loads(line) for line in (self.folder / "found.json").read_text().splitlines()], [])
        return result

    def stat(self, options, *flags, machine=()):
        """The commas inside an event's name are left out."""
        text = self.linux(*machine, "--", "perf", "stat", "-x,", *options.split(),
                          self.guest("loop", *flags)).stderr
        return text.replace(",long", " long")


class Counting(Checked):
    def test_the_driver_finds_seven_counters(self):
        log = self.linux("--", "dmesg", "-r").stdout
        self.assertRegex(log, r"enabled with armv8_pmuv3 PMU driver, 7 (\S+ )?counters available")
        self.assertNotRegex(log, COMPLAINTS)
        self.assertEqual(re.findall(r"(?m)^<[0-4]>.*", log), [])  # a warning, or worse

    def test_a_group_is_exact_through_interrupts_and_page_faults(self):
        found = counts(self.stat("-e {instructions:u,cycles:u,exc_taken:u},instructions:k,page-faults"))
        self.assertEqual(found["instructions:u"], LOOP_INSTRUCTIONS)
        self.assertGreaterEqual(found["page-faults"], 8 * 16)
        self.assertGreater(found["instructions:k"], 8 * 16 * 100)
        self.assertTrue(LOOP_INSTRUCTIONS / 4 < found["cycles:u"] < LOOP_INSTRUCTIONS)
        # The system calls and page faults, and the timer's few ticks.
        self.assertIn(found["exc_taken:u"] - 9 - found["page-faults"], range(-2, 4))

    def test_more_events_than_counters_take_turns(self):
        loop = self.guest("loop", "-DSPINS=10000000")
        text = self.shell("echo 1 > /sys/bus/event_source/devices/armv8_pmuv3/perf_event_mux_interval_ms;"
                          f"perf stat -x, -ddd {loop}").stderr
        found = counts(text)
        self.assertAlmostEqual(found["instructions"] / 160e6, 1, delta=0.05)
        if self.kernel != "6.1":  # which asks for an event that the part does not offer
            self.assertAlmostEqual(found["branches"] / 80e6, 1, delta=0.05)
        self.assertNotIn("<not counted>", text)
        self.assertGreater(found["L1-dcache-loads"], 0)
        self.assertLess(float(re.search(r",instructions,\d+,([\d.]+)", text)[1]), 100)

    def test_a_chained_pair_counts_past_32_bits_as_the_cycle_counter_does(self):
        events = ",".join(["cycles:u", CHAINED.format("cpu_cycles"), CHAINED.format("inst_retired")])
        cycles, chained, instructions = counts(self.stat(f"-e {{{events}}}", "-DDIVIDES=100")).values()
        self.assertGreater(cycles, 1 << 32)
        self.assertEqual((chained, instructions), (cycles, LOOP_INSTRUCTIONS + 8 * 500000 * 100))

    def test_a_program_reads_its_counter_across_context_switches(self):
        result = self.shell(f"sysctl -q kernel.perf_user_access=1; exec {self.guest('user_access')}",
                            status=128 + signal.SIGILL)
        *rows, (switches,) = [[int(word) for word in line.split()] for line in result.stdout.splitlines()]
        self.assertEqual(len(rows), 10)
        self.assertGreaterEqual(switches, 10)
        for row in rows:
            self.assertEqual(row, sorted(row))
            # The rival runs 300000 at a time. usleep() and a read of the page take a hundred or so.
            self.assertIn(row[2] - row[1] - 100_000, range(150), row)

    def test_odd_but_valid_events_earn_no_finding(self):
        self.shell(f"test $({self.guest('odd_events')} {300 if FULL else 40} 1) -gt 100")


class Sampling(Checked):
    def test_call_graphs_by_frame_pointer(self):
        # With no frame of its own, leaf() would hide its caller from the host's perf.
        calls = self.guest("calls", "-mno-omit-leaf-frame-pointer")
        self.record("-g -e cycles:u -c 30011", calls)
        chains = [tuple(sample[1:8:2]) for sample in self.samples("ip,sym", calls)]
        self.assert_mostly(chains, ("leaf", "middle", "outer", "main"))

    def test_a_chained_event_gives_a_sample_for_each_period(self):
        loop = self.guest("loop")
        self.record(f"-e {CHAINED.format('inst_retired')} -c 150000", loop)
        self.assertEqual(len(self.samples("ip", loop)), LOOP_INSTRUCTIONS // 150000)

    def test_page_sizes_and_their_walks(self):
        sizes = {12: "4K", 16: "64K", 21: "2M", 25: "32M", 30: "1024M"}
        pools = " ".join(f"hugepagesz={name} hugepages={max(1, 64 << 20 >> bits)}"
                         for bits, name in sizes.items() if bits > 12)
        program = self.guest("page_sizes")
        result = self.shell(f"{HIDE_KERNEL} perf record {QUICKLY} -d --data-page-size -c 1 "
                            f"-e mem:{1 << 40:#x}:w {program} {' '.join(map(str, sizes))}",
                            "--memory", "3G", "--append", pools, "--out", "out")
        self.assertEqual(self.samples("addr,data_page_size", program),
                         [[f"{1 << 40:x}", name] for name in sizes.values()])
        # One walk for each page of 64M. A thousand of them may also push out the program's own.
        small, medium, *large = map(int, result.stdout.split())
        self.assertEqual(large, [32, 2, 1])
        self.assertIn(medium - 1024, range(5))
        self.assertIn(small - 16384, range(5))


class FourCores(Checked):
    def test_a_migrating_task_is_counted_exactly(self):
        found = counts(self.stat("-e instructions:u,migrations", machine=("--smp", 4)))
        self.assertEqual(found["instructions:u"], LOOP_INSTRUCTIONS)
        self.assertGreaterEqual(found["migrations"], 7)

    def test_a_core_counts_and_interrupts_again_after_hotplug(self):
        result = self.shell("(cd /sys/devices/system/cpu; echo 0 > cpu2/online; cat online;"
                            "echo 1 > cpu2/online; cat online);"
                            f"perf stat -x, -e instructions:u {self.guest('loop')};"
                            f"taskset 4 {self.guest('sampled')}; grep arm-pmu /proc/interrupts",
                            "--smp", 4)
        without, again, cycles, _, *interrupts = result.stdout.split()[:8]
        self.assertEqual((without, again), ("0-1,3", "0-3"))
        self.assertEqual(counts(result.stderr)["instructions:u"], LOOP_INSTRUCTIONS)
        self.assertEqual(list(map(int, interrupts)), [0, 0, int(cycles) // 50000, 0])

    def test_cold_and_restored_runs_are_identical(self):
        loop = self.guest("loop")
        script = (f"perf stat -a -A -d {loop}; {HIDE_KERNEL} perf record {QUICKLY} -a -c 20000 {loop};"
                  "head -c 16 /dev/urandom | md5sum; date; cat /proc/interrupts /proc/timer_list; dmesg")
        self.linux("--smp", 4, "--", "true")
        cold, restored = [self.shell(script, "--smp", 4, "--out", out, "-v", *options)
                          for out, options in (("cold", ["--from-boot"]), ("out", []))]
        self.assertEqual((cold.stdout, cold.stderr), (restored.stdout, restored.stderr))
        self.call("cmp", "cold/perf.data", "out/perf.data")
        self.assertEqual(len({cpu for cpu, in self.samples("cpu", loop)}), 4)


class EightCores(Checked):
    def test_each_has_a_pmu(self):
        rows = re.findall(r"CPU(\d),(\d+),", self.stat("-a -A -e instructions", machine=("--smp", 8)))
        self.assertEqual([cpu for cpu, _ in rows], list("01234567"))
        self.assertEqual([int(count) > LOOP_INSTRUCTIONS / 4 for _, count in rows], [True] * 4 + [False] * 4)


for tests in Counting, Sampling, FourCores, *[EightCores] * FULL:
    on_each_machine(globals(), tests, machines=ARM64_MACHINES)

if __name__ == "__main__":
    unittest.main()
