#include "model/pipeline/pages.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

enum { FIRST_SIZE = 1 << 10, TRIM_COUNT = 1 << 15, RUN_BITS = 3, REGION_SHIFT = 21 };
enum { MOST_STORED_REGIONS = 1 << 15 };

bool pmu_pages_init(struct pmu_pages *pages, unsigned shift, unsigned pa_bits)
{
    *pages = (struct pmu_pages){.mask = FIRST_SIZE - 1, .shift = shift, .pa_bits = pa_bits};
    pages->entries = calloc(FIRST_SIZE, sizeof *pages->entries);
    return pages->entries;
}

void pmu_pages_release(struct pmu_pages *pages)
{
    free(pages->entries);
}

static struct pmu_translation *locate(const struct pmu_pages *pages, uint64_t page_va)
{
    /* Neighbouring pages get neighbouring entries, for the sake of the host's cache. */
    uint64_t page = page_va >> pages->shift;
    uint64_t run = pmu_hash(page >> RUN_BITS);

    for (size_t i = run << RUN_BITS | (page & PMU_MASK(RUN_BITS));; i += PMU_BIT(RUN_BITS) + 1) {
        struct pmu_translation *entry = &pages->entries[i & pages->mask];

        if (!entry->tlb_shift || entry->va == page_va)
            return entry;
    }
}

static void forget(struct pmu_pages *pages)
{
    memset(pages->entries, 0, (pages->mask + 1) * sizeof *pages->entries);
    pages->count = pages->kept = 0;
}

/* Moves the pages, or only the global ones, to a new table. */
static void rebuild(struct pmu_pages *pages, size_t size, bool only_global)
{
    struct pmu_pages next = *pages;

    next.mask = size - 1;
    next.count = 0;
    next.entries = calloc(size, sizeof *next.entries);
    if (!next.entries) {
        forget(pages);
        return;
    }
    for (const struct pmu_translation *entry = pages->entries;
         entry <= pages->entries + pages->mask; entry++) {
        if (entry->tlb_shift && (entry->global || !only_global)) {
            *locate(&next, entry->va) = *entry;
            next.count++;
        }
    }
    free(pages->entries);
    *pages = next;
}

void pmu_pages_put(struct pmu_pages *pages, const struct pmu_translation *translation)
{
    uint64_t page_mask = -PMU_BIT(pages->shift);

    if (pages->count > pages->mask / 2)
        rebuild(pages, 2 * (pages->mask + 1), false);

    struct pmu_translation *entry = locate(pages, translation->va & page_mask);
    pages->count += !entry->tlb_shift;
    *entry = *translation;
    entry->va &= page_mask;
    entry->pa &= page_mask;
    entry->tlb_shift = pmu_min(pmu_max(entry->tlb_shift, pages->shift), 62);
}

/*
 * Invents a physical address for the 2M region of an undescribed page. The first regions come in
 * order from the lower half of memory, and are stored under a key that is no valid address. To
 * bound the table, later ones are hashed into the upper half, where distant ones can collide.
 */
static uint64_t region_pa(struct pmu_pages *pages, uint64_t va)
{
    unsigned half_bits = pages->pa_bits - 1 - REGION_SHIFT;
    uint64_t region = va >> REGION_SHIFT, key = region << pages->shift | PMU_BIT(62);
    const struct pmu_translation *stored = locate(pages, key);

    if (stored->tlb_shift)
        return stored->pa;
    if (pages->regions < pmu_min(MOST_STORED_REGIONS, PMU_BIT(half_bits))) {
        uint64_t pa = pages->regions++ << REGION_SHIFT;

        pmu_pages_put(pages, &(struct pmu_translation){.va = key, .pa = pa});
        return pa;
    }

    uint64_t frame = (region + pmu_hash(region >> half_bits)) & PMU_MASK(half_bits);

    return (PMU_BIT(half_bits) | frame) << REGION_SHIFT;
}

const struct pmu_translation *pmu_pages_get(struct pmu_pages *pages, uint64_t va)
{
    uint64_t page_va = va & -PMU_BIT(pages->shift);
    const struct pmu_translation *entry = locate(pages, page_va);

    if (entry->tlb_shift)
        return entry;
    pages->undescribed = (struct pmu_translation){
        .va = page_va,
        .pa = region_pa(pages, va) + (page_va & PMU_MASK(REGION_SHIFT)),
        .tlb_shift = pages->shift,
        .perf_shift = pages->shift,
    };
    return &pages->undescribed;
}

void pmu_pages_trim(struct pmu_pages *pages, bool keeps_global)
{
    if (pages->regions || pages->count <= TRIM_COUNT + (keeps_global ? pages->kept : 0))
        return;
    if (keeps_global)
        rebuild(pages, pages->mask + 1, true);
    else
        forget(pages);
    pages->kept = pages->count;
}
