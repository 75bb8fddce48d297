/* Consumes the log. Blocks are interpreted until they are hot, and then compiled. */
#include "model/pipeline/feed.h"
#include "model/pipeline/jit.h"

/* A block is hot after HOT_RUNS in one period of steps. With no period, all would be in the end. */
enum { HOT_RUNS = 8, PERIOD_SHIFT = 25, TRIED = UINT8_MAX, HOST_LINE = 64 };

/* Whether the block starts with a delay slot and goes on. Only the interpreter can handle that. */
static bool hides_delay_slot(const struct pmu_progress *now, const struct pmu_block *block)
{
    return now->delayed.kind && block->pc == now->delayed.from + PMU_DELAY_BYTES &&
           !pmu_block_is_lone(block);
}

/* Whether the block goes on in a line that has just missed L1I. The same holds for that. */
static bool is_being_decoded(struct pmu_pipeline *pipeline, const struct pmu_block *block)
{
    struct pmu_progress *now = &pipeline->now;

    return now->decoding &= block->pc >> pipeline->line_shift == now->fetch_line;
}

static void warm_up(struct pmu_pipeline *pipeline, const uint64_t *record)
{
    struct pmu_block *block = pmu_block_of(record);
    uint8_t period = pipeline->now.steps >> PERIOD_SHIFT;

    /* Code fits one kind of core. Another takes the block over once it has often gone without. */
    if (block->outdated ||
        (block->arena && block->core_kind != pipeline->kind && ++block->stray_runs == UINT8_MAX))
        pmu_block_drop_code(block);
    if (block->runs == TRIED || !pipeline->shared->jit)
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
    pmu_catch_up(pipeline);

    struct pmu_progress *now = &pipeline->now;

    pipeline->buffers_branches = true;
    for (const uint64_t *record = log, *end = log + words; record < end;) {
        struct pmu_block *block = pmu_block_of(record);

        if (pipeline->next_branch - pipeline->branch_buffer > PMU_BRANCH_BUFFER / 4)
            pmu_flush_branches(pipeline);
        if (now->branching || now->user != block->user)
            pmu_pipeline_arrive(pipeline, block->pc, block->user);
        /* Compiled code needs the next record, to tell where the block's branch went. */
        if (block->arena && block->core_kind == pipeline->kind && record + block->words < end &&
            !hides_delay_slot(now, block) && !is_being_decoded(pipeline, block)) {
            const uint64_t *next = pmu_jit_run(pipeline, record, end);

            if (next != record) {
                record = next;
                continue;
            }
        }
        /* A block that is interpreted is seldom in the host's caches, and neither is the next. */
        if (record + block->words < end)
            for (int line = 0; line < 3; line++)
                __builtin_prefetch((char *)pmu_block_of(record + block->words) + line * HOST_LINE);
        pmu_block_retire(pipeline, record, 0, block->count);
        if (record + block->words < end)
            warm_up(pipeline, record);
        record += block->words;
    }
    pipeline->buffers_branches = false;
    pmu_flush_branches(pipeline);
}
