/* Page tables of four architectures, behind one interface. A walk changes nothing. */
#ifndef PMUEMU_MMU_H
#define PMUEMU_MMU_H

#include <stdbool.h>
#include <stdint.h>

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
};

/* Control bits that change what a walk allows. */
enum {
    PMU_PAGING_WP = 1 << 0,   /* x86 CR0.WP */
    PMU_PAGING_NXE = 1 << 1,  /* x86 EFER.NXE */
    PMU_PAGING_SMEP = 1 << 2, /* x86 CR4.SMEP */
    PMU_PAGING_SMAP = 1 << 3, /* x86 CR4.SMAP, unless RFLAGS.AC lifts it for this access */
    PMU_PAGING_PSE = 1 << 4,  /* x86 CR4.PSE */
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
    unsigned controls;  /* PMU_PAGING_ bits */
    uint8_t pa_bits;    /* optional */
    uint8_t va_bits;    /* optional: arm64's range */
    uint8_t base_shift; /* optional: 14 for an 8xx kernel with 16K pages */
};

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

struct pmu_walk_step {
    uint64_t entry_pa;
    uint64_t entry;
    uint8_t level;
};

struct pmu_walk {
    enum pmu_walk_stop stop;
    uint32_t fault_code; /* the architecture's: #PF error code, FSC, trap type or DSISR */
    uint64_t pa;
    /*
     * What this privilege level may do with no further walk, and PMU_PAGE_GLOBAL. A page that is
     * still clean after this access lacks PMU_PAGE_WRITE.
     */
    unsigned rights;
    uint64_t leaf_size; /* the page as the table maps it */
    uint64_t tlb_size;  /* the largest piece of it that a TLB entry can hold */
    uint64_t perf_size; /* what perf reports; also set for some faults */
    unsigned step_count;
    struct pmu_walk_step steps[PMU_WALK_MAX_STEPS];
};

void pmu_mmu_walk(const struct pmu_paging *paging, const struct pmu_phys *phys, uint64_t va,
                  unsigned access, struct pmu_walk *walk);

/* Sets the accessed and dirty bits that hardware would set after this successful walk. */
void pmu_mmu_mark(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                  const struct pmu_walk *walk);

/* The page sizes that the builder can map: bit n stands for 2^n bytes. */
uint64_t pmu_mmu_page_sizes(const struct pmu_paging *paging);

/* Builds tables, in memory that it asks for. */
struct pmu_builder {
    struct pmu_paging paging;
    struct pmu_phys phys;
    /* Finds `size` zeroed bytes aligned to their size. Gets the context of `phys`. */
    bool (*allocate)(void *context, uint64_t size, uint64_t *pa);
};

/* Allocates an empty root table and sets paging.root. */
enum pmu_status pmu_builder_start(struct pmu_builder *builder, struct pmu_error *error);

/* Maps one page, already accessed and dirty, over whatever smaller or equal pages were there. */
enum pmu_status pmu_builder_map(struct pmu_builder *builder, uint64_t va, uint64_t pa,
                                uint64_t size, unsigned rights, struct pmu_error *error);

/* Removes the page that holds `va` and returns its size, or 0 if there is none. */
uint64_t pmu_builder_unmap(struct pmu_builder *builder, uint64_t va);

#endif
