/* Meters: counters and samplers that the guest cannot see. See <pmuemu/meter.h>. */
#include <stdlib.h>

#include <utlist.h>

#include "base/error.h"
#include "model/core.h"

struct pmu_meter {
    struct pmu_meter *prev, *next;
    struct pmu_core *core;
    struct pmu_event event;
    struct pmu_accumulator accumulator;
    uint64_t count; /* when the accumulator was last advanced */
    bool has_deadlines;
    struct pmu_deadline due;
    struct pmu_sampling sampling;
    uint64_t next_sample; /* a count, or PMU_NEVER */
    struct pmu_branch_stack stack;
};

/* Meters with deadlines are kept at the head of the list, so loops stop at the first without. */
static bool has_deadlines(const struct pmu_meter *meter)
{
    return meter && meter->has_deadlines;
}

static void schedule(struct pmu_meter *meter)
{
    uint64_t left = meter->next_sample;

    if (left != PMU_NEVER)
        left -=
            pmu_min(left, meter->count + pmu_accumulator_pending(&meter->accumulator, meter->core));
    meter->due = pmu_accumulator_deadline(&meter->accumulator, meter->core, left);
}

/* Recomputes the meters' deadlines, and whether any of them needs taken branches. */
static void reschedule(struct pmu_core *core)
{
    core->meters_due = PMU_NO_DEADLINE;
    core->meters_want_branches = false;
    for (struct pmu_meter *meter = core->meters; has_deadlines(meter); meter = meter->next) {
        schedule(meter);
        pmu_deadline_merge(&core->meters_due, &meter->due);
        core->meters_want_branches |= meter->stack.depth != 0;
    }
    pmu_lbr_refresh(core);
    pmu_core_set_deadline(core);
}

static void add_to_core(struct pmu_meter *meter)
{
    schedule(meter);
    meter->has_deadlines = meter->sampling.period || meter->accumulator.formula.threshold ||
                           meter->accumulator.formula.min_latency;
    if (meter->has_deadlines)
        DL_PREPEND(meter->core->meters, meter);
    else
        DL_APPEND(meter->core->meters, meter);
    reschedule(meter->core);
}

enum pmu_status pmu_meter_new(struct pmu_core *core, const struct pmu_event *event,
                              struct pmu_meter **meter, struct pmu_error *error)
{
    struct pmu_meter *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->core = core;
    made->event = *event;
    made->event.formula = *pmu_event_formula(event, core);
    made->next_sample = PMU_NEVER;
    pmu_accumulator_start(&made->accumulator, core, &made->event.formula);
    add_to_core(made);
    *meter = made;
    return PMU_OK;
}

void pmu_meter_free(struct pmu_meter *meter)
{
    if (!meter)
        return;
    DL_DELETE(meter->core->meters, meter);
    reschedule(meter->core);
    free(meter);
}

uint64_t pmu_meter_read(struct pmu_meter *meter)
{
    return meter->count + pmu_accumulator_pending(&meter->accumulator, meter->core);
}

enum pmu_status pmu_meter_sample(struct pmu_meter *meter, const struct pmu_sampling *sampling,
                                 struct pmu_error *error)
{
    const struct pmu_event *event = &meter->event;

    if (!sampling->period)
        return pmu_fail(error, PMU_ERR_INPUT, "the period of %s must be at least 1", event->name);
    if (sampling->branch_depth > PMU_MAX_BRANCHES)
        return pmu_fail(error, PMU_ERR_LIMIT, "a branch stack has at most %d entries, not %u",
                        PMU_MAX_BRANCHES, sampling->branch_depth);
    if (event->fidelity == PMU_UNMODELLED && meter->core->package->exact_only)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "%s is not supported with --exact-only; sample an event that 'pmuemu list' "
                        "calls exact, such as instructions",
                        event->name);
    if (event->fidelity == PMU_UNMODELLED)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "%s is not modelled on %s; 'pmuemu list' shows the events that are",
                        event->name, meter->core->profile->name);
    if (event->formula.term_count && event->formula.terms[0].signal >= PMU_SIG_COUNT)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "%s belongs to no instruction, so it can be counted but not sampled",
                        event->name);

    meter->sampling = *sampling;
    meter->next_sample = pmu_add_or_never(pmu_meter_read(meter), sampling->period);
    meter->stack = (struct pmu_branch_stack){.depth = sampling->branch_depth};
    DL_DELETE(meter->core->meters, meter);
    add_to_core(meter);
    return PMU_OK;
}

