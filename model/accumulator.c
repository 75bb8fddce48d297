#include "model/accumulator.h"

#include <string.h>

#include "model/core.h"

static uint64_t filtered_total(const struct pmu_formula *formula, const struct pmu_core *core,
                               unsigned signal)
{
    if (signal >= PMU_SIG_COUNT)
        return pmu_package_total(core->package, signal);
    return (formula->user ? pmu_core_total(core, signal, true) : 0) +
           (formula->kernel ? pmu_core_total(core, signal, false) : 0);
}

static uint64_t current_sum(const struct pmu_formula *formula, const struct pmu_core *core)
{
    uint64_t sum = 0;

    for (unsigned i = 0; i < formula->term_count; i++)
        sum += (uint64_t)formula->terms[i].weight *
               filtered_total(formula, core, formula->terms[i].signal);
    if (!formula->divisor)
        return sum;
    return ((unsigned __int128)sum * formula->multiplier + formula->addend) / formula->divisor;
}

/* How much a signal that measures a duration can grow in one cycle; 0 for any other signal. */
static unsigned signal_spread(const struct pmu_core *core, unsigned signal)
{
    if (signal >= PMU_SIG_FETCH_SLOTS && signal <= PMU_SIG_MEMORY_SLOTS)
        return core->geometry->width;
    return pmu_signal_is_time(signal) ||
           (signal >= PMU_SIG_FETCH_STALL_CYCLES && signal <= PMU_SIG_L3_MISS_LATENCY) ||
           (signal >= PMU_SIG_WALK_CYCLES && signal < PMU_SIG_TLB);
}

/* Makes the formula count the cycles in which a signal that is 0 or 1 in each cycle is `level`. */
static void count_cycles_at(struct pmu_formula *formula, unsigned signal, bool level)
{
    formula->threshold = 0;
    formula->term_count = 0;
    if (!level)
        formula->terms[formula->term_count++] = (struct pmu_term){PMU_SIG_CYCLES, 1};
    if (signal != PMU_SIG_NONE)
        formula->terms[formula->term_count++] = (struct pmu_term){signal, level ? 1 : -1};
}

/* The front end's bubbles are taken to come in whole cycles, but never to leave one empty. */
static void count_starved_cycles(struct pmu_formula *formula, int weight, int width)
{
    static const struct pmu_term other_slots[] = {
        {PMU_SIG_UOPS, 1}, {PMU_SIG_RECOVERY_SLOTS, 1}, {PMU_SIG_BACKEND_SLOTS, 1}};

    if (formula->threshold > weight * (width - 1)) {
        if (!formula->invert)
            count_cycles_at(formula, PMU_SIG_FETCH_STALL_CYCLES, true);
        return;
    }
    count_cycles_at(formula, PMU_SIG_FETCH_SLOTS, true);
    if (formula->invert) {
        memcpy(formula->terms, other_slots, sizeof other_slots);
        formula->term_count = PMU_COUNT(other_slots);
    }
    formula->multiplier = 1;
    formula->divisor = width;
}

/* Only such a total can be taken from the cycles: another may run ahead of them for a while. */
static bool is_counted_at_retirement(unsigned signal)
{
    return signal == PMU_SIG_CYCLES ||
           (signal >= PMU_SIG_EMPTY_CYCLES && signal <= PMU_SIG_STORE_STALL_CYCLES);
}

/* Removes a threshold whose result follows from a total, which spares a deadline at every step. */
static void simplify(struct pmu_formula *formula, const struct pmu_core *core)
{
    if (!formula->threshold || formula->edge || formula->term_count > 1)
        return;

    struct pmu_term term = formula->term_count ? formula->terms[0] : (struct pmu_term){0};
    bool retires = term.signal == PMU_SIG_INSTRUCTIONS || term.signal == PMU_SIG_UOPS;
    bool stalls = term.signal == PMU_SIG_CYCLES || (term.signal >= PMU_SIG_FETCH_STALL_CYCLES &&
                                                    term.signal <= PMU_SIG_L3_MISS_CYCLES);
    bool starves = term.signal == PMU_SIG_FETCH_SLOTS && !formula->divisor;
    /* Two instructions may share a micro-op. */
    int most = term.weight * (stalls ? 1 : core->geometry->width) *
               (term.signal == PMU_SIG_INSTRUCTIONS ? 2 : 1);

    if (formula->term_count && !retires && !stalls && !starves)
        return;
    if (formula->threshold > most)
        count_cycles_at(formula, PMU_SIG_NONE, !formula->invert);
    else if (stalls && (!formula->invert || is_counted_at_retirement(term.signal)))
        count_cycles_at(formula, term.signal, !formula->invert);
    else if (starves)
        count_starved_cycles(formula, term.weight, core->geometry->width);
}

static uint64_t signal_step_limit(const struct pmu_core *core, unsigned signal)
{
    if (signal == PMU_SIG_LBR_INSERTS)
        return 1;
    if (signal >= PMU_SIG_COUNT)
        return 0;
    return pmu_pipeline_step_limit(core->pipeline,
                                   pmu_signal_is_time(signal) ? PMU_SIG_CYCLES : signal);
}

