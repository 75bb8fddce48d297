"""`pmuemu stat --profile`, beside Callgrind with both of its simulations."""

from harness import PMUEMU
from programs import compare_halves

CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--cache-sim=yes", "--branch-sim=yes",
             "--callgrind-out-file=callgrind.out"]


def run(bench):
    compare_halves(bench, "stat --profile", [PMUEMU, "stat", "--profile", "profile", "--"],
                   CALLGRIND, "Callgrind")
