/*
 * sparc64's page tables. Hardware defines only the TTE, which is a TLB entry, and the TSB, a cache
 * of TTEs in memory. The tables are Linux's, and the walk is that of its TLB miss handlers: first
 * the two TSBs, then the tables.
 */
#include <inttypes.h>

#include "mmu/format.h"

#define VALID PMU_BIT(63)
#define HUGE_LEAF PMU_BIT(56)
#define SUN4U_SIZE_HIGH PMU_BIT(48)

enum { PTE = 1, PMD, PUD, PGD };
enum { PAGE_SHIFT = 13, LEVEL_BITS = 10, TAG_SHIFT = 22, TSB_ENTRY_BYTES = 16 };
enum { CODE_512K = 2, CODE_4M, CODE_32M, CODE_256M };

enum {
    TRAP_FETCH_EXCEPTION = 0x08,
    TRAP_FETCH_TSB_MISS = 0x09,
    TRAP_DATA_EXCEPTION = 0x30,
    TRAP_DATA_TSB_MISS = 0x31,
    TRAP_FETCH_TLB_MISS = 0x64,
    TRAP_DATA_TLB_MISS = 0x68,
    TRAP_PROTECTION = 0x6c,
};

struct variant {
    unsigned pa_bits, usual_va_bits;
    uint64_t writable, privileged, executable, cacheable, global;
    uint64_t present, may_write, may_read, accessed, modified; /* Linux's */
};

static const struct variant sun4u = {
    .pa_bits = 43,
    .usual_va_bits = 53,
    .writable = PMU_BIT(1),
    .privileged = PMU_BIT(2),
    .executable = PMU_BIT(12),
    .cacheable = PMU_BIT(5) | PMU_BIT(4),
    .global = PMU_BIT(0),
    .present = PMU_BIT(7),
    .may_write = PMU_BIT(8),
    .may_read = PMU_BIT(9),
    .accessed = PMU_BIT(10),
    .modified = PMU_BIT(11),
};

static const struct variant sun4v = {
    .pa_bits = 56,
    .usual_va_bits = 52,
    .writable = PMU_BIT(6),
    .privileged = PMU_BIT(8),
    .executable = PMU_BIT(7),
    .cacheable = PMU_BIT(10) | PMU_BIT(9),
    .present = PMU_BIT(4),
    .may_write = PMU_BIT(58),
    .may_read = PMU_BIT(59),
    .accessed = PMU_BIT(60),
    .modified = PMU_BIT(61),
};

static const struct variant *variant_of(const struct pmu_paging *paging)
{
    return paging->format == PMU_PAGING_SUN4U ? &sun4u : &sun4v;
}

static unsigned size_code(const struct variant *variant, uint64_t tte)
{
    return variant == &sun4v ? tte & 7 : pmu_bits(tte, 61, 2) | (tte & SUN4U_SIZE_HIGH ? 4 : 0);
}

static uint64_t size_of(unsigned code)
{
    return PMU_BIT(PAGE_SHIFT + 3 * code);
}

static void describe(const struct pmu_paging *paging, struct pmu_layout *layout)
{
    const struct variant *variant = variant_of(paging);

    *layout = (struct pmu_layout){
        .depth = 4,
        .levels = {{"PGD", PGD, 43, LEVEL_BITS},
                   {"PUD", PUD, 33, LEVEL_BITS},
                   {"PMD", PMD, 23, LEVEL_BITS},
                   {"PTE", PTE, PAGE_SHIFT, LEVEL_BITS}},
        .leaves = {{PAGE_SHIFT, PTE}, {16, PTE}, {23, PMD}, {28, PMD}},
        .va_bits = pmu_optional(paging->va_bits, 44, 53, variant->usual_va_bits),
        .pa_bits = pmu_optional(paging->pa_bits, 32, variant->pa_bits, variant->pa_bits),
        .sign_extends = true,
    };
    if (variant == &sun4v) {
        layout->leaves[4] = (struct pmu_leaf){31, PMD};
        layout->leaves[5] = (struct pmu_leaf){34, PUD};
    }
}

static bool is_tte(unsigned level, uint64_t entry)
{
    return level == PTE || level >= PMU_LEVEL_TSB || (level != PGD && entry & HUGE_LEAF);
}

static struct pmu_entry decode(const struct pmu_paging *paging, unsigned level, uint64_t entry)
{
    const struct variant *variant = variant_of(paging);
    uint64_t address = pmu_bit_range(entry, variant->pa_bits - 1, PAGE_SHIFT);
    unsigned code = size_code(variant, entry);

    if (!is_tte(level, entry))
        return (struct pmu_entry){.kind = entry ? PMU_ENTRY_TABLE : PMU_ENTRY_EMPTY,
                                  .address = address};
    if (!(entry & (VALID | variant->present)))
        return (struct pmu_entry){.kind = PMU_ENTRY_EMPTY};

