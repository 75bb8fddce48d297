/* Runs a recorded program again. */
#include <pmuemu/recording.h>

#include "cli/replay.h"

enum { STEPS_BETWEEN_UPDATES = 5000000 };

static enum pmu_status run(struct pmu_process *process, const struct pmu_trace *trace, bool quiet,
                           struct pmu_error *error)
{
    struct progress progress = progress_start();
    struct pmu_process_stop stop = {0};
    enum pmu_status status = PMU_OK;

    while (!status && stop.state < PMU_PROCESS_EXITED) {
        status = pmu_process_run(process, STEPS_BETWEEN_UPDATES, &stop, error);
        if (!quiet)
            progress_show(&progress, "%s: %.3f seconds of the model's time", pmu_trace_name(trace),
                          (double)pmu_process_usage(process).elapsed_ns / 1e9);
    }
    progress_clear(&progress);
    pmu_process_core(process);
    if (stop.state == PMU_PROCESS_KILLED)
        command_warn("%s: as recorded, %s", pmu_trace_name(trace), stop.cause.message);
    return status;
}

static int count(struct invocation *call, const struct pmu_trace *trace, struct pmu_replay *replay,
                 struct count_report *report)
{
    const struct count_options *options = &((struct replay_settings *)call->settings)->counts;
    struct pmu_process *process = pmu_replay_process(replay);
    struct pmu_error error, difference;

    if (count_report_open(report, options, process, NULL, pmu_replay_events(replay),
                          pmu_replay_title(replay), &error))
        return command_fail(call, "%s", error.message);

    enum pmu_status status = run(process, trace, options->interval_ms, &error);
    enum pmu_verdict verdict = pmu_replay_verdict(replay, &difference);
    if (verdict != PMU_REPLAY_SAME)
        command_warn("%s: %s%s", pmu_trace_name(trace), difference.message,
                     verdict == PMU_REPLAY_CHANGED_ESTIMATE
                         ? "; the execution is the same, so it is the model that has changed"
                         : "");
    if (verdict == PMU_REPLAY_CHANGED_EXECUTION)
        return EXIT_MISMATCH;
    if (status)
        return command_fail(call, "%s: %s", pmu_trace_name(trace), error.message);
    if (count_report_finish(report, false, &error))
        return command_fail(call, "%s", error.message);
    return verdict == PMU_REPLAY_CHANGED_COUNT || report->baseline.failed ? EXIT_MISMATCH : 0;
}

int replay_recording(struct invocation *call, struct pmu_trace *trace)
{
    struct count_report report = {.profile.for_page = call->model.report.html};
    struct pmu_replay *replay;
    struct model_run model;
    struct pmu_error error;

    if (model_configure(&model, &call->model, &error) ||
        pmu_replay_new(trace, &model.config, &replay, &error))
        return command_fail(call, "%s", error.message);

    struct model_target target = {.package = pmu_process_package(pmu_replay_process(replay)),
                                  .machine.process = pmu_replay_process(replay)};
    int status = model_attach(&model, &target, &error) ? command_fail(call, "%s", error.message)
                                                       : count(call, trace, replay, &report);
    model.abandoned = status == EXIT_BAD_INPUT;
    if (report.stopped)
        report_add_profile(&model.report, report.profile.profiler);
    if (model_finish(&model, &error))
        status = command_fail(call, "%s", error.message);
    count_report_close(&report);
    pmu_replay_free(replay);
    return !status && model.failed ? EXIT_MISMATCH : status;
}
