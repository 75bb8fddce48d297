"""`pmuemu run`: many small scenarios, one long file, and one long loop."""

from harness import PMUEMU

SMALL = """cpu zen4
wrmsr PERF_CTL0 event=0xc0 usr os en
{code}
expect msr PERF_CTR0 == 2001
"""
CODE = "code b9 e8 03 00 00 ff c9 75 fc"
ASM = "asm\n    mov $1000, %ecx\n1:  dec %ecx\n    jnz 1b\nend"


def write_suite(bench, name, count, code):
    folder = bench.folder / name
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:04}.pmu").write_text(SMALL.format(code=code))
    return folder


def run(bench):
    count = 100 if bench.quick else 1000
    codes = write_suite(bench, "code", count, CODE)
    asms = write_suite(bench, "asm", count // 10, ASM)
    bench.compare("one small `code` scenario", [PMUEMU, "run", codes / "0000.pmu"])
    suite = bench.compare(f"{count} of them", [PMUEMU, "run", codes])
    bench.compare(f"{count} of them, `-j 2`", [PMUEMU, "run", "-j2", codes])
    bench.compare(f"{count // 10} small `asm` scenarios", [PMUEMU, "run", asms])

    for lines in (10 * count, 100 * count):
        long = bench.folder / f"long-{lines}.pmu"
        long.write_text("code 48 ff c0\n" * lines + f"expect reg rax == {lines}\n")
        bench.compare(f"{lines} `code` lines in one file", [PMUEMU, "run", long])

    loop = bench.folder / "loop.pmu"
    loop.write_text(f"write reg rcx {count * 100_000}\ncode ff c9 75 fc\n")
    bench.compare(f"a loop of {count // 5} million instructions", [PMUEMU, "run", loop])
    bench.table("Scenarios")
    bench.note(f"A small `code` scenario in a suite takes {1000 * suite.ours.wall / count:.1f} ms.")
