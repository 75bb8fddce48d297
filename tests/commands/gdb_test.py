"""--gdb, with the real gdb at the other end."""

import os
import random
import re
import signal
import socket
import stat
import subprocess
import unittest

from harness import PMUEMU, CommandTest
from linux_harness import LinuxTest

GDB = ["gdb-multiarch", "-batch", "-nx", "-iex", "set debuginfod enabled off"]
STAT = ["stat", "-x,", "-e", "instructions,cycles,branch-misses,L1-dcache-load-misses,page-faults"]
STATUS = 7  # of guests/gdb/sum.c


class Debugging:
    def start(self, *command, **options):
        """Starts pmuemu and returns the address on which it waits."""
        self.guest = subprocess.Popen(list(map(str, command)), cwd=self.folder, text=True,
                                      stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                      stderr=subprocess.PIPE, **options)
        self.addCleanup(self.guest.__exit__, None, None, None)
        self.addCleanup(self.guest.kill)
        self.advice = []  # commands for gdb
        for line in self.guest.stderr:
            self.assertIn(" for gdb: ", line)
            self.advice.append(line.rstrip().partition(" for gdb: ")[2])
            if "target remote" in line:
                break
        self.address = self.advice[-1].split()[-1]
        return self.address

    def gdb_command(self, *lines):
        script = self.folder / "script.gdb"
        script.write_text("\n".join(["set sysroot", *self.advice, *lines, ""]))
        return [*GDB, "-x", script]

    def gdb(self, *lines):
        result = self.call(*self.gdb_command(*lines))
        return result.stdout + result.stderr

    def ends(self, status):
        """Returns the rest of pmuemu's stdout and stderr."""
        printed = self.guest.stdout.read(), self.guest.stderr.read()
        self.assertEqual(self.guest.wait(), status, printed)
        return printed


class Programs(Debugging, CommandTest):
    def debug(self, *arguments, options=("--gdb",), compiler="cc", flags=()):
        self.program = self.compile("gdb/sum.c", "-g", "-O0", *flags, compiler=compiler)
        return self.start(PMUEMU, *STAT, *options, "--", self.program, *arguments)

    def test_breakpoints_steps_and_watchpoints_change_no_count_on_any_architecture(self):
        for target in ("x86_64", "aarch64", "sparc64", "powerpc"):
            with self.subTest(target):
                self.debug(compiler=f"{target}-linux-gnu-gcc",
                           flags=() if target == "x86_64" else ("-static",))
                session = self.gdb("break add if term == 5", "continue", "backtrace", "finish",
                                   "delete", "stepi 20", "next", "watch total", "continue",
                                   "delete", "continue")
                self.assertIn("add (term=5, weight=0.5)", session)
                self.assertRegex(session, r"#1 .* in main \(argc=1,")
                self.assertIn("Value returned is $1 = 2.5", session)
                self.assertRegex(session, "Old value = 15\nNew value = 21|"
                                          "Old value = 21\nNew value = 28")
                self.assertIn(f"exited with code 0{STATUS}", session)
                plain = self.pmuemu(*STAT, "--", self.program, status=STATUS)
                self.assertEqual(self.ends(STATUS), (plain.stdout, plain.stderr))

    def test_gdb_can_change_memory_and_call_a_function(self):
        self.debug()
        session = self.gdb("break main", "continue", "set total = 1000000", "print add(6, 1.5)")
        self.assertIn("$1 = 9", session)
        self.assertEqual(self.ends(STATUS)[0], f"{1000000 + 6 + 500500}\n")

    def test_a_crash_stops_where_it_happened(self):
        self.debug("crash")
        session = self.gdb("continue", "print total", "continue")
        self.assertRegex(session, r"received signal SIGSEGV.*\n.*main \(.*\n.*\(long\)argc = 0;")
        self.assertIn("$1 = 500500", session)
        self.assertIn("terminated with signal SIGSEGV", session)
        self.ends(128 + signal.SIGSEGV)

    def test_ctrl_c_stops_it_and_a_second_gdb_can_attach(self):
        self.debug("spin")
        with subprocess.Popen(self.gdb_command("continue"), stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True) as gdb:
            self.guest.stdout.readline()
            gdb.send_signal(signal.SIGINT)
            self.assertIn("received signal SIGINT", gdb.communicate(timeout=60)[0])
        self.assertIn("$1 = 500500", self.gdb("print total", "set released = 1"))
        self.ends(STATUS)

    def test_kill_ends_the_run_and_leaves_no_socket(self):
        address = self.debug("spin")
        self.gdb("kill")
        self.ends(128 + signal.SIGKILL)
        self.assertFalse(os.path.exists(address))

    def test_a_recording_is_kept_from_changes_and_its_replay_can_be_debugged(self):
        self.debug(options=("--gdb", "--save", "run.rec"), flags=("-static",))
        refused = self.call(*self.gdb_command("set total = 1"), status=1)
        self.assertIn("Cannot access memory", refused.stderr)
        self.ends(STATUS)
        self.start(PMUEMU, "replay", "--gdb", "run.rec")
        self.assertIn("$1 = 45", self.gdb(f"file {self.program}", "break add if term == 10",
                                          "continue", "print total"))
        self.ends(0)


