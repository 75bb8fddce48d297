/* Two levels of TLB, and the walks behind them. */
#include "model/pipeline/pipeline.h"

static int32_t read_entry(struct pmu_pipeline *pipeline, enum pmu_tlb_side side, uint64_t pa)
{
    enum pmu_request request =
        side == PMU_TLB_FETCH ? PMU_REQUEST_FETCH_WALK : PMU_REQUEST_DATA_WALK;

    return pipeline->costs
        .sources[pmu_line_request(pipeline, request, pa >> pipeline->line_shift, false)];
}

/* Levels above the last two are taken to hit in the walker's own caches. */
static struct pmu_tlb_entry walk(struct pmu_pipeline *pipeline, enum pmu_tlb_side side, uint64_t va,
                                 struct pmu_lookup *lookup)
{
    const struct pmu_translation *found = pmu_pages_get(&pipeline->pages, va);
    uint64_t upper = found->entry_pas[1];
    uint64_t *cached = &pipeline->now.walk_cache[(upper >> 3 ^ upper >> 12) % PMU_WALK_CACHE];

    lookup->absent = found->absent;
    lookup->walk = pipeline->costs.walk;
    if (upper && *cached != upper) {
        *cached = upper;
        lookup->walk += read_entry(pipeline, side, upper);
    }
    lookup->walk += found->entry_pas[0] ? read_entry(pipeline, side, found->entry_pas[0])
                                        : pipeline->costs.sources[PMU_SOURCE_L2];
    pmu_totals(pipeline)[PMU_SIG_WALK_CYCLES + side] +=
        pmu_cycles_in(&pipeline->costs, lookup->walk);
    return (struct pmu_tlb_entry){
        .offset = found->pa - found->va,
        .page_shift = found->tlb_shift,
        .perf_shift = found->perf_shift,
        .global = found->global,
        .uncached = found->uncached,
    };
}

static struct pmu_shown shown_of(const struct pmu_pipeline *pipeline,
                                 const struct pmu_tlb_entry *page)
{
    return (struct pmu_shown){(page->page_shift > pipeline->page_shift) + (page->page_shift >= 30),
                              page->perf_shift};
}

static void show(struct pmu_pipeline *pipeline, struct pmu_side *path, unsigned slot, uint64_t va)
{
    if (!slot || path->tlb.entries[slot].uncached)
        return;
    pmu_tlb_show(&path->tlb, slot, va);
    path->shown[pmu_tlb_front_index(va)] = shown_of(pipeline, &path->tlb.entries[slot]);
}

static struct pmu_tlb_entry refill(struct pmu_pipeline *pipeline, struct pmu_side *path,
                                   enum pmu_tlb_side side, uint64_t va, struct pmu_lookup *lookup)
{
    unsigned slot = pmu_tlb_find(path->l2_tlb, va);
    struct pmu_tlb_entry page;

    pipeline->code_version += side == PMU_TLB_FETCH;
    lookup->missed = true;
    lookup->walked = !slot;
    if (slot) {
        page = path->l2_tlb->entries[slot];
        page.page_shift = page.shift;
    } else {
        page = walk(pipeline, side, va, lookup);
        if (lookup->absent)
            return page;
        pmu_tlb_insert(path->l2_tlb, va, &page);
    }
    pmu_totals(pipeline)[PMU_SIG_TLB_MISS(side, !slot, shown_of(pipeline, &page).page_class)]++;
    show(pipeline, path, pmu_tlb_insert(&path->tlb, va, &page), va);
    return page;
}

bool pmu_translate_again(struct pmu_pipeline *pipeline, struct pmu_side *path, uint64_t va)
{
    show(pipeline, path, pmu_tlb_find(&path->tlb, va), va);
    return path->tlb.front[pmu_tlb_front_index(va)].page == va >> PMU_FRONT_SHIFT;
}

void pmu_translate_behind(struct pmu_pipeline *pipeline, struct pmu_side *path,
                          enum pmu_tlb_side side, uint64_t va, struct pmu_lookup *lookup)
{
    unsigned slot = pmu_tlb_find(&path->tlb, va);
    struct pmu_tlb_entry page =
        slot ? path->tlb.entries[slot] : refill(pipeline, path, side, va, lookup);
    show(pipeline, path, slot, va);
    lookup->offset = page.offset;
    lookup->page = shown_of(pipeline, &page);
    lookup->uncached = page.uncached;
}

void pmu_translate_flush(struct pmu_pipeline *pipeline, enum pmu_flush what, uint64_t va)
{
    struct pmu_tlb *tlbs[] = {&pipeline->code.tlb, &pipeline->data.tlb, &pipeline->l2_itlb,
                              &pipeline->l2_dtlb};

    pipeline->code_version++;
    for (size_t i = 0; i < PMU_COUNT(tlbs); i++) {
        if (what == PMU_FLUSH_PAGE)
            pmu_tlb_flush_page(tlbs[i], va);
        else
            pmu_tlb_flush(tlbs[i], what == PMU_FLUSH_ALL);
    }
    if (what == PMU_FLUSH_PAGE)
        return;
    for (int i = 0; i < PMU_WALK_CACHE; i++)
        pipeline->now.walk_cache[i] = 0;
    pmu_pages_trim(&pipeline->pages);
    pmu_totals(pipeline)[PMU_SIG_TLB_FLUSHES]++;
}
