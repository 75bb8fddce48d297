/* arm64's address translation: the registers that control it, AT and TLBI. mmu/arm64.c walks. */
#include "cpu/arm64/internal.h"

/* Bits of TCR_EL1. Those up to TG0 are repeated from HIGH_HALF on, for the upper half. */
enum { T0SZ = 0, EPD0 = 7, TG0 = 14, HIGH_HALF = 16, A1 = 22, IPS = 32, AS = 36, TBI0 = 37 };
enum { HA = 39, HD, HPD0 };
enum { HALF_BIT = 55, ASID_SHIFT = 48, FEWEST_VA_BITS = 25, MOST_VA_BITS = 48, PA_BITS = 40 };
enum { FSC_TRANSLATION = 4 };

/* By half, and then by the value of its TG field. A reserved one acts as 4K. */
static const uint8_t granules[2][4] = {
    {PMU_PAGING_ARM64_4K, PMU_PAGING_ARM64_64K, PMU_PAGING_ARM64_16K, PMU_PAGING_ARM64_4K},
    {PMU_PAGING_ARM64_4K, PMU_PAGING_ARM64_16K, PMU_PAGING_ARM64_4K, PMU_PAGING_ARM64_64K},
};

static struct pmu_paging *half_of(struct pmu_cpu *cpu, unsigned half)
{
    return half ? &arm64_extra(cpu)->high_paging : &pmu_risc(cpu)->paging;
}

/* The controls that are in TCR_EL1. Where `each` is 1, the upper half has the next bit. */
static const struct control {
    uint16_t control;
    uint8_t bit, each;
} controls[] = {{PMU_PAGING_HA, HA, 0},
                {PMU_PAGING_HD, HD, 0},
                {PMU_PAGING_TBI, TBI0, 1},
                {PMU_PAGING_HPD, HPD0, 1}};

static struct pmu_paging derive(const uint64_t *held, unsigned half)
{
    uint64_t tcr = held[ARM64_TCR], own = tcr >> half * HIGH_HALF;
    struct pmu_paging paging = {
        .format = granules[half][pmu_bits(own, TG0, 2)],
        .root = held[ARM64_TTBR0] & PMU_MASK(ASID_SHIFT),
        .high_root = held[ARM64_TTBR1] & PMU_MASK(ASID_SHIFT),
        .controls = held[ARM64_SCTLR] & SCTLR_WXN ? PMU_PAGING_WXN : 0,
        .pa_bits = pmu_min(32 + 4 * pmu_bits(tcr, IPS, 3), PA_BITS),
        .va_bits = pmu_max(pmu_min(64 - pmu_bits(own, T0SZ, 6), MOST_VA_BITS), FEWEST_VA_BITS),
    };

    for (const struct control *at = controls; at < controls + PMU_COUNT(controls); at++)
        paging.controls |= pmu_bits(tcr, at->bit + half * at->each, 1) ? at->control : 0;
    if (!(held[ARM64_SCTLR] & SCTLR_M))
        paging.format = PMU_PAGING_NONE;
    return paging;
}

/* The other way: a TCR_EL1 that describes `paging` in both halves. */
static uint64_t tcr_for(const struct pmu_paging *paging)
{
    static const uint8_t usual_va_bits[] = {48, 47, 42};
    unsigned va_bits =
        paging->va_bits ? paging->va_bits : usual_va_bits[paging->format - PMU_PAGING_ARM64_4K];
    uint64_t tcr = (uint64_t)(PA_BITS - 32) / 4 << IPS | PMU_BIT(AS);

    for (unsigned half = 0; half < 2; half++) {
        const uint8_t *first = granules[half] + half; /* past TG1's reserved value */
        uint64_t size = (const uint8_t *)memchr(first, paging->format, 3) - granules[half];

        tcr |= (size << TG0 | (64 - va_bits)) << half * HIGH_HALF;
        for (const struct control *at = controls; at < controls + PMU_COUNT(controls); at++)
            tcr |= paging->controls & at->control ? PMU_BIT(at->bit + half * at->each) : 0;
    }
    return tcr;
}

static uint16_t asid_in(struct pmu_cpu *cpu, uint64_t value)
{
    return pmu_bits(value, ASID_SHIFT, pmu_bits(arm64_held(cpu)[ARM64_TCR], AS, 1) ? 16 : 8);
}

