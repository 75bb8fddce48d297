#include "cli/profile.h"

enum pmu_status profile_open(struct profile_run *run, const struct profile_options *options,
                             struct pmu_counts *counts, bool for_baseline, struct pmu_error *error)
{
    struct pmu_profiler_config config = PMU_PROFILER_CONFIG_INIT;
    bool is_asked_for = options->path || options->top || options->functions.count;

    if (!counts && is_asked_for)
        return option_refuse(error, "--profile, --top and --function need a program or a "
                                    "recording; this trace does not say which code it ran");
    if (!counts || (!is_asked_for && !for_baseline && !run->for_page))
        return PMU_OK;
    config.lines = options->path || run->for_page;
    config.functions = options->functions.count ? options->functions.items : NULL;

    enum pmu_status status = pmu_profiler_new(counts, &config, &run->profiler, error);
    return status || !options->path ? status : pmu_output_open(options->path, &run->output, error);
}

enum pmu_status profile_check(const struct profile_run *run, struct pmu_error *error)
{
    return run->profiler ? pmu_profiler_check(run->profiler, error) : PMU_OK;
}

enum pmu_status profile_write(struct profile_run *run, const char *command, struct pmu_error *error)
{
    struct pmu_output *output = run->output;

    run->output = NULL;
    if (output)
        pmu_profiler_write(run->profiler, command, pmu_output_stream(output));
    return pmu_output_commit(output, error);
}

void profile_close(struct profile_run *run)
{
    pmu_output_discard(run->output);
    pmu_profiler_free(run->profiler);
}
