#include "model/power.h"

#include "model/core.h"

/* Round numbers of the right size, and the same for every part. None was measured. */
enum {
    SLEEP_AFTER_US = 100, /* a halt starts in C1, and goes on in C6 after this long */

    CYCLE_PJ = 1000, /* for each cycle in which a core is not halted */
    UOP_PJ = 500,
    PACKAGE_MW = 1000,
    AWAKE_MW = 2000,        /* more, unless the package is in C6 */
    PACKAGE_LINE_PJ = 2000, /* for each line read from memory or written to it */
    MEMORY_MW = 500,
    MEMORY_LINE_PJ = 10000,
};

enum { US_PER_SECOND = 1000000, PJ_PER_MJ = 1000000000, MJ_PER_JOULE = 1000 };
/* How far short of the wrap PMU_INJECT_NEAR_WRAP starts. */
enum { NEAR_WRAP_UNITS = 256 };

typedef unsigned __int128 picojoules;

/* When the core halted or, if it has not, the time that it has reached. */
static uint64_t busy_until(const struct pmu_core *core)
{
    return pmu_pipeline_steps(core->pipeline) == core->halt.step ? core->halt.time
                                                                 : pmu_core_time(core);
}

/* Adds the time from `start` to `end` of a halt that began at `halted`, no later than `start`. */
static void add_sleep(struct pmu_sleep *sleep, uint64_t halted, uint64_t start, uint64_t end,
                      uint64_t hz)
{
    uint64_t asleep = pmu_max(start, halted + hz * SLEEP_AFTER_US / US_PER_SECOND);

    sleep->halted += end - pmu_min(start, end);
    sleep->asleep += end - pmu_min(asleep, end);
}

/*
 * Cores take turns, and the one that is furthest behind goes first. So if this core sleeps past the
 * times that all the others have reached, they are halted too.
 */
void pmu_power_idle(struct pmu_core *core, uint64_t ticks)
{
    struct pmu_package *package = core->package;
    uint64_t now = pmu_core_time(core), hz = core->profile->base_hz, all_halted = 0;

    core->halt = (struct pmu_halt){pmu_pipeline_steps(core->pipeline), busy_until(core)};
    add_sleep(&core->sleep, core->halt.time, now, now + ticks, hz);
    for (unsigned i = 0; i < package->core_count; i++)
        all_halted = pmu_max(all_halted, busy_until(package->cores[i]));
    add_sleep(&package->sleep, all_halted, pmu_package_total(package, PMU_SIG_TIME), now + ticks,
              hz);
}

static picojoules of_core(const struct pmu_core *core)
{
    return (picojoules)pmu_core_both_totals(core, PMU_SIG_CYCLES) * CYCLE_PJ +
           (picojoules)pmu_core_both_totals(core, PMU_SIG_UOPS) * UOP_PJ;
}

static picojoules over_time(const struct pmu_core *core, uint64_t ticks, unsigned milliwatts)
{
    return (picojoules)ticks * milliwatts * PJ_PER_MJ / core->profile->base_hz;
}

static picojoules of_domain(const struct pmu_core *core, enum pmu_power_domain domain)
{
    const struct pmu_package *package = core->package;
    uint64_t time = pmu_package_total(package, PMU_SIG_TIME);
    picojoules cores = 0, lines = pmu_package_total(package, PMU_SIG_MEMORY_READS) +
                                  pmu_package_total(package, PMU_SIG_MEMORY_WRITES);
    picojoules memory = over_time(core, time, MEMORY_MW) + lines * MEMORY_LINE_PJ;

    if (domain == PMU_POWER_CORE)
        return of_core(core);
    if (domain == PMU_POWER_MEMORY)
        return memory;
    for (unsigned i = 0; i < package->core_count; i++)
        cores += of_core(package->cores[i]);
    if (domain == PMU_POWER_CORES)
        return cores;
    return cores + over_time(core, time, PACKAGE_MW) +
           over_time(core, time - package->sleep.asleep, AWAKE_MW) + lines * PACKAGE_LINE_PJ +
           (domain == PMU_POWER_PLATFORM ? memory : 0);
}

uint32_t pmu_power_energy(const struct pmu_core *core, enum pmu_power_domain domain, unsigned shift)
{
    uint32_t units = (of_domain(core, domain) << shift) / PJ_PER_MJ / MJ_PER_JOULE;

    return units - (pmu_core_injects(core, PMU_INJECT_NEAR_WRAP) ? NEAR_WRAP_UNITS : 0);
}