    /* Linux reports the base page's size for size codes that it never makes. */
    bool unknown = code == CODE_512K || code == CODE_32M || (variant == &sun4u && code > CODE_256M);
    bool reported = entry & variant->present && !(paging->controls & PMU_PAGING_AS_LINUX);

    return (struct pmu_entry){
        .kind = PMU_ENTRY_PAGE,
        .address = address,
        .size = size_of(code) * (code == CODE_4M && entry & HUGE_LEAF ? 2 : 1),
        .perf_size = reported ? size_of(unknown ? 0 : code) : 0,
        .attributes = entry ^ address,
    };
}

/* The TTE that the handler loads. For a huge leaf, address bits from 4M up come from the VA. */
static uint64_t tte_of(const struct pmu_walk *walk)
{
    const struct pmu_walk_step *leaf = &walk->steps[walk->step_count - 1];
    uint64_t from_va = leaf->level == PUD   ? pmu_bit_range(UINT64_MAX, 32, TAG_SHIFT)
                       : leaf->level == PMD ? PMU_BIT(TAG_SHIFT)
                                            : 0;

    return (leaf->entry & ~from_va) | (walk->va & from_va);
}

static uint64_t tsb_base(const struct pmu_paging *paging, unsigned level)
{
    return level == PMU_LEVEL_TSB ? paging->tsb : paging->huge_tsb;
}

static unsigned tsb_index_shift(unsigned level)
{
    return level == PMU_LEVEL_TSB ? PAGE_SHIFT : TAG_SHIFT;
}

/* A TSB entry is a tag and then a TTE. */
static uint64_t tsb_entry_pa(const struct pmu_paging *paging, unsigned level, uint64_t va)
{
    return tsb_base(paging, level) +
           pmu_bits(va, tsb_index_shift(level), pmu_tsb_shift(paging)) * TSB_ENTRY_BYTES;
}

static bool tsb_hits(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned level,
                     struct pmu_walk *walk)
{
    uint64_t tag_pa = tsb_entry_pa(paging, level, walk->va);
    uint64_t tag;
    uint64_t tte;

    return tsb_base(paging, level) && pmu_mmu_read_entry(paging->format, phys, tag_pa, &tag) &&
           pmu_walk_read(walk, phys, level, tag_pa + 8, 8, true, &tte) &&
           tag == walk->va >> TAG_SHIFT && tte & VALID;
}

/* True if the last step is a TTE. */
static bool tables_hit(const struct pmu_paging *paging, const struct pmu_phys *phys,
                       const struct pmu_layout *layout, uint64_t table, struct pmu_walk *walk)
{
    for (const struct pmu_level *level = layout->levels;; level++) {
        uint64_t index = pmu_bits(walk->va, level->shift, level->bits);
        uint64_t entry;

        if (!pmu_walk_read(walk, phys, level->number, table + index * 8, 8, true, &entry))
            return false;
        if (!entry) {
            walk->stop = PMU_WALK_NOT_PRESENT;
            return false;
        }
        if (is_tte(level->number, entry))
            return true;
        table = decode(paging, level->number, entry).address;
    }
}

static void reach_page(const struct pmu_paging *paging, unsigned access, struct pmu_walk *walk)
{
    const struct variant *variant = variant_of(paging);
    unsigned level = walk->steps[walk->step_count - 1].level;
    uint64_t tte = tte_of(walk);
    unsigned code = size_code(variant, tte);

    if (!(tte & VALID)) {
        bool old = tte & variant->present && !(tte & variant->accessed);

        walk->stop = old ? PMU_WALK_NOT_ACCESSED : PMU_WALK_NOT_PRESENT;
        return;
    }
    if (variant == &sun4u && code > CODE_256M) {
        walk->stop = PMU_WALK_RESERVED;
        return;
    }

    struct pmu_entry page = decode(paging, level, tte);
    unsigned rights = PMU_PAGE_READ | (tte & variant->writable ? PMU_PAGE_WRITE : 0) |
                      (tte & variant->executable ? PMU_PAGE_EXECUTE : 0) |
                      (tte & variant->global ? PMU_PAGE_GLOBAL : 0);

    pmu_walk_set_page(walk, access, page.address, size_of(code),
                      access & PMU_PAGE_USER && tte & variant->privileged ? 0 : rights);
    walk->leaf_size = page.size;
    /* perf never looks in a TSB. Zero makes pmu_mmu_walk() get the size from the tables. */
    walk->perf_size = level >= PMU_LEVEL_TSB ? 0 : page.perf_size;
}

