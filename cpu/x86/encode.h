/* The guest's own instructions, and moves of vector registers, as the host runs them in a stub. */
#ifndef CPU_X86_ENCODE_H
#define CPU_X86_ENCODE_H

#include "cpu/x86/classify.h"
#include "model/pipeline/jit/assembler.h"

/* The host's register that stands for an operand in a general register. */
enum host_reg pmu_x86_host_register(const ZydisDecodedOperand *operand);
void pmu_x86_encode(struct host_code *code, const struct x86_insn *x86);

/* Bits. With none, a move loads 128 bits as SSE does. */
enum x86_move { X86_MOVE_STORES = 1, X86_MOVE_VEX = 2, X86_MOVE_256 = 4 };

void pmu_x86_encode_move(struct host_code *code, enum x86_move move, unsigned reg,
                         struct host_operand place);

#endif
