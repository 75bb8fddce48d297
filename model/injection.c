/* The names of the faults of --inject. The code for each is with the thing that it disturbs. */
#include "model/profile.h"

static const struct injection {
    enum pmu_injection bit;
    const char *name, *doc;
} injections[] = {
    {PMU_INJECT_RANDOM_SKID, "random-skid", "each interrupt's skid is drawn from 0 to --skid"},
    {PMU_INJECT_LATE_NMI, "late-nmi",
     "a PMI waits until its counter is stopped, or 10000 instructions"},
    {PMU_INJECT_NEAR_WRAP, "near-wrap",
     "core, IMC and energy counters start within 256 of wrapping"},
    {PMU_INJECT_FIRMWARE_COUNTER, "firmware-counter",
     "firmware has left counter 0 counting cycles"},
    {PMU_INJECT_CLOCK, "clock", "the clock keeps moving between 0.5 and 1.5 times its base"},
    {PMU_INJECT_NO_LBR_FREEZE, "no-lbr-freeze", "CPUID offers no freeze, and a PMI stops nothing"},
    {PMU_INJECT_LOCK_OVERCOUNT, "lock-overcount",
     "events 0xc0 and 0xd1 gain 1 for each locked instruction, until LS_CFG bit 54 is set"},
    {0},
};

static const struct injection *find(enum pmu_injection bit)
{
    const struct injection *injection = injections;

    while (injection->name && injection->bit != bit)
        injection++;
    return injection;
}

const char *pmu_injection_name(enum pmu_injection injection)
{
    return find(injection)->name;
}

const char *pmu_injection_doc(enum pmu_injection injection)
{
    return find(injection)->doc;
}

bool pmu_profile_can_inject(const struct pmu_profile *profile, enum pmu_injection injection)
{
    unsigned possible = PMU_INJECT_CLOCK | profile->injections;

    if (profile->counters)
        possible |= PMU_INJECT_RANDOM_SKID | PMU_INJECT_LATE_NMI | PMU_INJECT_NEAR_WRAP;
    if (profile->firmware_select)
        possible |= PMU_INJECT_FIRMWARE_COUNTER;
    return possible & injection;
}
