/* The interpreter retires one step at a time. It defines the model: the JIT must match it. */
#include "model/pipeline/access.h"
#include "model/pipeline/block.h"
#include "model/pipeline/feed.h"

enum { STRING_UOPS = 16, STRING_UOPS_PER_LINE = 4 };

static void move_back(int32_t *time, int32_t by)
{
    *time = pmu_later(*time, by) - by;
}

/* Keeps times within 32 bits. Times before the new epoch become 0, as they can delay nothing. */
static __attribute__((noinline)) void move_epoch(struct pmu_pipeline *pipeline)
{
    struct pmu_progress *now = &pipeline->now;
    int32_t by = now->flow.retire - PMU_EPOCH_LENGTH / 2;

    by -= by % pipeline->costs.cycle;
    now->epoch += by;
    move_back(&now->flow.dispatch, by);
    move_back(&now->flow.retire, by);
    move_back(&now->miss_floor, by);
    move_back(&now->outer_free, by);
    move_back(&now->redirected, by);
    move_back(&now->waited_until, by);
    move_back(&now->flew_until, by);
    for (int i = 1; i < PMU_RESOURCES; i++)
        move_back(&now->flow.ready[i], by);
    for (unsigned i = 0; i < pipeline->window_branches; i++)
        move_back(&now->branch_retires[now->window_start + i], by);
    for (int i = 0; i < PMU_FILL_SETS; i++)
        move_back(&now->sets_free[i], by);
    for (int i = 0; i < PMU_STORED_WORDS; i++)
        move_back(&now->stored[i], by);
    for (int i = 0; i < PMU_MISS_RING; i++)
        move_back(&now->misses[i].done, by);
}

/* With `exact_only`, this is all that takes time. */
static inline void pass_steps(struct pmu_pipeline *pipeline, int32_t count)
{
    struct pmu_flow *flow = &pipeline->now.flow;

    if (pipeline->exact_only)
        flow->dispatch = flow->retire += count * pipeline->costs.cycle;
}

/* With no TLBs, the pages of a step are looked up only if it reaches a deadline. */
static void describe_pages(struct pmu_pipeline *pipeline)
{
    struct pmu_retired *step = &pipeline->now.step;

    step->code_shift = pmu_pages_get(&pipeline->pages, step->pc)->perf_shift;
    for (unsigned i = 0; i < step->access_count; i++) {
        struct pmu_retired_access *access = &step->accesses[i];
        const struct pmu_translation *page = pmu_pages_get(&pipeline->pages, access->va);

        access->pa = page->pa + (access->va - page->va);
        access->page_shift = page->perf_shift;
    }
}

static __attribute__((noinline)) void check_deadline(struct pmu_pipeline *pipeline)
{
    struct pmu_progress *now = &pipeline->now;

    if (now->deadline.shows_steps)
        pipeline->observer.steps(pipeline->observer.context, NULL);
    if (now->steps < now->deadline.step && pmu_time_now(pipeline) < now->deadline_time &&
        now->miss_count < now->deadline.misses && pmu_accesses_left(now))
        return;
    pmu_pipeline_set_deadline(pipeline, &PMU_NO_DEADLINE);
    pmu_flush_branches(pipeline);
    if (pipeline->exact_only)
        describe_pages(pipeline);
    pipeline->observer.on_deadline(pipeline->observer.context, &now->step);
}

static inline void end_steps(struct pmu_pipeline *pipeline, uint64_t count)
{
    struct pmu_progress *now = &pipeline->now;

    now->steps += count;
    if (PMU_UNLIKELY(now->flow.retire >= PMU_EPOCH_LENGTH))
        move_epoch(pipeline);
    if (PMU_UNLIKELY(now->steps >= now->deadline.step ||
                     pmu_time_now(pipeline) >= now->deadline_time || now->looks_closely))
        check_deadline(pipeline);
}

static __attribute__((noinline)) void find_quiet_steps(struct pmu_pipeline *pipeline)
{
    const struct pmu_progress *now = &pipeline->now;
    uint64_t limit = pmu_min(now->deadline_time, now->epoch + PMU_EPOCH_LENGTH);
    uint32_t room = limit - pmu_min(limit, pmu_time_now(pipeline));

    if (!now->looks_closely && !now->watched && !pipeline->exact_only && !pipeline->follower)
        pipeline->quiet_until =
            pmu_min(now->deadline.step, now->steps + room / pipeline->costs.longest_step);
}

