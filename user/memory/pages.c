/*
 * The pages of a space. They are kept in an index beside the page tables, which cannot hold a page
 * that has no rights, and cannot be searched quickly.
 */
#include "user/memory/pages.h"

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "base/bits.h"

/* A word of the index is a frame's address, log2 of its size, and whether a file owns it. */
enum { WORD_SHIFT_BITS = 6, WORD_SHARED = 1 << WORD_SHIFT_BITS, WORD_FLAGS = 2 * WORD_SHARED - 1 };

/* Past this many pages Linux flushes the whole TLB (tlb_single_page_flush_ceiling on x86). */
enum { FLUSH_CEILING = 33 };

enum { MAX_BASE_PAGE = 64 << 10 };

struct pmu_space_file {
    UT_hash_handle hh;
    uint64_t number;
    size_t regions;
    bool on_host;            /* stores to its shared pages reach the host's file */
    struct pmu_index frames; /* of its shared pages, by offset */
};

struct page {
    uint64_t va, pa, size; /* the size is 0 if there is no page */
    bool shared;
};

static struct page decode(uint64_t va, uint64_t word)
{
    uint64_t size = word ? PMU_BIT(pmu_bits(word, 0, WORD_SHIFT_BITS)) : 0;

    return (struct page){va, word & ~(uint64_t)WORD_FLAGS, size, word & WORD_SHARED};
}

static struct page find_page(const struct pmu_space *space, uint64_t va)
{
    for (uint64_t sizes = space->page_sizes; sizes; sizes &= sizes - 1) {
        uint64_t start = va & -(sizes & -sizes);
        struct page page = decode(start, pmu_index_get(&space->pages, start));

        if (va - start < page.size)
            return page;
    }
    return (struct page){0};
}

static struct page next_page(const struct pmu_space *space, uint64_t va, uint64_t end)
{
    uint64_t word = pmu_index_next(&space->pages, &va, end);

    return decode(va, word);
}

static bool enter_page(struct pmu_space *space, struct page page, unsigned rights)
{
    uint64_t word = page.pa | __builtin_ctzll(page.size) | (page.shared ? WORD_SHARED : 0);

    return pmu_index_set(&space->pages, page.va, word) &&
           (!rights || !pmu_builder_map(&space->builder, page.va, page.pa, page.size,
                                        rights | PMU_PAGE_READ | PMU_PAGE_USER, NULL));
}

/* `removed` counts the pages of one change, which ends with finish_flush(). */
static void remove_page(struct pmu_space *space, struct page page, unsigned *removed)
{
    pmu_index_set(&space->pages, page.va, 0);
    if (!pmu_builder_unmap(&space->builder, page.va))
        return;
    *removed += page.size == space->page_size ? 1 : FLUSH_CEILING + 1;
    if (*removed <= FLUSH_CEILING)
        pmu_cpu_flush(space->cpu, PMU_FLUSH_PAGE, page.va);
}

static void finish_flush(struct pmu_space *space, unsigned removed)
{
    if (removed > FLUSH_CEILING)
        pmu_cpu_flush(space->cpu, PMU_FLUSH_LOCAL, 0);
}

/* Puts a page in the tables: whole, or as base pages if `split` is set. */
static bool enter_pieces(struct pmu_space *space, struct page page, bool split, unsigned rights)
{
    struct page piece = page;

    piece.size = split ? space->page_size : page.size;
    for (; piece.va < page.va + page.size; piece.va += piece.size, piece.pa += piece.size)
        if (!enter_page(space, piece, rights))
            return false;
    return true;
}

bool pmu_pages_split(struct pmu_space *space, uint64_t va)
{
    struct page page = find_page(space, va);
    unsigned removed = 0;

    if (!page.size || page.va == va)
        return true;
    remove_page(space, page, &removed);
    finish_flush(space, removed);
    return enter_pieces(space, page, true, pmu_space_find(space, va)->rights);
}

void pmu_pages_drop(struct pmu_space *space, uint64_t start, uint64_t end)
{
    unsigned removed = 0;

    for (struct page page; (page = next_page(space, start, end)).size; start = page.va) {
        remove_page(space, page, &removed);
        if (!page.shared)
            pmu_frames_give(&space->frames, page.pa, page.size);
    }
    finish_flush(space, removed);
}

bool pmu_pages_remap(struct pmu_space *space, uint64_t start, uint64_t end, uint64_t to,
                     unsigned rights)
{
    uint64_t distance = to - start;
    unsigned removed = 0;

    for (struct page page; (page = next_page(space, start, end)).size;) {
        start = page.va + page.size;
        remove_page(space, page, &removed);
        page.va += distance;
        if (!enter_pieces(space, page, page.va & (page.size - 1), rights))
            return false;
    }
    finish_flush(space, removed);
    return true;
}

static struct pmu_space_file *find_file(const struct pmu_space *space, uint64_t number)
{
    struct pmu_space_file *file;

