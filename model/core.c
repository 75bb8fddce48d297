/*
 * One core's PMU. The pipeline calls it at deadlines, where it finds overflows. The source of
 * instructions calls pmu_core_service() when its budget ends, and only there are interrupts raised.
 */
#include "model/core.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

enum {
    FIRST_FIXED_BIT = 32,  /* in the status */
    LONGEST_WAIT = 10000,  /* steps after which a late NMI comes anyway */
    NEAR_WRAP_EVENTS = 256 /* the farthest that PMU_INJECT_NEAR_WRAP starts from the wrap */
};

static uint64_t draw_skid(struct pmu_core *core)
{
    if (pmu_core_injects(core, PMU_INJECT_RANDOM_SKID))
        return pmu_random(&core->random) % (core->skid + 1);
    return core->skid;
}

void pmu_core_request(struct pmu_core *core, enum pmu_interrupt interrupt, uint64_t causes)
{
    struct pmu_flight *flight = &core->flights[interrupt];

    flight->causes |= causes;
    if (flight->step == PMU_NEVER) {
        flight->waits =
            interrupt == PMU_INTERRUPT_OVERFLOW && pmu_core_injects(core, PMU_INJECT_LATE_NMI);
        flight->step = pmu_pipeline_steps(core->pipeline) + draw_skid(core) +
                       (flight->waits ? LONGEST_WAIT : 0);
    }
    if (interrupt == PMU_INTERRUPT_OVERFLOW && core->profile->requested)
        core->profile->requested(core);
}

void pmu_core_withdraw(struct pmu_core *core)
{
    if (!core->level)
        return;
    core->flights[PMU_INTERRUPT_OVERFLOW] = (struct pmu_flight){.step = PMU_NEVER};
    core->level->lower(core->wire.context);
}

static void raise_interrupt(struct pmu_core *core, enum pmu_interrupt interrupt, uint64_t causes)
{
    bool masked = !core->wire.raise || !core->wire.raise(core->wire.context, interrupt);

    if (masked && interrupt == PMU_INTERRUPT_OVERFLOW && core->profile->holds_masked_interrupt)
        core->held |= causes & core->registers[PMU_STORED_STATUS];
    pmu_core_notify(core, NULL,
                    &(struct pmu_notice){.kind = PMU_NOTICE_INTERRUPT,
                                         .value = causes,
                                         .interrupt = interrupt,
                                         .masked = masked});
}

/* Raises the interrupts that are due by that step. */
static void raise_due_interrupts(struct pmu_core *core, uint64_t step)
{
    for (unsigned i = 0; i < PMU_INTERRUPTS; i++) {
        struct pmu_flight flight = core->flights[i];

        if (flight.step == PMU_NEVER || flight.step > step)
            continue;
        core->flights[i] = (struct pmu_flight){.step = PMU_NEVER};
        raise_interrupt(core, i, flight.causes);
    }
}

void pmu_core_unmask(struct pmu_core *core)
{
    uint64_t causes = core->held;

    core->held = 0;
    pmu_core_notify(core, NULL, &(struct pmu_notice){.kind = PMU_NOTICE_UNMASK});
    if (causes)
        raise_interrupt(core, PMU_INTERRUPT_OVERFLOW, causes);
}

void pmu_core_debug_exception(struct pmu_core *core)
{
    if (!core->profile->debug_exception)
        return;
    core->profile->debug_exception(core);
    pmu_lbr_refresh(core);
}

/* Lets a late NMI go once the counters that caused it have stopped. */
static void release_late_interrupt(struct pmu_core *core)
{
    struct pmu_flight *flight = &core->flights[PMU_INTERRUPT_OVERFLOW];

    if (!flight->waits)
        return;
    for (unsigned i = 0; i < core->profile->counters; i++)
        if (core->counters[i].running && flight->causes >> core->counters[i].setup.status_bit & 1)
            return;
    flight->waits = false;
    flight->step = pmu_pipeline_steps(core->pipeline) + draw_skid(core);
}

static void report_wraps(struct pmu_core *core, const struct pmu_retired *step)
{
    while (core->wrapped) {
        unsigned index = (unsigned)__builtin_ctz(core->wrapped);

        core->wrapped &= core->wrapped - 1;
        if (core->profile->wrapped)
            core->profile->wrapped(core, index, step);
        else
            pmu_counter_overflow(core, index, step);
    }
}

void pmu_core_refresh(struct pmu_core *core, const struct pmu_retired *step)
{
    unsigned count = pmu_core_all_counters(core);

    /* Counters that wrap in one step all do so, though the first of them may freeze the rest. */
    for (unsigned i = 0; i < count; i++)
        pmu_counter_update(core, i, step);
    report_wraps(core, step);
    for (unsigned i = 0; i < count; i++) {
        struct pmu_setup setup = {0};

        core->profile->describe(core, i, &setup);
        pmu_counter_configure(core, &core->counters[i], &setup);
        pmu_counter_schedule(core, i);
    }
    pmu_lbr_refresh(core);
    release_late_interrupt(core);
    core->held &= core->registers[PMU_STORED_STATUS];
    core->service_step = 0;
    pmu_core_set_deadline(core);
}

