"""pmuemu replay on other tools' traces."""

import os
import pty
import random
import re
import resource
import signal
import struct
import subprocess
import time
import unittest

from harness import PMUEMU, X86_CPUS, CommandTest

SP, FLAGS, IP, OTHER = 6, 25, 26, 3
UNSUPPORTED = "<not supported>"
LOADS, STORES, MISSES = "L1-dcache-loads", "L1-dcache-stores", "L1-dcache-load-misses"
COMPRESSORS = ("gzip", "xz", "bzip2", "zstd")
LACKEY = "==7== Command: ./a\nI  00401000,4\n L 00602000,8\nI  00401004,3\n M 00602040,4\n"
DINERO = "2 401000\n0 602000\n2 401004\n0 602040 a comment\n"


def padded(values, size):
    return [*values, *[0] * (size - len(values))]


def champsim(ip, writes=(), reads=(), taken=False, loads=(), stores=(), cloudsuite=False):
    outputs, layout = (4, "<Q10B6x8Q8x") if cloudsuite else (2, "<Q8B6Q")
    return struct.pack(layout, ip, IP in writes, taken, *padded(writes, outputs), *padded(reads, 4),
                       *padded(stores, outputs), *padded(loads, 4))


def champsim_loop(rounds, **options):
    """Each round loads from a new line, adds to one place in memory, and branches."""
    return b"".join(
        champsim(0x1000, [OTHER], loads=[0x100000 + 64 * n], **options)
        + champsim(0x1004, [FLAGS], loads=[0x8000], stores=[0x8000], **options)
        + champsim(0x1008, [IP], [IP, FLAGS], taken=n + 1 < rounds, **options)
        for n in range(rounds))


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))


class ReplayTest(CommandTest):
    def write(self, content, name="trace"):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def counts(self, path, events, *options, cpu="broadwell", **how):
        result = self.pmuemu("replay", "--cpu", cpu, "--no-prefetch", "-x,", "-e", ",".join(events),
                             *options, path, **how)
        self.assertEqual(result.stdout, "")
        values = [line.split(",")[0] for line in result.stderr.splitlines()]
        return [int(value) if value.isdigit() else value for value in values]

    def compress(self, tool, content):
        return self.call(tool, "-1", input=content, text=False).stdout

    def refusal(self, content, *options):
        result = self.pmuemu("replay", *options, self.write(content), status=2, timeout=30,
                             preexec_fn=cap_memory, errors="replace")
        self.assertIn("trace", result.stderr)
        return result.stderr


