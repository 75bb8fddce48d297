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
