#include "mmu/tlb.h"

#include <stdlib.h>

#include "base/bits.h"

static const struct pmu_tlb_entry empty = {.va = 1};

static bool holds(const struct pmu_tlb_entry *entry, uint64_t va)
{
    return (va & entry->mask) == entry->va;
}

bool pmu_tlb_init(struct pmu_tlb *tlb, const struct pmu_tlb_geometry arrays[PMU_TLB_ARRAYS],
                  bool round_robin)
{
    *tlb = (struct pmu_tlb){.round_robin = round_robin, .count = 1};
    for (int i = 0; i < PMU_TLB_ARRAYS; i++) {
        if (!arrays[i].entries)
            continue;
        tlb->arrays[i] = (struct pmu_tlb_array){arrays[i].page_sizes, tlb->count,
                                                arrays[i].entries / arrays[i].ways, arrays[i].ways};
        tlb->count += arrays[i].entries;
    }
    /* Sparse enough that most misses meet an empty bucket. */
    tlb->bucket_mask = (8U << (31 - __builtin_clz(tlb->count))) - 1;
    tlb->entries = calloc(tlb->count, sizeof *tlb->entries);
    tlb->buckets = calloc(tlb->bucket_mask + 1, sizeof *tlb->buckets);
    tlb->hands = calloc(tlb->count, sizeof *tlb->hands);
    tlb->locals = calloc(tlb->count, sizeof *tlb->locals);
    if (!tlb->entries || !tlb->buckets || !tlb->hands || !tlb->locals)
        return false;
    for (unsigned slot = 0; slot < tlb->count; slot++)
        tlb->entries[slot] = empty;
    for (unsigned i = 0; i < PMU_FRONT_PAGES; i++)
        tlb->front[i].page = UINT64_MAX;
    return true;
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
    PMU_STATE(state, tlb->sizes_held);
    PMU_STATE(state, tlb->front);
}

static uint16_t *bucket(struct pmu_tlb *tlb, uint64_t va, unsigned shift)
{
    uint64_t page = va >> shift;

    return &tlb->buckets[(page ^ page >> 16) & tlb->bucket_mask];
}

unsigned pmu_tlb_find(struct pmu_tlb *tlb, uint64_t va)
{
    for (uint64_t sizes = tlb->sizes_held; sizes; sizes &= sizes - 1) {
        unsigned slot = *bucket(tlb, va, __builtin_ctzll(sizes));

        for (; slot; slot = tlb->entries[slot].next) {
            if (holds(&tlb->entries[slot], va)) {
                tlb->entries[slot].used = true;
                return slot;
            }
        }
    }
    return 0;
}

static void hide_at(struct pmu_tlb_front *front, const struct pmu_tlb_entry *entry)
{
    front->page |= -(uint64_t)holds(entry, front->page << PMU_FRONT_SHIFT);
}

static void hide(struct pmu_tlb *tlb, struct pmu_tlb_entry *entry)
{
    if (entry->shift == PMU_FRONT_SHIFT) {
        hide_at(&tlb->front[pmu_tlb_front_index(entry->va)], entry);
        return;
    }
    for (; entry->fronts; entry->fronts &= entry->fronts - 1)
        for (int i = 0; i < PMU_FRONT_GROUP; i++)
            hide_at(&tlb->front[__builtin_ctzll(entry->fronts) * PMU_FRONT_GROUP + i], entry);
}

static void evict(struct pmu_tlb *tlb, unsigned slot)
{
    struct pmu_tlb_entry *entry = &tlb->entries[slot];

    if (!entry->shift)
        return;
    uint16_t *link = bucket(tlb, entry->va, entry->shift);
    while (*link != slot)
        link = &tlb->entries[*link].next;
    *link = entry->next;
    hide(tlb, entry);
    *entry = empty;
}

static unsigned set_of(const struct pmu_tlb_array *array, uint64_t page)
{
    return array->sets & (array->sets - 1) ? page % array->sets : page & (array->sets - 1);
}

static unsigned choose_victim(struct pmu_tlb *tlb, const struct pmu_tlb_array *array, uint64_t page)
{
    unsigned first = array->first + set_of(array, page) * array->ways;

    for (unsigned way = tlb->hands[first];;) {
        struct pmu_tlb_entry *entry = &tlb->entries[first + way];
        unsigned slot = first + way;

        way = way + 1 == array->ways ? 0 : way + 1;
        if (!entry->used || tlb->round_robin) {
            tlb->hands[first] = way;
            return slot;
        }
        entry->used = false;
        hide(tlb, entry);
    }
}

unsigned pmu_tlb_insert(struct pmu_tlb *tlb, uint64_t va, const struct pmu_tlb_entry *page)
{
    const struct pmu_tlb_array *array = NULL;
    unsigned shift = 0;

    for (int i = 0; i < PMU_TLB_ARRAYS; i++) {
        uint64_t fitting = tlb->arrays[i].page_sizes & PMU_MASK(page->page_shift + 1);

        if (fitting >> shift > 1) {
            array = &tlb->arrays[i];
            shift = 63 - __builtin_clzll(fitting);
        }
    }
    if (!array)
        return 0;

    unsigned slot = choose_victim(tlb, array, va >> shift);
    struct pmu_tlb_entry *entry = &tlb->entries[slot];
    evict(tlb, slot);

    uint16_t *head = bucket(tlb, va, shift);
    *entry = *page;
    entry->mask = -PMU_BIT(shift);
    entry->va = va & entry->mask;
    entry->shift = shift;
    entry->used = true;
    entry->fronts = 0;
    entry->next = *head;
    *head = slot;
    tlb->sizes_held |= PMU_BIT(shift);
    if (!page->global && tlb->local_count < tlb->count)
        tlb->locals[tlb->local_count++] = slot;
    return slot;
}

void pmu_tlb_flush_page(struct pmu_tlb *tlb, uint64_t va)
{
    for (unsigned slot; (slot = pmu_tlb_find(tlb, va));)
        evict(tlb, slot);
}

void pmu_tlb_flush(struct pmu_tlb *tlb, bool global_too)
{
    bool listed = !global_too && tlb->local_count < tlb->count;

    for (unsigned i = 0; i < (listed ? tlb->local_count : tlb->count); i++) {
        unsigned slot = listed ? tlb->locals[i] : i;

        if (global_too || !tlb->entries[slot].global)
            evict(tlb, slot);
    }
    tlb->local_count = 0;
}