    HASH_FIND_BYHASHVALUE(hh, space->mapped_files, &number, sizeof number, pmu_hash(number), file);
    return file;
}

bool pmu_pages_hold_file(struct pmu_space *space, uint64_t file)
{
    if (!file)
        return true;

    struct pmu_space_file *held = find_file(space, file);
    if (!held) {
        held = calloc(1, sizeof *held);
        if (!held)
            return false;
        held->number = file;
        HASH_ADD_BYHASHVALUE(hh, space->mapped_files, number, sizeof file, pmu_hash(file), held);
        if (!held->hh.tbl) {
            free(held);
            return false;
        }
    }
    held->regions++;
    return true;
}

void pmu_pages_release_file(struct pmu_space *space, uint64_t file)
{
    struct pmu_space_file *held = file ? find_file(space, file) : NULL;

    if (!held || --held->regions)
        return;
    space->owner.release(space->owner.context, file);
    for (uint64_t offset = 0, pa; (pa = pmu_index_next(&held->frames, &offset, INT64_MAX));
         offset += space->page_size) {
        pmu_ram_share(space->frames.ram, pa, space->page_size, NULL);
        pmu_frames_give(&space->frames, pa, space->page_size);
    }
    pmu_index_clear(&held->frames);
    HASH_DEL(space->mapped_files, held);
    free(held);
}

void *pmu_space_shared_page(struct pmu_space *space, uint64_t file, uint64_t offset)
{
    const struct pmu_space_file *held = find_file(space, file);
    uint64_t pa = held ? pmu_index_get(&held->frames, offset) : 0;

    return pa ? pmu_ram_at(space->frames.ram, pa, space->page_size, true) : NULL;
}

static void *table_at(void *context, uint64_t pa, uint64_t size, bool write)
{
    return pmu_ram_at(((struct pmu_frames *)context)->ram, pa, size, write);
}

static bool allocate_table(void *context, uint64_t size, uint64_t *pa)
{
    *pa = pmu_frames_take(context, size);
    return *pa;
}

bool pmu_pages_reset(struct pmu_space *space)
{
    space->page_sizes = pmu_mmu_page_sizes(&space->paging);
    space->page_size = space->page_sizes & -space->page_sizes;
    space->builder = (struct pmu_builder){
        .paging = space->paging, .phys = {&space->frames, table_at}, .allocate = allocate_table};
    pmu_frames_reset(&space->frames);
    if (pmu_builder_start(&space->builder, NULL))
        return false;
    pmu_cpu_set_paging(space->cpu, &space->builder.paging);
    return true;
}

/* The largest page around `va` that the region wants and holds, and that nothing is in yet. */
static uint64_t choose_size(const struct pmu_space *space, const struct pmu_region *region,
                            uint64_t va)
{
    for (uint64_t size = region->page_size; size > space->page_size; size /= 2) {
        uint64_t start = va & -size;

        if (space->page_sizes & size && start >= region->start && size <= region->end - start &&
            !next_page(space, start, start + size).size)
            return size;
    }
    return space->page_size;
}

/* The frame that another shared mapping has already brought in, or 0. */
static uint64_t shared_frame(const struct pmu_space *space, const struct pmu_region *region,
                             uint64_t va)
{
    const struct pmu_space_file *file = region->shared ? find_file(space, region->file) : NULL;

    return file ? pmu_index_get(&file->frames, pmu_region_offset(region, va)) : 0;
}

static enum pmu_touch fill_from_file(struct pmu_space *space, const struct pmu_region *region,
                                     struct page page)
{
    void *bytes = pmu_ram_at(space->frames.ram, page.pa, page.size, true);

    if (!space->owner.read(space->owner.context, region, page.va, bytes, false)) {
        pmu_frames_give(&space->frames, page.pa, page.size);
        return PMU_TOUCH_PAST_FILE;
    }
    if (!page.shared)
        return PMU_TOUCH_DONE;

    struct pmu_space_file *file = find_file(space, region->file);
    uint64_t offset = pmu_region_offset(region, page.va);
    if (!pmu_index_set(&file->frames, offset, page.pa))
        return PMU_TOUCH_NO_MEMORY;

    void *on_host = space->owner.share(space->owner.context, region->file, offset);
    pmu_ram_share(space->frames.ram, page.pa, page.size, on_host);
    file->on_host |= on_host != NULL;
    return PMU_TOUCH_DONE;
}

static enum pmu_touch bring_in(struct pmu_space *space, uint64_t va, bool fault, struct page *page)
{
    const struct pmu_region *region = pmu_space_find(space, va);

