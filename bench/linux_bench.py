"""`pmuemu linux` beside QEMU, which boots the same kernel and runs the same command.

QEMU has no PMU on x86. So `perf record` is timed beside the older pmuemu that $PMUEMU_OLDER names.
"""

import os
import pathlib
import re
import shutil
import subprocess

from harness import PMUEMU

# QEMU gets the arguments with which pmuemu saves time, and need not print the log. It also runs
# `true` without them, as the kernel comes.
PLAIN = "quiet panic=-1"
ARGUMENTS = f"{PLAIN} cryptomgr.notests initcall_blacklist=jent_mod_init"
COMMANDS = ["true", "perf stat ls"]


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


class Pc:
    suffix, options, emulator, package = "", [], "qemu-system-x86_64", "qemu-system-x86"
    machine, arguments = ["-cpu", "EPYC"], "console=ttyS0"

    def files(self, name, image):
        """The host's file for each of the guest's paths that a program needs."""
        program = shutil.which(name)
        libraries = re.findall(r"\s(/\S+)", output("ldd", program))
        return {f"/bin/{name}": program, **dict(zip(libraries, libraries))}


class Virt:
    suffix, options = "-arm64", ["--cpu", "cortex-a76"]
    emulator, package = "qemu-system-aarch64", "qemu-system-arm"
    machine, arguments = ["-M", "virt", "-cpu", "cortex-a76"], "console=ttyAMA0 nokaslr"

    def files(self, name, image):
        tools = pathlib.Path(image.partition("/arm64/kernels/")[0], "arm64", "tools")
        files, wanted = {}, [("bin", name)]
        for folder, each in wanted:
            if f"/{folder}/{each}" not in files:
                path = files[f"/{folder}/{each}"] = next(tools.glob(f"**/{folder}/**/{each}"))
                needed = re.findall(r"NEEDED.*\[(.*)]", output("readelf", "-d", path))
                wanted += [("lib", library) for library in needed]
        return files


def initramfs(bench, board, image, command):
    """Holds busybox, and perf only if the command needs it."""
    root = bench.folder / "root"
    shutil.rmtree(root, ignore_errors=True)
    for name in ("busybox", *(["perf"] if "perf" in command else [])):
        for path, source in board.files(name, image).items():
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / path[1:])
    (root / "init").write_text(
        "#!/bin/busybox sh\n/bin/busybox --install -s /bin; export PATH=/bin; mkdir /proc /sys\n"
        f"mount -t proc proc /proc; mount -t sysfs sys /sys\n{command}\npoweroff -f\n")
    (root / "init").chmod(0o755)
    bench.call("cd root && find . | busybox cpio -o -H newc > ../initramfs")
    return bench.folder / "initramfs"


def qemu(board, image, archive, *options, arguments=ARGUMENTS):
    return [board.emulator, "-accel", "tcg", *options, *board.machine, "-m", "1G", "-nographic",
            "-no-reboot", "-nic", "none", "-kernel", image, "-initrd", archive,
            "-append", f"{board.arguments} {arguments}"]


def beside_qemu(bench, board, version, image):
    for command in COMMANDS[: 1 if bench.quick else None]:
        archive = initramfs(bench, board, image, command)
        ours = [PMUEMU, "linux", *board.options, "--kernel", version]
        words = ["--", *command.split()]
        bench.call([*ours, *words])
        peers = {"QEMU": ARGUMENTS, **({"QEMU, self-tests": PLAIN} if command == "true" else {})}
        for peer, arguments in peers.items():
            bench.compare(f"{version} cold: `{command}`", [*ours, "--no-cache", *words],
                          qemu(board, image, archive, "-icount", "shift=0,sleep=off", arguments=arguments),
                          f"{peer}, icount", runs=3)
            bench.compare(f"{version} restored: `{command}`", [*ours, *words],
                          qemu(board, image, archive, arguments=arguments), peer, runs=3)


def compare_board(bench, board, arch):
    if not shutil.which(board.emulator):
        bench.note(f"linux: no {board.emulator} to compare with (Debian: {board.package}).")
        return
    bench.call([PMUEMU, "kernels", "fetch", "--arch", arch, "6.1", "6.12"])
    images = dict(re.findall(r"(?m)^(\S+) +\S+ +(.*)$", output(PMUEMU, "kernels")))
    for version in ("6.12",) if bench.quick else ("6.1", "6.12"):
        beside_qemu(bench, board, version + board.suffix, images[version + board.suffix])
    bench.table(f"linux on {arch}: from the start to the result")


def beside_older(bench):
    older = os.environ.get("PMUEMU_OLDER")
    words = ["--kernel", "6.12", "--", "perf", "record", "true"]
    peer = older and [os.path.abspath(older), "linux", *words]
    for case, options in ("`perf record true`", []), ("the same, isolated", ["--isolated"]):
        ours = [PMUEMU, "linux", *options, *words]
        for command in filter(None, (ours, peer)):
            bench.call([*command[: command.index("--")], "--", "true"])
        bench.compare(case, ours, peer, "the older pmuemu", runs=3)


def alone(bench):
    work = ["--", "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"]
    cases = [("`true`", ["--", "true"]), ("`true`, isolated", ["--isolated", "--", "true"]),
             ("`perf stat true`", ["--", "perf", "stat", "true"]),
             ("a shell loop, 1 core", work),
             ("the same, 3 more cores idle", ["--smp", "4", *work]),
             ("the same, 1 core, `--check`", ["--check", *work])]
    if not bench.quick:
        data = bench.folder / "data"
        data.write_bytes(os.urandom(256 << 20))
        read = ["--", "dd", f"if={data}", "of=/dev/null", "bs=128k"]
        cases += [("`--add` of 256 MiB, isolated", ["--isolated", "--add", data, "--", "true"]),
                  ("reading it, isolated", ["--isolated", "--add", data, *read]),
                  ("reading it from the host's tree", read),
                  ("the same, not named on the command line",
                   ["--env", f"DATA={data}", "--", "sh", "-c", "dd if=$DATA of=/dev/null bs=128k"]),
                  ("`sleep 100`", ["--", "sleep", "100"])]
    for case, arguments in cases:
        bench.call([PMUEMU, "linux", *arguments])
        bench.compare(case, [PMUEMU, "linux", *arguments])


def run(bench):
    bench.call([PMUEMU, "kernels", "fetch", "6.1", "6.12"])
    compare_board(bench, Pc(), "amd64")
    if not bench.quick:
        beside_older(bench)
    alone(bench)
    bench.table("linux: from the snapshot")
