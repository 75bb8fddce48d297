/* The options that ask where the counts come from: --profile, --top and --function. */
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include <pmuemu/output.h>
#include <pmuemu/profiler.h>

#include "cli/options.h"

struct profile_options {
    const char *path;
    bool top;
    struct option_list functions;
};

/* Start from all zeros. */
struct profile_run {
    bool for_page;                 /* set it before opening, if --html is to show a profile */
    struct pmu_profiler *profiler; /* null if nothing needs one */
    struct pmu_output *output;
};

/* `counts` is null for a trace, which has no functions. A baseline needs a profiler too. */
enum pmu_status profile_open(struct profile_run *run, const struct profile_options *options,
                             struct pmu_counts *counts, bool for_baseline, struct pmu_error *error);
/* These two follow pmu_profiler_stop(). */
enum pmu_status profile_check(const struct profile_run *run, struct pmu_error *error);
enum pmu_status profile_write(struct profile_run *run, const char *command,
                              struct pmu_error *error);
void profile_close(struct profile_run *run);

#endif
