/* What machines, reports and debuggers need of the model beyond <pmuemu/core.h>. */
#ifndef MODEL_PACKAGE_H
#define MODEL_PACKAGE_H

#include <pmuemu/core.h>

#include "base/state.h"

enum { PMU_MAX_CORES = 8, PMU_MAX_COUNTERS = 20 };

/* The machine that runs code on a package. Null where none does, as for an imported trace. */
struct pmu_machine *pmu_package_machine(const struct pmu_package *package);
void pmu_package_set_machine(struct pmu_package *package, struct pmu_machine *machine);

/*
 * Saves or restores the whole model: every core with its pipeline, and what they share. Restore
 * into a package of the same configuration. Wires, hosts, listeners and meters stay as they are.
 */
void pmu_package_state(struct pmu_package *package, struct pmu_state *state);

/* What a wire to a level-sensitive input has besides. These get the wire's context. */
struct pmu_level {
    /* Arm's PMU has stopped asserting its interrupt. One that is still skidding is never raised. */
    void (*lower)(void *context);
    /* The first thing that would keep the core from taking the interrupt now, or null. */
    const char *(*obstacle)(void *context);
};

/* As pmu_core_set_wire(). Call pmu_core_unmask() whenever the core acknowledges the interrupt. */
void pmu_core_set_level_wire(struct pmu_core *core, const struct pmu_wire *wire,
                             const struct pmu_level *level);

/* Adds one to a signal that a kernel would count: PMU_SIG_PAGE_FAULTS or a later one. */
void pmu_package_count(struct pmu_package *package, enum pmu_package_signal signal);
/* Exchanges the values in a core's counters with these, as Linux does when it switches tasks. */
void pmu_core_swap_counts(struct pmu_core *core, uint64_t values[PMU_MAX_COUNTERS]);

struct pmu_place_name {
    char text[160];
};

/* "symbol+0x1c", or "" if the address has no name. */
struct pmu_place_name pmu_package_symbol(const struct pmu_package *package, uint64_t va);

/* A signal's total over both privilege levels. */
uint64_t pmu_core_both_totals(const struct pmu_core *core, enum pmu_signal signal);
/* Whether the LBR is enabled and not frozen. */
bool pmu_core_records_branches(const struct pmu_core *core);
/* 0 if the part has no LBR. */
unsigned pmu_profile_lbr_depth(const struct pmu_profile *profile);

#endif