void pmu_accumulator_bound(struct pmu_accumulator *accumulator, const struct pmu_core *core)
{
    const struct pmu_formula *formula = &accumulator->formula;
    uint64_t ticks_per_cycle = (core->profile->base_hz - 1) / core->clock.hz + 1;
    uint64_t per_step = 0, per_cycle = 0, per_branch = 0, per_float = 0, per_slot = 0;
    bool only_time = true;

    for (unsigned i = 0; i < formula->term_count; i++) {
        unsigned signal = formula->terms[i].signal;

        if (formula->terms[i].weight < 0) {
            only_time = false;
            continue;
        }

        uint64_t weight = (uint64_t)formula->terms[i].weight;

        if (pmu_signal_is_time(signal) && signal != PMU_SIG_CYCLES)
            weight *= ticks_per_cycle;
        only_time &= pmu_signal_is_time(signal);
        per_cycle += weight;
        per_slot += signal >= PMU_SIG_FETCH_SLOTS && signal <= PMU_SIG_RECOVERY_CYCLES ? weight : 0;
        /* A step holds one branch and one kind of arithmetic at most. */
        if (signal >= PMU_SIG_BRANCHES && signal < PMU_SIG_REFERENCE_CYCLES)
            per_branch = pmu_max(per_branch, weight);
        else if (signal >= PMU_SIG_FLOAT && signal < PMU_SIG_CYCLES)
            per_float = pmu_max(per_float, weight);
        else
            per_step += weight * signal_step_limit(core, signal);
    }

    uint64_t scale = formula->divisor ? formula->multiplier / formula->divisor + 1 : 1;

    accumulator->most_per_step = (per_step + per_branch + per_float) * scale;
    accumulator->most_per_slot = per_slot * scale;
    accumulator->most_per_cycle = only_time && !formula->threshold ? per_cycle * scale : 0;
    if (formula->threshold)
        accumulator->most_per_step = signal_step_limit(core, PMU_SIG_CYCLES);
}

void pmu_accumulator_start(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                           const struct pmu_formula *formula)
{
    *accumulator = (struct pmu_accumulator){.formula = *formula};
    simplify(&accumulator->formula, core);
    for (unsigned i = 0; i < formula->term_count; i++)
        pmu_pipeline_watch(core->pipeline, formula->terms[i].signal);
    accumulator->sum = current_sum(&accumulator->formula, core);
    accumulator->cycles = filtered_total(formula, core, PMU_SIG_CYCLES);
    if (formula->term_count)
        accumulator->spread =
            signal_spread(core, formula->terms[0].signal) * formula->terms[0].weight;
    pmu_accumulator_bound(accumulator, core);
}

static bool needs_every_step(const struct pmu_accumulator *accumulator)
{
    return accumulator->formula.threshold || accumulator->formula.min_latency;
}

/* A sum with negative terms can dip, as when one long load misses many lines; a count cannot. */
static uint64_t growth(const struct pmu_accumulator *accumulator, const struct pmu_core *core)
{
    int64_t difference = (int64_t)(current_sum(&accumulator->formula, core) - accumulator->sum);

    return difference > 0 ? (uint64_t)difference : 0;
}

/* The events of a run of cycles in each of which the sum was `level`. */
static uint64_t end_cycles(struct pmu_accumulator *accumulator, uint64_t level, uint64_t cycles)
{
    if (!cycles)
        return 0;

    bool is_true = (level >= accumulator->formula.threshold) != accumulator->formula.invert;
    bool rises = is_true && !accumulator->was_true;

    accumulator->was_true = is_true;
    return accumulator->formula.edge ? rises : is_true * cycles;
}

static uint64_t apply_threshold(struct pmu_accumulator *accumulator, uint64_t sum, uint64_t cycles)
{
    uint64_t events;

    if (!cycles) {
        accumulator->in_cycle += sum;
        return 0;
    }
    if (!accumulator->spread) {
        events = end_cycles(accumulator, accumulator->in_cycle, 1);
        accumulator->in_cycle = sum;
        return events + end_cycles(accumulator, 0, cycles - 1);
    }

    sum += accumulator->in_cycle;
    accumulator->in_cycle = 0;

    uint64_t level = pmu_max(accumulator->spread, (sum + cycles - 1) / cycles);
    uint64_t full = sum / level, partial = sum % level != 0;

    events = end_cycles(accumulator, level, full);
    events += end_cycles(accumulator, sum % level, partial);
    return events + end_cycles(accumulator, 0, cycles - full - partial);
}

static bool is_slow_load(const struct pmu_formula *formula, const struct pmu_retired_access *access)
{
    return pmu_access_reads(access->kind) && access->latency > formula->min_latency;
}

