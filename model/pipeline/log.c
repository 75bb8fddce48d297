/*
 * Consumes the log: by summary where one applies, and otherwise an instruction at a time. Most of
 * pmuemu's time is spent in the loop here, which is bound by its count of host instructions.
 */
#include <string.h>

#include "model/pipeline/block.h"

enum { RUNS_BEFORE_SUMMARY = 16, USUAL_LINE_SHIFT = 6, SPARC_LINE_SHIFT = 5 };

#define VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v3", "default")))

/* What stays in registers from one summary to the next. */
struct pace {
    int32_t dispatch, retire;
    uint64_t stamp;
    uint32_t run;
};

PMU_INLINE struct pace get_pace(const struct pmu_progress *now)
{
    return (struct pace){now->flow.dispatch, now->flow.retire, now->stamp, now->run};
}

PMU_INLINE void put_pace(struct pmu_progress *now, const struct pace *pace)
{
    now->flow.dispatch = pace->dispatch;
    now->flow.retire = pace->retire;
    now->stamp = pace->stamp;
    now->run = pace->run;
}

/*
 * The tests for hits also mark what they find as used. If the block must go the long way after all,
 * that marks the same things in the same order.
 */

static __attribute__((noinline)) bool code_hits(struct pmu_pipeline *pipeline,
                                                const struct pmu_block *block)
{
    struct pmu_summary *summary = block->summary;
    struct pmu_side *code = &pipeline->code;
    unsigned index = pmu_tlb_front_index(block->pc);

    if (code->tlb.front[index].page != block->pc >> PMU_FRONT_SHIFT &&
        !pmu_translate_again(pipeline, code, block->pc))
        return false;

    uint64_t line = (block->pc + code->tlb.front[index].offset) >> pipeline->line_shift;
    for (unsigned left = summary->line_count; left--; line++) {
        int way = pmu_l1_find(&code->l1, line);

        if (way == PMU_NO_WAY)
            return false;
        code->l1.stamps[way] = pipeline->now.code_stamp;
    }
    if (memcmp(&summary->page, &code->shown[index], sizeof summary->page) != 0) {
        summary->counts[PMU_SUMMED_FETCHES + summary->page.page_class] = 0;
        summary->page = code->shown[index];
        summary->counts[PMU_SUMMED_FETCHES + summary->page.page_class] = summary->line_count;
    }
    summary->code_version = pipeline->code_version;
    return true;
}

/* Returns the first address that misses, or null. */
PMU_INLINE const uint64_t *data_miss(struct pmu_pipeline *pipeline, struct pace *pace,
                                     unsigned line_shift, const struct pmu_summary_access *access,
                                     const uint64_t *address, const uint64_t *end)
{
    for (; address != end; address++, access++)
        if (!pmu_side_hit(&pipeline->data, line_shift, *address, access->extent, access->slack,
                          ++pace->stamp))
            return address;
    return NULL;
}

/* The loops over lanes must reach the vectoriser whole, so they may not be unrolled. */
PMU_INLINE int32_t apply_rows(int32_t *restrict ready, struct pace *restrict pace,
                              const struct pmu_tile *restrict tile, int inputs, int outputs)
{
    int32_t lanes[PMU_LANES];

#pragma GCC unroll 1
    for (int lane = 0; lane < PMU_LANES; lane++)
        lanes[lane] = pace->dispatch + tile->delays[0][lane];
#pragma GCC unroll 8
    for (int i = 0; i < inputs; i++) {
        int32_t time = ready[tile->inputs[i]];

#pragma GCC unroll 1
        for (int lane = 0; lane < PMU_LANES; lane++)
            lanes[lane] = pmu_later(lanes[lane], time + tile->delays[1 + i][lane]);
    }
#pragma GCC unroll 8
    for (int lane = 0; lane < outputs; lane++)
        ready[tile->outputs[lane]] = lanes[lane];
    pace->dispatch += tile->slots;
    pace->retire = pmu_later(pace->retire + tile->uops, lanes[PMU_LANE_RETIRE]);
    return lanes[PMU_LANE_DONE];
}

/* Returns when the tile's last result is ready. */
PMU_INLINE int32_t apply_tile(int32_t *ready, struct pace *pace, const struct pmu_tile *tile)
{
    return tile->is_narrow ? apply_rows(ready, pace, tile, PMU_TILE_NARROW, PMU_TILE_NARROW)
                           : apply_rows(ready, pace, tile, PMU_TILE_INPUTS, PMU_TILE_OUTPUTS);
}

/* These two return when the block's last result is ready. */

PMU_INLINE int32_t apply_tiles(struct pmu_pipeline *pipeline, struct pace *pace,
                               const struct pmu_summary *summary)
{
    int32_t done = apply_tile(pipeline->now.flow.ready, pace, summary->tiles);

    for (unsigned tile = 1; PMU_UNLIKELY(tile < summary->tile_count); tile++)
        done = apply_tile(pipeline->now.flow.ready, pace, &summary->tiles[tile]);
    return done;
}

