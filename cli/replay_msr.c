/* Decodes a log of MSR accesses, and checks it against the model. */
#include <inttypes.h>
#include <unistd.h>

#include <pmuemu/msrlog.h>

#include "cli/replay.h"

struct outcome {
    uint64_t accesses[PMU_MSR_VERDICTS];
    struct pmu_error first_disagreement;
};

/* `out` may be null. */
static enum pmu_status apply_log(struct pmu_msr_replay *replay, const struct pmu_trace *trace,
                                 FILE *out, struct outcome *outcome, struct pmu_error *error)
{
    struct progress progress = progress_start();
    struct pmu_msr_step step;
    enum pmu_status status;

    progress.enabled &= !out || !isatty(fileno(out));
    while (!(status = pmu_msr_replay_next(replay, &step, error)) && step.verdict != PMU_MSR_END) {
        bool disagrees = step.verdict == PMU_MSR_DISAGREES;

        if (!outcome->accesses[step.verdict]++ && disagrees)
            outcome->first_disagreement = step.disagreement;
        if (out && step.verdict != PMU_MSR_UNRELATED) {
            fprintf(out, "%6" PRIu64 "  ", step.line);
            if (!step.access.unchecked)
                fprintf(out, "cpu %-3u ", step.access.cpu);
            pmu_msr_access_print(out, pmu_msr_replay_profile(replay), &step.access);
            fputs(disagrees ? "  <-- the model disagrees\n" : "\n", out);
        }
        replay_show_progress(&progress, trace);
    }
    progress_clear(&progress);
    return status;
}

static int print_verdict(const struct outcome *outcome, const struct pmu_profile *profile)
{
    const uint64_t *accesses = outcome->accesses;

    if (accesses[PMU_MSR_DISAGREES])
        command_warn("%s", outcome->first_disagreement.message);
    fprintf(stderr,
            "Accesses on %s: %" PRIu64 " match, %" PRIu64 " differ, %" PRIu64 " learnt, %" PRIu64
            " unrelated\n",
            pmu_profile_name(profile), accesses[PMU_MSR_AGREES], accesses[PMU_MSR_DISAGREES],
            accesses[PMU_MSR_LEARNT], accesses[PMU_MSR_UNRELATED]);
    return accesses[PMU_MSR_DISAGREES] ? EXIT_MISMATCH : 0;
}

int replay_msr_log(struct invocation *call, struct pmu_trace *trace)
{
    const struct replay_settings *settings = call->settings;
    const struct count_options *counts = &settings->counts;
    struct pmu_msr_replay *replay = NULL;
    struct pmu_output *output = NULL;
    struct outcome outcome = {0};
    struct model_run model;
    struct pmu_error error;
    int status;

    if (counts->events.count || counts->separator || counts->json || counts->interval_ms ||
        counts->baseline.path || counts->metrics.detail || metrics_wanted(&counts->metrics) ||
        model_exclusive_option(&call->model))
        return command_fail(call, "%s is an MSR log, with no workload to count or log",
                            pmu_trace_name(trace));
    if (model_configure(&model, &call->model, &error) ||
        pmu_msr_replay_new(trace, &model.config, &replay, &error) ||
        pmu_output_open(counts->output ? counts->output : "-", &output, &error) ||
        apply_log(replay, trace, settings->quiet ? NULL : pmu_output_stream(output), &outcome,
                  &error)) {
        pmu_output_discard(output);
        status = command_fail(call, "%s", error.message);
    } else if (pmu_output_commit(output, &error)) {
        status = command_fail(call, "%s", error.message);
    } else {
        status = print_verdict(&outcome, pmu_msr_replay_profile(replay));
    }
    pmu_msr_replay_free(replay);
    return status;
}