class Threads(Debugging, CommandTest):
    """In guests/gdb/locals.c, thread n sets each variable to its first value plus n."""

    def debug(self, *arguments, options=(), compiler="cc", flags=()):
        self.program = self.compile("gdb/locals.c", "-g", "-pthread", *flags, compiler=compiler)
        self.start(PMUEMU, *STAT, "--gdb", *options, "--", self.program, *arguments)

    @staticmethod
    def show(*names):
        values = ", ".join(f"(int){name}" for name in names)
        return f'thread apply 1 2 3 -q printf "<{" ".join(["%d"] * len(names))}>\\n", {values}'

    def assert_shown(self, session, *firsts):
        self.assertEqual(re.findall(r"^<(.*)>$", session, re.M),
                         [" ".join(str(first + n) for first in firsts) for n in (1, 2, 3)], session)

    def test_each_thread_has_its_own_variables_on_every_architecture(self):
        for target in ("x86_64", "aarch64", "sparc64", "powerpc"):
            for link in ("-static", "-pie"):
                with self.subTest(target=target, link=link):
                    root = "/" if target == "x86_64" else f"/usr/{target}-linux-gnu"
                    self.debug(options=("--sysroot", root), compiler=f"{target}-linux-gnu-gcc",
                               flags=(link,))
                    self.advice[:0] = f"set sysroot {root}", f"file {self.program}"
                    self.assert_shown(self.gdb("break all_set", "continue",
                                               self.show("own", "errno"), "kill"), 100, 0)

    def test_a_library_from_dlopen_has_its_own_variables(self):
        for model in ("global-dynamic", "initial-exec"):
            with self.subTest(model):
                self.debug(self.compile("gdb/plugin.c", "-g", "-shared", "-fPIC",
                                        f"-ftls-model={model}"))
                self.assert_shown(self.gdb("break all_set", "continue", self.show("plugged"),
                                           "kill"), 200)

    def test_gcore_saves_the_heap_and_every_thread_and_changes_no_count(self):
        self.debug()
        self.gdb("break all_set", "continue", "gcore core", "continue")
        plain = self.pmuemu(*STAT, "--", self.program)
        self.assertEqual(self.ends(0), (plain.stdout, plain.stderr))
        read = self.call(*GDB, self.program, "core", "-ex", "print mapped", "-ex", "print heap",
                         "-ex", "thread apply all bt", "-ex", self.show("own", "errno"))
        self.assertNotIn("truncated", read.stderr)
        self.assertRegex(read.stdout, r'"in a mapping"\n.*"on the heap"')
        self.assertEqual(len(re.findall(r" work \(", read.stdout)), 2, read.stdout)
        self.assert_shown(read.stdout, 100, 0)

    def test_a_deadlock_stops_as_an_abort_and_gdb_can_fetch_files_through_pmuemu(self):
        self.debug(flags=("-DDEADLOCK",))
        self.advice.insert(0, "set sysroot target:")
        session = self.gdb("continue", "thread apply all bt", "info proc mappings",
                           f"remote get {self.program} copy")
        self.assertIn("received signal SIGABRT", session)
        self.assertEqual(len(re.findall(r"#.* work \(", session)), 2, session)
        self.assertIn("[stack]", session)
        self.assertEqual((self.folder / "copy").read_bytes(), self.program.read_bytes())
        self.ends(125)


