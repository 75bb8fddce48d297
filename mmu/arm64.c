/* arm64's page tables: stage 1 for EL1 and EL0, with any granule and up to 48 address bits. */
#include "mmu/format.h"

enum {
    VALID = 1 << 0,
    NOT_BLOCK = 1 << 1,
    EL0_ACCESS = 1 << 6,
    READ_ONLY = 1 << 7,
    INNER_SHAREABLE = 3 << 8,
    ACCESS_FLAG = 1 << 10,
    NOT_GLOBAL = 1 << 11,
    PRESENT_INVALID = NOT_GLOBAL, /* Linux's PROT_NONE, where VALID is clear */
};
#define DBM PMU_BIT(51)
#define CONTIGUOUS PMU_BIT(52)
#define PXN PMU_BIT(53)
#define UXN PMU_BIT(54)
#define SOFTWARE_DIRTY PMU_BIT(55)
#define TABLE_PXN PMU_BIT(59)
#define TABLE_UXN PMU_BIT(60)
#define TABLE_NO_EL0 PMU_BIT(61)
#define TABLE_READ_ONLY PMU_BIT(62)

/* A fault's status code is one of these plus its level. */
enum {
    FSC_ADDRESS_SIZE = 0,
    FSC_TRANSLATION = 4,
    FSC_ACCESS_FLAG = 8,
    FSC_PERMISSION = 0xc,
    FSC_EXTERNAL = 0x14
};
enum { LAST_LEVEL = 3, ADDRESS_BITS = 48, FEWEST_VA_BITS = 25 };

static const struct granule {
    uint8_t shift;
    uint8_t usual_va_bits;
    uint8_t first_block_level;
    uint8_t run_bits[LAST_LEVEL + 1]; /* log2 of the entries in a contiguous run */
} granules[] = {
    {.shift = 12, .usual_va_bits = 48, .first_block_level = 1, .run_bits = {0, 4, 4, 4}},
    {.shift = 14, .usual_va_bits = 47, .first_block_level = 2, .run_bits = {0, 0, 5, 7}},
    {.shift = 16, .usual_va_bits = 42, .first_block_level = 2, .run_bits = {0, 0, 5, 5}},
};

static const struct granule *granule_of(const struct pmu_paging *paging)
{
    return &granules[paging->format - PMU_PAGING_ARM64_4K];
}

static unsigned level_shift(const struct granule *granule, unsigned level)
{
    return granule->shift + (granule->shift - 3) * (LAST_LEVEL - level);
}

static void describe(const struct pmu_paging *paging, struct pmu_layout *layout)
{
    static const char *const names[] = {"L0", "L1", "L2", "L3"};
    const struct granule *granule = granule_of(paging);
    struct pmu_leaf *leaf = layout->leaves;

    *layout = (struct pmu_layout){
        .va_bits =
            pmu_optional(paging->va_bits, FEWEST_VA_BITS, ADDRESS_BITS, granule->usual_va_bits),
        .pa_bits = pmu_optional(paging->pa_bits, 32, ADDRESS_BITS, ADDRESS_BITS),
        .two_roots = true,
    };
    for (unsigned level = 0; level <= LAST_LEVEL; level++) {
        unsigned shift = level_shift(granule, level);

        if (shift < layout->va_bits)
            layout->levels[layout->depth++] = (struct pmu_level){
                names[level], level, shift, pmu_min(granule->shift - 3, layout->va_bits - shift)};
    }
    for (unsigned level = LAST_LEVEL; level >= granule->first_block_level; level--) {
        unsigned shift = level_shift(granule, level);

        if (shift < layout->va_bits)
            *leaf++ = (struct pmu_leaf){shift, level};
        /* Linux makes no runs of level-1 blocks. */
        if (level > 1 && shift + granule->run_bits[level] < layout->va_bits)
            *leaf++ = (struct pmu_leaf){shift + granule->run_bits[level], level};
    }
}

static bool is_table(unsigned level, uint64_t entry)
{
    return level < LAST_LEVEL && entry & VALID && entry & NOT_BLOCK;
}

static struct pmu_entry decode(const struct pmu_paging *paging, unsigned level, uint64_t entry)
{
    const struct granule *granule = granule_of(paging);
    unsigned shift = level_shift(granule, level);

    if (is_table(level, entry))
        return (struct pmu_entry){.kind = PMU_ENTRY_TABLE,
                                  .address =
                                      pmu_bit_range(entry, ADDRESS_BITS - 1, granule->shift)};
    if (!(entry & (VALID | PRESENT_INVALID)) || level < granule->first_block_level ||
        (level == LAST_LEVEL) != !!(entry & NOT_BLOCK))
        return (struct pmu_entry){.kind = PMU_ENTRY_EMPTY};

