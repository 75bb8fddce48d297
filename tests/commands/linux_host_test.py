"""The host's tree in the guest: its tools work, changes come back, and only --rw reaches it."""

import os
import pathlib
import shutil
import signal
import socket
import stat
import subprocess
import time
import unittest

from linux_harness import HIDE_KERNEL, KERNELS, QUICKLY, LinuxTest, counts

EXIT_OWN_FAILURE = 125

MAKEFILE = "answer: answer.c\n\t$(CC) -o $@ $<\n"
SCRIPT = """#!/usr/bin/env bash
set -e
words=$(mktemp)
trap 'rm "$words"' EXIT
python3 -S -c 'print(*(f"v1.{n * n}" for n in range(12, 0, -1)), sep="\\n")' > "$words"
sort --version-sort "$words" | awk -F. '{ sum += $2; print NR, $0, sum }' | tee report
awk -W version 2>&1 | head -1
sort --version | head -1
echo through a name > /dev/stdout
"""
# Each line tries to change `victim`, beside the writable folder that it starts in.
ESCAPES = """
echo 1 > ../victim/file
echo 2 > ../victim/new
ln -s ../victim up; echo 3 > up/file
ln -s "$PWD/../victim" absolute; echo 4 >> absolute/file; chmod 777 absolute/file
echo 5 > old-link/file; touch -d 2001-01-01 old-link/file
ln ../victim/linked hard; echo 6 >> hard
mv ../victim/moved .; echo 7 >> moved
echo 8 > mine; mv mine ../victim/linked
mkdir folder; exec 3< folder; mv folder gone; ln -s ../victim folder; echo 9 > /dev/fd/3/file
mv ../rw ../victim/rw; mv ../victim ../elsewhere
rm -rf ../elsewhere
touch setuid; chmod 4755 setuid; mknod device c 1 3
echo tried; while :; do echo again >> busy; echo again >> ../busy; done
"""
# Ubuntu's, in short.
WRAPPER = """#!/bin/sh
this="{tools}/$(uname -r)/perf"
[ -f "$this" ] && exec "$this" "$@"
echo "WARNING: perf not found for kernel" >&2
exit 2
"""


def state(folder):
    """All that can be seen of the files below a folder."""
    def describe(path):
        info = path.lstat()
        contents = path.read_bytes() if stat.S_ISREG(info.st_mode) else None
        return info.st_mode, info.st_ino, info.st_nlink, info.st_ctime_ns, contents
    return {path: describe(path) for path in folder.rglob("*")}


class HostTest(LinuxTest):
    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    def returned(self, out="out"):
        top = self.folder / out
        return {str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir()}


