/*
 * The ID registers of a Cortex-A76, less what pmuemu lacks: EL2, EL3, AArch32 and big-endian data.
 * The model has those that tell of the part, its PMU and its cache lines.
 */
#include "cpu/arm64/internal.h"

#define ID(crm, op2) PMU_ARM64_SYSTEM(3, 0, 0, crm, op2)

enum {
    REVIDR_EL1 = ID(0, 6),
    FIRST_FEATURES = ID(1, 0),
    ID_AA64PFR0_EL1 = ID(4, 0),
    ID_AA64PFR1_EL1,
    ID_AA64DFR0_EL1 = ID(5, 0),
    ID_AA64ISAR0_EL1 = ID(6, 0),
    ID_AA64ISAR1_EL1,
    ID_AA64MMFR0_EL1 = ID(7, 0),
    ID_AA64MMFR1_EL1,
    ID_AA64MMFR2_EL1,
    LAST_FEATURES = ID(7, 7),
    CCSIDR_EL1 = PMU_ARM64_SYSTEM(3, 1, 0, 0, 0),
    CLIDR_EL1,
    AIDR_EL1 = PMU_ARM64_SYSTEM(3, 1, 0, 0, 7),
};

/* Those that are not listed read as 0. */
static const uint64_t features[LAST_FEATURES + 1 - FIRST_FEATURES] = {
    /* CSV3, CSV2, RAS, the GIC's registers, SIMD and floating point with halves, EL1 and EL0. */
    [ID_AA64PFR0_EL1 - FIRST_FEATURES] = 0x1100000011110011,
    /* PSTATE.SSBS, with no instructions for it. */
    [ID_AA64PFR1_EL1 - FIRST_FEATURES] = 0x10,
    /* Dot products, SQRDMLAH, atomics, CRC32, SHA-256, SHA-1, and AES with PMULL. */
    [ID_AA64ISAR0_EL1 - FIRST_FEATURES] = 0x0000100010211120,
    /* LDAPR and DC CVAP. */
    [ID_AA64ISAR1_EL1 - FIRST_FEATURES] = 0x00100001,
    /* All three granules, ASIDs of 16 bits and physical addresses of 40. */
    [ID_AA64MMFR0_EL1 - FIRST_FEATURES] = 0x00101022,
    /* PAN with its AT, LDLAR, HPD, hardware access and dirty flags, and three fields for EL2. */
    [ID_AA64MMFR1_EL1 - FIRST_FEATURES] = 0x10212122,
    /* IESB, UAO and CnP. */
    [ID_AA64MMFR2_EL1 - FIRST_FEATURES] = 0x1011,
};

/* Separate caches at level 1, and then unified ones, the last of which is the point of coherence.
 */
static uint64_t describe_levels(const struct pmu_geometry *geometry)
{
    enum { SEPARATE = 3, UNIFIED = 4, TYPE_BITS = 3, LOC_SHIFT = 24, ICB_SHIFT = 30 };
    uint64_t types = SEPARATE, levels = 1;

    for (unsigned more = !!geometry->l2.bytes + !!geometry->l3.bytes; more; more--)
        types |= UNIFIED << TYPE_BITS * levels++;
    return types | levels << LOC_SHIFT | levels << ICB_SHIFT;
}

/* The cache that CSSELR_EL1 selects. */
static uint64_t describe_cache(const struct pmu_geometry *geometry, unsigned selector)
{
    enum { READ_ALLOCATE = 2 << 28, WRITE_BACK = 7 << 28 };
    const struct pmu_cache_geometry *cache = selector == 0                         ? &geometry->l1d
                                             : selector == 1                       ? &geometry->l1i
                                             : selector == 2 && geometry->l2.bytes ? &geometry->l2
                                                                                   : &geometry->l3;

    if (!cache->bytes || (selector > 2 && selector != 4))
        return 0;

    uint64_t sets = cache->bytes / cache->ways / geometry->line_bytes;

    return (selector == 1 ? READ_ALLOCATE : WRITE_BACK) | pmu_bits(sets - 1, 0, 15) << 13 |
           (cache->ways - 1) << 3 | (__builtin_ctz(geometry->line_bytes) - 4);
}

bool pmu_arm64_identify(struct pmu_cpu *cpu, unsigned code, uint64_t *value)
{
    const struct pmu_geometry *geometry = pmu_core_geometry(cpu->core);

    if (code >= FIRST_FEATURES && code <= LAST_FEATURES && code != ID_AA64DFR0_EL1)
        *value = features[code - FIRST_FEATURES];
    else if (code == CLIDR_EL1)
        *value = describe_levels(geometry);
    else if (code == CCSIDR_EL1)
        *value = describe_cache(geometry, arm64_held(cpu)[ARM64_CSSELR]);
    else if (code == REVIDR_EL1 || code == AIDR_EL1)
        *value = 0;
    else
        return false;
    return true;
}
