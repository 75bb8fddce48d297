"""No option overwrites what the user still wants, and output that is lost is a failure."""

import shutil
import unittest

from harness import PMUEMU, ROOT, CommandTest


class Outputs(CommandTest):
    def setUp(self):
        super().setUp()
        for name in "a.pmu", "b.pmu":
            shutil.copy(ROOT / "examples" / "first.pmu", self.folder / name)
        shutil.copy(ROOT / "examples" / "ci" / "column.din", self.folder / "t")
        shutil.copy("/bin/true", self.folder / "prog")
        (self.folder / "link").symlink_to("t")
        (self.folder / "notes").write_text("notes\n")

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def refused(self, line, cause):
        before = self.files()
        result = self.call("sh", "-c", f"PATH=.:$PATH {PMUEMU} {line}", status=None)
        self.assertIn(result.returncode, (2, 125), line)
        self.assertIn(cause, result.stderr, line)
        self.assertEqual(self.files(), before, line)

    def test_an_input_is_not_overwritten(self):
        for line in ("replay -o t t", "replay -o link ./t", "replay -o t - < t", "stat -o prog ./prog",
                     "stat --html prog prog", "stat --save notes -- cat notes", "record -o prog ./prog",
                     "run --msr-log a.pmu a.pmu", "boot --initrd notes --check-json notes prog",
                     "linux --add notes --timeline notes -- true", "stat -o notes true >> notes"):
            self.refused(line, "needs a file of its own")

    def test_two_outputs_do_not_share_a_file(self):
        for line in ("stat --save f -o f true", "stat --html ./f --timeline f true", "replay -o notes --html notes t",
                     "stat --baseline f --update -o f true", "record --save perf.data true"):
            self.refused(line, "need a file each")

    def test_a_file_is_replaced_only_by_its_own_kind(self):
        lines = {"run --junit {} b.pmu": "x", "run --html {} b.pmu": "h", "stat --save {} true": "r",
                 "record -o {} true": "p", "stat --baseline {} --update true": "b"}
        for line, name in [*lines.items(), *lines.items(), ("stat -o {} true", "notes")]:
            self.pmuemu(*line.format(name).split())
        self.refused("run --junit *.pmu", "a.pmu, which is a scenario")
        for line, own in [*lines.items(), ("stat -o {} true", None)]:
            for name in {"prog", "a.pmu", *lines.values()} - {own}:
                self.refused(line.format(name), name)

    def test_devices_and_streams_may_be_shared(self):
        self.pmuemu("stat", "-o", "/dev/null", "--save", "/dev/null", "--", "cat", "/dev/null")
        self.call("sh", "-c", f"{PMUEMU} stat -o /dev/stdout true > notes")
        self.assertIn("instructions", (self.folder / "notes").read_text())

    def test_a_failed_run_keeps_the_baseline(self):
        self.pmuemu("stat", "--baseline", "b", "--update", "true")
        before = self.files()
        self.assertIn("b was not updated", self.pmuemu("stat", "--baseline", "b", "--update", "false", status=1).stderr)
        self.assertEqual(self.files(), before)

    def test_output_that_cannot_be_written_is_a_failure(self):
        for line, status in (("stat true 2> /dev/full", 125), ("stat -I 1 true 2> /dev/full", 125),
                             ("stat true 2>&-", 125), ("replay t 2> /dev/full", 2), ("run a.pmu > /dev/full", 2),
                             ("stat --save /dev/full true", 125), ("record -o /dev/full true", 125)):
            self.call("sh", "-c", f"{PMUEMU} {line}", status=status)


if __name__ == "__main__":
    unittest.main()
