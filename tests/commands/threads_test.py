"""What stat, record, replay, sweep and gdb make of threads and child processes."""

import collections
import csv
import json
import os
import random
import resource
import shlex
import signal
import subprocess
import unittest

from gdb_test import Debugging
from harness import FULL, PMUEMU, X86_CPUS
from record_test import RecordTest
from recording_test import CLONE, END_TASK, LEAVE, SWITCH, RecordingTest, decode, encode
from stat_harness import EVENTS, FREESTANDING, HERMETIC, StatTest, parse

SMP = ("--smp", 4)
SCHEDULES = ((), SMP, ("--seed", 1), ("--seed", 2, *SMP), ("--seed", 3, "--smp", 2))
PIPELINE = ("sh", "-c", "seq 9999 | sort -r | xz -T2 | wc -c")
FAILURE = 125
THREADS, ROUNDS, STATUS = 3, 2000, 5  # in guests/threads/tasks.c
COLOURS = ("red", "green", "blue")
# In guests/threads/loops.S: the instructions of a round, and the instructions and branches of the
# rest. Only x86 counts a system call as a branch.
LOOPS = {"x86_64": (2, 4, 2), "aarch64": (2, 3, 1), "sparc64": (3, 4, 1), "powerpc": (2, 4, 1)}


def by_thread(text):
    """The output of -x, with --per-thread, as values by thread and event."""
    threads = collections.defaultdict(dict)
    for thread, value, _, event, *_ in csv.reader(text.splitlines()):
        threads[thread][event] = int(value) if value.isdigit() else value
    return dict(threads)


class TasksTest(StatTest):
    def tasks(self, target="x86_64", *flags):
        return self.compile("threads/tasks.c", "-static", "-pthread", *flags,
                            compiler=f"{target}-linux-gnu-gcc")

    def loops(self, rounds, target="x86_64"):
        return self.compile("threads/loops.S", f"-DROUNDS={rounds}", "-fno-pic", *FREESTANDING,
                            compiler=f"{target}-linux-gnu-gcc")

    def output(self, *arguments):
        """What stat writes to its file."""
        path = self.folder.with_suffix(".out")
        self.addCleanup(path.unlink, missing_ok=True)
        self.pmuemu("stat", "-o", path, *arguments)
        return path.read_text()

    def per_thread(self, *command, events=EVENTS, flags=()):
        return by_thread(self.output("-x,", "--per-thread", "-e", events, *flags, "--", *command))


