/* The leaves of CPUID that follow from the package, or are alike on every part. */
#include <string.h>

#include "model/x86/features.h"
#include "model/x86/x86.h"

enum { VIRTUAL_BITS = 48 };
enum {
    DATA_CACHE = 1,
    INSTRUCTION_CACHE,
    UNIFIED_CACHE,
    SELF_INITIALISING = 1 << 8,
    INCLUSIVE = 2
};

unsigned pmu_x86_core_bits(const struct pmu_core *core)
{
    unsigned bits = 0;

    while (1U << bits < core->package->core_count)
        bits++;
    return bits;
}

static void describe_cache(const struct pmu_core *core, uint32_t subleaf, uint32_t out[4])
{
    const struct pmu_geometry *geometry = &core->package->geometry;
    const struct {
        struct pmu_cache_geometry size;
        uint32_t type, level, sharers;
        bool inclusive;
    } caches[] = {
        {geometry->l1d, DATA_CACHE, 1, 1, false},
        {geometry->l1i, INSTRUCTION_CACHE, 1, 1, false},
        {geometry->l2, UNIFIED_CACHE, 2, 1, geometry->l2_inclusive},
        {geometry->l3, UNIFIED_CACHE, 3, core->package->core_count, geometry->l3_inclusive},
    };

    if (subleaf >= PMU_COUNT(caches) || !caches[subleaf].size.bytes)
        return;

    uint32_t ways = caches[subleaf].size.ways;

    out[PMU_EAX] = caches[subleaf].type | caches[subleaf].level << 5 | SELF_INITIALISING |
                   (caches[subleaf].sharers - 1) << 14;
    out[PMU_EBX] = (geometry->line_bytes - 1U) | (ways - 1) << 22;
    out[PMU_ECX] = caches[subleaf].size.bytes / ways / geometry->line_bytes - 1;
    out[PMU_EDX] = caches[subleaf].inclusive ? INCLUSIVE : 0;
}

/* One thread to a core, then all the cores. */
static void describe_topology(const struct pmu_core *core, uint32_t level, uint32_t out[4])
{
    out[PMU_ECX] = level & UINT8_MAX;
    out[PMU_EDX] = core->index;
    if (level > 1)
        return;
    out[PMU_EAX] = level ? pmu_x86_core_bits(core) : 0;
    out[PMU_EBX] = level ? core->package->core_count : 1;
    out[PMU_ECX] |= (level + 1) << 8;
}

/* The sizes are for all state enabled: the model does not know XCR0. */
static void describe_xsave(const struct pmu_cpuid *part, uint32_t subleaf, uint32_t out[4])
{
    enum { AVX_STATE = 2, AVX_OFFSET = 576, AVX_BYTES = 256, ALL_BYTES = AVX_OFFSET + AVX_BYTES };

    if (subleaf == 0) {
        out[PMU_EAX] = PMU_MASK(AVX_STATE + 1);
        out[PMU_EBX] = out[PMU_ECX] = ALL_BYTES;
    } else if (subleaf == 1) {
        out[PMU_EAX] = part->xsave_forms;
        out[PMU_EBX] = part->xsave_forms & CPUID_XSAVEC ? ALL_BYTES : 0;
    } else if (subleaf == AVX_STATE) {
        out[PMU_EAX] = AVX_BYTES;
        out[PMU_EBX] = AVX_OFFSET;
    }
}

void pmu_x86_cpuid(const struct pmu_core *core, const struct pmu_cpuid *part, uint32_t leaf,
                   uint32_t subleaf, uint32_t out[4])
{
    char brand[3][16] = {0};

    for (size_t i = 0; i < part->leaf_count; i++)
        if (part->leaves[i].leaf == leaf && !(leaf == 7 && subleaf))
            memcpy(out, part->leaves[i].values, sizeof part->leaves[i].values);

    if (leaf == part->cache_leaf) {
        describe_cache(core, subleaf, out);
    } else if (leaf == 0) {
        memcpy(&out[PMU_EBX], part->vendor, 4);
        memcpy(&out[PMU_EDX], part->vendor + 4, 4);
        memcpy(&out[PMU_ECX], part->vendor + 8, 4);
    } else if (leaf == 1) {
        out[PMU_EBX] = core->index << 24 | 1U << pmu_x86_core_bits(core) << 16 |
                       core->package->geometry.line_bytes / 8U << 8;
        out[PMU_EDX] |= core->package->core_count > 1 ? CPUID_HTT : 0;
    } else if (leaf == 0xb) {
        describe_topology(core, subleaf, out);
    } else if (leaf == 0xd) {
        describe_xsave(part, subleaf, out);
    } else if (pmu_x86_is_brand_leaf(leaf)) {
        memcpy(brand, part->brand, strlen(part->brand));
        memcpy(out, brand[leaf - 0x80000002], sizeof brand[0]);
    } else if (leaf == 0x80000008) {
        out[PMU_EAX] = VIRTUAL_BITS << 8 | core->profile->pa_bits;
    }
}
