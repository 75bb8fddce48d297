"""What the command tests share: the built tool, a scratch folder and a compiler for guests."""

import atexit
import os
import pathlib
import subprocess
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PMUEMU = os.environ.get("PMUEMU", str(ROOT / "build" / "pmuemu"))
FULL = os.environ.get("PMUEMU_TEST_FULL") == "1"
X86_CPUS = ("zen4", "broadwell")

# Keeps what `record` copies out of the real ~/.debug.
BUILD_IDS = tempfile.TemporaryDirectory()
atexit.register(BUILD_IDS.cleanup)
os.environ["PERF_BUILDID_DIR"] = BUILD_IDS.name


class CommandTest(unittest.TestCase):
    """A test with an empty folder of its own, in which its commands run."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = pathlib.Path(scratch.name)

    def call(self, *command, status=0, **options):
        """Runs a command and checks its exit status, unless `status` is None."""
        options = {"cwd": self.folder, "text": True, "timeout": 300, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run([str(word) for word in command], capture_output=True, **options)
        if status is not None:
            self.assertEqual(result.returncode, status, f"{command}\n{result.stderr}")
        return result

    def pmuemu(self, *arguments, **options):
        return self.call(PMUEMU, *arguments, **options)

    def compile(self, source, *flags, compiler="cc"):
        """Builds tests/guests/SOURCE into the scratch folder and returns the program's path."""
        program = self.folder / pathlib.Path(source).stem
        self.call(compiler, "-O2", "-o", program, ROOT / "tests" / "guests" / source, *flags)
        return program
