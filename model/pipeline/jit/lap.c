/* A lap is one stretch of compiled code. This sets its limits, and does what it leaves undone. */
#include "model/pipeline/jit.h"

/* Code that meets fewer demands is outdated, which each block finds on its next way in. */
static void note_demands(struct pmu_pipeline *pipeline)
{
    const struct pmu_progress *now = &pipeline->now;
    uint8_t demands = pipeline->demands | (now->watch_slot != UINT64_MAX ? PMU_DEMAND_TIME : 0) |
                      (now->trace_branches ? PMU_DEMAND_TRAIL : 0);

    pipeline->code_version += demands != pipeline->demands;
    pipeline->demands = demands;
}

/* Sets the limits of a lap, so that it ends before the next look and within the epoch. */
static void plan_lap(struct pmu_pipeline *pipeline, const uint64_t *end)
{
    const struct pmu_progress *now = &pipeline->now;
    uint64_t steps = pmu_min(now->watch_step - pmu_min(now->watch_step, now->steps),
                             now->trace_branches ? PMU_TRAIL / 2 : PMU_LONGEST_LAP);
    uint64_t slots = now->watch_slot - pmu_min(now->watch_slot, now->epoch);

    note_demands(pipeline);
    pmu_window_rewind(pipeline);
    /* Code that does not watch the time is kept within the epoch by its steps. */
    uint64_t room = pmu_later(PMU_EPOCH_SLOTS - 1 - now->flow.retire, 0);
    if (!(pipeline->demands & PMU_DEMAND_TIME) && steps * pipeline->costs.longest_step > room)
        steps = room / pipeline->costs.longest_step;
    pipeline->lap = (struct pmu_lap){
        .end = end,
        .step_limit = now->steps + steps,
        .steps_left = (int32_t)steps,
        .time_limit = (int32_t)pmu_min(slots, PMU_EPOCH_SLOTS),
    };
}

/* Ends a block that settles no branch by itself. */
static void run_on(struct pmu_pipeline *pipeline, const struct pmu_block *block, uint64_t to)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t after = pmu_block_after(block);

    now->run += block->count;
    now->fetch_line = (after - 1) >> pipeline->line_shift;
    now->step.code_shift = block->perf_shift;
    if (block->delayed_bytes)
        now->delayed = (struct pmu_delayed){after - block->delayed_bytes, block->delayed_kind,
                                            block->conditional, block->annuls};
    if (now->delayed.kind)
        pmu_delayed_arrive(pipeline, after, to, block->user);
}

/* Whether the blocks since the last branch make a difference to this one. If so it runs alone. */
static bool ends_long_run(const struct pmu_progress *now, const struct pmu_block *block)
{
    return now->run && !block->is_straight &&
           now->run + block->count + block->annuls >= PMU_LONG_RUN;
}

/* Compiled code takes a branch's run to be its own block. This adds the turns for the rest. */
static void lengthen_run(struct pmu_pipeline *pipeline, const struct pmu_block *block)
{
    struct pmu_progress *now = &pipeline->now;
    int32_t retire = now->branch_retires[now->window_start - 1 + pipeline->window_branches];
    unsigned turns = pmu_window_turns(now->run + block->count) - pmu_window_turns(block->count);

    if (turns)
        pmu_window_turn(pipeline, retire, turns);
}

/* Accounts for the whole blocks of a lap, from `record` up to `next`. */
static void end_lap(struct pmu_pipeline *pipeline, const uint64_t *record, const uint64_t *next)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_block *first = pmu_block_of(record), *unfinished = pipeline->lap.unfinished;

    /* The code counts a fetch of its first line, which the front end may have had. */
    pipeline->totals[PMU_SIG_FETCHES + first->page_class] -=
        first->pc >> pipeline->line_shift == now->fetch_line;
    now->fetch_line = PMU_NO_LINE;
    if (!first->is_straight && (unfinished != first || next != record + first->words)) {
        if (ends_long_run(now, first))
            lengthen_run(pipeline, first);
        now->run = 0;
    }
    now->run += pipeline->lap.run;
    if (unfinished)
        run_on(pipeline, unfinished, pmu_block_of(next)->pc);
}

/* The block's code has counted all of it but its steps, and timed all but `left` instructions. */
static void finish_broken(struct pmu_pipeline *pipeline, const uint64_t *record, unsigned left)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_block *block = pmu_block_of(record);
    const struct pmu_insn *insn = pmu_block_first(block);
    uint64_t *totals = pipeline->totals;
    uint64_t *fetches = &totals[PMU_SIG_FETCHES + block->page_class];
    uint64_t first_line = block->pc >> pipeline->line_shift, pc = block->pc;
    unsigned done = block->count - left;

    totals[PMU_SIG_INSTRUCTIONS] += block->count;
    totals[PMU_SIG_UOPS] += block->count;
    for (unsigned n = 0; n < block->count; n++, insn = pmu_insn_next(insn)) {
        if (n >= done) {
            pmu_count_insn(totals, insn, -1);
            continue;
        }
        if (insn->flags & PMU_INSN_DELAYED)
            now->delayed = pmu_delayed_of(pc, insn);
        pc += insn->length;
    }
    *fetches -= pmu_block_fetches(block, pipeline);
    if (pc != block->pc) {
        *fetches -= first_line == now->fetch_line;
        now->fetch_line = (pc - 1) >> pipeline->line_shift;
        *fetches += now->fetch_line - first_line + 1;
        now->step.code_shift = block->perf_shift;
    }
    now->steps += done;
    now->run += done;
    pmu_block_retire(pipeline, record, done, block->count);
}

const uint64_t *pmu_jit_run(struct pmu_pipeline *pipeline, const uint64_t *record,
                            const uint64_t *end)
{
    struct pmu_progress *now = &pipeline->now;
    struct pmu_lap *lap = &pipeline->lap;
    const struct pmu_block *first = pmu_block_of(record);
    uint64_t *totals = pipeline->totals, steps = now->steps;

    plan_lap(pipeline, ends_long_run(now, first) ? record + first->words + 1 : end);

    const uint64_t *next = first->arena->enter(pipeline, record);
    now->steps = lap->step_limit - lap->steps_left;
    totals[PMU_SIG_INSTRUCTIONS] += now->steps - steps;
    totals[PMU_SIG_UOPS] += now->steps - steps;
    if (next != record)
        end_lap(pipeline, record, next);
    if (!lap->broken_off)
        return next;
    finish_broken(pipeline, next, lap->broken_off);
    return next + pmu_block_of(next)->words;
}
