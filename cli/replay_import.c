/* Counts another tool's trace. */
#include "cli/replay.h"

static enum pmu_status feed(struct pmu_import *import, const struct pmu_trace *trace,
                            struct pmu_error *error)
{
    struct progress progress = progress_start();
    enum pmu_status status = PMU_OK;

    for (bool done = false; !status && !done;) {
        status = pmu_import_run(import, &done, error);
        replay_show_progress(&progress, trace);
    }
    progress_clear(&progress);
    return status;
}

static bool can_count(void *import, const struct pmu_event *event)
{
    return pmu_import_can_count(import, event);
}

static enum pmu_status count_trace(struct pmu_trace *trace, struct count_report *report,
                                   struct pmu_report *picture, struct pmu_error *error)
{
    struct pmu_counts *counts = &report->counts;
    struct pmu_import *import = NULL;
    enum pmu_status status = pmu_import_new(trace, pmu_core_pipeline(counts->core), &import, error);

    if (!status)
        status = feed(import, trace, error);
    if (!status) {
        for (size_t i = 0; i < counts->count; i++)
            counts->items[i].supported &= pmu_import_can_count(import, counts->items[i].event);
        counts->clock.supported = pmu_import_can_count(import, counts->clock.event);
        if (picture)
            pmu_report_filter(picture, can_count, import);
        status = count_report_finish(report, false, error);
    }
    pmu_import_free(import);
    return status;
}

int replay_import(struct invocation *call, struct pmu_trace *trace)
{
    const struct replay_settings *settings = call->settings;
    struct count_report report = {0};
    struct pmu_package *package;
    struct model_run model;
    struct pmu_error error;

    if (settings->counts.interval_ms)
        return command_fail(call, "-I is for recordings, and %s is a %s trace",
                            pmu_trace_name(trace), pmu_trace_format_name(pmu_trace_format(trace)));
    if (model_configure(&model, &call->model, &error) ||
        pmu_package_new(&model.config, &package, &error))
        return command_fail(call, "%s", error.message);

    bool failed = model_attach(&model, &(struct model_target){.package = package}, &error) ||
                  count_report_open(&report, &settings->counts, NULL, pmu_package_core(package, 0),
                                    NULL, pmu_trace_name(trace), &error) ||
                  count_trace(trace, &report, model.report.report, &error);
    model.abandoned = failed;
    failed |= model_finish(&model, failed ? &(struct pmu_error){0} : &error) != PMU_OK;
    count_report_close(&report);
    pmu_package_free(package);
    if (failed)
        return command_fail(call, "%s", error.message);
    return report.baseline.failed || model.failed ? EXIT_MISMATCH : 0;
}
