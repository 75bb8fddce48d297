/* The leaves of CPUID that both vendors have, from the part's data and the package's geometry. */
#include <stdio.h>
#include <string.h>

#include "model/x86/x86.h"

enum { VIRTUAL_BITS = 48, ALWAYS_RUNNING_TIMER = 1 << 2, APERF_MPERF = 1, INVARIANT_TSC = 1 << 8 };
enum { DATA_CACHE = 1, INSTRUCTION_CACHE, UNIFIED_CACHE };
enum { SELF_INITIALISING = 1 << 8, INCLUSIVE = 1 << 1 };

unsigned pmu_x86_core_bits(const struct pmu_core *core)
{
    unsigned bits = 0;

    while (1U << bits < core->package->core_count)
        bits++;
    return bits;
}

uint32_t pmu_x86_ways_code(unsigned ways)
{
    /* The fewest ways that each code stands for. Codes 7 and 9 stand for no number. */
    static const uint8_t least[] = {0, 1, 2, 3, 4, 6, 8, 0, 16, 0, 32, 48, 64, 96, 128};
    uint32_t code = PMU_COUNT(least) - 1;

    while (code && (!least[code] || least[code] > ways))
        code--;
    return code;
}

void pmu_x86_cpuid_cache(const struct pmu_core *core, uint32_t subleaf, uint32_t out[4])
{
    const struct pmu_geometry *geometry = core->geometry;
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

    /* The first empty subleaf ends the list, so L3 takes the place of an absent L2. */
    subleaf += subleaf >= 2 && subleaf < PMU_COUNT(caches) && !geometry->l2.bytes;
    if (subleaf >= PMU_COUNT(caches) || !caches[subleaf].size.bytes)
        return;

    uint32_t ways = caches[subleaf].size.ways;

    out[PMU_EAX] = caches[subleaf].type | caches[subleaf].level << 5 | SELF_INITIALISING |
                   (caches[subleaf].sharers - 1) << 14;
    out[PMU_EBX] = (geometry->line_bytes - 1U) | (ways - 1) << 22;
    out[PMU_ECX] = caches[subleaf].size.bytes / ways / geometry->line_bytes - 1;
    out[PMU_EDX] = caches[subleaf].inclusive ? INCLUSIVE : 0;
}

/* Older leaves have narrow fields, in which a larger cache shows as the largest that fits. */
static uint32_t describe_l2(const struct pmu_geometry *geometry)
{
    uint32_t kilobytes = pmu_min(geometry->l2.bytes >> 10, UINT16_MAX);

    return kilobytes ? kilobytes << 16 | pmu_x86_ways_code(geometry->l2.ways) << 12 |
                           pmu_min(geometry->line_bytes, UINT8_MAX)
                     : 0;
}

/* Level 0 is the threads of a core, of which there is one. Level 1 is the cores. */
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
static void describe_xsave(const struct pmu_x86_part *part, uint32_t subleaf, uint32_t out[4])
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

/* Family and model each have 4 bits, and an extended field for what does not fit in those. */
static uint32_t signature(const struct pmu_core *core)
{
    const struct pmu_x86_part *part = core->profile->data;
    struct pmu_cpu_id id = core->package->cpu_id;

    if (!id.family)
        id = (struct pmu_cpu_id){part->family, part->model, part->stepping};

    uint32_t family = pmu_min(id.family, 15);

    return id.stepping | id.model % 16 << 4 | family << 8 | id.model / 16 << 16 |
           (id.family - family) << 20;
}

/* Where a brand ends in "@", the base frequency follows. Software takes the TSC's rate from it. */
static void write_brand(const struct pmu_profile *profile, char *text)
{
    const char *brand = ((const struct pmu_x86_part *)profile->data)->brand;
    unsigned mhz = profile->base_hz / 1000000;

    if (!strchr(brand, '@'))
        snprintf(text, PMU_X86_BRAND_BYTES, "%s", brand);
    else if (mhz % 10)
        snprintf(text, PMU_X86_BRAND_BYTES, "%s %uMHz", brand, mhz);
    else
        snprintf(text, PMU_X86_BRAND_BYTES, "%s %u.%02uGHz", brand, mhz / 1000, mhz % 1000 / 10);
}

void pmu_x86_cpuid(const struct pmu_core *core, const char *vendor, uint32_t leaf, uint32_t subleaf,
                   uint32_t out[4])
{
    const struct pmu_x86_part *part = core->profile->data;
    const struct {
        uint32_t leaf, values[4];
    } constants[] = {
        {0, {part->last_leaf}},
        {1, {signature(core), 0, part->leaf_1_ecx, part->leaf_1_edx}},
        {6, {ALWAYS_RUNNING_TIMER, 0, APERF_MPERF}},
        {7, {0, part->leaf_7_ebx, part->leaf_7_ecx, part->leaf_7_edx}},
        {0x80000000, {part->last_extended_leaf}},
        {0x80000001, {0, 0, part->extended_1_ecx, part->extended_1_edx}},
        {0x80000006, {0, 0, describe_l2(core->geometry)}},
        {0x80000007, {0, 0, 0, INVARIANT_TSC}},
        {0x80000008, {VIRTUAL_BITS << 8 | core->profile->pa_bits, part->extended_8_ebx}},
        {0x80000021, {part->extended_21_eax, 0, part->extended_21_ecx}},
    };

    for (size_t i = 0; i < PMU_COUNT(constants); i++)
        if (constants[i].leaf == leaf && !(leaf == 7 && subleaf))
            memcpy(out, constants[i].values, sizeof constants[i].values);

    if (leaf == 0) {
        memcpy(&out[PMU_EBX], vendor, 4);
        memcpy(&out[PMU_EDX], vendor + 4, 4);
        memcpy(&out[PMU_ECX], vendor + 8, 4);
    } else if (leaf == 1) {
        out[PMU_EBX] = core->index << 24 | 1U << pmu_x86_core_bits(core) << 16 |
                       (core->geometry->line_bytes + 7U) / 8 << 8;
        out[PMU_EDX] |= core->package->core_count > 1 ? CPUID_HTT : 0;
    } else if (leaf == 0xb) {
        describe_topology(core, subleaf, out);
    } else if (leaf == 0xd) {
        describe_xsave(part, subleaf, out);
    } else if (leaf >= 0x80000002 && leaf <= 0x80000004) {
        char brand[3][16] = {0};

        write_brand(core->profile, (char *)brand);
        memcpy(out, brand[leaf - 0x80000002], sizeof brand[0]);
    }
}
