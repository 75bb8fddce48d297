/* What compiled code calls when things do not go the usual way. */
#include "model/pipeline/access.h"
#include "model/pipeline/jit.h"

PMU_VECTOR_CLONES bool pmu_jit_fetch(struct pmu_pipeline *pipeline, struct pmu_block *block)
{
    struct pmu_side *code = &pipeline->code;
    const struct pmu_tlb_front *front = pmu_tlb_at_front(&code->tlb, block->pc);

    if (!front && !(front = pmu_translate_again(code, block->pc)))
        return false;

    /* The code counts its fetches by the page's class. */
    const struct pmu_tlb_entry *page = &code->tlb.entries[front->slot];
    if (block->page_class != page->page_class || pipeline->demands & ~block->demands) {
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

PMU_INLINE int32_t delay_of(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                            struct pmu_met met, int32_t start)
{
    return pmu_access_time(pipeline, kind, met, start, pmu_ceiling(pipeline)) - start -
           pmu_hit_latency(&pipeline->costs, kind);
}

/* What pmu_access() comes to within one line. */
PMU_INLINE int32_t delay_in_line(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                 uint64_t va, const struct pmu_lookup *lookup, struct pmu_met met,
                                 int32_t start)
{
    pmu_touch(pipeline, kind, va, lookup, &met);
    return delay_of(pipeline, kind, met, start);
}

PMU_VECTOR_CLONES static int32_t delay_behind_front(struct pmu_pipeline *pipeline,
                                                    enum pmu_access_kind kind, uint64_t va,
                                                    int32_t start)
{
    struct pmu_met met = pmu_access_begin(pipeline);
    struct pmu_lookup lookup = {0};

    pmu_translate_behind(pipeline, &pipeline->data, pmu_tlb_side_of(kind), va, &lookup);
    return delay_in_line(pipeline, kind, va, &lookup, met, start);
}

/* And in two. One of them is likely to have a shortcut. */
PMU_VECTOR_CLONES static int32_t delay_across_lines(struct pmu_pipeline *pipeline,
                                                    enum pmu_access_kind kind, uint64_t va,
                                                    uint64_t last, int32_t start)
{
    struct pmu_met met = pmu_access_begin(pipeline);

    for (uint64_t end = va;; end = last) {
        if (!pmu_data_hit(pipeline, &(struct pmu_access){.kind = kind, .size = 1}, end)) {
            struct pmu_lookup lookup = pmu_translate(pipeline, pmu_tlb_side_of(kind), end);

            pmu_touch(pipeline, kind, end, &lookup, &met);
        }
        if (end == last)
            break;
    }
    pmu_count_split(pipeline, kind, va, last);
    return delay_of(pipeline, kind, met, start);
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
    if (pmu_access_splits(va, site.size, PMU_BIT(pipeline->line_shift)))
        return delay_across_lines(pipeline, site.kind, va, va + site.size - 1, start);
    if (!front)
        return delay_behind_front(pipeline, site.kind, va, start);

    const struct pmu_lookup lookup = {.offset = front->offset, .front = front};
    struct pmu_met met = pmu_access_begin(pipeline);
    return site.kind == PMU_ACCESS_LOAD
               ? delay_in_line(pipeline, PMU_ACCESS_LOAD, va, &lookup, met, start)
           : site.kind == PMU_ACCESS_STORE
               ? delay_in_line(pipeline, PMU_ACCESS_STORE, va, &lookup, met, start)
               : delay_in_line(pipeline, site.kind, va, &lookup, met, start);
}

/* Defines a pmu_judge with those fields of its pmu_outcome constant, so that their tests vanish. */
#define JUDGE(name, ...)                                                                    \
    static void name(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t done,   \
                     const struct pmu_block *block)                                         \
    {                                                                                       \
        pmu_branch_judge(pipeline, (struct pmu_outcome){.from = pmu_block_branch_pc(block), \
                                                        .to = pmu_block_of(cursor)->pc,     \
                                                        .done = done,                       \
                                                        .length = block->branch_length,     \
                                                        .to_user = block->user,             \
                                                        __VA_ARGS__});                      \
    }

JUDGE(judge_not_taken, .kind = PMU_BRANCH_CONDITIONAL, .conditional = true)
JUDGE(judge_taken, .kind = PMU_BRANCH_CONDITIONAL, .conditional = true, .taken = true)
JUDGE(judge_jump, .kind = PMU_BRANCH_JUMP, .taken = true)
JUDGE(judge_indirect_jump, .kind = PMU_BRANCH_INDIRECT_JUMP, .taken = true)
JUDGE(judge_call, .kind = PMU_BRANCH_CALL, .taken = true)
JUDGE(judge_indirect_call, .kind = PMU_BRANCH_INDIRECT_CALL, .taken = true)
JUDGE(judge_return, .kind = PMU_BRANCH_RETURN, .taken = true)
JUDGE(judge_any, .kind = block->branch, .conditional = true,
      .taken = pmu_block_of(cursor)->pc != pmu_block_after(block))

pmu_judge *const pmu_jit_judges[PMU_JUDGES] = {
    [PMU_JUDGE_NOT_TAKEN] = judge_not_taken, [PMU_BRANCH_CONDITIONAL] = judge_taken,
    [PMU_BRANCH_JUMP] = judge_jump,          [PMU_BRANCH_INDIRECT_JUMP] = judge_indirect_jump,
    [PMU_BRANCH_CALL] = judge_call,          [PMU_BRANCH_INDIRECT_CALL] = judge_indirect_call,
    [PMU_BRANCH_RETURN] = judge_return,      [PMU_JUDGE_ANY] = judge_any,
};
