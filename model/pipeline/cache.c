#include "model/pipeline/cache.h"

#include <emmintrin.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

/* Calls a function whose first argument, a set's size, is a constant where it is a usual one. */
#define WITH_USUAL_SIZES(size, function, ...)   \
    ((size) == 8    ? function(8, __VA_ARGS__)  \
     : (size) == 16 ? function(16, __VA_ARGS__) \
                    : function(size, __VA_ARGS__))

static unsigned set_count(const struct pmu_cache_geometry *geometry, unsigned line_bytes)
{
    return geometry->bytes / line_bytes / geometry->ways;
}

static size_t l1_size(const struct pmu_l1 *l1)
{
    return (size_t)(l1->set_mask + 1) * l1->associativity;
}

void pmu_l1_init(struct pmu_l1 *l1, const struct pmu_cache_geometry *geometry, unsigned line_bytes)
{
    l1->set_mask = set_count(geometry, line_bytes) - 1;
    l1->associativity = geometry->ways;
    for (unsigned line = 0; line < PMU_L1_GUESSES; line++)
        l1->guesses[line] = (line & l1->set_mask) * l1->associativity;
}

void pmu_l1_state(struct pmu_l1 *l1, struct pmu_state *state)
{
    PMU_STATE(state, l1->guesses);
    PMU_STATE(state, l1->residents);
    pmu_state_bytes(state, l1->tags, l1_size(l1) * sizeof *l1->tags);
    pmu_state_bytes(state, l1->stamps, l1_size(l1) * sizeof *l1->stamps);
}

static unsigned first_way(const struct pmu_l1 *l1, uint64_t line)
{
    return (line & l1->set_mask) * l1->associativity;
}

int pmu_l1_search(struct pmu_l1 *l1, uint64_t line)
{
    for (unsigned way = first_way(l1, line), end = way + l1->associativity; way < end; way++) {
        if (pmu_l1_serves(l1, way, line, pmu_line_slack(PMU_LINE_PREFETCHED))) {
            l1->guesses[line % PMU_L1_GUESSES] = way;
            return (int)way;
        }
    }
    return PMU_NO_WAY;
}

/* With the index below the stamp, finding the oldest takes no branch. */
PMU_INLINE unsigned oldest_of(unsigned ways, const uint64_t *stamps)
{
    uint64_t oldest = UINT64_MAX;

#pragma GCC unroll 8
    for (unsigned i = 0; i < ways; i++)
        oldest = pmu_min(oldest, stamps[i] << 8 | i);
    return oldest & UINT8_MAX;
}

struct pmu_victim pmu_l1_insert(struct pmu_l1 *l1, uint64_t line, enum pmu_line_state state,
                                uint64_t stamp)
{
    size_t way = first_way(l1, line);

    way += WITH_USUAL_SIZES(l1->associativity, oldest_of, &l1->stamps[way]);

    struct pmu_victim victim = {l1->tags[way] >> 2, l1->tags[way] & 3};
    l1->tags[way] = line << 2 | state;
    l1->stamps[way] = stamp;
    l1->residents[victim.line % PMU_L1_GUESSES] -= victim.state != PMU_LINE_ABSENT;
    l1->residents[line % PMU_L1_GUESSES]++;
    l1->guesses[line % PMU_L1_GUESSES] = way;
    return victim;
}

enum pmu_line_state pmu_l1_lower(struct pmu_l1 *l1, uint64_t line, enum pmu_line_state ceiling)
{
    int way = pmu_l1_find(l1, line);

    if (way == PMU_NO_WAY)
        return PMU_LINE_ABSENT;
    enum pmu_line_state state = l1->tags[way] & 3;
    l1->tags[way] = line << 2 | pmu_min(state, ceiling);
    if (ceiling == PMU_LINE_ABSENT) {
        l1->stamps[way] = 0;
        l1->residents[line % PMU_L1_GUESSES]--;
    }
    return state;
}

uint64_t pmu_l1_clear(struct pmu_l1 *l1)
{
    uint64_t dirty = 0;

    for (size_t way = 0; way < l1_size(l1); way++) {
        dirty += (l1->tags[way] & 3) == PMU_LINE_DIRTY;
        l1->tags[way] = l1->stamps[way] = 0;
    }
    memset(l1->residents, 0, sizeof l1->residents);
    return dirty;
}

/* An outer tag is the line number less its set, above the two bits of its state. */

enum { LANES = sizeof(__m128i) / sizeof(uint32_t) };

static size_t cache_size(const struct pmu_cache *cache)
{
    return (size_t)cache->stride << cache->set_bits;
}

bool pmu_cache_init(struct pmu_cache *cache, const struct pmu_cache_geometry *geometry,
                    unsigned line_bytes)
{
    if (!geometry->bytes)
        return true;
    cache->set_bits = __builtin_ctz(set_count(geometry, line_bytes));
    cache->associativity = geometry->ways;
    cache->stride = pmu_align_up(geometry->ways, LANES);
    cache->tags = calloc(cache_size(cache), sizeof *cache->tags);
    return cache->tags;
}

