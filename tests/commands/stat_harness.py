"""What the tests of stat and of recordings share."""

import csv
import random

from harness import CommandTest

FREESTANDING = ("-static", "-nostdlib")
HERMETIC = ("--hermetic",)
V3 = ("-O3", "-march=x86-64-v3")
EVENTS = "instructions,cycles,branches,branch-misses,L1-dcache-load-misses,dTLB-load-misses,faults"


def parse(text):
    """The output of -x, as values by event."""
    return {row[2]: int(row[0]) if row[0].isdigit() else row[0] for row in csv.reader(text.splitlines())}


class StatTest(CommandTest):
    def stat(self, *command, events=EVENTS, flags=(), **options):
        """Counts a program. The result's `counts` are its values by event."""
        # Outside the working directory, so that a program which lists that sees no change.
        output = self.folder.with_suffix(".csv")
        self.addCleanup(output.unlink, missing_ok=True)
        result = self.pmuemu("stat", "-x,", "-e", events, "-o", output, *flags, "--", *command, **options)
        result.counts = parse(output.read_text())
        return result

    def write_words(self, name, lines):
        """Makes a text file that is worth sorting and compressing."""
        chance = random.Random(1)
        words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(300)]
        path = self.folder / name
        path.write_text("".join(" ".join(chance.choices(words, k=6)) + "\n" for _ in range(lines)))
        return path
