/*
 * Branch prediction, in the manner of TAGE. A branch is predicted by its address until that fails,
 * then by a short history, and where that fails too by a long one. Returns use a stack. Direct
 * jumps and calls are never mispredicted.
 */
#ifndef MODEL_PIPELINE_PREDICTOR_H
#define MODEL_PIPELINE_PREDICTOR_H

#include <pmuemu/geometry.h>
#include <pmuemu/signals.h>

#include "base/bits.h"
#include "base/state.h"

enum { PMU_PREDICTOR_SITES = 1 << 15, PMU_MOST_PREDICTOR_BITS = 24, PMU_HISTORIES = 2 };

/*
 * What is known of a conditional branch by its address. One that always goes the same way is
 * *biased*: it is predicted by this alone, and stays out of the history.
 */
enum pmu_bias { PMU_UNSEEN, PMU_BIASED_NOT_TAKEN, PMU_BIASED_TAKEN, PMU_UNBIASED };

/* A branch that goes one way more than so many times in a row is biased again. */
enum { PMU_BIASED_RUN = UINT8_MAX };

/* The fields of an entry of `directions`. The upper half of a counter's range predicts taken. */
enum { PMU_COUNTER = 7, PMU_HAS_LONGER = 8, PMU_TAG = 0xfff0 };

struct pmu_predictor {
    struct pmu_target {
        uint32_t tag, target;
    } * targets;          /* the first half by history, the second by address */
    uint16_t *directions; /* by address and either history */
    uint32_t direction_bits, direction_mask, target_mask, return_depth;
    uint64_t history_masks[PMU_HISTORIES]; /* the shortest first */

    struct {
        uint64_t history;
        uint32_t top;
        uint64_t returns[256];
        struct pmu_branch_site {
            uint8_t bias;    /* enum pmu_bias */
            uint8_t counter; /* for histories that are new */
            uint8_t runs[2]; /* how often in a row it has not been taken, or has been */
        } sites[PMU_PREDICTOR_SITES];
    } learnt;
};

/* `predictor` comes zeroed. */
bool pmu_predictor_init(struct pmu_predictor *predictor, const struct pmu_geometry *geometry);
void pmu_predictor_release(struct pmu_predictor *predictor);
void pmu_predictor_state(struct pmu_predictor *predictor, struct pmu_state *state);
void pmu_predictor_forget(struct pmu_predictor *predictor);

static inline uint32_t pmu_branch_hash(uint64_t pc)
{
    return pmu_hash((uint32_t)pc);
}

static inline uint16_t pmu_tag_of(uint32_t hash)
{
    return hash >> 16 & PMU_TAG;
}

static inline uint8_t pmu_saturated(bool taken)
{
    return taken ? PMU_COUNTER : 0;
}

static inline uint8_t pmu_bias_of(bool taken)
{
    return PMU_BIASED_NOT_TAKEN + taken;
}

/* These learn from a branch's outcome, and return whether it was mispredicted. */

/* For a conditional branch, given by its pmu_branch_hash(). */
bool pmu_predict_taken(struct pmu_predictor *predictor, uint32_t hash);
bool pmu_predict_not_taken(struct pmu_predictor *predictor, uint32_t hash);
bool pmu_predict_indirect(struct pmu_predictor *predictor, uint64_t pc, uint64_t to);

PMU_INLINE bool pmu_predict_direction(struct pmu_predictor *predictor, uint64_t pc, bool taken)
{
    uint32_t hash = pmu_branch_hash(pc);

    return predictor->learnt.sites[hash % PMU_PREDICTOR_SITES].bias != pmu_bias_of(taken) &&
           (taken ? pmu_predict_taken : pmu_predict_not_taken)(predictor, hash);
}

static inline bool pmu_is_indirect(enum pmu_branch_kind kind)
{
    return kind == PMU_BRANCH_INDIRECT_JUMP || kind == PMU_BRANCH_INDIRECT_CALL;
}

/* Lets a taken branch use the return stack, if it is a call or return. `next` is after it. */
PMU_INLINE bool pmu_predict_return(struct pmu_predictor *predictor, enum pmu_branch_kind kind,
                                   uint64_t next, uint64_t target)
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
    return false;
}

#endif
