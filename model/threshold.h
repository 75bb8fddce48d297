/* An accumulator's threshold, which turns the events of each cycle into a count of cycles. */
#ifndef MODEL_THRESHOLD_H
#define MODEL_THRESHOLD_H

#include "model/accumulator.h"

/* Removes a threshold whose result follows from a total, so that it need not see every step. */
void pmu_threshold_simplify(struct pmu_formula *formula, const struct pmu_core *core);
/* Whether it has a threshold, and struct pmu_steps has all of its signals. */
bool pmu_threshold_can_see(const struct pmu_formula *formula);

/* Returns the events of one step, which added `sum` and took so many cycles. */
uint64_t pmu_threshold_apply(struct pmu_accumulator *accumulator, uint64_t sum, uint64_t cycles);
/* Adds to `held` the events of steps that took so many cycles in all. */
void pmu_threshold_see(struct pmu_accumulator *accumulator, const struct pmu_steps *steps,
                       uint64_t cycles);

#endif
