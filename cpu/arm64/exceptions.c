/* arm64's exceptions and interrupts: their syndromes, who gets them, entry to EL1, and ERET. */
#include "cpu/arm64/internal.h"
#include "cpu/risc/traps.h"

enum { CLASS_SHIFT = 26, ESR_IL = 1 << 25, ISS_CACHE = 1 << 8 };
enum { FROM_SP_EL0 = 0, FROM_SP_EL1 = 0x200, FROM_EL0 = 0x400, VECTORS_BYTES = 0x800 };

void pmu_arm64_raise(struct pmu_cpu *cpu, struct pmu_exit exception)
{
    pmu_risc(cpu)->raised = exception;
    pmu_cpu_raise(cpu, PMU_RISC_RAISED, 0);
}

void pmu_arm64_undefined(struct pmu_cpu *cpu)
{
    pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_ARM64_UNKNOWN);
}

void pmu_arm64_trap(struct pmu_cpu *cpu, uint32_t word)
{
    uint32_t iss = pmu_bits(word, 19, 2) << 20 | pmu_bits(word, 5, 3) << 17 |
                   pmu_bits(word, 16, 3) << 14 | pmu_bits(word, 12, 4) << 10 | word % 32 << 5 |
                   pmu_bits(word, 8, 4) << 1 | pmu_bits(word, 21, 1);

    pmu_arm64_raise(cpu, (struct pmu_exit){.fault = PMU_FAULT_ILLEGAL,
                                           .vector = PMU_ARM64_REGISTER_TRAP,
                                           .error_code = iss});
}

void pmu_arm64_page_fault(struct pmu_cpu *cpu, unsigned access, const struct pmu_walk *walk,
                          uintptr_t host_pc)
{
    struct pmu_walk failed = {.va = walk->va, .fault_code = walk->fault_code};

    /* With no code from the walk, it was the access itself that found no memory. */
    if (walk->stop == PMU_WALK_NO_MEMORY && !walk->fault_code)
        failed.fault_code = FSC_EXTERNAL;
    pmu_risc_page_fault(cpu, access, &failed, host_pc);
}

static uint64_t vector_of(struct pmu_cpu *cpu, unsigned kind)
{
    const uint64_t *held = arm64_held(cpu);
    unsigned group = !arm64_at_el1(cpu)             ? FROM_EL0
                     : held[ARM64_MODE] & PSTATE_SP ? FROM_SP_EL1
                                                    : FROM_SP_EL0;

    return pmu_arm64_untagged(cpu, (held[ARM64_VBAR] & -(uint64_t)VECTORS_BYTES) + group + kind);
}

static void enter_handler(struct pmu_cpu *cpu, uint64_t entry)
{
    uint64_t *held = arm64_held(cpu), pstate = pmu_arm64_pstate(cpu), sctlr = held[ARM64_SCTLR];

    held[ARM64_SPSR] = pstate;
    held[ARM64_ELR] = arm64_env(cpu)->pc;
    arm64_env(cpu)->pc = entry;
    pstate &= ~(PSTATE_SSBS | PSTATE_IL | PSTATE_SS | PSTATE_UAO);
    pmu_arm64_set_pstate(cpu, pstate | PSTATE_EL1 | PSTATE_SP | PSTATE_DAIF |
                                  (sctlr & SCTLR_SPAN ? 0 : PSTATE_PAN) |
                                  (pmu_bits(sctlr, SCTLR_DSSBS_BIT, 1) ? PSTATE_SSBS : 0));
    arm64_extra(cpu)->stepping = false;
}

/* Enters a handler in a step of its own, as no instruction is the cause. */
static void divert(struct pmu_cpu *cpu, const struct pmu_trap *trap, enum pmu_signal signal)
{
    pmu_traps_leave_code(cpu);
    if (signal)
        pmu_cpu_marker(cpu, PMU_MARKER_COUNT, 0)->detail = signal;
    enter_handler(cpu, trap->entry);
    pmu_traps_reach_handler(cpu, trap);
}

static void set_syndrome(struct pmu_cpu *cpu, unsigned class, uint32_t iss)
{
    arm64_held(cpu)[ARM64_ESR] = class << CLASS_SHIFT | ESR_IL | iss;
}