/* `steps` are those that summaries have taken and not yet added. */
PMU_INLINE int32_t pass_with_misses(struct pmu_pipeline *pipeline, struct pace *pace,
                                    const uint64_t *record, const uint64_t *missed, uint32_t steps)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t steps_before = now->steps;

    put_pace(now, pace);
    now->steps += steps;
    int32_t done = pmu_block_time(pipeline, record, missed);
    now->steps = steps_before;
    *pace = get_pace(now);
    return done;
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

PMU_INLINE struct pmu_outcome outcome_of(const struct pmu_block *block,
                                         const struct pmu_summary *summary, uint64_t to,
                                         int32_t done, enum pmu_branch_kind kind, bool conditional,
                                         bool traced)
{
    return (struct pmu_outcome){
        .from = summary->after - block->branch_length,
        .to = to,
        .site = summary->site,
        .done = done,
        .kind = kind,
        .length = block->branch_length,
        .conditional = conditional,
        .taken = !conditional | (to != summary->after),
        .to_user = block->user,
        .traced = traced,
    };
}

PMU_INLINE void settle(struct pmu_pipeline *pipeline, struct pace *pace, uint64_t *totals,
                       struct pmu_outcome outcome)
{
    outcome.run = pace->run;
    pace->run = 0;
    pmu_branch_settle(pipeline, outcome, &pace->dispatch, &pace->retire, totals);
}

/* Ends a block that has no branch of the usual kind. */
static void run_on(struct pmu_pipeline *pipeline, const struct pmu_block *block, uint64_t to)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t after = block->pc + block->bytes;

    now->fetch_line = (after - 1) >> pipeline->line_shift;
    now->step.code_shift = block->summary->page.perf_shift;
    if (block->delayed_bytes)
        now->delayed = (struct pmu_delayed){after - block->delayed_bytes, block->delayed_kind,
                                            block->conditional, block->annuls};
    if (now->delayed.kind)
        pmu_delayed_arrive(pipeline, after, to, block->user);
}

/* A summary cannot settle a branch in mid-block, so a slot still to run must be a block alone. */
static bool is_lone_slot(const struct pmu_block *block)
{
    return block->count == 1 && !block->branch && !block->delayed_bytes;
}

static bool hides_slot(const struct pmu_progress *now, const struct pmu_block *block)
{
    return now->delayed.kind && block->pc == now->delayed.from + PMU_SLOT_BYTES &&
           !is_lone_slot(block);
}

/*
 * Does what pmu_delayed_arrive() would after `block`, for the usual shapes of a delayed branch.
 * `*waiting` is the block before, if it ended with an annulling branch whose slot this one is.
 */
PMU_INLINE bool settles_delayed(struct pmu_pipeline *pipeline, struct pace *pace, uint64_t *totals,
                                const struct pmu_block *block, const struct pmu_block *following,
                                const struct pmu_block **waiting, bool traced)
{
    const struct pmu_block *owner = *waiting ? *waiting : block;
    bool falls_through = following->pc == block->summary->after;

    if (!*waiting && block->delayed_bytes != 2 * PMU_SLOT_BYTES) {
        if (!block->annuls)
            return false;
        if (falls_through) {
            *waiting = block;
            return is_lone_slot(following);
        }
    }

    struct pmu_outcome outcome = outcome_of(owner, owner->summary, following->pc, pace->retire,
                                            owner->delayed_kind, owner->conditional, traced);

    outcome.length = 2 * PMU_SLOT_BYTES;
    outcome.taken = owner->annuls ? *waiting != NULL : !owner->conditional | !falls_through;
    /* The front end still had the slot's line, unless the slot begins one. */
    if (*waiting)
        totals[PMU_SIG_FETCHES + block->summary->page.page_class] -=
            (block->pc & PMU_MASK(pipeline->line_shift)) != 0;
    settle(pipeline, pace, totals, outcome);
    pipeline->now.delayed.kind = PMU_BRANCH_NONE;
    *waiting = NULL;
    return true;
}

/* Why the summaries stopped. */
struct stop {
    const uint64_t *record;             /* the first that has not run */
    const struct pmu_block *unfinished; /* the block before it, if run_on() is still to do */
};

