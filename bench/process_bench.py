"""The stand-in for Linux beside Cachegrind, and recordings beside a plain stat."""

from harness import CACHEGRIND, PMUEMU


def run(bench):
    program = bench.compile("bench/kernel_work.c")
    for count in (20_000,) if bench.quick else (20_000, 200_000):
        for kind in ("writes", "stats", "clocks", "signals", "faults", "mappings"):
            bench.compare(f"{count} {kind}", [PMUEMU, "stat", "--", program, kind, count],
                          [*CACHEGRIND, program, kind, count], "Cachegrind")
    bench.table("Programs that mostly call the kernel")

    (bench.folder / "numbers").write_text("".join(f"{n * n % 999983}\n" for n in range(200_000)))
    for name, command in (("gzip", ["gzip", "-c", "numbers"]), ("writes", [program, "writes", 200_000])):
        stat = [PMUEMU, "stat", "--", *command]
        bench.compare(f"{name}, `--save`", [PMUEMU, "stat", "--save", "rec", "--", *command], stat, "stat")
        bench.compare(f"{name}, `replay`", [PMUEMU, "replay", "rec"], stat, "stat")
    bench.table("Recordings")
