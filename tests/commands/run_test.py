"""`pmuemu run`: its messages, exit statuses and reports. tests/scenarios/ tests the machine."""

import os
import unittest
import xml.etree.ElementTree as xml

from harness import ROOT, CommandTest

PASSING = "cpu zen4\nasm\n    mov $7, %ecx\nend\ncode ff c9\nexpect reg rcx == 6\n"


class RunTest(CommandTest):
    def scenario(self, text, *options, status=0, **keywords):
        (self.folder / "s.pmu").write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.pmuemu("run", *options, "s.pmu", status=status, **keywords)

    def assert_refused(self, text, *parts, status=2):
        with self.subTest(text=text[:200]):
            errors = self.scenario(text, status=status).stderr
            for part in parts:
                self.assertIn(part, errors)


class Messages(RunTest):
    def test_a_mistake_gets_its_file_line_and_cause(self):
        for text, *parts in [
            ("\nwrmrs 1 2", "s.pmu:2: ", "did you mean wrmsr"),
            ("cpu zen9", "s.pmu:1: ", "zen4"),
            ("wrmsr PERF_CTLO en", "s.pmu:1: ", "PERF_CTL0"),
            ("wrmsr PERF_CTL0 event=0xc0 user", "s.pmu:1: ", "usr"),
            ("wrmsr PERF_CTL0 umask=0x100", "s.pmu:1: ", "umask"),
            ("wrmsr 0xc0000301", "s.pmu:1: ", "the line ends"),
            ("wrmsr 0xc0000301 1 2", "s.pmu:1: ", '"2"'),
            ("wrmsr 0x1c0000301 1", "s.pmu:1: ", "32 bits"),
            ("wrmsr 0xc0000301 0x10000000000000000", "64 bits"),
            ("code 90 9", "s.pmu:1: ", "two hex digits"),
            ("code 90 zz", "s.pmu:1: ", '"zz"'),
            ("expect reg rcx = 0", "s.pmu:1: ", "=="),
            ("expect reg rxc == 0", "did you mean", "rcx"),
            ("expect rcx == 0", "reg rcx"),
            ("expect event cycles > 0", "count cycles"),
            ("expect\u00a0reg rcx == 0", "not ASCII"),
            ("\x1b[32mcpu zen4", "control character 0x1b"),
            ("expect fault mode user", "cannot fault"),
            ("\nasm\n    nop\n", "s.pmu:2: ", 'no "end"'),
            ("end", "closes no block"),
            ("code 90\ncpu broadwell", "s.pmu:2: ", "must come before"),
            ("code 90\nprint 1 / reg rax", "s.pmu:2: division by zero"),
            ("map 0x1000 0x1000 page=3K", "s.pmu:1: ", "4K, 2M, 1G"),
            ("load absent.bin 0", "s.pmu:1: ", "absent.bin"),
            ("# nothing\n", "s.pmu: ", "empty"),
            (PASSING.encode("utf-16"), "s.pmu:1: ", "UTF-16"),
        ]:
            self.assert_refused(text, *parts)

    def test_the_assembler_blames_the_scenario_s_own_line(self):
        self.assert_refused("cpu zen4\nasm\n  nop\n\n  mvo $1, %eax\nend", "s.pmu:5: ", "mvo")
        self.assert_refused("\nasm\n  nop\n  call nowhere\nend", "s.pmu:4: ", "nowhere")
        self.assert_refused("asm\n  .rept 2\n  nop\nend", "s.pmu:")

    def test_the_assembler_s_warnings_are_passed_on(self):
        self.assertIn("s.pmu:2: Warning", self.scenario("asm\n  mov $0x105, %al\nend").stderr)

    def test_nothing_runs_before_the_whole_file_is_read(self):
        self.assertNotIn("early", self.scenario('print "early"\nwrmsr', status=2).stdout)

    def test_only_asm_needs_an_assembler(self):
        nowhere = {**os.environ, "PATH": str(self.folder)}
        self.scenario("code 90\nexpect instructions == 1", env=nowhere)
        self.assertIn("binutils", self.scenario(PASSING, status=2, env=nowhere).stderr)

    def test_a_failed_expectation_shows_both_values_decoded(self):
        errors = self.scenario(
            "wrmsr 0xc0010200 0x4100c0\nexpect msr 0xc0010200 == 0x420076\nexpect 31 < 30", status=1
        ).stderr
        self.assertRegex(errors, r"s.pmu:2: .*\n +found: +0x4100c0 \(event=0xc0 usr en\)")
        self.assertRegex(errors, r"wanted: 0x420076 \(event=0x76 os en\)")
        self.assertRegex(errors, r"s.pmu:3: .*\n +found: +31 \(0x1f\)\n +wanted: < 30 \(0x1e\)")

    def test_each_comparison_can_fail(self):
        wrong = ["1 == 2", "1 != 1", "1 < 1", "2 <= 1", "1 > 1", "1 >= 2", "0 in 1..2", "3 in 1..2"]
        wrong += ["111 == 100 within 10%", "89 == 100 within 10", "fault code 90"]
        wrong += ["fault page code 0f 0b", "fault rdmsr 0xc0010200"]
        result = self.scenario("".join(f"expect {claim}\n" for claim in wrong), status=1)
        self.assertIn(f"({len(wrong)} failures)", result.stdout)

    def test_code_that_goes_wrong_says_how(self):
        for text, *parts in [
            ("asm\n  nop\n  mov $0x38d, %ecx\n  rdmsr\nend", "s.pmu:4: ", "#GP", "rdmsr"),
            ("wrmsr 0x38d 1", "s.pmu:1: #GP", "no such register"),
            ("cpu broadwell\nwrmsr 0x186 1<<19", "s.pmu:2: #GP", "0x80000 are reserved"),
            ("unmap 0x5000\nasm\n  incb 0x5008\nend", "s.pmu:3: ", "#PF on 0x5008"),
            ("code c3", "s.pmu:1: ", "empty memory"),
            ("code eb 02", "s.pmu:1: ", "ran off"),
            ("code f4 90", "s.pmu:1: ", "halted"),
            ("asm\n  push $0; push $0; lidt (%rsp); ud2\nend", "s.pmu:1: ", "triple fault"),
        ]:
            self.assert_refused(text, *parts, status=1)

    def test_an_endless_loop_ends_at_a_limit_that_can_be_changed(self):
        self.assert_refused("limit 5000\ncode eb fe", "s.pmu:2: ", "5000", "--limit", status=1)
        self.assertIn("77 ", self.scenario("limit 9\ncode eb fe", "--limit", 77, status=1).stderr)
        self.scenario("limit 3\ncode 90 90 90")
        self.scenario("limit 2\ncode 90 90 90", status=1)

    def test_limits_are_refused_by_name(self):
        self.assert_refused("repeat 1\n" * 40, "limit of 32")
        self.assert_refused("repeat 100000\nrepeat 100000\ncode 90\nend\nend", "s.pmu:3: ", "limit")
        self.assert_refused("print " + "(" * 100000, "limit of 1024")
        self.assert_refused("code " + "90" * (1 << 20), "longer than the limit")

    def test_files_as_editors_save_them_give_the_same_result(self):
        for text in [
            "\ufeff" + PASSING.replace("\n", "\r\n"),
            PASSING.replace("\n", "\r"),
            PASSING.upper().replace(" ", "\t").rstrip(),
            PASSING.replace("\n", "  # caf\u00e9\n\n"),
        ]:
            self.assertEqual(self.scenario(text).stdout, "ok s.pmu (1 expectation)\n")


