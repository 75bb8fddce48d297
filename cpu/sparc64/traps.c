/* sparc64's traps and interrupts, and the privileged registers that go with them. */
#include <pmuemu/registers.h>

#include "cpu/sparc64/internal.h"

enum { TPC, TNPC, TSTATE, TT, PR_TICK };
enum { PR_CANSAVE = PR_CWP + 1, PR_CANRESTORE, PR_CLEANWIN, PR_OTHERWIN, PR_WSTATE, PR_VER = 31 };

enum { PSTATE_AG = 1, PSTATE_MM = 3 << 6, PSTATE_MG = 1 << 10, PSTATE_IG = 1 << 11 };
/* The address mask, RED state, and little-endian data in and out of traps. */
enum { PSTATE_LACKING = 1 << 3 | 1 << 5 | 1 << 8 | 1 << 9, PSTATE_BITS = 12 };
enum { TSTATE_PSTATE = 8, TSTATE_ASI = 24, TSTATE_CCR = 32 }; /* where they start; CWP is at 0 */
enum { TABLE_SHIFT = 15, NESTED_TABLE = 1 << 14, ENTRY_BYTES = 32, HIGHEST_LEVEL = 15 };

#define TSTATE_BITS UINT64_C(0xffff0fff07)
/* Sun's UltraSPARC IV+, with five trap levels and eight windows. */
#define VERSION UINT64_C(0x003e001922000507)

static unsigned set_of_globals(uint32_t pstate)
{
    return pstate & PSTATE_AG ? 1 : pstate & PSTATE_MG ? 2 : pstate & PSTATE_IG ? 3 : 0;
}

static void set_pstate(struct pmu_cpu *cpu, uint32_t pstate)
{
    struct sparc_extra *extra = sparc_extra(cpu);
    uint64_t *current = env_of(cpu)->globals;
    bool privileged = pstate & PSTATE_PRIV;

    memcpy(extra->globals[set_of_globals(extra->pstate)], current, sizeof *extra->globals);
    memcpy(current, extra->globals[set_of_globals(pstate)], sizeof *extra->globals);
    extra->pstate = pstate & PMU_MASK(PSTATE_BITS) & ~(PSTATE_PRIV | PSTATE_LACKING);
    if (privileged != extra->risc.privileged)
        pmu_traps_remap(cpu);
    extra->risc.privileged = privileged;
}

/* The engine numbers the windows the other way round. */
static unsigned get_cwp(struct pmu_cpu *cpu)
{
    return -env_of(cpu)->cwp % PMU_SPARC_WINDOWS;
}

static void set_cwp(struct pmu_cpu *cpu, unsigned cwp)
{
    pmu_seam_sparc64_set_window(env_of(cpu), -cwp);
}

/* From PR_CANSAVE to PR_WSTATE. */
static uint32_t *window_register(struct pmu_cpu *cpu, unsigned number)
{
    struct pmu_sparc64_env *env = env_of(cpu);
    uint32_t *const registers[] = {&env->cansave, &env->canrestore, &env->cleanwin, &env->otherwin,
                                   &env->wstate};

    return registers[number - PR_CANSAVE];
}

static uint32_t window_mask(unsigned number)
{
    return PMU_MASK(number == PR_WSTATE ? 6 : 3);
}

uint64_t pmu_sparc64_get_privileged(struct pmu_cpu *cpu, unsigned number)
{
    const struct sparc_extra *extra = sparc_extra(cpu);

    switch (number) {
    case PR_TBA:
        return extra->tba;
    case PR_PSTATE:
        return extra->pstate | (extra->risc.privileged ? PSTATE_PRIV : 0);
    case PR_TL:
        return extra->tl;
    case PR_PIL:
        return extra->pil;
    case PR_CWP:
        return get_cwp(cpu);
    case PR_VER:
        return VERSION;
    default:
        return number <= TT ? extra->stack[extra->tl - 1][number]
                            : *window_register(cpu, number) & window_mask(number);
    }
}

