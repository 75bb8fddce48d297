/* What the x86 boards share: a machine whose interrupt controller and buses are the chipset. */
#ifndef MACHINE_X86_CHIPSET_H
#define MACHINE_X86_CHIPSET_H

#include <pmuemu/chipset.h>

#include "machine/machine.h"

/*
 * As pmu_machine_init(), and supplies the board's bus callbacks. `signal` hears every line of the
 * APICs, as in struct pmu_cpu_lines, and must first call pmu_x86_drive_line().
 */
enum pmu_status pmu_x86_machine_init(struct pmu_machine *machine, struct pmu_machine_config config,
                                     void (*signal)(void *board, unsigned core,
                                                    enum pmu_cpu_line line, unsigned value),
                                     struct pmu_error *error);
/* Passes an interrupt or NMI on to the core's CPU. */
void pmu_x86_drive_line(struct pmu_machine *machine, unsigned core, enum pmu_cpu_line line,
                        unsigned value);

static inline struct pmu_chipset *pmu_x86_chipset(const struct pmu_machine *machine)
{
    return machine->controller;
}

#endif
