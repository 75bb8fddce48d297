/* The UltraSPARC's MMU: its TLBs, and the address spaces through which software fills them. */
#include "cpu/sparc64/internal.h"

/* The spaces for fetches. Each has its twin for data eight further on. */
enum { REGISTERS = 0x50, POINTER_8K, POINTER_64K, POINTER_DIRECT, DATA_IN, DATA_ACCESS, TAG_READ };
enum { DEMAP = TAG_READ + 1, FOR_DATA = 8, DCU_CONTROL = 0x45 };
/* Addresses in the first of those. */
enum { TAG_TARGET, PRIMARY_CONTEXT = 0x08, SECONDARY_CONTEXT = 0x10, SFSR = 0x18, SFAR = 0x20 };
enum { TSB = 0x28, TAG_ACCESS = 0x30, WATCHPOINTS = 0x38, EXTENSIONS = 0x48, REGISTERS_END = 0x60 };

enum context_kind { PRIMARY, SECONDARY, NUCLEUS, PHYSICAL };
enum { DEMAP_PAGE, DEMAP_CONTEXT, DEMAP_ALL };
enum { SMALL_ARRAY, BASE_ARRAY, HUGE_ARRAY };
enum { PAGE_SHIFT = 13, SHIFT_64K = 16, SHIFT_4M = 22, SHIFT_256M = 28, PA_BITS = 43 };
enum { TSB_SPLIT = 1 << 12, TSB_INDEX_BITS = 9, TSB_ENTRY_SHIFT = 4, TARGET_CONTEXT_LSB = 48 };
enum { DCU_FETCHES = 1 << 2, DCU_DATA = 1 << 3 }; /* each turns a TLB on */

enum { TTE_GLOBAL = 1, TTE_WRITABLE = 2, TTE_PRIVILEGED = 4, TTE_SIDE_EFFECTS = 8 };
enum { TTE_CACHEABLE = 0x30, TTE_LOCKED = 0x40, TTE_SIZE_HIGH = 48, TTE_SIZE_LSB = 61 };
#define TTE_NO_FAULT_ONLY PMU_BIT(60)
#define TTE_VALID PMU_BIT(63)

enum { SFSR_VALID = 1, SFSR_OVERWRITTEN = 2, SFSR_STORE = 4, SFSR_PRIVILEGED = 8 };
enum { SFSR_CONTEXT_LSB = 4, SFSR_MISS = 1 << 15, SFSR_ASI_LSB = 16, SFSR_NO_FAULT = 1 << 24 };
/* The fault types of SFSR. A look-up's fault_code has them above its trap. */
enum {
    PRIVILEGED_PAGE = 1 << 7,
    SIDE_EFFECTS = 1 << 8,
    BAD_ASI = 1 << 10,
    NO_FAULT_ONLY = 1 << 11
};
enum { TYPE_SHIFT = 8 };

#define CONTEXT_MASK PMU_MASK(PAGE_SHIFT)
#define CONTEXT_BITS UINT64_C(0xfc000000003f1fff)
#define TSB_BITS (~UINT64_C(0xff8))

/* The same arrays as the model's TLBs have. */
void pmu_sparc64_mmu_reset(struct pmu_cpu *cpu)
{
    struct pmu_guest_tlb *data = &pmu_traps(cpu)->tlbs[false], *code = &pmu_traps(cpu)->tlbs[true];

    pmu_guest_tlb_add_array(code, 1, 16, 0);
    pmu_guest_tlb_add_array(code, 64, 2, PMU_BIT(PAGE_SHIFT));
    pmu_guest_tlb_add_array(data, 1, 16, 0);
    pmu_guest_tlb_add_array(data, 256, 2, PMU_BIT(PAGE_SHIFT));
    pmu_guest_tlb_add_array(data, 256, 2, PMU_BIT(SHIFT_4M) | PMU_BIT(25) | PMU_BIT(SHIFT_256M));
    sparc_extra(cpu)->dcu_control = DCU_FETCHES | DCU_DATA;
}

/* The software TLB holds only the usual space. A quad alone may reach into a second page. */
static void drop_space_pages(struct pmu_cpu *cpu)
{
    pmu_soft_tlb_flush(cpu, false, sparc_extra(cpu)->space_address);
    pmu_soft_tlb_flush(cpu, false, sparc_extra(cpu)->space_address + 15);
}

