"""`pmuemu stat --profile`, beside Callgrind with both of its simulations."""

from harness import PMUEMU, VALGRIND
from programs import compare_halves

CALLGRIND = [*VALGRIND, "--tool=callgrind", "--callgrind-out-file=callgrind.out"]


def run(bench):
    compare_halves(bench, "stat --profile", [PMUEMU, "stat", "--profile", "profile", "--"],
                   CALLGRIND, "Callgrind")
