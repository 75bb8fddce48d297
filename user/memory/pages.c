/*
 * The pages of a space. They are kept in an index beside the page tables, which cannot hold a page
 * that has no rights, and cannot be searched quickly.
 */
#include "user/memory/pages.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "user/memory/cache.h"

/* Past this many pages Linux flushes the whole TLB (tlb_single_page_flush_ceiling on x86). */
enum { FLUSH_CEILING = 33 };

struct pmu_table_frame {
    struct pmu_table_frame *next;
    uint64_t pa, size;
};

static struct pmu_resident_page find_page(const struct pmu_space *space, uint64_t va)
{
    return pmu_page_find(&space->pages, space->page_sizes, va);
}

/* Whether a fork or the page cache has the page's frame too, so that a write needs a copy. */
static bool is_borrowed(const struct pmu_space *space, struct pmu_resident_page page)
{
    return pmu_frames_is_shared(&space->pool->frames, page.pa);
}

static void add_resident(struct pmu_space *space, uint64_t size)
{
    space->resident += size;
    space->peak = pmu_max(space->peak, space->resident);
}

static bool map_page(struct pmu_space *space, struct pmu_resident_page page, unsigned rights)
{
    unsigned withheld = rights & PMU_PAGE_WRITE && is_borrowed(space, page) ? PMU_PAGE_WRITE : 0;

    return !rights || !pmu_builder_map(&space->builder, page.at, page.pa, page.size,
                                       (rights & ~withheld) | PMU_PAGE_READ | PMU_PAGE_USER, NULL);
}

static bool enter_page(struct pmu_space *space, struct pmu_resident_page page, unsigned rights)
{
    add_resident(space, page.size);
    return pmu_page_put(&space->pages, page) && map_page(space, page, rights);
}

static void flush(struct pmu_space *space, enum pmu_flush what, uint64_t va)
{
    space->pool->owner.flush(space->pool->owner.context, space, what, va);
}

/* `removed` counts the pages of one change, which ends with finish_flush(). */
static void remove_page(struct pmu_space *space, struct pmu_resident_page page, unsigned *removed)
{
    pmu_index_set(&space->pages, page.at, 0);
    space->resident -= page.size;
    if (!pmu_builder_unmap(&space->builder, page.at))
        return;
    *removed += page.size == space->page_size ? 1 : FLUSH_CEILING + 1;
    if (*removed <= FLUSH_CEILING)
        flush(space, PMU_FLUSH_PAGE, page.at);
}

static void finish_flush(struct pmu_space *space, unsigned removed)
{
    if (removed > FLUSH_CEILING)
        flush(space, PMU_FLUSH_LOCAL, 0);
}

/* Gives a page that is out of the tables a frame that is its alone. */
static bool own_page(struct pmu_space *space, struct pmu_resident_page *page)
{
    if (!is_borrowed(space, *page))
        return true;

    struct pmu_ram *ram = space->pool->frames.ram;
    uint64_t pa = pmu_pool_take_frame(space->pool, page->size);
    if (!pa)
        return false;
    memcpy(pmu_ram_at(ram, pa, page->size, true), pmu_ram_at(ram, page->pa, page->size, false),
           page->size);
    pmu_frames_give(&space->pool->frames, page->pa, page->size);
    page->pa = pa;
    return true;
}

/* Puts a page in the tables: whole, or as base pages if `split` is set. */
static bool enter_pieces(struct pmu_space *space, struct pmu_resident_page page, bool split,
                         unsigned rights)
{
    /* The users of a frame are counted for the whole of it. */
    if (split && !own_page(space, &page))
        return false;

    struct pmu_resident_page piece = page;
    piece.size = split ? space->page_size : page.size;
    for (; piece.at < page.at + page.size; piece.at += piece.size, piece.pa += piece.size)
        if (!enter_page(space, piece, rights))
            return false;
    return true;
}

bool pmu_pages_split(struct pmu_space *space, uint64_t va)
{
    struct pmu_resident_page page = find_page(space, va);
    unsigned removed = 0;

    if (!page.size || page.at == va)
        return true;
    remove_page(space, page, &removed);
    finish_flush(space, removed);
    return enter_pieces(space, page, true, pmu_space_find(space, va)->rights);
}

void pmu_pages_drop(struct pmu_space *space, uint64_t start, uint64_t end)
{
    unsigned removed = 0;

    for (struct pmu_resident_page page; (page = pmu_page_next(&space->pages, start, end)).size;
         start = page.at) {
        remove_page(space, page, &removed);
        if (!page.shared)
            pmu_frames_give(&space->pool->frames, page.pa, page.size);
    }
    finish_flush(space, removed);
}