void pmu_sparc64_enter_space(struct pmu_cpu *cpu, unsigned space, uint64_t address)
{
    if (!pmu_traps(cpu)->uses_tlbs)
        return;
    sparc_extra(cpu)->space = space;
    sparc_extra(cpu)->space_address = address;
    drop_space_pages(cpu);
}

void pmu_sparc64_leave_space(struct pmu_cpu *cpu)
{
    struct sparc_extra *extra = sparc_extra(cpu);

    if (!extra->space)
        return;
    extra->space = 0;
    drop_space_pages(cpu);
}

static unsigned space_of(const struct sparc_extra *extra, bool fetch)
{
    if (extra->space && !fetch)
        return extra->space;
    return extra->tl ? PMU_SPARC_ASI_NUCLEUS : PMU_SPARC_ASI_PRIMARY;
}

static bool is_as_user(unsigned space)
{
    space &= ~(PMU_SPARC_ASI_SECONDARY | PMU_SPARC_ASI_LITTLE);
    return space == PMU_SPARC_ASI_AS_USER || space == PMU_SPARC_ASI_BLOCK_AS_USER;
}

static enum context_kind kind_of(unsigned space)
{
    if (space >= PMU_SPARC_ASI_PRIMARY || is_as_user(space))
        return space & PMU_SPARC_ASI_SECONDARY ? SECONDARY : PRIMARY;
    space &= ~PMU_SPARC_ASI_LITTLE;
    return space == PMU_SPARC_ASI_NUCLEUS || space == PMU_SPARC_ASI_NUCLEUS_PAIR ? NUCLEUS
                                                                                 : PHYSICAL;
}

static unsigned context_of(const struct sparc_extra *extra, enum context_kind kind)
{
    return kind < NUCLEUS ? extra->contexts[kind] & CONTEXT_MASK : 0;
}

/* The log2 of the bytes in a TSB, with both its halves if it is split. */
static unsigned tsb_shift(uint64_t tsb)
{
    return TSB_INDEX_BITS + TSB_ENTRY_SHIFT + pmu_bits(tsb, 0, 3) + !!(tsb & TSB_SPLIT);
}

static bool is_pinned(struct pmu_cpu *cpu, uint64_t va)
{
    const struct pmu_traps *traps = pmu_traps(cpu);
    const struct sparc_extra *extra = sparc_extra(cpu);
    bool pinned = va >= traps->pinned_start && va < traps->pinned_end;

    for (unsigned side = 0; side < 2; side++) {
        uint64_t tsb = extra->mmus[side].tsb;

        pinned |= tsb && !((va ^ tsb) >> tsb_shift(tsb));
    }
    return pinned && extra->tl && traps->pinned_end;
}

/* The fault type that keeps any access in this space from the page, or 0. */
static unsigned refusal(uint64_t tte, unsigned space, unsigned access)
{
    if (tte & TTE_PRIVILEGED && (access & PMU_PAGE_USER || is_as_user(space)))
        return PRIVILEGED_PAGE;
    if (pmu_sparc64_is_no_fault(space))
        return tte & TTE_SIDE_EFFECTS ? SIDE_EFFECTS : 0;
    return tte & TTE_NO_FAULT_ONLY && !(access & PMU_PAGE_EXECUTE) ? NO_FAULT_ONLY : 0;
}

bool pmu_sparc64_look_up(struct pmu_cpu *cpu, uint64_t va, unsigned access, struct pmu_walk *walk)
{
    if (!pmu_traps(cpu)->uses_tlbs)
        return false;

    const struct sparc_extra *extra = sparc_extra(cpu);
    bool fetch = access & PMU_PAGE_EXECUTE;
    unsigned space = space_of(extra, fetch);
    enum context_kind kind = kind_of(space);
    bool translates = kind != PHYSICAL && extra->dcu_control & (fetch ? DCU_FETCHES : DCU_DATA);
    const struct pmu_guest_entry *entry =
        pmu_guest_tlb_find(&pmu_traps(cpu)->tlbs[fetch], va, context_of(extra, kind));

    if (!translates || (!entry && kind == NUCLEUS && is_pinned(cpu, va))) {
        pmu_look_up_untranslated(walk, va, access, PA_BITS);
    } else if (!entry) {
        pmu_look_up_missed(walk, va);
    } else {
        unsigned type = refusal(entry->data, space, access);
        unsigned writes = entry->data & TTE_WRITABLE ? PMU_PAGE_WRITE : 0;

        pmu_look_up_found(walk, va, access, entry,
                          type ? 0 : PMU_PAGE_READ | PMU_PAGE_EXECUTE | writes);
        walk->fault_code = type << TYPE_SHIFT | (!type   ? PMU_SPARC_PROTECTION
                                                 : fetch ? PMU_SPARC_FETCH_EXCEPTION
                                                         : PMU_SPARC_DATA_EXCEPTION);
    }
    return true;
}

