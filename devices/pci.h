/* PCI configuration space, and the two ways in which a PC reaches it. */
#ifndef DEVICES_PCI_H
#define DEVICES_PCI_H

#include "devices/bus.h"

enum { PMU_PCI_CONFIG_BYTES = 256 };

/* A register of a function. Bytes that no register claims read 0 and drop writes. */
struct pmu_pci_register {
    uint8_t offset, size;
    uint64_t reset, writable;
};

struct pmu_pci_function {
    uint8_t bytes[PMU_PCI_CONFIG_BYTES];
    uint8_t writable[PMU_PCI_CONFIG_BYTES];
};

/* `registers` ends with a row of size 0. */
void pmu_pci_function_reset(struct pmu_pci_function *function,
                            const struct pmu_pci_register *registers);
/* The function as a device for configuration space, at a PMU_PCI_ADDRESS. */
struct pmu_device pmu_pci_function_device(struct pmu_pci_function *function, uint32_t address);

/* Configuration mechanism 1: an address port at 0xCF8 and a data port at 0xCFC. */
struct pmu_pci_ports {
    const struct pmu_bus *space;
    uint32_t address;
};

struct pmu_device pmu_pci_ports_device(struct pmu_pci_ports *ports);

/* Memory-mapped configuration (ECAM), for bus 0 alone: a page for each function. */
#define PMU_PCI_WINDOW UINT64_C(0xf8000000)
enum { PMU_PCI_WINDOW_BYTES = 1 << 20 };

struct pmu_device pmu_pci_window_device(struct pmu_bus *space);

#endif
