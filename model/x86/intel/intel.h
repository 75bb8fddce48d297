/*
 * Intel's PMU: the architectural counters, the LBR, the debug store (PEBS and BTS), and the uncore
 * of client parts. A part's data chooses their versions, sizes and features, and CPUID and the
 * registers follow from it. A write that sets a reserved bit faults.
 */
#ifndef MODEL_X86_INTEL_INTEL_H
#define MODEL_X86_INTEL_INTEL_H

#include "model/x86/x86.h"

/* An event that only some counters can count: any whose code, under the mask, is this one. */
struct pmu_intel_constraint {
    uint16_t code, mask;
    uint8_t counters; /* bit n: general counter n */
};

/* The data source field of a latency event's PEBS record. */
struct pmu_intel_sources {
    uint8_t codes[PMU_SOURCE_KINDS]; /* L1, L2, L3, modified in another core, memory */
    uint8_t tlb_miss, locked;        /* the bit for each */
};

enum { PMU_INTEL_ADAPTIVE_FORMAT = 4, PMU_INTEL_ARCH_LBR_FORMAT = 0x3f };

/* The kinds of core in a hybrid part, as CPUID leaf 0x1a has them. */
enum { PMU_INTEL_E_CORE = 0x20, PMU_INTEL_P_CORE = 0x40 };

/* The generations of the uncore, which differ in their addresses and their memory controllers. */
enum { PMU_INTEL_UNCORE_BROADWELL, PMU_INTEL_UNCORE_ALDER_LAKE };

/* pmu_intel_build() refuses the values that are not implemented. */
struct pmu_intel_part {
    struct pmu_x86_part x86;
    uint8_t descriptors[15];           /* the bytes of CPUID leaf 2 after its first */
    uint8_t platform_id, lowest_ratio; /* see PLATFORM_ID and PLATFORM_INFO */
    uint32_t limit_reasons;            /* the address of CORE_PERF_LIMIT_REASONS, if it exists */
    bool states_immunities;            /* it has ARCH_CAPABILITIES */
    uint8_t core_type;                 /* 0 unless the part is hybrid */
    /* PMU_C() of the states whose time is counted. Those of the package may include C0. */
    uint16_t core_states, package_states;
    uint16_t tdp;         /* in watts; 0: no RAPL */
    bool platform_energy; /* RAPL has a domain for the whole platform */

    uint8_t version; /* of architectural performance monitoring */
    uint8_t general_counters, general_bits, fixed_counters, fixed_bits;
    struct pmu_intel_constraint constraints[12]; /* the first that matches holds */
    /* The events that OFFCORE_RSP0 and 1, PEBS_LD_LAT and PEBS_FRONTEND filter. */
    uint16_t offcore_events[2], latency_event, frontend_events[3];
    bool perf_metrics;
    bool full_width_writes, freezes_in_smm;
    uint8_t lbr_depth, lbr_format;      /* a depth of 0: no LBR */
    uint8_t pebs_counters, pebs_format; /* no counters: no PEBS */
    uint64_t pebs_at_wrap;              /* status bits of the counters with precise distribution */
    uint16_t store_latency_event;
    uint16_t auxiliary_event; /* the real part needs it to run beside the load latency event */
    bool splits_latency;      /* into that of the instruction and that of the caches */
    struct pmu_intel_sources data_sources;
    bool bts;
    bool period_errata; /* BDM11 and BDM55, for the checker */
    uint8_t uncore;     /* its generation */
    uint8_t l3_slices;  /* the most that have counters; 0: no uncore counters */
    bool imc;           /* the memory controller has counters */
};

#define PMU_C(state) (1 << (state))

/* Descriptors of leaf 2. */
enum {
    CPUID_DTLB_4K_64 = 0x03,
    CPUID_DTLB_2M_32_1G_4 = 0x63,
    CPUID_ITLB_2M_8 = 0x76,
    CPUID_ITLB_4K_64 = 0xb5,
    CPUID_L2_TLB_1536_1G_16 = 0xc3,
    CPUID_PREFETCH_64 = 0xf0,
    CPUID_TLBS_IN_LEAF_18 = 0xfe,
    CPUID_CACHES_IN_LEAF_4 = 0xff,
};

enum { PMU_INTEL_CORE_UNIT, PMU_INTEL_CBOX_UNIT, PMU_INTEL_ARB_UNIT, PMU_INTEL_CLOCK_UNIT };

/* Events, with their unit masks above them. */
enum {
    PMU_INTEL_CYCLES = 0x003c,
    PMU_INTEL_INSTRUCTIONS = 0x00c0,
    PMU_INTEL_REFERENCE = 0x0300,     /* Linux's code for fixed counter 2; no select takes it */
    PMU_INTEL_TOPDOWN_SLOTS = 0x0400, /* the same for fixed counter 3 */
    PMU_INTEL_OFFCORE0 = 0x01b7,
    PMU_INTEL_OFFCORE1 = 0x01bb,
    PMU_INTEL_LOAD_LATENCY = 0x01cd,
    PMU_INTEL_UNCORE_CLOCK = 0xff, /* Linux's code for the uncore's fixed counter */
};

