/*
 * Accounts for the time in which no work is done. Nothing here changes the timing.
 *
 * Issue slots are classed at dispatch, as the top-down method has it. Stall cycles are counted at
 * retirement. Totals of either kind that need no rounding per event are kept in issue slots.
 */
#ifndef MODEL_PIPELINE_STALLS_H
#define MODEL_PIPELINE_STALLS_H

#include "model/pipeline/pipeline.h"

/* The part of a span of time that lies after `*mark`, which then moves past it. */
static inline int32_t pmu_cover(int32_t *mark, int32_t from, int32_t to)
{
    from = pmu_later(from, *mark);
    *mark = pmu_later(to, *mark);
    return pmu_later(to - from, 0);
}

/* When the instruction would retire if it had nothing to wait for. Its own slot is no stall. */
static inline int32_t pmu_unhindered(const struct pmu_progress *now)
{
    return now->flow.retire + 1;
}

/* For an access that took longer than a hit. Returns the slots that retirement waits for it. */
PMU_INLINE int32_t pmu_count_wait(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                  int32_t start, int32_t done)
{
    struct pmu_progress *now = &pipeline->now;
    int32_t slots = pmu_cover(&now->waited_until, pmu_later(pmu_unhindered(now), start), done);

    pipeline
        ->totals[pmu_access_writes(kind) && !pmu_access_reads(kind) ? PMU_SIG_STORE_STALL_CYCLES
                                                                    : PMU_SIG_LOAD_STALL_CYCLES] +=
        slots;
    return slots;
}

static inline bool pmu_is_lone_load(const struct pmu_insn *insn)
{
    return insn->access_count == 1 && pmu_access_reads(insn->accesses[0].kind);
}

/* The same for a lone load, in case it hit. Only while the pipeline is watched. */
static inline void pmu_count_hit_wait(struct pmu_pipeline *pipeline, int32_t done)
{
    const struct pmu_progress *now = &pipeline->now;
    int32_t from = pmu_later(pmu_later(pmu_unhindered(now), now->waited_until),
                             done - pipeline->costs.sources[PMU_SOURCE_L1]);

    pipeline->totals[PMU_SIG_LOAD_STALL_CYCLES] += pmu_later(done - from, 0);
}

/* For a load that missed L1D. A cycle with several in flight belongs to the oldest. */
PMU_INLINE void pmu_count_miss(struct pmu_pipeline *pipeline, enum pmu_source source, int32_t start,
                               int32_t done, int32_t waited)
{
    const struct pmu_costs *costs = &pipeline->costs;
    uint32_t stalled = pmu_cycles_in(costs, waited), latency = pmu_cycles_in(costs, done - start);
    uint32_t flew = pmu_cycles_in(costs, pmu_cover(&pipeline->now.flew_until, start, done));
    unsigned levels = 1 + (source > PMU_SOURCE_L2) + (source == PMU_SOURCE_MEMORY);

    for (uint64_t *totals = pipeline->totals; levels--; totals++) {
        totals[PMU_SIG_L1D_MISS_STALL_CYCLES] += stalled;
        totals[PMU_SIG_L1D_MISS_CYCLES] += flew;
        totals[PMU_SIG_L1D_MISS_LATENCY] += latency;
    }
}

#endif
