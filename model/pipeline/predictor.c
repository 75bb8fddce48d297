#include "model/pipeline/predictor.h"

#include <stdlib.h>
#include <string.h>

enum { SHORT_HISTORY = 12, WEAKLY_NOT_TAKEN = 3, WEAKLY_TAKEN };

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
    predictor->direction_bits = geometry->direction_bits;
    predictor->history_masks[1] =
        geometry->history_bits ? UINT64_MAX >> (64 - geometry->history_bits) : 0;
    predictor->history_masks[0] = predictor->history_masks[1] & PMU_MASK(SHORT_HISTORY);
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

/* Trains the counter in the low bits of an entry. Returns what that was. */
static unsigned train(uint16_t *entry, bool taken)
{
    unsigned counter = *entry & PMU_COUNTER;

    *entry += (taken & (counter < PMU_COUNTER)) - (!taken & (counter > 0));
    return counter;
}

static bool has_tag(uint16_t entry, uint32_t hash)
{
    return (entry & PMU_TAG) == pmu_tag_of(hash);
}

static uint16_t *short_entry(const struct pmu_predictor *predictor, uint32_t hash)
{
    uint64_t history = predictor->learnt.history & predictor->history_masks[0];

    return &predictor->directions[(history ^ hash) & predictor->direction_mask];
}

/* If the long history has a counter that is not weak, that overrides the short one's. */
static bool predict_by_history(struct pmu_predictor *predictor, uint32_t hash, uint16_t *entry,
                               bool taken)
{
    uint64_t key = ((predictor->learnt.history & predictor->history_masks[1]) + hash) * PMU_GOLDEN;
    uint16_t *longer = &predictor->directions[key >> 32 >> (32 - predictor->direction_bits)];

    if (*entry & PMU_HAS_LONGER && has_tag(*longer, key)) {
        unsigned counter = train(longer, taken);

        if (counter != WEAKLY_NOT_TAKEN && counter != WEAKLY_TAKEN)
            return counter >= WEAKLY_TAKEN;
        return train(entry, taken) >= WEAKLY_TAKEN;
    }

    bool guess = train(entry, taken) >= WEAKLY_TAKEN;
    if (guess != taken) {
        *entry |= PMU_HAS_LONGER;
        *longer = pmu_tag_of(key) | (WEAKLY_NOT_TAKEN + taken);
    }
    return guess;
}

bool pmu_predict_unbiased(struct pmu_predictor *predictor, uint32_t hash, bool taken)
{
    struct pmu_branch_site *site = &predictor->learnt.sites[hash % PMU_PREDICTOR_SITES];
    bool was_biased = site->bias != PMU_UNBIASED, guess;
    uint16_t *entry = short_entry(predictor, hash);

    if (site->bias == PMU_UNSEEN) {
        site->bias = pmu_bias_of(taken);
        return taken;
    }
    if (was_biased)
        *site = (struct pmu_branch_site){PMU_UNBIASED, .counter = pmu_saturated(!taken)};
    if (has_tag(*entry, hash)) {
        guess = predict_by_history(predictor, hash, entry, taken);
    } else {
        uint16_t counter = site->counter;

        guess = train(&counter, taken) >= WEAKLY_TAKEN;
        *entry = pmu_tag_of(hash) | (guess == taken ? counter : WEAKLY_NOT_TAKEN + taken);
        site->counter = counter;
    }
    site->runs[!taken] = 0;
    if (site->runs[taken]++ == PMU_BIASED_RUN)
        site->bias = pmu_bias_of(taken);
    predictor->learnt.history = predictor->learnt.history << 1 | taken;
    return was_biased || guess != taken;
}

/* Its upper half gives an index, and its lower half a tag. */
static uint64_t context(const struct pmu_predictor *predictor, uint64_t pc, unsigned level)
{
    uint64_t key = (predictor->learnt.history & predictor->history_masks[level]) ^
                   (pc * PMU_HISTORIES + level) * PMU_GOLDEN;

    return (key ^ key >> 32) * PMU_GOLDEN;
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
