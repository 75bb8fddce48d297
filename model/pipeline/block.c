/* Consumes the log: by summary where one applies, and otherwise an instruction at a time. */
#include "model/pipeline/block.h"

#include <stdlib.h>
#include <string.h>

enum { RUNS_BEFORE_SUMMARY = 16, USUAL_LINE_SHIFT = 6 };

#define VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v3", "default")))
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

/* What stays in registers from one summary to the next. */
struct pace {
    int32_t dispatch, retire;
    uint64_t stamp;
};

/* A line can be in L1, and its page in the TLB, though the shortcuts to them are lost. */
static __attribute__((noinline)) struct pmu_l1_way *hit_after_all(struct pmu_pipeline *pipeline,
                                                                  struct pmu_side *side,
                                                                  uint64_t va, unsigned extent,
                                                                  unsigned need)
{
    const struct pmu_tlb_front *front = &side->tlb.front[pmu_tlb_front_index(va)];

    if (front->page != va >> PMU_FRONT_SHIFT && !pmu_translate_again(pipeline, side, va))
        return NULL;
    if (!pmu_l1_find(&side->l1, (va + front->offset) >> pipeline->line_shift))
        return NULL;
    return pmu_side_hit(side, pipeline->line_shift, va, extent, need);
}

/*
 * Also marks what it finds as used. If a later access misses, the block is run again the long way,
 * which marks the same things in the same order.
 */
INLINE bool hits(struct pmu_pipeline *pipeline, struct pmu_side *side, struct pace *pace,
                 unsigned line_shift, uint64_t va, struct pmu_summary_access access)
{
    struct pmu_l1_way *way = pmu_side_hit(side, line_shift, va, access.extent, access.need);

    if (PMU_UNLIKELY(!way))
        way = hit_after_all(pipeline, side, va, access.extent, access.need);
    if (PMU_UNLIKELY(!way))
        return false;
    way->stamp = ++pace->stamp;
    return true;
}

INLINE bool all_hit(struct pmu_pipeline *pipeline, struct pace *pace, unsigned line_shift,
                    const uint64_t *record, const uint64_t *next)
{
    const struct pmu_block *block = pmu_block_of(record);
    const struct pmu_summary *summary = block->summary;
    const struct pmu_summary_access *access = summary->accesses;
    struct pmu_summary_access fetch = {.need = PMU_LINE_CLEAN};

    if (!hits(pipeline, &pipeline->code, pace, line_shift, block->pc, fetch))
        return false;
    for (unsigned line = 1; line < summary->line_count; line++)
        if (!hits(pipeline, &pipeline->code, pace, line_shift,
                  ((block->pc >> line_shift) + line) << line_shift, fetch))
            return false;
    while (++record != next)
        if (!hits(pipeline, &pipeline->data, pace, line_shift, *record, *access++))
            return false;
    return true;
}

/* Returns when the tile's last result is ready. */
INLINE int32_t apply_tile(int32_t *restrict ready, struct pace *restrict pace,
                          const struct pmu_tile *restrict tile)
{
    int32_t lanes[PMU_LANES];

    for (int lane = 0; lane < PMU_LANES; lane++)
        lanes[lane] = pace->dispatch + tile->delays[0][lane];
#pragma GCC unroll 8
    for (int i = 0; i < PMU_TILE_INPUTS; i++) {
        int32_t time = ready[tile->inputs[i]];

        for (int lane = 0; lane < PMU_LANES; lane++)
            lanes[lane] = pmu_later(lanes[lane], time + tile->delays[1 + i][lane]);
    }
#pragma GCC unroll 8
    for (int lane = 0; lane < PMU_TILE_OUTPUTS; lane++)
        ready[tile->outputs[lane]] = lanes[lane];
    pace->dispatch += tile->slots;
    pace->retire = pmu_later(pace->retire + tile->uops, lanes[PMU_LANE_RETIRE]);
    return lanes[PMU_LANE_DONE];
}

/* The time before which no look is due. A step takes at least a slot, so one bound serves both. */
static int32_t quiet_until(const struct pmu_pipeline *pipeline)
{
    const struct pmu_progress *now = &pipeline->now;
    uint64_t slots = pmu_slots(pipeline);

    if (now->watch_step <= now->steps || now->watch_slot <= slots)
        return 0;
    uint64_t room = pmu_min(now->watch_step - now->steps, now->watch_slot - slots);
    return pmu_earlier(now->flow.retire + (int32_t)pmu_min(room, PMU_EPOCH_SLOTS), PMU_EPOCH_SLOTS);
}

INLINE void settle(struct pmu_pipeline *pipeline, struct pace *pace, uint64_t *totals,
                   const struct pmu_block *block, uint64_t to, int32_t done,
                   enum pmu_branch_kind kind, bool conditional)
{
    uint64_t after = block->pc + block->bytes;
    struct pmu_outcome branch = {
        .from = after - block->branch_length,
        .to = to,
        .site = block->summary->site,
        .done = done,
        .kind = kind,
        .length = block->branch_length,
        .conditional = conditional,
        .taken = !conditional | (to != after),
        .to_user = block->user,
    };

    pmu_branch_settle(pipeline, branch, &pace->dispatch, &pace->retire, totals);
}

