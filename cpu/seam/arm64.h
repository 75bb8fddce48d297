/* The engine's arm64 target: our mirror of its CPUARMState, and its translation flags. */
#ifndef CPU_SEAM_ARM64_H
#define CPU_SEAM_ARM64_H

#include "cpu/seam/seam.h"

struct pmu_arm64_env {
    uint8_t aarch32[64];
    uint64_t x[32]; /* the last is SP */
    uint64_t pc;
    uint8_t before_flags[192];
    uint32_t carry, overflow, negative; /* in bits 0, 31 and 31 */
    uint32_t not_zero;
    uint8_t before_thread_pointer[760];
    uint64_t thread_pointer;
    uint8_t before_monitor[10728];
    uint64_t monitored; /* the address of the last exclusive load, or all ones */
    uint64_t monitored_values[2];
};

/* These flags have it translate for EL0, with floating point on and SVE trapping. */
#define PMU_ARM64_PLAIN_FLAGS UINT32_C(0x80100004)

enum {
    PMU_ARM64_IGNORES_TOP_BYTE = 0x3003,
    PMU_ARM64_SPARE_FLAG = 1 << 19, /* which the engine does not read */
};

extern const struct pmu_seam_arch pmu_arm64_seam;

/* Reads or writes the active CPU's floating-point registers, which the mirror leaves out. */
void pmu_seam_arm64_copy_fpu(struct pmu_seam *seam, uint32_t *fpcr, uint32_t *fpsr,
                             uint64_t v[32][2], bool write);

#endif
