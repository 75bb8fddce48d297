"""
Finds an architecture's forms of instruction by asking objdump, which knows nothing of pmuemu.

A form is objdump's text without its register numbers and immediates. From each new one, the search
tries every value of every field, until it finds no more.
"""

import collections
import functools
import itertools
import math
import re
import struct
import subprocess
import tempfile

UNDEFINED = "undefined"


def disassemble(part, words):
    """A line for each word, without the target of a branch."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(struct.pack(f"{part.order}{len(words)}I", *words))
        file.flush()
        listing = subprocess.run(
            [f"{part.triplet}-objdump", "-D", "-z", "-b", "binary", "--no-show-raw-insn",
             "--no-addresses", *part.objdump, file.name], check=True, capture_output=True, text=True)
    return listing.stdout.partition("\n\t")[2]


def tidy(line):
    return " ".join(line.partition("//")[0].split())


@functools.cache
def form_of(part, text):
    text = tidy(text)
    for pattern, replacement in part.form_rules:
        text = re.sub(pattern, replacement, text)
    return text


def forms_of(part, listing):
    return [form_of(part, line) for line in re.sub(part.numbers, "", listing).splitlines()]


def describe(part, words):
    """Each word, without reserved bits if objdump knows it only so, and the texts and forms of those."""
    listing = disassemble(part, words)
    forms = forms_of(part, listing)
    guesses = [(i, word & ~mask) for i, (word, form) in enumerate(zip(words, forms, strict=True))
               if form == UNDEFINED for mask in part.reserved_fields(word) if word & mask]
    plain = list(words)
    if guesses:
        found = forms_of(part, disassemble(part, [guess for _, guess in guesses]))
        for (i, guess), form in reversed(list(zip(guesses, found))):
            if form != UNDEFINED:
                plain[i], forms[i] = guess, form
        listing = disassemble(part, plain)
    texts = list(map(tidy, listing.splitlines()))
    for i, word in enumerate(plain):
        if text := part.correct_text(word):
            texts[i], forms[i] = text, forms_of(part, text)[0]
    return plain, texts, forms


def with_field(word, field, value):
    lsb, width = field
    return word & ~((1 << width) - 1 << lsb) | value << lsb


class Forms:
    """For each form, one word, and the values of each field that leave it the same form."""

    def __init__(self, part, seeds):
        self.part = part
        self.examples = {}
        self.choices = collections.defaultdict(lambda: collections.defaultdict(list))
        self.neighbours = set()  # every word that the search tried
        self.undefined = set()
        self.search(seeds)

    def note(self, words):
        """Returns the form of each word, and the forms that are new."""
        forms, new = forms_of(self.part, disassemble(self.part, words)), []
        for word, form in zip(words, forms):
            if form == UNDEFINED:
                self.undefined.add(word)
            elif form not in self.examples:
                self.examples[form] = word
                new.append(form)
        return forms, new

    def search(self, seeds):
        steps = [(field, value) for field in self.part.fields for value in range(1 << field[1])]
        edits = [(with_field(-1, field, 0), with_field(0, field, value)) for field, value in steps]
        new = self.note(seeds)[1]
        while new:
            words = [word & kept | added for word in map(self.examples.get, new) for kept, added in edits]
            self.neighbours.update(words)
            tried = itertools.product(new, steps)
            forms, new = self.note(words)
            for (form, (field, value)), found in zip(tried, forms):
                if found == form:
                    self.choices[form][field].append(value)

    def words_of(self, form, chance, share):
        """A share of as few words as give each field each of its values, in random company."""
        choices = self.choices[form]
        words = [self.examples[form]] * max(map(len, choices.values()))
        for field, values in choices.items():
            shuffled = itertools.cycle(chance.sample(values, len(values)))
            words = [with_field(word, field, value) for word, value in zip(words, shuffled)]
        return words[:2] if re.match(self.part.always_traps, form) else words[:math.ceil(share * len(words))]

    def others(self, opcodes):
        """The rest of what the search saw, most of it near the edge of a form."""
        words = sorted(self.neighbours.union(opcodes))
        forms = forms_of(self.part, disassemble(self.part, words))
        return [word for word, form in zip(words, forms) if not re.match(self.part.always_traps, form)]
