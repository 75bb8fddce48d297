/* Two levels of TLB, and the walks behind them. */
#ifndef MODEL_PIPELINE_TRANSLATE_H
#define MODEL_PIPELINE_TRANSLATE_H

#include "model/pipeline/pipeline.h"

/* A page's marks at the DTLB's front say which 64ths of it may have shortcuts. */
enum { PMU_MARK_SHIFT = PMU_FRONT_SHIFT - 6 };

struct pmu_lookup {
    uint64_t offset;
    struct pmu_tlb_front *front; /* null if the page cannot be there */
    int32_t walk;                /* its length in slots */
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

/* Brings a page back to the front if the first-level TLB has it. */
struct pmu_tlb_front *pmu_translate_again(struct pmu_side *path, uint64_t va);
/* `lookup` comes zeroed. */
void pmu_translate_behind(struct pmu_pipeline *pipeline, struct pmu_side *path,
                          enum pmu_tlb_side side, uint64_t va, struct pmu_lookup *lookup);

PMU_INLINE struct pmu_lookup pmu_translate(struct pmu_pipeline *pipeline, enum pmu_tlb_side side,
                                           uint64_t va)
{
    struct pmu_side *path = side == PMU_TLB_FETCH ? &pipeline->code : &pipeline->data;
    struct pmu_lookup lookup = {.front = pmu_tlb_at_front(&path->tlb, va)};

    if (lookup.front)
        pmu_describe_page(&lookup, &path->tlb.entries[lookup.front->slot]);
    else
        pmu_translate_behind(pipeline, path, side, va, &lookup);
    return lookup;
}

/* For the DTLB: closes the shortcuts into a page that leaves its front. */
void pmu_shortcuts_close(void *context, uint64_t page_va, uint64_t marks);
void pmu_translate_flush(struct pmu_pipeline *pipeline, enum pmu_flush what, uint64_t va);

#endif
