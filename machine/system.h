/* An x86 system: RAM, a package, its chipset and a CPU for each core, wired together. */
#ifndef MACHINE_SYSTEM_H
#define MACHINE_SYSTEM_H

#include <pmuemu/chipset.h>

#include "cpu/cpu.h"
#include "model/observer.h"

/* RAM gives way to devices from here to 4 GiB. */
#define PMU_DEVICE_HOLE UINT64_C(0xc0000000)
#define PMU_DEVICE_HOLE_END (UINT64_C(1) << 32)

struct pmu_system_config {
    const struct pmu_config *model;
    struct pmu_ram_layout ram;
    bool takes_exceptions, takes_syscalls; /* as in struct pmu_board */

    /* Optional. Sees every line, after the system has passed interrupts and NMIs to the CPU. */
    struct pmu_cpu_lines lines;
    /* Optional. As in struct pmu_board, with the context of `lines`. */
    void (*counter_read)(void *context, uint64_t *value);
    bool (*interrupt)(void *context, unsigned vector);
    bool (*has_handler)(void *context, unsigned vector);
};

struct pmu_system {
    struct pmu_ram *ram;
    struct pmu_engine *engine;
    struct pmu_package *package;
    struct pmu_chipset *chipset;
    unsigned cores;
    struct pmu_processor {
        struct pmu_system *system;
        unsigned index;
        struct pmu_cpu *cpu;
    } processors[PMU_MAX_CORES];
    struct pmu_cpu_lines lines;
    void (*counter_read)(void *context, uint64_t *value);
    bool (*interrupt)(void *context, unsigned vector);
    bool (*has_handler)(void *context, unsigned vector);
};

/*
 * The CPUs are as after reset. Before reaching the chipset from outside a run, bring the model up
 * to date with pmu_cpu_core().
 */
enum pmu_status pmu_system_new(const struct pmu_system_config *config, struct pmu_system **system,
                               struct pmu_error *error);
void pmu_system_free(struct pmu_system *system);

#endif
