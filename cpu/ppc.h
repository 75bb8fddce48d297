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
    PMU_PPC_DECREMENTER = 0x900,
    PMU_PPC_SYSCALL = 0xc00,
    PMU_PPC_EMULATION = 0x1000, /* an instruction or SPR that the part lacks */
    PMU_PPC_ITLB_MISS = 0x1100,
    PMU_PPC_DTLB_MISS = 0x1200,
    PMU_PPC_ITLB_ERROR = 0x1300,
    PMU_PPC_DTLB_ERROR = 0x1400,
    PMU_PPC_BREAKPOINT = 0x1d00, /* from COUNTA, which pmu_cpu_set_interrupt() stands for */
};

#define PMU_PPC_HIGH_VECTORS UINT32_C(0xfff00000)

/* Bits of MSR: an exception could be survived; the vectors are the high ones; interrupts are on. */
enum { PMU_PPC_MSR_RI = 0x2, PMU_PPC_MSR_IP = 0x40, PMU_PPC_MSR_EE = 0x8000 };

/* F0 to F31, then FPSCR. */
enum { PMU_PPC_FPU_WORDS = 33 };

void pmu_ppc_get_fpu(struct pmu_cpu *cpu, uint64_t words[PMU_PPC_FPU_WORDS]);
void pmu_ppc_set_fpu(struct pmu_cpu *cpu, const uint64_t words[PMU_PPC_FPU_WORDS]);

#endif
