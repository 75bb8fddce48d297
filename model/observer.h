/* What the PMU needs of the pipeline beyond <pmuemu/pipeline.h>. */
#ifndef MODEL_OBSERVER_H
#define MODEL_OBSERVER_H

#include <pmuemu/pipeline.h>

#include "model/package.h"

/* What the cores of a package share: L3 and memory. */
struct pmu_shared;

/* The geometry must have passed pmu_geometry_check(). Returns null if out of memory. */
struct pmu_shared *pmu_shared_new(const struct pmu_geometry *geometry);
void pmu_shared_free(struct pmu_shared *shared);
uint64_t pmu_shared_total(const struct pmu_shared *shared, enum pmu_package_signal signal);
void pmu_shared_state(struct pmu_shared *shared, struct pmu_state *state);

struct pmu_branch {
    uint64_t from, to;
    uint8_t kind;   /* enum pmu_branch_kind */
    uint8_t length; /* of the instruction at `from`; 0 for an interrupt or exception */
    bool mispredicted;
    bool from_user, to_user;
};

static inline bool pmu_access_reads(enum pmu_access_kind kind)
{
    return kind == PMU_ACCESS_LOAD || kind == PMU_ACCESS_MODIFY;
}

static inline bool pmu_access_writes(enum pmu_access_kind kind)
{
    return kind == PMU_ACCESS_STORE || kind == PMU_ACCESS_MODIFY;
}

/* Whether an access crosses from one line or page into the next. `unit` is the size of those. */
static inline bool pmu_access_splits(uint64_t va, unsigned size, uint64_t unit)
{
    return (va & (unit - 1)) + size > unit;
}

/* The step that has just ended. */
struct pmu_retired {
    uint64_t pc;
    bool user;
    uint8_t branch; /* enum pmu_branch_kind */
    bool taken, mispredicted;
    bool in_slot; /* the branch is the delayed one just before `pc` */
    uint64_t target;
    uint8_t code_shift; /* log2 of the page size that perf reports */
    bool locked;
    uint8_t access_count;
    struct pmu_retired_access {
        uint64_t va, pa;
        uint16_t size;
        uint16_t latency;
        uint8_t kind;   /* enum pmu_access_kind */
        uint8_t source; /* enum pmu_source */
        uint8_t page_shift;
        bool tlb_miss, walked, uncached;
    } accesses[PMU_MAX_ACCESSES];
};

/* Both calls run on whichever thread feeds the pipeline. */
struct pmu_observer {
    void *context;
    /* After the first step that reaches what pmu_pipeline_watch() asked for. */
    void (*look)(void *context, const struct pmu_retired *step);
    /*
     * The taken branches, oldest first, while pmu_pipeline_trace_branches() is on, and before any
     * look at them. Several at once are all near branches, at one privilege level.
     */
    void (*branches)(void *context, const struct pmu_branch *branches, size_t count);
};

/* Adds a core to `shared`, which must outlive it. Returns null if out of memory or of places. */
struct pmu_pipeline *pmu_pipeline_new(struct pmu_shared *shared,
                                      const struct pmu_observer *observer);
void pmu_pipeline_free(struct pmu_pipeline *pipeline);
void pmu_pipeline_state(struct pmu_pipeline *pipeline, struct pmu_state *state);

/*
 * Asks for one look, as soon as the count of steps reaches `step` or that of cycles, over both
 * privilege levels, reaches `cycle`. It replaces any earlier request; UINT64_MAX means never.
 */
void pmu_pipeline_watch(struct pmu_pipeline *pipeline, uint64_t step, uint64_t cycle);
void pmu_pipeline_trace_branches(struct pmu_pipeline *pipeline, bool on);

/* The most that one step can add to a signal. */
uint32_t pmu_pipeline_step_limit(const struct pmu_pipeline *pipeline, enum pmu_signal signal);

/* Cycles over both privilege levels. */
uint64_t pmu_pipeline_cycles(const struct pmu_pipeline *pipeline);

/* How many of those cycles are still to come for an unfenced instruction that starts now. */
uint64_t pmu_pipeline_lead(const struct pmu_pipeline *pipeline);

/* The place last arrived at. */
uint64_t pmu_pipeline_pc(const struct pmu_pipeline *pipeline);
bool pmu_pipeline_user(const struct pmu_pipeline *pipeline);
/* Where the predictor expects the next return to go. */
uint64_t pmu_pipeline_expected_return(const struct pmu_pipeline *pipeline);

#endif
