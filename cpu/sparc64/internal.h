/* What the files of the sparc64 CPU share: floating point, address spaces and register windows. */
#ifndef CPU_SPARC64_INTERNAL_H
#define CPU_SPARC64_INTERNAL_H

#include "cpu/risc/risc.h"
#include "cpu/seam/sparc64.h"
#include "cpu/sparc64.h"

enum { RD = 25, RS1 = 14, RS2 = 0 }; /* where the fields start */
/* In GSR: two bits of rounding mode, then a bit that makes it overrule that of FSR. */
enum { PMU_SPARC_INTERVAL_LSB = 25 };

/* The opcode of a floating-point or VIS instruction. */
static inline unsigned opf_of(uint32_t word)
{
    return pmu_bits(word, 5, 9);
}

/* Bit 0 of the field is bit 5 of the register's number. */
static inline uint64_t *pmu_sparc64_double(struct pmu_sparc64_env *env, uint32_t word,
                                           unsigned field)
{
    return &env->doubles[pmu_bits(word, field, 1) << 4 | pmu_bits(word, field + 1, 4)];
}

/* The double that the instruction writes. This marks its half of the registers dirty in FPRS. */
static inline uint64_t *pmu_sparc64_result(struct pmu_sparc64_env *env, uint32_t word)
{
    env->fprs |= 1 << pmu_bits(word, RD, 1);
    return pmu_sparc64_double(env, word, RD);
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
    uint64_t *pair = &env->doubles[pmu_bits(word, RD + 1, 4)];

    env->fprs |= 1;
    *pair = word >> RD & 1 ? *pair >> 32 << 32 | value : (uint64_t)value << 32 | (uint32_t)*pair;
}

/* Whether an FPop names a quad that does not start at a multiple of four. */
bool pmu_sparc64_float_splits_quad(uint32_t word);
/* The routine for arithmetic, a conversion or a comparison, and else null. */
pmu_risc_routine *pmu_sparc64_float_routine(uint32_t word);
/* The routine for VIS, or null where the engine is right. One that sets CCR is an operation. */
pmu_risc_routine *pmu_sparc64_vis_routine(uint32_t word);
bool pmu_sparc64_vis_sets_flags(uint32_t word);

/* spaces.c */

enum {
    PMU_SPARC_ASI_PRIMARY = 0x80, /* those below are privileged */
    PMU_SPARC_ASI_NO_FAULT = 2,   /* a bit, in the primary space and its variants */
    PMU_SPARC_ASI_LSB = 5,
    IMMEDIATE = 1 << 13, /* in a word; the space is then that of the ASI register */
};

/* The space of a word's access, given the ASI register. */
unsigned pmu_sparc64_space(uint32_t word, unsigned asi);
bool pmu_sparc64_is_no_fault(unsigned space);
/* Whether the part has this access in this space. */
bool pmu_sparc64_space_suits(uint32_t word, unsigned space, const struct pmu_access *access);
bool pmu_sparc64_is_partial_store(uint32_t word, unsigned space);
bool pmu_sparc64_moves_quad(uint32_t word);

void pmu_sparc64_store_part(struct pmu_cpu *cpu, uint32_t word, uint64_t address, unsigned mask);
void pmu_sparc64_move_quad(struct pmu_cpu *cpu, uint32_t word, uint64_t address);
/* What a no-fault load does where there is no page. */
void pmu_sparc64_load_nothing(struct pmu_cpu *cpu, uint32_t word);

/* windows.c */

/* Register `reg`, from 0 to 31, as the caller `depth` levels up sees it. */
uint64_t *pmu_sparc64_register(struct pmu_cpu *cpu, unsigned depth, unsigned reg);

/* Saves the oldest window on its stack, or brings back the caller's. Either may raise a fault. */
void pmu_sparc64_spill(struct pmu_cpu *cpu);
void pmu_sparc64_fill(struct pmu_cpu *cpu);
void pmu_sparc64_keep_windows(struct pmu_cpu *cpu, unsigned count);

#endif