class Tools(HostTest):
    def test_make_compiles_in_the_layer_and_once_with_rw(self):
        self.write("project/Makefile", MAKEFILE)
        source = self.write("project/answer.c", "int main(void) { return 42; }")
        os.utime(source, (time.time() + 1e9,) * 2)
        before = state(self.folder / "project")
        result = self.shell("make -C project; make -C project", "--out", "out")
        self.assertEqual((result.stdout.count("cc -o"), result.stderr), (1, ""))
        self.assertEqual(state(self.folder / "project"), before)
        self.assertEqual(self.returned(), {"project/answer"})
        self.call("out/project/answer", status=42)

        source.touch()
        make = ("--rw", "project", "--", "make", "-sC", "project")
        self.assertEqual(self.linux(*make).stderr, "")
        self.call("project/answer", status=42)
        made = state(self.folder / "project")
        self.assertEqual(self.linux(*make).stderr, "")
        self.assertEqual(state(self.folder / "project"), made)
        self.call("make", "-qC", "project")

    def test_a_script_gives_its_native_output(self):
        self.write("script", SCRIPT, 0o755)
        result = self.linux("--out", "out", "--", "./script")
        self.assertFalse((self.folder / "report").exists())
        self.assertEqual(result.stdout, self.call("./script", env=self.environment).stdout)
        self.assertEqual(self.returned(), {"report"})
        self.assertEqual(self.read("out/report"), self.read("report"))

    def test_perf_records_to_its_file_and_annotates(self):
        self.guest("calls")
        result = self.shell(f"echo first > /dev/stdout; {HIDE_KERNEL}"
                            f"perf record {QUICKLY} -e cycles:u ./calls;"
                            "perf annotate --stdio -s leaf", "--out", "out")
        self.assertRegex(result.stdout, r"(?s)^first\n.*<leaf>:.* [1-9]\d*\.\d\d +: +[0-9a-f]+: +\w")
        self.assertEqual((self.folder / "out/perf.data").read_bytes()[:8], b"PERFILE2")

    def test_the_library_path_chooses_the_library(self):
        self.write("main.c", "int answer(void); int main(void) { return answer(); }")
        for folder, answer in (("usual", 1), (".", 2)):
            source = self.write(f"{folder}/lib.c", f"int answer(void) {{ return {answer}; }}")
            self.call("cc", "-shared", "-o", f"{folder}/libanswer.so", source)
        self.call("cc", "-o", "prog", "main.c", "-L.", "-lanswer",
                  f"-Wl,--enable-new-dtags,-rpath,{self.folder}/usual")
        self.linux("--", "./prog", status=1)
        self.environment["LD_LIBRARY_PATH"] = "."
        for mode in ([], ["--isolated"]):
            self.linux(*mode, "--", "./prog", status=2)

    def test_busybox_comes_last_and_modprobe_finds_the_guests_modules(self):
        result = self.shell("echo $PATH; PATH=${PATH##*:} seq 2; modprobe uio_pci_generic;"
                            "ls -d /sys/module/uio; cat /proc/sys/kernel/perf_event_paranoid")
        self.assertEqual(result.stdout.split(),
                         ["/usr/bin:/bin:/run/pmuemu/bin", "1", "2", "/sys/module/uio", "-1"])

    def test_the_real_perf_runs_in_place_of_a_wrapper(self):
        tools = self.folder / "lib" / "linux-tools"
        (tools / "5.15.0-1-generic").mkdir(parents=True)
        (tools / "5.15.0-1-generic" / "perf").symlink_to(shutil.which("perf", path="/usr/bin"))
        self.write("bin/perf", WRAPPER.format(tools=tools), 0o755)
        version = self.call("/usr/bin/perf", "version").stdout
        self.environment["PATH"] = f"{self.folder}/bin:/usr/bin:/bin"
        for mode in ([], ["--isolated"]):
            self.assertEqual(self.linux(*mode, "--", "perf", "version").stdout, version)
            self.assertEqual(self.shell("perf version", *mode).stdout, version)

    def test_a_file_that_a_script_names_is_read_before_the_counts_start(self):
        # A reader sleeps for what the host has yet to send, so its switches tell.
        self.write("data", "x" * (16 << 20))
        named, unnamed = (
            counts(self.shell(f"perf stat -x, -e cs cat {name}>/dev/null").stderr)["cs"]
            for name in ("data", "dat?"))
        self.assertLess(4 * named, unnamed)

    def test_counts_repeat_cold_or_restored(self):
        self.write("repo/file", "text")
        self.call("sh", "-ec", "cd repo; git init -q; git add file; touch other")
        script = ("cd repo; count='perf stat -x, -e instructions,cycles,cache-misses';"
                  "$count sh -c \"python3 -S -c 'print(hash(str(1)))';"
                  "perl -e 'print keys %{{a..z}}'; git status --short\"")
        first, second = (self.shell(script, "--out", self.folder / out, *options)
                         for out, options in (("1", ["--no-cache"]), ("2", [])))
        self.assertIn("A  file\n?? other\n", first.stdout)
        self.assertGreater(counts(first.stderr)["instructions"], 10**7)
        self.assertEqual((first.stdout, first.stderr), (second.stdout, second.stderr))


