"""Programs for arm64, sparc64 and PowerPC, with qemu-user and objdump as the oracles."""

import collections
import dataclasses
import re
import unittest

from harness import CommandTest


@dataclasses.dataclass
class Architecture:
    triplet: str
    qemu: str
    events: str  # for branches, loads and stores
    branch: str  # these three match a line of objdump's
    load: str
    store: str
    page_sizes: tuple
    base_pages: tuple = ()


GENERIC = "branches:u,L1-dcache-loads:u,L1-dcache-stores:u"
ARCHITECTURES = (
    Architecture("aarch64-linux-gnu", "qemu-aarch64", "br_retired,ld_retired,st_retired",
                 r"(b|b\.\w+|bl|br|blr|ret|[ct]bn?z)\b", "ld", "st",
                 ("64K", "2M", "32M"), ("16K", "64K")),
    Architecture("sparc64-linux-gnu", "qemu-sparc64", GENERIC,
                 r"(b(?!tst)\w*|call|jmpl?|ret\w*)\b", "ld", r"st|clr\w*\s+\[",
                 ("64K", "8M", "256M")),
    Architecture("powerpc-linux-gnu", "qemu-ppc", GENERIC,
                 "b", "l(?!is?\\b)", "st",
                 ("16K", "512K", "8M"), ("16K",)),
)


class ArchitecturesTest(CommandTest):
    def each(self, check):
        for architecture in ARCHITECTURES:
            with self.subTest(architecture.triplet):
                check(architecture)

    def build(self, architecture, source, *flags):
        return self.compile(f"portable/{source}", *flags, compiler=f"{architecture.triplet}-gcc")

    def stat(self, events, *arguments, status):
        result = self.pmuemu("stat", "--hermetic", "-x,", "-e", events, *arguments, status=status)
        return result.stdout, [int(line.split(",")[0]) for line in result.stderr.splitlines()]

    def test_programs_give_the_output_of_qemu(self):
        def check(architecture):
            program = self.build(architecture, "library.c", "-static", "-lm")
            expected = self.call(architecture.qemu, program, "word", status=3).stdout
            self.assertIn("interrupted, 0 wrong, 1\n", expected)
            first = self.stat("instructions,cycles", program, "word", status=3)
            self.assertEqual(first[0], expected)
            self.assertEqual(self.stat("instructions,cycles", program, "word", status=3), first)
            # qemu-sparc64 7.2 loses uc_link, so it is no oracle for coroutines.
            self.assertEqual(self.stat("cycles", program, status=4)[0], "turn 1\nturn 0\n")

            self.build(architecture, "library.c", "-lm")
            sysroot = f"--sysroot=/usr/{architecture.triplet}"
            self.assertEqual(self.stat("cycles", sysroot, program, "word", status=3)[0], expected)

        self.each(check)

    def test_programs_see_rounding_modes_exceptions_and_traps(self):
        def check(architecture):
            for level in "-O0", "-O2":
                program = self.build(architecture, "floats.c", level, "-frounding-math", "-static", "-lm")
                self.assertEqual(self.stat("instructions", program, status=0)[0], "done\n", level)

        self.each(check)

    def test_page_sizes_change_misses_and_nothing_else(self):
        def check(architecture):
            program = self.build(architecture, "freestanding.c", "-static", "-nostartfiles",
                                 "-DCOUNT=20000", "-DROUNDS=2")
            events = "instructions,dTLB-load-misses"
            instructions, misses = self.stat(events, program, status=0)[1]
            options = [f"--page-size={size}" for size in architecture.page_sizes]
            options += [f"--page-size=base={size}" for size in architecture.base_pages]
            for option in options:
                counts = self.stat(events, option, program, status=0)[1]
                self.assertEqual(counts[0], instructions, option)
                self.assertLess(counts[1], misses, option)

        self.each(check)

    def test_the_usual_huge_page_follows_the_base_page(self):
        """HPAGE_SHIFT in Linux's headers. The program reads 64M, with a fault for each page."""
        arm64, sparc64, ppc = ARCHITECTURES
        for architecture, base, megabytes in ((arm64, "4K", 2), (arm64, "16K", 32), (arm64, "64K", 512),
                                              (sparc64, "8K", 8), (ppc, "4K", 0.5), (ppc, "16K", 0.5)):
            with self.subTest(architecture.triplet, base=base):
                program = self.compile("process/pages.c", "-static", compiler=f"{architecture.triplet}-gcc")
                faults = [self.stat("page-faults", f"--page-size=base={base}", program, shift, status=status)[1][0]
                          for shift, status in (("0", 0), ("1", 1))]
                self.assertEqual(faults[0] - faults[1], max(64 // megabytes, 1))

    def test_programs_can_read_counters(self):
        self.each(lambda architecture: self.stat(
            "cycles", self.build(architecture, "counters.c", "-static"), status=11))

    def trace(self, architecture, program):
        """The exit status, and how often qemu ran each instruction, by objdump's text for it."""
        # QEMU 8.1 renamed the option.
        renamed = "-one-insn-per-tb" in self.call(architecture.qemu, "-h").stdout
        status = self.call(architecture.qemu, "-one-insn-per-tb" if renamed else "-singlestep",
                           "-d", "exec,nochain", "-D", "trace", program, status=None).returncode
        listing = self.call(f"{architecture.triplet}-objdump", "-d", "--no-show-raw-insn", program)
        text = {int(address, 16): line
                for address, line in re.findall(r"^ *(\w+):\t(.*)", listing.stdout, re.MULTILINE)}
        steps = re.findall(r"\[\w+/(\w+)/", (self.folder / "trace").read_text())
        # qemu starts an instruction again after a window trap; no other follows itself here.
        return status, collections.Counter(
            text[int(step, 16)] for step, after in zip(steps, steps[1:] + [""]) if step != after)

    def test_counts_equal_the_single_steps_of_qemu(self):
        def check(architecture):
            for level in "-O2", "-Os", "-O0":
                program = self.build(architecture, "freestanding.c", level, "-static",
                                     "-nostartfiles")
                status, ran = self.trace(architecture, program)
                patterns = "", architecture.branch, architecture.load, architecture.store
                expected = [sum(count for line, count in ran.items() if re.match(pattern, line))
                            for pattern in patterns]
                counts = self.stat(f"instructions,{architecture.events}", program, status=status)[1]
                self.assertEqual(counts, expected, level)

        self.each(check)


if __name__ == "__main__":
    unittest.main()
