"""The example TLB miss handlers: against a model of the TLBs, and with mistakes put into them."""

import collections
import os
import random
import re
import unittest

from harness import ROOT, CommandTest

PPC = (ROOT / "examples" / "handlers" / "8xx-tlb-miss.pmu").read_text()
SPARC = (ROOT / "examples" / "handlers" / "sparc64-tsb.pmu").read_text()
K, M = 1 << 10, 1 << 20
SEEDS = range(12 if os.environ.get("PMUEMU_TEST_FULL") else 2)
ACCESSES = 600


def changed(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def count_misses(pages, set_of):
    """`set_of` gives a page's set, and how many ways that has. Each set replaces its oldest."""
    sets, misses = {}, 0
    for page in pages:
        key, ways = set_of(*page)
        held = sets.setdefault(key, collections.deque(maxlen=ways))
        if page not in held:
            held.append(page)
            misses += 1
    return misses


class Handlers(CommandTest):
    def scenario(self, text, *options, status=0):
        (self.folder / "s.pmu").write_text(text)
        return self.pmuemu("run", "--limit", 1000000, *options, "s.pmu", status=status)

    def check_random_loads(self, example, sizes, set_of, load, result):
        """Loads from random pages, through the example's handler and through pmuemu's refill."""
        handler = example[: example.index("\ndefine")]
        idle = re.sub(r"\nhandler .*", "\nhandler syscall\nend", handler, flags=re.DOTALL)
        for seed in SEEDS:
            generator = random.Random(seed)
            lines, places = [], []
            for region in range(12):
                size, va = generator.choice(sizes), 0x10000000 + region * 8 * M
                pa = 0x50000000 + (region * 5 % 12) * 8 * M
                lines.append(f"map {va} {pa} 8M page={size}")
                for _ in range(6):
                    offset = generator.randrange(4) * 2 * M + generator.randrange(64 * K) & -4
                    places.append((va + offset, size))
                    lines.append(f"write phys32 {pa + offset} {va + offset >> 10}")
            chosen = generator.choices(places, k=ACCESSES)
            misses = count_misses([(va // size, size) for va, size in chosen], set_of)
            lines += ["count dTLB-load-misses", "asm", *(load.format(va=va) for va, _ in chosen), "end",
                      f"expect event dTLB-load-misses == {misses}",
                      f"expect reg {result} == {sum(va >> 10 for va, _ in chosen)}"]
            for start, *options in (handler,), (handler, "--single-step"), (idle,):
                with self.subTest(seed=seed, options=options, refills=start == idle):
                    self.assertEqual(self.scenario("\n".join([start, *lines]), *options).stderr, "")

    def test_the_8xx_misses_as_32_entries_in_turn_do(self):
        self.check_random_loads(PPC, [4 * K, 16 * K, 512 * K, 8 * M], lambda page, size: (0, 32),
                                "lis r3, {va}@ha; lwz r4, {va}@l(r3); add r5, r5, r4", "r5")

    def test_sparc64_misses_as_its_arrays_do(self):
        self.check_random_loads(SPARC, [8 * K, 64 * K],
                                lambda page, size: (page % 256, 2) if size == 8 * K else (-1, 16),
                                "set {va}, %o0; lduw [%o0], %o1; add %o2, %o1, %o2", "o2")

    def test_the_examples_draw_no_warning(self):
        for example in PPC, SPARC:
            self.assertEqual(self.scenario(example).stderr, "")

    def test_a_wrong_size_bit_is_named(self):
        huge, subpages, load = "rlwimi r20, r21, 23, 29, 29", "ori r21, r21, 0xf0", "stxa %g3, [%g0] DATA_IN"
        for example, old, new, *parts in [
            (PPC, huge, "nop", "entry of 16K", "have 512K", "PS (0xc) of MD_TWC is 0x0, and should be 0x4"),
            (PPC, huge, "rlwimi r20, r21, 23, 29, 29; rlwinm r20, r20, 0, 29, 27", "have 8M", "should be 0xc"),
            (PPC, huge, "ori r20, r20, 4", "entry of 512K", "have 4K", "hides the pages"),
            (PPC, subpages, "ori r21, r21, 0xf8", "entry of 16K", "SPS (0x8) of MD_RPN should be clear"),
            (PPC, "rlwinm r21, r21, 0, 21, 19", "rlwinm r21, r21, 0, 29, 27", "should be set"),
            (SPARC, load, "mov 1, %g5; sllx %g5, 61, %g5; andn %g3, %g5, %g3; " + load,
             "entry of 8K", "have 64K", "62:61) is 0, and should be 1"),
            (SPARC, load, "mov 1, %g5; sllx %g5, 62, %g5; or %g3, %g5, %g3; " + load, "entry of 512K"),
        ]:
            with self.subTest(new=new):
                errors = self.scenario(changed(example, old, new), status=1).stderr
                for part in ["warning: wrong page size", "expected event", *parts]:
                    self.assertIn(part, errors)

    def test_a_handler_that_cannot_finish_is_told_why(self):
        for text, *parts in [
            (changed(PPC, "ori r21, r21, 0xf0", "nop"), "0x1200 (dtlb_miss)", "0x10000000", "the bits 0xf0"),
            (changed(PPC, "mtspr MD_RPN, r21", "nop"), "loads no entry"),
            (changed(PPC, "mtspr MD_RPN, r21", "li r20, 0x200; mtspr 795, r20; mtspr MD_RPN, r21"),
             "another address"),
            (changed(PPC, "    rfi", ""), "does not return"),
            (changed(SPARC, "[%g3 + %g5] PHYSICAL", "[%g3 + %g5] 0x04"), "no trap level", "locked entry"),
            (changed(SPARC, "level 13", "level 13; srl %g3, 0, %g3"), "bit 63"),
            ("cpu sparc64\nhandler illegal\nunimp\nend\ncode 00 00 00 01", "no trap level", "0x10 (illegal)"),
            ("cpu 8xx\nhandler program\nrfi\nend\nasm\ntrap\nend", "step past"),
            ("cpu arm64\nhandler sync\neret\nend\nasm\nbrk #0\nend", "step past"),
            ("cpu arm64\nhandler sync\nudf #1\nend\nasm\nbrk #0\nend", "first instruction"),
            ("cpu sparc64\nhandler 0x41\nretry\nend\nasm\nwr %g0, 2, %set_softint\nend", "must clear"),
        ]:
            with self.subTest(parts=parts):
                errors = self.scenario(text, status=1).stderr
                for part in parts:
                    self.assertIn(part, errors)

    def test_a_vector_must_be_one_of_the_part_s(self):
        for cpu, vector, part in [("8xx", "0x1234", "multiples of 0x100"), ("8xx", "dtlb_mis", "dtlb_miss"),
                                  ("arm64", "el1h_sync", "give irq, overflow, sync,"), ("zen4", "pf", "nmi, syscall, or a"),
                                  ("sparc64", "0x180", "383"), ("arm64", "0x208", "multiples of 0x80")]:
            with self.subTest(vector=vector):
                self.assertIn(part, self.scenario(f"cpu {cpu}\nhandler {vector}\nend", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
