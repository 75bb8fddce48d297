/*
 * A watcher, such as a debugger, is called between instructions from inside pmu_cpu_run(). The
 * machine above does not know of it, so the CPUs' turns, and with them all counts, stay as they
 * are.
 */
#ifndef CPU_WATCHER_H
#define CPU_WATCHER_H

#include "cpu/cpu.h"

struct pmu_watcher {
    void *context;
    /*
     * The CPU is about to run the instruction at its PC. If that faults and the machine handles the
     * fault, the call is repeated. It may read any CPU and the model, and change registers and
     * memory. Returns the most steps, at least 1, before the next call. That call may come sooner,
     * and always comes after an access to the PMU and at the start of a handler.
     */
    uint64_t (*inspect)(void *context, struct pmu_cpu *cpu);
    struct pmu_watcher *next; /* in the engine's list */
};

/* The caller still owns the watcher, which may remove itself while it is being called. */
void pmu_engine_watch(struct pmu_engine *engine, struct pmu_watcher *watcher);
void pmu_engine_unwatch(struct pmu_engine *engine, struct pmu_watcher *watcher);

/* A waypoint is an address at which the watchers are always called. The guest cannot see it. */
enum pmu_status pmu_engine_add_waypoint(struct pmu_engine *engine, uint64_t va,
                                        struct pmu_error *error);
void pmu_engine_remove_waypoint(struct pmu_engine *engine, uint64_t va);

#endif
