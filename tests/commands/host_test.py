"""A program under stat is told the truth about the host, or else is kept from changing it."""

import os
import shutil
import stat
import struct
import subprocess
import time
import unittest

from harness import PMUEMU
from stat_harness import HERMETIC, StatTest

PYTHON = "/usr/bin/python3", "-S", "-c"
GIT = "git", "-c", "core.preloadindex=false", "-c", "user.name=a", "-c", "user.email=a@example.com"


def tree(folder):
    """Each file's contents or target, and its mode and time."""
    return {path: (os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
                   path.lstat().st_mode, path.lstat().st_mtime_ns) for path in folder.rglob("*")}


class HostTest(StatTest):
    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def make_repository(self):
        self.write("sub/file", "text\n")
        for command in ("init",), ("add", "."), ("commit", "-m", "first"):
            self.call(*GIT, *command)


class Truth(HostTest):
    def test_the_date_is_the_hosts(self):
        fresh, old = self.write("logs/fresh", ""), self.write("logs/old", "")
        os.utime(old, (0, 0))
        self.stat("find", "logs", "-type", "f", "-mtime", "+30", "-delete")
        self.assertEqual((fresh.exists(), old.exists()), (True, False))
        before = int(time.time())
        self.assertTrue(before <= int(self.stat("date", "+%s").stdout) <= time.time())

    def test_inodes_devices_and_times_are_the_hosts(self):
        self.make_repository()
        self.assertEqual(self.stat(*GIT, "diff-files").stdout, "")
        os.utime(self.folder / "sub/file", (1, 2))
        for command in ("stat", "-c", "%d %i %o %b %x %y %z", "sub/file"), ("ls", "-i", "sub"), \
                ("stat", "-f", "-c", "%t %b %i", "."), ("uname", "-n"):
            self.assertEqual(self.stat(*command).stdout, self.call(*command).stdout)

    def test_the_library_is_the_one_that_the_variables_choose(self):
        self.write("main.c", "int which(void); int main(void) { return which(); }")
        for folder, number in ("usual", 1), (".", 2):
            self.write(f"{folder}/which.c", f"int which(void) {{ return {number}; }}")
            self.call("cc", "-shared", "-o", f"{folder}/libwhich.so", f"{folder}/which.c")
        self.call("cc", "main.c", "-Lusual", "-lwhich", f"-Wl,-rpath,{self.folder}/usual,--enable-new-dtags")
        for flags in (), HERMETIC, ("--save", "rec"):
            self.stat("./a.out", flags=flags, env={**os.environ, "LD_LIBRARY_PATH": "."}, status=2)

    def test_random_numbers_are_new_each_time(self):
        for command in ("od", "-N16", "/dev/urandom"), ("shuf", "-i", "1-99"), ("cat", "/proc/sys/kernel/random/uuid"):
            self.assertNotEqual(self.stat(*command).stdout, self.stat(*command).stdout)
            self.assertEqual(self.stat(*command, flags=HERMETIC).stdout, self.stat(*command, flags=HERMETIC).stdout)

    def test_an_edited_file_keeps_its_acl(self):
        owner, user, group, mask, other, nobody = 1, 2, 4, 0x10, 0x20, 0xffffffff
        entries = (owner, 6, nobody), (user, 6, 1234), (group, 0, nobody), (mask, 6, nobody), (other, 0, nobody)
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
        path = self.write("file", "old\n")
        os.setxattr(path, "system.posix_acl_access", acl)
        self.stat("sed", "-i", "s/old/new/", "file")
        self.assertEqual((path.read_text(), os.getxattr(path, "system.posix_acl_access")), ("new\n", acl))

    def test_a_file_is_not_appended_to_itself_for_ever(self):
        for flags, status, text in ("", 1, "n\n"), ("--hermetic", 0, "n\nn\n"):
            path = self.write("n", "n\n")
            self.call("sh", "-c", f"ulimit -f 99; {PMUEMU} stat {flags} -- cat n >> n", status=status)
            self.assertEqual(path.read_text(), text)

    def test_one_line_names_what_may_vary(self):
        words = self.write_words("words", 20)
        for command, used in ((("date",), "the date"), (("shuf", words), "random numbers"),
                              (("stat", "-f", "."), "a disk's free space"),
                              (("sha256sum", words), None), (("true",), None), (("tac", words), None)):
            with self.subTest(command):
                self.assertRegex(self.stat(*command).stderr,
                                 rf"\Apmuemu: the program used {used}, .*--hermetic.*\n\Z" if used else r"\A\Z")
                self.assertEqual(self.stat(*command, flags=HERMETIC).stderr, "")
        self.assertIn("the times of new files", self.stat(*PYTHON, "import os; open('n', 'w'); os.stat('n')").stderr)

    def test_only_its_owner_can_read_a_recording(self):
        self.write("earlier.rec", "").chmod(0o644)
        for name in "new.rec", "earlier.rec":
            self.stat("true", flags=("--save", name))
            self.assertEqual(stat.S_IMODE((self.folder / name).stat().st_mode), 0o600)


