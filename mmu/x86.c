/* x86's page tables: none, 32-bit, PAE, and four or five levels. */
#include "mmu/format.h"

enum {
    PRESENT = 1 << 0,
    WRITABLE = 1 << 1,
    USER = 1 << 2,
    ACCESSED = 1 << 5,
    DIRTY = 1 << 6,
    LARGE = 1 << 7,
    GLOBAL = 1 << 8,
    PROT_NONE = GLOBAL, /* Linux's use of the bit in an entry that is not present */
};
#define NO_EXECUTE PMU_BIT(63)

enum {
    FAULT_PRESENT = 1 << 0,
    FAULT_WRITE = 1 << 1,
    FAULT_USER = 1 << 2,
    FAULT_RESERVED = 1 << 3,
    FAULT_FETCH = 1 << 4,
};

enum { PT = 1, PD, PDPT, PML4, PML5 };
enum { PAGE_SHIFT = 12, MOST_PA_BITS = 52 };

static bool is_narrow(const struct pmu_paging *paging)
{
    return paging->format == PMU_PAGING_X86_32;
}

static unsigned top_level(const struct pmu_paging *paging)
{
    return paging->format - PMU_PAGING_X86_32 + PD;
}

/* The four entries above a PAE directory have no rights and no accessed bit. */
static bool is_pae_root(const struct pmu_paging *paging, unsigned level)
{
    return paging->format == PMU_PAGING_X86_PAE && level == PDPT;
}

static unsigned level_shift(const struct pmu_paging *paging, unsigned level)
{
    return PAGE_SHIFT + (is_narrow(paging) ? 10 : 9) * (level - 1);
}

static unsigned level_bits(const struct pmu_paging *paging, unsigned level)
{
    return is_narrow(paging) ? 10 : is_pae_root(paging, level) ? 2 : 9;
}

static unsigned pa_bits(const struct pmu_paging *paging)
{
    return pmu_optional(paging->pa_bits, 32, MOST_PA_BITS, MOST_PA_BITS);
}

static bool is_leaf(const struct pmu_paging *paging, unsigned level, uint64_t entry)
{
    if (level == PT)
        return true;
    if (!(entry & LARGE) || level > PDPT || is_pae_root(paging, level))
        return false;
    return !is_narrow(paging) || paging->controls & PMU_PAGING_PSE;
}

static uint64_t frame_of(const struct pmu_paging *paging, unsigned level, uint64_t entry)
{
    uint64_t frame = pmu_bit_range(entry, MOST_PA_BITS - 1, level_shift(paging, level));

    /* PSE-36: a 4M entry keeps address bits 39:32 in bits 20:13. */
    return is_narrow(paging) && level == PD ? frame | pmu_bits(entry, 13, 8) << 32 : frame;
}

static bool has_reserved_bits(const struct pmu_paging *paging, unsigned level, uint64_t entry)
{
    bool large = level > PT && is_leaf(paging, level, entry);

    if (is_narrow(paging))
        return large && (entry & PMU_BIT(21) || frame_of(paging, level, entry) >> pa_bits(paging));

    unsigned highest = paging->format == PMU_PAGING_X86_PAE ? 62 : MOST_PA_BITS - 1;

    if (entry & NO_EXECUTE && (!(paging->controls & PMU_PAGING_NXE) || is_pae_root(paging, level)))
        return true;
    return pmu_bit_range(entry, highest, pa_bits(paging)) || (level > PDPT && entry & LARGE) ||
           (large && pmu_bit_range(entry, level_shift(paging, level) - 1, 13));
}

/* `all` has the bits that every level set, with NO_EXECUTE inverted. */
static unsigned rights_of(unsigned controls, unsigned access, uint64_t all)
{
    unsigned rights = PMU_PAGE_READ | (all & WRITABLE ? PMU_PAGE_WRITE : 0) |
                      (all & NO_EXECUTE ? PMU_PAGE_EXECUTE : 0);

    if (access & PMU_PAGE_USER)
        return all & USER ? rights : 0;
    if (!(controls & PMU_PAGING_WP))
        rights |= PMU_PAGE_WRITE;
    if (all & USER && controls & PMU_PAGING_SMEP)
        rights &= ~PMU_PAGE_EXECUTE;
    if (all & USER && controls & PMU_PAGING_SMAP)
        rights &= ~(PMU_PAGE_READ | PMU_PAGE_WRITE);
    return rights;
}

