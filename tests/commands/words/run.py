"""Makes trials of words, runs them on both emulators, and judges the differences."""

import array
import collections
import dataclasses
import functools
import re
import struct
import sys

from harness import FULL, PMUEMU, ROOT
from linux_harness import USER_CACHE
from words import values
from words.forms import UNDEFINED, describe
from words.part import DATA, DATA_END, DIED, FLOATS, PAGE, PROGRAM, SLOT, SLOT_PAGE

POOL_WORDS, CONTROL_SETS, WINDOW_BYTES, BATCH = 16384 if FULL else 2048, 1024, 256, 100000
NO_REGISTER, SIGILL, MOST_FAILURES = 0xffff, 4, 200
# The exclusions are those of qemu 7.2, which scripts/setup puts here if the host has another.
FETCHED_QEMU = USER_CACHE / "pmuemu" / "qemu-7.2"

# `plain` is `words` without reserved bits, for qemu.
Trial = collections.namedtuple("Trial", "words plain text form window starts patches")


@dataclasses.dataclass
class Exclusion:
    """
    Where qemu is not the judge. `expect` takes an Outcome and changes its `expected`, which starts
    as what qemu did, to what the manual says.
    """
    forms: str
    reason: str
    expect: callable


def refused(outcome):
    """For an Exclusion."""
    outcome.expected = outcome.before[:outcome.part.signal] + [SIGILL, 0, SLOT + 4, SLOT + 4]


def changed(state, changes):
    state = list(state)
    for index, value in changes.items():
        state[index] = value
    return state


def mnemonic(form):
    return re.match(r"[\w.]+", form)[0]


class Outcome:
    """The whole state before a word, after it on pmuemu and on qemu, and as it should be."""

    def __init__(self, part, trial, start, first, ours, theirs):
        """The last three are changes from `start`. `first` is those of the word before."""
        self.part, self.trial, self.word = part, trial, trial.plain[1]
        self.before, self.got, self.qemus = (changed(start, changes) for changes in (first, ours, theirs))
        self.expected = list(self.qemus)

    def allow(self, index, mask=-1):
        """Accepts any value in these bits."""
        self.expected[index] = self.expected[index] & ~mask | self.got[index] & mask

    def __str__(self):
        names, named = self.part.names, set(re.findall(r"\d+", self.trial.text))
        lines = [f"{self.trial.text} ({' '.join(f'{word:08x}' for word in self.trial.words)})"]
        lines += [f"    {name}: was {was:#x}, is {got:#x}, should be {expected:#x}"
                  for name, was, got, expected in zip(names, self.before, self.got, self.expected)
                  if got != expected]
        fields = {self.word >> lsb & 31 for lsb, width in self.part.fields if width == 5}
        shown = [*fields, *self.part.float_indexes(named),
                 *range(self.part.controls, self.part.controls + len(self.part.control_names))]
        return "\n".join([*lines, "    from " + " ".join(f"{names[i]}={self.before[i]:x}" for i in shown)])


