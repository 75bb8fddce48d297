"""The MPC885 with Linux's emulation of an FPU, judged by the Programming Environments Manual."""

import functools
import re

from words import ppc_float, values
from words.forms import UNDEFINED
from words.part import DATA, FLOATS, SLOT, Operand, Part, bits, signed
from words.run import SIGILL, Exclusion, refused

DISPLACED = re.compile(r"(-?\d+)\(r(\d+)\)")
INDEXED = re.compile(r"(l|st)\w*x\b|dcb|icbi")


def invalid_form(outcome):
    word, part = outcome.word, outcome.part
    if word >> 26 == 19:
        invalid = not word & 1 << 23
    elif outcome.trial.text.startswith("cmp"):
        invalid = word & 3 << 21
    else:
        invalid = outcome.qemus[part.signal] == SIGILL and word >> 26 == 31 and bits(word, 1, 10) in (533, 597)
    if invalid:
        outcome.expected = outcome.got


def whole_cr(outcome):
    outcome.expected[bits(outcome.word, 21, 5)] = outcome.expected[outcome.part.controls]


def short_line(outcome):
    """Half of qemu's 32 bytes stay."""
    part, word = outcome.part, outcome.word
    base, index = bits(word, 16, 5), bits(word, 11, 5)
    address = outcome.before[base] * bool(base) + outcome.before[index] & 0xfffffff0
    if outcome.expected[part.signal]:
        outcome.expected[part.address] = address
    elif 0 <= (offset := (address ^ 16) - outcome.trial.window) < 256:
        at = part.memory + offset // 8
        outcome.expected[at:at + 2] = outcome.before[at:at + 2]


def any_value(outcome):
    outcome.allow(bits(outcome.word, 21, 5))


EXCLUSIONS = (
    Exclusion(r"f|mffs|mtfs|mcrfs",
              "qemu gets FR, FPRF, the invalid operations and enabled traps wrong, and its 750 has no FSQRT",
              ppc_float.expect),
    Exclusion(r"bcctr|cmp|lsw|undefined", "an invalid form is boundedly undefined", invalid_form),
    Exclusion(r"mfspr r,$", "the SPRs that a 750 has and this part lacks", refused),
    Exclusion(r"eciwx|ecowx", "qemu takes them for a load and a store, but Linux never enables them", refused),
    Exclusion(r"mfocrf", "a part of this age runs it as MFCR", whole_cr),
    Exclusion(r"dcbz", "a line has 16 bytes, not a 750's 32", short_line),
    Exclusion(r"mftb|mfspr r,spr(26.|287)", "the time base and the version are the model's", any_value),
)