/* A delayed branch is counted with its delay slot, but a sample of it belongs to the branch. */
static uint64_t sampled_pc(const struct pmu_meter *meter, const struct pmu_retired *step)
{
    unsigned signal = meter->accumulator.formula.terms[0].signal;
    bool of_branch = signal >= PMU_SIG_BRANCHES && signal < PMU_SIG_REFERENCE_CYCLES;

    return step->pc - (step->in_delay_slot && of_branch ? sizeof(uint32_t) : 0);
}

void pmu_meter_set_period(struct pmu_meter *meter, uint64_t period)
{
    meter->sampling.period = pmu_max(period, 1);
}

unsigned pmu_meter_save_branches(const struct pmu_meter *meter,
                                 struct pmu_branch_entry branches[PMU_MAX_BRANCHES])
{
    return pmu_branch_stack_copy(&meter->stack, branches);
}

void pmu_meter_load_branches(struct pmu_meter *meter, const struct pmu_branch_entry *branches,
                             unsigned count)
{
    struct pmu_branch_stack *stack = &meter->stack;

    *stack = (struct pmu_branch_stack){.depth = stack->depth};
    for (unsigned age = 0; age < count && age < stack->depth; age++)
        stack->entries[pmu_branch_stack_slot(stack, age)] = branches[age];
}

static void take_sample(const struct pmu_meter *meter, const struct pmu_retired *step)
{
    const struct pmu_retired_access *access = pmu_accumulator_access(
        &meter->accumulator, meter->core, step, meter->count - meter->next_sample);
    struct pmu_sample sample = {
        .pc = sampled_pc(meter, step),
        .user = step->user,
        .time = pmu_core_time(meter->core),
        .code_page_size = PMU_BIT(step->code_shift),
        .has_data = access != NULL,
    };

    if (access)
        sample.data = (struct pmu_sample_data){
            .va = access->va,
            .pa = access->pa,
            .page_size = PMU_BIT(access->page_shift),
            .latency = access->latency,
            .kind = access->kind,
            .source = access->source,
            .tlb_miss = access->tlb_miss,
            .walked = access->walked,
            .locked = step->locked,
        };
    sample.branch_count = pmu_branch_stack_copy(&meter->stack, sample.branches);
    meter->sampling.sample(meter->sampling.context, &sample);
}

void pmu_meters_on_deadline(struct pmu_core *core, const struct pmu_retired *step,
                            const struct pmu_deadline *now)
{
    core->meters_due = PMU_NO_DEADLINE;
    for (struct pmu_meter *meter = core->meters; has_deadlines(meter); meter = meter->next) {
        if (pmu_deadline_reached(&meter->due, now)) {
            meter->count += pmu_accumulator_advance(&meter->accumulator, core, step);
            while (meter->count >= meter->next_sample) {
                take_sample(meter, step);
                meter->next_sample = pmu_add_or_never(meter->next_sample, meter->sampling.period);
            }
            meter->due = pmu_accumulator_deadline(
                &meter->accumulator, core,
                meter->sampling.period ? meter->next_sample - meter->count : PMU_NEVER);
        }
        pmu_deadline_merge(&core->meters_due, &meter->due);
    }
}

void pmu_meters_steps(struct pmu_core *core, const struct pmu_steps *steps)
{
    for (struct pmu_meter *meter = core->meters; has_deadlines(meter); meter = meter->next)
        if (meter->due.shows_steps)
            pmu_accumulator_see(&meter->accumulator, core, steps);
}

void pmu_meters_branches(struct pmu_core *core, const struct pmu_branch *branches, size_t count)
{
    for (struct pmu_meter *meter = core->meters; has_deadlines(meter); meter = meter->next) {
        const struct pmu_branch_filter *filter = &meter->sampling.branch_filter;

        if (!meter->stack.depth)
            continue;
        for (size_t i = pmu_branch_stack_overwritten(&meter->stack, filter, branches, count);
             i < count; i++)
            pmu_branch_stack_offer(&meter->stack, filter, &branches[i]);
    }
}

void pmu_meters_clock_changed(struct pmu_core *core)
{
    for (struct pmu_meter *meter = core->meters; has_deadlines(meter); meter = meter->next)
        pmu_accumulator_bound(&meter->accumulator, core);
    reschedule(core);
}

void pmu_meters_pause(struct pmu_core *core)
{
    for (struct pmu_meter *meter = core->meters; meter; meter = meter->next)
        meter->count += pmu_accumulator_advance(&meter->accumulator, core, NULL);
}

void pmu_meters_resume(struct pmu_core *core)
{
    for (struct pmu_meter *meter = core->meters; meter; meter = meter->next)
        pmu_accumulator_start(&meter->accumulator, core, &meter->event.formula);
    reschedule(core);
}