class Counts(TasksTest):
    def test_each_thread_gets_the_count_of_its_own_loop(self):
        rounds = 300_000  # so that most threads outlast a slice
        for target, (each, others, branches) in LOOPS.items():
            program = self.loops(rounds, target)
            expected = {f"loops-{1000 + n}": {"instructions": each * n * rounds + others,
                                              "branches": n * rounds + branches} for n in (1, 2, 3, 4)}
            for flags in SCHEDULES + tuple(("--seed", seed) for seed in range(4, 40 if FULL else 7)):
                with self.subTest(target, flags=flags):
                    counts = self.per_thread(program, events="instructions,branches", flags=flags)
                    del counts["loops-1000"]
                    self.assertEqual(counts, expected)

    def test_rdpmc_sees_only_its_own_thread(self):
        program = self.tasks()
        for cpu in X86_CPUS:
            for flags in SCHEDULES:
                result = self.stat(program, "rdpmc", 600_000, flags=("--cpu", cpu, *flags))
                self.assertEqual(sorted(tuple(map(int, line.split())) for line in result.stdout.splitlines()),
                                 [(n * 600_000, 2 + 2 * n * 600_000) for n in (1, 2, 3)])

    def test_rows_add_up_to_the_total_and_no_inherit_gives_the_first(self):
        events = EVENTS + ",context-switches,cpu-migrations,L1-icache-load-misses"
        command = (self.tasks(), "colours")
        for flags in SCHEDULES:
            threads = self.per_thread(*command, events=events, flags=flags)
            self.assertEqual([name.partition("-")[0] for name in threads], ["tasks", "blue", "red", "green"])
            total = self.stat(*command, events=events, flags=flags).counts
            for event, count in total.items():
                self.assertEqual(sum(own[event] for own in threads.values()), count, event)
            self.assertEqual(self.stat(*command, events=events, flags=(*flags, "--no-inherit")).counts,
                             threads["tasks-1000"])

    def test_a_ping_pong_takes_two_switches_a_round(self):
        program = self.tasks()
        for rounds in (1, 500):
            self.assertEqual(self.stat(program, "ping-pong", rounds, events="cs,migrations").counts,
                             {"cs": 2 * rounds, "migrations": 0})

    def test_each_change_of_core_is_a_migration(self):
        counts = self.stat(self.tasks(), "hop", 25, events="cs,migrations", flags=SMP).counts
        self.assertEqual(counts, {"cs": 25, "migrations": 25})

    def test_task_clock_adds_up_the_cores(self):
        """The loops take 1, 2, 3 and 4 units of time. Four cores run them in 4."""
        program = self.loops(500_000)
        rows = [json.loads(self.output("--json", "-e", "task-clock", *flags, program)) for flags in ((), SMP)]
        self.assertAlmostEqual(rows[0]["metric-value"], 1, delta=0.001)
        self.assertAlmostEqual(rows[1]["metric-value"], 10 / 4, delta=0.02)
        self.assertAlmostEqual(rows[1]["event-runtime"] / rows[0]["event-runtime"], 1, delta=0.01)

    def test_watching_changes_no_count(self):
        events = EVENTS + ",cs"
        command = ("sh", "-c", f"seq 3000 | sort -r | cksum & sleep 0.003; {self.tasks()} meeting 9999; wait")
        for flags in (HERMETIC, (*HERMETIC, *SMP), (*HERMETIC, "--seed", 5, "--smp", 2)):
            plain = self.stat(*command, events=events, flags=flags).counts
            for option, suffix in (("--save", ".rec"), ("--html", ".html")):
                path = self.folder.with_suffix(suffix)
                self.addCleanup(path.unlink, missing_ok=True)
                self.assertEqual(self.stat(*command, events=events, flags=(*flags, option, path)).counts, plain)
            self.assertEqual(self.stat(*command, events="cycles", flags=flags).counts["cycles"], plain["cycles"])
            for more in ((), ("--per-thread",)):
                sums = collections.Counter()
                text = self.output("-x,", "-I", 1, "-e", events, *flags, *more, "--", *command)
                for row in csv.reader(text.splitlines()):
                    sums[row[-5]] += int(row[-7])
                self.assertEqual(dict(sums), plain)


class Layouts(TasksTest):
    def test_the_thread_is_where_perf_puts_it(self):
        """perf 6.1 gives the name 16 columns and the id 8, and in -x and --json joins them."""
        command = ("--per-thread", "-e", "instructions", self.loops(1000))
        self.assertIn(f"\n{'loops':>16}-{1001:<8} {'2,004':>18}      instructions\n", self.output(*command))
        self.assertIn("\nloops-1001;2004;;instructions;", self.output("-x;", *command))
        row = json.loads(self.output("--json", *command).splitlines()[1])
        self.assertEqual(list(row.items())[:2], [("thread", "loops-1001"), ("counter-value", "2004.000000")])
        lines = self.output("-I", 1000, *command).splitlines()
        self.assertEqual(lines[0].split(), ["#", "time", "comm-pid", "counts", "unit", "events"])
        self.assertEqual(lines[2].split()[1:], ["loops-1001", "2,004", "instructions"])
        row = json.loads(self.output("-I", 1000, "--json", *command).splitlines()[1])
        self.assertEqual(list(row)[:3], ["interval", "thread", "counter-value"])

    def test_a_thread_has_no_rows_after_the_interval_in_which_it_ended(self):
        text = self.output("-x,", "-I", 100, "--per-thread", "-e", "cs", "sh", "-c", "/bin/true; sleep 0.25; :")
        self.assertEqual(collections.Counter(row[1] for row in csv.reader(text.splitlines())),
                         {"sh-1000": 3, "true-1001": 1, "sleep-1002": 3})

    def test_any_name_stays_text(self):
        names = {'a,"b': 'a,"b', "x\ny\x1b[2J": "x?y?[2J", os.fsdecode(b"\xff\xfe"): "??", "%s%n\\": "%s%n\\",
                 "": "", "né": "né", "é" * 8: "?" * 15, "\x9b2J": "??2J"}
        expected = ["tasks-1000"] + [f"{name}-{1001 + n}" for n, name in enumerate(names.values())]
        command = ("--per-thread", "-e", "instructions", self.tasks(), "names", *names)
        self.assertEqual(list(by_thread(self.output("-x,", *command))), expected)
        self.assertEqual([json.loads(line)["thread"] for line in self.output("--json", *command).splitlines()],
                         expected)


