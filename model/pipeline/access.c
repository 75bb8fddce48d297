/* A fetch or a data access, through the TLBs and caches, and the time that it takes. */
#include "model/pipeline/pipeline.h"

static void fetch_line(struct pmu_pipeline *pipeline, uint64_t va, int32_t ceiling)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_costs *costs = &pipeline->costs;
    struct pmu_lookup lookup = {.page = pipeline->code.shown[pmu_tlb_front_index(va)]};

    if (!pmu_side_hit(&pipeline->code, pipeline->line_shift, va, 0, pmu_line_slack(PMU_LINE_CLEAN),
                      now->code_stamp)) {
        lookup = pmu_translate(pipeline, PMU_TLB_FETCH, va);

        enum pmu_source source = pmu_line_request(
            pipeline, PMU_REQUEST_FETCH, (va + lookup.offset) >> pipeline->line_shift, false);
        int32_t delay = costs->sources[source] - costs->sources[PMU_SOURCE_L1] + lookup.walk +
                        (lookup.missed ? costs->l2_tlb : 0);
        pmu_totals(pipeline)[PMU_SIG_FETCH_SLOTS] +=
            pmu_stall(&now->flow.dispatch, &now->flow.retire,
                      pmu_earlier(now->flow.dispatch + delay, ceiling));
    }
    now->step.code_shift = lookup.page.perf_shift;
    pmu_totals(pipeline)[PMU_SIG_FETCHES + lookup.page.page_class]++;
}

void pmu_fetch(struct pmu_pipeline *pipeline, uint64_t pc, unsigned length, int32_t ceiling)
{
    uint64_t last = (pc + length - (length > 0)) >> pipeline->line_shift;

    for (uint64_t line = pc >> pipeline->line_shift; line <= last; line++) {
        if (line != pipeline->now.fetch_line)
            fetch_line(pipeline, line << pipeline->line_shift, ceiling);
        pipeline->now.fetch_line = line;
    }
}

/* A miss waits for a free buffer, and for every miss that is a whole window older. */
static int32_t wait_for_buffer(struct pmu_pipeline *pipeline, int32_t start)
{
    struct pmu_progress *now = &pipeline->now;

    for (; now->miss_tail != now->miss_head; now->miss_tail++) {
        const struct pmu_miss *oldest = &now->misses[now->miss_tail % PMU_MISS_RING];

        if (now->miss_head - now->miss_tail < pipeline->geometry->miss_buffers &&
            now->steps - oldest->step < pipeline->geometry->window)
            break;
        now->miss_floor = pmu_later(now->miss_floor, oldest->done);
    }
    return pmu_later(start, now->miss_floor);
}

static void note_miss(struct pmu_pipeline *pipeline, enum pmu_source source, int32_t start,
                      int32_t done)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t *totals = pmu_totals(pipeline);
    uint32_t stalled = pmu_cycles_in(&pipeline->costs, done - pmu_later(now->flow.retire, start));

    now->misses[now->miss_head++ % PMU_MISS_RING] = (struct pmu_miss){now->steps, done};
    totals[PMU_SIG_L1D_MISS_STALL_CYCLES] += stalled;
    totals[PMU_SIG_L2_MISS_STALL_CYCLES] += source > PMU_SOURCE_L2 ? stalled : 0;
    totals[PMU_SIG_L1D_MISS_LATENCY] += pmu_cycles_in(&pipeline->costs, done - start);
}

/* One line's share of an access. Adds what it met to `record`, and returns the time of its walk. */
PMU_INLINE int32_t touch(struct pmu_pipeline *pipeline, enum pmu_access_kind kind, uint64_t va,
                         struct pmu_retired_access *record)
{
    enum pmu_request request = kind == PMU_ACCESS_STORE      ? PMU_REQUEST_STORE
                               : kind == PMU_ACCESS_PREFETCH ? PMU_REQUEST_SOFTWARE_PREFETCH
                                                             : PMU_REQUEST_LOAD;
    struct pmu_lookup lookup =
        pmu_translate(pipeline, kind == PMU_ACCESS_STORE ? PMU_TLB_STORE : PMU_TLB_LOAD, va);