class ChampSimTest(ReplayTest):
    def test_counts_a_loop_that_spans_many_chunks(self):
        for cloudsuite in (False, True):
            trace = self.write(champsim_loop(40000, cloudsuite=cloudsuite))
            events = ["instructions", "branches", "br_inst_retired.near_taken", LOADS, STORES, MISSES]
            self.assertEqual(self.counts(trace, events), [120000, 40000, 39999, 80000, 40000, 40001])

    def test_a_record_may_fill_every_slot(self):
        record = champsim(0x1000, loads=range(64, 320, 64), stores=range(320, 576, 64), cloudsuite=True)
        self.assertEqual(self.counts(self.write(record * 1000), [LOADS, STORES]), [4000, 4000])

    def test_the_registers_give_the_kind_of_branch(self):
        kinds = [([IP], [IP]), ([IP], [OTHER]), ([IP], [IP, FLAGS]), ([IP, SP], [IP, SP]),
                 ([IP, SP], [IP, SP, OTHER]), ([IP, SP], [SP])]
        trace = b"".join(champsim(0x1000 * (kind + 1), *registers, taken=True) * 2**kind
                         for kind, registers in enumerate(kinds)) + champsim(0x9000)
        events = [f"br_inst_retired.{kind}" for kind in ("conditional", "near_call", "near_return")]
        self.assertEqual(self.counts(self.write(trace), ["branches", *events]), [63, 4, 24, 32])

    def test_the_taken_flag_holds_where_the_addresses_say_otherwise(self):
        outcomes = random.Random(1).choices((False, True), k=20000)
        for stride in (0, 2, 64):
            trace = b"".join(champsim(0x1000 + n % 4 * stride, [IP], [IP, FLAGS], taken=taken)
                             for n, taken in enumerate(outcomes))
            taken, missed = self.counts(self.write(trace),
                                        ["br_inst_retired.near_taken", "branch-misses"])
            self.assertEqual(taken, sum(outcomes))
            self.assertAlmostEqual(missed, 10000, delta=1000)

    def test_returns_are_predicted_once_the_length_of_a_call_is_known(self):
        call, back = ([IP, SP], [IP, SP], True), ([IP, SP], [SP], True)
        rounds = (champsim(0x1000, *call) + champsim(0x2000, *back) + champsim(0x1003, *call)
                  + champsim(0x2000, *back) + champsim(0x100a, [IP], taken=True)) * 1000
        self.assertEqual(self.counts(self.write(rounds), ["branch-misses"]), [2])

    def test_more_code_than_the_block_table_holds(self):
        trace = b"".join(champsim(0x1000 + 32 * n, loads=[8, 16, 24, 32], stores=[40, 48])
                         for n in range(200000))
        self.assertEqual(self.counts(self.write(trace), ["instructions", LOADS, STORES]),
                         [200000, 800000, 400000])

    def test_a_familiar_run_may_change_in_any_slot_or_register(self):
        chance = random.Random(2)
        usual = [dict(loads=[0x100]), dict(), dict(loads=[0x200], stores=[0x200]),
                 dict(loads=[0x300], stores=[0x400]), dict(loads=[0, 0x500])]
        unusual = [*usual, dict(stores=[0x100]), dict(stores=[0, 0x100]), dict(loads=[0, 0, 0, 8]),
                   dict(writes=[IP], reads=[IP, FLAGS])]
        records = []
        for _ in range(20000):
            run = [chance.choice(unusual) if chance.random() < 0.02 else shape for shape in usual]
            records += [*run, dict(writes=[IP], reads=[IP], taken=True)]
        body = [(0x1000 + n % 6 * 4, record) for n, record in enumerate(records)]
        counts = [self.counts(self.write(b"".join(champsim(ip, **record, cloudsuite=cloudsuite)
                                                  for ip, record in body)),
                              ["branches", LOADS, STORES, "uops_retired.all", "cycles"])
                  for cloudsuite in (False, True)]
        self.assertEqual(counts[0][:3], [sum(sum(map(bool, record.get(field, ()))) for record in records)
                                         for field in ("writes", "loads", "stores")])
        self.assertEqual(counts[0], counts[1])

    def test_dependencies_set_the_cycles(self):
        for register, least, most in ((lambda n: 8, 1, 1.05), (lambda n: 8 + n, 0.2, 0.35)):
            body = b"".join(champsim(0x1000 + 3 * n, [register(n)], [register(n)]) for n in range(16))
            cycles, = self.counts(self.write(body * 5000), ["cycles"])
            self.assertTrue(least <= cycles / 80000 <= most, cycles)


