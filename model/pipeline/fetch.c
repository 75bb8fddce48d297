/* Instruction fetch: through the ITLB and the caches, with the stalls that misses cause. */
#include "model/pipeline/hierarchy.h"
#include "model/pipeline/translate.h"

/*
 * What is left of a miss's delay if fetch runs ahead of dispatch. The predictor can lead it through
 * about as much code as L2 holds. In other code it gets only the next few lines early.
 */
static int32_t delay_ahead(struct pmu_pipeline *pipeline, uint64_t line, bool is_known,
                           int32_t delay)
{
    enum { NEXT_LINES = 6 };
    const struct pmu_progress *now = &pipeline->now;

    if (is_known)
        delay -= pmu_later(now->flow.dispatch - now->redirected, 0);
    else if (line - now->missed_line - 1 < 2)
        delay /= NEXT_LINES;
    return pmu_later(delay / pipeline->costs.cycle, 1) * pipeline->costs.cycle;
}

void pmu_decode(struct pmu_pipeline *pipeline, int32_t uops)
{
    pipeline->totals[PMU_SIG_DECODED_UOPS] += uops;
    /* The decoders are half as wide as the op cache. */
    if (pipeline->geometry->fetches_ahead)
        pmu_stall(pipeline, pipeline->now.flow.dispatch + uops, PMU_BANDWIDTH_SLOTS, uops);
}

PMU_INLINE void fetch_line(struct pmu_pipeline *pipeline, uint64_t va, int32_t ceiling)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_costs *costs = &pipeline->costs;
    struct pmu_lookup lookup = pmu_translate(pipeline, PMU_TLB_FETCH, va);
    uint64_t line = (va + lookup.offset) >> pipeline->line_shift;
    int way = pmu_l1_find(&pipeline->code.l1, line);
    enum pmu_source source =
        way == PMU_NO_WAY ? pmu_request_l1i(pipeline, line, &way) : PMU_SOURCE_L1;

    pipeline->code.l1.stamps[way] = now->code_stamp;
    if (lookup.front)
        pmu_code_shortcut_open(pipeline, way, lookup.front, va);

    int32_t delay = costs->sources[source] - costs->sources[PMU_SOURCE_L1] + lookup.walk +
                    (lookup.missed ? costs->l2_tlb : 0);
    int32_t stall =
        delay && pipeline->geometry->fetches_ahead
            ? delay_ahead(pipeline, line, source <= PMU_SOURCE_L2 && !lookup.walked, delay)
            : delay;

    if (stall)
        pmu_stall(pipeline, pmu_earlier(now->flow.dispatch + stall, ceiling),
                  PMU_SIG_FETCH_STALL_CYCLES, stall);
    now->decoding = source != PMU_SOURCE_L1;
    if (now->decoding)
        now->missed_line = line;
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