unsigned pmu_sparc64_page_trap(const struct pmu_exit *raised)
{
    if (raised->error_code != PMU_TLB_MISSED)
        return pmu_bits(raised->error_code, 0, TYPE_SHIFT);
    return raised->access & PMU_PAGE_EXECUTE ? PMU_SPARC_ITLB_MISS : PMU_SPARC_DTLB_MISS;
}

void pmu_sparc64_note_fault(struct pmu_cpu *cpu, unsigned trap)
{
    struct sparc_extra *extra = sparc_extra(cpu);
    const struct pmu_exit *raised = &extra->risc.raised;
    bool paging = raised->fault == PMU_FAULT_PAGE, fetch = raised->access & PMU_PAGE_EXECUTE;
    bool bad_space = !paging && extra->space &&
                     (trap == PMU_SPARC_DATA_EXCEPTION || trap == PMU_SPARC_PRIVILEGED_ACTION);

    if (!paging && !bad_space && trap != PMU_SPARC_MISALIGNED)
        return;

    struct sparc_mmu *mmu = &extra->mmus[fetch];
    unsigned space = space_of(extra, fetch), kind = kind_of(space);
    unsigned type = raised->error_code == PMU_TLB_MISSED ? SFSR_MISS
                    : paging                             ? raised->error_code >> TYPE_SHIFT
                    : trap == PMU_SPARC_DATA_EXCEPTION   ? BAD_ASI
                                                         : 0;
    struct pmu_insn insn = {0};

    if (!fetch) {
        pmu_sparc64_decode(pmu_risc_current_word(cpu), space, &insn);
        extra->sfar = bad_space ? extra->space_address : raised->address;
    }

    bool stores = raised->access & PMU_PAGE_WRITE || insn.accesses[0].kind == PMU_ACCESS_STORE ||
                  insn.accesses[0].kind == PMU_ACCESS_MODIFY;

    mmu->sfsr = SFSR_VALID | (mmu->sfsr & SFSR_VALID ? SFSR_OVERWRITTEN : 0) |
                (stores ? SFSR_STORE : 0) | (extra->risc.privileged ? SFSR_PRIVILEGED : 0) |
                kind << SFSR_CONTEXT_LSB | type | space << SFSR_ASI_LSB |
                (pmu_sparc64_is_no_fault(space) ? SFSR_NO_FAULT : 0);
    if (!paging)
        return;
    mmu->tag_access = (raised->address & ~CONTEXT_MASK) | context_of(extra, kind);
    mmu->context_kind = pmu_min(kind, NUCLEUS);
    if (trap == PMU_SPARC_PROTECTION) {
        const struct pmu_guest_entry *entry = pmu_guest_tlb_find(
            &pmu_traps(cpu)->tlbs[false], raised->address, context_of(extra, kind));

        extra->protected_64k = entry && entry->shift == SHIFT_64K;
    }
}

static struct pmu_guest_entry entry_of(uint64_t tag, uint64_t tte)
{
    unsigned code = pmu_bits(tte, TTE_SIZE_HIGH, 1) << 2 | pmu_bits(tte, TTE_SIZE_LSB, 2);
    unsigned shift = PAGE_SHIFT + 3 * code;

    return (struct pmu_guest_entry){
        .va = tag,
        .pa = tte & PMU_MASK(PA_BITS),
        .tag = tag,
        .data = tte,
        .context = tag & CONTEXT_MASK,
        .shift = tte & TTE_VALID && shift <= SHIFT_256M ? shift : 0,
        .global = tte & TTE_GLOBAL,
        .locked = tte & TTE_LOCKED,
    };
}

/* The small array takes locked pages, and the sizes that no other does. */
static unsigned choose_index(struct pmu_guest_tlb *tlb, const struct pmu_guest_entry *entry)
{
    unsigned array = HUGE_ARRAY;

    while (array != SMALL_ARRAY &&
           (entry->locked || !(tlb->arrays[array].page_sizes & PMU_BIT(entry->shift))))
        array--;
    return pmu_guest_tlb_victim(tlb, array, entry);
}

