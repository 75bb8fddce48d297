/* Raises x86 faults. Where the details depend on the instruction, that is decoded again. */
#include "cpu/x86/classify.h"

void pmu_x86_fault(struct pmu_cpu *cpu, enum x86_vector vector, uintptr_t host_pc)
{
    x86_env(cpu)->error_code = 0;
    pmu_cpu_raise(cpu, (int)vector, host_pc);
}

void pmu_x86_misaligned(struct pmu_cpu *cpu, uint64_t va, uintptr_t host_pc)
{
    (void)va;
    pmu_x86_fault(cpu, X86_ALIGNMENT_CHECK, host_pc);
}

bool pmu_x86_parse_at(struct pmu_cpu *cpu, uint64_t pc, struct x86_insn *x86)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = pmu_cpu_copy(cpu, pc, bytes, sizeof bytes, false);

    return ZYAN_SUCCESS(pmu_x86_parse(x86_env(cpu)->mode, bytes, size, x86));
}

/* The operand of the running instruction to which a faulting access belongs, or null. */
static const ZydisDecodedOperand *find_operand(struct pmu_cpu *cpu, uint64_t va, uintptr_t host_pc,
                                               struct x86_insn *x86)
{
    const ZydisDecodedOperand *nearest = NULL;
    uint64_t least = UINT64_MAX;

    if (!pmu_cpu_restore(cpu, host_pc) || !pmu_x86_parse_at(cpu, cpu->ops->key(cpu).pc, x86))
        return NULL;
    for (unsigned i = 0; i < x86->insn.operand_count; i++) {
        const ZydisDecodedOperand *operand = &x86->operands[i];

        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;

        struct pmu_address address =
            pmu_x86_address_of(x86, operand, x86_env(cpu)->rip + x86->insn.length);
        uint64_t offset = va - pmu_cpu_address(cpu, &address), distance = pmu_min(offset, -offset);
        if (distance < least) {
            nearest = operand;
            least = distance;
        }
    }
    return nearest;
}

void pmu_x86_page_fault(struct pmu_cpu *cpu, unsigned access, const struct pmu_walk *walk,
                        uintptr_t host_pc)
{
    enum { ERROR_WRITE = 1 << 1 };
    struct x86_env *env = x86_env(cpu);
    struct x86_insn x86;
    bool plain_write = access & PMU_PAGE_WRITE && walk->stop != PMU_WALK_OUT_OF_RANGE;
    const ZydisDecodedOperand *operand =
        plain_write ? NULL : find_operand(cpu, walk->va, host_pc, &x86);

    if (walk->stop == PMU_WALK_OUT_OF_RANGE)
        pmu_x86_fault(cpu,
                      operand && operand->mem.segment == ZYDIS_REGISTER_SS ? X86_STACK_FAULT
                                                                           : X86_PROTECTION,
                      host_pc);

    /* In a read-modify-write the engine faults on the load, but a processor reports a write. */
    bool modifies = operand && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    env->cr[2] = walk->va;
    env->error_code = (int32_t)(walk->fault_code | (modifies ? ERROR_WRITE : 0));
    x86_extra(cpu)->pending.access = modifies ? (access & ~PMU_PAGE_READ) | PMU_PAGE_WRITE : access;
    pmu_cpu_raise(cpu, X86_PAGE_FAULT, host_pc);
}

/* A near branch to an address outside CS must fault at the branch, so the branch is undone. */
void pmu_x86_check_target(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);
    bool allowed =
        x86_has_segments(env) ? env->rip <= env->cs.limit : pmu_x86_is_canonical(env, env->rip);

    if (PMU_LIKELY(allowed))
        return;

    uint64_t pc = code->key.pc + code->bytes - code->lengths[code->count - 1];
    struct x86_insn x86;

    if (!pmu_x86_parse_at(cpu, pc, &x86) || (x86.insn.meta.branch_type != ZYDIS_BRANCH_TYPE_NEAR &&
                                             x86.insn.meta.branch_type != ZYDIS_BRANCH_TYPE_SHORT))
        return;
    if (x86.insn.mnemonic == ZYDIS_MNEMONIC_CALL)
        env->rsp += x86.insn.operand_width / 8;
    if (x86.insn.mnemonic == ZYDIS_MNEMONIC_RET)
        env->rsp -= x86.insn.operand_width / 8 + x86.insn.raw.imm[0].value.u;
    env->rip = pc - code->key.base;
    pmu_x86_fault(cpu, X86_PROTECTION, 0);
}
