/* Consumes the log: by compiled code where it can, and otherwise an instruction at a time. */
#include "model/pipeline/jit.h"

/* A block is hot after so many runs in one period. Given all the time, any block would be. */
enum { HOT_RUNS = 8, PERIOD_SHIFT = 25, TRIED = UINT8_MAX };

/* Compiled code cannot settle a branch in mid-block, so a slot to come must be a block alone. */
static bool hides_slot(const struct pmu_progress *now, const struct pmu_block *block)
{
    return now->delayed.kind && block->pc == now->delayed.from + PMU_SLOT_BYTES &&
           !pmu_block_is_lone(block);
}

static void warm_up(struct pmu_pipeline *pipeline, const uint64_t *record)
{
    struct pmu_block *block = pmu_block_of(record);
    uint8_t period = pipeline->now.steps >> PERIOD_SHIFT;

    if (block->outdated)
        pmu_block_drop_code(block);
    if (block->runs == TRIED)
        return;
    block->runs = block->period == period ? block->runs + 1 : 1;
    block->period = period;
    if (block->runs == HOT_RUNS) {
        block->runs = TRIED;
        pmu_jit_compile(pipeline, record);
    }
}

void pmu_pipeline_run(struct pmu_pipeline *pipeline, const uint64_t *log, size_t words)
{
    struct pmu_progress *now = &pipeline->now;

    pipeline->holds_trail = true;
    for (const uint64_t *record = log, *end = log + words; record < end;) {
        struct pmu_block *block = pmu_block_of(record);

        if (pipeline->trail_end - pipeline->trail > PMU_TRAIL / 4)
            pmu_trail_show(pipeline);
        if (now->branching || now->user != block->user)
            pmu_pipeline_arrive(pipeline, block->pc, block->user);
        /* The next record tells where the block's branch went. */
        if (block->arena && record + block->words < end && !hides_slot(now, block)) {
            const uint64_t *next = pmu_jit_run(pipeline, record, end);

            if (next != record) {
                record = next;
                continue;
            }
        }
        pmu_block_retire(pipeline, record, 0, block->count);
        if (record + block->words < end)
            warm_up(pipeline, record);
        record += block->words;
    }
    pipeline->holds_trail = false;
    pmu_trail_show(pipeline);
}