class Options(RunTest):
    def test_the_command_line_overrides_the_file(self):
        self.scenario("cpu zen4\nrdmsr 0x38d", "--cpu", "broadwell")
        self.scenario(
            "skid 0\nwrite apic LVTPC 0x400\nwrmsr 0xc0010201 -1\nwrmsr 0xc0010200 0x5300c0\n"
            "code 90 90 90 90 90 90\nexpect interrupt 0 instructions == 4",
            "--skid=3",
        )

    def test_bad_usage_exits_2_with_a_suggestion(self):
        self.assertIn("did you mean run?", self.pmuemu("rnu", status=2).stderr)
        self.assertIn("--explain?", self.pmuemu("run", "--expalin", "x", status=2).stderr)
        self.assertIn("needs a value", self.pmuemu("run", "x", "-j", status=2).stderr)
        self.assertIn("FILE.pmu", self.pmuemu("run", status=2).stderr)
        self.assertIn("absent.pmu", self.pmuemu("run", "absent.pmu", status=2).stderr)
        self.assertIn("no .pmu file", self.pmuemu("run", ".", status=2).stderr)
        self.assertIn("--junit FILE", self.pmuemu("run", "--help").stdout)

    def test_a_scenario_can_come_down_a_pipe(self):
        self.pmuemu("run", "-", input=PASSING)

    def test_a_memory_dump_is_found_beside_the_scenario(self):
        (self.folder / "deep").mkdir()
        dump = bytearray(0x1008)
        dump[0x100:0x104] = (0x2041).to_bytes(4, "big")
        dump[0x1004:] = (0x345121).to_bytes(4, "big")
        (self.folder / "deep" / "a dump").write_bytes(dump)
        (self.folder / "deep" / "s.pmu").write_text(
            'load "a dump" 0x1000\ntables 8xx root=0x1000\nexpect walk 0x10001abc pa == 0x345abc'
        )
        self.pmuemu("run", "deep")


