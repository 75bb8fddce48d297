/* Intel's own leaves of CPUID, from the part's data and the core's geometry. */
#include <string.h>

#include "model/x86/intel/intel.h"

#define VENDOR "GenuineIntel"

/* Bits of leaf 1: three of ECX, and one of EDX. */
enum { DEBUG_STORE_64 = 1 << 2, DEBUG_STORE_FILTERS = 1 << 4, PERF_CAPABILITIES = 1 << 15 };
enum { DEBUG_STORE = 1 << 21 };
enum { HYBRID = 1 << 15, ARCH_CAPABILITIES = 1 << 29 }; /* of leaf 7, EDX */
enum { ARCHITECTURAL_EVENTS = 7, NO_ANY_THREAD = 1 << 15, MHZ = 1000000 };

/* The E-cores come last. */
static const struct pmu_intel_part *last_core(const struct pmu_core *core)
{
    return pmu_intel(core->package->cores[core->package->core_count - 1]);
}

/* Every core of a hybrid package shows only what all have. Slots are the eighth event. */
static void describe_pmu(const struct pmu_intel_part *part, uint32_t out[4])
{
    unsigned events = ARCHITECTURAL_EVENTS + (part->fixed_counters > PMU_INTEL_SLOTS);

    out[PMU_EAX] =
        part->version | part->general_counters << 8 | part->general_bits << 16 | events << 24;
    out[PMU_EDX] = part->fixed_counters | part->fixed_bits << 5;
    if (part->version >= 5) {
        out[PMU_ECX] = PMU_MASK(part->fixed_counters);
        out[PMU_EDX] |= NO_ANY_THREAD;
    }
}

/* Subleaf 0 says how many follow, and each of those is one array of a TLB. */
static void describe_tlb(const struct pmu_geometry *geometry, uint32_t subleaf, uint32_t out[4])
{
    enum { DATA = 1, INSTRUCTIONS, UNIFIED, FULLY_ASSOCIATIVE = 1 << 8 };
    const struct {
        const struct pmu_tlb_geometry *arrays;
        uint32_t type, level;
    } tlbs[] = {
        {geometry->itlb, INSTRUCTIONS, 1},
        {geometry->dtlb, DATA, 1},
        {geometry->l2_itlb, INSTRUCTIONS, 2},
        {geometry->l2_dtlb, geometry->l2_tlb_shared ? UNIFIED : DATA, 2},
    };
    uint32_t count = 0;

    for (size_t i = 0; i < PMU_COUNT(tlbs) * PMU_TLB_ARRAYS; i++) {
        size_t tlb = i / PMU_TLB_ARRAYS;
        const struct pmu_tlb_geometry *array = &tlbs[tlb].arrays[i % PMU_TLB_ARRAYS];

        if (!array->entries || ++count != subleaf)
            continue;
        out[PMU_EBX] = (array->page_sizes & PMU_PAGES_4K ? 1 : 0) |
                       (array->page_sizes & PMU_PAGES_2M ? 2 : 0) |
                       (array->page_sizes & PMU_PAGES_1G ? 8 : 0) | (uint32_t)array->ways << 16;
        out[PMU_ECX] = array->entries / array->ways;
        out[PMU_EDX] =
            tlbs[tlb].type | tlbs[tlb].level << 5 | (out[PMU_ECX] == 1 ? FULLY_ASSOCIATIVE : 0);
    }
    out[PMU_EAX] = subleaf ? 0 : count;
}

/* The leaves that came after Broadwell. The bus's clock, which the APIC counts, is the crystal. */
static void describe_later(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf,
                           uint32_t out[4])
{
    const struct pmu_profile *profile = core->profile;

    if (leaf == 0x15) {
        out[PMU_EAX] = 1;
        out[PMU_EBX] = pmu_profile_bus_ratio(profile);
        out[PMU_ECX] = profile->bus_hz;
    } else if (leaf == 0x16) {
        out[PMU_EAX] = out[PMU_EBX] = profile->base_hz / MHZ;
        out[PMU_ECX] = profile->bus_hz / MHZ;
    } else if (leaf == 0x18) {
        describe_tlb(core->geometry, subleaf, out);
    } else if (leaf == 0x1a && pmu_intel(core)->core_type) {
        out[PMU_EAX] = (uint32_t)pmu_intel(core)->core_type << 24 | 1; /* the first of its type */
    }
}

void pmu_intel_cpuid(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    const struct pmu_intel_part *part = pmu_intel(core);
    bool debug_store = part->pebs_counters || part->bts, exists = leaf <= part->x86.last_leaf;

    /* Every core of a hybrid package gives the first one's brand and model. */
    const struct pmu_core *first_core = core->package->cores[0];
    bool brand = leaf >= 0x80000002 && leaf <= 0x80000004;

    /* With no dies or modules, the second leaf of the topology repeats the first. */
    pmu_x86_cpuid(brand ? first_core : core, VENDOR, leaf == 0x1f && exists ? 0xb : leaf, subleaf,
                  out);
    pmu_intel_cpuid_controls(core, leaf, out);
    if (leaf == 1) {
        uint32_t first[4] = {0};

        pmu_x86_cpuid(first_core, VENDOR, leaf, subleaf, first);
        out[PMU_EAX] = first[PMU_EAX];
        out[PMU_ECX] |= PERF_CAPABILITIES | (debug_store ? DEBUG_STORE_64 : 0) |
                        (part->bts ? DEBUG_STORE_FILTERS : 0);
        out[PMU_EDX] |= debug_store ? DEBUG_STORE : 0;
    } else if (leaf == 2) {
        out[PMU_EAX] = 1;
        memcpy((uint8_t *)out + 1, part->descriptors, sizeof part->descriptors);
    } else if (leaf == 4) {
        pmu_x86_cpuid_cache(core, subleaf, out);
        out[PMU_EAX] |= out[PMU_EAX] ? ((1U << pmu_x86_core_bits(core)) - 1) << 26 : 0;
    } else if (leaf == 7 && !subleaf) {
        out[PMU_EDX] |= (last_core(core) != pmu_intel(first_core) ? HYBRID : 0) |
                        (part->states_immunities ? ARCH_CAPABILITIES : 0);
    } else if (leaf == 0xa) {
        describe_pmu(last_core(core), out);
    } else if (exists) {
        describe_later(core, leaf, subleaf, out);
    }
    pmu_intel_arch_lbr_cpuid(part, leaf, subleaf, out);
}
