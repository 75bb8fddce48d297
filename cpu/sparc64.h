/*
 * What machines need of a sparc64 CPU beyond cpu/cpu.h. Registers 0 to 31 are those of the current
 * window, and PMU_REG_FLAGS is CCR. Setting the PC sets the next PC to follow it.
 *
 * The CPU spills and fills register windows by itself, unless the guest has a handler for that.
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
    PMU_SPARC_PSTATE,
    PMU_SPARC_TL,
    PMU_SPARC_PIL,
    PMU_SPARC_TBA,
    PMU_SPARC_CWP,
};

enum { PMU_SPARC_STACK_BIAS = 2047, PMU_SPARC_WINDOW_WORDS = 16 };

/* pmu_exit.vector is the trap type. TA with Linux's three numbers is PMU_EXIT_SYSCALL. */
enum {
    PMU_SPARC_FETCH_EXCEPTION = 0x08,
    PMU_SPARC_FETCH_ERROR = 0x0a,
    PMU_SPARC_ILLEGAL = 0x10,
    PMU_SPARC_PRIVILEGED_OPCODE,
    PMU_SPARC_FLOAT_DISABLED = 0x20,
    PMU_SPARC_FLOAT_TRAP,
    PMU_SPARC_OTHER_FLOAT_TRAP,
    PMU_SPARC_TAG_OVERFLOW,
    PMU_SPARC_CLEAN_WINDOW,
    PMU_SPARC_DIVISION = 0x28,
    PMU_SPARC_DATA_EXCEPTION = 0x30,
    PMU_SPARC_MISALIGNED = 0x34,
    PMU_SPARC_PRIVILEGED_ACTION = 0x37,
    PMU_SPARC_INTERRUPT = 0x40, /* plus its level */
    PMU_SPARC_OVERFLOW = 0x4f,  /* of PIC, which pmu_cpu_set_interrupt() announces */
    PMU_SPARC_ITLB_MISS = 0x64,
    PMU_SPARC_DTLB_MISS = 0x68,
    PMU_SPARC_PROTECTION = 0x6c,
    PMU_SPARC_SPILL = 0x80, /* the first of 16, at every fourth type; so is the next */
    PMU_SPARC_FILL = 0xc0,
    PMU_SPARC_SOFTWARE_TRAP = 0x100,
    PMU_SPARC_SYSCALL = PMU_SPARC_SOFTWARE_TRAP + 0x6d,
    PMU_SPARC_GET_CONTEXT,
    PMU_SPARC_SET_CONTEXT,
};

/* The addresses of the TSB registers for pmu_core_wrmsr(). */
enum { PMU_SPARC_I_TSB = 0x5028, PMU_SPARC_D_TSB = 0x5828 };

/* Whether writing `value` to that ASR sets bit 15 of SOFTINT. */
bool pmu_sparc64_asks_for_top_level(uint32_t asr, uint64_t value);

/* Gives the locals and ins of the window of the caller `depth` levels up, and its stack pointer. */
uint64_t pmu_sparc64_window(struct pmu_cpu *cpu, unsigned depth,
                            uint64_t words[PMU_SPARC_WINDOW_WORDS]);

/* The 32 doubles, then FSR and GSR. Setting them clears FSR.ftt. */
enum { PMU_SPARC_FPU_WORDS = 34 };

void pmu_sparc64_get_fpu(struct pmu_cpu *cpu, uint64_t words[PMU_SPARC_FPU_WORDS]);
void pmu_sparc64_set_fpu(struct pmu_cpu *cpu, const uint64_t words[PMU_SPARC_FPU_WORDS]);

#endif
