/* Consumes the log: by summary where one applies, and otherwise an instruction at a time. */
#include "model/pipeline/block.h"

#include <stdlib.h>
#include <string.h>

enum { RUNS_BEFORE_SUMMARY = 8 };

#if defined(__x86_64__) && defined(__GLIBC__)
#define VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTOR_CLONES
#endif
#define INLINE static inline __attribute__((always_inline))

struct pmu_block *pmu_block_new(uint64_t pc, bool user, const struct pmu_insn *insns,
                                unsigned count)
{
    /* With room for the last instruction in full, so that each can be read as a pmu_insn. */
    size_t size = sizeof(struct pmu_block) + sizeof *insns;

    for (unsigned i = 0; i + 1 < count; i++)
        size += pmu_insn_packed_size(&insns[i]);
    struct pmu_block *block = malloc(size);
    if (!block)
        return NULL;

    const struct pmu_insn *last = &insns[count - 1];
    *block = (struct pmu_block){
        .pc = pc,
        .span = PMU_EPOCH_SLOTS,
        .words = 1,
        .count = count,
        .branch = last->branch,
        .branch_length = last->length,
        .user = user,
        .conditional = pmu_insn_conditional(last),
    };
    const struct pmu_insn *branch = last - (count > 1 && !last->branch);
    if (branch->flags & PMU_INSN_DELAYED) {
        block->branch = PMU_BRANCH_NONE;
        block->delayed_bytes = (last - branch + 1) * PMU_SLOT_BYTES;
        block->delayed_kind = branch->branch;
        block->conditional = pmu_insn_conditional(branch);
        block->annuls = branch->flags & PMU_INSN_ANNULS;
    }
    uint8_t *next = block->insns;
    for (unsigned i = 0; i < count; i++) {
        memcpy(next, &insns[i], pmu_insn_packed_size(&insns[i]));
        next += pmu_insn_packed_size(&insns[i]);
        block->words += insns[i].access_count;
        block->bytes += insns[i].length;
    }
    return block;
}

void pmu_block_free(struct pmu_block *block)
{
    if (block)
        free(block->summary);
    free(block);
}

INLINE struct pmu_block *block_of(const uint64_t *record)
{
    return (struct pmu_block *)(uintptr_t)record[0];
}

void pmu_pipeline_run_part(struct pmu_pipeline *pipeline, const uint64_t *record, unsigned count)
{
    const struct pmu_block *block = block_of(record++);
    const struct pmu_insn *insn = pmu_block_first(block);

    for (uint64_t pc = block->pc; count--; insn = pmu_insn_next(insn)) {
        pmu_pipeline_retire(pipeline, pc, block->user, insn, record);
        pc += insn->length;
        record += insn->access_count;
    }
}

/*
 * The checks for hits below also mark what they find as used. If a later one fails, the block is
 * run again the long way, which marks the same things in the same order.
 */

INLINE bool line_hits(struct pmu_l1 *l1, uint64_t line, uint64_t last_line, unsigned need)
{
    struct pmu_l1_way *way = pmu_l1_guess(l1, line);

    if (PMU_UNLIKELY(!pmu_l1_serves(way, last_line, need) || line != last_line))
        return false;
    way->stamp = ++l1->clock;
    return true;
}

INLINE bool data_hits(struct pmu_pipeline *pipeline, const struct pmu_summary *summary,
                      const uint64_t *addresses, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct pmu_tlb_entry *page = pmu_side_guess(&pipeline->data, addresses[i]);
        uint64_t pa = addresses[i] + page->offset;

        if (PMU_UNLIKELY(!pmu_tlb_holds(page, addresses[i]) ||
                         !line_hits(&pipeline->data.l1, pa >> pipeline->line_shift,
                                    (pa + summary->accesses[i].extent) >> pipeline->line_shift,
                                    summary->accesses[i].need)))
            return false;
        page->used = true;
    }
    return true;
}

INLINE bool code_hits(struct pmu_pipeline *pipeline, const struct pmu_block *block,
                      const struct pmu_tlb_entry *page)
{
    uint64_t pa = block->pc + page->offset;
    uint64_t line = pa >> pipeline->line_shift;

    if (PMU_UNLIKELY(!pmu_tlb_holds(page, block->pc)))
        return false;
    do {
        if (!line_hits(&pipeline->code.l1, line, line, PMU_LINE_CLEAN))
            return false;
    } while (line++ != (pa + block->bytes - 1) >> pipeline->line_shift);
    return true;
}

/* Returns when the tile's last result is ready. */
INLINE int32_t apply_tile(struct pmu_flow *restrict flow, const struct pmu_tile *restrict tile)
{
    int32_t lanes[PMU_LANES];

    for (int lane = 0; lane < PMU_LANES; lane++)
        lanes[lane] = flow->dispatch + tile->delays[0][lane];
#pragma GCC unroll 8
    for (int i = 0; i < PMU_TILE_INPUTS; i++) {
        int32_t ready = flow->ready[tile->inputs[i]];

        for (int lane = 0; lane < PMU_LANES; lane++)
            lanes[lane] = pmu_later(lanes[lane], ready + tile->delays[1 + i][lane]);
    }
#pragma GCC unroll 8
    for (int lane = 0; lane < PMU_TILE_OUTPUTS; lane++)
        flow->ready[tile->outputs[lane]] = lanes[lane];
    flow->dispatch += tile->uops;
    flow->retire = pmu_later(flow->retire + tile->uops, lanes[PMU_LANE_RETIRE]);
    return lanes[PMU_LANE_DONE];
}

