/*
 * The counting code that hardware counters and meters share. An accumulator turns free-running
 * totals into the events of one formula. An ordinary one needs no attention between reads; one with
 * a threshold must be advanced after every step.
 */
#ifndef MODEL_ACCUMULATOR_H
#define MODEL_ACCUMULATOR_H

#include <pmuemu/events.h>

#include "base/bits.h"
#include "model/observer.h"

#define PMU_NEVER UINT64_MAX

/* A moment: whichever of the two totals is reached first. */
struct pmu_due {
    uint64_t step, cycle;
};

#define PMU_DUE_NEVER ((struct pmu_due){PMU_NEVER, PMU_NEVER})

static inline bool pmu_due_reached(struct pmu_due due, struct pmu_due now)
{
    return now.step >= due.step || now.cycle >= due.cycle;
}

static inline struct pmu_due pmu_due_first(struct pmu_due a, struct pmu_due b)
{
    return (struct pmu_due){pmu_min(a.step, b.step), pmu_min(a.cycle, b.cycle)};
}

/* `start + distance`, or never if that is out of reach. */
static inline uint64_t pmu_add_or_never(uint64_t start, uint64_t distance)
{
    return distance > PMU_NEVER - start ? PMU_NEVER : start + distance;
}

struct pmu_accumulator {
    struct pmu_formula formula; /* in its simplest form */
    uint64_t sum;               /* when last advanced */
    /* Upper bounds. The second is 0 unless the formula counts nothing but time. */
    uint64_t most_per_step, most_per_cycle;
    /* For a threshold: */
    uint64_t cycles;   /* when last advanced */
    uint64_t in_cycle; /* the sum so far in the cycle that has not ended */
    unsigned spread;   /* how much of the sum a cycle holds; 0 if it all falls in the last one */
    bool was_true;
};

void pmu_accumulator_start(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                           const struct pmu_formula *formula);
/* After the clock has changed. */
void pmu_accumulator_bound(struct pmu_accumulator *accumulator, const struct pmu_core *core);

/* Takes the events since the last call. `step` has just ended, and is null outside a look. */
uint64_t pmu_accumulator_advance(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                                 const struct pmu_retired *step);
/* The same events, left where they are. */
uint64_t pmu_accumulator_pending(const struct pmu_accumulator *accumulator,
                                 const struct pmu_core *core);
/* How many of the events so far an unfenced read would not see yet. */
uint64_t pmu_accumulator_in_flight(const struct pmu_accumulator *accumulator,
                                   const struct pmu_core *core);

/* The fewest steps in which that many events can happen. */
uint64_t pmu_accumulator_steps(const struct pmu_accumulator *accumulator, uint64_t events);
/* When to advance it next, to catch the step that brings that many more events. */
struct pmu_due pmu_accumulator_due(const struct pmu_accumulator *accumulator,
                                   const struct pmu_core *core, uint64_t events);

/*
 * The access that caused an event of this step, which `later` more of its events follow. Failing
 * that the step's first access, or null.
 */
const struct pmu_retired_access *pmu_accumulator_access(const struct pmu_accumulator *accumulator,
                                                        const struct pmu_core *core,
                                                        const struct pmu_retired *step,
                                                        uint64_t later);

#endif
