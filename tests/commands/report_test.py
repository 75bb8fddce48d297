"""--html, in headless Chromium, and --timeline."""

import collections
import json
import os
import unittest

from browser import Browser
from harness import FULL, ROOT, CommandTest
from linux_harness import LinuxTest

OVERFLOW = ROOT / "examples" / "overflow.pmu"
HOSTILE = "</script><script>document.title='hacked'</script>"  # as in guests/report/loop.S
MIB = 1 << 20

# In each round, the 21st of 50 instructions overflows the counter.
BUSY = """
cpu zen4
wrmsr PERF_CTL0 event=0xc0 usr os en
repeat 5000
    wrmsr PERF_CTR0 0xffffffffffeb
    asm
        .rept 50; nop; .endr
    end
end
"""


def setUpModule():
    global browser
    browser = Browser()
    unittest.addModuleCleanup(browser.close)


class Pages:
    page = None

    def open(self, **options):
        self.page = self.folder / "page.html"
        browser.open(self.page, **options)

    def tearDown(self):
        if not self.page:
            return
        self.assertEqual(browser.complaints(), [])
        self.assertEqual(browser.requests(), [self.page.as_uri()])

    def plots(self):
        """The names of the plots, with the totals under them."""
        return dict(zip(browser.texts("#plots .row > p:first-child b"),
                        browser.texts("#plots .row:not(.lane) > p:first-child small")))


class Steps(Pages, CommandTest):
    def state(self):
        return {"counter": browser.texts("#PERF_CTR0 .count"),
                "status": browser.texts("#PERF_CNTR_GLOBAL_STATUS .lamp.on"),
                "newest": browser.texts("#lbr tr")[0]}

    def test_stepping_through_an_overflow_and_back(self):
        self.pmuemu("run", "--html", "page.html", OVERFLOW)
        self.open()
        before = {"counter": ["−1"], "status": [], "newest": "0 again+0x7 → again"}
        # The 20th instruction is the fourth call. Bit 58 says that the LBR is frozen.
        after = {"counter": ["0"], "status": ["58", "0"], "newest": "0 again → square"}

        browser.press(*["ArrowRight"] * 19)
        self.assertEqual(self.state(), before)
        browser.press("ArrowRight")
        self.assertEqual(self.state(), after)
        self.assertEqual(browser.texts("#code .current"), ["again call square overflow"])
        self.assertIn("overflow PERF_CTR0 overflows", browser.texts("#happened li"))
        browser.press("ArrowLeft")
        self.assertEqual(self.state(), before)

        browser.press("Home", "o", "n")
        self.assertEqual(browser.texts("#progress"), ["step 22 of 44"])  # a skid of 2
        self.assertIn("interrupt A PMI is raised", browser.texts("#happened li"))
        browser.press("w")
        self.assertRegex(browser.texts("#walk")[0], r"PML4\[0\].*PDPT.* -> ")
        browser.press("End")
        self.assertEqual(self.state()["status"], [])

    def test_names_stay_text(self):
        program = self.compile("report/loop.S", "-nostdlib", "-static", "-DROUNDS=3")
        self.pmuemu("stat", "--html", "page.html", "--", program, HOSTILE, "<!--", os.fsdecode(b"\xff"),
                    errors="replace")
        self.open()
        self.assertEqual(browser.texts("h1"), [f"{program} {HOSTILE} <!-- ?"])
        self.assertIn(f"{HOSTILE}+0x0 dec %ecx", browser.texts("#code tr"))
        self.assertEqual(browser.evaluate("document.scripts.length"), 2)

    def test_the_theme_follows_the_system_and_a_key(self):
        colour = "getComputedStyle(document.body).backgroundColor"
        self.pmuemu("run", "--html", "page.html", OVERFLOW)
        self.open(scheme="dark")
        dark = browser.evaluate(colour)
        self.open(scheme="light")
        self.assertNotEqual(browser.evaluate(colour), dark)
        browser.press("d")
        self.assertEqual(browser.evaluate(colour), dark)


