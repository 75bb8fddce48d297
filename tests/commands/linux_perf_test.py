"""Debian's kernels and the real perf, on the model. The guests work out what to expect."""

import collections
import re
import shutil
import signal
import unittest

from harness import FULL, PMUEMU, ROOT
from linux_harness import HIDE_KERNEL, LOOP_INSTRUCTIONS, QUICKLY, counts, on_each_machine
from stat_harness import FREESTANDING, V3

# What real parts log.
BANNERS = {
    "zen4": ["Performance Events: Fam17h+ 16-deep LBR, core perfctr, AMD PMU driver.",
             "perf: AMD IBS detected (0x00000bff)", "amd_df counters detected",
             "amd_l3 counters detected", "version: 2", "generic registers: 6"],
    "broadwell": ["Performance Events: PEBS fmt2+, Broadwell events, 16-deep LBR, "
                  "full-width counters, Intel PMU driver.", "version: 3", "generic registers: 4",
                  "fixed-purpose events: 3"],
}
COMPLAINTS = r"(?i)WARNING:|unchecked MSR|unknown reason|firmware (bug|warn)|broken bios|Call Trace"


class Recording:
    def record(self, options, program, arguments="", tool="record", before="", machine=()):
        """Samples a program into out/perf.data."""
        command = f"perf {tool} {QUICKLY} {options} -- {program} {arguments}"
        self.shell(f"{before} {HIDE_KERNEL} {command}", *machine, "--add", program, "--out", "out")

    def samples(self, fields, program):
        """The words of each sample, from the host's perf, which is quicker than the guest's."""
        text = self.call("perf", "script", "-f", "-i", "out/perf.data", "-F", fields,
                         "--comms", program.name).stdout
        blocks = text.split("\n\n") if "\n\n" in text else text.splitlines()
        return [block.split() for block in blocks if block.strip()]

    def assert_mostly(self, values, expected, least=50):
        value, count = collections.Counter(values).most_common(1)[0]
        self.assertEqual(value, expected)
        self.assertGreater(count, max(least, 0.75 * len(values)))

    def branches(self, program):
        """Every branch of every sample, as a pair of function names."""
        entries = (word for sample in self.samples("brstacksym", program) for word in sample)
        return [tuple(end.split("+")[0] for end in entry.split("/")[:2]) for entry in entries]

    @property
    def precise(self):
        """IBS can exclude nothing, not even guests, and on 6.1 cannot follow a task."""
        if self.cpu == "broadwell":
            return "-e mem_uops_retired.all_loads:upp -c 10007"
        return "-e cycles:pHG -c 65536" + " -a" * (self.kernel == "6.1")


