/* Address translation: two levels of TLB, then a page walk. mmu/tlb.h defines a TLB's front. */
#ifndef MODEL_PIPELINE_TRANSLATE_H
#define MODEL_PIPELINE_TRANSLATE_H

#include "model/pipeline/pipeline.h"

/* A page at a TLB's front has one bit of `marks` for each 64th of it that may have shortcuts. */
enum { PMU_MARK_SHIFT = PMU_FRONT_SHIFT - 6 };

struct pmu_lookup {
    uint64_t offset;
    struct pmu_tlb_front *front; /* null if the page cannot be there */
    int32_t walk;                /* the time that the walk took */
    uint8_t page_class, perf_shift;
    bool missed, walked, absent, uncached;
};

static inline void pmu_describe_page(struct pmu_lookup *lookup, const struct pmu_tlb_entry *page)
{
    lookup->offset = page->offset;
    lookup->page_class = page->page_class;
    lookup->perf_shift = page->perf_shift;
    lookup->uncached = page->uncached;
}

/* Null for entry 0, which stands for a miss, and for a device's page, which takes the slow path. */
static inline struct pmu_tlb_front *pmu_put_at_front(struct pmu_tlb *tlb, unsigned entry,
                                                     uint64_t va)
{
    return entry && !tlb->entries[entry].uncached ? pmu_tlb_show(tlb, entry, va) : NULL;
}

/* For a page that is not at the front, where an address with a tag never is. `lookup` must be
 * zeroed. */
void pmu_translate_slow(struct pmu_pipeline *pipeline, struct pmu_side *path,
                        enum pmu_tlb_side side, uint64_t tagged, struct pmu_lookup *lookup);

PMU_INLINE struct pmu_lookup pmu_translate(struct pmu_pipeline *pipeline, enum pmu_tlb_side side,
                                           uint64_t va)
{
    struct pmu_side *path = side == PMU_TLB_FETCH ? &pipeline->code : &pipeline->data;
    struct pmu_lookup lookup = {.front = pmu_tlb_at_front(&path->tlb, va)};

    if (lookup.front)
        pmu_describe_page(&lookup, &path->tlb.entries[lookup.front->slot]);
    else
        pmu_translate_slow(pipeline, path, side, va, &lookup);
    return lookup;
}

/* Opens a shortcut to a way, which has none, for a page at the front. */
PMU_INLINE struct pmu_shortcut *pmu_shortcut_open(struct pmu_l1 *l1, size_t way,
                                                  struct pmu_tlb_front *front, uint64_t va)
{
    front->marks |= PMU_BIT((va >> PMU_MARK_SHIFT) % 64);
    return pmu_l1_open(l1, way, front->slot, va);
}

/* The same in L1I, where the way may have one. */
PMU_INLINE void pmu_code_shortcut_open(struct pmu_pipeline *pipeline, size_t way,
                                       struct pmu_tlb_front *front, uint64_t va)
{
    struct pmu_side *code = &pipeline->code;

    pmu_l1_close_way(&code->l1, way);
    pmu_shortcut_open(&code->l1, way, front, va)->va =
        pmu_code_tag(va, code->tlb.entries[front->slot].page_class, pipeline->variant);
}

/* Closes the shortcuts into a page that leaves the front. `context` is the pmu_l1. */
void pmu_shortcuts_close(void *context, uint64_t page_va, uint64_t marks);

#endif