class Profiles(TasksTest, RecordTest):
    def samples(self, *arguments, fields="comm,pid,tid,ip,sym"):
        self.pmuemu("record", *arguments)
        return self.script(fields)

    def test_perf_gives_each_sample_to_its_thread(self):
        program = self.compile("threads/tasks.c", "-pthread")
        for flags in SCHEDULES:
            samples = self.samples("-e", "instructions", "-c", 97, *flags, program, "colours")
            self.assertEqual({(comm, ids, symbol) for comm, ids, _, symbol in samples if "_leaf" in symbol},
                             {("blue", "1001/1001", "blue_leaf"), ("red", "1000/1002", "red_leaf"),
                              ("green", "1000/1003", "green_leaf")})
            events = self.perf("script", "--show-task-events", "--show-mmap-events", "-F", "tid")
            for record in ("FORK(1001:1001):(1000:1000)", "FORK(1000:1002):(1000:1000)", "COMM: red:1000/1002",
                           "COMM exec: tasks:1000/1000", "EXIT(1001:1001)", "EXIT(1000:1003)", "EXIT(1000:1000)"):
                self.assertEqual(events.count("PERF_RECORD_" + record), 1, record)
            report = self.perf("report", "--stdio", "--sort", "comm,pid,dso,sym")
            for colour, tid in zip(COLOURS, (1002, 1003, 1001)):
                self.assertRegex(report, rf"% +{colour} +{tid}:{colour} +tasks +\[\.\] {colour}_leaf")

    def test_every_sample_of_a_pipeline_has_its_program_and_file(self):
        for flags in ((), SMP):
            samples = self.samples("-c", 2000, *flags, *PIPELINE, fields="comm,ip,dso")
            self.assertEqual({comm for comm, _, _ in samples}, {"sh", "seq", "sort", "xz", "wc"})
            files = {(comm, os.path.basename(file.strip("()"))) for comm, _, file in samples}
            self.assertEqual([pair for pair in files if "unknown" in pair[1]], [])
            self.assertEqual({comm for comm, file in files if file.startswith("liblzma")}, {"xz"})
            self.assertEqual({comm for comm, file in files if file == "sort"}, {"sort"})

    def test_sorting_by_time_keeps_each_sample_on_its_side_of_a_change(self):
        """One core may be behind another."""
        self.pmuemu("record", "-c", 50, *SMP, self.tasks(), "colours")
        records = [line.split() for line in self.perf("script", "-D").splitlines() if "]: PERF_RECORD_" in line]
        order = [(int(words[1], 16), "SAMPLE" in words[3]) for words in records if words[0].isdigit()]
        changes = lambda order: [(place, record) for place, record in enumerate(order) if not record[1]]
        self.assertGreater(len(changes(order)), 10)
        self.assertEqual(changes(order), changes(sorted(order)))

    def test_a_branch_stack_holds_only_its_own_threads_branches(self):
        program = self.tasks()
        for flags in SCHEDULES:
            samples = self.samples("-b", "-e", "branches", "-c", 7, *flags, program, "colours",
                                   fields="tid,brstacksym")
            seen = {(int(tid), entry.partition("_")[0]) for tid, *entries in samples for entry in entries}
            self.assertEqual({pair for pair in seen if pair[1] in COLOURS},
                             {(1001, "blue"), (1002, "red"), (1003, "green")})

    def test_a_call_stack_outlasts_a_switch(self):
        program = self.tasks()
        for flags in SCHEDULES:
            self.pmuemu("record", "-j", "stack", "-e", "instructions", "-c", 101, *flags, program, "colours")
            stacks = {tuple(entry.split("/")[0].partition("+")[0] for entry in line)
                      for line in self.script("brstacksym") if line and "/red_leaf" in line[0]}
            self.assertEqual(len(stacks), 1, stacks)
            self.assertEqual(stacks.pop()[:2], ("red_work", "paint"))

    def test_each_switch_is_a_sample_where_the_task_waits(self):
        samples = self.samples("-e", "context-switches", self.tasks(), "ping-pong", 40, fields="tid,ip,sym")
        self.assertEqual(collections.Counter(tid for tid, _, _ in samples), {"1000": 40, "1001": 40})
        for _, _, symbol in samples:
            self.assertRegex(symbol, "(read|syscall_cancel)$")  # the latter from glibc 2.41 on


