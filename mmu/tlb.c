#include "mmu/tlb.h"

#include <stdlib.h>
#include <string.h>

static struct pmu_tlb_fit best_fit(const struct pmu_tlb *tlb, unsigned page_shift)
{
    struct pmu_tlb_fit fit = {0};

    for (int i = 0; i < PMU_TLB_ARRAYS; i++) {
        uint64_t fitting = tlb->arrays[i].page_sizes & PMU_MASK(page_shift + 1);

        if (fitting >> fit.shift > 1)
            fit = (struct pmu_tlb_fit){63 - __builtin_clzll(fitting), i};
    }
    return fit;
}

bool pmu_tlb_init(struct pmu_tlb *tlb, const struct pmu_tlb_geometry arrays[PMU_TLB_ARRAYS],
                  bool round_robin)
{
    tlb->round_robin = round_robin;
    tlb->count = 1;
    for (int i = 0; i < PMU_TLB_ARRAYS; i++) {
        if (!arrays[i].entries)
            continue;
        tlb->arrays[i] = (struct pmu_tlb_array){arrays[i].page_sizes, tlb->count,
                                                arrays[i].entries / arrays[i].ways, arrays[i].ways};
        tlb->count += arrays[i].entries;
    }
    for (unsigned shift = 0; shift < PMU_COUNT(tlb->fits); shift++)
        tlb->fits[shift] = best_fit(tlb, shift);
    /* Sparse enough that most misses meet an empty bucket. */
    tlb->bucket_mask = (8U << (31 - __builtin_clz(tlb->count))) - 1;
    tlb->entries = calloc(tlb->count, sizeof *tlb->entries);
    tlb->buckets = calloc(tlb->bucket_mask + 1, sizeof *tlb->buckets);
    tlb->hands = calloc(tlb->count, sizeof *tlb->hands);
    tlb->locals = calloc(tlb->count, sizeof *tlb->locals);
    return tlb->entries && tlb->buckets && tlb->hands && tlb->locals;
}

void pmu_tlb_release(struct pmu_tlb *tlb)
{
    free(tlb->entries);
    free(tlb->buckets);
    free(tlb->hands);
    free(tlb->locals);
}

void pmu_tlb_state(struct pmu_tlb *tlb, struct pmu_state *state)
{
    pmu_state_bytes(state, tlb->entries, tlb->count * sizeof *tlb->entries);
    pmu_state_bytes(state, tlb->buckets, (tlb->bucket_mask + 1) * sizeof *tlb->buckets);
    pmu_state_bytes(state, tlb->hands, tlb->count * sizeof *tlb->hands);
    pmu_state_bytes(state, tlb->locals, tlb->count * sizeof *tlb->locals);
    PMU_STATE(state, tlb->local_count);
    PMU_STATE(state, tlb->asid);
    PMU_STATE(state, tlb->sizes_held);
    PMU_STATE(state, tlb->front);
    pmu_state_bytes(state, tlb->used, tlb->count * sizeof *tlb->used);
}

static inline void drop_from_front(struct pmu_tlb *tlb, unsigned position,
                                   const struct pmu_tlb_entry *entry)
{
    if (pmu_tlb_holds(entry, tlb->front[position].key))
        pmu_tlb_leave_front(tlb, &tlb->front[position]);
}

static void drop_large_from_front(struct pmu_tlb *tlb, const struct pmu_tlb_entry *entry)
{
    for (uint64_t fronts = entry->fronts; fronts; fronts &= fronts - 1)
        for (int i = 0; i < PMU_FRONT_GROUP; i++)
            drop_from_front(tlb, __builtin_ctzll(fronts) * PMU_FRONT_GROUP + i, entry);
}

PMU_INLINE void evict(struct pmu_tlb *tlb, unsigned index)
{
    struct pmu_tlb_entry *entry = &tlb->entries[index];

    if (!entry->shift)
        return;
    uint16_t *link = pmu_tlb_bucket(tlb, entry->va, entry->shift);
    while (*link != index)
        link = &tlb->entries[*link].next;
    *link = entry->next;
    if (entry->fronts && entry->shift == PMU_FRONT_SHIFT)
        drop_from_front(tlb, pmu_tlb_front_index(entry->va), entry);
    else if (entry->fronts)
        drop_large_from_front(tlb, entry);
    entry->shift = 0;
    tlb->used[index] = false;
}

