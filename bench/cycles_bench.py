"""The cycles that a Zen part estimates, beside those that the programs take on a host of that kind."""

import os
import pathlib
import re
import statistics
import subprocess

from harness import PMUEMU
from programs import programs

PROGRAMS = 10  # the first of each half; later ones may use several threads
NATIVE_RUNS = 8  # for each of --runs
# The part has no AVX-512, so keep the C library from choosing other routines on the host.
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0",
               "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW"}


def native_run(bench, command):
    """The seconds in user mode and in the kernel."""
    process = subprocess.Popen(list(map(str, command)), cwd=bench.folder, env=ENVIRONMENT,
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime, usage.ru_stime


def native_cycles(bench, commands):
    """Linux measures a run's whole time, but only samples how much of it was in user mode. So this
    takes the least whole time, and the share of user mode over all runs."""
    clock = bench.compile("bench/clock.c")
    hertz, runs = [], {name: [] for name in commands}
    for _ in range(NATIVE_RUNS * bench.runs):
        hertz.append(float(subprocess.check_output([clock])))
        for name, command in commands.items():
            runs[name].append(native_run(bench, command))
    return {name: max(hertz) * min(map(sum, times)) * sum(user for user, _ in times) / sum(map(sum, times))
            for name, times in runs.items()}


def modelled_cycles(bench, part, command):
    counts = bench.folder / ".counts"
    native_run(bench, [PMUEMU, "stat", "--cpu", part, "-x,", "-e", "cycles:u", "-o", counts, "--", *command])
    return int(re.search(r"^\d+", counts.read_text(), re.MULTILINE)[0])


def report(bench, part, title, commands):
    """Prints a table, and returns the sizes of its errors."""
    errors = []
    native = native_cycles(bench, commands)
    print(f"\n### {title}\n\n| Program | Host, M cycles | {part} | Error |\n| --- | --: | --: | --: |")
    for name, command in commands.items():
        modelled = modelled_cycles(bench, part, command)
        error = modelled / native[name] - 1
        errors.append(abs(error))
        print(f"| {name} | {native[name] / 1e6:,.0f} | {modelled / 1e6:,.0f} | {error:+.0%} |", flush=True)
    bench.note(summary(errors))
    return errors


def summary(errors):
    return (f"Over {len(errors)} programs the error is {statistics.mean(errors):.1%} on average, "
            f"and {max(errors):.0%} at most.")


def host_part():
    """The part that models this host's cores, or None. Zen 3 and Zen 4 share a family."""
    host = pathlib.Path("/proc/cpuinfo").read_text()
    vendor, family, model = (re.search(rf"{key}\s*: (.*)|$", host)[1]
                             for key in ("vendor_id", "cpu family", "model"))
    if vendor != "AuthenticAMD" or family not in ("25", "26"):
        return None
    return "zen5" if family == "26" else "zen3" if int(model) >> 4 in (0, 2, 3, 4, 5) else "zen4"


def run(bench):
    part = host_part()
    if part != "zen5":
        bench.note("This host is no Zen 5, so the benchmark cannot judge the cycles of `zen5`.")
    if not part:
        return
    calibrated, others = (dict(list(half.items())[:PROGRAMS])
                          for half in programs(bench, 1 if bench.quick else 4))
    bench.note(summary(report(bench, part, "Cycles of the programs used for calibration", calibrated) +
                       report(bench, part, "Cycles of other programs", others)))
