/*
 * How lines move between L1, L2, L3, the other cores and memory. Only a flush disturbs L1I, so a
 * block's fetch can be settled before its accesses.
 */
#include "model/pipeline/pipeline.h"

static enum pmu_line_state higher(enum pmu_line_state a, enum pmu_line_state b)
{
    return a > b ? a : b;
}

/* Lowers a line in the private caches of a set of cores, and returns its highest state there. */
static enum pmu_line_state lower_in_cores(struct pmu_shared *shared, unsigned cores, uint64_t line,
                                          enum pmu_line_state ceiling)
{
    enum pmu_line_state state = PMU_LINE_ABSENT;

    cores &= shared->sharers ? shared->sharers[line % PMU_SHARER_LINES] : 1;
    for (; cores; cores &= cores - 1) {
        struct pmu_pipeline *core = shared->cores[__builtin_ctz(cores)];

        if (core)
            state = higher(state, higher(pmu_l1_lower(&core->data.l1, line, ceiling),
                                         pmu_cache_lower(&core->l2, line, ceiling)));
    }
    return state;
}

/*
 * An inclusive cache does not see L1's hits, so the hottest lines look oldest to it. Like the real
 * parts, it asks before it evicts: a line that this core's L1D holds goes round again.
 */
static struct pmu_victim insert_inclusive(struct pmu_pipeline *pipeline, struct pmu_cache *cache,
                                          uint64_t line, enum pmu_line_state state)
{
    struct pmu_victim victim = pmu_cache_insert(cache, line, state);

    for (unsigned tries = 1; victim.state; tries++) {
        if (pmu_l1_find(&pipeline->data.l1, victim.line) == PMU_NO_WAY)
            break;
        if (tries >= cache->associativity) {
            victim.state = higher(victim.state,
                                  pmu_l1_lower(&pipeline->data.l1, victim.line, PMU_LINE_ABSENT));
            break;
        }
        victim = pmu_cache_insert(cache, victim.line, victim.state);
    }
    return victim;
}

static void fill_l3(struct pmu_pipeline *pipeline, uint64_t line, enum pmu_line_state state)
{
    struct pmu_shared *shared = pipeline->shared;
    struct pmu_victim victim;

    if (pipeline->geometry->l3_inclusive) {
        victim = insert_inclusive(pipeline, &shared->l3, line, state);
        if (victim.state)
            victim.state =
                higher(victim.state, lower_in_cores(shared, ~0U, victim.line, PMU_LINE_ABSENT));
    } else {
        victim = pmu_cache_insert(&shared->l3, line, state);
    }
    shared->traffic.memory_writes += victim.state == PMU_LINE_DIRTY;
}

static void put_in_l3(struct pmu_pipeline *pipeline, uint64_t line, enum pmu_line_state state)
{
    if (!pmu_cache_use(&pipeline->shared->l3, line, state))
        fill_l3(pipeline, line, state);
}

static void fill_l2(struct pmu_pipeline *pipeline, uint64_t line, enum pmu_line_state state)
{
    struct pmu_victim victim = pipeline->geometry->l2_inclusive
                                   ? insert_inclusive(pipeline, &pipeline->l2, line, state)
                                   : pmu_cache_insert(&pipeline->l2, line, state);
    bool dirty = victim.state == PMU_LINE_DIRTY;

    if (!victim.state)
        return;
    pmu_totals(pipeline)[dirty ? PMU_SIG_L2_WRITEBACKS : PMU_SIG_L2_CLEAN_EVICTIONS]++;
    if (dirty || !pipeline->geometry->l3_inclusive)
        put_in_l3(pipeline, victim.line, victim.state);
}

/* Takes a line from the other cores for a write, or makes it clean there for a read. */
static enum pmu_line_state snoop(struct pmu_pipeline *pipeline, uint64_t line, bool write)
{
    struct pmu_shared *shared = pipeline->shared;

    if (!shared->sharers)
        return PMU_LINE_ABSENT;

    enum pmu_line_state state = lower_in_cores(shared, ~(1U << pipeline->index), line,
                                               write ? PMU_LINE_ABSENT : PMU_LINE_CLEAN);
    shared->sharers[line % PMU_SHARER_LINES] |= 1U << pipeline->index;
    shared->traffic.snoop_misses += state == PMU_LINE_ABSENT;
    shared->traffic.snoop_dirty_hits += state == PMU_LINE_DIRTY;
    shared->traffic.snoop_clean_hits += state != PMU_LINE_ABSENT && state != PMU_LINE_DIRTY;
    return state;
}

static void read_memory(struct pmu_pipeline *pipeline)
{
    struct pmu_progress *now = &pipeline->now;
    int32_t backlog = pmu_earlier(now->memory_free, pmu_ceiling(pipeline));

    now->memory_free = pmu_later(backlog, now->flow.dispatch) + pipeline->costs.memory_line;
    pipeline->shared->traffic.memory_reads++;
}

static enum pmu_source miss_l2(struct pmu_pipeline *pipeline, uint64_t line, bool write)
{
    struct pmu_shared *shared = pipeline->shared;
    struct pmu_traffic *traffic = &shared->traffic;
    enum pmu_line_state peer = snoop(pipeline, line, write);
    enum pmu_line_state state = higher(peer, PMU_LINE_CLEAN);
    bool hit;