static unsigned set_of(const struct pmu_tlb_array *array, uint64_t page)
{
    return array->sets & (array->sets - 1) ? page % array->sets : page & (array->sets - 1);
}

enum { SWEEP = sizeof(uint64_t) };

/* Clears the leading `used` marks, at most SWEEP and `most`, and counts them, with no branch. */
static unsigned pass_used(bool *used, unsigned most)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    uint64_t marks;

    memcpy(&marks, used, sizeof marks);

    uint64_t unused = marks ^ ones;
    unsigned count = pmu_min(unused ? __builtin_ctzll(unused) / 8 : SWEEP, most);
    marks &= UINT64_MAX << 4 * count << 4 * count;
    memcpy(used, &marks, sizeof marks);
    return count;
}

static unsigned choose_victim(struct pmu_tlb *tlb, const struct pmu_tlb_array *array, uint64_t page)
{
    unsigned first = array->first + set_of(array, page) * array->ways;
    unsigned way = tlb->hands[first];

    while (!tlb->round_robin) {
        unsigned left = array->ways - way, passed = pass_used(&tlb->used[first + way], left);

        way += passed;
        if (passed == left)
            way = 0;
        else if (passed < SWEEP)
            break;
    }
    tlb->hands[first] = way + 1 == array->ways ? 0 : way + 1;
    return first + way;
}

unsigned pmu_tlb_insert(struct pmu_tlb *tlb, uint64_t va, const struct pmu_tlb_entry *page)
{
    struct pmu_tlb_fit fit = tlb->fits[page->shift];
    unsigned shift = fit.shift;

    if (!shift)
        return 0;

    unsigned index = choose_victim(tlb, &tlb->arrays[fit.array], va >> shift);
    struct pmu_tlb_entry *entry = &tlb->entries[index];
    evict(tlb, index);

    uint16_t *head = pmu_tlb_bucket(tlb, va, shift);
    *entry = *page;
    entry->va = va & -PMU_BIT(shift);
    entry->shift = shift;
    entry->asid = tlb->asid;
    entry->fronts = 0;
    entry->next = *head;
    *head = index;
    tlb->used[index] = true;
    tlb->sizes_held |= PMU_BIT(shift);
    if (!page->global && tlb->local_count < tlb->count)
        tlb->locals[tlb->local_count++] = index;
    return index;
}

void pmu_tlb_hide_locals(struct pmu_tlb *tlb)
{
    for (struct pmu_tlb_entry *entry = tlb->entries; entry < tlb->entries + tlb->count; entry++) {
        if (entry->shift && !entry->global) {
            drop_large_from_front(tlb, entry);
            entry->fronts = 0;
        }
    }
}

void pmu_tlb_flush_page(struct pmu_tlb *tlb, uint64_t va, int32_t asid)
{
    for (uint64_t sizes = tlb->sizes_held; sizes; sizes &= sizes - 1) {
        for (unsigned index = *pmu_tlb_bucket(tlb, va, __builtin_ctzll(sizes)); index;) {
            const struct pmu_tlb_entry *entry = &tlb->entries[index];
            unsigned next = entry->next;

            if (pmu_tlb_holds(entry, va) && (asid < 0 || entry->asid == asid || entry->global))
                evict(tlb, index);
            index = next;
        }
    }
}

void pmu_tlb_flush_asid(struct pmu_tlb *tlb, uint16_t asid)
{
    bool listed = tlb->local_count < tlb->count;
    unsigned count = listed ? tlb->local_count : tlb->count;

    /* The list is made anew, of the entries that stay. */
    tlb->local_count = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned index = listed ? tlb->locals[i] : i;
        const struct pmu_tlb_entry *entry = &tlb->entries[index];

        if (!entry->shift || entry->global)
            continue;
        if (entry->asid == asid)
            evict(tlb, index);
        else
            tlb->locals[tlb->local_count++] = index;
    }
}

void pmu_tlb_flush(struct pmu_tlb *tlb, bool global_too)
{
    bool listed = !global_too && tlb->local_count < tlb->count;

    for (unsigned i = 0; i < (listed ? tlb->local_count : tlb->count); i++) {
        unsigned index = listed ? tlb->locals[i] : i;

        if (global_too || !tlb->entries[index].global)
            evict(tlb, index);
    }
    tlb->local_count = 0;
}
