"""The UltraSPARC IV+, judged by the SPARC V9 manual and the JPS1 supplement's VIS."""

import functools
import re

from words import sparc64_manual as manual, values
from words.forms import UNDEFINED
from words.part import DATA, FLOATS, SLOT, Operand, Part, bits, signed
from words.run import Exclusion
from words.sparc64_manual import SIGBUS, SIGEMT, SIGFPE, SIGILL, SIGSEGV

SP, FP, BIAS = 14, 30, 2047
BA, BNE, ANNUL = 0x10800003, 0x12800003, 1 << 29
SYNTHETIC = {"inc": "add", "dec": "sub", "neg": "sub", "clr": "or", "clruw": "srl", "signx": "sra"}
SPACES = (*[0x80, 0x81, 0x88, 0x89] * 8, 0x82, 0x83, 0x8a, 0x8b)

# Linux's signal and si_code for the traps that end qemu. The others are SIGILL.
SIGNALS = {0x21: (SIGFPE, 0), 0x23: (SIGEMT, 0), 0x28: (SIGFPE, 1), 0x30: (SIGSEGV, 0), 0x32: (SIGSEGV, 0),
           0x34: (SIGBUS, 0), 0x101: (5, 0), 0x102: (SIGFPE, 1)}


def is_jump(word):
    """JMPL or RETURN."""
    return word >> 30 == 2 and bits(word, 19, 6) in (0x38, 0x39)


def fatal_address(outcome):
    if outcome.expected[outcome.part.signal] == SIGBUS and outcome.expected[outcome.part.address] == SLOT + 4:
        outcome.allow(outcome.part.address)


def unimplemented(outcome):
    if outcome.word & 0xc1f00000 == 0x81a00000 and outcome.got[outcome.part.signal] == SIGFPE:
        manual.Machine(outcome).trap(SIGFPE, 14)


def flush_trap(outcome):
    if outcome.word == 0x91d02003:
        manual.Machine(outcome)


def counter(outcome):
    manual.Machine(outcome)
    if outcome.trial.text.startswith("rd") and bits(outcome.word, 25, 5):
        outcome.allow(bits(outcome.word, 25, 5))


EXCLUSIONS = (
    Exclusion(r"f(add|sub|[sd]?mul|div|sqrt|cmpe?|[sdqix]to)[sdqix] ",
              "qemu has x87's rule for NaNs, finds tininess late, has no interval mode, exits on a trap, "
              "and clears part of FSR in FCMPq",
              manual.floating),
    Exclusion(r"f(mov|movr|neg|abs)q", "qemu runs on a quad in a register that cannot start one", manual.split_quad),
    Exclusion(UNDEFINED, "an FPop that does not exist may give SIGFPE, as it does on the part", unimplemented),
    Exclusion(r"fmuld?8|fpmerge|fexpand", "qemu takes the wrong lanes, signs or registers", manual.pixels),
    Exclusion(r"fpsub", "qemu subtracts the wrong way round", manual.difference),
    Exclusion(r"fpcmp(gt|le)", "qemu compares lanes as unsigned, and in reverse order", manual.ordering),
    Exclusion(r"edge", "qemu has wrong masks, and clears the low bits of both sources", manual.edge),
    Exclusion(r"array", "qemu takes the wrong bits of the coordinates", manual.array),
    Exclusion(r"(add|sub)ccc", "qemu loses the carry out after a logical instruction", manual.with_carry),
    Exclusion(r"ta\b", "qemu lacks Linux's trap that flushes the windows", flush_trap),
    Exclusion(r"siam", "qemu lacks SIAM", manual.interval_mode),
    Exclusion(r"(ld|st)qa? |ldd?a .*%f", "qemu stores half of a quad twice, swaps each half by itself, "
              "and has no no-fault load of a float", manual.float_access),
    Exclusion(r"stda .*PST", "qemu lacks partial stores", manual.partial_store),
    Exclusion(r"(ld|st|swap|cas).*asi", "qemu takes some accesses in spaces that lack them, or traps otherwise",
              manual.bad_space),
    Exclusion(r"rd %s?tick|.*%pic", "the counters are the model's", counter),
    Exclusion(r"sir|wr (other|.*stick)|rd other", "qemu ignores what is privileged or absent", manual.trapping(SIGILL)),
    Exclusion(r"jmp|call|ret|(ld|st)\w*a ", "qemu exits without the address of a misaligned access", fatal_address),
)


