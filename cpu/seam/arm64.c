#include "cpu/seam/arm64.h"

#include <unicorn/unicorn.h>

#include "cpu/seam/emit.h"

PMU_SEAM_OVERRIDES(aarch64)

/* The engine's scalar FCVTZS, from half precision to fixed point, sign-extends into lane 1. */
SEAM_EXPORT uint32_t helper_vfp_toshh_aarch64(uint32_t half, uint32_t shift, void *status)
{
    uint32_t fixed = SEAM_ORIGINAL(helper_vfp_toshh_aarch64)(half, shift, status);

    return SEAM ? (uint16_t)fixed : fixed;
}

/* The syndrome tells an undefined instruction from one that needs floating point to be on. */
SEAM_VOID(helper_exception_with_syndrome_aarch64,
          (void *env, uint32_t index, uint32_t syndrome, uint32_t level),
          (env, index, syndrome, level), env,
          pmu_cpu_raise(SEAM->active, PMU_ARM64_TRANSLATED_CLASS + (syndrome >> 26), 0))

/* Most of a kernel's code runs too seldom to repay the optimizer, which gains little here. */
SEAM_EXPORT void tcg_optimize_aarch64(void *tcg)
{
    if (!SEAM_OWNS(tcg) || SEAM->draft->key->user)
        SEAM_ORIGINAL(tcg_optimize_aarch64)(tcg);
}

static void emit_move(struct pmu_seam *seam, const struct pmu_global *reg)
{
    pmu_temp extra = load(seam, seam->env_temp, from_env(seam, &seam->scratch->extra));
    intptr_t offset = seam->decoded->extra_word * (intptr_t)sizeof(uint64_t);

    if (seam->decoded->inlined == PMU_ARM64_PUT)
        store(seam, reg ? read_field(seam, reg->offset) : constant(seam, 0), extra, offset);
    else if (reg)
        op3(seam, UC_OP_LD, reg->temp, extra, offset);
    free_temp(seam, extra);
}

/* The engine's own DC ZVA is a helper, whose address could not be logged. */
static void emit_zero_line(struct pmu_seam *seam, const struct pmu_global *reg)
{
    pmu_temp address = reg ? read_field(seam, reg->offset) : constant(seam, 0);
    pmu_temp zero = constant(seam, 0);
    uintptr_t tcg = (uintptr_t)seam->tcg;

    combine(seam, UC_OP_AND, address, constant(seam, -(uint64_t)PMU_ARM64_ZEROED_BYTES));
    for (size_t i = 0; i < PMU_ARM64_ZEROED_BYTES / sizeof(uint64_t); i++) {
        tcg_gen_qemu_st_i64_aarch64(seam->tcg, zero - tcg, address - tcg,
                                    seam->draft->key->mmu_index, __builtin_ctz(sizeof(uint64_t)));
        combine(seam, UC_OP_ADD, address, constant(seam, sizeof(uint64_t)));
    }
    free_temp(seam, address);
    free_temp(seam, zero);
}

static void translate(struct pmu_seam *seam, const struct uc_translator *translator, void *context)
{
    enum { ZERO = 31 };
    unsigned number = seam->decoded->immediate % 32;
    int field = (int)(offsetof(struct pmu_arm64_env, x) + number * sizeof(uint64_t));

    if (seam->decoded->inlined)
        (seam->decoded->inlined == PMU_ARM64_ZERO_LINE ? emit_zero_line : emit_move)(
            seam, number == ZERO ? NULL : pmu_seam_global(seam, field));
    pmu_seam_risc_translate(seam, translator, context);
}

enum { PAGE_SHIFT = 12, ONLY_CARRY = 0x20000000 };

/*
 * The engine would work in 1K pages, and lets only its 32-bit Arm target choose a size. So we pose
 * as that target for one call. The architecture is the first field of uc_struct.
 */
static void widen_pages(struct uc_struct *uc)
{
    uc_arch *arch = (uc_arch *)uc;

    if (*arch != UC_ARCH_ARM64)
        return;
    *arch = UC_ARCH_ARM;
    uc_ctl_set_page_size(uc, 1 << PAGE_SHIFT);
    *arch = UC_ARCH_ARM64;
}

static const char *check_mirror(struct uc_struct *uc, void *state)
{
    const struct pmu_arm64_env *env = state;
    uint32_t page_size = 0;

    /* Not uc_ctl_get_page_size(), which shifts a signed 2 out of range. */
    uc_ctl(uc, UC_CTL(UC_CTL_UC_PAGE_SIZE, 1, (unsigned)UC_CTL_IO_READ), &page_size);
    if (page_size != 1 << PAGE_SHIFT)
        return "uc_struct";
    uc_reg_write(uc, UC_ARM64_REG_X1, &(uint64_t){1});
    uc_reg_write(uc, UC_ARM64_REG_PC, &(uint64_t){4});
    uc_reg_write(uc, UC_ARM64_REG_NZCV, &(uint64_t){ONLY_CARRY});

    bool found = env->x[1] == 1 && env->pc == 4 && env->key_flags >> 31 && env->carry == 1;

    return found ? NULL : "CPUARMState";
}

const struct pmu_seam_arch pmu_arm64_seam = {
    .suffix = "aarch64",
    .uc_arch = UC_ARCH_ARM64,
    .uc_mode = UC_MODE_ARM,
    .uc_model = UC_CPU_ARM64_MAX, /* the only one with the Cortex-A76's atomics */
    .address_bytes = 8,
    .page_shift = PAGE_SHIFT,
    .mmu_modes = 12,
    .state_size = sizeof(struct pmu_arm64_env),
    .unused_bytes = offsetof(struct pmu_arm64_env, x), /* AArch32's registers */
    .pc_offset = offsetof(struct pmu_arm64_env, pc),
    .prepare = widen_pages,
    .translate = translate,
    .check_mirror = check_mirror,
};

static void copy_register(struct pmu_seam *seam, int reg, void *value, bool write)
{
    if (write)
        uc_reg_write(seam->uc, reg, value);
    else
        uc_reg_read(seam->uc, reg, value);
}

void pmu_seam_arm64_copy_fpu(struct pmu_seam *seam, uint32_t *fpcr, uint32_t *fpsr,
                             uint64_t v[32][2], bool write)
{
    copy_register(seam, UC_ARM64_REG_FPCR, fpcr, write);
    copy_register(seam, UC_ARM64_REG_FPSR, fpsr, write);
    for (int i = 0; i < 32; i++)
        copy_register(seam, UC_ARM64_REG_Q0 + i, v[i], write);
}
