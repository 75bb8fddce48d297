"""What programs see of the part: its model number and its cache sizes."""

import unittest

from harness import X86_CPUS
from stat_harness import HERMETIC, StatTest

SIGNATURE = r"""
#include <cpuid.h>
#include <stdio.h>
int main(void) { unsigned a, b, c, d; __cpuid(1, a, b, c, d); return printf("%x", a) < 0; }
"""


class ModelNumber(StatTest):
    def signature(self):
        (self.folder / "signature.c").write_text(SIGNATURE)
        self.call("cc", "signature.c", "-o", "signature")
        return "./signature"

    def test_a_program_sees_it_and_its_recording_keeps_it(self):
        flags = (*HERMETIC, "--cpuid", "0x19:0xa0:2", "--save", "run.rec")
        self.assertEqual(self.stat(self.signature(), flags=flags).stdout, "aa0f02")
        self.assertNotIn("changed", self.pmuemu("replay", "run.rec").stderr)

    def test_the_option_wins_over_a_scenario_s_statement(self):
        text = "cpu broadwell\ncpuid 6:0x47:1\nprint \"\", cpuid 1 eax\n"
        for options, signature in (((), 0x40671), (("--cpuid", "6:60:3"), 0x306c3)):
            shown = self.pmuemu("run", *options, "-", input=text).stdout.split()[0]
            self.assertEqual(int(shown, 0), signature)

    def test_a_baseline_names_it(self):
        self.pmuemu("stat", "--baseline", "kept", "--update", "--cpuid", "25:1:1", "true")
        self.assertIn("--cpuid 25:1:1", (self.folder / "kept").read_text())

    def test_mistakes(self):
        for options, message in ((("--cpuid", "6:3D:4"), "is not FAMILY:MODEL:STEPPING"),
                                 (("--cpuid", "6:61"), "is not FAMILY:MODEL:STEPPING"),
                                 (("--cpuid", "6:61:4:"), "is not FAMILY:MODEL:STEPPING"),
                                 (("--cpuid", "6:61:16"), "a stepping from 0 to 15, not 16"),
                                 (("--cpuid", "6:1:1", "--cpu", "arm64"), "has no CPUID")):
            with self.subTest(options):
                self.assertIn(message, self.pmuemu("run", *options, "-", input="idle 1\n", status=2).stderr)


class CacheSizes(StatTest):
    def sizes(self, cpu, *flags):
        lines = self.stat("getconf", "-a", flags=("--cpu", cpu, *flags)).stdout.splitlines()
        return {line.split()[0]: int(line.split()[1]) for line in lines
                if line.startswith("LEVEL") and len(line.split()) == 2}

    def test_the_c_library_finds_those_that_were_asked_for(self):
        wanted = {"LEVEL1_ICACHE_SIZE": 128 << 10, "LEVEL1_DCACHE_SIZE": 64 << 10, "LEVEL1_DCACHE_ASSOC": 4,
                  "LEVEL2_CACHE_SIZE": 2 << 20, "LEVEL2_CACHE_ASSOC": 16, "LEVEL3_CACHE_SIZE": 8 << 20,
                  "LEVEL1_DCACHE_LINESIZE": 128, "LEVEL2_CACHE_LINESIZE": 128, "LEVEL3_CACHE_LINESIZE": 128}
        for cpu in X86_CPUS:
            with self.subTest(cpu):
                found = self.sizes(cpu, "--l1i", "128K", "--l1d", "64K,4", "--l2", "2M,16", "--l3", "8M,16",
                                   "--line-size", "128")
                self.assertEqual({name: found[name] for name in wanted}, wanted)

    def test_a_level_that_was_removed_hides_no_other(self):
        for cpu in X86_CPUS:
            with self.subTest(cpu):
                found = self.sizes(cpu, "--l2", "0", "--l3", "8M,16")
                self.assertEqual(found["LEVEL3_CACHE_SIZE"], 8 << 20)
                # A newer glibc takes the third cache in AMD's list for L2, whatever its level.
                self.assertIn(found.get("LEVEL2_CACHE_SIZE", 0), (0, 8 << 20) if "zen" in cpu else (0,))
                self.assertEqual(self.sizes(cpu, "--l3", "0").get("LEVEL3_CACHE_SIZE", 0), 0)


if __name__ == "__main__":
    unittest.main()
