/*
 * The PowerPC 8xx's page tables, with the meanings that Linux's TLB miss handlers give to them. A
 * "top" entry covers 4M, and points to a table of "cells", which each cover 4K.
 */
#include <inttypes.h>

#include "mmu/format.h"

enum {
    VALID = 0x001, /* at both levels, as is GUARDED */
    GUARDED = 0x010,

    TOP_SIZE = 0x00c,
    TOP_512K = 0x004,
    TOP_RESERVED_SIZE = 0x008,
    TOP_8M = 0x00c,
    TOP_USER = 0x040,

    SHARED = 0x004,
    SPS = 0x008,
    ACCESSED = 0x020,
    EXECUTABLE = 0x040,
    DIRTY = 0x100,
    PROTECTION = 0x600,
    NO_ACCESS = 0x200,
    READ_ONLY = 0x600,
    HUGE_CELL = 0x800,

    FLAGS = 0xfff,
};

/* DSISR, or SRR1 for a fetch. */
enum {
    FAULT_INVALID = 0x40000000,
    FAULT_GUARDED = 0x10000000,
    FAULT_PROTECTION = 0x08000000,
    FAULT_STORE = 0x02000000,
};

enum { TOP = 1, CELL };
enum { SHIFT_4K = 12, SHIFT_16K = 14, SHIFT_512K = 19, TOP_SHIFT = 22, SHIFT_8M = 23 };
enum { LEVEL_BITS = 10, CELLS = 1 << LEVEL_BITS, CELL_BYTES = 4 };

static bool has_16k_base(const struct pmu_paging *paging)
{
    return paging->base_shift == SHIFT_16K;
}

static bool has_hugepd(const struct pmu_paging *paging)
{
    return paging->format == PMU_PAGING_8XX_HUGEPD;
}

static uint64_t address_of(uint64_t entry)
{
    return pmu_bit_range(entry, 31, SHIFT_4K);
}

static uint64_t cell_pa(uint64_t table, uint64_t va)
{
    return table + pmu_bits(va, SHIFT_4K, LEVEL_BITS) * CELL_BYTES;
}

static uint64_t cell_size(uint64_t cell)
{
    return PMU_BIT(cell & HUGE_CELL ? SHIFT_512K : cell & SPS ? SHIFT_16K : SHIFT_4K);
}

static void describe(const struct pmu_paging *paging, struct pmu_layout *layout)
{
    static const struct pmu_leaf leaves[] = {
        {SHIFT_4K, CELL}, {SHIFT_16K, CELL}, {SHIFT_512K, CELL}, {SHIFT_8M, TOP}, {0}};

    *layout = (struct pmu_layout){
        .depth = 2,
        .levels = {{"L1", TOP, TOP_SHIFT, LEVEL_BITS}, {"L2", CELL, SHIFT_4K, LEVEL_BITS}},
        .va_bits = 32,
        .pa_bits = 32,
    };
    memcpy(layout->leaves, leaves + has_16k_base(paging), sizeof leaves - sizeof *leaves);
}

static struct pmu_entry decode(const struct pmu_paging *paging, unsigned level, uint64_t entry)
{
    struct pmu_entry found = {
        .kind = PMU_ENTRY_PAGE, .address = address_of(entry), .attributes = entry & FLAGS};

    if (!(entry & VALID))
        return (struct pmu_entry){.kind = PMU_ENTRY_EMPTY};
    if (level == CELL) {
        found.size = found.perf_size = cell_size(entry);
        found.repeats = has_16k_base(paging) && found.size == PMU_BIT(SHIFT_16K);
    } else if ((entry & TOP_SIZE) == TOP_8M) {
        found.size = PMU_BIT(SHIFT_8M);
        found.indirect = true;
    } else {
        found.kind = PMU_ENTRY_TABLE;
        found.user = entry & TOP_USER;
    }
    return found;
}

static uint64_t perf_size_of_8m(const struct pmu_paging *paging, const struct pmu_phys *phys,
                                uint64_t table, uint64_t va)
{
    /* Before 6.11, perf indexed the one-cell hugepd as if it were a whole table. */
    bool mistaken = has_hugepd(paging) && paging->controls & PMU_PAGING_AS_LINUX;
    uint64_t base_page = va & -PMU_BIT(has_16k_base(paging) ? SHIFT_16K : SHIFT_4K);
    uint64_t pa = has_hugepd(paging) && !mistaken ? table : cell_pa(table, base_page);
    uint64_t cell;

    if (!pmu_mmu_read_entry(paging->format, phys, pa, &cell) || !(cell & VALID))
        return 0;
    return mistaken ? cell_size(cell) : PMU_BIT(SHIFT_8M);
}

