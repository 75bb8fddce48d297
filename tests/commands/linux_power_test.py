"""Linux's drivers and turbostat read the energy and the sleep that docs/platform.md states."""

import unittest

from linux_harness import counts, on_each_machine

IDLE_WATTS, AWAKE_WATTS, MEMORY_WATTS = 1, 3, 0.5


class Power:
    def at_rest(self, module, events):
        result = self.linux("--check", "--module", module, "--", "perf", "stat", "-a", "-x,", "-e", events,
                            "sleep", "2")
        return counts(result.stderr)

    def test_a_package_at_rest_uses_a_watt(self):
        joules = self.at_rest("rapl", "power/energy-pkg/")["power/energy-pkg/"]
        self.assertAlmostEqual(joules, 2 * IDLE_WATTS, delta=0.1)

    def test_turbostat_agrees_with_the_rules_for_a_busy_core(self):
        result = self.linux("--check", "--", "/usr/sbin/turbostat", "--quiet", self.guest("loop"))
        _, names, values, *_ = result.stderr.splitlines()
        found = dict(zip(names.split(), map(float, values.split())))
        self.assertAlmostEqual(found["Busy%"], 100, delta=1)
        self.assertAlmostEqual(found["Bzy_MHz"], found["TSC_MHz"], delta=found["TSC_MHz"] / 100)
        self.assertGreater(found["CorWatt"], found["Bzy_MHz"] / 1000)
        self.assertAlmostEqual(found["PkgWatt"] - found["CorWatt"], AWAKE_WATTS, delta=0.3)


class IntelPower(Power):
    def test_memory_at_rest_uses_half_a_watt(self):
        joules = self.at_rest("rapl", "power/energy-ram/")["power/energy-ram/"]
        self.assertAlmostEqual(joules, 2 * MEMORY_WATTS, delta=0.05)

    def test_a_core_at_rest_is_in_c6(self):
        found = self.at_rest("intel-cstate", "msr/tsc/,cstate_core/c6-residency/,cstate_pkg/c6-residency/")
        for event in ("cstate_core/c6-residency/", "cstate_pkg/c6-residency/"):
            self.assertAlmostEqual(found[event] / found["msr/tsc/"], 0.98, delta=0.02)


on_each_machine(globals(), Power, lambda kernel, cpu: cpu != "broadwell")
on_each_machine(globals(), IntelPower, lambda kernel, cpu: cpu == "broadwell")

if __name__ == "__main__":
    unittest.main()