class Plots(Pages, CommandTest):
    def test_a_long_run_fits(self):
        rounds = 500_000_000 if FULL else 20_000_000
        program = self.compile("report/loop.S", "-nostdlib", "-static", f"-DROUNDS={rounds}")
        self.pmuemu("stat", "--html", "page.html", "--", program)
        self.open()
        self.assertLess(self.page.stat().st_size, 5 * MIB)
        self.assertEqual(self.plots()["instructions"], f"{2 * rounds + 4:,}")
        browser.press("+")
        half = int(self.plots()["instructions"].replace(",", ""))
        self.assertAlmostEqual(half, rounds, delta=100_000)

    def test_the_events_are_those_that_were_counted(self):
        command = ["stat", "-x,", "-e", "branches,cycles,page-faults"]
        plain = self.pmuemu(*command, "ls", "/").stderr
        self.assertEqual(self.pmuemu(*command, "--html", "page.html", "ls", "/").stderr, plain)
        branches, cycles, _ = (int(line.split(",")[0]) for line in plain.splitlines())
        self.open()
        self.assertEqual(self.plots(), {"branches": f"{branches:,}", "cycles": f"≈ {cycles:,}"})

    def test_marks_are_thinned_and_findings_are_listed(self):
        (self.folder / "busy.pmu").write_text(BUSY + "wrmsr PERF_CTL1 0x6000c0\n")
        self.pmuemu("run", "--check", "--html", "page.html", "busy.pmu", status=1)
        self.open()
        self.assertLess(self.page.stat().st_size, 5 * MIB)
        browser.press("t", "Home", "n", "n")
        self.assertRegex(browser.texts(".lane.overflow")[0], r"overflow ?5,000 in all \d{3} kept")
        self.assertRegex(browser.texts("#near .current")[0], "PERF_CTR0 (overflows|is written)")
        self.assertIn("PERF_CTL1", " ".join(browser.texts("#findings tr")))

    def test_an_imported_trace_shows_only_what_it_can_give(self):
        (self.folder / "trace").write_text("".join(f"0 {64 * n:x}\n" for n in range(3000)))
        self.pmuemu("replay", "--format", "dinero", "-e", "branches,L1-dcache-loads", "--html",
                    "page.html", "trace")
        self.open()
        self.assertEqual(self.plots(), {"L1-dcache-loads": "3,000"})


class Kernels(Pages, LinuxTest):
    def test_pmis_are_marked_and_the_handler_can_be_stepped_through(self):
        program = self.guest("sampled")
        self.assertEqual(self.linux("--smp", 4, "--html", "page.html", program).stdout,
                         self.linux("--smp", 4, program).stdout)
        self.open()
        self.assertLess(self.page.stat().st_size, 5 * MIB)
        self.assertLess({"overflow", "interrupt", "write"}, set(browser.texts(".lane .tag")))
        browser.press("s", "ArrowRight")
        self.assertRegex(browser.texts("#code .current")[0], "^asm_exc_nmi")


class Files(CommandTest):
    def test_the_timeline_adds_up(self):
        self.pmuemu("run", "--timeline", "run.json", OVERFLOW)
        events = json.loads((self.folder / "run.json").read_text())["traceEvents"]
        rates = [event for event in events if event["ph"] == "C" and event["name"] == "instructions"]
        total = sum(a["args"]["per us"] * (b["ts"] - a["ts"]) for a, b in zip(rates, rates[1:]))
        self.assertAlmostEqual(total, 32 + 11, places=3)  # the loop and the handler
        kinds = collections.Counter(event["cat"] for event in events if event["ph"] == "i")
        # Each of the statements, and then the handler.
        self.assertEqual(kinds, {"write": 6 + 1, "read": 2 + 1, "overflow": 1, "interrupt": 1})

    def test_a_failure_spares_an_earlier_report(self):
        (self.folder / "page.html").write_text("earlier")
        self.pmuemu("stat", "--html", "page.html", "-e", "cylces", "true", status=125)
        self.pmuemu("stat", "--html", "page.html", "--timeline", "no/where", "true", status=125)
        self.pmuemu("run", "--html", "page.html", OVERFLOW, OVERFLOW, status=2)
        self.assertEqual(os.listdir(self.folder), ["page.html"])
        self.assertEqual((self.folder / "page.html").read_text(), "earlier")


if __name__ == "__main__":
    unittest.main()
