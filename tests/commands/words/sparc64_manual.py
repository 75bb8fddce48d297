"""What the SPARC V9 manual and JPS1 say of the instructions that qemu 7.2 lacks or gets wrong."""

import re
import struct
from fractions import Fraction

from words import ieee, values
from words.ieee import INFINITY, Real, is_nan
from words.part import DATA, DATA_END, FLOATS, PAGE, SLOT, bits, signed

RD, RS1, RS2 = 25, 14, 0
CCR, Y, FSR, GSR, ASI, FPRS = range(FLOATS + 32, FLOATS + 38)
SIGILL, SIGEMT, SIGFPE, SIGBUS, SIGSEGV = 4, 7, 8, 10, 11
NX, DZ, UF, OF, NV = 1, 2, 4, 8, 16
TRAP_CODES = {NV: 7, OF: 4, UF: 5, DZ: 3, NX: 6}
SHAPES = {"s": values.SINGLE, "d": values.DOUBLE, "q": values.QUAD}
WIDTHS = {"s": 32, "i": 32, "d": 64, "x": 64, "q": 128}


class Machine:
    """Starts an outcome's expected state afresh, from the state that the word meets."""

    def __init__(self, outcome):
        self.outcome, self.word, self.part = outcome, outcome.word, outcome.part
        self.name = outcome.trial.text.split()[0]
        self.state = outcome.expected = list(outcome.before)

    def integer(self, field):
        return self.state[bits(self.word, field, 5)]

    def set_integer(self, value):
        if bits(self.word, RD, 5):
            self.state[bits(self.word, RD, 5)] = value % (1 << 64)

    def singles(self, field, width):
        number = bits(self.word, field, 5)
        first = number if width == 32 else number & 30 | number % 2 << 5
        return range(first, first + width // 32)

    def get(self, field, width):
        value = 0
        for n in self.singles(field, width):
            value = value << 32 | bits(self.state[FLOATS + n // 2], 32 - n % 2 * 32, 32)
        return value

    def put(self, value, width):
        for n in reversed(self.singles(RD, width)):
            lsb = 32 - n % 2 * 32
            self.state[FLOATS + n // 2] &= ~(0xffffffff << lsb)
            self.state[FLOATS + n // 2] |= bits(value, 0, 32) << lsb
            self.state[FPRS] |= 1 << n // 32
            value >>= 32

    def lanes(self, field, width, lane, read=bits):
        value = self.get(field, width)
        return [signed(value >> lsb, lane) if read is signed else bits(value, lsb, lane)
                for lsb in range(0, width, lane)]

    def trap(self, signal, code=0, address=SLOT + 4):
        self.state[self.part.signal:] = signal, code, address, SLOT + 4


def trapping(signal):
    def expect(outcome):
        Machine(outcome).trap(signal)
        if signal == SIGSEGV:
            outcome.allow(outcome.part.address)
    return expect


def split_quad(outcome):
    """Which operands are quads follows from the name."""
    name = outcome.trial.text.split()[0]
    numbers = [int(number) for number in re.findall(r"%f(\d+)", outcome.trial.text)]
    quads = numbers[:1] if name.startswith("fqto") else numbers[-1:] if re.match(".*toq|fdmulq", name) else numbers
    if any(number % 4 for number in quads):
        Machine(outcome).trap(SIGFPE, 14)
        return True
    return False


def float_result(name, operands, mode):
    """Before rounding, and the exceptions so far."""
    if any(map(is_nan, operands)):
        nans = [x for x in operands if ieee.signals(x)] or list(filter(is_nan, operands))
        return nans[-1], NV * ieee.signals(nans[-1])
    a, b = operands[0], operands[-1]
    operations = {"add": lambda: ieee.add(a, b, mode), "sub": lambda: ieee.add(a, ieee.negated(b), mode),
                  "mul": lambda: ieee.multiply(a, b), "div": lambda: ieee.divide(a, b),
                  "sqrt": lambda: ieee.root(b), "to": lambda: b}
    try:
        return operations[name](), DZ * (name == "div" and not b.size and a.size != INFINITY)
    except ieee.Invalid:
        return Real(0, None, 1 - Fraction(1, 1 << 200)), NV


def floating(outcome):
    """Leaves to qemu the cases with no NaN, no tiny result, no trap, no interval mode and no FCMPq."""
    if outcome.trial.text.split()[0].count("q") > ("sqrt" in outcome.trial.text) and split_quad(outcome):
        return
    machine = Machine(outcome)
    fsr, gsr = machine.state[FSR], machine.state[GSR]
    source, name, target = re.match(r"f([sdqix](?=to|mul))?(\w+?)([sdqix])$", machine.name).groups()
    source, mode = source or target, bits(gsr, 25, 2) if gsr >> 27 & 1 else bits(fsr, 30, 2)
    operands = [machine.get(field, WIDTHS[source]) for field in ((RS2,) if name in ("to", "sqrt") else (RS1, RS2))]
    operands = [ieee.unpack(x, SHAPES[source]) if source in SHAPES
                else Real(x >> WIDTHS[source] - 1, Fraction(abs(signed(x, WIDTHS[source])))) for x in operands]
    tiny, has_nan = False, any(map(is_nan, operands))
    if name.startswith("cmp"):
        raised = NV * (has_nan if name == "cmpe" else any(map(ieee.signals, operands)))
        a, b = (0, 0) if has_nan else map(ieee.value, operands)
        result = 3 if has_nan else (a < b) + 2 * (a > b)
    elif target not in SHAPES:
        result, size = ieee.to_integer(operands[0], WIDTHS[target], ieee.TO_ZERO)
        raised = NV if size is None else NX * (size != abs(result))
    else:
        x, raised = float_result(name, operands, mode)
        x, inexact, _, tiny, overflowed = ieee.round_to(x, SHAPES[target], mode)
        result, raised = ieee.pack(x, SHAPES[target]), raised | NX * inexact | UF * (tiny and inexact) | OF * overflowed
    enabled = bits(fsr, 23, 5)
    if cause := next((cause for cause in TRAP_CODES if cause & enabled & (raised | UF * tiny)), 0):
        machine.state[FSR] = fsr & ~31 | cause
        machine.trap(SIGFPE, TRAP_CODES[cause])
        return
    machine.state[FSR] = fsr & ~31 | raised << 5 | raised
    if name.startswith("cmp"):
        lsb = (10, 32, 34, 36)[bits(machine.word, RD, 2)]
        machine.state[FSR] = machine.state[FSR] & ~(3 << lsb) | result << lsb
    else:
        machine.put(result, WIDTHS[target])
    if not (has_nan or tiny or enabled or gsr >> 27 & 1 or name.startswith("cmp") and source == "q"):
        outcome.expected = outcome.qemus


def pixels(outcome):
    machine = Machine(outcome)
    pixel, narrow = machine.lanes(RS1, 32, 8), machine.lanes(RS2, 32, 16, signed)
    wide, other = machine.lanes(RS2, 64, 16, signed), machine.lanes(RS2, 32, 8)
    upper, lower = machine.lanes(RS1, 64, 8, signed)[1::2], machine.lanes(RS1, 64, 8)[::2]

    def scaled(factors, others, divisor):
        return [(2 * a * b + divisor) // (2 * divisor) for a, b in zip(factors, others)]

    lanes = {
        "fmul8x16": scaled(pixel, wide, 256),
        "fmul8x16au": scaled(pixel, narrow[1:] * 4, 256),
        "fmul8x16al": scaled(pixel, narrow[:1] * 4, 256),
        "fmul8sux16": scaled(upper, wide, 256),
        "fmul8ulx16": scaled(lower, wide, 65536),
        "fmuld8sux16": [signed(a, 8) * b * 256 for a, b in zip(pixel[1::2], narrow)],
        "fmuld8ulx16": [a * b for a, b in zip(pixel[::2], narrow)],
        "fpmerge": [byte for pair in zip(other, pixel) for byte in pair],
        "fexpand": [16 * byte for byte in other],
    }[machine.name]
    width = 64 // len(lanes)
    machine.put(sum(bits(lane, 0, width) << width * i for i, lane in enumerate(lanes)), 64)


def difference(outcome):
    machine = Machine(outcome)
    lane, width = int(machine.name[5:7]), 32 if machine.name.endswith("s") else 64
    pairs = zip(machine.lanes(RS1, width, lane), machine.lanes(RS2, width, lane))
    machine.put(sum(bits(a - b, 0, lane) << lane * i for i, (a, b) in enumerate(pairs)), width)


def ordering(outcome):
    machine = Machine(outcome)
    pairs = zip(*(machine.lanes(field, 64, int(machine.name[-2:]), signed) for field in (RS1, RS2)))
    machine.set_integer(sum(((a > b) == ("gt" in machine.name)) << i for i, (a, b) in enumerate(pairs)))


def flags(a, b, carry, sign):
    """CCR after a + sign * (b + carry)."""
    def of_width(width):
        plain, exact = (read(a) + sign * (read(b) + carry)
                        for read in (lambda x: bits(x, 0, width), lambda x: signed(x, width)))
        result = signed(plain, width)
        return (result < 0) << 3 | (result == 0) << 2 | (result != exact) << 1 | (plain >> width != 0)
    return of_width(64) << 4 | of_width(32)


def with_carry(outcome):
    word, before = outcome.word, outcome.before
    second = signed(word, 13) if word & 1 << 13 else before[word % 32]
    outcome.expected[CCR] = flags(before[bits(word, RS1, 5)], second, before[CCR] % 2, -1 if word & 1 << 21 else 1)


def edge(outcome):
    """From the manual's table of masks."""
    machine = Machine(outcome)
    size = int(re.search(r"\d+", machine.name)[0]) // 8
    first, last = machine.integer(RS1), machine.integer(RS2)
    left = ("0" * (first % 8 // size)).ljust(8 // size, "1")
    right = ("1" * (last % 8 // size + 1)).ljust(8 // size, "0") if first // 8 == last // 8 else left
    step = -1 if "l" in machine.name else 1
    machine.set_integer(int(left[::step], 2) & int(right[::step], 2))
    if machine.name.endswith("cc"):
        machine.state[CCR] = flags(first, last, 0, -1)


def array(outcome):
    machine = Machine(outcome)
    n, address = machine.integer(RS2) % 8, 0
    x, y, z = 11, 33, 55
    for lsb, width in ((z + 5, 4), (y + 6, n), (x + 6, n), (z + 1, 4), (y + 2, 4), (x + 2, 4), (z, 1), (y, 2), (x, 2)):
        address = address << width | bits(machine.integer(RS1), lsb, width)
    machine.set_integer(address * int(machine.name[5:]) // 8)
    if n > 5:
        outcome.allow(bits(machine.word, RD, 5))


def align_little(outcome):
    machine = Machine(outcome)
    total = machine.integer(RS1) + machine.integer(RS2)
    machine.state[GSR] = machine.state[GSR] & ~7 | -total % 8
    machine.set_integer(total & ~7)


def interval_mode(outcome):
    machine = Machine(outcome)
    machine.state[GSR] = machine.state[GSR] & ~(7 << 25) | machine.word % 8 << 25


def space_of(outcome):
    if not outcome.word & 1 << 23:
        return 0x80
    return outcome.before[ASI] if outcome.word & 1 << 13 else bits(outcome.word, 5, 8)


class Access(Machine):
    """Of memory, of which a trial shows only a window."""

    def __init__(self, outcome, address, size, order):
        super().__init__(outcome)
        self.address, self.size, self.order = address % (1 << 64), size, order
        self.window = bytearray(struct.pack(">32Q", *self.state[self.part.memory:self.part.signal]))
        self.place = slice(self.address - outcome.trial.window, self.address - outcome.trial.window + size)

    def happens(self, alignment, end, faults=True):
        """Whether it is done, and in the window. Outside it, memory is taken on trust."""
        if self.address % alignment:
            self.trap(SIGBUS, address=self.address)
        elif DATA <= self.address <= end - self.size:
            if 0 <= self.place.start <= len(self.window) - self.size:
                return True
            self.outcome.expected = self.outcome.got
        elif faults:
            self.trap(SIGSEGV, address=end if self.address < end < self.address + self.size else self.address)
        else:
            self.put(0, 8 * self.size)
        return False

    def read(self):
        return int.from_bytes(self.window[self.place], self.order)

    def write(self, value):
        self.window[self.place] = value.to_bytes(self.size, self.order)
        self.state[self.part.memory:self.part.signal] = struct.unpack(">32Q", self.window)


def float_access(outcome):
    """Of a quad, or in a no-fault space."""
    name, space, word = outcome.trial.text.split()[0], space_of(outcome), outcome.word
    if space & ~0xb != 0x80 or not ("q" in name or space & 2) or "q" in name and split_quad(outcome):
        return
    size = {"q": 16, "d": 8}.get(name[2], 4)
    offset = signed(word, 13) if word & 1 << 13 else outcome.before[word % 32]
    access = Access(outcome, outcome.before[bits(word, RS1, 5)] + offset, size, "little" if space & 8 else "big")
    if name.startswith("ld") and access.happens(4, DATA_END + PAGE, not space & 2):
        access.put(access.read(), 8 * size)
    elif name.startswith("st") and access.happens(4, DATA_END):
        access.write(access.get(RD, 8 * size))


def partial_store(outcome):
    space = space_of(outcome)
    access = Access(outcome, outcome.before[bits(outcome.word, RS1, 5)], 8, "little" if space & 8 else "big")
    width = 8 << bits(space, 1, 2)
    if access.happens(8, DATA_END):
        chosen = sum((1 << width) - 1 << width * lane for lane in range(64 // width) if access.integer(RS2) >> lane & 1)
        access.write(access.read() & ~chosen | access.get(RD, 64) & chosen)


def bad_space(outcome):
    name, space = outcome.trial.text.split()[0], space_of(outcome)
    is_double = name in ("ldda", "stda")
    if name.endswith("qa") and split_quad(outcome):
        return
    if is_double and (space & 0xf6 == 0xf0 or space & 0xfe == 0xe0) and bits(outcome.word, RD + 1, 3):
        trapping(SIGILL)(outcome)
    elif space & ~0xb == 0x80:
        if space & 2 and not re.match("ld(?!stub)", name):
            trapping(SIGSEGV)(outcome)
    elif not (is_double and (space & 0xf6 == 0xf0 or space & 0xf4 == 0xd0)
              or name == "stda" and (space & 0xfe == 0xe0 or space & 0xf0 == 0xc0 and space % 8 < 6)):
        trapping(SIGILL if space < 0x80 else SIGSEGV)(outcome)
