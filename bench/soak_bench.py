"""`perf record -a -b` in the guest for ten billion instructions, with the host's memory as it goes."""

import pathlib
import re
import subprocess
import sys
import time

from harness import PMUEMU

# Each round starts processes, maps and frees memory, and computes. perf stat keeps the total.
GUEST = """
seq 8000 > numbers
perf stat -a -x, -e instructions -I 50 -o counts -- perf record -q -a -b -B -N -o /dev/null -- sh -c '
    total=0
    while [ $total -lt GOAL ]; do
        sort -r numbers | gzip | gunzip | md5sum > /dev/null
        total=$(awk -F, "/instructions/ { sum += \\$2 } END { printf \\"%.0f\\", sum }" counts)
        echo $total
    done'
echo tainted $(cat /proc/sys/kernel/tainted)
dmesg -r | grep -E '^<[0-4]>' | tail -n +$((EARLIER + 1))
rm numbers counts
"""
PRELUDE = "EARLIER=$(dmesg -r | grep -cE '^<[0-4]>')"


def resident(pid):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


def run(bench):
    goal = 10**9 if bench.quick else 10**10
    bench.call([PMUEMU, "linux", "--", "true"])
    command = [PMUEMU, "linux", "--", "sh", "-c", PRELUDE + GUEST.replace("GOAL", str(goal))]
    start, samples, remarks = time.perf_counter(), [], []
    with subprocess.Popen(command, cwd=bench.folder, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, text=True) as guest:
        for line in guest.stdout:
            if line.strip().isdigit():
                samples.append((int(line), time.perf_counter() - start, resident(guest.pid)))
            else:
                remarks.append(line.strip())
    if guest.returncode or not samples or samples[-1][0] < goal or remarks != ["tainted 0"]:
        sys.exit(f"bench: the soak failed with status {guest.returncode}: {remarks}")

    print("\n### Soak\n\n| Instructions | Time | Memory |\n|--:|--:|--:|")
    for tenth in range(1, 11):
        count, seconds, memory = next(row for row in samples if row[0] >= goal * tenth // 10)
        print(f"| {count / 1e9:.1f} G | {seconds:.0f} s | {memory:.0f} MiB |")
    bench.note("The kernel logged no warning, and is not tainted.")
