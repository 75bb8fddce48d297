"""What the harness must know of an architecture, and the layout of tests/guests/words/state.h."""

import dataclasses

INTEGERS, FLOATS = 0, 32
SLOT_PAGE = 0x12e00000
SLOT = SLOT_PAGE + 2048  # the word on trial is its second
PROGRAM = 0x13570000  # no edge value points here
DATA, DATA_END, PAGE = 0x30000000, 0x30010000, 8192  # then a read-only page, then nothing
DIED = 0xff  # as a signal: the trial killed the emulator


def bits(value, lsb, width):
    return value >> lsb & (1 << width) - 1


def signed(value, width):
    return bits(value, 0, width) - (bits(value, width - 1, 1) << width)


@dataclasses.dataclass
class Operand:
    """In memory, at base + displacement + scale(index). A register is None if it is absent."""
    base: int
    index: int = None
    displacement: int = 0
    scale: callable = int


class Part:
    triplet: str
    qemu: tuple
    objdump: tuple
    order: str  # of bytes, for the struct module
    source: str
    compiler_flags = ()
    integer_bits = 64
    alignments = 1, 1, 4, 8, 16, 64  # of addresses
    float_words = 32
    control_names: tuple
    nop: int
    fields: tuple  # (lsb, width), covering the word
    numbers: str  # matches the numbers in objdump's text that a form leaves out
    form_rules: tuple  # substitutions that turn the rest into a form
    sets_flags: str  # matches the forms that do, and that never fault
    does_nothing: str  # matches the forms that change no register and no memory
    always_traps = "(?!)"  # matches the forms that end qemu, which is too slow for many words
    float_pools: dict  # by name, the makers of their words
    exclusions: tuple

    def __init__(self):
        self.controls = FLOATS + self.float_words
        self.memory = self.controls + 8
        self.signal = self.memory + 32
        self.code, self.address, self.pc = range(self.signal + 1, self.signal + 4)
        self.names = [*(f"r{i}" for i in range(32)), *(f"f[{i}]" for i in range(self.float_words)),
                      *self.control_names, *[""] * (8 - len(self.control_names)),
                      *(f"memory[{i}]" for i in range(32)), "signal", "si_code", "si_addr", "pc"]

    def seeds(self):
        """Words with the rare opcodes, which a random word would hardly come near."""
        raise NotImplementedError

    def rare_words(self):
        """Those that differ in more than their numbers, though they share a form."""
        return []

    def opcodes(self):
        """For the full sweep: every value of the bits that may hold an opcode."""
        raise NotImplementedError

    def reserved_fields(self, word):
        """Masks of bits that are no part of an opcode. Clearing one may make the word an instruction."""
        return ()

    def correct_text(self, word):
        """Where objdump is wrong."""
        return None

    def random_controls(self, chance):
        raise NotImplementedError

    def float_indexes(self, numbers):
        """Where in the state the floating-point registers with these numbers are."""
        raise NotImplementedError

    def pools_for(self, form):
        """The names of the float pools that suit it."""
        raise NotImplementedError

    def operand(self, word, text):
        """Its Operand, if it has one."""
        raise NotImplementedError

    def reach(self, word):
        """How far from itself it branches or loads, if the word says."""
        raise NotImplementedError

    def can_try(self, word, text):
        """Not if it would loop, call the kernel, or land in the program that runs the trials."""
        reach = self.reach(word)
        return reach is None or not (reach in (0, -4) or 0 <= SLOT + reach - PROGRAM < 1 << 21)

    def sparing(self, setter, word):
        """The word `setter`, changed to write no register that `word` needs for an address."""
        raise NotImplementedError

    def companions(self, word, text):
        """Other words than those that set flags which are worth running first."""
        return ()

    def is_reached(self, outcome):
        """Whether the word before lets the one on trial run."""
        return not outcome.before[self.signal]

    def follower(self, word):
        return self.nop

    def stack_patches(self, patches):
        """Values for the registers that a signal's delivery needs."""
        return {}

    def may_fault(self, operand):
        return True

    def tidy(self, trial, changes):
        """Takes out what Linux leaves open."""

    def death(self, message):
        """For a trial that killed qemu, the changes that Linux would have shown."""
        return {self.signal: DIED}