class Suites(CommandTest):
    NASTY = "b # TODO <&\u00e9\"\x01.pmu"

    def setUp(self):
        super().setUp()
        (self.folder / "t" / "sub").mkdir(parents=True)
        for name, text in {
            "a.pmu": 'asm\nmov $3000000, %ecx\n1: loop 1b\nend\nprint "ok 9 </system-out>"',
            self.NASTY: "expect 1 == 2",
            "sub/c.pmu": "nonsense",
            ".hidden.pmu": "nonsense",
            "notes.txt": "nonsense",
        }.items():
            (self.folder / "t" / name).write_text(text)

    def test_jobs_change_nothing_but_the_time(self):
        alone, together = (self.pmuemu("run", "-j", jobs, "t", status=2) for jobs in (1, 3))
        self.assertEqual((alone.stdout, alone.stderr), (together.stdout, together.stderr))
        self.assertIn("3 scenarios: 1 ok, 1 failed, 1 in error", alone.stdout)

    def test_one_log_cannot_serve_several_scenarios(self):
        self.assertIn("--msr-log", self.pmuemu("run", "--msr-log", "log", "t", status=2).stderr)
        self.assertFalse((self.folder / "log").exists())

    def test_tap(self):
        lines = self.pmuemu("run", "--tap", "-j2", "t", status=2).stdout.splitlines()
        self.assertEqual(
            [line for line in lines if not line.startswith("# ")],
            ["TAP version 13", "1..3", "ok 1 - t/a.pmu"]
            + ['not ok 2 - t/b \\# TODO <&\u00e9"?.pmu', "not ok 3 - t/sub/c.pmu"],
        )
        self.assertIn("#     wanted: 2", lines)

    def test_junit(self):
        self.pmuemu("run", "--junit", "out.xml", "t", status=2)
        suite = xml.parse(self.folder / "out.xml").find("testsuite")
        passed, failed, broken = suite
        self.assertEqual([suite.get(n) for n in ("tests", "failures", "errors")], ["3", "1", "1"])
        self.assertEqual(passed.findtext("system-out"), "ok 9 </system-out>\n")
        self.assertEqual(failed.get("name"), "t/" + self.NASTY.replace("\x01", "\ufffd"))
        self.assertIn("expected 1 == 2", failed.find("failure").get("message"))
        self.assertIn("c.pmu:1: ", broken.findtext("error"))


class Scenarios(CommandTest):
    def test_the_scenarios_and_examples_hold(self):
        examples = sorted((ROOT / "examples").glob("*.pmu"))
        self.pmuemu("run", ROOT / "tests" / "scenarios", ROOT / "examples" / "handlers", *examples)

    def test_the_example_driver_passes_the_checker(self):
        self.pmuemu("run", "--check", ROOT / "examples" / "sampling-driver.pmu")

    def test_those_for_any_x86_hold_on_broadwell_too(self):
        self.pmuemu("run", "--cpu", "broadwell", ROOT / "tests" / "scenarios" / "x86")

    def test_those_about_exactness_hold_one_instruction_at_a_time(self):
        self.pmuemu("run", "--single-step", ROOT / "tests" / "scenarios" / "exact")


if __name__ == "__main__":
    unittest.main()
