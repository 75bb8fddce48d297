/* x86 exceptions and interrupts: which is taken when, and whether the guest or machine gets it. */
#include "cpu/x86/internal.h"

enum { ERROR_IN_IDT = 1 << 1 };

static void post(struct pmu_cpu *cpu, unsigned vector, enum pmu_fault fault, uint32_t error_code,
                 bool nested)
{
    struct pmu_exit *pending = &x86_extra(cpu)->pending;
    bool paging = fault == PMU_FAULT_PAGE;

    *pending = (struct pmu_exit){
        .reason = PMU_EXIT_EXCEPTION,
        .fault = fault,
        .vector = vector,
        .error_code = error_code,
        .address = paging ? x86_env(cpu)->cr[2] : 0,
        .access = paging ? pending->access : 0,
    };
    /* An exception that arises while one is being delivered to the guest goes to the guest too. */
    if (cpu->board.takes_exceptions && !nested) {
        *cpu->exit = *pending;
        pending->vector = X86_NO_VECTOR;
        pmu_cpu_leave(cpu, PMU_EXIT_EXCEPTION);
    }
}

void pmu_x86_post(struct pmu_cpu *cpu, unsigned vector, enum pmu_fault fault)
{
    post(cpu, vector, fault, 0, false);
}

static enum pmu_fault fault_of(unsigned vector)
{
    switch (vector) {
    case X86_PAGE_FAULT:
        return PMU_FAULT_PAGE;
    case X86_UNDEFINED:
        return PMU_FAULT_ILLEGAL;
    case X86_DIVIDE:
    case X86_MATH_FAULT:
    case X86_SIMD_FAULT:
        return PMU_FAULT_ARITHMETIC;
    case X86_ALIGNMENT_CHECK:
        return PMU_FAULT_ALIGNMENT;
    case X86_DEBUG:
        return PMU_FAULT_TRAP;
    default:
        return PMU_FAULT_PROTECTION;
    }
}

static bool is_contributory(unsigned vector)
{
    return vector == X86_DIVIDE || (vector >= X86_BAD_TSS && vector <= X86_PROTECTION);
}

void pmu_x86_exception(struct pmu_cpu *cpu, int index)
{
    struct x86_extra *extra = x86_extra(cpu);
    uint32_t error_code = pmu_seam_x86_take_exception(cpu->env);
    unsigned vector = index == PMU_RAISED_NO_CODE ? X86_UNDEFINED : (unsigned)index;
    unsigned first = extra->delivering;

    /* In long mode the engine names a bad gate by its offset in the IDT, not by vector times 8. */
    if (is_contributory(vector) && error_code & ERROR_IN_IDT && x86_env(cpu)->efer & X86_EFER_LMA)
        error_code = error_code / 16 * 8 | ERROR_IN_IDT;

    /* Intel SDM 3A, table 6-5. */
    extra->delivering = X86_NO_VECTOR;
    if (first == X86_DOUBLE_FAULT)
        pmu_cpu_leave(cpu, PMU_EXIT_SHUTDOWN);
    else if ((is_contributory(first) && is_contributory(vector)) ||
             (first == X86_PAGE_FAULT && (is_contributory(vector) || vector == X86_PAGE_FAULT)))
        post(cpu, X86_DOUBLE_FAULT, PMU_FAULT_PROTECTION, 0, true);
    else
        post(cpu, vector, fault_of(vector), error_code, first != X86_NO_VECTOR);
}

void pmu_x86_deliver(struct pmu_cpu *cpu, const struct pmu_exit *exit)
{
    x86_extra(cpu)->pending = *exit;
}

static void log_handler_entry(struct pmu_cpu *cpu, enum pmu_branch_kind kind)
{
    struct pmu_marker *marker = pmu_cpu_marker(cpu, PMU_MARKER_INTERRUPT, 1);

    marker->address = cpu->ops->key(cpu).pc;
    marker->detail = kind;
}

static void take_exception(struct pmu_cpu *cpu)
{
    struct x86_extra *extra = x86_extra(cpu);
    struct pmu_exit exception = extra->pending;

    extra->pending.vector = X86_NO_VECTOR;
    extra->delivering = exception.vector;
    extra->traps_held = false;
    /* The instruction will run again, and must not meet its breakpoint twice. */
    if (exception.fault != PMU_FAULT_TRAP)
        x86_env(cpu)->rflags |= X86_RF;
    if (exception.vector == X86_DEBUG)
        pmu_core_debug_exception(pmu_cpu_core(cpu));
    pmu_cpu_arrive(cpu, PMU_MARKER_ARRIVE);
    pmu_seam_x86_deliver(&cpu->engine->seam, exception.vector, exception.error_code, 0);
    extra->delivering = X86_NO_VECTOR;
    cpu->state.halted = false;
    log_handler_entry(cpu, PMU_BRANCH_EXCEPTION);
}

static void take_interrupt(struct pmu_cpu *cpu, unsigned vector)
{
    cpu->state.halted = false;
    if (cpu->board.interrupt) {
        pmu_cpu_core(cpu);
        if (!cpu->board.interrupt(cpu->board.context, vector))
            return;
    }
    if (vector == X86_NMI)
        x86_env(cpu)->mode2 |= X86_MODE2_NMI_BLOCKED;
    pmu_cpu_arrive(cpu, PMU_MARKER_ARRIVE);
    pmu_seam_x86_interrupt(&cpu->engine->seam, vector);
    log_handler_entry(cpu, PMU_BRANCH_INTERRUPT);
}

static bool nmi_is_due(struct pmu_cpu *cpu)
{
    return cpu->state.nmi && !(x86_env(cpu)->mode2 & X86_MODE2_NMI_BLOCKED);
}

static bool interrupt_is_due(struct pmu_cpu *cpu)
{
    return cpu->state.interrupt && x86_env(cpu)->rflags & X86_IF;
}

bool pmu_x86_idle(struct pmu_cpu *cpu)
{
    return !nmi_is_due(cpu) && !interrupt_is_due(cpu) &&
           x86_extra(cpu)->pending.vector == X86_NO_VECTOR;
}

static void take_next(struct pmu_cpu *cpu)
{
    if (x86_extra(cpu)->pending.vector != X86_NO_VECTOR) {
        take_exception(cpu);
    } else if (nmi_is_due(cpu)) {
        cpu->state.nmi = false;
        take_interrupt(cpu, X86_NMI);
    } else {
        pmu_cpu_core(cpu);

        int vector = cpu->board.acknowledge
                         ? cpu->board.acknowledge(cpu->board.context, pmu_core_index(cpu->core))
                         : -1;
        if (vector >= 0)
            take_interrupt(cpu, vector);
        else
            cpu->state.interrupt = false;
    }
}

bool pmu_x86_before_resume(struct pmu_cpu *cpu)
{
    struct x86_env *env = x86_env(cpu);
    bool shadow = env->mode & X86_MODE_SHADOW;

    env->mode &= ~X86_MODE_SHADOW;
    if (!pmu_x86_idle(cpu)) {
        if (!shadow || x86_extra(cpu)->pending.vector != X86_NO_VECTOR) {
            take_next(cpu);
            return true;
        }
        cpu->checking = true; /* one more instruction, and then the interrupt */
    }
    if (cpu->state.halted) {
        pmu_cpu_leave(cpu, PMU_EXIT_HALTED);
        return true;
    }
    if (pmu_x86_debug_before(cpu))
        return true;
    pmu_x86_check_segments(cpu);
    return false;
}
