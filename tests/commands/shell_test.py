"""`pmuemu shell`, through a pseudo-terminal and through a pipe."""

import fcntl
import os
import pty
import re
import select
import subprocess
import termios
import unittest

from harness import PMUEMU, CommandTest

UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"


class Terminal(CommandTest):
    def start(self):
        self.master, slave = pty.openpty()
        self.addCleanup(os.close, self.master)
        self.shell = subprocess.Popen(
            [PMUEMU, "shell"],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**os.environ, "TERM": "xterm", "HOME": self.folder, "XDG_STATE_HOME": self.folder},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self.addCleanup(self.shell.wait)
        self.addCleanup(self.shell.kill)
        os.close(slave)
        self.type("", "pmu> ")

    def type(self, keys, pattern=r"\npmu> "):
        """Returns what the shell shows, once `pattern` is in it."""
        os.write(self.master, keys.encode())
        shown = ""
        while not re.search(pattern, shown, re.DOTALL):
            ready, _, _ = select.select([self.master], [], [], 60)
            self.assertTrue(ready, f"waited for {pattern!r}, and saw {shown!r}")
            shown += os.read(self.master, 4096).decode()
        return shown

    def leave(self):
        self.type("quit\n", "quit")
        self.assertEqual(self.shell.wait(60), 0)

    def test_it_says_what_changed_and_outlives_mistakes(self):
        self.start()
        self.assertIn("PERF_CTL0 is now 0x4300c0", self.type("wrmsr 0xc0010200 0x4300c0\n"))
        self.assertIn("did you mean expect?", self.type("expcet 1\n"))
        self.assertIn("#GP", self.type("rdmsr 0x38d\n"))
        self.assertIn("#UD", self.type("code 0f 0b\n"))
        self.type("asm\n", r"\.\.\.> ")
        self.type("mvo\n", r"\.\.\.> ")
        self.assertIn("no such instruction", self.type("end\n"))
        shown = self.type("code ff c1 ff c1\n")
        for change in ("2 instructions retired", "rcx is now 2", "PERF_CTR0 is now 2"):
            self.assertIn(change, shown)
        self.leave()

    def test_it_completes_statements_registers_fields_and_events(self):
        self.start()
        shown = self.type("wrm\t perf_ctl\t\t", "PERF_CTL5")
        self.assertIn("PERF_CTL3", shown)
        shown = self.type("1 event=ex_ret_ins\t us\t en\n", "is now.*\npmu> ")
        self.assertIn("PERF_CTL1 is now 0x4100c0", shown)
        self.type("count L1-dcache-load-m\t\n")
        self.assertIn("L1-dcache-load-misses = 0", self.type("print event L1\t\n"))
        self.assertIn("PERF_CTL1.usr = 1", self.type("print msr PERF_CTL1.us\t\n"))
        self.leave()

    def test_ctrl_c_stops_running_code_or_drops_a_line(self):
        self.start()
        self.type("limit 1<<60\n")
        self.type("repeat 1\n", r"\.\.\.> ")
        self.type("print 6*7\n", r"\.\.\.> ")
        self.type("code eb fe\n", r"\.\.\.> ")
        self.type("end\n", "42")
        self.assertIn("interrupted", self.type(CTRL_C))
        self.type("nonsense", "nonsense")
        # As a signal, it would be lost if it came just before the shell's next read.
        self.assertEqual(termios.tcgetattr(self.master)[-1][termios.VINTR], b"\0")
        self.type(CTRL_C)
        self.assertIn("1+1 = 2", self.type("print 1+1\n"))
        os.write(self.master, CTRL_D.encode())
        self.assertEqual(self.shell.wait(60), 0)

    def test_the_history_outlasts_a_session(self):
        self.start()
        self.type("print 40+2\n")
        self.leave()
        self.start()
        self.assertIn("40+2 = 42", self.type(UP + UP + "\n"))
        self.leave()


class Pipe(CommandTest):
    def test_it_goes_on_after_a_mistake_and_exits_as_run_would(self):
        result = self.pmuemu("shell", input="nonsense\ncpu broadwell\nrdmsr 0x38f\n", status=2)
        self.assertIn("shell:1: ", result.stderr)
        self.assertIn("0x38f = 0xf ", result.stdout)
        self.pmuemu("shell", input="expect 1 == 2\n", status=1)
        self.assertIn("wrmsr REGISTER", self.pmuemu("shell", input="help\n").stdout)

    def test_an_instruction_by_itself_is_pointed_to_asm(self):
        for cpu, line in [("zen4", "mov $1, %eax"), ("zen4", "nop"), ("zen4", "ADD rax, 1"),
                          ("zen4", "rep movsb"), ("cortex-a76", "ldr x0, [x1]"),
                          ("mpc885", "li r3, 1"), ("ultrasparc-iv+", "sethi 1, %g1")]:
            with self.subTest(line=line):
                errors = self.pmuemu("shell", input=f"cpu {cpu}\n{line}\n", status=2).stderr
                self.assertRegex(errors, rf'^shell:2: "{line.split()[0]}" is an instruction.*`asm`.*\n$')
                errors = self.pmuemu("shell", input=f"cpu {cpu}\nprnt 1\n", status=2).stderr
                self.assertIn("did you mean print?", errors)


if __name__ == "__main__":
    unittest.main()