unsigned pmu_sparc64_refill(struct pmu_cpu *cpu)
{
    const struct sparc_extra *extra = sparc_extra(cpu);
    const struct pmu_exit *raised = &extra->risc.raised;
    bool fetch = raised->access & PMU_PAGE_EXECUTE;
    struct pmu_guest_tlb *tlb = &pmu_traps(cpu)->tlbs[fetch];
    struct pmu_walk walk, as_user;

    pmu_traps_walk(cpu, raised->address, fetch ? PMU_PAGE_EXECUTE : PMU_PAGE_READ, &walk);
    if (walk.stop != PMU_WALK_OK)
        return walk.fault_code;
    pmu_traps_walk(cpu, raised->address, PMU_PAGE_READ | PMU_PAGE_USER, &as_user);

    uint64_t size = pmu_max(walk.tlb_size, PMU_BIT(PAGE_SHIFT));
    unsigned shift = pmu_min(__builtin_ctzll(size), fetch ? SHIFT_4M : SHIFT_256M);
    uint64_t code = (shift - PAGE_SHIFT) / 3;
    uint64_t tte = TTE_VALID | (code & 3) << TTE_SIZE_LSB | code >> 2 << TTE_SIZE_HIGH |
                   (walk.pa & PMU_MASK(PA_BITS) & -PMU_BIT(shift)) | TTE_CACHEABLE |
                   (walk.rights & PMU_PAGE_WRITE ? TTE_WRITABLE : 0) |
                   (walk.rights & PMU_PAGE_GLOBAL ? TTE_GLOBAL : 0) |
                   (as_user.stop == PMU_WALK_OK ? 0 : TTE_PRIVILEGED);
    unsigned context = context_of(extra, kind_of(space_of(extra, fetch)));
    struct pmu_guest_entry entry = entry_of((raised->address & ~CONTEXT_MASK) | context, tte);

    pmu_guest_tlb_put(tlb, choose_index(tlb, &entry), entry);
    pmu_traps_remap(cpu);
    return 0;
}

/* The address of the TSB's entry for the tag access register. */
static uint64_t tsb_pointer(const struct sparc_mmu *mmu, bool for_64k)
{
    uint64_t extension = mmu->extensions[mmu->context_kind];
    unsigned bits = TSB_INDEX_BITS + pmu_bits(mmu->tsb, 0, 3);
    uint64_t index = pmu_bits(mmu->tag_access, for_64k ? SHIFT_64K : PAGE_SHIFT, bits) ^
                     pmu_bits(extension, 3, TSB_INDEX_BITS);

    if (for_64k && mmu->tsb & TSB_SPLIT)
        index |= PMU_BIT(bits);
    return ((mmu->tsb ^ extension) & -PMU_BIT(tsb_shift(mmu->tsb))) | index << TSB_ENTRY_SHIFT;
}

static uint64_t *storage_of(struct sparc_extra *extra, bool fetch, uint64_t va)
{
    struct sparc_mmu *mmu = &extra->mmus[fetch];

    switch (va) {
    case PRIMARY_CONTEXT:
    case SECONDARY_CONTEXT:
        return fetch ? NULL : &extra->contexts[va == SECONDARY_CONTEXT];
    case SFSR:
        return &mmu->sfsr;
    case SFAR:
        return fetch ? NULL : &extra->sfar;
    case TSB:
        return &mmu->tsb;
    case TAG_ACCESS:
        return &mmu->tag_access;
    default:
        return va >= EXTENSIONS && va < REGISTERS_END ? &mmu->extensions[(va - EXTENSIONS) / 8]
                                                      : NULL;
    }
}

static bool move_register(struct pmu_cpu *cpu, bool fetch, uint64_t va, uint64_t *value, bool write)
{
    uint64_t tag = sparc_extra(cpu)->mmus[fetch].tag_access;
    uint64_t *stored = storage_of(sparc_extra(cpu), fetch, va);

    if (va == TAG_TARGET && !write) {
        *value = (tag & CONTEXT_MASK) << TARGET_CONTEXT_LSB | tag >> SHIFT_4M;
        return true;
    }
    if (stored && write) {
        *stored = *value & (va <= SECONDARY_CONTEXT ? CONTEXT_BITS
                            : va == TSB             ? TSB_BITS
                                                    : UINT64_MAX);
        pmu_traps_remap(cpu);
    } else if (stored) {
        *value = *stored;
    }
    return stored;
}

bool pmu_sparc64_system_register(void *context, uint32_t address, uint64_t *value, bool write)
{
    return move_register(context, !(address >> 8 & FOR_DATA), address & UINT8_MAX, value, write);
}

