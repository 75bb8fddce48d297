#include "model/pipeline/translate.h"

#include "model/pipeline/feed.h"
#include "model/pipeline/hierarchy.h"

enum { GIANT_SHIFT = 30, TAG_SHIFT = 56 };

PMU_INLINE int32_t read_entry(struct pmu_pipeline *pipeline, enum pmu_tlb_side side, uint64_t pa)
{
    enum pmu_request request =
        side == PMU_TLB_FETCH ? PMU_REQUEST_FETCH_WALK : PMU_REQUEST_DATA_WALK;

    return pipeline->costs
        .sources[pmu_request_l2(pipeline, request, pa >> pipeline->line_shift, false)];
}

/* Levels above the last two are taken to hit in the walker's own caches. */
PMU_VECTOR_CLONES static struct pmu_tlb_entry
walk(struct pmu_pipeline *pipeline, enum pmu_tlb_side side, uint64_t va, struct pmu_lookup *lookup)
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
    pipeline->totals[PMU_SIG_WALK_CYCLES + side] += pmu_cycles_in(&pipeline->costs, lookup->walk);
    return (struct pmu_tlb_entry){
        .offset = found->pa - found->va,
        .shift = found->tlb_shift,
        .perf_shift = found->perf_shift,
        .global = found->global,
        .uncached = found->uncached,
    };
}

/* Handles a first-level miss. Returns the entry that the page gets there, or 0. */
static unsigned refill(struct pmu_pipeline *pipeline, struct pmu_side *path, enum pmu_tlb_side side,
                       uint64_t va, struct pmu_lookup *lookup)
{
    unsigned entry = pmu_tlb_find(path->l2_tlb, va);
    const struct pmu_tlb_entry *page = &path->l2_tlb->entries[entry];
    struct pmu_tlb_entry walked;

    pipeline->now.miss_count++;
    lookup->missed = true;
    lookup->walked = !entry;
    if (!entry) {
        walked = walk(pipeline, side, va, lookup);
        page = &walked;
    }
    pmu_describe_page(lookup, page);
    /* The second level may hold only a piece of the page, and the piece is what is counted. */
    lookup->page_class = (page->shift > pipeline->page_shift) + (page->shift >= GIANT_SHIFT);
    if (lookup->absent)
        return 0;
    if (!entry)
        pmu_tlb_insert(path->l2_tlb, va, page);
    pipeline->totals[PMU_SIG_TLB_MISS(side, !entry, lookup->page_class)]++;
    entry = pmu_tlb_insert(&path->tlb, va, page);
    if (entry)
        path->tlb.entries[entry].page_class = lookup->page_class;
    return entry;
}

/* With the source's TLBs in charge, the first level here is only the way to a page's front. */
static __attribute__((noinline)) unsigned recall(struct pmu_pipeline *pipeline,
                                                 struct pmu_side *path, enum pmu_tlb_side side,
                                                 uint64_t va, struct pmu_lookup *lookup)
{
    const struct pmu_translation *held =
        pmu_pages_get(side == PMU_TLB_FETCH ? &pipeline->code_pages : &pipeline->pages, va);
    const struct pmu_tlb_entry page = {
        .offset = held->pa - held->va,
        .shift = pipeline->page_shift,
        .perf_shift = held->perf_shift,
        .uncached = held->uncached,
    };

    pmu_describe_page(lookup, &page);
    lookup->absent = held->absent;
    return held->absent ? 0 : pmu_tlb_insert(&path->tlb, va, &page);
}

void pmu_pipeline_hold(struct pmu_pipeline *pipeline, const struct pmu_translation *translation,
                       bool for_fetches)
{
    pmu_catch_up(pipeline);
    pipeline->source_has_tlbs = true;
    pmu_tlb_flush_page(for_fetches ? &pipeline->code.tlb : &pipeline->data.tlb, translation->va,
                       PMU_EVERY_ASID);
    pmu_pages_put(for_fetches ? &pipeline->code_pages : &pipeline->pages, translation);
}

/* The TLBs hold a page under its plain address. The source has described it under the tagged one.
 */
