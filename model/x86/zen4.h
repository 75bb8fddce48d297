/* AMD Zen 4: family 19h, model 61h, with PerfMonV2, LbrExtV2 and IBS. */
#ifndef MODEL_X86_ZEN4_H
#define MODEL_X86_ZEN4_H

#include "model/x86/x86.h"

enum {
    PMU_ZEN4_COUNTERS = 6,
    PMU_ZEN4_IBS_COUNTER = PMU_ZEN4_COUNTERS,
    PMU_ZEN4_IRPERF_COUNTER,

    /* The uncore's counters, in their order. */
    PMU_ZEN4_L3_COUNTERS = 6,
    PMU_ZEN4_DF_COUNTERS = 16,
    PMU_ZEN4_UMCS = 2,
    PMU_ZEN4_UMC_COUNTERS = 4 * PMU_ZEN4_UMCS,

    PMU_ZEN4_LBR_FROZEN_BIT = 58,
    PMU_ZEN4_FROZEN_BIT = 59,
};

enum { PMU_ZEN4_CORE_UNIT, PMU_ZEN4_L3_UNIT, PMU_ZEN4_DF_UNIT, PMU_ZEN4_UMC_UNIT };

enum {
    PMU_ZEN4_STORED_DEBUG_EXTENSIONS = PMU_STORED_VENDOR,
    PMU_ZEN4_STORED_HWCR,
    PMU_ZEN4_STORED_LS_CFG,
    PMU_ZEN4_STORED_IBS, /* and those after it */
};

/* An event's twelve bits, where a select has them. */
#define PMU_ZEN4_CODE(event) (((event)&0xff) | (uint64_t)((event) >> 8) << 32)

enum {
    PMU_ZEN4_FLOPS = 0x003,
    PMU_ZEN4_CYCLES = 0x076,
    PMU_ZEN4_INSTRUCTIONS = 0x0c0,
    PMU_ZEN4_OPS = 0x0c1,
    PMU_ZEN4_CONDITIONALS = 0x0d1,
    PMU_ZEN4_MERGE = 0xfff,
};

extern const struct pmu_profile pmu_zen4;

/* zen4_core.c */
extern const struct pmu_field pmu_zen4_select_fields[12];
extern const struct pmu_table pmu_zen4_counters, pmu_zen4_branches;
void pmu_zen4_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
void pmu_zen4_describe_lbr(const struct pmu_core *core, struct pmu_lbr_setup *setup);
void pmu_zen4_wrapped(struct pmu_core *core, unsigned counter, const struct pmu_retired *step);
void pmu_zen4_requested(struct pmu_core *core);
/* Whether the next counter supplies this one's top 16 bits. */
bool pmu_zen4_merged(const struct pmu_core *core, unsigned counter);

/* zen4_ibs.c */
extern const struct pmu_table pmu_zen4_ibs;
void pmu_zen4_describe_ibs(const struct pmu_core *core, struct pmu_setup *setup);
void pmu_zen4_sample(struct pmu_core *core, const struct pmu_retired *step);

/* zen4_uncore.c */
extern const struct pmu_table pmu_zen4_uncore;
extern const struct pmu_event_unit pmu_zen4_l3_unit, pmu_zen4_df_unit, pmu_zen4_umc_unit;
void pmu_zen4_describe_uncore(const struct pmu_core *core, unsigned counter,
                              struct pmu_setup *setup);
/* Whether an L3 select is one that forgot to choose threads, slices and cores. */
bool pmu_zen4_l3_unselected(uint64_t select);

/* zen4_check.c */
void pmu_zen4_check(const struct pmu_case *found);

/* zen4_events.c and zen4_names.c */
extern const struct pmu_event_unit pmu_zen4_core_unit;
extern const struct pmu_generic_event pmu_zen4_generics[];
extern const struct pmu_event_family pmu_zen4_names[];

#endif
