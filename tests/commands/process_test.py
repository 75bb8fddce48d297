"""Programs under pmuemu stat behave as on Linux, which is the oracle, and repeat exactly."""

import os
import pty
import re
import signal
import subprocess
import time
import unittest

from harness import FULL, PMUEMU, X86_CPUS
from stat_harness import HERMETIC, StatTest

ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
VARYING = re.compile(rb"pmuemu: the program used .*--hermetic.*\n\Z")


class AsOnLinux(StatTest):
    def same_as_native(self, *command, repeat=False, **options):
        options = {"env": ENVIRONMENT, "text": False, **options}
        native = self.call(*command, status=None, **options)
        plain = self.stat(*command, status=native.returncode, **options)
        self.assertEqual((plain.stdout, VARYING.sub(b"", plain.stderr)), (native.stdout, native.stderr))
        if repeat:
            first, second = (self.stat(*command, flags=HERMETIC, status=native.returncode, **options) for _ in "12")
            self.assertEqual((first.stdout, first.stderr), (native.stdout, native.stderr))
            self.assertEqual(second.counts, first.counts)

    def test_the_distributions_programs_repeat(self):
        words = self.write_words("words", 20000 if FULL else 600)
        for command in (("gzip", "-c", words), ("sha256sum", words), ("sort", "--parallel=1", words),
                        ("xz", "-T1", "-c", words), ("gzip", "-c", "missing"),
                        ("python3", "-S", "-c", "print(sum(map(len, {str(i) for i in range(999)}))); 1 / 0")):
            with self.subTest(command=command):
                self.same_as_native(*command, repeat=True)

    def test_more_programs(self):
        self.write_words("words", 50)
        for command in (("bash", "-c", "while read a b; do echo ${b^^}; done < words; cd /; echo $PWD; exit 3"),
                        ("perl", "-e", "printf '%.3f', sqrt 2 for 1..3"), ("ls", "--full-time", "words"),
                        ("tar", "-cf", "-", "words"), ("env", "-i", "A=1", "/usr/bin/env"),
                        ("tail", "-n", "2", "/dev/stdin")):
            with self.subTest(command=command):
                self.same_as_native(*command, input=b"1\n2\n3\n")

    def test_families_of_system_calls(self):
        program = self.compile("process/calls.c")
        for family in ("files", "memory", "mappings", "signals", "timers", "waiting"):
            with self.subTest(family=family):
                native, ours = (self.folder / f"{family}-{side}" for side in ("native", "ours"))
                native.mkdir()
                ours.mkdir()
                expected = self.call(program, family, cwd=native).stdout
                self.assertEqual(self.stat(program, family, cwd=ours, flags=(*HERMETIC, "--out", f"../{family}")).stdout,
                                 expected)
                self.assertEqual(os.listdir(ours), [])
                self.assertEqual(self.stat(program, family, cwd=ours).stdout, expected)
                self.call("diff", "-r", "--no-dereference", native, family)
        self.assertEqual((self.folder / "mappings-ours/m").read_bytes()[:3], b"XSU")

    def test_signal_frames_exceptions_and_the_state_of_the_vector_registers(self):
        program = self.compile("process/frames.c", "-mxsave", "-mno-red-zone")
        for part in "frames", "exceptions", "queries", "exec":
            expected = self.call(program, part).stdout
            for cpu in X86_CPUS:
                with self.subTest(part=part, cpu=cpu):
                    self.assertEqual(self.stat(program, part, flags=("--cpu", cpu)).stdout, expected)

    def test_each_way_of_linking_and_each_page_size(self):
        for linking in ("-static", "-static-pie", "-no-pie", "-pie"):
            program = self.compile("process/calls.c", linking)
            expected = self.call(program, "memory").stdout.splitlines()
            self.assertEqual(self.stat(program, "memory").stdout.splitlines(), expected)
            # The last line finds the heap's end, which large pages round up.
            large = self.stat(program, "memory", flags=("--page-size", "2M")).stdout.splitlines()
            self.assertEqual(large[:-1], expected[:-1])

    def script(self, name, text):
        path = self.folder / name
        path.write_bytes(text)
        path.chmod(0o755)
        return path

    def test_scripts(self):
        inner = self.script("inner", b"#! /bin/echo  two  words \n")
        self.same_as_native(self.script("outer", b"#!%s\n" % bytes(inner)), "last")
        self.same_as_native(self.script("shell", b"#!/usr/bin/env sh\necho $0 $1\nexec echo bye\n"), "x")

    def test_what_cannot_run_is_explained(self):
        with open("/bin/true", "rb") as true:
            self.script("cut", true.read(5000))
        self.script("dos", b"#!/bin/sh\r\n")
        self.script("bom", b"\xef\xbb\xbf#!/bin/sh\n")
        self.script("orphan", b"#!/no/such/shell\n")
        self.script("loop", b"#!./loop\n")
        self.script("text", b"hello\n")
        self.script("plain", b"#!/bin/sh\n").chmod(0o644)
        for name, cause in (("./cut", "truncated"), ("./dos", "CR LF"), ("./bom", "byte-order mark"),
                            ("./orphan", "/no/such/shell"), ("./loop", "levels"), ("./text", "neither"),
                            ("./plain", "not executable"), ("dos", "did you mean ./dos"), ("/", "regular")):
            self.assertIn(cause, self.pmuemu("stat", "--", name, status=125).stderr)

    def test_a_sysroot_comes_first(self):
        (self.folder / "root/etc").mkdir(parents=True)
        (self.folder / "root/etc/passwd").write_text("theirs\n")
        self.assertEqual(self.stat("cat", "/etc/passwd", flags=("--sysroot", "root")).stdout, "theirs\n")

    def test_a_recording_or_a_hermetic_run_gets_only_a_few_variables(self):
        environment = {**ENVIRONMENT, "LC_ALL": "C", "SECRET": "1", "ASKED": "2", "PYTHONPATH": "lib"}
        always = ["ASKED=2", "LANG=C.UTF-8", "NEW=3", "PATH=/usr/bin:/bin", "PYTHONPATH=lib"]
        for flags, more in (((), ["LC_ALL=C", "SECRET=1"]), (("--save", "rec"), ["LC_ALL=C"]),
                            (HERMETIC, ["HOME=/home/pmuemu", "TERM=dumb", "TZ=UTC"])):
            seen = self.stat("env", env=environment, flags=(*flags, "--env", "ASKED", "--env", "NEW=3")).stdout
            self.assertCountEqual(seen.split(), always + more)

    def test_other_descriptors_are_inherited(self):
        result = self.call("bash", "-c", f"{PMUEMU} stat -- cat <(echo piped)")
        self.assertEqual(result.stdout, "piped\n")