static void use_asid(struct pmu_cpu *cpu)
{
    const uint64_t *held = arm64_held(cpu);

    pmu_cpu_use_asid(cpu, asid_in(cpu, held[ARM64_TTBR0 + pmu_bits(held[ARM64_TCR], A1, 1)]));
}

void pmu_arm64_update_paging(struct pmu_cpu *cpu)
{
    bool was_on = half_of(cpu, 0)->format;

    for (unsigned half = 0; half < 2; half++)
        *half_of(cpu, half) = derive(arm64_held(cpu), half);
    pmu_arm64_update_key(cpu);
    pmu_soft_tlb_flush(cpu, true, 0);
    use_asid(cpu);
    /* The model's TLBs hold pages even with the MMU off, which must not outlast that. */
    if (was_on != !!half_of(cpu, 0)->format)
        pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
}

void pmu_arm64_update_roots(struct pmu_cpu *cpu)
{
    for (unsigned half = 0; half < 2; half++) {
        half_of(cpu, half)->root = arm64_held(cpu)[ARM64_TTBR0] & PMU_MASK(ASID_SHIFT);
        half_of(cpu, half)->high_root = arm64_held(cpu)[ARM64_TTBR1] & PMU_MASK(ASID_SHIFT);
    }
    use_asid(cpu);
    /* A scenario that gives its tables no ASID may switch between them with no TLBI. */
    if (cpu->board.takes_exceptions && !cpu->state.asid)
        pmu_cpu_flush(cpu, PMU_FLUSH_LOCAL, 0);
}

static void put_bits(uint64_t *place, uint64_t bits, bool on)
{
    *place = on ? *place | bits : *place & ~bits;
}

void pmu_arm64_set_paging(struct pmu_cpu *cpu, const struct pmu_paging *paging)
{
    uint64_t *held = arm64_held(cpu);

    *half_of(cpu, 0) = *half_of(cpu, 1) = *paging;
    held[ARM64_TTBR0] = paging->root;
    held[ARM64_TTBR1] = paging->high_root;
    held[ARM64_TCR] = paging->format ? tcr_for(paging) : 0;
    put_bits(&held[ARM64_SCTLR], SCTLR_M, paging->format);
    put_bits(&held[ARM64_SCTLR], SCTLR_WXN, paging->controls & PMU_PAGING_WXN);
    put_bits(&held[ARM64_MODE], PSTATE_PAN, paging->controls & PMU_PAGING_PAN);
    pmu_arm64_update_key(cpu);
    use_asid(cpu);
}

unsigned pmu_arm64_paging(struct pmu_cpu *cpu, unsigned mmu_index, struct pmu_paging *paging)
{
    *paging = *half_of(cpu, 0);
    paging->controls &= ~PMU_PAGING_PAN;
    if (arm64_held(cpu)[ARM64_MODE] & PSTATE_PAN && mmu_index != arm64_el1_index(cpu, false))
        paging->controls |= PMU_PAGING_PAN;
    return mmu_index == PMU_ARM64_INDEX_EL0 ? PMU_PAGE_USER : 0;
}

uint64_t pmu_arm64_untagged(struct pmu_cpu *cpu, uint64_t pointer)
{
    return half_of(cpu, pmu_bits(pointer, HALF_BIT, 1))->controls & PMU_PAGING_TBI
               ? pmu_sign_extend(pointer, HALF_BIT + 1)
               : pointer;
}

/* Each half of the addresses has its own granule, range and controls. Only PAN is `paging`'s. */
void pmu_arm64_walk(struct pmu_cpu *cpu, const struct pmu_paging *paging, uint64_t va,
                    unsigned access, struct pmu_walk *walk)
{
    unsigned half = pmu_bits(va, HALF_BIT, 1);
    struct pmu_paging own = *half_of(cpu, half);
    struct pmu_phys phys = pmu_ram_phys(cpu->engine->ram);
    uint64_t address = pmu_arm64_untagged(cpu, va);

    own.controls = (own.controls & ~PMU_PAGING_PAN) | (paging->controls & PMU_PAGING_PAN);
    if (!own.format && address >> PA_BITS)
        *walk = (struct pmu_walk){.stop = PMU_WALK_OUT_OF_RANGE};
    else if (own.format && pmu_bits(arm64_held(cpu)[ARM64_TCR], EPD0 + half * HIGH_HALF, 1))
        *walk = (struct pmu_walk){.stop = PMU_WALK_OUT_OF_RANGE, .fault_code = FSC_TRANSLATION};
    else
        pmu_mmu_walk(&own, &phys, address, access, walk);
    walk->va = va;
}

