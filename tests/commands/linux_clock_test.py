"""--mhz: every clock that a guest can read tells the same, slower time."""

import re
import unittest

from harness import CommandTest
from linux_harness import LinuxTest, counts, on_each_machine

READ_MSR = "dd if=/dev/cpu/0/msr bs=8 count=1 iflag=skip_bytes status=none skip=$(({})) | od -An -tx8"


class SlowClock:
    def test_a_busy_second_is_that_many_million_cycles(self):
        result = self.shell("dmesg | grep 'Refined TSC';"
                            "perf stat -x, -a -e cycles,msr/tsc/,duration_time --timeout 1000 "
                            "-- busybox sh -c 'while :; do :; done'", "--mhz", "100", status=None)
        found = counts(result.stderr)
        seconds = found["duration_time"] / 1e9
        # Linux measured the TSC against the ACPI timer, and the APIC's timer ended the second.
        self.assertAlmostEqual(float(re.search(r"([\d.]+) MHz", result.stdout)[1]), 100, delta=0.01)
        self.assertAlmostEqual(seconds, 1, delta=0.05)
        for event in ("cycles", "msr/tsc/"):
            self.assertAlmostEqual(found[event] / seconds / 1e6, 100, delta=2, msg=event)


class Registers(LinuxTest):
    kernel, cpu = "6.1", "broadwell"

    def test_each_frequency_has_its_own_snapshot_and_ratios(self):
        script = f"grep 'model name' /proc/cpuinfo; {READ_MSR.format(0xce)}; {READ_MSR.format(0x198)}"
        for options, brand, ratio in ((["--mhz", "100"], "0.10GHz", 1), ([], "2.40GHz", 24)):
            *_, name, info, status = self.shell(script, *options).stdout.split()
            self.assertEqual(name, brand)
            self.assertEqual([int(value, 16) >> 8 & 0xff for value in (info, status)], [ratio] * 2)


class Refusals(CommandTest):
    def test_a_frequency_that_cannot_be_is_refused(self):
        for mhz, cause in (("9", "10 to 3800 MHz"), ("3801", "10 to 3800 MHz"), ("0", "--mhz"),
                           ("fast", "--mhz"), (str(2**32 + 100), "too large")):
            self.assertIn(cause, self.pmuemu("linux", "--mhz", mhz, "true", status=125).stderr)
        self.assertIn("only for linux and boot",
                      self.pmuemu("stat", "--mhz", "100", "true", status=125).stderr)


on_each_machine(globals(), SlowClock)

if __name__ == "__main__":
    unittest.main()
