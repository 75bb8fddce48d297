"""A system call honours each of its flags or fails as Linux does. The host's kernel is the oracle."""

import pathlib
import tempfile
import unittest

from stat_harness import StatTest, parse

FAMILIES = "transfers", "descriptors", "paths", "waiting", "mappings", "limits", "signals", "timers", "settings"


class Flags(StatTest):
    maxDiff = None

    def empty_folder(self):
        return pathlib.Path(tempfile.mkdtemp(dir=self.folder))

    def check(self, compiler, *flags):
        native = self.compile("process/flags.c", "-w").rename(self.folder / "native")
        program = self.compile("process/flags.c", "-w", "-static", compiler=compiler)
        recording = self.folder / "run.rec"
        for family in FAMILIES:
            with self.subTest(family):
                expected = self.call(native, family, cwd=self.empty_folder()).stdout
                ours = self.stat(program, family, cwd=self.empty_folder(), flags=("--save", recording, *flags))
                self.assertMultiLineEqual(ours.stdout, expected)
                self.assertNotIn("unsupported", ours.stderr)
                self.assertEqual(parse(self.pmuemu("replay", "-x,", "-o", "-", recording).stdout), ours.counts)

    def test_x86_64(self):
        self.check("cc")

    def test_hermetic(self):
        self.check("cc", "--hermetic")

    def test_arm64(self):
        self.check("aarch64-linux-gnu-gcc")

    def test_sparc64(self):
        self.check("sparc64-linux-gnu-gcc")

    def test_powerpc(self):
        self.check("powerpc-linux-gnu-gcc")

    def test_populated_pages_take_no_faults(self):
        program = self.compile("process/many.c")
        faults = [self.stat(program, how, 1000, events="faults").counts["faults"] for how in ("touch", "ready")]
        self.assertEqual(faults[0] - faults[1], 1000)

    def test_a_new_mapping_takes_the_highest_gap_that_fits(self):
        self.stat(self.compile("process/many.c"), "shuffle", 10000)


if __name__ == "__main__":
    unittest.main()
