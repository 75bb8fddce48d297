/* The regions of a space, as a sorted array. */
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "machine/process/memory/pages.h"

/* The first region that ends above `va`. */
static size_t search(const struct pmu_space *space, uint64_t va)
{
    size_t low = 0, high = space->region_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (space->regions[middle].end <= va)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct pmu_region *pmu_space_find(const struct pmu_space *space, uint64_t va)
{
    size_t i = search(space, va);

    return i < space->region_count && space->regions[i].start <= va ? &space->regions[i] : NULL;
}

bool pmu_space_vacant(const struct pmu_space *space, uint64_t start, uint64_t end)
{
    size_t i = search(space, start);

    return i == space->region_count || space->regions[i].start >= end;
}

uint64_t pmu_space_find_room(const struct pmu_space *space, uint64_t floor, uint64_t ceiling,
                             uint64_t size, uint64_t alignment)
{
    for (size_t i = search(space, ceiling);; i--) {
        uint64_t top =
            i < space->region_count ? pmu_min(space->regions[i].start, ceiling) : ceiling;
        uint64_t bottom = i ? pmu_max(space->regions[i - 1].end, floor) : floor;
        uint64_t start = (top - size) & -alignment;

        if (size <= top && start >= bottom)
            return start;
        if (bottom == floor)
            return 0;
    }
}

uint64_t pmu_space_span(const struct pmu_space *space, uint64_t va, uint64_t size, unsigned rights)
{
    uint64_t at = va;

    for (size_t i = search(space, va); i < space->region_count && at - va < size; i++) {
        const struct pmu_region *region = &space->regions[i];
        unsigned allowed = region->rights ? region->rights | PMU_PAGE_READ : 0;

        if (region->start > at || rights & ~allowed)
            break;
        at = region->end;
    }
    return pmu_min(at - va, size);
}

static bool insert(struct pmu_space *space, size_t i, struct pmu_region region)
{
    if (space->region_count == space->region_capacity) {
        size_t capacity = space->region_capacity * 2 + 32;
        struct pmu_region *regions = reallocarray(space->regions, capacity, sizeof region);

        if (!regions)
            return false;
        space->regions = regions;
        space->region_capacity = capacity;
    }
    if (!pmu_pages_hold_file(space, region.file))
        return false;
    memmove(&space->regions[i + 1], &space->regions[i], (space->region_count - i) * sizeof region);
    space->regions[i] = region;
    space->region_count++;
    return true;
}

static void erase(struct pmu_space *space, size_t first, size_t end)
{
    if (first == end)
        return;
    for (size_t i = first; i < end; i++)
        pmu_pages_release_file(space, space->regions[i].file);
    memmove(&space->regions[first], &space->regions[end],
            (space->region_count - end) * sizeof *space->regions);
    space->region_count -= end - first;
}

/* Makes `va` a boundary of both regions and pages. */
static bool cut(struct pmu_space *space, uint64_t va)
{
    size_t i = search(space, va);

    if (i == space->region_count || space->regions[i].start >= va)
        return true;

    struct pmu_region upper = space->regions[i];
    upper.offset += upper.file ? va - upper.start : 0;
    upper.start = va;
    if (!pmu_pages_cut(space, va) || !insert(space, i + 1, upper))
        return false;
    space->regions[i].end = va;
    return true;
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
    size_t i = pmu_max(search(space, start), 1);

    while (i < space->region_count && space->regions[i].start <= end) {
        if (continues(&space->regions[i - 1], &space->regions[i])) {
            space->regions[i - 1].end = space->regions[i].end;
            erase(space, i, i + 1);
        } else {
            i++;
        }
    }
}

bool pmu_space_discard(struct pmu_space *space, uint64_t start, uint64_t end)
{
    if (!pmu_pages_cut(space, start) || !pmu_pages_cut(space, end))
        return false;
    pmu_pages_drop(space, start, end);
    return true;
}

bool pmu_space_unmap(struct pmu_space *space, uint64_t start, uint64_t end)
{
    if (!cut(space, start) || !cut(space, end))
        return false;
    pmu_pages_drop(space, start, end);
    erase(space, search(space, start), search(space, end));
    return true;
}

bool pmu_space_map(struct pmu_space *space, const struct pmu_region *region)
{
    struct pmu_region added = *region;

    /* The file must stay open though its only other region is the one being replaced. */
    if (!pmu_pages_hold_file(space, added.file))
        return false;

    bool done = pmu_space_unmap(space, added.start, added.end) &&
                insert(space, search(space, added.start), added);
    pmu_pages_release_file(space, added.file);
    merge(space, added.start, added.end);
    return done;
}

bool pmu_space_protect(struct pmu_space *space, uint64_t start, uint64_t end, unsigned rights)
{
    const struct pmu_region *first = pmu_space_find(space, start);

    /* A change to nothing must not break up a large page. */
    if (first && first->rights == rights && first->end >= end)
        return true;
    if (!cut(space, start) || !cut(space, end))
        return false;
    for (size_t i = search(space, start), last = search(space, end); i < last; i++)
        space->regions[i].rights = rights;
    merge(space, start, end);
    return pmu_pages_remap(space, start, end, start, rights);
}

bool pmu_space_move(struct pmu_space *space, uint64_t start, uint64_t end, uint64_t to)
{
    struct pmu_region moved = *pmu_space_find(space, start);

    moved.offset += moved.file ? start - moved.start : 0;
    moved.start = to;
    moved.end = to + (end - start);
    return pmu_space_map(space, &moved) && cut(space, start) && cut(space, end) &&
           pmu_pages_remap(space, start, end, to, moved.rights) &&
           pmu_space_unmap(space, start, end);
}

void pmu_space_close(struct pmu_space *space)
{
    erase(space, 0, space->region_count);
    free(space->regions);
    space->regions = NULL;
    space->region_capacity = 0;
    pmu_index_clear(&space->pages);
}

bool pmu_space_reset(struct pmu_space *space)
{
    pmu_space_close(space);
    return pmu_pages_reset(space);
}
