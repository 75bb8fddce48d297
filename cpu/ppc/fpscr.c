/* The instructions that move to and from FPSCR, and the machine's access to the FPU's registers. */
#include "cpu/ppc/float.h"

enum { MTFSB1 = 38, MCRFS = 64, MTFSB0 = 70, MTFSFI = 134, MFFS = 583, MTFSF = 711 };

/* The fields of FPSCR are numbered from the most significant. */
static unsigned field_shift(uint32_t word, unsigned field)
{
    return 28 - 4 * pmu_bits(word, field + 2, 3);
}

static void set_fields(struct pmu_ppc_env *env, unsigned fields, uint32_t value)
{
    for (unsigned i = 0; i < 8; i++)
        if (fields >> i & 1)
            env->fpscr ^= (env->fpscr ^ value) & UINT32_C(0xf) << 4 * i;
}

static void move_status(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    struct pmu_ppc_env *env = cpu->env;
    uint32_t bit = FX >> pmu_bits(word, FRT, 5);

    switch (pmu_bits(word, 1, 10)) {
    case MFFS:
        *fpr(env, word, FRT) = env->fpscr;
        break;
    case MTFSF:
        set_fields(env, pmu_bits(word, 17, 8), *fpr(env, word, FRB));
        break;
    case MTFSFI:
        set_fields(env, 1 << field_shift(word, FRT) / 4,
                   pmu_bits(word, 12, 4) << field_shift(word, FRT));
        break;
    case MTFSB0:
        env->fpscr &= ~bit;
        break;
    case MTFSB1:
        raise_exceptions(env, bit & STICKY);
        env->fpscr |= bit;
        break;
    default:
        env->cr[pmu_bits(word, FRT + 2, 3)] = pmu_bits(env->fpscr, field_shift(word, FRA), 4);
        env->fpscr &= ~(UINT32_C(0xf) << field_shift(word, FRA) & (FX | STICKY));
        word &= ~RECORDS;
    }
    finish(cpu, word, host_pc);
}

pmu_risc_routine *pmu_ppc_fpscr_routine(uint32_t word)
{
    unsigned opcode = pmu_bits(word, 1, 10);
    bool moves = opcode == MTFSB1 || opcode == MCRFS || opcode == MTFSB0 || opcode == MTFSFI ||
                 opcode == MFFS || opcode == MTFSF;

    return word >> 26 == DOUBLES && moves ? move_status : NULL;
}

void pmu_ppc_get_fpu(struct pmu_cpu *cpu, uint64_t words[PMU_PPC_FPU_WORDS])
{
    const struct pmu_ppc_env *env = cpu->env;

    for (size_t i = 0; i < PMU_COUNT(env->f); i++)
        words[i] = env->f[i].bits;
    words[PMU_COUNT(env->f)] = env->fpscr;
}

void pmu_ppc_set_fpu(struct pmu_cpu *cpu, const uint64_t words[PMU_PPC_FPU_WORDS])
{
    struct pmu_ppc_env *env = cpu->env;

    for (size_t i = 0; i < PMU_COUNT(env->f); i++)
        env->f[i].bits = words[i];
    if (cpu->as_recording_1)
        pmu_seam_ppc_set_fpscr(pmu_cpu_activate(cpu), words[PMU_COUNT(env->f)]);
    else
        env->fpscr = words[PMU_COUNT(env->f)];
}
