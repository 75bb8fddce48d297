#include "cpu/seam/ppc.h"

#include <unicorn/unicorn.h>

#include "cpu/seam/overrides.h"

PMU_SEAM_OVERRIDES(ppc)

/* This also sets MSR, which the translator reads, and which never changes afterwards. */
static const char *check_mirror(struct uc_struct *uc, void *state)
{
    const struct pmu_ppc_env *env = state;
    uint32_t msr = PMU_PPC_MSR_PR | PMU_PPC_MSR_FP | PMU_PPC_MSR_TRANSLATES;

    uc_reg_write(uc, UC_PPC_REG_MSR, &msr);
    uc_reg_write(uc, UC_PPC_REG_PC, &(uint32_t){4});
    uc_reg_write(uc, UC_PPC_REG_CTR, &(uint32_t){5});
    uc_reg_write(uc, UC_PPC_REG_FPSCR, &(uint32_t){3});
    uc_reg_write(uc, UC_PPC_REG_FPR1, &(uint64_t){6});

    bool found =
        env->msr == msr && env->pc == 4 && env->ctr == 5 && env->fpscr == 3 && env->f[1].bits == 6;

    uc_reg_write(uc, UC_PPC_REG_FPSCR, &(uint32_t){0});
    return found ? NULL : "CPUPPCState";
}

const struct pmu_seam_arch pmu_ppc_seam = {
    .suffix = "ppc",
    .uc_arch = UC_ARCH_PPC,
    .uc_mode = UC_MODE_PPC32 | UC_MODE_BIG_ENDIAN,
    /* The engine has no 8xx. A 750 adds only the FPU, which Linux emulates on an 8xx. */
    .uc_model = UC_CPU_PPC32_750_V3_1,
    .address_bytes = 4,
    .page_shift = 12,
    .mmu_modes = 10,
    .big_endian = true,
    .state_size = sizeof(struct pmu_ppc_env),
    .pc_offset = offsetof(struct pmu_ppc_env, pc),
    .translate = pmu_seam_risc_translate,
    .check_mirror = check_mirror,
};

void pmu_seam_ppc_set_fpscr(struct pmu_seam *seam, uint32_t value)
{
    uc_reg_write(seam->uc, UC_PPC_REG_FPSCR, &value);
}
