/* The 8xx's MMU: two TLBs of 32 entries, and the registers through which software fills them. */
#include "cpu/ppc/internal.h"

/* SPRs. Each MD_ register comes eight after its MI_ twin. */
enum { MI_CTR = 784, MI_AP = 786, MI_EPN, MI_TWC = 789, MI_RPN };
enum { MD_CTR = 792, M_CASID, MD_AP, MD_EPN, M_TWB, MD_TWC, MD_RPN, M_TW };

enum { ENTRIES = 32, UNRESERVED = 28, PAGE_SHIFT = 12, INDEX_BITS = 10 };

#define CTR_GPM UINT32_C(0x80000000)
#define CTR_BITS UINT32_C(0xfe001f00)
enum { CTR_PPM = 1 << 30, CTR_RSV4 = 1 << 27, CTR_TWAM = 1 << 26, CTR_PPCS = 1 << 25 };
enum { CTR_INDEX_LSB = 8, CTR_INDEX_BITS = 5 };
enum { EPN_VALID = 0x200, ASID_MASK = 0xf };
enum { TWC_VALID = 1, TWC_512K = 4, TWC_RESERVED = 8, TWC_8M = 0xc, TWC_SIZE = 0xc };
enum { TWC_GUARDED = 0x10, TWC_GROUP_LSB = 5 };
enum { RPN_VALID = 1, RPN_SHARED = 4, RPN_SPS = 8, RPN_SUBPAGES = 0xf0, RPN_CHANGED = 0x100 };
enum { RPN_EXTENDED = 0x200, RPN_PROTECTION_LSB = 10 };

/* Linux's own bits in a cell, and the protection groups that go with them. */
enum { CELL_GUARDED = 0x10, CELL_ACCESSED = 0x20, CELL_EXECUTABLE = 0x40, CELL_HUGE = 0x800 };
#define SWAPS_FOR_USER_PAGES UINT32_C(0xde000000)
#define OPENS_USER_PAGES UINT32_C(0xdc000000)

void pmu_ppc_mmu_reset(struct pmu_cpu *cpu)
{
    for (unsigned side = 0; side < 2; side++)
        pmu_guest_tlb_add_array(&pmu_traps(cpu)->tlbs[side], 1, ENTRIES, 0);
    ppc_extra(cpu)->mmus[false].ctr = CTR_TWAM;
    ppc_extra(cpu)->mmus[true].ap = SWAPS_FOR_USER_PAGES;
}

bool pmu_ppc_mmu_has_mode(unsigned spr, uint32_t value)
{
    return (spr != MI_CTR && spr != MD_CTR) || !(value & (CTR_PPM | CTR_PPCS));
}

/* Until it is written, MD_AP is what Linux would set for the CPU's page tables. */
static struct ppc_mmu *mmu_of(struct ppc_extra *extra, bool for_fetches)
{
    if (!extra->data_ap_written)
        extra->mmus[false].ap =
            extra->risc.paging.controls & PMU_PAGING_PAN ? SWAPS_FOR_USER_PAGES : OPENS_USER_PAGES;
    return &extra->mmus[for_fetches];
}

/* What the protection bits of RPN allow. Whatever can be read can be executed. */
static unsigned page_rights(uint32_t rpn, bool as_user)
{
    enum { NO = 0, RO = PMU_PAGE_READ | PMU_PAGE_EXECUTE, RW = RO | PMU_PAGE_WRITE };
    static const uint8_t usual[4][2] = {{RW, NO}, {RW, RO}, {RW, RW}, {RO, RO}};
    unsigned protection = pmu_bits(rpn, RPN_PROTECTION_LSB, 2);

    if (rpn & RPN_EXTENDED)
        return protection & 1 && !as_user ? RO : NO;
    return usual[protection][as_user];
}

/* Two bits of the AP register, which the entry's group chooses, say how its own bits apply. */
static unsigned rights_of(const struct ppc_mmu *mmu, const struct pmu_guest_entry *entry, bool user)
{
    enum { AS_SUPERVISOR, AS_IS, SWAPPED, AS_USER, MANAGER = AS_USER };
    unsigned rule = pmu_bits(mmu->ap, 30 - 2 * pmu_bits(entry->tag, TWC_GROUP_LSB, 4), 2);

    if (mmu->ctr & CTR_GPM && rule != AS_IS)
        return rule == MANAGER ? PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE : 0;
    return page_rights(entry->data, rule == AS_USER || (rule == (user ? AS_IS : SWAPPED)));
}