bool pmu_pages_remap(struct pmu_space *space, uint64_t start, uint64_t end, uint64_t to,
                     unsigned rights)
{
    uint64_t distance = to - start;
    unsigned removed = 0;

    for (struct pmu_resident_page page; (page = pmu_page_next(&space->pages, start, end)).size;) {
        start = page.at + page.size;
        remove_page(space, page, &removed);
        page.at += distance;
        if (!enter_pieces(space, page, page.at & (page.size - 1), rights))
            return false;
    }
    finish_flush(space, removed);
    return true;
}

bool pmu_pages_fork(struct pmu_space *space, struct pmu_space *parent)
{
    const struct pmu_region *region = NULL;

    for (struct pmu_resident_page page = {0};
         (page = pmu_page_next(&parent->pages, page.at + page.size, UINT64_MAX)).size;) {
        if (!region || page.at >= region->end)
            region = pmu_space_find(parent, page.at);

        bool was_writable =
            region->rights & PMU_PAGE_WRITE && !page.shared && !is_borrowed(parent, page);
        if ((!page.shared && !pmu_frames_share(&space->pool->frames, page.pa)) ||
            !enter_page(space, page, region->rights) ||
            (was_writable && !map_page(parent, page, region->rights)))
            return false;
    }
    flush(parent, PMU_FLUSH_LOCAL, 0);
    return true;
}

static void *table_at(void *space, uint64_t pa, uint64_t size, bool write)
{
    return pmu_ram_at(((struct pmu_space *)space)->pool->frames.ram, pa, size, write);
}

static bool allocate_table(void *context, uint64_t size, uint64_t *pa)
{
    struct pmu_space *space = context;
    struct pmu_table_frame *table = malloc(sizeof *table);

    *pa = table ? pmu_pool_take_frame(space->pool, size) : 0;
    if (!*pa) {
        free(table);
        return false;
    }
    *table = (struct pmu_table_frame){.pa = *pa, .size = size};
    LL_PREPEND(space->tables, table);
    add_resident(space, size);
    return true;
}

bool pmu_pages_open(struct pmu_space *space)
{
    space->builder = (struct pmu_builder){
        .paging = space->pool->paging, .phys = {space, table_at}, .allocate = allocate_table};
    return !pmu_builder_start(&space->builder, NULL);
}

void pmu_pages_close(struct pmu_space *space)
{
    struct pmu_frames *frames = &space->pool->frames;
    struct pmu_table_frame *table, *next;

    /* After the last space, all frames are freed at once. */
    for (struct pmu_resident_page page = {0};
         space->pool->space_count &&
         (page = pmu_page_next(&space->pages, page.at + page.size, UINT64_MAX)).size;)
        if (!page.shared)
            pmu_frames_give(frames, page.pa, page.size);
    pmu_index_clear(&space->pages);
    LL_FOREACH_SAFE (space->tables, table, next) {
        pmu_frames_give(frames, table->pa, table->size);
        free(table);
    }
}

void pmu_pages_zero_shared(struct pmu_space *space, const struct pmu_region *part)
{
    for (uint64_t va = part->start; va < part->end; va += space->page_size) {
        void *page = pmu_space_shared_page(space, part->file, pmu_region_offset(part, va));

        if (page)
            memset(page, 0, space->page_size);
    }
}

/* The largest page around `va` that the region wants and holds, and that nothing is in yet. */
static uint64_t choose_size(const struct pmu_space *space, const struct pmu_region *region,
                            uint64_t va)
{
    for (uint64_t size = region->page_size; size > space->page_size; size /= 2) {
        uint64_t start = va & -size;

        if (space->page_sizes & size && start >= region->start && size <= region->end - start &&
            !pmu_page_next(&space->pages, start, start + size).size)
            return size;
    }
    return space->page_size;
}

static enum pmu_touch bring_in(struct pmu_space *space, uint64_t va, bool fault,
                               struct pmu_resident_page *page)
{
    const struct pmu_region *region = pmu_space_find(space, va);
    const struct pmu_space_owner *owner = &space->pool->owner;

    if (!region)
        return PMU_TOUCH_UNMAPPED;

    uint64_t size = pmu_region_has_file(region) ? space->page_size : choose_size(space, region, va);
    *page = (struct pmu_resident_page){.at = va & -size, .size = size};
    if (region->file) {
        enum pmu_touch result = pmu_pool_fill(space, region, va, page);

        if (result)
            return result;
    } else if (!(page->pa = pmu_pool_take_frame(space->pool, size))) {
        return PMU_TOUCH_NO_MEMORY;
    }
    if (fault)
        owner->on_page_fault(owner->context, va, page->size);
    return enter_page(space, *page, region->rights) ? PMU_TOUCH_DONE : PMU_TOUCH_NO_MEMORY;
}

