"""`why` names the true cause, and a failed expectation about a counter prints it."""

import re
import unittest

from harness import CommandTest

NOPS = "asm\nnop\nnop\nnop\nend\n"
UNMASK = "write apic LVTPC 0x400\n"


class Why(CommandTest):
    def test_the_verdict_is_the_true_cause(self):
        for setup, cause in [
            (f"event=0xc0 usr en\n{NOPS}", "only in user mode, and the code ran in the kernel"),
            (f"event=0xc0 usr int en\n{NOPS}", "only in user mode, and the code ran in the kernel"),
            (f"event=0xc0 os en\nmode user\n{NOPS}", "only in the kernel, and the code ran in user"),
            (f"event=0xc0 usr\nmode user\n{NOPS}write msr SELECT.en 1\nmode kernel\n{NOPS}",
             "the code ran in the kernel"),
            (f"event=0xc0 os\n{NOPS}write msr SELECT.en 1\n", "no code has run since it started"),
            (f"event=BRANCHES os int en\n{NOPS}", "its event has not happened"),
            (f"event=0xc0 os int en\n{NOPS}", "LVTPC is masked"),
            (f"event=0xc0 os int en\n{UNMASK}{NOPS}", "has not overflowed yet"),
            (f"event=0xc0 os en\n{NOPS}", "it counts, and it is not set to interrupt"),
            (f"event=0xc0 os en\nwrmsr COUNTER -2\n{NOPS}", "has overflowed, but it is not set to"),
            # It has counted, although the core is now at the other level.
            (f"event=0xc0 usr en\nmode user\n{NOPS}mode kernel\n{NOPS}", "it counts, and"),
        ]:
            for cpu, select, counter, branches in [("zen4", "PERF_CTL0", "PERF_CTR0", "0xc2"),
                                                   ("broadwell", "PERFEVTSEL0", "PMC0", "0xc4")]:
                text = f"cpu {cpu}\nwrmsr SELECT {setup}why 0\n".replace("SELECT", select)
                text = text.replace("COUNTER", counter).replace("BRANCHES", branches)
                with self.subTest(text=text):
                    self.assertIn(cause, self.pmuemu("run", "-", input=text).stdout.splitlines()[-2])

    def test_arm_s_switches_and_chains(self):
        count, chain, start = "wrmsr PMEVTYPER0 event=8\n", "wrmsr PMEVTYPER1 event=0x1e\n", "wrmsr PMCR e\n"
        for setup, counter, line in [
            (f"{count}{start}", 0, "NO   bit 0 of PMCNTENSET_EL0 enables it"),
            (f"wrmsr PMSELR 4\n{start}", "PMXEVCNTR", "NO   bit 4 of PMCNTENSET_EL0 enables it"),
            (start, "PMCCNTR", "NO   bit 31 of PMCNTENSET_EL0 enables it"),
            (f"{count}wrmsr PMCNTENSET 1\n", 0, "NO   PMCR_EL0.e lets it run"),
            (f"wrmsr PMEVTYPER0 event=8 p\nwrmsr PMCNTENSET 1\n{start}", 0, "the code ran in the kernel"),
            (f"wrmsr PMEVTYPER0 event=0x1e\nwrmsr PMCNTENSET 1\n{start}", 0, "needs another counter"),
            (f"{count}{chain}wrmsr PMCNTENSET 2\n{start}", 1, "because the counter before it does not"),
            (f"{count}{chain}wrmsr PMCNTENSET 3\n{start}", 0, "the next counter counts its overflows"),
            (f"{count}{chain}wrmsr PMCNTENSET 3\n{start}", 1, "because its event has not happened"),
            (f"{count}{chain}wrmsr PMEVCNTR0 0xffffffff\nwrmsr PMCNTENSET 3\n{start}", 1, "happened: 1 since"),
            (f"wrmsr PMCNTENSET 1\n{start}wrmsr PMSWINC 1\nwrmsr PMSWINC 1\n", 0, "happened: 2 since"),
            (f"{count}wrmsr PMINTENSET 1\nwrmsr PMCNTENSET 1\n{start}", 0, "bit 0 of PMINTENSET_EL1 lets it"),
        ]:
            with self.subTest(setup=setup, counter=counter):
                text = f"cpu cortex-a76\n{setup}{NOPS}why {counter}\n"
                self.assertIn(line, self.pmuemu("run", "-", input=text).stdout)

    def test_branch_sampling_holds_the_interrupt(self):
        text = (f"cpu zen3\n{UNMASK}wrmsr PERF_CTR0 -1\nwrmsr PERF_CTL0 event=0xc4 os int en\n"
                "wrmsr DBG_EXTN_CFG brs_en ones=3\ncode eb 00 eb 00\nwhy 0\n")
        self.assertIn("held until BRS is full", self.pmuemu("run", "-", input=text).stdout.splitlines()[-2])

    def test_a_precise_counter_needs_its_buffer(self):
        for area, buffer, room, cause in [
            (1 << 46, 0x2000, 4096, "DS_AREA points to nothing that is mapped"),
            (0x1000, 1 << 46, 4096, "the PEBS buffer is not mapped"),
            (0x1000, 0x2000, 32 + 255, "the PEBS buffer has no room"),
            (0x1000, 0x2000, 32 + 256, "its next record is not due yet"),
        ]:
            text = (f"cpu alderlake\nwrite mem 0x1020 {buffer}, {buffer}, {buffer + room}\n{UNMASK}"
                    f"wrmsr DS_AREA {area}\nwrmsr PEBS_DATA_CFG xmms\nwrmsr PEBS_ENABLE fixed_pebs=1\n"
                    "wrmsr FIXED_CTR_CTRL os0 adaptive0\nwrmsr GLOBAL_CTRL fixed_enable=1\n"
                    f"{NOPS}why FIXED_CTR0\n")
            with self.subTest(cause):
                self.assertIn(cause, self.pmuemu("run", "-", input=text).stdout.splitlines()[-2])

    def failure(self, expectation):
        text = f"wrmsr PERF_CTL1 event=0xc0 usr en\n{NOPS}{expectation}\n"
        return self.pmuemu("run", "-", input=text, status=1).stderr

    def test_a_failed_expectation_explains_the_counters_that_it_read(self):
        for expectation, counters in [
            ("expect msr PERF_CTR1 == 3", ["1"]),
            ("expect pmc 1 == 3", ["1"]),
            ("expect 3 == msr 0xc0010203 + pmc 1", ["1"]),
            ("expect msr PERF_CTR1 > pmc 4", ["1", "4"]),
            ("expect interrupts == 1", ["1"]),
            ("repeat 5\nexpect pmc 1 == 3\nend", ["1"]),
            ("expect pmc 1 == 0\nexpect reg rax == 1", []),
            ("expect msr PERF_CTL1.os == 1", []),
            ("expect msr TSC == 1 << 60", []),
        ]:
            with self.subTest(expectation=expectation):
                self.assertEqual(re.findall(r"\n    Counter (\d)", self.failure(expectation)), counters)

    def test_it_says_where_the_instructions_ran(self):
        errors = self.failure("expect pmc 1 == 3")
        self.assertRegex(errors, r"wanted: 3\n(.*\n)* +NO .* 0 instructions in user mode, 3 in the kernel\n")
        self.assertEqual(errors.count(" NO "), 1)


if __name__ == "__main__":
    unittest.main()
