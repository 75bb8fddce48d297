/*
 * A process's address space. It consists of regions (Linux's VMAs), whose pages enter real page
 * tables when they are first touched. Ranges are whole base pages. The calls that change one return
 * false when memory, the guest's or the host's, has run out; the space can then only be freed.
 */
#ifndef USER_MEMORY_SPACE_H
#define USER_MEMORY_SPACE_H

#include "cpu/cpu.h"
#include "user/memory/frames.h"
#include "user/memory/index.h"

/* Linux's default limit. One call may go past it by two, when it splits a region at each end. */
enum { PMU_SPACE_MAX_REGIONS = 65530 };

struct pmu_region {
    uint64_t start, end;
    uint64_t page_size; /* the largest page to use, where one fits */
    uint64_t file;      /* a number that stands for the file; 0 for private anonymous memory */
    uint64_t offset;
    unsigned rights; /* PMU_PAGE_READ, _WRITE and _EXECUTE */
    bool shared;     /* with the other shared mappings of its file */
};

enum { PMU_ALL_RIGHTS = PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE };

/* Shared anonymous memory is given a file's number with this bit in it. No host file is behind. */
#define PMU_ANONYMOUS_FILE (UINT64_C(1) << 62)

static inline bool pmu_region_has_file(const struct pmu_region *region)
{
    return region->file && !(region->file & PMU_ANONYMOUS_FILE);
}

/* The offset in the region's file that an address maps. */
static inline uint64_t pmu_region_offset(const struct pmu_region *region, uint64_t va)
{
    return region->offset + (va - region->start);
}

/* The part of a region that starts at `va`, or what would continue it there. */
static inline struct pmu_region pmu_region_part(const struct pmu_region *region, uint64_t va,
                                                uint64_t size)
{
    struct pmu_region part = *region;

    part.offset += part.file ? va - part.start : 0;
    part.start = va;
    part.end = va + size;
    return part;
}

/* Data that the CPU itself reads while a program runs, such as the GDT. It is mapped on demand. */
struct pmu_kernel_page {
    uint64_t va;
    const void *bytes;
    size_t size;
};

struct pmu_space;

/* Supplies the contents of mapped files, hears of page faults, and keeps the TLBs right. */
struct pmu_space_owner {
    void *context;
    /*
     * Fills a zeroed base page, for the guest or just to `peek`. False past the file's end. Unless
     * it is null, `cached` is what that page of the file held when it was last read.
     */
    bool (*read)(void *context, const struct pmu_region *region, uint64_t va, void *page,
                 const void *cached, bool peek);
    /* For a shared page: where the host has it mapped, or null if it is only a copy. */
    void *(*share)(void *context, uint64_t file, uint64_t offset);
    /* The last region of a file is going, and its shared pages with it. */
    void (*release)(void *context, uint64_t file);
    void (*on_page_fault)(void *context, uint64_t va, uint64_t page_size);
    /* As pmu_cpu_flush(), on every core that uses the space. */
    void (*flush)(void *context, const struct pmu_space *space, enum pmu_flush what, uint64_t va);
};

/* What all the address spaces of a machine draw on. */
struct pmu_pool {
    /* Set before the first space is opened, with the rest zero. */
    struct pmu_paging paging;
    struct pmu_frames frames;
    struct pmu_space_owner owner;
    const struct pmu_kernel_page *kernel_page; /* or null */

    size_t space_count;
    struct pmu_cached_file *files;
};

struct pmu_space {
    struct pmu_pool *pool;
    uint64_t page_size;  /* the base page */
    uint64_t page_sizes; /* bit n: the format has pages of 2^n bytes */
    struct pmu_builder builder;
    struct pmu_tree *regions;
    size_t region_count;
    struct pmu_index pages;
    struct pmu_table_frame *tables;
    uint64_t resident, peak; /* bytes of pages and tables */
};

/* Makes an empty space, which must then stay where it is. Close it even if this fails. */
bool pmu_space_open(struct pmu_space *space, struct pmu_pool *pool);
void pmu_space_close(struct pmu_space *space);
/* Gives an empty space the regions of another, and its pages, which are copied on write. */
bool pmu_space_fork(struct pmu_space *space, struct pmu_space *parent);

/* Replaces whatever was there. */
bool pmu_space_map(struct pmu_space *space, const struct pmu_region *region);
bool pmu_space_unmap(struct pmu_space *space, uint64_t start, uint64_t end);
bool pmu_space_protect(struct pmu_space *space, uint64_t start, uint64_t end, unsigned rights);
/* Drops the pages and keeps the regions. */
bool pmu_space_discard(struct pmu_space *space, uint64_t start, uint64_t end);
/* The range lies in one region, and does not overlap its destination. */
bool pmu_space_move(struct pmu_space *space, uint64_t start, uint64_t end, uint64_t to);

/* The region that holds `va`, or null. It lasts until the next change. */
const struct pmu_region *pmu_space_find(const struct pmu_space *space, uint64_t va);
/* The same, or else the first above it. */
const struct pmu_region *pmu_space_next(const struct pmu_space *space, uint64_t va);
bool pmu_space_vacant(const struct pmu_space *space, uint64_t start, uint64_t end);
/* The bytes in all its regions. */
uint64_t pmu_space_size(const struct pmu_space *space);
/* How many of `size` bytes from `va` are mapped with all of `rights`. */
uint64_t pmu_space_span(const struct pmu_space *space, uint64_t va, uint64_t size, unsigned rights);

/* What came of touching a page, for a fault of the program's or for a system call. */
enum pmu_touch {
    PMU_TOUCH_DONE,
    PMU_TOUCH_UNMAPPED,
    PMU_TOUCH_DENIED,
    PMU_TOUCH_PAST_FILE,
    PMU_TOUCH_LOST, /* the page is in, but its file has shrunk or has no room for it */
    PMU_TOUCH_NO_MEMORY,
};

/* Handles a page fault. */
enum pmu_touch pmu_space_touch(struct pmu_space *space, uint64_t va, unsigned access);

/* Brings in the pages that have any rights, up to the first that fails. No fault is counted. */
enum pmu_touch pmu_space_populate(struct pmu_space *space, uint64_t start, uint64_t end);

/* The size of the page that holds `va`, or 0 if it has not been touched. */
uint64_t pmu_space_resident(const struct pmu_space *space, uint64_t va);

/*
 * Both ignore rights, except that a write never reaches a host's file through a read-only mapping.
 * Reading brings in no page, and returns the bytes copied.
 */
size_t pmu_space_read(struct pmu_space *space, uint64_t va, void *bytes, size_t size);
enum pmu_touch pmu_space_write(struct pmu_space *space, uint64_t va, const void *bytes,
                               size_t size);

/* The copy of a page that the shared mappings of a file hold, for writing, or null. */
void *pmu_space_shared_page(struct pmu_space *space, uint64_t file, uint64_t offset);

#endif
