"""The README and docs/ are true: their commands, scenarios and exercises are run.

In a ```console block, a line that starts with "$ " is a command and those after it are its output,
where "..." stands for any text, or by itself for any lines. A ```pmu block is a scenario that must
pass. A lesson's ```answer block must solve its exercise. Links and paths must lead somewhere, and
neither the pages nor the source may use a word that the project has retired.

After a change to the model's estimates, PMUEMU_UPDATE_DOCS=1 rewrites the outputs that differ.
"""

import os
import re
import unittest

from docs_harness import COMMAND, DocsTest, blocks
from harness import ROOT

# Those that run scenarios. The later ones have lessons_test.py.
LESSONS = sorted((ROOT / "docs" / "lessons").glob("[1-8]-*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").rglob("*.md")]
TRANSCRIPTS = [ROOT / "README.md", *LESSONS,
               *(ROOT / "docs" / f"{name}.md"
                 for name in ("checking", "ci", "explain", "platform", "replay", "stat"))]

FOLDERS = sorted(path for path in ROOT.iterdir()
                 if path.is_dir() and not path.name.startswith((".", "build")))
TREE = [path for folder in FOLDERS for path in (folder, *folder.rglob("*"))]
TEXT_SUFFIXES = {".c", ".h", ".js", ".md", ".pmu", ".py"}

# Words that once had a private meaning here, and what to write instead.
RETIRED = {
    "laps?": "iteration",
    "trails?": "branch buffer",
    "judge[ds]?|judging": "resolve, compare or check",
    "owe[ds]?|owing": "pending or deferred",
    "tally|tallies": "accumulator, count or totals",
    "shapes?": "layout, format, parameters or template",
}
# This one is plain English in a sentence, so it is retired only as a part of a name.
RETIRED_IN_NAMES = {"facts?": "journal entry"}
PUBLIC_NAMES = {"pmu_scenario_tally", "pmu_float_shape", "PMU_FLOAT_SHAPES"}


def matches(shown, output):
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r" *\n"
        for line in map(str.rstrip, shown.splitlines())
    )
    return re.fullmatch(pattern + r"\n*", output) is not None


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def advice_on(name):
    """What to write instead, if a word or a part of a snake_case or camelCase name is retired."""
    parts = [part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    retired = RETIRED | RETIRED_IN_NAMES if len(parts) > 1 else RETIRED
    return next((advice for pattern, advice in retired.items()
                 if any(re.fullmatch(pattern, part) for part in parts)), None)


def paths_in(text):
    """The paths in backquotes that are meant to be in this tree."""
    folders = tuple(f"{folder.name}/" for folder in FOLDERS)
    for path in re.findall(r"`<?([\w./+-]+)>?`", text):
        of_ours = path.startswith(folders) or path.endswith((".c", ".h", ".py"))
        of_linux = path.startswith("arch/")
        has_placeholder = re.search(r"[A-Z]{4}", path)
        if of_ours and not of_linux and not has_placeholder:
            yield path.rstrip("/")


class Docs(DocsTest):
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

    def test_the_table_in_the_readme_lists_every_page(self):
        table = (ROOT / "README.md").read_text().partition("## Manual")[2]
        pages = [page.name for page in (ROOT / "docs").glob("*.md")]
        self.assertEqual([name for name in pages if f"(docs/{name})" not in table], [])

    def test_paths_in_backquotes_exist(self):
        """A page may leave out the leading folders, as in `core.h`."""
        tree = [f"/{path.relative_to(ROOT)}" for path in TREE]
        missing = [f"{page.name}: {path}" for page in PAGES for path in paths_in(page.read_text())
                   if not any(known.endswith(f"/{path}") for known in tree)]
        self.assertEqual(missing, [])

    def test_retired_words_stay_out_of_the_pages_and_the_source(self):
        files = [path for path in (ROOT / "README.md", *TREE) if path.suffix in TEXT_SUFFIXES
                 and path.relative_to(ROOT).parts[0] not in ("bench", "tests")]
        names = {path.relative_to(ROOT): set(re.findall(r"\w+", f"{path.stem} {path.read_text()}"))
                 for path in files}
        advice = {name: advice_on(name) for name in set().union(*names.values()) - PUBLIC_NAMES}
        found = [f"{path}: {name}; write {advice[name]}"
                 for path in sorted(names) for name in sorted(names[path]) if advice.get(name)]
        self.assertFalse(found, "\n" + "\n".join(found))

    def test_each_exercise_fails_until_it_has_its_answer(self):
        self.assertEqual(len(LESSONS), 8)
        for lesson in LESSONS:
            with self.subTest(lesson=lesson.name):
                exercise = lesson.parent / "exercises" / f"{lesson.name[0]}.pmu"
                (answer,) = blocks(lesson.read_text(), "answer")
                self.pmuemu("run", exercise, status=1)
                solved = exercise.read_text().replace("# your answer", answer[1])
                self.pmuemu("run", "-", input=solved)

    def test_an_exercise_needs_only_what_has_been_taught(self):
        """Each word of an answer is in the text of its lesson or an earlier one, or in the exercise."""
        taught = ""
        for lesson in LESSONS:
            with self.subTest(lesson=lesson.name):
                exercise = (lesson.parent / "exercises" / f"{lesson.name[0]}.pmu").read_text()
                taught += lesson.read_text().partition("## Exercise")[0]
                (answer,) = blocks(lesson.read_text(), "answer")
                known = set(re.findall(r"\w+", taught.lower()))
                known |= set(re.findall(r"\w+", exercise.lower()))
                self.assertEqual(set(re.findall(r"\b[a-z]\w*", answer[1].lower())) - known, set())
                self.assertNotRegex(exercise, r"(?m)^ *code ")

    def test_the_reference_names_every_statement_and_place(self):
        reference = (ROOT / "docs" / "scenarios.md").read_text()
        names = re.findall(r"^  (\w+)", self.pmuemu("shell", input="help\n").stdout, re.MULTILINE)
        self.assertIn("wrmsr", names)
        self.assertEqual([n for n in names if not re.search(rf"`(print )?{n}\b", reference)], [])


if __name__ == "__main__":
    unittest.main()
