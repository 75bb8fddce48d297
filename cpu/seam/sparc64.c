#include "cpu/seam/sparc64.h"

#include <unicorn/unicorn.h>

#include "cpu/seam/emit.h"

PMU_SEAM_OVERRIDES(sparc64)

/* The public API has no register of this target but the integer ones and the PC. */
uint64_t cpu_get_ccr_sparc64(void *env);
void cpu_put_ccr_sparc64(void *env, uint64_t ccr);
uint64_t helper_ldxfsr_sparc64(void *env, uint64_t old, uint64_t fsr);
void helper_save_sparc64(void *env);
void cpu_set_cwp_sparc64(void *env, int cwp);

enum { TRAP_LEVELS = 5 };

/* sparc_def_t.features, which lies past what belongs to a CPU. */
enum { FEATURES_OFFSET = 8368, FEATURES = 0x417fd, FEATURE_QUADS = 1 << 1 };

uint64_t pmu_seam_get_ccr(struct pmu_sparc64_env *env)
{
    return cpu_get_ccr_sparc64(env);
}

void pmu_seam_set_ccr(struct pmu_sparc64_env *env, uint64_t ccr)
{
    cpu_put_ccr_sparc64(env, ccr & UINT8_MAX);
}

void pmu_seam_sparc64_save(struct pmu_sparc64_env *env)
{
    helper_save_sparc64(env);
}

void pmu_seam_sparc64_set_window(struct pmu_sparc64_env *env, unsigned cwp)
{
    cpu_set_cwp_sparc64(env, (int)(cwp % PMU_SPARC_WINDOWS));
}

/* No instruction of this target has `saves_flags`, so the place for saved flags is free. */
uint64_t pmu_seam_sparc64_before_link(const struct pmu_seam *seam)
{
    return seam->scratch->flags[0];
}

static void translate(struct pmu_seam *seam, const struct uc_translator *translator, void *context)
{
    uint32_t word = seam->decoded->immediate;
    unsigned link = pmu_bits(word, 25, 5);

    if ((word & 0xc1f80000) == 0x81c00000 && link) /* JMPL */
        store(seam, read_field(seam, pmu_seam_sparc64_field(link)), seam->env_temp,
              from_env(seam, &seam->scratch->flags[0]));
    pmu_seam_risc_translate(seam, translator, context);
}

void pmu_seam_sparc64_set_fsr(struct pmu_sparc64_env *env, uint64_t fsr)
{
    env->fsr = helper_ldxfsr_sparc64(env, env->fsr & ~(uint64_t)PMU_SPARC_FSR_TRAP_TYPE, fsr);
}

static const char *check_mirror(struct uc_struct *uc, void *state)
{
    const struct pmu_sparc64_env *env = state;
    uint32_t *features = (uint32_t *)((uint8_t *)state + FEATURES_OFFSET);

    uc_reg_write(uc, UC_SPARC_REG_G1, &(uint64_t){1});
    uc_reg_write(uc, UC_SPARC_REG_L0, &(uint64_t){2});
    uc_reg_write(uc, UC_SPARC_REG_PC, &(uint64_t){4});

    bool found = env->globals[1] == 1 && env->file[8] == 2 && env->pc == 4 && env->npc == 8 &&
                 env->window_count == PMU_SPARC_WINDOWS && env->maxtl == TRAP_LEVELS &&
                 *features == FEATURES;

    /* The part traps on quad precision, but Linux emulates it. */
    if (found)
        *features |= FEATURE_QUADS;
    return found ? NULL : "CPUSPARCState";
}

const struct pmu_seam_arch pmu_sparc64_seam = {
    .suffix = "sparc64",
    .uc_arch = UC_ARCH_SPARC,
    .uc_mode = UC_MODE_SPARC64 | UC_MODE_BIG_ENDIAN,
    .uc_model = UC_CPU_SPARC64_SUN_ULTRASPARC_IV_PLUS,
    .address_bytes = 8,
    .page_shift = 13,
    .mmu_modes = 6,
    .big_endian = true,
    .aligned_only = true,
    .leaks_tlb = true,
    .state_size = sizeof(struct pmu_sparc64_env),
    .pc_offset = offsetof(struct pmu_sparc64_env, pc),
    .next_pc_offset = offsetof(struct pmu_sparc64_env, npc),
    .translate = translate,
    .check_mirror = check_mirror,
};