/* Ends a block that has no branch of the usual kind. */
static void run_on(struct pmu_pipeline *pipeline, const struct pmu_block *block, uint64_t to)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t after = block->pc + block->bytes;

    now->fetch_line = (after - 1) >> pipeline->line_shift;
    now->step.code_shift = pipeline->code.shown[pmu_tlb_front_index(block->pc)].perf_shift;
    if (block->delayed_bytes)
        now->delayed = (struct pmu_delayed){after - block->delayed_bytes, block->delayed_kind,
                                            block->conditional, block->annuls};
    if (now->delayed.kind)
        pmu_delayed_arrive(pipeline, after, to, block->user);
}

/* A summary cannot settle a branch in mid-block, so a slot still to run must be a block alone. */
static bool hides_slot(const struct pmu_progress *now, const struct pmu_block *block)
{
    return now->delayed.kind && block->pc == now->delayed.from + PMU_SLOT_BYTES &&
           (block->count > 1 || block->branch || block->delayed_bytes);
}

/* Runs blocks by their summaries, and returns the first record that needs more. */
INLINE const uint64_t *run_summaries(struct pmu_pipeline *pipeline, const uint64_t *record,
                                     const uint64_t *end, unsigned line_shift)
{
    struct pmu_progress *now = &pipeline->now;
    struct pace pace = {now->flow.dispatch, now->flow.retire, now->stamp};
    uint64_t *totals = pmu_totals(pipeline);
    uint32_t counts[PMU_SUMMED] = {0};
    int32_t limit = quiet_until(pipeline);

    for (const struct pmu_block *block = pmu_block_of(record);;) {
        const struct pmu_summary *summary = block->summary;
        const uint64_t *next = record + block->words;

        /* The next record tells where the block's branch went. */
        if (PMU_UNLIKELY(!summary || next == end || pace.retire + summary->span >= limit) ||
            !all_hit(pipeline, &pace, line_shift, record, next))
            break;

        int32_t done = apply_tile(now->flow.ready, &pace, summary->tiles);
        for (unsigned tile = 1; tile < summary->tile_count; tile++)
            done = apply_tile(now->flow.ready, &pace, &summary->tiles[tile]);
        for (int lane = 0; lane < PMU_SUMMED; lane++)
            counts[lane] += summary->counts[lane];
        for (unsigned i = 0; PMU_UNLIKELY(i < summary->signal_count); i++)
            totals[summary->signals[i].signal] += summary->signals[i].count;
        totals[PMU_SIG_FETCHES + pipeline->code.shown[pmu_tlb_front_index(block->pc)].page_class] +=
            summary->line_count - (block->pc >> line_shift == now->fetch_line);
        now->fetch_line = PMU_NO_LINE;

        const struct pmu_block *following = pmu_block_of(record = next);
        if (PMU_LIKELY(block->branch == PMU_BRANCH_CONDITIONAL)) {
            settle(pipeline, &pace, totals, block, following->pc, done, PMU_BRANCH_CONDITIONAL,
                   true);
        } else if (block->branch) {
            settle(pipeline, &pace, totals, block, following->pc, done, block->branch,
                   block->conditional);
        } else {
            now->flow.dispatch = pace.dispatch;
            now->flow.retire = pace.retire;
            run_on(pipeline, block, following->pc);
            pace = (struct pace){now->flow.dispatch, now->flow.retire, pace.stamp};
            if (hides_slot(now, following))
                break;
        }
        block = following;
    }
    now->flow.dispatch = pace.dispatch;
    now->flow.retire = pace.retire;
    now->stamp = pace.stamp;
    now->steps += counts[0];
#pragma GCC unroll 8
    for (int lane = 0; lane < PMU_SUMMED; lane++)
        totals[pmu_summed_signals[lane]] += counts[lane];
    return record;
}

VECTOR_CLONES static const uint64_t *run_usual_lines(struct pmu_pipeline *pipeline,
                                                     const uint64_t *record, const uint64_t *end)
{
    return run_summaries(pipeline, record, end, USUAL_LINE_SHIFT);
}

VECTOR_CLONES static const uint64_t *run_other_lines(struct pmu_pipeline *pipeline,
                                                     const uint64_t *record, const uint64_t *end)
{
    return run_summaries(pipeline, record, end, pipeline->line_shift);
}

void pmu_pipeline_run(struct pmu_pipeline *pipeline, const uint64_t *log, size_t words)
{
    for (const uint64_t *record = log, *end = log + words; record < end;) {
        struct pmu_block *block = pmu_block_of(record);

        if (block->summary && record + block->words < end && !hides_slot(&pipeline->now, block)) {
            pmu_pipeline_arrive(pipeline, block->pc, block->user);
            record = pipeline->line_shift == USUAL_LINE_SHIFT
                         ? run_usual_lines(pipeline, record, end)
                         : run_other_lines(pipeline, record, end);
            block = pmu_block_of(record);
        }
        pmu_pipeline_run_part(pipeline, record, block->count);
        if (block->runs < RUNS_BEFORE_SUMMARY && ++block->runs == RUNS_BEFORE_SUMMARY)
            pmu_block_summarize(block, pipeline);
        record += block->words;
    }
}
