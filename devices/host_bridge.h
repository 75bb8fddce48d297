/* PCI function 00:00.0, and on Intel parts the memory controller (IMC) that its MCHBAR maps. */
#ifndef DEVICES_HOST_BRIDGE_H
#define DEVICES_HOST_BRIDGE_H

#include "base/state.h"
#include "devices/pci.h"

enum { PMU_IMC_COUNTERS = 5 };

struct pmu_host_bridge {
    struct pmu_package *package;
    bool has_imc, has_two_imcs; /* Broadwell's, or Alder Lake's */
    struct pmu_pci_function function;
    uint64_t imc_offsets[PMU_IMC_COUNTERS]; /* each counter minus the traffic that it counts */
};

void pmu_host_bridge_init(struct pmu_host_bridge *bridge, struct pmu_package *package);
void pmu_host_bridge_state(struct pmu_host_bridge *bridge, struct pmu_state *state);

/* False if `pa` is not in an enabled MCHBAR window. */
bool pmu_host_bridge_read(struct pmu_host_bridge *bridge, uint64_t pa, unsigned size,
                          uint64_t *value);
bool pmu_host_bridge_write(struct pmu_host_bridge *bridge, uint64_t pa, unsigned size,
                           uint64_t value);
/* False if there is no counter at that offset. */
bool pmu_host_bridge_preset(struct pmu_host_bridge *bridge, unsigned offset, uint32_t value);

#endif