class Runner:
    def __init__(self, test, part, chance, strict=False):
        """Unless `strict`, pmuemu may refuse a word that is no instruction or has reserved bits set."""
        self.test, self.part, self.chance, self.strict = test, part, chance, strict
        self.program = test.folder / part.triplet
        folder = ROOT / "tests" / "guests" / "words"
        test.call(f"{part.triplet}-gcc", "-O2", "-static", "-fno-pie", "-fno-stack-protector", "-o",
                  self.program, folder / "main.c", folder / "caught.c", folder / part.source, *part.compiler_flags,
                  f"-Wl,-Ttext-segment={PROGRAM:#x},--section-start=.slot={SLOT_PAGE:#x}",
                  "-Wl,--no-warn-rwx-segments,-z,noexecstack")
        self.pool, self.pool_starts = [], {}
        self.add_pool("registers", lambda chance: [values.integer(chance, part.integer_bits)])
        self.add_pool("controls", lambda chance: (*part.random_controls(chance), *[0] * 8)[:8],
                      8 * CONTROL_SETS)
        for name, make in part.float_pools.items():
            self.add_pool(name, make)
        self.cases = 0
        self.ran = {}  # by form, a word that was not refused
        self.acted = set()  # the mnemonics that changed something, or trapped
        self.refused = []
        self.excluded = collections.Counter()
        self.failures = []

    def add_pool(self, name, make, size=POOL_WORDS):
        self.pool_starts[name] = len(self.pool)
        while len(self.pool) < self.pool_starts[name] + size:
            self.pool += make(self.chance)

    def start_in(self, pool):
        return self.pool_starts[pool] + 2 * int(self.chance.random() * (POOL_WORDS // 2 - 32))

    def place_access(self, may_fault):
        """The window of memory to compare, and an address in it or at the edge of a mapping."""
        chance = self.chance
        alignment = chance.choice(self.part.alignments)
        kind = chance.randrange(10 if may_fault else 8)
        if kind < 8:
            window = DATA + 4 * PAGE - WINDOW_BYTES // 2
            return window, window + 64 + (chance.randrange(64) & -alignment)
        edge = DATA_END if kind == 8 else DATA_END + PAGE
        return DATA_END - WINDOW_BYTES, edge - chance.choice((0, 1, 2, 4, 8, 16, 32)) & -alignment

    def aim(self, operand, target, integers):
        """Values for the operand's registers that give it this address, or one near it."""
        if operand.base is None:
            return {}
        if operand.base == operand.index:
            return {operand.base: target // (1 + operand.scale(1))}
        index = 0 if operand.index is None else operand.scale(self.pool[integers + operand.index])
        return {operand.base: (target - operand.displacement - index) % (1 << self.part.integer_bits)}

    def trials_of(self, raw, word, text, form, first, count):
        part, chance = self.part, self.chance
        operand = part.operand(word, text)
        words, plain = ((first, middle, part.follower(word)) for middle in (raw, word))
        for _ in range(count):
            floats = chance.choice(part.pools_for(form))
            starts = (self.start_in("registers") + chance.getrandbits(1), self.start_in(floats),
                      self.pool_starts["controls"] + 8 * int(chance.random() * CONTROL_SETS),
                      self.start_in(floats))
            window, patches = DATA, {}
            if operand:
                window, target = self.place_access(part.may_fault(operand))
                patches = self.aim(operand, target, starts[0])
            patches.update(part.stack_patches(patches))
            yield Trial(words, plain, text, form, window, starts, patches)

    def try_words(self, words, count, setters=()):
        """Tries each on `count` states: alone, or after another word if there are `setters`."""
        part, trials = self.part, []
        for raw, word, text, form in zip(words, *describe(part, words)):
            if not part.can_try(word, text):
                continue
            first = part.nop
            if setters:
                first = self.chance.choice((part.sparing(self.chance.choice(setters), word),
                                            *part.companions(word, text)))
            trials += self.trials_of(raw, word, text, form, first, count)
            if len(trials) >= BATCH:
                self.judge(trials)
                trials = []
        self.judge(trials)

    def encode(self, trials, plain=False):
        order = self.part.order
        pack = struct.Struct(f"{order}8I4H4Q").pack
        chunks = [struct.pack(f"{order}{2 + len(self.pool)}Q", len(self.pool), len(trials), *self.pool)]
        for trial in trials:
            spare = 4 - len(trial.patches)
            chunks.append(pack(*(trial.plain if plain else trial.words), trial.window, *trial.starts, *trial.patches,
                               *(NO_REGISTER,) * spare, *trial.patches.values(), *(0,) * spare))
        return b"".join(chunks)

    def decode(self, output):
        words, at = array.array("Q", output), 0
        if (self.part.order == "<") != (sys.byteorder == "little"):
            words.byteswap()
        while at < len(words):
            end = at + 1 + 2 * words[at]
            yield dict(zip(words[at + 1:end:2], words[at + 2:end:2]))
            at = end

    def on_pmuemu(self, trials, encoded):
        result = self.test.call(PMUEMU, "stat", "-e", "instructions", self.program, input=encoded,
                                text=False, status=None)
        if result.returncode:
            self.test.assertGreater(len(trials), 1, f"{trials[0]} ends pmuemu: {result.stderr}")
            for half in trials[:len(trials) // 2], trials[len(trials) // 2:]:
                self.on_pmuemu(half, self.encode(half))
            self.test.fail(f"pmuemu ends with {result.returncode}: {result.stderr}")
        return self.decode(result.stdout)

    def on_qemu(self, encoded, firsts):
        name, *options = self.part.qemu
        qemu = FETCHED_QEMU / f"{name}-static" if FETCHED_QEMU.exists() else name
        result = self.test.call(qemu, *options, self.program, "fork", input=encoded, text=False)
        messages = iter(result.stderr.decode(errors="replace").split("<died>"))
        for changes, first in zip(self.decode(result.stdout), firsts):
            died = changes.get(self.part.signal) == DIED
            yield first | self.part.death(next(messages)) if died else changes

    def first_changes(self, trials):
        """What the words before those on trial do by themselves."""
        nop, nothing = self.part.nop, [{}] * len(trials)
        if all(trial.words[0] == nop for trial in trials):
            return nothing
        alone = [trial._replace(words=(trial.words[0], nop, nop)) for trial in trials]
        return list(self.on_qemu(self.encode(alone), nothing))

    def state_before(self, trial):
        sizes = FLOATS, self.part.float_words, 8, WINDOW_BYTES // 8
        state = [value for start, size in zip(trial.starts, sizes) for value in self.pool[start:start + size]]
        for register, value in trial.patches.items():
            state[register] = value
        return state + [0] * 4

    @functools.cache
    def exclusions_of(self, form):
        return [rule for rule in self.part.exclusions if re.match(rule.forms, form)]

    def judge(self, trials):
        part, encoded = self.part, self.encode(trials)
        plain = self.encode(trials, True) if any(trial.plain != trial.words for trial in trials) else encoded
        self.cases += len(trials)
        firsts = self.first_changes(trials)
        results = self.on_pmuemu(trials, encoded), self.on_qemu(plain, firsts)
        for trial, first, ours, theirs in zip(trials, firsts, *results, strict=True):
            part.tidy(trial, ours)
            part.tidy(trial, theirs)
            if ours.get(part.signal) == SIGILL and ours[part.pc] == SLOT + 4:
                self.refused.append(trial)
                self.acted.add(mnemonic(trial.form))
                if not self.strict and (trial.form == UNDEFINED or trial.plain != trial.words):
                    continue
            elif trial.words[0] == part.nop:
                self.ran[trial.form] = trial.words[1]
                if ours:
                    self.acted.add(mnemonic(trial.form))
            if (ours != theirs or self.exclusions_of(trial.form)) and self.difference(trial, first, ours, theirs):
                self.try_again(trial, first, ours)

    def try_again(self, trial, first, ours):
        """qemu-ppc can carry a floating-point trap over into later trials, so a new qemu has the last word."""
        if len(self.failures) < MOST_FAILURES:
            (theirs,) = self.on_qemu(self.encode([trial], True), [first])
            self.part.tidy(trial, theirs)
            if outcome := self.difference(trial, first, ours, theirs):
                self.failures.append(outcome)

    def difference(self, trial, first, ours, theirs):
        """The Outcome, unless it is as qemu or the manual says."""
        outcome = Outcome(self.part, trial, self.state_before(trial), first, ours, theirs)
        for rule in self.exclusions_of(outcome.trial.form) * self.part.is_reached(outcome):
            was = list(outcome.expected)
            rule.expect(outcome)
            self.excluded[rule.reason] += outcome.expected != was
        return outcome if outcome.got != outcome.expected else None

    def idle_forms(self):
        return sorted(form for form in self.ran
                      if mnemonic(form) not in self.acted and not re.match(self.part.does_nothing, form))

    def check(self):
        """Fails with a difference for each of the first forms that have any, or with what was ignored."""
        if idle := self.idle_forms():
            self.try_words([self.ran[form] for form in idle], 64)
        by_form = {outcome.trial.form: outcome for outcome in self.failures}
        if by_form:
            report = "\n".join(map(str, list(by_form.values())[:20]))
            self.test.fail(f"{len(self.failures)} cases differ, in {len(by_form)} forms:\n{report}")
        self.test.assertEqual(self.idle_forms(), [], "these forms ran and did nothing")
