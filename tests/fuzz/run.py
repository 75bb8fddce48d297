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
    image = struct.pack("<QQQQ24x8s", 0, 0, 0x1000, 0, b"ARM\x64")
    zboot = struct.pack("<8sII48x", b"MZ\0\0zimg", 64, len(gzip.compress(image))) + gzip.compress(image)
    arm64_elf = elf[:16] + struct.pack("<HH", 3, 183) + elf[20:]
    return [image, zboot, arm64_elf, elf, bzimage(packed), bzimage(b"\xf4" * 600), elf + bytes(-len(elf) % 4) + multiboot(3),
            multiboot(1 << 16, 0x100000, 0x100000, 0, 0x101000, 0x100020) + b"\xf4"]


def fuse_request(opcode, node, layout="", *values, names=b""):
    body = struct.pack(f"<{layout}", *values) + names
    return struct.pack("<IIQQ16x", 40 + len(body), opcode, 1, node) + body


def fuse_seeds():
    """Each kind of request, in the private layer and in the writable folder. See scratch.h."""
    request = fuse_request
    tree, writable, stream, folder, file, link, made = range(4, 11)
    start = b"".join(request(1, tree, names=name) for name in (b"a\0", b"b\0", b"c\0"))
    start += request(14, file, "I4x", 2) + request(27, tree, "8x")
    seeds = [request(26, 0, "4I", 7, 38, 1 << 17, 0), request(5, link), request(17, 1),
             request(10, tree, names=b"b\0") + request(18, file), request(11, tree, names=b"a\0"),
             request(12, 3, "Q", 1, names=b"tree\0d\0"), request(45, tree, "QI4x", tree, 2, names=b"a\0b\0"),
             request(12, tree, "Q", 1, names=b"a\0d\0"), request(13, folder, "Q", file, names=b"d\0"),
             request(14, stream, "8x") + request(16, stream, "16xI20x", 2, names=b"hi"),
             request(28, tree, "16xI20x", 64) + request(44, tree, "8xQI20x", 4, 999) + request(29, tree),
             request(1, writable, names=b"c\0") + request(4, made, "I12xQ64x", 0x2C, 3)]
    for place in folder, writable:
        create = request(35, place, "II8x", 2, 0o644, names=b"d\0")
        seeds += [request(6, place, names=b"d\0../b\0"), request(8, place, "I12x", 0o10644, names=b"d\0"),
                  request(9, place, "I4x", 0o755, names=b"d\0") + request(11, place, names=b"d\0"),
                  create + request(13, place, "Q", made, names=b"e\0") + request(10, place, names=b"d\0"),
                  create + request(12, place, "Q", place, names=b"d\0c\0")]
        seeds += [create + request(3, node) + request(4, node, "I12xQ64x", 0x2F, 3) +
                  request(16, node, "8xQI20x", 1, 2, names=b"hi") + request(15, node, "8xQI20x", 1, 9) +
                  request(43, node, "8xQQ8x", 1, 99) + request(20, node) for node in (file, made)]
    return [start + seed for seed in seeds]


