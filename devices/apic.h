/* A core's local APIC, in xAPIC or x2APIC mode, with AMD's extended entries if it has them. */
#ifndef DEVICES_APIC_H
#define DEVICES_APIC_H

#include <pmuemu/chipset.h>

#include "base/state.h"
#include "devices/apic_timer.h"

enum pmu_delivery {
    PMU_DELIVER_FIXED,
    PMU_DELIVER_LOWEST_PRIORITY,
    PMU_DELIVER_NMI = 4,
    PMU_DELIVER_INIT,
    PMU_DELIVER_STARTUP,
};

/* An interrupt on its way from an APIC or the I/O APIC. */
struct pmu_apic_message {
    uint8_t vector;
    uint8_t delivery; /* enum pmu_delivery */
    bool level_triggered;
    bool logical;
    uint32_t destination;
    uint32_t cores; /* if not 0, the receivers as a bit mask, in place of the destination */
};

/* Decodes the low word of an ICR, an LVT entry or a redirection entry, which share a layout. */
struct pmu_apic_message pmu_apic_message(uint32_t word, uint32_t destination);

struct pmu_apic_bus {
    void *context;
    void (*send)(void *context, const struct pmu_apic_message *message);
    /* A level-triggered interrupt has been served. */
    void (*end_of_interrupt)(void *context, uint8_t vector);
};

enum { PMU_APIC_REGISTERS = 0x54 };

struct pmu_apic {
    struct pmu_core *core;
    struct pmu_cpu_lines lines;
    struct pmu_apic_bus bus;
    unsigned id;
    bool extended, has_tsc_deadline, masks_pmi;

    uint64_t base;
    uint32_t regs[PMU_APIC_REGISTERS]; /* by offset / 16 */
    uint32_t errors;                   /* since the ESR was last written */
    bool requesting;
    struct pmu_apic_timer timer;
};

/* Connects the core's PMU to the APIC by a pointer, so the APIC must not move afterwards. */
void pmu_apic_init(struct pmu_apic *apic, struct pmu_core *core, const struct pmu_cpu_lines *lines,
                   const struct pmu_apic_bus *bus);
void pmu_apic_state(struct pmu_apic *apic, struct pmu_state *state);

/* False unless `pa` is in the page of an APIC in xAPIC mode. */
bool pmu_apic_read(struct pmu_apic *apic, uint64_t pa, unsigned size, uint64_t *value);
bool pmu_apic_write(struct pmu_apic *apic, uint64_t pa, unsigned size, uint64_t value);

bool pmu_apic_has_msr(uint32_t address);
/* False means #GP. */
bool pmu_apic_rdmsr(struct pmu_apic *apic, uint32_t address, uint64_t *value);
bool pmu_apic_wrmsr(struct pmu_apic *apic, uint32_t address, uint64_t value);

/* The task priority class, which is CR8. */
unsigned pmu_apic_cr8(const struct pmu_apic *apic);
void pmu_apic_set_cr8(struct pmu_apic *apic, unsigned value);

/* Takes the message if it is addressed to this APIC, and says whether it did. */
bool pmu_apic_receive(struct pmu_apic *apic, const struct pmu_apic_message *message);
int pmu_apic_acknowledge(struct pmu_apic *apic);

uint64_t pmu_apic_deadline(const struct pmu_apic *apic);
void pmu_apic_tick(struct pmu_apic *apic);

#endif
