/* A chipset on a package with no CPUs, and a record of what its APICs signal. */
#ifndef TESTS_DEVICES_RIG_H
#define TESTS_DEVICES_RIG_H

#include <pmuemu/chipset.h>

#include "tests/support/test.h"

enum { RIG_CORES = 4 };

/* Offsets in the APIC's page. */
enum {
    APIC_ID = 0x20,
    APIC_TPR = 0x80,
    APIC_EOI = 0xb0,
    APIC_LDR = 0xd0,
    APIC_DFR = 0xe0,
    APIC_SVR = 0xf0,
    APIC_ICR = 0x300,
    APIC_ICR_HIGH = 0x310,
    APIC_TIMER = 0x320,
    APIC_LVTPC = 0x340,
    APIC_INITIAL = 0x380,
    APIC_CURRENT = 0x390,
    APIC_DIVIDE = 0x3e0,
};

struct rig {
    struct pmu_package *package;
    struct pmu_chipset *chipset;
    struct {
        bool interrupt;
        unsigned nmis, inits, start_vector;
    } cores[RIG_CORES];
};

/* Every APIC is software-enabled. */
void rig_open(struct rig *rig, const char *cpu);
void rig_open_with(struct rig *rig, const char *cpu, struct pmu_config config);
void rig_close(struct rig *rig);

uint32_t rig_read_apic(struct rig *rig, unsigned core, unsigned offset);
void rig_write_apic(struct rig *rig, unsigned core, unsigned offset, uint32_t value);

/* Retires one instruction on core 0, which loads from `address` unless that is 0. */
void rig_retire(struct rig *rig, uint64_t address);

#endif
