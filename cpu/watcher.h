/*
 * Watchers see a run from between its instructions, inside pmu_cpu_run(). The machine above knows
 * nothing of them, so its slices, and with them all counts, stay as they are.
 */
#ifndef CPU_WATCHER_H
#define CPU_WATCHER_H

#include "cpu/cpu.h"

struct pmu_watcher {
    void *context;
    /*
     * The CPU is about to run the instruction at its PC; after a fault that the machine handles,
     * it comes again. Any CPU and the model may be read, and registers and memory changed. Returns
     * the most steps, at least 1, before the next call. That may come sooner, and does come after
     * each access to the PMU and at the start of each handler.
     */
    uint64_t (*inspect)(void *context, struct pmu_cpu *cpu);
    struct pmu_watcher *next; /* the engine's */
};

/* The watcher stays the caller's. It may remove itself while it is being called. */
void pmu_engine_watch(struct pmu_engine *engine, struct pmu_watcher *watcher);
void pmu_engine_unwatch(struct pmu_engine *engine, struct pmu_watcher *watcher);

/* An address at which the watchers are always called. The guest cannot see it. */
enum pmu_status pmu_engine_add_waypoint(struct pmu_engine *engine, uint64_t va,
                                        struct pmu_error *error);
void pmu_engine_remove_waypoint(struct pmu_engine *engine, uint64_t va);

#endif
