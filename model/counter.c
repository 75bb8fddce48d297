#include "model/counter.h"

#include <stdio.h>

#include "model/core.h"

static bool same_event(const struct pmu_setup *a, const struct pmu_setup *b)
{
    return a->code == b->code && a->filter == b->filter && a->overcount == b->overcount &&
           a->user == b->user && a->kernel == b->kernel && a->box == b->box && a->boxes == b->boxes;
}

static void compile(struct pmu_core *core, struct pmu_counter *counter)
{
    const struct pmu_setup *setup = &counter->setup;
    const struct pmu_event_unit *unit = core->profile->units[setup->unit];
    struct pmu_formula *formula = &counter->formula;

    *formula = (struct pmu_formula){.user = setup->user, .kernel = setup->kernel};
    if (setup->wired.weight)
        formula->terms[formula->term_count++] = setup->wired;
    counter->modelled =
        setup->wired.weight || pmu_event_compile(unit, setup->code, setup->filter, formula);
    counter->compiled = true;
    if (setup->overcount)
        formula->terms[formula->term_count++] = (struct pmu_term){setup->overcount, 1};
    if (setup->boxes)
        pmu_formula_share(formula, setup->box, setup->boxes);

    bool left_out = core->package->exact_only && pmu_formula_needs_pipeline(formula);
    if (left_out) {
        *formula = (struct pmu_formula){0};
        counter->modelled = false;
    }
    if (left_out && setup->wired.weight) {
        pmu_core_unmodelled(core, setup->address, 0,
                            "register %#x is not supported with --exact-only, so it stays as it is",
                            setup->address);
    } else if (!counter->modelled) {
        struct pmu_event_label label = pmu_event_label(unit, setup->code, setup->filter);

        pmu_core_unmodelled(core, setup->select_address, setup->code,
                            "%s event %s is not %s, so its counter stays as it is", unit->name,
                            label.text, left_out ? "supported with --exact-only" : "modelled");
    }
}

void pmu_counter_configure(struct pmu_core *core, struct pmu_counter *counter,
                           const struct pmu_setup *setup)
{
    bool changed = !same_event(&counter->setup, setup);
    bool runs = setup->enabled && setup->allowed && !setup->frozen && !setup->guest_only &&
                !setup->misplaced && (setup->user || setup->kernel);
    bool restarts = changed || runs != counter->running;

    if (restarts && counter->running)
        counter->value += pmu_accumulator_advance(&counter->accumulator, core, NULL);
    counter->has_run = runs || (counter->has_run && setup->code == counter->setup.code);
    counter->setup = *setup;
    counter->armed &= setup->precise;
    counter->compiled &= !changed;
    counter->running = runs;
    if (setup->enabled && !counter->compiled)
        compile(core, counter);
    if (restarts && runs) {
        pmu_accumulator_start(&counter->accumulator, core, &counter->formula);
        counter->floor = counter->value;
        counter->counted = 0;
        for (int user = 0; user < 2; user++)
            counter->start_instructions[user] = pmu_core_total(core, PMU_SIG_INSTRUCTIONS, user);
    }
}

static uint64_t pending(const struct pmu_core *core, const struct pmu_counter *counter)
{
    return counter->running ? pmu_accumulator_pending(&counter->accumulator, core) : 0;
}

uint64_t pmu_counter_read(const struct pmu_core *core, unsigned index)
{
    const struct pmu_counter *counter = &core->counters[index];

    return (counter->value + pending(core, counter)) & PMU_MASK(counter->setup.width);
}

uint64_t pmu_counter_counted(const struct pmu_core *core, unsigned index)
{
    return core->counters[index].counted + pending(core, &core->counters[index]);
}

uint64_t pmu_counter_read_early(struct pmu_core *core, unsigned index)
{
    struct pmu_counter *counter = &core->counters[index];
    uint64_t value = pmu_counter_read(core, index), early = 0;

    if (counter->running && value > counter->floor)
        early =
            pmu_min(pmu_accumulator_in_flight(&counter->accumulator, core), value - counter->floor);
    counter->floor = value - early;
    return early;
}

void pmu_counter_write(struct pmu_core *core, unsigned index, uint64_t value)
{
    struct pmu_counter *counter = &core->counters[index];

    pmu_counter_update(core, index, NULL);
    counter->value = counter->floor = value & PMU_MASK(counter->setup.width);
    counter->armed = false;
}

