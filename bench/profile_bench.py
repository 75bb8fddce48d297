"""`pmuemu stat --profile`, beside Callgrind with both of its simulations."""

from harness import PMUEMU
from stat_bench import programs

CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--cache-sim=yes", "--branch-sim=yes",
             "--callgrind-out-file=callgrind.out"]


def run(bench):
    for title, scale in [("small", 1)] + ([] if bench.quick else [("large", 10)]):
        # The programs that are built here get source lines. Debian's have none, but for its C library.
        for name, command in programs(bench, scale, "-g").items():
            bench.compare(name, [PMUEMU, "stat", "--profile", "profile", "--", *command], CALLGRIND + command, "Callgrind")
        bench.table(f"stat --profile, {title} inputs", mean=True)
