"""pmuemu record, judged by the tools that read its files."""

import collections
import os
import re
import resource
import shutil
import signal
import struct
import subprocess
import unittest
from unittest import mock

from harness import PMUEMU, CommandTest

CALLS = 2000  # in guests/record/calls.c
STATUS = 3
COMPILERS = {
    "x86_64": "cc",
    "aarch64": "aarch64-linux-gnu-gcc",
    "sparc64": "sparc64-linux-gnu-gcc",
    "ppc": "powerpc-linux-gnu-gcc",
}


class RecordTest(CommandTest):
    built = None

    def record(self, *options, arch="x86_64", flags=("-static",)):
        if self.built != (arch, flags):
            self.program = self.compile("record/calls.c", "-g", *flags, compiler=COMPILERS[arch])
            self.built = (arch, flags)
        return self.pmuemu("record", *options, "--", self.program, status=STATUS)

    def perf(self, *arguments):
        environment = {**os.environ, "HOME": str(self.folder), "DEBUGINFOD_URLS": ""}
        result = self.call("perf", *arguments, env=environment)
        self.assertNotRegex(result.stderr, "(?i)error|fail|out of order|unknown")
        return result.stdout

    def script(self, fields, *options):
        return [line.split() for line in self.perf("script", "-F", fields, *options).splitlines()]

    def branches(self, fields="brstacksym"):
        """Every entry of every stack, split at its slashes."""
        return [entry.split("/") for line in self.script(fields) for entry in line]


