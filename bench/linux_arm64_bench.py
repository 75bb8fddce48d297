"""`pmuemu linux --cpu cortex-a76` beside QEMU's virt board, with the same kernel and command."""

from linux_bench import Virt, compare_board


def run(bench):
    compare_board(bench, Virt(), "arm64")
