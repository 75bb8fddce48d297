"""Csmith's random programs compute what they do on the host, or under qemu-user."""

import concurrent.futures
import itertools
import os
import signal
import unittest

from harness import FULL, X86_CPUS, CommandTest

# A compiler, and what runs its programs.
TARGETS = (
    (("cc",), ()),
    (("cc", "-march=x86-64-v3"), ()),
    (("aarch64-linux-gnu-gcc",), ("qemu-aarch64",)),
    (("sparc64-linux-gnu-gcc",), ("qemu-sparc64",)),
    (("powerpc-linux-gnu-gcc",), ("qemu-ppc",)),
)
BUILDS = list(itertools.product(TARGETS, ("-O0", "-O1", "-O2", "-O3")))
PROGRAMS = 1000 if FULL else len(BUILDS)
# Some programs never end. The limit is on processor time, which a busy machine does not use up.
BRIEFLY = ("prlimit", "--cpu=1:2", "--core=0")
TOO_LONG = (-signal.SIGXCPU, -signal.SIGKILL)


class Csmith(CommandTest):
    def compare(self, number):
        """Returns how the program of that number differs, or None."""
        (compiler, oracle), level = BUILDS[number % len(BUILDS)]
        folder = self.folder / str(number)
        folder.mkdir()
        for seed in itertools.count(number + 1, 1000):
            self.call("csmith", "--seed", seed, "-o", "program.c", cwd=folder)
            self.call(*compiler, level, "-w", "-static", "-I/usr/include/csmith", "program.c", cwd=folder)
            # With an argument of 1, it prints its checksum after each variable.
            expected = self.call(*BRIEFLY, *oracle, "./a.out", 1, cwd=folder, status=None)
            if expected.returncode not in TOO_LONG:
                break
        cpu = () if oracle else ("--cpu", X86_CPUS[(number + number // len(BUILDS)) % 2])
        found = self.pmuemu("stat", *cpu, "-e", "instructions", "./a.out", 1, cwd=folder, status=None)
        (folder / "a.out").unlink()
        # SPARC may refuse a packed member's address, and then both must die of SIGBUS.
        status = expected.returncode if expected.returncode >= 0 else 128 - expected.returncode
        if (found.returncode, found.stdout) == (status, expected.stdout):
            return None
        return f"seed {seed}, {' '.join((*compiler, level, *cpu))}: status {found.returncode} for {status}"

    def test_they_match(self):
        with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            self.assertEqual(list(filter(None, pool.map(self.compare, range(PROGRAMS)))), [])


if __name__ == "__main__":
    unittest.main()
