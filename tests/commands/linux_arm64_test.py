"""`pmuemu linux --cpu cortex-a76` as a way to run a command, a module or a debugger."""

import json
import re
import shutil
import unittest

import linux_test
from gdb_test import Debugging
from harness import PMUEMU, ROOT
from linux_harness import ARM64, ARM64_MACHINES, KERNELS, LinuxTest, counts, on_each_machine

TOOLS = KERNELS.parent / "arm64" / "tools"


class Streams(linux_test.Streams):
    cpu = ARM64


class Endings(linux_test.Endings):
    cpu = ARM64

    def test_mistakes_are_named_before_any_boot(self):
        shutil.copy(PMUEMU, self.folder / "x86")
        for arguments, cause in [
            (["--kernel", "6.12-amd64"], "for amd64, not arm64"),
            (["--kernel", "5.4"], "pmuemu kernels fetch --arch arm64 5.4"),
            (["--cpu", "zen4", "--kernel", "6.12-arm64"], "--cpu cortex-a76"),
            (["./x86"], "build it with aarch64-linux-gnu-gcc"),
            (["--cpu", "zen4", self.guest("loop")], "--cpu cortex-a76"),
            (["--rw", "."], "leave out --rw"),
            (["--sysroot", "absent"], "absent: No such file"),
            (["--smp", "9"], "8"),
        ]:
            with self.subTest(arguments):
                result = self.linux(*arguments, "--", "true", status=linux_test.EXIT_OWN_FAILURE)
                self.assertIn(cause, result.stderr)

    def test_a_program_or_a_root_of_the_hosts_architecture_is_named(self):
        (self.folder / "root/bin").mkdir(parents=True)
        shutil.copy("/bin/sh", self.folder / "root/bin")
        self.assertIn("root/bin/sh is a program for amd64", self.shell("root/bin/sh", status=127).stderr)
        self.assertIn("the sysroot root is for amd64", self.shell(":", "--sysroot", "root", status=126).stderr)


class Contents(LinuxTest):
    cpu = ARM64

    def test_a_program_brings_its_libraries_and_its_files_come_back(self):
        (self.folder / "lib").mkdir()
        (self.folder / "data").write_text("added\n")
        (self.folder / "lib.c").write_text("int answer(void) { return 42; }")
        (self.folder / "main.c").write_text("int answer(void); int main(void) { return answer(); }")
        self.call("aarch64-linux-gnu-gcc", "-shared", "-o", "lib/libanswer.so", "lib.c")
        self.call("aarch64-linux-gnu-gcc", "-o", "prog", "main.c", "-Llib", "-lanswer", "-Wl,-rpath,$ORIGIN/lib")
        self.shell("cp data copy; uname -m > /tmp/machine; ./prog", "--add", "data", "--out", "out", status=42)
        self.assertEqual((self.folder / "out/copy").read_text(), "added\n")
        self.assertEqual((self.folder / "out/outside/tmp/machine").read_text(), "aarch64\n")

    def test_debians_packages_serve_as_a_root(self):
        """perf depends on Python, so the fetched tools have it."""
        root = self.folder / "root"
        self.call("cp", "-a", TOOLS, root)
        if not (root / "lib").exists():
            (root / "lib").symlink_to("usr/lib")  # as Debian 13's base system has it
        result = self.shell("modprobe loop; grep -c ^loop /proc/modules;"
                            "python3 -Sc 'import os; print(os.uname().machine, 3 ** 50)'", "--sysroot", root)
        self.assertEqual(result.stdout.split(), ["1", "aarch64", str(3 ** 50)])

    def test_the_kernels_own_modules_load_by_name(self):
        self.linux("--module", "loop max_loop=3", "--", "test", "-b", "/dev/loop2")

    def test_exact_only_counts_the_same_instructions(self):
        command = ["--", "perf", "stat", "-x,", "-e", "instructions:u,br_retired:u", self.guest("calls")]
        self.assertEqual(counts(self.linux("--exact-only", *command).stderr), counts(self.linux(*command).stderr))


class Kernel(Debugging):
    def test_a_module_counts_its_loop_and_its_mistakes_are_found(self):
        self.build_module("probe", (ROOT / "tests/guests/linux/arm64/probe.c").read_text())
        result = self.shell("cd /sys/module/probe/parameters; cat counted; echo > slip",
                            "--module", "probe.ko hasty=1", "--check-json", "found.json", status=1)
        self.assertEqual(int(result.stdout), 1 + 2 * 5000)
        found = map(json.loads, (self.folder / "found.json").read_text().splitlines())
        self.assertEqual([(each["name"], re.sub(r"\+0x\w+", "", each["symbol"]).replace("init_module", "probe_init"))
                          for each in found],
                         [("reserved-bits", "probe_init [probe]"), ("reserved-bits", "enable_absent_counter [probe]")])

    def test_a_stop_in_the_handler_on_four_cores_changes_nothing(self):
        arguments = ("--smp", 4, "--", "sh", "-ec", f"taskset 4 {self.guest('sampled')}; cat /proc/interrupts")
        plain = self.linux(*arguments)
        self.start(*self.command("--gdb", *arguments), env=self.environment)
        session = self.gdb("break *armv8pmu_handle_irq", "continue", "info threads", "thread apply all p $d0",
                           "monitor pmu", "delete", "stepi 3", "info symbol $pc", "monitor break pmi",
                           "continue", "monitor delete",
                           'printf "state %#x %#x %#x\\n", $pc - $VBAR_EL1, $cpsr & 0x3cf, $SPSR_EL1 & 0x3cf',
                           "p/x $ELR_EL1", "continue")
        self.assertRegex(session, r"\* 3 .*core 2.* in armv8pmu_handle_irq")
        self.assertRegex(session, r"PMCCNTR_EL0 .*has overflowed")
        self.assertIn("armv8pmu_handle_irq + 12 in section", session)
        # An IRQ from EL0 enters at this offset, at EL1 on its own stack, with all four masks set.
        self.assertIn("state 0x480 0x3c5 0\n", session)
        self.assertIn(int(re.search(r"\$\d+ = (0x\w+)\n", session)[1], 16), range(0x400000, 0x401000))
        self.assertIn("exited normally", session)
        self.assertEqual(self.ends(0), (plain.stdout, plain.stderr))


on_each_machine(globals(), Kernel, machines=ARM64_MACHINES)

if __name__ == "__main__":
    unittest.main()
