/*
 * The x87 and vector registers. The engine never sees them: an instruction that uses them becomes
 * a stub, which runs the same instruction on the host or calls a routine in C.
 */
#ifndef CPU_X86_FPU_H
#define CPU_X86_FPU_H

#include "cpu/engine.h"

union x86_vector_register {
    uint8_t bytes[32];
    uint32_t singles[8];
    uint64_t quads[4];
};

enum {
    X87_INVALID = 1 << 0,
    X87_DENORMAL = 1 << 1,
    X87_ZERO_DIVIDE = 1 << 2,
    X87_EXCEPTIONS = 0x3f,      /* flags in the status word, and masks in the control word */
    X87_PENDING = 0x8080,       /* ES, and B, which copies it */
    X87_ROUNDED_UP = 1 << 9,    /* C1 */
    X87_OUT_OF_RANGE = 1 << 10, /* C2 */
    X87_TOP_SHIFT = 11,
    X87_CONTROL_AT_INIT = 0x37f,
    X87_REGISTER_BYTES = 10,
    X86_VECTOR_ALIGNMENT = 4, /* log2 of the least alignment that any instruction demands */
    X86_MXCSR_FLAGS = 0x3f,
    X86_MXCSR_MASKS = 0x1f80,
    X86_MXCSR_BITS = 0xffff,
};

/* x87 instructions, by their second bytes. */
enum x87_function {
    F2XM1 = 0xf0,
    FYL2X,
    FPTAN,
    FPATAN,
    FPREM1 = 0xf5,
    FPREM = 0xf8,
    FYL2XP1,
    FSINCOS = 0xfb,
    FSIN = 0xfe,
    FCOS,
};

/* As FNSAVE stores it. The pointers would be the host's, so struct x86_fpu has the real ones. */
struct x87_image {
    uint16_t control, unused_1, status, unused_2, tags, unused_3;
    uint32_t unused_pointers[4];
    uint8_t stack[8][X87_REGISTER_BYTES];
};

struct x86_fpu {
    union x86_vector_register ymm[16];
    union x86_vector_register staged; /* an operand that a stub cannot reach in place */
    uint64_t address;                 /* of the running stub's operand, where it needs that later */

    struct x87_image x87;
    uint64_t instruction, operand; /* FIP and FDP */
    uint16_t opcode;               /* FOP */
    uint32_t mxcsr;

    /*
     * While generated code runs, the host's MXCSR is the guest's. So is the host's x87, from the
     * first instruction that needs it.
     */
    bool has_mxcsr, has_x87;
};

/* What a routine knows of its instruction. The stub holds it as a constant. */
struct x86_call {
    uint64_t va;             /* of the access; for a gather, its place in the log */
    struct pmu_memory_op op; /* and how to make it */
    uint64_t pc;
    struct pmu_address address;
    void (*routine)(struct pmu_cpu *cpu, const struct x86_call *call);
    uint8_t operands[3]; /* register numbers, or X86_IN_MEMORY; a gather has its index second */
    uint8_t immediates[2];
    uint8_t size, element; /* in bytes: the largest vector, and what the mask or index steps by */
    uint8_t opcode, modrm;
    bool has_immediates, vex, wide, code64; /* `wide` is REX.W */
};

typedef void x86_routine(struct pmu_cpu *cpu, const struct x86_call *call);

/* fpu.c */

void pmu_x86_borrow_fpu(struct pmu_cpu *cpu);
void pmu_x86_return_fpu(struct pmu_cpu *cpu);
/* These move the x87 state into the host's registers and out, unless it is there already. */
void pmu_x86_load_x87(struct x86_fpu *fpu);
void pmu_x86_save_x87(struct x86_fpu *fpu);

/* slow.c. `host_pc` is the place in the block that the stub returns to. */

/* Packs an access into a constant for a stub to pass. */
uint32_t pmu_x86_pack(const struct pmu_memory_op *op);
/* For an operand that misses the software TLB or spans two pages. They return x86_fpu.staged. */
void *pmu_x86_stage_load(uint64_t va, uint32_t packed, uintptr_t host_pc);
void *pmu_x86_stage_store(uint64_t va, uint32_t packed, uintptr_t host_pc);
void pmu_x86_finish_store(uint32_t packed);
void pmu_x86_call_routine(uint64_t va, const struct x86_call *constant, uintptr_t host_pc);
/* A stub jumps here rather than calls, so that the return address is the place in the block. */
void pmu_x86_raise_math_fault(void);

/* xsave.c */

x86_routine pmu_x86_fxsave, pmu_x86_fxrstor, pmu_x86_xsave, pmu_x86_xsavec, pmu_x86_xrstor,
    pmu_x86_xsaves, pmu_x86_xrstors, pmu_x86_ldmxcsr;
/* The size of an image with these PMU_X86_STATE_ parts. */
size_t pmu_x86_xsave_size(unsigned parts);
/* XINUSE: the PMU_X86_STATE_ bits of the registers that differ from their initial values. */
unsigned pmu_x86_state_in_use(struct pmu_cpu *cpu);

/* x87.c */

x86_routine pmu_x86_fninit, pmu_x86_fnsave, pmu_x86_frstor;
void pmu_x86_reset_x87(struct x86_fpu *fpu);
/* Sets the control and status words as loading them from memory would. */
void pmu_x86_set_x87_words(struct x86_fpu *fpu, uint16_t control, uint16_t status);

/* transcendental.c */
x86_routine pmu_x86_transcendental;

/* vector.c */
x86_routine pmu_x86_gather, pmu_x86_masked_move, pmu_x86_masked_bytes, pmu_x86_estimate,
    pmu_x86_extract_field, pmu_x86_insert_field, pmu_x86_store_scalar, pmu_x86_touch;

#endif