uint64_t pmu_quiet_steps(struct pmu_pipeline *pipeline)
{
    find_quiet_steps(pipeline);
    /* A branch that has yet to be resolved will take one. */
    return pipeline->quiet_until - pmu_min(pipeline->quiet_until, pipeline->now.steps + 1);
}

static inline bool are_quiet(struct pmu_pipeline *pipeline, unsigned steps)
{
    if (PMU_UNLIKELY(pipeline->now.steps + steps >= pipeline->quiet_until))
        find_quiet_steps(pipeline);
    return pipeline->now.steps + steps < pipeline->quiet_until;
}

/* Starts to describe a step in `now.step`, and returns its pmu_ceiling(). */
static int32_t begin_step(struct pmu_pipeline *pipeline, uint64_t pc, enum pmu_branch_kind branch)
{
    struct pmu_retired *step = &pipeline->now.step;

    pipeline->access_pc = step->pc = pc;
    step->user = pipeline->now.user;
    step->branch = branch;
    step->taken = step->mispredicted = step->in_delay_slot = step->locked = step->microcoded =
        false;
    step->target = step->since_dispatch = step->since_done = 0;
    step->access_count = 0;
    pass_steps(pipeline, 1);
    return pmu_ceiling(pipeline);
}

static void change_level(struct pmu_pipeline *pipeline, bool user)
{
    struct pmu_progress *now = &pipeline->now;

    if (user == now->user)
        return;
    pmu_flush_branches(pipeline);
    pmu_end_level(pipeline);
    now->user = user;
    pipeline->totals = now->totals[user];
    pipeline->totals[PMU_SIG_KERNEL_ENTRIES] += !user;
}

void pmu_pipeline_skip(struct pmu_pipeline *pipeline, uint64_t steps)
{
    pmu_catch_up(pipeline);
    pipeline->now.epoch += steps * pipeline->costs.cycle;
    end_steps(pipeline, steps);
}

void pmu_pipeline_drain(struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);

    struct pmu_flow *flow = &pipeline->now.flow;
    int32_t cycle = pipeline->costs.cycle;

    flow->retire = pmu_later(flow->retire, flow->dispatch);
    flow->retire += (cycle - flow->retire % cycle) % cycle;
    pipeline->now.redirected = flow->dispatch = flow->retire;
    if (pipeline->now.watched)
        pmu_settle_slots(pipeline);
}

PMU_INLINE void retire_branch(struct pmu_pipeline *pipeline, struct pmu_outcome branch)
{
    struct pmu_progress *now = &pipeline->now;
    int32_t retire = now->flow.retire;
    unsigned weight = pmu_window_weight(now->since_branch);
    int32_t bubble = pmu_bubble(&pipeline->costs, branch.kind, branch.taken);

    /* A full window hides the bubble. */
    now->flow.dispatch += bubble;
    pipeline->totals[PMU_BANDWIDTH_SLOTS] += pmu_window_push(pipeline, retire, 1) ? bubble : 0;
    now->since_branch = 0;
    now->fetch_line = PMU_NO_LINE;
    now->step.branch = branch.kind;
    now->step.taken = branch.taken;
    now->step.target = branch.to;
    if (branch.kind >= PMU_BRANCH_FAR)
        pmu_flush_branches(pipeline);
    now->step.mispredicted = pmu_predict_branch(pipeline, branch);
    pmu_resolve_branch(pipeline, branch, now->step.mispredicted);
    if (weight > 1)
        pmu_window_push(pipeline, retire, weight - 1);
    if (branch.kind >= PMU_BRANCH_FAR || !pipeline->buffers_branches)
        pmu_flush_branches(pipeline);
    if (PMU_UNLIKELY(pipeline->follower) && pmu_is_call_or_return(branch.kind))
        pmu_follow_transfer(pipeline, branch.kind, branch.from + branch.length, branch.to);
}

void pmu_delayed_arrive(struct pmu_pipeline *pipeline, uint64_t after, uint64_t pc, bool user)
{
    struct pmu_progress *now = &pipeline->now;
    struct pmu_delayed delayed = now->delayed;
    bool delay_slot_ran = after == delayed.from + 2 * PMU_DELAY_BYTES;
    bool annulled = after == delayed.from + PMU_DELAY_BYTES && pc != after && delayed.annuls;

    if (!delay_slot_ran && !annulled)
        return;
    now->delayed.kind = PMU_BRANCH_NONE;
    now->step.in_delay_slot = delay_slot_ran;
    retire_branch(pipeline, (struct pmu_outcome){
                                .from = delayed.from,
                                .to = pc,
                                .done = now->flow.retire,
                                .kind = delayed.kind,
                                .length = 2 * PMU_DELAY_BYTES,
                                .conditional = delayed.conditional,
                                .taken = delay_slot_ran &&
                                         (!delayed.conditional || delayed.annuls || pc != after),
                                .to_user = user,
                            });
}

