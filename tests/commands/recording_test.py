"""stat --save and replay. The reader here is written from docs/recordings.md."""

import os
import random
import resource
import signal
import struct
import subprocess
import time
import unittest
import zlib

from harness import FULL, PMUEMU, ROOT
from stat_harness import EVENTS, FREESTANDING, HERMETIC, StatTest, parse

VERSION_1 = ROOT / "tests" / "recordings" / "version-1.rec"
VERSION_1_ROUNDS = 12_000_000
# Of guests/process/dynamic.c on Debian 12, by a release whose parts had no AVX.
VERSION_1_GLIBC = VERSION_1.with_name("version-1-glibc.rec")
MAGIC = b"pmuemu-recording"
CHECKPOINT, END, PAGE, REGISTER, MACHINE, EVENT_LIST = 5, 6, 8, 18, 64, 68
CLONE, END_TASK, LEAVE, SWITCH = 32, 33, 34, 35


def decode(data):
    """The entries of an uncompressed recording, each a list of kind, fields and bytes."""
    payload, at = b"", len(MAGIC) + 4
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at)
        payload += data[at + 4 : at + 4 + size]
        at += size + 8
    stream = iter(payload)

    def number():
        byte = next(stream)
        return byte if byte < 0x80 else byte - 0x80 + (number() << 7)

    entries = []
    while not entries or entries[-1][0] != END:
        entries.append([number(), [number() for _ in range(number())],
                        bytearray([next(stream) for _ in range(number())])])
    return entries


def pack(entries):
    def number(value):
        return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)

    return b"".join(b"".join(map(number, [kind, len(fields), *fields, len(data)])) + data
                    for kind, fields, data in entries)


def encode(entries, version=2):
    payload = pack(entries)
    data = MAGIC + struct.pack("<II", version, len(payload)) + payload
    return data + struct.pack("<I", zlib.crc32(data))


class RecordingTest(StatTest):
    def replay(self, path, *flags, **options):
        """Returns the counts and the messages."""
        result = self.pmuemu("replay", "-x,", "-o", "-", *flags, path, **options)
        return parse(result.stdout), result.stderr

    def loop(self, rounds):
        return self.compile("process/recorded.s", f"-Wa,--defsym,ROUNDS={rounds}", *FREESTANDING)

    def unpack(self, path):
        return self.call("zstd", "-dc", path, text=False).stdout

    def file(self, data):
        path = self.folder / "made.rec"
        path.write_bytes(data)
        return path


