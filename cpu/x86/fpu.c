/* The x87 and SSE registers as an FXSAVE image. Intel SDM 1, 10.5.1. */
#include "cpu/x86/internal.h"

struct image {
    uint16_t control, status;
    uint8_t in_use, unused_pointers[19];
    uint32_t mxcsr, mxcsr_mask;
    uint8_t stack[8][16], xmm[16][16], unused_rest[96];
};

enum { TOP_SHIFT = 11, TOP_MASK = 7 << TOP_SHIFT, FP_BYTES = 10, MXCSR_MASK = 0xffff };

void pmu_x86_get_fpu(struct pmu_cpu *cpu, uint8_t bytes[512])
{
    const struct x86_env *env = x86_env(cpu);
    struct image image = {
        .control = env->fp_control,
        .status = (env->fp_status & ~TOP_MASK) | env->fp_top << TOP_SHIFT,
        .mxcsr = env->mxcsr,
        .mxcsr_mask = MXCSR_MASK,
    };

    for (unsigned i = 0; i < 8; i++) {
        image.in_use |= !env->fp_empty[i] << i;
        memcpy(image.stack[i], env->fp_regs[(env->fp_top + i) % 8].bytes, FP_BYTES);
    }
    for (unsigned i = 0; i < 16; i++)
        memcpy(image.xmm[i], env->xmm[i].bytes, sizeof image.xmm[i]);
    memcpy(bytes, &image, sizeof image);
}

void pmu_x86_set_fpu(struct pmu_cpu *cpu, const uint8_t bytes[512])
{
    struct x86_env *env = x86_env(cpu);
    struct image image;

    memcpy(&image, bytes, sizeof image);
    env->fp_control = image.control;
    env->fp_status = image.status & ~TOP_MASK;
    env->fp_top = pmu_bits(image.status, TOP_SHIFT, 3);
    env->mxcsr = image.mxcsr & MXCSR_MASK;
    for (unsigned i = 0; i < 8; i++) {
        env->fp_empty[i] = !(image.in_use >> i & 1);
        memcpy(env->fp_regs[(env->fp_top + i) % 8].bytes, image.stack[i], FP_BYTES);
    }
    for (unsigned i = 0; i < 16; i++)
        memcpy(env->xmm[i].bytes, image.xmm[i], sizeof image.xmm[i]);
    pmu_seam_x86_update_rounding(env);
}

void pmu_x86_get_xsave(struct pmu_cpu *cpu, struct pmu_x86_xsave *image)
{
    *image = (struct pmu_x86_xsave){.present = 7};
    pmu_x86_get_fpu(cpu, (uint8_t *)image);
    for (unsigned i = 0; i < 16; i++)
        memcpy(image->ymm_high[i], x86_env(cpu)->xmm[i].bytes + 16, 16);
}

void pmu_x86_set_xsave(struct pmu_cpu *cpu, const struct pmu_x86_xsave *image)
{
    struct pmu_x86_xsave copy = *image;

    if (!(copy.present & PMU_X86_STATE_X87)) {
        memset(&copy, 0, offsetof(struct pmu_x86_xsave, mxcsr));
        memset(copy.stack, 0, sizeof copy.stack);
        copy.control = 0x37f;
    }
    if (!(copy.present & PMU_X86_STATE_SSE))
        memset(copy.xmm, 0, sizeof copy.xmm);
    if (!(copy.present & PMU_X86_STATE_AVX))
        memset(copy.ymm_high, 0, sizeof copy.ymm_high);
    pmu_x86_set_fpu(cpu, (uint8_t *)&copy);
    for (unsigned i = 0; i < 16; i++)
        memcpy(x86_env(cpu)->xmm[i].bytes + 16, copy.ymm_high[i], 16);
}
