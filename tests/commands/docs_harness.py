"""What the tests of the manual's pages share: finding their commands, and running them."""

import pathlib
import re

from harness import PMUEMU, ROOT, CommandTest
from linux_harness import new_cache

COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(text, language):
    return list(re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL))


class DocsTest(CommandTest):
    def output_of(self, command):
        tools = pathlib.Path(PMUEMU).parent
        for name, target in (("build", tools), *((n, ROOT / n) for n in ("examples", "docs"))):
            if not (self.folder / name).exists():
                (self.folder / name).symlink_to(target)
        environment = new_cache(tools / "tests" / "cache")
        environment["PATH"] = f"{tools}:{environment['PATH']}"
        return self.call("sh", "-ec", f"exec 2>&1\n{command}", env=environment, timeout=1200).stdout
