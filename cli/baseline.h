/* --baseline and its options, for the commands that print counts. */
#ifndef CLI_BASELINE_H
#define CLI_BASELINE_H

#include <pmuemu/baseline.h>
#include <pmuemu/output.h>
#include <pmuemu/profiler.h>

#include "cli/options.h"

struct baseline_options {
    const char *path;
    struct option_list tolerances;
    bool update;
    const char *verdicts[2];         /* files for Markdown and for JSON */
    const struct option_list *given; /* that of the invocation */
};

/* Start from all zeros. */
struct baseline_check {
    const struct baseline_options *options;
    struct pmu_baseline before;
    const char **events; /* its events, and a null pointer; null if there is no baseline yet */
    struct pmu_tolerance *tolerances;
    struct pmu_output *output, *verdicts[2];
    bool failed; /* a count has moved too far */
};

/* Before the run, so that a mistake costs no time. Without --baseline these all do nothing. */
enum pmu_status baseline_open(struct baseline_check *check, const struct baseline_options *options,
                              struct pmu_error *error);

/* Prints the differences on stderr and, with --update, rewrites the file. `profiler` may be null.
 */
enum pmu_status baseline_finish(struct baseline_check *check, const struct pmu_counts *counts,
                                const struct pmu_profiler *profiler, const char *command,
                                struct pmu_error *error);

/* For a run that did not reach its end: its counts are neither compared nor kept. */
void baseline_skip(struct baseline_check *check);

void baseline_close(struct baseline_check *check);

#endif
