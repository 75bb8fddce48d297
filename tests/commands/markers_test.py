"""The markers with which a program says what to count."""

import unittest

from harness import ROOT
from profiles import Profile
from stat_harness import HERMETIC, StatTest, parse

INNER = 'instructions@inner, "quoted"'
MARKER = 40  # an upper bound on the instructions of one


class MarkersTest(StatTest):
    def build(self, compiler="cc"):
        return self.compile("profile/markers.c", "-g", "-static", "-pthread", f"-I{ROOT}/include", compiler=compiler)

    def count(self, program, kind, set_up, work, *flags):
        """The numbers have one length, so that reading them costs the same."""
        return self.stat(program, kind, f"{set_up:07}", f"{work:07}", events="instructions", flags=(*HERMETIC, *flags)).counts

    def test_each_kind_gives_the_work_whatever_the_set_up(self):
        for compiler in ("cc", "aarch64-linux-gnu-gcc"):
            program = self.build(compiler)
            for kind, *flags in (["callgrind"], ["cachegrind"], ["zero"], ["prctl"], ["toggle", "--no-collect-atstart"]):
                with self.subTest(kind, compiler=compiler):
                    count = self.count(program, kind, 1, 5000, *flags)["instructions"]
                    self.assertIn(count, range(10000, 10000 + 2 * MARKER))
                    self.assertEqual(self.count(program, kind, 900000, 6000, *flags)["instructions"], count + 2000)

    def test_what_came_before_a_stop_or_toggle_stays(self):
        program = self.build()
        for kind, set_up, work in (("stop first", 0, 2), ("toggle", 4, 0)):
            few, many = (self.count(program, kind, n, m)["instructions"] for n, m in ((1000000, 1000000), (1000003, 1000500)))
            self.assertEqual(many - few, 3 * set_up + 500 * work)

    def test_valgrinds_own_macros(self):
        counts = self.stat(self.compile("profile/valgrind_macros.c"), events="instructions").counts
        self.assertIn(counts["instructions"], range(2000, 2000 + MARKER))

    def test_named_regions_nest_and_add_up_over_threads(self):
        for compiler in ("aarch64-linux-gnu-gcc", "cc"):
            program = self.build(compiler)
            few, many = self.count(program, "regions", 1, 1000000), self.count(program, "regions", 700000, 1000100, "--smp", "2")
            self.assertIn(few[INNER], range(12000000, 12000000 + 6 * MARKER))
            self.assertEqual(many[INNER] - few[INNER], 2 * 3 * 200)
            self.assertEqual(many["instructions@outer"] - few["instructions@outer"], 2 * 4 * 200)
        self.call(program, "regions", 1, 1)
        self.assertRegex(self.pmuemu("stat", "-e", "instructions", program, "regions", 1, 1000).stderr,
                         r"Region 'outer':\n\n +1[67],\d{3} +instructions")

    def test_dumps_are_regions(self):
        counts = self.count(self.build(), "dumps", 50000, 1000)
        self.assertIn(counts["instructions@once"], range(2000, 2000 + MARKER))
        self.assertIn(counts["instructions@twice"], range(4000, 4000 + MARKER))

    def test_profiles_and_replays_heed_them(self):
        program = self.build()
        for kind in ("prctl", "callgrind", "regions"):
            counts = self.count(program, kind, 70000, 5000, "--save", "run.rec", "--profile", "costs")
            profile = Profile(self.folder / "costs")
            self.assertEqual(sum(costs[0] for costs in profile.own.values()), counts["instructions"])
            self.assertEqual(parse(self.pmuemu("replay", "-x,", "run.rec").stderr), counts)
            if kind != "regions":
                self.assertEqual((profile.own["spin"], profile.calls_of("spin")), ([10001], 1))

    def test_a_baseline_keeps_regions(self):
        command = ("stat", "-o", "/dev/null", "--baseline", "counts")
        program = self.build()
        self.pmuemu(*command, "-e", "instructions", "--update", program, "regions", 1, 1000)
        self.pmuemu(*command, program, "regions", 1, 1000)
        self.assertRegex(self.pmuemu(*command, program, "regions", 1, 1001, status=1).stderr, r"\+16 .* instructions@outer")
        self.pmuemu(*command, "--tolerance", "instructions=1%", program, "regions", 1, 1001)

    def test_regions_that_never_end(self):
        self.assertIn("limit of 64", self.pmuemu("stat", self.build(), "endless", 1, 1, status=125).stderr)


if __name__ == "__main__":
    unittest.main()
