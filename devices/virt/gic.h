/*
 * A GICv3 with one security state and affinity routing always on, and with no LPIs. Core n has
 * affinity 0.0.0.n. gic.c decides what each core is offered and is its CPU interface;
 * gic_frames.c is the memory-mapped distributor and redistributors.
 */
#ifndef DEVICES_VIRT_GIC_H
#define DEVICES_VIRT_GIC_H

#include <pmuemu/chipset.h>

#include "model/package.h"

enum {
    PMU_GIC_SGIS = 16,
    PMU_GIC_FIRST_SPI = 32,
    PMU_GIC_INTERRUPTS = 256,
    PMU_GIC_SPURIOUS = 1023,
    PMU_GIC_BANK = 32,
    PMU_GIC_PRIORITY_MASK = 0xf8, /* five bits, as in the Cortex-A76's CPU interface */
    PMU_GIC_GROUPS = 2,
};

enum { PMU_GIC_FRAME = 0x10000, PMU_GIC_REDISTRIBUTOR = 2 * PMU_GIC_FRAME };

/* Group 0 is signalled as FIQ, and group 1 as IRQ. */
enum pmu_gic_signal { PMU_GIC_QUIET, PMU_GIC_FIQ, PMU_GIC_IRQ };

struct pmu_gic_wires {
    void *context;
    void (*signal)(void *context, unsigned core, enum pmu_gic_signal signal); /* on each change */
    void (*acknowledged)(void *context, unsigned core, unsigned id);
};

/* 32 interrupts, with a bit for each in every word. */
struct pmu_gic_bank {
    uint32_t group, enabled, active, edge;
    uint32_t latched; /* pending because of an edge or a write */
    uint32_t level;   /* of the input */
    uint8_t priority[PMU_GIC_BANK];
};

/* What ICC_*_EL1 hold. The arrays are by group. */
struct pmu_gic_interface {
    uint8_t mask, control;
    uint8_t binary_point[PMU_GIC_GROUPS];
    bool enabled[PMU_GIC_GROUPS];
    uint32_t active_priorities[PMU_GIC_GROUPS];
};

struct pmu_gic {
    struct pmu_gic_wires wires;
    unsigned cores;
    struct {
        uint8_t groups;                                                    /* those enabled */
        struct pmu_gic_bank shared[PMU_GIC_INTERRUPTS / PMU_GIC_BANK - 1]; /* the SPIs */
        uint64_t routes[PMU_GIC_INTERRUPTS];
        struct pmu_gic_core {
            struct pmu_gic_bank own; /* its SGIs and PPIs */
            struct pmu_gic_interface interface;
            bool asleep;
            uint16_t offered; /* its most urgent pending interrupt, or PMU_GIC_SPURIOUS */
            enum pmu_gic_signal signal;
        } cores[PMU_MAX_CORES];
    } state;
};

/* As after reset, with every redistributor asleep. */
void pmu_gic_init(struct pmu_gic *gic, unsigned cores, const struct pmu_gic_wires *wires);
/* As firmware does for a core: resets its CPU interface, and wakes its redistributor or not. */
void pmu_gic_power(struct pmu_gic *gic, unsigned core, bool on);

/* Drives the input of a PPI of that core, or of an SPI. */
void pmu_gic_set(struct pmu_gic *gic, unsigned core, unsigned id, bool asserted);

/* What keeps an interrupt from a core. Those from PMU_GIC_ACTIVE on end with a handler. */
enum pmu_gic_obstacle {
    PMU_GIC_ASLEEP,
    PMU_GIC_DISABLED,
    PMU_GIC_ROUTED_AWAY,
    PMU_GIC_DISTRIBUTOR_OFF, /* for its group, as is the next */
    PMU_GIC_INTERFACE_OFF,
    PMU_GIC_PRIORITY_MASKED,
    PMU_GIC_ACTIVE,
    PMU_GIC_OUTRANKED, /* it does not preempt the running priority */
    PMU_GIC_NO_OBSTACLE,
};

/* The first that would apply if that interrupt were pending. */
enum pmu_gic_obstacle pmu_gic_obstacle(struct pmu_gic *gic, unsigned core, unsigned id);
bool pmu_gic_group(struct pmu_gic *gic, unsigned core, unsigned id);

/* MRS and MSR, by bits 20:5 of the word. False if there is no such register to read or to write. */
bool pmu_gic_read(struct pmu_gic *gic, unsigned core, uint32_t address, uint64_t *value);
bool pmu_gic_write(struct pmu_gic *gic, unsigned core, uint32_t address, uint64_t value);

struct pmu_device pmu_gic_distributor(struct pmu_gic *gic, uint64_t base);
/* Those of all the cores, one after another. */
struct pmu_device pmu_gic_redistributors(struct pmu_gic *gic, uint64_t base);

/* For gic_frames.c. */

/* The bank that holds an interrupt below PMU_GIC_INTERRUPTS. */
struct pmu_gic_bank *pmu_gic_bank(struct pmu_gic *gic, unsigned core, unsigned id);
uint32_t pmu_gic_pending(const struct pmu_gic_bank *bank);
/* After any change to a bank, a route or an enable. */
void pmu_gic_update(struct pmu_gic *gic);

#endif