class Ppc(Part):
    triplet = "powerpc-linux-gnu"
    source = "ppc.S"
    qemu = "qemu-ppc", "-cpu", "750"
    objdump = "-m", "powerpc:common", "-EB", "-M", "ppc32,raw"
    order = ">"
    integer_bits = 32
    control_names = "cr", "xer", "fpscr", "lr", "ctr"
    nop = 0x60000000
    fields = (0, 1), (1, 5), (6, 5), (11, 5), (16, 5), (21, 5), (26, 6)
    numbers = r"(?<=\b[rf])\d+|(?<=cr)\d|-\d+|\b\d{4,}"
    form_rules = (
        (r"^\.long.*", UNDEFINED),
        (r"^(mfspr r,|mtspr )([189]|26[89]|287)\b", r"\1spr\2"),
        (r"^(bc\w*) (\d+)", r"\1 bo\2"),
        (r"(4\*cr\+)?\b(lt|gt|eq|so)\b", "bit"),
        (r"\b\d+", ""),
        (r"\(\)", "(r)"),
    )
    sets_flags = r"cmp|(add|subf|neg|mul|and|or|xor|sraw|rlw)\w*\.|(add|subf)(i?c|[mz]?e|o)|sraw|mcrxr"
    does_nothing = r"i?sync|eieio|dcb(t|st|f|a)|icbi"
    float_pools = {
        "double": values.numbers(values.DOUBLE),
        "single": lambda chance: [values.widened_single(chance)],
        "singles": values.numbers(values.SINGLE),
    }
    exclusions = EXCLUSIONS

    def seeds(self):
        return [primary << 26 | registers << 16 | extended for primary in (19, 31, 59, 63)
                for registers in (0, 1 << 5 | 8, 0x10) for extended in range(1 << 11)]

    def opcodes(self):
        return [primary << 26 | 0x642800 | extended for primary in range(64) for extended in range(1 << 11)]

    def reserved_fields(self, word):
        rt, ra, rb, rc = (31 << lsb for lsb in (21, 16, 11, 6))
        if word >> 26 == 31:
            masks = {19: ra | rb, 144: 1 << 20, 598: rt | ra | rb, 854: rt | ra | rb, 982: rt, 1014: rt}
            has_flag = bits(word, 1, 10) not in (*masks, 4, 339, 371, 467, 533, 597, 661, 725)
            return [masks.get(bits(word, 1, 10), 0) | (not has_flag)]
        masks = {"fadd": rc, "fsub": rc, "fdiv": rc, "fmul": rb, "fsqrt": ra | rc, "fre": ra | rc, "frsqrte": ra | rc,
                 "frsp": ra, "fctiw": ra, "fctiwz": ra, "fcmpu": 3 << 21 | 1, "fcmpo": 3 << 21 | 1, "mffs": ra | rb,
                 "mtfsb0": ra | rb, "mtfsb1": ra | rb, "mtfsfi": 0x7f0800, "mcrfs": 0x63f801}
        return [masks.get(ppc_float.name_of(word), 0)]

    def random_controls(self, chance):
        """FPSCR has no exception both raised and enabled. LR and CTR point at nothing to run."""
        fpscr = chance.randrange(4) * chance.getrandbits(1) | chance.getrandbits(7) << 12
        kind = chance.randrange(8)
        if kind == 0:
            fpscr |= chance.getrandbits(5) << 3
        elif kind < 3:
            fpscr |= chance.getrandbits(32) & chance.getrandbits(32) & 0x9ff80700
            fpscr |= bool(fpscr & 0x01f80700) << 29
        targets = [chance.choice((0, 1, 2, DATA + chance.getrandbits(16), 0x50000000 + chance.getrandbits(27)))
                   for _ in range(2)]
        return chance.getrandbits(32), chance.getrandbits(3) << 29 | chance.getrandbits(7), fpscr, *targets

    @functools.cache
    def pools_for(self, form):
        """Arithmetic in single precision is undefined on operands that are not singles."""
        if re.match(r"f(n?m?add|n?m?sub|mul|div|re|sqrt)s", form):
            return ("single",)
        return ("singles",) if form.startswith("lfs") else ("double", "double", "single")

    def float_indexes(self, numbers):
        return [FLOATS + int(number) for number in numbers if int(number) < 32]

    def operand(self, word, text):
        base, index = bits(word, 16, 5), bits(word, 11, 5)
        if found := DISPLACED.search(text):
            return Operand(base, displacement=int(found[1]))
        if text.startswith(("lswi", "stswi")):
            return Operand(base or None)
        if INDEXED.match(text) or (word >> 26 == 31 and text.startswith(".") and bits(word, 1, 5) in (20, 21, 22, 23)):
            return Operand(base, index) if base else Operand(index)
        return Operand(base or None, displacement=signed(word, 16)) if 32 <= word >> 26 < 56 else None

    def reach(self, word):
        if word >> 26 not in (16, 18) or word & 2:
            return None
        return signed(word & ~3, 16 if word >> 26 == 16 else 26)

    def can_try(self, word, text):
        return super().can_try(word, text) and word >> 26 != 17

    def sparing(self, setter, word):
        if setter >> 26 in (10, 11) or setter >> 26 == 31 and bits(setter, 1, 10) in (0, 32, 512):
            return setter & ~(3 << 21)
        spare = min({1, 2, 3, 4, 5} - {bits(word, lsb, 5) for lsb in (6, 11, 16, 21)})
        writes_second = 20 <= setter >> 26 < 30 or setter >> 26 == 31 and bits(setter, 1, 5) >= 24
        lsb = 16 if writes_second else 21
        return setter & ~(31 << lsb) | spare << lsb

    def companions(self, word, text):
        if text.startswith("stwcx."):
            return [self.sparing(word & 0xfffff800 | 20 << 1, word)] * 3
        return ()

    def tidy(self, trial, changes):
        if changes.get(self.signal) != 8:
            changes.pop(self.code, None)
        # For a fetch qemu leaves a stale address, and the PC says the same.
        if self.signal in changes and changes.get(self.pc, 0) - SLOT not in range(12):
            changes.pop(self.address, None)
