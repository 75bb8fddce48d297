/* The arm64 board, with the addresses and interrupt numbers of QEMU's "virt". */
#ifndef MACHINE_VIRT_VIRT_H
#define MACHINE_VIRT_VIRT_H

#include "devices/bus.h"
#include "devices/virt/gic.h"
#include "devices/virt/pl011.h"
#include "devices/virt/pl031.h"
#include "devices/virt/timer.h"
#include "machine/system/system.h"

enum {
    PMU_VIRT_DISTRIBUTOR = 0x08000000,
    PMU_VIRT_REDISTRIBUTORS = 0x080a0000,
    PMU_VIRT_UART = 0x09000000,
    PMU_VIRT_RTC = 0x09010000,
};

/* As the GIC numbers them. */
enum {
    PMU_VIRT_PMU_IRQ = PMU_GIC_SGIS + 7,
    PMU_VIRT_HYPERVISOR_TIMER_IRQ = PMU_GIC_SGIS + 10, /* never raised */
    PMU_VIRT_VIRTUAL_TIMER_IRQ = PMU_GIC_SGIS + 11,
    PMU_VIRT_SECURE_TIMER_IRQ = PMU_GIC_SGIS + 13, /* never raised */
    PMU_VIRT_PHYSICAL_TIMER_IRQ = PMU_GIC_SGIS + 14,
    PMU_VIRT_UART_IRQ = PMU_GIC_FIRST_SPI + 1,
    PMU_VIRT_RTC_IRQ = PMU_GIC_FIRST_SPI + 2,
};

/* What a core's last reads of the timer were like. */
struct pmu_virt_delay {
    uint64_t pc, step;
    uint64_t reads, start; /* how many in a row were a delay loop's, and the time of the first */
    uint32_t count, rise;  /* what the last one read, and by how much that had risen */
    uint32_t registers[31];
};

struct pmu_virt {
    struct pmu_pc pc;
    bool is_bare_metal;
    struct pmu_virt_delay delays[PMU_MAX_CORES];
    uint64_t timer_hz;
    struct pmu_bus bus;
    struct pmu_gic gic;
    struct pmu_timers timers[PMU_MAX_CORES];
    struct pmu_pl011 uart;
    struct pmu_pl031 rtc;
    /* The context of each core's wire from its PMU. */
    struct pmu_virt_core {
        struct pmu_virt *virt;
        unsigned index;
    } cores[PMU_MAX_CORES];
};

/* Powers a core up at `entry`, or down, which resets its timers, PMU and CPU interface. */
void pmu_virt_start_core(struct pmu_virt *virt, unsigned core, uint64_t entry, uint64_t x0);
void pmu_virt_stop_core(struct pmu_virt *virt, unsigned core);

/* delay.c: for each read of the timer by a bare-metal image, before the value is taken. */
void pmu_virt_skip_delay(struct pmu_virt *virt, unsigned index);

/* overflow.c: connects the PMU of each core to the GIC. */
void pmu_virt_wire_pmus(struct pmu_virt *virt);

/* psci.c: the board's `call_firmware`. */
void pmu_virt_call_psci(struct pmu_pc *pc);

/* loader.c: the board's `load`. */
enum pmu_status pmu_virt_load(struct pmu_pc *pc, const struct pmu_pc_image *image, const char *path,
                              struct pmu_error *error);

/* tree.c */

enum { PMU_VIRT_TREE_BYTES = 0x10000 };

/* What the loader tells the guest, in /chosen. */
struct pmu_virt_chosen {
    const char *command_line;
    uint64_t initrd, initrd_size;
};

/* Writes the device tree to `bytes`, which holds PMU_VIRT_TREE_BYTES. */
enum pmu_status pmu_virt_write_tree(const struct pmu_virt *virt,
                                    const struct pmu_virt_chosen *chosen, void *bytes,
                                    struct pmu_error *error);

#endif