bool pmu_ppc_look_up(struct pmu_cpu *cpu, uint64_t va, unsigned access, struct pmu_walk *walk)
{
    struct ppc_extra *extra = ppc_extra(cpu);
    bool fetch = access & PMU_PAGE_EXECUTE;

    if (!pmu_traps(cpu)->uses_tlbs)
        return false;
    /* The second part of an access that runs past 4G. The software TLB could not hold it. */
    if (va > UINT32_MAX) {
        *walk =
            (struct pmu_walk){.stop = PMU_WALK_OUT_OF_RANGE, .fault_code = FAULT_INVALID, .va = va};
        return true;
    }
    if (!(extra->msr & (fetch ? MSR_IR : MSR_DR))) {
        pmu_look_up_untranslated(walk, va, access, 32);
        return true;
    }

    const struct pmu_guest_entry *entry =
        pmu_guest_tlb_find(&pmu_traps(cpu)->tlbs[fetch], va, extra->casid);
    if (!entry) {
        pmu_look_up_missed(walk, va);
        return true;
    }

    unsigned allowed =
        entry->absent ? 0 : rights_of(mmu_of(extra, fetch), entry, access & PMU_PAGE_USER);
    unsigned withheld = (entry->data & RPN_CHANGED ? 0 : PMU_PAGE_WRITE) |
                        (entry->tag & TWC_GUARDED ? PMU_PAGE_EXECUTE : 0);

    pmu_look_up_found(walk, va, access, entry, allowed & ~withheld);
    if (walk->stop != PMU_WALK_OK)
        walk->fault_code = (entry->absent         ? FAULT_INVALID
                            : !(access & allowed) ? FAULT_PROTECTED
                            : fetch               ? FAULT_GUARDED
                                                  : 0) |
                           (access & PMU_PAGE_WRITE ? FAULT_STORE : 0);
    return true;
}

static struct pmu_guest_entry entry_of(uint32_t epn, uint32_t twc, uint32_t rpn)
{
    unsigned size = twc & TWC_SIZE;
    unsigned shift = size == TWC_8M ? 23 : size == TWC_512K ? 19 : rpn & RPN_SPS ? 14 : PAGE_SHIFT;

    return (struct pmu_guest_entry){
        .va = epn,
        .pa = rpn,
        .tag = twc,
        .data = rpn,
        .context = epn & ASID_MASK,
        .shift = epn & EPN_VALID && (rpn & RPN_SUBPAGES) == RPN_SUBPAGES ? shift : 0,
        .global = rpn & RPN_SHARED,
        .absent = !(twc & TWC_VALID) || !(rpn & RPN_VALID) || size == TWC_RESERVED,
    };
}

/* Gives the entry its place, and steps the index down. With RSV4 it keeps off the last four. */
static unsigned take_index(struct ppc_mmu *mmu, struct pmu_guest_entry *entry)
{
    unsigned index = pmu_bits(mmu->ctr, CTR_INDEX_LSB, CTR_INDEX_BITS);
    unsigned count = mmu->ctr & CTR_RSV4 ? UNRESERVED : ENTRIES;

    entry->locked = index >= count;
    mmu->ctr ^= (index ^ ((index && index < count ? index : count) - 1)) << CTR_INDEX_LSB;
    return index;
}

static uint32_t missed_epn(struct pmu_cpu *cpu, uint32_t va)
{
    return (va & -PMU_BIT(PAGE_SHIFT)) | EPN_VALID | ppc_extra(cpu)->casid;
}

void pmu_ppc_note_miss(struct pmu_cpu *cpu, bool for_fetches, uint32_t va)
{
    ppc_extra(cpu)->mmus[for_fetches].epn = missed_epn(cpu, va);
    if (!for_fetches)
        ppc_extra(cpu)->dar = va;
}

void pmu_ppc_refill(struct pmu_cpu *cpu, bool for_fetches, uint32_t va)
{
    enum { FROM_CELL = CELL_GUARDED | CELL_ACCESSED };
    struct pmu_walk walk;

    pmu_traps_walk(cpu, va, PMU_PAGE_READ, &walk);

    uint32_t top = walk.step_count > 0 ? walk.steps[0].entry : 0;
    uint32_t cell = walk.step_count > 1 ? walk.steps[1].entry : 0;
    uint32_t twc = (top & ~FROM_CELL) | (cell & FROM_CELL) | (cell & CELL_HUGE ? TWC_512K : 0);
    uint32_t rpn = (cell & ~CELL_HUGE) | RPN_SUBPAGES;

    if (for_fetches)
        rpn = (rpn & ~(1U << RPN_PROTECTION_LSB)) | RPN_EXTENDED |
              (cell & CELL_EXECUTABLE ? 1 << RPN_PROTECTION_LSB : 0);

    struct pmu_guest_entry entry = entry_of(missed_epn(cpu, va), twc, rpn);
    unsigned index = take_index(&ppc_extra(cpu)->mmus[for_fetches], &entry);

    pmu_guest_tlb_put(&pmu_traps(cpu)->tlbs[for_fetches], index, entry);
    pmu_traps_remap(cpu);
}

