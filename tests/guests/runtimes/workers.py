"""Threads, a child process, a pool of processes, and a manager behind a local socket."""

import multiprocessing
import subprocess
import threading

sums = []
threads = [threading.Thread(target=lambda: sums.append(sum(range(50000)))) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(sums)
print(subprocess.run(["sort"], input="b\na\n", text=True, capture_output=True).stdout, flush=True)
context = multiprocessing.get_context("fork")
with context.Pool(3) as pool:
    # A thread of the pool polls for each result, and drops the GIL only while it does.
    print([sum(pool.map(abs, range(-100, 0))) for _ in range(5)], flush=True)
with context.Manager() as manager:
    print(manager.list([1, 2]).pop(), flush=True)
