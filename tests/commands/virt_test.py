"""pmuemu boot on the arm64 board: a bare-metal suite of our own, with QEMU's virt as an oracle."""

import gzip
import json
import lzma
import re
import shutil
import struct
import subprocess
import unittest

from harness import FULL, PMUEMU, ROOT, CommandTest

BOOT = ("boot", "--cpu", "cortex-a76")

# The words that make the guest's mistake, the finding that it gets, and the cause that is named.
MISTAKES = (
    ("asleep", "pmi-masked", "GICR_WAKER has the core's redistributor asleep"),
    ("disabled", "pmi-masked", "GICR_ISENABLER0 does not enable interrupt 23"),
    ("distributor", "pmi-masked", "GICD_CTLR does not enable group 1"),
    ("interface", "pmi-masked", "ICC_IGRPEN1_EL1 does not enable group 1"),
    ("group", "pmi-masked", "in group 0, which is not enabled"),
    ("priority", "pmi-masked", "ICC_PMR_EL1 masks"),
    ("eoi", "overflow-unacknowledged", "interrupt 23 is active"),
    ("other", "overflow-unacknowledged", "another interrupt, at least as urgent"),
    ("pstate", "overflow-unacknowledged", "PSTATE.I masks"),
    ("group fiq", "overflow-unacknowledged", "whose FIQs PSTATE.F masks"),
)


