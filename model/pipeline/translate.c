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
static void walk(struct pmu_pipeline *pipeline, enum pmu_tlb_side side, uint64_t va,
                 struct pmu_lookup *lookup)
{
    const struct pmu_translation *found = pmu_pages_get(&pipeline->pages, va);
    uint64_t upper = found->entry_pas[1];
    uint64_t *cached = &pipeline->now.walk_cache[(upper >> 3 ^ upper >> 12) % PMU_WALK_CACHE];

    lookup->page = (struct pmu_tlb_entry){
        .offset = found->pa - found->va,
        .page_shift = found->tlb_shift,
        .perf_shift = found->perf_shift,
        .global = found->global,
        .uncached = found->uncached,
    };
    lookup->absent = found->absent;
    lookup->walk = pipeline->costs.walk;
    if (upper && *cached != upper) {
        *cached = upper;
        lookup->walk += read_entry(pipeline, side, upper);
    }
    lookup->walk += found->entry_pas[0] ? read_entry(pipeline, side, found->entry_pas[0])
                                        : pipeline->costs.sources[PMU_SOURCE_L2];
    pmu_totals(pipeline)[PMU_SIG_WALK_CYCLES + side] += lookup->walk / pipeline->costs.cycle;
}

static unsigned refill(struct pmu_pipeline *pipeline, struct pmu_side *path, enum pmu_tlb_side side,
                       uint64_t va, struct pmu_lookup *lookup)
{
    unsigned slot = pmu_tlb_find(path->l2_tlb, va);

    lookup->missed = true;
    lookup->walked = !slot;
    if (slot) {
        lookup->page = path->l2_tlb->entries[slot];
        lookup->page.page_shift = lookup->page.shift;
    } else {
        walk(pipeline, side, va, lookup);
        if (lookup->absent)
            return 0;
        pmu_tlb_insert(path->l2_tlb, va, &lookup->page);
    }

    enum pmu_page_class page_class = pmu_page_class(pipeline, lookup->page.page_shift);
    pmu_totals(pipeline)[PMU_SIG_TLB_MISS(side, lookup->walked, page_class)]++;
    return pmu_tlb_insert(&path->tlb, va, &lookup->page);
}

void pmu_translate(struct pmu_pipeline *pipeline, enum pmu_tlb_side side, uint64_t va,
                   struct pmu_lookup *lookup)
{
    struct pmu_side *path = side == PMU_TLB_FETCH ? &pipeline->code : &pipeline->data;
    struct pmu_tlb_entry *guess = pmu_side_guess(path, va);

    lookup->missed = lookup->walked = lookup->absent = false;
    lookup->walk = 0;
    if (pmu_tlb_holds(guess, va)) {
        guess->used = true;
        lookup->page = *guess;
        return;
    }

    unsigned slot = pmu_tlb_find(&path->tlb, va);
    if (slot)
        lookup->page = path->tlb.entries[slot];
    else
        slot = refill(pipeline, path, side, va, lookup);
    path->guesses[(va >> PMU_GUESS_SHIFT) % PMU_TLB_GUESSES] = slot;
}

void pmu_translate_flush(struct pmu_pipeline *pipeline, enum pmu_flush what, uint64_t va)
{
    struct pmu_tlb *tlbs[] = {&pipeline->code.tlb, &pipeline->data.tlb, &pipeline->l2_itlb,
                              &pipeline->l2_dtlb};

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
