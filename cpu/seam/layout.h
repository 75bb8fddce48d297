/* Layouts and numbers inside Unicorn 2.1.2 and 2.1.4 on an x86-64 host, for all targets. */
#ifndef CPU_SEAM_LAYOUT_H
#define CPU_SEAM_LAYOUT_H

#include <stdint.h>

/* CPUState. */
enum {
    UC_CPU_ENV = 0x128,            /* env_ptr: the way to the registers */
    UC_CPU_EXCEPTION = 0x81a0,     /* exception_index: why a helper left the generated code */
    UC_CPU_ENGINE = 0x81a8,        /* uc: only to check the layout */
    UC_FIRST_EXIT_INDEX = 0x10000, /* EXCP_INTERRUPT; from here on, not the guest's exceptions */
};

/* TCGContext. */
enum {
    UC_TCG_PROLOGUE = 0x90, /* enters generated code */
    UC_TCG_EPILOGUE = 0x98, /* leaves it, returning 0 */
    UC_TCG_BUFFER = 0xa0,
    UC_TCG_NEXT_CODE = 0xc0,
    UC_TCG_HIGH_WATER = 0xd0,
};

enum {
    UC_EPILOGUE_ZEROING = 2, /* the bytes of its XOR EAX, EAX. Past that, it returns RAX */
    UC_ENTRY_ROOM = 80,      /* what we keep free in front of the code of each block */
};

/*
 * Below `env` lie 16 bytes, then a uc_tlb_head per MMU index, then the victim TLB of the last
 * index. Only the slow path that we replace uses that victim TLB, so pmu_scratch takes its place.
 */
struct uc_tlb_head {
    uintptr_t mask;
    void *table;
};

enum { UC_BELOW_ENV = 16, UC_SCRATCH_BELOW_HEADS = 128, UC_FIRST_TLB_ENTRIES = 256 };

/* Below the heads lies a CPUTLBDesc per index. With 64-bit addresses it ends with its `iotlb`. */
enum { UC_TLB_DESCRIPTOR_BYTES = 696 };

/* TranslationBlock, after its two guest words. */
struct uc_block {
    uint32_t flags;
    uint16_t size, icount;
    uint32_t cflags, trace_state;
    uint8_t *code;
};

enum {
    UC_TB_UNCACHED = 0x10000, /* CF_NOCACHE: restoring the PC would also destroy the block */
    UC_TB_RESET_OFFSETS = 56, /* from `code`, with 64-bit physical addresses: jmp_reset_offset */
};

/* DisasContextBase, after its block and two guest words. */
struct uc_decoding {
    int jump, count, most;
    uint8_t single_step;
};

enum { UC_GOES_ON, UC_TOO_MANY };

/* TranslatorOps: how a target translates a block. Each takes the DisasContextBase and the CPU. */
struct uc_translator {
    void (*init)(void *, void *), (*start_block)(void *, void *), (*start_insn)(void *, void *);
    void *check_breakpoint;
    void (*translate_insn)(void *, void *), (*end_block)(void *, void *);
};

/* TCGOpcode. The engine's emitters for these are inline, so we cannot call them. */
enum {
    UC_OP_CALL = 2,
    UC_OP_MOVI_32 = 6,
    UC_OP_MOV = 63,
    UC_OP_MOVI = 64,
    UC_OP_MOVCOND = 66,
    UC_OP_LD32U = 71,
    UC_OP_LD = 73,
    UC_OP_ST = 77,
    UC_OP_ADD = 78,
    UC_OP_AND = 87,
    UC_OP_OR = 88,
    UC_OP_SHL = 90,
    UC_OP_WIDEN = 100,  /* extu_i32_i64 */
    UC_OP_NARROW = 101, /* extrl_i64_i32 */
    UC_OP_EXIT = 130,
    UC_OP_GOTO_POINTER = 132,
    UC_OP_GUEST_LOAD = 135,
};

/* TCGOp. A call's words are its result, its arguments, the function and its flags. */
struct uc_op {
    uint8_t opcode, argument_count : 4, result_count : 4;
    void *links[2];
    uintptr_t words[];
};

/* A call's flags: the function writes no guest register, and either reads none or finds them in
 * `env`. */
enum { UC_CALL_IGNORES_REGISTERS = 1, UC_CALL_ONLY_READS = 2 };

enum { UC_TYPE_I32, UC_TYPE_I64 };
enum { UC_IF_EQUAL = 8 };

/* MemOp. A helper's argument has it in the bits above the MMU index. */
enum {
    UC_MEMORY_SIZE = 3,
    UC_MEMORY_SIGNED = 4,
    UC_MEMORY_SWAPPED = 8,
    UC_MEMORY_ALIGN_SHIFT = 4,
    UC_MEMORY_ALIGN = 7 << UC_MEMORY_ALIGN_SHIFT,
    UC_MEMORY_INDEX_BITS = 4,
    /* A signed byte with an alignment rule means nothing to any target, so it marks our probes. */
    UC_MEMORY_PROBE = UC_MEMORY_SIGNED | UC_MEMORY_ALIGN,
};

#endif
