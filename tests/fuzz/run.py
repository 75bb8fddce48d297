"""Runs a libFuzzer target from seeds that are made here.

usage: run.py build-sanitize/tests/fuzz-NAME [LIBFUZZER_OPTION...]
"""

import gzip
import lzma
import pathlib
import struct
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "commands"))

import baseline_test
import msrlog_test
import recording_test
import replay_test


def small_elf(*flags):
    with tempfile.NamedTemporaryFile() as program:
        subprocess.run(["cc", "-O2", "-nostdlib", "-Wl,-z,noseparate-code", "-o", program.name,
                        HERE.parent / "guests" / "trace" / "scatter.c", *flags], check=True)
        return pathlib.Path(program.name).read_bytes()


def bzimage(payload):
    """The setup header of Linux's x86 boot protocol 2.15, and a payload in its second part."""
    image = bytearray(1024)
    for offset, layout, *values in (
        (0x1F1, "B", 1), (0x1FE, "<H2s4sH", 0xAA55, b"\xeb\x6a", b"HdrS", 0x20F), (0x211, "B", 1),
        (0x22C, "<IIBBHI", 0x7FFFFFFF, 0x200000, 1, 21, 1, 2047), (0x248, "<II", 0, len(payload)),
        (0x258, "<QI", 0x1000000, 0x100000),
    ):
        struct.pack_into(layout, image, offset, *values)
    return bytes(image) + payload


def multiboot(flags, *addresses):
    return struct.pack(f"<{3 + len(addresses)}I", 0x1BADB002, flags, -(0x1BADB002 + flags) % 2**32,
                       *addresses)


def trace_seeds():
    return [replay_test.LACKEY, replay_test.DINERO, "i 1000 5\nw 0x2038 10\nv 0 0\n",
            replay_test.champsim_loop(12), replay_test.champsim_loop(2, cloudsuite=True),
            gzip.compress(replay_test.LACKEY.encode()), msrlog_test.BROADWELL_LOG,
            "0x1000: R 0x2000\n0x1004: W 0x2008 8 0x1\n#eof\n",
            "> a-1 0d..1. 5us : write_msr: msr=0x38f (911)\n> val=0x3 (3) failed=0x0 (0)\n",
            "[ 1.5] unchecked MSR access error: WRMSR to 0x38f (tried to write 0x3) at rIP: 0x1\n",
            msrlog_test.log((1, "write_msr: c0010200, value 1"), (1, "read_msr: c0010000, value 1"))]


def baseline_seeds():
    return [baseline_test.BASELINE, baseline_test.WRITTEN.replace("end", "function 7 3 0  main\nend")]


def words_seeds():
    words = ("{cycles:u,r1c7}:k,L1-dcache-load-misses", "cpu/event=0xc0,cmask=2,name=a/pp",
             "uncore_imc/data_reads/", "PERF_CTL0 event=ex_ret_brn usr 0x10", "0x186 umask=0b1 en",
             "1_024KiB", "cycles=0.5%")
    return [chr(part) + text for part in range(5) for text in words]


def scenario_seeds():
    """A line at a time, since each whole example needs the assembler."""
    lines = {line.partition("#")[0].strip()
             for path in (HERE.parents[1] / "examples").rglob("*.pmu")
             for line in path.read_text().splitlines()}
    return [*sorted(lines), "repeat 3 with i\nlet a = (i + 1) << 2\nprint \"a\", a\nend\n"]


def program_seeds():
    return [small_elf("-static"), small_elf("-pie"), "#! /bin/true -x\n"]


