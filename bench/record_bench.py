"""pmuemu record beside pmuemu stat. A speed of 0.67x is 1.5 times the time."""

from harness import PMUEMU


def run(bench):
    for lines in (20_000,) if bench.quick else (20_000, 400_000):
        (bench.folder / "numbers").write_text("".join(f"{n * n % 999983}\n" for n in range(lines)))
        for program in (["gzip", "-c", "numbers"], ["sort", "--parallel=1", "numbers"]):
            for options in (["-b", "-c", "10000"], ["-e", "L1-dcache-loads", "-c", "1000", "-d"]):
                bench.compare(f"{program[0]}, {lines} lines, `{' '.join(options)}`",
                              [PMUEMU, "record", "-N", *options, "--", *program],
                              [PMUEMU, "stat", "--", *program], "stat")
    bench.table("Sampling programs")
