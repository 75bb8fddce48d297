/* The part of a pmu_counts that adds up a process's cores, and divides the sums among its tasks. */
#ifndef REPORTS_TASK_COUNTS_H
#define REPORTS_TASK_COUNTS_H

#include <pmuemu/counts.h>

#include "model/package.h"

struct pmu_thread_counts {
    struct pmu_task_info task;
    bool has_ended;
    bool is_finished; /* it ended before the last interval was written, and has no more rows */
    /* What markers have set. The first is that of its process. */
    bool *is_stopped, own_is_stopped, is_toggled_off;
    unsigned depth;
    uint8_t regions[PMU_MAX_REGION_DEPTH]; /* that it is in, by index */
    /* By place in pmu_counts.events, where the clock comes first. As in struct pmu_count. */
    struct pmu_thread_count {
        uint64_t value, written;
    } events[];
};

struct pmu_region_counts {
    char name[PMU_REGION_NAME_SIZE];
    uint64_t values[]; /* by place */
};

struct pmu_task_counts {
    struct pmu_process *process;
    unsigned options;
    struct pmu_thread_counts **threads; /* by pmu_task_info.index; with no options, none */
    size_t thread_count, capacity, running;
    bool has_markers, has_switched, has_dumped; /* any marker; a start or stop; a dump */
    uint64_t zeroings;
    struct pmu_region_counts *regions[PMU_MAX_REGIONS];
    size_t region_count;
    struct pmu_event_sum {
        struct pmu_meter *meters[PMU_MAX_CORES]; /* but for core 0, whose meter the count has */
        uint64_t total;                          /* when it was last divided */
        uint64_t counted, dumped; /* what the markers let through of that, and at the last dump */
    } sums[];
};

/* The count at a place in pmu_counts.events. */
static inline struct pmu_count *pmu_count_at(struct pmu_counts *counts, size_t place)
{
    return place ? &counts->items[place - 1] : &counts->clock;
}

/* Whether the options and the markers let the running task be counted. */
bool pmu_task_counts_are_on(const struct pmu_task_counts *tasks);
/* Gives the running task, and its regions, what has been counted since the last call. */
void pmu_task_counts_divide(struct pmu_counts *counts);
/* markers.c: the listener's call `marked`, whose context is a pmu_counts. */
void pmu_task_counts_mark(void *context, enum pmu_mark mark, const char *name);

void pmu_task_counts_update(struct pmu_counts *counts);
void pmu_task_counts_free(struct pmu_counts *counts);

#endif
