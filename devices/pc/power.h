/* The ports that end a run (power off, reset and exit), and ACPI's timer, which sits among them. */
#ifndef DEVICES_PC_POWER_H
#define DEVICES_PC_POWER_H

#include <pmuemu/chipset.h>

#include "devices/clock.h"

enum {
    PMU_EXIT_PORT = 0xf4,
    PMU_SLEEP_CONTROL_PORT = 0x600,
    PMU_SLEEP_STATUS_PORT,
    PMU_RESET_PORT,
    PMU_ACPI_TIMER_PORT = 0x608,
    PMU_SLEEP_TYPE_OFF = 5,
};

enum pmu_power_request { PMU_POWER_OFF, PMU_POWER_RESET, PMU_POWER_EXIT };

struct pmu_power {
    struct pmu_guest_clock clock;
    void *context;
    void (*request)(void *context, enum pmu_power_request request, uint32_t status);
};

struct pmu_device pmu_power_acpi_ports(struct pmu_power *power);
struct pmu_device pmu_power_exit_port(struct pmu_power *power);

#endif