class TextTest(ReplayTest):
    def test_lackey_agrees_with_cachegrind(self):
        program = self.compile("trace/scatter.c", "-static", "-nostdlib", "-fno-builtin")
        valgrind = ["valgrind", "--vex-guest-chase=no"]
        self.call(*valgrind, "--tool=lackey", "--trace-mem=yes", "--log-file=trace", program)
        for size, ways in ((32768, 8), (16384, 1)):
            self.call(*valgrind, "--tool=cachegrind", "--cache-sim=yes", f"--D1={size},{ways},64",
                      "--cachegrind-out-file=profile", program)
            profile = (self.folder / "profile").read_text()
            expected = dict(zip(re.search("events:(.*)", profile)[1].split(),
                                map(int, re.search("summary:(.*)", profile)[1].split())))
            misses = expected["D1mr"] + expected["D1mw"]
            self.assertGreater(misses, 10000)
            for cpu in X86_CPUS:
                counts = self.counts("trace", ["instructions:u", MISSES], f"--l1d={size},{ways}", cpu=cpu)
                self.assertEqual(counts[0], expected["Ir"])
                self.assertAlmostEqual(counts[1], misses, delta=misses * 0.02)

    def test_lackey_rounds_of_a_rep_are_one_instruction(self):
        rep_stosb = "".join(f"I  00401000,2\n S 0060200{n},1\n" for n in range(3)) + "I  00401000,2\n"
        loop_to_itself = "I  00401002,2\n" * 3
        return_to_itself = "I  00401004,1\n L 00700000,8\nI  00401004,1\n L 00700008,8\n"
        locked = "I  00402000,5\n L 00602000,8\n M 00602000,8\n"
        trace = self.write(rep_stosb + loop_to_itself + return_to_itself + locked)
        self.assertEqual(self.counts(trace, ["instructions", LOADS, STORES]), [7, 3, 4])

    def test_a_trace_may_be_cut_at_any_line(self):
        lines = ["I  1000,4", " L 2000,8", " S 2040,8", "I  1004,2", " M 2080,4", "I  1006,4", " S 2000,1"]
        for start in range(len(lines)):
            for end in range(start + 1, len(lines) + 1):
                kinds = "".join(line.split()[0] for line in lines[start:end])
                expected = [kinds.count("I") or UNSUPPORTED, *(kinds.count(k) + kinds.count("M") for k in "LS")]
                trace = self.write("\n".join(lines[start:end]))
                self.assertEqual(self.counts(trace, ["instructions", LOADS, STORES]), expected, kinds)
        self.assertEqual(self.counts(self.write(" L 10,1\n M 10,1\n"), [LOADS, STORES]), [2, 1])

    def test_caches_as_small_as_a_course_uses(self):
        chance = random.Random(3)
        for line, sets, ways in ((2, 2, 1), (4, 4, 2), (8, 4, 1), (8, 1, 4), (16, 1, 1), (4, 1, 8), (64, 1, 3)):
            accesses = [(chance.choice("LSM"), chance.randrange(3 * line * sets * ways), chance.choice((1, 1, 4, 8)))
                        for _ in range(2000)]
            cache, misses = [[] for _ in range(sets)], 0
            for _, address, size in accesses:
                for block in range(address // line, (address + size - 1) // line + 1):
                    held = cache[block % sets]
                    misses += block not in held
                    held[:] = [*(other for other in held if other != block), block][-ways:]
            trace = self.write("".join(f" {kind} {address:x},{size}\n" for kind, address, size in accesses))
            for cpu in X86_CPUS:
                options = f"--l1d={line * sets * ways},{ways}", f"--line-size={line}"
                self.assertEqual(self.counts(trace, [MISSES], *options, cpu=cpu), [misses], options)

    def test_a_program_runs_on_such_a_cache(self):
        def count(*options):
            events = f"instructions,{LOADS}"
            text = self.pmuemu("stat", "--hermetic", "-x,", "-e", events, *options, program).stderr
            return [line.split(",")[0] for line in text.splitlines()]

        program = self.compile("trace/scatter.c", "-static", "-nostdlib", "-fno-builtin")
        self.assertEqual(count("--l1d=16,4", "--l1i=4,1", "--line-size=4"), count())

    def test_both_forms_of_pinatrace(self):
        plain = "0x401000: R 0x60203c\n0x401004: W 0x7ffc0000\n0x401008: R (nil)\n#eof\n"
        sized = "#\n# A title\n#\n0x401000: R     0x60203c  8      0x1f\n0x401004: W 0x7ffc0000 16 0102\n"
        events = ["instructions", LOADS, STORES, MISSES, "mem_uops_retired.split_loads"]
        self.assertEqual(self.counts(self.write(plain), events), [UNSUPPORTED, 2, 1, 3, UNSUPPORTED])
        self.assertEqual(self.counts(self.write(sized), events), [UNSUPPORTED, 1, 1, 3, 1])
        self.assertIn("trace:5:", self.refusal(plain + "0x401000: X 0x10\n"))

    def test_dinero_labels_and_sizes(self):
        trace = "i 401000 5\nr 0x1000 8\nW 1038 10\nm 1040 4\nv 1000 1\nr 1000 8\nc 0 0\nr 1040 1\n"
        self.assertEqual(self.counts(self.write(trace), ["instructions", LOADS, STORES, MISSES]),
                         [1, 4, 1, 4])

    def test_resized_caches_and_tlbs(self):
        trace = self.write("".join(f"0 {4096 * page:x}\n" for page in range(4)) * 10)
        events = [MISSES, "dTLB-load-misses"]
        self.assertEqual(self.counts(trace, events), [4, 4])
        self.assertEqual(self.counts(trace, events, "--l1d", "8K,2", "--dtlb=2,2", "--l2-dtlb=0"), [40, 40])
        self.assertEqual(self.counts(trace, [MISSES], "--l1d", "16K,1"), [4])
        for option, cause in (("--l1d=33K", "power of two"), ("--predictor=5", "power of two"),
                              ("--dtlb=10,4", "divide"), ("--l2=1M,8,64", "--line-size")):
            self.assertIn(cause, self.pmuemu("replay", option, trace, status=2).stderr)

    def test_what_a_format_cannot_give_is_not_supported(self):
        events = ["instructions", "instructions:k", LOADS, "branches", "cycles", "page-faults"]
        for content, expected in ((LACKEY, [2, UNSUPPORTED, 2]), (DINERO, [2, UNSUPPORTED, 2]),
                                  ("0 1000\n", [UNSUPPORTED, UNSUPPORTED, 1])):
            self.assertEqual(self.counts(self.write(content), events), expected + [UNSUPPORTED] * 3)

    def test_text_as_people_save_it(self):
        for text in (LACKEY, DINERO):
            for variant in (text.replace("\n", "\r\n"), "\ufeff" + text, text.upper(), text.rstrip(),
                            text.replace(" ", "\t"), text.replace("\n", " \n\n")):
                self.assertEqual(self.counts(self.write(variant), ["instructions", MISSES]), [2, 2])
            self.assertIn("UTF-16", self.refusal(text.encode("utf-16")))
            self.assertIn("trace:1:", self.refusal("My trace\n" + text))


class InputTest(ReplayTest):
    def test_compressed_files_and_pipes(self):
        for content, instructions in ((champsim_loop(12000), 36000), (LACKEY.encode() * 5000, 10000)):
            half = len(content) // 2
            packed = [self.compress(tool, content[:half]) + self.compress(tool, content[half:])
                      for tool in COMPRESSORS]
            for stored in (content, *packed):
                self.assertEqual(self.counts(self.write(stored), ["instructions"]), [instructions])
                with subprocess.Popen(["cat", self.folder / "trace"], stdout=subprocess.PIPE) as cat:
                    self.assertEqual(self.counts("-", ["instructions"], stdin=cat.stdout), [instructions])

    def test_damaged_compression(self):
        for tool in COMPRESSORS:
            packed = self.compress(tool, champsim_loop(3000))
            for size in (len(packed) // 2, len(packed) - 2):
                self.assertIn("truncated", self.refusal(packed[:size]), tool)
            for place in (len(packed) // 3, len(packed) // 2, len(packed) - 3):
                flipped = packed[:place] + bytes([packed[place] ^ 4]) + packed[place + 1:]
                self.assertIn("damaged", self.refusal(flipped), tool)

    def test_bad_files_exit_2_with_the_cause(self):
        loop = champsim_loop(100)
        for content, cause in (
            (b"", "empty"),
            (self.compress("xz", b""), "empty"),
            (loop[:-1], "truncated"),
            (loop[:64 * 200 + 9] + b"\x09" + loop[64 * 200 + 10:], "record 201"),
            (random.Random(2).randbytes(100000), "unknown format"),
            (bytes(6400), "unknown format"),
            ("cpu zen4\ncode 90\n", "pmuemu run"),
            (b"\x7fELF" + bytes(60), "pmuemu stat"),
            (LACKEY + "I  0040", "trace:6:"),
            (LACKEY + " L 00602000,0\n", "size"),
            ("==7== Lackey, an example Valgrind tool\n", "--trace-mem=yes"),
            (DINERO + "7 1000\n", "trace:5:"),
            (DINERO + "0 10000000000000000\n", "trace:5:"),
            (DINERO + "0 " * 600000, "limit"),
        ):
            self.assertIn(cause, self.refusal(content))
        self.assertIn("record 1", self.refusal(DINERO[:32] * 2, "--format=champsim"))
        self.assertIn("NUL", self.refusal(loop, "--format=lackey"))
        self.assertIn("Is a directory", self.pmuemu("replay", ".", status=2).stderr)
        self.assertIn("No such file", self.pmuemu("replay", "absent", status=2).stderr)

    def endless_replay(self, *options, **how):
        source = subprocess.Popen(["yes", "2 401000"], stdout=subprocess.PIPE)
        replay = subprocess.Popen([PMUEMU, "replay", *options, "-"], stdin=source.stdout,
                                  cwd=self.folder, **how)
        source.stdout.close()
        for process in (source, replay):
            self.addCleanup(process.wait)
            self.addCleanup(process.kill)
        return replay

    def test_an_interrupted_or_failed_replay_spares_the_earlier_output(self):
        def fill_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

        self.write("earlier", "counts")
        replay = self.endless_replay("-o", "counts",
                                     preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        time.sleep(0.2)
        replay.send_signal(signal.SIGINT)
        self.assertEqual(replay.wait(), -signal.SIGINT)
        self.refusal(DINERO + "oops\n", "-o", "counts")
        full = self.pmuemu("replay", "-o", "counts", self.write(DINERO), status=2, preexec_fn=fill_disk)
        self.assertIn("cannot write counts", full.stderr)
        self.assertEqual((self.folder / "counts").read_text(), "earlier")
        self.assertEqual(sorted(os.listdir(self.folder)), ["counts", "trace"])

    def test_a_long_replay_shows_progress_on_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.endless_replay(stderr=terminal)
        os.close(terminal)
        self.assertRegex(os.read(screen, 200).decode(), r"\d+ MiB")

    def test_memory_does_not_grow_with_the_trace(self):
        self.write(champsim_loop(20000))
        peaks = [int(self.call("sh", "-c", f"cat {'trace ' * copies} | time -f %M {PMUEMU} replay -o counts -").stderr)
                 for copies in (25, 250)]
        self.assertLess(peaks[1], peaks[0] + 2048)


if __name__ == "__main__":
    unittest.main()
