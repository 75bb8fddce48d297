"""--html, in headless Chromium, and --timeline."""

import collections
import json
import os
import re
import unittest

from browser import Browser
from harness import FULL, ROOT, CommandTest
from linux_harness import ARM64, LinuxTest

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
        browser.press("t")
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
        browser.press("t")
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


class Profiles(Pages, CommandTest):
    """The counts are those worked out in guests/report/calls.S."""

    def build(self, spins, *flags):
        return self.compile("report/calls.S", "-nostdlib", "-static", f"-DSPINS={spins}", *flags)

    def report(self, *options, events="instructions,branches"):
        self.pmuemu("stat", "-e", events, "--html", "page.html", *options)
        self.open()
        browser.press("f")

    def table(self):
        return browser.texts("#functions tr")

    def boxes(self):
        """The flame graph's boxes, as depth, name and percentage of its width."""
        return [tuple(box) for box in browser.evaluate(
            """[...$("flame").children].map((box) => [Math.round(box.offsetTop / box.offsetHeight),
               box.textContent, Math.round(100 * box.offsetWidth / $("flame").clientWidth)])""")]

    def compare(self, name, dropped=False):
        if dropped:
            browser.drop_file(self.folder / name)
        else:
            browser.choose_file("#earlier", self.folder / name)
        browser.wait_for(f"$('verdict').textContent.includes('{name}')")
        return browser.texts("#verdict")[0]

    def test_the_table_has_own_and_inclusive_counts(self):
        self.report(self.build(97))  # 1000 instructions in all
        self.assertEqual(self.table(), ["spin 784 78.4% 78.4% 4", f"{HOSTILE} 203 20.3% 20.3% 51",
                                        "_start 5 0.5% 100.0% 0", "wide 4 0.4% 59.2% 1",
                                        "narrow 4 0.4% 40.3% 1"])
        browser.press("i")
        self.assertEqual([row.split()[:2] for row in self.table()[:4]],
                         [["_start", "1,000"], ["spin", "784"], ["wide", "592"], ["narrow", "403"]])
        browser.press("e")  # branches: each round's jnz, and the ret
        self.assertEqual(self.table()[1].split()[:2], ["spin", str(4 * (97 + 1))])

    def test_the_flame_graph_zooms_by_keyboard_and_mouse(self):
        whole = [(0, "all", 100), (1, "_start", 100), (2, "wide", 59), (3, "spin", 59),
                 (2, "narrow", 40), (3, HOSTILE, 20), (3, "spin", 20)]
        narrow = [*whole[:2], (2, "narrow", 100), (3, HOSTILE, 50), (3, "spin", 49)]
        self.report(self.build(97))
        self.assertEqual(self.boxes(), whole)
        self.assertEqual(browser.texts("#box"), ["spin 588 instructions, 58.8%"])
        browser.press("ArrowUp", "ArrowRight", "Enter")
        self.assertEqual(self.boxes(), narrow)
        browser.press("ArrowDown", "Enter")
        self.assertEqual(self.boxes(), [*narrow[:3], (3, HOSTILE, 100)])
        self.assertEqual(browser.texts("#function"), [f"{HOSTILE}calls"])
        self.assertEqual(browser.evaluate("document.scripts.length"), 2)
        browser.press("-")
        self.assertEqual(self.boxes(), narrow)
        browser.press("0")
        self.assertEqual(self.boxes(), whole)
        browser.click("#flame :nth-child(5)")
        self.assertEqual(self.boxes(), narrow)

    def test_searching(self):
        self.report(self.build(97))
        browser.press("/")
        browser.type("SP")  # two of the page's own keys
        self.assertEqual(browser.texts("#flame .match"), ["spin", "spin"])
        self.assertEqual(browser.texts("#found"), ["1 function, 78.4% in own counts"])
        self.assertEqual(len(self.table()), 1)
        browser.press("Enter", "n")
        self.assertEqual(browser.texts("#box"), ["spin 196 instructions, 19.6%"])
        browser.press("Escape")
        self.assertEqual((browser.texts("#flame .match"), len(self.table())), ([], 5))

    def test_source_lines(self):
        self.report(self.build(97, "-g"))
        lines = (ROOT / "tests" / "guests" / "report" / "calls.S").read_text().splitlines()
        shown = browser.texts("#source tr")
        self.assertIn(f"388 38.8% {lines.index('    jnz 1b') + 1} jnz 1b", shown)
        self.assertIn("588 58.8% 3 calls from wide", shown)
        browser.click("#source .link")
        self.assertEqual(browser.texts("#source .call")[1:], ["196 19.6% ↳ 1 call to spin"] * 3)

    def report_of_nops(self, counts):
        """Of a program that runs so many instructions from line 1 of each file."""
        (self.folder / "files.s").write_text(".globl _start\n.type _start, @function\n_start:\n" + "".join(
            f'.file {n} "{self.folder / name}"\n.loc {n} 1\n' + "nop\n" * count
            for n, (name, count) in enumerate(counts.items(), 1)) + "mov $60, %eax\nsyscall\n")
        self.call("cc", "-nostdlib", "-static", "-o", "files", "files.s")
        self.report("./files")

    def test_the_costliest_sources_are_embedded_first(self):
        counts = {"a": 20, "b": 10, "c": 50, "d": 30, "e": 40}
        for name in counts:
            (self.folder / name).write_text(f"marker_{name}\n".ljust(MIB))
        self.report_of_nops(counts)
        self.assertCountEqual(re.findall(r"marker_(.)", self.page.read_text()), "acde")

    def test_only_modest_regular_files_are_embedded(self):
        sources = {"small": "marker1 </script> \xff", "large": "marker2" + " " * MIB, "binary": "marker3\0"}
        for name, content in sources.items():
            (self.folder / name).write_text(content, encoding="latin-1")
        os.mkfifo(self.folder / "fifo")
        self.report_of_nops(dict.fromkeys([*sources, "fifo", "missing"], 1))
        self.assertEqual(re.findall(r"marker\d", self.page.read_text()), ["marker1"])
        self.assertIn("1 14.3% 1 marker1 </script> ?", browser.texts("#source tr"))
        self.assertEqual(sum("not in this page" in row for row in browser.texts("#source th")), 4)

    def test_comparing_with_a_profile_a_report_and_callgrind(self):
        earlier = self.build(72)  # 4 * 2 * 25 fewer
        self.pmuemu("stat", "-e", "instructions", "--profile", "ours", "--html", "old.html", earlier)
        self.call("valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--callgrind-out-file=theirs", earlier)
        (self.folder / "junk").write_text("12 events\n")
        self.report(self.build(97), events="branches,instructions")
        for name in ("ours", "old.html"):
            self.assertEqual(self.compare(name), f"+200 instructions (+25.0%) since {name}, from 800 to 1,000")
            self.assertEqual(self.table()[:2], ["spin 584 784 +200 +34.2%", "_start 5 5 0"])
        self.compare("theirs", dropped=True)
        self.assertEqual(self.table()[0], "spin 584 784 +200 +34.2%")
        self.assertEqual(browser.texts("#flame .more")[-1], "spin")
        browser.press("i")
        self.assertLess({"wide 442 592 +150 +33.9%", f"{HOSTILE} 203 203 0"}, set(self.table()))
        browser.press("e")
        self.assertIn("theirs has no branches", browser.texts("#verdict")[0])
        self.assertIn("neither a profile", self.compare("junk"))

    def test_a_recording_and_one_function_of_it(self):
        self.pmuemu("stat", "--save", "run", self.build(97))
        self.pmuemu("replay", "-e", "instructions", "--function", "wide", "--html", "page.html", "run")
        self.open()
        browser.press("f")
        self.assertEqual(self.boxes(), [(0, "all", 100), (1, "_start", 100), (2, "wide", 100), (3, "spin", 99)])
        self.assertEqual(browser.texts("#total"), ["592 in all"])

    def test_a_long_name_loses_its_template_arguments(self):
        name = "std::map<int, std::vector<char, std::allocator<char> > >::find(std::less<int>) const"
        self.report(self.build(97, f'-Dspin="{name}"'))
        self.assertEqual(self.table()[0], "std::map<…>::find(std::less<…>) const 784 78.4% 78.4% 4")

    def test_an_event_that_never_happened(self):
        self.report(self.build(97), events="context-switches")
        browser.press("ArrowDown", "Enter", "j", "n", "-")
        self.assertEqual((self.boxes(), browser.texts("#total")), ([(0, "all", 100)], ["0 in all"]))


class Kernels(Pages, LinuxTest):
    entry = "^asm_exc_nmi"

    def test_pmis_are_marked_and_the_handler_can_be_stepped_through(self):
        program = self.guest("sampled")
        self.assertEqual(self.linux("--smp", 4, "--html", "page.html", program).stdout,
                         self.linux("--smp", 4, program).stdout)
        self.open()
        self.assertLess(self.page.stat().st_size, 5 * MIB)
        self.assertLess({"overflow", "interrupt", "write"}, set(browser.texts(".lane .tag")))
        browser.press("s", "ArrowRight")
        self.assertRegex(browser.texts("#code .current")[0], self.entry)


class Arm64Kernels(Kernels):
    cpu, entry = ARM64, r"^\w*vectors\+0x480"  # an IRQ from EL0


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
