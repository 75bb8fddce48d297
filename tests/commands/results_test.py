"""x86 programs compute what the manuals say, and what they do on the host."""

import decimal
import struct
import unittest

from harness import FULL, X86_CPUS
from stat_harness import StatTest

RECORD = struct.Struct("<20sBB10s10s10s")  # of guests/process/libm.c
# In long double these end with F2XM1, FYL2X, FYL2XP1 or FPATAN, whose last bit differs by vendor.
TRANSCENDENTAL = "acos acosh asin asinh atan atan2 atanh exp exp10 exp2 log log10 log1p log2".split()
# These compute further with such a result, and the last three subtract terms of about 1.
DERIVED = "cosh erf erfc expm1 pow sinh tanh tgamma lgamma y0 y1".split()
EXPONENT_OF_1 = 0x3FFF
LEAST_NORMAL, UNDERFLOW = 1 << 63, 0x10


def rank(number):
    """Neighbouring numbers in x87's format get neighbouring integers."""
    significand, top = struct.unpack("<QH", number)
    magnitude = (top & 0x7FFF) << 63 | significand & (1 << 63) - 1
    return -magnitude if top >> 15 else magnitude


def tolerance(name, kind, result):
    """In units of the last place."""
    if kind != "long" or name not in DERIVED:
        return int(kind == "long" and name in TRANSCENDENTAL)
    cancelled = EXPONENT_OF_1 - (abs(rank(result)) >> 63) if name in DERIVED[-3:] else 0
    return 4 << min(max(cancelled, 0), 12)


class Corners(StatTest):
    def test_each_is_as_the_manuals_say(self):
        program = self.compile("process/corners.c", "-lm")
        raised = ["zero .", "overflow inexact .", "invalid .", "."]
        for corner, expected in (
            ("rotate", ["0x44112233"]),
            ("flags", 2 * raised + ["invalid zero overflow underflow inexact ."]),
            ("exchange", ["0xaaaaaaaa11223344 5", "0x5 5"]),
            ("scan", ["0xffffffffffffffff 0xffffffffffffffff"]),
        ):
            for cpu in X86_CPUS:
                with self.subTest(corner=corner, cpu=cpu):
                    self.assertEqual(self.stat(program, corner, flags=("--cpu", cpu)).stdout.splitlines(), expected)

    def test_selectors_far_transfers_and_privileged_instructions_do_as_on_the_host(self):
        program = self.compile("process/segments.c", "-no-pie")
        self.assertEqual(self.stat(program).stdout.splitlines(), self.call(program).stdout.splitlines())

    def test_32_bit_code_is_refused_by_name(self):
        (self.folder / "call.s").write_text(".globl _start\n_start: mov $1, %eax; int $0x80\n")
        self.call("cc", "-static", "-nostdlib", "-o", "call", "call.s")
        self.assertRegex(self.pmuemu("stat", "./call", status=125).stderr, "32-bit system call.*pmuemu linux")
        program = self.compile("process/segments.c", "-no-pie")
        self.assertRegex(self.pmuemu("stat", program, "limits", status=125).stderr, "32-bit code.*pmuemu linux")

    def test_long_doubles_have_64_bits_and_their_special_values(self):
        ordinary, special = self.stat(self.compile("process/corners.c", "-lm"), "extended").stdout.splitlines()
        with decimal.localcontext(prec=40):
            two = decimal.Decimal(2)
            expected = [round(two.ln() * 2**64), round((two / 2).exp() * 2**62), round(two.sqrt() * 2**63)]
        self.assertEqual([int(word.partition("p")[0].replace(".", ""), 16) for word in ordinary.split()], expected)
        self.assertEqual(special, "-inf inf 0 -inf")


class Libm(StatTest):
    def test_python_gets_the_hosts_results(self):
        command = ("/usr/bin/python3", "-S", "-c", "from math import sin, exp, pow\n"
                   "print(hash(tuple((sin(i), exp(i / 999), pow(i, 0.37)) for i in range(20000))))")
        self.assertEqual(self.stat(*command).stdout, self.call(*command).stdout)

    def test_results_and_flags_are_the_hosts_in_every_rounding_mode(self):
        command = self.compile("process/libm.c", "-fno-builtin", "-frounding-math", "-lm"), 3000 if FULL else 60
        native, ours = (list(RECORD.iter_unpack(run(*command, text=False).stdout)) for run in (self.call, self.stat))
        self.assertEqual(len(ours), len(native))
        self.assertGreater(len(native), 50000)
        wrong = []
        for (label, mode, flags, result, x, y), found in zip(native, ours):
            name, kind = label.rstrip(b"\0").decode().split()
            near = 0 < abs(rank(result) - rank(found[3])) <= tolerance(name, kind, result)
            # The last bit may also decide whether a result is tiny.
            open_flags = UNDERFLOW * (near and max(abs(rank(result)), abs(rank(found[3]))) == LEAST_NORMAL)
            if (found[2] ^ flags) & ~open_flags or not (found[3] == result or near):
                wrong.append(f"{name} {kind}, mode {mode}, of {x[::-1].hex()} and {y[::-1].hex()}: "
                             f"{found[3][::-1].hex()} flags {found[2]:#x} for {result[::-1].hex()} flags {flags:#x}")
        self.assertFalse(len(wrong), "\n".join(["", *wrong[:40]]))


if __name__ == "__main__":
    unittest.main()
