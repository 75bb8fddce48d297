/*
 * Branch prediction. Directions come from two-bit counters indexed by global history (gshare), or
 * by address for a history not yet seen. Indirect targets come from a table by history, or else
 * repeat the last target. Returns use a stack. Direct jumps and calls are never mispredicted.
 */
#ifndef MODEL_PIPELINE_PREDICTOR_H
#define MODEL_PIPELINE_PREDICTOR_H

#include <pmuemu/geometry.h>
#include <pmuemu/signals.h>

#include "base/bits.h"
#include "base/state.h"

/* A counter by history is 0 until trained, then 1 to 4. A counter by address is 0 to 3. */
enum { PMU_PREDICTOR_STATES = 5 * 4 * 2, PMU_PREDICTOR_SITES = 1 << 14 };
enum { PMU_MOST_PREDICTOR_BITS = 24 };

struct pmu_predictor {
    struct pmu_target {
        uint32_t site, target;
    } * targets; /* the first half by history, the second by address */
    uint32_t direction_mask, target_mask, return_depth;
    struct pmu_training {
        uint8_t by_history, by_address, wrong, unused;
    } training[PMU_PREDICTOR_STATES];

    struct {
        uint32_t history, top;
        uint64_t returns[256];
        uint8_t by_address[PMU_PREDICTOR_SITES];
    } learnt;
    uint8_t by_history[1 << PMU_MOST_PREDICTOR_BITS];
};

/* `predictor` comes zeroed. */
bool pmu_predictor_init(struct pmu_predictor *predictor, const struct pmu_geometry *geometry);
void pmu_predictor_release(struct pmu_predictor *predictor);
void pmu_predictor_state(struct pmu_predictor *predictor, struct pmu_state *state);
void pmu_predictor_forget(struct pmu_predictor *predictor);

static inline uint32_t pmu_predictor_mix(uint32_t value)
{
    return pmu_hash(value);
}

static inline uint8_t pmu_saturated_counter(bool taken)
{
    return taken ? 4 : 1;
}

/* These learn from a branch's outcome, and return whether it was mispredicted. */

static inline bool pmu_predict_direction(struct pmu_predictor *predictor, uint32_t site, bool taken)
{
    uint32_t history = predictor->learnt.history;
    uint8_t *global = &predictor->by_history[(site ^ history) & predictor->direction_mask];

    predictor->learnt.history = history * 2 + taken;
    /* A saturated counter that predicted correctly has nothing to learn. */
    if (PMU_LIKELY(*global == pmu_saturated_counter(taken)))
        return false;

    uint8_t *local = &predictor->learnt.by_address[site % PMU_PREDICTOR_SITES];
    struct pmu_training next = predictor->training[*global * 8 + *local * 2 + taken];
    *global = next.by_history;
    *local = next.by_address;
    return next.wrong;
}

PMU_INLINE bool pmu_predict_indirect(struct pmu_predictor *predictor, uint64_t pc, uint64_t target)
{
    enum { HISTORY_MASK = (1 << 18) - 1, BITS_PER_TARGET = 3 };
    uint32_t site = pmu_predictor_mix(pc) ^ (predictor->learnt.history & HISTORY_MASK);
    uint32_t mask = predictor->target_mask;
    struct pmu_target *by_history = &predictor->targets[pmu_predictor_mix(site) & mask];
    struct pmu_target *last = &predictor->targets[mask + 1 + (pmu_predictor_mix(pc) & mask)];
    bool known = by_history->site == site;
    bool wrong = (known ? by_history : last)->target != (uint32_t)target;

    /* Only a mispredict takes an entry by history, so a branch with one target needs none. */
    if (wrong)
        *by_history = (struct pmu_target){site, target};
    last->target = target;
    predictor->learnt.history = predictor->learnt.history << BITS_PER_TARGET ^
                                pmu_predictor_mix(target) >> (32 - 2 * BITS_PER_TARGET);
    return wrong;
}

/* For a taken branch other than a conditional jump. `next` is the address after it. */
PMU_INLINE bool pmu_predict_target(struct pmu_predictor *predictor, enum pmu_branch_kind kind,
                                   uint64_t pc, uint64_t next, uint64_t target)
{
    uint32_t *top = &predictor->learnt.top;

    if (kind == PMU_BRANCH_RETURN) {
        uint64_t guess = predictor->learnt.returns[*top];

        *top = (*top ? *top : predictor->return_depth) - 1;
        return guess != target;
    }
    /* A call to the next instruction only reads the PC, and real parts do not stack it. */
    if ((kind == PMU_BRANCH_CALL && target != next) || kind == PMU_BRANCH_INDIRECT_CALL) {
        *top = *top + 1 == predictor->return_depth ? 0 : *top + 1;
        predictor->learnt.returns[*top] = next;
    }
    return (kind == PMU_BRANCH_INDIRECT_JUMP || kind == PMU_BRANCH_INDIRECT_CALL) &&
           pmu_predict_indirect(predictor, pc, target);
}

#endif
