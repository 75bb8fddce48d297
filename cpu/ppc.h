/* What machines need of a PowerPC CPU beyond cpu/cpu.h. PMU_REG_FLAGS is CR. */
#ifndef CPU_PPC_H
#define CPU_PPC_H

#include "cpu/cpu.h"

enum { PMU_PPC_LR = PMU_REG_ARCH, PMU_PPC_CTR, PMU_PPC_XER, PMU_PPC_MSR };

/* pmu_exit.vector is the handler's offset on an 8xx. */
enum {
    PMU_PPC_MACHINE_CHECK = 0x200,
    PMU_PPC_ALIGNMENT = 0x600,
    PMU_PPC_PROGRAM = 0x700,
    PMU_PPC_SYSCALL = 0xc00,
    PMU_PPC_EMULATION = 0x1000, /* an instruction or SPR that the part lacks */
    PMU_PPC_ITLB_ERROR = 0x1300,
    PMU_PPC_DTLB_ERROR = 0x1400,
};

/* F0 to F31, then FPSCR. */
enum { PMU_PPC_FPU_WORDS = 33 };

void pmu_ppc_get_fpu(struct pmu_cpu *cpu, uint64_t words[PMU_PPC_FPU_WORDS]);
void pmu_ppc_set_fpu(struct pmu_cpu *cpu, const uint64_t words[PMU_PPC_FPU_WORDS]);

#endif