class Counting:
    def test_the_drivers_find_the_real_part(self):
        log = self.linux("--", "busybox", "dmesg").stdout
        for line in BANNERS[self.cpu] + ["bit width: 48", "max period: 00007fffffffffff"]:
            self.assertIn(line, re.sub(" +", " ", log))
        self.assertNotRegex(log, COMPLAINTS)

    def stat(self, options, *command):
        loop = self.guest("loop")
        return self.linux("--add", loop, "--", "perf", "stat", "-x,", *options.split(), "--",
                          *command or [loop]).stderr

    def test_a_group_is_exact_through_interrupts_and_page_faults(self):
        found = counts(self.stat("-e {instructions:u,cycles:u},instructions:k,page-faults"))
        self.assertEqual(found["instructions:u"], LOOP_INSTRUCTIONS)
        self.assertGreaterEqual(found["page-faults"], 8 * 16)
        self.assertGreater(found["instructions:k"], 8 * 16 * 100)
        self.assertTrue(LOOP_INSTRUCTIONS / 6 < found["cycles:u"] < LOOP_INSTRUCTIONS)

    def test_more_events_than_counters_take_turns(self):
        loop = self.guest("loop", "-DSPINS=10000000")
        text = self.shell("echo 1 > /sys/bus/event_source/devices/cpu/perf_event_mux_interval_ms;"
                          f"perf stat -x, -ddd {loop}", "--add", loop).stderr
        found = counts(text)
        self.assertAlmostEqual(found["instructions"] / 160e6, 1, delta=0.05)
        self.assertAlmostEqual(found["branches"] / 80e6, 1, delta=0.05)
        self.assertNotIn("<not counted>", text)
        self.assertGreater(found["L1-dcache-loads"], 0)
        self.assertLess(float(re.search(r",branches,\d+,([\d.]+)", text)[1]), 100)

    def test_intervals_cover_the_whole_system(self):
        rows = [row.split(",") for row in self.stat("-a -I 100 -e cycles", "sleep", "0.35").split()
                if ",cycles," in row]
        self.assertEqual([round(float(row[0]), 1) for row in rows[:3]], [0.1, 0.2, 0.3])
        self.assertTrue(all(int(row[1]) > 0 for row in rows))

    def test_rdpmc_follows_a_task_and_needs_the_mapping(self):
        result = self.linux("--", self.guest("rdpmc"), status=128 + signal.SIGSEGV)
        rows = [[int(word) for word in line.split()] for line in result.stdout.splitlines()]
        self.assertEqual(len(rows), 10)
        for row in rows:
            self.assertEqual(row, sorted(row))
            self.assertTrue(100_000 <= row[2] - row[1] < 130_000, row)

    def test_programs_that_use_the_rest_of_the_cpu(self):
        self.assertEqual(self.linux("--", self.guest("features")).stdout.splitlines(),
                         ["threads 400000", "signals 5", "steps 23", "blocks 9", "writes 100",
                          "accesses 200", "calls 100", "seccomp 77", "msr 1"])

    def test_segments_have_the_limits_and_rights_that_they_have_on_the_host(self):
        command = (self.compile("process/segments.c", "-no-pie"), "limits")
        self.assertEqual(self.linux("--", *command, timeout=120).stdout.splitlines(), self.call(*command).stdout.splitlines())

    def test_programs_for_x86_64_v3_run_and_perf_counts_their_arithmetic(self):
        corners = self.compile("process/corners.c", *V3, "-lm")
        product = self.compile("process/product.c", "-DTYPE=double", "-DSIDE=64", *V3, *FREESTANDING)
        event, expected = {"zen4": ("fp_ret_sse_avx_ops.all:u", 2 * 64**3),
                           "broadwell": ("fp_arith_inst_retired.256b_packed_double:u", 2 * 64**3 / 4)}[self.cpu]
        result = self.shell(f"{corners} rotate; perf stat -x, -e {event} {product}", "--add", corners, "--add", product)
        self.assertEqual((result.stdout, counts(result.stderr)), ("0x44112233\n", {event: expected}))

    def test_threads_keep_their_ymm_registers_across_signals_pmis_and_moves(self):
        program = self.guest("vectors", "-pthread")
        output = self.shell(f"{program}; busybox dmesg", "--smp", 2, "--add", program).stdout
        for line in output.splitlines()[:3]:
            moves, signals, wrong = map(int, line.split())
            self.assertEqual((moves, wrong), (20, 0))
            # 20 rounds of 100,000 instructions, at a period of 30,011.
            self.assertAlmostEqual(signals, 66, delta=3)
        self.assertIn("Supporting XSAVE feature 0x004: 'AVX registers'", output)
        layout = "compacted" if self.cpu == "zen4" else "standard"
        self.assertIn(f"features 0x7, context size is 832 bytes, using '{layout}' format", output)
        self.assertNotRegex(output, COMPLAINTS)

    def test_the_example_module_counts_its_loop(self):
        shutil.copytree(ROOT / "examples" / "module", self.folder / "module")
        self.call("make", "-C", "module", f"KERNEL={self.kernel}", f"PMUEMU={PMUEMU}")
        result = self.linux("--module", "module/selfcount.ko rounds=5000", "--", "cat",
                            "/sys/module/selfcount/parameters/counted")
        self.assertEqual(int(result.stdout), 2 * 5000 + 2)
        refused = self.linux("--module", "module/selfcount.ko rounds=0", "--", "true", status=125)
        self.assertIn("selfcount.ko: Invalid argument", refused.stderr)


