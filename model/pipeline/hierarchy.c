#include "model/pipeline/hierarchy.h"

#include "model/pipeline/contention.h"

/* Caps a line's state in the L1D and L2 of a set of cores, and returns the highest state it had. */
PMU_VECTOR_CLONES static enum pmu_line_state lower_in_cores(struct pmu_shared *shared,
                                                            unsigned cores, uint64_t line,
                                                            enum pmu_line_state ceiling)
{
    enum pmu_line_state state = PMU_LINE_ABSENT;

    cores &= shared->sharers ? shared->sharers[line % PMU_SHARER_LINES] : 1;
    for (; cores; cores &= cores - 1) {
        struct pmu_pipeline *core = shared->cores[__builtin_ctz(cores)];

        if (core)
            state = pmu_max(state, pmu_max(pmu_l1_lower(&core->data.l1, line, ceiling),
                                           pmu_cache_lower(&core->l2, line, ceiling)));
    }
    return state;
}

/*
 * An inclusive cache does not see L1's hits, so the hottest lines look oldest to it. Like the real
 * parts, it asks before it evicts: a victim that this core's L1D holds is inserted again.
 */
PMU_INLINE struct pmu_victim insert_inclusive(struct pmu_pipeline *pipeline,
                                              struct pmu_cache *cache, uint64_t line,
                                              enum pmu_line_state state)
{
    struct pmu_victim victim = {line, state};

    for (unsigned tries = 1;; tries++) {
        victim = pmu_cache_insert(cache, victim.line, victim.state);
        if (!victim.state || pmu_l1_find(&pipeline->data.l1, victim.line) == PMU_NO_WAY)
            break;
        if (tries >= cache->associativity) {
            victim.state = pmu_max(victim.state,
                                   pmu_l1_lower(&pipeline->data.l1, victim.line, PMU_LINE_ABSENT));
            break;
        }
    }
    return victim;
}

PMU_INLINE void fill_l3(struct pmu_pipeline *pipeline, uint64_t line, enum pmu_line_state state)
{
    struct pmu_shared *shared = pipeline->shared;
    struct pmu_victim victim;

    if (pipeline->geometry->l3_inclusive) {
        victim = insert_inclusive(pipeline, &shared->l3, line, state);
        if (victim.state)
            victim.state =
                pmu_max(victim.state, lower_in_cores(shared, ~0U, victim.line, PMU_LINE_ABSENT));
    } else {
        victim = pmu_cache_insert(&shared->l3, line, state);
    }
    PMU_TRAFFIC(shared, PMU_SIG_MEMORY_WRITES) += victim.state == PMU_LINE_DIRTY;
}

PMU_INLINE void fill_l2(struct pmu_pipeline *pipeline, uint64_t line, enum pmu_line_state state)
{
    struct pmu_victim victim = pipeline->geometry->l2_inclusive
                                   ? insert_inclusive(pipeline, &pipeline->l2, line, state)
                                   : pmu_cache_insert(&pipeline->l2, line, state);
    bool dirty = victim.state == PMU_LINE_DIRTY;

    if (!victim.state)
        return;
    pipeline->totals[dirty ? PMU_SIG_L2_WRITEBACKS : PMU_SIG_L2_CLEAN_EVICTIONS]++;
    if ((dirty || !pipeline->geometry->l3_inclusive) &&
        !pmu_cache_use(&pipeline->shared->l3, victim.line, victim.state))
        fill_l3(pipeline, victim.line, victim.state);
}

enum pmu_line_state pmu_snoop_peers(struct pmu_pipeline *pipeline, uint64_t line, bool write)
{
    struct pmu_shared *shared = pipeline->shared;
    enum pmu_line_state state = lower_in_cores(shared, ~(1U << pipeline->index), line,
                                               write ? PMU_LINE_ABSENT : PMU_LINE_CLEAN);

    if (write ? state : state == PMU_LINE_DIRTY)
        pmu_note_handover(pipeline, line, write);
    state = pmu_max(state, pipeline->taken_by_peer);
    pipeline->taken_by_peer = PMU_LINE_ABSENT;
    shared->sharers[line % PMU_SHARER_LINES] |= 1U << pipeline->index;
    PMU_TRAFFIC(shared, PMU_SIG_SNOOP_MISSES) += state == PMU_LINE_ABSENT;
    PMU_TRAFFIC(shared, PMU_SIG_SNOOP_DIRTY_HITS) += state == PMU_LINE_DIRTY;
    PMU_TRAFFIC(shared, PMU_SIG_SNOOP_CLEAN_HITS) += state && state != PMU_LINE_DIRTY;
    return state;
}