void pmu_arm64_call(struct pmu_cpu *cpu, uint16_t number)
{
    struct pmu_trap trap = {PMU_ARM64_SVC, .entry = vector_of(cpu, PMU_ARM64_SYNCHRONOUS)};

    if (cpu->board.takes_syscalls && !pmu_traps_route(cpu, &trap)) {
        pmu_arm64_clear_monitor(cpu);
        pmu_risc_system_call(cpu, PMU_ARM64_SVC);
        return;
    }
    /* It has been stepped, so a step exception is due when the handler returns. */
    if (arm64_extra(cpu)->stepping)
        arm64_held(cpu)[ARM64_MODE] &= ~PSTATE_SS;
    set_syndrome(cpu, PMU_ARM64_SVC, number);
    enter_handler(cpu, trap.entry);
}

void pmu_arm64_return(struct pmu_cpu *cpu)
{
    struct arm64_extra *extra = arm64_extra(cpu);
    uint64_t from = pmu_arm64_pstate(cpu), to = extra->held[ARM64_SPSR], mode = to & PSTATE_M;

    if (mode && (mode & ~PSTATE_SP) != PSTATE_EL1)
        to = (to & ~PSTATE_M) | (from & PSTATE_M) | PSTATE_IL;
    if (pmu_arm64_steps(cpu, from) || !pmu_arm64_steps(cpu, to))
        to &= ~PSTATE_SS;
    pmu_arm64_set_pstate(cpu, to);
    arm64_env(cpu)->pc = pmu_arm64_untagged(cpu, extra->held[ARM64_ELR]);
    pmu_arm64_clear_monitor(cpu);
    extra->event = true;
    extra->stepping = false;
    extra->step_syndrome = 0;
}

enum pmu_access_kind pmu_arm64_access_of(uint32_t word)
{
    struct pmu_insn insn;

    if (arm64_is_ivac(word))
        return PMU_ACCESS_STORE;
    pmu_arm64_decode(word, &insn);
    return insn.access_count ? insn.accesses[0].kind : PMU_ACCESS_LOAD;
}

/* The ISS of a data abort or watchpoint. The engine starts an exclusive store with a load. */
static uint32_t data_syndrome(uint32_t word, const struct pmu_exit *abort)
{
    uint32_t status = abort->fault == PMU_FAULT_ALIGNMENT ? FSC_ALIGNMENT : abort->error_code;
    bool writes = abort->access & PMU_PAGE_WRITE || pmu_arm64_access_of(word) == PMU_ACCESS_STORE;

    if (arm64_is_sys(word) && !arm64_is_zva(word))
        return status | ISS_CACHE | ISS_WRITE;
    return status | (writes ? ISS_WRITE : 0);
}

/* Gives its class to an exception that was raised without one. */
static struct pmu_exit classify(struct pmu_cpu *cpu, int index)
{
    struct pmu_exit found = pmu_risc(cpu)->raised;
    uint64_t pc = arm64_env(cpu)->pc;
    bool steps = index == PMU_RISC_RAISED && (found.vector & ~1) == PMU_ARM64_STEP;
    bool misaligned = index == PMU_RISC_RAISED && found.fault == PMU_FAULT_ALIGNMENT;

    /* It comes before an abort, except with no kernel: there a wild jump is a page fault. */
    if (pc % PMU_WORD_BYTES && (cpu->board.takes_exceptions ? misaligned : !steps))
        return (struct pmu_exit){
            .fault = PMU_FAULT_ALIGNMENT, .vector = PMU_ARM64_PC_ALIGNMENT, .address = pc};
    if (index == PMU_RAISED_NO_CODE)
        return (struct pmu_exit){.fault = PMU_FAULT_PROTECTION,
                                 .vector = PMU_ARM64_FETCH_ABORT + arm64_at_el1(cpu),
                                 .error_code = FSC_EXTERNAL,
                                 .address = pc};
    if (index == PMU_ARM64_TRANSLATED_CLASS + PMU_ARM64_FLOAT_TRAP)
        return (struct pmu_exit){
            .fault = PMU_FAULT_ILLEGAL, .vector = PMU_ARM64_FLOAT_TRAP, .error_code = ISS_ALWAYS};
    if (index != PMU_RISC_RAISED)
        return (struct pmu_exit){.fault = PMU_FAULT_ILLEGAL, .vector = PMU_ARM64_UNKNOWN};
    if (found.vector || (found.fault != PMU_FAULT_PAGE && found.fault != PMU_FAULT_ALIGNMENT))
        return found;

