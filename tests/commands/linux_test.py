"""`pmuemu linux` as a way to run a command: its streams, files, status and failures."""

import os
import pty
import random
import select
import signal
import subprocess
import termios
import time
import unittest

from linux_harness import LinuxTest

EXIT_OWN_FAILURE = 125

TROUBLE = """
#include <linux/module.h>

static int cause_trouble(const char *value, const struct kernel_param *unused)
{
    return WARN_ON(value[0] == 'w') ? 0 : *(volatile int *)8;
}

module_param_call(cause, cause_trouble, NULL, NULL, 0200);
MODULE_LICENSE("GPL");
"""


class RunningTest(LinuxTest):
    def start(self, *arguments, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **streams}
        process = subprocess.Popen(
            self.command(*arguments), cwd=self.folder, env=self.environment, **streams
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process


class Streams(RunningTest):
    def test_a_sysroot_takes_the_place_of_the_hosts_root(self):
        (self.folder / "root/etc").mkdir(parents=True)
        (self.folder / "root/etc/hostname").write_text("own\n")
        (self.folder / "data").write_text("added\n")
        (self.folder / "hidden").touch()
        result = self.shell("cat /etc/hostname data; ls; perf --version > /etc/hostname",
                            "--sysroot", "root", "--add", "data", "--out", "out")
        self.assertEqual(result.stdout.split(), ["own", "added", "data"])
        self.assertIn("perf version", (self.folder / "out/outside/etc/hostname").read_text())
        self.assertEqual((self.folder / "root/etc/hostname").read_text(), "own\n")

    def test_binary_data_passes_both_ways_and_streams_stay_apart(self):
        data = random.Random(1).randbytes(300_000)
        result = self.shell("cat; printf 'a\\r\\n\\0' >&2; exit 7", input=data, text=False,
                            status=7)
        self.assertEqual(result.stdout, data)
        self.assertEqual(result.stderr, b"a\r\n\0")

    def test_merged_streams_keep_their_order(self):
        process = self.start("--", "sh", "-c", "echo 1; echo 2 >&2; echo 3",
                             stderr=subprocess.STDOUT)
        self.assertEqual(process.stdout.read(), b"1\n2\n3\n")

    def test_perf_sees_no_pipe_unless_stdout_is_named(self):
        for mode in ([], ["--isolated"]):
            self.shell("test ! -p /proc/$$/fd/0; test ! -p /proc/self/fd/$((0 + 1))", *mode)
            self.assertEqual(self.shell("echo named > /dev/stdout", *mode).stdout, "named\n")

    def test_the_writers_timing_does_not_show(self):
        outputs = []
        for pause in (0, 0.3):
            process = self.start("--", "sh", "-c", "cat; cat /proc/self/schedstat /proc/schedstat")
            for piece in (b"one\n", b"two\n"):
                time.sleep(pause)
                os.write(process.stdin.fileno(), piece)
            outputs.append(process.communicate()[0])
        self.assertTrue(outputs[0].startswith(b"one\ntwo\n"))
        self.assertEqual(outputs[0], outputs[1])

    def test_input_that_nobody_reads_is_not_waited_for(self):
        self.assertEqual(self.start("--", "sleep", "2").wait(600), 0)

    def test_input_reaches_a_program_that_polls_for_it(self):
        result = self.linux("--", "busybox", "sh", "-c", "read -t 5 x; echo $x", input="polled\n")
        self.assertEqual(result.stdout, "polled\n")

    def test_a_closed_stdout_gives_the_command_sigpipe(self):
        process = self.start("--", "yes")
        self.assertEqual(process.stdout.read(2), b"y\n")
        process.stdout.close()
        self.assertEqual(process.wait(600), 128 + signal.SIGPIPE)

    def test_a_shell_on_a_terminal_is_interactive(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        termios.tcsetwinsize(ours, (31, 91))
        modes = termios.tcgetattr(theirs)
        process = subprocess.Popen(
            ["setsid", "--ctty", "--wait", *self.command("--", "sh")],
            stdin=theirs, stdout=theirs, stderr=theirs, env=self.environment, cwd=self.folder,
        )
        self.addCleanup(process.kill)

        def answer(keys, expected):
            os.write(ours, keys)
            seen = b""
            while expected not in seen:
                self.assertTrue(select.select([ours], [], [], 600)[0], seen)
                seen += os.read(ours, 4096)

        answer(b"", b"# ")
        answer(b"stty size\n", b"31 91\r\n")
        answer(b"sh -c 'echo $((6 * 7)); exec sleep 1000'\n", b"42\r\n")
        answer(b"\x03", b"# ")
        os.write(ours, b"exit 3\n")
        self.assertEqual(process.wait(600), 3)
        self.assertEqual(termios.tcgetattr(theirs), modes)


class Endings(RunningTest):
    def test_statuses_are_a_shells(self):
        self.shell("kill -SEGV $$", status=128 + signal.SIGSEGV)
        self.assertIn("no-such", self.linux("--", "no-such", status=127).stderr)
        (self.folder / "text").write_text("not executable")
        self.linux("--", "./text", status=126)
        self.assertIn("./text: --add",
                      self.linux("--isolated", "--", "cat", "./text", status=1).stderr)

    def test_a_signal_reaches_the_command(self):
        process = self.start("--", "sh", "-c", "trap 'exit 9' INT; echo ready; while :; do :; done")
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(600), 9)

    def test_a_timeout_fails_the_run_and_keeps_its_files(self):
        self.linux("--", "true")
        result = self.shell("echo kept > file; while :; do :; done", "--timeout", "3",
                            "--out", "out", status=EXIT_OWN_FAILURE)
        self.assertIn("timed out after 3 seconds", result.stderr)
        self.assertEqual((self.folder / "out" / "file").read_text(), "kept\n")

    def test_a_panic_is_shown_after_the_last_output(self):
        result = self.shell("echo last; echo c > /proc/sysrq-trigger", status=EXIT_OWN_FAILURE)
        self.assertEqual(result.stdout, "last\n")
        self.assertIn("Kernel panic - not syncing: sysrq triggered crash", result.stderr)
        self.assertIn("sysrq_handle_crash", result.stderr)

    def test_a_warning_or_an_oops_is_shown_and_fails_the_run(self):
        self.build_module("trouble", TROUBLE)
        for value, then, shown in (("warn", "", "WARNING: CPU"),
                                   ("oops", "sleep 9999999", "Oops: ")):
            result = self.shell(f"(echo {value} > /sys/module/trouble/parameters/cause) || :;"
                                f"touch {value}; {then}", "--module", "trouble.ko", "--out", "out",
                                status=EXIT_OWN_FAILURE)
            self.assertRegex(result.stderr, f"(?s){shown}.*cause_trouble")
            self.assertTrue((self.folder / "out" / value).exists())

    def test_the_log_stays_away_unless_asked_for(self):
        script = "echo 'WARNING: only a program says so' > /dev/kmsg"
        self.assertEqual(self.shell(script).stderr, "")
        verbose = self.shell(script, "--verbose")
        self.assertEqual(verbose.stdout, "")
        self.assertRegex(verbose.stderr, r"(?s)Linux version 6\.12.*only a program says so")

    def test_powering_off_is_no_success(self):
        self.assertIn("powered off", self.shell("poweroff -f", status=EXIT_OWN_FAILURE).stderr)

    def test_mistakes_are_named_before_any_boot(self):
        (self.folder / "crlf").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
        (self.folder / "junk.ko").write_text("junk")
        with open(self.folder / "huge", "wb") as huge:
            huge.truncate(1 << 30)
        for arguments, cause in [
            (["--add", "absent"], "absent: No such file"),
            (["--isolated", "--add", "/dev/null"], "only ordinary files"),
            (["--isolated", "--add", "huge"], "raise --memory"),
            (["--isolated", "--add", "absent"], "absent: No such file"),
            (["--add", "/dev/null"], "its own /dev"),
            (["--rw", "absent"], "absent: No such file"),
            (["--rw", "huge"], "Not a directory"),
            (["--rw", "/proc/sys"], "its own /dev, /proc"),
            (["--rw", ".", "--isolated"], "leave out --rw or --isolated"),
            (["--module", "cpuidd"], "did you mean cpuid"),
            (["--module", "junk.ko"], "not a kernel module"),
            (["--kernel", "junk.ko"], "not a Linux kernel"),
            (["--kernel", "."], "no vmlinux"),
            (["--kernel", "5.4"], "pmuemu kernels fetch 5.4"),
            (["--out", "junk.ko/out"], "Not a directory"),
            (["--smp", "9"], "8"),
            (["--timeout", "soon"], "such as 30"),
            (["./crlf"], "CRLF"),
        ]:
            with self.subTest(arguments):
                result = self.linux(*arguments, "--", "true", status=EXIT_OWN_FAILURE)
                self.assertIn(cause, result.stderr)


class Contents(LinuxTest):
    def test_the_guest_is_furnished_and_starts_in_an_empty_folder(self):
        for mode in ([], ["--isolated"]):
            result = self.shell("ls -A; cut -d' ' -f2,3 /proc/mounts; ls -d /tmp /dev/cpu/0/msr", *mode)
            lines = result.stdout.splitlines()
            self.assertTrue(lines[0].startswith("/"))
            self.assertIn("/", [line.split()[0] for line in lines])
            for line in ("/proc proc", "/sys sysfs", "/dev devtmpfs", "/dev/pts devpts", "/tmp",
                         "/sys/kernel/tracing tracefs", "/sys/kernel/debug debugfs",
                         "/sys/fs/bpf bpf"):
                self.assertIn(line, lines)
            self.assertEqual((result.stderr, list(self.folder.iterdir())), ("", []))

    def test_few_variables_are_inherited(self):
        self.environment.update(SECRET="1", WANTED="2", LC_TIME="C")
        result = self.linux("--env", "WANTED", "--env", "HOME=/root", "--isolated", "--", "env")
        self.assertEqual(result.stdout.split(),
                         ["HOME=/root", "LC_TIME=C", "WANTED=2", "PATH=/usr/bin:/bin"])

    def test_a_script_brings_its_interpreter_and_a_program_its_libraries(self):
        (self.folder / "lib").mkdir()
        (self.folder / "lib.c").write_text("int answer(void) { return 42; }")
        (self.folder / "main.c").write_text("int answer(void); int main(void) { return answer(); }")
        self.call("cc", "-shared", "-o", "lib/libanswer.so", "lib.c")
        self.call("cc", "-o", "real", "main.c", "-Llib", "-lanswer", "-Wl,-rpath,$ORIGIN/lib")
        (self.folder / "link").symlink_to("real")
        script = self.folder / "a script"
        script.write_text("#!/usr/bin/env bash\necho ${BASH_VERSION:+bash}; ./link\n")
        script.chmod(0o755)
        result = self.linux("--isolated", "--add", "link", "--", script, status=42)
        self.assertEqual(result.stdout, "bash\n")
        self.assertFalse((self.folder / "pmuemu-out").exists())

    def test_a_folder_goes_in_and_comes_back_whole(self):
        tree = self.folder / "tree"
        (tree / "empty").mkdir(parents=True)
        (tree / "data").write_bytes(random.Random(2).randbytes((3 << 20) + 5))
        (tree / "nothing").touch(0o755)
        (tree / "link").symlink_to("data")
        for mode, out in (([], "pmuemu-out"), (["--isolated"], "pmuemu-out.1")):
            result = self.shell("cp -a tree copy; truncate -s 1024G sparse", "--add", tree, *mode)
            self.assertIn(out, result.stderr)
            self.assertEqual(sorted(os.listdir(self.folder / out)), ["copy", "sparse"])
            self.call("diff", "-r", "--no-dereference", tree, f"{out}/copy")
            self.assertTrue(os.access(self.folder / out / "copy/nothing", os.X_OK))
            self.assertEqual((self.folder / out / "sparse").stat().st_size, 1 << 40)

    def test_results_replace_nothing_and_follow_no_link(self):
        outside, out = self.folder / "outside", self.folder / "out"
        outside.mkdir()
        out.mkdir()
        (out / "file").write_text("old")
        (out / "folder").symlink_to(outside)
        (out / "dangling").symlink_to(outside / "new")
        result = self.shell("echo new | tee file dangling; mkdir folder; touch folder/x;"
                            "mkfifo fifo; touch setuid; chmod 4755 setuid", "--out", out)
        self.assertEqual(list(outside.iterdir()), [])
        self.assertEqual((out / "file").read_text(), "old")
        self.assertEqual((out / "file.1").read_text(), "new\n")
        self.assertTrue((out / "folder.1" / "x").exists())
        self.assertEqual((out / "setuid").stat().st_mode & 0o7000, 0)
        self.assertIn("file.1", result.stderr)
        self.assertIn("fifo stays behind", result.stderr)

    def test_a_module_comes_with_those_it_needs_and_its_parameters(self):
        result = self.shell("cut -d' ' -f1 /proc/modules; ls /dev/loop2", "--module", "crc8",
                            "--module", "uio-pci-generic", "--module", "loop max_loop=3")
        self.assertLessEqual({"crc8", "uio", "uio_pci_generic"}, set(result.stdout.split()))

    def test_an_added_program_replaces_an_applet(self):
        result = self.shell("sha1sum --version", "--isolated", "--add", "/usr/bin/sha1sum")
        self.assertIn("coreutils", result.stdout)


if __name__ == "__main__":
    unittest.main()
