/* The I/O APIC, which turns interrupt lines into messages for the local APICs. */
#ifndef DEVICES_PC_IOAPIC_H
#define DEVICES_PC_IOAPIC_H

#include "devices/chipset.h"

#define PMU_IOAPIC_BASE UINT64_C(0xfec00000)

enum { PMU_IOAPIC_PINS = 24 };

struct pmu_ioapic {
    struct pmu_chipset *chipset;
    struct {
        uint64_t entries[PMU_IOAPIC_PINS];
        uint32_t asserted; /* a bit for each pin */
        uint32_t id;
        uint8_t select;
    } state;
};

struct pmu_device pmu_ioapic_init(struct pmu_ioapic *ioapic, struct pmu_chipset *chipset);
void pmu_ioapic_set(struct pmu_ioapic *ioapic, unsigned pin, bool asserted);

#endif
