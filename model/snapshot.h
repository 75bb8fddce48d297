#ifndef MODEL_SNAPSHOT_H
#define MODEL_SNAPSHOT_H

#include <pmuemu/core.h>

#include "base/state.h"

/*
 * The whole model: every core with its pipeline, and what they share. Restore into a package of
 * the same configuration. Wires, hosts, listeners and meters stay as they are.
 */
void pmu_package_state(struct pmu_package *package, struct pmu_state *state);

#endif
