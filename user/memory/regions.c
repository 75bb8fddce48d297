/* The calls that find and change the regions of an address space. pages.c keeps their pages. */
#include "user/memory/cache.h"
#include "user/memory/pages.h"
#include "user/memory/tree.h"

const struct pmu_region *pmu_space_next(const struct pmu_space *space, uint64_t va)
{
    return pmu_tree_next(space->regions, va);
}

const struct pmu_region *pmu_space_find(const struct pmu_space *space, uint64_t va)
{
    return pmu_tree_find(space->regions, va);
}

bool pmu_space_vacant(const struct pmu_space *space, uint64_t start, uint64_t end)
{
    const struct pmu_region *region = pmu_space_next(space, start);

    return !region || region->start >= end;
}

uint64_t pmu_space_size(const struct pmu_space *space)
{
    return pmu_tree_size(space->regions);
}

uint64_t pmu_space_span(const struct pmu_space *space, uint64_t va, uint64_t size, unsigned rights)
{
    uint64_t at = va;

    for (const struct pmu_region *region; at - va < size && (region = pmu_space_find(space, at));
         at = region->end)
        if (rights & ~(region->rights ? region->rights | PMU_PAGE_READ : 0))
            break;
    return pmu_min(at - va, size);
}

static bool insert(struct pmu_space *space, const struct pmu_region *region)
{
    if (!pmu_pool_hold_file(space->pool, region->file))
        return false;
    if (!pmu_tree_insert(&space->regions, region)) {
        pmu_pool_release_file(space->pool, region->file);
        return false;
    }
    space->region_count++;
    return true;
}

/* Removes the regions of a range. None may straddle either end of it. */
static void erase(struct pmu_space *space, uint64_t start, uint64_t end)
{
    for (const struct pmu_region *region;
         (region = pmu_space_next(space, start)) && region->start < end; space->region_count--) {
        pmu_pool_release_file(space->pool, region->file);
        pmu_tree_erase(&space->regions, region->start);
    }
}

/* Makes `va` a boundary of both regions and pages. */
static bool split(struct pmu_space *space, uint64_t va)
{
    const struct pmu_region *lower = pmu_space_find(space, va);

    if (!lower || lower->start == va)
        return true;

    struct pmu_region upper = pmu_region_part(lower, va, lower->end - va);
    if (!pmu_pages_split(space, va))
        return false;
    pmu_tree_set_end(space->regions, lower->start, va);
    return insert(space, &upper);
}

static bool continues(const struct pmu_region *lower, const struct pmu_region *upper)
{
    return lower->end == upper->start && lower->rights == upper->rights &&
           lower->page_size == upper->page_size && lower->file == upper->file &&
           lower->shared == upper->shared &&
           (!lower->file || lower->offset + (lower->end - lower->start) == upper->offset);
}

/* Joins what can be joined in a range and at its ends. */
static void merge(struct pmu_space *space, uint64_t start, uint64_t end)
{
    const struct pmu_region *lower = pmu_space_next(space, start ? start - 1 : 0), *upper;

    while (lower && (upper = pmu_space_next(space, lower->end)) && upper->start <= end) {
        uint64_t joined_start = lower->start, joined_end = upper->end;

        if (continues(lower, upper)) {
            erase(space, upper->start, joined_end);
            pmu_tree_set_end(space->regions, joined_start, joined_end);
            lower = pmu_space_next(space, joined_start);
        } else {
            lower = upper;
        }
    }
}

bool pmu_space_discard(struct pmu_space *space, uint64_t start, uint64_t end)
{
    const struct pmu_region *region = pmu_space_find(space, start);

    if (!pmu_pages_split(space, start) || !pmu_pages_split(space, end))
        return false;
    if (region && region->file & PMU_ANONYMOUS_FILE) {
        struct pmu_region part = pmu_region_part(region, start, pmu_min(end, region->end) - start);

        pmu_pages_zero_shared(space, &part);
    }
    pmu_pages_drop(space, start, end);
    return true;
}

bool pmu_space_unmap(struct pmu_space *space, uint64_t start, uint64_t end)
{
    if (!split(space, start) || !split(space, end))
        return false;
    pmu_pages_drop(space, start, end);
    erase(space, start, end);
    return true;
}

bool pmu_space_map(struct pmu_space *space, const struct pmu_region *region)
{
    struct pmu_region added = *region;

    /* The file must stay open though its only other region is the one being replaced. */
    if (!pmu_pool_hold_file(space->pool, added.file))
        return false;

    bool done = pmu_space_unmap(space, added.start, added.end) && insert(space, &added);
    pmu_pool_release_file(space->pool, added.file);
    merge(space, added.start, added.end);
    return done;
}

bool pmu_space_protect(struct pmu_space *space, uint64_t start, uint64_t end, unsigned rights)
{
    const struct pmu_region *first = pmu_space_find(space, start);

    /* Setting the rights that a range already has must not break up a large page. */
    if (first && first->rights == rights && first->end >= end)
        return true;
    if (!split(space, start) || !split(space, end))
        return false;
    for (struct pmu_region *region = pmu_tree_next(space->regions, start);
         region && region->start < end; region = pmu_tree_next(space->regions, region->end))
        region->rights = rights;
    merge(space, start, end);
    return pmu_pages_remap(space, start, end, start, rights);
}

bool pmu_space_move(struct pmu_space *space, uint64_t start, uint64_t end, uint64_t to)
{
    struct pmu_region moved = pmu_region_part(pmu_space_find(space, start), start, end - start);

    moved.start = to;
    moved.end = to + (end - start);
    return pmu_space_map(space, &moved) && split(space, start) && split(space, end) &&
           pmu_pages_remap(space, start, end, to, moved.rights) &&
           pmu_space_unmap(space, start, end);
}

bool pmu_space_open(struct pmu_space *space, struct pmu_pool *pool)
{
    uint64_t sizes = pmu_mmu_page_sizes(&pool->paging);

    *space = (struct pmu_space){.pool = pool, .page_size = sizes & -sizes, .page_sizes = sizes};
    /* So a program gets the same frames, and counts, whether or not a wrapper execs it. */
    if (!pool->space_count++)
        pmu_frames_reset(&pool->frames);
    return pmu_pages_open(space);
}

void pmu_space_close(struct pmu_space *space)
{
    struct pmu_pool *pool = space->pool;

    pool->space_count--;
    pmu_pages_close(space);
    erase(space, 0, UINT64_MAX);
    if (!pool->space_count) {
        pmu_index_clear(&pool->frames.sharers);
        pmu_pool_trim(pool);
    }
}

bool pmu_space_fork(struct pmu_space *space, struct pmu_space *parent)
{
    for (const struct pmu_region *region = pmu_space_next(parent, 0); region;
         region = pmu_space_next(parent, region->end))
        if (!insert(space, region))
            return false;
    return pmu_pages_fork(space, parent);
}
