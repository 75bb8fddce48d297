"""`pmuemu stat`, with the whole model, beside Cachegrind with both of its simulations."""

import subprocess

from harness import CACHEGRIND, PMUEMU, ROOT


def programs(bench, scale, *flags):
    """The cases, with inputs that grow in proportion to `scale`."""
    numbers = bench.folder / "numbers"
    numbers.write_text("".join(f"{n * 7919 % 1000003}\n" for n in range(25000 * scale)))
    (bench.folder / "zeros").write_bytes(bytes(scale * 1000000))
    source = bench.folder / "source.i"
    bench.call(["cc", "-E", "-o", source, ROOT / "bench" / "workloads.c"])
    compiler = subprocess.check_output(["cc", "-print-prog-name=cc1"], text=True).strip()
    workloads = bench.compile("bench/workloads.c", *flags)
    return {
        "gzip": ["gzip", "-c", numbers],
        "xz": ["xz", "-T1", "-1", "-c", numbers],
        "sort": ["sort", "--parallel=1", numbers],
        "sha256sum": ["sha256sum", "zeros"],
        "python3": ["/usr/bin/python3", "-c", f"print(sum(i * i for i in range({100000 * scale})))"],
        "cc1": [compiler, "-quiet", "-O2" if scale > 1 else "-O0", source, "-o", "/dev/null"],
        "pointer chasing": [workloads, "chase", 3 * scale],
        "floating point": [workloads, "float", 10 * scale],
        "memcpy": [workloads, "memcpy", 3 * scale],
        "system calls": [bench.compile("bench/kernel_work.c", *flags), "writes", 50000 * scale],
    }


def run(bench):
    for title, scale in [("small", 1)] + ([] if bench.quick else [("large", 10)]):
        for name, command in programs(bench, scale).items():
            bench.compare(name, [PMUEMU, "stat", "--", *command], CACHEGRIND + command, "Cachegrind")
        bench.table(f"stat, {title} inputs", mean=True)
