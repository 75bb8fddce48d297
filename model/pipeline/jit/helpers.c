/* The slow paths that compiled code calls: misses, and branches that need the predictor. */
#include "model/pipeline/access.h"
#include "model/pipeline/jit/following.h"

PMU_VECTOR_CLONES bool pmu_jit_fetch(struct pmu_pipeline *pipeline, struct pmu_block *block)
{
    struct pmu_tlb *itlb = &pipeline->code.tlb;
    struct pmu_l1 *l1 = &pipeline->code.l1;
    struct pmu_tlb_front *front = pmu_tlb_at_front(itlb, block->pc);

    if (block->core_kind != pipeline->kind)
        return false;
    block->outdated = pipeline->variant != pmu_variant_of(pipeline->kind, block->features);
    if (block->outdated || pipeline->exact_only)
        return false;
    if (!front && !(front = pmu_put_at_front(itlb, pmu_tlb_find(itlb, block->pc), block->pc)))
        return false;
    /* The code has the page's class built into its count of fetches. */
    block->outdated = block->page_class != itlb->entries[front->slot].page_class;
    if (block->outdated)
        return false;

    uint64_t va = block->pc;
    for (unsigned left = pmu_block_lines(block, pipeline); left--;) {
        int way = pmu_l1_find(l1, (va + front->offset) >> pipeline->line_shift);

        if (way == PMU_NO_WAY)
            return false;
        pmu_code_shortcut_open(pipeline, way, front, va);
        va += PMU_BIT(pipeline->line_shift);
    }
    return true;
}

PMU_INLINE int32_t delay_of(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                            struct pmu_access_result result)
{
    return pmu_access_time(pipeline, kind, result, pmu_ceiling(pipeline)) - result.start -
           pmu_hit_latency(&pipeline->costs, kind);
}

/* As pmu_access() for an access within one line, but returns the delay beyond a hit. */
PMU_INLINE int32_t delay_in_line(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                 uint64_t va, const struct pmu_lookup *lookup,
                                 struct pmu_access_result result)
{
    pmu_access_line(pipeline, kind, va, lookup, &result);
    return delay_of(pipeline, kind, result);
}

PMU_VECTOR_CLONES static int32_t delay_with_lookup(struct pmu_pipeline *pipeline,
                                                   enum pmu_access_kind kind, uint64_t va,
                                                   int32_t start)
{
    struct pmu_access_result result = pmu_access_begin(pipeline, start);
    struct pmu_lookup lookup = {0};

    pmu_translate_slow(pipeline, &pipeline->data, pmu_tlb_side_of(kind), va, &lookup);
    return delay_in_line(pipeline, kind, va, &lookup, result);
}

/* The same for an access across two lines. One of them is likely to have a shortcut. */
PMU_VECTOR_CLONES static int32_t delay_across_lines(struct pmu_pipeline *pipeline,
                                                    enum pmu_access_kind kind, uint64_t va,
                                                    uint64_t last, int32_t start)
{
    struct pmu_access_result result = pmu_access_begin(pipeline, start);

    last &= ~PMU_MASK(pipeline->line_shift);
    for (uint64_t end = va;; end = last) {
        if (!pmu_data_hit(pipeline, &(struct pmu_access){.kind = kind, .size = 1}, end)) {
            struct pmu_lookup lookup = pmu_translate(pipeline, pmu_tlb_side_of(kind), end);

            pmu_access_line(pipeline, kind, end, &lookup, &result);
        }
        if (end == last)
            break;
    }
    pmu_count_split(pipeline, kind, va, last);
    return delay_of(pipeline, kind, result);
}

PMU_VECTOR_CLONES int32_t pmu_jit_access(struct pmu_pipeline *pipeline, const uint64_t *cursor,
                                         int32_t start, int32_t retire, struct pmu_site site,
                                         int32_t dispatch)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t va = cursor[-site.words_left];
    struct pmu_tlb_front *front = pmu_tlb_at_front(&pipeline->data.tlb, va);

    if (PMU_UNLIKELY(pipeline->exact_only)) {
        pmu_count_split(pipeline, site.kind, va, va + site.size - 1);
        return 0;
    }
    now->flow.dispatch = dispatch + site.dispatched;
    now->flow.retire = retire;
    now->steps = pipeline->chain.step_limit - pipeline->chain.steps_left - site.steps_left;
    if (PMU_UNLIKELY(now->looks_closely)) {
        int32_t step = pipeline->chain.steps_left + site.steps_left;

        if (now->miss_count + PMU_MOST_MISSES >= now->deadline.misses &&
            step != pipeline->chain.missed_step)
            return -1;
        pipeline->chain.missed_step = step;
    }
    if (pmu_access_splits(va, site.size, PMU_BIT(pipeline->line_shift)))
        return delay_across_lines(pipeline, site.kind, va, va + site.size - 1, start);
    if (!front)
        return delay_with_lookup(pipeline, site.kind, va, start);

    const struct pmu_lookup lookup = {.offset = front->offset, .front = front};
    struct pmu_access_result result = pmu_access_begin(pipeline, start);
    return site.kind == PMU_ACCESS_LOAD
               ? delay_in_line(pipeline, PMU_ACCESS_LOAD, va, &lookup, result)
           : site.kind == PMU_ACCESS_STORE
               ? delay_in_line(pipeline, PMU_ACCESS_STORE, va, &lookup, result)
               : delay_in_line(pipeline, site.kind, va, &lookup, result);
}

PMU_INLINE struct pmu_outcome outcome_of(const struct pmu_pipeline *pipeline,
                                         const uint64_t *cursor, const struct pmu_block *block)
{
    return (struct pmu_outcome){
        .from = pmu_block_branch_pc(block),
        .to = pmu_block_of(cursor)->pc,
        .done = pipeline->chain.start,
        .kind = block->branch ? block->branch : PMU_BRANCH_CONDITIONAL,
        .length = block->branch_length,
        .conditional = block->conditional,
        .to_user = block->user,
    };
}

PMU_INLINE void resolve(struct pmu_pipeline *pipeline, struct pmu_outcome outcome, bool wrong)
{
    uint64_t signal = PMU_SIG_BRANCH(outcome.kind, outcome.taken, wrong);

    pmu_resolve_branch(pipeline, outcome, wrong);
    if (PMU_UNLIKELY(pipeline->chain.cost_terms))
        pmu_charge_branch(pipeline, signal);
    if (PMU_UNLIKELY(pipeline->now.deadline.shows_steps)) {
        pipeline->step_counts[pipeline->chain.steps_left] |= signal * PMU_BIT(PMU_STEP_BRANCH);
        pipeline->step_times[pipeline->chain.steps_left] = pipeline->now.flow.retire;
    }
}

void pmu_jit_resolve(struct pmu_pipeline *pipeline, const uint64_t *cursor,
                     const struct pmu_block *block)
{
    struct pmu_outcome outcome = outcome_of(pipeline, cursor, block);

    outcome.taken = !block->conditional || outcome.to != pmu_block_after(block);
    resolve(pipeline, outcome,
            pmu_predict_branch(pipeline, outcome, pmu_was_wrong(cursor - block->words)));
}

void pmu_jit_mispredict(struct pmu_pipeline *pipeline, const uint64_t *cursor,
                        const struct pmu_block *block, bool taken)
{
    struct pmu_outcome outcome = outcome_of(pipeline, cursor, block);

    outcome.taken = taken;
    resolve(pipeline, outcome, true);
}