static void descend(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                    struct pmu_walk *walk)
{
    unsigned size = is_narrow(paging) ? 4 : 8;
    unsigned level = top_level(paging);
    uint64_t table = level >= PML4
                         ? pmu_bit_range(paging->root, pa_bits(paging) - 1, PAGE_SHIFT)
                         : pmu_bit_range(paging->root, 31, level == PDPT ? 5 : PAGE_SHIFT);
    uint64_t all = UINT64_MAX;
    uint64_t entry;

    for (;; level--) {
        uint64_t index = pmu_bits(walk->va, level_shift(paging, level), level_bits(paging, level));

        if (!pmu_walk_read(walk, phys, level, table + index * size, size, false, &entry))
            return;
        if (!(entry & PRESENT) || has_reserved_bits(paging, level, entry)) {
            walk->stop = entry & PRESENT ? PMU_WALK_RESERVED : PMU_WALK_NOT_PRESENT;
            return;
        }
        if (!is_pae_root(paging, level))
            all &= entry ^ NO_EXECUTE;
        if (is_leaf(paging, level, entry))
            break;
        table = pmu_bit_range(entry, MOST_PA_BITS - 1, PAGE_SHIFT);
    }
    pmu_walk_set_page(walk, access, frame_of(paging, level, entry),
                      PMU_BIT(level_shift(paging, level)),
                      rights_of(paging->controls, access, all));
    if (!(entry & DIRTY) && !(access & PMU_PAGE_WRITE))
        walk->rights &= ~PMU_PAGE_WRITE;
    if (entry & GLOBAL)
        walk->rights |= PMU_PAGE_GLOBAL;
}

static uint32_t fault_code(const struct pmu_paging *paging, unsigned access,
                           enum pmu_walk_stop stop)
{
    bool reports_fetches = paging->controls & PMU_PAGING_SMEP ||
                           (paging->controls & PMU_PAGING_NXE && !is_narrow(paging));

    return (stop == PMU_WALK_DENIED ? FAULT_PRESENT : 0) |
           (stop == PMU_WALK_RESERVED ? FAULT_PRESENT | FAULT_RESERVED : 0) |
           (access & PMU_PAGE_WRITE ? FAULT_WRITE : 0) | (access & PMU_PAGE_USER ? FAULT_USER : 0) |
           (access & PMU_PAGE_EXECUTE && reports_fetches ? FAULT_FETCH : 0);
}

static void walk_x86(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                     struct pmu_walk *walk)
{
    if (paging->format == PMU_PAGING_NONE) {
        pmu_walk_set_page(walk, access, walk->va, PMU_BIT(PAGE_SHIFT), PMU_PAGE_ACCESS);
        return;
    }

    /* Outside long mode an address wraps at 4G, so the upper bits need no check. */
    unsigned top = top_level(paging);

    if (top >= PML4 && walk->va != pmu_sign_extend(walk->va, level_shift(paging, top + 1))) {
        walk->stop = PMU_WALK_OUT_OF_RANGE;
        return;
    }
    descend(paging, phys, access, walk);
    if (walk->stop != PMU_WALK_OK)
        walk->fault_code = fault_code(paging, access, walk->stop);
}

static void mark(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                 const struct pmu_walk *walk)
{
    for (unsigned i = 0; i < walk->step_count; i++) {
        const struct pmu_walk_step *step = &walk->steps[i];
        bool dirties = i + 1 == walk->step_count && access & PMU_PAGE_WRITE;
        uint8_t bits = dirties ? ACCESSED | DIRTY : ACCESSED;

        if ((step->entry & bits) == bits || is_pae_root(paging, step->level))
            continue;

        uint8_t *low_byte = phys->at(phys->context, step->entry_pa, 1, true);

        if (low_byte)
            *low_byte |= bits;
    }
}

static void describe(const struct pmu_paging *paging, struct pmu_layout *layout)
{
    static const char *const names[] = {[PT] = "PT", "PD", "PDPT", "PML4", "PML5"};

    *layout =
        (struct pmu_layout){.va_bits = 32, .pa_bits = is_narrow(paging) ? 32 : pa_bits(paging)};
    if (paging->format == PMU_PAGING_NONE)
        return;
    for (unsigned level = top_level(paging); level >= PT; level--) {
        layout->levels[layout->depth++] = (struct pmu_level){
            names[level], level, level_shift(paging, level), level_bits(paging, level)};
        if (is_leaf(paging, level, LARGE))
            layout->leaves[level - PT] = (struct pmu_leaf){level_shift(paging, level), level};
    }
    layout->va_bits = layout->levels[0].shift + layout->levels[0].bits;
    layout->sign_extends = top_level(paging) >= PML4;
}