def recording_seeds():
    """The kept one, its entries with changes of the kinds that it lacks, and with more tasks."""
    whole = subprocess.check_output(["zstd", "-dc", recording_test.VERSION_1])
    entries = recording_test.decode(whole)
    at = next(i for i, entry in enumerate(entries) if entry[0] == recording_test.REGISTER)
    base, page = 1 << 30, 4096
    changes = [[21, [base, 1 << 22, 3, 0, 0, 0, 1 << 21], b""], [20, [base], b"data"],
               [23, [base + page, page, 1], b""], [25, [base, page, 2 * base], b""],
               [21, [base, page, 3, 0, 1, 9, page], b""], [8, [base], bytes(page)], [20, [base], b"x"],
               [26, [9, 0], bytes(page)], [24, [base, 9 * page], b""], [22, [base, page], b""]]
    clone, end, leave, switch = (recording_test.CLONE, recording_test.END_TASK, recording_test.LEAVE,
                                 recording_test.SWITCH)
    # A child on the second core writes to a copied page and execs, and then a thread comes and goes.
    tasks = [*changes[:2], [clone, [1001, 0, 0], b""], [clone, [1002, 1, 1], b""], [switch, [1001, 1], b""],
             changes[1], [17, [1002], b"thread"], [16, [], b"child"], [leave, [1], b""],
             [switch, [1002, 1], b""], [28, [999], b""], changes[1], [end, [1002], b""],
             [switch, [1000, 0], b""], [end, [1001], b""]]
    two_cores = [[kind, [*fields[:2], 0, 1] if kind == recording_test.MACHINE else fields, data]
                 for kind, fields, data in entries[:at]]
    return [whole, recording_test.pack(entries[:at] + changes + entries[at:]),
            recording_test.pack(two_cores + tasks + entries[at:])]


def kernel_seeds():
    elf = small_elf("-static")
    packed = lzma.compress(elf) + struct.pack("<I", len(elf))
    return [elf, bzimage(packed), bzimage(b"\xf4" * 600), elf + bytes(-len(elf) % 4) + multiboot(3),
            multiboot(1 << 16, 0x100000, 0x100000, 0, 0x101000, 0x100020) + b"\xf4"]


def fuse_seeds():
    """After lookups that make the folder a, the file b and the link c nodes 4, 5 and 6."""
    def request(opcode, node, layout="", *values, names=b""):
        body = struct.pack(f"<{layout}", *values) + names
        return struct.pack("<IIQQ16x", 40 + len(body), opcode, 1, node) + body

    start = b"".join(request(1, 2, names=name) for name in (b"a\0", b"b\0", b"c\0"))
    start += request(14, 5, "I4x", 2) + request(27, 2, "8x")
    return [start + more for more in (
        request(26, 0, "4I", 7, 38, 1 << 17, 0), request(3, 5), request(5, 6), request(17, 1),
        request(4, 5, "I12xQ64x", 0x2F, 3), request(6, 4, names=b"d\0../b\0"),
        request(8, 4, "I12x", 0o10644, names=b"d\0"), request(9, 4, "I4x", 0o755, names=b"d\0"),
        request(10, 2, names=b"b\0") + request(18, 5), request(11, 2, names=b"a\0"),
        request(12, 2, "Q", 4, names=b"b\0d\0"), request(45, 2, "QI4x", 2, 2, names=b"a\0b\0"),
        request(13, 4, "Q", 5, names=b"d\0"), request(15, 5, "8xQI20x", 1, 9),
        request(16, 5, "8xQI20x", 1, 2, names=b"hi"), request(16, 3, "16xI20x", 2, names=b"hi"),
        request(28, 2, "16xI20x", 64) + request(29, 2, "24x"), request(43, 5, "8xQQ8x", 1, 99),
        request(35, 4, "II8x", 2, 0o644, names=b"d\0"), request(20, 5))]


def main(fuzzer, *options):
    name = pathlib.Path(fuzzer).name.removeprefix("fuzz-")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(globals()[f"{name}_seeds"]()):
            path = pathlib.Path(corpus, str(number))
            path.write_bytes(seed.encode() if isinstance(seed, str) else seed)
        return subprocess.call([fuzzer, "-timeout=30", f"-artifact_prefix={fuzzer}-", *options, corpus])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
