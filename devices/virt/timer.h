/*
 * One core's physical and virtual timers, of Arm's generic timer. There is no EL2, so both compare
 * with the same count, which the caller gives as `now`.
 */
#ifndef DEVICES_VIRT_TIMER_H
#define DEVICES_VIRT_TIMER_H

#include <stdbool.h>
#include <stdint.h>

enum pmu_timer_kind { PMU_TIMER_PHYSICAL, PMU_TIMER_VIRTUAL, PMU_TIMER_KINDS };

/* All zeros is as after reset. */
struct pmu_timers {
    struct pmu_timer {
        uint64_t compare;
        uint8_t control;
        bool asserted; /* its interrupt, as of the last tick */
    } kinds[PMU_TIMER_KINDS];
};

/* Whether these bits 20:5 of an MRS name CNTP_ or CNTV_TVAL_EL0, _CTL_EL0 or _CVAL_EL0. */
bool pmu_timers_have(uint32_t address);
/* For those registers. Tick after a write. */
uint64_t pmu_timers_read(const struct pmu_timers *timers, uint32_t address, uint64_t now);
void pmu_timers_write(struct pmu_timers *timers, uint32_t address, uint64_t value, uint64_t now);

/* The count at which an interrupt is next asserted, or UINT64_MAX. */
uint64_t pmu_timers_deadline(const struct pmu_timers *timers);
/* Brings each `asserted` up to date. */
void pmu_timers_tick(struct pmu_timers *timers, uint64_t now);

#endif
