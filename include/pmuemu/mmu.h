/* Walks, builds, checks and explains the page tables of four architectures. See docs/mmu.md. */
#ifndef PMUEMU_MMU_H
#define PMUEMU_MMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <pmuemu/status.h>

enum pmu_arch { PMU_ARCH_X86_64, PMU_ARCH_ARM64, PMU_ARCH_SPARC64, PMU_ARCH_PPC8XX };

enum pmu_paging_format {
    PMU_PAGING_NONE, /* virtual addresses are physical */
    PMU_PAGING_X86_32,
    PMU_PAGING_X86_PAE,
    PMU_PAGING_X86_4LEVEL,
    PMU_PAGING_X86_5LEVEL,
    PMU_PAGING_ARM64_4K,
    PMU_PAGING_ARM64_16K,
    PMU_PAGING_ARM64_64K,
    PMU_PAGING_SUN4U,
    PMU_PAGING_SUN4V,
    PMU_PAGING_8XX,        /* 8M pages as Linux 6.11 and later store them */
    PMU_PAGING_8XX_HUGEPD, /* 8M pages through one entry that two top entries share */
    PMU_PAGING_FORMATS,
};

/* Names are those of docs/mmu.md, in either case. */
enum pmu_status pmu_mmu_find_format(const char *name, enum pmu_paging_format *format,
                                    struct pmu_error *error);
const char *pmu_mmu_format_name(enum pmu_paging_format format);
enum pmu_arch pmu_mmu_format_arch(enum pmu_paging_format format);
/* The format that Linux uses on the architecture's reference part. */
enum pmu_paging_format pmu_mmu_default_format(enum pmu_arch arch);

/* Control bits that change what a walk allows. */
enum {
    PMU_PAGING_WP = 1 << 0,   /* x86 CR0.WP */
    PMU_PAGING_NXE = 1 << 1,  /* x86 EFER.NXE */
    PMU_PAGING_SMEP = 1 << 2, /* x86 CR4.SMEP */
    PMU_PAGING_SMAP = 1 << 3, /* x86 CR4.SMAP, unless RFLAGS.AC lifts it for this access */
    PMU_PAGING_PSE = 1 << 4,  /* x86 CR4.PSE */
    PMU_PAGING_HA = 1 << 5,   /* arm64 TCR.HA: hardware sets the access flag */
    PMU_PAGING_HD = 1 << 6,   /* arm64 TCR.HD: with HA, hardware makes DBM entries writable */
    PMU_PAGING_TBI = 1 << 7,  /* arm64 TCR.TBI0 and TBI1: the top byte is ignored */
    PMU_PAGING_PAN = PMU_PAGING_SMAP, /* arm64 PSTATE.PAN, and the 8xx's KUAP */
    /* perf_size keeps Linux's bugs: always 0 on sparc64, and wrong for a hugepd. */
    PMU_PAGING_AS_LINUX = 1 << 8,
    PMU_PAGING_HPD = 1 << 9,  /* arm64 TCR.HPD0 and HPD1: tables take no rights away */
    PMU_PAGING_WXN = 1 << 10, /* arm64 SCTLR.WXN: what can be written cannot be executed */
};

/* Physical memory as a walker sees it. Null means that there is no RAM at that address. */
struct pmu_phys {
    void *context;
    void *(*at)(void *context, uint64_t pa, uint64_t size, bool write);
};

/* An address space. Zero in an optional field means the format's usual value. */
struct pmu_paging {
    enum pmu_paging_format format;
    uint64_t root;
    unsigned controls;      /* PMU_PAGING_ bits */
    uint8_t pa_bits;        /* optional */
    uint8_t va_bits;        /* optional: the range on arm64 and sparc64 */
    uint8_t base_shift;     /* optional: 14 for an 8xx kernel with 16K pages */
    uint8_t tsb_shift;      /* optional: log2 of the entries in each TSB */
    uint64_t high_root;     /* optional: arm64's TTBR1 */
    uint64_t tsb, huge_tsb; /* optional: sparc64's TSBs, which a walk tries first */
};

/* Says which optional field is out of range. Other calls treat such a field as zero. */
enum pmu_status pmu_mmu_validate(const struct pmu_paging *paging, struct pmu_error *error);

/* Rights of a page, and kinds of access: one of the first three, with or without PMU_PAGE_USER. */
enum {
    PMU_PAGE_READ = 1 << 0,
    PMU_PAGE_WRITE = 1 << 1,
    PMU_PAGE_EXECUTE = 1 << 2,
    PMU_PAGE_USER = 1 << 3,
    PMU_PAGE_GLOBAL = 1 << 4,
};

enum pmu_walk_stop {
    PMU_WALK_OK,
    PMU_WALK_OUT_OF_RANGE, /* not canonical, or in the hole of the address space */
    PMU_WALK_NOT_PRESENT,
    PMU_WALK_RESERVED,     /* a reserved bit or encoding */
    PMU_WALK_NOT_ACCESSED, /* where software keeps the accessed bit */
    PMU_WALK_DENIED,
    PMU_WALK_NO_MEMORY, /* a table lies outside RAM */
};

enum { PMU_WALK_MAX_STEPS = 6 };

/*
 * Levels have their manuals' numbers. The root is 4 or 5 on x86-64 and 4 on sparc64, counting
 * down to 1; arm64 counts up to 3 and the 8xx from 1 to 2.
 */
