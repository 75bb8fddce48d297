/* The local APIC's timer: a down-counter on the bus clock, or a TSC deadline. */
#ifndef DEVICES_APIC_TIMER_H
#define DEVICES_APIC_TIMER_H

#include <stdbool.h>
#include <stdint.h>

/* Times are in ticks of the base frequency. At reset, every field but `bus_ticks` is 0. */
struct pmu_apic_timer {
    uint64_t due; /* 0: stopped */
    uint64_t tsc_deadline;
    uint32_t bus_ticks; /* the ticks in one cycle of the bus clock */
    uint32_t initial;
    uint32_t divide; /* the register, not the divisor */
};

void pmu_apic_timer_start(struct pmu_apic_timer *timer, uint64_t now, uint32_t count);
void pmu_apic_timer_set_divide(struct pmu_apic_timer *timer, uint64_t now, uint32_t divide);
void pmu_apic_timer_set_deadline(struct pmu_apic_timer *timer, uint64_t now, uint64_t tsc,
                                 uint64_t deadline);

/* True if it has run out since the last call. Call it before reading the count. */
bool pmu_apic_timer_expire(struct pmu_apic_timer *timer, uint64_t now, bool periodic);
uint32_t pmu_apic_timer_count(const struct pmu_apic_timer *timer, uint64_t now);

#endif
