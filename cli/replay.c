#include "cli/replay.h"

#include <inttypes.h>

enum { MIB = 1 << 20 };

void replay_show_progress(struct progress *progress, const struct pmu_trace *trace)
{
    struct pmu_trace_progress bytes = pmu_trace_progress(trace);

    if (bytes.size)
        progress_show(progress, "%" PRIu64 "%% of %s", 100 * bytes.done / bytes.size,
                      pmu_trace_name(trace));
    else
        progress_show(progress, "%" PRIu64 " MiB of %s", bytes.done / MIB, pmu_trace_name(trace));
}

static int replay_main(struct invocation *call)
{
    struct replay_settings *settings = call->settings;
    struct pmu_trace *trace;
    struct pmu_error error;
    int status;

    call->model.report.events = settings->counts.events.items;
    settings->counts.baseline.given = &call->given;
    if (pmu_trace_open(call->operands[0], settings->format, &trace, &error))
        return command_fail(call, "%s", error.message);
    switch (pmu_trace_format(trace)) {
    case PMU_TRACE_RECORDING:
        status = replay_recording(call, trace);
        break;
    case PMU_TRACE_MSR:
        status = replay_msr_log(call, trace);
        break;
    default:
        status = replay_import(call, trace);
    }
    pmu_trace_close(trace);
    return status;
}

static enum pmu_status set_format(void *field, const char *text, struct pmu_error *error)
{
    return pmu_trace_format_find(text, field, error);
}

static const struct option_row options[] = {
    COUNT_OPTION_ROWS(struct replay_settings),
    {"format", 0, "NAME",
     "recording, msr, lackey, dinero, pin, champsim or cloudsuite, where the content cannot tell",
     set_format, offsetof(struct replay_settings, format)},
    {"quiet", 'q', NULL, "of an MSR log, print only the verdict", option_flag,
     offsetof(struct replay_settings, quiet)},
    {0},
};

const struct command replay_command = {
    .name = "replay",
    .operands = "FILE",
    .summary = "replay a recording, another tool's trace or a log of MSR accesses",
    .description =
        "Replays FILE on the model. It may be compressed, and - is stdin. A recording made with "
        "--save runs again without its files. A ChampSim, Valgrind lackey, Pin or Dinero trace "
        "goes "
        "through the same model; an event that its format cannot give shows as <not supported>.\n"
        "A log of Linux's msr tracepoints, from ftrace, trace-cmd or perf script, or a kernel log "
        "of failed accesses, is decoded and applied to "
        "the model CPU by CPU, and the first access on which the two disagree is named.\n"
        "Exits 1 for a divergence, a disagreement or a count that has moved from its baseline, and "
        "2 for a bad file.",
    .examples = "pmuemu replay -e instructions,branch-misses 605.mcf.champsimtrace.xz\n"
                "pmuemu replay --l1d 16K,4 --baseline sort.counts sort.lackey.zst\n"
                "perf script | pmuemu replay -",
    .options = options,
    .settings_size = sizeof(struct replay_settings),
    .min_operands = 1,
    .max_operands = 1,
    .runs_code = true,
    .main = replay_main,
};
