/*
 * Breakpoints, watchpoints and software step. The pages of the first two are guarded. All three are
 * taken before an instruction has any effect. Arm ARM, "AArch64 Self-hosted Debug".
 */
#include "cpu/arm64/internal.h"

/* Bits and fields that DBGBCR and DBGWCR share, and then their own. */
enum { ENABLED = 1 << 0, AT_EL1 = 1 << 1, AT_EL0 = 1 << 2, BAS = 5, LBN = 16, LINKED = 1 << 20 };
enum { BY_CONTEXT = 1 << 21, LOADS = 1 << 3, STORES = 1 << 4, MASK = 24 };
enum { FIRST_CONTEXT_AWARE = ARM64_BREAKPOINTS - 2, ADDRESS_BITS = 49 };
enum { ISS_EXCLUSIVE = 1 << 6, ISS_VALID = 1 << 24 };

static bool is_unlocked(const uint64_t *held)
{
    return !held[ARM64_OS_LOCK] && !held[ARM64_OSDLR];
}

static bool is_enabled(const uint64_t *held, uint64_t pstate)
{
    return is_unlocked(held) &&
           (!(pstate & PSTATE_EL1) || (held[ARM64_MDSCR] & MDSCR_KDE && !(pstate & PMU_ARM64_D)));
}

bool pmu_arm64_steps(struct pmu_cpu *cpu, uint64_t pstate)
{
    return arm64_held(cpu)[ARM64_MDSCR] & MDSCR_SS && is_enabled(arm64_held(cpu), pstate);
}

/* The bytes that a watchpoint may cover. Unless it has a mask, BAS picks among them. */
struct range {
    uint64_t start, size;
};

static struct range range_of(const uint64_t *held, unsigned i)
{
    uint64_t address = pmu_sign_extend(held[ARM64_WVR + i], ADDRESS_BITS);
    unsigned mask = pmu_bits(held[ARM64_WCR + i], MASK, 5);
    uint64_t size = mask >= 3 ? PMU_BIT(mask) : address & 4 ? 4 : 8;

    return (struct range){address & -size, size};
}

static uint64_t address_of(const uint64_t *held, unsigned i)
{
    return pmu_sign_extend(held[ARM64_BVR + i], ADDRESS_BITS) & -(uint64_t)PMU_WORD_BYTES;
}

void pmu_arm64_place_guards(struct pmu_cpu *cpu)
{
    const uint64_t *held = arm64_held(cpu);
    bool on = held[ARM64_MDSCR] & MDSCR_MDE && is_unlocked(held);

    for (unsigned i = 0; i < ARM64_BREAKPOINTS; i++) {
        bool guards = on && (held[ARM64_BCR + i] & (ENABLED | BY_CONTEXT)) == ENABLED;

        pmu_guard_set(cpu, i, address_of(held, i), guards ? PMU_PAGE_EXECUTE : 0);
    }
    for (unsigned i = 0; i < ARM64_WATCHPOINTS; i++) {
        struct range range = range_of(held, i);
        bool guards = on && held[ARM64_WCR + i] & ENABLED;

        /* Both kinds, as the engine's accesses need not be of the instruction's kind. */
        pmu_guard_set_range(cpu, ARM64_BREAKPOINTS + i, range.start, range.size,
                            guards ? PMU_PAGE_READ | PMU_PAGE_WRITE : 0);
    }
}

static bool context_matches(const uint64_t *held, unsigned i)
{
    return i >= FIRST_CONTEXT_AWARE && i < ARM64_BREAKPOINTS &&
           (uint32_t)held[ARM64_BVR + i] == held[ARM64_CONTEXTIDR];
}

/* All conditions of a breakpoint or watchpoint, but for its address and kind. */
static bool applies(const uint64_t *held, uint64_t control, bool el1)
{
    enum { LINK = ENABLED | LINKED | BY_CONTEXT };
    unsigned link = pmu_bits(control, LBN, 4);

    return control & ENABLED && control & (el1 ? AT_EL1 : AT_EL0) &&
           (!(control & LINKED) ||
            (context_matches(held, link) && (held[ARM64_BCR + link] & LINK) == LINK));
}

