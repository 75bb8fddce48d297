/*
 * What a family of page-table formats supplies. Each has its own walker, as the hardware's rules
 * differ too much to share one. The builder, the check, perf's walk and the text are shared, and
 * work from a format's layout and from its functions that decode and encode entries.
 */
#ifndef MMU_FORMAT_H
#define MMU_FORMAT_H

#include <endian.h>
#include <string.h>

#include <pmuemu/mmu.h>

#include "base/bits.h"

enum {
    PMU_MAX_DEPTH = 5,
    PMU_MAX_LEAVES = 7,
    PMU_PAGE_ACCESS = PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE,
};

struct pmu_level {
    const char *name;
    uint8_t number;
    uint8_t shift, bits; /* the part of an address that indexes it */
};

/* A size of page, 2^shift bytes, which is stored as all the entries of `level` that it spans. */
struct pmu_leaf {
    uint8_t shift;
    uint8_t level;
};

struct pmu_layout {
    unsigned depth;
    struct pmu_level levels[PMU_MAX_DEPTH]; /* from the root */
    struct pmu_leaf leaves[PMU_MAX_LEAVES]; /* from the smallest; a shift of 0 ends them */
    unsigned va_bits, pa_bits;
    bool sign_extends; /* the upper half of the root maps the top of the address space */
    bool two_roots;    /* high_root maps the top of the address space */
};

/* An entry as Linux reads it: a page that is PROT_NONE or not yet accessed is still a page. */
struct pmu_entry {
    enum { PMU_ENTRY_EMPTY, PMU_ENTRY_TABLE, PMU_ENTRY_PAGE } kind;
    uint64_t address;
    uint64_t size, perf_size;
    uint64_t attributes; /* the bits on which all entries of a page must agree */
    bool user;           /* of a table, with root_holds_privilege */
    bool repeats;        /* all its entries hold the page's first address, not each its own */
    bool indirect;       /* `address` is that of a table, which holds the page's address */
};

/* A page for a format to encode. */
struct pmu_page {
    struct pmu_leaf leaf;
    uint64_t pa;
    unsigned rights;
};

struct pmu_table_check {
    const struct pmu_paging *paging;
    const struct pmu_phys *phys;
    const struct pmu_table_report *report;
    struct pmu_layout layout;
    uint64_t entries_read;
};

__attribute__((format(printf, 4, 5))) void pmu_table_check_report(struct pmu_table_check *check,
                                                                  uint64_t va, uint64_t entry_pa,
                                                                  const char *format, ...);

struct pmu_family {
    enum pmu_arch arch;
    bool big_endian;
    bool root_holds_privilege; /* a table's pages are all the user's or all the kernel's */
    const char *fault_code_name;

    void (*walk)(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                 struct pmu_walk *walk);
    void (*describe)(const struct pmu_paging *paging, struct pmu_layout *layout);
    struct pmu_entry (*decode)(const struct pmu_paging *paging, unsigned level, uint64_t entry);
    uint64_t (*encode_table)(const struct pmu_paging *paging, unsigned level, uint64_t table_pa,
                             bool user);
    /* Turns `entry` from the page's previous one into that at `offset`. False: out of memory. */
    bool (*encode_page)(struct pmu_builder *builder, const struct pmu_page *page, uint64_t offset,
                        uint64_t *entry);
    const struct pmu_entry_field *(*fields)(const struct pmu_paging *paging, unsigned level,
                                            uint64_t entry);

    /* Optional: */
    void (*mark)(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                 const struct pmu_walk *walk);
    /* Drops any copies of these addresses' entries that lie outside the tables, as in a TSB. */
    void (*invalidate)(const struct pmu_paging *paging, const struct pmu_phys *phys, uint64_t va,
                       uint64_t size);
    /* What perf reports for an address in an indirect page. */
    uint64_t (*indirect_perf_size)(const struct pmu_paging *paging, const struct pmu_phys *phys,
                                   uint64_t table_pa, uint64_t va);
    /* Checks the tables of an indirect page, given its entries. */
    void (*check_indirect)(struct pmu_table_check *check, uint64_t va, uint64_t first_entry_pa);
    /* Checks the copies that invalidate() drops. */
    void (*check_copies)(struct pmu_table_check *check);
};

