/* The engine's arm64 target: our mirror of its CPUARMState, and its translation flags. */
#ifndef CPU_SEAM_ARM64_H
#define CPU_SEAM_ARM64_H

#include "cpu/seam/seam.h"

struct pmu_arm64_env {
    uint8_t aarch32[64];
    uint64_t x[32]; /* the last is SP */
    uint64_t pc;
    uint8_t before_key_flags[8];
    uint32_t key_flags; /* a copy, from which STXP's helper takes its MMU index */
    uint8_t before_flags[180];
    uint32_t carry, overflow, negative; /* in bits 0, 31 and 31 */
    uint32_t not_zero;
    uint8_t before_monitor[11496];
    uint64_t monitored; /* the address of the last exclusive load, or all ones */
    uint64_t monitored_values[2];
};

/* These flags have it translate for EL0, with floating point on and SVE trapping. */
#define PMU_ARM64_PLAIN_FLAGS UINT32_C(0x80100004)

enum {
    PMU_ARM64_LOW_TAGS = 0x1001, /* the top byte is ignored in the lower half of the addresses */
    PMU_ARM64_HIGH_TAGS = 0x2002,
    PMU_ARM64_UNPRIVILEGED = 1 << 14, /* at EL1, LDTR and STTR use the MMU index of EL0 */
    PMU_ARM64_SPARE_FLAG = 1 << 15,   /* the first of five that the engine does not read */
    PMU_ARM64_TRAPS_FLOAT = 1 << 22,
    PMU_ARM64_INDEX_SHIFT = 24,
};

/* The MMU indices, from which the engine also takes the exception level. */
enum { PMU_ARM64_INDEX_EL0 = 0, PMU_ARM64_INDEX_EL1 = 2, PMU_ARM64_OTHER_INDEX_EL1 };

/* For pmu_arch_ops.exception, this plus the class: an exception that the translator foresaw. */
enum { PMU_ARM64_TRANSLATED_CLASS = 0x100 };

/* pmu_decoded.inlined. The instruction's register is in the low bits of pmu_decoded.immediate. */
enum {
    PMU_ARM64_GET = 1, /* copies the word of pmu_cpu.extra at pmu_decoded.extra_word to it */
    PMU_ARM64_PUT,
    PMU_ARM64_ZERO_LINE, /* DC ZVA */
};

enum { PMU_ARM64_ZEROED_BYTES = 64 };

extern const struct pmu_seam_arch pmu_arm64_seam;

/* Reads or writes the active CPU's floating-point registers, which the mirror leaves out. */
void pmu_seam_arm64_copy_fpu(struct pmu_seam *seam, uint32_t *fpcr, uint32_t *fpsr,
                             uint64_t v[32][2], bool write);

#endif
