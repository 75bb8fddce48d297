"""Real programs with threads and children give their native output, and counts that repeat.

With PMUEMU_TEST_FULL=1 it also needs rustc, go, node and a JDK.
"""

import shutil
import unittest

import runtimes
from harness import FULL
from stat_harness import HERMETIC, StatTest, parse

EVENTS = "instructions,cycles,branch-misses,L1-dcache-load-misses,faults,context-switches"


class RuntimesTest(StatTest):
    def prepare(self, program):
        """Returns the command, and a function that makes a fresh folder to run it in."""
        original = self.folder / program.__name__
        original.mkdir()
        command = program(original)
        copies = (original.with_suffix(f".{n}") for n in range(9))
        return command, lambda: shutil.copytree(original, next(copies))

    def test_native_output_and_counts_that_repeat(self):
        for program in runtimes.USUAL + (runtimes.OTHER_LANGUAGES if FULL else []):
            with self.subTest(program.__name__):
                command, fresh = self.prepare(program)
                native = self.call(*command, cwd=fresh(), status=None)
                self.assertTrue(native.stdout)
                runs = [self.stat(*command, events=EVENTS, flags=flags, cwd=fresh(), status=native.returncode)
                        for flags in (HERMETIC, HERMETIC, ("--smp", "4"), *([()] if FULL else []))]
                for run in runs:
                    own = [line for line in run.stderr.splitlines(True) if not line.startswith("pmuemu: ")]
                    self.assertEqual((run.stdout, "".join(own)), (native.stdout, native.stderr))
                    self.assertNotIn("unsupported", run.stderr)
                self.assertEqual(runs[0].counts, runs[1].counts)
                self.assertGreater(runs[0].counts["context-switches"], 0)

    def test_a_recording_needs_none_of_the_files(self):
        for program in [runtimes.openmp] + ([runtimes.go, runtimes.make] if FULL else []):
            with self.subTest(program.__name__):
                command, fresh = self.prepare(program)
                folder, recording = fresh(), self.folder / f"{program.__name__}.rec"
                run = self.stat(*command, events=EVENTS, flags=("--smp", "2", "--save", recording), cwd=folder)
                shutil.rmtree(folder)
                self.assertEqual(parse(self.pmuemu("replay", "-x,", recording).stderr), run.counts)


if __name__ == "__main__":
    unittest.main()
