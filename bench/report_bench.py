"""pmuemu stat with --html beside the same without. A speed of 0.83x is 20% more time."""

from harness import PMUEMU


def run(bench):
    rounds = 20_000_000 if bench.quick else 500_000_000
    loop = bench.compile("tests/guests/report/loop.S", "-nostdlib", "-static", f"-DROUNDS={rounds}")
    lines = 20_000 if bench.quick else 400_000
    (bench.folder / "numbers").write_text("".join(f"{n * n % 999983}\n" for n in range(lines)))
    sizes = []
    for case, program in {f"a loop of {2 * rounds:,} instructions": [loop],
                          f"sort, {lines} lines": ["sort", "--parallel=1", "numbers"]}.items():
        bench.compare(case, [PMUEMU, "stat", "--html", "page.html", "--", *program],
                      [PMUEMU, "stat", "--", *program], "no report")
        sizes.append(f"{(bench.folder / 'page.html').stat().st_size / 1024:.0f} KiB")
    bench.table("Reports")
    bench.note(f"The pages take {' and '.join(sizes)}.")
