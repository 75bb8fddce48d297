/* The inside of a PC, for the files of this folder and for what attaches to its CPUs. */
#ifndef MACHINE_PC_PC_H
#define MACHINE_PC_PC_H

#include <pmuemu/pc.h>

#include "devices/pc/fw_cfg.h"
#include "devices/pc/ioapic.h"
#include "devices/pc/pit.h"
#include "devices/pc/power.h"
#include "devices/pc/rtc.h"
#include "devices/pc/uart.h"
#include "machine/pc/scheduler.h"
#include "machine/symbols.h"

struct pmu_pc {
    struct pmu_pc_config config;
    struct pmu_ram_layout layout;
    const struct pmu_profile *profile;
    struct pmu_system *system;
    struct pmu_scheduler scheduler;
    struct pmu_symbols *symbols; /* of an image that came from an ELF file; else null */

    struct pmu_ioapic ioapic;
    struct pmu_uart uart;
    struct pmu_pit pit;
    struct pmu_rtc rtc;
    struct pmu_fw_cfg fw_cfg;
    struct pmu_power power;

    bool ending; /* the run returns `result` when this turn is over */
    struct pmu_pc_result result;
};

/* Everything but RAM. */
void pmu_pc_state(struct pmu_pc *pc, struct pmu_state *state);

#endif