class Hermetic(HostTest):
    SCRIPT = """if 1:
        import os, shutil
        reader = open("kept")
        open("kept", "a").write("more")
        assert reader.read() == "old more"
        os.makedirs("made/deep")
        os.rename("folder", "made/moved")
        os.symlink(os.path.abspath("kept"), "link")
        assert open("link").read() == "old more"
        os.remove("doomed")
        open("looked at", "r+").read()
        open("../beside", "w").write("outside")
        os.mkdir(os.path.expanduser("~/.cache"))
        open(os.path.expanduser("~/.cache/x"), "w")
        print(sorted(os.listdir()), os.listdir("made/moved"))
    """

    def setUp(self):
        super().setUp()
        for name in "kept", "doomed", "looked at", "folder/inner":
            self.write(f"top/work/{name}", "old ")
        self.work = self.folder / "top/work"

    def test_writes_come_back_and_the_host_is_as_it_was(self):
        before = tree(self.folder / "top")
        out = self.folder / "out"
        result = self.stat(*PYTHON, self.SCRIPT, cwd=self.work, flags=(*HERMETIC, "--out", out))
        self.assertEqual(result.stdout, "['kept', 'link', 'looked at', 'made'] ['inner']\n")
        self.assertRegex(result.stderr, r"\Apmuemu: the command removed .* and 1 more, which are still on the host\n\Z")
        self.assertEqual(tree(self.folder / "top"), before)
        self.assertEqual({str(path.relative_to(out)): text for path, (text, *_) in tree(out).items() if text},
                         {"kept": b"old more", "made/moved/inner": b"old ", "link": str(self.work / "kept"),
                          f"outside{self.folder}/top/beside": b"outside"})
        self.assertTrue((out / "made/deep").is_dir())

    def test_each_run_gets_a_new_folder_that_the_next_does_not_list(self):
        for name in "pmuemu-out", "pmuemu-out.1":
            result = self.stat("gzip", "-k", "kept", cwd=self.work, flags=("--baseline", "../b", "--update"))
            self.assertIn(f"files are in {name}\n", result.stderr)
            self.assertEqual(self.call("zcat", self.work / name / "kept.gz").stdout, "old ")
        self.assertNotIn("pmuemu-out", self.stat("ls", cwd=self.work, flags=HERMETIC).stdout)
        self.pmuemu("stat", "--out", "out", "true", status=125)

    def test_a_kill_leaves_nothing(self):
        before = tree(self.folder)
        script = self.SCRIPT + "    print(flush=True)\n        while True: pass"
        with subprocess.Popen([PMUEMU, "stat", *HERMETIC, "--", *PYTHON, script], cwd=self.work,
                              env={**os.environ, "TMPDIR": str(self.folder)}, stdout=subprocess.PIPE) as run:
            self.assertIn(b"inner", run.stdout.readline())
            run.kill()
        self.assertEqual(tree(self.folder), before)

    def test_descriptors_and_links_are_no_way_round_the_layer(self):
        before = tree(self.folder / "top")
        script = """if 1:
            import os
            os.symlink("/proc/self/cwd", "own")
            for attempt in (lambda: open("/dev/stdin", "w").write("x"), lambda: os.chmod(0, 0o777),
                            lambda: open("/proc/self/fd/9/kept", "w"), lambda: os.unlink("kept", dir_fd=9),
                            lambda: os.fchdir(9), lambda: open("own/kept", "w"), lambda: os.link("/dev/stdin", "l")):
                try:
                    attempt()
                    print("allowed")
                except OSError:
                    pass
            open("/proc/self/cwd/kept", "w").write("x")
        """
        result = self.call("sh", "-c", '"$@" < kept 9< .', "sh", PMUEMU, "stat", *HERMETIC, "--out", self.folder / "out",
                           "--", *PYTHON, script, cwd=self.work)
        self.assertEqual(result.stdout, "")
        self.assertEqual(tree(self.folder / "top"), before)

    def test_a_program_that_was_just_made_can_run(self):
        script = "import os, shutil; shutil.copy('/bin/readlink', 'new'); os.execv('new', ['new', '/proc/self/exe'])"
        self.assertEqual(self.stat(*PYTHON, script, flags=HERMETIC).stdout, "/pmuemu/checkout/new\n")

    def test_interpreters_and_git_repeat(self):
        self.make_repository()
        self.write("sub/untracked", "")
        for command in ((*PYTHON, "import time; print({str(i) for i in range(99)}, time.time())"),
                        ("perl", "-e", "%h = map {$_, rand} 1..99; print %h, time"), (*GIT, "status", "--short")):
            first, second = (self.stat(*command, flags=HERMETIC, cwd=self.folder / "sub") for _ in "12")
            self.assertEqual((first.stdout, first.counts), (second.stdout, second.counts))
        self.assertEqual(first.stdout, "?? untracked\n")

    def test_counts_do_not_depend_on_the_folder_the_user_or_the_shell(self):
        program = self.compile("process/outside.c", "-static")
        self.folder.chmod(0o755)
        tool = shutil.copy(PMUEMU, self.folder)
        libraries = self.call("ldd", PMUEMU).stdout.partition("libunicorn.so.2 => ")[2].split()[0]
        shutil.copy(libraries, self.folder)
        nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups") if os.getuid() == 0 else ()
        results = set()
        for name, user, variables in (("a", (), {"TERM": "vt100", "HOME": "/", "PATH": "/usr/bin"}),
                                      ("much/longer/name", nobody, {"LANG": "de_DE.UTF-8", "PATH": "/bin:/usr/bin"})):
            folder = self.folder / name
            folder.mkdir(parents=True)
            result = self.call(*user, "/lib64/ld-linux-x86-64.so.2", "--library-path", self.folder, tool, "stat",
                               *HERMETIC, "-x,", shutil.copy(program, folder), cwd=folder, env=variables,
                               umask=0o77 if user else 0)
            results.add(result.stderr)
        self.assertEqual(len(results), 1, results)


if __name__ == "__main__":
    unittest.main()