class Sampling(Recording):
    def test_all_branches(self):
        calls = self.guest("calls")
        self.record("-b -e cycles:u -c 40009", calls)
        branches = self.branches(calls)
        self.assert_mostly(branches, ("leaf", "leaf"))
        self.assertLessEqual({("middle", "leaf"), ("leaf", "middle")}, set(branches))

    def test_page_sizes(self):
        pages = self.guest("pages")
        sizes = {12: "4K", 21: "2M", **({30: "1024M"} if FULL else {})}
        machine = ["--memory", "3G", "--append", "hugepagesz=1G hugepages=1"] if FULL else []
        self.record(f"-d --data-page-size --code-page-size {self.precise}", pages,
                    " ".join(map(str, sizes)), machine=machine,
                    before="echo 1 > /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages;")
        samples = self.samples("addr,ip,data_page_size,code_page_size", pages)
        for bits, name in sizes.items():
            base = 1 << (bits + 16)
            found = [tuple(sample[1:]) for sample in samples if int(sample[0], 16) == base + 0x800]
            self.assert_mostly(found, (f"{base + 5:x}", name, name), least=20)


class MoreSampling(Recording):
    def test_call_graphs_by_frame_pointer(self):
        calls = self.guest("calls")
        # Some periods, like 40009, fall into step with the loop and favour places outside leaf().
        self.record("-g -e cycles:u -c 30011", calls)
        chains = [tuple(sample[1:8:2]) for sample in self.samples("ip,sym", calls)]
        self.assert_mostly(chains, ("leaf", "middle", "outer", "main"))

    def test_calls_alone(self):
        calls = self.guest("calls")
        self.record("-j any_call,u -e cycles:u -c 40009", calls)
        functions = ("main", "outer", "middle", "leaf")
        ours = {pair for pair in self.branches(calls) if pair[0] in functions}
        self.assertEqual(ours, {("main", "outer"), ("outer", "middle"), ("middle", "leaf")})

    def test_plain_record_and_report_in_the_guest(self):
        calls = self.guest("calls")
        report = self.shell(f"perf record {calls}; perf report --stdio --sort sym; rm perf.data",
                            "--add", calls).stdout
        top = next(line for line in report.splitlines() if line.strip() and line[0] != "#")
        self.assertRegex(top, r"^ +[7-9]\d\.\d\d% +\[\.\] leaf")

    def test_perf_mem_gives_data_addresses(self):
        pages = self.guest("pages")
        options = "-c 10007 --ldlat 3 -t load" if self.cpu == "broadwell" else "-c 65536 -a"
        self.record(options, pages, "12", tool="mem record")
        base = 1 << 28
        samples = self.samples("addr,ip", pages)
        found = [sample[0] for sample in samples if int(sample[1], 16) == base + 5]
        self.assert_mostly(found, f"{base + 0x800:x}", least=20)


class Broadwell(Recording):
    def test_call_graphs_from_the_lbr(self):
        calls = self.guest("calls", "-fomit-frame-pointer")
        self.record("--call-graph lbr -e cycles:u -c 40009", calls)
        samples = self.samples("ip,sym", calls)
        chains = [tuple(dict.fromkeys(sample[1::2]))[:4] for sample in samples]
        self.assert_mostly(chains, ("leaf", "middle", "outer", "main"))

    def test_the_memory_controller_sees_a_stream(self):
        self.assertIn("00:00.0 0600: 8086:1604", self.linux("--", "lspci", "-n").stdout)
        stream = self.guest("stream")
        result = self.linux("--add", stream, "--", "perf", "stat", "-x,", "-a", "-e",
                            "uncore_imc/data_reads/,uncore_imc/data_writes/", stream, "1")
        # The kernel's clearing of the pages and the pass each read and write every line.
        for event, mebibytes in counts(result.stderr).items():
            self.assertAlmostEqual(mebibytes / 512, 1, delta=0.05, msg=event)
        self.assertEqual(len(counts(result.stderr)), 2)


class BranchSnapshot:
    def test_bpf_gets_the_branches_that_led_to_it(self):
        lines = self.linux("--", self.guest("branch_snapshot")).stdout.splitlines()
        self.assertEqual(lines[:3], ["32 48", "16 32", "0 16"])
        self.assertTrue(lines[3].endswith(" 0"))


on_each_machine(globals(), Counting)
on_each_machine(globals(), Sampling)
on_each_machine(globals(), MoreSampling, lambda kernel, cpu: FULL)
on_each_machine(globals(), Broadwell, lambda kernel, cpu: cpu == "broadwell")
on_each_machine(globals(), BranchSnapshot, lambda kernel, cpu: (kernel, cpu) == ("6.12", "zen4"))

if __name__ == "__main__":
    unittest.main()
