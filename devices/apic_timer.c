#include "devices/apic_timer.h"

#include "base/bits.h"

enum { DIVIDE_BITS = 0xb };

/* Bits 3, 1 and 0 make a number n: the divisor is 2^(n+1), except that 7 stands for 1. */
static uint64_t ticks_per_count(const struct pmu_apic_timer *timer)
{
    unsigned n = (timer->divide & 3) | (timer->divide >> 1 & 4);

    return (uint64_t)timer->bus_ticks << ((n + 1) & 7);
}

static void count_down(struct pmu_apic_timer *timer, uint64_t now, uint32_t count)
{
    timer->due = count ? now + count * ticks_per_count(timer) : 0;
}

void pmu_apic_timer_start(struct pmu_apic_timer *timer, uint64_t now, uint32_t count)
{
    timer->initial = count;
    timer->tsc_deadline = 0;
    count_down(timer, now, count);
}

void pmu_apic_timer_set_divide(struct pmu_apic_timer *timer, uint64_t now, uint32_t divide)
{
    uint32_t left = pmu_apic_timer_count(timer, now);

    timer->divide = divide & DIVIDE_BITS;
    if (left)
        count_down(timer, now, left);
}

void pmu_apic_timer_set_deadline(struct pmu_apic_timer *timer, uint64_t now, uint64_t tsc,
                                 uint64_t deadline)
{
    uint64_t wait = deadline > tsc ? pmu_min(deadline - tsc, UINT64_MAX - now) : 0;

    timer->tsc_deadline = deadline;
    timer->due = deadline ? pmu_max(now + wait, 1) : 0;
}

bool pmu_apic_timer_expire(struct pmu_apic_timer *timer, uint64_t now, bool periodic)
{
    if (!timer->due || now < timer->due)
        return false;

    uint64_t period = periodic ? timer->initial * ticks_per_count(timer) : 0;

    timer->due = period ? now + period - (now - timer->due) % period : 0;
    timer->tsc_deadline = 0;
    return true;
}

uint32_t pmu_apic_timer_count(const struct pmu_apic_timer *timer, uint64_t now)
{
    if (!timer->initial || timer->due <= now)
        return 0;
    return (timer->due - now - 1) / ticks_per_count(timer) + 1;
}
