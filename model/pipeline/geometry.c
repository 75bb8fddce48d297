#include <pmuemu/geometry.h>

#include "base/bits.h"
#include "base/error.h"
#include "mmu/tlb.h"
#include "model/pipeline/cache.h"
#include "model/pipeline/predictor.h"

enum {
    MOST_LINES = 1 << 24,
    MOST_WIDTH = 16,
    MOST_LATENCY = 10000,
};

static bool power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

static enum pmu_status check_cache(const struct pmu_cache_geometry *cache, const char *name,
                                   unsigned line_bytes, bool first_level, struct pmu_error *error)
{
    unsigned most_lines = first_level ? PMU_L1_LINES : MOST_LINES;

    if (!cache->bytes && !first_level)
        return PMU_OK;
    if (cache->ways < 1 || cache->ways > PMU_MOST_WAYS)
        return pmu_fail(error, PMU_ERR_INPUT, "%s has %u ways; it can have 1 to %d", name,
                        cache->ways, PMU_MOST_WAYS);

    unsigned set_bytes = cache->ways * line_bytes;
    if (cache->bytes % set_bytes || !power_of_two(cache->bytes / set_bytes))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s has %u bytes in %u ways of %u-byte lines; make the size %u times a "
                        "power of two",
                        name, cache->bytes, cache->ways, line_bytes, set_bytes);
    if (first_level && cache->bytes == set_bytes)
        return pmu_fail(error, PMU_ERR_INPUT, "%s has one set; give it fewer ways or more bytes",
                        name);
    if (cache->bytes / line_bytes > most_lines)
        return pmu_fail(error, PMU_ERR_LIMIT, "%s has %u lines; the limit is %u", name,
                        cache->bytes / line_bytes, most_lines);
    return PMU_OK;
}

static enum pmu_status check_tlb(const struct pmu_tlb_geometry *arrays, const char *name,
                                 struct pmu_error *error)
{
    unsigned entries = 0;

    for (int i = 0; i < PMU_TLB_ARRAYS; i++) {
        if (arrays[i].entries && (!arrays[i].ways || arrays[i].entries % arrays[i].ways))
            return pmu_fail(error, PMU_ERR_INPUT,
                            "%s has %u entries in %u ways; the ways must divide the entries", name,
                            arrays[i].entries, arrays[i].ways);
        entries += arrays[i].entries;
    }
    if (entries > PMU_MOST_TLB_ENTRIES)
        return pmu_fail(error, PMU_ERR_LIMIT, "%s has %u entries; the limit is %d", name, entries,
                        PMU_MOST_TLB_ENTRIES);
    return PMU_OK;
}

enum pmu_status pmu_geometry_check(const struct pmu_geometry *geometry, struct pmu_error *error)
{
    const struct {
        const char *name;
        unsigned value, least, most;
    } numbers[] = {
        {"the line size", geometry->line_bytes, 16, 256},
        {"the base page's shift", geometry->page_shift, 12, 16},
        {"the width", geometry->width, 1, MOST_WIDTH},
        {"the memory latency", geometry->memory_latency, 1, MOST_LATENCY},
        {"the predictor's direction bits", geometry->direction_bits, 0, PMU_MOST_PREDICTOR_BITS},
        {"the predictor's target bits", geometry->target_bits, 0, PMU_MOST_PREDICTOR_BITS},
    };
    const struct pmu_cache_geometry *caches[] = {&geometry->l1i, &geometry->l1d, &geometry->l2,
                                                 &geometry->l3};
    const struct pmu_tlb_geometry *tlbs[] = {geometry->itlb, geometry->dtlb, geometry->l2_itlb,
                                             geometry->l2_dtlb};
    static const char *const cache_names[] = {"L1I", "L1D", "L2", "L3"};
    static const char *const tlb_names[] = {"the ITLB", "the DTLB", "the L2 ITLB", "the L2 DTLB"};
    enum pmu_status status = PMU_OK;

    for (size_t i = 0; i < PMU_COUNT(numbers); i++)
        if (numbers[i].value < numbers[i].least || numbers[i].value > numbers[i].most)
            return pmu_fail(error, PMU_ERR_INPUT, "%s is %u; it can be %u to %u", numbers[i].name,
                            numbers[i].value, numbers[i].least, numbers[i].most);
    if (!power_of_two(geometry->line_bytes))
        return pmu_fail(error, PMU_ERR_INPUT, "the line size is %u; it must be a power of two",
                        geometry->line_bytes);
    for (size_t i = 0; !status && i < PMU_COUNT(caches); i++)
        status = check_cache(caches[i], cache_names[i], geometry->line_bytes, i < 2, error);
    for (size_t i = 0; !status && i < PMU_COUNT(tlbs); i++)
        status = check_tlb(tlbs[i], tlb_names[i], error);
    return status;
}