class Replays(TasksTest, RecordingTest):
    def test_a_pipeline_and_threads_replay_with_none_of_their_files(self):
        events = EVENTS + ",cs,migrations"
        for flags in ((), SMP, ("--seed", 3, "--smp", 2)):
            for command in (PIPELINE, ("./tasks", "colours"), ("./tasks", "rdpmc", 99999)):
                with self.subTest(command, flags=flags):
                    if command[0] != "sh":
                        self.tasks()
                    live = self.per_thread(*command, events=events, flags=(*flags, "--save", "run.rec"))
                    (self.folder / "tasks").unlink(missing_ok=True)
                    again = self.pmuemu("replay", "-x,", "-o", "-", "--per-thread", "run.rec")
                    self.assertEqual((by_thread(again.stdout), again.stderr), (live, ""))
                    total = lambda event: sum(own[event] for own in live.values())
                    other, messages = self.replay("run.rec", "--l1d", "1K,1")
                    self.assertEqual((other["instructions"], other["cs"], messages),
                                     (total("instructions"), total("cs"), ""))
                    self.assertGreater(other["L1-dcache-load-misses"], total("L1-dcache-load-misses"))

    def test_threads_replay_on_any_architecture(self):
        for target in LOOPS:
            live = self.stat(self.tasks(target), "colours", events="instructions,cycles,cs",
                             flags=("--seed", 1, "--smp", 2, "--save", "run.rec"))
            self.assertEqual(self.replay("run.rec"), (live.counts, ""))

    def test_task_entries_in_any_order_end_in_a_message(self):
        self.stat(self.loops(50), flags=("--seed", 1, "--smp", 2, "--save", "run.rec"))
        entries = decode(self.unpack("run.rec"))
        places = [at for at, entry in enumerate(entries) if entry[0] in (CLONE, END_TASK, LEAVE, SWITCH)]
        chance, statuses = random.Random(1), set()
        for _ in range(3000 if FULL else 100):
            changed = list(entries)
            for at in chance.sample(places, chance.randint(1, 2)):
                task = [chance.choice((0, 1000, 1001, 1002, 1009, 2**32 + 1000)), chance.randrange(3)]
                changed[at] = chance.choice((
                    entries[chance.choice(places)], [CLONE, [*task, chance.randrange(2)], b""],
                    [END_TASK, task[:1], b""], [LEAVE, task[1:], b""], [SWITCH, task, b""]))
            result = self.pmuemu("replay", "--per-thread", self.file(encode(changed)), status=None)
            self.assertIn(result.returncode, (0, 1, 2), result.stderr)
            statuses.add(result.returncode)
        self.assertLessEqual({1, 2}, statuses)


