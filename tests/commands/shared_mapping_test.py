"""A shared mapping under pmuemu stat is the host's file, as other processes see it."""

import mmap
import signal
import sqlite3
import struct
import subprocess
import time
import unittest

from harness import PMUEMU
from stat_harness import EVENTS, StatTest, parse

SIZE = 1 << 17
ROUNDS = 3000
BUILDS = {
    "x86_64": ("cc", "-mcx16"),
    "arm64": ("aarch64-linux-gnu-gcc", "-march=armv8.2-a"),
    "arm64 with exclusives": ("aarch64-linux-gnu-gcc", "-mno-outline-atomics"),
    "sparc64": ("sparc64-linux-gnu-gcc",),
    "ppc": ("powerpc-linux-gnu-gcc",),
}


class SharedMappings(StatTest):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "file"
        self.file.write_bytes(bytes(SIZE))

    def build(self, name="x86_64"):
        compiler, *flags = BUILDS[name]
        program = self.compile("process/shared.c", "-static", *flags, compiler=compiler)
        return program.rename(self.folder / name)

    def view(self):
        with open(self.file, "r+b") as file:
            return mmap.mmap(file.fileno(), 0)

    def start(self, *command):
        process = subprocess.Popen(command, cwd=self.folder, text=True, stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def start_counting(self, *command, save=False):
        return self.start(PMUEMU, "stat", "-x,", "-o", "counts", "-e", EVENTS,
                          *(("--save", "run.rec") if save else ()), "--", *command)

    def finish(self, process):
        output, messages = process.communicate(timeout=120)
        self.assertEqual(process.returncode, 0, messages)
        return output

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.001)

    def check_replay(self, live=None):
        self.file.write_bytes(b"other")
        result = self.pmuemu("replay", "-x,", "-o", "-", "run.rec")
        self.assertEqual((parse(result.stdout), result.stderr),
                         (live or parse((self.folder / "counts").read_text()), ""))
        self.assertEqual(self.file.read_bytes(), b"other")
        self.file.write_bytes(bytes(SIZE))

    def converse(self, view):
        view[4:8] = b"BBBB"
        for turn in range(1, 10, 2):
            view[8] = turn
            self.wait_for(lambda: view[8] == turn + 1)

    def test_each_side_sees_the_others_stores_and_a_replay_does_too(self):
        for name in BUILDS:
            with self.subTest(name), self.view() as view:
                process = self.start_counting(self.build(name), "converse", "file", save=True)
                self.converse(view)
                view[8] = 11
                self.finish(process)
                self.assertEqual(self.file.read_bytes()[:8], b"AAAABBBB")
                self.check_replay()

    def test_a_killed_run_keeps_its_stores(self):
        process = self.start_counting(self.build(), "converse", "file")
        self.converse(self.view())
        process.kill()
        self.assertEqual(process.wait(), -signal.SIGKILL)
        self.assertEqual(self.file.read_bytes()[:9], b"AAAABBBB\x0a")

    def test_atomics_lose_no_update(self):
        native = self.build().rename(self.folder / "native")
        for name in BUILDS:
            program = self.build(name)
            for save in False, True:
                with self.subTest(name, save=save):
                    self.file.write_bytes(bytes(SIZE))
                    process = self.start_counting(program, "count", "file", save=save)
                    rival = self.start(native, "compete", "file")
                    self.finish(process)
                    theirs = int(self.finish(rival).split()[0])
                    both = theirs + ROUNDS
                    wide = theirs if name in ("sparc64", "ppc") else both
                    self.assertEqual(struct.unpack_from("<8x3I12x2Q", self.file.read_bytes()),
                                     (both, wide, both, wide, wide))
                    if save:
                        self.check_replay()

    def test_a_file_that_shrinks_gives_sigbus(self):
        expected = self.call(self.build(), "shrink", "file").stdout
        self.assertEqual(expected.count("SIGBUS in half 1"), 6)
        self.file.write_bytes(bytes(SIZE))
        for name in BUILDS:
            with self.subTest(name):
                result = self.stat(self.build(name), "shrink", "file", flags=("--save", "run.rec"))
                self.assertEqual(result.stdout, expected)
                self.check_replay(result.counts)

    def test_a_file_that_shrinks_under_a_reader_gives_sigbus(self):
        native = self.build().rename(self.folder / "native")
        programs = [self.build(name) for name in BUILDS]
        for how in "byte", "double", "copy":
            self.file.write_bytes(bytes(SIZE))
            expected = self.call(native, "reader", "file", how).stdout
            self.assertIn("SIGBUS in half 1\n3 120 0\n", expected)
            for program in programs:
                with self.subTest(program.name, how=how):
                    counts = []
                    # A recording takes the slow path for every load.
                    for flags in (), ("--save", "run.rec"):
                        self.file.write_bytes(bytes(SIZE))
                        result = self.stat(program, "reader", "file", how, flags=("--hermetic", *flags))
                        self.assertEqual(result.stdout, expected)
                        counts.append(result.counts)
                    self.assertEqual(*counts)

    def test_a_full_disk_gives_sigbus(self):
        (self.folder / "small").mkdir()
        mount = "mount -t tmpfs -o size=16k none small"
        if self.call("unshare", "-rm", "sh", "-c", mount, status=None).returncode:
            self.skipTest("this user cannot mount a small file system in a namespace")
        result = self.call("unshare", "-rm", "sh", "-c", f'{mount} && truncate -s {SIZE} small/file && exec "$@"',
                           "sh", PMUEMU, "stat", "-x,", "-o", "counts", "-e", EVENTS, "--save", "run.rec", "--",
                           self.build(), "fill", "small/file", status=128 + signal.SIGBUS)
        self.assertIn("has no room for", result.stderr)
        replayed = self.pmuemu("replay", "-x,", "-o", "-", "run.rec")
        self.assertEqual(parse(replayed.stdout), parse((self.folder / "counts").read_text()))

    def test_code_follows_its_file(self):
        with self.view() as view:
            view[:6] = b"\xb8\x01\0\0\0\xc3"  # mov $1, %eax; ret
            process = self.start_counting(self.build(), "code", "file", save=True)
            self.wait_for(lambda: view[101])
            view[1] = 2
            self.assertEqual(self.finish(process), "3 4\nend\n")
        self.check_replay()

    def test_a_hermetic_mapping_follows_its_file_into_the_layer(self):
        result = self.stat(self.build(), "read-first", "file", flags=("--hermetic", "--out", "out"))
        self.assertEqual(result.stdout, "0 1 2\n")
        self.assertEqual((self.file.read_bytes()[0], (self.folder / "out/file").read_bytes()[0]), (0, 2))

    def test_freed_frames_leave_the_file(self):
        self.stat(self.build(), "reuse", "file")
        self.assertEqual(self.file.read_bytes(), b"x" * SIZE)

    def test_more_pages_than_the_host_allows_mappings(self):
        with open(self.file, "r+b") as file:
            file.seek(69999 * 8192)
            file.write(b"\7")
        self.assertEqual(self.stat(self.build(), "scatter", "file").stdout, "7\nend\n")

    def test_semaphores_wake_either_side(self):
        program = self.build()
        self.call(program, "semaphores", "file")
        process = self.start_counting(program, "ping", "file", save=True)
        self.finish(self.start(program, "pong", "file"))
        self.finish(process)
        self.check_replay()

    def test_sqlite_with_a_write_ahead_log(self):
        native = sqlite3.connect(self.folder / "db", isolation_level=None, timeout=60)
        self.addCleanup(native.close)
        native.executescript("pragma journal_mode=wal; create table t(who);")
        script = ("import os, sqlite3\n"
                  "db = sqlite3.connect('db', isolation_level=None)\n"
                  "db.execute('insert into t values(1)')\n"
                  "os.write(1, b'ready\\n'); os.read(0, 1)\n"
                  "db.execute('insert into t values(3)')\n"
                  "print(db.execute('select * from t').fetchall())\n")
        process = self.start_counting("/usr/bin/python3", "-S", "-c", script, save=True)
        self.assertEqual(process.stdout.readline(), "ready\n")
        native.execute("insert into t values(2)")
        self.assertEqual(self.finish(process), "[(1,), (2,), (3,)]\n")
        self.assertEqual(native.execute("select * from t").fetchall(), [(1,), (2,), (3,)])
        self.check_replay()


if __name__ == "__main__":
    unittest.main()
