/*
 * How lines move between L1, L2, L3, other cores and memory. A hit in L2 is handled inline. Only a
 * flush lets data evict from L1I, so the JIT can check a block's whole fetch before its accesses.
 */
#ifndef MODEL_PIPELINE_HIERARCHY_H
#define MODEL_PIPELINE_HIERARCHY_H

#include "model/pipeline/pipeline.h"

/* Takes a line from the other cores for a write, or makes it clean there for a read. */
enum pmu_line_state pmu_snoop_peers(struct pmu_pipeline *pipeline, uint64_t line, bool write);

static inline enum pmu_line_state pmu_snoop(struct pmu_pipeline *pipeline, uint64_t line,
                                            bool write)
{
    return pipeline->shared->sharers ? pmu_snoop_peers(pipeline, line, write) : PMU_LINE_ABSENT;
}

enum pmu_source pmu_miss_l2(struct pmu_pipeline *pipeline, uint64_t line, bool write);
/* For a dirty line that has left L1D. */
void pmu_write_back(struct pmu_pipeline *pipeline, uint64_t line);

/* The pmu_request_ functions get a line into one cache, and return where it was found. */

PMU_INLINE enum pmu_source pmu_request_l2(struct pmu_pipeline *pipeline, enum pmu_request request,
                                          uint64_t line, bool write)
{
    enum pmu_source source = PMU_SOURCE_L2;

    /* The prefetcher has usually just brought this line into L2. */
    if (request == PMU_REQUEST_L1_PREFETCH
            ? !pmu_cache_use_again(&pipeline->l2, line, PMU_LINE_CLEAN)
            : !pmu_cache_use(&pipeline->l2, line, PMU_LINE_CLEAN))
        source = pmu_miss_l2(pipeline, line, write);
    else if (write)
        pmu_snoop(pipeline, line, true);
    pipeline->totals[PMU_SIG_SERVED((size_t)request, source)]++;
    pipeline->now.miss_count++;
    return source;
}

/* For a line that L1D lacks. Sets `*way`. */
PMU_INLINE enum pmu_source pmu_request_l1d(struct pmu_pipeline *pipeline, enum pmu_request request,
                                           uint64_t line, enum pmu_line_state state, int *way)
{
    struct pmu_l1 *l1 = &pipeline->data.l1;
    enum pmu_source source = pmu_request_l2(pipeline, request, line, state == PMU_LINE_DIRTY);

    *way = (int)pmu_l1_oldest(l1, line);

    struct pmu_victim victim = pmu_l1_replace(l1, *way, line, state, ++pipeline->now.stamp);
    if (victim.state == PMU_LINE_DIRTY)
        pmu_write_back(pipeline, victim.line);
    return source;
}

/* For a line that L1I lacks. Sets `*way`. */
enum pmu_source pmu_request_l1i(struct pmu_pipeline *pipeline, uint64_t line, int *way);

void pmu_line_flush(struct pmu_pipeline *pipeline, uint64_t line);
void pmu_hierarchy_flush(struct pmu_pipeline *pipeline);

#endif
