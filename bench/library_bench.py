"""The model's shared library, fed by a program of its own."""

import pathlib

from harness import CACHEGRIND, PMUEMU, ROOT


def run(bench):
    build = pathlib.Path(PMUEMU).resolve().parent
    feed = bench.compile("bench/feed.c", f"-I{ROOT}/include", f"-L{build}", f"-Wl,-rpath,{build}",
                         "-lpmuemu-model")
    for millions in (4,) if bench.quick else (4, 400):
        rounds = millions * 250_000
        for way in ("instructions", "blocks"):
            bench.compare(f"{millions} M instructions, as {way}", [feed, way, rounds],
                          [*CACHEGRIND, feed, "native", rounds], "Cachegrind")
    bench.table("Feeding the library")
