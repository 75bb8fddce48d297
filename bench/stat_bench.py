"""`pmuemu stat`, with the whole model, beside Cachegrind with both of its simulations."""

from harness import CACHEGRIND, PMUEMU
from programs import compare_halves


def run(bench):
    compare_halves(bench, "stat", [PMUEMU, "stat", "--"], CACHEGRIND, "Cachegrind")