class Replays(RecordingTest):
    def test_gzip_with_its_input_gone(self):
        words = self.write_words("words", 4000)
        live = self.stat("gzip", "words", flags=("--save", "gzip.rec")).counts
        words.with_suffix(".gz").unlink()
        elsewhere = self.folder / "elsewhere"
        elsewhere.mkdir()
        (self.folder / "gzip.rec").rename(elsewhere / "moved")
        self.assertEqual(self.replay("moved", cwd=elsewhere), (live, ""))
        self.assertEqual([path.name for path in self.folder.rglob("*")], ["elsewhere", "moved"])
        piped = self.call("sh", "-c", f"cat elsewhere/moved | {PMUEMU} replay -x, -")
        self.assertEqual((piped.stdout, parse(piped.stderr)), ("", live))

    def test_signals_timers_mappings_exec_and_a_crash(self):
        calls, trouble = self.compile("process/calls.c"), self.compile("process/trouble.c", "-w")
        frames = self.compile("process/frames.c", "-mxsave", "-mno-red-zone")
        for command in ((calls, "memory"), (calls, "mappings"), (calls, "signals"), (calls, "timers"),
                        ("env", trouble, "crash"), (trouble, "shrink"), (frames, "frames"),
                        (frames, "exceptions")):
            with self.subTest(command=command):
                live = self.stat(*command, flags=("--save", "run.rec"), status=None).counts
                self.assertEqual(self.replay("run.rec")[0], live)

    def test_another_model_changes_estimates_alone(self):
        program = self.compile("process/outside.c")
        live = self.stat(program, flags=(*HERMETIC, "--save", "run.rec", "--l1d", "4K,2")).counts
        self.assertEqual(self.replay("run.rec"), (live, ""))
        for flags in (("--l1d", "32K,8"), ("--cpu", "broadwell"), ("--no-prefetch",), ("--l2", "64K")):
            counts, messages = self.replay("run.rec", *flags)
            self.assertEqual((counts["instructions"], messages), (live["instructions"], ""))
            self.assertNotEqual(counts["cycles"], live["cycles"])
        other = self.stat(program, events="ex_ret_cond", flags=(*HERMETIC, "--l1d", "4K,2")).counts
        self.assertEqual(self.replay("run.rec", "-e", "ex_ret_cond")[0], other)

    def test_record_saves_too(self):
        self.pmuemu("record", "--save", "run.rec", "-o", "samples", "--", self.loop(1000))
        self.assertEqual(self.replay("run.rec")[0]["instructions"], 42 + 2 * 1000)

    def test_a_long_loop_is_small(self):
        rounds = 5_000_000_000 if FULL else 50_000_000
        self.stat(self.loop(rounds), flags=("--save", "loop.rec"))
        self.assertLess((self.folder / "loop.rec").stat().st_size / (2 * rounds), (5 << 20) / 10**10)

    def test_version_1_still_opens(self):
        counts, messages = self.replay(VERSION_1)
        self.assertEqual(counts["instructions"], 42 + 2 * VERSION_1_ROUNDS)
        self.assertRegex(messages, r"\A(.*changed estimate.*\n)?\Z")

    def test_a_program_that_saw_wrong_results_runs_as_it_did(self):
        """Of guests/portable/once_wrong.c, by the release that wrote version 1."""
        for architecture in "x86_64", "powerpc", "sparc64":
            recording = VERSION_1.with_name(f"version-1-{architecture}.rec")
            (instructions,) = struct.unpack_from("<Q", decode(self.unpack(recording))[-1][2])
            self.assertEqual(self.replay(recording, "-e", "instructions")[0], {"instructions": instructions})

    def test_a_program_that_saw_no_avx_runs_as_it_did(self):
        entries = decode(self.unpack(VERSION_1_GLIBC))
        _, (count,), text = [entry for entry in entries if entry[0] == EVENT_LIST][-1]
        totals = struct.unpack(f"<{count}Q", entries[-1][2][8:])
        exact = {name: total for letter, name, total in zip(text, text[count:].decode().split(","), totals)
                 if letter == ord("e")}
        self.assertEqual(len(exact), 5)
        self.assertEqual(self.replay(VERSION_1_GLIBC, "-e", ",".join(exact))[0], exact)
        self.assertEqual(self.replay(VERSION_1_GLIBC, "--cpu", "broadwell", "-e", "instructions"),
                         ({"instructions": exact["instructions"]}, ""))


class Differences(RecordingTest):
    def setUp(self):
        super().setUp()
        self.live = self.stat(self.loop(11_000_000), flags=("--save", "run.rec")).counts
        self.entries = decode(self.unpack("run.rec"))

    def change_count(self, event):
        """From the second checkpoint on. The first count of each is the instructions."""
        for _, _, counts in [entry for entry in self.entries if entry[0] in (CHECKPOINT, END)][1:]:
            counts[8 * (1 + EVENTS.split(",").index(event))] ^= 1

    def test_a_changed_estimate_is_only_a_note(self):
        self.change_count("cycles")
        counts, message = self.replay(self.file(encode(self.entries)))
        self.assertEqual(counts, self.live)
        self.assertRegex(message, r"changed estimate at checkpoint 2 \(step 20000000\): cycles")

    def test_a_changed_exact_count_fails(self):
        self.change_count("cycles")
        self.change_count("branches")
        message = self.replay(self.file(encode(self.entries)), status=1)[1]
        self.assertRegex(message, r"changed count at checkpoint 2 .*: branches")

    def test_a_changed_execution_fails(self):
        (code,) = [data for kind, _, data in self.entries if kind == PAGE and b"\x48\xff\xc9" in data]
        code[code.index(b"\x48\xff\xc9") + 2] = 0xCA  # the loop counts RDX down
        message = self.replay(self.file(encode(self.entries)), status=1)[1]
        self.assertRegex(message, r"changed execution before checkpoint 1: .*address 0x401")

    def test_what_a_later_release_may_add_is_passed_over(self):
        self.entries.insert(9, [200, list(range(20)), b"optional"])
        self.assertEqual(self.replay(self.file(encode(self.entries))), (self.live, ""))


