/* The engine's 32-bit PowerPC target: our mirror of its CPUPPCState. */
#ifndef CPU_SEAM_PPC_H
#define CPU_SEAM_PPC_H

#include "cpu/seam/seam.h"

struct pmu_ppc_env {
    uint32_t r[32], upper_halves[32];
    uint32_t lr, ctr;
    uint32_t cr[8];
    uint32_t xer;          /* without the next three */
    uint32_t xer_flags[3]; /* SO, OV and CA */
    uint32_t newer_flags[2];
    uint32_t reserved_address, reserved_values[2];
    uint32_t msr, temporaries[4];
    uint32_t pc;
    uint8_t before_floats[69980];
    struct {
        uint64_t vector_half, bits;
    } f[32];
    uint8_t before_fpscr[556];
    uint32_t fpscr;
};

enum { PMU_PPC_MSR_PR = 0x4000, PMU_PPC_MSR_FP = 0x2000, PMU_PPC_MSR_TRANSLATES = 0x30 };

extern const struct pmu_seam_arch pmu_ppc_seam;

/* For the engine's own floating point, which keeps its modes apart from the register. */
void pmu_seam_ppc_set_fpscr(struct pmu_seam *seam, uint32_t value);

#endif
