/* Instruction fetch: through the ITLB and the caches, with the stalls that misses cause. */
#include "model/pipeline/hierarchy.h"
#include "model/pipeline/translate.h"

PMU_INLINE void fetch_line(struct pmu_pipeline *pipeline, uint64_t va, int32_t ceiling)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_costs *costs = &pipeline->costs;
    struct pmu_lookup lookup = pmu_translate(pipeline, PMU_TLB_FETCH, va);
    uint64_t line = (va + lookup.offset) >> pipeline->line_shift;
    enum pmu_source source =
        pmu_code_hit(pipeline, line) ? PMU_SOURCE_L1 : pmu_request_l1i(pipeline, line);
    int32_t delay = costs->sources[source] - costs->sources[PMU_SOURCE_L1] + lookup.walk +
                    (lookup.missed ? costs->l2_tlb : 0);

    if (delay)
        pmu_stall(pipeline, pmu_earlier(now->flow.dispatch + delay, ceiling),
                  PMU_SIG_FETCH_STALL_CYCLES, delay);
    now->decoding = source != PMU_SOURCE_L1;
    now->step.code_shift = lookup.perf_shift;
    now->step.fetch = (struct pmu_retired_fetch){
        .va = va,
        .pa = va + lookup.offset,
        .delay = pmu_cycles_in(costs, delay),
        .walk_latency = pmu_cycles_in(costs, lookup.walk),
        .source = source,
        .page_class = lookup.page_class,
        .tlb_miss = lookup.missed,
        .walked = lookup.walked,
    };
    pipeline->totals[PMU_SIG_FETCHES + lookup.page_class]++;
}

PMU_VECTOR_CLONES void pmu_fetch(struct pmu_pipeline *pipeline, uint64_t pc, unsigned length,
                                 int32_t ceiling)
{
    uint64_t last = (pc + length - (length > 0)) >> pipeline->line_shift;

    for (uint64_t line = pc >> pipeline->line_shift; line <= last; line++) {
        if (line != pipeline->now.fetch_line)
            fetch_line(pipeline, line << pipeline->line_shift, ceiling);
        pipeline->now.fetch_line = line;
    }
}