class Sockets(Debugging, CommandTest):
    def test_only_the_owner_can_open_it_and_it_goes_away(self):
        address = self.start(PMUEMU, "stat", "--gdb", "true", umask=0)
        self.assertEqual(stat.filemode(os.stat(address).st_mode), "srw-------")
        self.gdb("continue")
        self.ends(0)
        self.assertFalse(os.path.exists(address))

    def test_a_port_is_on_the_loopback_address(self):
        self.assertRegex(self.start(PMUEMU, "stat", "--gdb-port", 0, "true"), r"^127\.0\.0\.1:\d+$")
        self.assertIn("exited normally", self.gdb("continue"))
        self.ends(0)

    def test_a_path_is_taken_over_only_from_a_dead_run(self):
        (self.folder / "notes").write_text("kept")
        self.start(PMUEMU, "stat", "--gdb-socket", "s", "true")
        for path in ("notes", "s"):
            refusal = self.pmuemu("stat", "--gdb-socket", path, "true", status=125).stderr
            self.assertIn(f'cannot listen for gdb on "{path}"', refusal)
        self.assertEqual((self.folder / "notes").read_text(), "kept")
        self.guest.kill()
        self.guest.wait()
        self.start(PMUEMU, "stat", "--gdb-socket", "s", "true")
        self.assertIn("exited normally", self.gdb("continue"))

    def test_malformed_packets_are_answered_and_the_run_goes_on(self):
        starts = ["m", "M", "P", "Z0,", "Z2,", "z0,", "z2,", "Hg", "qRcmd,", "qThreadExtraInfo,",
                  "qXfer:features:read:", "qXfer:auxv:read:", "g", "x", "Hgp", "qSymbol:",
                  "qGetTLSAddr:", "vFile:open:", "vFile:pread:", "vFile:close:"]
        pieces = ["", ",", ":", "=", "-1", "0", "f" * 20, "4000", "zz", "a" * 3000]
        chance = random.Random(1)
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect(self.start(PMUEMU, "stat", "--gdb", "--save", "run.rec", "true"))
            for _ in range(1000):
                packet = chance.choice(starts) + "".join(chance.choices(pieces, k=4))
                peer.sendall(f"${packet}#00$qAttached#00".encode())
                reply = b""
                while not reply.endswith(b"$1#31"):
                    reply += peer.recv(65536) or self.fail(packet)
        self.ends(0)


SCENARIO = """
cpu zen4
wrmsr PERF_CTL0 event=0xc0 usr os int en
wrmsr PERF_CTR0 0xfffffffffff0
asm
    mov $0xc0000301, %ecx
    mov $1, %eax
    xor %edx, %edx
    wrmsr
    mov $100, %ebx
1:  dec %ebx
    jnz 1b
end
expect reg rbx == 0
"""

VECTORS = """
cpu broadwell
asm
    fld1
    vpcmpeqd %ymm12, %ymm12, %ymm12
    vextracti128 $1, %ymm12, %xmm0
    vmovq %xmm0, %rbx
end
expect reg rbx == 42
"""


