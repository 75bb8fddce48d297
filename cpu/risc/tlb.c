#include "cpu/risc/tlb.h"

void pmu_guest_tlb_add_array(struct pmu_guest_tlb *tlb, unsigned sets, unsigned ways,
                             uint64_t page_sizes)
{
    struct pmu_guest_array *array = tlb->arrays;

    while (array->ways)
        array++;
    *array = (struct pmu_guest_array){page_sizes, sets, ways, tlb->count};
    tlb->count += sets * ways;
}

static unsigned set_start(const struct pmu_guest_array *array, uint64_t va, unsigned shift)
{
    return array->first + (va >> shift) % array->sets;
}

static const struct pmu_guest_entry *find_in_set(const struct pmu_guest_tlb *tlb,
                                                 const struct pmu_guest_array *array,
                                                 unsigned start, uint64_t va, unsigned context)
{
    for (unsigned way = 0; way < array->ways; way++) {
        const struct pmu_guest_entry *entry = &tlb->entries[start + way * array->sets];

        if (pmu_guest_entry_holds(entry, va) && (entry->global || entry->context == context))
            return entry;
    }
    return NULL;
}

const struct pmu_guest_entry *pmu_guest_tlb_find(const struct pmu_guest_tlb *tlb, uint64_t va,
                                                 unsigned context)
{
    const struct pmu_guest_entry *found = NULL;

    for (unsigned i = 0; !found && i < PMU_GUEST_ARRAYS; i++) {
        const struct pmu_guest_array *array = &tlb->arrays[i];

        for (uint64_t sizes = array->sets == 1 ? 1 : array->page_sizes; !found && sizes;
             sizes &= sizes - 1)
            found =
                find_in_set(tlb, array, set_start(array, va, __builtin_ctzll(sizes)), va, context);
    }
    return found;
}

unsigned pmu_guest_tlb_victim(struct pmu_guest_tlb *tlb, unsigned array,
                              const struct pmu_guest_entry *entry)
{
    unsigned ways = tlb->arrays[array].ways, sets = tlb->arrays[array].sets;
    unsigned start = set_start(&tlb->arrays[array], entry->va, entry->shift);

    for (unsigned way = 0; way < ways; way++)
        if (!tlb->entries[start + way * sets].shift)
            return start + way * sets;
    for (unsigned tries = 0; tries < ways; tries++) {
        unsigned index = start + tlb->hands[start] * sets;

        tlb->hands[start] = (tlb->hands[start] + 1) % ways;
        if (!tlb->entries[index].locked)
            return index;
    }
    return start + (ways - 1) * sets;
}

void pmu_guest_tlb_put(struct pmu_guest_tlb *tlb, unsigned index, struct pmu_guest_entry entry)
{
    entry.va &= -PMU_BIT(entry.shift);
    entry.pa &= -PMU_BIT(entry.shift);
    for (unsigned i = 0; entry.shift && i < tlb->count; i++) {
        struct pmu_guest_entry *other = &tlb->entries[i];

        if (other->shift && !((other->va ^ entry.va) >> pmu_max(other->shift, entry.shift)) &&
            (other->global || entry.global || other->context == entry.context))
            other->shift = 0;
    }
    tlb->entries[index] = entry;
}

void pmu_guest_tlb_drop_page(struct pmu_guest_tlb *tlb, uint64_t va)
{
    for (unsigned i = 0; i < tlb->count; i++)
        if (pmu_guest_entry_holds(&tlb->entries[i], va))
            tlb->entries[i].shift = 0;
}

void pmu_guest_tlb_drop_unlocked(struct pmu_guest_tlb *tlb)
{
    for (unsigned i = 0; i < tlb->count; i++)
        if (!tlb->entries[i].locked)
            tlb->entries[i].shift = 0;
}