static void use_bandwidth(struct pmu_pipeline *pipeline, int32_t time)
{
    struct pmu_progress *now = &pipeline->now;
    int32_t backlog = pmu_earlier(now->outer_free, pmu_ceiling(pipeline));

    now->outer_free = pmu_later(backlog, now->flow.dispatch) + time;
    now->outer_lines++;
}

/*
 * Has the host prefetch the sets of L3 that it would otherwise wait for: that of L2's victim, and
 * the same two for a line further on, in case this is a stream.
 */
PMU_INLINE void prefetch_sets(const struct pmu_pipeline *pipeline, uint64_t line)
{
    const struct pmu_cache *l3 = &pipeline->shared->l3;

    __builtin_prefetch(pmu_cache_set(l3, pmu_cache_oldest(&pipeline->l2, line).line));
    __builtin_prefetch(pmu_cache_set(l3, line + 2));
    __builtin_prefetch(pmu_cache_set(l3, pmu_cache_oldest(&pipeline->l2, line + 2).line));
}

PMU_VECTOR_CLONES enum pmu_source pmu_miss_l2(struct pmu_pipeline *pipeline, uint64_t line,
                                              bool write)
{
    struct pmu_shared *shared = pipeline->shared;
    enum pmu_line_state peer = pmu_snoop(pipeline, line, write);
    enum pmu_line_state state = pmu_max(peer, PMU_LINE_CLEAN);
    bool hit;

    if (pipeline->l2.tags && shared->l3.tags)
        prefetch_sets(pipeline, line);
    if (pipeline->geometry->l3_inclusive) {
        hit = pmu_cache_use(&shared->l3, line, state);
        if (!hit)
            fill_l3(pipeline, line, state);
        state = PMU_LINE_CLEAN;
    } else {
        enum pmu_line_state held = pmu_cache_lower(&shared->l3, line, PMU_LINE_ABSENT);

        hit = held || peer;
        state = pmu_max(state, held);
    }
    if (hit) {
        PMU_TRAFFIC(shared, write ? PMU_SIG_L3_WRITE_HITS : PMU_SIG_L3_READ_HITS)++;
    } else {
        PMU_TRAFFIC(shared, write ? PMU_SIG_L3_WRITE_MISSES : PMU_SIG_L3_READ_MISSES)++;
        PMU_TRAFFIC(shared, PMU_SIG_MEMORY_READS)++;
    }
    use_bandwidth(pipeline, hit ? pipeline->costs.l3_line : pipeline->costs.memory_line);
    fill_l2(pipeline, line, state);
    return peer == PMU_LINE_DIRTY ? PMU_SOURCE_PEER : hit ? PMU_SOURCE_L3 : PMU_SOURCE_MEMORY;
}

PMU_VECTOR_CLONES void pmu_write_back(struct pmu_pipeline *pipeline, uint64_t line)
{
    pipeline->totals[PMU_SIG_L1D_WRITEBACKS]++;
    if (!pmu_cache_use_again(&pipeline->l2, line, PMU_LINE_DIRTY))
        fill_l2(pipeline, line, PMU_LINE_DIRTY);
}

PMU_VECTOR_CLONES enum pmu_source pmu_request_l1i(struct pmu_pipeline *pipeline, uint64_t line,
                                                  int *way)
{
    struct pmu_l1 *l1 = &pipeline->code.l1;

    *way = (int)pmu_l1_oldest(l1, line);
    pmu_l1_replace(l1, *way, line, PMU_LINE_CLEAN, ++pipeline->now.code_stamp);
    return pmu_request_l2(pipeline, PMU_REQUEST_FETCH, line, false);
}

void pmu_line_flush(struct pmu_pipeline *pipeline, uint64_t line)
{
    struct pmu_shared *shared = pipeline->shared;

    pmu_l1_lower(&pipeline->code.l1, line, PMU_LINE_ABSENT);
    PMU_TRAFFIC(shared, PMU_SIG_MEMORY_WRITES) +=
        pmu_max(lower_in_cores(shared, ~0U, line, PMU_LINE_ABSENT),
                pmu_cache_lower(&shared->l3, line, PMU_LINE_ABSENT)) == PMU_LINE_DIRTY;
}

void pmu_hierarchy_flush(struct pmu_pipeline *pipeline)
{
    struct pmu_shared *shared = pipeline->shared;

    /* A line that is dirty at two levels is written twice. */
    PMU_TRAFFIC(shared, PMU_SIG_MEMORY_WRITES) +=
        pmu_l1_clear(&pipeline->data.l1) + pmu_l1_clear(&pipeline->code.l1) +
        pmu_cache_clear(&pipeline->l2) + pmu_cache_clear(&shared->l3);
}