static struct pmu_entry decode(const struct pmu_paging *paging, unsigned level, uint64_t entry)
{
    uint64_t size = PMU_BIT(level_shift(paging, level));

    if (!is_leaf(paging, level, entry))
        return (struct pmu_entry){
            .kind = entry & PRESENT ? PMU_ENTRY_TABLE : PMU_ENTRY_EMPTY,
            .address = pmu_bit_range(entry, MOST_PA_BITS - 1, PAGE_SHIFT),
        };
    if (!(entry & (PRESENT | PROT_NONE)))
        return (struct pmu_entry){.kind = PMU_ENTRY_EMPTY};

    uint64_t inverted = entry ^ PMU_MASK(is_narrow(paging) ? 32 : MOST_PA_BITS);

    return (struct pmu_entry){
        .kind = PMU_ENTRY_PAGE,
        .address = frame_of(paging, level, entry & PRESENT ? entry : inverted),
        .size = size,
        /* Linux's pud_present(), unlike pmd_present(), overlooks PROT_NONE. */
        .perf_size = entry & PRESENT || level < PDPT ? size : 0,
    };
}

static uint64_t encode_table(const struct pmu_paging *paging, unsigned level, uint64_t table_pa,
                             bool user)
{
    (void)user; /* the leaf decides */
    return table_pa | PRESENT | (is_pae_root(paging, level) ? 0 : WRITABLE | USER | ACCESSED);
}

static bool encode_page(struct pmu_builder *builder, const struct pmu_page *page, uint64_t offset,
                        uint64_t *entry)
{
    const struct pmu_paging *paging = &builder->paging;
    bool has_no_execute = paging->controls & PMU_PAGING_NXE && !is_narrow(paging);
    uint64_t pa = page->pa + offset;

    *entry = ACCESSED | DIRTY | (page->leaf.level > PT ? LARGE : 0);
    if (!(page->rights & PMU_PAGE_ACCESS)) {
        /* Linux inverts the frame, so that speculation through the entry finds nothing. */
        *entry |=
            PROT_NONE | pmu_bit_range(~pa, is_narrow(paging) ? 31 : MOST_PA_BITS - 1, PAGE_SHIFT);
        return true;
    }
    *entry |= pa | PRESENT | (page->rights & PMU_PAGE_WRITE ? WRITABLE : 0) |
              (page->rights & PMU_PAGE_USER ? USER : 0) |
              (page->rights & PMU_PAGE_GLOBAL ? GLOBAL : 0) |
              (has_no_execute && !(page->rights & PMU_PAGE_EXECUTE) ? NO_EXECUTE : 0);
    return true;
}

/* clang-format off */
#define LOW_FIELDS                                   \
    {"P", 0, 1, "present"},                          \
    {"RW", 1, 1, "writable"},                        \
    {"US", 2, 1, "user mode may access"},            \
    {"PWT", 3, 1, "write-through"},                  \
    {"PCD", 4, 1, "cache disabled"},                 \
    {"A", 5, 1, "accessed"}
#define LEAF_FIELDS(name, doc)                                              \
    {"D", 6, 1, "dirty"},                                                   \
    {name, 7, 1, doc},                                                      \
    {"G", 8, 1, "global; with P clear, Linux's mark for PROT_NONE"}
#define HIGH_FIELDS                                  \
    {"PKEY", 59, 4, "protection key"},               \
    {"NX", 63, 1, "no execute"}
/* clang-format on */

static const struct pmu_entry_field *fields(const struct pmu_paging *paging, unsigned level,
                                            uint64_t entry)
{
    static const struct pmu_entry_field table[] = {
        LOW_FIELDS, {"NX", 63, 1, "nothing below may execute"}, {0}};
    static const struct pmu_entry_field small[] = {
        LOW_FIELDS, LEAF_FIELDS("PAT", "high bit of the memory type"), HIGH_FIELDS, {0}};
    static const struct pmu_entry_field large[] = {LOW_FIELDS,
                                                   LEAF_FIELDS("PS", "maps a large page"),
                                                   {"PAT", 12, 1, "high bit of the memory type"},
                                                   HIGH_FIELDS,
                                                   {0}};

    return level == PT ? small : is_leaf(paging, level, entry) ? large : table;
}

const struct pmu_family pmu_x86_family = {
    .arch = PMU_ARCH_X86_64,
    .fault_code_name = "#PF error code",
    .walk = walk_x86,
    .describe = describe,
    .decode = decode,
    .encode_table = encode_table,
    .encode_page = encode_page,
    .fields = fields,
    .mark = mark,
};
