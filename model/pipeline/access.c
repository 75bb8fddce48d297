#include "model/pipeline/access.h"

PMU_VECTOR_CLONES int32_t pmu_access(struct pmu_pipeline *pipeline, const struct pmu_access *access,
                                     uint64_t va, int32_t start, int32_t ceiling,
                                     struct pmu_retired_access *record)
{
    uint64_t line_bytes = PMU_BIT(pipeline->line_shift), offset = 0;
    struct pmu_access_result result = pmu_access_begin(pipeline, start);

    *record = (struct pmu_retired_access){.va = va, .size = access->size, .kind = access->kind};
    do {
        struct pmu_lookup lookup =
            pmu_translate(pipeline, pmu_tlb_side_of(access->kind), va + offset);

        if (!offset && !lookup.absent) {
            record->pa = va + lookup.offset;
            record->page_shift = lookup.perf_shift;
        }
        pmu_access_line(pipeline, access->kind, va + offset, &lookup, &result);
        offset += line_bytes - ((va + offset) & (line_bytes - 1));
    } while (offset < access->size);
    if (pmu_access_splits(va, access->size, line_bytes))
        pmu_count_split(pipeline, access->kind, va, va + access->size - 1);

    int32_t latency = pmu_latency(&pipeline->costs, access->kind, result);
    record->latency = pmu_was_hit(pipeline, result)
                          ? pipeline->geometry->l1d.latency
                          : pmu_min(pmu_cycles_in(&pipeline->costs, latency), UINT16_MAX);
    record->walk_latency = pmu_cycles_in(&pipeline->costs, result.walks);
    record->source = result.source;
    record->tlb_miss = result.tlb_miss;
    record->walked = result.walked;
    record->uncached = result.uncached;
    return pmu_access_time(pipeline, access->kind, result, ceiling);
}
