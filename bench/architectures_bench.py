"""`pmuemu stat` on the same C source for each architecture, beside x86-64."""

import csv

from harness import PMUEMU, ROOT

COMPILERS = {
    "x86-64": "cc",
    "arm64": "aarch64-linux-gnu-gcc",
    "sparc64": "sparc64-linux-gnu-gcc",
    "PowerPC 8xx": "powerpc-linux-gnu-gcc",
}
SOURCE = ROOT / "tests" / "guests" / "portable" / "freestanding.c"


def run(bench):
    counts = bench.folder / "counts.csv"
    size = ["-DCOUNT=50000", f"-DROUNDS={4 if bench.quick else 40}"]
    rates = {}
    for name, compiler in COMPILERS.items():
        program = bench.folder / compiler
        bench.call([compiler, "-O2", "-static", "-nostartfiles", *size, "-o", program, SOURCE])
        row = bench.compare(name, [PMUEMU, "stat", "-x,", "-e", "instructions", "-o", counts, program])
        instructions = int(next(csv.reader(counts.read_text().splitlines()))[0])
        rates[name] = instructions / row.ours.wall, instructions / row.ours.cpu
    bench.table("Architectures")
    x86 = rates["x86-64"]
    bench.note("\n".join(
        f"- {name}: {wall / 1e6:.0f} million instructions a second, {wall / x86[0]:.2f} times "
        f"x86-64's rate ({cpu / x86[1]:.2f} by CPU time)" for name, (wall, cpu) in rates.items()))