extern const struct pmu_family pmu_x86_family, pmu_arm64_family, pmu_sparc64_family,
    pmu_ppc8xx_family;

const struct pmu_family *pmu_family_of(enum pmu_paging_format format);

static inline struct pmu_layout pmu_layout_of(const struct pmu_paging *paging)
{
    struct pmu_layout layout;

    pmu_family_of(paging->format)->describe(paging, &layout);
    return layout;
}

/* The root for an address, or false if the address is out of range. */
bool pmu_layout_root(const struct pmu_layout *layout, const struct pmu_paging *paging, uint64_t va,
                     uint64_t *root);

/* Where Linux's walk for an address ends: at a page, an empty entry, or the level `stop_level`. */
struct pmu_entry_place {
    const struct pmu_level *level;
    uint64_t entry_pa;
    struct pmu_entry entry;
};

enum { PMU_NO_LEVEL = 0xff };

/* False if the address is out of range or a table is outside RAM. */
bool pmu_find_entry(const struct pmu_paging *paging, const struct pmu_phys *phys,
                    const struct pmu_layout *layout, uint64_t va, unsigned stop_level,
                    struct pmu_entry_place *place);

/* How many entries a page takes: from one to a whole table, whatever a corrupt entry claims. */
static inline uint64_t pmu_entries_of_page(const struct pmu_level *level, uint64_t size)
{
    return pmu_min(pmu_max(size >> level->shift, 1), PMU_BIT(level->bits));
}

/* The value of an optional field of struct pmu_paging: `usual` unless it is in range. */
static inline unsigned pmu_optional(unsigned value, unsigned least, unsigned most, unsigned usual)
{
    return value >= least && value <= most ? value : usual;
}

static inline unsigned pmu_tsb_shift(const struct pmu_paging *paging)
{
    return pmu_optional(paging->tsb_shift, 9, 16, 9);
}

/* Bits `high` to `low` of a value, in place. */
static inline uint64_t pmu_bit_range(uint64_t value, unsigned high, unsigned low)
{
    return value & PMU_MASK(high + 1) & -PMU_BIT(low);
}

static inline uint64_t pmu_entry_load(const void *bytes, unsigned size, bool big_endian)
{
    uint64_t wide;
    uint32_t narrow;

    if (size == sizeof wide) {
        memcpy(&wide, bytes, sizeof wide);
        return big_endian ? be64toh(wide) : le64toh(wide);
    }
    memcpy(&narrow, bytes, sizeof narrow);
    return big_endian ? be32toh(narrow) : le32toh(narrow);
}

/* Reads an entry as the next step of a walk, or stops the walk. */
static inline bool pmu_walk_read(struct pmu_walk *walk, const struct pmu_phys *phys, unsigned level,
                                 uint64_t pa, unsigned size, bool big_endian, uint64_t *entry)
{
    const void *bytes = phys->at(phys->context, pa, size, false);

    if (!bytes) {
        walk->stop = PMU_WALK_NO_MEMORY;
        return false;
    }
    *entry = pmu_entry_load(bytes, size, big_endian);
    walk->steps[walk->step_count++] = (struct pmu_walk_step){pa, *entry, level};
    return true;
}

/* Records the page that a walk found, and whether its rights cover the access. */
static inline void pmu_walk_set_page(struct pmu_walk *walk, unsigned access, uint64_t frame,
                                     uint64_t size, unsigned rights)
{
    walk->pa = (frame & -size) | (walk->va & (size - 1));
    walk->leaf_size = walk->tlb_size = walk->perf_size = size;
    walk->rights = rights;
    walk->stop = access & PMU_PAGE_ACCESS & ~rights ? PMU_WALK_DENIED : PMU_WALK_OK;
}

#endif