void pmu_cache_release(struct pmu_cache *cache)
{
    free(cache->tags);
}

void pmu_cache_state(struct pmu_cache *cache, struct pmu_state *state)
{
    pmu_state_bytes(state, cache->tags, cache_size(cache) * sizeof *cache->tags);
}

static uint32_t cache_tag(const struct pmu_cache *cache, uint64_t line, enum pmu_line_state state)
{
    return (uint32_t)(line >> cache->set_bits) << 2 | state;
}

/* A dirty tag's rank in a set, clean there or not, or -1. No branch depends on where it is. */
PMU_INLINE int rank_of(unsigned stride, const uint32_t *tags, uint32_t dirty_tag)
{
    const __m128i *set = (const __m128i *)tags;
    __m128i wanted = _mm_set1_epi32((int)dirty_tag);
    uint64_t found = 0;

#pragma GCC unroll 4
    for (unsigned i = 0; i < stride / LANES; i++) {
        __m128i as_dirty = _mm_or_si128(set[i], _mm_set1_epi32(PMU_LINE_DIRTY - PMU_LINE_CLEAN));

        found |= (uint64_t)_mm_movemask_ps((__m128)_mm_cmpeq_epi32(as_dirty, wanted)) << i * LANES;
    }
    return found ? __builtin_ctzll(found) : -1;
}

/* Moves the tags before `rank` back by one, over it, and puts `tag` first. */
PMU_INLINE void push_front(unsigned stride, uint32_t *tags, unsigned rank, uint32_t tag)
{
    __m128i *set = (__m128i *)tags;
    __m128i carry = _mm_cvtsi32_si128((int)tag), ranks = _mm_setr_epi32(0, 1, 2, 3);

#pragma GCC unroll 4
    for (unsigned i = 0; i < stride / LANES; i++) {
        __m128i old = set[i], stays = _mm_cmpgt_epi32(ranks, _mm_set1_epi32((int)rank));
        __m128i moved = _mm_or_si128(_mm_slli_si128(old, sizeof tag), carry);

        set[i] = _mm_or_si128(_mm_and_si128(stays, old), _mm_andnot_si128(stays, moved));
        carry = _mm_srli_si128(old, (LANES - 1) * sizeof tag);
        ranks = _mm_add_epi32(ranks, _mm_set1_epi32(LANES));
    }
}

PMU_INLINE int cache_rank(const struct pmu_cache *cache, uint64_t line)
{
    return cache->tags ? WITH_USUAL_SIZES(cache->stride, rank_of, pmu_cache_set(cache, line),
                                          cache_tag(cache, line, PMU_LINE_DIRTY))
                       : -1;
}

bool pmu_cache_use(struct pmu_cache *cache, uint64_t line, enum pmu_line_state state)
{
    int rank = cache_rank(cache, line);

    if (rank < 0)
        return false;
    uint32_t *set = pmu_cache_set(cache, line);
    WITH_USUAL_SIZES(cache->stride, push_front, set, rank, set[rank] | state);
    return true;
}

struct pmu_victim pmu_cache_insert(struct pmu_cache *cache, uint64_t line,
                                   enum pmu_line_state state)
{
    if (!cache->tags)
        return (struct pmu_victim){line, state};

    uint32_t *set = pmu_cache_set(cache, line);
    uint32_t last = set[cache->associativity - 1];
    WITH_USUAL_SIZES(cache->stride, push_front, set, cache->associativity - 1,
                     cache_tag(cache, line, state));
    return (struct pmu_victim){
        (uint64_t)(last >> 2) << cache->set_bits | (line & (PMU_BIT(cache->set_bits) - 1)),
        last & 3,
    };
}

enum pmu_line_state pmu_cache_lower(struct pmu_cache *cache, uint64_t line,
                                    enum pmu_line_state ceiling)
{
    int rank = cache_rank(cache, line);

    if (rank < 0)
        return PMU_LINE_ABSENT;
    uint32_t *set = pmu_cache_set(cache, line);
    enum pmu_line_state state = set[rank] & 3;
    if (ceiling == PMU_LINE_ABSENT) {
        memmove(set + rank, set + rank + 1, (cache->associativity - rank - 1) * sizeof *set);
        set[cache->associativity - 1] = 0;
    } else {
        set[rank] = cache_tag(cache, line, pmu_min(state, ceiling));
    }
    return state;
}

uint64_t pmu_cache_clear(struct pmu_cache *cache)
{
    uint64_t dirty = 0;

    for (size_t i = 0; i < cache_size(cache); i++) {
        dirty += (cache->tags[i] & 3) == PMU_LINE_DIRTY;
        cache->tags[i] = 0;
    }
    return dirty;
}
