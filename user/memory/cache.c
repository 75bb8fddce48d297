#include "user/memory/cache.h"

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct pmu_cached_file {
    UT_hash_handle hh;
    uint64_t number;
    size_t regions;
    bool on_host;
    struct pmu_index shared, code; /* pages, by offset */
};

static struct pmu_cached_file *find_file(const struct pmu_pool *pool, uint64_t number)
{
    struct pmu_cached_file *file;

    HASH_FIND_BYHASHVALUE(hh, pool->files, &number, sizeof number, pmu_hash(number), file);
    return file;
}

bool pmu_pool_hold_file(struct pmu_pool *pool, uint64_t file)
{
    if (!file)
        return true;

    struct pmu_cached_file *held = find_file(pool, file);
    if (!held) {
        held = calloc(1, sizeof *held);
        if (!held)
            return false;
        held->number = file;
        HASH_ADD_BYHASHVALUE(hh, pool->files, number, sizeof file, pmu_hash(file), held);
        if (!held->hh.tbl) {
            free(held);
            return false;
        }
    }
    held->regions++;
    return true;
}

/* Frees the pages that no space has. A file's shared pages have no count of users, so all go. */
static void drop_pages(struct pmu_pool *pool, struct pmu_index *pages)
{
    bool all_gone = true;

    for (struct pmu_resident_page page = {0};
         (page = pmu_page_next(pages, page.at + page.size, INT64_MAX)).size;) {
        if (pmu_frames_is_shared(&pool->frames, page.pa)) {
            all_gone = false;
            continue;
        }
        pmu_frames_give(&pool->frames, page.pa, page.size);
        pmu_index_set(pages, page.at, 0);
    }
    if (all_gone)
        pmu_index_clear(pages);
}

static void forget_if_empty(struct pmu_pool *pool, struct pmu_cached_file *file)
{
    if (file->regions || file->code.root)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it supposes a file before the table's first. */
    HASH_DEL(pool->files, file);
    free(file);
}

void pmu_pool_release_file(struct pmu_pool *pool, uint64_t file)
{
    struct pmu_cached_file *held = file ? find_file(pool, file) : NULL;

    if (!held || --held->regions)
        return;
    if (!(file & PMU_ANONYMOUS_FILE))
        pool->owner.release(pool->owner.context, file);
    for (struct pmu_resident_page page = {0};
         held->on_host &&
         (page = pmu_page_next(&held->shared, page.at + page.size, INT64_MAX)).size;)
        pmu_ram_share(pool->frames.ram, page.pa, page.size, NULL);
    held->on_host = false;
    drop_pages(pool, &held->shared);
    forget_if_empty(pool, held);
}

void pmu_pool_trim(struct pmu_pool *pool)
{
    struct pmu_cached_file *file, *next;

    HASH_ITER (hh, pool->files, file, next) {
        drop_pages(pool, &file->code);
        forget_if_empty(pool, file);
    }
}

uint64_t pmu_pool_take_frame(struct pmu_pool *pool, uint64_t size)
{
    uint64_t pa = pmu_frames_take(&pool->frames, size);

    if (pa)
        return pa;
    pmu_pool_trim(pool);
    return pmu_frames_take(&pool->frames, size);
}

uint64_t pmu_pool_shared_pa(const struct pmu_space *space, uint64_t file, uint64_t offset)
{
    const struct pmu_cached_file *held = find_file(space->pool, file);

    if (!held)
        return 0;

    struct pmu_resident_page page = pmu_page_find(&held->shared, space->page_sizes, offset);
    return page.size ? page.pa + (offset - page.at) : 0;
}

bool pmu_pool_is_on_host(const struct pmu_pool *pool, uint64_t file)
{
    return find_file(pool, file)->on_host;
}

void *pmu_space_shared_page(struct pmu_space *space, uint64_t file, uint64_t offset)
{
    uint64_t pa = pmu_pool_shared_pa(space, file, offset & -space->page_size);

    return pa ? pmu_ram_at(space->pool->frames.ram, pa, space->page_size, true) : NULL;
}

