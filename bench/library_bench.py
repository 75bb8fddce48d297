"""The model's shared library, fed by a program of its own."""

import pathlib

from harness import PMUEMU, ROOT


def run(bench):
    build = pathlib.Path(PMUEMU).resolve().parent
    feed = bench.compile("bench/feed.c", f"-I{ROOT}/include", f"-L{build}", f"-Wl,-rpath,{build}",
                         "-lpmuemu-model")
    cachegrind = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--branch-sim=yes"]
    for millions in (4,) if bench.quick else (4, 400):
        rounds = millions * 250_000
        for way in ("instructions", "blocks"):
            bench.compare(f"{millions} M instructions, as {way}", [feed, way, rounds],
                          [*cachegrind, feed, "native", rounds], "Cachegrind")
    bench.table("Feeding the library")