void pmu_pipeline_resolve(struct pmu_pipeline *pipeline, uint64_t pc, bool user, bool taken)
{
    pmu_catch_up(pipeline);

    struct pmu_progress *now = &pipeline->now;
    bool branching = now->branching;

    now->branching = false;
    if (branching && !now->branch_length)
        pmu_delayed_arrive(pipeline, now->pc, pc, user);
    else if (branching)
        retire_branch(pipeline, (struct pmu_outcome){
                                    .from = now->step.pc,
                                    .to = pc,
                                    .done = now->branch_done,
                                    .kind = now->step.branch,
                                    .length = now->branch_length,
                                    .conditional = now->conditional,
                                    .taken = taken,
                                    .to_user = user,
                                });
    now->pc = pc;
    if (user != now->user)
        change_level(pipeline, user);
    if (branching)
        end_steps(pipeline, 1);
}

void pmu_pipeline_arrive(struct pmu_pipeline *pipeline, uint64_t pc, bool user)
{
    pmu_catch_up(pipeline);
    pmu_pipeline_resolve(pipeline, pc, user, !pipeline->now.conditional || pc != pipeline->now.pc);
}

/* As pmu_access(), but with a hit by shortcut handled inline. */
PMU_INLINE int32_t access_data(struct pmu_pipeline *pipeline, const struct pmu_access *access,
                               uint8_t lock, uint64_t va, int32_t ceiling,
                               struct pmu_retired_access *record, bool quiet)
{
    if (!quiet && pipeline->exact_only) {
        *record = (struct pmu_retired_access){.va = va, .size = access->size, .kind = access->kind};
        if (pmu_access_splits(va, access->size, PMU_BIT(pipeline->line_shift)))
            pmu_count_split(pipeline, access->kind, va, va + access->size - 1);
        return 0;
    }

    int32_t start = pmu_flow_address(&pipeline->now.flow, access, lock);
    const struct pmu_shortcut *shortcut =
        pmu_access_is_plain(pipeline, access) ? pmu_data_hit(pipeline, access, va) : NULL;

    if (!shortcut)
        return pmu_access(pipeline, access, va, start, ceiling, record);
    if (quiet)
        return start + pmu_hit_latency(&pipeline->costs, access->kind);

    const struct pmu_tlb_entry *page = &pipeline->data.tlb.entries[shortcut->tlb_entry];
    *record = (struct pmu_retired_access){
        .va = va,
        .pa = va + page->offset,
        .size = access->size,
        .latency = pipeline->geometry->l1d.latency,
        .kind = access->kind,
        .page_shift = page->perf_shift,
    };
    return start + pmu_hit_latency(&pipeline->costs, access->kind);
}

static inline void note_fusion(struct pmu_retired *step, uint64_t pc, const struct pmu_insn *insn)
{
    if (insn->flags & PMU_INSN_FUSES)
        step->fused_branch = pc + insn->length;
    else if (step->fused_branch != pc)
        step->fused_branch = 0;
}

/* Takes an instruction from fetch to retirement. Returns when its result was ready. */
PMU_INLINE int32_t execute(struct pmu_pipeline *pipeline, uint64_t pc, const struct pmu_insn *insn,
                           const uint64_t *addresses, int32_t ceiling, bool quiet)
{
    struct pmu_progress *now = &pipeline->now;
    struct pmu_retired *step = &now->step;

    if (insn->flags & PMU_INSN_FENCE)
        pmu_pipeline_drain(pipeline);
    if ((pc ^ (pc + insn->length - 1)) >> pipeline->line_shift ||
        (pc >> pipeline->line_shift != now->fetch_line && !(quiet && pmu_code_hit(pipeline, pc))))
        pmu_fetch(pipeline, pc, insn->length, ceiling);

    int32_t dispatched = now->flow.dispatch, start = dispatched;
    for (unsigned i = 0; i < insn->access_count; i++)
        start = pmu_later(start, access_data(pipeline, &insn->accesses[i], pmu_lock_of(insn),
                                             addresses[i], ceiling, &step->accesses[i], quiet));

    int32_t *stored =
        pmu_insn_forwards(insn) ? &now->stored[(uint16_t)addresses[0] / PMU_WORD] : NULL;
    if (stored && pmu_access_reads(insn->accesses[0].kind))
        start = pmu_later(start, *stored + pmu_forward_latency(&pipeline->costs, insn));
    if (!quiet && now->watched && pmu_is_lone_load(insn))
        pmu_count_hit_wait(pipeline, start);

    int32_t done = pmu_flow_execute(&now->flow, &pipeline->costs, insn, start);
    if (stored && pmu_access_writes(insn->accesses[0].kind))
        *stored = done;
    pmu_count_insn(pipeline->totals, &pipeline->costs, insn, 1);
    if (PMU_UNLIKELY(now->decoding) && insn->unit < PMU_UNIT_MICROCODE)
        pmu_decode(pipeline, pmu_insn_uops(insn));
    if (insn->flags & PMU_INSN_FENCE)
        pmu_pipeline_drain(pipeline);
    if (!quiet) {
        step->since_dispatch = pmu_cycles_in(&pipeline->costs, now->flow.retire - dispatched);
        step->since_done = pmu_cycles_in(&pipeline->costs, now->flow.retire - done);
    }
    return done;
}

