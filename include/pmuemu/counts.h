/* A set of events counted on one core or over a whole process, and written as perf stat writes
 * them. */
#ifndef PMUEMU_COUNTS_H
#define PMUEMU_COUNTS_H

#include <stdio.h>

#include <pmuemu/meter.h>
#include <pmuemu/metrics.h>
#include <pmuemu/process.h>

#define PMU_DEFAULT_EVENTS                                                               \
    "task-clock,page-faults,cycles,instructions,branches,branch-misses,L1-dcache-loads," \
    "L1-dcache-load-misses"

struct pmu_count {
    const struct pmu_event *event;
    uint64_t value;   /* before the event's scale */
    uint64_t written; /* how much of it earlier intervals have shown */
    bool supported;   /* clear it for an event that the source cannot give */
    struct pmu_meter *meter;
    double spread; /* of a mean: its standard error, as a percentage of it */
};

struct pmu_counts {
    struct pmu_count *items;
    size_t count;
    struct pmu_count clock; /* task-clock */
    uint64_t elapsed_ns;
    struct pmu_core *core;
    struct pmu_event_list events;
    struct pmu_task_counts *tasks; /* null unless it counts a process */
    uint64_t runs;                 /* if more than 1, the values are the means of so many */
    double elapsed_spread;
};

/*
 * Counts from now on. Each of `lists`, which ends with a null pointer, is the argument of one -e;
 * with no lists it is PMU_DEFAULT_EVENTS. Free the counts, on failure too, before their core.
 */
enum pmu_status pmu_counts_start(struct pmu_counts *counts, struct pmu_core *core,
                                 const char *const *lists, struct pmu_error *error);

enum pmu_count_option {
    /* As the options of perf stat. */
    PMU_COUNT_PER_THREAD = 1,
    PMU_COUNT_NO_INHERIT = 2,
    PMU_COUNT_MARKERS = 4,     /* heed the program's markers: see enum pmu_mark */
    PMU_COUNT_TOGGLED_OFF = 8, /* with those, count no thread before its first PMU_MARK_TOGGLE */
};

/* The same for all the tasks of a process, on all its cores. Call it before the process starts. */
enum pmu_status pmu_counts_start_process(struct pmu_counts *counts, struct pmu_process *process,
                                         const char *const *lists, unsigned options,
                                         struct pmu_error *error);
void pmu_counts_free(struct pmu_counts *counts);

/* The pipeline must be up to date. */
void pmu_counts_update(struct pmu_counts *counts);

enum { PMU_MAX_REGIONS = 256, PMU_MAX_REGION_DEPTH = 64 };

/* The name of each region in turn, and then null. Sets `value` to its count of one of `items`. */
const char *pmu_counts_region(const struct pmu_counts *counts, size_t region, size_t item,
                              uint64_t *value);

/* With neither a separator nor JSON it is a table. */
struct pmu_count_format {
    const char *separator;
    bool json;
    const char *title;                     /* of the table */
    const struct pmu_metric_list *metrics; /* optional: to follow the counts of their events */
};

void pmu_counts_write(FILE *out, const struct pmu_counts *counts,
                      const struct pmu_count_format *format);

/* Writes what has been counted since the last interval, which ended at `since_ns`. */
void pmu_counts_write_interval(FILE *out, struct pmu_counts *counts,
                               const struct pmu_count_format *format, uint64_t since_ns);

#endif
