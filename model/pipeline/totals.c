/* Reads a pipeline's totals, some of which have to be computed, and bounds their growth. */
#include "model/pipeline/feed.h"
#include "model/pipeline/pipeline.h"

/* The issue slots of one privilege level, as of dispatch or as of retirement. */
static uint64_t level_slots(const struct pmu_progress *now, bool user, enum pmu_stage stage)
{
    int32_t time = stage == PMU_AT_DISPATCH ? now->flow.dispatch : now->flow.retire;

    return now->level_time[user][stage] +
           (user == now->user ? now->epoch + time - now->level_start[stage] : 0);
}

static uint64_t fetch_slots(const struct pmu_pipeline *pipeline, bool user)
{
    const uint64_t *totals = pipeline->now.totals[user];

    return totals[PMU_SIG_FETCH_STALL_CYCLES] + totals[PMU_BANDWIDTH_SLOTS];
}

static uint64_t backend_slots(const struct pmu_pipeline *pipeline, bool user)
{
    const uint64_t *totals = pipeline->now.totals[user];
    /* A chain that is running has yet to count one micro-op for each of its steps. */
    uint64_t uops = totals[PMU_SIG_UOPS] + pipeline->chain.steps - pipeline->chain.steps_left;

    return level_slots(&pipeline->now, user, PMU_AT_DISPATCH) - uops - fetch_slots(pipeline, user) -
           totals[PMU_SIG_RECOVERY_SLOTS];
}

static uint64_t memory_waits(const struct pmu_progress *now, bool user)
{
    return now->totals[user][PMU_SIG_LOAD_STALL_CYCLES] +
           now->totals[user][PMU_SIG_STORE_STALL_CYCLES];
}

/* Each slot that retirement waits for memory accounts for one that dispatch loses later. */
static uint64_t memory_slots(const struct pmu_pipeline *pipeline, bool user)
{
    const struct pmu_progress *now = &pipeline->now;

    return pmu_min(memory_waits(now, user) - now->hidden_waits[user],
                   backend_slots(pipeline, user) - now->core_slots[user]);
}

void pmu_settle_slots(struct pmu_pipeline *pipeline)
{
    struct pmu_progress *now = &pipeline->now;
    bool user = now->user;
    uint64_t memory = memory_slots(pipeline, user);
    uint64_t pending = pmu_min(memory_waits(now, user) - now->hidden_waits[user] - memory,
                               (uint64_t)pmu_lead(&now->flow));

    now->core_slots[user] = backend_slots(pipeline, user) - memory;
    now->hidden_waits[user] = memory_waits(now, user) - memory - pending;
}

void pmu_end_level(struct pmu_pipeline *pipeline)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t time = pmu_time_now(pipeline), cycle = pipeline->costs.cycle;

    pmu_settle_slots(pipeline);
    pipeline->totals[PMU_SIG_CYCLES] += time / cycle - now->level_start[PMU_AT_RETIREMENT] / cycle;
    for (int stage = 0; stage < PMU_STAGES; stage++) {
        uint64_t slots = level_slots(now, now->user, stage);

        now->level_start[stage] += slots - now->level_time[now->user][stage];
        now->level_time[now->user][stage] = slots;
    }
}

void pmu_pipeline_watch(struct pmu_pipeline *pipeline, enum pmu_signal signal)
{
    pmu_catch_up(pipeline);
    if (pipeline->now.watched || pipeline->exact_only ||
        (signal != PMU_SIG_MEMORY_SLOTS && signal != PMU_SIG_LOAD_STALL_CYCLES))
        return;
    pipeline->now.watched = true;
    pipeline->quiet_until = 0;
    pmu_settle_slots(pipeline);
}

static bool is_kept_in_slots(enum pmu_signal signal)
{
    return signal == PMU_SIG_DIVIDER_CYCLES || signal == PMU_SIG_FETCH_STALL_CYCLES ||
           signal == PMU_SIG_EMPTY_CYCLES || signal == PMU_SIG_LOAD_STALL_CYCLES ||
           signal == PMU_SIG_STORE_STALL_CYCLES || signal == PMU_SIG_BUFFERS_FULL_CYCLES;
}

