"""--baseline, --tolerance and --update."""

import unittest

from harness import CommandTest

BASELINE = """\
pmuemu baseline 1
           1000  instructions
             10  L1-dcache-loads
    unsupported  cycles
end
"""
WRITTEN = BASELINE.replace("baseline 1", "baseline 2").replace("end", "setting cpu zen4\nend")


class BaselineTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.baseline = self.folder / "counts"
        self.baseline.write_text(BASELINE)

    def replay(self, *options, fetches=1000, loads=10, status=0):
        return self.pmuemu("replay", "--baseline=counts", "-o/dev/null", *options, "-",
                           input="2 1000\n" * fetches + "0 8000\n" * loads, status=status).stderr

    def test_update_makes_and_rewrites_the_file(self):
        self.baseline.unlink()
        self.assertIn("--update", self.replay(status=2))
        self.replay("--update", "-e", "instructions,L1-dcache-loads,cycles")
        self.assertEqual(self.baseline.read_text(), WRITTEN)
        self.assertEqual(self.replay(), "")
        self.assertIn("+5", self.replay("--update", loads=15))
        self.assertEqual(self.baseline.read_text(), WRITTEN.replace(" 10 ", " 15 "))

    def test_a_moved_count_fails_with_a_table(self):
        table = self.replay(fetches=1001, status=1)
        self.assertRegex(table, r"FAIL +1000 +1001 +\+1 +\+0.100% +0% +instructions\n")
        self.assertNotIn("L1-dcache-loads", table)
        self.assertEqual(self.baseline.read_text(), BASELINE)

    def test_both_edges_of_a_tolerance(self):
        for fetches, status in ((979, 1), (980, 0), (1020, 0), (1021, 1)):
            self.replay("--tolerance=2%", fetches=fetches, status=status)

    def test_an_event_can_have_its_own_tolerance(self):
        options = ["--tolerance", "L1-dcache-loads=10%", "--tolerance", "0.5"]
        self.assertRegex(self.replay(*options, fetches=1005, loads=11), r"ok .* 10% +L1-dcache-loads")
        self.replay(*options, fetches=1006, status=1)
        self.assertIn("not counted", self.replay("--tolerance=cycels=1%", status=2))
        for bad in ("", "+-1", "1%%", "nan", "five"):
            self.assertIn("not a tolerance", self.replay(f"--tolerance={bad}", status=2))

    def test_an_event_on_one_side_only_fails(self):
        self.assertRegex(self.replay("-einstructions,cycles", status=1), "10 +absent")
        self.assertRegex(self.replay("--tolerance=100", loads=0, status=1), "10 +unsupported")

    def test_text_as_people_save_it(self):
        for text in (BASELINE.replace("\n", " \r\n\r\n"), "\ufeff# why\n" + BASELINE,
                     BASELINE.upper(), WRITTEN.replace("end", "FUNCTION\t1 2\t0 f(int, int) \r\nend"),
                     BASELINE.replace("  ", "\t").rstrip()):
            self.baseline.write_text(text, newline="")
            self.replay()

    def test_a_bad_file_is_refused_and_never_overwritten(self):
        for text, cause in (
            (BASELINE[:-4], "truncated"),
            (BASELINE.replace("baseline 1", "baseline 3"), "newer"),
            (WRITTEN.replace("end", "function 1 2 main\nend"), "counts:6: a function needs a count for each of the 3"),
            (WRITTEN.replace("end", "function 1 2 0 main\n5 faults\nend"), "counts:7: the events must come before"),
            (BASELINE.replace("1000", "1,000"), "counts:2:"),
            (BASELINE.replace("cycles", "instructions"), "twice"),
            ("my notes\n", "not a baseline"),
        ):
            self.baseline.write_text(text)
            self.assertIn(cause, self.replay(status=2))
            self.assertIn(cause, self.replay("--update", status=2))
            self.assertEqual(self.baseline.read_text(), text)

    def test_stat(self):
        self.baseline.unlink()
        stat = ["stat", "--baseline=counts", "-einstructions"]
        self.pmuemu(*stat, "--update", "--", "seq", "10")
        self.pmuemu(*stat, "--", "seq", "10")
        self.assertIn("FAIL", self.pmuemu(*stat, "--", "seq", "1000", status=1).stderr)
        kept = self.baseline.read_text()
        killed = self.pmuemu(*stat, "--update", "--", "sh", "-c", "kill -9 $$", status=137)
        self.assertIn("not updated", killed.stderr)
        self.assertEqual(self.baseline.read_text(), kept)


if __name__ == "__main__":
    unittest.main()
