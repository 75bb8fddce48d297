#include "model/pipeline/predictor.h"

#include <stdlib.h>
#include <string.h>

/* A counter predicts taken from WEAKLY_TAKEN on. */
enum { WEAKLY_NOT_TAKEN = 3, WEAKLY_TAKEN, COUNTER = 7 };

/* A branch that has gone its usual way so many times in a row is biased again. */
enum { BIASED_RUN = UINT8_MAX };

static size_t direction_bytes(const struct pmu_predictor *predictor)
{
    return ((size_t)predictor->direction_mask + 1) * sizeof *predictor->directions;
}

static size_t target_bytes(const struct pmu_predictor *predictor)
{
    return 2 * ((size_t)predictor->target_mask + 1) * sizeof *predictor->targets;
}

bool pmu_predictor_init(struct pmu_predictor *predictor, const struct pmu_geometry *geometry)
{
    predictor->direction_mask = (1U << geometry->direction_bits) - 1;
    predictor->target_mask = (1U << geometry->target_bits) - 1;
    predictor->return_depth = geometry->return_stack ? geometry->return_stack : 1;
    for (unsigned i = 0; i < PMU_HISTORIES; i++) {
        unsigned bits = geometry->history_bits >> (PMU_HISTORIES - 1 - i);

        predictor->history_masks[i] = bits ? UINT64_MAX >> (64 - bits) : 0;
    }
    predictor->directions = calloc(direction_bytes(predictor), 1);
    predictor->targets = calloc(target_bytes(predictor), 1);
    return predictor->directions && predictor->targets;
}

void pmu_predictor_release(struct pmu_predictor *predictor)
{
    free(predictor->directions);
    free(predictor->targets);
}

void pmu_predictor_state(struct pmu_predictor *predictor, struct pmu_state *state)
{
    pmu_state_bytes(state, predictor->directions, direction_bytes(predictor));
    pmu_state_bytes(state, predictor->targets, target_bytes(predictor));
    PMU_STATE(state, predictor->learnt);
}

void pmu_predictor_forget(struct pmu_predictor *predictor)
{
    memset(predictor->directions, 0, direction_bytes(predictor));
    memset(predictor->targets, 0, target_bytes(predictor));
    memset(&predictor->learnt, 0, sizeof predictor->learnt);
}

static unsigned trained(unsigned counter, bool taken)
{
    return counter + (taken && counter < COUNTER) - (!taken && counter > 0);
}

static bool is_weak(unsigned counter)
{
    return counter == WEAKLY_NOT_TAKEN || counter == WEAKLY_TAKEN;
}

/* Its upper half gives an index, and its lower half a tag. */
static uint64_t context(const struct pmu_predictor *predictor, uint64_t pc, unsigned level)
{
    uint64_t key = (predictor->learnt.history & predictor->history_masks[level]) ^
                   (pc * PMU_HISTORIES + level) * PMU_GOLDEN;

    return (key ^ key >> 32) * PMU_GOLDEN;
}

/* The longest history whose counter is not weak overrides `guess`. A wrong guess adds an entry. */
static bool predict_by_history(struct pmu_predictor *predictor, uint64_t pc, bool guess, bool taken)
{
    for (unsigned level = 0; level < PMU_HISTORIES; level++) {
        uint64_t hash = context(predictor, pc, level);
        uint16_t *entry = &predictor->directions[hash >> 40 & predictor->direction_mask];
        uint16_t tag = hash >> 24 & ~COUNTER, counter = *entry & COUNTER;

        if ((*entry ^ tag) > COUNTER) {
            if (guess != taken)
                *entry = tag | (WEAKLY_NOT_TAKEN + taken);
            break;
        }
        if (!is_weak(counter))
            guess = counter >= WEAKLY_TAKEN;
        *entry = tag | trained(counter, taken);
    }
    return guess;
}

bool pmu_predict_direction(struct pmu_predictor *predictor, uint64_t pc, bool taken)
{
    struct pmu_branch_site *site = &predictor->learnt.sites[pmu_branch_site_of(pc)];

    if (site->bias == pmu_bias_of(taken))
        return false;
    if (site->bias == PMU_UNSEEN) {
        site->bias = pmu_bias_of(taken);
        return taken;
    }

    bool was_biased = site->bias < PMU_UNBIASED;
    unsigned counter = was_biased ? (taken ? 0 : COUNTER) : site->bias - PMU_UNBIASED;
    bool usual = counter >= WEAKLY_TAKEN;
    bool guess = predict_by_history(predictor, pc, usual, taken);

    site->run = usual == taken ? site->run + 1 : 0;
    site->bias =
        site->run == BIASED_RUN ? pmu_bias_of(taken) : PMU_UNBIASED + trained(counter, taken);
    predictor->learnt.history = predictor->learnt.history << 1 | taken;
    return was_biased || guess != taken;
}

bool pmu_predict_indirect(struct pmu_predictor *predictor, uint64_t pc, uint64_t to)
{
    enum { BITS_PER_TARGET = 3 };
    uint32_t mask = predictor->target_mask, site = pc, target = to;
    struct pmu_target *last = &predictor->targets[mask + 1 + (pmu_hash(site) & mask)];
    struct pmu_target *longest = last;
    uint32_t guess = last->target;

    /* Only a branch whose target has changed gets a tag. The others need no history. */
    if (last->tag != site && guess == target)
        return false;
    if (guess)
        last->tag = site;
    for (unsigned level = 0; level < PMU_HISTORIES; level++) {
        uint64_t hash = context(predictor, pc, level);
        struct pmu_target *entry = &predictor->targets[hash >> 40 & mask];

        if (entry->tag != (uint32_t)hash) {
            if (guess != target)
                *entry = (struct pmu_target){hash, target};
            break;
        }
        guess = entry->target;
        longest = entry;
    }
    longest->target = last->target = target;
    predictor->learnt.history = predictor->learnt.history << BITS_PER_TARGET ^
                                pmu_hash(target) >> (32 - 2 * BITS_PER_TARGET);
    return guess != target;
}
