"""The forms in which a kernel may be given, as `pmuemu kernels` resolves them."""

import io
import os
import pathlib
import tarfile
import unittest

from harness import CommandTest
from linux_harness import KERNELS, new_cache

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

    def package(self, members):
        """A .deb of files (bytes) and symbolic links (text)."""
        with tarfile.open(self.folder / "data.tar.xz", "w:xz") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                if isinstance(content, str):
                    member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        self.write("debian-binary", b"2.0\n")
        self.call("ar", "rc", "kernel.deb", "debian-binary", "data.tar.xz")
        return "kernel.deb"

    def test_the_newest_fetched_version_is_the_default(self):
        versions = [line.split()[0] for line in self.kernels().stdout.splitlines()]
        self.assertLess(versions.index("6.1"), versions.index("6.12"))
        self.assertEqual(self.headers(), self.headers(versions[-1]))
        self.assertEqual(self.kernels("fetch", "6.1").stderr, "")

    def test_an_empty_cache_says_what_to_do(self):
        os.unlink(self.folder / "pmuemu" / "kernels")
        self.assertIn("pmuemu kernels fetch", self.kernels("headers", status=2).stderr)
        self.assertIn("not a version", self.kernels("fetch", "../6.1", status=2).stderr)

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

    def test_a_bad_package_leaves_nothing(self):
        for members in ({"../../escaped": b"x"}, {"up": "../..", "up/escaped": b"x"}):
            result = self.kernels("headers", self.package(members), status=2)
            self.assertIn("cannot unpack", result.stderr)
        whole = (self.folder / self.package({"boot/vmlinuz-x": self.setup_header})).read_bytes()
        self.write("kernel.deb", whole[: len(whole) // 2])
        self.assertIn("cannot unpack", self.kernels("headers", "kernel.deb", status=2).stderr)
        self.assertEqual(sorted(os.listdir(self.folder / "pmuemu")), ["kernels", "packages"])
        self.assertEqual(os.listdir(self.folder / "pmuemu" / "packages"), [])


if __name__ == "__main__":
    unittest.main()
