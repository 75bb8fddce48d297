/* What an architecture supplies to the run loop, and what it may ask of it. */
#ifndef CPU_ARCH_H
#define CPU_ARCH_H

#include "cpu/cpu.h"

struct pmu_code;
struct pmu_seam;
struct pmu_seam_arch;

/* All that a translation depends on, apart from the code. */
struct pmu_key {
    uint64_t pc;
    uint64_t base;  /* the engine's cs_base */
    uint32_t flags; /* the engine's translation flags */
    uint8_t mmu_index;
    bool user;
    uint16_t extensions; /* the optional instructions, which all CPUs of an engine share */
};

/* Among the extensions, after pmu_cpu_run_as_recording_1(). */
enum { PMU_AS_RECORDING_1 = 1 << 15 };

/* A field from PMU_WINDOW_FIELDS on is in SPARC's current window, and only for generated code. */
enum { PMU_NO_FIELD = -1, PMU_WINDOW_FIELDS = 0x4000 };

/* An effective address. Registers are named by their offsets in the engine's CPU state. */
struct pmu_address {
    int16_t base, index, segment; /* or PMU_NO_FIELD */
    uint8_t shift;                /* of the index */
    uint8_t bits;                 /* kept of the sum, before the segment is added */
    int64_t displacement;
};

/* Host code of our own, which a block calls in place of the engine's version of an instruction. */
struct pmu_stub {
    const void
        *entry;     /* it takes the address of the access; with several, their place in the log */
    int16_t result; /* the register that gets what it returns, or PMU_NO_FIELD */
    bool reads_flags, writes_flags;
};

struct pmu_decoded {
    struct pmu_insn insn;
    bool last;     /* the block ends with it; set for every branch */
    bool leaves;   /* it may change the key or let an interrupt in, so the run loop comes next */
    bool skipped;  /* the engine need not see it: it changes nothing but the PC */
    bool fragile;  /* the engine spoils its lazy flags if an access faults */
    bool computed; /* the engine does not show its one access, so `address` stands in */
    uint8_t alignment_bits; /* that its access must have, and that the engine does not check */
    struct pmu_address address;
    uint32_t replacement; /* if not 0, the word that the engine translates in its place */
    bool holds_traps;     /* no debug trap comes between it and the next instruction */
    bool stubbed;         /* it needs a stub, which is made just before the translation */
    struct pmu_stub stub;

    /* For the engine's x86 target, which misreads some encodings and overwrites too much. */
    uint8_t
        respelt[15]; /* unless it starts with 0, an encoding of the same length that it does read */
    uint16_t kept_if[2]; /* by ZF afterwards: the general registers that keep their values */
    bool short_frame;    /* a 16-bit ENTER, which keeps the rest of RBP */
    bool stores_cc_op; /* the engine looks for the kind of its flags in `env` before it is there */

    /* Not 0: the architecture carries it out in C, and the rest is its own. */
    uint8_t operation;
    uint8_t size, operands[4];
    uint64_t immediate;
};

struct pmu_arch_ops {
    const struct pmu_seam_arch *seam;
    size_t own_size; /* of pmu_cpu.own, which holds no pointers */

    /* Puts a new CPU in its starting state. */
    void (*reset)(struct pmu_cpu *cpu);
    struct pmu_key (*key)(struct pmu_cpu *cpu);
    /* Goes back to the start of a block that did not run. */
    void (*rewind)(struct pmu_cpu *cpu, const struct pmu_key *key);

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
    void (*page_fault)(struct pmu_cpu *cpu, uint64_t va, unsigned access,
                       const struct pmu_walk *walk, uintptr_t host_pc);
    void (*misaligned)(struct pmu_cpu *cpu, uint64_t va, uintptr_t host_pc);

    /* As the functions of cpu/cpu.h. */
    uint64_t (*get)(struct pmu_cpu *cpu, unsigned reg);
    void (*set)(struct pmu_cpu *cpu, unsigned reg, uint64_t value);
    const char *(*register_name)(unsigned reg);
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

enum { PMU_CHECK_ADDRESS = 0x100 };

extern const struct pmu_arch_ops pmu_x86_ops, pmu_arm64_ops, pmu_sparc64_ops, pmu_ppc_ops;

#endif
