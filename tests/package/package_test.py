"""The packages, unpacked away from the checkout and used as anyone but root would use them."""

import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "commands"))

from harness import PMUEMU, ROOT, CommandTest

BUILD = pathlib.Path(PMUEMU).parent
NOBODY = 65534
SCENARIO = "code 48 ff c0\nexpect reg rax == 1\n"


def setUpModule():
    global PACKAGES, PREFIX, LIBRARIES
    scratch = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(scratch.cleanup)
    PACKAGES = pathlib.Path(scratch.name)
    PACKAGES.chmod(0o755)
    subprocess.run(["cpack", "-B", PACKAGES, "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd"], cwd=BUILD,
                   check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["tar", "xf", next(PACKAGES.glob("*.tar.gz"))], cwd=PACKAGES, check=True)
    PREFIX = next(PACKAGES.glob("pmuemu-*/bin")).parent
    LIBRARIES = next(PREFIX.rglob("libpmuemu.so")).parent


class PackageTest(CommandTest):
    def as_user(self, *command, **options):
        """Runs a command with a home of its own, and not as root."""
        environment = {"PATH": f"{PREFIX}/bin:/usr/bin:/bin", "HOME": str(self.folder)}
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
            options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        return self.call(*command, env=environment, **options)

    def pkg_config(self, *arguments):
        environment = {**os.environ, "PKG_CONFIG_PATH": str(LIBRARIES / "pkgconfig")}
        return self.call("pkg-config", *arguments, env=environment).stdout.split()

    def symbols(self, library):
        return set(self.call("nm", "-Dj", "--defined-only", library).stdout.split())

    def check_examples(self):
        self.assertEqual(self.as_user("./model").stdout, "100 instructions\n")
        self.assertEqual(self.as_user("./emulator", input=SCENARIO).stdout, "passed\n")
        self.assertNotIn("unicorn", self.call("ldd", "model").stdout)

    def test_only_glibc_comes_from_the_host(self):
        for file in PREFIX / "bin/pmuemu", LIBRARIES / "libpmuemu.so", LIBRARIES / "pmuemu/ld":
            found = dict(re.findall(r"(\S+)\.so\S* => (\S+)", self.call("ldd", file).stdout))
            hosts = {name for name, path in found.items() if not path.startswith(str(PREFIX))}
            self.assertIn("libz", found)
            self.assertLessEqual(hosts, {"libc", "libm", "libpthread", "librt"})

    def test_all_that_is_bundled_has_a_licence(self):
        licences = PREFIX / "share/doc/pmuemu/licences"
        packages = dict(re.findall(r"(?m)^(\S+): (\S+),", (licences / "README").read_text()))
        self.assertEqual(set(packages), set(os.listdir(LIBRARIES / "pmuemu")))
        self.assertLessEqual(set(packages.values()) - {"unicorn"}, set(os.listdir(licences)))
        self.assertIn("Version 2", (licences / "common-licenses/GPL-2").read_text())

    def test_the_tool_runs(self):
        self.as_user("pmuemu", "run", PREFIX / "share/doc/pmuemu/examples/first.pmu")
        counted = self.as_user("pmuemu", "stat", "-x,", "-einstructions", "--", "echo", "hello")
        self.assertEqual(counted.stdout, "hello\n")
        self.assertRegex(counted.stderr, r"^[1-9]\d+,,instructions")

    def test_a_scenario_is_assembled_on_a_host_with_no_binutils(self):
        self.call(PREFIX / "bin/pmuemu", "run", PREFIX / "share/doc/pmuemu/examples/first.pmu",
                  env={"PATH": str(self.folder)})

    def test_linux_boots(self):
        image = re.search(r"/\S+$", self.pmuemu("kernels").stdout, re.MULTILINE)[0]
        shutil.copy(image, self.folder / "vmlinuz")
        self.assertEqual(self.as_user("pmuemu", "linux", "--kernel=vmlinuz", "--isolated", "--",
                                      "uname").stdout,
                         "Linux\n")

    def test_the_deb_depends_on_what_the_archive_bundles(self):
        deb = next(PACKAGES.glob("*.deb"))
        self.call("dpkg-deb", "-x", deb, ".")
        bundled = {*LIBRARIES.glob("pmuemu/*"), *PREFIX.glob("share/doc/pmuemu/licences/**/*"),
                   PREFIX / "share/doc/pmuemu/licences"} - {LIBRARIES / "pmuemu/libunicorn.so.2"}
        in_deb = {PREFIX / path.relative_to(self.folder / "usr") for path in self.folder.glob("usr/**/*")}
        self.assertEqual(in_deb | bundled, set(PREFIX.rglob("*")))
        self.assertEqual([path.name for path in in_deb if path.parent == LIBRARIES / "pmuemu"],
                         ["libunicorn.so.2"])
        depends = self.call("dpkg-deb", "-f", deb, "Depends").stdout
        self.assertIn("libarchive", depends)
        self.assertNotIn("unicorn", depends)
        self.as_user("usr/bin/pmuemu", "run", "-", input=SCENARIO)

    def test_pkg_config(self):
        for name, package in (("model", "pmuemu-model"), ("emulator", "pmuemu")):
            self.call("cc", "-o", name, PREFIX / f"share/doc/pmuemu/examples/library/{name}.c",
                      *self.pkg_config("--cflags", "--libs", package))
        self.check_examples()

    def test_find_package(self):
        self.call("cmake", PREFIX / "share/doc/pmuemu/examples/library", f"-DCMAKE_PREFIX_PATH={PREFIX}")
        self.call("cmake", "--build", ".")
        self.check_examples()

    def test_each_header_stands_alone(self):
        self.call("cc", "-std=c17", "-Wall", "-Werror", "-fsyntax-only", f"-I{PREFIX}/include",
                  *PREFIX.glob("include/pmuemu/*.h"))

    def test_exactly_the_api_and_the_seam_are_exported(self):
        headers = "".join(path.read_text() for path in PREFIX.glob("include/pmuemu/*.h"))
        declarations = re.sub(r"(?s)/\*.*?\*/|\nstatic inline.*?\n}|typedef.*?;", "", headers)
        functions = set(re.findall(r"\b(pmu_\w+)\(", declarations))
        emulator = self.symbols(LIBRARIES / "libpmuemu.so")
        seam = emulator & self.symbols(LIBRARIES / "pmuemu/libunicorn.so.2")
        self.assertEqual(emulator - seam, functions)
        self.assertLess(self.symbols(LIBRARIES / "libpmuemu-model.so"), functions)

    def test_machines_disturb_neither_each_other_nor_unicorn(self):
        headers = re.search("Unicorn_INCLUDE_DIR:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
        unicorn = self.pkg_config("--variable=unicorn_libs", "pmuemu")
        self.call("cc", "-pthread", f"-I{headers}", ROOT / "tests/package/neighbours.c",
                  *self.pkg_config("--cflags", "--libs", "pmuemu"), *unicorn)
        cpuid_results = self.as_user("./a.out").stdout.split()
        self.assertGreater(len(cpuid_results), 1)
        self.assertEqual(len(set(cpuid_results)), 1)

    def test_the_man_page_has_every_option_and_no_flaw(self):
        page = self.call("man", "--warnings", "-l", PREFIX / "share/man/man1/pmuemu.1")
        self.assertEqual(page.stderr, "")
        for command in re.findall(r"(?m)^  (\w+) ", self.pmuemu("--help").stdout):
            for option in re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", self.pmuemu(command, "-h").stdout):
                self.assertIn(option, page.stdout)

    def test_completion(self):
        script = ('. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$*; '
                  '_pmuemu pmuemu "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"')
        for line, expected in (
            ("rep", "replay"),
            ("stat --base", "--baseline"),
            ("stat --cpu b", "broadwell"),
            ("stat --cpu broadwell -e cycles,br_inst_retired.near_ret",
             "cycles,br_inst_retired.near_return"),
            ("stat -o ", ""),
            ("stat -- ls --c", ""),
        ):
            offered = self.call("bash", "-c", script, PREFIX / "share/bash-completion/completions/pmuemu",
                                "pmuemu", *line.split(" "))
            self.assertEqual(offered.stdout.strip(), expected)


if __name__ == "__main__":
    unittest.main()
