/* Encodes the few x86-64 instructions that our generated code uses. Intel SDM 2, chapter 2. */
#ifndef BASE_ASSEMBLER_H
#define BASE_ASSEMBLER_H

#include <stdbool.h>
#include <string.h>

#include "base/bits.h"

enum host_reg { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };

enum { HOST_REGS = 16, NO_INDEX = RSP };

/* Operands have 32 bits, unless one of these is added to the operation. */
enum { WIDE = 1 << 16, BYTE = 1 << 17 };

/* Between a register and an operand. Only STORE, ADD_TO and OR_BYTE_TO write to the operand. */
enum {
    ADD_TO = 0x01,
    ADD = 0x03,
    OR_BYTE_TO = 0x08,
    SUB_WITH_BORROW = 0x1b,
    AND = 0x23,
    SUB = 0x2b,
    XOR = 0x33,
    CMP_TO = 0x39, /* the operand with the register */
    CMP = 0x3b,
    STORE = 0x89,
    LOAD = 0x8b,
    LEA = 0x8d,
    MULTIPLY = 0x0faf,
    LOAD_BYTE = 0x0fb6,
    LOAD_WORD = 0x0fb7,
    PREFETCH = 0x0f18, /* with register 0 */
    LOAD_IF = 0x0f40,  /* plus a condition */
};

/* Between an operand and a constant. */
enum { ADD_N = 0, ADD_WITH_CARRY_N = 2, AND_N = 4, SUB_N = 5, XOR_N = 6, CMP_N = 7 };

enum host_condition {
    BELOW = 0x2,
    NOT_BELOW = 0x3,
    EQUAL = 0x4,
    NOT_EQUAL = 0x5,
    ABOVE = 0x7,
    LESS = 0xc,
    NOT_LESS = 0xd,
    NOT_GREATER = 0xe,
};

enum { CALL = 0xe8, JUMP = 0xe9, JUMP_IF = 0x0f80, CALL_AT = 2, JUMP_AT = 4 };
enum { PUSH = 0x50, POP = 0x58, RETURN = 0xc3 };

struct host_code {
    uint8_t *next;
};

struct host_operand {
    bool in_memory;
    uint8_t base, index, shift;
    int32_t offset;
};

static inline struct host_operand in(enum host_reg reg)
{
    return (struct host_operand){.base = reg, .index = NO_INDEX};
}

static inline struct host_operand at(enum host_reg base, int32_t offset)
{
    return (struct host_operand){true, base, NO_INDEX, 0, offset};
}

static inline struct host_operand plus(struct host_operand operand, size_t bytes)
{
    operand.offset += (int32_t)bytes;
    return operand;
}

static inline struct host_operand indexed(struct host_operand array, enum host_reg index,
                                          unsigned element_bytes)
{
    array.index = index;
    array.shift = __builtin_ctz(element_bytes);
    return array;
}

PMU_INLINE void emit_bytes(struct host_code *code, uint64_t value, size_t size)
{
    memcpy(code->next, &value, size);
    code->next += size;
}

PMU_INLINE void emit_opcode(struct host_code *code, unsigned op, unsigned high_bits)
{
    enum { REX = 0x40, REX_WIDE = 8, ESCAPE = 0x0f };

    if (op & WIDE || high_bits)
        emit_bytes(code, REX | (op & WIDE ? REX_WIDE : 0) | high_bits, 1);
    if (op & ESCAPE << 8)
        emit_bytes(code, ESCAPE, 1);
    emit_bytes(code, op, 1);
}

