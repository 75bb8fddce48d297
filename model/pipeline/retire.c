/* The interpreter retires one step at a time. It defines the model: the JIT must match it. */
#include "model/pipeline/block.h"
#include "model/pipeline/steps.h"

static inline bool are_quiet(struct pmu_pipeline *pipeline, unsigned steps)
{
    if (PMU_UNLIKELY(pipeline->now.steps + steps >= pipeline->quiet_until))
        pmu_find_quiet_steps(pipeline);
    return pipeline->now.steps + steps < pipeline->quiet_until;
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
    pmu_end_steps(pipeline, steps);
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
    now->step.mispredicted = pmu_predict_branch(pipeline, branch, now->was_wrong);
    now->was_wrong = false;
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
        pmu_end_steps(pipeline, 1);
}

void pmu_pipeline_arrive(struct pmu_pipeline *pipeline, uint64_t pc, bool user)
{
    pmu_catch_up(pipeline);
    pmu_pipeline_resolve(pipeline, pc, user, !pipeline->now.conditional || pc != pipeline->now.pc);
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
        start = pmu_later(start, pmu_access_data(pipeline, &insn->accesses[i], pmu_lock_of(insn),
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
    int32_t ceiling = quiet ? pmu_ceiling(pipeline) : pmu_begin_step(pipeline, pc, insn->branch);
    int32_t done = 0;

    pipeline->access_pc = pc;
    if (!quiet && pipeline->exact_only) {
        for (unsigned i = 0; i < insn->access_count; i++)
            pmu_access_data(pipeline, &insn->accesses[i], 0, addresses[i], 0, &step->accesses[i],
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
        pmu_end_steps(pipeline, 1);
    }
}

static __attribute__((noinline)) void retire_described(struct pmu_pipeline *pipeline, uint64_t pc,
                                                       const struct pmu_insn *insn,
                                                       const uint64_t *addresses)
{
    retire(pipeline, pc, insn, addresses, false);
}

PMU_VECTOR_CLONES void pmu_interpret(struct pmu_pipeline *pipeline, uint64_t pc, bool user,
                                     const struct pmu_insn *insn, const uint64_t *addresses)
{
    if (pipeline->now.branching || user != pipeline->now.user)
        pmu_pipeline_arrive(pipeline, pc, user);
    if (are_quiet(pipeline, 1)) {
        retire(pipeline, pc, insn, addresses, true);
    } else {
        pmu_follow_pc(pipeline, pc);
        retire_described(pipeline, pc, insn, addresses);
    }
}

PMU_VECTOR_CLONES void pmu_block_retire(struct pmu_pipeline *pipeline, const uint64_t *record,
                                        unsigned first, unsigned end)
{
    bool was_wrong = pmu_was_wrong(record);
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
    pipeline->now.was_wrong |= was_wrong;
}

void pmu_pipeline_run_part(struct pmu_pipeline *pipeline, const uint64_t *record, unsigned count)
{
    pmu_catch_up(pipeline);
    pmu_block_retire(pipeline, record, 0, count);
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
    pmu_pass_uops(pipeline, 1, pmu_access_data(pipeline, &access, 0, va, ceiling, &record, false));
    pmu_end_steps(pipeline, 0);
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

    pmu_begin_step(pipeline, pipeline->now.pc, PMU_BRANCH_NONE);
    pmu_pipeline_miss(pipeline, side);
    pipeline->totals[PMU_SIG_WALK_CYCLES + side] += pmu_cycles_in(&pipeline->costs, walk);
    pipeline->now.flow.retire += walk;
    pmu_pipeline_drain(pipeline);
    pmu_end_steps(pipeline, 1);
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

    pmu_begin_step(pipeline, now->pc, kind);
    retire_branch(pipeline,
                  (struct pmu_outcome){.from = now->pc, .to = pc, .kind = kind, .taken = true});
    now->pc = pc;
    pmu_leave_string(now);
    pmu_pipeline_drain(pipeline);
    change_level(pipeline, false);
    now->flow.retire += pipeline->costs.units[PMU_UNIT_SYSTEM];
    pmu_pipeline_drain(pipeline);
    pmu_end_steps(pipeline, 1);
}
