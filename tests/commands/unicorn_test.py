"""What pmuemu asks of the host: a Unicorn that the tests have run, and a recent processor."""

import os
import unittest

from harness import CommandTest

CPUS = ("zen4", "cortex-a76", "ultrasparc-iv+", "mpc885")


class VersionTest(CommandTest):
    def run_as_version(self, version, cpu, **options):
        """Opens an engine, with the library made to claim `version`."""
        (self.folder / "version.c").write_text(f"unsigned uc_version(void) {{ return {version:#x}; }}")
        self.call("cc", "-shared", "-o", "version.so", "version.c")
        (self.folder / "empty.pmu").write_text(f"cpu {cpu}\n")
        environment = {**os.environ, "LD_PRELOAD": str(self.folder / "version.so")}
        return self.pmuemu("run", "empty.pmu", env=environment, **options)

    def test_the_tested_versions_open_on_each_architecture(self):
        for version in 0x020102FF, 0x020104FF:
            for cpu in CPUS:
                self.run_as_version(version, cpu)

    def test_any_other_version_is_refused_by_its_number(self):
        others = {0x020101FF: "2.1.1", 0x020103FF: "2.1.3", 0x020105FF: "2.1.5", 0x020200FF: "2.2.0"}
        for (version, name), cpu in zip(others.items(), CPUS):
            result = self.run_as_version(version, cpu, status=None)
            self.assertGreater(result.returncode, 0)
            self.assertRegex(result.stdout + result.stderr, f"Unicorn {name} .* 2.1.2 and 2.1.4 only")


class OldHostTest(CommandTest):
    """The C library tells pmuemu what the processor has, and can be told to leave something out."""

    ENVIRONMENT = {**os.environ, "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA"}
    REFUSAL = r'processor cannot carry out the guest\'s "vfmadd231pd %ymm0, %ymm1, %ymm2".*FMA'

    def test_a_program_is_stopped_at_the_instruction_that_the_host_lacks(self):
        (self.folder / "fused.s").write_text(
            ".globl _start\n_start: vfmadd231pd %ymm0, %ymm1, %ymm2; mov $60, %eax; syscall\n")
        self.call("cc", "-static", "-nostdlib", "-o", "fused", "fused.s")
        self.pmuemu("stat", "./fused")
        self.assertRegex(self.pmuemu("stat", "./fused", env=self.ENVIRONMENT, status=125).stderr, self.REFUSAL)

    def test_only_a_scenario_that_uses_it_is_refused(self):
        (self.folder / "plain.pmu").write_text("asm\n  vaddpd %ymm0, %ymm1, %ymm2\nend\n")
        (self.folder / "fused.pmu").write_text("asm\n  vfmadd231pd %ymm0, %ymm1, %ymm2\nend\n")
        self.pmuemu("run", "plain.pmu", env=self.ENVIRONMENT)
        result = self.pmuemu("run", "fused.pmu", env=self.ENVIRONMENT, status=2)
        self.assertRegex(result.stdout + result.stderr, self.REFUSAL)


if __name__ == "__main__":
    unittest.main()