/* Bits 17:16 of the address are 0 for the small array, and 2 and 3 for the others. */
static bool use_entry(struct pmu_cpu *cpu, unsigned space, uint64_t va, uint64_t *value, bool write)
{
    bool fetch = !(space & FOR_DATA), of_tag = (space & ~FOR_DATA) == TAG_READ;
    struct pmu_guest_tlb *tlb = &pmu_traps(cpu)->tlbs[fetch];
    unsigned number = pmu_bits(va, 16, 2);
    const struct pmu_guest_array *array = &tlb->arrays[number ? number - 1 : SMALL_ARRAY];

    if (number == 1 || !array->ways || (write && of_tag))
        return false;

    unsigned index = array->first + (va >> 3) % ((uint64_t)array->sets * array->ways);
    const struct pmu_guest_entry *entry = &tlb->entries[index];

    if (write)
        pmu_traps_load(cpu, fetch, index,
                       entry_of(sparc_extra(cpu)->mmus[fetch].tag_access, *value));
    else
        *value = of_tag ? entry->tag : entry->data & ~(entry->shift ? 0 : TTE_VALID);
    return true;
}

/* Bits 7:6 of the address say what goes, and bits 5:4 of which context. */
static void demap(struct pmu_cpu *cpu, bool fetch, uint64_t va)
{
    struct pmu_guest_tlb *tlb = &pmu_traps(cpu)->tlbs[fetch];
    unsigned what = pmu_bits(va, 6, 2), kind = pmu_bits(va, 4, 2);
    bool has_context = kind != PHYSICAL && !(fetch && kind == SECONDARY);

    if (what == DEMAP_ALL)
        pmu_guest_tlb_drop_unlocked(tlb);
    for (unsigned i = 0; has_context && what < DEMAP_ALL && i < tlb->count; i++) {
        struct pmu_guest_entry *entry = &tlb->entries[i];
        bool in_context = entry->context == context_of(sparc_extra(cpu), kind);

        if (what == DEMAP_PAGE ? pmu_guest_entry_holds(entry, va) && (in_context || entry->global)
                               : in_context && !entry->global)
            entry->shift = 0;
    }
    pmu_traps_remap(cpu);
}

bool pmu_sparc64_is_mmu_space(unsigned space)
{
    return space == DCU_CONTROL || (space & 0xf0) == REGISTERS;
}

static bool use_space(struct pmu_cpu *cpu, unsigned space, uint64_t va, uint64_t *value, bool write)
{
    struct sparc_extra *extra = sparc_extra(cpu);
    bool fetch = !(space & FOR_DATA);
    struct pmu_guest_tlb *tlb = &pmu_traps(cpu)->tlbs[fetch];
    unsigned which = space & ~FOR_DATA;

    if (space == DCU_CONTROL && write) {
        extra->dcu_control = *value;
        pmu_traps_remap(cpu);
    } else if (space == DCU_CONTROL) {
        *value = extra->dcu_control;
    } else if (which == REGISTERS) {
        return move_register(cpu, fetch, va, value, write);
    } else if (which == DATA_ACCESS || which == TAG_READ) {
        return use_entry(cpu, space, va, value, write);
    } else if (which == DATA_IN && write) {
        struct pmu_guest_entry entry = entry_of(extra->mmus[fetch].tag_access, *value);

        pmu_traps_load(cpu, fetch, choose_index(tlb, &entry), entry);
    } else if (which == DEMAP && write) {
        demap(cpu, fetch, va);
    } else if (which <= POINTER_DIRECT && space != POINTER_DIRECT && !write) {
        *value = tsb_pointer(&extra->mmus[fetch],
                             which == POINTER_DIRECT ? extra->protected_64k : which == POINTER_64K);
    } else {
        return false;
    }
    return true;
}

void pmu_sparc64_use_mmu(struct pmu_cpu *cpu, unsigned space, uint64_t va, uint64_t *value,
                         bool write)
{
    if (va % sizeof *value)
        pmu_risc_misaligned(cpu, va, 0);
    if (space == REGISTERS + FOR_DATA && va >= WATCHPOINTS && va < EXTENSIONS)
        pmu_risc_raise(cpu, PMU_FAULT_UNSUPPORTED, PMU_SPARC_DATA_EXCEPTION);
    if (!use_space(cpu, space, va, value, write))
        pmu_risc_raise(cpu, PMU_FAULT_PROTECTION, PMU_SPARC_DATA_EXCEPTION);
}
