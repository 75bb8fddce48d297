"""Sampling and thresholds, beside plain `pmuemu stat`. A speed of 0.67x is 1.5 times the time."""

from harness import PMUEMU
from programs import programs

WAYS = ["stat -e cpu/event=0xc0,cmask=2/", "record -N -e L1-dcache-loads -c 1000 -d",
        "record -N -e L1-dcache-load-misses -c 1000 -d", "record -N -b -c 10000"]


def run(bench):
    tuned, others = programs(bench, 1 if bench.quick else 2)
    chosen = {name: (tuned | others)[name] for name in ("gzip", "sqlite3", "bzip2", "perl")}
    for way in WAYS:
        for name, command in chosen.items():
            bench.compare(name, [PMUEMU, *way.split(), "--", *command],
                          [PMUEMU, "stat", "--", *command], "stat")
        bench.table(f"`{way}`", mean=True)
