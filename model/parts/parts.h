/* The list of parts, and the event tables that x86 parts can share. See docs/parts.md. */
#ifndef MODEL_PARTS_PARTS_H
#define MODEL_PARTS_PARTS_H

#include "model/x86/x86.h"

/* To add a part, add its line. The first of each architecture is that architecture's default. */
#define PMU_PARTS_LIST(PART) \
    PART(pmu_zen4)           \
    PART(pmu_zen3)           \
    PART(pmu_zen5)           \
    PART(pmu_broadwell)      \
    PART(pmu_alderlake)      \
    PART(pmu_alderlake_e)    \
    PART(pmu_cortex_a76)     \
    PART(pmu_ultrasparc)     \
    PART(pmu_mpc885)

#define PMU_DECLARE_PART(name) extern const struct pmu_profile name;
PMU_PARTS_LIST(PMU_DECLARE_PART)

extern const struct pmu_x86_names pmu_broadwell_names, pmu_zen3_names, pmu_zen4_names,
    pmu_zen5_names;
extern const struct pmu_x86_signals pmu_broadwell_signals[PMU_MAX_UNITS],
    pmu_zen_signals[PMU_MAX_UNITS];

extern const struct pmu_x86_names pmu_golden_cove_names, pmu_gracemont_names;
extern const struct pmu_x86_signals pmu_golden_cove_signals[PMU_MAX_UNITS],
    pmu_gracemont_signals[PMU_MAX_UNITS];

#endif