const uint64_t *pmu_pipeline_total_at(const struct pmu_pipeline *pipeline, enum pmu_signal signal,
                                      bool user)
{
    bool is_computed = signal == PMU_SIG_NONE || signal == PMU_SIG_CYCLES ||
                       (signal >= PMU_SIG_FETCH_SLOTS && signal <= PMU_SIG_INCOMPLETE_CYCLES &&
                        signal != PMU_SIG_RECOVERY_SLOTS) ||
                       is_kept_in_slots(signal) || signal >= PMU_SIG_REFERENCE_CYCLES;

    return is_computed ? NULL : &pipeline->now.totals[user][signal];
}

uint64_t pmu_pipeline_total(const struct pmu_pipeline *pipeline, enum pmu_signal signal, bool user)
{
    pmu_catch_up(pipeline);

    const struct pmu_progress *now = &pipeline->now;
    const uint64_t *totals = now->totals[user];
    uint64_t cycle = pipeline->costs.cycle, since = now->level_start[PMU_AT_RETIREMENT];

    if (pipeline->exact_only && !pmu_is_kept_exactly(signal))
        return 0;
    switch (signal) {
    case PMU_SIG_NONE:
        return 0;
    case PMU_SIG_CYCLES:
        return totals[signal] +
               (user == now->user ? pmu_time_now(pipeline) / cycle - since / cycle : 0);
    case PMU_SIG_FETCH_SLOTS:
        return fetch_slots(pipeline, user);
    case PMU_SIG_BACKEND_SLOTS:
        return backend_slots(pipeline, user);
    case PMU_SIG_MEMORY_SLOTS:
        return memory_slots(pipeline, user);
    case PMU_SIG_RECOVERY_CYCLES:
        return totals[PMU_SIG_RECOVERY_SLOTS] / cycle;
    case PMU_SIG_INCOMPLETE_CYCLES:
        /* The waits may be longer, as they include the further slots of long instructions. */
        return pmu_max(level_slots(now, user, PMU_AT_RETIREMENT) - totals[PMU_SIG_UOPS] -
                           totals[PMU_SIG_EMPTY_CYCLES],
                       memory_waits(now, user)) /
               cycle;
    default:
        return is_kept_in_slots(signal) ? totals[signal] / cycle : totals[signal];
    }
}

uint32_t pmu_pipeline_step_limit(const struct pmu_pipeline *pipeline, enum pmu_signal signal)
{
    /* An access of 1K with prefetches, or a gather that walks four levels for each of 16 pages. */
    enum { MOST_LINES = 64 };
    uint32_t time = pipeline->costs.longest_step, cycles = time / pipeline->costs.cycle + 1;

    if (signal >= PMU_SIG_LOADS && signal <= PMU_SIG_STORE_SPLITS_LINE)
        return PMU_MAX_ACCESSES;
    if (signal < PMU_SIG_CYCLES ||
        (signal >= PMU_SIG_BRANCHES && signal < PMU_SIG_REFERENCE_CYCLES))
        return 1;
    if ((signal > PMU_SIG_CYCLES && signal <= PMU_SIG_UOPS) || signal == PMU_SIG_DECODED_UOPS)
        return UINT8_MAX;
    if (signal >= PMU_SIG_FETCH_SLOTS && signal <= PMU_SIG_MEMORY_SLOTS)
        return time;
    if (signal <= PMU_SIG_STORE_STALL_CYCLES)
        return cycles;
    if (signal < PMU_SIG_DECODED_UOPS || (signal >= PMU_SIG_WALK_CYCLES && signal < PMU_SIG_TLB))
        return cycles * PMU_MAX_ACCESSES;
    return signal < PMU_SIG_BRANCHES ? MOST_LINES : cycles;
}

uint32_t pmu_pipeline_backlog(const struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);
    return pmu_lead(&pipeline->now.flow);
}
