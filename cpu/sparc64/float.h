/* The floating-point registers, and the instructions on them that the engine gets wrong. */
#ifndef CPU_SPARC64_FLOAT_H
#define CPU_SPARC64_FLOAT_H

#include "cpu/risc/risc.h"
#include "cpu/seam/sparc64.h"
#include "cpu/sparc64.h"

enum { PMU_SPARC_RD = 25, PMU_SPARC_RS1 = 14, PMU_SPARC_RS2 = 0 }; /* where the fields start */
/* In GSR, a rounding mode and then whether it overrules that of FSR. */
enum { PMU_SPARC_INTERVAL_LSB = 25 };

/* Bit 0 of the field is bit 5 of the register's number. */
static inline uint64_t *pmu_sparc64_double(struct pmu_sparc64_env *env, uint32_t word,
                                           unsigned field)
{
    return &env->doubles[pmu_bits(word, field, 1) << 4 | pmu_bits(word, field + 1, 4)];
}

/* The double that the instruction writes. FPRS notes which half of the file is dirty. */
static inline uint64_t *pmu_sparc64_result(struct pmu_sparc64_env *env, uint32_t word)
{
    env->fprs |= 1 << pmu_bits(word, PMU_SPARC_RD, 1);
    return pmu_sparc64_double(env, word, PMU_SPARC_RD);
}

/* An even single is the upper half of a double. */
static inline uint32_t pmu_sparc64_single(struct pmu_sparc64_env *env, uint32_t word,
                                          unsigned field)
{
    return env->doubles[pmu_bits(word, field + 1, 4)] >> (word >> field & 1 ? 0 : 32);
}

static inline void pmu_sparc64_set_single(struct pmu_sparc64_env *env, uint32_t word,
                                          uint32_t value)
{
    uint64_t *pair = &env->doubles[pmu_bits(word, PMU_SPARC_RD + 1, 4)];

    env->fprs |= 1;
    *pair = word >> PMU_SPARC_RD & 1 ? *pair >> 32 << 32 | value
                                     : (uint64_t)value << 32 | (uint32_t)*pair;
}

/* Whether an FPop names a quad that does not start at a multiple of four. */
bool pmu_sparc64_float_splits_quad(uint32_t word);
/* For arithmetic, conversions and comparisons, and else null. */
pmu_risc_routine *pmu_sparc64_float_routine(uint32_t word);
/* For VIS, or null where the engine will do. Those that set CCR must be blocks of their own. */
pmu_risc_routine *pmu_sparc64_vis_routine(uint32_t word);
bool pmu_sparc64_vis_sets_flags(uint32_t word);

#endif
