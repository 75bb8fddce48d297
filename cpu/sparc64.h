/*
 * What machines need of a sparc64 CPU beyond cpu/cpu.h. Registers 0 to 31 are those of the current
 * window, and PMU_REG_FLAGS is CCR. Setting the PC sets the next PC to follow it.
 *
 * The CPU spills and fills register windows by itself, where Linux's trap handlers would.
 */
#ifndef CPU_SPARC64_H
#define CPU_SPARC64_H

#include "cpu/cpu.h"

enum { PMU_SPARC_G0 = 0, PMU_SPARC_O0 = 8, PMU_SPARC_L0 = 16, PMU_SPARC_I0 = 24 };

enum {
    PMU_SPARC_NPC = PMU_REG_ARCH,
    PMU_SPARC_Y,
    PMU_SPARC_ASI,
    PMU_SPARC_FPRS,
    PMU_SPARC_CANRESTORE, /* callers' windows still in registers; lowering it drops the oldest */
    PMU_SPARC_TRAP,       /* read-only: the vector of the last PMU_EXIT_SYSCALL */
    /* Whether a no-fault load is at the PC. Setting it makes that load give 0, with no access. */
    PMU_SPARC_NO_FAULT,
};

enum { PMU_SPARC_STACK_BIAS = 2047, PMU_SPARC_WINDOW_WORDS = 16 };

/* pmu_exit.vector is the trap type. TA with Linux's three numbers is PMU_EXIT_SYSCALL. */
enum {
    PMU_SPARC_FLOAT_TRAP = 0x21,
    PMU_SPARC_OTHER_FLOAT_TRAP,
    PMU_SPARC_TAG_OVERFLOW,
    PMU_SPARC_SOFTWARE_TRAP = 0x100,
    PMU_SPARC_SYSCALL = PMU_SPARC_SOFTWARE_TRAP + 0x6d,
    PMU_SPARC_GET_CONTEXT,
    PMU_SPARC_SET_CONTEXT,
};

/* Gives the locals and ins of the window of the caller `depth` levels up, and its stack pointer. */
uint64_t pmu_sparc64_window(struct pmu_cpu *cpu, unsigned depth,
                            uint64_t words[PMU_SPARC_WINDOW_WORDS]);

/* The 32 doubles, then FSR and GSR. Setting them clears FSR.ftt. */
enum { PMU_SPARC_FPU_WORDS = 34 };

void pmu_sparc64_get_fpu(struct pmu_cpu *cpu, uint64_t words[PMU_SPARC_FPU_WORDS]);
void pmu_sparc64_set_fpu(struct pmu_cpu *cpu, const uint64_t words[PMU_SPARC_FPU_WORDS]);

#endif