    if (pipeline->geometry->l3_inclusive) {
        hit = pmu_cache_use(&shared->l3, line, state);
        if (!hit)
            fill_l3(pipeline, line, state);
        state = PMU_LINE_CLEAN;
    } else {
        enum pmu_line_state held = pmu_cache_lower(&shared->l3, line, PMU_LINE_ABSENT);

        hit = held || peer;
        state = higher(state, held);
    }
    if (hit) {
        ++*(write ? &traffic->l3_write_hits : &traffic->l3_read_hits);
    } else {
        ++*(write ? &traffic->l3_write_misses : &traffic->l3_read_misses);
        read_memory(pipeline);
    }
    fill_l2(pipeline, line, state);
    return peer == PMU_LINE_DIRTY ? PMU_SOURCE_PEER : hit ? PMU_SOURCE_L3 : PMU_SOURCE_MEMORY;
}

PMU_INLINE enum pmu_source request_l2(struct pmu_pipeline *pipeline, enum pmu_request request,
                                      uint64_t line, bool write)
{
    enum pmu_source source = PMU_SOURCE_L2;

    if (!pmu_cache_use(&pipeline->l2, line, PMU_LINE_CLEAN))
        source = miss_l2(pipeline, line, write);
    else if (write)
        snoop(pipeline, line, true);
    pmu_totals(pipeline)[PMU_SIG_SERVED(request, source)]++;
    return source;
}

static enum pmu_source request_code(struct pmu_pipeline *pipeline, uint64_t line)
{
    int way = pmu_l1_find(&pipeline->code.l1, line);

    if (way != PMU_NO_WAY) {
        pipeline->code.l1.stamps[way] = pipeline->now.code_stamp;
        return PMU_SOURCE_L1;
    }
    pipeline->code_version++;
    pmu_l1_insert(&pipeline->code.l1, line, PMU_LINE_CLEAN, ++pipeline->now.code_stamp);
    return request_l2(pipeline, PMU_REQUEST_FETCH, line, false);
}

static void fill_l1d(struct pmu_pipeline *pipeline, uint64_t line, enum pmu_line_state state)
{
    struct pmu_victim victim =
        pmu_l1_insert(&pipeline->data.l1, line, state, ++pipeline->now.stamp);

    if (victim.state != PMU_LINE_DIRTY)
        return;
    pmu_totals(pipeline)[PMU_SIG_L1D_WRITEBACKS]++;
    if (!pmu_cache_use(&pipeline->l2, victim.line, PMU_LINE_DIRTY))
        fill_l2(pipeline, victim.line, PMU_LINE_DIRTY);
}

enum pmu_source pmu_line_request(struct pmu_pipeline *pipeline, enum pmu_request request,
                                 uint64_t line, bool write)
{
    if (request >= PMU_REQUEST_L2_PREFETCH)
        return request_l2(pipeline, request, line, false);
    if (request == PMU_REQUEST_FETCH)
        return request_code(pipeline, line);

    struct pmu_l1 *l1 = &pipeline->data.l1;
    int way = pmu_l1_find(l1, line);
    enum pmu_line_state held = way == PMU_NO_WAY ? PMU_LINE_ABSENT : l1->tags[way] & 3;
    enum pmu_line_state need = request == PMU_REQUEST_L1_PREFETCH ? PMU_LINE_PREFETCHED
                               : write                            ? PMU_LINE_DIRTY
                                                                  : PMU_LINE_CLEAN;
    enum pmu_source source = PMU_SOURCE_L1;

    if (!held) {
        source = request_l2(pipeline, request, line, write);
        fill_l1d(pipeline, line, need);
    } else if (request != PMU_REQUEST_L1_PREFETCH) {
        l1->tags[way] = line << 2 | higher(held, need);
        l1->stamps[way] = ++pipeline->now.stamp;
        if (write && held != PMU_LINE_DIRTY)
            snoop(pipeline, line, true);
    }
    if (held <= PMU_LINE_PREFETCHED && request <= PMU_REQUEST_STORE && pipeline->geometry->prefetch)
        pmu_prefetch_train(pipeline, line);
    return source;
}

void pmu_line_flush(struct pmu_pipeline *pipeline, uint64_t line)
{
    struct pmu_shared *shared = pipeline->shared;

    pipeline->code_version += pmu_l1_lower(&pipeline->code.l1, line, PMU_LINE_ABSENT);
    shared->traffic.memory_writes +=
        higher(lower_in_cores(shared, ~0U, line, PMU_LINE_ABSENT),
               pmu_cache_lower(&shared->l3, line, PMU_LINE_ABSENT)) == PMU_LINE_DIRTY;
}

void pmu_hierarchy_flush(struct pmu_pipeline *pipeline)
{
    struct pmu_shared *shared = pipeline->shared;

    pipeline->code_version++;
    /* A line that is dirty at two levels is written twice. */
    shared->traffic.memory_writes += pmu_l1_clear(&pipeline->data.l1) +
                                     pmu_l1_clear(&pipeline->code.l1) +
                                     pmu_cache_clear(&pipeline->l2) + pmu_cache_clear(&shared->l3);
}
