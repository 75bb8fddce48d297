"""Replaying the kernel's msr tracepoints, and --msr-log."""

import textwrap
import unittest

from harness import FULL, CommandTest
from linux_harness import HIDE_KERNEL, MACHINES, QUICKLY, LinuxTest

# The registers' behaviour is from the vendors' manuals.
BROADWELL_LOG = """\
# tracer: nop
#
              dd-154     [000] d..1.    11.050520: read_msr: 38f, value f
              dd-154     [000] d..1.    11.050530: write_msr: 6e0, value 1234567
 Web [7] rdpmc: -912     [000] d..1.    11.050540: write_msr: 186, value 5300c0
              dd   163 [001]    12.081184: msr:write_msr: 186, value 53003c
              dd-154     [000] d..2.    12.090000: sched_switch: prev_comm=dd prev_pid=154
              dd-154     [000] d..1.    12.100000: read_msr: IA32_PERFEVTSEL0(186), value 5300c0
              dd-155     [001] d..1.    12.100010: read_msr: 186, value 53003c
              dd-155     [001] d..1.    12.100020: write_msr: c1, value 0
              dd-155     [001] d..1.    12.100030: read_msr: c1, value 98765
              dd-155     [001] d.Z1.    20.000100: rdpmc: 40000001, value ffff80001234
           wrmsr-930     [001] d..1.    21.500000: write_msr: 38e, value 1 #GP
"""


def log(*accesses):
    return "".join(f"a-1 [{cpu:03}] ..... 1.000000: {text}\n" for cpu, text in accesses)


class MsrLogTest(CommandTest):
    def replay(self, text, *options, status=0):
        (self.folder / "log").write_text(text, newline="")
        return self.pmuemu("replay", *options, "log", status=status)

    def test_a_log_is_decoded_and_its_part_recognised(self):
        result = self.replay(BROADWELL_LOG)
        self.assertRegex(result.stdout, r"(?i)write \w*EVTSEL0 = 0x5300c0 \(event=0xc0 usr os int en\)")
        self.assertEqual(len(result.stdout.splitlines()), 9)
        self.assertIn("broadwell: 6 match, 0 differ, 3 learnt, 1 unrelated", result.stderr)

    def test_text_as_people_save_it(self):
        clean = self.replay(BROADWELL_LOG)
        for text in (BROADWELL_LOG.replace("\n", "\r\n"), "\ufeff" + BROADWELL_LOG,
                     BROADWELL_LOG.upper(), BROADWELL_LOG.replace(" ", "\t").rstrip()):
            self.assertEqual(self.replay(text).stdout, clean.stdout)

    def test_no_break_spaces_do_not_hide_an_access(self):
        write, read = log((0, "write_msr: 38d, value b0")), log((0, "read_msr: 38d, value 0"))
        self.replay(write + read.replace(" ", "\u00a0"), status=1)

    def accesses(self, text):
        """What is decoded, less the numbers of the lines."""
        return [line[6:] for line in self.replay(text).stdout.splitlines()]

    def test_a_mail_may_quote_and_wrap_a_log(self):
        lines = [line for line in BROADWELL_LOG.splitlines() if "Web" not in line]
        clean = self.accesses("\n".join(lines))
        head = "Subject: write_msr: 38e faults\n\nI add a log. The last write_msr: line is odd.\n"
        for quote in ("", "> ", ">> >"):
            for width in range(54, 80, 2):
                body = [piece for line in lines for piece in textwrap.wrap(line, width, break_on_hyphens=False)]
                self.assertEqual(self.accesses(head + "".join(f"{quote}{piece}\n" for piece in body)), clean)
        self.assertEqual(self.accesses("\n".join(lines).replace("write_", "wri=\nte_")), clean)

    def test_the_layouts_of_trace_cmd_and_ftrace(self):
        clean = self.accesses(log((3, "write_msr: 186, value 5300c0"), (3, "write_msr: 38e, value 10 #GP")))
        for start, first, second in (
            ("a-1 [003] 1.5:", "msr=186 val=5300c0 failed=0", "msr=38e val=10 failed=1"),
            ("a-1 [003] d..4. 1.5:", "msr=0x186 (390) val=0x5300c0 (5439680) failed=0x0 (0)",
             "msr=0x38e (910) val=begin+0x1/0x9 [mod] (16) failed=0xfffffffb (-5)"),
            ("a-1     3d.h1. 1934547us#:", "186, value 5300c0", "38e, value 10 #GP"),
            ("a-1     3..... 1.942606:", "186, value 5300c0", "38e, value 10 #GP"),
        ):
            self.assertEqual(self.accesses(f"cpus=4\n{start} write_msr:  {first}\n{start} write_msr:  {second}\n"), clean)

    def test_a_kernel_log_names_the_access_that_faulted(self):
        chatter = "[    0.100000] smpboot: CPU0 is up\n" * 7000
        fault = "[    2.500000] unchecked MSR access error: {} at rIP: 0xffffffff81000100 (f+0x4/0x20)\n"
        write = fault.format("WRMSR to 0xc0010204 (tried to write 0x00000000005300c0)")
        for text, cause in (
            (chatter + write, r"log:7001: .*write PERF_CTL2 = 0x5300c0 .* zen4 accepts"),
            (textwrap.fill(write, 72, initial_indent="> ", subsequent_indent="> "), "PERF_CTL2 .* zen4 accepts"),
            ("Mar  3 10:00:00 box kernel: " + fault.format("RDMSR from 0x38f"), "PERF_GLOBAL_CTRL .* broadwell accepts"),
        ):
            self.assertRegex(self.replay(text, status=1).stderr, cause)
        # Broadwell has no bit 48 in its global control.
        reserved = fault.format("WRMSR to 0x38f (tried to write 0x0001000000000003)")
        self.assertIn("broadwell: 1 match", self.replay(reserved).stderr)
        self.assertIn("no \"unchecked MSR", self.replay(chatter, status=2).stderr)

    def test_the_first_disagreement_is_named(self):
        edited = BROADWELL_LOG.replace("(186), value 5300c0", "(186), value 1300c0")
        result = self.replay(edited.replace("value 1 #GP", "value 1"), "--quiet", status=1)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, r"log:8: CPU 0: .*0x1300c0 .* broadwell reads 0x5300c0")
        self.assertNotIn("log:13", result.stderr)
        self.assertIn("2 differ", result.stderr)

    def test_each_kind_of_disagreement(self):
        select = (0, "write_msr: c0010200, value 5300c0")
        for access, cause in (
            ("read_msr: c0010000, value 0", "reads 0x5300c0"),  # the legacy alias
            ("read_msr: c0010201, value 1000000000000", "reads 0x0"),  # past 48 bits
            ("write_msr: c0010200, value 0 #GP", "accepts"),
            ("write_msr: 38f, value 0", "no such register"),
            ("rdpmc: 99, value 0", "no such counter"),
        ):
            self.assertRegex(self.replay(log(select, (0, access)), status=1).stderr,
                             f"log:2: .*{cause}")
        self.assertIn("--cpu", self.replay(BROADWELL_LOG, "--cpu=zen4", status=1).stderr)

    def test_what_hardware_changes_is_not_compared(self):
        self.replay(log((0, "write_msr: c0000302, value 3f"), (0, "read_msr: c0000300, value 1"),
                        (0, "read_msr: c0000300, value 2"), (0, "write_msr: 38f, value 0 #GP")))

    def test_lost_events_make_the_state_unknown(self):
        write, read = log((3, "write_msr: 38d, value b0")), log((3, "read_msr: 38d, value 0"))
        self.replay(write + read, status=1)
        self.replay(write + "CPU:3 [LOST 12 EVENTS]\n" + read)

    def test_a_machine_of_many_cpus(self):
        writes = [(cpu, f"write_msr: 186, value {cpu % 251:x}") for cpu in range(512)]
        reads = [(cpu, text.replace("write", "read")) for cpu, text in writes]
        self.assertIn("1024 match", self.replay(log(*writes, *reads), "-q").stderr)

    def test_bad_logs_exit_2_with_the_cause(self):
        for text, cause in (
            (BROADWELL_LOG[:-12], "log:13: .*cut short"),
            (BROADWELL_LOG.replace("value f", "value g"), "log:3: .*damaged"),
            ("dd 163 12.081184: msr:write_msr: 38f, value 3\n", "no CPU number"),
            (log((9000, "read_msr: 38f, value 0")), "limit"),
            (log((0, "write_msr: msr=3221291520 val=0 failed=0")), "leave out -R"),
            ("# tracer: nop\n", "enable msr"),
        ):
            self.assertRegex(self.replay(text, status=2).stderr, cause)

    def test_a_run_writes_a_log_that_replays(self):
        (self.folder / "a.pmu").write_text(
            "cpu broadwell\nwrmsr 0x186 0x4300c0\n"
            "code b9 86 01 00 00 0f 32 31 c9 0f 33\n"  # RDMSR of 0x186, then RDPMC of 0
            "expect fault wrmsr 0x38e 1\n")
        self.pmuemu("run", "--msr-log", "written", "a.pmu")
        written = (self.folder / "written").read_text()
        self.assertRegex(written, r"(?s)\[000\] .* \d+\.\d{6}: write_msr: 186, value 4300c0\n"
                         r".*: read_msr: 186, value 4300c0\n.*: rdpmc: 0, value [0-9a-f]+\n"
                         r".*: write_msr: 38e, value 1 #GP\n")
        self.assertIn("0 differ", self.replay(written).stderr)


