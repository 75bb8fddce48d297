#include "devices/virt/timer.h"

#include "base/bits.h"

/* Each timer has a CRm of its own, and op2 picks the register. */
enum { CNTP_TVAL = 3 << 14 | 3 << 11 | 14 << 7 | 2 << 3, STRIDE = 8 };
enum { TVAL, CTL, CVAL };
enum { CTL_ENABLE = 1 << 0, CTL_MASKED = 1 << 1, CTL_STATUS = 1 << 2 };

static uint32_t kind_of(uint32_t address)
{
    return (address - CNTP_TVAL) / STRIDE;
}

bool pmu_timers_have(uint32_t address)
{
    return kind_of(address) < PMU_TIMER_KINDS && address % STRIDE <= CVAL;
}

static bool has_expired(const struct pmu_timer *timer, uint64_t now)
{
    return timer->control & CTL_ENABLE && now >= timer->compare;
}

uint64_t pmu_timers_read(const struct pmu_timers *timers, uint32_t address, uint64_t now)
{
    const struct pmu_timer *timer = &timers->kinds[kind_of(address)];

    if (address % STRIDE == CTL)
        return timer->control | (has_expired(timer, now) ? CTL_STATUS : 0);
    return address % STRIDE == CVAL ? timer->compare : (uint32_t)(timer->compare - now);
}

void pmu_timers_write(struct pmu_timers *timers, uint32_t address, uint64_t value, uint64_t now)
{
    struct pmu_timer *timer = &timers->kinds[kind_of(address)];

    if (address % STRIDE == CTL)
        timer->control = value & (CTL_ENABLE | CTL_MASKED);
    else
        timer->compare = address % STRIDE == CVAL ? value : now + pmu_sign_extend(value, 32);
}

uint64_t pmu_timers_deadline(const struct pmu_timers *timers)
{
    uint64_t first = UINT64_MAX;

    for (unsigned i = 0; i < PMU_TIMER_KINDS; i++)
        if (timers->kinds[i].control == CTL_ENABLE && !timers->kinds[i].asserted)
            first = pmu_min(first, timers->kinds[i].compare);
    return first;
}

void pmu_timers_tick(struct pmu_timers *timers, uint64_t now)
{
    for (unsigned i = 0; i < PMU_TIMER_KINDS; i++) {
        struct pmu_timer *timer = &timers->kinds[i];

        timer->asserted = has_expired(timer, now) && !(timer->control & CTL_MASKED);
    }
}
