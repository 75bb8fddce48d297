/* pmuemu stat: counts a program's events. */
#include "cli/counts.h"
#include "cli/program.h"

struct settings {
    struct count_options counts;
    struct program_options program;
    uint64_t repeat;
};

static int count_program(struct invocation *call, struct repeat *repeat)
{
    struct settings *settings = call->settings;
    struct program_options program = settings->program;
    struct program_run run = {0};
    struct count_report report = {.repeat = repeat, .profile.for_page = call->model.report.html};
    struct pmu_error error;
    int status = EXIT_OWN_FAILURE;

    call->model.report.events = settings->counts.events.items;
    settings->counts.baseline.given = &call->given;
    program.hermetic |= settings->counts.baseline.path != NULL;

    bool failed =
        program_open(&run, call, &program, &error) ||
        count_report_open(&report, &settings->counts, run.process, NULL, NULL, run.title, &error) ||
        program_start(&run, settings->counts.events.items, &error);

    if (!failed) {
        program_run_to_end(&run);
        count_report_stop(&report);
        report_add_profile(&run.model.report, report.profile.profiler);
        status = program_finish(&run, call);
        /* Neither our own failure nor a death by signal, whose status is higher, is compared. */
        if (status >= EXIT_OWN_FAILURE || (status && settings->counts.baseline.update))
            baseline_skip(&report.baseline);
        if (status >= EXIT_OWN_FAILURE || run.interrupted ||
            (status && settings->counts.baseline.update))
            repeat->wanted = repeat->done + 1;
        failed = count_report_finish(&report, run.interrupted, &error);
        if (repeat->done == repeat->wanted)
            program_warn_of_varying(&run);
    }
    if (failed)
        status = command_fail(call, "%s", error.message);
    else if (report.baseline.failed && !status)
        status = EXIT_MISMATCH;
    count_report_close(&report);
    return program_close(&run, call, status);
}

static int stat_main(struct invocation *call)
{
    const struct settings *settings = call->settings;
    struct repeat repeat = {.wanted = settings->repeat ? settings->repeat : 1};
    int status;

    if (repeat.wanted > 1 && (settings->counts.interval_ms || settings->counts.per_thread))
        return command_fail(call,
                            "-r gives the means of whole runs; leave out -I and --per-thread");
    do
        status = count_program(call, &repeat);
    while (status != EXIT_OWN_FAILURE && repeat.done < repeat.wanted);
    repeat_release(&repeat);
    return status;
}

static const struct option_row options[] = {
    COUNT_OPTION_ROWS(struct settings),
    {"repeat", 'r', "N", "run it N times, and print each count's mean and spread", option_positive,
     offsetof(struct settings, repeat)},
    PROGRAM_OPTION_ROWS(struct settings),
    {0},
};

const struct command stat_command = {
    .name = "stat",
    .operands = "-- PROGRAM [ARGUMENT]...",
    .summary = "count the events of a Linux program, as perf stat does",
    .description =
        "Runs a Linux program on the model, with no kernel, and prints on stderr the counts of all "
        "its threads and child processes. Any number of events are counted at once. With "
        "--hermetic, which --baseline "
        "implies, the same input always gives the same counts.\n"
        "Otherwise the program reads and writes the host's files in place. Its input, output "
        "and exit status pass through; pmuemu's own failures exit 125.",
    .examples = "pmuemu stat -- gzip -k notes.txt\n"
                "pmuemu stat -e instructions,L1-dcache-load-misses -x, -o counts.csv -- ./a.out\n"
                "pmuemu stat --topdown -- ./a.out\n"
                "pmuemu stat --smp 4 --per-thread -- make -j4\n"
                "pmuemu stat -e dTLB-load-misses --page-size heap=2M -- ./a.out",
    .options = options,
    .settings_size = sizeof(struct settings),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .runs_code = true,
    .wraps_guest = true,
    .main = stat_main,
};