/* A `quiet` step is not described, beyond what its branch and later steps need. */
PMU_INLINE void retire(struct pmu_pipeline *pipeline, uint64_t pc, const struct pmu_insn *insn,
                       const uint64_t *addresses, bool quiet)
{
    struct pmu_progress *now = &pipeline->now;
    struct pmu_retired *step = &now->step;
    int32_t ceiling = quiet ? pmu_ceiling(pipeline) : begin_step(pipeline, pc, insn->branch);
    int32_t done = 0;

    pipeline->access_pc = pc;
    if (!quiet && pipeline->exact_only) {
        for (unsigned i = 0; i < insn->access_count; i++)
            access_data(pipeline, &insn->accesses[i], 0, addresses[i], 0, &step->accesses[i],
                        false);
        pmu_count_insn(pipeline->totals, &pipeline->costs, insn, 1);
    } else {
        done = execute(pipeline, pc, insn, addresses, ceiling, quiet);
    }
    if (!quiet) {
        step->access_count = insn->access_count;
        step->locked = insn->flags & PMU_INSN_LOCKED;
        step->microcoded = insn->unit >= PMU_UNIT_MICROCODE;
    }
    note_fusion(step, pc, insn);
    now->pc = pc + insn->length;
    now->since_branch++;
    if (insn->flags & PMU_INSN_DELAYED)
        now->delayed = pmu_delayed_of(pc, insn);
    if (now->delayed.kind && pc - now->delayed.from <= PMU_DELAY_BYTES &&
        (!insn->branch || insn->flags & PMU_INSN_DELAYED)) {
        step->branch = PMU_BRANCH_NONE;
        now->branching = true;
        now->branch_length = 0;
    } else if (insn->branch) {
        step->pc = pc;
        step->branch = insn->branch;
        now->branching = true;
        now->conditional = pmu_insn_conditional(insn);
        now->branch_length = insn->length;
        now->branch_done = done;
    } else if (quiet) {
        now->steps++;
    } else {
        end_steps(pipeline, 1);
    }
}

static __attribute__((noinline)) void retire_described(struct pmu_pipeline *pipeline, uint64_t pc,
                                                       const struct pmu_insn *insn,
                                                       const uint64_t *addresses)
{
    retire(pipeline, pc, insn, addresses, false);
}

/* Tells any follower that the instruction at `pc` is next. */
static void follow(struct pmu_pipeline *pipeline, uint64_t pc)
{
    const struct pmu_follower *follower = pipeline->follower;

    if (PMU_UNLIKELY(follower))
        pmu_follow_to(pipeline, follower->locate(follower->context, pc), pc);
}

PMU_VECTOR_CLONES void pmu_interpret(struct pmu_pipeline *pipeline, uint64_t pc, bool user,
                                     const struct pmu_insn *insn, const uint64_t *addresses)
{
    if (pipeline->now.branching || user != pipeline->now.user)
        pmu_pipeline_arrive(pipeline, pc, user);
    if (are_quiet(pipeline, 1)) {
        retire(pipeline, pc, insn, addresses, true);
    } else {
        follow(pipeline, pc);
        retire_described(pipeline, pc, insn, addresses);
    }
}