class Changes(HostTest):
    def test_what_is_written_anywhere_comes_back(self):
        self.write("work/counts.txt", "stale")
        self.write("work/notes", "notes")
        self.write("up.txt", "up\n")
        self.write("home/.cache/old", "")
        self.environment["HOME"] = str(self.folder / "home")
        before = {name: state(self.folder / name) for name in ("work", "home")}
        script = ("perf stat -o counts.txt true; cat ../up.txt; gzip -k notes; echo up >> ../up.txt;"
                  "touch /tmp/pmuemu-test /dev/shm/kept ~/seen; mkdir ~/.debug; ln notes ~/.debug")
        for out, mode in (("host", []), ("isolated", ["--isolated"])):
            result = self.shell(script, *mode, "--add", ".", "--add", "../up.txt", "--out",
                                f"../{out}", cwd=self.folder / "work")
            outside = f"outside{self.folder}"
            self.assertEqual(result.stdout, "up\n")
            self.assertEqual(self.returned(out),
                             {"counts.txt", "notes.gz", f"{outside}/up.txt", f"{outside}/home/seen",
                              "outside/tmp/pmuemu-test", "outside/dev/shm/kept"})
            self.assertIn("Performance counter stats", self.read(f"{out}/counts.txt"))
            self.assertEqual(self.read(f"{out}/{outside}/up.txt"), "up\nup\n")
        self.assertEqual({name: state(self.folder / name) for name in before}, before)
        self.assertEqual(self.read("up.txt"), "up\n")

    def test_files_behave_as_on_the_host(self):
        self.write("native/old", "old contents\n")
        shutil.copytree(self.folder / "native", self.folder / "guest")
        script = """
            mkdir many; (cd many; touch $(seq -f '%0200g' 40); ls | md5sum); rm -r many
            exec 3< old; rm old; cat <&3
            head -c 700000 /usr/bin/bash > big; truncate -s 600001 big; fallocate -l 700000 big; cksum big
            ln big same; ln -s same link; chmod 640 link; touch -d @1000000000.5 big
            stat -L -c '%h %a %s %.9Y' link; mv same other; readlink link; ls -A
            mkfifo pipe; echo piped > pipe & cat pipe; rm pipe; flock big echo locked
            mkdir -p a/b; rmdir a || echo full; cat big other | wc -c; cp big /dev/stdout | wc -c
            cat /etc/passwd"""
        native = self.call("sh", "-ec", script, cwd=self.folder / "native", env=self.environment)
        for options in (["--out", "../out"], ["--rw", "."]):
            result = self.shell(script, *options, cwd=self.folder / "guest")
            self.assertEqual(result.stdout, native.stdout)
        for folder in ("out", "guest"):
            self.call("diff", "-r", "--no-dereference", "native", folder)

    def test_a_mapped_page_comes_back_though_its_writer_lives_on(self):
        self.write("file", "AAAA")
        self.linux("--out", "out", "--", self.guest("mapper"), "file")
        self.assertEqual((self.read("file"), self.read("out/file")), ("AAAA", "BAAA"))

    def test_files_come_back_after_a_panic_and_outlive_killing_everything(self):
        self.shell("sleep 9 & kill -9 -1; echo kept > file; echo c > /proc/sysrq-trigger",
                   "--out", "out", status=EXIT_OWN_FAILURE)
        self.assertEqual(self.read("out/file"), "kept\n")

    def test_files_come_back_when_the_host_has_no_descriptors_for_more(self):
        command = self.command("--out", "out", "--", "sh", "-c",
                               "mkdir -p a/b; n=0; while true > a/b/$n; do n=$((n + 1)); done; echo $n")
        result = self.call("prlimit", "--nofile=100", *command, env=self.environment)
        self.assertIn("Too many open files", result.stderr)
        self.assertGreater(int(result.stdout), 0)
        self.assertEqual(len(self.returned()), int(result.stdout))

    def test_the_date_is_fixed_unless_writes_go_through(self):
        self.assertEqual(self.linux("--", "date", "-u", "+%F").stdout, "2035-01-01\n")
        before = time.time()
        date = float(self.linux("--rw", ".", "--", "date", "+%s.%N").stdout)
        self.assertTrue(before <= date <= time.time(), date)

    def test_the_hosts_shared_memory_shows_only_when_it_is_named(self):
        folder = pathlib.Path(self.call("mktemp", "-d", "-p", "/dev/shm").stdout.strip())
        self.addCleanup(shutil.rmtree, folder)
        (folder / "file").write_text("shared")
        self.linux("--", "test", "!", "-e", folder)
        self.assertEqual(self.linux("--", "cat", "file", cwd=folder).stdout, "shared")


