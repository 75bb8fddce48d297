"""`pmuemu stat --exact-only`, beside Cachegrind when that only counts instructions."""

from harness import CACHEGRIND, PMUEMU
from programs import compare_halves


def run(bench):
    compare_halves(bench, "stat --exact-only", [PMUEMU, "stat", "--exact-only", "--"],
                   [*CACHEGRIND, "--cache-sim=no", "--branch-sim=no"], "Cachegrind")
