"""The build refuses an include that crosses a boundary of cmake/Layers.cmake."""

import pathlib
import re
import shutil
import unittest

from harness import PMUEMU, ROOT, CommandTest


class LayersTest(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT, self.folder, dirs_exist_ok=True,
                        ignore=shutil.ignore_patterns(".*", "build", "build-*", "tests"))
        cache = (pathlib.Path(PMUEMU).parent / "CMakeCache.txt").read_text()
        self.call("cmake", "-B", "build", "-DPMUEMU_TESTS=OFF",
                  *(f"-D{line}" for line in re.findall(r"(?m)^Unicorn_\w+:.*", cache)))
        self.call("cmake", "--build", "build", "--target", "layers")

    def refusal(self, path, edit):
        """What the build says of a file with this edit, which is then taken back."""
        file = self.folder / path
        before = file.read_text()
        file.write_text(edit(before))
        result = self.call("cmake", "--build", "build", status=None)
        file.write_text(before)
        self.assertNotEqual(result.returncode, 0, path)
        return " ".join((result.stdout + result.stderr).split())

    def test_a_crossing_or_a_cycle_fails_the_build(self):
        for path, header in (
            ("cli/main.c", '"base/bits.h"'),
            ("debug/monitor.c", '"model/core.h"'),
            ("reports/html/report.h", '"../../model/core.h"'),
            ("cpu/seam/seam.c", '"cpu/engine.h"'),
            ("user/abi/abi.h", '"user/os/os.h"'),
            ("model/core.c", "<pmuemu/process.h>"),
            ("machine/machine.c", "<unicorn/unicorn.h>"),
            ("machine/scheduler.c", '"cpu/x86.h"'),
            ("include/pmuemu/core.h", '"base/bits.h"'),
        ):
            said = self.refusal(path, lambda text: f"{text}#include {header}\n")
            self.assertIn(f"{path} may not include {header[1:-1]}", said)
        said = self.refusal("cmake/Layers.cmake", lambda text: text.replace("(mmu ", "(mmu model "))
        self.assertIn("mmu/ cannot use model", said)


if __name__ == "__main__":
    unittest.main()