static uint32_t trap_of(const struct pmu_paging *paging, unsigned access,
                        const struct pmu_walk *walk)
{
    bool fetch = access & PMU_PAGE_EXECUTE;
    bool hypervisor = paging->format == PMU_PAGING_SUN4V;
    bool denied = walk->stop == PMU_WALK_DENIED;

    if (walk->stop == PMU_WALK_OUT_OF_RANGE || (denied && !walk->rights))
        return fetch ? TRAP_FETCH_EXCEPTION : TRAP_DATA_EXCEPTION;
    if (denied && !fetch)
        return TRAP_PROTECTION;
    /* sun4u has no execute bit in hardware: the miss handler refuses to load the entry. */
    if (denied && hypervisor)
        return TRAP_FETCH_EXCEPTION;
    if (hypervisor)
        return fetch ? TRAP_FETCH_TSB_MISS : TRAP_DATA_TSB_MISS;
    return fetch ? TRAP_FETCH_TLB_MISS : TRAP_DATA_TLB_MISS;
}

static void walk_sparc64(const struct pmu_paging *paging, const struct pmu_phys *phys,
                         unsigned access, struct pmu_walk *walk)
{
    struct pmu_layout layout;
    uint64_t root;

    describe(paging, &layout);
    if (!pmu_layout_root(&layout, paging, walk->va, &root))
        walk->stop = PMU_WALK_OUT_OF_RANGE;
    else if (tsb_hits(paging, phys, PMU_LEVEL_TSB, walk) ||
             tsb_hits(paging, phys, PMU_LEVEL_HUGE_TSB, walk) ||
             tables_hit(paging, phys, &layout, root, walk))
        reach_page(paging, access, walk);
    if (walk->stop != PMU_WALK_OK)
        walk->fault_code = trap_of(paging, access, walk);
}

static void refill_tsb(const struct pmu_paging *paging, const struct pmu_phys *phys,
                       unsigned access, const struct pmu_walk *walk)
{
    unsigned found = walk->steps[walk->step_count - 1].level;
    unsigned level = found == PTE ? PMU_LEVEL_TSB : PMU_LEVEL_HUGE_TSB;
    uint64_t tag_pa = tsb_entry_pa(paging, level, walk->va);

    (void)access;
    if (found >= PMU_LEVEL_TSB || !tsb_base(paging, level))
        return;
    pmu_mmu_write_entry(paging->format, phys, tag_pa, walk->va >> TAG_SHIFT);
    pmu_mmu_write_entry(paging->format, phys, tag_pa + 8, tte_of(walk));
}

static void flush_tsbs(const struct pmu_paging *paging, const struct pmu_phys *phys, uint64_t va,
                       uint64_t size)
{
    for (unsigned level = PMU_LEVEL_TSB; level <= PMU_LEVEL_HUGE_TSB; level++) {
        unsigned shift = tsb_index_shift(level);
        uint64_t entries = pmu_min(size >> shift, PMU_BIT(pmu_tsb_shift(paging)));

        for (uint64_t i = 0; i < entries && tsb_base(paging, level); i++) {
            uint64_t tag_pa = tsb_entry_pa(paging, level, va + (i << shift));
            uint64_t tag;

            if (pmu_mmu_read_entry(paging->format, phys, tag_pa, &tag) &&
                tag - (va >> TAG_SHIFT) <= (size - 1) >> TAG_SHIFT)
                pmu_mmu_write_entry(paging->format, phys, tag_pa + 8, 0);
        }
    }
}

static void check_tsb(struct pmu_table_check *check, unsigned level)
{
    struct pmu_paging tables = *check->paging;

    tables.tsb = tables.huge_tsb = 0;
    for (uint64_t i = 0; i < PMU_BIT(pmu_tsb_shift(&tables)); i++) {
        uint64_t tag_pa = tsb_base(check->paging, level) + i * TSB_ENTRY_BYTES;
        uint64_t tag;
        uint64_t tte;
        struct pmu_walk walk;

        if (!pmu_mmu_read_entry(tables.format, check->phys, tag_pa, &tag) ||
            !pmu_mmu_read_entry(tables.format, check->phys, tag_pa + 8, &tte)) {
            pmu_table_check_report(check, 0, tag_pa, "the TSB slot at 0x%" PRIx64 " is outside RAM",
                                   tag_pa);
            return;
        }

        uint64_t va = tag << TAG_SHIFT | (i << tsb_index_shift(level) & PMU_MASK(TAG_SHIFT));

        /* Linux empties an entry by giving it a tag that no address has. */
        if (!(tte & VALID) || va >> TAG_SHIFT != tag)
            continue;
        pmu_mmu_walk(&tables, check->phys, va, PMU_PAGE_READ, &walk);
        if (walk.stop != PMU_WALK_OK || tte_of(&walk) != tte)
            pmu_table_check_report(check, va, tag_pa,
                                   "the TSB slot at 0x%" PRIx64 " holds 0x%" PRIx64
                                   " for 0x%" PRIx64 ", which the tables no longer say",
                                   tag_pa, tte, va);
    }
}

