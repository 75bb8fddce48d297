/* What machines need of an arm64 CPU beyond cpu/cpu.h. X0 to X30 are registers 0 to 30. */
#ifndef CPU_ARM64_H
#define CPU_ARM64_H

#include "cpu/cpu.h"

enum { PMU_ARM64_LR = 30 };

/* More registers for pmu_cpu_get() and pmu_cpu_set(). PMU_REG_FLAGS is only NZCV. */
enum {
    PMU_ARM64_PSTATE = PMU_REG_ARCH, /* all of it, as an SPSR would hold it */
    PMU_ARM64_SP_EL0,
    PMU_ARM64_SP_EL1,
    PMU_ARM64_ELR,
    PMU_ARM64_SPSR,
    PMU_ARM64_ESR,
    PMU_ARM64_FAR,
    PMU_ARM64_VBAR,
    PMU_ARM64_TPIDR_EL1,
    PMU_ARM64_CONTEXTIDR,
    PMU_ARM64_CPACR,
    PMU_ARM64_SCTLR,
    PMU_ARM64_TCR,
    PMU_ARM64_TTBR0,
    PMU_ARM64_TTBR1,
    PMU_ARM64_MAIR,
};

/* The masks of PSTATE. */
enum { PMU_ARM64_F = 1 << 6, PMU_ARM64_I = 1 << 7, PMU_ARM64_A = 1 << 8, PMU_ARM64_D = 1 << 9 };

/*
 * pmu_exit.vector is the exception class, as in ESR_EL1. So is the vector that pmu_board.route
 * gets for an exception. For an interrupt that is PMU_ARM64_IRQ or PMU_ARM64_FIQ.
 */
enum {
    PMU_ARM64_UNKNOWN = 0x00,
    PMU_ARM64_WAIT_TRAP = 0x01,
    PMU_ARM64_FLOAT_TRAP = 0x07,
    PMU_ARM64_ILLEGAL_STATE = 0x0e,
    PMU_ARM64_SVC = 0x15,
    PMU_ARM64_HVC = 0x16, /* at EL1, these two end the run with PMU_EXIT_SYSCALL, for firmware */
    PMU_ARM64_SMC = 0x17,
    PMU_ARM64_REGISTER_TRAP = 0x18,
    PMU_ARM64_FETCH_ABORT = 0x20, /* from EL1, add 1 to either abort */
    PMU_ARM64_PC_ALIGNMENT = 0x22,
    PMU_ARM64_DATA_ABORT = 0x24,
    PMU_ARM64_SP_ALIGNMENT = 0x26,
    PMU_ARM64_BREAKPOINT = 0x30, /* and to these three */
    PMU_ARM64_STEP = 0x32,
    PMU_ARM64_WATCHPOINT = 0x34,
    PMU_ARM64_BRK = 0x3c,
};

/* Where each kind of exception enters, within a group of vectors. pmu_board.interrupt gets this. */
enum { PMU_ARM64_SYNCHRONOUS = 0, PMU_ARM64_IRQ = 0x80, PMU_ARM64_FIQ = 0x100 };

/* A system register or instruction, as bits 20:5 of the word name it. pmu_board.msr gets this. */
#define PMU_ARM64_SYSTEM(op0, op1, crn, crm, op2) \
    ((op0) << 14 | (op1) << 11 | (crn) << 7 | (crm) << 3 | (op2))

/*
 * Starts the CPU as PSCI's CPU_ON does: at EL1 on its own stack, with DAIF masked and the MMU off.
 * pmu_cpu_set_interrupt() is its IRQ line; it never calls pmu_board.acknowledge. A run ends with
 * PMU_EXIT_SHUTDOWN if a vector's first instruction raises an exception that would lead back to it.
 */
void pmu_arm64_start(struct pmu_cpu *cpu, uint64_t entry, uint64_t x0);
/* The level of the FIQ line. */
void pmu_arm64_set_fiq(struct pmu_cpu *cpu, bool pending);

/* The layout of Linux's fpsimd_context, after its header. */
struct pmu_arm64_fpu {
    uint32_t fpsr, fpcr;
    uint64_t v[32][2];
};

void pmu_arm64_get_fpu(struct pmu_cpu *cpu, struct pmu_arm64_fpu *fpu);
void pmu_arm64_set_fpu(struct pmu_cpu *cpu, const struct pmu_arm64_fpu *fpu);

#endif
