/* Encodes what a stub runs on the host: the guest's instruction, and moves of vector registers. */
#ifndef CPU_X86_ENCODE_H
#define CPU_X86_ENCODE_H

#include "base/assembler.h"
#include "cpu/x86/classify.h"

/* The host's register that stands for an operand in a general register. */
enum host_reg pmu_x86_host_register(const ZydisDecodedOperand *operand);
void pmu_x86_encode(struct host_code *code, const struct x86_insn *x86);

/* The `op` of pmu_x86_encode_vector() is the opcode byte after 0F, ORed with any of these. */
enum {
    X86_VECTOR_66 = 1 << 8,
    X86_VECTOR_0F3A = 1 << 9,
    X86_VECTOR_COMBINES = 1 << 10, /* its register is also a source */
    X86_VECTOR_VEX = 1 << 11,
    X86_VECTOR_256 = 1 << 12,
};
enum { X86_LOAD_VECTOR = 0x10, X86_STORE_VECTOR = 0x11, X86_XORPS = 0x57 | X86_VECTOR_COMBINES };

void pmu_x86_encode_vector(struct host_code *code, unsigned op, unsigned reg,
                           struct host_operand operand);

enum { X86_DOT_PRODUCT_REGISTER = 2 };

/*
 * Vendors differ on which of several NaNs DPPS and DPPD pass on. This adds in Intel's order on any
 * host, and leaves the result in that register. `form` has the bits for VEX and 256.
 */
void pmu_x86_encode_dot_product(struct host_code *code, const struct x86_insn *x86, unsigned form,
                                const struct host_operand sources[2]);

#endif