static void check_tsbs(struct pmu_table_check *check)
{
    for (unsigned level = PMU_LEVEL_TSB; level <= PMU_LEVEL_HUGE_TSB; level++)
        if (tsb_base(check->paging, level))
            check_tsb(check, level);
}

static uint64_t encode_table(const struct pmu_paging *paging, unsigned level, uint64_t table_pa,
                             bool user)
{
    (void)paging, (void)level, (void)user;
    return table_pa;
}

static bool encode_page(struct pmu_builder *builder, const struct pmu_page *page, uint64_t offset,
                        uint64_t *entry)
{
    const struct variant *variant = variant_of(&builder->paging);
    uint64_t code = (page->leaf.shift - PAGE_SHIFT) / 3; /* 8M rounds down to 4M */
    unsigned rights = page->rights;

    *entry = (page->pa + offset) | variant->present | variant->accessed | variant->cacheable |
             (page->leaf.level == PTE ? 0 : HUGE_LEAF) |
             (variant == &sun4v ? code : (code & 3) << 61 | (code & 4 ? SUN4U_SIZE_HIGH : 0));
    if (rights & PMU_PAGE_ACCESS)
        *entry |=
            VALID | variant->may_read | (rights & PMU_PAGE_USER ? 0 : variant->privileged) |
            (rights & PMU_PAGE_WRITE ? variant->writable | variant->may_write | variant->modified
                                     : 0) |
            (rights & PMU_PAGE_EXECUTE ? variant->executable : 0) |
            (rights & PMU_PAGE_GLOBAL ? variant->global : 0);
    return true;
}

static const struct pmu_entry_field *fields(const struct pmu_paging *paging, unsigned level,
                                            uint64_t entry)
{
    static const struct pmu_entry_field none[] = {{0}};
    static const struct pmu_entry_field sun4u_fields[] = {
        {"G", 0, 1, "global"},
        {"W", 1, 1, "writable"},
        {"P", 2, 1, "privileged"},
        {"E", 3, 1, "accesses have side effects"},
        {"CV", 4, 1, "cacheable in virtually indexed caches"},
        {"CP", 5, 1, "cacheable in physically indexed caches"},
        {"L", 6, 1, "locked in the TLB"},
        {"PRESENT", 7, 1, "software: present"},
        {"WRITE", 8, 1, "software: may write"},
        {"READ", 9, 1, "software: may read"},
        {"ACCESSED", 10, 1, "software: accessed"},
        {"MODIFIED", 11, 1, "software: dirty"},
        {"EXEC", 12, 1, "software: executable"},
        {"SZ2", 48, 1, "adds 4 to SZ"},
        {"HUGE", 56, 1, "software: a leaf above the last level"},
        {"SPECIAL", 57, 1, "software: has no struct page"},
        {"IE", 59, 1, "inverts the byte order"},
        {"NFO", 60, 1, "no-fault loads only"},
        {"SZ", 61, 2, "the size is 8K times 8 to this power"},
        {"V", 63, 1, "valid"},
        {0},
    };
    static const struct pmu_entry_field sun4v_fields[] = {
        {"SZ", 0, 3, "the size is 8K times 8 to this power"},
        {"PRESENT", 4, 1, "software: present"},
        {"W", 6, 1, "writable"},
        {"EXEC", 7, 1, "executable"},
        {"P", 8, 1, "privileged"},
        {"CV", 9, 1, "cacheable in virtually indexed caches"},
        {"CP", 10, 1, "cacheable in physically indexed caches"},
        {"E", 11, 1, "accesses have side effects"},
        {"IE", 12, 1, "inverts the byte order"},
        {"HUGE", 56, 1, "software: a leaf above the last level"},
        {"SPECIAL", 57, 1, "software: has no struct page"},
        {"WRITE", 58, 1, "software: may write"},
        {"READ", 59, 1, "software: may read"},
        {"ACCESSED", 60, 1, "software: accessed"},
        {"MODIFIED", 61, 1, "software: dirty"},
        {"NFO", 62, 1, "no-fault loads only"},
        {"V", 63, 1, "valid"},
        {0},
    };

    if (!is_tte(level, entry))
        return none;
    return paging->format == PMU_PAGING_SUN4U ? sun4u_fields : sun4v_fields;
}

const struct pmu_family pmu_sparc64_family = {
    .arch = PMU_ARCH_SPARC64,
    .big_endian = true,
    .fault_code_name = "trap",
    .walk = walk_sparc64,
    .describe = describe,
    .decode = decode,
    .encode_table = encode_table,
    .encode_page = encode_page,
    .fields = fields,
    .mark = refill_tsb,
    .invalidate = flush_tsbs,
    .check_copies = check_tsbs,
};
