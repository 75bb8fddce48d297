/* The 8xx's exceptions and interrupts, its MSR, and the SPRs that go with them. */
#include "cpu/ppc/internal.h"

enum { DSISR = 18, DAR, DEC = 22, SRR0 = 26, SRR1, EIE = 80, EID, NRI, SPRG0 = 272 };
enum { MSR_SAVED = 0xff73, MSR_MAPPING = PMU_PPC_MSR_PR | PMU_PPC_MSR_TRANSLATES | PMU_PPC_MSR_IP };
/* No step takes as many cycles as the second. */
enum { CYCLES_PER_TICK = 16, CYCLES_PER_STEP = 2048 };

uint32_t pmu_ppc_msr(struct pmu_cpu *cpu)
{
    return ppc_extra(cpu)->msr | (pmu_risc(cpu)->privileged ? 0 : PMU_PPC_MSR_PR);
}

void pmu_ppc_set_msr(struct pmu_cpu *cpu, uint32_t msr)
{
    bool remaps = (msr ^ pmu_ppc_msr(cpu)) & MSR_MAPPING;

    ppc_extra(cpu)->msr = msr & ~PMU_PPC_MSR_PR;
    pmu_risc(cpu)->privileged = !(msr & PMU_PPC_MSR_PR);
    if (remaps)
        pmu_traps_remap(cpu);
}

/* The model must be up to date. */
static uint64_t tick_now(struct pmu_cpu *cpu)
{
    return pmu_core_time(cpu->core) / CYCLES_PER_TICK;
}

/* It interrupts when it passes zero. Afterwards `zero_tick` is not in the past. */
static void run_decrementer(struct pmu_cpu *cpu)
{
    struct ppc_decrementer *decrementer = &ppc_extra(cpu)->decrementer;
    uint64_t now = tick_now(cpu), base_hz = pmu_profile_base_hz(pmu_core_profile(cpu->core));
    uint64_t slowdown = base_hz / pmu_core_clock(cpu->core) + 1;

    if (decrementer->zero_tick < now) {
        decrementer->pending = true;
        decrementer->zero_tick = now + (uint32_t)(decrementer->zero_tick - now);
    }
    decrementer->check_step =
        cpu->state.steps + 1 +
        (decrementer->zero_tick - now) * CYCLES_PER_TICK / (CYCLES_PER_STEP * slowdown);
}

/* It stands at 0 until it is first written. */
static void move_decrementer(struct pmu_cpu *cpu, uint32_t *value, bool write)
{
    struct ppc_decrementer *decrementer = &ppc_extra(cpu)->decrementer;
    uint32_t before = decrementer->runs ? decrementer->zero_tick - tick_now(cpu) : 0;

    if (!write) {
        *value = before;
        return;
    }
    if (decrementer->runs)
        run_decrementer(cpu);
    decrementer->pending |= (*value & ~before) >> 31;
    decrementer->zero_tick = tick_now(cpu) + *value;
    decrementer->runs = true;
    decrementer->check_step = 0;
}

static uint32_t *storage_of(struct ppc_extra *extra, unsigned spr)
{
    if (spr - SPRG0 < PMU_COUNT(extra->sprg))
        return &extra->sprg[spr - SPRG0];
    if (spr == SRR0 || spr == SRR1)
        return &extra->srr[spr - SRR0];
    return spr == DAR ? &extra->dar : spr == DSISR ? &extra->dsisr : NULL;
}

bool pmu_ppc_system_register(void *context, uint32_t spr, uint64_t *value, bool write)
{
    struct pmu_cpu *cpu = context;
    struct ppc_extra *extra = ppc_extra(cpu);
    uint32_t *stored = storage_of(extra, spr), word = *value;

    if (stored && write)
        *stored = word;
    else if (stored)
        word = *stored;
    else if (spr == DEC)
        move_decrementer(cpu, &word, write);
    else if (spr >= EIE && spr <= NRI && write)
        extra->msr = (extra->msr & ~(PMU_PPC_MSR_EE | PMU_PPC_MSR_RI)) |
                     (spr == EIE ? PMU_PPC_MSR_EE : 0) | (spr == NRI ? 0 : PMU_PPC_MSR_RI);
    else if (!pmu_ppc_mmu_register(cpu, spr, &word, write))
        return false;
    *value = word;
    return true;
}

static bool route(struct pmu_cpu *cpu, struct pmu_trap *trap)
{
    trap->entry = (ppc_extra(cpu)->msr & PMU_PPC_MSR_IP ? PMU_PPC_HIGH_VECTORS : 0) | trap->vector;
    return pmu_traps_route(cpu, trap);
}

/* A handler starts in real mode, privileged, and with interrupts off. */
static void save_state(struct pmu_cpu *cpu, const struct pmu_trap *trap, uint32_t cause)
{
    struct ppc_extra *extra = ppc_extra(cpu);
    uint32_t kept = PMU_PPC_MSR_IP | MSR_ILE | (trap->vector == PMU_PPC_MACHINE_CHECK ? 0 : MSR_ME);

    extra->srr[0] = env_of(cpu)->pc;
    extra->srr[1] = (pmu_ppc_msr(cpu) & MSR_SAVED) | cause;
    env_of(cpu)->pc = trap->entry;
    pmu_ppc_set_msr(cpu, extra->msr & kept);
}

static void enter(struct pmu_cpu *cpu, const struct pmu_trap *trap, uint32_t cause)
{
    pmu_traps_leave_code(cpu);
    save_state(cpu, trap, cause);
    pmu_traps_reach_handler(cpu, trap);
}