void pmu_core_set_deadline(struct pmu_core *core)
{
    struct pmu_deadline due = core->meters_due;

    due.step = pmu_min(due.step, core->clock.next_change);
    for (unsigned i = 0; i < pmu_core_all_counters(core); i++)
        if (core->counters[i].running)
            pmu_deadline_merge(&due, &core->counters[i].due);
    pmu_pipeline_set_deadline(core->pipeline, &due);
}

static void on_deadline(void *context, const struct pmu_retired *step)
{
    struct pmu_core *core = context;
    struct pmu_deadline now = pmu_pipeline_now(core->pipeline);

    if (pmu_deadline_reached(&core->meters_due, &now))
        pmu_meters_on_deadline(core, step, &now);
    for (unsigned i = 0; i < pmu_core_all_counters(core); i++) {
        if (core->counters[i].running && pmu_deadline_reached(&core->counters[i].due, &now)) {
            pmu_counter_update(core, i, step);
            pmu_counter_schedule(core, i);
        }
    }
    if (core->wrapped || core->records)
        pmu_core_refresh(core, step);
    if (now.step >= core->clock.next_change)
        pmu_clock_wander(core);
    pmu_core_set_deadline(core);
}

static void branches_taken(void *context, const struct pmu_branch *branches, size_t count)
{
    struct pmu_core *core = context;

    pmu_lbr_branches(core, branches, count);
    if (core->meters_want_branches)
        pmu_meters_branches(core, branches, count);
}

static void steps_ended(void *context, const struct pmu_steps *steps)
{
    struct pmu_core *core = context;

    for (unsigned i = 0; i < pmu_core_all_counters(core); i++)
        if (core->counters[i].due.shows_steps)
            pmu_accumulator_see(&core->counters[i].accumulator, core, steps);
    if (core->meters_due.shows_steps)
        pmu_meters_steps(core, steps);
}

/* Writes PEBS, IBS and BTS records. They need the guest's state, which a deadline cannot reach. */
static void write_records(struct pmu_core *core)
{
    if (!core->records && !core->lbr.traced.kind)
        return;
    if (core->lbr.traced.kind)
        core->profile->trace(core, &core->lbr.traced);
    core->lbr.traced.kind = PMU_BRANCH_NONE;
    if (core->records)
        core->profile->record(core, core->records, &core->recorded);
    core->records = 0;
    pmu_core_refresh(core, NULL);
}

static uint64_t next_service(const struct pmu_core *core, uint64_t now)
{
    uint64_t budget = core->lbr.setup.traces ? 1 : PMU_NEVER;

    for (unsigned i = 0; i < pmu_core_all_counters(core); i++)
        budget = pmu_min(budget, pmu_counter_budget(core, i));

    /* The budget ends when the clock changes, as a slower one brings reference cycles sooner. */
    uint64_t step = budget == PMU_NEVER
                        ? PMU_NEVER
                        : pmu_min(pmu_add_or_never(now, budget), core->clock.next_change);

    for (unsigned i = 0; i < PMU_INTERRUPTS; i++)
        step = pmu_min(step, core->flights[i].step);
    return pmu_max(step, now + 1);
}

uint64_t pmu_core_service(struct pmu_core *core)
{
    uint64_t now = pmu_pipeline_steps(core->pipeline);

    core->package->running = core->index;
    if (now >= core->service_step) {
        write_records(core);
        raise_due_interrupts(core, now);
        core->service_step = next_service(core, now);
    }
    return core->service_step == PMU_NEVER ? PMU_NEVER : core->service_step - now;
}

bool pmu_core_needs_pipeline(const struct pmu_core *core)
{
    bool needs = core->lbr.setup.enabled || core->lbr.setup.traces;

    for (unsigned i = 0; i < pmu_core_all_counters(core); i++) {
        const struct pmu_counter *counter = &core->counters[i];
        bool times = counter->accumulator.most_per_cycle && !counter->setup.precise;

        /* A hidden counter with no select, such as IRPERF, runs whether or not anyone wants it. */
        needs |= counter->running &&
                 (i < core->profile->counters ? !times : counter->setup.select_address != 0);
    }
    for (unsigned i = 0; i < PMU_MAX_UNCORE_COUNTERS; i++)
        needs |= core->package->uncore[i].running;
    return needs;
}

