/* What an architecture supplies to the run loop, and what it may ask of it. */
#ifndef CPU_ARCH_H
#define CPU_ARCH_H

#include "cpu/cpu.h"
#include "cpu/seam/seam.h"

/* Among the extensions, after pmu_cpu_run_as_recording_1(). */
enum { PMU_AS_RECORDING_1 = 1 << 15 };

struct pmu_arch_ops {
    const struct pmu_seam_arch *seam;
    size_t own_size; /* of pmu_cpu.own, which holds no pointers */

    /* Puts a new CPU in its starting state. */
    void (*reset)(struct pmu_cpu *cpu);
    struct pmu_key (*key)(struct pmu_cpu *cpu);

    /* False if the instruction goes on past `size` bytes. An invalid one gets an operation. */
    bool (*decode)(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                   struct pmu_decoded *decoded);
    /* Writes the stub of the instruction at `bytes` to `place`, and returns its end. */
    uint8_t *(*make_stub)(const struct pmu_seam *seam, const struct pmu_key *key, uint64_t pc,
                          const uint8_t *bytes, struct pmu_decoded *decoded, uint8_t *place);
    /* Optional: after generated code has left `code` for the run loop. It may raise. */
    void (*check_target)(struct pmu_cpu *cpu, const struct pmu_code *code);
    /* If not null, these surround generated code, which then has the host's FPU to itself. */
    void (*borrow_fpu)(struct pmu_cpu *cpu), (*return_fpu)(struct pmu_cpu *cpu);
    /* Carries out an operation in at most `steps` steps: it retires, makes progress or raises. */
    void (*emulate)(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps);

    /*
     * Called before each return to guest code. True if it did something instead, such as entering
     * a handler or ending the run. It may set pmu_cpu.careful.
     */
    bool (*attend)(struct pmu_cpu *cpu);
    /* After an instruction that ran with pmu_cpu.careful set. May be null. */
    void (*stepped)(struct pmu_cpu *cpu, const struct pmu_code *code, const uint64_t *addresses);
    /* An exception has unwound to the run loop, with the PC at the instruction that raised it. */
    void (*exception)(struct pmu_cpu *cpu, int index);
    bool (*idle)(struct pmu_cpu *cpu);

    /* The address space behind an MMU index, and PMU_PAGE_USER if that index is unprivileged. */
    unsigned (*paging)(struct pmu_cpu *cpu, unsigned mmu_index, struct pmu_paging *paging);
    /* These raise the exception, by pmu_cpu_raise(). */
    void (*page_fault)(struct pmu_cpu *cpu, unsigned access, const struct pmu_walk *walk,
                       uintptr_t host_pc);
    void (*misaligned)(struct pmu_cpu *cpu, uint64_t va, uintptr_t host_pc);

    /* As the functions of cpu/cpu.h. */
    uint64_t (*get)(struct pmu_cpu *cpu, unsigned reg);
    void (*set)(struct pmu_cpu *cpu, unsigned reg, uint64_t value);
    const char *const *register_names; /* PMU_REG_LIMIT of them, with nulls in the gaps */
    void (*set_paging)(struct pmu_cpu *cpu, const struct pmu_paging *paging);
    void (*enter)(struct pmu_cpu *cpu, bool user);
    void (*disassemble)(struct pmu_cpu *cpu, uint64_t va, const uint8_t *bytes, size_t count,
                        char *text, size_t size);

    /*
     * For the seam check: run from address 0, with no paging, this stores to PMU_CHECK_ADDRESS,
     * loads from it, and then raises an exception at `check_end`.
     */
    const uint8_t *check_code;
    size_t check_size, check_end;
};

enum { PMU_CHECK_ADDRESS = 0x100, PMU_REG_LIMIT = PMU_REG_ARCH + 16 };

extern const struct pmu_arch_ops pmu_x86_ops, pmu_arm64_ops, pmu_sparc64_ops, pmu_ppc_ops;

#endif
