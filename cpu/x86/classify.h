/* For the x86 files that work on an instruction as Zydis, the decoding library, describes it. */
#ifndef CPU_X86_CLASSIFY_H
#define CPU_X86_CLASSIFY_H

#include <Zydis/Zydis.h>

#include "cpu/x86/internal.h"

struct x86_insn {
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* decode.c */

ZyanStatus pmu_x86_parse(uint32_t mode, const uint8_t *bytes, size_t size, struct x86_insn *x86);
/* A general register's encoding, or -1. */
int pmu_x86_general_number(ZydisRegister reg);
/* The number of an operand's register or of a gather's index register, or X86_IN_MEMORY. */
uint8_t pmu_x86_operand_number(const ZydisDecodedOperand *operand);
struct pmu_address pmu_x86_address_of(const struct x86_insn *x86,
                                      const ZydisDecodedOperand *operand, uint64_t next_rip);

/* faults.c: decodes the instruction at `pc`. False if it is invalid, or not mapped. */
bool pmu_x86_parse_at(struct pmu_cpu *cpu, uint64_t pc, struct x86_insn *x86);

/* classify.c */

/* Fills in the rest of `decoded`, whose accesses are already listed. */
void pmu_x86_classify(const struct x86_insn *x86, const struct pmu_key *key,
                      struct pmu_decoded *decoded);
/* XOR of a register with itself and the like, which the real parts know not to wait for. */
bool pmu_x86_is_zeroing(const struct x86_insn *x86);

/* Whether it shares one micro-op with a conditional jump right after it. */
bool pmu_x86_can_fuse(const struct x86_insn *x86);

/* signals.c: the class of instruction to count it in, or 0. */
uint8_t pmu_x86_signal(const struct x86_insn *x86);

/* extensions.c: the operation that stands in for an instruction that may not run, or none. */
enum x86_operation pmu_x86_refusal(const struct x86_insn *x86, const struct pmu_key *key,
                                   bool stubbed);

/* calls.c */

enum x86_x87_use {
    X86_X87_USED = 1,     /* it works on the x87's state, of which the MMX registers are a part */
    X86_X87_WAITS = 2,    /* it first takes any pending exception */
    X86_X87_RECORDED = 4, /* it becomes the last instruction, to which the x87's pointers refer */
};

unsigned pmu_x86_x87_use(const struct x86_insn *x86);
/* Whether it uses the XMM or YMM registers, or MXCSR. */
bool pmu_x86_is_simd(const struct x86_insn *x86);
bool pmu_x86_needs_stub(const struct x86_insn *x86);
/* How many elements a gather has. */
unsigned pmu_x86_gathered(const struct x86_insn *x86);
/* Fills in `call`. Its routine is null if the host runs the instruction itself. */
void pmu_x86_describe_call(const struct x86_insn *x86, const struct pmu_key *key, uint64_t pc,
                           const struct pmu_decoded *decoded, struct x86_call *call);

/* recording_1.c: picks the routine that repeats what the release that wrote version 1 did. */
void pmu_x86_call_as_recording_1(const struct x86_insn *x86, struct x86_call *call);

/* workarounds.c: for an instruction that the engine translates. */
void pmu_x86_add_workarounds(const struct x86_insn *x86, const struct pmu_key *key,
                             const uint8_t *bytes, struct pmu_decoded *decoded);

static inline bool pmu_x86_is_vex(const struct x86_insn *x86)
{
    return x86->insn.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
}

static inline bool pmu_x86_is_repeated(const struct x86_insn *x86)
{
    return x86->insn.attributes &
           (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

static inline bool pmu_x86_is_x87(const struct x86_insn *x86)
{
    return x86->insn.meta.category == ZYDIS_CATEGORY_X87_ALU ||
           x86->insn.meta.category == ZYDIS_CATEGORY_FCMOV;
}

/* Whether a memory operand is the implied one of a push, a pop, a call or their kin. */
static inline bool pmu_x86_is_on_stack(const ZydisDecodedOperand *operand)
{
    int base = pmu_x86_general_number(operand->mem.base);

    return operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
           (base == PMU_X86_RSP || base == PMU_X86_RBP);
}

static inline bool pmu_x86_is_a(const ZydisDecodedOperand *operand, ZydisRegisterClass class)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetClass(operand->reg.value) == class;
}

static inline bool pmu_x86_is_vector(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operand->reg.value >= ZYDIS_REGISTER_XMM0 && operand->reg.value <= ZYDIS_REGISTER_YMM31;
}

#endif
