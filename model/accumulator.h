/*
 * An accumulator turns the pipeline's free-running totals into the events of one formula, for a
 * hardware counter or a meter. An ordinary one needs no attention between reads. One with a
 * threshold must see every step, and one with a latency filter every slow load.
 */
#ifndef MODEL_ACCUMULATOR_H
#define MODEL_ACCUMULATOR_H

#include <pmuemu/events.h>

#include "base/bits.h"
#include "model/observer.h"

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
    uint64_t most_per_slot; /* of pmu_pipeline_backlog() */
    /* The counts of a deadline that can bring events, each by at most `most_per_tick` at a time. */
    bool by_steps, by_loads, by_stores, by_misses;
    uint64_t most_per_tick;
    /* For a threshold: */
    uint64_t cycles;   /* when last advanced */
    uint64_t in_cycle; /* the sum so far in the cycle that has not ended */
    unsigned spread;   /* the most that the sum grows in one cycle; 0 if it grows all at once */
    bool was_true;
    bool is_shown; /* struct pmu_steps has all of its signals, so it needs no deadline at each */
    uint64_t held; /* the events of the steps that it has been shown */
};

void pmu_accumulator_start(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                           const struct pmu_formula *formula);
/* Recomputes the upper bounds, as is needed after the core clock changes. */
void pmu_accumulator_bound(struct pmu_accumulator *accumulator, const struct pmu_core *core);

/* Returns the events since the last call. At a deadline `step` has just ended; else it is null. */
uint64_t pmu_accumulator_advance(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                                 const struct pmu_retired *step);
/* For one that `is_shown`: takes what the observer's steps() is given. */
void pmu_accumulator_see(struct pmu_accumulator *accumulator, const struct pmu_core *core,
                         const struct pmu_steps *steps);
/* Returns the events that an advance would, without consuming them. */
uint64_t pmu_accumulator_pending(const struct pmu_accumulator *accumulator,
                                 const struct pmu_core *core);
/* How many of the events so far an unfenced read would not see yet. */
uint64_t pmu_accumulator_in_flight(const struct pmu_accumulator *accumulator,
                                   const struct pmu_core *core);

/* The fewest steps in which that many events can happen. */
uint64_t pmu_accumulator_steps(const struct pmu_accumulator *accumulator,
                               const struct pmu_core *core, uint64_t events);
/* When to advance it next, so as not to miss the step that brings that many more events. */
struct pmu_deadline pmu_accumulator_deadline(const struct pmu_accumulator *accumulator,
                                             const struct pmu_core *core, uint64_t events);

/*
 * The access that caused the event of `step` that has `later` more events after it in that step. If
 * no access did, the step's first access, or null.
 */
const struct pmu_retired_access *pmu_accumulator_access(const struct pmu_accumulator *accumulator,
                                                        const struct pmu_core *core,
                                                        const struct pmu_retired *step,
                                                        uint64_t later);

#endif
