"""--no-jit: the timing model compiles nothing, and every count stays the same."""

import pathlib
import subprocess
import unittest

from harness import PMUEMU, X86_CPUS
from stat_harness import EVENTS, HERMETIC, StatTest


class NoJit(StatTest):
    def setUp(self):
        super().setUp()
        self.words = self.write_words("words", 2000)

    def test_counts_are_the_same(self):
        for cpu in X86_CPUS:
            compiled, interpreted = (
                self.stat("sort", "--parallel=1", "words", flags=(*HERMETIC, "--cpu", cpu, *more),
                          events=f"{EVENTS},L1-icache-load-misses,cache-misses").counts
                for more in ((), ("--no-jit",)))
            self.assertGreater(compiled["instructions"], 1_000_000)
            self.assertEqual(compiled, interpreted, cpu)

    def test_thresholds_are_the_same(self):
        """Of instructions, micro-ops, loads, branches, mispredicts and misses, at both edges."""
        codes = ("0xc0", "0xc2,umask=1", "0xd0,umask=0x81", "0xc4", "0xc5", "0xd1,umask=8")
        events = [f"cpu/event={code},cmask={more}/" for code in codes
                  for more in ("1", "2", "1,inv", "2,edge", "1,inv,edge")]
        for chosen in (events[:-5], events[-5:]):
            compiled, interpreted = (
                self.stat("sort", "--parallel=1", "words", flags=(*HERMETIC, "--cpu", "broadwell", *more),
                          events=",".join(["cycles", *chosen])).counts for more in ((), ("--no-jit",)))
            self.assertEqual(compiled, interpreted)
            for at_least_one, none in zip(chosen[::5], chosen[2::5]):
                self.assertGreater(compiled[at_least_one], 1000)
                self.assertEqual(compiled[at_least_one] + compiled[none], compiled["cycles"])

    def test_both_kinds_of_core_run_the_same_code(self):
        script = "for mask in 1 2; do taskset $mask sort --parallel=1 words & done; wait"
        compiled, interpreted = (
            self.stat("sh", "-c", script, flags=(*HERMETIC, "--cpu", "alderlake", "--smp", 2, *more),
                      events="cpu_core/cycles/,cpu_atom/cycles/").counts for more in ((), ("--no-jit",)))
        self.assertGreater(min(compiled.values()), 500_000)
        self.assertEqual(compiled, interpreted)

    def test_samples_are_the_same(self):
        """Each kind of deadline has code of its own, and so has the branch stack."""
        cases = [(cpu, "cycles", 5003) for cpu in X86_CPUS]
        cases += [("zen4", "L1-dcache-loads", 1009), ("zen4", "L1-dcache-load-misses", 53),
                  ("broadwell", "cpu/event=0xc0,cmask=3/", 1009), ("broadwell", "cpu/mem-loads,ldlat=10/", 11)]
        for cpu, event, period in cases:
            files = []
            for more in ((), ("--no-jit",)):
                self.pmuemu("record", *HERMETIC, "--cpu", cpu, *more, "-b", "-d", "-e", event, "-c", period,
                            "--", "sort", "--parallel=1", "words")
                output = self.folder / "perf.data"
                data = output.read_bytes()
                output.unlink()
                # The samples alone: the rest of the file has the command line.
                start, size = (int.from_bytes(data[at:at + 8], "little") for at in (40, 48))
                files.append(data[start:start + size])
            self.assertGreater(len(files[0]), 10_000)
            self.assertTrue(files[0] == files[1], event)

    def test_a_recording_does_not_hold_the_option(self):
        files = []
        for more in ((), ("--no-jit",)):
            self.stat("wc", "words", flags=(*HERMETIC, "--save", "wc.rec", *more))
            output = self.folder / "wc.rec"
            files.append(output.read_bytes())
            self.pmuemu("replay", "--no-jit", output)
            output.unlink()
        self.assertTrue(files[0] == files[1])

    def writable_code(self, *flags):
        """The bytes of writable, executable memory in pmuemu once its guest has run a hot loop."""
        with subprocess.Popen([PMUEMU, "stat", *flags, "--", "cksum"], stdin=subprocess.PIPE,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tool:
            # This is more than a pipe holds, so the guest has read most of it when it returns.
            tool.stdin.write(bytes(8 << 20))
            tool.stdin.flush()
            maps = pathlib.Path(f"/proc/{tool.pid}/maps").read_text()
        self.assertEqual(tool.returncode, 0)
        ranges = [line.split()[0].split("-") for line in maps.splitlines() if " rwxp " in line]
        return sum(int(end, 16) - int(start, 16) for start, end in ranges)

    def test_no_memory_is_taken_for_compiled_blocks(self):
        # The engine's own code buffer is there either way.
        self.assertLess(self.writable_code("--no-jit"), self.writable_code())


if __name__ == "__main__":
    unittest.main()