/* Reads a page into a frame of its own. */
static enum pmu_touch read_page(struct pmu_pool *pool, const struct pmu_region *region,
                                struct pmu_resident_page *page)
{
    page->pa = pmu_pool_take_frame(pool, page->size);
    if (!page->pa)
        return PMU_TOUCH_NO_MEMORY;
    if (!pmu_region_has_file(region) ||
        pool->owner.read(pool->owner.context, region, page->at,
                         pmu_ram_at(pool->frames.ram, page->pa, page->size, true), NULL, false))
        return PMU_TOUCH_DONE;
    pmu_frames_give(&pool->frames, page->pa, page->size);
    return PMU_TOUCH_PAST_FILE;
}

static enum pmu_touch fill_shared(struct pmu_space *space, const struct pmu_region *region,
                                  uint64_t va, struct pmu_resident_page *page)
{
    struct pmu_pool *pool = space->pool;
    struct pmu_cached_file *file = find_file(pool, region->file);
    uint64_t offset = pmu_region_offset(region, page->at);
    struct pmu_resident_page held = pmu_page_find(&file->shared, space->page_sizes, offset);

    /* A large page needs a frame that is all its own, or room for one. */
    if (offset & (page->size - 1) ||
        (held.size < page->size &&
         pmu_page_next(&file->shared, offset, offset + page->size).size)) {
        page->size = space->page_size;
        page->at = va & -page->size;
        offset = pmu_region_offset(region, page->at);
    }
    page->shared = true;
    page->pa = pmu_pool_shared_pa(space, region->file, offset);
    if (page->pa)
        return PMU_TOUCH_DONE;

    enum pmu_touch result = read_page(pool, region, page);
    if (result)
        return result;
    if (!pmu_page_put(&file->shared,
                      (struct pmu_resident_page){offset, page->pa, page->size, true}))
        return PMU_TOUCH_NO_MEMORY;

    void *on_host = pmu_region_has_file(region)
                        ? pool->owner.share(pool->owner.context, region->file, offset)
                        : NULL;
    if (on_host)
        pmu_ram_share(pool->frames.ram, page->pa, page->size, on_host);
    file->on_host |= on_host != NULL;
    return PMU_TOUCH_DONE;
}

/* The file may have changed since its page was cached, so it is read all the same, and compared. */
static enum pmu_touch fill_code(struct pmu_pool *pool, const struct pmu_region *region,
                                struct pmu_resident_page *page)
{
    struct pmu_index *code = &find_file(pool, region->file)->code;
    uint64_t offset = pmu_region_offset(region, page->at);
    struct pmu_resident_page held = pmu_page_find(code, page->size, offset);
    const void *cached = held.size ? pmu_ram_at(pool->frames.ram, held.pa, held.size, false) : NULL;
    uint8_t bytes[PMU_MAX_BASE_PAGE];

    memset(bytes, 0, page->size);
    if (!pool->owner.read(pool->owner.context, region, page->at, bytes, cached, false))
        return PMU_TOUCH_PAST_FILE;
    if (!cached || memcmp(cached, bytes, page->size) != 0) {
        if (cached) {
            pmu_index_set(code, offset, 0);
            pmu_frames_give(&pool->frames, held.pa, held.size);
        }
        held = (struct pmu_resident_page){offset, pmu_pool_take_frame(pool, page->size), page->size,
                                          false};
        if (!held.pa || !pmu_page_put(code, held))
            return PMU_TOUCH_NO_MEMORY;
        memcpy(pmu_ram_at(pool->frames.ram, held.pa, held.size, true), bytes, held.size);
    }
    page->pa = held.pa;
    return pmu_frames_share(&pool->frames, page->pa) ? PMU_TOUCH_DONE : PMU_TOUCH_NO_MEMORY;
}

enum pmu_touch pmu_pool_fill(struct pmu_space *space, const struct pmu_region *region, uint64_t va,
                             struct pmu_resident_page *page)
{
    if (region->shared)
        return fill_shared(space, region, va, page);
    return pmu_region_has_file(region) &&
                   (region->rights & (PMU_PAGE_WRITE | PMU_PAGE_EXECUTE)) == PMU_PAGE_EXECUTE
               ? fill_code(space->pool, region, page)
               : read_page(space->pool, region, page);
}
