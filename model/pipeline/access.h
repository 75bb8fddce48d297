/* The slow path of a data access: through the TLBs and caches, and the time that this takes. */
#ifndef MODEL_PIPELINE_ACCESS_H
#define MODEL_PIPELINE_ACCESS_H

#include "model/pipeline/contention.h"
#include "model/pipeline/hierarchy.h"
#include "model/pipeline/prefetch.h"
#include "model/pipeline/stalls.h"
#include "model/pipeline/translate.h"

/* What happened to an access, over all the lines that it touches. */
struct pmu_access_result {
    int32_t start;
    uint32_t lines_before; /* `outer_lines` when the access began */
    int32_t walks;         /* the time spent in page walks */
    int32_t late;          /* the wait for a line that was prefetched, but not soon enough */
    int32_t filled;        /* L1D cannot have the lines that missed before this */
    uint8_t source;        /* enum pmu_source: the farthest of them */
    bool tlb_miss, walked, uncached;
};

PMU_INLINE struct pmu_access_result pmu_access_begin(const struct pmu_pipeline *pipeline,
                                                     int32_t start)
{
    return (struct pmu_access_result){.start = start, .lines_before = pipeline->now.outer_lines};
}

/* True also if it was only a prefetch, triggered by the access, that went past L2. */
PMU_INLINE bool pmu_went_past_l2(const struct pmu_pipeline *pipeline,
                                 struct pmu_access_result result)
{
    return pipeline->now.outer_lines != result.lines_before;
}

PMU_INLINE bool pmu_was_hit(const struct pmu_pipeline *pipeline, struct pmu_access_result result)
{
    return !result.filled && !result.source && !result.tlb_miss &&
           !pmu_went_past_l2(pipeline, result);
}

/* For a line that L1D lacks. Returns the way that it gets. */
PMU_INLINE int pmu_miss_l1d(struct pmu_pipeline *pipeline, enum pmu_access_kind kind, uint64_t line,
                            bool foreseen, struct pmu_access_result *result)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_costs *costs = &pipeline->costs;
    int32_t *set_free = &now->sets_free[(line & pipeline->data.l1.set_mask) % PMU_FILL_SETS];
    enum pmu_request request = foreseen                      ? PMU_REQUEST_L1_PREFETCH
                               : kind == PMU_ACCESS_STORE    ? PMU_REQUEST_STORE
                               : kind == PMU_ACCESS_PREFETCH ? PMU_REQUEST_SOFTWARE_PREFETCH
                                                             : PMU_REQUEST_LOAD;
    int way;
    enum pmu_source source = pmu_request_l1d(
        pipeline, request, line, pmu_access_writes(kind) ? PMU_LINE_DIRTY : PMU_LINE_CLEAN, &way);

    if (foreseen)
        result->late = pmu_later(result->late, costs->strided[source]);
    else
        result->source = pmu_max(result->source, source);
    *set_free = pmu_later(pmu_earlier(*set_free, pmu_ceiling(pipeline)), now->flow.dispatch + 1);
    result->filled = pmu_later(result->filled, *set_free);
    *set_free += kind == PMU_ACCESS_STORE ? costs->set_store : costs->set_load;
    return way;
}

/* Gets a line into L1D for an instruction. If its page has a `front`, opens a shortcut to it. */
PMU_INLINE void pmu_demand_line(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                uint64_t va, uint64_t line, struct pmu_tlb_front *front,
                                struct pmu_access_result *result)
{
    struct pmu_l1 *l1 = &pipeline->data.l1;
    bool trains = kind != PMU_ACCESS_PREFETCH && pipeline->geometry->prefetch;

    if (pmu_is_contended(pipeline->shared, line)) {
        int32_t back = pmu_contend(pipeline, line, pmu_access_writes(kind), result->start);

        result->filled = pmu_later(result->filled, pmu_access_reads(kind) ? back : 0);
        trains &= !pipeline->taken_by_peer;
    }

    int way = pmu_l1_find(l1, line);
    enum pmu_line_state held = way == PMU_NO_WAY ? PMU_LINE_ABSENT : l1->ways[way].state;
    trains &= held <= PMU_LINE_PREFETCHED;

    bool foreseen = trains && pmu_access_reads(kind) && pmu_prefetch_strides(pipeline, va) &&
                    !pmu_is_contended(pipeline->shared, line);
    if (way == PMU_NO_WAY) {
        way = pmu_miss_l1d(pipeline, kind, line, foreseen, result);
    } else {
        pmu_l1_close_way(l1, way);
        l1->ways[way].state =
            pmu_max(held, pmu_access_writes(kind) ? PMU_LINE_DIRTY : PMU_LINE_CLEAN);
        l1->stamps[way] = ++pipeline->now.stamp;
        if (pmu_access_writes(kind) && held != PMU_LINE_DIRTY)
            pmu_snoop(pipeline, line, true);
    }
    /* The victim's write-back may have made an inclusive cache evict this very line. */
    if (front && l1->ways[way].state && !pmu_is_contended(pipeline->shared, line))
        pmu_shortcut_open(l1, way, front, va);
    if (trains)
        pmu_prefetch_train(pipeline, line, kind == PMU_ACCESS_STORE);
}