    if (lookup.absent)
        return 0;
    uint64_t pa = va + lookup.offset;
    if (va == record->va) {
        record->pa = pa;
        record->page_shift = lookup.page.perf_shift;
    }
    record->tlb_miss |= lookup.missed;
    record->walked |= lookup.walked;
    record->uncached |= lookup.uncached;

    if (lookup.uncached)
        record->source = PMU_SOURCE_MEMORY;
    else if (kind == PMU_ACCESS_FLUSH)
        pmu_line_flush(pipeline, pa >> pipeline->line_shift);
    else
        record->source =
            pmu_max(record->source, pmu_line_request(pipeline, request, pa >> pipeline->line_shift,
                                                     pmu_access_writes(kind)));
    return lookup.walk;
}

static __attribute__((noinline)) int32_t touch_further_lines(struct pmu_pipeline *pipeline,
                                                             enum pmu_access_kind kind,
                                                             struct pmu_retired_access *record)
{
    uint64_t *totals = pmu_totals(pipeline);
    uint64_t va = record->va, last = va + record->size - 1;
    uint64_t line_bytes = PMU_BIT(pipeline->line_shift);
    int32_t walks = 0;

    totals[PMU_SIG_LOAD_SPLITS_LINE] += pmu_access_reads(kind);
    totals[PMU_SIG_LOAD_SPLITS_PAGE] +=
        pmu_access_reads(kind) && (va ^ last) >> pipeline->page_shift;
    totals[PMU_SIG_STORE_SPLITS_LINE] += pmu_access_writes(kind);
    for (uint64_t offset = line_bytes - va % line_bytes; offset < record->size;
         offset += line_bytes)
        walks += touch(pipeline, kind, va + offset, record);
    return walks;
}

int32_t pmu_access(struct pmu_pipeline *pipeline, const struct pmu_access *access, uint64_t va,
                   int32_t ceiling, struct pmu_retired_access *record)
{
    struct pmu_progress *now = &pipeline->now;
    const struct pmu_costs *costs = &pipeline->costs;
    uint64_t reads_before = pipeline->shared->traffic.memory_reads;
    int32_t hit = pmu_flow_hit(&now->flow, costs, access);

    *record = (struct pmu_retired_access){.va = va, .size = access->size, .kind = access->kind};
    int32_t walks = touch(pipeline, access->kind, va, record);
    if (access->size > 1 && (va ^ (va + access->size - 1)) >> pipeline->line_shift)
        walks += touch_further_lines(pipeline, access->kind, record);

    bool used_memory = pipeline->shared->traffic.memory_reads != reads_before;
    record->latency = pipeline->geometry->l1d.latency;
    if (record->source == PMU_SOURCE_L1 && !record->tlb_miss && !used_memory)
        return hit;

    /* Stores and prefetches do not wait for their lines. A miss hides the second-level TLB. */
    bool waits = pmu_access_reads(access->kind);
    bool misses = waits && record->source != PMU_SOURCE_L1;
    int32_t start = pmu_flow_address(&now->flow, access);
    int32_t latency = walks;
    if (waits)
        latency +=
            pmu_later(costs->sources[record->source],
                      costs->sources[PMU_SOURCE_L1] + (record->tlb_miss ? costs->l2_tlb : 0));
    if (misses)
        start = wait_for_buffer(pipeline, start);

    /* Whatever asks memory for lines may run only one latency ahead of their arrival. */
    int32_t done = start + latency;
    if (used_memory)
        done = pmu_later(done, now->memory_free - costs->sources[PMU_SOURCE_MEMORY]);
    done = pmu_later(pmu_earlier(done, ceiling), hit);

    record->latency = pmu_min(pmu_cycles_in(costs, latency), UINT16_MAX);
    if (misses)
        note_miss(pipeline, record->source, start, done);
    if (!pipeline->geometry->window)
        now->flow.dispatch = pmu_later(now->flow.dispatch, done);
    return done;
}