static bool meets_breakpoint(struct pmu_cpu *cpu)
{
    const uint64_t *held = arm64_held(cpu);

    for (unsigned i = 0; i < ARM64_BREAKPOINTS; i++) {
        uint64_t control = held[ARM64_BCR + i];

        if (applies(held, control, arm64_at_el1(cpu)) &&
            (control & BY_CONTEXT ? !(control & LINKED) && context_matches(held, i)
                                  : address_of(held, i) == arm64_env(cpu)->pc))
            return true;
    }
    return false;
}

static _Noreturn void raise_debug(struct pmu_cpu *cpu, unsigned class, uint32_t iss, uint64_t va)
{
    pmu_arm64_raise(cpu, (struct pmu_exit){.fault = PMU_FAULT_TRAP,
                                           .vector = class + arm64_at_el1(cpu),
                                           .error_code = iss | FSC_DEBUG,
                                           .address = va});
}

void pmu_arm64_debug_before(struct pmu_cpu *cpu)
{
    struct arm64_extra *extra = arm64_extra(cpu);
    uint64_t pstate = pmu_arm64_pstate(cpu), pc = arm64_env(cpu)->pc;

    extra->stepping = pmu_arm64_steps(cpu, pstate);
    cpu->checking = extra->stepping || pmu_guarded(cpu, pc, PMU_PAGE_EXECUTE);
    if (extra->stepping && !(pstate & PSTATE_SS))
        raise_debug(cpu, PMU_ARM64_STEP, extra->step_syndrome, 0);
    if (extra->held[ARM64_MDSCR] & MDSCR_MDE && is_enabled(extra->held, pstate) &&
        meets_breakpoint(cpu)) {
        /* An abort on the fetch comes first. */
        pmu_memory_translate(cpu, pc, PMU_PAGE_EXECUTE,
                             &(struct pmu_memory_op){.mmu_index = arm64_mmu_index(cpu)});
        raise_debug(cpu, PMU_ARM64_BREAKPOINT, 0, 0);
    }
}

void pmu_arm64_after_step(struct pmu_cpu *cpu, const struct pmu_code *code,
                          const uint64_t *addresses)
{
    struct arm64_extra *extra = arm64_extra(cpu);
    unsigned signal = code->first->insn.signal;
    bool exclusive = signal == PMU_SIG_EXCLUSIVE_LOADS || signal == PMU_SIG_EXCLUSIVE_ACQUIRES;

    (void)addresses;
    if (!extra->stepping)
        return;
    extra->stepping = false;
    extra->held[ARM64_MODE] &= ~PSTATE_SS;
    extra->step_syndrome = ISS_VALID | (exclusive ? ISS_EXCLUSIVE : 0);
}

/* The offset in the access of the first byte that the watchpoint covers, or `size`. */
static unsigned first_watched(const uint64_t *held, unsigned i, uint64_t va, unsigned size)
{
    struct range range = range_of(held, i);
    uint64_t control = held[ARM64_WCR + i];
    unsigned at = 0;

    for (; at < size; at++) {
        uint64_t offset = va + at - range.start;

        if (offset < range.size &&
            (pmu_bits(control, MASK, 5) >= 3 || pmu_bits(control, BAS + offset, 1)))
            break;
    }
    return at;
}

void pmu_arm64_watch(struct pmu_cpu *cpu, uint64_t va, unsigned kind,
                     const struct pmu_memory_op *op)
{
    const uint64_t *held = arm64_held(cpu);

    (void)kind;
    if (!is_enabled(held, held[ARM64_MODE] | held[ARM64_DAIF]))
        return;
    for (unsigned i = 0; i < ARM64_WATCHPOINTS; i++) {
        uint64_t control = held[ARM64_WCR + i];

        /* LDTR and STTR are watched as accesses of EL0. */
        if (!applies(held, control, op->mmu_index != PMU_ARM64_INDEX_EL0))
            continue;

        unsigned at = first_watched(held, i, pmu_arm64_untagged(cpu, va), op->size);

        if (at == op->size)
            continue;
        if (op->host_pc)
            pmu_cpu_restore(cpu, op->host_pc);

        enum pmu_access_kind access = pmu_arm64_access_of(pmu_risc_current_word(cpu));

        if (control & LOADS && access != PMU_ACCESS_STORE)
            raise_debug(cpu, PMU_ARM64_WATCHPOINT, 0, va + at);
        if (control & STORES && access != PMU_ACCESS_LOAD)
            raise_debug(cpu, PMU_ARM64_WATCHPOINT, ISS_WRITE, va + at);
    }
}
