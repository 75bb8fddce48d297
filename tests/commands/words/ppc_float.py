"""PowerPC's floating point, as the Programming Environments Manual has it."""

import re

from words import ieee
from words.ieee import INFINITY, Real, is_nan
from words.part import FLOATS, SLOT, bits
from words.values import DOUBLE, SINGLE

(FX, FEX, VX, OX, UX, ZX, XX, VXSNAN, VXISI, VXIDI, VXZDZ, VXIMZ, VXVC, FR, FI, C, FL, FG, FE, FU, RESERVED,
 VXSOFT, VXSQRT, VXCVI, VE, OE, UE, ZE, XE) = (1 << 31 - bit for bit in range(29))
INVALIDS = VXSNAN | VXISI | VXIDI | VXZDZ | VXIMZ | VXVC | VXSOFT | VXSQRT | VXCVI
STICKY, FPRF = OX | UX | ZX | XX | INVALIDS, C | FL | FG | FE | FU
TRAPS = (VX, VE, 7), (OX, OE, 4), (UX, UE, 5), (ZX, ZE, 3), (XX, XE, 6)  # with si_code, as Linux orders them
SIGFPE = 8


def name_of(word):
    """Whatever its reserved fields hold, since Linux's emulation does not look at them."""
    common = {18: "fdiv", 20: "fsub", 21: "fadd", 22: "fsqrt", 25: "fmul", 28: "fmsub", 29: "fmadd",
              30: "fnmsub", 31: "fnmadd"}
    others = {0: "fcmpu", 12: "frsp", 14: "fctiw", 15: "fctiwz", 32: "fcmpo", 38: "mtfsb1", 64: "mcrfs",
              70: "mtfsb0", 134: "mtfsfi", 583: "mffs", 711: "mtfsf"}
    if word >> 26 == 59:
        return {**common, 24: "fre"}.get(bits(word, 1, 5))
    if word >> 26 == 63:
        return {**common, 26: "frsqrte"}.get(bits(word, 1, 5), others.get(bits(word, 1, 10)))
    return None


