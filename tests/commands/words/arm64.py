"""The Cortex-A76, judged by the Arm Architecture Reference Manual where qemu is not the judge."""

import functools
import re

from words import values
from words.forms import UNDEFINED
from words.part import DATA, DATA_END, FLOATS, PAGE, SLOT, Operand, Part, bits, signed
from words.run import SIGILL, Exclusion, refused

OPERAND = re.compile(r"\[(?:x(\d+)|sp)(?:, #(-?\d+)|, [xw](\d+|zr)(?:, (\w+)(?: #(\d))?)?)?\]")
EXTENSIONS = {"uxtw": lambda value: bits(value, 0, 32), "sxtw": lambda value: signed(value, 32)}

SIGBUS, SIGSEGV = 7, 11


def of_the_model(outcome):
    """Refused, or else nothing changes but the register that is read."""
    if outcome.got[outcome.part.signal] == SIGILL:
        refused(outcome)
        return
    outcome.expected = list(outcome.before)
    if outcome.trial.text.startswith("mrs") and outcome.word % 32 != 31:
        outcome.allow(outcome.word % 32)


def cache_operation(outcome):
    """ZVA faults where a store would, and the others where a load would."""
    crm, address = bits(outcome.word, 8, 4), outcome.before[outcome.word % 32] * (outcome.word % 32 != 31)
    if outcome.word & 0xfffff0e0 == 0xd50b7020 and crm in (4, 5, 10, 11, 12, 14):
        outcome.expected = outcome.qemus if crm == 4 else list(outcome.before)
        if not DATA <= address < DATA_END + PAGE * (crm != 4):
            outcome.expected[outcome.part.signal:] = SIGSEGV, 0, address, SLOT + 4


def untagged_target(outcome):
    for index in outcome.part.address, outcome.part.pc:
        outcome.expected[index] |= bits(outcome.expected[index], 55, 1) * 0xff << 56


def aligned(outcome):
    address = outcome.before[bits(outcome.word, 5, 5)]
    if address % (1 << (outcome.word >> 30)):
        outcome.expected = outcome.before[:outcome.part.signal] + [SIGBUS, 0, address, SLOT + 4]


def one_half(outcome):
    outcome.expected[FLOATS + 2 * (outcome.word % 32)] &= 0xffff


def sets_ssbs(outcome):
    if outcome.word & 0xfffff0ff == 0xd503403f:
        refused(outcome)


def keeps_sp(outcome):
    outcome.expected[31] = outcome.before[31]


EXCLUSIONS = (
    Exclusion(r"m(rs|sr) .*ssbs", "the part has PSTATE.SSBS, but not the instructions for it", refused),
    Exclusion(r"msr other", "the same, with an immediate that objdump does not expect", sets_ssbs),
    Exclusion(r"mrs x, (id_|m.?idr|revidr|other)", "EL0 may not read the ID registers, and AT_HWCAP offers no "
              "emulation of that", refused),
    Exclusion(r"m(rs|sr) .*\b(pm[a-z01]+|cnt(frq|.ct)|ctr)_el0", "the counters, clocks and caches are the model's",
              of_the_model),
    Exclusion(r"mrs x, mdccsr", "Linux traps the debug channel", refused),
    Exclusion(r"sys ", "qemu's cache operations never fault, and it lacks DC CVAP", cache_operation),
    Exclusion(r"(br|blr|ret)\b", "qemu keeps the top byte of a target in the upper half", untagged_target),
    Exclusion(r"ldapr", "qemu does not check its alignment", aligned),
    Exclusion(r"fcvtzs h, h, #", "qemu spreads the sign over the next lane", one_half),
    Exclusion(r"casp", "qemu writes SP for a pair that ends with XZR", keeps_sp),
)


