/* Small macros and bit arithmetic that every folder uses. */
#ifndef BASE_BITS_H
#define BASE_BITS_H

#include <stddef.h>
#include <stdint.h>

#define PMU_COUNT(array) (sizeof(array) / sizeof(array)[0])
#define PMU_BIT(n) (UINT64_C(1) << (n))
/* The low `width` bits, for a width of 1 to 64. */
#define PMU_MASK(width) (UINT64_MAX >> (64 - (width)))
#define PMU_NS_PER_SECOND UINT64_C(1000000000)

/* For the few functions that a hot loop must not call. */
#define PMU_INLINE static inline __attribute__((always_inline))
#define PMU_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PMU_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/*
 * For a function that works on vectors: the loader picks its AVX2 version where the host can.
 * Clang 14 cannot call such a function from another file.
 */
#ifdef __clang__
#define PMU_VECTOR_CLONES
#else
#define PMU_VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v3", "default")))
#endif

static inline uint64_t pmu_bits(uint64_t value, unsigned lsb, unsigned width)
{
    return value >> lsb & PMU_MASK(width);
}

static inline uint64_t pmu_sign_extend(uint64_t value, unsigned width)
{
    return (uint64_t)((int64_t)(value << (64 - width)) >> (64 - width));
}

/* Reverses the low `size` bytes, for a size of 1 to 8. */
static inline uint64_t pmu_swap_bytes(uint64_t value, unsigned size)
{
    return __builtin_bswap64(value) >> (64 - 8 * size);
}

static inline uint64_t pmu_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t pmu_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `alignment` is a power of two. */
static inline uint64_t pmu_align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & -alignment;
}

/* 2^64 over the golden ratio: multiples of it lie far apart. */
#define PMU_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

static inline uint32_t pmu_hash(uint64_t value)
{
    return value * PMU_GOLDEN >> 32;
}

/* SplitMix64: the one source of randomness, so that a seed repeats a run. */
static inline uint64_t pmu_random(uint64_t *state)
{
    uint64_t z = *state += PMU_GOLDEN;

    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

#endif
