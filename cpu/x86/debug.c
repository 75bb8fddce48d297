/*
 * The trap flag and the debug registers. While TF is set, and for an instruction that uses a page
 * with a breakpoint, the CPU runs one instruction at a time, and checks the addresses that the log
 * says it touched. Intel SDM 3B, 17.2, 17.3 and 17.4.3.
 */
#include "cpu/x86/internal.h"

enum {
    BREAKPOINTS = 4,
    DR6_HITS = 0xf,
    DR6_STEP = 1 << 14,
    DR6_WRITABLE = 0xe00f,
    DR7_ENABLES = 0xff,
    DR7_ALWAYS = 1 << 10,
};
#define DR6_ALWAYS UINT64_C(0xffff0ff0)
#define DR7_WRITABLE UINT64_C(0xffff23ff)

enum condition { ON_EXECUTE, ON_WRITE, ON_PORT, ON_ACCESS };

/* The enabled breakpoints on this range whose conditions are in the set `conditions`. */
static unsigned hits(const struct x86_extra *extra, uint64_t va, unsigned size, unsigned conditions)
{
    static const uint8_t lengths[] = {1, 2, 8, 4};
    unsigned found = 0;

    for (unsigned i = 0; i < BREAKPOINTS; i++) {
        uint64_t length = lengths[pmu_bits(extra->dr[7], 18 + 4 * i, 2)];
        uint64_t start = extra->dr[i] & -length;

        if (pmu_bits(extra->dr[7], 2 * i, 2) &&
            conditions >> pmu_bits(extra->dr[7], 16 + 4 * i, 2) & 1 &&
            (va - start < length || start - va < size))
            found |= 1U << i;
    }
    return found;
}

static void trap(struct pmu_cpu *cpu, unsigned causes)
{
    x86_extra(cpu)->dr[6] = (x86_extra(cpu)->dr[6] & ~DR6_HITS) | causes;
    pmu_x86_post(cpu, X86_DEBUG, PMU_FAULT_TRAP);
    /* The board has taken it in place of a handler. */
    if (cpu->leaving)
        pmu_core_debug_exception(pmu_cpu_core(cpu));
}

static void place_guards(struct pmu_cpu *cpu)
{
    static const unsigned kinds[] = {
        [ON_EXECUTE] = PMU_PAGE_EXECUTE,
        [ON_WRITE] = PMU_PAGE_WRITE,
        [ON_ACCESS] = PMU_PAGE_READ | PMU_PAGE_WRITE,
    };
    const uint64_t *dr = x86_extra(cpu)->dr;

    for (unsigned i = 0; i < BREAKPOINTS; i++)
        pmu_guard_set(cpu, i, dr[i],
                      pmu_bits(dr[7], 2 * i, 2) ? kinds[pmu_bits(dr[7], 16 + 4 * i, 2)] : 0);
}

bool pmu_x86_debug_before(struct pmu_cpu *cpu)
{
    struct x86_env *env = x86_env(cpu);
    struct x86_extra *extra = x86_extra(cpu);
    bool resuming = env->rflags & X86_RF || cpu->isolated || extra->traps_held;

    env->rflags &= ~X86_RF;
    extra->stepping = env->rflags & X86_TF;
    if (cpu->guarding || extra->dr[7] & DR7_ENABLES)
        place_guards(cpu);
    if (!extra->stepping && !cpu->guarding) {
        extra->traps_held = false;
        return false;
    }

    uint64_t pc = cpu->ops->key(cpu).pc;

    cpu->checking |= extra->stepping || extra->traps_held || cpu->isolated || cpu->hit_guard ||
                     pmu_guarded(cpu, pc, PMU_PAGE_EXECUTE);
    if (!extra->traps_held)
        extra->data_hits = 0;

    unsigned found = resuming ? 0 : hits(extra, pc, 1, 1 << ON_EXECUTE);
    if (found)
        trap(cpu, found);
    return found;
}

void pmu_x86_debug_access(struct pmu_cpu *cpu, uint64_t va, unsigned size, bool write)
{
    x86_extra(cpu)->data_hits |= hits(x86_extra(cpu), va, size, 1 << ON_ACCESS | write << ON_WRITE);
}

void pmu_x86_after_step(struct pmu_cpu *cpu, const struct pmu_code *code, const uint64_t *addresses)
{
    const struct pmu_insn *insn = &code->first->insn;
    struct x86_extra *extra = x86_extra(cpu);

    for (unsigned i = 0; addresses && i < insn->access_count; i++)
        if (insn->accesses[i].kind <= PMU_ACCESS_MODIFY)
            pmu_x86_debug_access(cpu, addresses[i], insn->accesses[i].size,
                                 insn->accesses[i].kind != PMU_ACCESS_LOAD);
    /* Of several loads of SS in a row, only the first holds its traps. */
    extra->traps_held = code->first->holds_traps && !extra->traps_held;
    if (extra->traps_held)
        return;
    if (extra->stepping && !pmu_x86_took_branch(cpu, code))
        extra->stepping = !pmu_core_steps_by_branch(pmu_cpu_core(cpu));
    if ((extra->data_hits || extra->stepping) && !cpu->leaving &&
        extra->pending.vector == X86_NO_VECTOR)
        trap(cpu, extra->data_hits | (extra->stepping ? DR6_STEP : 0));
    extra->data_hits = 0;
}

void pmu_x86_move_dr(struct pmu_cpu *cpu, unsigned number, uint64_t *value, bool write)
{
    uint64_t *dr = x86_extra(cpu)->dr;

    if (number > 7 || ((number == 4 || number == 5) && x86_env(cpu)->cr[4] & X86_CR4_DE))
        pmu_x86_fault(cpu, X86_UNDEFINED, 0);
    if (number < BREAKPOINTS) {
        if (write)
            dr[number] = *value;
        *value = dr[number];
        return;
    }

    bool control = number & 1; /* DR4 and DR5 stand for DR6 and DR7 */
    if (write && *value >> 32)
        pmu_x86_fault(cpu, X86_PROTECTION, 0);
    if (write)
        dr[6 + control] = *value & (control ? DR7_WRITABLE : DR6_WRITABLE);
    *value = dr[6 + control] | (control ? DR7_ALWAYS : DR6_ALWAYS);
}
