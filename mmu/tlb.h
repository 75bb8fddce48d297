/*
 * One level of TLB, made of arrays that each hold some page sizes. Replacement is second chance
 * (the usual stand-in for least recently used) or round robin.
 */
#ifndef MMU_TLB_H
#define MMU_TLB_H

#include <pmuemu/geometry.h>
#include <stddef.h>

#include "base/bits.h"
#include "base/state.h"

struct pmu_tlb_entry {
    uint64_t va;     /* of the piece held here */
    uint64_t offset; /* physical less virtual */
    uint64_t fronts; /* by group: where the front may lead to it */
    uint16_t next;   /* in its hash chain */
    uint8_t shift;   /* of the piece; 0 if the entry is empty */
    uint8_t perf_shift, page_class;
    bool global, uncached;
};

enum { PMU_FRONT_SHIFT = 12, PMU_FRONT_PAGES = 1024, PMU_FRONT_GROUP = PMU_FRONT_PAGES / 64 };
enum { PMU_MOST_TLB_ENTRIES = 1 << 15 };

/* A quick way, by 4K page, to entries that are present. */
struct pmu_tlb_front {
    uint64_t key; /* pmu_tlb_front_key(), or 0 */
    uint64_t offset;
    uint64_t marks; /* the owner's own bits, which are handed back when the page leaves */
    uint16_t slot;
};

struct pmu_tlb {
    struct pmu_tlb_array {
        uint64_t page_sizes;
        uint16_t first, sets, ways;
    } arrays[PMU_TLB_ARRAYS];
    /* By the log2 of a page's size: the largest piece of it that an array holds, or 0. */
    struct pmu_tlb_fit {
        uint8_t shift, array;
    } fits[64];
    bool round_robin;
    unsigned count, bucket_mask;

    /* Entry 0 is always empty, so that slot 0 can mean none. */
    struct pmu_tlb_entry *entries;
    uint16_t *buckets;
    uint16_t *hands;  /* at a set's first slot: the way to look at next for a victim */
    uint16_t *locals; /* slots given a non-global page since the last flush, while they fit */
    unsigned local_count;
    uint64_t sizes_held;
    void (*unmark)(void *context, uint64_t va, uint64_t marks);
    void *context;
    _Alignas(64) struct pmu_tlb_front front[PMU_FRONT_PAGES];
    bool
        used[1 + PMU_MOST_TLB_ENTRIES + sizeof(uint64_t)]; /* by slot: since the hand last passed */
};

/* `tlb` comes zeroed. */
bool pmu_tlb_init(struct pmu_tlb *tlb, const struct pmu_tlb_geometry arrays[PMU_TLB_ARRAYS],
                  bool round_robin);
void pmu_tlb_release(struct pmu_tlb *tlb);
void pmu_tlb_state(struct pmu_tlb *tlb, struct pmu_state *state);

static inline unsigned pmu_tlb_front_index(uint64_t va)
{
    return (va >> PMU_FRONT_SHIFT) % PMU_FRONT_PAGES;
}

static inline uint64_t pmu_tlb_front_key(uint64_t va)
{
    return va | PMU_MASK(PMU_FRONT_SHIFT);
}

/* The front's place for `va`, with its entry now marked as used, or null. */
static inline struct pmu_tlb_front *pmu_tlb_at_front(struct pmu_tlb *tlb, uint64_t va)
{
    struct pmu_tlb_front *front = &tlb->front[pmu_tlb_front_index(va)];

    if (front->key != pmu_tlb_front_key(va))
        return NULL;
    tlb->used[front->slot] = true;
    return front;
}

static inline void pmu_tlb_leave_front(struct pmu_tlb *tlb, struct pmu_tlb_front *front)
{
    if (front->marks)
        tlb->unmark(tlb->context, front->key - PMU_MASK(PMU_FRONT_SHIFT), front->marks);
    front->key = front->marks = 0;
}

/* Leads from the front to a slot that has just been found or filled for `va`. */
static inline struct pmu_tlb_front *pmu_tlb_show(struct pmu_tlb *tlb, unsigned slot, uint64_t va)
{
    unsigned index = pmu_tlb_front_index(va);
    struct pmu_tlb_front *front = &tlb->front[index];

    pmu_tlb_leave_front(tlb, front);
    front->key = pmu_tlb_front_key(va);
    front->offset = tlb->entries[slot].offset;
    front->slot = slot;
    tlb->entries[slot].fronts |= PMU_BIT(index / PMU_FRONT_GROUP);
    return front;
}

static inline bool pmu_tlb_holds(const struct pmu_tlb_entry *entry, uint64_t va)
{
    return !((va ^ entry->va) >> entry->shift);
}

static inline uint16_t *pmu_tlb_bucket(struct pmu_tlb *tlb, uint64_t va, unsigned shift)
{
    uint64_t page = va >> shift;

    return &tlb->buckets[(page ^ page >> 16) & tlb->bucket_mask];
}

/* The slot that holds `va`, now marked as used, or 0. */
static inline unsigned pmu_tlb_find(struct pmu_tlb *tlb, uint64_t va)
{
    for (uint64_t sizes = tlb->sizes_held; sizes; sizes &= sizes - 1) {
        unsigned slot = *pmu_tlb_bucket(tlb, va, __builtin_ctzll(sizes));

        for (; slot; slot = tlb->entries[slot].next) {
            if (pmu_tlb_holds(&tlb->entries[slot], va)) {
                tlb->used[slot] = true;
                return slot;
            }
        }
    }
    return 0;
}

/* Stores the largest piece of `page` around `va` that an array can hold. Returns its slot, or 0. */
unsigned pmu_tlb_insert(struct pmu_tlb *tlb, uint64_t va, const struct pmu_tlb_entry *page);

void pmu_tlb_flush_page(struct pmu_tlb *tlb, uint64_t va);
void pmu_tlb_flush(struct pmu_tlb *tlb, bool global_too);

#endif
