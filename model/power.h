/*
 * The power model: how long cores and their package sleep, and the energy that they use. Both
 * follow from totals that the model keeps anyway. docs/platform.md states the rules.
 */
#ifndef MODEL_POWER_H
#define MODEL_POWER_H

#include <pmuemu/core.h>

/* Ticks of the base frequency for which a core, or every core at once, was in these states. */
struct pmu_sleep {
    uint64_t halted;
    uint64_t asleep; /* the part of that in C6 */
};

/* A core's latest halt, which lasts until it takes another step. */
struct pmu_halt {
    uint64_t step, time; /* at its start */
};

/* Called before that many ticks pass with the core halted. */
void pmu_power_idle(struct pmu_core *core, uint64_t ticks);

enum pmu_power_domain {
    PMU_POWER_CORE,
    PMU_POWER_CORES,
    PMU_POWER_PACKAGE, /* the cores, and what they share */
    PMU_POWER_MEMORY,
    PMU_POWER_PLATFORM, /* the package and memory */
};

/* The energy used since reset, in units of 2^-`shift` J, as a 32-bit counter shows it. */
uint32_t pmu_power_energy(const struct pmu_core *core, enum pmu_power_domain domain,
                          unsigned shift);

#endif
