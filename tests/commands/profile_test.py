"""--profile, --top and --function, and baselines that name a function."""

import json
import unittest

from profiles import Profile
from stat_harness import EVENTS, FREESTANDING, HERMETIC, StatTest

WORK = ("-g", "-fno-ipa-ra", *FREESTANDING)


class ProfileTest(StatTest):
    def profile(self, *command, flags=(), events="instructions"):
        path = self.folder / "costs"
        result = self.stat(*command, events=events, flags=("--profile", path, *flags))
        return result.counts, Profile(path)

    def callgrind(self, program):
        path = self.folder / "callgrind.out"
        self.call("valgrind", "--tool=callgrind", "--separate-recs=1", "--show-below-main=yes",
                  "--vex-guest-chase=no", f"--callgrind-out-file={path}", program)
        return Profile(path)

    def escapes(self):
        return self.compile("profile/escapes.cpp", "-g", "-pthread", compiler="c++")

    def test_functions_lines_and_calls_equal_callgrinds(self):
        for source, compiler, flags in (("calls.c", "cc", ()), ("shapes.cpp", "c++", ("-fno-rtti", "-fno-exceptions"))):
            for level in ("-O0", "-O2"):
                with self.subTest(source=source, level=level):
                    program = self.compile(f"profile/{source}", level, *WORK, *flags, compiler=compiler)
                    ours, theirs = self.profile(program)[1], self.callgrind(program)
                    # Callgrind misses the block that ends the program.
                    self.assertEqual(ours.own.pop("_start"), [4])
                    functions = sorted(set(theirs.own) - {"_start"})
                    self.assertGreater(len(functions), 4)
                    self.assertEqual(ours.own, {name: theirs.own[name] for name in functions})
                    self.assertEqual([ours.inclusive(name) for name in functions],
                                     [theirs.inclusive(name) for name in functions])
                    self.assertEqual(ours.calls, theirs.calls)
                    for place, costs in theirs.lines.items():
                        if place[0] != "_start":
                            self.assertEqual(ours.lines[place], costs, place)

    def test_the_parts_add_up_to_counts_that_it_does_not_change(self):
        events = f"{EVENTS},task-clock,cs,L1-icache-loads,stalled-cycles-frontend,cpu/event=0xc0,cmask=2,name=twos/"
        command = ("sh", "-c", "seq 3000 | sort -r | wc -l")
        for events, flags in ((events, HERMETIC), (EVENTS, (*HERMETIC, "--smp", "3")), (EVENTS, (*HERMETIC, "-i"))):
            with self.subTest(flags=flags):
                counts, profile = self.profile(*command, flags=flags, events=events)
                self.assertEqual(counts, self.stat(*command, flags=flags, events=events).counts)
                sums = dict(zip(profile.events, map(sum, zip(*profile.own.values()))))
                self.assertEqual(list(sums.values()), profile.totals)
                if "task-clock" in sums:
                    self.assertAlmostEqual(sums.pop("task-clock") / 1e6, float(counts.pop("task-clock")), delta=0.01)
                self.assertEqual(sums, counts)

    def test_compiled_and_interpreted_blocks_and_a_replay_agree(self):
        events = f"{EVENTS},task-clock,L1-dcache-loads"
        cases = [(("--cpu", "broadwell"), "sort", self.write_words("words", 500)), (("--smp", "2"), self.escapes()),
                 (("--function", "leaf"), self.compile("profile/calls.c", *WORK))]
        for architecture in ("aarch64", "sparc64", "powerpc"):
            program = self.compile("profile/sorter.c", "-g", "-static", compiler=f"{architecture}-linux-gnu-gcc")
            cases.append(((), program.rename(program.with_name(architecture))))
        # A timeline stops the model at set times, which may fall inside a block.
        cases += [(("--timeline", "timeline.json"), *command) for _, *command in cases[:1] + cases[-3:]]
        for flags, *command in cases:
            with self.subTest(command[0]):
                compiled = self.profile(*command, flags=(*HERMETIC, *flags, "--save", "run.rec"), events=events)[1]
                interpreted = self.profile(*command, flags=(*HERMETIC, *flags, "--no-jit"), events=events)[1]
                self.pmuemu("replay", "--profile", "replayed", *(flags if "--function" in flags else ()), "run.rec")
                for other in (interpreted, Profile(self.folder / "replayed")):
                    self.assertTrue((compiled.lines, compiled.called) == (other.lines, other.called))
                if not flags:
                    self.assertEqual(compiled.calls["main", "shuffle"], 3)
                    self.assertEqual(compiled.calls["shuffle", "next"], 3 * 2000)

    def test_longjmp_exceptions_signals_threads_and_children(self):
        profile = self.profile(self.escapes())[1]
        for function in ("jumper", "thrower", "handler", "in_thread", "in_child"):
            with self.subTest(function):
                self.assertEqual(profile.calls_of(function), 10)
                self.assertEqual(profile.called[function, "spin"], [profile.own["spin"][0] // 5])
                self.assertIn(profile.inclusive(function), range(10 * 20000, 5_000_000))
        self.assertIn(profile.own["spin"][0], range(50 * 20000, 50 * 20005))
        self.assertEqual(profile.calls["main", "between"], 20)
        self.assertEqual(profile.calls["main", "afterwards"], 1)
        self.assertLess(profile.inclusive("between"), 5_000_000)

    def test_callgrind_annotate_reads_it(self):
        counts, _ = self.profile(self.compile("profile/calls.c", *WORK), events="instructions,cycles")
        shown = self.call("callgrind_annotate", "--inclusive=yes", "costs")
        self.assertEqual(shown.stderr, "")
        self.assertRegex(shown.stdout, rf"{counts['instructions']:,} \(100.0%\) .*PROGRAM TOTALS")
        self.assertIn("sum += recursive(n - 2);", shown.stdout)

    def test_a_separate_debug_file_is_found(self):
        program = self.compile("profile/calls.c", *WORK)
        whole = self.profile(program)[1]
        self.call("objcopy", "--only-keep-debug", program, "calls.debug")
        self.call("objcopy", "--strip-all", "--add-gnu-debuglink=calls.debug", program)
        self.assertEqual(self.profile(program)[1].lines, whole.lines)

    def test_symbols_are_those_of_the_file_that_ran(self):
        program = self.compile("profile/regression.c")
        self.stat(program, flags=("--save", "run.rec"))
        other = self.compile("profile/calls.c", *WORK)
        # The copy is only in the run's private layer: the host's file stays another program.
        self.assertEqual(self.profile("sh", "-c", "cp regression calls; ./calls", flags=HERMETIC)[1].own["check"], [2000002])
        other.rename(program)
        self.assertRegex(self.pmuemu("replay", "--top", "run.rec").stderr, r"function\n.* regression \(changed")

    def test_the_loader_is_no_caller(self):
        profile = self.profile(self.compile("profile/sorter.c", "-Wl,-z,lazy"))[1]
        self.assertEqual(profile.calls["main", "qsort"], 3)

    def test_top(self):
        shown = self.pmuemu("stat", "--top", "-e", "instructions", self.compile("profile/regression.c")).stderr
        self.assertRegex(shown, r"function\n.* 8000002 +1  parse \(regression\)\n.* 2000002 +1  check ")

    def test_function(self):
        program = self.compile("profile/regression.c")
        # Each is a move, the rounds of two instructions, and a return.
        for names, expected in ((["check"], 2_000_002), (["check", "par*"], 10_000_004)):
            flags = [word for name in names for word in ("--function", name)]
            self.assertEqual(self.stat(program, events="instructions", flags=flags).counts["instructions"], expected)
        self.assertIn("no function named chek ran", self.pmuemu("stat", "--function", "chek", program, status=125).stderr)

    def test_function_takes_a_cpp_name_without_its_parameters(self):
        program = self.compile("profile/shapes.cpp", *WORK, "-fno-rtti", "-fno-exceptions", compiler="c++")
        counts = self.stat(program, events="instructions", flags=("--function", "shapes::measure")).counts
        self.assertEqual(counts["instructions"], self.callgrind(program).inclusive("shapes::measure(shapes::Shape const&, int)"))


class BaselineTest(StatTest):
    def compare(self, *defines, flags=(), status=1):
        """Builds the program again, compares it with the baseline, and returns the table's rows."""
        self.compile("profile/regression.c", *defines)
        result = self.pmuemu("stat", "-o", "/dev/null", "--baseline", "counts", *flags, "./regression", status=status)
        return [line.split() for line in result.stderr.splitlines()[1:]]

    def save(self, events):
        self.compare(flags=("--update", "-e", events), status=0)

    def test_it_names_the_function_with_more_instructions(self):
        self.save("instructions")
        flags = ("--verdict-json", "verdict.json", "--verdict-markdown", "verdict.md")
        rows = self.compare("-DEXTRA=50000", flags=flags)
        self.assertEqual(rows[1], ["2000002", "2100002", "+100000", "+5.000%", "in", "check"])
        verdict = json.loads((self.folder / "verdict.json").read_text())
        self.assertFalse(verdict["passed"])
        self.assertEqual(verdict["events"][0]["functions"], [{"name": "check", "baseline": 2000002, "now": 2100002}])
        self.assertIn("| 2000002 | 2100002 | +100000 | +5.000% |  | &emsp;in check |", (self.folder / "verdict.md").read_text())

    def test_it_names_the_function_with_more_misses(self):
        self.save("instructions,L1-dcache-load-misses")
        # Each load but the first now has a line of its own.
        row = next(row for row in self.compare("-DSTRIDE=4096") if "in" in row)
        self.assertEqual(row[-1], "look_up")
        self.assertIn(int(row[2]), range(1990, 2010))

    def test_it_names_the_setting_that_differs(self):
        self.save("cycles")
        rows = [" ".join(row) for row in self.compare(flags=("--cpu", "broadwell", "--env", "A=b"))]
        for line in ("only the baseline has: cpu zen4", "only this run has: cpu broadwell", "only this run has: --env A=b"):
            self.assertIn(line, rows)

    def test_a_one_sided_tolerance(self):
        self.save("instructions")
        for extra, tolerance, status in ((-50000, "+0.5%", 0), (50000, "+0.5%", 1), (50000, "+2%", 0),
                                         (50000, "-0.5%", 0), (-50000, "-0.5%", 1), (-50000, "0.5%", 1)):
            with self.subTest(extra=extra, tolerance=tolerance):
                self.compare(f"-DEXTRA={extra}", flags=(f"--tolerance={tolerance}",), status=status)


if __name__ == "__main__":
    unittest.main()
