/* The clock from which devices read the guest's time. The machine supplies it. */
#ifndef DEVICES_CLOCK_H
#define DEVICES_CLOCK_H

#include <stdint.h>

enum { PMU_POWER_ON_DATE = 1735689600 }; /* 2025-01-01 00:00:00 UTC */

struct pmu_guest_clock {
    void *context;
    /* Periods of a clock of `hz` since power-on. It never runs backwards. */
    uint64_t (*read)(void *context, uint64_t hz);
};

static inline uint64_t pmu_guest_clock_read(const struct pmu_guest_clock *clock, uint64_t hz)
{
    return clock->read(clock->context, hz);
}

#endif