/* Bits of OFFCORE_RSP. */
#define PMU_OFFCORE_ANY_RESPONSE PMU_BIT(16)
#define PMU_OFFCORE_L3_HIT (PMU_MASK(4) << 18)
#define PMU_OFFCORE_LOCAL_DRAM PMU_BIT(26)
#define PMU_OFFCORE_SNOOP(n) PMU_BIT(31 + (n))

void pmu_intel_build(struct pmu_x86_builder *builder);

/* The rest is for the files of this folder. */

enum {
    PMU_INTEL_STORED_FIXED_CONTROL = PMU_STORED_VENDOR,
    PMU_INTEL_STORED_OFFCORE, /* two */
    PMU_INTEL_STORED_PEBS_ENABLE = PMU_INTEL_STORED_OFFCORE + 2,
    PMU_INTEL_STORED_PEBS_GROUPS,
    PMU_INTEL_STORED_LATENCY,
    PMU_INTEL_STORED_FRONTEND,
    PMU_INTEL_STORED_DS_AREA,
};

enum { PMU_INTEL_MEMORY_GROUP = 1 << 0 }; /* of PEBS_DATA_CFG */
enum { PMU_MSR_PEBS_ENABLE = 0x3f1, PMU_MSR_DS_AREA = 0x600 };
enum { PMU_INTEL_BUFFER_BIT = 62, PMU_INTEL_UNCORE_ENABLE = 1 << 29 };
/* Alder Lake's programmable IMC counters. The package stores three controls for them. */
enum { PMU_INTEL_IMC_COUNTERS = 10, PMU_INTEL_STORED_IMC_CONTROL = PMU_STORED_SELECT };
enum { PMU_MSR_PERF_METRICS = 0x329, PMU_INTEL_SLOTS = 3 /* the fixed counter of slots */ };
/* More bits of the global status. From version 4 on, a freeze sets the last two. */
enum { PMU_INTEL_METRICS_BIT = 48, PMU_INTEL_LBR_FROZEN_BIT = 58, PMU_INTEL_FROZEN_BIT = 59 };

static inline const struct pmu_intel_part *pmu_intel(const struct pmu_core *core)
{
    return core->profile->data;
}

/* Each adds the registers, event units and operations of one feature, as far as the part has it. */
void pmu_intel_add_counters(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);
void pmu_intel_add_metrics(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);
void pmu_intel_add_lbr(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);
void pmu_intel_add_arch_lbr(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);
void pmu_intel_add_debug_store(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);
void pmu_intel_add_uncore(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);
void pmu_intel_add_imc(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);

void pmu_intel_cpuid(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4]);
/* Turns the setup of fixed counter 3 into that of the hidden counter behind one metric. */
void pmu_intel_describe_metric(const struct pmu_core *core, unsigned metric,
                               struct pmu_setup *setup);
/* Completes a setup that has its select's code. `number` counts from the IMC's first counter. */
void pmu_intel_describe_imc(const struct pmu_core *core, unsigned number, struct pmu_setup *setup);
void pmu_intel_check(const struct pmu_case *found);

/* power.c and system.c */

enum { PMU_INTEL_SPEEDSTEP = 1 << 16 }; /* of MISC_ENABLE */

void pmu_intel_add_power(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);
void pmu_intel_reset_ratios(struct pmu_core *core);
void pmu_intel_add_system(struct pmu_x86_builder *builder, const struct pmu_intel_part *part);
/* Changes the bits of a leaf that these registers announce or control. */
void pmu_intel_cpuid_controls(const struct pmu_core *core, uint32_t leaf, uint32_t out[4]);

/* arch_lbr.c: these add to what other files have filled in. */

void pmu_intel_describe_arch_lbr(const struct pmu_core *core, struct pmu_lbr_setup *setup);
void pmu_intel_arch_lbr_cpuid(const struct pmu_intel_part *part, uint32_t leaf, uint32_t subleaf,
                              uint32_t out[4]);

/* debug_store.c: the first two tell listeners why they fail. */

bool pmu_intel_append_pebs(struct pmu_core *core, void *record, size_t size);
bool pmu_intel_read_reload(struct pmu_core *core, unsigned counter, uint64_t *value);
/* Why a record of that size could not be appended now, or null. */
const char *pmu_intel_pebs_obstacle(const struct pmu_core *core, size_t size);

/* pebs.c: for pmu_profile.record and record_obstacle. */

void pmu_intel_write_pebs(struct pmu_core *core, unsigned counters, const struct pmu_retired *step);
const char *pmu_intel_record_obstacle(const struct pmu_core *core, unsigned counter);

#endif