void pmu_core_swap_counts(struct pmu_core *core, uint64_t values[PMU_MAX_COUNTERS])
{
    for (unsigned i = 0; i < core->profile->counters; i++) {
        /* Fixed counters go last, as each kind of core has its own number of general ones. */
        unsigned bit = core->counters[i].setup.status_bit;
        uint64_t *kept =
            &values[bit < FIRST_FIXED_BIT ? i : PMU_MAX_COUNTERS - 1 - (bit - FIRST_FIXED_BIT)];
        uint64_t value = *kept;

        *kept = pmu_counter_read(core, i);
        pmu_counter_write(core, i, value);
    }
    pmu_core_refresh(core, NULL);
}

void pmu_core_idle(struct pmu_core *core, uint64_t ticks)
{
    write_records(core);
    raise_due_interrupts(core, PMU_NEVER);
    pmu_power_idle(core, ticks);
    core->clock.idle_ticks += ticks;
}

enum pmu_status pmu_core_set_skid(struct pmu_core *core, uint64_t skid, struct pmu_error *error)
{
    if (skid > PMU_MAX_SKID)
        return pmu_fail(error, PMU_ERR_LIMIT, "a skid of %" PRIu64 " is too long; the most is %d",
                        skid, PMU_MAX_SKID);
    core->skid = skid;
    core->service_step = 0;
    return PMU_OK;
}

static void inject_at_reset(struct pmu_core *core)
{
    for (unsigned i = 0; i < core->profile->counters; i++)
        if (pmu_core_injects(core, PMU_INJECT_NEAR_WRAP))
            pmu_counter_write(core, i, ~(pmu_random(&core->random) % NEAR_WRAP_EVENTS));
    if (pmu_core_injects(core, PMU_INJECT_FIRMWARE_COUNTER))
        pmu_core_poke(core, core->counters[0].setup.select_address, core->profile->firmware_select);
    if (pmu_core_injects(core, PMU_INJECT_CLOCK))
        pmu_clock_wander(core);
}

struct pmu_core *pmu_core_new(struct pmu_package *package, const struct pmu_kind *kind,
                              const struct pmu_config *config)
{
    struct pmu_core *core = calloc(1, sizeof *core);

    if (!core)
        return NULL;
    core->pipeline =
        pmu_pipeline_new(package->shared, kind == package->kinds ? NULL : &kind->geometry,
                         &(struct pmu_observer){core, on_deadline, branches_taken, steps_ended});
    if (!core->pipeline) {
        free(core);
        return NULL;
    }
    core->profile = kind->profile;
    core->geometry = &kind->geometry;
    core->package = package;
    core->index = package->core_count;
    core->meters_due = PMU_NO_DEADLINE;
    core->clock = (struct pmu_clock){.hz = core->profile->base_hz, .next_change = PMU_NEVER};
    core->lbr.stack.depth = core->profile->lbr.depth;
    core->skid = config->skid < 0 ? PMU_DEFAULT_SKID : (unsigned)config->skid;
    core->random = config->seed * PMU_MAX_CORES + core->index;
    for (unsigned i = 0; i < PMU_INTERRUPTS; i++)
        core->flights[i].step = PMU_NEVER;
    pmu_registers_reset(core);
    if (core->profile->reset)
        core->profile->reset(core);
    inject_at_reset(core);
    pmu_core_refresh(core, NULL);
    return core;
}

void pmu_core_free(struct pmu_core *core)
{
    while (core->meters)
        pmu_meter_free(core->meters);
    pmu_pipeline_free(core->pipeline);
    free(core);
}

const struct pmu_profile *pmu_core_profile(const struct pmu_core *core)
{
    return core->profile;
}

const struct pmu_geometry *pmu_core_geometry(const struct pmu_core *core)
{
    return core->geometry;
}

struct pmu_package *pmu_core_package(struct pmu_core *core)
{
    return core->package;
}

unsigned pmu_core_index(const struct pmu_core *core)
{
    return core->index;
}

struct pmu_pipeline *pmu_core_pipeline(struct pmu_core *core)
{
    return core->pipeline;
}

void pmu_core_set_wire(struct pmu_core *core, const struct pmu_wire *wire)
{
    pmu_core_set_level_wire(core, wire, NULL);
}

void pmu_core_set_level_wire(struct pmu_core *core, const struct pmu_wire *wire,
                             const struct pmu_level *level)
{
    core->wire = *wire;
    core->level = level;
}

void pmu_core_set_host(struct pmu_core *core, const struct pmu_host *host)
{
    core->host = *host;
}

void pmu_core_cpuid(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    out[0] = out[1] = out[2] = out[3] = 0;
    if (core->profile->cpuid)
        core->profile->cpuid(core, leaf, subleaf, out);
}

bool pmu_core_cpuid_faults(const struct pmu_core *core)
{
    return core->profile->cpuid_faults && core->profile->cpuid_faults(core);
}

bool pmu_core_is_uncached(const struct pmu_core *core, uint64_t pa, unsigned attribute)
{
    return core->profile->is_uncached && core->profile->is_uncached(core, pa, attribute % 8);
}