class VirtTest(CommandTest):
    @classmethod
    def setUpClass(cls):
        builder = CommandTest()
        builder.setUp()
        cls.addClassCleanup(builder.doCleanups)
        builder.call("make", "-f", ROOT / "tests" / "guests" / "virt" / "Makefile")
        cls.flat, cls.elf = builder.folder / "suite.flat", builder.folder / "suite.elf"

    def boot(self, suite, *options, image=None, **more):
        return self.pmuemu(*BOOT, "--timeout", 60, "--append", suite, *options, image or self.flat, **more)

    def qemu(self, suite, cores=1):
        machine = "-M virt,gic-version=3 -cpu cortex-a76 -nodefaults -display none -serial stdio".split()
        return self.call("qemu-system-aarch64", *machine, "-smp", cores, "-kernel", self.flat, "-append", suite).stdout

    def passes(self, suite, *options):
        output = self.boot(suite, *options).stdout
        self.assertRegex(output, r"^[1-9]\d+ checks passed, 0 failed\n$", options)
        return output

    def test_pmuv3_counts_exactly_on_every_core(self):
        for cores in range(1, 9) if FULL else (1, 8):
            self.passes("pmu", "--smp", cores)
        for options in ("--skid 0", "--skid 60 --inject random-skid,clock", "--no-jit --mhz 10"):
            self.passes("pmu", *options.split())

    def test_timers_sgis_the_rtc_and_psci(self):
        for cores in (1, 2, 8):
            self.passes("board", "--smp", cores)
        self.passes("board", "--mhz", 10, "--memory", "16M")

    def test_skipping_a_delay_changes_no_count(self):
        self.passes("delays")

    def test_the_gic_does_as_qemu_s_does(self):
        ours, theirs = self.boot("gic").stdout.splitlines(), self.qemu("gic").splitlines()
        self.assertGreater(sum(bool(re.match(r"\d{1,3}:", line)) for line in theirs), 100)
        for step, (our, their) in enumerate(zip(ours, theirs, strict=True)):
            self.assertEqual(our, their, step)

    def test_no_access_upsets_the_host(self):
        for options in ("--smp 2", "--check"):
            result = self.boot("random", *options.split(), status=None, errors="replace")
            self.assertIn(result.returncode, (0, 1) if options == "--check" else (0,))
            self.assertTrue(result.stdout.endswith("1 checks passed, 0 failed\n"), result.stderr)

    def test_runs_repeat(self):
        for name in ("first", "second"):
            self.passes("pmu", "--smp", 3, "--timeline", name)
        self.assertEqual((self.folder / "first").read_bytes(), (self.folder / "second").read_bytes())

    def test_every_kind_of_image_gets_its_command_line_and_initrd(self):
        flat = self.flat.read_bytes()
        # Its first instruction jumps over the header, to the start of the next page.
        header = struct.pack("<IIQQQ24x4s", 0x14000400, 0, 0, 1 << 20, 0, b"ARM\x64").ljust(4096, b"\0")
        packed = gzip.compress(header + flat)
        zboot = struct.pack("<8sII48x", b"MZ\0\0zimg", 64, len(packed)) + packed
        (self.folder / "initrd").write_text("from the initrd\n")
        for image in (flat, lzma.compress(flat), self.elf.read_bytes(), header + flat, packed, zboot):
            (self.folder / "image").write_bytes(image)
            output = self.boot("describe a=1", "--initrd", "initrd", "--smp", 5, image="image").stdout
            self.assertTrue(output.startswith("describe a=1\nfrom the initrd\n5 cores\n"), output)

    def test_ways_to_end(self):
        text = "more than the sixteen bytes of the FIFO.\n"
        self.assertEqual(self.boot("echo", input=text).stdout, text + "0 checks passed, 0 failed\n")
        self.assertEqual(self.boot("reset").stdout, "")
        self.assertRegex(self.boot("lost", image=self.elf, status=1).stderr,
                         r"ESR_EL1 0x2000000\) at .*lose_the_vectors.*VBAR_EL1")
        self.assertIn("core 0 halted", self.boot("halt", status=1).stderr)
        self.assertIn("still running", self.boot("spin", "--timeout", 0.2, status=1).stderr)

    def test_bad_input_is_explained(self):
        for name, content in {"tiny": b"\0", "short.gz": gzip.compress(self.flat.read_bytes())[:999],
                              "short.elf": self.elf.read_bytes()[:999], "tree": b"\xd0\x0d\xfe\xed" + bytes(60)}.items():
            (self.folder / name).write_bytes(content)
        for arguments, cause in (
            (["tiny"], "too short"),
            (["short.gz"], "cannot be unpacked"),
            (["short.elf"], "cut short"),
            (["tree"], "it is a device tree"),
            ([__file__], "it starts with text"),
            ([shutil.which("true")], "not a linked one for little-endian arm64"),
            (["--smp", 9, self.flat], "8"),
            (["--cpuid", "6:1:1", self.flat], "x86"),
            (["--inject", "lock-overcount", self.flat], "lock-overcount"),
        ):
            self.assertIn(cause, self.pmuemu(*BOOT, *arguments, status=2).stderr)
        self.assertIn("give --cpu cortex-a76", self.pmuemu("boot", self.elf, status=2).stderr)

    def findings(self, suite, status):
        self.boot(suite, "--check-json", "found", status=status)
        return [json.loads(line) for line in (self.folder / "found").read_text().splitlines()]

    def test_the_checker_names_what_holds_the_interrupt_up(self):
        for words, name, cause in MISTAKES:
            with self.subTest(words):
                (finding,) = self.findings(f"mistake {words}", 1)
                self.assertEqual(finding["name"], name)
                self.assertIn(cause, finding["message"])
        for words in ("none", "disabled mended", "pstate mended"):
            self.assertEqual(self.findings(f"mistake {words}", 0), [])
        self.assertEqual(self.findings("pmu", 0), [])

    def test_why_names_it_too(self):
        for words, _, cause in (*MISTAKES[::1 if FULL else 4], ("none", None, "has not overflowed yet")):
            command = [PMUEMU, *BOOT, "--timeout=60", "--gdb-socket=s", f"--append=mistake {words}", self.elf]
            with subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                  stderr=subprocess.PIPE, text=True) as guest:
                guest.stderr.readline()
                script = (f"symbol-file -o 0x40080000 {self.elf}", "target remote s", "break finish", "continue",
                          "monitor why 0", "continue")
                session = self.call("gdb-multiarch", "-nx", "-batch", *(f"-ex={line}" for line in script))
            self.assertRegex(session.stdout + session.stderr, f"First to fail: .*{cause}")


if __name__ == "__main__":
    unittest.main()
