/* How the interpreter begins a step, makes its accesses, and ends it. */
#ifndef MODEL_PIPELINE_STEPS_H
#define MODEL_PIPELINE_STEPS_H

#include "model/pipeline/access.h"
#include "model/pipeline/feed.h"

/* Keeps times within 32 bits. */
void pmu_move_epoch(struct pmu_pipeline *pipeline);
/* Tells the observer of the step that has just ended, and of a deadline that it has reached. */
void pmu_check_deadline(struct pmu_pipeline *pipeline);
/* Sets `quiet_until`. */
void pmu_find_quiet_steps(struct pmu_pipeline *pipeline);

/* With `exact_only`, this is all that takes time. */
static inline void pmu_pass_steps(struct pmu_pipeline *pipeline, int32_t count)
{
    struct pmu_flow *flow = &pipeline->now.flow;

    if (pipeline->exact_only)
        flow->dispatch = flow->retire += count * pipeline->costs.cycle;
}

/* Starts to describe a step in `now.step`, and returns its pmu_ceiling(). */
static inline int32_t pmu_begin_step(struct pmu_pipeline *pipeline, uint64_t pc,
                                     enum pmu_branch_kind branch)
{
    struct pmu_retired *step = &pipeline->now.step;

    pipeline->access_pc = step->pc = pc;
    step->user = pipeline->now.user;
    step->branch = branch;
    step->taken = step->mispredicted = step->in_delay_slot = step->locked = step->microcoded =
        false;
    step->target = step->since_dispatch = step->since_done = 0;
    step->access_count = 0;
    pmu_pass_steps(pipeline, 1);
    return pmu_ceiling(pipeline);
}

/* Tells any follower that the instruction at `pc` is next. */
static inline void pmu_follow_pc(struct pmu_pipeline *pipeline, uint64_t pc)
{
    const struct pmu_follower *follower = pipeline->follower;

    if (PMU_UNLIKELY(follower))
        pmu_follow_to(pipeline, follower->locate(follower->context, pc), pc);
}

/* As pmu_access(), but with a hit by shortcut handled inline. */
PMU_INLINE int32_t pmu_access_data(struct pmu_pipeline *pipeline, const struct pmu_access *access,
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

static inline void pmu_pass_uops(struct pmu_pipeline *pipeline, unsigned uops, int32_t start)
{
    if (!pipeline->exact_only)
        pmu_flow_execute(&pipeline->now.flow, &pipeline->costs, &(struct pmu_insn){.uops = uops},
                         start);
    pipeline->totals[PMU_SIG_UOPS] += uops;
}

static inline void pmu_leave_string(struct pmu_progress *now)
{
    now->string_lines[0] = now->string_lines[1] = PMU_NO_LINE;
}

static inline void pmu_end_steps(struct pmu_pipeline *pipeline, uint64_t count)
{
    struct pmu_progress *now = &pipeline->now;

    now->steps += count;
    if (PMU_UNLIKELY(now->flow.retire >= PMU_EPOCH_LENGTH))
        pmu_move_epoch(pipeline);
    if (PMU_UNLIKELY(now->steps >= now->deadline.step ||
                     pmu_time_now(pipeline) >= now->deadline_time || now->looks_closely))
        pmu_check_deadline(pipeline);
}

#endif