static inline enum pmu_tlb_side pmu_tlb_side_of(enum pmu_access_kind kind)
{
    return kind == PMU_ACCESS_STORE ? PMU_TLB_STORE : PMU_TLB_LOAD;
}

/* Makes the part of an access that lies in the line of `va`. */
PMU_INLINE void pmu_access_line(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                uint64_t va, const struct pmu_lookup *lookup,
                                struct pmu_access_result *result)
{
    uint64_t line = (va + lookup->offset) >> pipeline->line_shift;

    if (lookup->absent)
        return;
    result->walks += lookup->walk;
    result->tlb_miss |= lookup->missed;
    result->walked |= lookup->walked;
    result->uncached |= lookup->uncached;
    pipeline->now.miss_count += lookup->uncached;
    if (lookup->uncached)
        result->source = PMU_SOURCE_MEMORY;
    else if (kind == PMU_ACCESS_FLUSH)
        pmu_line_flush(pipeline, line);
    else
        pmu_demand_line(pipeline, kind, va, line, lookup->front, result);
}

/* A miss waits for a free buffer, and for every miss that is a whole window older. */
PMU_INLINE int32_t pmu_wait_for_buffer(struct pmu_pipeline *pipeline, int32_t start)
{
    struct pmu_progress *now = &pipeline->now;
    uint32_t tail = now->miss_tail, head = now->miss_head;
    int32_t floor = now->miss_floor;

    for (; tail != head; tail++) {
        const struct pmu_miss *oldest = &now->misses[tail % PMU_MISS_RING];
        bool is_full = head - tail >= pipeline->geometry->miss_buffers;

        if (!is_full && now->steps - oldest->step < pipeline->geometry->window)
            break;

        int32_t waited = pmu_cover(&floor, start, oldest->done);
        pipeline->totals[PMU_SIG_BUFFERS_FULL_CYCLES] += is_full ? waited : 0;
    }
    now->miss_tail = tail;
    now->miss_floor = floor;
    return pmu_later(start, floor);
}

/* Until the line is there. An L2 TLB hit overlaps with a cache miss. */
PMU_INLINE int32_t pmu_line_latency(const struct pmu_costs *costs, struct pmu_access_result result)
{
    int32_t least =
        costs->sources[PMU_SOURCE_L1] + pmu_later(result.tlb_miss ? costs->l2_tlb : 0, result.late);

    return result.walks + pmu_later(costs->sources[result.source], least);
}

/* Stores and prefetches do not wait for their lines. */
PMU_INLINE int32_t pmu_latency(const struct pmu_costs *costs, enum pmu_access_kind kind,
                               struct pmu_access_result result)
{
    return pmu_access_reads(kind) ? pmu_line_latency(costs, result) : result.walks;
}

/* Returns when an access lets its instruction go on. */
PMU_INLINE int32_t pmu_access_time(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                   struct pmu_access_result result, int32_t ceiling)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_costs *costs = &pipeline->costs;
    int32_t start = result.start, hit = start + pmu_hit_latency(costs, kind);

    if (pmu_was_hit(pipeline, result))
        return hit;

    bool misses = result.source != PMU_SOURCE_L1 && kind != PMU_ACCESS_PREFETCH;
    if (misses) {
        start = pmu_wait_for_buffer(pipeline, start);
        /* Retirement has waited for the loads that held buffers, so this is the stores' doing. */
        pmu_count_wait(pipeline, PMU_ACCESS_STORE, result.start, pmu_earlier(start, ceiling));
    }

    /* Bandwidth: the core may run only one memory latency ahead of the lines that it asks for. */
    int32_t done = pmu_later(start + pmu_latency(costs, kind, result), result.filled);
    if (pmu_went_past_l2(pipeline, result))
        done = pmu_later(done, now->outer_free - costs->sources[PMU_SOURCE_MEMORY]);
    done = pmu_later(pmu_earlier(done, ceiling), hit);

    int32_t waited = pmu_count_wait(pipeline, kind, start, done);
    if (misses) {
        int32_t arrived = pmu_earlier(start + pmu_line_latency(costs, result), ceiling);

        now->misses[now->miss_head++ % PMU_MISS_RING] =
            (struct pmu_miss){now->steps, pmu_later(done, arrived)};
        if (pmu_access_reads(kind))
            pmu_count_miss(pipeline, result.source, start, done, waited);
    }
    if (!pipeline->geometry->window)
        now->flow.dispatch = pmu_later(now->flow.dispatch, done);
    return done;
}

PMU_INLINE void pmu_count_split(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                uint64_t va, uint64_t last)
{
    uint64_t *totals = pipeline->totals;

    totals[PMU_SIG_LOAD_SPLITS_LINE] += pmu_access_reads(kind);
    totals[PMU_SIG_LOAD_SPLITS_PAGE] +=
        pmu_access_reads(kind) && (va ^ last) >> pipeline->page_shift;
    totals[PMU_SIG_STORE_SPLITS_LINE] += pmu_access_writes(kind);
}

/* Makes any access, but does not count it as a load or store. Returns as pmu_access_time() does. */
int32_t pmu_access(struct pmu_pipeline *pipeline, const struct pmu_access *access, uint64_t va,
                   int32_t start, int32_t ceiling, struct pmu_retired_access *record);

#endif