void pmu_counter_update(struct pmu_core *core, unsigned index, const struct pmu_retired *step)
{
    struct pmu_counter *counter = &core->counters[index];

    if (!counter->running)
        return;

    uint64_t mask = PMU_MASK(counter->setup.width);
    uint64_t events = pmu_accumulator_advance(&counter->accumulator, core, step);

    counter->counted += events;
    if (events > mask - counter->value) {
        core->wrapped |= 1U << index;
        counter->armed = counter->setup.precise;
        counter->floor = 0;
    }
    counter->value = (counter->value + events) & mask;
    if (counter->armed && (counter->value || counter->setup.records_at_wrap) && step) {
        counter->armed = false;
        core->records |= 1U << index;
        core->recorded = *step;
    }
}

/* Events until it wraps or, if it is armed, until it records. */
static uint64_t events_left(const struct pmu_core *core, const struct pmu_counter *counter)
{
    uint64_t left = pmu_add_or_never(PMU_MASK(counter->setup.width) - counter->value, 1);

    return counter->armed ? 1 : left - pmu_min(left, pending(core, counter));
}

void pmu_counter_schedule(struct pmu_core *core, unsigned index)
{
    struct pmu_counter *counter = &core->counters[index];

    counter->due = counter->running ? pmu_accumulator_deadline(&counter->accumulator, core,
                                                               events_left(core, counter))
                                    : PMU_NO_DEADLINE;
}

uint64_t pmu_counter_budget(const struct pmu_core *core, unsigned index)
{
    const struct pmu_counter *counter = &core->counters[index];
    const struct pmu_setup *setup = &counter->setup;

    /* Linux asks for the interrupt of a chained pair only from the upper half. */
    bool interrupts = setup->interrupts || (setup->carries && counter[1].setup.interrupts);

    if (!counter->running || !(interrupts || setup->precise || setup->triggers))
        return PMU_NEVER;

    /* The deadline finds the overflow, so the source need not stop until the skid has run out. */
    bool may_not_skid =
        setup->precise || setup->triggers || pmu_core_injects(core, PMU_INJECT_RANDOM_SKID);

    return pmu_add_or_never(
        pmu_accumulator_steps(&counter->accumulator, core, events_left(core, counter)),
        may_not_skid ? 0 : core->skid);
}

void pmu_counter_overflow(struct pmu_core *core, unsigned index, const struct pmu_retired *step)
{
    const struct pmu_setup *setup = &core->counters[index].setup;

    core->registers[PMU_STORED_STATUS] |= PMU_BIT(setup->status_bit);
    pmu_core_notify(core, step,
                    &(struct pmu_notice){
                        .kind = PMU_NOTICE_OVERFLOW, .address = setup->address, .counter = index});
    if (setup->interrupts)
        pmu_core_request(core, PMU_INTERRUPT_OVERFLOW, PMU_BIT(setup->status_bit));
}

uint64_t pmu_uncore_read(const struct pmu_core *core, unsigned index)
{
    const struct pmu_counter *counter = &core->package->uncore[index];

    return counter->value + pending(core, counter);
}

void pmu_uncore_write(struct pmu_core *core, unsigned index, uint64_t value)
{
    struct pmu_counter *counter = &core->package->uncore[index];

    counter->value = value - pending(core, counter);
}

void pmu_uncore_refresh(struct pmu_core *core)
{
    for (unsigned i = 0; i < core->profile->uncore_counters; i++) {
        struct pmu_setup setup = {.user = true, .kernel = true};

        core->profile->describe_uncore(core, i, &setup);
        pmu_counter_configure(core, &core->package->uncore[i], &setup);
    }
}

bool pmu_core_counter(struct pmu_core *core, unsigned index, struct pmu_counter_view *view)
{
    if (index >= core->profile->counters)
        return false;

    const struct pmu_counter *counter = &core->counters[index];
    const struct pmu_setup *setup = &counter->setup;
    struct pmu_event_label label =
        pmu_event_label(core->profile->units[setup->unit], setup->code, setup->filter);

    *view = (struct pmu_counter_view){
        .address = setup->address,
        .select_address = setup->select_address,
        .value = pmu_counter_read(core, index),
        .width = setup->width,
        .running = counter->running,
        .user = setup->user,
        .kernel = setup->kernel,
        .interrupts = setup->interrupts,
        .overflowed = core->registers[PMU_STORED_STATUS] >> setup->status_bit & 1,
    };
    snprintf(view->event, sizeof view->event, "%s", label.text);
    return true;
}
