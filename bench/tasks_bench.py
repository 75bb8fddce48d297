"""Programs with threads and children under `pmuemu stat`, beside Cachegrind.

It needs rustc, go, node and a JDK.
"""

import importlib
import shlex
import sys

from harness import CACHEGRIND, PMUEMU, ROOT

sys.path.append(str(ROOT / "tests" / "commands"))
runtimes = importlib.import_module("runtimes")


def in_fresh_copy(name, command):
    """make and git change their folders. The programs' own exit statuses are below 100."""
    return f"rm -rf copy; cp -r {name} copy; cd copy; {shlex.join(command)}; test $? -lt 100"


def run(bench):
    for program in runtimes.USUAL + runtimes.OTHER_LANGUAGES:
        name = program.__name__
        (bench.folder / name).mkdir()
        command = program(bench.folder / name)
        bench.compare(name, in_fresh_copy(name, [PMUEMU, "stat", "--", *command]),
                      in_fresh_copy(name, [*CACHEGRIND, "--trace-children=yes", *command]),
                      "Cachegrind", runs=3)
    bench.table("Threads and child processes", mean=True)

    program = bench.compile("bench/many_tasks.c", "-pthread")
    for kind in ("forks", "threads"):
        for count in (100, 1000) if bench.quick else (100, 1000, 10000):
            bench.compare(f"{count} {kind}", [PMUEMU, "stat", "--", program, kind, count], runs=3)
    bench.table("Many tasks at once")