PMU_VECTOR_CLONES void pmu_block_retire(struct pmu_pipeline *pipeline, const uint64_t *record,
                                        unsigned first, unsigned end)
{
    struct pmu_block *block = pmu_block_of(record++);
    const struct pmu_insn *insn = pmu_block_first(block);
    const struct pmu_follower *follower = pipeline->follower;
    uint64_t pc = block->pc;

    if (PMU_UNLIKELY(follower) && !block->locations)
        pmu_block_locate(block, follower);
    for (unsigned n = 0; n < end; n++, insn = pmu_insn_next(insn)) {
        if (pipeline->now.branching || block->user != pipeline->now.user)
            pmu_pipeline_arrive(pipeline, pc, block->user);
        if (n >= first && are_quiet(pipeline, 1)) {
            retire(pipeline, pc, insn, record, true);
        } else {
            if (follower && block->locations)
                pmu_follow_to(pipeline, block->locations[n], pc);
            if (n >= first)
                retire_described(pipeline, pc, insn, record);
            else
                note_fusion(&pipeline->now.step, pc, insn);
        }
        pc += insn->length;
        record += insn->access_count;
    }
}

void pmu_pipeline_run_part(struct pmu_pipeline *pipeline, const uint64_t *record, unsigned count)
{
    pmu_catch_up(pipeline);
    pmu_block_retire(pipeline, record, 0, count);
}

static void pass_uops(struct pmu_pipeline *pipeline, unsigned uops, int32_t start)
{
    if (!pipeline->exact_only)
        pmu_flow_execute(&pipeline->now.flow, &pipeline->costs, &(struct pmu_insn){.uops = uops},
                         start);
    pipeline->totals[PMU_SIG_UOPS] += uops;
}

static void pass_microcode(struct pmu_pipeline *pipeline, unsigned uops, int32_t start)
{
    pass_uops(pipeline, uops, start);
    pipeline->totals[PMU_SIG_MICROCODE_UOPS] += uops;
}

void pmu_pipeline_access(struct pmu_pipeline *pipeline, enum pmu_access_kind kind, uint64_t va,
                         uint16_t size)
{
    pmu_catch_up(pipeline);

    const struct pmu_access access = {.kind = kind, .size = size};
    int32_t ceiling = pmu_ceiling(pipeline);
    struct pmu_retired_access record;

    pipeline->access_pc = pipeline->quiet_until = 0;
    pmu_count_accesses(pipeline->totals, kind, 1);
    pass_uops(pipeline, 1, access_data(pipeline, &access, 0, va, ceiling, &record, false));
    end_steps(pipeline, 0);
}

static void leave_string(struct pmu_progress *now)
{
    now->string_lines[0] = now->string_lines[1] = PMU_NO_LINE;
}

/*
 * Microcode moves a line at a time, so only an element that enters a new line costs anything.
 * Handles the elements from `done` up to the next line or deadline, and returns how many.
 */
static uint64_t string_elements(struct pmu_pipeline *pipeline, const struct pmu_string *string,
                                uint64_t done, int32_t ceiling)
{
    struct pmu_progress *now = &pipeline->now;
    unsigned size = __builtin_abs(string->stride), shift = pipeline->line_shift;
    uint64_t count = string->count - done - string->last; /* the last is handled alone */
    int32_t start = now->flow.dispatch;
    bool entered = false;

    for (unsigned i = 0; i < string->access_count; i++) {
        uint64_t va = string->addresses[i] + done * string->stride;
        uint64_t edge = string->stride > 0 ? va + size - 1 : va;
        uint64_t room = (string->stride > 0 ? ~edge : edge) & PMU_MASK(shift);

        if (edge >> shift != now->string_lines[i]) {
            struct pmu_access access = {.kind = string->kinds[i], .size = size};

            now->string_lines[i] = edge >> shift;
            start = pmu_later(start, access_data(pipeline, &access, 0, va, ceiling,
                                                 &now->step.accesses[i], false));
            entered = true;
        }
        count = pmu_min(count, room / size + 1);
    }
    if (entered)
        pass_microcode(pipeline, STRING_UOPS_PER_LINE, start);
    if (pmu_time_now(pipeline) >= now->deadline_time || now->steps >= now->deadline.step ||
        now->miss_count >= now->deadline.misses || now->deadline.shows_steps)
        return 1;
    count = pmu_min(count, pmu_accesses_left(now) / 2);
    return pmu_max(pmu_min(count, now->deadline.step - now->steps), 1);
}

