/*
 * Puts together the profile of an AMD part from its data. This file also has what belongs to no one
 * feature of the PMU: AMD's leaves of CPUID, and the clocks.
 */
#include "model/x86/amd/amd.h"

/* Bits of ECX in leaf 0x80000001, but for IRPERF, which is in EBX of leaf 0x80000008. */
enum { EXTENDED_APIC = 1 << 3, IBS = 1 << 10, TOPOLOGY_EXTENSIONS = 1 << 22, IRPERF = 1 << 1 };
enum { CORE_COUNTERS = 1 << 23, DF_COUNTERS = 1 << 24, L3_COUNTERS = 1 << 28 };
enum { PERFMON_V2 = 1 << 0, LBR_V2 = 1 << 1, FREEZE = 1 << 2 };         /* EAX of leaf 0x80000022 */
enum { P_STATES = 1 << 7, READ_ONLY_CLOCKS = 1 << 10, RAPL = 1 << 14 }; /* EDX of 0x80000007 */
enum { BRS_BIT = 31 }; /* of EBX in leaf 0x80000008 */
enum {
    OPTIONAL_IBS = CPUID_IBS_ZEN4_EXTENSIONS | CPUID_IBS_LOAD_LATENCY_FILTER | CPUID_IBS_PAGE_SIZES
};
/* The bits of leaf 1 that leaf 0x80000001 does not repeat. */
enum { NOT_REPEATED = CPUID_SYSENTER | CPUID_CLFLUSH | CPUID_SSE | CPUID_SSE2 };
enum { FULLY_ASSOCIATIVE = 0xff, WAYS_IN_CACHE_LEAF = 9, LINES_PER_TAG = 1 << 8 };

/*
 * The entries and ways of a TLB for one page size, in 16 bits. Leaf 0x80000005 has 8 bits for each;
 * the others have 12, and a code for the ways. Unless `ways` is 0, it replaces the TLB's own.
 */
static uint32_t tlb_bits(const struct pmu_tlb_geometry *tlb, uint64_t pages, uint32_t leaf,
                         unsigned ways, unsigned unit)
{
    for (const struct pmu_tlb_geometry *end = tlb + PMU_TLB_ARRAYS; tlb < end; tlb++) {
        if (!(tlb->page_sizes & pages) || !tlb->entries)
            continue;
        ways = ways ? ways : tlb->ways;
        if (leaf == 0x80000005)
            return (ways == tlb->entries ? FULLY_ASSOCIATIVE : pmu_min(ways, UINT8_MAX - 1)) << 8 |
                   pmu_min(tlb->entries, UINT8_MAX);
        return (ways == tlb->entries ? 0xf : pmu_x86_ways_code(ways)) << 12 |
               pmu_min(tlb->entries / unit, PMU_MASK(12));
    }
    return 0;
}

/* A register of these leaves has the data TLB above the instruction TLB. */
#define L1_TLBS(pages) \
    (tlb_bits(sizes->dtlb, pages, leaf, 0, 1) << 16 | tlb_bits(sizes->itlb, pages, leaf, 0, 1))
#define L2_TLBS(pages, data_ways, code_ways)                        \
    (tlb_bits(sizes->l2_dtlb, pages, leaf, data_ways, unit) << 16 | \
     tlb_bits(sizes->l2_itlb, pages, leaf, code_ways, unit))

static uint32_t l1_bits(struct pmu_cache_geometry cache, uint32_t line)
{
    return pmu_min(cache.bytes >> 10, UINT8_MAX) << 24 | cache.ways << 16 | line;
}

/* A size that its field cannot hold shows as the largest that it can. */
static void describe_sizes(const struct pmu_core *core, uint32_t leaf, uint32_t out[4])
{
    const struct pmu_geometry *sizes = core->geometry;
    const struct pmu_amd_part *part = pmu_amd(core);
    uint32_t line = LINES_PER_TAG | pmu_min(sizes->line_bytes, UINT8_MAX);
    unsigned unit = part->x86.extended_21_eax & CPUID_L2_TLBS_IN_32S ? 32 : 1;

    if (leaf == 0x80000005) {
        out[PMU_EAX] = L1_TLBS(PMU_PAGES_2M);
        out[PMU_EBX] = L1_TLBS(PMU_PAGES_4K);
        out[PMU_ECX] = l1_bits(sizes->l1d, line);
        out[PMU_EDX] = l1_bits(sizes->l1i, line);
    } else if (leaf == 0x80000006) {
        out[PMU_EAX] = L2_TLBS(PMU_PAGES_2M, part->l2_dtlb_2m_ways, part->l2_itlb_2m_ways);
        out[PMU_EBX] = L2_TLBS(PMU_PAGES_4K, 0, 0);
        out[PMU_ECX] |= sizes->l2.bytes ? LINES_PER_TAG : 0;
        if (sizes->l3.bytes)
            out[PMU_EDX] = sizes->l3.bytes / (512 << 10) << 18 | WAYS_IN_CACHE_LEAF << 12 | line;
    } else if (leaf == 0x80000019) {
        out[PMU_EAX] = L1_TLBS(PMU_PAGES_1G);
        out[PMU_EBX] = L2_TLBS(PMU_PAGES_1G, 0, 0);
    }
}

