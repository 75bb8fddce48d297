/* Runs a chain of compiled blocks: sets its limits, then does the bookkeeping that they skip. */
#include "model/pipeline/jit/following.h"

/* With no shortcuts every block goes through pmu_jit_fetch(), which finds missing features. */
static void update_features(struct pmu_pipeline *pipeline)
{
    const struct pmu_progress *now = &pipeline->now;
    /* No chain leaves its epoch, so a later deadline, such as a counter's wrap, needs no check. */
    bool is_near = now->deadline_time < now->epoch + PMU_EPOCH_LENGTH ||
                   now->deadline.misses < now->miss_count + PMU_LONGEST_CHAIN * PMU_MOST_MISSES;
    uint8_t features = pipeline->shared->features |=
        (is_near ? PMU_JIT_BAILS_OUT : 0) | (now->trace_branches ? PMU_JIT_TRACES : 0) |
        (now->watched ? PMU_JIT_COUNTS_HITS : 0) |
        (now->deadline.shows_steps ? PMU_JIT_SHOWS_STEPS : 0);

    if (pipeline->variant == pmu_variant_of(pipeline->kind, features))
        return;
    pipeline->variant = pmu_variant_of(pipeline->kind, features);
    pmu_l1_close_all(&pipeline->code.l1);
}

/* Sets the limits of a chain, so that it ends before the deadline and within the epoch. */
static void plan_chain(struct pmu_pipeline *pipeline, const uint64_t *record, const uint64_t *end)
{
    const struct pmu_progress *now = &pipeline->now;
    uint64_t steps = pmu_min(now->deadline.step - pmu_min(now->deadline.step, now->steps),
                             now->trace_branches ? PMU_BRANCH_BUFFER / 2 : PMU_LONGEST_CHAIN);
    uint64_t time = now->deadline_time - pmu_min(now->deadline_time, now->epoch);

    update_features(pipeline);
    pmu_window_rewind(pipeline);
    if (pipeline->variant & PMU_JIT_SHOWS_STEPS)
        steps = pmu_min(steps, PMU_SHOWN_STEPS);
    /* Each access takes a word of the log. */
    if (now->looks_closely)
        end = record + pmu_min(end - record, pmu_accesses_left(now));
    /* If the code does not check the time, a limit on its steps must keep it within the epoch. */
    uint64_t room = pmu_later(PMU_EPOCH_LENGTH - 1 - now->flow.retire, 0);
    if (!(pipeline->variant & PMU_JIT_BAILS_OUT) && steps * pipeline->costs.longest_step > room)
        steps = room / pipeline->costs.longest_step;
    pipeline->chain = (struct pmu_chain){
        .end = end,
        .step_limit = now->steps + steps,
        .steps_left = (int32_t)steps,
        .steps = (int32_t)steps,
        .time_limit = (int32_t)pmu_min(time, PMU_EPOCH_LENGTH),
    };
}

/* Updates the front end's state after a block that resolved no branch. `to` is the next address. */
static void end_unfinished(struct pmu_pipeline *pipeline, const struct pmu_block *block,
                           uint64_t to)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t after = pmu_block_after(block);

    now->since_branch += block->count;
    now->fetch_line = (after - 1) >> pipeline->line_shift;
    now->step.code_shift = pmu_code_page(pipeline, block)->perf_shift;
    if (block->delayed_bytes)
        now->delayed = (struct pmu_delayed){after - block->delayed_bytes, block->delayed_kind,
                                            block->conditional, block->annuls};
    if (now->delayed.kind)
        pmu_delayed_arrive(pipeline, after, to, block->user);
}

/* Whether earlier blocks may add to the weight of this one's branch. If so it runs alone. */
static bool ends_long_run(const struct pmu_progress *now, const struct pmu_block *block)
{
    return now->since_branch && !block->is_straight &&
           now->since_branch + block->count + block->annuls >= PMU_LONG_RUN;
}