/* Makes `step` describe element `n`. Unless that was the first in its line, it hit in L1. */
static void record_element(struct pmu_pipeline *pipeline, const struct pmu_string *string,
                           uint64_t n)
{
    struct pmu_retired *step = &pipeline->now.step;

    step->access_count = string->access_count;
    for (unsigned i = 0; i < string->access_count; i++) {
        struct pmu_retired_access *access = &step->accesses[i];
        uint64_t va = string->addresses[i] + n * string->stride;

        if (va != access->va) {
            access->pa += va - access->va;
            access->va = va;
            access->source = PMU_SOURCE_L1;
            access->tlb_miss = access->walked = false;
            access->walk_latency = 0;
            access->latency = pipeline->geometry->l1d.latency;
        }
    }
}

void pmu_pipeline_string(struct pmu_pipeline *pipeline, const struct pmu_string *string)
{
    pmu_catch_up(pipeline);

    struct pmu_progress *now = &pipeline->now;
    uint64_t done = 0;

    pmu_pipeline_arrive(pipeline, string->pc, string->user);
    follow(pipeline, string->pc);
    do {
        int32_t ceiling = begin_step(pipeline, string->pc, PMU_BRANCH_NONE);
        uint64_t count = 0;

        now->step.microcoded = true;
        if (now->string_lines[0] == PMU_NO_LINE && !pipeline->exact_only)
            pmu_fetch(pipeline, string->pc, string->length, ceiling);
        if (string->count) {
            count = string_elements(pipeline, string, done, ceiling);
            done += count;
            pass_steps(pipeline, (int32_t)count - 1);
            for (unsigned i = 0; i < string->access_count; i++)
                pmu_count_accesses(pipeline->totals, string->kinds[i], count);
            pmu_count_extras(
                pipeline->totals,
                (struct pmu_access[]){{.kind = string->kinds[0]}, {.kind = string->kinds[1]}},
                string->access_count, count, string->last && done == string->count);
            pipeline->totals[PMU_SIG_STRING_ELEMENTS] += count;
            record_element(pipeline, string, done - 1);
        }
        if (string->last && done == string->count) {
            pass_microcode(pipeline, STRING_UOPS, now->flow.dispatch);
            pipeline->totals[PMU_SIG_INSTRUCTIONS]++;
            pipeline->totals[PMU_SIG_MICROCODED]++;
            now->pc += string->length;
            leave_string(now);
        }
        end_steps(pipeline, pmu_max(count, 1));
    } while (done < string->count);
}

void pmu_pipeline_miss(struct pmu_pipeline *pipeline, enum pmu_tlb_side side)
{
    pmu_catch_up(pipeline);
    pipeline->totals[PMU_SIG_TLB_MISS(side, true, 0)]++;
    pipeline->now.miss_count++;
}

void pmu_pipeline_refill(struct pmu_pipeline *pipeline, enum pmu_tlb_side side)
{
    pmu_catch_up(pipeline);

    int32_t walk = pipeline->costs.walk + pipeline->costs.sources[PMU_SOURCE_L2];

    begin_step(pipeline, pipeline->now.pc, PMU_BRANCH_NONE);
    pmu_pipeline_miss(pipeline, side);
    pipeline->totals[PMU_SIG_WALK_CYCLES + side] += pmu_cycles_in(&pipeline->costs, walk);
    pipeline->now.flow.retire += walk;
    pmu_pipeline_drain(pipeline);
    end_steps(pipeline, 1);
}

void pmu_pipeline_leave_slot(struct pmu_pipeline *pipeline, uint64_t next)
{
    pmu_catch_up(pipeline);

    const struct pmu_progress *now = &pipeline->now;

    if (now->delayed.kind && now->pc == now->delayed.from + PMU_DELAY_BYTES)
        pmu_delayed_arrive(pipeline, now->pc + PMU_DELAY_BYTES, next, now->user);
}

void pmu_pipeline_interrupt(struct pmu_pipeline *pipeline, enum pmu_branch_kind kind, uint64_t pc)
{
    pmu_catch_up(pipeline);

    struct pmu_progress *now = &pipeline->now;

    pmu_pipeline_arrive(pipeline, now->pc, now->user);

    begin_step(pipeline, now->pc, kind);
    retire_branch(pipeline,
                  (struct pmu_outcome){.from = now->pc, .to = pc, .kind = kind, .taken = true});
    now->pc = pc;
    leave_string(now);
    pmu_pipeline_drain(pipeline);
    change_level(pipeline, false);
    now->flow.retire += pipeline->costs.units[PMU_UNIT_SYSTEM];
    pmu_pipeline_drain(pipeline);
    end_steps(pipeline, 1);
}