/* What the protection group and the cell allow, were the page dirty and not guarded. */
static unsigned rights_of(const struct pmu_paging *paging, unsigned access, uint64_t top,
                          uint64_t cell)
{
    unsigned rights = PMU_PAGE_READ | (cell & PROTECTION ? 0 : PMU_PAGE_WRITE) |
                      (cell & EXECUTABLE ? PMU_PAGE_EXECUTE : 0);

    if (!(cell & ACCESSED) || (cell & PROTECTION) == NO_ACCESS)
        return 0;
    if (access & PMU_PAGE_USER)
        return top & TOP_USER ? rights : 0;
    if (top & TOP_USER)
        return paging->controls & PMU_PAGING_PAN ? 0 : rights & ~PMU_PAGE_EXECUTE;
    return rights;
}

static void reach_page(const struct pmu_paging *paging, unsigned access, uint64_t top,
                       uint64_t cell, struct pmu_walk *walk)
{
    unsigned allowed = rights_of(paging, access, top, cell);
    unsigned withheld =
        (cell & DIRTY ? 0 : PMU_PAGE_WRITE) | ((top | cell) & GUARDED ? PMU_PAGE_EXECUTE : 0);
    uint64_t size = (top & TOP_SIZE) == TOP_8M     ? PMU_BIT(SHIFT_8M)
                    : (top & TOP_SIZE) == TOP_512K ? PMU_BIT(SHIFT_512K)
                                                   : cell_size(cell);

    pmu_walk_set_page(walk, access, address_of(cell), size,
                      (allowed & ~withheld) | (cell & SHARED ? PMU_PAGE_GLOBAL : 0));
    /* perf reads another cell than hardware does, or ignores the size in the top entry. */
    if (top & TOP_SIZE)
        walk->perf_size = 0;
    if (!(cell & ACCESSED))
        walk->stop = PMU_WALK_NOT_ACCESSED;
    if (access & PMU_PAGE_ACCESS & ~allowed)
        walk->fault_code = FAULT_PROTECTION;
    else if (access & withheld & PMU_PAGE_EXECUTE)
        walk->fault_code = FAULT_GUARDED;
}

static bool read_valid(struct pmu_walk *walk, const struct pmu_phys *phys, unsigned level,
                       uint64_t pa, uint64_t *entry)
{
    if (!pmu_walk_read(walk, phys, level, pa, CELL_BYTES, true, entry))
        return false;
    if (!(*entry & VALID))
        walk->stop = PMU_WALK_NOT_PRESENT;
    else if (level == TOP && (*entry & TOP_SIZE) == TOP_RESERVED_SIZE)
        walk->stop = PMU_WALK_RESERVED;
    return walk->stop == PMU_WALK_OK;
}

static void walk_8xx(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                     struct pmu_walk *walk)
{
    uint64_t va = walk->va;
    uint64_t top_pa = address_of(paging->root) + (va >> TOP_SHIFT) * CELL_BYTES;
    uint64_t top;
    uint64_t cell;

    if (va >> 32)
        walk->stop = PMU_WALK_OUT_OF_RANGE;
    /* For 8M the hardware does not index the table, which is why one walk serves both layouts. */
    if (!walk->stop && read_valid(walk, phys, TOP, top_pa, &top) &&
        read_valid(walk, phys, CELL, cell_pa(address_of(top), (top & TOP_SIZE) == TOP_8M ? 0 : va),
                   &cell))
        reach_page(paging, access, top, cell, walk);
    else
        walk->fault_code = FAULT_INVALID;
    if (walk->stop && access & PMU_PAGE_WRITE)
        walk->fault_code |= FAULT_STORE;
}

static uint64_t encode_table(const struct pmu_paging *paging, unsigned level, uint64_t table_pa,
                             bool user)
{
    (void)paging, (void)level;
    return table_pa | VALID | (user ? TOP_USER : 0);
}

static uint64_t encode_cell(const struct pmu_page *page, uint64_t offset)
{
    unsigned rights = page->rights;

    return (page->pa + offset) | VALID | ACCESSED | (page->leaf.shift > SHIFT_4K ? SPS : 0) |
           (page->leaf.shift > SHIFT_16K ? HUGE_CELL : 0) |
           (rights & PMU_PAGE_EXECUTE ? EXECUTABLE : 0) | (rights & PMU_PAGE_GLOBAL ? SHARED : 0) |
           (rights & PMU_PAGE_WRITE    ? DIRTY
            : rights & PMU_PAGE_ACCESS ? READ_ONLY
                                       : NO_ACCESS);
}

