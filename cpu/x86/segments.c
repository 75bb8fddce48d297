/*
 * Checks the limits and rights of segments, as the engine does not. Outside 64-bit mode, unless all
 * segments are flat, the CPU runs one instruction at a time and checks each first. Intel SDM 3A,
 * 5.3 and 5.4.
 */
#include "cpu/x86/classify.h"

/* Bits of a descriptor's type. OPEN means writable for data, and readable for code. */
enum { OPEN = 1 << 9, GROWS_DOWN = 1 << 10, CODE = 1 << 11 };

static bool allows(const struct x86_segment *segment, uint64_t first, uint64_t last, bool write)
{
    bool code = segment->flags & CODE, open = segment->flags & OPEN;

    if (!(segment->flags & X86_SEGMENT_PRESENT) || (write ? code || !open : code && !open))
        return false;
    if (!code && segment->flags & GROWS_DOWN)
        return first > segment->limit &&
               last <= PMU_MASK(segment->flags & X86_SEGMENT_BIG ? 32 : 16);
    return last <= segment->limit || segment->limit == UINT32_MAX;
}

/* FS and GS are often null. That counts as flat here, since the decoder refuses their use. */
static bool all_are_flat(const struct x86_env *env)
{
    for (int reg = PMU_X86_ES; reg <= PMU_X86_GS; reg++) {
        const struct x86_segment *segment = &env->segments[reg];

        if (!allows(segment, 0, UINT32_MAX, reg != PMU_X86_CS) &&
            (reg < PMU_X86_FS || segment->flags & X86_SEGMENT_PRESENT))
            return false;
    }
    return true;
}

static void check_operand(struct pmu_cpu *cpu, const struct x86_insn *x86,
                          const ZydisDecodedOperand *operand)
{
    unsigned reg = operand->mem.segment - ZYDIS_REGISTER_ES, size = operand->size / 8;
    bool write = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    struct pmu_address address = pmu_x86_address_of(x86, operand, 0);

    address.segment = PMU_NO_FIELD;
    if (write && pmu_x86_is_on_stack(operand))
        address.displacement -= size;

    uint64_t offset = pmu_cpu_address(cpu, &address);
    if (!allows(&x86_env(cpu)->segments[reg], offset, offset + size - 1, write))
        pmu_x86_fault(cpu, reg == PMU_X86_SS ? X86_STACK_FAULT : X86_PROTECTION, 0);
}

static bool makes_accesses(struct pmu_cpu *cpu, const struct x86_insn *x86)
{
    const ZydisDecodedInstruction *insn = &x86->insn;

    if (pmu_x86_is_repeated(x86))
        return x86_env(cpu)->rcx & PMU_MASK(insn->address_width);
    return insn->mnemonic != ZYDIS_MNEMONIC_NOP && insn->meta.category != ZYDIS_CATEGORY_PREFETCH;
}

void pmu_x86_check_segments(struct pmu_cpu *cpu)
{
    struct x86_env *env = x86_env(cpu);
    struct x86_insn x86;

    if (!x86_has_segments(env) || all_are_flat(env))
        return;
    cpu->checking = true;

    bool parsed = pmu_x86_parse_at(cpu, cpu->ops->key(cpu).pc, &x86);
    if (env->rip + (parsed ? x86.insn.length - 1 : 0) > env->cs.limit)
        pmu_x86_fault(cpu, X86_PROTECTION, 0);
    for (unsigned i = 0; parsed && i < x86.insn.operand_count && makes_accesses(cpu, &x86); i++)
        if (x86.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            x86.operands[i].mem.type == ZYDIS_MEMOP_TYPE_MEM)
            check_operand(cpu, &x86, &x86.operands[i]);
}
