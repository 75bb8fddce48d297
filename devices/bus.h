/* A bus: an address space (memory, ports or PCI) that routes each access to a device. */
#ifndef DEVICES_BUS_H
#define DEVICES_BUS_H

#include <pmuemu/chipset.h>

enum { PMU_BUS_DEVICES = 16 };

/* All zeroes is an empty bus. */
struct pmu_bus {
    unsigned count;
    struct pmu_device devices[PMU_BUS_DEVICES];
};

enum pmu_status pmu_bus_add(struct pmu_bus *bus, const struct pmu_device *device,
                            struct pmu_error *error);

bool pmu_bus_has_device(const struct pmu_bus *bus, uint64_t address);
/* An access goes, whole, to the device that holds its first byte. */
uint64_t pmu_bus_read(const struct pmu_bus *bus, uint64_t address, unsigned size);
void pmu_bus_write(const struct pmu_bus *bus, uint64_t address, unsigned size, uint64_t value);

#endif