void pmu_sparc64_set_privileged(struct pmu_cpu *cpu, unsigned number, uint64_t value)
{
    static const uint64_t stack_bits[] = {-PMU_WORD_BYTES, -PMU_WORD_BYTES, TSTATE_BITS, 0x1ff};
    struct sparc_extra *extra = sparc_extra(cpu);

    switch (number) {
    case PR_TBA:
        extra->tba = value & -PMU_BIT(TABLE_SHIFT);
        pmu_cpu_use_guest_tlbs(cpu);
        break;
    case PR_PSTATE:
        set_pstate(cpu, value);
        break;
    case PR_TL:
        extra->tl = pmu_min(pmu_bits(value, 0, 3), TRAP_LEVELS);
        pmu_traps_remap(cpu);
        break;
    case PR_PIL:
        extra->pil = pmu_bits(value, 0, 4);
        break;
    case PR_CWP:
        set_cwp(cpu, value);
        break;
    default:
        if (number <= TT)
            extra->stack[extra->tl - 1][number] = value & stack_bits[number];
        else
            *window_register(cpu, number) = value & window_mask(number);
    }
}

void pmu_sparc64_move_privileged(struct pmu_cpu *cpu, unsigned number, uint64_t *value, bool write)
{
    uint64_t pstate = number == PR_PSTATE ? *value : number == TSTATE ? *value >> TSTATE_PSTATE : 0;

    if ((number > PR_WSTATE && (write || number != PR_VER)) ||
        (number <= TT && !sparc_extra(cpu)->tl))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_SPARC_ILLEGAL);
    if (write && (number == PR_TICK || pstate & PSTATE_LACKING))
        pmu_risc_raise(cpu, PMU_FAULT_UNSUPPORTED, PMU_SPARC_ILLEGAL);
    if (write)
        pmu_sparc64_set_privileged(cpu, number, *value);
    else if (number == PR_TICK)
        pmu_risc_move_register(cpu, ASR_TICK, value, false);
    else
        *value = pmu_sparc64_get_privileged(cpu, number);
}

static bool is_from_mmu(unsigned vector)
{
    return vector == PMU_SPARC_ITLB_MISS || vector == PMU_SPARC_DTLB_MISS ||
           vector == PMU_SPARC_PROTECTION || vector == PMU_SPARC_FETCH_EXCEPTION ||
           vector == PMU_SPARC_DATA_EXCEPTION;
}

/* A window trap starts in the window that it is to work on. */
static unsigned window_offset(struct pmu_cpu *cpu, unsigned vector)
{
    if (vector < PMU_SPARC_SPILL || vector >= PMU_SPARC_SOFTWARE_TRAP)
        return vector == PMU_SPARC_CLEAN_WINDOW;
    return vector < PMU_SPARC_FILL ? env_of(cpu)->cansave + 2 : PMU_SPARC_WINDOWS - 1;
}

static void save_state(struct pmu_cpu *cpu, const struct pmu_trap *trap)
{
    struct sparc_extra *extra = sparc_extra(cpu);
    struct pmu_sparc64_env *env = env_of(cpu);
    uint64_t *saved = extra->stack[extra->tl++];

    saved[TPC] = env->pc & -PMU_WORD_BYTES;
    saved[TNPC] = env->npc & -PMU_WORD_BYTES;
    saved[TSTATE] = pmu_seam_get_ccr(env) << TSTATE_CCR | (uint64_t)env->asi << TSTATE_ASI |
                    pmu_sparc64_get_privileged(cpu, PR_PSTATE) << TSTATE_PSTATE | get_cwp(cpu);
    saved[TT] = trap->vector;
    set_pstate(cpu, (extra->pstate & PSTATE_MM) | PSTATE_PRIV | PSTATE_PEF |
                        (is_from_mmu(trap->vector) ? PSTATE_MG : PSTATE_AG));
    set_cwp(cpu, get_cwp(cpu) + window_offset(cpu, trap->vector));
    pmu_cpu_set(cpu, PMU_REG_PC, trap->entry);
    pmu_traps_remap(cpu);
}

static bool route(struct pmu_cpu *cpu, struct pmu_trap *trap)
{
    const struct sparc_extra *extra = sparc_extra(cpu);

    trap->entry = extra->tba | (extra->tl ? NESTED_TABLE : 0) | trap->vector * ENTRY_BYTES;
    return pmu_traps_route(cpu, trap);
}