static __attribute__((noinline)) void describe_untagged(struct pmu_pipeline *pipeline,
                                                        uint64_t tagged, uint64_t va)
{
    struct pmu_translation translation = *pmu_pages_get(&pipeline->pages, tagged);

    translation.va = va;
    pmu_pages_put(&pipeline->pages, &translation);
}

void pmu_translate_slow(struct pmu_pipeline *pipeline, struct pmu_side *path,
                        enum pmu_tlb_side side, uint64_t tagged, struct pmu_lookup *lookup)
{
    uint64_t va = pipeline->geometry->ignores_tags ? pmu_sign_extend(tagged, TAG_SHIFT) : tagged;
    unsigned entry = pmu_tlb_find(&path->tlb, va);

    if (PMU_UNLIKELY(va != tagged) && !entry)
        describe_untagged(pipeline, tagged, va);
    if (entry)
        pmu_describe_page(lookup, &path->tlb.entries[entry]);
    else if (PMU_UNLIKELY(pipeline->source_has_tlbs))
        entry = recall(pipeline, path, side, va, lookup);
    else
        entry = refill(pipeline, path, side, va, lookup);
    if (PMU_UNLIKELY(va != tagged))
        lookup->offset -= tagged - va;
    else
        lookup->front = pmu_put_at_front(&path->tlb, entry, va);
}

void pmu_shortcuts_close(void *context, uint64_t page_va, uint64_t marks)
{
    struct pmu_l1 *l1 = context;
    unsigned shift = l1->line_shift;

    for (; marks; marks &= marks - 1) {
        uint64_t va = page_va | __builtin_ctzll(marks) << PMU_MARK_SHIFT;
        uint64_t last = (va + PMU_MASK(PMU_MARK_SHIFT)) >> shift;

        for (uint64_t line = va >> shift; line <= last; line++)
            pmu_l1_close(l1, pmu_shortcut_of(line));
    }
}

enum { TLBS = 4 };

/* Lists the TLBs, and makes the front end look its page up again. */
static void prepare_change(struct pmu_pipeline *pipeline, struct pmu_tlb *tlbs[TLBS])
{
    tlbs[0] = &pipeline->code.tlb;
    tlbs[1] = &pipeline->data.tlb;
    tlbs[2] = &pipeline->l2_itlb;
    tlbs[3] = &pipeline->l2_dtlb;
    pipeline->now.fetch_line = PMU_NO_LINE;
}

void pmu_pipeline_use_asid(struct pmu_pipeline *pipeline, uint16_t asid)
{
    pmu_catch_up(pipeline);

    struct pmu_tlb *tlbs[TLBS];

    if (asid == pipeline->data.tlb.asid)
        return;
    prepare_change(pipeline, tlbs);
    for (size_t i = 0; i < TLBS; i++)
        tlbs[i]->asid = asid;
    /* Only the first level has pages at its front. */
    pmu_tlb_hide_locals(&pipeline->code.tlb);
    pmu_tlb_hide_locals(&pipeline->data.tlb);
}

void pmu_pipeline_flush_asid(struct pmu_pipeline *pipeline, struct pmu_tagged_flush flush)
{
    pmu_catch_up(pipeline);

    struct pmu_tlb *tlbs[TLBS];

    prepare_change(pipeline, tlbs);
    for (size_t i = 0; i < TLBS; i++) {
        if (flush.what == PMU_FLUSH_PAGE)
            pmu_tlb_flush_page(tlbs[i], flush.va, flush.asid);
        else if (flush.what == PMU_FLUSH_LOCAL && flush.asid != PMU_EVERY_ASID)
            pmu_tlb_flush_asid(tlbs[i], flush.asid);
        else
            pmu_tlb_flush(tlbs[i], flush.what == PMU_FLUSH_ALL);
    }
    if (flush.what == PMU_FLUSH_PAGE)
        return;
    memset(pipeline->now.walk_cache, 0, sizeof pipeline->now.walk_cache);
    pmu_pages_trim(&pipeline->pages, flush.what == PMU_FLUSH_LOCAL);
    pmu_pages_trim(&pipeline->code_pages, flush.what == PMU_FLUSH_LOCAL);
    pipeline->totals[PMU_SIG_TLB_FLUSHES]++;
}
