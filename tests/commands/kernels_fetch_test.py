"""`pmuemu kernels fetch`, with the real apt and a mirror in a folder."""

import os
import pathlib
import shutil
import signal
import unittest

from harness import CommandTest
from kernel_packages import kernel_packages, write_suite

STABLE, SPLIT = "6.12.90+deb12.1-amd64", "7.2.13+deb14-amd64"


class Fetch(CommandTest):
    def setUp(self):
        super().setUp()
        self.mirror, self.cache = self.folder / "mirror", self.folder / "pmuemu" / "kernels"
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists", "bin"):
            (self.folder / folder).mkdir(parents=True)
        (self.folder / "etc/apt/sources.list").write_text(f"deb copy:{self.mirror} stable main\n")
        (self.folder / "apt.conf").write_text(
            f'Dir "{self.folder}"; Dir::State::status "/dev/null"; APT::Sandbox::User "";\n'
            "Acquire::AllowInsecureRepositories true; APT::Get::AllowUnauthenticated true;\n")
        self.environment = {"PATH": f"{self.folder}/bin:/usr/bin:/bin",
                            "APT_CONFIG": str(self.folder / "apt.conf"),
                            "XDG_CACHE_HOME": str(self.folder)}

    def offer(self, suite, *releases):
        packages = {}
        for release in releases:
            packages |= kernel_packages(release, split=not release.startswith("6.1"))
        write_suite(self.mirror, suite, packages)

    def kernels(self, *arguments, **options):
        return self.pmuemu("kernels", *arguments, env=self.environment, **options)

    def fetched(self):
        return dict(line.split()[:2] for line in self.kernels().stdout.splitlines())

    def mock(self, name, script):
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def assert_modprobe_works(self, version, release):
        root = self.cache / version
        root = root / "usr" if (root / "usr/lib/modules").exists() else root
        modprobe = shutil.which("modprobe", path="/usr/sbin:/sbin")
        found = self.call(modprobe, "-d", root, "-S", release, "--show-depends", "msr").stdout
        self.assertEqual(found.split(), ["insmod", f"{root}/lib/modules/{release}/kernel/msr.ko"])

    def test_the_usual_version_comes_in_its_newest_plain_release(self):
        self.offer("stable", "6.1.0-9-amd64", "6.1.0-10-amd64", "6.12.9+bpo-amd64", STABLE,
                   "6.12.99+deb12-rt-amd64", "6.12.99+deb12-cloud-amd64", SPLIT)
        self.kernels("fetch")
        self.kernels("fetch", "6.1")
        self.assertEqual(self.fetched(), {"6.1": "6.1.0-10-amd64", "6.12": STABLE})
        self.assert_modprobe_works("6.12", STABLE)

    def test_split_packages_give_an_image_modules_and_headers(self):
        self.offer("stable", SPLIT)
        self.kernels("fetch")
        self.assertEqual(self.fetched(), {"7.2": SPLIT})
        self.assert_modprobe_works("7.2", SPLIT)
        headers = self.kernels("headers").stdout
        self.assertEqual(self.call("make", "-sC", headers.strip()).stdout, headers)

    def test_another_suite_comes_from_the_hosts_mirror(self):
        self.offer("stable", STABLE)
        self.offer("experimental", "6.19.14+deb14-amd64", "7.3-amd64")
        self.assertIn("no Debian kernel 7.3", self.kernels("fetch", "7.3", status=2).stderr)
        self.assertIn("--kernel 7.3", self.kernels("fetch", "--suite", "experimental").stderr)
        self.assertIn("kept 7.3-amd64", self.kernels("fetch", "--suite", "experimental").stderr)
        self.kernels("fetch", "--suite", "experimental", "6.19")
        self.assertEqual(self.fetched(), {"6.19": "6.19.14+deb14-amd64", "7.3": "7.3-amd64"})
        self.assertEqual(os.listdir(self.folder / "var/lib/apt/lists"), [])

    def test_a_version_that_the_hosts_suite_lacks_comes_from_a_released_one(self):
        self.offer("stable", STABLE)
        self.offer("stable-backports", SPLIT)
        foreign = kernel_packages("6.1.0-9-arm64", split=False)
        write_suite(self.mirror, "oldstable", kernel_packages("6.1.0-10-amd64", split=False), foreign)
        (self.folder / "pmuemu/arm64/tools").mkdir(parents=True)
        self.kernels("fetch", "6.1", "7.2")
        self.kernels("fetch", "--arch", "arm64", "6.1")
        self.assertEqual(self.fetched(), {"6.1": "6.1.0-10-amd64", "7.2": SPLIT, "6.1-arm64": "6.1.0-9-arm64"})

    def test_arm64_comes_with_its_tools_and_the_hosts_kbuild(self):
        release = "6.12.90+deb12.1-arm64"
        foreign = kernel_packages(release, split=False)
        foreign[f"linux-headers-{release}"][0].append("linux-kbuild-6.12")
        foreign |= {"linux-kbuild-6.12": ([], {"./usr/lib/modpost": b"arm64"}),
                    "busybox-static": ([], {"./bin/busybox": b"busybox"}),
                    "linux-perf": (["libdw1"], {"./usr/bin/perf": b"perf"}),
                    "libdw1": (["libc6"], {"./usr/lib/libdw.so.1": b"dw"}),
                    "libc6": ([], {"./lib/libc.so.6": b"c"})}
        native = {**kernel_packages(STABLE, split=False),
                  "linux-kbuild-6.12": ([], {"./usr/lib/modpost": b"amd64"})}
        write_suite(self.mirror, "stable", native, foreign)
        (self.folder / "etc/apt/apt.conf.d/hook").write_text(
            f'APT::Update::Post-Invoke {{ "touch {self.folder}/hooked"; }};')
        self.kernels("fetch")
        self.kernels("fetch", "--arch", "arm64")
        self.assertEqual(self.fetched(), {"6.12": STABLE, "6.12-arm64": release})
        arm64 = self.folder / "pmuemu" / "arm64"
        self.assertEqual((arm64 / "kernels/6.12/usr/lib/modpost").read_text(), "amd64")
        shutil.rmtree(arm64 / "tools")
        self.kernels("fetch", "--arch", "arm64", "6.12")
        self.assertEqual({path.name for path in (arm64 / "tools").rglob("*") if path.is_file()},
                         {"busybox", "perf", "libdw.so.1", "libc.so.6"})
        self.assertEqual(os.listdir(arm64 / "kernels"), ["6.12"])
        self.assertEqual(os.listdir(self.folder / "var/lib/apt/lists"), [])
        self.assertFalse((self.folder / "hooked").exists())

    def test_a_failed_fetch_says_why_and_leaves_nothing(self):
        self.offer("stable", STABLE)
        packages = kernel_packages(SPLIT, split=True)
        write_suite(self.mirror, "bare", {**packages, f"linux-binary-{SPLIT}": ([], {"a": b"a"})})
        self.offer("torn", "7.3-amd64")
        (self.mirror / "amd64/linux-modules-7.3-amd64.deb").unlink()
        self.mock("depmod", "echo no room; exit 1")
        for suite, cause in (("bare", "hold no image"), ("torn", "apt-get download failed"),
                             ("absent", "cannot read the suite absent"), ("a b", "not a suite"),
                             ("stable", "no room")):
            self.assertIn(cause, self.kernels("fetch", "--suite", suite, status=2).stderr)
            self.assertEqual(os.listdir(self.cache), [])
        (self.folder / "etc/apt/sources.list").write_text("")
        self.assertIn("mirror of Debian", self.kernels("fetch", "--suite", "bare", status=2).stderr)

    def test_an_interrupted_fetch_leaves_nothing(self):
        self.offer("stable", STABLE)
        self.mock("apt-get", '/usr/bin/apt-get "$@" || exit; [ $1 != download ] || kill $PPID')
        self.kernels("fetch", status=-signal.SIGTERM)
        self.assertEqual(os.listdir(self.cache), [])

    def test_a_folder_with_no_image_is_passed_over_and_then_replaced(self):
        self.offer("stable", STABLE, SPLIT)
        self.kernels("fetch")
        (self.cache / "7.2/usr/src").mkdir(parents=True)
        self.assertIn(STABLE, self.kernels("headers").stdout)
        self.assertIn("kernels fetch 7.2", self.kernels("headers", "7.2", status=2).stderr)
        self.kernels("fetch", "7.2")
        self.assertIn(SPLIT, self.kernels("headers").stdout)
        self.assertEqual(sorted(os.listdir(self.cache)), ["6.12", "7.2"])

    def unpack_without_index(self):
        for _, members in kernel_packages(STABLE, split=False).values():
            for name, content in members.items():
                path = pathlib.Path(self.cache, "6.12", name)
                if isinstance(content, bytes):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)

    def test_a_kernel_with_no_index_gets_one_once(self):
        self.unpack_without_index()
        self.kernels()
        self.assert_modprobe_works("6.12", STABLE)
        self.mock("depmod", f"touch {self.folder}/again")
        self.kernels()
        self.assertFalse((self.folder / "again").exists())

    def test_busybox_makes_an_index_until_there_is_kmod(self):
        self.unpack_without_index()
        (self.folder / "bin/depmod").symlink_to(shutil.which("busybox"))
        self.kernels()
        self.assertIn("msr.ko", (self.cache / f"6.12/lib/modules/{STABLE}/modules.dep").read_text())
        (self.folder / "bin/depmod").unlink()
        self.kernels()
        self.assert_modprobe_works("6.12", STABLE)


if __name__ == "__main__":
    unittest.main()