/* Handles a write to a private page that a fork, or the page cache, has made read-only. */
static enum pmu_touch copy_on_write(struct pmu_space *space, uint64_t va,
                                    struct pmu_resident_page *page)
{
    const struct pmu_space_owner *owner = &space->pool->owner;
    unsigned removed = 0;

    owner->on_page_fault(owner->context, va, page->size);
    remove_page(space, *page, &removed);
    finish_flush(space, removed);
    return own_page(space, page) && enter_page(space, *page, pmu_space_find(space, va)->rights)
               ? PMU_TOUCH_DONE
               : PMU_TOUCH_NO_MEMORY;
}

static enum pmu_touch bring_in_kernel_page(struct pmu_space *space)
{
    const struct pmu_kernel_page *page = space->pool->kernel_page;
    uint64_t pa;

    if (!allocate_table(space, space->page_size, &pa) ||
        pmu_builder_map(&space->builder, page->va, pa, space->page_size, PMU_PAGE_READ, NULL))
        return PMU_TOUCH_NO_MEMORY;
    memcpy(table_at(space, pa, page->size, true), page->bytes, page->size);
    return PMU_TOUCH_DONE;
}

enum pmu_touch pmu_space_touch(struct pmu_space *space, uint64_t va, unsigned access)
{
    const struct pmu_kernel_page *kernel_page = space->pool->kernel_page;
    const struct pmu_region *region = pmu_space_find(space, va);
    unsigned needed = access & (PMU_PAGE_WRITE | PMU_PAGE_EXECUTE);
    struct pmu_resident_page page = find_page(space, va);

    if (kernel_page && access == PMU_PAGE_READ && va - kernel_page->va < kernel_page->size)
        return bring_in_kernel_page(space);
    if (region && (!region->rights || needed & ~region->rights))
        return PMU_TOUCH_DENIED;
    if (!page.size)
        return bring_in(space, va, true, &page);
    if (page.shared)
        return PMU_TOUCH_LOST;
    return needed & PMU_PAGE_WRITE ? copy_on_write(space, va, &page) : PMU_TOUCH_DENIED;
}

enum pmu_touch pmu_space_populate(struct pmu_space *space, uint64_t start, uint64_t end)
{
    for (const struct pmu_region *region; (region = pmu_space_next(space, start)) &&
                                          (start = pmu_max(start, region->start)) < end;) {
        struct pmu_resident_page page = find_page(space, start);
        enum pmu_touch result =
            page.size || !region->rights ? PMU_TOUCH_DONE : bring_in(space, start, false, &page);

        if (result)
            return result;
        start = region->rights ? page.at + page.size : region->end;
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
    struct pmu_resident_page page = find_page(space, va);

    if (!page.size) {
        const struct pmu_region *region = pmu_space_find(space, va);

        if (!region)
            return false;
        page.at = va & -space->page_size;
        page.pa = region->shared
                      ? pmu_pool_shared_pa(space, region->file, pmu_region_offset(region, page.at))
                      : 0;
        if (!page.pa) {
            const struct pmu_space_owner *owner = &space->pool->owner;
            uint8_t untouched[PMU_MAX_BASE_PAGE];

            memset(untouched, 0, space->page_size);
            if (pmu_region_has_file(region) &&
                !owner->read(owner->context, region, page.at, untouched, NULL, true))
                return false;
            memcpy(bytes, untouched + (va - page.at), size);
            return true;
        }
    }
    return pmu_ram_read(space->pool->frames.ram, page.pa + (va - page.at), bytes, size);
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

    return !(region->rights & PMU_PAGE_WRITE) && pmu_pool_is_on_host(space->pool, region->file);
}

enum pmu_touch pmu_space_write(struct pmu_space *space, uint64_t va, const void *bytes, size_t size)
{
    bool lost = false;

    for (size_t done = 0, piece; done < size; done += piece, va += piece) {
        struct pmu_resident_page page = find_page(space, va);
        enum pmu_touch result = page.size ? PMU_TOUCH_DONE : bring_in(space, va, true, &page);

        if (!result && is_borrowed(space, page))
            result = copy_on_write(space, va, &page);
        if (result)
            return result;
        if (page.shared && is_read_only_on_host(space, va))
            return PMU_TOUCH_DENIED;
        piece = pmu_min(size - done, page.at + page.size - va);
        /* The write goes on past a lost page, because in a replay no page is lost. */
        lost |= !pmu_ram_write(space->pool->frames.ram, page.pa + (va - page.at),
                               (const uint8_t *)bytes + done, piece);
    }
    return lost ? PMU_TOUCH_LOST : PMU_TOUCH_DONE;
}
