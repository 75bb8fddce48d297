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

/* Trains the counter in the low bits of an entry. Returns whether it had guessed wrong. */
PMU_INLINE bool train(uint16_t *entry, bool taken)
{
    unsigned counter = *entry & PMU_COUNTER;

    *entry += (taken & (counter < PMU_COUNTER)) - (!taken & (counter > 0));
    return (counter >= WEAKLY_TAKEN) != taken;
}

/* Its counter and flag if it has the tag of `hash`, and else more than those could be. */
static unsigned untag(uint16_t entry, uint32_t hash)
{
    return entry ^ pmu_tag_of(hash);
}

static uint16_t *short_entry(const struct pmu_predictor *predictor, uint32_t hash)
{
    uint64_t history = predictor->learnt.history & predictor->history_masks[0];

    return &predictor->directions[(history ^ hash) & predictor->direction_mask];
}

static uint64_t long_key(const struct pmu_predictor *predictor, uint32_t hash)
{
    return ((predictor->learnt.history & predictor->history_masks[1]) + hash) * PMU_GOLDEN;
}

static uint16_t *long_entry(const struct pmu_predictor *predictor, uint64_t key)
{
    return &predictor->directions[key >> 32 >> (32 - predictor->direction_bits)];
}

PMU_INLINE void note_outcome(struct pmu_predictor *predictor, uint32_t hash, bool taken)
{
    struct pmu_branch_site *site = &predictor->learnt.sites[hash % PMU_PREDICTOR_SITES];

    site->runs[!taken] = 0;
    if (PMU_UNLIKELY(++site->runs[taken] == (uint8_t)(PMU_BIASED_RUN + 1)))
        site->bias = pmu_bias_of(taken);
    predictor->learnt.history = predictor->learnt.history << 1 | taken;
}

/* If the long history has a counter that is not weak, that overrides the short one's. */
PMU_INLINE bool predict_by_history(struct pmu_predictor *predictor, uint32_t hash, uint16_t *entry,
                                   bool taken)
{
    uint64_t key = long_key(predictor, hash);
    uint16_t *longer = long_entry(predictor, key);
    unsigned counter = untag(*longer, key);

    if (*entry & PMU_HAS_LONGER && !(counter & PMU_TAG)) {
        bool wrong = train(longer, taken);

        return (counter & PMU_COUNTER) - WEAKLY_NOT_TAKEN > 1 ? wrong : train(entry, taken);
    }
    if (!train(entry, taken))
        return false;
    *entry |= PMU_HAS_LONGER;
    *longer = pmu_tag_of(key) | (WEAKLY_NOT_TAKEN + taken);
    return true;
}

/* The whole rule. It is needed for a branch that was biased, and for a history that is new. */
static __attribute__((noinline)) bool predict_seldom(struct pmu_predictor *predictor, uint32_t hash,
                                                     bool taken)
{
    struct pmu_branch_site *site = &predictor->learnt.sites[hash % PMU_PREDICTOR_SITES];
    uint16_t *entry = short_entry(predictor, hash);
    bool wrong = site->bias == pmu_bias_of(!taken);

    if (site->bias != PMU_UNBIASED && !wrong) {
        wrong = site->bias == PMU_UNSEEN && taken;
        site->bias = pmu_bias_of(taken);
        return wrong;
    }
    if (wrong)
        *site = (struct pmu_branch_site){PMU_UNBIASED, .counter = pmu_saturated(!taken)};
    if (untag(*entry, hash) & PMU_TAG) {
        uint16_t counter = site->counter;
        bool missed = train(&counter, taken);

        *entry = pmu_tag_of(hash) | (missed ? WEAKLY_NOT_TAKEN + taken : counter);
        site->counter = counter;
        wrong |= missed;
    } else {
        wrong |= predict_by_history(predictor, hash, entry, taken);
    }
    note_outcome(predictor, hash, taken);
    return wrong;
}

/* Most calls find every counter that they look at saturated and right, and so train nothing. */
PMU_INLINE bool predict_direction(struct pmu_predictor *predictor, uint32_t hash, bool taken)
{
    uint16_t *entry = short_entry(predictor, hash);
    unsigned counter = untag(*entry, hash);
    bool wrong = false;

    if (PMU_UNLIKELY(predictor->learnt.sites[hash % PMU_PREDICTOR_SITES].bias != PMU_UNBIASED ||
                     counter & PMU_TAG))
        return predict_seldom(predictor, hash, taken);
    if (counter != pmu_saturated(taken)) {
        uint64_t key = long_key(predictor, hash);
        unsigned other = untag(*long_entry(predictor, key), key) ^ pmu_saturated(taken);

        /* One test finds that the long entry is another's, or agrees. */
        if (counter != (pmu_saturated(taken) | PMU_HAS_LONGER) ||
            other - 1 < (PMU_COUNTER | PMU_HAS_LONGER))
            wrong = predict_by_history(predictor, hash, entry, taken);
    }
    note_outcome(predictor, hash, taken);
    return wrong;
}

bool pmu_predict_taken(struct pmu_predictor *predictor, uint32_t hash)
{
    return predict_direction(predictor, hash, true);
}

bool pmu_predict_not_taken(struct pmu_predictor *predictor, uint32_t hash)
{
    return predict_direction(predictor, hash, false);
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
#pragma GCC unroll 2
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
