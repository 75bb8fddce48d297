"""alderlake under Debian's kernels and the real perf: two PMUs, top-down, and the uncore."""

import re
import unittest

from harness import FULL
from linux_harness import HIDE_KERNEL, LOOP_INSTRUCTIONS, QUICKLY, USER_CACHE, LinuxTest, counts
from linux_perf_test import COMPLAINTS

NEWER_PERF = USER_CACHE / "pmuemu" / "perf-6.12" / "perf"
# From the logs of real parts. Stable kernels differ in the order of the words.
BANNER = ["Alderlake Hybrid events", "XSAVE Architectural LBR", "PEBS fmt4+-baseline",
          "AnyThread deprecated", "32-deep LBR", "full-width counters", "Intel PMU driver."]
SLOTS_PER_CYCLE, MULTIPLY_CYCLES = 6, 3


class Hybrid(LinuxTest):
    kernel, cpu = "6.12", "alderlake"

    def setUp(self):
        super().setUp()
        self.perfs = ["perf", NEWER_PERF] if NEWER_PERF.exists() else ["perf"]

    def checked(self, script, cores=4):
        """The checker's errors would make the status 1."""
        return self.shell(script, "--check", "--smp", cores)

    def test_the_driver_finds_both_kinds_of_core(self):
        result = self.checked("cat /sys/devices/cpu_core/cpus /sys/devices/cpu_atom/cpus; dmesg")
        self.assertEqual(result.stdout.split()[:2], ["0-1", "2-3"])
        line = re.search("Performance Events: (.*)", result.stdout)[1]
        self.assertCountEqual(re.split(", +", line), BANNER)
        self.assertEqual(re.findall(r"(?:event|global_ctrl) mask: +(\w+)", result.stdout),
                         ["0001000f000000ff", "000000070000003f"])
        self.assertNotRegex(result.stdout, COMPLAINTS)

    def test_the_counts_of_a_migrating_loop_add_up(self):
        self.guest("loop")
        events = "cpu_core/instructions/u,cpu_atom/instructions/u"
        result = self.checked(f"perf stat -x, --no-scale -e {events} ./loop; {HIDE_KERNEL}"
                              f"perf record {QUICKLY} -N -q -e {events} -c 100000 -o /tmp/data ./loop;"
                              "perf script -i /tmp/data -F event")
        found = counts(result.stderr).values()
        self.assertEqual(sum(found), LOOP_INSTRUCTIONS)
        # Half of the iterations are on each kind. Each of the four CPUs keeps a part of a period.
        for count, kind in zip(found, ("cpu_core", "cpu_atom")):
            self.assertAlmostEqual(count, LOOP_INSTRUCTIONS / 2, delta=20)
            self.assertIn(result.stdout.count(kind), range(38, 41))

    def test_top_down_shares_make_a_whole(self):
        self.guest("loop")
        for cores in (4, 1):
            for perf in self.perfs:
                with self.subTest(cores=cores, perf=perf):
                    text = self.checked(f"{perf} stat --topdown -x, ./loop", cores).stderr
                    shares = [float(word) for word in re.findall(r"\d+\.\d+", text.splitlines()[-1])]
                    self.assertAlmostEqual(sum(shares[:4]), 100, delta=1, msg=text)

    def test_rdpmc_reads_the_metrics_across_context_switches(self):
        self.guest("topdown")
        direct, read = self.checked("taskset 1 ./topdown").stdout.splitlines()
        slots, *shares = map(int, direct.split())
        read_slots, *read_level_1 = map(int, read.split())
        # A million multiplies, each of which waits for the last and fills one slot.
        per_multiply = SLOTS_PER_CYCLE * MULTIPLY_CYCLES
        self.assertAlmostEqual(slots / (1000000 * per_multiply), 1, delta=0.02)
        self.assertEqual(sum(shares[:4]), 255)
        self.assertAlmostEqual(shares[0], 255 / per_multiply, delta=2)
        self.assertGreater(shares[3] - shares[7], 230)
        self.assertAlmostEqual(read_slots / slots, 1, delta=0.001)
        for share, count in zip(shares, read_level_1):
            self.assertAlmostEqual(255 * count / read_slots, share, delta=1.1)

    def test_the_memory_controllers_see_a_stream(self):
        self.guest("stream")
        free, other = "uncore_imc_free_running", "unc_m_cas_count_rd,unc_arb_trk_requests.all"
        found = counts(self.checked(
            f"perf stat -x, -a -e {free}/data_read/,{free}/data_write/,{free}/data_total/,{other} "
            "./stream 1").stderr)
        # The kernel's clearing of the pages and the pass each read and write 256 MiB.
        mebibytes = [count / (1 if "/" in event else 2**14) for event, count in found.items()]
        self.assertEqual(len(found), 5)
        for got, expected in zip(mebibytes, (512, 512, 1024, 512, 1024)):
            self.assertAlmostEqual(got / expected, 1, delta=0.05, msg=found)


@unittest.skipUnless(FULL, "only with PMUEMU_TEST_FULL=1")
class Hybrid_6_1(Hybrid):
    kernel = "6.1"


if __name__ == "__main__":
    unittest.main()
