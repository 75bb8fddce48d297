#include "cli/report.h"

enum pmu_status report_attach(struct report_run *run, const struct report_options *options,
                              const struct pmu_target *target, struct pmu_error *error)
{
    struct pmu_report_config config = PMU_REPORT_CONFIG_INIT;
    enum pmu_status status = PMU_OK;

    if (!options->html && !options->timeline)
        return PMU_OK;
    config.title = options->title;
    config.events = options->events;
    config.steps = options->html;
    if (options->html)
        status = pmu_output_open(options->html, &run->html, error);
    if (!status && options->timeline)
        status = pmu_output_open(options->timeline, &run->timeline, error);
    if (!status)
        status = pmu_report_new(target, &config, &run->report, error);
    if (status)
        report_finish(run, false, NULL);
    return status;
}

void report_add_profile(struct report_run *run, struct pmu_profiler *profiler)
{
    if (run->html)
        pmu_report_add_profile(run->report, profiler);
}

static enum pmu_status commit(const struct pmu_report *report, struct pmu_output **output,
                              void (*write)(const struct pmu_report *report, FILE *out),
                              struct pmu_error *error)
{
    struct pmu_output *taken = *output;

    *output = NULL;
    if (taken)
        write(report, pmu_output_stream(taken));
    return pmu_output_commit(taken, error);
}

enum pmu_status report_finish(struct report_run *run, bool wanted, struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    if (wanted && run->report) {
        status = pmu_report_finish(run->report, error);
        if (!status)
            status = commit(run->report, &run->html, pmu_report_write_page, error);
        if (!status)
            status = commit(run->report, &run->timeline, pmu_report_write_timeline, error);
    }
    pmu_output_discard(run->html);
    pmu_output_discard(run->timeline);
    pmu_report_free(run->report);
    *run = (struct report_run){0};
    return status;
}