/* Compiled code weighs a branch by its own block only. This adds the weight of the earlier ones. */
static void lengthen_run(struct pmu_pipeline *pipeline, const struct pmu_block *block)
{
    struct pmu_progress *now = &pipeline->now;
    int32_t retire = now->branch_retires[now->window_start - 1 + pipeline->window_branches];
    unsigned weight =
        pmu_window_weight(now->since_branch + block->count) - pmu_window_weight(block->count);

    if (weight)
        pmu_window_push(pipeline, retire, weight);
}

/* Accounts for the blocks that a chain completed, from `record` to just before `next`. */
static void end_chain(struct pmu_pipeline *pipeline, const uint64_t *record, const uint64_t *next)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_block *first = pmu_block_of(record), *unfinished = pipeline->chain.unfinished;

    /* The code always counts a lookup of its first line, even if the front end held that line. */
    pipeline->totals[PMU_SIG_FETCHES + first->page_class] -=
        first->pc >> pipeline->line_shift == now->fetch_line;
    now->fetch_line = PMU_NO_LINE;
    if (!first->is_straight && (unfinished != first || next != record + first->words)) {
        if (ends_long_run(now, first) && !pipeline->exact_only)
            lengthen_run(pipeline, first);
        now->since_branch = 0;
    }
    now->since_branch += pipeline->chain.since_branch;
    if (unfinished)
        end_unfinished(pipeline, unfinished, pmu_block_of(next)->pc);
}

/* Reports the steps that the chain has ended, down to the one after which `left` were left. */
static void show_steps(struct pmu_pipeline *pipeline, int32_t left, int32_t planned)
{
    if (pipeline->now.deadline.shows_steps && left < planned)
        pipeline->observer.steps(pipeline->observer.context,
                                 &(struct pmu_steps){planned - left, &pipeline->step_counts[left],
                                                     &pipeline->step_times[left],
                                                     pipeline->costs.per_cycle});
}

/*
 * After a bailout. The prologue counted the whole block, so this takes back the counts of the
 * `left` instructions that were not timed, and interprets those.
 */
static void finish_bailout(struct pmu_pipeline *pipeline, const uint64_t *record, unsigned left)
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
            pmu_count_insn(totals, &pipeline->costs, insn, -1);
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
        now->step.code_shift = pmu_code_page(pipeline, block)->perf_shift;
    }
    now->steps += done;
    now->since_branch += done;
    if (PMU_UNLIKELY(pipeline->follower))
        pmu_end_followed_chain(pipeline, pc);
    pmu_block_retire(pipeline, record, done, block->count);
}

const uint64_t *pmu_jit_run(struct pmu_pipeline *pipeline, const uint64_t *record,
                            const uint64_t *end)
{
    struct pmu_progress *now = &pipeline->now;
    struct pmu_chain *chain = &pipeline->chain;
    const struct pmu_block *first = pmu_block_of(record);
    uint64_t *totals = pipeline->totals;

    plan_chain(pipeline, record, ends_long_run(now, first) ? record + first->words + 1 : end);
    if (PMU_UNLIKELY(pipeline->follower))
        pmu_follow_chain(pipeline, first);

    const uint64_t *next = first->arena->enter(pipeline, record);
    now->steps = chain->step_limit - chain->steps_left;
    totals[PMU_SIG_INSTRUCTIONS] += chain->steps - chain->steps_left;
    totals[PMU_SIG_UOPS] += chain->steps - chain->steps_left;
    if (PMU_UNLIKELY(now->looks_closely))
        show_steps(pipeline,
                   chain->steps_left -
                       (chain->bailout_left ? pmu_block_of(next)->count - chain->bailout_left : 0),
                   chain->steps);
    chain->steps = chain->steps_left;
    if (PMU_UNLIKELY(pipeline->follower) && next != record && !chain->bailout_left)
        pmu_end_followed_chain(pipeline, pmu_block_of(next)->pc);
    if (next != record)
        end_chain(pipeline, record, next);
    if (!chain->bailout_left)
        return next;
    finish_bailout(pipeline, next, chain->bailout_left);
    return next + pmu_block_of(next)->words;
}
