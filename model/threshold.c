#include "model/threshold.h"

#include <string.h>

#include "model/core.h"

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

void pmu_threshold_simplify(struct pmu_formula *formula, const struct pmu_core *core)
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

/* Where a signal's count lies in the word of a step; nowhere if `mask` is 0. */
struct lane {
    unsigned shift, mask;
    int weight;
};

enum { LANES = 2 };

static struct lane lane_of(struct pmu_term term)
{
    if (term.signal == PMU_SIG_UOPS)
        return (struct lane){PMU_STEP_UOPS, UINT8_MAX, term.weight};
    if (!term.signal || term.signal > PMU_SIG_LOCKED)
        return (struct lane){0};
    return (struct lane){PMU_STEP_BITS * (term.signal - PMU_SIG_INSTRUCTIONS),
                         PMU_MASK(PMU_STEP_BITS), term.weight};
}

bool pmu_threshold_can_see(const struct pmu_formula *formula)
{
    unsigned lanes = 0;

    for (unsigned i = 0; i < formula->term_count; i++) {
        unsigned signal = formula->terms[i].signal;

        if (lane_of(formula->terms[i]).mask)
            lanes++;
        else if ((signal < PMU_SIG_DIVIDES || signal >= PMU_SIG_CYCLES) &&
                 (signal < PMU_SIG_BRANCHES || signal >= PMU_SIG_REFERENCE_CYCLES))
            return false;
    }
    return formula->threshold && lanes <= LANES && !formula->divisor && !formula->min_latency;
}

/* The events of a run of cycles in each of which the sum was `level`. The host need not branch. */
PMU_INLINE uint64_t end_cycles(const struct pmu_formula *formula, bool *was_true, uint64_t level,
                               uint64_t cycles)
{
    bool ends = cycles, is_true = (level >= formula->threshold) != formula->invert;
    bool rises = ends & is_true & !*was_true;

    *was_true = (ends & is_true) | (!ends & *was_true);
    return formula->edge ? rises : cycles & -(uint64_t)is_true;
}

/* For a step that took so many cycles, and whose `sum` all came in the last. */
PMU_INLINE uint64_t end_step(const struct pmu_formula *formula, bool *was_true, uint64_t *in_cycle,
                             uint64_t sum, uint64_t cycles)
{
    uint64_t events = end_cycles(formula, was_true, *in_cycle, cycles > 0);

    *in_cycle = (*in_cycle & -(uint64_t)!cycles) + sum;
    return events + end_cycles(formula, was_true, 0, cycles - (cycles > 0));
}

uint64_t pmu_threshold_apply(struct pmu_accumulator *accumulator, uint64_t sum, uint64_t cycles)
{
    const struct pmu_formula *formula = &accumulator->formula;
    bool *was_true = &accumulator->was_true;

    if (!cycles || !accumulator->spread)
        return end_step(formula, was_true, &accumulator->in_cycle, sum, cycles);
    sum += accumulator->in_cycle;
    accumulator->in_cycle = 0;

    uint64_t level = pmu_max(accumulator->spread, (sum + cycles - 1) / cycles);
    uint64_t full = sum / level, partial = sum % level != 0;

    uint64_t events = end_cycles(formula, was_true, level, full);
    events += end_cycles(formula, was_true, sum % level, partial);
    return events + end_cycles(formula, was_true, 0, cycles - full - partial);
}

/* With `edge` a constant, the loop keeps only what it needs. */
PMU_INLINE void see_steps(struct pmu_accumulator *accumulator, const struct pmu_steps *steps,
                          uint32_t before, bool edge)
{
    const struct pmu_formula *given = &accumulator->formula;
    const struct pmu_formula formula = {
        .threshold = given->threshold, .invert = given->invert, .edge = edge};
    struct lane lanes[LANES] = {0};
    int8_t weights[UINT8_MAX + 1] = {0};
    uint64_t events = 0, total = 0, in_cycle = accumulator->in_cycle;
    bool was_true = accumulator->was_true;

    for (unsigned i = 0, count = 0; i < given->term_count; i++)
        if (lane_of(given->terms[i]).mask)
            lanes[count++] = lane_of(given->terms[i]);
        else
            weights[given->terms[i].signal] += given->terms[i].weight;

    const struct lane first = lanes[0], second = lanes[1];
    for (size_t age = steps->count; age--;) {
        uint64_t counts = steps->counts[age];
        uint32_t cycle = pmu_steps_cycle(steps, age);
        int sum = weights[(uint8_t)(counts >> PMU_STEP_CLASS)] +
                  weights[counts >> PMU_STEP_BRANCH] +
                  first.weight * (int)(counts >> first.shift & first.mask) +
                  second.weight * (int)(counts >> second.shift & second.mask);

        total += sum;
        events += end_step(&formula, &was_true, &in_cycle, sum, cycle - before);
        before = cycle;
    }
    accumulator->sum += total;
    accumulator->held += events;
    accumulator->in_cycle = in_cycle;
    accumulator->was_true = was_true;
}

PMU_VECTOR_CLONES void pmu_threshold_see(struct pmu_accumulator *accumulator,
                                         const struct pmu_steps *steps, uint64_t cycles)
{
    uint32_t before = pmu_steps_cycle(steps, 0) - cycles;

    if (accumulator->formula.edge)
        see_steps(accumulator, steps, before, true);
    else
        see_steps(accumulator, steps, before, false);
}