PMU_INLINE void emit(struct host_code *code, unsigned op, unsigned reg, struct host_operand operand)
{
    enum { NO_OFFSET, SHORT_OFFSET, LONG_OFFSET, REGISTER };
    bool has_index = operand.in_memory && (operand.index != NO_INDEX || operand.base % 8 == RSP);
    unsigned mode = !operand.in_memory                           ? REGISTER
                    : !operand.offset && operand.base % 8 != RBP ? NO_OFFSET
                    : operand.offset == (int8_t)operand.offset   ? SHORT_OFFSET
                                                                 : LONG_OFFSET;

    emit_opcode(code, op, reg / 8 << 2 | operand.index / 8 << 1 | operand.base / 8);
    emit_bytes(code, mode << 6 | reg % 8 << 3 | (has_index ? RSP : operand.base % 8), 1);
    if (has_index)
        emit_bytes(code, operand.shift << 6 | operand.index % 8 << 3 | operand.base % 8, 1);
    if (mode == SHORT_OFFSET)
        emit_bytes(code, operand.offset, 1);
    else if (mode == LONG_OFFSET)
        emit_bytes(code, operand.offset, 4);
}

PMU_INLINE void emit_n(struct host_code *code, unsigned op, struct host_operand operand, int32_t n)
{
    enum { ON_BYTE = 0x80, WITH_LONG = 0x81, WITH_SHORT = 0x83 };
    unsigned form = op & BYTE ? ON_BYTE : n == (int8_t)n ? WITH_SHORT : WITH_LONG;

    emit(code, form | (op & WIDE), op % 8, operand);
    if (form == WITH_LONG)
        emit_bytes(code, n, 4);
    else
        emit_bytes(code, n, 1);
}

PMU_INLINE void emit_store_byte(struct host_code *code, struct host_operand operand, uint8_t value)
{
    enum { STORE_BYTE = 0xc6 };

    emit(code, STORE_BYTE, 0, operand);
    emit_bytes(code, value, 1);
}

PMU_INLINE void emit_test_byte(struct host_code *code, struct host_operand operand, uint8_t bits)
{
    enum { TEST_BYTE = 0xf6 };

    emit(code, TEST_BYTE, 0, operand);
    emit_bytes(code, bits, 1);
}

PMU_INLINE void emit_shift_right(struct host_code *code, enum host_reg reg, unsigned bits)
{
    enum { SHIFT = 0xc1, RIGHT = 5 };

    emit(code, SHIFT, RIGHT, in(reg));
    emit_bytes(code, bits, 1);
}

/* Moves the upper 32 bits of a register down. */
static inline void emit_high_half(struct host_code *code, enum host_reg reg)
{
    enum { SHIFT = 0xc1, RIGHT = 5, HALF = 32 };

    emit(code, SHIFT | WIDE, RIGHT, in(reg));
    emit_bytes(code, HALF, 1);
}

/* Leaves the flags alone. */
PMU_INLINE void emit_constant(struct host_code *code, enum host_reg reg, uint64_t value)
{
    enum { MOVE = 0xb8 };

    emit_opcode(code, (MOVE + reg % 8) | (value >> 32 ? WIDE : 0), reg / 8);
    if (value >> 32)
        emit_bytes(code, value, 8);
    else
        emit_bytes(code, value, 4);
}

/* PUSH or POP. */
static inline void emit_stack(struct host_code *code, unsigned op, enum host_reg reg)
{
    emit_opcode(code, op + reg % 8, reg / 8);
}

/* CALL_AT or JUMP_AT: to the address that the operand holds. */
PMU_INLINE void emit_indirect(struct host_code *code, unsigned op, struct host_operand operand)
{
    enum { INDIRECT = 0xff };

    emit(code, INDIRECT, op, operand);
}

/* Points the branch that ends at `end` to `target`. */
static inline void aim(uint8_t *end, const uint8_t *target)
{
    int32_t distance = (int32_t)(target - end);

    memcpy(end - sizeof distance, &distance, sizeof distance);
}

/* CALL, JUMP, or JUMP_IF plus a condition. Returns its end, for aim(). */
PMU_INLINE uint8_t *emit_branch(struct host_code *code, unsigned op, const uint8_t *target)
{
    emit_opcode(code, op, 0);
    code->next += sizeof(int32_t);
    aim(code->next, target);
    return code->next;
}

#endif