    if (!region)
        return PMU_TOUCH_UNMAPPED;
    page->size = region->file ? space->page_size : choose_size(space, region, va);
    page->va = va & -page->size;
    page->shared = region->file && region->shared;
    page->pa = shared_frame(space, region, page->va);
    if (!page->pa) {
        page->pa = pmu_frames_take(&space->frames, page->size);
        if (!page->pa)
            return PMU_TOUCH_NO_MEMORY;

        enum pmu_touch result = region->file ? fill_from_file(space, region, *page) : 0;
        if (result)
            return result;
    }
    if (fault)
        space->owner.on_page_fault(space->owner.context, va, page->size);
    return enter_page(space, *page, region->rights) ? PMU_TOUCH_DONE : PMU_TOUCH_NO_MEMORY;
}

static enum pmu_touch bring_in_kernel_page(struct pmu_space *space)
{
    const struct pmu_kernel_page *page = space->kernel_page;
    uint64_t pa = pmu_frames_take(&space->frames, space->page_size);

    if (!pa ||
        pmu_builder_map(&space->builder, page->va, pa, space->page_size, PMU_PAGE_READ, NULL))
        return PMU_TOUCH_NO_MEMORY;
    memcpy(pmu_ram_at(space->frames.ram, pa, page->size, true), page->bytes, page->size);
    return PMU_TOUCH_DONE;
}

enum pmu_touch pmu_space_touch(struct pmu_space *space, uint64_t va, unsigned access)
{
    const struct pmu_region *region = pmu_space_find(space, va);
    unsigned needed = access & (PMU_PAGE_WRITE | PMU_PAGE_EXECUTE);
    struct page page = find_page(space, va);

    if (space->kernel_page && access == PMU_PAGE_READ &&
        va - space->kernel_page->va < space->kernel_page->size)
        return bring_in_kernel_page(space);
    if (region && (!region->rights || needed & ~region->rights))
        return PMU_TOUCH_DENIED;
    if (page.size)
        return page.shared ? PMU_TOUCH_LOST : PMU_TOUCH_DENIED;
    return bring_in(space, va, true, &page);
}

enum pmu_touch pmu_space_populate(struct pmu_space *space, uint64_t start, uint64_t end)
{
    for (const struct pmu_region *region; (region = pmu_space_next(space, start)) &&
                                          (start = pmu_max(start, region->start)) < end;) {
        struct page page = find_page(space, start);
        enum pmu_touch result =
            page.size || !region->rights ? PMU_TOUCH_DONE : bring_in(space, start, false, &page);

        if (result)
            return result;
        start = region->rights ? page.va + page.size : region->end;
    }
    return PMU_TOUCH_DONE;
}

uint64_t pmu_space_resident(const struct pmu_space *space, uint64_t va)
{
    return find_page(space, va).size;
}

/* Copies from within one base page. */
static bool read_piece(struct pmu_space *space, uint64_t va, void *bytes, size_t size)
{
    struct page page = find_page(space, va);

    if (!page.size) {
        const struct pmu_region *region = pmu_space_find(space, va);

        if (!region)
            return false;
        page.va = va & -space->page_size;
        page.pa = shared_frame(space, region, page.va);
        if (!page.pa) {
            uint8_t untouched[MAX_BASE_PAGE];

            memset(untouched, 0, space->page_size);
            if (region->file &&
                !space->owner.read(space->owner.context, region, page.va, untouched, true))
                return false;
            memcpy(bytes, untouched + (va - page.va), size);
            return true;
        }
    }
    return pmu_ram_read(space->frames.ram, page.pa + (va - page.va), bytes, size);
}

size_t pmu_space_read(struct pmu_space *space, uint64_t va, void *bytes, size_t size)
{
    size_t done = 0;

    for (size_t piece; done < size; done += piece, va += piece) {
        piece = pmu_min(size - done, space->page_size - (va & (space->page_size - 1)));
        if (!read_piece(space, va, (uint8_t *)bytes + done, piece))
            break;
    }
    return done;
}

static bool is_read_only_on_host(const struct pmu_space *space, uint64_t va)
{
    const struct pmu_region *region = pmu_space_find(space, va);

    return !(region->rights & PMU_PAGE_WRITE) && find_file(space, region->file)->on_host;
}

enum pmu_touch pmu_space_write(struct pmu_space *space, uint64_t va, const void *bytes, size_t size)
{
    bool lost = false;

    for (size_t done = 0, piece; done < size; done += piece, va += piece) {
        struct page page = find_page(space, va);
        enum pmu_touch result = page.size ? PMU_TOUCH_DONE : bring_in(space, va, true, &page);

        if (result)
            return result;
        if (page.shared && is_read_only_on_host(space, va))
            return PMU_TOUCH_DENIED;
        piece = pmu_min(size - done, page.va + page.size - va);
        /* The write goes on past a lost page, because in a replay no page is lost. */
        lost |= !pmu_ram_write(space->frames.ram, page.pa + (va - page.va),
                               (const uint8_t *)bytes + done, piece);
    }
    return lost ? PMU_TOUCH_LOST : PMU_TOUCH_DONE;
}