static bool encode_page(struct pmu_builder *builder, const struct pmu_page *page, uint64_t offset,
                        uint64_t *entry)
{
    const struct pmu_paging *paging = &builder->paging;
    uint64_t table;

    if (page->leaf.level == CELL) {
        *entry =
            encode_cell(page, has_16k_base(paging) && page->leaf.shift == SHIFT_16K ? 0 : offset);
        return true;
    }
    if (has_hugepd(paging) && offset)
        return true;
    if (!builder->allocate(builder->phys.context, CELLS * CELL_BYTES, &table))
        return false;
    for (uint64_t i = 0; i < (has_hugepd(paging) ? 1 : CELLS); i++)
        pmu_mmu_write_entry(paging->format, &builder->phys, table + i * CELL_BYTES,
                            encode_cell(page, offset + (i << SHIFT_4K)));
    *entry = encode_table(paging, TOP, table, page->rights & PMU_PAGE_USER) | TOP_8M;
    return true;
}

static void check_8m(struct pmu_table_check *check, uint64_t va, uint64_t first_entry_pa)
{
    enum pmu_paging_format format = check->paging->format;
    bool shared = has_hugepd(check->paging);
    uint64_t tops[2] = {0};
    uint64_t first = 0;

    for (unsigned half = 0; half < 2; half++)
        pmu_mmu_read_entry(format, check->phys, first_entry_pa + half * CELL_BYTES, &tops[half]);
    if (shared != (tops[0] == tops[1])) {
        pmu_table_check_report(
            check, va, first_entry_pa + CELL_BYTES,
            "the two top entries of the 8M page at 0x%" PRIx64 " %s: 0x%" PRIx64 " and 0x%" PRIx64,
            va, shared ? "disagree" : "share a table, as a hugepd does", tops[0], tops[1]);
        return;
    }
    for (uint64_t i = 0; i < (shared ? 1 : 2 * CELLS); i++) {
        uint64_t pa = cell_pa(address_of(tops[i / CELLS]), i << SHIFT_4K);
        uint64_t cell;

        if (!pmu_mmu_read_entry(format, check->phys, pa, &cell)) {
            pmu_table_check_report(check, va, pa,
                                   "the table of the 8M page at 0x%" PRIx64 " is outside RAM", va);
            return;
        }
        if (!i)
            first = (cell & ~pmu_bit_range(cell, SHIFT_8M - 1, SHIFT_4K));

        /* Linux leaves the top entries in place while the page is absent. */
        uint64_t wanted = first & VALID ? first + (i << SHIFT_4K) : cell & ~(uint64_t)VALID;

        if (cell != wanted) {
            pmu_table_check_report(check, va, pa,
                                   "cell %" PRIu64 " of the 8M page at 0x%" PRIx64 " is 0x%" PRIx64
                                   ", not 0x%" PRIx64,
                                   i, va, cell, wanted);
            return;
        }
    }
}

static const struct pmu_entry_field *fields(const struct pmu_paging *paging, unsigned level,
                                            uint64_t entry)
{
    static const struct pmu_entry_field top[] = {
        {"V", 0, 1, "valid"},
        {"PS", 2, 2, "size; 0: the cell decides, 1: 512K, 3: 8M"},
        {"GUARDED", 4, 1, "no fetches"},
        {"USER", 6, 1, "the user's protection group"},
        {0},
    };
    static const struct pmu_entry_field cell[] = {
        {"V", 0, 1, "valid"},
        {"CI", 1, 1, "uncached"},
        {"SH", 2, 1, "shared: matches every ASID"},
        {"SPS", 3, 1, "larger than 4K"},
        {"GUARDED", 4, 1, "no fetches"},
        {"ACCESSED", 5, 1, "accessed"},
        {"EXEC", 6, 1, "executable"},
        {"SPECIAL", 7, 1, "software: has no struct page"},
        {"DIRTY", 8, 1, "dirty"},
        {"PP", 9, 2, "0: read and write, 1: no access, 3: read-only"},
        {"HUGE", 11, 1, "512K, unless the top entry says 8M"},
        {0},
    };

    (void)paging, (void)entry;
    return level == TOP ? top : cell;
}

const struct pmu_family pmu_ppc8xx_family = {
    .arch = PMU_ARCH_PPC8XX,
    .big_endian = true,
    .root_holds_privilege = true,
    .fault_code_name = "DSISR",
    .walk = walk_8xx,
    .describe = describe,
    .decode = decode,
    .encode_table = encode_table,
    .encode_page = encode_page,
    .fields = fields,
    .indirect_perf_size = perf_size_of_8m,
    .check_indirect = check_8m,
};
