/*
 * One level of TLB, made of arrays that each hold some page sizes. Replacement is second chance
 * (the usual stand-in for least recently used) or round robin.
 */
#ifndef MMU_TLB_H
#define MMU_TLB_H

#include <pmuemu/geometry.h>
#include <stddef.h>

#include "base/state.h"

struct pmu_tlb_entry {
    uint64_t va, mask; /* it holds the addresses that give `va` under `mask` */
    uint64_t offset;   /* physical less virtual */
    uint64_t fronts;   /* by group: where the front may lead to it */
    uint16_t next;     /* in its hash chain */
    uint8_t shift;     /* of the piece held here; 0 if the entry is empty */
    uint8_t page_shift, perf_shift;
    bool used, global, uncached;
};

enum { PMU_FRONT_SHIFT = 12, PMU_FRONT_PAGES = 1024, PMU_FRONT_GROUP = PMU_FRONT_PAGES / 64 };

/*
 * A shortcut, by 4K page, to entries that are present and already marked as used. A hit here has
 * nothing to change, so it needs no entry at all.
 */
struct pmu_tlb_front {
    uint64_t page, offset;
};

struct pmu_tlb {
    struct pmu_tlb_array {
        uint64_t page_sizes;
        uint16_t first, sets, ways;
    } arrays[PMU_TLB_ARRAYS];
    bool round_robin;
    unsigned count, bucket_mask;

    /* Entry 0 is always empty, so that slot 0 can mean none. */
    struct pmu_tlb_entry *entries;
    uint16_t *buckets;
    uint16_t *hands;  /* at a set's first slot: the way to look at next for a victim */
    uint16_t *locals; /* slots given a non-global page since the last flush, while they fit */
    unsigned local_count;
    uint64_t sizes_held;
    struct pmu_tlb_front front[PMU_FRONT_PAGES];
};

bool pmu_tlb_init(struct pmu_tlb *tlb, const struct pmu_tlb_geometry arrays[PMU_TLB_ARRAYS],
                  bool round_robin);
void pmu_tlb_release(struct pmu_tlb *tlb);
void pmu_tlb_state(struct pmu_tlb *tlb, struct pmu_state *state);

static inline unsigned pmu_tlb_front_index(uint64_t va)
{
    return (va >> PMU_FRONT_SHIFT) % PMU_FRONT_PAGES;
}

/* Leads from the front to a slot that pmu_tlb_find() or pmu_tlb_insert() has just given for `va`.
 */
static inline void pmu_tlb_show(struct pmu_tlb *tlb, unsigned slot, uint64_t va)
{
    unsigned index = pmu_tlb_front_index(va);

    tlb->front[index] = (struct pmu_tlb_front){va >> PMU_FRONT_SHIFT, tlb->entries[slot].offset};
    tlb->entries[slot].fronts |= (uint64_t)1 << index / PMU_FRONT_GROUP;
}

/* The slot that holds `va`, now marked as used, or 0. */
unsigned pmu_tlb_find(struct pmu_tlb *tlb, uint64_t va);

/* Stores the largest piece of `page` around `va` that an array can hold. Returns its slot, or 0. */
unsigned pmu_tlb_insert(struct pmu_tlb *tlb, uint64_t va, const struct pmu_tlb_entry *page);

void pmu_tlb_flush_page(struct pmu_tlb *tlb, uint64_t va);
void pmu_tlb_flush(struct pmu_tlb *tlb, bool global_too);

#endif
