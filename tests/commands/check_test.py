"""--check, --inject and `pmuemu sweep`, on the faulty drivers in examples/."""

import json
import random
import re
import shlex
import unittest

from harness import PMUEMU, ROOT, CommandTest

DRIVERS = sorted((ROOT / "examples" / "checks").glob("*.pmu"))
RACE = ROOT / "examples" / "race"


def corrected(text):
    """A line with a "# fix:" comment becomes what follows that comment."""
    return re.sub(r"(?m)^.*# fix:", "", text)


class CheckTest(CommandTest):
    def findings(self, text, *options, status=None):
        (self.folder / "s.pmu").write_text(text)
        wanted = re.search(r"# options: (.*)", text)
        options += tuple(wanted[1].split()) if wanted else ()
        result = self.pmuemu("run", "--check-json", "f.json", *options, "s.pmu", status=status)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        lines = (self.folder / "f.json").read_text().splitlines()
        return [json.loads(line) for line in lines], result.returncode

    def driver(self, name):
        return (ROOT / "examples" / "checks" / f"{name}.pmu").read_text()


class Findings(CheckTest):
    def test_each_faulty_driver_gets_its_finding_and_the_corrected_one_none(self):
        listed = self.pmuemu("list", "checks").stdout.splitlines()[1:]
        seen = set()
        for driver in DRIVERS:
            with self.subTest(driver=driver.name):
                found, status = self.findings(driver.read_text())
                names = {finding["name"] for finding in found}
                self.assertEqual(len(names), 1, found)
                self.assertTrue(driver.stem.startswith(found[0]["name"]), found)
                self.assertEqual(status, {"error": 1, "note": 0}[found[0]["severity"]])
                self.assertEqual(self.findings(corrected(driver.read_text())), ([], 0))
                seen |= names
        self.assertEqual(seen, {line.split()[0] for line in listed})

    def test_a_finding_has_its_place_register_and_remedy_once(self):
        text = (
            "asm\nprogram:\n mov $3, %ebx\n mov $0xc0010200, %ecx\n mov $0x6300c0, %eax\n"
            " xor %edx, %edx\nagain:\n wrmsr\n dec %ebx\n jnz again\nend\n"
        )
        (finding,), _ = self.findings(text)
        self.assertEqual((finding["count"], finding["symbol"]), (3, "again"))
        self.assertEqual(finding["register"]["decoded"], "event=0xc0 usr os en 0x200000")
        report = self.pmuemu("run", "--check", "s.pmu", status=1).stderr
        for part in ("error[reserved-bits]", finding["pc"] + " again, 3 times", finding["remedy"]):
            self.assertIn(part, report)
        self.assertEqual(self.pmuemu("run", "s.pmu").stderr, "")

    def test_each_caller_of_a_helper_gets_a_finding_of_its_own(self):
        found, _ = self.findings(
            "define\nhelper: wrmsr\n ret\nend\nasm\n mov $0xc0000301, %ecx\n mov $0x40, %eax\n"
            " xor %edx, %edx\n call helper\nfirst: call helper\nsecond: wrmsr\nend\n"
        )
        places = [(finding["symbol"], finding["caller_symbol"]) for finding in found]
        self.assertEqual(places, [("helper", "first"), ("helper", "second"), ("second", None)])

    def test_a_wrapper_around_the_helper_is_not_the_caller(self):
        found, _ = self.findings(
            "define\nhelper: wrmsr\n ret\nwrapper: call helper\n ret\n"
            "driver: mov $0xc0000301, %ecx\n call helper\nchose: ret\nend\n"
            "asm\n mov $0x40, %eax\n xor %edx, %edx\n call driver\n call wrapper\nwrapped: nop\nend\n"
        )
        self.assertEqual([finding["caller_symbol"] for finding in found], ["chose", "wrapped"])

    def test_a_mistake_that_shows_at_overflows_is_one_finding_wherever_they_land(self):
        again = "wrmsr PERF_CTR0 -2\ncode" + " 90" * 16 + "\nwrmsr GLOBAL_STATUS_CLR 1\n"
        (finding,), _ = self.findings(self.driver("pmi-masked") + again)
        self.assertEqual(finding["count"], 2)

    def test_a_period_in_32_bits_is_no_truncation_but_a_large_count_is(self):
        for value, count in [
            ("0xfffff830", 0),
            ("-2000", 0),
            ("0x3c006005fffff830", 0),
            ("0x80000000", 1),
            ("0x100000005", 1),
            ("0xff00fffff830", 1),
        ]:
            found, _ = self.findings(f"cpu broadwell\nwrmsr PMC0 {value}\n")
            self.assertEqual([each["name"] for each in found], ["truncated-write"] * count, value)

    def test_a_check_can_be_turned_off_by_name(self):
        text = self.driver("reserved-bits")
        self.assertEqual(self.findings(text, "--no-check", "never-ran,reserved-bits"), ([], 0))
        refused = self.pmuemu("run", "--no-check", "reserved-bit", "s.pmu", status=2)
        self.assertIn("did you mean reserved-bits?", refused.stderr)

    def test_the_cost_of_a_snapshot_lists_its_branches_by_symbol(self):
        (finding,), _ = self.findings(self.driver("lbr-snapshot-cost"))
        heading, call, back = finding["message"].splitlines()
        self.assertIn("2 of the 16 entries", heading)
        self.assertRegex(call, r"snapshot\+\w+ -> \w+ write_msr\b")
        self.assertRegex(back, r"write_msr\+0x2 -> \w+ snapshot\+")

    def test_scenarios_run_in_parallel_share_one_file(self):
        self.pmuemu("run", "-j", "2", "--check-json", "f.json", *DRIVERS[:2] * 3, status=1)
        self.assertEqual(len((self.folder / "f.json").read_text().splitlines()), 6)

    def test_an_unmodelled_event_is_named_once_without_the_checker(self):
        (self.folder / "s.pmu").write_text("repeat 3 with n\nwrmsr (0xc0010200+2*n) 0x43008e\nend\n")
        self.assertEqual(self.pmuemu("run", "s.pmu").stderr.count("bp_dyn_ind_pred"), 1)


