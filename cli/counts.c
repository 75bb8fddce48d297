#include "cli/counts.h"

#include <string.h>

enum { NS_PER_MS = 1000000 };

static FILE *stream_of(const struct count_report *report)
{
    return report->output ? pmu_output_stream(report->output) : stderr;
}

static void update(struct count_report *report)
{
    if (report->stopped)
        return;
    pmu_counts_update(&report->counts);
    if (report->profile.profiler)
        pmu_profiler_update(report->profile.profiler);
}

void count_report_interval(struct count_report *report)
{
    update(report);
    pmu_counts_write_interval(stream_of(report), &report->counts, &report->format,
                              report->written_ns);
    fflush(stream_of(report));
    report->written_ns = report->counts.elapsed_ns;
}

static void tick(void *context, uint64_t now_ns)
{
    (void)now_ns;
    count_report_interval(context);
}

static enum pmu_status follow(struct count_report *report, struct pmu_process *process,
                              const char *const *events, struct pmu_error *error)
{
    const struct count_options *options = report->options;
    struct pmu_process_listener listener = {
        .context = report, .tick = tick, .tick_ns = options->interval_ms * NS_PER_MS};
    enum pmu_status status = pmu_counts_start_process(
        &report->counts, process, events,
        PMU_COUNT_MARKERS | (options->toggled_off ? PMU_COUNT_TOGGLED_OFF : 0) |
            (options->per_thread ? PMU_COUNT_PER_THREAD : 0) |
            (options->no_inherit ? PMU_COUNT_NO_INHERIT : 0),
        error);

    return status ? status : pmu_process_listen(process, &listener, error);
}

enum pmu_status count_report_open(struct count_report *report, const struct count_options *options,
                                  struct pmu_process *process, struct pmu_core *core,
                                  const char *const *events, const char *title,
                                  struct pmu_error *error)
{
    const char *separator = options->separator;

    if (separator && options->json)
        return option_refuse(error, "-x and --json are two layouts; choose one");
    if (separator && (!*separator || strpbrk(separator, "\"\n")))
        return option_refuse(error, "-x needs a separator with no quote or line end in it");
    if (options->interval_ms > UINT32_MAX)
        return option_refuse(error, "-I: the most is %u", UINT32_MAX);
    if (!process && (options->per_thread || options->no_inherit))
        return option_refuse(error, "--per-thread and --no-inherit need a program or a recording; "
                                    "this trace has no threads");
    report->options = options;
    /* perf reads a backslash and a t as a tab. */
    report->format =
        (struct pmu_count_format){separator && !strcmp(separator, "\\t") ? "\t" : separator,
                                  options->json, title, &report->metrics.list};

    enum pmu_status status = baseline_open(&report->baseline, &options->baseline, error);
    if (options->events.count)
        events = options->events.items;
    else if (report->baseline.events)
        events = report->baseline.events;
    else if (metrics_wanted(&options->metrics))
        events = NULL;
    if (!status)
        status = metrics_choose(&report->metrics, &options->metrics,
                                process ? pmu_process_package(process) : pmu_core_package(core),
                                &events, error);
    if (!status)
        status = process ? follow(report, process, events, error)
                         : pmu_counts_start(&report->counts, core, events, error);
    if (!status)
        status = profile_open(&report->profile, &options->profile, process ? &report->counts : NULL,
                              options->baseline.path, error);
    return status || !options->output ? status
                                      : pmu_output_open(options->output, &report->output, error);
}

void count_report_stop(struct count_report *report)
{
    update(report);
    if (!report->stopped && report->profile.profiler)
        pmu_profiler_stop(report->profile.profiler);
    report->stopped = true;
}

enum pmu_status count_report_finish(struct count_report *report, bool interrupted,
                                    struct pmu_error *error)
{
    if (interrupted) {
        baseline_skip(&report->baseline);
        pmu_output_discard(report->output);
        report->output = NULL;
    }
    count_report_stop(report);

    enum pmu_status status = profile_check(&report->profile, error);
    if (status)
        return status;
    if (report->repeat) {
        status = repeat_add(report->repeat, &report->counts, error);
        if (status || report->repeat->done < report->repeat->wanted)
            return status;
    }
    if (report->options->interval_ms)
        count_report_interval(report);
    else
        pmu_counts_write(stream_of(report), &report->counts, &report->format);
    /* The table would spoil a file that a program is to read. */
    if (report->options->profile.top)
        pmu_profiler_write_top(report->profile.profiler,
                               report->format.separator || report->format.json ? stderr
                                                                               : stream_of(report));

    status = !report->output && (fflush(stderr) || ferror(stderr))
                 ? option_refuse(error, "cannot write the counts to stderr")
                 : pmu_output_commit(report->output, error);
    report->output = NULL;
    if (!status && !interrupted)
        status = profile_write(&report->profile, report->format.title, error);
    return status ? status
                  : baseline_finish(&report->baseline, &report->counts, report->profile.profiler,
                                    report->format.title, error);
}

void count_report_close(struct count_report *report)
{
    pmu_output_discard(report->output);
    baseline_close(&report->baseline);
    metrics_release(&report->metrics);
    profile_close(&report->profile);
    pmu_counts_free(&report->counts);
}