class Scenarios(Debugging, CommandTest):
    def test_monitor_commands(self):
        (self.folder / "a.pmu").write_text(SCENARIO)
        self.start(PMUEMU, "run", "--skid", 0, "--gdb", "a.pmu")
        session = self.gdb("monitor break wrmsr 0xc0000301", "monitor break pmi", "monitor lrb",
                           "continue", "x/i $pc", "continue", "monitor where", "monitor why 0",
                           "monitor msr PERF_CTL0", "monitor walk $rsp", "monitor core 1 pmu",
                           "continue")
        self.assertIn("did you mean lbr", session)
        self.assertRegex(session, r"core 0: wrmsr \w+ = 0x1 ")
        self.assertRegex(session, r"=> .*mov +\$0x64,%ebx")
        self.assertRegex(session, "PMI for status 0x1 ")
        # The counter starts 16 short of its wrap, and Zen 4's global control resets to on.
        self.assertIn("after 16 instructions", session)
        self.assertIn("First to fail: no further interrupt gets through", session)
        self.assertRegex(session, r"PERF_CTL0 \(0xc0010200\) on zen4 = 0x5300c0")
        self.assertRegex(session, r"PML4\[0\].*\n.*PDPT")
        self.assertIn("the cores are 0 to 0", session)
        self.ends(0)

    def test_ymm_registers_can_be_read_and_changed_and_x87_names_its_last_instruction(self):
        (self.folder / "a.pmu").write_text(VECTORS)
        self.start(PMUEMU, "run", "--gdb", "a.pmu")
        session = self.gdb("set $first = $pc", "stepi 2", "print $ymm12.v4_int64",
                           "print $fioff == (int)$first", "set $ymm12.v4_int64[2] = 42", "continue")
        self.assertIn("$1 = {-1, -1, -1, -1}\n$2 = 1", session)
        self.ends(0)

    def test_other_architectures_have_their_byte_order(self):
        for cpu, nop in (("cortex-a76", "1f 20 03 d5"), ("ultrasparc-iv+", "01 00 00 00"),
                         ("mpc885", "60 00 00 00")):
            with self.subTest(cpu):
                (self.folder / "a.pmu").write_text(f"cpu {cpu}\ncode {nop} {nop} {nop}\n")
                self.start(PMUEMU, "run", "--gdb", "a.pmu")
                self.assertRegex(self.gdb("stepi", "x/i $pc", "continue"), r"=> 0x\w+4:\s+nop")
                self.ends(0)


class Kernels(Debugging, LinuxTest):
    def test_a_stop_in_the_pmi_handler_on_four_cores_changes_nothing(self):
        program = self.guest("sampled")
        script = (f"perf stat -a -A -x, -e instructions,cycles taskset 4 {program}; "
                  "cat /proc/interrupts")
        arguments = ("--smp", 4, "--add", program, "--", "sh", "-ec", script)
        plain = self.linux(*arguments)
        self.start(*self.command("--gdb", *arguments), env=self.environment)
        session = self.gdb("break amd_pmu_v2_handle_irq if $_thread == 3", "continue",
                           "info threads", "monitor pmu", "monitor lbr", "stepi 50", "continue",
                           "delete", "monitor break pmi", "continue", "info symbol $pc",
                           "monitor delete", "continue")
        self.assertRegex(session, r"\* 3 .*core 2.* in amd_pmu_v2_handle_irq")
        self.assertRegex(session, r"  4 .*core 3")
        self.assertRegex(session, r"PERF_CTR\d.*overflow")
        self.assertRegex(session, r"15 +0x\w+ -> 0x")
        self.assertRegex(session, r"core \d: PMI for status 0x[0-9a-f]+ at")
        self.assertIn("asm_exc_nmi in section .text", session)
        self.assertIn("exited normally", session)
        self.assertEqual(self.ends(0), (plain.stdout, plain.stderr))


if __name__ == "__main__":
    unittest.main()
