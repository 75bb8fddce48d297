/* A PL031 clock, which counts seconds from a fixed date and has an alarm. */
#ifndef DEVICES_VIRT_PL031_H
#define DEVICES_VIRT_PL031_H

#include <pmuemu/chipset.h>

#include "devices/clock.h"

struct pmu_pl031_wires {
    void *context;
    /* Also called, with the level as it was, when pmu_pl031_deadline() may have changed. */
    void (*interrupt)(void *context, bool asserted);
};

struct pmu_pl031 {
    struct pmu_guest_clock clock;
    struct pmu_pl031_wires wires;
    struct {
        uint32_t offset; /* the date at power-on, as the guest has set it */
        uint32_t match, loaded;
        uint64_t alarm; /* when the date next equals `match`, in seconds since power-on */
        bool unmasked, raised;
    } state;
};

struct pmu_device pmu_pl031_init(struct pmu_pl031 *rtc, uint64_t base,
                                 const struct pmu_guest_clock *clock,
                                 const struct pmu_pl031_wires *wires);

/* The seconds since power-on at which it next interrupts, or UINT64_MAX. */
uint64_t pmu_pl031_deadline(const struct pmu_pl031 *rtc);
/* Sounds the alarm if its time has come by then. */
void pmu_pl031_tick(struct pmu_pl031 *rtc, uint64_t seconds);

#endif
