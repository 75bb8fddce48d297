/* Intel Broadwell-U: family 6, model 61, with architectural performance monitoring version 3. */
#ifndef MODEL_X86_BROADWELL_H
#define MODEL_X86_BROADWELL_H

#include "model/x86/x86.h"

enum {
    PMU_BROADWELL_GENERAL = 4,
    PMU_BROADWELL_FIXED = 3,
    PMU_BROADWELL_FIXED_BIT = 32, /* of the first fixed counter, in the global registers */
    PMU_BROADWELL_BUFFER_BIT = 62,
    PMU_BROADWELL_UNCORE_COUNTERS = 11,
    PMU_BROADWELL_UNCORE_ENABLE = 1 << 29,
};

enum {
    PMU_BROADWELL_CORE_UNIT,
    PMU_BROADWELL_CBOX_UNIT,
    PMU_BROADWELL_ARB_UNIT,
};

enum {
    PMU_BROADWELL_STORED_FIXED_CONTROL = PMU_STORED_VENDOR,
    PMU_BROADWELL_STORED_OFFCORE, /* two */
    PMU_BROADWELL_STORED_PEBS_ENABLE = PMU_BROADWELL_STORED_OFFCORE + 2,
    PMU_BROADWELL_STORED_LATENCY,
    PMU_BROADWELL_STORED_DS_AREA,
};

enum {
    PMU_MSR_PMC0 = 0xc1,
    PMU_MSR_FIXED_CTR0 = 0x309,
    PMU_MSR_PEBS_ENABLE = 0x3f1,
    PMU_MSR_DS_AREA = 0x600,
};

/* Events, with their unit masks above them. */
enum {
    PMU_BROADWELL_CYCLES = 0x003c,
    PMU_BROADWELL_INSTRUCTIONS = 0x00c0,
    PMU_BROADWELL_PRECISE_INSTRUCTIONS = 0x01c0,
    PMU_BROADWELL_REFERENCE = 0x0300, /* Linux's name for fixed counter 2; no select takes it */
    PMU_BROADWELL_OFFCORE0 = 0x01b7,
    PMU_BROADWELL_OFFCORE1 = 0x01bb,
    PMU_BROADWELL_LOAD_LATENCY = 0x01cd,
};

enum {
    PMU_DEBUGCTL_TRACE = 1 << 6 | 1 << 7,
    PMU_DEBUGCTL_BTINT = 1 << 8,
    PMU_DEBUGCTL_BTS_OFF_OS = 1 << 9,
    PMU_DEBUGCTL_BTS_OFF_USR = 1 << 10,
};

extern const struct pmu_profile pmu_broadwell;

/* broadwell_core.c */
extern const struct pmu_field pmu_broadwell_select_fields[10];
extern const struct pmu_table pmu_broadwell_counters, pmu_broadwell_branches;
void pmu_broadwell_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
void pmu_broadwell_describe_lbr(const struct pmu_core *core, struct pmu_lbr_setup *setup);
void pmu_broadwell_requested(struct pmu_core *core);
void pmu_broadwell_debug_exception(struct pmu_core *core);
uint64_t pmu_broadwell_frozen_bits(const struct pmu_core *core, uint32_t address);

/* broadwell_ds.c */
extern const struct pmu_table pmu_broadwell_debug_store;
void pmu_broadwell_record(struct pmu_core *core, unsigned counter, const struct pmu_retired *step);
void pmu_broadwell_trace(struct pmu_core *core, const struct pmu_branch *branch);

/* broadwell_uncore.c */
extern const struct pmu_table pmu_broadwell_uncore;
extern const struct pmu_event_unit pmu_broadwell_cbox_unit, pmu_broadwell_arb_unit,
    pmu_broadwell_imc_unit;
void pmu_broadwell_describe_uncore(const struct pmu_core *core, unsigned counter,
                                   struct pmu_setup *setup);

/* broadwell_check.c */
void pmu_broadwell_check(const struct pmu_case *found);

/* broadwell_events.c and broadwell_names.c */
extern const struct pmu_event_unit pmu_broadwell_core_unit;
extern const struct pmu_generic_event pmu_broadwell_generics[];
extern const struct pmu_event_family pmu_broadwell_names[];

#endif
