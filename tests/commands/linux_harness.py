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
        """Builds tests/guests/linux/NAME.c or NAME.S."""
        if (ROOT / "tests" / "guests" / "linux" / f"{name}.S").exists():
            return self.compile(f"linux/{name}.S", "-nostdlib", "-static", *flags)
        return self.compile(f"linux/{name}.c", f"-I{ROOT}", "-fno-omit-frame-pointer", "-no-pie",
                            *flags)


def on_each_machine(namespace, tests, when=lambda kernel, cpu: True):
    """Defines a test case from the class `tests` for each machine that it suits."""
    for kernel, cpu in MACHINES:
        if when(kernel, cpu):
            name = f"{tests.__name__}_{cpu}_{kernel.replace('.', '_')}"
            members = {"kernel": kernel, "cpu": cpu, "__module__": namespace["__name__"]}
            namespace[name] = type(name, (tests, LinuxTest), members)