void pmu_ppc_invalidate(struct pmu_cpu *cpu, bool all, uint32_t va)
{
    if (all)
        pmu_cpu_empty_guest_tlbs(cpu);
    else if (pmu_traps(cpu)->uses_tlbs)
        pmu_cpu_drop_guest_page(cpu, va);
    else
        pmu_cpu_flush(cpu, PMU_FLUSH_PAGE, va);
}

/* What one cell covers: 4K, or without TWAM 1K. */
static unsigned cell_shift(const struct ppc_mmu *data)
{
    return data->ctr & CTR_TWAM ? PAGE_SHIFT : PAGE_SHIFT - 2;
}

/* M_TWB and MD_TWC read as the addresses of the two entries that a walk for MD_EPN needs. */
static uint32_t top_address(const struct ppc_mmu *data, uint32_t root)
{
    unsigned shift = cell_shift(data) + INDEX_BITS;

    return (root & -(sizeof(uint32_t) << (32 - shift))) | (data->epn >> shift) * sizeof(uint32_t);
}

static uint32_t cell_address(const struct ppc_mmu *data)
{
    bool has_one_cell = (data->twc & TWC_SIZE) == TWC_8M;

    return (data->twc & -PMU_BIT(PAGE_SHIFT)) |
           (has_one_cell ? 0
                         : pmu_bits(data->epn, cell_shift(data), INDEX_BITS) * sizeof(uint32_t));
}

static uint32_t *storage_of(struct ppc_extra *extra, unsigned spr)
{
    struct ppc_mmu *mmu = mmu_of(extra, spr < MD_CTR);

    switch (spr) {
    case MI_CTR:
    case MD_CTR:
        return &mmu->ctr;
    case MI_AP:
    case MD_AP:
        return &mmu->ap;
    case MI_EPN:
    case MD_EPN:
        return &mmu->epn;
    case MI_TWC:
    case MD_TWC:
        return &mmu->twc;
    case MI_RPN:
    case MD_RPN:
        return &mmu->rpn;
    case M_CASID:
        return &extra->casid;
    default:
        return spr == M_TW ? &extra->scratch : NULL;
    }
}

static void after_write(struct pmu_cpu *cpu, unsigned spr)
{
    bool fetch = spr < MD_CTR;
    struct ppc_mmu *mmu = &ppc_extra(cpu)->mmus[fetch];

    if (spr == MI_RPN || spr == MD_RPN) {
        struct pmu_guest_entry entry = entry_of(mmu->epn, mmu->twc, mmu->rpn);
        unsigned index = take_index(mmu, &entry);

        pmu_traps_load(cpu, fetch, index, entry);
    } else if (spr == MI_CTR || spr == MD_CTR) {
        mmu->ctr &= CTR_BITS;
        for (unsigned i = UNRESERVED; i < ENTRIES; i++)
            pmu_traps(cpu)->tlbs[fetch].entries[i].locked = mmu->ctr & CTR_RSV4;
        pmu_traps_remap(cpu);
    } else if (spr == MI_AP || spr == MD_AP || spr == M_CASID) {
        ppc_extra(cpu)->casid &= ASID_MASK;
        ppc_extra(cpu)->data_ap_written |= spr == MD_AP;
        pmu_traps_remap(cpu);
    }
}

bool pmu_ppc_mmu_register(struct pmu_cpu *cpu, unsigned spr, uint32_t *value, bool write)
{
    const struct ppc_mmu *data = &ppc_extra(cpu)->mmus[false];
    uint32_t *stored = storage_of(ppc_extra(cpu), spr);

    if (spr == M_TWB && write) {
        pmu_risc(cpu)->paging.root = *value;
        /* The model's TLBs know no ASIDs, so for them another table is another address space. */
        if (!pmu_traps(cpu)->uses_tlbs)
            pmu_cpu_flush(cpu, PMU_FLUSH_LOCAL, 0);
    } else if (spr == M_TWB) {
        *value = top_address(data, pmu_risc(cpu)->paging.root);
    } else if (spr == MD_TWC && !write) {
        *value = cell_address(data);
    } else if (stored && write) {
        *stored = *value;
        after_write(cpu, spr);
    } else if (stored) {
        *value = *stored;
    }
    return stored || spr == M_TWB;
}