class Repeats(StatTest):
    def test_nothing_of_the_host_shows(self):
        program = self.compile("process/outside.c")
        first, second = (self.stat(program, flags=HERMETIC, input="abcdef") for _ in range(2))
        self.assertEqual((first.stdout, first.counts), (second.stdout, second.counts))

        def counts(stdout, pieces):
            command = [PMUEMU, "stat", *HERMETIC, "-x,", "--", program]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.PIPE,
                                  cwd=self.folder, bufsize=0) as guest:
                for piece in pieces:
                    guest.stdin.write(piece)
                    time.sleep(0.2 * (len(pieces) - 1))
                return guest.communicate()[1]

        expected = counts(subprocess.PIPE, [b"abcdef"])
        self.assertIn(b",instructions,", expected)
        self.assertEqual(counts(subprocess.DEVNULL, [b"abc", b"def"]), expected)
        with open(self.folder / "out", "wb") as file:
            self.assertEqual(counts(file, [b"abcdef"]), expected)
        terminal = pty.openpty()
        self.assertEqual(counts(terminal[1], [b"abcdef"]), expected)
        shown = subprocess.run([PMUEMU, "stat", "--tty", "-o", "/dev/null", "--", "test", "-t", "1"],
                               stdout=terminal[1], check=False)
        self.assertEqual(shown.returncode, 0)
        for end in terminal:
            os.close(end)

    def test_timers_do_not_depend_on_intervals_or_events(self):
        program = self.compile("process/calls.c")
        plain = self.stat(program, "timers", flags=HERMETIC).counts["instructions"]
        rows = self.pmuemu("stat", *HERMETIC, "-x,", "-I", "1", "-e", "instructions", "--", program, "timers").stderr
        self.assertEqual(sum(int(row.split(",")[1]) for row in rows.splitlines()), plain)

    def test_sleeping_takes_no_time(self):
        self.stat("sleep", "86400", timeout=60)


class Trouble(StatTest):
    def test_it_is_named_and_the_counts_so_far_are_kept(self):
        program = self.compile("process/trouble.c", "-w")
        for what, status, message in (
            ("avx512", 125, r'"vpaddd .*main\+0x.*AVX-512'),
            ("pause", 125, r"wait forever in pause"),
            ("hog", 125, r"memory limit of 16M.*--memory"),
            ("crash", 128 + signal.SIGSEGV, r"SIGSEGV.* 0x\w+ \(scribble\+0x0 in trouble\): write to address 0x10,"),
            ("abort", 128 + signal.SIGABRT, r"SIGABRT.*libc"),
            ("shrink", 128 + signal.SIGBUS, r"past the end of the mapped file"),
            ("unsupported", 0, r"\A.*call io_setup;.*\n.*call 9999;.*\n\Z"),
            ("host", 0, r"\A\Z"),
            ("misuse", 0, r"\A(pmuemu: .*\n)*\Z"),
        ):
            with self.subTest(what=what):
                result = self.stat(program, what, status=status, flags=("--memory", "16M"))
                self.assertRegex(result.stderr, message)
                self.assertGreater(result.counts["instructions"], 10000)

    def test_a_closed_pipe_kills_the_program_and_not_pmuemu(self):
        result = self.call("bash", "-c", f"{PMUEMU} stat -- yes | head -1; exit ${{PIPESTATUS[0]}}",
                           status=128 + signal.SIGPIPE)
        self.assertIn("instructions", result.stderr)


if __name__ == "__main__":
    unittest.main()
