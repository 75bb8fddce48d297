/*
 * All that the seam needs from the code above it. The functions that replace Unicorn's reach our
 * run loop and guest memory only through these calls, which cpu/ defines.
 */
#ifndef CPU_SEAM_CALLBACKS_H
#define CPU_SEAM_CALLBACKS_H

#include "cpu/seam/draft.h"

struct pmu_cpu;

/* Reasons to unwind to the run loop, other than the guest's exceptions. */
enum {
    PMU_RAISED_RESTART = -1, /* the instruction must run again, isolated */
    PMU_RAISED_SHUTDOWN = -2,
    PMU_RAISED_NO_CODE = -3, /* a fetch from outside RAM; the architecture makes it an exception */
    PMU_RAISED_GUARD = -4,   /* it touched a guarded page, and must run again to be checked */
};

/*
 * Unwinds to the run loop. `index` is one of the above, or is for pmu_arch_ops.exception. A
 * `host_pc` is a return address into generated code, which tells the guest instruction, or 0.
 */
_Noreturn void pmu_cpu_raise(struct pmu_cpu *cpu, int index, uintptr_t host_pc);
/* Sets the PC and flags to what they were before the instruction at `host_pc`. False if none is. */
bool pmu_cpu_restore(struct pmu_cpu *cpu, uintptr_t host_pc);
/* The engine's TranslationBlock for the running block, or null outside generated code. */
void *pmu_cpu_running_tb(const struct pmu_cpu *cpu);
/* Flushes when the current instruction ends, since that was fetched under the old mappings. */
void pmu_cpu_defer_flush(struct pmu_cpu *cpu, enum pmu_flush what, uint64_t va);
/* Makes draft->code and the draft's derived fields match its instructions. False: out of memory. */
bool pmu_code_update(struct pmu_draft *draft);

/* How to make an access to guest memory. */
struct pmu_memory_op {
    uint16_t size; /* at most a page */
    uint8_t mmu_index, alignment_bits;
    bool swapped; /* big-endian */
    bool probe;   /* only to learn the translation: it neither faults nor reads */
    uintptr_t host_pc;
};

/* The slow path of an access of up to 8 bytes. */
uint64_t pmu_memory_load(struct pmu_cpu *cpu, uint64_t va, const struct pmu_memory_op *op);
void pmu_memory_store(struct pmu_cpu *cpu, uint64_t va, uint64_t value,
                      const struct pmu_memory_op *op);

#endif
