/* Every kind of machine, seen alike. */
#ifndef TRACES_TARGET_H
#define TRACES_TARGET_H

#include <pmuemu/target.h>

#include "cpu/cpu.h"
#include "model/observer.h"

struct pmu_machine {
    struct pmu_target target;
    const struct pmu_profile *profile;
    unsigned cores;
    /* Null where nothing executes. */
    struct pmu_engine *engine;
    struct pmu_ram *ram;
    struct pmu_cpu *cpus[PMU_MAX_CORES];
};

struct pmu_machine pmu_machine_of(const struct pmu_target *target);

/* A core, with the model up to date. */
struct pmu_core *pmu_machine_core(const struct pmu_machine *machine, unsigned index);
unsigned pmu_machine_index(const struct pmu_machine *machine, const struct pmu_cpu *cpu);

/* Walks that core's page tables for a read at its present level. It changes nothing. */
struct pmu_paging pmu_machine_walk(const struct pmu_machine *machine, unsigned index, uint64_t va,
                                   struct pmu_walk *walk);

/* Those of a kernel or an image, or null. For Linux, the first call may take seconds. */
struct pmu_symbols *pmu_machine_kernel_symbols(const struct pmu_machine *machine);

#endif
