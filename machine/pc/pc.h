/* The PC board: an x86 machine with the few legacy devices that Linux needs. */
#ifndef MACHINE_PC_PC_H
#define MACHINE_PC_PC_H

#include "devices/pc/fw_cfg.h"
#include "devices/pc/ioapic.h"
#include "devices/pc/pit.h"
#include "devices/pc/power.h"
#include "devices/pc/rtc.h"
#include "devices/pc/uart.h"
#include "machine/system/system.h"
#include "machine/x86/chipset.h"

/* RAM gives way to devices from here to 4 GiB. */
#define PMU_DEVICE_HOLE UINT64_C(0xc0000000)
#define PMU_DEVICE_HOLE_END (UINT64_C(1) << 32)

struct pmu_pc_board {
    struct pmu_pc pc;
    struct pmu_ioapic ioapic;
    struct pmu_uart uart;
    struct pmu_pit pit;
    struct pmu_rtc rtc;
    struct pmu_fw_cfg fw_cfg;
    struct pmu_power power;
};

#endif