/* The last trap level is that of RED state, in which a real part would turn to its firmware. */
static void enter(struct pmu_cpu *cpu, const struct pmu_trap *trap, bool retires)
{
    if (sparc_extra(cpu)->tl >= TRAP_LEVELS - 1) {
        *cpu->exit = (struct pmu_exit){.vector = trap->vector, .address = trap->address};
        pmu_cpu_leave(cpu, PMU_EXIT_SHUTDOWN);
    } else if (retires) {
        save_state(cpu, trap);
    } else {
        pmu_traps_leave_code(cpu);
        save_state(cpu, trap);
        pmu_traps_reach_handler(cpu, trap);
    }
}

bool pmu_sparc64_trap(struct pmu_cpu *cpu, unsigned vector, bool retires)
{
    struct pmu_trap trap = {.vector = vector};
    bool handled = route(cpu, &trap);

    if (handled)
        enter(cpu, &trap, retires);
    return handled;
}

void pmu_sparc64_take_exception(struct pmu_cpu *cpu)
{
    struct pmu_exit *raised = &pmu_risc(cpu)->raised;
    bool paging = raised->fault == PMU_FAULT_PAGE;
    bool missed = paging && raised->error_code == PMU_TLB_MISSED;
    unsigned other = raised->fault == PMU_FAULT_ALIGNMENT ? PMU_SPARC_MISALIGNED : raised->vector;
    struct pmu_trap trap = {.vector = paging ? pmu_sparc64_page_trap(raised) : other,
                            .address = raised->address};
    bool handled = raised->fault != PMU_FAULT_UNSUPPORTED && route(cpu, &trap);

    if (missed)
        pmu_traps_count_miss(cpu, handled);
    if (handled) {
        pmu_sparc64_note_fault(cpu, trap.vector);
        enter(cpu, &trap, false);
        return;
    }
    if (paging)
        raised->error_code = missed ? pmu_sparc64_refill(cpu) : trap.vector;
    if (!missed || raised->error_code)
        pmu_risc_report(cpu, raised->error_code, PMU_SPARC_MISALIGNED);
}

void pmu_sparc64_return(struct pmu_cpu *cpu, bool retries)
{
    struct sparc_extra *extra = sparc_extra(cpu);
    struct pmu_sparc64_env *env = env_of(cpu);

    if (!extra->tl)
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_SPARC_ILLEGAL);

    const uint64_t *saved = extra->stack[--extra->tl];

    env->pc = saved[retries ? TPC : TNPC];
    env->npc = saved[TNPC] + (retries ? 0 : PMU_WORD_BYTES);
    env->asi = pmu_bits(saved[TSTATE], TSTATE_ASI, 8);
    pmu_seam_set_ccr(env, saved[TSTATE] >> TSTATE_CCR);
    set_pstate(cpu, saved[TSTATE] >> TSTATE_PSTATE);
    set_cwp(cpu, saved[TSTATE]);
    pmu_traps_return(cpu);
}

bool pmu_sparc64_asks_for_top_level(uint32_t asr, uint64_t value)
{
    return (asr == ASR_SET_SOFTINT || asr == ASR_SOFTINT) && pmu_bits(value, HIGHEST_LEVEL, 1);
}

void pmu_sparc64_read_levels(struct pmu_cpu *cpu, bool arrived)
{
    struct sparc_extra *extra = sparc_extra(cpu);
    uint64_t softint = 0;

    pmu_core_peek(pmu_cpu_core(cpu), ASR_SOFTINT, &softint);
    extra->levels = softint & ~1 & (extra->levels | PMU_MASK(HIGHEST_LEVEL + arrived));
}

bool pmu_sparc64_take_interrupt(struct pmu_cpu *cpu)
{
    struct sparc_extra *extra = sparc_extra(cpu);

    if (cpu->state.interrupt) {
        pmu_sparc64_read_levels(cpu, true);
        cpu->state.interrupt = false;
        return true;
    }
    if (!(extra->levels >> extra->pil >> 1) || !(extra->pstate & PSTATE_IE))
        return false;

    unsigned level = 31 - __builtin_clz(extra->levels);
    struct pmu_trap trap = {.vector = PMU_SPARC_INTERRUPT + level, .is_interrupt = true};

    if (route(cpu, &trap))
        enter(cpu, &trap, false);
    else
        extra->levels &= ~PMU_BIT(level);
    return true;
}
