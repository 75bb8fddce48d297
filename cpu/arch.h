/* What an architecture supplies to the run loop. docs/engine.md says how to add one. */
#ifndef CPU_ARCH_H
#define CPU_ARCH_H

#include "cpu/cpu.h"
#include "cpu/seam/seam.h"

/* A bit of pmu_key.extensions, set after pmu_cpu_run_as_recording_1(). */
enum { PMU_AS_RECORDING_1 = 1 << 15 };

struct pmu_arch_ops {
    const struct pmu_seam_arch *seam;
    size_t extra_size; /* of pmu_cpu.extra, which must hold no pointers */
    size_t core_size;  /* of more such bytes after those, which are no part of a thread */

    /* Puts a new CPU in its starting state. */
    void (*reset)(struct pmu_cpu *cpu);
    struct pmu_key (*key)(struct pmu_cpu *cpu); /* of the block that would run next */

    /* False if the instruction goes on past `size` bytes. An invalid one gets an operation. */
    bool (*decode)(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                   struct pmu_decoded *decoded);
    /* Writes the stub of the instruction at `bytes` to `place`, and returns its end. */
    uint8_t *(*make_stub)(const struct pmu_seam *seam, const struct pmu_key *key, uint64_t pc,
                          const uint8_t *bytes, struct pmu_decoded *decoded, uint8_t *place);
    /* Optional: checks the PC after generated code returns from `code`. It may raise a fault. */
    void (*check_target)(struct pmu_cpu *cpu, const struct pmu_code *code);
    /* Optional: called before and after generated code, which has the host's FPU in between. */
    void (*borrow_fpu)(struct pmu_cpu *cpu), (*return_fpu)(struct pmu_cpu *cpu);
    /* Carries out an operation, a block of one instruction, in C and in at most `steps` steps. */
    void (*emulate)(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps);

    void (*begin_run)(struct pmu_cpu *cpu); /* optional */
    /*
     * Called before each return to guest code. True if it did something instead, such as entering a
     * handler or ending the run. It may set pmu_cpu.checking.
     */
    bool (*before_resume)(struct pmu_cpu *cpu);
    /* Optional: checks an instruction that ran with pmu_cpu.checking set. */
    void (*after_step)(struct pmu_cpu *cpu, const struct pmu_code *code, const uint64_t *addresses);
    /* An exception has unwound to the run loop, with the PC at the instruction that raised it. */
    void (*exception)(struct pmu_cpu *cpu, int index);
    bool (*idle)(struct pmu_cpu *cpu); /* true if there is no interrupt to take */

    /* The address space behind an MMU index, and PMU_PAGE_USER if that index is unprivileged. */
    unsigned (*paging)(struct pmu_cpu *cpu, unsigned mmu_index, struct pmu_paging *paging);
    /* Optional: true if a TLB that the guest fills has given the result, and no walk is due. */
    bool (*look_up)(struct pmu_cpu *cpu, uint64_t va, unsigned access, struct pmu_walk *walk);
    /* Optional: stands in for pmu_mmu_walk(), where `paging` alone does not decide. */
    void (*walk)(struct pmu_cpu *cpu, const struct pmu_paging *paging, uint64_t va, unsigned access,
                 struct pmu_walk *walk);
    /*
     * Optional: sees each access that may touch a guarded page just before it is made, and may
     * raise an exception. Without it, the instruction runs again with pmu_cpu.checking set.
     */
    void (*watch)(struct pmu_cpu *cpu, uint64_t va, unsigned kind, const struct pmu_memory_op *op);
    /* Optional: whether the page that a walk found in RAM is kept out of the caches. */
    bool (*is_uncached)(struct pmu_cpu *cpu, const struct pmu_walk *walk);
    /*
     * Optional: true if the page takes only aligned loads and stores, so that each must come here.
     * `op` is null for any other use. If its access is not aligned, this raises the exception.
     */
    bool (*check_device)(struct pmu_cpu *cpu, const struct pmu_walk *walk,
                         const struct pmu_memory_op *op);
    /* These raise the exception, by pmu_cpu_raise(). */
    void (*page_fault)(struct pmu_cpu *cpu, unsigned access, const struct pmu_walk *walk,
                       uintptr_t host_pc);
    void (*misaligned)(struct pmu_cpu *cpu, uint64_t va, uintptr_t host_pc);

    /* As the functions of cpu/cpu.h. */
    uint64_t (*get)(struct pmu_cpu *cpu, unsigned reg);
    void (*set)(struct pmu_cpu *cpu, unsigned reg, uint64_t value);
    void (*vectors)(void *cpu, uint8_t bytes[256]); /* optional: for pmu_host, as is the next */
    bool (*system_register)(void *cpu, uint32_t address, uint64_t *value, bool write);
    const char *const *register_names; /* PMU_REG_LIMIT of them, with nulls in the gaps */
    void (*set_paging)(struct pmu_cpu *cpu, const struct pmu_paging *paging);
    void (*enter)(struct pmu_cpu *cpu, bool user);
    void (*resume_thread)(struct pmu_cpu *cpu); /* optional */
    void (*disassemble)(struct pmu_cpu *cpu, uint64_t va, const uint8_t *bytes, size_t count,
                        char *text, size_t size);

    /*
     * Code for check.c, which runs it from address 0 with no paging. It must store to
     * PMU_CHECK_ADDRESS, load from there, and then raise an exception at the address `check_end`.
     */
    const uint8_t *check_code;
    size_t check_size, check_end;
};

enum { PMU_CHECK_ADDRESS = 0x100, PMU_REG_LIMIT = PMU_REG_ARCH + 16 };

extern const struct pmu_arch_ops pmu_x86_ops, pmu_arm64_ops, pmu_sparc64_ops, pmu_ppc_ops;

#endif