    uint64_t size = PMU_BIT(shift + (entry & CONTIGUOUS ? granule->run_bits[level] : 0));
    /* Accessed and dirty state is kept for each entry of a run. */
    uint64_t own = ACCESS_FLAG | SOFTWARE_DIRTY | (entry & DBM ? READ_ONLY : 0);

    return (struct pmu_entry){
        .kind = PMU_ENTRY_PAGE,
        .address = pmu_bit_range(entry, ADDRESS_BITS - 1, shift),
        .size = size,
        .perf_size = level > 1 ? size : PMU_BIT(shift),
        .attributes = (entry ^ pmu_bit_range(entry, ADDRESS_BITS - 1, 12)) & ~own,
    };
}

static bool hardware_dirties(const struct pmu_paging *paging, uint64_t entry)
{
    return entry & DBM && paging->controls & PMU_PAGING_HA && paging->controls & PMU_PAGING_HD;
}

/* `above` is the table entries on the way, ORed together. */
static unsigned rights_of(const struct pmu_paging *paging, unsigned access, uint64_t entry,
                          uint64_t above)
{
    bool el0 = entry & EL0_ACCESS && !(above & TABLE_NO_EL0);
    bool writable =
        (!(entry & READ_ONLY) || hardware_dirties(paging, entry)) && !(above & TABLE_READ_ONLY);
    unsigned data = PMU_PAGE_READ | (writable ? PMU_PAGE_WRITE : 0);
    bool never_runs = writable && paging->controls & PMU_PAGING_WXN;

    if (access & PMU_PAGE_USER)
        return (el0 ? data : 0) |
               (entry & UXN || above & TABLE_UXN || (el0 && never_runs) ? 0 : PMU_PAGE_EXECUTE);
    return (el0 && paging->controls & PMU_PAGING_PAN ? 0 : data) |
           (entry & PXN || above & TABLE_PXN || (el0 && writable) || never_runs ? 0
                                                                                : PMU_PAGE_EXECUTE);
}

static void fault(struct pmu_walk *walk, enum pmu_walk_stop stop, unsigned status)
{
    walk->stop = stop;
    walk->fault_code = status;
}

static void reach_page(const struct pmu_paging *paging, unsigned access,
                       const struct pmu_level *level, const struct pmu_entry *page, uint64_t above,
                       struct pmu_walk *walk)
{
    uint64_t entry = walk->steps[walk->step_count - 1].entry;

    /* Each entry of a run holds its own address, so the level alone gives the offset. */
    pmu_walk_set_page(walk, access, page->address, PMU_BIT(level->shift),
                      rights_of(paging, access, entry, above));
    walk->leaf_size = walk->tlb_size = page->size;
    walk->perf_size = page->perf_size;
    if (entry & READ_ONLY && !(access & PMU_PAGE_WRITE))
        walk->rights &= ~PMU_PAGE_WRITE;
    if (!(entry & NOT_GLOBAL))
        walk->rights |= PMU_PAGE_GLOBAL;
    if (!(entry & ACCESS_FLAG) && !(paging->controls & PMU_PAGING_HA))
        fault(walk, PMU_WALK_NOT_ACCESSED, FSC_ACCESS_FLAG + level->number);
    else if (walk->stop)
        fault(walk, PMU_WALK_DENIED, FSC_PERMISSION + level->number);
}

static void walk_arm64(const struct pmu_paging *paging, const struct pmu_phys *phys,
                       unsigned access, struct pmu_walk *walk)
{
    struct pmu_layout layout;
    uint64_t above = 0;
    uint64_t table;
    uint64_t entry;

    describe(paging, &layout);
    if (!pmu_layout_root(&layout, paging, walk->va, &table)) {
        fault(walk, PMU_WALK_OUT_OF_RANGE, FSC_TRANSLATION);
        return;
    }
    for (const struct pmu_level *level = layout.levels;; level++) {
        uint64_t index = pmu_bits(walk->va, level->shift, level->bits);

        if (!pmu_walk_read(walk, phys, level->number, table + index * 8, 8, false, &entry)) {
            walk->fault_code = FSC_EXTERNAL + level->number;
            return;
        }

        struct pmu_entry found = decode(paging, level->number, entry);

        if (!(entry & VALID) || found.kind == PMU_ENTRY_EMPTY) {
            fault(walk, entry & VALID ? PMU_WALK_RESERVED : PMU_WALK_NOT_PRESENT,
                  FSC_TRANSLATION + level->number);
            return;
        }
        if (found.address >> layout.pa_bits) {
            fault(walk, PMU_WALK_RESERVED, FSC_ADDRESS_SIZE + level->number);
            return;
        }
        if (found.kind == PMU_ENTRY_PAGE) {
            reach_page(paging, access, level, &found, above, walk);
            return;
        }
        above |= paging->controls & PMU_PAGING_HPD ? 0 : entry;
        table = found.address;
    }
}

