"""
Every form of arm64, sparc64 and PowerPC instruction that objdump knows, against qemu-user. Each
architecture's file in words/ lists where its manual overrules qemu, and why.
"""

import random
import re
import unittest

from harness import FULL, CommandTest
from words.arm64 import Arm64
from words.forms import Forms
from words.ppc import Ppc
from words.run import Runner
from words.sparc64 import Sparc64

RANDOM_SEEDS = 20000


class SweepTest(CommandTest):
    def sweep(self, part, share, states, least_forms, least_cases):
        """A slice tries that `share` of each form's words once, and the full sweep all, on more `states`."""
        chance = random.Random(1)
        runner = Runner(self, part, chance)
        forms = Forms(part, [chance.getrandbits(32) for _ in range(RANDOM_SEEDS)] + part.seeds())
        words = [word for form in forms.examples for word in forms.words_of(form, chance, 1 if FULL else share)]
        words += part.rare_words()
        setters = [word for form in forms.examples if re.match(part.sets_flags, form)
                   for word in forms.words_of(form, chance, 1)]
        runner.try_words(words, states if FULL else 1)
        if FULL:
            runner.try_words(words, 2, setters)
            opcodes = part.opcodes()
            self.assertEqual(forms.note(opcodes)[1], [], "the search missed these forms")
            runner.try_words(forms.others(opcodes), 1)
        else:
            runner.try_words(chance.sample(words, len(words) // 8), 1, setters)
            runner.try_words(chance.sample(sorted(forms.undefined), 1000), 1)
        print(f"{part.triplet}: {len(runner.ran)} forms run and {len(forms.examples.keys() - runner.ran.keys())} "
              f"are refused, in {runner.cases} cases")
        runner.check()
        self.assertGreaterEqual(len(runner.ran), least_forms)
        self.assertGreaterEqual(runner.cases, least_cases)

    def test_arm64(self):
        self.sweep(Arm64(), 0.5, 12, 3350, 70000)

    def test_sparc64(self):
        self.sweep(Sparc64(), 0.5, 12, 1280, 23000)

    def test_ppc(self):
        self.sweep(Ppc(), 1, 40, 410, 17000)


if __name__ == "__main__":
    unittest.main()