class AsAsked(CheckTest):
    def names(self, text):
        return [finding["name"] for finding in self.findings(text)[0]]

    def test_a_counter_that_is_left_out_on_purpose_is_no_mistake(self):
        program = "cpu broadwell\nwrmsr GLOBAL_CTRL 0\nwrmsr PERFEVTSEL1 0x4300c0\n{}\ncode 90\nrdpmc 1\n"
        self.assertEqual(self.names(program.format("wrmsr GLOBAL_CTRL 0x70000000d")), [])
        self.assertEqual(self.names(program.format("wrmsr GLOBAL_CTRL 1")), ["never-ran"])
        self.assertEqual(self.names(program.format("")), ["never-ran"])

    def test_event_0_is_a_mistake_only_in_place_of_a_fixed_counter(self):
        for cpu, code, names in (("broadwell", "0x430300", ["wrong-counter"]), ("broadwell", "0x430400", []),
                                 ("alderlake", "0x430400", ["wrong-counter"]), ("alderlake", "0x2430400", [])):
            self.assertEqual(self.names(f"cpu {cpu}\nwrmsr PERFEVTSEL0 {code}\n"), names, (cpu, code))

    def test_slots_that_are_given_a_period_leave_no_stale_metrics(self):
        self.assertEqual(self.names(self.driver("stale-metrics").replace("FIXED_CTR3 0", "FIXED_CTR3 0x800000000001")), [])

    def test_a_read_that_is_early_by_little_of_a_long_count_is_no_note(self):
        text = self.driver("early-rdpmc").replace("\nasm\n", "\nasm\n mov $100000, %ecx\n9: loop 9b\n", 1)
        self.assertEqual(self.names(text), [])


