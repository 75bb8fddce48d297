"""The forms in which a kernel may be given, as `pmuemu kernels` resolves them."""

import gzip
import os
import pathlib
import unittest

from harness import PMUEMU, CommandTest
from kernel_packages import image_of, kernel_packages, write_package
from linux_harness import KERNELS, LinuxTest, new_cache

IMAGE = next(KERNELS.glob("6.1/boot/vmlinuz-*"))
RELEASE = IMAGE.name.removeprefix("vmlinuz-")


class Kernels(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment = new_cache(self.folder)
        with open(IMAGE, "rb") as image:
            self.setup_header = image.read(1 << 15)

    def kernels(self, *arguments, **options):
        return self.pmuemu("kernels", *arguments, env=self.environment, **options)

    def headers(self, *kernel):
        return pathlib.Path(self.kernels("headers", *kernel).stdout.strip())

    def write(self, name, data=b""):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)

    def package(self, members, name="kernel.deb"):
        write_package(self.folder / name, members)
        return name

    def test_the_newest_fetched_version_is_the_default(self):
        versions = [line.split()[0] for line in self.kernels("--arch=amd64").stdout.splitlines()]
        self.assertLess(versions.index("6.1"), versions.index("6.12"))
        self.assertEqual(self.headers(), self.headers(versions[-1]))
        self.assertEqual(self.kernels("fetch", "6.1").stderr, "")

    def test_a_version_means_a_kernel_of_the_architecture_in_question(self):
        self.assertRegex(self.kernels().stdout, r"(?m)^6\.1-arm64 +6\.1\.\S+-arm64 +/")
        self.assertNotIn("amd64", self.kernels("list", "--arch", "AArch64").stdout)
        self.assertEqual(self.headers("6.1-arm64"), self.headers("--arch", "arm64", "6.1"))
        self.assertRegex(self.headers("6.1-arm64").name, "-arm64$")
        self.assertRegex(self.headers("6.1").name, "-amd64$")
        for arguments, advice in ((["headers", "5.4-arm64"], "kernels fetch --arch arm64 5.4'"),
                                  (["headers", "--arch=arm64", IMAGE], "for amd64, not arm64"),
                                  (["fetch", "--arch=sparc64"], "amd64 or arm64")):
            self.assertIn(advice, self.kernels(*arguments, status=2).stderr)

    def test_an_arm64_build_tree_gives_its_image(self):
        self.write("tree/arch/arm64/boot/Image", image_of("6.9.0-own", "arm64"))
        self.write("tree/vmlinux", b"not the one")
        self.write("tree/modules.order")
        self.write("tree/Makefile")
        self.assertEqual(self.headers("--arch=arm64", "tree"), (self.folder / "tree").resolve())

    def on_host(self, installed, *arguments, **options):
        """Runs `pmuemu kernels` with an empty cache, on a host that has only these files."""
        if self.call("unshare", "-rm", "true", status=None).returncode:
            self.skipTest("this host forbids the mount namespace that hides its own kernels")
        (self.folder / "host/boot").mkdir(parents=True, exist_ok=True)
        for name, data in installed.items():
            self.write(f"host/{name}", data)
        script = """mount --bind host/boot /boot
                    for folder in /usr/lib/modules /lib/modules; do
                        [ ! -d $folder ] || mount -t tmpfs none $folder
                    done
                    exec "$@" """
        environment = {**self.environment, "XDG_CACHE_HOME": str(self.folder / "empty")}
        return self.call("unshare", "-rm", "sh", "-ec", script, "sh", PMUEMU, "kernels", *arguments,
                         env=environment, **options)

    def test_an_empty_cache_says_what_to_do(self):
        self.assertIn("not a version", self.kernels("fetch", "../6.1", status=2).stderr)
        self.assertIn("pmuemu kernels fetch", self.on_host({}, "headers", status=2).stderr)

    def test_with_nothing_fetched_the_default_is_the_hosts_kernel(self):
        older = {f"boot/vmlinuz-{name}": image_of(name) for name in ("998.9.0", "998.10.0")}
        self.assertEqual(self.on_host(older).stdout.split(),
                         ["host", "998.10.0", "/boot/vmlinuz-998.10.0"])
        running = os.uname().release
        listed = self.on_host({f"boot/vmlinuz-{running}": image_of(running)}).stdout
        self.assertEqual(listed.split()[1], running)

    def test_a_lone_image_gets_the_modules_of_its_release(self):
        self.write("bzImage", self.setup_header)
        self.write("vmlinux", b"\x7fELF" + bytes(600) + f"Linux version {RELEASE} (a@b)".encode())
        for image in ("bzImage", "vmlinux"):
            self.assertEqual(self.headers(image).name, f"linux-headers-{RELEASE}")

    def test_a_build_tree_and_its_image_get_its_own(self):
        self.write("tree/arch/x86/boot/bzImage", self.setup_header)
        self.write("tree/modules.order")
        self.write("tree/Makefile")
        for kernel in ("tree", "tree/arch/x86/boot/bzImage"):
            self.assertEqual(self.headers(kernel), (self.folder / "tree").resolve())

    def test_a_package_is_unpacked_into_the_cache(self):
        headers = self.headers(self.package({
            "./boot/vmlinuz-x": self.setup_header,
            f"./usr/lib/modules/{RELEASE}/modules.order": b"",
            f"./usr/lib/modules/{RELEASE}/build": "/usr/src/own",
            "./usr/src/own/Makefile": b"all:",
        }))
        self.assertEqual((headers / "Makefile").read_text(), "all:")
        self.assertIn((self.folder / "pmuemu" / "packages").resolve(), headers.parents)

    def test_a_split_package_brings_the_parts_beside_it(self):
        release = "7.2.13+deb14-amd64"
        for name, (_, members) in kernel_packages(release, split=True).items():
            self.package(members, f"{name}_7.2.13-1_amd64.deb")
        for part in ("image", "binary"):
            package = f"linux-{part}-{release}_7.2.13-1_amd64.deb"
            self.assertIn(f"no headers for {release}",
                          self.kernels("headers", package, status=2).stderr)
        indexes = list(self.folder.glob(f"pmuemu/packages/*/usr/lib/modules/{release}/modules.dep"))
        self.assertEqual(["msr.ko" in index.read_text() for index in indexes], [True, True])

    def test_the_hosts_own_folders_are_not_indexed(self):
        self.write("root/boot/vmlinuz-x", self.setup_header)
        self.write(f"root/lib/modules/{RELEASE}/modules.order")
        self.kernels("headers", "root", status=2)
        self.assertEqual(os.listdir(self.folder / "root/lib/modules" / RELEASE), ["modules.order"])

    def test_a_bad_package_leaves_nothing(self):
        for members in ({"../../escaped": b"x"}, {"up": "../..", "up/escaped": b"x"}):
            result = self.kernels("headers", self.package(members), status=2)
            self.assertIn("cannot unpack", result.stderr)
        whole = (self.folder / self.package({"boot/vmlinuz-x": self.setup_header})).read_bytes()
        self.write("kernel.deb", whole[: len(whole) // 2])
        self.assertIn("cannot unpack", self.kernels("headers", "kernel.deb", status=2).stderr)
        self.assertEqual(sorted(os.listdir(self.folder / "pmuemu")), ["arm64", "kernels", "packages"])
        self.assertEqual(os.listdir(self.folder / "pmuemu" / "packages"), [])


class CompressedModules(LinuxTest):
    kernel, cpu = "tree", "broadwell"

    def test_a_gzipped_module_comes_with_those_it_needs(self):
        tree = self.folder / "tree"
        (tree / "drivers").mkdir(parents=True)
        names = ("uio_pci_generic.ko", "uio.ko")
        (tree / "modules.order").write_text("".join(f"drivers/{name}\n" for name in names))
        for name in names:
            module = KERNELS / "6.1/lib/modules" / RELEASE / "kernel/drivers/uio" / name
            (tree / "drivers" / f"{name}.gz").write_bytes(gzip.compress(module.read_bytes()))
        (tree / "vmlinux").write_bytes(IMAGE.read_bytes())
        loaded = self.shell("cut -d' ' -f1 /proc/modules", "--isolated",
                            "--module", "uio_pci_generic").stdout
        self.assertEqual(loaded.split(), ["uio_pci_generic", "uio"])


if __name__ == "__main__":
    unittest.main()
