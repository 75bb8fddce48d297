/* What happens between steps: deadlines, and moving the epoch. */
#include "model/pipeline/steps.h"

static void move_back(int32_t *time, int32_t by)
{
    *time = pmu_later(*time, by) - by;
}

/* Times before the new epoch become 0, as they can delay nothing. */
void pmu_move_epoch(struct pmu_pipeline *pipeline)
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

void pmu_check_deadline(struct pmu_pipeline *pipeline)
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

void pmu_find_quiet_steps(struct pmu_pipeline *pipeline)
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
    pmu_find_quiet_steps(pipeline);
    /* A branch that has yet to be resolved will take one. */
    return pipeline->quiet_until - pmu_min(pipeline->quiet_until, pipeline->now.steps + 1);
}
