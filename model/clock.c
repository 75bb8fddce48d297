/* A core's clock: converts cycles into time, for the TSC and for reference and bus cycles. */
#include <inttypes.h>

#include "base/error.h"
#include "model/core.h"

#define SLOWEST_HZ UINT64_C(1000000)
#define FASTEST_HZ UINT64_C(100000000000)

/* PMU_INJECT_CLOCK moves between 4/8 and 12/8 of the base frequency. */
enum { EIGHTHS = 8, FEWEST_EIGHTHS = 4, CLOCK_CHOICES = 9, LONGEST_STRETCH = 100000 };

static uint64_t rescale(uint64_t value, uint64_t to_hz, uint64_t from_hz)
{
    return to_hz == from_hz ? value : (uint64_t)((unsigned __int128)value * to_hz / from_hz);
}

uint64_t pmu_clock_convert(const struct pmu_core *core, enum pmu_signal signal, uint64_t cycles)
{
    if (signal == PMU_SIG_CYCLES)
        return cycles;
    return rescale(cycles,
                   signal == PMU_SIG_BUS_CYCLES ? core->profile->bus_hz : core->profile->base_hz,
                   core->clock.hz);
}

static uint64_t ticks(const struct pmu_core *core, bool user)
{
    uint64_t cycles =
        pmu_pipeline_total(core->pipeline, PMU_SIG_CYCLES, user) - core->clock.start_cycles[user];

    return core->clock.start_ticks[user] + rescale(cycles, core->profile->base_hz, core->clock.hz);
}

uint64_t pmu_core_total(const struct pmu_core *core, enum pmu_signal signal, bool user)
{
    if (signal < PMU_SIG_REFERENCE_CYCLES)
        return pmu_pipeline_total(core->pipeline, signal, user);
    if (signal == PMU_SIG_LBR_INSERTS)
        return core->lbr.inserts[user];
    if (signal == PMU_SIG_BUS_CYCLES)
        return rescale(ticks(core, user), core->profile->bus_hz, core->profile->base_hz);
    return ticks(core, user);
}

uint64_t pmu_core_both_totals(const struct pmu_core *core, enum pmu_signal signal)
{
    return pmu_core_total(core, signal, false) + pmu_core_total(core, signal, true);
}

uint64_t pmu_core_time(const struct pmu_core *core)
{
    return ticks(core, false) + ticks(core, true) + core->clock.idle_ticks;
}

uint64_t pmu_core_tsc_offset(const struct pmu_core *core)
{
    return core->clock.tsc_offset;
}

uint64_t pmu_core_rdtsc(struct pmu_core *core, bool fenced)
{
    uint64_t time = pmu_core_time(core);
    uint64_t lead = fenced ? 0 : pmu_pipeline_lead(core->pipeline);

    time -= pmu_min(time, pmu_clock_convert(core, PMU_SIG_REFERENCE_CYCLES, lead));
    core->clock.last_read = pmu_max(core->clock.last_read, time);
    return core->clock.last_read + core->clock.tsc_offset;
}

uint64_t pmu_core_clock(const struct pmu_core *core)
{
    return core->clock.hz;
}

static void change_clock(struct pmu_core *core, uint64_t hz)
{
    for (unsigned user = 0; user < 2; user++) {
        core->clock.start_ticks[user] = ticks(core, user);
        core->clock.start_cycles[user] = pmu_pipeline_total(core->pipeline, PMU_SIG_CYCLES, user);
    }
    core->clock.hz = hz;
    for (unsigned i = 0; i < pmu_core_all_counters(core); i++)
        pmu_accumulator_bound(&core->counters[i].accumulator, core);
    pmu_meters_clock_changed(core);
    pmu_core_refresh(core, NULL);
    pmu_core_notify(core, NULL, &(struct pmu_notice){.kind = PMU_NOTICE_CLOCK, .value = hz});
}

enum pmu_status pmu_core_set_clock(struct pmu_core *core, uint64_t hz, struct pmu_error *error)
{
    if (hz < SLOWEST_HZ || hz > FASTEST_HZ)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "a clock of %" PRIu64 " Hz is not between 1 MHz and 100 GHz", hz);
    change_clock(core, hz);
    return PMU_OK;
}

void pmu_clock_wander(struct pmu_core *core)
{
    uint64_t eighths = FEWEST_EIGHTHS + pmu_random(&core->random) % CLOCK_CHOICES;

    core->clock.next_change =
        pmu_pipeline_steps(core->pipeline) + 1 + pmu_random(&core->random) % LONGEST_STRETCH;
    change_clock(core, core->profile->base_hz * eighths / EIGHTHS);
}
