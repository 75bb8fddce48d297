/* The slow path of a data access: through the TLBs and caches, and the time that this takes. */
#ifndef MODEL_PIPELINE_ACCESS_H
#define MODEL_PIPELINE_ACCESS_H

#include "model/pipeline/hierarchy.h"
#include "model/pipeline/prefetch.h"
#include "model/pipeline/stalls.h"
#include "model/pipeline/translate.h"

/* What happened to an access, over all the lines that it touches. */
struct pmu_access_result {
    uint64_t reads_before; /* PMU_SIG_MEMORY_READS when the access began */
    int32_t walks;         /* the time spent in page walks */
    uint8_t source;        /* enum pmu_source: the farthest of them */
    bool tlb_miss, walked, uncached;
};

PMU_INLINE struct pmu_access_result pmu_access_begin(const struct pmu_pipeline *pipeline)
{
    return (struct pmu_access_result){.reads_before =
                                          PMU_TRAFFIC(pipeline->shared, PMU_SIG_MEMORY_READS)};
}

/* True also if it was only a prefetch, triggered by the access, that went to memory. */
PMU_INLINE bool pmu_used_memory(const struct pmu_pipeline *pipeline,
                                struct pmu_access_result result)
{
    return PMU_TRAFFIC(pipeline->shared, PMU_SIG_MEMORY_READS) != result.reads_before;
}

PMU_INLINE bool pmu_was_hit(const struct pmu_pipeline *pipeline, struct pmu_access_result result)
{
    return result.source == PMU_SOURCE_L1 && !result.tlb_miss && !pmu_used_memory(pipeline, result);
}

/* Gets a line into L1D for an instruction. If its page has a `front`, opens a shortcut to it. */
PMU_INLINE enum pmu_source pmu_demand_line(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                           uint64_t va, uint64_t line, struct pmu_tlb_front *front)
{
    struct pmu_l1 *l1 = &pipeline->data.l1;
    enum pmu_line_state need = pmu_access_writes(kind) ? PMU_LINE_DIRTY : PMU_LINE_CLEAN;
    enum pmu_line_state held = PMU_LINE_ABSENT;
    enum pmu_source source = PMU_SOURCE_L1;
    int way = pmu_l1_find(l1, line);

    if (way == PMU_NO_WAY) {
        enum pmu_request request = kind == PMU_ACCESS_STORE      ? PMU_REQUEST_STORE
                                   : kind == PMU_ACCESS_PREFETCH ? PMU_REQUEST_SOFTWARE_PREFETCH
                                                                 : PMU_REQUEST_LOAD;

        source = pmu_request_l1d(pipeline, request, line, need, &way);
    } else {
        pmu_l1_close_way(l1, way);
        held = l1->ways[way].state;
        l1->ways[way].state = pmu_max(held, need);
        l1->stamps[way] = ++pipeline->now.stamp;
        if (need == PMU_LINE_DIRTY && held != PMU_LINE_DIRTY)
            pmu_snoop(pipeline, line, true);
    }
    /* The victim's write-back may have made an inclusive cache evict this very line. */
    if (front && l1->ways[way].state) {
        pmu_l1_open(l1, way, front->slot, va, pipeline->line_shift);
        front->marks |= PMU_BIT((va >> PMU_MARK_SHIFT) % 64);
    }
    if (held <= PMU_LINE_PREFETCHED && kind != PMU_ACCESS_PREFETCH && pipeline->geometry->prefetch)
        pmu_prefetch_train(pipeline, line, kind == PMU_ACCESS_STORE);
    return source;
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
    if (lookup->uncached)
        result->source = PMU_SOURCE_MEMORY;
    else if (kind == PMU_ACCESS_FLUSH)
        pmu_line_flush(pipeline, line);
    else
        result->source =
            pmu_max(result->source, pmu_demand_line(pipeline, kind, va, line, lookup->front));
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

/* Stores and prefetches do not wait for their lines. An L2 TLB hit overlaps with a cache miss. */
PMU_INLINE int32_t pmu_latency(const struct pmu_costs *costs, enum pmu_access_kind kind,
                               struct pmu_access_result result)
{
    int32_t least = costs->sources[PMU_SOURCE_L1] + (result.tlb_miss ? costs->l2_tlb : 0);

    return result.walks +
           (pmu_access_reads(kind) ? pmu_later(costs->sources[result.source], least) : 0);
}

/* Returns when an access that began at `start` lets its instruction go on. */
PMU_INLINE int32_t pmu_access_time(struct pmu_pipeline *pipeline, enum pmu_access_kind kind,
                                   struct pmu_access_result result, int32_t start, int32_t ceiling)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_costs *costs = &pipeline->costs;
    int32_t hit = start + pmu_hit_latency(costs, kind);

    if (pmu_was_hit(pipeline, result))
        return hit;

    bool misses = pmu_access_reads(kind) && result.source != PMU_SOURCE_L1;
    if (misses)
        start = pmu_wait_for_buffer(pipeline, start);

    /* Bandwidth: the core may run only one memory latency ahead of the lines that it asks for. */
    int32_t done = start + pmu_latency(costs, kind, result);
    if (pmu_used_memory(pipeline, result))
        done = pmu_later(done, now->memory_free - costs->sources[PMU_SOURCE_MEMORY]);
    done = pmu_later(pmu_earlier(done, ceiling), hit);

    int32_t waited = pmu_count_wait(pipeline, kind, start, done);
    if (misses) {
        now->misses[now->miss_head++ % PMU_MISS_RING] = (struct pmu_miss){now->steps, done};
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
