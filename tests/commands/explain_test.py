"""`pmuemu list` and `pmuemu explain`, and the pages that are written from them."""

import os
import re
import unittest

from harness import PMUEMU, ROOT, CommandTest


class List(CommandTest):
    def test_the_reference_pages_are_up_to_date(self):
        script = ROOT / "scripts" / "reference"
        self.call(script, self.folder, env={**os.environ, "PMUEMU": PMUEMU})
        written = {page.name: page.read_text() for page in self.folder.iterdir()}
        kept = {page.name: page.read_text() for page in (ROOT / "docs" / "reference").iterdir()}
        stale = [name for name in written | kept if written.get(name) != kept.get(name)]
        self.assertEqual(stale, [], "run scripts/reference")

    def test_each_event_shows_its_fidelity(self):
        listed = self.pmuemu("list").stdout
        for row in ["instructions +exact", "cycles +modelled", "bp_de_redirect +unmodelled"]:
            self.assertRegex(listed, rf"\n  {row} ")
        self.assertRegex(listed, r"PERF_CTL0\.\.PERF_CTL5 +0xc0010200")
        self.assertIn("broadwell", listed)

    def test_a_word_narrows_the_list(self):
        listed = self.pmuemu("list", "--cpu", "broadwell", "events", "IMC").stdout
        self.assertEqual(len(re.findall(r"\n  uncore_imc/", listed)), listed.count("\n  "))
        self.assertIn("uncore_imc/data_reads/", listed)
        self.assertIn("did you mean events?", self.pmuemu("list", "evnts", status=2).stderr)


class Explain(CommandTest):
    def test_it_says_what_a_value_does_and_what_is_amiss(self):
        for words, *parts in [
            ("PERF_CTL0 0x5300c0", "ex_ret_instr", "in user mode and in the kernel, and interrupts"),
            ("0xc0010000 0x4000c0", "PERF_CTR0", "at no privilege level", "[never-ran]"),
            ("PerfCntrGlobalCtl 0x45", "PERF_CTR0 and PERF_CTR2 run", "0x40 are dropped"),
            ("perf_ctl2 event=ls_dispatch.ld_dispatch usr en", "= 0x410129", "PERF_CTR2"),
            ("PERF_CTL0 0x43008e", "bp_dyn_ind_pred is not modelled"),
            ("IA32_PERFEVTSEL0 0x4b003c", "on broadwell", "[write-faults]"),
            ("0x38d 0xb0", "FIXED_CTR1 counts", "bit 33 of the global control"),
            ("--cpu broadwell LBR_SELECT 0x3c5", "calls and returns that end in user mode"),
            ("A_PMC0 0xffffffffff9c", "overflows after 100 more"),
            ("r1000000c7", "ex_ret_msprd_brnch_instr_dir_msmtch", "modelled"),
            ("--cpu broadwell LLC-loads", "0x1b7", "0x10001"),
            ("LLC-loads", "unmodelled"),
            ("pte pd 0x80000000002000e7", "2M page at 0x200000"),
            ("--cpu cortex-a76 pte 0x40000703", "0x40000000"),
            ("PMEVTYPER2 event=mem_access u", "counts mem_access in the kernel, once bit 2 of PMCNTENSET_EL0"),
            ("PMEVTYPER2 0x1e", "cannot count chain"),
            ("TSC", "Time-stamp counter, which", "TSC (0x10)"),
            ("never-ran", "an error of --check"),
        ]:
            with self.subTest(words=words):
                text = self.pmuemu("explain", *words.split()).stdout
                for part in parts:
                    self.assertIn(part, text)

    def test_it_prints_the_entries_of_the_glossary(self):
        rows = re.findall(r"^\| (.*?) \| (.*) \|\n(?!\|-)", (ROOT / "docs" / "glossary.md").read_text(), re.M)
        self.assertLessEqual({"skid", "IPC, CPI", "LVT, LVTPC"}, {terms for terms, _ in rows})
        for terms, meaning in rows:
            plain = re.sub(r"\[(.*?)\]\(", r"\1 (docs/", meaning).replace("*", "")
            for term in terms.split(", "):
                with self.subTest(term=term):
                    self.assertIn(f"{terms}: {plain}.\n", self.pmuemu("explain", *term.split()).stdout)

    def test_a_term_may_be_spelt_loosely(self):
        for words, term in [(["ipc"], "IPC"), (["Page Walk"], "page walk"), (["top", "down"], "top-down")]:
            self.assertRegex(self.pmuemu("explain", *words).stdout, f"^{term}[,:]")

    def test_a_good_value_gets_no_warning(self):
        self.assertNotIn("warning", self.pmuemu("explain", "PERF_CTL0", "0x5300c0").stdout)

    def test_a_mistake_gets_a_way_out(self):
        for words, cause in [
            ("PERF_CLT0", "did you mean PERF_CTL0?"),
            ("cycels", "did you mean cycles?"),
            ("PERFEVTSL0", "did you mean PERFEVTSEL0?"),
            ("--cpu zen4 PERFEVTSEL0", "broadwell has"),
            ("PERF_CTL0 user", "did you mean usr?"),
            ("PERF_CTL0 umask=0x100", "8 bits"),
            ("cycles 5", "takes no value"),
            ("--cpu zen4 0x12399", "no register 0x12399"),
            ("skidd", "did you mean skid?"),
            ("skid 5", "takes no value"),
            ("Term", "is no register"),
            ("pte", "give an entry's value"),
        ]:
            with self.subTest(words=words):
                self.assertIn(cause, self.pmuemu("explain", *words.split(), status=2).stderr)


if __name__ == "__main__":
    unittest.main()
