"""Twenty-six programs and their inputs, which grow in proportion to a scale."""

import json
import random
import subprocess

from harness import ROOT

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
TCL = """
set words [split [read [open short]]]
foreach word $words { dict incr counts [string reverse $word] }
puts [lindex [lsort -stride 2 -index 1 -integer $counts] end]
"""
JQ = "group_by(.size) | map({n: length, tags: map(.tags) | add | unique})"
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
        "match": "teams are counted 1\n",
        "words.tcl": TCL,
        "script.sh": "#!/bin/sh\n" + "".join(f'[ -e "{word}" ] && {word}=$(ls | grep "$1")\n'
                                             for word in drawn[:scale * 12]),
        "code.c": "".join(f"int {word}{n}(int a){{if(a>{n})return f(a,{n})*2;return a+1;}}\n"
                          for n, word in enumerate(drawn[:scale * 200])),
        "pi.bc": f"scale = {round(500 * scale ** 0.4)}; 4 * a(1)\nquit\n",
    }.items():
        (bench.folder / name).write_text(content)
    bench.call("gzip -kf long")
    bench.call(["cc", "-E", "-o", "source.i", ROOT / "bench" / "workloads.c"])


def programs(bench, scale):
    """Those that the timing rules and the speed are tuned on, and those that are kept out of that."""
    write_inputs(bench, scale)
    compiler = subprocess.check_output(["cc", "-print-prog-name=cc1"], text=True).strip()
    # Far more than L3 holds, as a virtual machine shares that with neighbours that it cannot see.
    workloads = bench.compile("bench/workloads.c", "-g", "-DNODES=(1U << 26)")

    def script(text):
        return text.replace("SCALE", str(scale))

    return {
        "gzip": ["gzip", "-c", "text"],
        "xz": ["xz", "-T1", "-c", "short"],
        "sort": ["sort", "--parallel=1", "numbers"],
        "python3": ["/usr/bin/python3", "-S", "-c", script(PYTHON)],
        "cc1": [compiler, "-quiet", "-O2", "source.i", "-o", "/dev/null"],
        "sqlite3": ["sqlite3", ":memory:", script(SQL)],
        "mawk": ["mawk", AWK, "text", "text", "text"],
        "sha256sum": ["sha256sum", "long"],
        "pointer chasing": [workloads, "chase", 4 * scale],
        "matrix product": [workloads, "float", 200 * scale],
        # With its output dropped, grep stops at the first match, so that comes last.
        "grep": ["grep", "-cE", "(ea|to)[a-n]+s .* [a-z]{7} [0-9]", "long", "long", "match"],
        "ripgrep": ["rg", "-j1", "--count-matches", r"\b\w+(ea|to)\w*\b", *["text"] * 4],
        "shellcheck": ["shellcheck", "--severity=error", "script.sh"],
    }, {
        "bzip2": ["bzip2", "-c", "short", "short", "short"],
        "zstd": ["zstd", "--single-thread", "--no-asyncio", "-9", "-c", "text"],
        "gunzip": ["gzip", "-dc", "long.gz"],
        "lz4": ["lz4", "-9", "-c", "text"],
        "perl": ["perl", "-ne", PERL, "text"],
        "lua": ["lua5.4", "-e", script(LUA)],
        "jq": ["jq", "-c", JQ, "records"],
        "bc": ["bc", "-lq", "pi.bc"],
        "sed": ["sed", "-E", "s/([aeiou]+)t/<\\1>/g", "short"],
        "b2sum": ["b2sum", "long", "long", "long"],
        "tclsh": ["tclsh", "words.tcl"],
        "clang-format": ["clang-format", "--style=LLVM", "code.c"],
        "gojq": ["gojq", "-c", JQ, "records"],
    }


def compare_halves(bench, title, ours, peer, peer_name):
    """Prints a table for each half. With the large inputs, a run takes pmuemu a second or more."""
    for size, scale in [("small", 1)] + ([] if bench.quick else [("large", 5)]):
        for half, commands in zip(("tuned", "held-out"), programs(bench, scale)):
            for name, command in commands.items():
                bench.compare(name, ours + command, peer + command, peer_name)
            bench.table(f"{title}: {half} programs, {size} inputs", mean=True)
