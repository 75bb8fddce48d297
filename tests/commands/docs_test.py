"""The README and docs/ are true: their commands, scenarios and exercises are run.

In a ```console block, a line that starts with "$ " is a command and those after it are its output,
where "..." stands for any text, or by itself for any lines. A ```pmu block is a scenario that must
pass. A lesson's ```answer block must solve its exercise.

After a change to the model's estimates, PMUEMU_UPDATE_DOCS=1 rewrites the outputs that differ.
"""

import os
import pathlib
import re
import unittest

from harness import PMUEMU, ROOT, CommandTest
from linux_harness import new_cache

LESSONS = sorted((ROOT / "docs" / "lessons").glob("[0-9]*.md"))
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
TRANSCRIPTS = [ROOT / "README.md", *LESSONS,
               *(ROOT / "docs" / f"{name}.md" for name in ("checking", "ci", "explain", "replay"))]
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(text, language):
    return list(re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL))


def matches(shown, output):
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r" *\n"
        for line in map(str.rstrip, shown.splitlines())
    )
    return re.fullmatch(pattern + r"\n*", output) is not None


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


class Docs(CommandTest):
    def output_of(self, command):
        tools = pathlib.Path(PMUEMU).parent
        for name, target in (("build", tools), *((n, ROOT / n) for n in ("examples", "docs"))):
            if not (self.folder / name).exists():
                (self.folder / name).symlink_to(target)
        environment = new_cache(tools / "tests" / "cache")
        environment["PATH"] = f"{tools}:{environment['PATH']}"
        return self.call("sh", "-ec", f"exec 2>&1\n{command}", env=environment, timeout=1200).stdout

    def check_command(self, found):
        """Returns the command with its true output."""
        command, shown = found.groups()
        output = self.output_of(command)
        if matches(shown, output):
            return found[0]
        if not os.environ.get("PMUEMU_UPDATE_DOCS"):
            self.assertEqual(shown, output, command)
        return f"$ {command}\n" + "".join(line.rstrip() + "\n" for line in output.splitlines())

    def test_commands_print_what_the_pages_show(self):
        for page in TRANSCRIPTS:
            with self.subTest(page=page.name):
                text = before = page.read_text()
                for block in blocks(before, "console"):
                    text = text.replace(block[0], f"```console\n{COMMAND.sub(self.check_command, block[1])}```")
                if text != before:
                    page.write_text(text)

    def test_the_scenarios_in_the_pages_pass(self):
        for page in PAGES:
            for number, block in enumerate(blocks(page.read_text(), "pmu")):
                (self.folder / f"{page.stem}-{number}.pmu").write_text(block[1])
        self.pmuemu("run", ".")

    def test_links_lead_to_a_file_and_a_heading(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text()):
                with self.subTest(page=page.name, link=path):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_each_exercise_fails_until_it_has_its_answer(self):
        self.assertEqual(len(LESSONS), 8)
        for lesson in LESSONS:
            with self.subTest(lesson=lesson.name):
                exercise = lesson.parent / "exercises" / f"{lesson.name[0]}.pmu"
                (answer,) = blocks(lesson.read_text(), "answer")
                self.pmuemu("run", exercise, status=1)
                solved = exercise.read_text().replace("# your answer", answer[1])
                self.pmuemu("run", "-", input=solved)

    def test_the_reference_names_every_statement_and_place(self):
        reference = (ROOT / "docs" / "scenarios.md").read_text()
        names = re.findall(r"^  (\w+)", self.pmuemu("shell", input="help\n").stdout, re.MULTILINE)
        self.assertIn("wrmsr", names)
        self.assertEqual([n for n in names if not re.search(rf"`(print )?{n}\b", reference)], [])


if __name__ == "__main__":
    unittest.main()
