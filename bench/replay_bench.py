"""pmuemu replay, beside the tools that store and write its traces."""

from harness import PMUEMU, ROOT

MILLION = 1_000_000


def run(bench):
    generator = bench.compile("bench/champsim_trace.c", f"-I{ROOT}")
    replay = [PMUEMU, "replay"]

    for millions in (1,) if bench.quick else (1, 20):
        bench.call(f"{generator} {millions * MILLION} > trace")
        bench.compare(f"ChampSim, {millions} M records", [*replay, "trace"], ["cat", "trace"], "cat")

    cases = [(tool, 1 if bench.quick else 5) for tool in ("xz", "gzip", "zstd")]
    for tool, millions in cases + ([] if bench.quick else [("zstd", 20)]):
        bench.call(f"{generator} {millions * MILLION} | {tool} -1 > packed")
        bench.compare(f"ChampSim, {millions} M records, {tool}", [*replay, "packed"],
                      [tool, "-dc", "packed"], f"{tool} -dc")

    for millions in (10,) if bench.quick else (10, 100):
        source = f"{generator} {millions * MILLION}"
        bench.compare(f"ChampSim, {millions} M records from a pipe", f"{source} | {PMUEMU} replay -",
                      f"{source} | cat", "cat", runs=1)

    (bench.folder / "numbers").write_text("".join(f"{n * n}\n" for n in range(2000)))
    lackey = ["valgrind", "--tool=lackey", "--trace-mem=yes", "--log-file=lackey", "gzip", "-c",
              "numbers"]
    bench.call(lackey)
    bench.compare("lackey's trace of gzip", [*replay, "lackey"], lackey, "lackey writing it", runs=3)
    bench.table("Replaying traces")