/* The page's byte of MAIR_EL1. With the MMU off, that of a device. */
static uint8_t memory_type(struct pmu_cpu *cpu, const struct pmu_walk *walk)
{
    if (!walk->step_count)
        return 0;
    return arm64_held(cpu)[ARM64_MAIR] >>
           8 * pmu_bits(walk->steps[walk->step_count - 1].entry, 2, 3);
}

static bool is_cached(uint8_t type)
{
    enum { NOT_CACHED = 4 };

    return type >> 4 && type % 16 != NOT_CACHED;
}

bool pmu_arm64_is_uncached(struct pmu_cpu *cpu, const struct pmu_walk *walk)
{
    return walk->step_count && !is_cached(memory_type(cpu, walk));
}

/* With the MMU off, the key has every access checked instead. */
bool pmu_arm64_check_device(struct pmu_cpu *cpu, const struct pmu_walk *walk,
                            const struct pmu_memory_op *op)
{
    if (!walk->step_count || memory_type(cpu, walk) >> 4)
        return false;
    if (!op || !(walk->va & (op->size - 1)))
        return true;
    pmu_cpu_isolate(cpu, op->host_pc);

    /* The engine joins the elements of LD1 and ST1, which need only be aligned one by one. */
    uint32_t word = pmu_risc_current_word(cpu);

    if (!pmu_matches(word, 0x3f000000, 0x0c000000) || walk->va % PMU_BIT(pmu_bits(word, 10, 2)))
        pmu_risc_misaligned(cpu, walk->va, op->host_pc);
    return true;
}

void pmu_arm64_translate_address(struct pmu_cpu *cpu, uint32_t word)
{
    enum { FAILED = 1 << 0, SHARING_SHIFT = 7, NOT_SECURE = 1 << 9, RES1 = 1 << 11 };
    enum { OUTER_SHAREABLE = 2, TYPE_SHIFT = 56 };
    unsigned index = word & 1 << 8   ? arm64_mmu_index(cpu)
                     : word & 1 << 6 ? PMU_ARM64_INDEX_EL0
                                     : arm64_el1_index(cpu, false);
    struct pmu_paging paging;
    struct pmu_walk walk;
    unsigned access =
        (word & 1 << 5 ? PMU_PAGE_WRITE : PMU_PAGE_READ) | pmu_arm64_paging(cpu, index, &paging);

    pmu_arm64_walk(cpu, &paging, arm64_operand(cpu, word, 0), access, &walk);
    if (walk.stop == PMU_WALK_NO_MEMORY)
        pmu_risc_page_fault(cpu, access, &walk, 0);
    if (walk.stop) {
        arm64_held(cpu)[ARM64_PAR] = RES1 | walk.fault_code << 1 | FAILED;
        return;
    }

    uint64_t type = memory_type(cpu, &walk);
    uint64_t sharing =
        is_cached(type) ? pmu_bits(walk.steps[walk.step_count - 1].entry, 8, 2) : OUTER_SHAREABLE;

    arm64_held(cpu)[ARM64_PAR] = type << TYPE_SHIFT | (walk.pa & ~PMU_MASK(12)) | RES1 |
                                 NOT_SECURE | sharing << SHARING_SHIFT;
}

void pmu_arm64_invalidate(struct pmu_cpu *cpu, uint32_t word)
{
    enum { BY_ADDRESS = 1 << 5, OTHER_FORM = 1 << 6, THIS_CORE = 1 << 10 };
    uint64_t operand = arm64_operand(cpu, word, 0);
    struct pmu_tagged_flush flush = {.asid = asid_in(cpu, operand)};

    if (word & BY_ADDRESS) {
        flush.what = PMU_FLUSH_PAGE;
        flush.va = pmu_sign_extend(operand << 12, HALF_BIT + 1);
        flush.asid = word & OTHER_FORM ? PMU_EVERY_ASID : flush.asid;
    } else {
        flush.what = word & OTHER_FORM ? PMU_FLUSH_LOCAL : PMU_FLUSH_ALL;
    }
    pmu_cpu_flush_asid(cpu, flush, !(word & THIS_CORE));
}
