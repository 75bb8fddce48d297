/* The operations that enter and leave the kernel: SYSCALL, SYSENTER, INT and their kin. */
#include "cpu/x86/internal.h"

void pmu_x86_syscall(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);
    uint64_t rflags = pmu_x86_rflags(env);
    uint64_t entry = env->mode & X86_MODE_CODE64 ? env->lstar : env->cstar;
    unsigned selector = pmu_bits(env->star, 32, 16);

    if (!(env->efer & X86_EFER_SCE) || !(env->efer & X86_EFER_LMA))
        pmu_x86_fault(cpu, X86_UNDEFINED, 0);
    pmu_x86_skip(cpu, code);
    env->rcx = env->rip;
    env->r11 = rflags;
    if (cpu->board.takes_syscalls) {
        pmu_cpu_leave(cpu, PMU_EXIT_SYSCALL);
        return;
    }
    pmu_x86_set_rflags(env, rflags & ~env->fmask);
    pmu_x86_set_flat(cpu, selector, selector + 8, 0, true);
    env->rip = entry;
    /* Whether SYSCALL and SYSRET single-step depends on TF after them, not before. */
    x86_extra(cpu)->stepping = env->rflags & X86_TF;
}

void pmu_x86_sysret(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);
    bool code64 = code->first->size == 8;
    unsigned selector = env->star >> 48;
    uint64_t target = env->rcx;

    if (!(env->efer & X86_EFER_SCE) || !(env->efer & X86_EFER_LMA))
        pmu_x86_fault(cpu, X86_UNDEFINED, 0);
    if (code64 && !pmu_x86_is_canonical(env, target))
        pmu_x86_fault(cpu, X86_PROTECTION, 0);
    pmu_x86_set_rflags(env, env->r11 & ~(X86_RF | X86_VM));
    pmu_x86_set_flat(cpu, selector + (code64 ? 16 : 0), selector + 8, 3, code64);
    env->rip = code64 ? target : (uint32_t)target;
    x86_extra(cpu)->stepping = env->rflags & X86_TF;
    cpu->checking |= x86_extra(cpu)->stepping;
}

static unsigned sysenter_selector(struct pmu_cpu *cpu)
{
    struct x86_env *env = x86_env(cpu);

    if (!(env->cr[0] & X86_CR0_PE) || !(env->sysenter_cs & 0xfffc))
        pmu_x86_fault(cpu, X86_PROTECTION, 0);
    return env->sysenter_cs & 0xfffc;
}

static void jump_with_stack(struct x86_env *env, uint64_t rip, uint64_t rsp)
{
    uint64_t mask = PMU_MASK(env->mode & X86_MODE_CODE64 ? 64 : 32);

    env->rip = rip & mask;
    env->rsp = rsp & mask;
}

void pmu_x86_sysenter(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);
    unsigned selector = sysenter_selector(cpu);

    (void)code;
    env->rflags &= ~(X86_VM | X86_IF);
    pmu_x86_set_flat(cpu, selector, selector + 8, 0, env->efer & X86_EFER_LMA);
    jump_with_stack(env, env->sysenter_eip, env->sysenter_esp);
}

void pmu_x86_sysexit(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);
    bool code64 = code->first->size == 8;
    unsigned selector = sysenter_selector(cpu) + (code64 ? 32 : 16);

    pmu_x86_set_flat(cpu, selector, selector + 8, 3, code64);
    jump_with_stack(env, env->rdx, env->rcx);
}

static bool enters_handler(const struct pmu_board *board, unsigned vector)
{
    return !board->takes_exceptions ||
           (board->has_handler && board->has_handler(board->context, vector));
}

void pmu_x86_software_interrupt(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    enum x86_operation operation = code->first->operation;
    struct x86_env *env = x86_env(cpu);
    unsigned vector = operation == X86_OP_INT1   ? X86_DEBUG
                      : operation == X86_OP_INTO ? X86_OVERFLOW
                                                 : code->first->immediate;

    if (operation == X86_OP_INTO && !(pmu_seam_x86_flags(env) & X86_OF)) {
        pmu_x86_skip(cpu, code);
    } else if (operation != X86_OP_INT || !enters_handler(&cpu->board, vector)) {
        pmu_x86_skip(cpu, code);
        pmu_x86_post(cpu, vector, PMU_FAULT_TRAP);
    } else {
        pmu_seam_x86_deliver(&cpu->engine->seam, vector, 0, code->bytes);
        x86_extra(cpu)->stepping = false;
    }
}