class Unit:
    """Carries out one instruction on a copy of the state before it."""

    def __init__(self, outcome):
        self.part, self.word, self.state = outcome.part, outcome.word, list(outcome.before)
        self.name = name_of(outcome.word)
        self.cr, self.status = self.part.controls, self.part.controls + 2
        self.fpscr = self.state[self.status]
        self.mode = self.fpscr % 4
        self.target = FLOATS + bits(self.word, 21, 5)
        self.a, self.b, self.c = (ieee.unpack(self.state[FLOATS + bits(self.word, lsb, 5)], DOUBLE)
                                  for lsb in (16, 11, 6))
        self.undefined = 0  # bits of FPSCR

    def signal(self, exceptions):
        self.fpscr |= exceptions | FX * bool(exceptions & ~self.fpscr)

    def put(self, mask, value):
        self.fpscr = self.fpscr & ~mask | value & mask

    def set_cr(self, field, value):
        self.state[self.cr] = self.state[self.cr] & ~(15 << 28 - 4 * field) | value << 28 - 4 * field

    def write(self, x, subnormal=False):
        self.state[self.target] = ieee.pack(x, DOUBLE)
        side = FL if x.negative else FG
        self.put(FPRF, C | FU if is_nan(x) else side | FU if x.size == INFINITY
                 else side | C * subnormal if x.size else FE | C * x.negative)

    def invalid(self, exceptions, nan=Real(0, None)):
        self.signal(exceptions)
        if not (exceptions and self.fpscr & VE):
            self.write(nan)

    def exact(self, name):
        """The result before rounding, or the reason why there is none."""
        a, b, c, reason = self.a, ieee.negated(self.b) if "sub" in name else self.b, self.c, VXSQRT
        try:
            if name in ("rsp", "sqrt"):
                return b if name == "rsp" else ieee.root(b)
            if name in ("div", "re", "rsqrte"):
                a, b = a if name == "div" else Real(0, 1), ieee.root(b) if name == "rsqrte" else b
                reason = VXIDI if a.size else VXZDZ
                return ieee.divide(a, b)
            reason = VXIMZ
            a = a if name in ("add", "sub") else ieee.multiply(a, c)
            reason = VXISI
            return a if name == "mul" else ieee.add(a, b, self.mode)
        except ieee.Invalid:
            return reason

    def arithmetic(self):
        name = self.name[1:]
        shape = SINGLE if self.word >> 26 == 59 or name == "rsp" else DOUBLE
        operands = {"mul": (self.a, self.c), "add": (self.a, self.b), "sub": (self.a, self.b),
                    "div": (self.a, self.b)}.get(name, (self.a, self.b, self.c) if "m" in name else (self.b,))
        self.put(FR | FI, 0)
        if nans := list(filter(is_nan, operands)):
            times_zero = len(operands) == 3 and {self.a.size, self.c.size} == {0, INFINITY}
            self.invalid(VXSNAN * any(map(ieee.signals, nans)) | VXIMZ * times_zero,
                         ieee.unpack(ieee.pack(nans[0], shape), shape))
        elif isinstance(x := self.exact(name), int):
            self.invalid(x)
        elif x.size == INFINITY and all(operand.size != INFINITY for operand in operands):
            self.signal(ZX)
            if not self.fpscr & ZE:
                self.write(x)
        else:
            self.round(x, shape, name.startswith("n"), name in ("re", "rsqrte"))

    def round(self, x, shape, negates, estimates):
        result = ieee.round_to(x, shape, self.mode)
        real, smallest = result.real, ieee.power(1 - ieee.bias_of(shape))
        self.signal(OX * result.overflowed | UX * (result.tiny and bool(result.inexact or self.fpscr & UE)))
        if result.overflowed and self.fpscr & OE or result.tiny and self.fpscr & UE:
            result = ieee.round_to(x, shape, self.mode, bounded=False)
            scale = ieee.power((192 if shape == SINGLE else 1536) * (1 if result.tiny else -1))
            real, smallest = Real(x.negative, result.real.size * scale), 0
        elif result.overflowed:
            self.undefined |= FR
        self.write(ieee.negated(real) if negates else real, real.size < smallest)
        self.put(FR | FI, FR * result.increased | FI * result.inexact)
        self.signal(XX * (result.inexact and not estimates))
        self.undefined |= (FR | FI) * estimates

    def convert(self):
        x = Real(1, None) if is_nan(self.b) else self.b
        integer, size = ieee.to_integer(x, 32, ieee.TO_ZERO if self.name == "fctiwz" else self.mode)
        self.undefined |= FPRF
        if size is None:
            self.put(FR | FI, 0)
            self.signal(VXCVI | VXSNAN * ieee.signals(self.b))
        else:
            self.put(FR | FI, FR * (abs(integer) > size) | FI * (abs(integer) != size))
            self.signal(XX * (abs(integer) != size))
        if size is not None or not self.fpscr & VE:
            self.state[self.target] = integer % (1 << 64)

    def compare(self):
        signals = ieee.signals(self.a) or ieee.signals(self.b)
        if is_nan(self.a) or is_nan(self.b):
            code = FU
            self.signal(VXSNAN * signals | VXVC * (self.name == "fcmpo" and not (signals and self.fpscr & VE)))
        else:
            a, b = ieee.value(self.a), ieee.value(self.b)
            code = FL if a < b else FG if a > b else FE
        self.put(FPRF & ~C, code)
        self.set_cr(bits(self.word, 23, 3), code // FU)

    def move(self):
        word = self.word
        if self.name == "mffs":
            self.state[self.target] = self.fpscr
        elif self.name == "mcrfs":
            lsb = 28 - 4 * bits(word, 18, 3)
            self.set_cr(bits(word, 23, 3), bits(self.fpscr, lsb, 4))
            self.put(15 << lsb & (FX | STICKY), 0)
        elif self.name == "mtfsf":
            self.put(sum(15 << 4 * i for i in range(8) if word >> 17 + i & 1), self.state[FLOATS + bits(word, 11, 5)])
        elif self.name == "mtfsfi":
            self.put(15 << 28 - 4 * bits(word, 23, 3), bits(word, 12, 4) * 0x11111111)
        else:
            bit = FX >> bits(word, 21, 5)
            self.signal(bit & STICKY * (self.name == "mtfsb1"))
            self.put(bit, -(self.name == "mtfsb1"))

    def run(self):
        steps = ("fcmp", self.compare), ("fcti", self.convert), ("f", self.arithmetic), ("m", self.move)
        next(step for prefix, step in steps if self.name.startswith(prefix))()
        self.put(VX | RESERVED, VX * bool(self.fpscr & INVALIDS))
        codes = [code for exception, enable, code in TRAPS if self.fpscr & exception and self.fpscr & enable]
        self.put(FEX, FEX * bool(codes))
        self.state[self.status] = self.fpscr
        if self.word & 1 and not self.name.startswith(("fcmp", "mcrfs")):
            self.set_cr(1, self.fpscr >> 28)
        if codes:
            self.state[self.part.signal:] = SIGFPE, codes[0], SLOT + 4, SLOT + 4
        return self


def expect(outcome):
    """The manual's state, but with qemu's result and exceptions in the plain cases."""
    if not name_of(outcome.word):
        return
    unit, qemus = Unit(outcome).run(), outcome.qemus
    outcome.expected = unit.state
    traps, invalid = outcome.before[unit.status] & (VE | OE | UE | ZE | XE), unit.fpscr & VX
    # qemu negates before it rounds.
    plain = r"f(m?(add|sub)|mul|div|rsp|cti|cmp)" if unit.mode >= ieee.UP else r"f(n?m?(add|sub)|mul|div|rsp|cti|cmp)"
    if not traps and not invalid and re.match(plain, unit.name):
        kept = OX | UX | ZX | XX
        outcome.expected[unit.status] = unit.fpscr & ~kept | qemus[unit.status] & kept
        outcome.expected[unit.target] = qemus[unit.target]
    outcome.allow(unit.status, unit.undefined)
    if unit.name.startswith(("fcti", "mffs")):
        outcome.allow(unit.target, -1 << 32)
    if unit.name == "frsqrte" and abs(outcome.got[unit.target] - unit.state[unit.target]) < 1 << 46:
        outcome.allow(unit.target)  # an estimate need only be right to one part in 32
