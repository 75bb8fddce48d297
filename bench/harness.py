"""Times commands beside their peers and prints the result as Markdown."""

import dataclasses
import os
import pathlib
import statistics
import subprocess
import sys
import time

ROOT = pathlib.Path(__file__).resolve().parents[1]
PMUEMU = os.environ.get("PMUEMU", str(ROOT / "build" / "pmuemu"))
# Without fair scheduling, a Go program can spin under Valgrind for minutes.
VALGRIND = ["valgrind", "-q", "--fair-sched=yes", "--cache-sim=yes", "--branch-sim=yes"]
CACHEGRIND = [*VALGRIND, "--tool=cachegrind", "--cachegrind-out-file=/dev/null"]


@dataclasses.dataclass
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, user and system, children included
    memory: float  # MiB resident at the peak, in the largest process


@dataclasses.dataclass
class Row:
    case: str
    ours: Cost
    peer_name: str
    peer: Cost

    def speed(self, measure):
        """How many times faster than the peer, by "wall" or "cpu"."""
        return getattr(self.peer, measure) / getattr(self.ours, measure)


class Bench:
    """What a module's run(bench) works with. Commands run in the scratch folder `folder`.

    A command is a list of words, or a string for the shell. Its output is dropped, and a failure
    ends the benchmark, unless it is Valgrind's. With `quick` set, a module should leave out its
    large inputs.
    """

    def __init__(self, folder, runs, quick):
        self.folder = pathlib.Path(folder)
        self.runs = runs
        self.quick = quick
        self._rows = []
        self._ticks = _ticks()

    def call(self, command):
        """Runs a command once and returns its Cost."""
        words = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
        log, peak = self.folder / ".stderr", self.folder / ".peak"
        with open(log, "wb") as stderr:
            start = time.perf_counter()
            # A child of ours would start with Python's own peak memory; a child of time does not.
            process = subprocess.Popen(
                ["time", "-f", "%M", "-o", peak, *words],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
        if process.returncode:
            sys.exit(f"bench: {' '.join(words)} failed:\n{log.read_text(errors='replace')[-2000:]}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read_text()) / 1024)

    def compile(self, source, *flags):
        """Builds a C file, named from the top of the checkout, and returns the program's path."""
        program = self.folder / pathlib.Path(source).stem
        self.call(["cc", "-O2", "-o", program, ROOT / source, *flags])
        return program

    def compare(self, case, ours, peer=None, peer_name="", runs=None, before=None):
        """Adds a row and returns it. `before` is called ahead of each run of `ours`, untimed.

        The two commands take turns, so that a drift in the machine's speed falls on both.
        """
        print(f"timing {case}", file=sys.stderr)
        our_costs, peer_costs = [], []
        for _ in range(min(runs or self.runs, self.runs)):
            if before:
                before()
            our_costs.append(self.call(ours))
            try:
                peer_costs += [self.call(peer)] if peer else []
            except SystemExit as failure:
                # Valgrind crashes on some Go and Java programs. Another peer may be pmuemu itself.
                if peer_name not in ("Cachegrind", "Callgrind"):
                    raise
                print(failure, file=sys.stderr)
                self.note(f"{peer_name} failed on {case}, so that row has no peer.")
                peer = None
        row = Row(case, _typical(our_costs), peer_name, _typical(peer_costs) if peer else None)
        self._rows.append(row)
        return row

    def table(self, title, mean=False):
        """Prints the rows added since the last table, with the geometric mean if `mean`."""
        rows, self._rows = self._rows, []
        print(f"\n### {title}\n")
        _print_cells("Case", "Wall", "CPU", "Memory", "Peer", "Its wall", "Its memory",
                     "Speed, wall", "Speed, CPU")
        _print_cells("---", *["--:"] * 3, "---", *["--:"] * 4)
        for row in rows:
            cells = [_seconds(row.ours.wall), _seconds(row.ours.cpu), f"{row.ours.memory:.0f} MiB"]
            if row.peer:
                cells += [row.peer_name, _seconds(row.peer.wall), f"{row.peer.memory:.0f} MiB"]
                cells += _speeds([row])
            else:
                cells += [""] * 5
            _print_cells(row.case, *cells)
        if mean:
            _print_cells("**Geometric mean**", *[""] * 6, *_speeds([r for r in rows if r.peer]))
        before, self._ticks = self._ticks, _ticks()
        busy, stolen = (now - then for now, then in zip(self._ticks, before))
        if stolen > busy / 200:
            self.note(f"Other virtual machines took {stolen / (busy + stolen):.0%} of the time asked for.")

    def note(self, text):
        """Prints a paragraph, for a figure that fits no table."""
        print(f"\n{text}", flush=True)


def _ticks():
    """The time that all cores have been busy, and that the hypervisor has kept them waiting."""
    user, nice, system, _, _, _, _, stolen = map(int, pathlib.Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system, stolen


def _typical(costs):
    return Cost(
        statistics.median(cost.wall for cost in costs),
        statistics.median(cost.cpu for cost in costs),
        max(cost.memory for cost in costs),
    )


def _speeds(rows):
    return [
        f"{statistics.geometric_mean(row.speed(measure) for row in rows):.2f}x"
        for measure in ("wall", "cpu")
    ]


def _seconds(value):
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.2f} s"


def _print_cells(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)
