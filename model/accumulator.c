#include "model/accumulator.h"

#include "model/core.h"
#include "model/threshold.h"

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

static uint64_t signal_step_limit(const struct pmu_core *core, unsigned signal)
{
    if (signal == PMU_SIG_LBR_INSERTS)
        return 1;
    if (signal >= PMU_SIG_COUNT)
        return 0;
    return pmu_pipeline_step_limit(core->pipeline,
                                   pmu_signal_is_time(signal) ? PMU_SIG_CYCLES : signal);
}

/* Whether a signal grows only with the misses of a deadline. */
static bool comes_with_misses(unsigned signal)
{
    return (signal >= PMU_SIG_L1D_WRITEBACKS && signal < PMU_SIG_FETCHES) ||
           (signal >= PMU_SIG_TLB && signal < PMU_SIG_BRANCHES);
}

/* Accesses and misses are bounded by their own counts, as a step could have many but seldom does.
 */
static void bound_ticks(struct pmu_accumulator *accumulator, uint64_t scale)
{
    const struct pmu_formula *formula = &accumulator->formula;
    uint64_t sum = 0, per_miss = 0;

    for (unsigned i = 0; i < formula->term_count; i++) {
        unsigned signal = formula->terms[i].signal;
        int weight = (int)formula->terms[i].weight;

        if (weight <= 0)
            continue;
        if (signal == PMU_SIG_LOADS || signal == PMU_SIG_STORES || signal == PMU_SIG_MODIFIES) {
            *(signal == PMU_SIG_LOADS ? &accumulator->by_loads : &accumulator->by_stores) = true;
            sum += weight;
        } else if (comes_with_misses(signal)) {
            accumulator->by_misses = true;
            /* A miss has one of the later signals. It may evict at two levels. */
            per_miss = signal >= PMU_SIG_TLB ? pmu_max(per_miss, weight) : per_miss;
            sum += signal >= PMU_SIG_TLB ? 0 : 2 * weight;
        } else {
            accumulator->by_steps = true;
        }
    }
    accumulator->most_per_tick = (sum + per_miss) * scale;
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
    bound_ticks(accumulator, scale);
    accumulator->most_per_cycle = only_time && !formula->threshold ? per_cycle * scale : 0;
    if (formula->threshold)
        accumulator->most_per_step = signal_step_limit(core, PMU_SIG_CYCLES);
}

void pmu_accumulator_start(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                           const struct pmu_formula *formula)
{
    *accumulator = (struct pmu_accumulator){.formula = *formula};
    pmu_threshold_simplify(&accumulator->formula, core);
    for (unsigned i = 0; i < formula->term_count; i++)
        pmu_pipeline_watch(core->pipeline, formula->terms[i].signal);
    accumulator->sum = current_sum(&accumulator->formula, core);
    accumulator->cycles = filtered_total(formula, core, PMU_SIG_CYCLES);
    if (formula->term_count)
        accumulator->spread =
            signal_spread(core, formula->terms[0].signal) * formula->terms[0].weight;
    accumulator->is_shown =
        pmu_threshold_can_see(&accumulator->formula) && core->geometry->width <= PMU_EXACT_WIDTH;
    pmu_accumulator_bound(accumulator, core);
}

/* Whether its events do not follow from the totals alone. */
static bool is_filtered(const struct pmu_accumulator *accumulator)
{
    return accumulator->formula.threshold || accumulator->formula.min_latency;
}

/* A sum with negative terms can dip, as when one long load misses many lines; a count cannot. */
static uint64_t growth(const struct pmu_accumulator *accumulator, const struct pmu_core *core)
{
    int64_t difference = (int64_t)(current_sum(&accumulator->formula, core) - accumulator->sum);

    return difference > 0 ? (uint64_t)difference : 0;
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
        events = accumulator->held + pmu_threshold_apply(accumulator, events, cycles);
        accumulator->held = 0;
    }
    return events;
}

void pmu_accumulator_see(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                         const struct pmu_steps *steps)
{
    const struct pmu_formula *formula = &accumulator->formula;

    if (!steps) {
        accumulator->held = pmu_accumulator_advance(accumulator, core, NULL);
        return;
    }
    if (!(pmu_pipeline_user(core->pipeline) ? formula->user : formula->kernel))
        return;

    uint64_t cycles = filtered_total(formula, core, PMU_SIG_CYCLES) - accumulator->cycles;

    accumulator->cycles += cycles;
    pmu_threshold_see(accumulator, steps, cycles);
}

uint64_t pmu_accumulator_pending(const struct pmu_accumulator *accumulator,
                                 const struct pmu_core *core)
{
    return is_filtered(accumulator) ? accumulator->held : growth(accumulator, core);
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
    const struct pmu_formula *formula = &accumulator->formula;
    struct pmu_deadline due = PMU_NO_DEADLINE;

    due.shows_steps = accumulator->is_shown;
    if (events == PMU_NEVER && (due.shows_steps || !is_filtered(accumulator)))
        return due;

    struct pmu_deadline now = pmu_pipeline_now(core->pipeline);
    if (due.shows_steps) {
        due.cycle = pmu_add_or_never(now.cycle, pmu_max(events, 1));
    } else if (!formula->threshold && formula->min_latency >= core->geometry->l1d.latency) {
        due.misses = now.misses + 1;
    } else if (is_filtered(accumulator)) {
        due.step = now.step + 1;
    } else if (accumulator->most_per_cycle) {
        due.cycle = pmu_add_or_never(now.cycle, pmu_max(events / accumulator->most_per_cycle, 1));
    } else if (accumulator->by_steps || !accumulator->most_per_tick || !events) {
        due.step = pmu_add_or_never(now.step, pmu_accumulator_steps(accumulator, core, events));
    } else {
        uint64_t ticks = (events - 1) / accumulator->most_per_tick + 1;

        due.loads = accumulator->by_loads ? pmu_add_or_never(now.loads, ticks) : PMU_NEVER;
        due.stores = accumulator->by_stores ? pmu_add_or_never(now.stores, ticks) : PMU_NEVER;
        due.misses = accumulator->by_misses ? pmu_add_or_never(now.misses, ticks) : PMU_NEVER;
    }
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
