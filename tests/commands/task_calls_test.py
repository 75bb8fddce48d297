"""The calls on threads and processes do as on Linux. The host's kernel and qemu-user are the oracles."""

import pathlib
import re
import tempfile
import unittest

from stat_harness import HERMETIC, StatTest, parse

GUESTS = "processes", "threads", "files"
# qemu-user has no robust futexes, and differs from Linux in signals and /proc.
LIBRARY_CASES = "atomics", "conditions"


class TaskCalls(StatTest):
    maxDiff = None

    def empty_folder(self):
        return pathlib.Path(tempfile.mkdtemp(dir=self.folder))

    def build(self, guest, compiler):
        return self.compile(f"process/tasks_{guest}.c", "-w", "-static", "-pthread", compiler=compiler)

    def check(self, compiler, *ways, without=None):
        """Runs each guest in each way, and replays the last run."""
        recording = self.folder / "run.rec"
        for guest in GUESTS:
            program = self.build(guest, "cc")
            output = self.call(program, cwd=self.empty_folder(), timeout=60).stdout
            cases = dict(re.findall(r"^== (\w+)\n((?:(?!== ).*\n)*)", output, re.MULTILINE))
            cases.pop(without, None)
            for name, lines in cases.items():
                self.assertRegex(lines, r"exited with 0\n\Z", name)
            expected = "".join(f"== {name}\n{lines}" for name, lines in cases.items())
            if compiler != "cc":
                self.build(guest, compiler)
            for flags in ways:
                with self.subTest(guest=guest, flags=flags):
                    ours = self.stat(program, *cases, cwd=self.empty_folder(), flags=("--save", recording, *flags))
                    self.assertMultiLineEqual(ours.stdout, expected)
                    self.assertNotIn("unsupported", ours.stderr)
            self.assertEqual(parse(self.pmuemu("replay", "-x,", "-o", "-", recording).stdout), ours.counts)

    def check_other(self, triplet, qemu, without=None):
        compiler = f"{triplet}-gcc"
        self.check(compiler, (), ("--smp=4", "--seed=1"), without=without)
        program = self.build("threads", compiler)
        expected = self.call(qemu, program, *LIBRARY_CASES).stdout
        for seed in range(2, 6):
            with self.subTest(seed=seed):
                self.assertEqual(self.stat(program, *LIBRARY_CASES, flags=(f"--seed={seed}",)).stdout, expected)

    def test_x86_64(self):
        seeded = [(f"--seed={seed}", f"--smp={cores}") for seed in (1, 2, 3) for cores in (1, 4)]
        self.check("cc", (), ("--smp=4",), *seeded)

    def test_hermetic(self):
        self.check("cc", HERMETIC, (*HERMETIC, "--smp=2", "--seed=4"))

    def test_arm64(self):
        self.check_other("aarch64-linux-gnu", "qemu-aarch64")

    def test_sparc64(self):
        self.check_other("sparc64-linux-gnu", "qemu-sparc64", without="clone3_calls")

    def test_powerpc(self):
        # With this toolchain, pthread_cancel() aborts under qemu-user too.
        self.check_other("powerpc-linux-gnu", "qemu-ppc", without="cancellation")


if __name__ == "__main__":
    unittest.main()
