/* What machines need of an arm64 CPU beyond cpu/cpu.h. X0 to X30 are registers 0 to 30. */
#ifndef CPU_ARM64_H
#define CPU_ARM64_H

#include "cpu/cpu.h"

enum { PMU_ARM64_LR = 30 };

/* pmu_exit.vector is the exception class, as in ESR_EL1. */
enum {
    PMU_ARM64_UNKNOWN = 0x00,
    PMU_ARM64_SVC = 0x15,
    PMU_ARM64_HVC = 0x16, /* at EL1, these two end the run with PMU_EXIT_SYSCALL, for firmware */
    PMU_ARM64_SMC = 0x17,
    PMU_ARM64_REGISTER_TRAP = 0x18,
    PMU_ARM64_FETCH_ABORT = 0x20, /* from EL1, add 1 to either abort */
    PMU_ARM64_PC_ALIGNMENT = 0x22,
    PMU_ARM64_DATA_ABORT = 0x24,
    PMU_ARM64_BRK = 0x3c,
};

/* A system register or instruction, as bits 20:5 of the word name it. pmu_board.msr gets this. */
#define PMU_ARM64_SYSTEM(op0, op1, crn, crm, op2) \
    ((op0) << 14 | (op1) << 11 | (crn) << 7 | (crm) << 3 | (op2))

/*
 * Starts the CPU as PSCI's CPU_ON does: at EL1 on its own stack, with DAIF masked and the MMU off.
 * pmu_cpu_set_interrupt() is its IRQ line; it never calls pmu_board.acknowledge.
 */
void pmu_arm64_start(struct pmu_cpu *cpu, uint64_t entry, uint64_t x0);

/* The layout of Linux's fpsimd_context, after its header. */
struct pmu_arm64_fpu {
    uint32_t fpsr, fpcr;
    uint64_t v[32][2];
};

void pmu_arm64_get_fpu(struct pmu_cpu *cpu, struct pmu_arm64_fpu *fpu);
void pmu_arm64_set_fpu(struct pmu_cpu *cpu, const struct pmu_arm64_fpu *fpu);

#endif
