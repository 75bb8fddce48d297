/* What kind of instruction this is: to the model, and to an engine that needs help with some. */
#ifndef CPU_X86_CLASSIFY_H
#define CPU_X86_CLASSIFY_H

#include <Zydis/Zydis.h>

#include "cpu/x86/internal.h"

struct x86_insn {
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* `decoded` comes with its accesses. */
void pmu_x86_classify(const struct x86_insn *x86, struct pmu_decoded *decoded);

/* XOR of a register with itself and the like, which the real parts know not to wait for. */
bool pmu_x86_is_zeroing(const struct x86_insn *x86);

static inline bool pmu_x86_is_repeated(const struct x86_insn *x86)
{
    return x86->insn.attributes &
           (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

#endif
