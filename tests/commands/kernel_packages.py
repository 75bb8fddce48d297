"""Small stand-ins for Debian's packages of a kernel, and for a mirror that holds them."""

import hashlib
import io
import subprocess
import tarfile
import tempfile

from linux_harness import KERNELS

MSR = next(KERNELS.glob("6.1/lib/modules/*/kernel/arch/x86/kernel/msr.ko")).read_bytes()


def image_of(release, arch=None):
    arm64 = (arch or release[-5:]) == "arm64"
    return (bytes(0x38) + b"ARM\x64" if arm64 else b"\x7fELF") + bytes(600) + f"Linux version {release} (a@b)".encode()


def write_package(path, members):
    """A .deb of files (bytes) and symbolic links (text)."""
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(f"{scratch}/data.tar.xz", "w:xz") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                if isinstance(content, str):
                    member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        with open(f"{scratch}/debian-binary", "w") as version:
            version.write("2.0\n")
        subprocess.run(["ar", "rc", path, "debian-binary", "data.tar.xz"], cwd=scratch, check=True)


def kernel_packages(release, split):
    """The dependencies and members of each package, by name. From Linux 6.19 on they are split."""
    modules = f"./{'usr/' if split else ''}lib/modules/{release}"
    headers, common = f"linux-headers-{release}", f"linux-headers-{release[:-6]}-common"
    order = {f"{modules}/modules.order": b"kernel/msr.ko\n", f"{modules}/modules.builtin": b""}
    drivers = {f"{modules}/kernel/msr.ko": MSR}
    makefile = f"KBUILD_OUTPUT=/usr/src/{headers}\ninclude /usr/src/{common}/Makefile\n"
    packages = {
        headers: ([common, "gcc"], {f"./usr/src/{headers}/Makefile": makefile.encode(),
                                    f"{modules}/build": f"/usr/src/{headers}"}),
        common: ([], {f"./usr/src/{common}/Makefile": b"all:\n\t@echo $(KBUILD_OUTPUT)\n"}),
    }
    if not split:
        members = {f"./boot/vmlinuz-{release}": image_of(release), **order, **drivers}
        return {**packages, f"linux-image-{release}": (["linux-base"], members)}
    parts = {
        f"linux-base-{release}": ([], order),
        f"linux-binary-{release}": ([], {f"{modules}/vmlinuz": image_of(release)}),
        f"linux-modules-{release}": (["kmod"], drivers),
    }
    notice = {f"./usr/share/doc/linux-image-{release}/copyright": b"free"}
    return {**packages, **parts, f"linux-image-{release}": (["linux-base", *parts], notice)}


def write_suite(mirror, suite, packages, arm64_packages=None):
    """Adds an unsigned suite to the mirror in a folder."""
    folder, sums = mirror / "dists" / suite, ""
    for arch, offered in (("amd64", packages), ("arm64", arm64_packages or {})):
        (folder / f"main/binary-{arch}").mkdir(parents=True)
        (mirror / arch).mkdir(exist_ok=True)
        index = ""
        for name, (depends, members) in offered.items():
            write_package(mirror / arch / f"{name}.deb", members)
            data = (mirror / arch / f"{name}.deb").read_bytes()
            index += (f"Package: {name}\nVersion: 1\nArchitecture: {arch}\nDescription: a part\n"
                      + (f"Depends: {', '.join(depends)}\n" if depends else "")
                      + f"Filename: {arch}/{name}.deb\nSize: {len(data)}\n"
                      f"SHA256: {hashlib.sha256(data).hexdigest()}\n\n")
        (folder / f"main/binary-{arch}/Packages").write_text(index)
        sums += (f" {hashlib.sha256(index.encode()).hexdigest()} {len(index)} "
                 f"main/binary-{arch}/Packages\n")
    (folder / "Release").write_text(
        f"Label: Debian\nSuite: {suite}\nCodename: {suite}\nDate: Sat, 01 Jan 2022 00:00:00 UTC\n"
        f"Architectures: amd64 arm64\nComponents: main\nSHA256:\n{sums}")