enum { PMU_LEVEL_TSB = 8, PMU_LEVEL_HUGE_TSB };

struct pmu_walk_step {
    uint64_t entry_pa;
    uint64_t entry;
    uint8_t level;
};

struct pmu_walk {
    enum pmu_walk_stop stop;
    uint32_t fault_code; /* the architecture's: #PF error code, FSC, trap type or DSISR */
    uint64_t va, pa;
    /*
     * The PMU_PAGE_ rights that this privilege level has with no further walk, and PMU_PAGE_GLOBAL.
     * A page that is still clean after this access lacks PMU_PAGE_WRITE.
     */
    unsigned rights;
    uint64_t leaf_size; /* the page as the table maps it */
    uint64_t tlb_size;  /* the largest piece of it that a TLB entry can hold */
    uint64_t perf_size; /* what perf reports; also set for some faults */
    unsigned step_count;
    struct pmu_walk_step steps[PMU_WALK_MAX_STEPS];
};

/* Translates `va` for an access, given as PMU_PAGE_ bits. It changes nothing in memory. */
void pmu_mmu_walk(const struct pmu_paging *paging, const struct pmu_phys *phys, uint64_t va,
                  unsigned access, struct pmu_walk *walk);

/* Makes the changes that follow this successful walk: accessed and dirty bits, a TSB's refill. */
void pmu_mmu_mark(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                  const struct pmu_walk *walk);

/* The size that perf reports for an address: Linux's own walk, which ignores rights. */
uint64_t pmu_mmu_perf_size(const struct pmu_paging *paging, const struct pmu_phys *phys,
                           uint64_t va);

/* The page sizes that the builder can map: bit n stands for 2^n bytes. */
uint64_t pmu_mmu_page_sizes(const struct pmu_paging *paging);

/* Builds page tables, in memory that it gets from `allocate`. */
struct pmu_builder {
    struct pmu_paging paging;
    struct pmu_phys phys;
    /* Finds `size` zeroed bytes aligned to their size. Gets the context of `phys`. */
    bool (*allocate)(void *context, uint64_t size, uint64_t *pa);
};

/* Allocates an empty root table and sets paging.root. */
enum pmu_status pmu_builder_start(struct pmu_builder *builder, struct pmu_error *error);

/*
 * Maps one page, already accessed and dirty, over whatever smaller or equal pages were there. With
 * no right to read, write or execute, it is Linux's PROT_NONE. Fails inside a larger page.
 */
enum pmu_status pmu_builder_map(struct pmu_builder *builder, uint64_t va, uint64_t pa,
                                uint64_t size, unsigned rights, struct pmu_error *error);

/* Removes the page that holds `va` and returns its size, or 0 if there is none. */
uint64_t pmu_builder_unmap(struct pmu_builder *builder, uint64_t va);

enum { PMU_CHECK_MAX_ENTRIES = 1 << 24 };

struct pmu_table_problem {
    uint64_t va, entry_pa;
    char message[256]; /* complete in itself */
};

struct pmu_table_report {
    void *context;
    void (*problem)(void *context, const struct pmu_table_problem *problem);
};

/*
 * Reports each inconsistent run of entries, stale TSB entry and table outside RAM. Fails with
 * PMU_ERR_LIMIT after PMU_CHECK_MAX_ENTRIES entries, as when tables point at each other.
 */
enum pmu_status pmu_mmu_check(const struct pmu_paging *paging, const struct pmu_phys *phys,
                              const struct pmu_table_report *report, struct pmu_error *error);

/* Entries as memory holds them: in the format's width and byte order. False outside RAM. */
unsigned pmu_mmu_entry_bytes(enum pmu_paging_format format);
bool pmu_mmu_read_entry(enum pmu_paging_format format, const struct pmu_phys *phys, uint64_t pa,
                        uint64_t *entry);
bool pmu_mmu_write_entry(enum pmu_paging_format format, const struct pmu_phys *phys, uint64_t pa,
                         uint64_t entry);

struct pmu_entry_field {
    const char *name;
    uint8_t lsb, width;
    const char *doc;
};

/* Finds a level by name ("pd", "L2", "pmd") or number. Null means the last level. */
enum pmu_status pmu_mmu_find_level(const struct pmu_paging *paging, const char *name,
                                   unsigned *level, struct pmu_error *error);

/* The fields, apart from its address, that this entry has at this level. A null name ends them. */
const struct pmu_entry_field *pmu_mmu_entry_fields(const struct pmu_paging *paging, unsigned level,
                                                   uint64_t entry);

/* Writes a line that says what the entry maps, then a line for each field. */
void pmu_mmu_explain_entry(FILE *out, const struct pmu_paging *paging, unsigned level,
                           uint64_t entry);

/* Writes a line for each entry that the walk read, then one for the result. */
void pmu_mmu_explain_walk(FILE *out, const struct pmu_paging *paging, const struct pmu_walk *walk);

struct pmu_mmu_text {
    char text[128];
};

/* "0xb44678 in a page of 2M", or "denied (#PF error code 0x7)". */
struct pmu_mmu_text pmu_mmu_result_text(const struct pmu_paging *paging,
                                        const struct pmu_walk *walk);

/* For a set of sizes as pmu_mmu_page_sizes() gives it: "4K, 2M, 1G". One size is such a set. */
struct pmu_mmu_text pmu_mmu_sizes_text(uint64_t sizes);

#endif