uint64_t pmu_accumulator_advance(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                                 const struct pmu_retired *step)
{
    const struct pmu_formula *formula = &accumulator->formula;
    uint64_t events = growth(accumulator, core);

    accumulator->sum += events;
    if (formula->min_latency) {
        uint64_t slow = 0;

        for (unsigned i = 0; events && step && i < step->access_count; i++)
            slow += is_slow_load(formula, &step->accesses[i]);
        events = slow;
    }
    if (formula->threshold) {
        uint64_t cycles = filtered_total(formula, core, PMU_SIG_CYCLES) - accumulator->cycles;

        accumulator->cycles += cycles;
        events = apply_threshold(accumulator, events, cycles);
    }
    return events;
}

uint64_t pmu_accumulator_pending(const struct pmu_accumulator *accumulator,
                                 const struct pmu_core *core)
{
    return needs_every_step(accumulator) ? 0 : growth(accumulator, core);
}

uint64_t pmu_accumulator_in_flight(const struct pmu_accumulator *accumulator,
                                   const struct pmu_core *core)
{
    const struct pmu_formula *formula = &accumulator->formula;

    if (!accumulator->most_per_cycle ||
        !(pmu_pipeline_user(core->pipeline) ? formula->user : formula->kernel))
        return 0;
    return pmu_clock_convert(core, formula->terms[0].signal, pmu_pipeline_lead(core->pipeline));
}

uint64_t pmu_accumulator_steps(const struct pmu_accumulator *accumulator,
                               const struct pmu_core *core, uint64_t events)
{
    if (!accumulator->most_per_step || events == PMU_NEVER)
        return PMU_NEVER;
    if (accumulator->most_per_slot)
        events -=
            pmu_min(events, accumulator->most_per_slot * pmu_pipeline_backlog(core->pipeline));
    return events ? (events - 1) / accumulator->most_per_step + 1 : 1;
}

struct pmu_deadline pmu_accumulator_deadline(const struct pmu_accumulator *accumulator,
                                             const struct pmu_core *core, uint64_t events)
{
    struct pmu_deadline due = PMU_NO_DEADLINE;

    if (accumulator->most_per_cycle && events != PMU_NEVER)
        due.cycle = pmu_add_or_never(pmu_pipeline_cycles(core->pipeline),
                                     pmu_max(events / accumulator->most_per_cycle, 1));
    else
        due.step = pmu_add_or_never(
            pmu_pipeline_steps(core->pipeline),
            needs_every_step(accumulator) ? 1 : pmu_accumulator_steps(accumulator, core, events));
    return due;
}

/* Whether an access adds to a signal. */
static bool raises(const struct pmu_core *core, const struct pmu_retired_access *access,
                   unsigned signal)
{
    const struct pmu_geometry *geometry = core->geometry;
    bool loads = pmu_access_reads(access->kind), stores = pmu_access_writes(access->kind);

    if (signal >= PMU_SIG_LINES && signal < PMU_SIG_BRANCHES) {
        unsigned request = loads    ? PMU_REQUEST_LOAD
                           : stores ? PMU_REQUEST_STORE
                                    : PMU_REQUEST_SOFTWARE_PREFETCH;

        return signal == PMU_SIG_SERVED(request, access->source);
    }
    if (signal >= PMU_SIG_TLB && signal < PMU_SIG_LINES) {
        unsigned first = PMU_SIG_TLB_MISS(loads ? PMU_TLB_LOAD : PMU_TLB_STORE, access->walked, 0);

        return access->tlb_miss && signal >= first && signal < first + PMU_PAGE_CLASSES;
    }
    switch (signal) {
    case PMU_SIG_LOADS:
        return loads;
    case PMU_SIG_STORES:
        return stores;
    case PMU_SIG_MODIFIES:
        return loads && stores;
    case PMU_SIG_LOAD_SPLITS_LINE:
        return loads && pmu_access_splits(access->va, access->size, geometry->line_bytes);
    case PMU_SIG_LOAD_SPLITS_PAGE:
        return loads && pmu_access_splits(access->va, access->size, PMU_BIT(geometry->page_shift));
    case PMU_SIG_STORE_SPLITS_LINE:
        return stores && pmu_access_splits(access->va, access->size, geometry->line_bytes);
    default:
        return false;
    }
}

static bool causes_event(const struct pmu_formula *formula, const struct pmu_core *core,
                         const struct pmu_retired_access *access)
{
    int sum = 0;

    if (formula->min_latency)
        return is_slow_load(formula, access);
    for (unsigned i = 0; i < formula->term_count; i++)
        sum += formula->terms[i].weight * raises(core, access, formula->terms[i].signal);
    return sum > 0;
}

const struct pmu_retired_access *pmu_accumulator_access(const struct pmu_accumulator *accumulator,
                                                        const struct pmu_core *core,
                                                        const struct pmu_retired *step,
                                                        uint64_t later)
{
    const struct pmu_retired_access *found = step->access_count ? step->accesses : NULL;

    for (unsigned i = step->access_count; i-- > 0;) {
        if (!causes_event(&accumulator->formula, core, &step->accesses[i]))
            continue;
        found = &step->accesses[i];
        if (!later--)
            break;
    }
    return found;
}
