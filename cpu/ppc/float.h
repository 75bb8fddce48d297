/* PowerPC's floating point: the bits of its status register, FPSCR, and what uses them. */
#ifndef CPU_PPC_FLOAT_H
#define CPU_PPC_FLOAT_H

#include "cpu/ppc.h"
#include "cpu/risc/risc.h"
#include "cpu/seam/ppc.h"

enum { FRT = 21, FRA = 16, FRB = 11, FRC = 6, RECORDS = 1, SINGLES = 59, DOUBLES = 63 };

/* FPSCR. Each of the five enables lies ENABLE_SHIFT bits below its exception. */
#define FX UINT32_C(0x80000000)
enum {
    FEX = 1 << 30,
    VX = 1 << 29,
    OX = 1 << 28,
    UX = 1 << 27,
    ZX = 1 << 26,
    XX = 1 << 25,
    VXSNAN = 1 << 24,
    VXISI = 1 << 23,
    VXIDI = 1 << 22,
    VXZDZ = 1 << 21,
    VXIMZ = 1 << 20,
    VXVC = 1 << 19,
    FR = 1 << 18,
    FI = 1 << 17,
    FPRF = 0x1f << 12,
    FPCC = 0xf << 12,
    RESERVED = 1 << 11,
    VXSOFT = 1 << 10,
    VXSQRT = 1 << 9,
    VXCVI = 1 << 8,
    ENABLE_SHIFT = 22,
    ROUNDING = 3,
    INVALIDS = VXSNAN | VXISI | VXIDI | VXZDZ | VXIMZ | VXVC | VXSOFT | VXSQRT | VXCVI,
    STICKY = OX | UX | ZX | XX | INVALIDS,
};

/* The bits of FPRF. */
enum { UNORDERED = 1 << 12, EQUAL = 1 << 13, GREATER = 1 << 14, LESS = 1 << 15, CLASS = 1 << 16 };

static inline uint64_t *fpr(struct pmu_ppc_env *env, uint32_t word, unsigned field)
{
    return &env->f[pmu_bits(word, field, 5)].bits;
}

static inline uint32_t enabled(const struct pmu_ppc_env *env, uint32_t exceptions)
{
    return env->fpscr << ENABLE_SHIFT & exceptions & (VX | OX | UX | ZX | XX);
}

static inline void raise_exceptions(struct pmu_ppc_env *env, uint32_t exceptions)
{
    env->fpscr |= exceptions | (exceptions & ~env->fpscr ? FX : 0);
}

/* Ends an instruction: updates VX and FEX, copies them to CR1 if asked, and traps if enabled. */
PMU_INLINE void finish(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    struct pmu_ppc_env *env = cpu->env;
    uint32_t fpscr = (env->fpscr & ~(FEX | VX | RESERVED)) | (env->fpscr & INVALIDS ? VX : 0);
    uint32_t causes = enabled(env, fpscr);

    env->fpscr = fpscr | (causes ? FEX : 0);
    if (word & RECORDS)
        env->cr[1] = env->fpscr >> 28;
    if (PMU_UNLIKELY(causes))
        pmu_risc_raise_float(cpu, PMU_PPC_PROGRAM, causes / XX, host_pc);
}

/* For an instruction that moves to or from FPSCR, and else null. */
pmu_risc_routine *pmu_ppc_fpscr_routine(uint32_t word);
/* The same, for any instruction that reads or writes FPSCR. */
pmu_risc_routine *pmu_ppc_float_routine(uint32_t word);

#endif