class BadFiles(RecordingTest):
    def refused(self, data, cause):
        # A sanitizer reserves more address space than any cap allows.
        capped = b"__asan_init" not in self.tool
        limit = lambda: capped and resource.setrlimit(resource.RLIMIT_AS, (512 << 20,) * 2)
        result = self.pmuemu("replay", self.file(data), status=2, preexec_fn=limit, timeout=20)
        self.assertRegex(result.stderr, f"made.rec: .*({cause})")

    def test_each_is_refused_with_its_cause(self):
        with open(PMUEMU, "rb") as tool:
            self.tool = tool.read()
        packed, plain = VERSION_1.read_bytes(), self.unpack(VERSION_1)
        self.refused(b"", "empty")
        self.refused(b"\x7fELF" + bytes(100), "not a trace")
        self.refused(encode(decode(plain), version=3), "version 3.*newer release")
        self.refused(plain + b"more", "past the end")
        chance = random.Random(1)
        for data in (packed, plain):
            for _ in range(200 if FULL else 8):
                at = chance.randrange(len(MAGIC) + 4, len(data))
                self.refused(data[:at], "truncated")
                flipped = bytearray(data)
                flipped[at] ^= 1 << chance.randrange(8)
                # A zstd frame has a few bits that mean nothing.
                unpacked = subprocess.run(["zstd", "-dc"], input=flipped, capture_output=True)
                if not unpacked.returncode and unpacked.stdout == plain:
                    self.assertEqual(self.replay(self.file(flipped)), self.replay(self.file(packed)))
                else:
                    self.refused(flipped, "damaged|truncated|format|version")

    def test_nonsense_with_a_good_checksum(self):
        entries = decode(self.unpack(VERSION_1))
        next(entry for entry in entries if entry[0] == REGISTER)[1][0] = 99
        self.assertIn("does not fit", self.replay(self.file(encode(entries, version=1)), status=2)[1])


class Interruptions(RecordingTest):
    def setUp(self):
        super().setUp()
        for name in ("run.rec", "counts"):
            (self.folder / name).write_text("earlier")

    def assert_untouched(self, *names):
        self.assertEqual(sorted(os.listdir(self.folder)), ["counts", "run.rec"])
        for name in names:
            self.assertEqual((self.folder / name).read_text(), "earlier")

    def test_a_full_disk(self):
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
        for command in (("true",), ("head", "-c", "9999999", "/dev/urandom")):
            result = self.pmuemu("stat", "--save", "run.rec", "--", *command, status=125,
                                 preexec_fn=limit, text=False)
            self.assertIn(b"run.rec: File too large", result.stderr)
            self.assert_untouched("run.rec")

    def test_ctrl_c(self):
        for then, number in (("while :; do :; done", signal.SIGINT), ("read line", signal.SIGTERM)):
            command = [PMUEMU, "stat", "--save", "run.rec", "-o", "counts", "--", "sh", "-c", f"echo; {then}"]
            with subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                  stderr=subprocess.PIPE, text=True,
                                  preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as guest:
                guest.stdout.readline()
                time.sleep(0.2)
                guest.send_signal(number)
                self.assertEqual(guest.wait(60), 128 + number)
                self.assertRegex(guest.stderr.read(), r"(?s)run.rec was not written.* instructions")
            self.assert_untouched("run.rec", "counts")


if __name__ == "__main__":
    unittest.main()
