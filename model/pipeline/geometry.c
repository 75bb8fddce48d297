/* Checks that a pipeline can be built from a geometry, and applies the user's resizes to one. */
#include <pmuemu/geometry.h>

#include "base/bits.h"
#include "base/error.h"
#include "mmu/tlb.h"
#include "model/pipeline/cache.h"
#include "model/pipeline/predictor.h"

enum { MOST_LINES = 1 << 24, MOST_WIDTH = 16, MOST_LATENCY = 10000 };

static const struct {
    const char *name;
    uint32_t most; /* that its field can hold; pmu_geometry_check() has the finer limits */
} parts[PMU_PARTS] = {
    [PMU_PART_LINE] = {"the line size", UINT16_MAX},
    [PMU_PART_L1I] = {"L1I", UINT32_MAX},
    [PMU_PART_L1D] = {"L1D", UINT32_MAX},
    [PMU_PART_L2] = {"L2", UINT32_MAX},
    [PMU_PART_L3] = {"L3", UINT32_MAX},
    [PMU_PART_ITLB] = {"the ITLB", UINT16_MAX},
    [PMU_PART_DTLB] = {"the DTLB", UINT16_MAX},
    [PMU_PART_L2_ITLB] = {"the L2 ITLB", UINT16_MAX},
    [PMU_PART_L2_DTLB] = {"the L2 DTLB", UINT16_MAX},
    [PMU_PART_DIRECTIONS] = {"the direction predictor", UINT32_MAX},
    [PMU_PART_TARGETS] = {"the target predictor", UINT32_MAX},
    [PMU_PART_RETURN_STACK] = {"the return stack", UINT8_MAX},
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
    if (cache->bytes / line_bytes > most_lines)
        return pmu_fail(error, PMU_ERR_LIMIT,
                        "%s has %u lines; the limit is %u, so make it smaller or its lines longer",
                        name, cache->bytes / line_bytes, most_lines);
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
        {"the line size", geometry->line_bytes, 1, 256},
        {"the base page's shift", geometry->page_shift, 12, 16},
        {"the width", geometry->width, 1, MOST_WIDTH},
        {"the memory latency", geometry->memory_latency, 1, MOST_LATENCY},
        {"the predictor's direction bits", geometry->direction_bits, 0, PMU_MOST_PREDICTOR_BITS},
        {"the predictor's history bits", geometry->history_bits, 0, 64},
        {"the predictor's target bits", geometry->target_bits, 0, PMU_MOST_PREDICTOR_BITS},
    };
    const struct pmu_cache_geometry *caches[] = {&geometry->l1i, &geometry->l1d, &geometry->l2,
                                                 &geometry->l3};
    const struct pmu_tlb_geometry *tlbs[] = {geometry->itlb, geometry->dtlb, geometry->l2_itlb,
                                             geometry->l2_dtlb};
    enum pmu_status status = PMU_OK;

    for (size_t i = 0; i < PMU_COUNT(numbers); i++)
        if (numbers[i].value < numbers[i].least || numbers[i].value > numbers[i].most)
            return pmu_fail(error, PMU_ERR_INPUT, "%s is %u; it can be %u to %u", numbers[i].name,
                            numbers[i].value, numbers[i].least, numbers[i].most);
    if (!power_of_two(geometry->line_bytes))
        return pmu_fail(error, PMU_ERR_INPUT, "the line size is %u; it must be a power of two",
                        geometry->line_bytes);
    for (size_t i = 0; !status && i < PMU_COUNT(caches); i++)
        status = check_cache(caches[i], parts[PMU_PART_L1I + i].name, geometry->line_bytes, i < 2,
                             error);
    for (size_t i = 0; !status && i < PMU_COUNT(tlbs); i++)
        status = check_tlb(tlbs[i], parts[PMU_PART_ITLB + i].name, error);
    return status;
}

/* A size that is a power of two cannot have 12 ways, say, so unless asked otherwise it gets 8. */
static uint16_t fitting_ways(uint16_t ways, uint32_t size)
{
    while (power_of_two(size) && ways && !power_of_two(ways))
        ways--;
    return ways;
}

static void resize_cache(struct pmu_cache_geometry *cache, const struct pmu_resize *resize)
{
    cache->bytes = resize->size;
    cache->ways = resize->ways ? resize->ways : fitting_ways(cache->ways, resize->size);
}

static void resize_tlb(struct pmu_tlb_geometry *arrays, unsigned page_shift,
                       const struct pmu_resize *resize)
{
    struct pmu_tlb_geometry *array = arrays;

    while (array->entries && !(array->page_sizes & PMU_BIT(page_shift)) &&
           array < arrays + PMU_TLB_ARRAYS - 1)
        array++;
    if (resize->ways)
        array->ways = resize->ways;
    else if (array->ways == array->entries) /* fully associative, or absent */
        array->ways = resize->size;
    else
        array->ways = fitting_ways(array->ways, resize->size);
    array->entries = resize->size;
    array->page_sizes |= PMU_BIT(page_shift);
}

static enum pmu_status resize_part(struct pmu_geometry *geometry, enum pmu_part part,
                                   const struct pmu_resize *resize, struct pmu_error *error)
{
    struct pmu_cache_geometry *caches[] = {&geometry->l1i, &geometry->l1d, &geometry->l2,
                                           &geometry->l3};
    struct pmu_tlb_geometry *tlbs[] = {geometry->itlb, geometry->dtlb, geometry->l2_itlb,
                                       geometry->l2_dtlb};
    bool has_ways = part >= PMU_PART_L1I && part <= PMU_PART_L2_DTLB;
    const char *name = parts[part].name;

    if (resize->size > parts[part].most || resize->ways > UINT16_MAX)
        return pmu_fail(error, PMU_ERR_LIMIT, "%s cannot be as large as %u", name,
                        resize->ways > UINT16_MAX ? resize->ways : resize->size);
    if (resize->ways && !has_ways)
        return pmu_fail(error, PMU_ERR_INPUT, "%s has no ways; give only its size", name);
    if (part == PMU_PART_L2_ITLB && geometry->l2_tlb_shared)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "this part's L2 DTLB serves instructions too; resize that");

    if (part == PMU_PART_LINE)
        geometry->line_bytes = resize->size;
    else if (part <= PMU_PART_L3)
        resize_cache(caches[part - PMU_PART_L1I], resize);
    else if (part <= PMU_PART_L2_DTLB)
        resize_tlb(tlbs[part - PMU_PART_ITLB], geometry->page_shift, resize);
    else if (part == PMU_PART_RETURN_STACK)
        geometry->return_stack = resize->size;
    else if (!power_of_two(resize->size))
        return pmu_fail(error, PMU_ERR_INPUT, "%s has %u entries; it must have a power of two",
                        name, resize->size);
    else if (part == PMU_PART_DIRECTIONS)
        geometry->direction_bits = __builtin_ctz(resize->size);
    else
        geometry->target_bits = __builtin_ctz(resize->size);
    return PMU_OK;
}

enum pmu_status pmu_geometry_resize(struct pmu_geometry *geometry,
                                    const struct pmu_resize resizes[PMU_PARTS],
                                    struct pmu_error *error)
{
    for (enum pmu_part part = 0; part < PMU_PARTS; part++) {
        enum pmu_status status =
            resizes[part].wanted ? resize_part(geometry, part, &resizes[part], error) : PMU_OK;

        if (status)
            return status;
    }
    return pmu_geometry_check(geometry, error);
}