class SharedCode(TasksTest):
    def test_a_program_that_is_rewritten_between_two_execs_runs_as_it_now_is(self):
        for status in (1, 2):
            self.compile("threads/status.c", f"-DSTATUS={status}").rename(self.folder / str(status))
        script = "cp 1 run; for n in 1 2 2 1; do cat $n > run; ./run; echo $?; done"
        for options in ((), ("--hermetic", *SMP)):
            with self.subTest(options):
                ran = self.pmuemu("stat", *options, "--", "sh", "-c", script)
                self.assertEqual(ran.stdout.split(), ["1", "2", "2", "1"])


class Schedules(TasksTest):
    def test_sweep_finds_a_race_that_the_default_seed_misses(self):
        program = self.tasks()
        for race in ("lost-update", "check-then-act"):
            self.stat(program, race)
            found = self.pmuemu("sweep", "--seeds", "1..100", "stat", "--", program, race, status=1)
            command = shlex.split(found.stdout.splitlines()[-1])
            self.assertEqual(self.call(*command, status=1).stderr, found.stderr)

    def test_a_task_that_spins_cannot_starve_the_one_it_waits_for(self):
        program = self.tasks()
        for flags in SCHEDULES:
            self.stat(program, "spin", flags=flags, timeout=60)


class Endings(TasksTest):
    def test_a_deadlock_names_each_task_and_its_place(self):
        program = self.tasks()
        for flags in SCHEDULES:
            message = self.stat(program, "deadlock", flags=flags, status=FAILURE).stderr
            for line in (r"tasks \(process 1000, thread 1000\) waits in futex at 0x",
                         r"tasks \(process 1001, thread 1001\) waits in pause at .*(pause|syscall_cancel)\+",
                         r"left \(process 1000, thread 1002\) waits in futex at .*lock_wait",
                         r"right \(process 1000, thread 1003\) waits in futex at .*lock_wait",
                         "deadlock: all 4 tasks"):
                self.assertRegex(message, line)

    def test_a_loop_that_makes_tasks_is_stopped(self):
        program = self.tasks()
        self.assertIn("limit of 16384 threads", self.stat(program, "thread-loop", status=FAILURE).stderr)
        self.assertRegex(self.stat(program, "fork-loop", flags=() if FULL else ("--memory", "64M"),
                                   status=FAILURE).stderr, "limit of (16384 threads|64 ?M)")

    def test_so_is_one_that_uses_up_the_hosts_descriptors(self):
        result = self.stat("bash", "-c", ":(){ :|:& };:; sleep 100", status=FAILURE,
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
        self.assertIn("the host's limit on open files", result.stderr)

    def test_orphans_that_keep_forking_are_ended(self):
        self.assertIn("killed bash and others", self.stat("bash", "-c", ":(){ :& :& };:", timeout=120).stderr)

    def test_an_orphan_finishes_its_work_uncounted(self):
        def run(numbers):
            script = f"(sleep 1; seq {numbers} > late) & exit 3"
            result = self.stat("sh", "-c", script, events="instructions,duration_time", status=3)
            self.assertEqual((self.folder / "late").read_text().split()[-1], str(numbers))
            self.assertNotIn("killed", result.stderr)
            self.assertLess(float(result.counts["duration_time"]), 1e9)
            return result.counts["instructions"]

        self.assertEqual(run(10000), run(99999))

    def test_a_timeline_leaves_an_orphan_out_too(self):
        def timeline(numbers):
            self.stat("sh", "-c", "(sleep 1; seq $N > /dev/null) &", flags=("--timeline", "timeline"),
                      env={**os.environ, "N": str(numbers)})
            return (self.folder / "timeline").read_text()

        self.assertTrue(timeline(10000) == timeline(99999))

    def test_an_orphan_that_never_ends_is_killed(self):
        for orphan in ("sleep infinity", "while sleep 10; do :; done", "trap '' TERM; sleep infinity",
                       f"exec {self.loops(2**29 - 1)}"):
            result = self.stat("sh", "-c", f"({orphan}) & exit 3", status=3, timeout=120)
            self.assertRegex(result.stderr, "killed (sh|sleep|loops).* after the program had ended")

    def test_ctrl_c_reaches_a_whole_pipeline(self):
        part = "sh -c 'trap \"touch {}; exit\" INT; echo >&2; while :; do :; done'"
        script = "trap : INT; " + " | ".join(part.format(name) for name in "abc") + "; exit 4"
        with subprocess.Popen([PMUEMU, "stat", "sh", "-c", script], cwd=self.folder, stderr=subprocess.PIPE,
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as guest:
            self.addCleanup(guest.kill)
            self.assertEqual(guest.stderr.read(3), b"\n\n\n")
            guest.send_signal(signal.SIGINT)
            self.assertEqual(guest.wait(60), 4)
        self.assertEqual(sorted(os.listdir(self.folder)), ["a", "b", "c"])


class Debugger(Debugging, TasksTest):
    STAT = ("stat", "-x,", "-e", "instructions,cycles,cs")
    CALLS = 20

    def look_around(self, program):
        session = self.gdb(f"file {program}", "break meet", "continue", "info threads", "backtrace",
                           "thread 1", "backtrace", "ignore 1 1000", "continue", "info breakpoints")
        self.assertEqual(session.count("(guest)"), THREADS, session)
        self.assertRegex(session, r"#1 .* in attend ")
        self.assertRegex(session, r"#\d .* in main \(")
        self.assertIn(f"hit {THREADS * self.CALLS} times", session)

    def test_every_thread_stops_at_a_breakpoint_and_a_child_does_not(self):
        for target in LOOPS:
            command = (self.tasks(target, "-g", "-O0"), "meeting", self.CALLS)
            for flags in SCHEDULES if target == "x86_64" or FULL else SCHEDULES[-2:]:
                with self.subTest(target, flags=flags):
                    self.start(PMUEMU, *self.STAT, *flags, "--gdb", *command)
                    self.look_around(command[0])
                    plain = self.pmuemu(*self.STAT, *flags, *command, status=STATUS)
                    self.assertEqual(self.ends(STATUS), (plain.stdout, plain.stderr))

    def test_so_they_do_in_a_replay(self):
        program = self.tasks("x86_64", "-g", "-O0")
        live = self.stat(program, "meeting", self.CALLS, status=STATUS,
                         flags=("--seed", 2, *SMP, "--save", "run.rec"))
        self.start(PMUEMU, "replay", "-x,", "--gdb", "run.rec")
        self.look_around(program)
        self.assertEqual(parse(self.ends(0)[1]), live.counts)

    def test_a_deadlock_can_be_looked_at(self):
        for flags in ((), SMP):
            self.start(PMUEMU, "stat", *flags, "--gdb", self.tasks("x86_64", "-g", "-O0"), "deadlock")
            session = self.gdb("continue", "thread apply all backtrace")
            for frame in ("lock_both (index=0x0)", "lock_both (index=0x1)", "deadlock ()"):
                self.assertIn(frame, session)
            self.assertIn("deadlock: all 4 tasks", self.ends(FAILURE)[1])

    def test_an_orphan_finishes_its_work_after_gdb_has_gone(self):
        self.start(PMUEMU, "stat", "--gdb", "sh", "-c", "(sleep 1; echo late) & exit 3")
        self.assertIn("exited with code 03", self.gdb("continue"))
        self.assertEqual(self.ends(3)[0], "late\n")

    def test_a_step_is_one_instruction_of_the_chosen_thread(self):
        """A round of the loop takes two, and counts RBX down."""
        program = self.loops(100)
        for flags in SCHEDULES:
            self.start(PMUEMU, *self.STAT, *flags, "--gdb", program)
            session = self.gdb("break *thread if $rbx == 400", "continue", "delete", "set $last = $_thread",
                               "stepi 200", "print $rbx", "print $_thread == $last", "continue")
            self.assertIn("$1 = 300\n$2 = 1\n", session)
            self.ends(0)


if __name__ == "__main__":
    unittest.main()