def agent_seeds():
    """A boot, a command and its results. agent_fuzz.c has the layout and the plan."""
    (action, payload, stdin, window, reply, failed, output, relay, exited, entry, data, end,
     done) = range(13)
    memory, slots, slot_size = 0x200000, 24, 40

    def calls(*rows):
        """Each row is a call, its buffer or the size of an empty one, and its argument."""
        requests = buffers = b""
        for call, buffer, argument in rows:
            given = isinstance(buffer, bytes)
            at = memory + (slots * slot_size + len(buffers) if given else 0x100000)
            requests += struct.pack("<I4xQQQ8x", call, at, len(buffer) if given else buffer, argument)
            buffers += buffer if given else b""
        return requests.ljust(slots * slot_size, b"\xff") + buffers

    ask = (action, 4136, 0)
    files = [(relay, fuse_request(35, 4, "II8x", 2, 0o644, names=b"d\0"), 10**18), (reply, 160, 0)]
    boot = [ask, (payload, 5, 0), ask, *files, ask]
    run = [*boot, ask, (payload, 2, 1), ask]
    log = (b"\n<4>[ 1.0] WARNING: x\n<6>[ 1.0] traps: a[1] trap invalid opcode ip\n"
           b"<3>[ 1.0] Out of memory: Killed process 7 (a)\n<0>[ 1.0] ---[ end Kernel panic - x\n")
    return [*(calls(*run[:count], (failed, b"/dev/fuse", 2)) for count in (0, 1, 3, 7)),
            calls(*run, (stdin, 64, 0), (window, 8, 0), (output, b"a\r\n", 0), (output, b"b", 2), *files,
                  (exited, 0, 4), (done, 0, 0)) + log,
            calls(*run, (exited, 0, 256), (entry, b"a\0", 0o40755), (entry, b"b\0", 0o100644),
                  (data, b"text", 4096), (end, 0, 9000), (entry, b"b\0../../secret", 0o120777), (end, 0, 0),
                  (entry, b"c\0../tree", 0o120777), (entry, b"c\0", 0o40755), (entry, b"p\0", 0o10644),
                  (done, 0, 0))]


def gdb_seeds():
    """The first byte chooses the machine. gdb_fuzz.c lists them, and each starts at 0x100020."""
    def monitor(*lines):
        return [f"qRcmd,{line.encode().hex()}" for line in lines]

    def read_file(path):
        return [f"vFile:open:{path.encode().hex()},0,0", "vFile:pread:0,100,1", "vFile:close:0"]

    # A store and a jump back to it. On x86 an RDMSR of the TSC comes first.
    loops = ["b9100000000f32894c2408ebf3", "e00b00f9ffffff17", "900100084bfffffc", "c073a88710bfffff01000000"]
    sessions = [
        ["qSupported:multiprocess+", "QStartNoAckMode", "vCont?", "?", "qC", "qAttached", "Hc-1", "k"],
        ["qfThreadInfo", "qsThreadInfo", "T2", "qThreadExtraInfo,p3e8.2", "Hg2", "g", "m100020,40", "D"],
        ["qXfer:features:read:target.xml:0,fff", "qXfer:auxv:read::0,fff", "qXfer:exec-file:read::0,9"],
        [f"P{number:x}={'01' * 16}" for number in range(0, 90, 3)] + ["s", "g"],
        ["Z0,100020,1", "c", "vCont;s:1;c", "z0,100020,1", "vCont;S05:1"],
        ["Z2,101000,8", "M101000,1:01", "c", "z2,101000,8", "s"],
        ["qSymbol::", "qSymbol:100020:41", "qSymbol::41", "qGetTLSAddr:1,8,100020", "vKill;1"],
        monitor("help", "pmu", "lbr", "core 0 where", "why 0", "msr 0x10", "walk $pc", "walk 0x100020"),
        [*monitor("break pmi", "break rdmsr 0x10", "break wrmsr 16", "break msr x"), "c", *monitor("delete")],
        read_file("secret") + read_file("/proc/1000/maps"),
    ]
    return [chr(machine) + "".join(f"+${packet}#00" for packet in (f"M100020,{len(loop) // 2:x}:{loop}", *session))
            for machine, loop in enumerate([*loops, loops[0], loops[0]]) for session in sessions]


def main(fuzzer, *options):
    name = pathlib.Path(fuzzer).name.removeprefix("fuzz-")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(globals()[f"{name}_seeds"]()):
            path = pathlib.Path(corpus, str(number))
            path.write_bytes(seed.encode() if isinstance(seed, str) else seed)
        return subprocess.call([fuzzer, "-timeout=30", f"-artifact_prefix={pathlib.Path(fuzzer).resolve()}-",
                                *options, corpus])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
