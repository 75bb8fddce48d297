/* Changing one part of a geometry. */
#include <pmuemu/geometry.h>

#include "base/bits.h"
#include "base/error.h"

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

static void resize_cache(struct pmu_cache_geometry *cache, const struct pmu_resize *resize)
{
    cache->bytes = resize->size;
    if (resize->ways)
        cache->ways = resize->ways;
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
    else if (__builtin_popcount(resize->size) != 1)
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
