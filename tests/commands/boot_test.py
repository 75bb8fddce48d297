"""pmuemu boot: a bare-metal image of our own, and Debian's kernels with a user's own initrd."""

import bz2
import gzip
import lzma
import os
import pathlib
import pty
import shutil
import signal
import struct
import subprocess
import termios
import unittest

from harness import FULL, PMUEMU, ROOT, X86_CPUS, CommandTest



class MultibootTest(CommandTest):
    def setUp(self):
        super().setUp()
        makefile = ROOT / "tests" / "guests" / "multiboot" / "Makefile"
        self.call("make", "-f", makefile, *([] if FULL else ["ROUNDS=100000"]))

    def boot(self, suite, *options, **more):
        return self.pmuemu("boot", "--append", suite, *options, "suite.flat", **more)

    def passes(self, suite, *options):
        result = self.boot(suite, "--timeout", 120, *options, status=None)
        self.assertEqual(result.returncode, 0, f"{options}\n{result.stdout}{result.stderr}")
        self.assertRegex(result.stdout, r"\d\d* checks passed\n$")
        self.assertNotRegex(result.stdout, r"\b1 checks")
        return result.stdout

    def test_counters_meet_the_bounds_of_bare_metal_suites(self):
        for cpu in {*X86_CPUS, "alderlake", "alderlake-e"}:
            self.passes("pmu", "--cpu", cpu)
        self.passes("lbr", "--cpu", "broadwell")

    def test_adaptive_pebs_on_every_counter_with_every_combination_of_groups(self):
        for machine in ("alderlake", "alderlake-e", "alderlake --smp 4"):
            self.passes("pebs", "--cpu", *machine.split())

    def test_every_counter_of_each_kind_of_core(self):
        for cores in (1, 3):
            self.passes("hybrid", "--cpu", "alderlake", "--smp", cores)

    def test_privileged_faults_of_the_engine_are_cured(self):
        for cpu in X86_CPUS:
            self.passes("faults", "--cpu", cpu)

    def test_loader_and_timer(self):
        (self.folder / "module").write_text("from the module\n")
        output = self.passes("machine", "--cpu", "broadwell", "--initrd", "module", "--smp", 3)
        self.assertIn("from the module\n", output)
        self.passes("machine", "--memory", "5G")

    def test_cores_see_one_clock_and_repeat(self):
        for cores in (1, 2, 8):
            self.assertEqual(self.passes("smp", "--smp", cores), self.passes("smp", "--smp", cores))

    def test_ways_to_end(self):
        text = "more than the sixteen bytes of the FIFO."
        self.assertEqual(self.boot("echo", input=text + "*", status=42).stdout, text)
        self.assertEqual(self.boot("off").stderr, "")
        self.assertRegex(self.boot("triple", status=1).stderr, r"triple fault at .*triple_fault")
        self.assertRegex(self.boot("halt", status=1).stderr, r"core 0 halted")
        self.assertIn("still running after 1 s", self.boot("spin", "--timeout", 1, status=1).stderr)

    def test_a_terminal_is_raw_for_the_guest_and_then_given_back(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        before = termios.tcgetattr(terminal)
        command = ["setsid", "--ctty", PMUEMU, "boot", "--timeout=60", "--append=echo", "suite.flat"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self.folder, stdin=terminal, **pipes) as guest:
            self.assertIn(b"Ctrl-] quits", guest.stderr.readline())
            os.write(keyboard, b"a\x03\r")
            self.assertEqual(guest.stdout.read(3), b"a\x03\r")
            os.write(keyboard, b"\x1d")
        self.assertEqual(guest.returncode, -signal.SIGINT)
        self.assertEqual(termios.tcgetattr(terminal), before)

    def test_bad_input_is_explained(self):
        (self.folder / "short").write_bytes((self.folder / "suite.flat").read_bytes()[:9000])
        for arguments, cause in (
            (["missing"], "missing: No such file"),
            (["short"], "short: it is cut short"),
            ([shutil.which("true")], "neither a 64-bit vmlinux nor"),
            ([__file__], "not a bzImage, a vmlinux or a Multiboot 1 image"),
            (["--smp", 9, "suite.flat"], "8"),
            (["--memory", 512, "suite.flat"], "such as 512M"),
            (["--append", "x" * 2048, "suite.flat"], "the limit is 2047"),
        ):
            self.assertIn(cause, self.pmuemu("boot", *arguments, status=2).stderr)


def bzimage(payload):
    """The fields that Documentation/arch/x86/boot.rst has a loader read, and no code."""
    setup = bytearray(1024)
    setup[0x1F1] = 1
    struct.pack_into("<4sH", setup, 0x202, b"HdrS", 0x20F)
    setup[0x236] = 1
    struct.pack_into("<II", setup, 0x248, 0, len(payload))
    return setup + payload


class LinuxTest(CommandTest):
    def kernel(self, version):
        cache = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache")
        self.pmuemu("kernels", "fetch", version)
        return next((cache / "pmuemu" / "kernels" / version / "boot").glob("vmlinuz-*"))

    def pack_initrd(self, script):
        shutil.copy(shutil.which("busybox"), self.folder)
        init = self.folder / "init"
        init.write_text("#!/busybox sh\n" + script)
        init.chmod(0o755)
        self.call("busybox", "cpio", "-o", "-H", "newc", "-F", "initrd", input="busybox\ninit\n")

    def test_a_stock_kernel_reads_the_console_and_powers_off(self):
        self.pack_initrd('read word; echo "$word $(/busybox nproc) cores"; /busybox poweroff -f')
        runs = [(version, cpu) for version in ("6.12", "6.1") for cpu in X86_CPUS]
        for version, cpu in runs if FULL else runs[:1]:
            options = ["--cpu", cpu, "--smp", 2, "--initrd", "initrd", self.kernel(version)]
            options += [] if FULL else ["--append", "cryptomgr.notests"]
            log = self.pmuemu("boot", *options, input="typed\n").stdout
            self.assertIn("typed 2 cores", log)
            self.assertIn("reboot: Power down", log)
            self.assertNotRegex(log, r"WARNING|unchecked MSR|Firmware (Bug|Warn)|ACPI.* (Error|Warn)")

    def test_each_form_of_kernel_gets_its_parameters(self):
        vmlinux = self.compile("tiny_kernel.S", "-nostdlib", "-static", "-no-pie").read_bytes()
        size = struct.pack("<I", len(vmlinux))
        payloads = [
            gzip.compress(vmlinux),
            bz2.compress(vmlinux) + size,
            lzma.compress(vmlinux) + size,
            lzma.compress(vmlinux, lzma.FORMAT_ALONE) + size,
        ]
        (self.folder / "initrd").write_text("ends with *")
        for image in [vmlinux, *map(bzimage, payloads)]:
            (self.folder / "kernel").write_bytes(image)
            result = self.pmuemu("boot", "--initrd=initrd", "--append=a b", "kernel", status=42)
            self.assertEqual(result.stdout, "console=ttyS0 panic=-1 a b")

    def test_a_damaged_kernel_is_explained(self):
        whole = self.kernel("6.12").read_bytes()
        for content, cause in (
            (whole[:100000], "the bzImage is cut short"),
            (whole[:100000] + bytes(100000) + whole[200000:], "cannot be unpacked"),
        ):
            (self.folder / "bzImage").write_bytes(content)
            self.assertIn(cause, self.pmuemu("boot", "bzImage", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
