"""Every word in the text of the cross toolchains' libc, libm and libgcc, against qemu-user."""

import pathlib
import random
import re
import unittest

from harness import CommandTest
from words.arm64 import Arm64
from words.forms import UNDEFINED
from words.ppc import Ppc
from words.run import Runner
from words.sparc64 import Sparc64

LIBRARIES = "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libc.a", "libm.a", "libgcc.a", "libgcc_eh.a"


class LibrariesTest(CommandTest):
    def files_of(self, part, name):
        """A library may be a linker script that names others."""
        path = self.call(f"{part.triplet}-gcc", f"-print-file-name={name}").stdout.strip()
        content = pathlib.Path(path).read_bytes()
        return re.findall(r"/\S+\.a", content.decode()) if content.startswith(b"/*") else [path]

    def words_of(self, part):
        paths = [path for name in LIBRARIES for path in self.files_of(part, name)]
        listing = self.call(f"{part.triplet}-objdump", "-d", "--no-addresses", *paths).stdout
        found = set(re.findall(r"^\t(\w{8}|\w\w \w\w \w\w \w\w) ?\s*\t(?!\.word)", listing, re.MULTILINE))
        return sorted(int(digits.replace(" ", ""), 16) for digits in found)

    def check(self, part, least_words, absent):
        """
        A word may be refused if qemu refuses it too, and either objdump does not know it for this
        part or `absent` matches it.
        """
        self.maxDiff = None
        runner = Runner(self, part, random.Random(1), strict=True)
        words = self.words_of(part)
        runner.try_words(words, 1)
        print(f"{part.triplet}: {len(words)} words, {runner.cases} tried, {len(runner.refused)} refused")
        runner.check()
        self.assertGreaterEqual(runner.cases, least_words)
        self.assertEqual(sorted({trial.text for trial in runner.refused
                                 if trial.form != UNDEFINED and not re.match(absent, trial.text)}), [])

    def test_arm64(self):
        """Memory tags, SVE, SME, and registers that are used only if AT_HWCAP or CHKFEAT offers them."""
        self.check(Arm64(), 100000, r"gmi|irg|ldg|stz?2?g|sys #3, C7, C4, #[34]|adds?vl|while|smstop|"
                                    r"m(rs|sr) .*(midr|id_aa64|svcr|tpidr2|gcspr|por_el0)")

    def test_sparc64(self):
        """The trap of __builtin_trap(), and the PAUSE of a T4."""
        self.check(Sparc64(), 100000, r"t\w+ (%.cc, )?(5|-4091)$|wr .*%asr27")

    def test_ppc(self):
        """The registers of AltiVec and of transactions."""
        self.check(Ppc(), 90000, r"m[ft]spr .*\b(256|131)\b")


if __name__ == "__main__":
    unittest.main()