class Sparc64(Part):
    triplet = "sparc64-linux-gnu"
    source = "sparc64.S"
    compiler_flags = ("-Wa,-Av9b",)
    qemu = ("qemu-sparc64",)
    objdump = "-m", "sparc:v9b", "-EB"
    alignments = 1, 4, 8, 16, *[64] * 12  # few are bad, as each costs a qemu
    order = ">"
    control_names = "ccr", "y", "fsr", "gsr", "asi", "fprs"
    nop = 0x01000000
    fields = (0, 5), (5, 5), (10, 4), (14, 5), (19, 6), (25, 5), (30, 2)
    numbers = r"(?<=%[golif])\d+|(?<=%fcc)\d|-?\b\d\w*"
    form_rules = (
        (r"^(unknown|illtrap|cb|cpop|impdep).*", UNDEFINED),
        (r"^(rd|wr)h?pr .*", r"\1pr"),
        (r"#ASI_((?:[PS](?:NF)?|PST\d+_[PS]|FL\d+_[PS]|BLK_(?:COMMIT_)?[PS])(?:_?L)?)\b", r"asi_\1"),
        (r"#ASI\w+|(?<= )\(\)", "asi_other"),
        (r"^(?!(ld|st)da )(.*)asi_(PST|FL|BLK)\w+", r"\2asi_other"),
        (r"%([goli]|sp|fp)\b", "r"),
        (r"\[[ r+]*\] asi", "[ r + r ] asi"),
        (r"^(t(?!st|add|sub)\w+) (%.cc, )?.*", r"\1 \2"),
        (r"^(rd|wr) .*%(?!(y|ccr|asi|pc|fprs|gsr|tick|stick|sys_tick|pic)\b)[a-z]\w+.*", r"\1 other"),
        (r"#[\w|#]+", ""),
        (r" !.*", ""),
        (r"^(inc|dec|neg|clr|clruw|signx)(cc)? r.*", lambda found: f"{SYNTHETIC[found[1]]}{found[2] or ''} r, r, r"),
    )
    sets_flags = r"(t?add|t?sub|and|x?n?or|[us]mul|muls)[cn]?cc |cmp |btst "
    does_nothing = r"nop|membar|stbar|i?flush|prefetch|f?bn\b|tn\b|f?mov\w?n |wr "
    always_traps = r".*asi_other|ldda.*(PST|COMMIT)|(st|ldstub|swap|cas).*asi_.NF|(rd|wr) ?(other|pr)|t(?!st|add|sub)"
    float_pools = {
        **{f"integers of {size}": values.integers(size) for size in (8, 16, 32, 64)},
        "s": values.numbers(values.SINGLE),
        "d": values.numbers(values.DOUBLE),
        "q": values.numbers(values.QUAD),
    }
    exclusions = EXCLUSIONS

    def seeds(self):
        return [0x80000000 | op << 30 | op3 << 19 | opf << 5 for op in (0, 1) for op3 in range(64)
                for opf in range(512 if 0x34 <= op3 <= 0x36 else 1)] + [0x81c3e008]

    def opcodes(self):
        return [op << 30 | registers | op3 << 19 | opf << 5 for op in (2, 3) for op3 in range(64)
                for opf in (range(512) if 0x34 <= op3 <= 0x37 and op == 2 else (0, 0x80, 0x100))
                for registers in (0, 4 << 25 | 8, 4 << 25 | 8 << 14, 4 << 25 | 12 << 14 | 8)]

    def reserved_fields(self, word):
        op3, rs1, rs2 = bits(word, 19, 6), 31 << 14, 31
        if word >> 30 == 2 and op3 in (0x34, 0x36):
            return [0x3e07c018] if op3 == 0x36 and bits(word, 5, 9) == 0x81 else [rs1, rs2, rs1 | rs2]
        if word >> 30 == 2 and op3 == 0x35:
            return [7 << 27] * (bits(word, 8, 6) == 0xa)
        if word >> 30 == 2 and 0x25 <= op3 <= 0x27:
            return [0xfc0, 0xfe0]
        return [0x1fe0, 0x3fff] * (word >> 30 == 2 or word >> 30 == 3 and not op3 & 0x10)

    def correct_text(self, word):
        """objdump knows STQFA with only a few of its operands, and ignores a bit of FMOVr's opcode."""
        if word & 0xc1f80000 == 0xc1b00000:
            space = "[ r + r ] asi_P" if word & 1 << 13 or bits(word, 9, 4) == 8 else "[ r + r ] asi_other"
            return f"stqa %f{bits(word, 25, 5) & 30 | bits(word, 25, 1) << 5}, {space}"
        return "unknown" if word & 0xc1f82380 == 0x81a82080 else None

    def rare_words(self):
        """STQFA in the spaces that have it, and on each condition the traps that mean something to Linux."""
        stores = [0xc1b00000 | n << 25 | n * 5 % 32 << 14 | space << 5 | n * 3 % 32
                  for space in (0x80, 0x81, 0x88, 0x89, 0x100) for n in range(32)]
        return stores + [0x81d02001 + n % 2 | n // 4 << 25 | n % 4 // 2 << 12 for n in range(64)] + [0x91d02003]

    def random_controls(self, chance):
        fsr = chance.getrandbits(6) << 32 | chance.getrandbits(2) * chance.getrandbits(1) << 30
        fsr |= chance.getrandbits(2) << 10 | chance.getrandbits(10) * chance.getrandbits(1)
        if chance.randrange(12) == 0:
            fsr |= chance.getrandbits(5) << 23
        gsr = chance.getrandbits(32) << 32 | chance.getrandbits(8)
        if chance.randrange(12) == 0:
            gsr |= chance.getrandbits(3) << 25
        ccr, y, fprs = chance.getrandbits(8), values.integer(chance, 32), chance.randrange(4, 8)
        return ccr, y, fsr, gsr, chance.choice(SPACES), fprs

    @functools.cache
    def pools_for(self, form):
        found = re.match(r"f(?:add|sub|mul|div|sqrt|cmpe?)([sdq]) |f([sdq])(?:to|mul)", form)
        if found:
            return (found[1] or found[2],)
        return [f"integers of {size}" for size in (8, 16, 32, 64)]

    def float_indexes(self, numbers):
        return [FLOATS + int(number) // 2 for number in numbers if int(number) < 64]

    def operand(self, word, text):
        if word >> 30 != 3 and not is_jump(word):
            return None
        base, index = bits(word, 14, 5) or None, bits(word, 0, 5) or None
        if bits(word, 19, 6) in (0x3c, 0x3e) or "PST" in text:
            return Operand(base)
        if word & 1 << 13:
            return Operand(base, displacement=signed(word, 13))
        if base in (None, SP, FP) and index:
            base, index = index, base
        if index in (SP, FP):
            return Operand(None if base in (SP, FP) else base, displacement=self.stack_patches({})[index])
        return Operand(base, index)

    def reach(self, word):
        if word >> 30 == 1:
            return 4 * signed(word, 30)
        if word >> 30 or bits(word, 22, 3) in (0, 4, 7):
            return None
        if bits(word, 22, 3) == 3:
            return 4 * signed(bits(word, 20, 2) << 14 | bits(word, 0, 14), 16)
        return 4 * signed(word, 22 if bits(word, 22, 3) in (2, 6) else 19)

    def can_try(self, word, text):
        """A trap's number must be plain to see, and a jump that faults must leave a stack."""
        op3 = word >> 30 == 2 and bits(word, 19, 6)
        if op3 == 0x3a:
            return bits(word, 13, 6) == 1 and word % 128 not in (0x10, 0x11, 0x6d, 0x6e, 0x6f)
        return super().can_try(word, text) and not (op3 == 0x38 and bits(word, 25, 5) in (SP, FP))

    def sparing(self, setter, word):
        return setter & ~(31 << 25)

    def companions(self, word, text):
        """
        A branch to the way out, with the word in its slot: BA, or BNE with or without annulling.
        qemu goes astray at a branch in the slot of a conditional one.
        """
        return (BA if self.follower(word) != self.nop else (BA, BNE, BNE | ANNUL)[word % 3],)

    def is_reached(self, outcome):
        return not (outcome.trial.words[0] == BNE | ANNUL and outcome.before[manual.CCR] & 4)

    def follower(self, word):
        """XOR %g5, 1, %g5 shows whether a branch's slot ran."""
        return 0x8a196001 if is_jump(word) or self.reach(word) is not None else self.nop

    def stack_patches(self, patches):
        return {0: 0, **{register: (patches.get(register, DATA + 256 * register) + BIAS & -8) - BIAS
                         for register in (SP, FP)}}

    def may_fault(self, operand):
        return operand.base not in (SP, FP)

    def tidy(self, trial, changes):
        if self.signal in changes and trial.patches[SP] + trial.patches[FP] != sum(self.stack_patches({}).values()):
            for index in range(self.memory, self.signal):
                changes.pop(index, None)  # a signal's delivery may spill a window there
        if changes.get(self.signal) != SIGFPE:
            changes.pop(self.code, None)

    def death(self, message):
        """qemu 7.2 exits on most traps, with the trap's type and the registers."""
        found = re.search(r"Unhandled trap: (\w+)\npc: (\w+)", message)
        if not found:
            return super().death(message)
        trap, pc = (int(number, 16) for number in found.groups())
        signal, code = SIGNALS.get(trap, (SIGILL, 0))
        return {self.signal: signal, self.code: code, self.address: pc, self.pc: pc}
