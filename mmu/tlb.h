/*
 * One level of the modelled TLB, made of set-associative arrays that each hold some page sizes.
 * Replacement is second chance (the usual stand-in for least recently used) or round robin. A page
 * too large for every array is held as a smaller piece.
 *
 * Two structures only make it quick to simulate, and change no result: a hash table over the
 * entries, and the "front", a direct-mapped index from recently used 4K pages to their entries.
 */
#ifndef MMU_TLB_H
#define MMU_TLB_H

#include <pmuemu/geometry.h>
#include <stddef.h>

#include "base/bits.h"
#include "base/state.h"

struct pmu_tlb_entry {
    uint64_t va;     /* of the piece held here */
    uint64_t offset; /* the physical address minus the virtual one */
    uint64_t fronts; /* a bit for each group of the front's pages that may point to it */
    uint16_t next;   /* in its hash chain */
    uint16_t asid;   /* unless it is global */
    uint8_t shift;   /* of the piece; 0 if the entry is empty */
    uint8_t perf_shift, page_class;
    bool global : 1, uncached : 1;
};

enum { PMU_FRONT_SHIFT = 12, PMU_FRONT_PAGES = 1024, PMU_FRONT_GROUP = PMU_FRONT_PAGES / 64 };
enum { PMU_MOST_TLB_ENTRIES = 1 << 15 };

/* A 4K page in the front. */
struct pmu_tlb_front {
    uint64_t key; /* pmu_tlb_front_key(), or 0 */
    uint64_t offset;
    uint64_t marks; /* bits for the TLB's user, passed to unmark() when the page leaves the front */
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

    /* Entry 0 is always empty, so that index 0 can mean none. */
    struct pmu_tlb_entry *entries;
    uint16_t *buckets;
    uint16_t *hands;  /* at a set's first index: the way to try next as a victim */
    uint16_t *locals; /* entries given a non-global page since the last flush, while they fit */
    unsigned local_count;
    uint16_t asid; /* of the pages that are found and entered; see pmu_tlb_hide_locals() */
    uint64_t sizes_held;
    void (*unmark)(void *context, uint64_t va, uint64_t marks);
    void *context;
    _Alignas(64) struct pmu_tlb_front front[PMU_FRONT_PAGES];
    /* For each entry: whether it was used since its set's hand last passed it. */
    bool used[1 + PMU_MOST_TLB_ENTRIES + sizeof(uint64_t)];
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

/* Looks `va` up in the front, and marks its entry as used. Null if it is not there. */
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

/* Puts the 4K page of `va` in the front, pointing to the entry just found or filled for it. */
static inline struct pmu_tlb_front *pmu_tlb_show(struct pmu_tlb *tlb, unsigned index, uint64_t va)
{
    unsigned position = pmu_tlb_front_index(va);
    struct pmu_tlb_front *front = &tlb->front[position];

    pmu_tlb_leave_front(tlb, front);
    front->key = pmu_tlb_front_key(va);
    front->offset = tlb->entries[index].offset;
    front->slot = index;
    tlb->entries[index].fronts |= PMU_BIT(position / PMU_FRONT_GROUP);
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

/* The index of the entry that holds `va`, now marked as used, or 0. */
static inline unsigned pmu_tlb_find(struct pmu_tlb *tlb, uint64_t va)
{
    for (uint64_t sizes = tlb->sizes_held; sizes; sizes &= sizes - 1) {
        unsigned index = *pmu_tlb_bucket(tlb, va, __builtin_ctzll(sizes));

        for (; index; index = tlb->entries[index].next) {
            const struct pmu_tlb_entry *entry = &tlb->entries[index];

            if (pmu_tlb_holds(entry, va) && (entry->asid == tlb->asid || entry->global)) {
                tlb->used[index] = true;
                return index;
            }
        }
    }
    return 0;
}

/* Stores the largest piece of `page` around `va` that fits an array. Returns its index, or 0. */
unsigned pmu_tlb_insert(struct pmu_tlb *tlb, uint64_t va, const struct pmu_tlb_entry *page);

/* Takes the pages that are not global out of the front, as a change of `asid` needs. */
void pmu_tlb_hide_locals(struct pmu_tlb *tlb);

/* Drops the pages at `va` that are global or have this ASID. A negative one matches any. */
void pmu_tlb_flush_page(struct pmu_tlb *tlb, uint64_t va, int32_t asid);
void pmu_tlb_flush_asid(struct pmu_tlb *tlb, uint16_t asid);
void pmu_tlb_flush(struct pmu_tlb *tlb, bool global_too);

#endif
