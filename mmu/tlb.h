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
    uint16_t next;     /* in its hash chain */
    uint8_t shift;     /* of the piece held here; 0 if the entry is empty */
    uint8_t page_shift, perf_shift;
    bool used, global, uncached;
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
};

bool pmu_tlb_init(struct pmu_tlb *tlb, const struct pmu_tlb_geometry arrays[PMU_TLB_ARRAYS],
                  bool round_robin);
void pmu_tlb_release(struct pmu_tlb *tlb);
void pmu_tlb_state(struct pmu_tlb *tlb, struct pmu_state *state);

static inline bool pmu_tlb_holds(const struct pmu_tlb_entry *entry, uint64_t va)
{
    return (va & entry->mask) == entry->va;
}

/* The slot that holds `va`, now marked as used, or 0. */
unsigned pmu_tlb_find(struct pmu_tlb *tlb, uint64_t va);

/* Stores the largest piece of `page` around `va` that an array can hold. Returns its slot, or 0. */
unsigned pmu_tlb_insert(struct pmu_tlb *tlb, uint64_t va, const struct pmu_tlb_entry *page);

void pmu_tlb_flush_page(struct pmu_tlb *tlb, uint64_t va);
void pmu_tlb_flush(struct pmu_tlb *tlb, bool global_too);

#endif
