"""`pmuemu stat` on programs that use AVX2, FMA and BMI2, beside Cachegrind."""

from harness import CACHEGRIND, PMUEMU


def built(bench, scale):
    work = bench.compile("bench/vector_work.c", "-O3", "-march=x86-64-v3")
    return {
        "matrix product": [work, "matrix", 20 * scale],
        "`memcpy` and `strlen`": [work, "strings", 150 * scale],
        "XXH3": [work, "hash", 300 * scale],
        "deflate": [work, "compress", scale],
    }


def installed(bench, scale):
    """Programs that pick their vector code by CPUID. Keep them out of any tuning."""
    (bench.folder / "numbers").write_text("".join(f"{n * 7919 % 1000003}\n" for n in range(100000 * scale)))
    (bench.folder / "zeros").write_bytes(bytes(scale * 4000000))
    return {
        "zstd": ["zstd", "--single-thread", "--no-asyncio", "-c", "numbers"],
        "ChaCha20": ["openssl", "enc", "-chacha20", "-K", "1" * 64, "-iv", "2" * 32, "-in", "zeros"],
        "SHA-512": ["openssl", "dgst", "-sha512", "zeros"],
        "libm, from Perl": ["perl", "-e", f"$s += sin($_) * exp(1 / $_) * log($_) for 1 .. {30000 * scale}"],
    }


def run(bench):
    for size, scale in [("small", 1)] + ([] if bench.quick else [("large", 10)]):
        for title, programs in ("built for x86-64-v3", built), ("as installed", installed):
            for name, command in programs(bench, scale).items():
                bench.compare(name, [PMUEMU, "stat", "--", *command], CACHEGRIND + command, "Cachegrind")
            bench.table(f"stat, vector code {title}, {size} inputs", mean=True)