    found.vector = found.access & PMU_PAGE_EXECUTE ? PMU_ARM64_FETCH_ABORT : PMU_ARM64_DATA_ABORT;
    found.vector += arm64_at_el1(cpu);
    return found;
}

static bool is_about_data(unsigned class)
{
    return (class & ~1) == PMU_ARM64_DATA_ABORT || (class & ~1) == PMU_ARM64_WATCHPOINT;
}

static bool reports_address(unsigned class)
{
    return is_about_data(class) ||
           (class >= PMU_ARM64_FETCH_ABORT && class <= PMU_ARM64_PC_ALIGNMENT);
}

/* The events for aborts also count what would have been an abort on AArch32. */
static enum pmu_signal signal_of(unsigned class)
{
    if (class < PMU_ARM64_FETCH_ABORT)
        return PMU_SIG_NONE;
    return is_about_data(class) || class == PMU_ARM64_SP_ALIGNMENT ? PMU_SIG_DATA_ABORTS
                                                                   : PMU_SIG_FETCH_ABORTS;
}

void pmu_arm64_exception(struct pmu_cpu *cpu, int index)
{
    struct pmu_exit exception = classify(cpu, index);
    unsigned class = exception.vector;
    uint32_t word = is_about_data(class) ? pmu_risc_current_word(cpu) : 0;

    if (arm64_is_sys(word))
        exception.address = arm64_operand(cpu, word, 0);

    struct pmu_trap trap = {class, .entry = vector_of(cpu, PMU_ARM64_SYNCHRONOUS),
                            .address = exception.address};

    if (cpu->board.takes_exceptions && !pmu_traps_route(cpu, &trap)) {
        *cpu->exit = exception;
        pmu_cpu_leave(cpu, PMU_EXIT_EXCEPTION);
        return;
    }
    /* It would never end. The registers keep what led here. */
    if (arm64_env(cpu)->pc == trap.entry && !(~pmu_arm64_pstate(cpu) & (PSTATE_DAIF | PSTATE_SP))) {
        pmu_cpu_leave(cpu, PMU_EXIT_SHUTDOWN);
        return;
    }
    set_syndrome(cpu, class,
                 is_about_data(class) ? data_syndrome(word, &exception) : exception.error_code);
    if (reports_address(class))
        arm64_held(cpu)[ARM64_FAR] = exception.address;
    divert(cpu, &trap, signal_of(class));
}

/* WFI ends for an interrupt even if that is masked. */
bool pmu_arm64_idle(struct pmu_cpu *cpu)
{
    return !cpu->state.interrupt && !arm64_extra(cpu)->fiq;
}

static bool take_interrupt(struct pmu_cpu *cpu)
{
    struct arm64_extra *extra = arm64_extra(cpu);
    bool fiq = extra->fiq && !(extra->held[ARM64_DAIF] & PMU_ARM64_F);
    unsigned kind = fiq ? PMU_ARM64_FIQ : PMU_ARM64_IRQ;

    cpu->state.halted = false;
    if (!fiq && (!cpu->state.interrupt || extra->held[ARM64_DAIF] & PMU_ARM64_I))
        return false;
    extra->awaits_event = false;
    if (cpu->board.interrupt) {
        pmu_cpu_core(cpu);
        if (!cpu->board.interrupt(cpu->board.context, kind))
            return false;
    }

    struct pmu_trap trap = {kind, .is_interrupt = true, .entry = vector_of(cpu, kind)};

    if (cpu->board.route && !pmu_traps_route(cpu, &trap))
        return false;
    divert(cpu, &trap, fiq ? PMU_SIG_FIQS : PMU_SIG_NONE);
    return true;
}

bool pmu_arm64_before_resume(struct pmu_cpu *cpu)
{
    struct arm64_extra *extra = arm64_extra(cpu);

    if (!pmu_arm64_idle(cpu) && take_interrupt(cpu))
        return true;
    if (cpu->state.halted) {
        pmu_cpu_leave(cpu, PMU_EXIT_HALTED);
        return true;
    }
    if (extra->awaits_event) {
        pmu_arm64_poll_event(cpu);
        return true;
    }
    if (arm64_may_debug(cpu))
        pmu_arm64_debug_before(cpu);
    if (extra->held[ARM64_MODE] & PSTATE_IL)
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_ARM64_ILLEGAL_STATE);
    return false;
}