static void take_miss(struct pmu_cpu *cpu, bool fetch, uint32_t va)
{
    struct pmu_trap trap = {.vector = fetch ? PMU_PPC_ITLB_MISS : PMU_PPC_DTLB_MISS, .address = va};
    bool handled = route(cpu, &trap);

    pmu_traps_count_miss(cpu, handled);
    if (handled) {
        pmu_ppc_note_miss(cpu, fetch, va);
        enter(cpu, &trap, 0);
    } else {
        pmu_ppc_refill(cpu, fetch, va);
    }
}

/* After a misaligned access DSISR has parts of the opcode, and the first two register fields. */
static uint32_t describe_instruction(uint32_t word)
{
    uint32_t opcode = word >> 26 == EXTENDED ? pmu_bits(word, 1, 2) << 5 |
                                                   pmu_bits(word, 6, 1) << 4 | pmu_bits(word, 7, 4)
                                             : pmu_bits(word, 26, 1) << 4 | pmu_bits(word, 27, 4);

    return opcode << 10 | pmu_bits(word, 16, 10);
}

static uint32_t cause_of(const struct pmu_exit *raised, unsigned vector)
{
    if (vector != PMU_PPC_PROGRAM)
        return vector == PMU_PPC_ITLB_ERROR ? raised->error_code : 0;
    return raised->fault == PMU_FAULT_TRAP         ? CAUSE_TRAP
           : raised->fault == PMU_FAULT_ARITHMETIC ? CAUSE_FLOAT
                                                   : CAUSE_PRIVILEGED;
}

void pmu_ppc_take_exception(struct pmu_cpu *cpu)
{
    struct ppc_extra *extra = ppc_extra(cpu);
    const struct pmu_exit *raised = &extra->risc.raised;
    bool paging = raised->fault == PMU_FAULT_PAGE, fetch = raised->access & PMU_PAGE_EXECUTE;
    unsigned error = fetch ? PMU_PPC_ITLB_ERROR : PMU_PPC_DTLB_ERROR;
    unsigned other = raised->fault == PMU_FAULT_ALIGNMENT ? PMU_PPC_ALIGNMENT : raised->vector;
    struct pmu_trap trap = {.vector = paging ? error : other, .address = raised->address};

    if (paging && raised->error_code == PMU_TLB_MISSED) {
        take_miss(cpu, fetch, raised->address);
    } else if (raised->fault == PMU_FAULT_UNSUPPORTED || !route(cpu, &trap)) {
        /* As Linux's error handlers do, so that the next access finds a page that was added. */
        if (paging && raised->error_code & FAULT_INVALID && pmu_traps(cpu)->uses_tlbs)
            pmu_cpu_drop_guest_page(cpu, raised->address);
        pmu_risc_report(cpu, error, PMU_PPC_ALIGNMENT);
    } else if (trap.vector == PMU_PPC_MACHINE_CHECK && !(extra->msr & MSR_ME)) {
        pmu_cpu_leave(cpu, PMU_EXIT_SHUTDOWN);
    } else {
        if (trap.vector == PMU_PPC_DTLB_ERROR || trap.vector == PMU_PPC_ALIGNMENT) {
            extra->dar = raised->address;
            extra->dsisr =
                paging ? raised->error_code : describe_instruction(pmu_risc_current_word(cpu));
        }
        enter(cpu, &trap, cause_of(raised, trap.vector));
    }
}

void pmu_ppc_system_call(struct pmu_cpu *cpu)
{
    struct pmu_trap trap = {.vector = PMU_PPC_SYSCALL};
    bool handled = route(cpu, &trap);

    env_of(cpu)->pc += PMU_WORD_BYTES;
    if (handled)
        save_state(cpu, &trap, 0);
    else
        pmu_risc_system_call(cpu, PMU_PPC_SYSCALL);
}

void pmu_ppc_return(struct pmu_cpu *cpu)
{
    struct ppc_extra *extra = ppc_extra(cpu);

    env_of(cpu)->pc = extra->srr[0] & -PMU_WORD_BYTES;
    pmu_ppc_set_msr(cpu, (extra->msr & MSR_ILE) | (extra->srr[1] & MSR_SAVED));
    pmu_traps_return(cpu);
}

static bool take_interrupt(struct pmu_cpu *cpu, unsigned vector, bool *pending)
{
    struct pmu_trap trap = {.vector = vector, .is_interrupt = true};

    *pending = false;
    if (route(cpu, &trap))
        enter(cpu, &trap, 0);
    return true;
}

/* The interrupt line is that of COUNTA's breakpoint, which waits while SRR0 and SRR1 are in use. */
bool pmu_ppc_before_resume(struct pmu_cpu *cpu)
{
    struct ppc_extra *extra = ppc_extra(cpu);
    struct ppc_decrementer *decrementer = &extra->decrementer;

    if (cpu->state.interrupt && extra->msr & PMU_PPC_MSR_RI)
        return take_interrupt(cpu, PMU_PPC_BREAKPOINT, &cpu->state.interrupt);
    if (!decrementer->runs)
        return pmu_risc_before_resume(cpu);
    if (cpu->state.steps >= decrementer->check_step) {
        pmu_cpu_core(cpu);
        run_decrementer(cpu);
        return true;
    }
    if (decrementer->pending && extra->msr & PMU_PPC_MSR_EE)
        return take_interrupt(cpu, PMU_PPC_DECREMENTER, &decrementer->pending);
    cpu->service_at = pmu_min(cpu->service_at, decrementer->check_step);
    return pmu_risc_before_resume(cpu);
}
