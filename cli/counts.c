#include "cli/counts.h"

#include <string.h>

enum { NS_PER_MS = 1000000 };

static FILE *stream_of(const struct count_report *report)
{
    return report->output ? pmu_output_stream(report->output) : stderr;
}

enum pmu_status count_report_open(struct count_report *report, const struct count_options *options,
                                  struct pmu_core *core, const char *const *events,
                                  const char *title, struct pmu_error *error)
{
    const char *separator = options->separator;

    if (separator && options->json)
        return option_refuse(error, "-x and --json are two layouts; choose one");
    if (separator && (!*separator || strpbrk(separator, "\"\n")))
        return option_refuse(error, "-x needs a separator with no quote or line end in it");
    if (options->interval_ms > UINT32_MAX)
        return option_refuse(error, "-I: the most is %u", UINT32_MAX);
    report->options = options;
    /* perf reads a backslash and a t as a tab. */
    report->format = (struct pmu_count_format){
        separator && !strcmp(separator, "\\t") ? "\t" : separator, options->json, title};

    enum pmu_status status = baseline_open(&report->baseline, &options->baseline, error);
    if (options->events.count)
        events = options->events.items;
    else if (report->baseline.events)
        events = report->baseline.events;
    if (!status)
        status = pmu_counts_start(&report->counts, core, events, error);
    return status || !options->output ? status
                                      : pmu_output_open(options->output, &report->output, error);
}

void count_report_interval(struct count_report *report)
{
    pmu_counts_update(&report->counts);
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

enum pmu_status count_report_follow(struct count_report *report, struct pmu_process *process,
                                    struct pmu_error *error)
{
    struct pmu_process_listener listener = {
        .context = report, .tick = tick, .tick_ns = report->options->interval_ms * NS_PER_MS};

    return pmu_process_listen(process, &listener, error);
}

enum pmu_status count_report_finish(struct count_report *report, bool interrupted,
                                    struct pmu_error *error)
{
    if (interrupted) {
        baseline_skip(&report->baseline);
        pmu_output_discard(report->output);
        report->output = NULL;
    }
    if (report->options->interval_ms) {
        count_report_interval(report);
    } else {
        pmu_counts_update(&report->counts);
        pmu_counts_write(stream_of(report), &report->counts, &report->format);
    }

    enum pmu_status status = !report->output && (fflush(stderr) || ferror(stderr))
                                 ? option_refuse(error, "cannot write the counts to stderr")
                                 : pmu_output_commit(report->output, error);
    report->output = NULL;
    return status ? status : baseline_finish(&report->baseline, &report->counts, error);
}

void count_report_close(struct count_report *report)
{
    pmu_output_discard(report->output);
    baseline_close(&report->baseline);
    pmu_counts_free(&report->counts);
}
