"""pmuemu boot, on the bare-metal suites of the tests. No free emulator can run them for a peer."""

from harness import PMUEMU, ROOT


def run(bench):
    bench.call(["make", "-f", ROOT / "tests" / "guests" / "multiboot" / "Makefile"])
    cases = [("start and power off", "off", []), ("8 cores fight for a lock", "smp", ["--smp", 8])]
    if not bench.quick:
        cases += [(f"PMU suite, {cpu}", "pmu", ["--cpu", cpu]) for cpu in ("zen4", "broadwell")]
    for case, suite, options in cases:
        bench.compare(case, [PMUEMU, "boot", *options, "--append", suite, "suite.flat"])
    bench.table("pmuemu boot")
