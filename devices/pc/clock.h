/* The clock from which the PC's timers read the guest's time. The machine supplies it. */
#ifndef DEVICES_PC_CLOCK_H
#define DEVICES_PC_CLOCK_H

#include <stdint.h>

struct pmu_pc_clock {
    void *context;
    /* Periods of a clock of `hz` since power-on. It never runs backwards. */
    uint64_t (*read)(void *context, uint64_t hz);
};

static inline uint64_t pmu_pc_clock_read(const struct pmu_pc_clock *clock, uint64_t hz)
{
    return clock->read(clock->context, hz);
}

#endif