class Arm64(Part):
    triplet = "aarch64-linux-gnu"
    source = "arm64.S"
    qemu = "qemu-aarch64", "-cpu", "cortex-a76"
    objdump = "-m", "aarch64", "-M", "no-aliases"
    order = "<"
    float_words = 64
    control_names = "nzcv", "fpcr", "fpsr", "tpidr_el0"
    nop = 0xd503201f
    fields = (0, 5), (5, 5), (10, 5), (15, 1), (16, 5), (21, 5), (26, 6)
    numbers = r"(?<=[\t {\[-][xwbhsdqvzpC])\d+|(?<=[#\[])[-\d][\w.+-]*|0x\w+"
    form_rules = (
        (r"^(\.inst|udf|cpy|set[gpme]|.*[ {]([zp]\b|za)|(cnt|\w*inc|\w*dec)[bhwd] ).*", UNDEFINED),  # with SVE
        (r"^(msrr|mrrs|sysp|gcs|.* pn\d|ldapr .*\], #).*", UNDEFINED),  # later ones that binutils 2.44 knows
        (r"\bp(l[di]|st)(l\d|slc)\w+", "#"),
        (r"\b(xzr|sp)\b", "x"),
        (r"\bw(zr|sp)\b", "w"),
        (r", (eq|ne|c[sc]|mi|pl|v[sc]|hi|l[ste]|g[et]|al|nv)$", ", condition"),
        (r"^(mrs x, |msr )(?!(?!csr)\w+_el0|id_|m\w*idr|revidr|nzcv|fp[cs]r|daif|ssbs|dit|current)\w+", r"\1other"),
        (r"^((mrs|msr) .*(pmev|amev)[a-z]+)\d+", r"\1"),
        (r"^(tlbi|at) .*", r"\1"),
    )
    sets_flags = r"(adds|subs|adcs|sbcs|ands|bics) [xw]|ccm[np] |fc?cmpe? "
    does_nothing = r"hint|chkfeat|clrex|d[sm]b|isb|p?ssbb|r?prfu?m"
    float_pools = {
        **{f"integers of {size}": values.integers(size) for size in (8, 16, 32, 64)},
        "h": values.numbers(values.HALF),
        "s": values.numbers(values.SINGLE),
        "d": values.numbers(values.DOUBLE),
    }
    exclusions = EXCLUSIONS

    def seeds(self):
        """Of the system group, and of the others in which a register's field holds an opcode."""
        system = [(0xd500001f | op1 << 16, 1 << 11) for op1 in (0x03, 0x0b, 0x1b, 0x3b)] + [(0xd538001f, 64)]
        groups = 0x08df0000, 0x5e280000, 0x9eae0000, 0xf83f0000, 0xd61f0000, 0xd71f0000, 0xd65f03e0, 0xd69f03e0
        return ([start | code << 5 for start, count in system for code in range(count)] +
                [start | code << 10 | low for start in groups for code in range(64) for low in (0, 31)] +
                [0x38bfc000 | size << 30 for size in range(4)] + [0xcec08000, 0xcec08400] +  # LDAPR, SHA512SU0, SM4E
                [0xf8200400 | key << 23 | back << 11 for key in (0, 1) for back in (0, 1)] +  # LDRAA, LDRAB
                [0xd4000000 | opc << 21 | low for opc in range(8) for low in range(4)])

    def rare_words(self):
        """Each hint and barrier, and the cache operations of EL0."""
        return ([0xd503201f | code << 5 for code in range(256)] +
                [0xd50b7000 | code << 5 | register
                 for code in range(128) for register in range(32 if code % 8 == 1 else 1)])

    def opcodes(self):
        """Above the two lowest fields, but for SVE and the groups that are mostly an immediate."""
        immediates = 0x18, 0x28, 0x29, 0x39
        return ([high << 10 | 1 << 5 | 2 for high in range(1 << 22)
                 if high >> 15 & 5 == 5 or (high >> 15 & 5 == 4 and high >> 14 & 0x3b not in immediates)] +
                [high << 10 | low for high in range(0xd4 << 14, 0xd8 << 14) for low in (0, 31, 0x3e0, 0x3ff)])

    def random_controls(self, chance):
        modes = chance.getrandbits(5) << 22 | chance.getrandbits(1) << 19
        return (chance.getrandbits(4) << 28, modes & chance.choice((0, 3 << 22, -1)),
                chance.choice((0, 0, 0x10, chance.getrandbits(32) & 0x800009f)), chance.getrandbits(64))

    @functools.cache
    def pools_for(self, form):
        sizes = re.findall(r"(?:[ {]|\.\d*)([bhsd])\b", form)
        if form.startswith("f") and set(sizes) - {"b"}:
            return [size for size in sizes if size != "b"]
        return [f"integers of {8 << 'bhsd'.index(size)}" for size in sizes or "d"]

    def float_indexes(self, numbers):
        return [FLOATS + 2 * int(number) + half for number in numbers if int(number) < 32 for half in (0, 1)]

    def operand(self, word, text):
        if text.startswith("sys ") and word % 32 != 31:
            return Operand(word % 32)
        found = OPERAND.search(text)
        if not found:
            return Operand(bits(word, 5, 5)) if text.startswith(".") else None
        base, displacement, index, extension, shift = found.groups()
        extend = EXTENSIONS.get(extension, int)
        return Operand(int(base or 31), int(index) if index and index != "zr" else None,
                       int(displacement or 0), lambda value: extend(value) << int(shift or 0))

    def reach(self, word):
        if word & 0x7c000000 == 0x14000000:
            return 4 * signed(word, 26)
        if word & 0x7e000000 == 0x36000000:
            return 4 * signed(word >> 5, 14)
        if word & 0x7e000000 == 0x34000000 or word >> 24 == 0x54:
            return 4 * signed(word >> 5, 19)
        return None

    def can_try(self, word, text):
        # qemu takes this HLT for a request to the debugger.
        return super().can_try(word, text) and not text.startswith("svc") and word != 0xd45e0000

    def sparing(self, setter, word):
        is_compare = bits(setter, 24, 5) == 0x1e or bits(setter, 21, 8) == 0xd2
        return setter if is_compare else setter | 31

    def companions(self, word, text):
        if re.match(r"stl?x[rp]", text):
            return [word & 0xffe083e0 | 0x005f0000 | (0x781f if word & 1 << 21 else 0x7c1f)] * 3
        return ()

    def tidy(self, trial, changes):
        changes.pop(self.code, None)
