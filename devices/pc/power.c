#include "devices/pc/power.h"

#include "base/bits.h"

enum { FIRST_PORT = PMU_SLEEP_CONTROL_PORT, TIMER_HZ = 3579545, SLEEP_ENABLE = 1 << 5 };

static uint64_t acpi_read(void *context, uint64_t offset, unsigned wide)
{
    const struct pmu_power *power = context;

    (void)wide;
    return FIRST_PORT + offset == PMU_ACPI_TIMER_PORT
               ? pmu_guest_clock_read(&power->clock, TIMER_HZ)
               : 0;
}

static void acpi_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    const struct pmu_power *power = context;

    (void)wide;
    if (FIRST_PORT + offset == PMU_RESET_PORT)
        power->request(power->context, PMU_POWER_RESET, 0);
    else if (FIRST_PORT + offset == PMU_SLEEP_CONTROL_PORT && value & SLEEP_ENABLE &&
             pmu_bits(value, 2, 3) == PMU_SLEEP_TYPE_OFF)
        power->request(power->context, PMU_POWER_OFF, 0);
}

static void exit_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    const struct pmu_power *power = context;

    (void)offset, (void)wide;
    power->request(power->context, PMU_POWER_EXIT, value);
}

struct pmu_device pmu_power_acpi_ports(struct pmu_power *power)
{
    return (struct pmu_device){FIRST_PORT, PMU_ACPI_TIMER_PORT + sizeof(uint32_t) - FIRST_PORT,
                               power, acpi_read, acpi_write};
}

struct pmu_device pmu_power_exit_port(struct pmu_power *power)
{
    return (struct pmu_device){PMU_EXIT_PORT, 1, power, NULL, exit_write};
}
