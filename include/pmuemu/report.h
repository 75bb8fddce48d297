/*
 * A picture of a run, as a page or as a timeline; see docs/reports.md. Its size is bounded however
 * long the run is, and making it changes no count.
 *
 *     pmu_report_new, run the machine, pmu_report_finish, write it, pmu_report_free
 */
#ifndef PMUEMU_REPORT_H
#define PMUEMU_REPORT_H

#include <stdio.h>

#include <pmuemu/check.h>
#include <pmuemu/events.h>
#include <pmuemu/profiler.h>
#include <pmuemu/target.h>

struct pmu_report;

/* Start from PMU_REPORT_CONFIG_INIT. */
struct pmu_report_config {
    size_t size;
    const char *const *title;  /* its words; null-terminated; may be null */
    const char *const *events; /* to plot instead of the usual ones: as for pmu_counts_start() */
    bool steps;                /* also follow some instructions one by one, for the page */
};

#define PMU_REPORT_CONFIG_INIT \
    ((struct pmu_report_config){.size = sizeof(struct pmu_report_config), .steps = true})

enum pmu_status pmu_report_new(const struct pmu_target *target,
                               const struct pmu_report_config *config, struct pmu_report **report,
                               struct pmu_error *error);
/* Before the machine is freed. */
void pmu_report_free(struct pmu_report *report);

/* Call these three before the finish. The first leaves out events that a trace could not give. */
void pmu_report_filter(struct pmu_report *report,
                       bool (*keep)(void *context, const struct pmu_event *event), void *context);
void pmu_report_add_findings(struct pmu_report *report, const struct pmu_checker *checker);
/* After pmu_profiler_stop(). It reads the profile's source files, whose text goes into the page. */
void pmu_report_add_profile(struct pmu_report *report, struct pmu_profiler *profiler);

/* Optional: ends the plots here, though the machine may run on. */
void pmu_report_stop(struct pmu_report *report);

/* Once, when the machine has run for the last time. Fails only for want of memory. */
enum pmu_status pmu_report_finish(struct pmu_report *report, struct pmu_error *error);

/* One HTML page that needs nothing else, and Chrome's trace JSON. The caller checks the stream. */
void pmu_report_write_page(const struct pmu_report *report, FILE *out);
void pmu_report_write_timeline(const struct pmu_report *report, FILE *out);

#endif
