"""How scripts/setup gets Unicorn, with the real apt and a signed mirror in a folder."""

import hashlib
import os
import unittest

from harness import ROOT, CommandTest

KEYRING = "usr/share/keyrings/debian-archive-keyring.gpg"
LOADS, NEEDS_NEWER_LIBC = "int f(void) { return 1; }", "int newer(void); int f(void) { return newer(); }"


class FetchUnicorn(CommandTest):
    def setUp(self):
        super().setUp()
        self.mirror, self.prefix = self.folder / "mirror", self.folder / "cache/unicorn"
        for folder in ("etc/apt/apt.conf.d", "etc/apt/sources.list.d", "var/lib/apt/lists", "gpg"):
            (self.folder / folder).mkdir(0o700, parents=True)
        self.addCleanup(self.call, "gpgconf", "--homedir", self.folder / "gpg", "--kill", "gpg-agent")
        (self.folder / "apt.conf").write_text(f'Dir "{self.folder}";')
        for key in "12", "13", "14", "stranger":
            self.gpg("--passphrase=", "--quick-generate-key", f"key-{key}", "ed25519", "sign")
            self.gpg("--output", f"{key}.gpg", "--export", f"=key-{key}")
        # The host knows only its own release's key. Each suite holds that of the next.
        self.offer("bookworm", key="12", next_key="13")
        (self.folder / "etc/apt/sources.list").write_text(
            f"deb [signed-by={self.folder}/12.gpg] copy:{self.mirror} bookworm main\n")

    def gpg(self, *arguments):
        self.call("gpg", "--homedir", self.folder / "gpg", "--batch", *arguments)

    def package(self, suite, name, version, files):
        """Builds one, and returns its entry in the index."""
        tree, deb = self.folder / suite / name, f"dists/{suite}/{name}.deb"
        control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\nMaintainer: a\nDescription: a\n"
        for path, content in {**files, "DEBIAN/control": control.encode()}.items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_bytes(content)
        self.call("dpkg-deb", "--build", "-Zgzip", tree, self.mirror / deb)
        data = (self.mirror / deb).read_bytes()
        return f"{control}Filename: {deb}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n\n"

    def offer(self, suite, key, next_key="14", version="2.1.1-2", code=LOADS):
        folder = self.mirror / "dists" / suite
        (folder / "main/binary-amd64").mkdir(parents=True)
        self.call("cc", "-shared", "-fPIC", "-xc", "-", "-o", "unicorn.so", input=code)
        index = self.package(suite, "debian-archive-keyring", next_key,
                             {KEYRING: (self.folder / f"{next_key}.gpg").read_bytes()})
        index += self.package(suite, "libunicorn-dev", version, {"usr/include/unicorn/unicorn.h": suite.encode()})
        index += self.package(suite, "libunicorn2t64", version, {
            "usr/lib/x86_64-linux-gnu/libunicorn.so.2": (self.folder / "unicorn.so").read_bytes(),
            "usr/share/doc/libunicorn2t64/copyright": b"free"})
        (folder / "main/binary-amd64/Packages").write_text(index)
        (folder / "Release").write_text(
            f"Label: Debian\nSuite: {suite}\nDate: Sat, 01 Jan 2022 00:00:00 UTC\nArchitectures: amd64\n"
            f"Components: main\nSHA256:\n {hashlib.sha256(index.encode()).hexdigest()} {len(index)} "
            "main/binary-amd64/Packages\n")
        self.gpg("--local-user", f"=key-{key}", "--output", folder / "InRelease", "--clearsign", folder / "Release")

    def fetch(self, **options):
        script = '. "$1/common.sh"; . "$1/fetch.sh"; fetch_debian_unicorn "$2"'
        result = self.call("bash", "-c", script, "bash", ROOT / "scripts", self.prefix, **options,
                           env={"PATH": "/usr/bin:/bin", "HOME": str(self.folder),
                                "APT_CONFIG": str(self.folder / "apt.conf")})
        self.assertEqual(os.listdir(self.folder / "var/lib/apt/lists"), [])
        return result

    def suite_taken(self):
        self.fetch()
        return (self.prefix / "include/unicorn/unicorn.h").read_text()

    def test_each_suite_vouches_for_the_key_of_the_next(self):
        self.offer("stable", key="13")
        self.offer("testing", key="14", version="2.1.4-4")
        self.assertEqual(self.suite_taken(), "testing")

    def test_a_released_suite_comes_first_with_any_form_of_source(self):
        self.offer("stable", key="13", version="2.1.4-1")
        self.offer("testing", key="13", version="2.1.4-4")
        (self.folder / "etc/apt/sources.list").unlink()
        (self.folder / "mirrors").write_text(f"copy:{self.mirror}\n")
        (self.folder / "etc/apt/sources.list.d/debian.sources").write_text(
            f"Types: deb\nURIs: mirror+file:{self.folder}/mirrors\nSuites: bookworm\nComponents: main\n"
            f"Signed-By: {self.folder}/12.gpg\n")
        self.assertEqual(self.suite_taken(), "stable")

    def test_another_version_and_a_build_that_does_not_load_are_passed_over(self):
        self.offer("stable", key="13", version="2.1.40-1")
        self.offer("testing", key="13", version="2.1.4-9", code=NEEDS_NEWER_LIBC)
        self.offer("oldstable", key="13", version="2.1.4-4")
        self.assertEqual(self.suite_taken(), "oldstable")

    def test_a_suite_with_an_unknown_key_is_refused(self):
        self.offer("stable", key="stranger", version="2.1.4-4")
        self.assertIn("not signed", self.fetch(status=1).stderr)
        self.assertFalse(self.prefix.exists())

    def test_a_host_with_no_mirror_is_told_so(self):
        (self.folder / "etc/apt/sources.list").write_text("")
        self.assertIn("None of them is a mirror of Debian", self.fetch(status=1).stderr)


if __name__ == "__main__":
    unittest.main()
