"""What the tests of `pmuemu linux` share. They need the kernels that scripts/test fetches."""

import itertools
import os
import pathlib

from harness import FULL, PMUEMU, ROOT, X86_CPUS, CommandTest

USER_CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache")
KERNELS = USER_CACHE / "pmuemu" / "kernels"

# Pairs of a kernel and a CPU. The first is the default.
MACHINES = (
    list(itertools.product(("6.12", "6.1"), X86_CPUS))
    if FULL
    else [("6.12", "zen4"), ("6.1", "broadwell")]
)
ARM64 = "cortex-a76"
ARM64_MACHINES = [("6.12", ARM64), *[("6.1", ARM64)] * FULL]

# Otherwise perf spends a billion instructions on the kernel's symbols, for each recording.
HIDE_KERNEL = "echo 2 > /proc/sys/kernel/kptr_restrict;"
QUICKLY = "-B --no-bpf-event"

LOOP_INSTRUCTIONS = 8000605  # worked out in loop.S


def new_cache(folder):
    """The environment for a cache that has the user's kernels and none of their snapshots."""
    (folder / "pmuemu").mkdir(parents=True, exist_ok=True)
    for name in ("kernels", "arm64"):
        try:
            (folder / "pmuemu" / name).symlink_to(KERNELS.parent / name)
        except FileExistsError:
            pass
    return {"PATH": "/usr/bin:/bin", "HOME": "/nowhere", "XDG_CACHE_HOME": str(folder)}


def counts(text):
    """The values in the output of `perf stat -x,`, by event. One that is no number is None."""
    rows = [line.split(",") for line in text.splitlines() if line.count(",") >= 4]
    return {row[2]: None if row[0].startswith("<") else float(row[0]) for row in rows if row[2]}


class LinuxTest(CommandTest):
    kernel, cpu = MACHINES[0]

    def setUp(self):
        super().setUp()
        # All tests share one cache, so that each machine boots once.
        self.environment = new_cache(pathlib.Path(PMUEMU).parent / "tests" / "cache")

    def command(self, *arguments):
        return [PMUEMU, "linux", "--kernel", self.kernel, "--cpu", self.cpu, *map(str, arguments)]

    def linux(self, *arguments, **options):
        options = {"env": self.environment, "timeout": 1200, **options}
        return self.call(*self.command(*arguments), **options)

    def shell(self, script, *arguments, **options):
        return self.linux(*arguments, "--", "sh", "-ec", script, **options)

    def guest(self, name, *flags):
        """Builds tests/guests/linux/NAME.c or NAME.S, or for arm64 its namesake in arm64/."""
        guests = ROOT / "tests" / "guests"
        arm64 = self.cpu == ARM64
        source = next(path for folder in ["linux/arm64"] * arm64 + ["linux"]
                      for path in (guests / folder).glob(f"{name}.[cS]"))
        usual = (["-nostdlib", "-static"] if source.suffix == ".S"
                 else [f"-I{ROOT}", "-fno-omit-frame-pointer", "-no-pie"])
        return self.compile(source.relative_to(guests), *usual, *flags,
                            compiler="aarch64-linux-gnu-gcc" if arm64 else "cc")

    def build_module(self, name, source):
        (self.folder / f"{name}.c").write_text(source)
        (self.folder / "Kbuild").write_text(f"obj-m := {name}.o\n")
        arm64 = self.cpu == ARM64
        headers = self.pmuemu("kernels", "headers", self.kernel + "-arm64" * arm64).stdout.strip()
        self.call("make", "-C", headers, f"M={self.folder}", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                  *["ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"] * arm64)


def on_each_machine(namespace, tests, when=lambda kernel, cpu: True, machines=MACHINES):
    """Defines a test case from the class `tests` for each machine that it suits."""
    for kernel, cpu in machines:
        if when(kernel, cpu):
            name = f"{tests.__name__}_{cpu}_{kernel.replace('.', '_')}"
            members = {"kernel": kernel, "cpu": cpu, "__module__": namespace["__name__"]}
            namespace[name] = type(name, (tests, LinuxTest), members)
