/* --html and --timeline. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <pmuemu/output.h>
#include <pmuemu/report.h>

struct report_options {
    const char *html, *timeline;
    /* Not options: what the command has to add. */
    const char *const *title, *const *events;
};

/* Start from all zeros. */
struct report_run {
    struct pmu_report *report; /* null unless one was asked for */
    struct pmu_output *html, *timeline;
};

enum pmu_status report_attach(struct report_run *run, const struct report_options *options,
                              const struct pmu_target *target, struct pmu_error *error);
/* Does nothing unless there is a page. The profiler must have stopped. */
void report_add_profile(struct report_run *run, struct pmu_profiler *profiler);
/* Writes the files if `wanted`, and frees the report. */
enum pmu_status report_finish(struct report_run *run, bool wanted, struct pmu_error *error);

#endif