class Samples(RecordTest):
    def test_there_is_one_for_each_period_of_each_event(self):
        self.record("-e", "instructions,cpu/event=0xc2,period=777,name=taken/", "-c", 1000)
        counted = self.pmuemu("stat", "-x,", "-e", "instructions,branches", "--", self.program,
                              status=STATUS).stderr
        instructions, branches = (int(line.split(",")[0]) for line in counted.splitlines())
        found = collections.Counter(map(tuple, self.script("period,event")))
        self.assertEqual(found, {("1000", "instructions:"): instructions // 1000,
                                 ("777", "taken:"): branches // 777})

    def test_a_run_repeats_byte_for_byte_and_the_last_is_kept(self):
        self.record("-b", "-d")
        self.record("-b", "-d")
        self.assertEqual((self.folder / "perf.data").read_bytes(),
                         (self.folder / "perf.data.old").read_bytes())

    def test_only_the_program_writes_to_stdout(self):
        result = self.record()
        self.assertEqual(result.stdout, f"{CALLS * (sum(range(90)) - sum(range(10)))}\n")
        self.assertIn(f"wrote {len(self.script('ip'))} samples to perf.data", result.stderr)

    def test_a_frequency_spaces_them_in_time(self):
        self.record("-F", 100000)
        times = [float(line[0].rstrip(":")) for line in self.script("time", "--ns")]
        self.assertAlmostEqual((times[-1] - times[0]) / (len(times) - 1), 1e-5, delta=1e-7)

    def test_every_page_fault_gives_its_address(self):
        program = self.compile("record/pages.c", "-static")
        printed = self.pmuemu("record", "-e", "page-faults", "-d", "--", program, 0, 21).stdout
        self.assertLess(set(printed.split()), {line[0] for line in self.script("addr")})

    def test_the_first_store_to_a_page_walks_and_the_loads_hit(self):
        program = self.compile("record/pages.c", "-static")
        address = self.pmuemu("record", "-e", "L1-dcache-loads", "-c", 1, "-d", "-W", "--phys-data",
                              "--", program, 0).stdout.strip()
        lines = [" ".join(line) for line in self.script("addr,data_src,phys_addr")
                 if line[0] == address]
        self.assertRegex(lines[0], r"OP STORE.*TLB L2 miss.* \w*040$")
        self.assertRegex(lines[-1], r"OP LOAD\|LVL L1.* hit.*TLB L1 hit.* \w*040$")


class Readers(RecordTest):
    def test_report_script_and_annotate_find_symbols_on_each_architecture(self):
        for arch, compiler in COMPILERS.items():
            with self.subTest(arch):
                self.record("-e", "instructions", "-c", 101, "-b", arch=arch)
                self.assertIn(f"# arch : {arch}", self.perf("report", "--header-only"))
                report = self.perf("report", "--stdio", "--no-branch-stack", "-q", "-s", "comm,sym")
                self.assertRegex(report, r"^ *8\d\.\d+% +calls +\[\.\] heavy.*\n.*\[\.\] light")
                self.assertIn(["heavy+0x0"], [entry[1:2] for entry in self.branches()])
                objdump = "objdump" if arch == "x86_64" else compiler.replace("gcc", "objdump")
                listing = self.perf("annotate", "--stdio", "--objdump", objdump, "heavy")
                self.assertIn("sum += i;", listing)
                self.assertRegex(listing, r"\n +[1-9]\d*\.\d\d +: +[0-9a-f]+:")

    def test_report_has_no_warning(self):
        self.record()
        result = self.call("perf", "report", "--stdio", env={**os.environ, "HOME": str(self.folder)})
        self.assertIn("of event 'cycles'", result.stdout)
        self.assertEqual(result.stderr, "")

    def test_libraries_have_their_symbols_and_build_ids(self):
        self.record("-c", 50, flags=("-Wl,--build-id=0x0123456789abcdef",))
        self.assertRegex(self.perf("buildid-list"), rf"0123456789abcdef +{self.program}\n")
        objects = {os.path.basename(line[-1].strip("()")) for line in self.script("ip,dso")}
        self.assertEqual(objects, {"calls", "libc.so.6", "ld-linux-x86-64.so.2"})
        self.assertIn("heavy", [line[1] for line in self.script("ip,sym")])

    def test_autofdo_makes_a_profile(self):
        self.record("-b", "-e", "branches", "-c", 101, flags=("-no-pie", "-gdwarf-4"))
        self.call("create_gcov", f"--binary={self.program}", "--profile=perf.data",
                  "--gcov=calls.afdo", "-gcov_version=1")
        dumped = self.call("dump_gcov", "-gcov_version=1", "calls.afdo").stdout
        totals = {line.split()[0]: int(line.split()[1].split(":")[1])
                  for line in dumped.splitlines() if " total:" in line}
        self.assertGreater(totals["heavy"], 5 * totals["light"])
        self.assertGreater(totals["light"], 0)


class Cache(RecordTest):
    def setUp(self):
        super().setUp()
        self.cache = self.folder / ".debug"
        environment = mock.patch.dict(os.environ, HOME=str(self.folder))
        environment.start()
        self.addCleanup(environment.stop)
        del os.environ["PERF_BUILDID_DIR"]

    def test_perf_diff_names_the_function_that_a_rebuild_changed(self):
        self.record("-e", "instructions", "-c", 101)
        # The alignment moves every function, so the new symbols do not fit the old samples.
        self.record("-e", "instructions", "-c", 101,
                    flags=("-static", "-DLIGHT_TURNS=200", "-falign-functions=1024"))
        rows = [line.split() for line in self.perf("diff", "-q").splitlines() if line]
        self.assertEqual([row[-1] for row in rows[:2]], ["light", "heavy"])
        before, change = (float(word.rstrip("%")) for word in rows[0][:2])
        self.assertAlmostEqual(before, 100 * 10 / (10 + 90), delta=3)
        self.assertAlmostEqual(before + change, 100 * 200 / (200 + 90), delta=3)

    def test_the_layout_is_perfs(self):
        def contents(cache):
            return {path.relative_to(cache): os.readlink(path) if path.is_symlink()
                    else path.is_file() and path.read_bytes()
                    for path in cache.rglob("*") if path.name not in ("probes", "debug")}

        self.record()
        self.perf("--buildid-dir", self.folder / "perfs", "buildid-cache", "--add", self.program)
        self.assertEqual(contents(self.cache), contents(self.folder / "perfs"))

    def test_a_copy_outlasts_a_write_to_the_program(self):
        self.record()
        self.program.write_bytes(b"")
        self.assertIn("heavy", [line[1] for line in self.script("ip,sym")])

    def test_an_entry_that_was_removed_comes_back(self):
        self.record()
        shutil.rmtree(self.cache / self.program.relative_to("/"))
        self.record()
        self.assertEqual([path.read_bytes() for path in self.cache.glob(".build-id/*/*/elf")],
                         [self.program.read_bytes()])

    def test_it_can_be_left_out_or_moved(self):
        self.record("-N")
        os.environ["PERF_BUILDID_DIR"] = "elsewhere"
        self.record()
        self.assertFalse(self.cache.exists())
        self.assertEqual(len(list(self.folder.glob("elsewhere/.build-id/*/*/elf"))), 1)

    def test_one_that_cannot_be_written_costs_no_samples(self):
        self.cache.write_text("")
        self.assertRegex(self.record().stderr, r"cannot create .*\.debug.*-N.*\n.*wrote [1-9]")


class Branches(RecordTest):
    def test_each_filter_keeps_its_kinds(self):
        for words, kinds in {
            "any_call": {"CALL", "IND_CALL"},
            "any_ret,u": {"RET"},
            "ind_call,cond": {"IND_CALL", "COND"},
            "call": {"CALL"},
        }.items():
            with self.subTest(words):
                self.record("-j", words + ",save_type")
                self.assertEqual({entry[6] for entry in self.branches("brstack")}, kinds)

    def test_a_call_stack_holds_only_the_calls_under_way(self):
        self.record("-j", "stack")
        stacks = [[entry.split("/")[1] for entry in line] for line in self.script("brstacksym")]
        inner = {tuple(stack[:2]) for stack in stacks if "heavy+0x0" in stack}
        self.assertEqual(inner, {("heavy+0x0", "main+0x0")})

    def test_the_depth_is_the_lbrs_unless_given(self):
        for options, depth in ((["-b"], 16), (["--branch-depth", 32], 32)):
            self.record(*options)
            self.assertEqual({len(line) for line in self.script("brstack")}, {depth})


class Chains(RecordTest):
    """guests/record/chains.c says who calls whom."""

    def build(self, arch="x86_64", linking=("-static",)):
        self.program = self.compile("record/chains.c", "-fomit-frame-pointer", "-pthread", *linking,
                                    compiler=COMPILERS[arch])

    def chains(self, *options):
        """The functions of each sample, innermost first, as far as main() or thread()."""
        self.pmuemu("record", *options, "--", self.program)
        samples = self.perf("script", "-F", "ip,sym", "--max-stack", 1000).strip().split("\n\n")
        chains = [[line.split()[1] for line in sample.strip().splitlines()] for sample in samples]
        return [" ".join(chain).partition(" __libc_start")[0].partition(" start_thread")[0]
                for chain in chains]

    def test_callers_need_no_frame_pointers_on_any_architecture(self):
        expected = {"spin left main", "spin right main", "spin right thread", "spin main",
                    "spin nest nest nest main", "spin" + " nest" * 126, "spin leave finish main"}
        runs = [(arch, "-e", "instructions") for arch in COMPILERS] + [("x86_64", "--smp", 2)]
        for arch, *options in runs:
            with self.subTest(arch, options=options):
                self.build(arch)
                chains = self.chains("-g", "-c", 997, *options)
                self.assertEqual({chain for chain in chains if chain.startswith("spin")}, expected)

    def test_a_call_and_a_return_belong_to_the_function_that_they_leave(self):
        self.build()
        chains = self.chains("-g", "-e", "cpu/event=0xc8/", "-c", 1)  # Zen 4's near returns
        self.assertEqual([chain for chain in chains if "left" in chain],
                         ["spin left main", "left main"])
        chains = self.chains("-g", "-e", "branches", "-c", 1)
        self.assertEqual(chains.count("left main"), 2)

    def test_a_dynamic_program_has_callers_in_stubs_and_libraries(self):
        self.build(linking=())
        chains = self.chains("-g", "-e", "branches", "-c", 1)
        # Some versions of perf take the PLT for a part of _init.
        self.assertTrue({"usleep@plt doze main", "_init doze main"} & set(chains))
        self.assertIn("exit leave finish main", chains)

    def test_page_faults_and_context_switches_have_callers(self):
        self.build()
        chains = self.chains("-g", "-e", "page-faults")
        self.assertEqual(chains.count("touch main"), 8)
        chains = self.chains("-g", "-e", "context-switches")
        self.assertEqual(sum(chain.endswith("usleep doze main") for chain in chains), 1)

    def test_perf_report_divides_a_function_among_its_callers(self):
        self.build()
        self.chains("--call-graph", "dwarf", "-e", "instructions", "-c", 101)
        report = self.perf("report", "--stdio", "--no-children", "-g", "folded,0,callee,count",
                           "-S", "spin")
        left, right = (int(re.search(rf"(\d+) spin;{caller};main", report)[1])
                       for caller in ("left", "right"))
        self.assertAlmostEqual(right / left, 3, delta=0.05)

    def test_a_depth_keeps_the_innermost(self):
        self.build()
        chains = self.chains("--call-graph", "fp,2", "-c", 997)
        self.assertIn("spin left", chains)
        self.assertEqual(max(len(chain.split()) for chain in chains), 2)

    def test_they_change_no_sample(self):
        self.build()
        samples = []
        for options in ([], ["-g"]):
            self.pmuemu("record", "--hermetic", "-e", "cycles,page-faults,branch-misses", "-c", 53,
                        "-b", "-d", *options, "--", self.program)
            samples.append(self.script("tid,time,event,addr,ip,brstack", "--ns", "-G"))
        self.assertGreater(len(samples[0]), 100)
        self.assertEqual(*samples)


class PageSizes(RecordTest):
    def test_data_pages_of_each_architecture(self):
        for arch, sizes in {
            "x86_64": {0: "4K", 21: "2M", 30: "1G"},
            "aarch64": {0: "4K", 16: "64K", 21: "2M", 25: "32M", 30: "1G"},
            "sparc64": {0: "8K", 16: "64K", 23: "4M", 28: "256M"},
            "ppc": {0: "4K", 14: "16K", 19: "512K", 23: "8M"},
        }.items():
            with self.subTest(arch):
                program = self.compile("record/pages.c", "-static", compiler=COMPILERS[arch])
                printed = self.pmuemu("record", "-e", "L1-dcache-loads", "-c", 1000, "-d",
                                      "--data-page-size", "--", program, *sizes).stdout
                # perf moves to a larger unit only from two of it.
                found = collections.Counter((address, size.replace("1024M", "1G"))
                                            for address, size in self.script("addr,data_page_size"))
                for address, size in zip(printed.split(), sizes.values(), strict=True):
                    self.assertIn(found[address, size], (10, 11), size)

    def test_code_pages(self):
        for options, size in (([], "4K"), (["--page-size", "text=2M"], "2M")):
            self.record("--code-page-size", *options)
            self.assertEqual({line[1] for line in self.script("ip,code_page_size")}, {size})


class Failures(CommandTest):
    def setUp(self):
        super().setUp()
        self.earlier = self.folder / "perf.data"
        self.earlier.write_text("earlier")

    def refuses(self, message, *arguments, **options):
        self.assertIn(message, self.pmuemu("record", *arguments, status=125, **options).stderr)
        self.assertEqual(list(self.folder.iterdir()), [self.earlier])
        self.assertEqual(self.earlier.read_text(), "earlier")

    def test_bad_options_spare_an_earlier_file(self):
        self.refuses("did you mean any_call", "-j", "anycall", "true")
        self.refuses("did you mean cycles", "-e", "cylces", "true")
        self.refuses("give its period with -c", "-e", "branches", "-F", 99, "true")
        self.refuses("not sampled", "--cpu", "broadwell", "-e", "uncore_imc/data_reads/", "true")
        self.refuses("dwarf or lbr", "--call-graph", "frames", "true")
        self.refuses("at most 127", "--call-graph", "fp,128", "true")
        self.refuses("not a pipe", "-o", "-", "true")
        self.refuses("no-such-program", "no-such-program")

    def test_so_does_a_run_that_fails(self):
        self.refuses("memory limit", "--memory", "1M", "sh", "-c", "/bin/true")

    def test_so_does_a_full_disk(self):
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        self.refuses("cannot write perf.data", "-c", 10, "true", preexec_fn=limit)

    def test_ctrl_c_keeps_the_samples_so_far(self):
        with subprocess.Popen([PMUEMU, "record", "-q", "sh", "-c", "echo; while :; do :; done"],
                              cwd=self.folder, stdout=subprocess.PIPE,
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
            run.stdout.readline()
            run.send_signal(signal.SIGINT)
        self.assertEqual(run.returncode, 128 + signal.SIGINT)
        magic, *_, data_size = struct.unpack_from("8s6Q", self.earlier.read_bytes())
        self.assertEqual(magic, b"PERFILE2")
        self.assertGreater(data_size, 0)
        self.assertEqual((self.folder / "perf.data.old").read_text(), "earlier")


if __name__ == "__main__":
    unittest.main()