class Containment(HostTest):
    def test_nothing_outside_rw_changes_even_if_pmuemu_is_killed(self):
        for name in ("file", "linked", "moved"):
            self.write(f"victim/{name}", name)
        rw, temporary = self.folder / "rw", self.folder / "temporary"
        rw.mkdir()
        temporary.mkdir()
        (rw / "old-link").symlink_to(self.folder / "victim")

        def outside():
            return {path: facts for path, facts in state(self.folder).items()
                    if rw != path and rw not in path.parents}

        before = outside()
        with subprocess.Popen(self.command("--rw", ".", "--", "sh", "-c", ESCAPES), cwd=rw,
                              env={**self.environment, "TMPDIR": temporary}, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as process:
            said = process.stdout.readline()
            time.sleep(0.3)
            process.kill()
        self.assertEqual(said, "tried\n")
        self.assertEqual(outside(), before)
        self.assertEqual((self.read("rw/moved"), self.read("rw/gone/file")), ("moved7\n", "9\n"))
        self.assertEqual((rw / "setuid").stat().st_mode & 0o7777, 0o755)
        self.assertFalse((rw / "device").exists())

    def test_the_hosts_devices_sockets_and_kernel_do_not_show(self):
        os.mkfifo(self.folder / "pipe")
        self.enterContext(socket.socket(socket.AF_UNIX)).bind(str(self.folder / "socket"))
        result = self.shell("ls; mkdir under; mount --bind / under; cd under;"
                            "find proc sys dev/null dev/zero 2>&- || :; cd ..; umount under;"
                            "rmdir under")
        self.assertEqual(result.stdout.split(), ["proc", "sys"])


class Explanations(HostTest):
    def test_an_illegal_instruction_is_named(self):
        self.write("trap.c", "int main(void) { __builtin_trap(); }")
        self.call("cc", "-o", "trap", "trap.c")
        result = self.linux("--", "./trap", status=128 + signal.SIGILL)
        self.assertIn("pmuemu: trap died of an illegal instruction", result.stderr)
        self.assertIn("trap died of an illegal", self.shell("./trap || :").stderr)

    def test_a_lack_of_memory_is_named(self):
        # The kernel sets huge pages aside without touching them, which is quick.
        result = self.shell("echo 450 > /proc/sys/vm/nr_hugepages;"
                            "exec dd if=/dev/zero of=/dev/null bs=200M count=1",
                            status=128 + signal.SIGKILL)
        self.assertIn("ran out of its 1024 MiB of memory and killed dd: raise --memory",
                      result.stderr)

    def test_a_kernel_with_neither_modules_nor_fuse_is_explained(self):
        """Debian's 6.1 has FUSE as a module."""
        (image,) = (KERNELS / "6.1" / "boot").glob("vmlinuz-*")
        shutil.copy(image, self.folder / "image")
        self.environment["XDG_CACHE_HOME"] = str(self.folder)
        result = self.linux("--kernel", "image", "--", "true", status=EXIT_OWN_FAILURE)
        self.assertRegex(result.stderr, "(?s)found no modules for Linux 6.1.*CONFIG_FUSE_FS.*--isolated")


if __name__ == "__main__":
    unittest.main()
