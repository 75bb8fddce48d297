/*
 * Channel 2 of the 8254, counting down once in binary, and its gate and output at port 0x61.
 * Software measures the TSC against it. The other channels, which would interrupt, are absent.
 */
#ifndef DEVICES_PC_PIT_H
#define DEVICES_PC_PIT_H

#include <pmuemu/chipset.h>

#include "devices/clock.h"

struct pmu_pit {
    struct pmu_guest_clock clock;
    struct {
        uint64_t loaded_at;
        uint16_t initial, latch;
        uint8_t access; /* which bytes of the count the port carries */
        uint8_t control_b;
        bool latched, high_next;
    } state;
};

struct pmu_device pmu_pit_init(struct pmu_pit *pit, const struct pmu_guest_clock *clock);
struct pmu_device pmu_pit_control_port(struct pmu_pit *pit);

#endif