class UnderLinuxTest(LinuxTest):
    FTRACE = f"""{HIDE_KERNEL}
        cd /sys/kernel/tracing
        echo 1 > events/msr/enable
        perf stat -o /dev/null -e instructions,cycles true
        perf record -q {QUICKLY} -b -c 200000 -o /tmp/data true
        echo 0 > events/msr/enable
        cat trace"""
    PERF_SCRIPT = f"""{HIDE_KERNEL}
        perf record -q {QUICKLY} -C 0 --synth=no -e 'msr:*' -o /tmp/data perf stat -o /dev/null true
        perf script -i /tmp/data"""
    # A control register that Linux both writes and reads, and a bit that hardware leaves alone.
    CONTROLS = {"zen4": ("c000010f", 1 << 6), "broadwell": ("1d9", 1 << 11)}

    def check_agreement(self, text):
        self.assertRegex(self.pmuemu("replay", "-q", "-", input=text).stderr,
                         rf"{self.cpu}: [1-9]\d+ match, 0 differ")

    def test_a_trace_agrees_until_a_read_is_edited(self):
        for self.kernel, self.cpu in MACHINES:
            trace = self.shell(self.FTRACE, "--msr-log=own").stdout
            self.check_agreement(trace)
            self.check_agreement((self.folder / "own").read_text())
            if FULL:
                self.check_agreement(self.shell(self.PERF_SCRIPT).stdout)

            address, bit = self.CONTROLS[self.cpu]
            lines = trace.splitlines()
            last = max(n for n, line in enumerate(lines) if f"read_msr: {address}," in line)
            start, _, value = lines[last].rpartition(" ")
            lines[last] = f"{start} {int(value, 16) ^ bit:x}"
            edited = self.pmuemu("replay", "-q", "-", input="\n".join(lines), status=1)
            self.assertIn(f"standard input:{last + 1}:", edited.stderr)


if __name__ == "__main__":
    unittest.main()
