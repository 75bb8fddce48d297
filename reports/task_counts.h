/* The part of a pmu_counts that adds up a process's cores, and divides the sums among its tasks. */
#ifndef REPORTS_TASK_COUNTS_H
#define REPORTS_TASK_COUNTS_H

#include <pmuemu/counts.h>

#include "model/package.h"

struct pmu_thread_counts {
    struct pmu_task_info task;
    bool has_ended;
    bool is_finished; /* it ended before the last interval was written, and has no more rows */
    /* By place in pmu_counts.events, where the clock comes first. As in struct pmu_count. */
    struct pmu_thread_count {
        uint64_t value, written;
    } events[];
};

struct pmu_task_counts {
    struct pmu_process *process;
    unsigned options;
    struct pmu_thread_counts **threads; /* by pmu_task_info.index; with no options, none */
    size_t thread_count, capacity, running;
    struct pmu_event_sum {
        struct pmu_meter *meters[PMU_MAX_CORES]; /* but for core 0, whose meter the count has */
        uint64_t total;                          /* when it was last divided */
    } sums[];
};

/* The count at a place in pmu_counts.events. */
static inline struct pmu_count *pmu_count_at(struct pmu_counts *counts, size_t place)
{
    return place ? &counts->items[place - 1] : &counts->clock;
}

void pmu_task_counts_update(struct pmu_counts *counts);
void pmu_task_counts_free(struct pmu_counts *counts);

#endif