static void cpuid(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    const struct pmu_amd_part *part = pmu_amd(core);
    uint32_t basic[4] = {0};

    /* The first two extended leaves repeat some of the first two basic ones. */
    pmu_x86_cpuid(core, "AuthenticAMD", leaf == 0x80000000 ? 0 : leaf, subleaf, out);
    if (leaf == 0x80000000) {
        out[PMU_EAX] = part->x86.last_extended_leaf;
    } else if (leaf == 0x80000001) {
        pmu_x86_cpuid(core, "AuthenticAMD", 1, 0, basic);
        out[PMU_EAX] = basic[PMU_EAX];
        out[PMU_ECX] |= EXTENDED_APIC | TOPOLOGY_EXTENSIONS | CORE_COUNTERS | DF_COUNTERS |
                        L3_COUNTERS | (part->ibs ? IBS : 0);
        out[PMU_EDX] |= part->x86.leaf_1_edx & ~NOT_REPEATED;
    } else if (leaf == 0x80000007) {
        out[PMU_EDX] |= P_STATES | READ_ONLY_CLOCKS | RAPL;
    } else if (leaf == 0x80000008) {
        out[PMU_EBX] |= IRPERF | (uint32_t)part->brs << BRS_BIT;
        out[PMU_ECX] = pmu_x86_core_bits(core) << 12 | (core->package->core_count - 1);
    } else if (leaf == 0x8000001b) {
        out[PMU_EAX] = part->ibs;
    } else if (leaf == 0x8000001d) {
        pmu_x86_cpuid_cache(core, subleaf, out);
    } else if (leaf == 0x8000001e) {
        out[PMU_EAX] = out[PMU_EBX] = core->index;
    } else if (leaf == 0x80000022 && part->perfmon_v2) {
        out[PMU_EAX] =
            PERFMON_V2 | (part->lbr_depth ? LBR_V2 : 0) | (pmu_amd_can_freeze(core) ? FREEZE : 0);
        out[PMU_EBX] = part->counters | part->lbr_depth << 4 | part->df_counters << 10 |
                       part->umcs * PMU_AMD_COUNTERS_PER_UMC << 16;
        out[PMU_ECX] = PMU_BIT(part->umcs) - 1;
    } else {
        describe_sizes(core, leaf, out);
    }
}

static void add_clocks(struct pmu_x86_builder *builder)
{
    const struct pmu_row clock_rows[] = {
        {"MPERF_RO", NULL, 0xc00000e7, .first = 1, .read = pmu_x86_read_perf,
         .write = pmu_x86_ignore_write, .live = PMU_ALL_BITS, .doc = "MPERF, with writes dropped"},
        {"APERF_RO", NULL, 0xc00000e8, .read = pmu_x86_read_perf, .write = pmu_x86_ignore_write,
         .live = PMU_ALL_BITS, .doc = "APERF, with writes dropped"},
        {"IRPERF", "F17H_IRPERF", 0xc00000e9, .role = PMU_ROLE_COUNTER,
         .first = PMU_AMD_IRPERF_COUNTER(&builder->profile), PMU_FIELDS(pmu_amd_count_field),
         .doc = "Retired instructions, while HWCR.irperf_en is set"},
    };

    pmu_x86_add_clocks(builder);
    PMU_ADD_TABLE(builder, clock_rows, PMU_GROUP_CLOCKS, "events/msr.c, include/asm/msr-index.h");
}

/* What the data asks for that is not implemented, or null. */
static const char *refusal(const struct pmu_amd_part *part)
{
    if (part->x86.last_extended_leaf < (part->perfmon_v2 ? 0x80000022 : 0x8000001e))
        return "a CPUID that ends before the leaves of its PMU";
    if (part->counters < 4 || part->counters > 6 || part->df_counters < 4 || part->df_counters > 16)
        return "other than 4 to 6 core counters and 4 to 16 in the data fabric";
    if (!part->perfmon_v2 && (part->counters != 6 || part->df_counters != 4))
        return "other than 6 core and 4 data fabric counters, which only PerfMonV2 can announce";
    if (!part->perfmon_v2 && (part->lbr_depth || part->freezes || part->umcs))
        return "an LBR, freezing or memory controller counters without PerfMonV2";
    if (part->lbr_depth > PMU_MAX_BRANCHES || part->umcs > 2)
        return "more than 32 entries in the LBR, or more than 2 memory controllers";
    if (part->brs && part->perfmon_v2)
        return "BRS together with PerfMonV2";
    if (part->ibs && (part->ibs & ~OPTIONAL_IBS) != CPUID_IBS_FETCHES_AND_OPS)
        return "IBS with other features than bits 9:0 of its CPUID leaf, and any of 11, 12 and 19";
    return NULL;
}

void pmu_amd_build(struct pmu_x86_builder *builder)
{
    const struct pmu_amd_part *part = builder->profile.data;

    builder->refusal = refusal(part);
    if (builder->refusal)
        return;
    builder->profile.traits |= PMU_TRAIT_EXTENDED_APIC;
    builder->profile.cpuid = cpuid;
    builder->profile.check = pmu_amd_check;
    pmu_amd_add_counters(builder, part);
    pmu_amd_add_lbr(builder, part);
    if (part->brs)
        pmu_amd_add_brs(builder);
    if (part->ibs)
        pmu_amd_add_ibs(builder, part);
    pmu_amd_add_uncore(builder, part);
    add_clocks(builder);
    pmu_amd_add_power(builder);
    pmu_amd_add_system(builder, part);
}