PMU_INLINE struct stop run_summaries(struct pmu_pipeline *pipeline, const uint64_t *record,
                                     const uint64_t *end, unsigned line_shift, bool traced,
                                     bool delays)
{
    struct pmu_progress *now = &pipeline->now;
    struct pace pace = get_pace(now);
    uint64_t *totals = pmu_totals(pipeline);
    uint32_t counts[PMU_SUMMED] = {0};
    int32_t limit = quiet_until(pipeline);
    const struct pmu_block *waiting = NULL;
    struct stop stop = {0};

    for (const struct pmu_block *block = pmu_block_of(record), *following;; block = following) {
        const struct pmu_summary *summary = block->summary;
        const uint64_t *next = record + block->words;

        /* The next record tells where the block's branch went. */
        if (PMU_UNLIKELY(!summary) || PMU_UNLIKELY(next == end) ||
            PMU_UNLIKELY(pace.retire + summary->span >= limit) ||
            (PMU_UNLIKELY(summary->code_version != pipeline->code_version) &&
             !code_hits(pipeline, block)))
            break;

        const uint64_t *missed =
            data_miss(pipeline, &pace, line_shift, summary->accesses, record + 1, next);
        int32_t done;
        if (PMU_LIKELY(!missed))
            done = apply_tiles(pipeline, &pace, summary);
        else if (pace.retire + summary->span + (next - missed) * pipeline->costs.longest_wait <
                 limit)
            done = pass_with_misses(pipeline, &pace, record, missed, counts[0]);
        else
            break;

        for (unsigned i = 0; PMU_UNLIKELY(i < summary->signal_count); i++)
            totals[summary->signals[i].signal] += summary->signals[i].count;
        for (int lane = 0; lane < PMU_SUMMED; lane++)
            counts[lane] += summary->counts[lane];

        pace.run += block->count;
        following = pmu_block_of(record = next);
        if (PMU_LIKELY(block->branch == PMU_BRANCH_CONDITIONAL)) {
            settle(pipeline, &pace, totals,
                   outcome_of(block, summary, following->pc, done, PMU_BRANCH_CONDITIONAL, true,
                              traced));
        } else if (block->branch) {
            settle(pipeline, &pace, totals,
                   outcome_of(block, summary, following->pc, done, block->branch,
                              block->conditional, traced));
        } else if (!delays ||
                   !settles_delayed(pipeline, &pace, totals, block, following, &waiting, traced)) {
            stop.unfinished = block;
            break;
        }
    }
    if (waiting)
        stop.unfinished = waiting;
    put_pace(now, &pace);
    now->steps += counts[0];
#pragma GCC unroll 8
    for (int lane = 0; lane < PMU_SUMMED; lane++)
        totals[pmu_summed_signals[lane]] += counts[lane];
    stop.record = record;
    return stop;
}

/* The usual cases get loops with their constants built in. */
VECTOR_CLONES static struct stop run_usual(struct pmu_pipeline *pipeline, const uint64_t *record,
                                           const uint64_t *end)
{
    return run_summaries(pipeline, record, end, USUAL_LINE_SHIFT, false, false);
}

VECTOR_CLONES static struct stop run_sparc(struct pmu_pipeline *pipeline, const uint64_t *record,
                                           const uint64_t *end)
{
    return run_summaries(pipeline, record, end, SPARC_LINE_SHIFT, false, true);
}

VECTOR_CLONES static struct stop run_any(struct pmu_pipeline *pipeline, const uint64_t *record,
                                         const uint64_t *end)
{
    return run_summaries(pipeline, record, end, pipeline->line_shift, pipeline->now.trace_branches,
                         true);
}

/* Runs what summaries can from `*record` on. True if they may get further on another try. */
static bool run_some(struct pmu_pipeline *pipeline, const uint64_t **record, const uint64_t *end)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_block *first = pmu_block_of(*record);

    if (now->branching || now->user != first->user)
        pmu_pipeline_arrive(pipeline, first->pc, first->user);

    unsigned known_shift = now->trace_branches ? 0 : pipeline->line_shift;
    struct stop stop = known_shift == USUAL_LINE_SHIFT   ? run_usual(pipeline, *record, end)
                       : known_shift == SPARC_LINE_SHIFT ? run_sparc(pipeline, *record, end)
                                                         : run_any(pipeline, *record, end);
    if (stop.record != *record) {
        /* A summary counts a fetch of its first line, which the front end may have had. */
        pmu_totals(pipeline)[PMU_SIG_FETCHES + first->summary->page.page_class] -=
            first->pc >> pipeline->line_shift == now->fetch_line;
        now->fetch_line = PMU_NO_LINE;
    }
    *record = stop.record;
    if (stop.unfinished)
        run_on(pipeline, stop.unfinished, pmu_block_of(stop.record)->pc);
    return stop.unfinished;
}

void pmu_pipeline_run(struct pmu_pipeline *pipeline, const uint64_t *log, size_t words)
{
    for (const uint64_t *record = log, *end = log + words; record < end;) {
        struct pmu_block *block = pmu_block_of(record);

        if (block->summary && record + block->words < end && !hides_slot(&pipeline->now, block) &&
            run_some(pipeline, &record, end))
            continue;
        block = pmu_block_of(record);
        pmu_pipeline_run_part(pipeline, record, block->count);
        if (block->runs < RUNS_BEFORE_SUMMARY && ++block->runs == RUNS_BEFORE_SUMMARY)
            pmu_block_summarize(block, pipeline);
        record += block->words;
    }
}
