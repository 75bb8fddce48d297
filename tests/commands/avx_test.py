"""AVX under pmuemu stat: who has it, who uses it, and how it counts."""

import unittest

from harness import X86_CPUS
from stat_harness import FREESTANDING, V3, StatTest, parse

SIDE = 64


class Features(StatTest):
    def test_glibc_picks_its_avx2_and_fma_routines(self):
        program = self.compile("process/routines.c", "-static-pie", "-lm")
        symbols = [line.split() for line in self.call("nm", "--defined-only", program).stdout.splitlines()]
        for cpu in X86_CPUS:
            with self.subTest(cpu):
                chosen = self.stat(program, flags=("--cpu", cpu)).stdout.split()
                names = " ".join(name for address, _, name in symbols if address in chosen)
                for name in "strlen_avx2", "memmove_avx_unaligned", "sin_fma", "cos_fma":
                    self.assertIn(name, names)
                levels = self.stat("/lib64/ld-linux-x86-64.so.2", "--help", flags=("--cpu", cpu)).stdout
                self.assertRegex(levels, r"x86-64-v4\n +x86-64-v3 \(supported")

    def test_each_part_runs_its_own_extensions_and_a_replay_those_of_the_recording(self):
        program = self.compile("process/extensions.c")
        shared = ["avx2", "fma", "f16c"]
        zen4 = ["sse4a", "sha", "vaes", "vpclmulqdq", "clflushopt", "clwb", "rdpid", "xsavec"]
        for cpu, other, expected in ("zen4", "broadwell", shared + zen4), ("broadwell", "zen4", shared):
            with self.subTest(cpu):
                live = self.stat(program, events="instructions", flags=("--cpu", cpu, "--save", "run.rec"))
                self.assertEqual(live.stdout.split(), expected)
                self.assertEqual(parse(self.pmuemu("replay", "-x,", "--cpu", other, "run.rec").stderr), live.counts)


class Counts(StatTest):
    def count(self, program, cpu, family, variants):
        events = [f"{family}.{variant}" for variant in variants.split()]
        counts = self.stat(program, flags=("--cpu", cpu), events=",".join(events)).counts
        return [counts[event] for event in events]

    def test_a_matrix_product_has_a_multiplication_and_an_addition_for_each_term(self):
        terms = SIDE**3
        for kind, name, lanes in ("double", "double", 4), ("float", "single", 8):
            for fused in True, False:
                with self.subTest(kind=kind, fused=fused):
                    program = self.compile("process/product.c", f"-DTYPE={kind}", f"-DSIDE={SIDE}", *V3,
                                           f"-ffp-contract={'fast' if fused else 'off'}", *FREESTANDING)
                    self.assertEqual(self.count(program, "zen4", "fp_ret_sse_avx_ops",
                                                "all mac_flops add_sub_flops mult_flops"),
                                     [2 * terms, 2 * terms, 0, 0] if fused else [2 * terms, 0, terms, terms])
                    # Intel counts instructions, and a fused one twice.
                    self.assertEqual(self.count(program, "broadwell", "fp_arith_inst_retired",
                                                f"256b_packed_{name} vector scalar"),
                                     [2 * terms // lanes, 2 * terms // lanes, 0])

    def test_32_bytes_are_one_access_and_a_gather_is_one_for_each_element(self):
        program = self.compile("process/wide.s", *FREESTANDING)
        self.assertEqual(self.count(program, "zen4", "ls_dispatch", "ld_dispatch store_dispatch"), [10000, 1000])
        self.assertEqual(self.count(program, "broadwell", "mem_uops_retired",
                                    "all_loads all_stores split_loads split_stores"), [10000, 1000, 1000, 0])


if __name__ == "__main__":
    unittest.main()
