/* What the files of the Cortex-A76 share: its profile, its PMU and its events. */
#ifndef MODEL_ARM64_CORTEX_A76_H
#define MODEL_ARM64_CORTEX_A76_H

#include "model/core.h"

/* A system register's address is bits 20:5 of the MRS that reads it. All of ours have op0 3. */
#define PMU_ARM64_REGISTER(op1, crn, crm, op2) \
    (3 << 14 | (op1) << 11 | (crn) << 7 | (crm) << 3 | (op2))

enum { PMU_ARM64_EVENT_COUNTERS = 6, PMU_ARM64_TYPE_FIELDS = 7 };
enum { PMU_ARM64_SW_INCR = 0x00, PMU_ARM64_CPU_CYCLES = 0x11, PMU_ARM64_CHAIN = 0x1e };

enum {
    PMU_ARM64_PMCNTENSET = PMU_ARM64_REGISTER(3, 9, 12, 1),
    PMU_ARM64_PMINTENSET = PMU_ARM64_REGISTER(0, 9, 14, 1),
    PMU_ARM64_PMSELR = PMU_ARM64_REGISTER(3, 9, 12, 5),
    PMU_ARM64_PMXEVTYPER = PMU_ARM64_REGISTER(3, 9, 13, 1),
    PMU_ARM64_PMXEVCNTR = PMU_ARM64_REGISTER(3, 9, 13, 2),
    PMU_ARM64_PMEVCNTR0 = PMU_ARM64_REGISTER(3, 14, 8, 0), /* 32 of them, and then 32 PMEVTYPER */
};

/* check.c */

void pmu_arm64_check(const struct pmu_case *found);

/* pmuv3.c */

extern const struct pmu_row pmu_arm64_counter_rows[17];
extern const struct pmu_field pmu_arm64_type_fields[PMU_ARM64_TYPE_FIELDS];

void pmu_arm64_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
void pmu_arm64_wrapped(struct pmu_core *core, unsigned counter, const struct pmu_retired *step);
uint32_t pmu_arm64_selected(const struct pmu_core *core, uint32_t address);
/* For an address among pmu_arm64_counter_rows. */
bool pmu_arm64_user_may_count(const struct pmu_core *core, uint32_t address, bool write);

/* cortex_a76_events.c */

extern const struct pmu_event_unit pmu_cortex_a76_unit;
extern const struct pmu_generic_codes pmu_cortex_a76_generics;

#endif
