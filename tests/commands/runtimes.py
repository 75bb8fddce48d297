"""Real programs with threads and children, for runtimes_test.py and bench/tasks_bench.py.

Each function prepares a folder and returns the command to run in it.
"""

import pathlib
import shutil
import subprocess

SOURCES = pathlib.Path(__file__).resolve().parents[1] / "guests" / "runtimes"


def _call(folder, *command):
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def pipeline(_):
    return ["sh", "-c", "seq 99999 | sort -r | xz -T2 | wc -c"]


def openmp(folder):
    _call(folder, "gcc", "-O2", "-fopenmp", "-o", "reduction", SOURCES / "reduction.c")
    return ["./reduction"]


def python(folder):
    shutil.copy(SOURCES / "workers.py", folder)
    return ["/usr/bin/python3", "workers.py"]


def make(folder):
    parts = [f"part{n}" for n in range(4)]
    for part in parts:
        (folder / f"{part}.c").write_text(f'#include <stdio.h>\nvoid {part}(void) {{ puts("{part}"); }}\n')
    calls = "".join(f"void {part}(void); {part}();" for part in parts)
    (folder / "main.c").write_text(f"int main(void) {{ {calls} }}\n")
    (folder / "Makefile").write_text(
        f"CC = gcc\nrun: main\n\t./main\nmain: main.o {' '.join(f'{part}.o' for part in parts)}\n")
    return ["make", "-s", "-j4"]


def git(folder):
    _call(folder, "git", "init")
    for commit in range(30):
        (folder / f"file{commit % 5}").write_text("".join(f"{n}\n" for n in range(300 * commit)))
        _call(folder, "git", "add", ".")
        _call(folder, "git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", str(commit))
    return ["sh", "-c", "git gc -q && git count-objects -v | grep -E '^(count|in-pack|packs):'"]


def rust(folder):
    _call(folder, "rustc", "--edition=2021", "--test", SOURCES / "channels.rs")
    return ["sh", "-c", "RUST_BACKTRACE=0 ./channels -q --test-threads=2 | sed 's/finished in.*//'"]


def go(folder):
    _call(folder, "go", "build", "-o", "trees", SOURCES / "trees.go")
    return ["./trees"]


def node(folder):
    shutil.copy(SOURCES / "events.js", folder)
    return ["node", "events.js"]


def java(folder):
    _call(folder, "javac", "-d", ".", SOURCES / "Maps.java")
    return ["java", "Maps"]


# The first need only what scripts/setup installs.
USUAL = [pipeline, openmp, python, make, git]
OTHER_LANGUAGES = [rust, go, node, java]
