"""Stock kernels under --check: no error for correct code, and the one true error that they have."""

import json
import unittest

from harness import FULL
from linux_harness import on_each_machine

WORK = "busybox sha1sum /bin/busybox"
RECORD = "perf record -B -N --no-bpf-event"
# Linux does read running counters with no fence, and leaves PEBS's reload value unrounded.
EARNED = {"early-rdpmc", "bad-pebs-reload"}


class Checked:
    def findings(self, script, *options, status=0):
        self.shell(script, "--check-json", "found.json", *options, status=status)
        return [json.loads(line) for line in (self.folder / "found.json").read_text().splitlines()]


class Perf(Checked):
    def test_perf_earns_no_error(self):
        script, options = f"perf stat -d {WORK}", []
        if FULL:
            script += f"; {RECORD} -a -b {WORK}; {RECORD} {WORK}"
            options = ["--smp", "4", "--from-boot"]
        found = self.findings(script, *options)
        self.assertEqual([each for each in found if each["name"] not in EARNED], [])

    def test_odd_but_valid_events_earn_none_either(self):
        program = self.guest("odd_events")
        found = self.findings(f"test $({program} {300 if FULL else 40} 1) -gt 100", "--smp", "2" if FULL else "1")
        self.assertEqual([each for each in found if each["name"] not in EARNED], [])


class SysRq(Checked):
    def test_the_register_dump_reads_intel_s_registers(self):
        found = self.findings("echo p > /proc/sysrq-trigger", status=None)
        self.assertEqual({each["name"] for each in found}, {"absent-register"})
        for address in ("0x38d", "0x38e", "0x38f", "0x390"):
            (finding,) = [each for each in found if f"read of {address} " in each["message"]]
            self.assertIn("perf_event_print_debug+", finding["caller_symbol"])

    def test_its_caller_can_be_suppressed(self):
        (self.folder / "known").write_text("absent-register perf_event_print_debug\n")
        result = self.shell("echo p > /proc/sysrq-trigger", "--suppress", "known", status=None)
        self.assertIn("4 findings were suppressed", result.stderr)
        self.assertNotIn("error[", result.stderr)


on_each_machine(globals(), Perf)
on_each_machine(globals(), SysRq, lambda kernel, cpu: (kernel, cpu) == ("6.12", "zen4"))

if __name__ == "__main__":
    unittest.main()
