/* SIMD operations on eight ways of a cache set, one in each lane, with no data-dependent branch. */
#ifndef MODEL_PIPELINE_LANES_H
#define MODEL_PIPELINE_LANES_H

#include <emmintrin.h>

#include "base/bits.h"

enum { PMU_LANES = 8 };

typedef int32_t pmu_lanes __attribute__((vector_size(PMU_LANES * 4), aligned(4), may_alias));

#define PMU_LANE_NUMBERS ((pmu_lanes){0, 1, 2, 3, 4, 5, 6, 7})

/* Returns a bit for each word for which (word | ignored) == wanted. */
PMU_INLINE unsigned pmu_lanes_equal(const uint32_t *words, uint32_t ignored, uint32_t wanted)
{
    const __m128i *halves = (const __m128i *)words;
    __m128i either = _mm_set1_epi32((int)ignored), all = _mm_set1_epi32((int)wanted);
    __m128i low = _mm_cmpeq_epi32(_mm_loadu_si128(halves) | either, all);
    __m128i high = _mm_cmpeq_epi32(_mm_loadu_si128(halves + 1) | either, all);

    return _mm_movemask_ps((__m128)low) | _mm_movemask_ps((__m128)high) << 4;
}

/* Each word up to `last` takes the value of the one before it, and the first takes `value`. */
PMU_INLINE void pmu_lanes_push(uint32_t *words, int last, uint32_t value)
{
    pmu_lanes old = *(pmu_lanes *)words, stays = PMU_LANE_NUMBERS > last;
    pmu_lanes moved =
        __builtin_shufflevector(old, (pmu_lanes){0} + (int32_t)value, 8, 0, 1, 2, 3, 4, 5, 6);

    *(pmu_lanes *)words = (old & stays) | (moved & ~stays);
}

/* Each word from `first` on takes the value of the one after it, and the last takes `value`. */
PMU_INLINE void pmu_lanes_pull(uint32_t *words, int first, uint32_t value)
{
    pmu_lanes old = *(pmu_lanes *)words, stays = PMU_LANE_NUMBERS < first;
    pmu_lanes moved =
        __builtin_shufflevector(old, (pmu_lanes){0} + (int32_t)value, 1, 2, 3, 4, 5, 6, 7, 15);

    *(pmu_lanes *)words = (old & stays) | (moved & ~stays);
}

/*
 * The index of the first smallest of eight numbers below 2^58. SSE2 has a 64-bit minimum only for
 * doubles. With bit 62 set, the numbers are normal doubles that sort as the integers do.
 */
PMU_INLINE size_t pmu_lanes_least(const uint64_t *numbers)
{
    __m128d pairs[PMU_LANES / 2];

#pragma GCC unroll 4
    for (int i = 0; i < PMU_LANES / 2; i++) {
        __m128i pair = _mm_loadu_si128((const __m128i *)numbers + i);
        int64_t label = (int64_t)PMU_BIT(62) + 2 * i;

        pairs[i] = (__m128d)(_mm_slli_epi64(pair, 3) | _mm_set_epi64x(label + 1, label));
    }

    __m128d least = _mm_min_pd(_mm_min_pd(pairs[0], pairs[1]), _mm_min_pd(pairs[2], pairs[3]));
    return _mm_cvtsi128_si64((__m128i)_mm_min_sd(least, _mm_unpackhi_pd(least, least))) &
           (PMU_LANES - 1);
}

#endif
