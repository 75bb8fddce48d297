"""The cycles that a Zen part estimates, beside those that the programs take on a host of that kind."""

import json
import os
import pathlib
import random
import re
import statistics
import subprocess

from harness import PMUEMU, ROOT

NATIVE_RUNS = 8  # for each of --runs
# The part has no AVX-512, so keep the C library from choosing other routines on the host.
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0",
               "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW"}

PYTHON = """
counts = {}
for word in open("text").read(SCALE * 400000).split():
    counts[word] = counts.get(word, 0) + len(word.upper())
print(sorted(counts, key=counts.get)[-1], sum(i * i % 7 for i in range(SCALE * 200000)))
"""
SQL = """
create table t as with recursive c(n) as (select 1 union all select n + 1 from c where n < SCALE * 25000)
    select n, n * 7919 % 10007 as k, hex(n * 2654435761) as s from c;
create index i on t(s);
select count(*), max(total) from (select sum(n) as total from t group by k);
"""
LUA = """
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local list = {}
for i = 1, SCALE * 30000 do list[i] = i * 7919 % 10007 + fib(4) end
table.sort(list)
print(list[1], #table.concat(list, " "))
"""
PERL = r'for (/(\w+)/g) { $n{lc $_}++ } END { print scalar(sort { $n{$a} <=> $n{$b} } keys %n) }'
AWK = "{ for (i = 1; i <= NF; i++) n[$i] += length($i) } END { for (w in n) t += n[w]; print t }"


def write_inputs(bench, scale):
    """Text whose words follow Zipf's law, in three sizes; numbers; and records."""
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmfwypvbgk", range(22, 0, -1), k=rng.randint(2, 10)))
             for _ in range(20000)]
    drawn = rng.choices(words, [1 / rank for rank in range(1, 20001)], k=scale * 1200000)
    text = "".join(" ".join(drawn[at:at + 10]) + "\n" for at in range(0, len(drawn), 10))
    records = [{"name": word, "size": rng.randrange(1000), "tags": rng.sample(words, 2)}
               for word in drawn[:scale * 6000]]
    for name, content in {
        "long": text,
        "text": text[:len(text) // 8],
        "short": text[:len(text) // 32],
        "numbers": "".join(f"{rng.randrange(10**9)}\n" for _ in range(scale * 100000)),
        "records": json.dumps(records),
        "pi.bc": f"scale = {round(500 * scale ** 0.4)}; 4 * a(1)\nquit\n",
    }.items():
        (bench.folder / name).write_text(content)
    bench.call("gzip -kf long")
    bench.call(["cc", "-E", "-o", "source.i", ROOT / "bench" / "workloads.c"])


def programs(bench, scale):
    """Those that the timing rules were calibrated on, and those that they were not."""
    write_inputs(bench, scale)
    compiler = subprocess.check_output(["cc", "-print-prog-name=cc1"], text=True).strip()
    # Far more than L3 holds, as a virtual machine shares that with neighbours that it cannot see.
    workloads = bench.compile("bench/workloads.c", "-DNODES=(1U << 26)")

    def script(text):
        return text.replace("SCALE", str(scale))

    return {
        "gzip": ["gzip", "-c", "text"],
        "xz": ["xz", "-T1", "-c", "short"],
        "sort": ["sort", "--parallel=1", "numbers"],
        "python3": ["python3", "-S", "-c", script(PYTHON)],
        "cc1": [compiler, "-quiet", "-O2", "source.i", "-o", "/dev/null"],
        "sqlite3": ["sqlite3", ":memory:", script(SQL)],
        "mawk": ["mawk", AWK, "text", "text", "text"],
        "sha256sum": ["sha256sum", "long"],
        "pointer chasing": [workloads, "chase", 4 * scale],
        "matrix product": [workloads, "float", 200 * scale],
    }, {
        "bzip2": ["bzip2", "-c", "short", "short", "short"],
        "zstd": ["zstd", "--single-thread", "--no-asyncio", "-9", "-c", "text"],
        "gunzip": ["gzip", "-dc", "long.gz"],
        "lz4": ["lz4", "-9", "-c", "text"],
        "perl": ["perl", "-ne", PERL, "text"],
        "lua": ["lua5.4", "-e", script(LUA)],
        "jq": ["jq", "-c", "group_by(.size) | map({n: length, tags: map(.tags) | add | unique})",
               "records"],
        "bc": ["bc", "-lq", "pi.bc"],
        "sed": ["sed", "-E", "s/([aeiou]+)t/<\\1>/g", "short"],
        "b2sum": ["b2sum", "long", "long", "long"],
    }


def native_run(bench, command):
    """The seconds in user mode and in the kernel."""
    process = subprocess.Popen(list(map(str, command)), cwd=bench.folder, env=ENVIRONMENT,
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime, usage.ru_stime


def native_cycles(bench, commands):
    """Linux measures a run's whole time, but only samples how much of it was in user mode. So this
    takes the least whole time, and the share of user mode over all runs."""
    clock = bench.compile("bench/clock.c")
    hertz, runs = [], {name: [] for name in commands}
    for _ in range(NATIVE_RUNS * bench.runs):
        hertz.append(float(subprocess.check_output([clock])))
        for name, command in commands.items():
            runs[name].append(native_run(bench, command))
    return {name: max(hertz) * min(map(sum, times)) * sum(user for user, _ in times) / sum(map(sum, times))
            for name, times in runs.items()}


def modelled_cycles(bench, part, command):
    counts = bench.folder / ".counts"
    native_run(bench, [PMUEMU, "stat", "--cpu", part, "-x,", "-e", "cycles:u", "-o", counts, "--", *command])
    return int(re.search(r"^\d+", counts.read_text(), re.MULTILINE)[0])


def report(bench, part, title, commands):
    """Prints a table, and returns the sizes of its errors."""
    errors = []
    native = native_cycles(bench, commands)
    print(f"\n### {title}\n\n| Program | Host, M cycles | {part} | Error |\n| --- | --: | --: | --: |")
    for name, command in commands.items():
        modelled = modelled_cycles(bench, part, command)
        error = modelled / native[name] - 1
        errors.append(abs(error))
        print(f"| {name} | {native[name] / 1e6:,.0f} | {modelled / 1e6:,.0f} | {error:+.0%} |", flush=True)
    bench.note(summary(errors))
    return errors


def summary(errors):
    return (f"Over {len(errors)} programs the error is {statistics.mean(errors):.1%} on average, "
            f"and {max(errors):.0%} at most.")


def host_part():
    """The part that models this host's cores, or None. Zen 3 and Zen 4 share a family."""
    host = pathlib.Path("/proc/cpuinfo").read_text()
    vendor, family, model = (re.search(rf"{key}\s*: (.*)|$", host)[1]
                             for key in ("vendor_id", "cpu family", "model"))
    if vendor != "AuthenticAMD" or family not in ("25", "26"):
        return None
    return "zen5" if family == "26" else "zen3" if int(model) >> 4 in (0, 2, 3, 4, 5) else "zen4"


def run(bench):
    part = host_part()
    if part != "zen5":
        bench.note("This host is no Zen 5, so the benchmark cannot judge the cycles of `zen5`.")
    if not part:
        return
    calibrated, others = programs(bench, 1 if bench.quick else 4)
    bench.note(summary(report(bench, part, "Cycles of the programs used for calibration", calibrated) +
                       report(bench, part, "Cycles of other programs", others)))