class Suppressions(CheckTest):
    TWO_CALLERS = ("define\nhelper: wrmsr\n ret\nend\nasm\n mov $0xc0000301, %ecx\n mov $0x40, %eax\n"
                   " xor %edx, %edx\nold_start.isra.0: call helper\n nop\nnew_start: call helper\n nop\nend\n")

    def suppressed(self, text, status):
        (self.folder / "known").write_bytes(text.encode())
        (self.folder / "s.pmu").write_text(self.TWO_CALLERS)
        return self.pmuemu("run", "--suppress", "known", "s.pmu", status=status).stderr

    def test_only_the_findings_that_are_named_are_accepted(self):
        for text, left in (("reserved-bits old_start", 1), ("reserved-bits helper", 0), ("* *_start", 0),
                           ("reserved-* new_start+0x5", 1), ("never-ran helper", 2), ("* start", 2), ("", 2)):
            with self.subTest(text):
                report = self.suppressed(text, status=min(left, 1))
                self.assertEqual(report.count("error[reserved-bits]"), left)
                self.assertRegex(report, f"pmuemu: {2 - left} findings? w(as|ere) suppressed")
                self.assertEqual("matched nothing" in report, left == 2 and text != "")

    def test_a_line_is_unused_only_if_no_scenario_needed_it(self):
        (self.folder / "known").write_text("# accepted\n\nnever-ran *\npmi-masked *\nimc-* *\n")
        checks = ROOT / "examples" / "checks"
        result = self.pmuemu("run", "-j2", "--suppress", "known", "--check-json", "f.json",
                             checks / "never-ran.pmu", checks / "imc-wrapped.pmu")
        self.assertEqual(result.stderr, 'pmuemu: 2 findings were suppressed\n'
                                        'pmuemu: known:4: "pmi-masked *" matched nothing\n')
        self.assertEqual((self.folder / "f.json").read_text(), "")

    def test_a_mistake_gets_its_line_and_cause(self):
        for line, cause in (("never-ran", "is one word"), ("never-ran a b", '"b" follows'),
                            ("never_ran *", "did you mean never-ran?"), ("x* *", 'no check "x*"')):
            with self.subTest(line):
                self.assertRegex(self.suppressed(f"* *\n{line}\n", status=2), f"known:2: .*{re.escape(cause)}")

    def test_layout_changes_nothing_and_rubbish_is_refused_cleanly(self):
        chance = random.Random(1)
        for _ in range(20):
            blank, end = chance.choice((" ", "\t", " \u00a0 ")), chance.choice(("\n", "\r\n", " # why\n\n"))
            lines = [blank * chance.randrange(2) + blank.join((chance.choice(("RESERVED-BITS", "*")), symbol))
                     for symbol in ("old_*", "n?w_start")]
            self.suppressed(chance.choice(("", "\ufeff")) + end.join(lines) + chance.choice(("", end)), status=0)
        for _ in range(40):
            text = "".join(chance.choices(("*", "[", "]", "\\", " ", "\n", "#", "\0", "+", ".", "never-ran", "\u00a0",
                                           "x" * 300), k=chance.randrange(12)))
            self.assertRegex(self.suppressed(text, status=None), r"known:\d+: |findings? w(as|ere) suppressed")


class Sweep(CommandTest):
    def test_the_sweep_finds_the_race_and_its_command_repeats_it(self):
        self.pmuemu("run", "--skid", "0", RACE / "racy.pmu")
        found = self.pmuemu("sweep", "run", RACE / "racy.pmu", status=1)
        self.assertIn("mem unknown", found.stderr)
        command = shlex.split(found.stdout.splitlines()[-1])
        # The overflow can come as late as the instruction before the WRMSR; two more must retire.
        self.assertEqual(command[:4], [PMUEMU, "run", "--skid", "2"])
        self.assertIn(self.call(*command, status=1).stderr, found.stderr)

    def test_the_cured_driver_passes_at_every_skid_and_seed(self):
        swept = self.pmuemu("sweep", "--skids", "0..9", "run", "--check", RACE / "cured.pmu")
        self.assertEqual(swept.stdout, "All 10 runs passed.\n")
        faults = "random-skid,clock,near-wrap,late-nmi"
        self.pmuemu("sweep", "--seeds", "1-3", "run", "--inject", faults, RACE / "cured.pmu")

    def test_a_late_nmi_finds_the_race_at_once(self):
        self.pmuemu("run", "--skid", "4", "--inject", "late-nmi", RACE / "racy.pmu", status=1)

    def test_a_mistake_is_not_a_failure(self):
        for arguments, cause in [
            (["--skids", "9..1", "run", "x"], "no range"),
            (["list"], "no command that runs code"),
            (["run", "--skid", "3", "x"], "leave --skid out"),
            (["run", "absent.pmu"], "absent.pmu"),
        ]:
            with self.subTest(arguments=arguments):
                self.assertIn(cause, self.pmuemu("sweep", *arguments, status=2).stderr)

    def test_a_fault_that_the_part_cannot_have_is_refused(self):
        driver = ROOT / "examples" / "checks" / "never-ran.pmu"
        refused = self.pmuemu("run", "--inject", "no-lbr-freeze", driver, status=2)
        self.assertIn("broadwell cannot have the fault no-lbr-freeze", refused.stderr)


if __name__ == "__main__":
    unittest.main()
