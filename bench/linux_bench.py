"""`pmuemu linux` beside QEMU, which boots the same bzImage and runs the same command."""

import os
import re
import shutil
import subprocess

from harness import PMUEMU

# QEMU gets the arguments with which pmuemu saves time, and need not print the log.
ARGUMENTS = "console=ttyS0 quiet panic=-1 cryptomgr.notests initcall_blacklist=jent_mod_init"
COMMANDS = ["true", "perf stat -e task-clock ls"]


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def initramfs(bench, command):
    """Holds busybox, and perf only if the command needs it."""
    root = bench.folder / "root"
    shutil.rmtree(root, ignore_errors=True)
    for name in ("busybox", *(["perf"] if "perf" in command else [])):
        program = shutil.which(name)
        libraries = re.findall(r"\s(/\S+)", output("ldd", program))
        for path, source in [(f"/bin/{name}", program), *zip(libraries, libraries)]:
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / path[1:])
    (root / "init").write_text(
        "#!/bin/busybox sh\n/bin/busybox --install -s /bin; export PATH=/bin; mkdir /proc /sys\n"
        f"mount -t proc proc /proc; mount -t sysfs sys /sys\n{command}\npoweroff -f\n")
    (root / "init").chmod(0o755)
    bench.call("cd root && find . | busybox cpio -o -H newc > ../initramfs")
    return bench.folder / "initramfs"


def qemu(image, archive, *options):
    return ["qemu-system-x86_64", "-accel", "tcg", *options, "-cpu", "EPYC", "-m", "1G",
            "-nographic", "-no-reboot", "-nic", "none", "-kernel", image, "-initrd", archive,
            "-append", ARGUMENTS]


def beside_qemu(bench, version, image):
    for command in COMMANDS[: 1 if bench.quick else None]:
        archive = initramfs(bench, command)
        ours = [PMUEMU, "linux", "--kernel", version]
        words = ["--", *command.split()]
        bench.compare(f"{version} cold: `{command}`", [*ours, "--no-cache", *words],
                      qemu(image, archive, "-icount", "shift=0,sleep=off"), "QEMU, icount", runs=3)
        bench.call([*ours, *words])
        bench.compare(f"{version} restored: `{command}`", [*ours, *words], qemu(image, archive),
                      "QEMU", runs=3)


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
    images = dict(re.findall(r"(?m)^(\S+) +\S+ +(.*)$", output(PMUEMU, "kernels")))
    if shutil.which("qemu-system-x86_64"):
        for version in ("6.12",) if bench.quick else ("6.1", "6.12"):
            beside_qemu(bench, version, images[version])
        bench.table("linux: from the start to the result")
    else:
        bench.note("linux: no qemu-system-x86_64 to compare with (Debian: qemu-system-x86).")
    alone(bench)
    bench.table("linux: from the snapshot")
