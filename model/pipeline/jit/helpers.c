/* What compiled code calls when things do not go the usual way. */
#include "model/pipeline/access.h"
#include "model/pipeline/jit/jit.h"

PMU_VECTOR_CLONES bool pmu_jit_fetch(struct pmu_pipeline *pipeline, struct pmu_block *block)
{
    struct pmu_side *code = &pipeline->code;
    const struct pmu_tlb_front *front = pmu_tlb_at_front(&code->tlb, block->pc);

    if (!front && !(front = pmu_translate_again(code, block->pc)))
        return false;

    /* The code counts its fetches by the page's class. */
    const struct pmu_tlb_entry *page = &code->tlb.entries[front->slot];
    if (block->page_class != page->page_class) {
        block->outdated = true;
        return false;
    }
    block->perf_shift = page->perf_shift;

    /* If a later line misses, the long way marks the same lines in the same order. */
    uint64_t line = (block->pc + front->offset) >> pipeline->line_shift;
    for (unsigned left = pmu_block_lines(block, pipeline); left--; line++)
        if (!pmu_code_hit(pipeline, line))
            return false;
    block->code_version = pipeline->code_version;
    return true;
}

/* What pmu_access() comes to within one line, on a page at the front. */
PMU_INLINE int32_t delay_in_line(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                 uint64_t va, struct pmu_tlb_front *front, int32_t start)
{
    uint64_t reads_before = pipeline->shared->traffic.memory_reads;
    uint64_t line = (va + front->offset) >> pipeline->line_shift;
    struct pmu_met met = {.source = pmu_demand(pipeline, kind, va, line, front)};

    return pmu_access_time(pipeline, kind, met, reads_before, start, pmu_ceiling(pipeline)) -
           start - pmu_hit_latency(&pipeline->costs, kind);
}

static __attribute__((noinline)) int32_t
delay_anywhere(struct pmu_pipeline *pipeline, struct pmu_site site, uint64_t va, int32_t start)
{
    const struct pmu_access access = {.kind = site.kind, .size = site.size};
    struct pmu_retired_access unseen;

    return pmu_access(pipeline, &access, va, start, pmu_ceiling(pipeline), &unseen) - start -
           pmu_hit_latency(&pipeline->costs, site.kind);
}

PMU_VECTOR_CLONES int32_t pmu_jit_access(struct pmu_pipeline *pipeline, const uint64_t *cursor,
                                         int32_t start, int32_t retire, struct pmu_site site,
                                         int32_t dispatch)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t va = cursor[-site.words_left];
    struct pmu_tlb_front *front = pmu_tlb_at_front(&pipeline->data.tlb, va);

    now->flow.dispatch = dispatch + site.slots;
    now->flow.retire = retire;
    now->steps = pipeline->lap.step_limit - pipeline->lap.steps_left - site.steps_left;
    if (!front || (va & PMU_MASK(pipeline->line_shift)) > pmu_last_offset(pipeline, site.size))
        return delay_anywhere(pipeline, site, va, start);
    return site.kind == PMU_ACCESS_LOAD ? delay_in_line(pipeline, PMU_ACCESS_LOAD, va, front, start)
                                        : delay_in_line(pipeline, site.kind, va, front, start);
}

void pmu_jit_branch(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t done,
                    const struct pmu_block *block)
{
    uint64_t to = pmu_block_of(cursor)->pc;

    pmu_branch_judge(pipeline, (struct pmu_outcome){
                                   .from = pmu_block_branch_pc(block),
                                   .to = to,
                                   .done = done,
                                   .kind = block->branch,
                                   .length = block->branch_length,
                                   .conditional = block->conditional,
                                   .taken = !block->conditional | (to != pmu_block_after(block)),
                                   .to_user = block->user,
                               });
}

PMU_INLINE void judge_direction(struct pmu_pipeline *pipeline, int32_t done, uint32_t site,
                                bool taken)
{
    pmu_branch_count(pipeline, PMU_BRANCH_CONDITIONAL, taken,
                     pmu_predict_direction(&pipeline->predictor, site, taken), done);
}

void pmu_jit_taken(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t done,
                   uint32_t site)
{
    (void)cursor;
    judge_direction(pipeline, done, site, true);
}

void pmu_jit_not_taken(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t done,
                       uint32_t site)
{
    (void)cursor;
    judge_direction(pipeline, done, site, false);
}