/* Sets AF and clears RDONLY. A walk that needs either succeeds only if hardware may do this. */
static void mark(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                 const struct pmu_walk *walk)
{
    const struct pmu_walk_step *leaf = &walk->steps[walk->step_count - 1];
    uint64_t entry = leaf->entry | ACCESS_FLAG;

    if (access & PMU_PAGE_WRITE)
        entry &= ~(uint64_t)READ_ONLY;
    if (entry != leaf->entry)
        pmu_mmu_write_entry(paging->format, phys, leaf->entry_pa, entry);
}

static uint64_t encode_table(const struct pmu_paging *paging, unsigned level, uint64_t table_pa,
                             bool user)
{
    (void)paging, (void)level, (void)user;
    return table_pa | VALID | NOT_BLOCK;
}

static bool encode_page(struct pmu_builder *builder, const struct pmu_page *page, uint64_t offset,
                        uint64_t *entry)
{
    unsigned rights = page->rights;
    bool is_run = page->leaf.shift > level_shift(granule_of(&builder->paging), page->leaf.level);

    *entry = (page->pa + offset) | ACCESS_FLAG | INNER_SHAREABLE | PXN | UXN |
             (page->leaf.level == LAST_LEVEL ? NOT_BLOCK : 0) | (is_run ? CONTIGUOUS : 0) |
             (rights & PMU_PAGE_WRITE ? DBM | SOFTWARE_DIRTY : READ_ONLY);
    if (!(rights & PMU_PAGE_ACCESS)) {
        *entry |= PRESENT_INVALID;
        return true;
    }
    *entry |= VALID | (rights & PMU_PAGE_USER ? EL0_ACCESS : 0) |
              (rights & PMU_PAGE_GLOBAL ? 0 : NOT_GLOBAL);
    if (rights & PMU_PAGE_EXECUTE)
        *entry &= ~(rights & PMU_PAGE_USER ? UXN : PXN);
    return true;
}

static const struct pmu_entry_field *fields(const struct pmu_paging *paging, unsigned level,
                                            uint64_t entry)
{
    static const struct pmu_entry_field table[] = {
        {"VALID", 0, 1, "valid"},
        {"TABLE", 1, 1, "points to a table"},
        {"PXNTable", 59, 1, "EL1 may execute nothing below"},
        {"UXNTable", 60, 1, "EL0 may execute nothing below"},
        {"APTable", 61, 2, "below, 1: no EL0 access; 2: read-only; 3: both"},
        {0},
    };
    static const struct pmu_entry_field leaf[] = {
        {"VALID", 0, 1, "valid"},
        {"PAGE", 1, 1, "a level-3 page, not a block"},
        {"AttrIndx", 2, 3, "memory type, as an index into MAIR_EL1"},
        {"NS", 5, 1, "non-secure"},
        {"USER", 6, 1, "AP[1]: EL0 may access"},
        {"RDONLY", 7, 1, "AP[2]: read-only"},
        {"SH", 8, 2, "shareability; 3 is inner"},
        {"AF", 10, 1, "access flag"},
        {"nG", 11, 1, "not global; with VALID clear, Linux's mark for PROT_NONE"},
        {"DBM", 51, 1, "hardware may clear RDONLY; Linux's mark for writable"},
        {"CONT", 52, 1, "one of a contiguous run"},
        {"PXN", 53, 1, "EL1 may not execute"},
        {"UXN", 54, 1, "EL0 may not execute"},
        {"DIRTY", 55, 1, "software: dirty"},
        {"SPECIAL", 56, 1, "software: has no struct page"},
        {0},
    };

    (void)paging;
    return is_table(level, entry) ? table : leaf;
}

const struct pmu_family pmu_arm64_family = {
    .arch = PMU_ARCH_ARM64,
    .fault_code_name = "FSC",
    .walk = walk_arm64,
    .describe = describe,
    .decode = decode,
    .encode_table = encode_table,
    .encode_page = encode_page,
    .fields = fields,
    .mark = mark,
};
