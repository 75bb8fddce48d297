"""The newest kernel of Debian's unstable, under --check. It downloads some 140 MB, once."""

import json
import os
import pathlib
import unittest

import linux_amd_test
import linux_hybrid_test
from harness import FULL, PMUEMU, X86_CPUS, CommandTest
from linux_harness import HIDE_KERNEL, LOOP_INSTRUCTIONS, QUICKLY, LinuxTest, counts

# Linux does read running counters with no fence, and leaves PEBS's reload value unrounded.
EARNED = {"early-rdpmc", "bad-pebs-reload"}
SUITE = os.environ.get("PMUEMU_TEST_SUITE", "unstable")


@unittest.skipUnless(FULL, "only with PMUEMU_TEST_FULL=1")
class NewestTest(CommandTest):
    def setUp(self):
        super().setUp()
        # A cache of its own, so that the default kernel of the user and of other tests stays.
        cache = pathlib.Path(PMUEMU).parent / "tests" / f"cache-{SUITE}"
        self.environment = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(cache)}
        self.pmuemu("kernels", "fetch", "--suite", SUITE, timeout=1200,
                    env={**os.environ, **self.environment})

    def command(self, *arguments):
        return [PMUEMU, "linux", "--cpu", self.cpu, *map(str, arguments)]


class NewestHybrid(NewestTest, linux_hybrid_test.Hybrid):
    pass


class NewestZen3(NewestTest, linux_amd_test.Zen, LinuxTest):
    cpu = "zen3"


class NewestZen5(NewestTest, linux_amd_test.Zen, linux_amd_test.FromZen4, LinuxTest):
    cpu = "zen5"


class Newest(NewestTest):
    def test_perf_counts_and_samples_branches_with_no_finding(self):
        self.compile("linux/loop.S", "-nostdlib", "-static")
        script = (f"uname -r; perf stat -x, -e instructions:u,cycles ./loop; {HIDE_KERNEL}"
                  f"perf record {QUICKLY} -N -b -e branches:u -c 100003 -o /tmp/data ./loop;"
                  "perf script -i /tmp/data -F brstack")
        for cpu in X86_CPUS:
            with self.subTest(cpu):
                result = self.pmuemu("linux", "--cpu", cpu, "--smp", "2", "--from-boot", "--add",
                                     "loop", "--check-json", "found.json", "--", "sh", "-ec", script,
                                     env=self.environment, timeout=1200)
                release, *stacks = result.stdout.splitlines()
                self.assertGreaterEqual(int(release.split(".")[0]), 7)
                self.assertEqual(counts(result.stderr)["instructions:u"], LOOP_INSTRUCTIONS)
                self.assertEqual({len(stack.split()) for stack in stacks}, {16})
                found = map(json.loads, (self.folder / "found.json").read_text().splitlines())
                self.assertEqual([each for each in found if each["name"] not in EARNED], [])


if __name__ == "__main__":
    unittest.main()