INLINE void count_block(struct pmu_pipeline *pipeline, const struct pmu_block *block,
                        struct pmu_tlb_entry *page)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_summary *summary = block->summary;
    uint64_t *totals = pmu_totals(pipeline);
    uint64_t first = block->pc >> pipeline->line_shift;
    uint64_t last = (block->pc + block->bytes - 1) >> pipeline->line_shift;
    uint64_t fetches = last - first + (first != now->fetch_line);

    page->used |= fetches != 0;
    now->step.code_shift = page->perf_shift;
    now->fetch_line = last;
    now->steps += block->count;
    totals[PMU_SIG_FETCHES + pmu_page_class(pipeline, page->page_shift)] += fetches;
    totals[PMU_SIG_INSTRUCTIONS] += block->count;
    totals[PMU_SIG_LOADS] += summary->loads;
    totals[PMU_SIG_STORES] += summary->stores;
    totals[PMU_SIG_MODIFIES] += summary->modifies;
    totals[PMU_SIG_UOPS] += summary->uops;
    for (unsigned i = 0; i < summary->signal_count; i++)
        totals[summary->signals[i].signal] += summary->signals[i].count;
}

/* The time before which no look is due. A step takes at least a slot, so one bound serves both. */
INLINE int32_t quiet_until(const struct pmu_pipeline *pipeline)
{
    const struct pmu_progress *now = &pipeline->now;
    uint64_t slots = pmu_slots(pipeline);

    if (now->watch_step <= now->steps || now->watch_slot <= slots)
        return 0;
    uint64_t room = pmu_min(now->watch_step - now->steps, now->watch_slot - slots);
    return pmu_earlier(now->flow.retire + (int32_t)pmu_min(room, PMU_EPOCH_SLOTS), PMU_EPOCH_SLOTS);
}

/* A summary cannot settle a branch in mid-block, so a slot still to run must be a block alone. */
INLINE bool hides_slot(const struct pmu_progress *now, const struct pmu_block *block)
{
    return now->delayed.kind && block->pc == now->delayed.from + PMU_SLOT_BYTES &&
           (block->count > 1 || block->branch || block->delayed_bytes);
}

/* Runs blocks by their summaries, and returns the first record that needs more. */
VECTOR_CLONES static const uint64_t *run_summaries(struct pmu_pipeline *pipeline,
                                                   const uint64_t *record, const uint64_t *end)
{
    struct pmu_progress *now = &pipeline->now;
    int32_t limit = quiet_until(pipeline);

    for (;;) {
        const struct pmu_block *block = block_of(record);
        const uint64_t *next = record + block->words;
        struct pmu_tlb_entry *page = pmu_side_guess(&pipeline->code, block->pc);

        /* The next record tells where the block's branch went. */
        if (PMU_UNLIKELY(next == end || now->flow.retire + block->span >= limit ||
                         block->user != now->user) ||
            !code_hits(pipeline, block, page) ||
            !data_hits(pipeline, block->summary, record + 1, block->words - 1))
            return record;

        const struct pmu_summary *summary = block->summary;
        int32_t done;
        unsigned tile = 0;
        do
            done = apply_tile(&now->flow, &summary->tiles[tile]);
        while (++tile < summary->tile_count);
        count_block(pipeline, block, page);

        uint64_t after = block->pc + block->bytes;
        if (block->branch) {
            struct pmu_branch branch = {
                .from = after - block->branch_length,
                .to = block_of(next)->pc,
                .kind = block->branch,
                .length = block->branch_length,
                .from_user = block->user,
                .to_user = block_of(next)->user,
            };

            pmu_branch_outcome(pipeline, &branch, block->conditional,
                               !block->conditional | (branch.to != after), done);
        } else if (PMU_UNLIKELY(block->delayed_bytes | now->delayed.kind)) {
            if (block->delayed_bytes)
                now->delayed =
                    (struct pmu_delayed){after - block->delayed_bytes, block->delayed_kind,
                                         block->conditional, block->annuls};
            pmu_delayed_arrive(pipeline, after, block_of(next)->pc, block_of(next)->user);
            if (hides_slot(now, block_of(next)))
                return next;
        }
        record = next;
    }
}

void pmu_pipeline_run(struct pmu_pipeline *pipeline, const uint64_t *log, size_t words)
{
    for (const uint64_t *record = log, *end = log + words; record < end;) {
        struct pmu_block *block = block_of(record);

        if (block->summary && !hides_slot(&pipeline->now, block)) {
            pmu_pipeline_arrive(pipeline, block->pc, block->user);
            record = run_summaries(pipeline, record, end);
            block = block_of(record);
        }
        pmu_pipeline_run_part(pipeline, record, block->count);
        if (block->runs < RUNS_BEFORE_SUMMARY && ++block->runs == RUNS_BEFORE_SUMMARY)
            pmu_block_summarize(block, pipeline);
        record += block->words;
    }
}
