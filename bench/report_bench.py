"""pmuemu stat with --html beside the same without. A speed of 0.83x is 20% more time."""

import subprocess
import sys
import time

from harness import PMUEMU, ROOT

sys.path.append(str(ROOT / "tests" / "commands"))
from browser import Browser


def open_a_large_profile(bench):
    compiler = subprocess.check_output(["cc", "-print-prog-name=cc1"], text=True).strip()
    page = bench.folder / "cc1.html"
    bench.call(["cc", "-E", "-o", "source.i", ROOT / "bench" / "workloads.c"])
    bench.call([PMUEMU, "stat", "--html", page, "--", compiler, "-quiet", "-O0" if bench.quick else "-O2",
                "source.i", "-o", "/dev/null"])
    browser = Browser()
    try:
        start = time.monotonic()
        browser.open(page)
        browser.screenshot(bench.folder / "cc1.png")  # so that drawing is timed too
        seconds = time.monotonic() - start
        functions = browser.texts("#listed")[0].split()[-1]
    finally:
        browser.close()
    bench.note(f"The profile of cc1, with {functions} functions in {page.stat().st_size / 2**20:.1f} MiB, "
               f"opens in {seconds:.2f} s in headless Chromium.")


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
    open_a_large_profile(bench)
