/*
 * AMD's PMU from Zen on: the core counters, with or without the global control of PerfMonV2, the
 * LBR (LbrExtV2) or BRS, IBS, and the uncore. A part's data chooses their sizes and features, and
 * CPUID and the registers follow from it. A write drops reserved bits, where Intel's would fault.
 */
#ifndef MODEL_X86_AMD_AMD_H
#define MODEL_X86_AMD_AMD_H

#include "model/x86/x86.h"

/* pmu_amd_build() refuses the values that are not implemented. */
struct pmu_amd_part {
    struct pmu_x86_part x86;
    uint8_t l2_itlb_2m_ways, l2_dtlb_2m_ways; /* for CPUID; the geometry has those for 4K pages */

    uint8_t counters;
    bool perfmon_v2;
    bool freezes;           /* a PMI can stop the LBR and the counters */
    uint8_t lbr_depth;      /* 0: no LBR */
    bool brs;               /* branch sampling, which has the registers that an LBR would */
    uint32_t ibs;           /* the bits below; 0: no IBS */
    bool ibs_has_16k_pages; /* a fetch's page size has a code for those, between 4K and 2M */
    uint8_t df_counters;    /* of the data fabric */
    uint8_t umcs;           /* memory controllers with counters */
};

/* Leaf 0x8000001b, EAX. The first stands for bits 9:0, from IBS itself to IC_IBS_EXTD_CTL. */
enum {
    CPUID_IBS_FETCHES_AND_OPS = (1 << 10) - 1,
    CPUID_IBS_ZEN4_EXTENSIONS = 1 << 11, /* the filters for misses in L3, and more sources */
    CPUID_IBS_LOAD_LATENCY_FILTER = 1 << 12,
    CPUID_IBS_PAGE_SIZES = 1 << 19, /* an op gives its page's size, whichever TLB had it */
};

/* Leaf 0x80000021, EAX: the sizes of the L2 TLBs are given in units of 32 entries. */
enum { CPUID_L2_TLBS_IN_32S = 1 << 14 };

enum { PMU_AMD_CORE_UNIT, PMU_AMD_L3_UNIT, PMU_AMD_DF_UNIT, PMU_AMD_UMC_UNIT };

/* An event's twelve bits, where a select has them. */
#define PMU_AMD_CODE(event) (((event)&0xff) | (uint64_t)((event) >> 8) << 32)

enum {
    PMU_AMD_FLOPS = 0x003,
    PMU_AMD_LOCKS = 0x025,
    PMU_AMD_SPECULATED_LOCKS = 0x08, /* a bit of its unit mask */
    PMU_AMD_CYCLES = 0x076,
    PMU_AMD_FETCHES = 0x080,
    PMU_AMD_INSTRUCTIONS = 0x0c0,
    PMU_AMD_OPS = 0x0c1,
    PMU_AMD_CONDITIONALS = 0x0d1,
    PMU_AMD_MERGE = 0xfff,
    PMU_AMD_UMC_CLOCKS = 0x00,
};

void pmu_amd_build(struct pmu_x86_builder *builder);

/* The rest is for the files of this folder. */

enum { PMU_AMD_COUNTER_BITS = 48, PMU_AMD_COUNTERS_PER_UMC = 4, PMU_AMD_LBR_FROZEN_BIT = 58 };

/* The hidden counters, whose numbers follow those of the core's counters. */
#define PMU_AMD_IBS_OP_COUNTER(profile) ((profile)->counters)
#define PMU_AMD_IRPERF_COUNTER(profile) ((profile)->counters + 1)
#define PMU_AMD_IBS_FETCH_COUNTER(profile) ((profile)->counters + 2)

enum {
    PMU_AMD_STORED_DEBUG_EXTENSIONS = PMU_STORED_VENDOR,
    PMU_AMD_STORED_HWCR,
    PMU_AMD_STORED_LS_CFG,
    PMU_AMD_STORED_BRS, /* each of these starts a run */
    PMU_AMD_STORED_IBS_FETCH = PMU_AMD_STORED_BRS + 2,
    PMU_AMD_STORED_IBS_OP = PMU_AMD_STORED_IBS_FETCH + 4,
};

static inline const struct pmu_amd_part *pmu_amd(const struct pmu_core *core)
{
    return core->profile->data;
}

static inline bool pmu_amd_can_freeze(const struct pmu_core *core)
{
    return pmu_amd(core)->freezes && !pmu_core_injects(core, PMU_INJECT_NO_LBR_FREEZE);
}

extern const struct pmu_field pmu_amd_count_field[1];

/* Each adds the registers, event units and operations of one feature, as far as the part has it. */
void pmu_amd_add_counters(struct pmu_x86_builder *builder, const struct pmu_amd_part *part);
void pmu_amd_add_lbr(struct pmu_x86_builder *builder, const struct pmu_amd_part *part);
void pmu_amd_add_brs(struct pmu_x86_builder *builder);
void pmu_amd_add_ibs(struct pmu_x86_builder *builder, const struct pmu_amd_part *part);
void pmu_amd_add_uncore(struct pmu_x86_builder *builder, const struct pmu_amd_part *part);
void pmu_amd_add_power(struct pmu_x86_builder *builder);
void pmu_amd_add_system(struct pmu_x86_builder *builder, const struct pmu_amd_part *part);
void pmu_amd_check(const struct pmu_case *found);

/* Whether this counter is merged with the next, which then holds its top 16 bits. */
bool pmu_amd_merged(const struct pmu_core *core, unsigned counter);
void pmu_amd_describe_ibs_fetch(const struct pmu_core *core, struct pmu_setup *setup);
void pmu_amd_describe_ibs_op(const struct pmu_core *core, struct pmu_setup *setup);
/* A period of IBS has run out during that step, or between two steps if it is null. */
void pmu_amd_sample_fetch(struct pmu_core *core, const struct pmu_retired *step);
void pmu_amd_sample_op(struct pmu_core *core, const struct pmu_retired *step);
/* Whether this counter's overflow would start BRS, and whether one has. */
bool pmu_amd_brs_waits_for(const struct pmu_core *core, unsigned counter);
bool pmu_amd_brs_records(const struct pmu_core *core);
/* Whether BRS is on without the two bits that AMD requires with it. */
bool pmu_amd_brs_lacks_ones(const struct pmu_core *core);
/* Follows each overflow: starts BRS if it waits for that, and holds the PMI while it records. */
void pmu_amd_brs_overflow(struct pmu_core *core, unsigned counter);
/* Whether an L3 select chooses no thread, or leaves the slices and cores unchosen. */
bool pmu_amd_l3_unselected(uint64_t select);

#endif
