/* A TLB that the guest sees and fills: up to three set-associative arrays, searched together. */
#ifndef CPU_RISC_TLB_H
#define CPU_RISC_TLB_H

#include "base/bits.h"
#include "cpu/traps.h"

enum { PMU_GUEST_ARRAYS = 3, PMU_GUEST_ENTRIES = 16 + 2 * 512 };

struct pmu_guest_tlb {
    /* An array with one set holds pages of any size. Its entries are in order of way, then set. */
    struct pmu_guest_array {
        uint64_t page_sizes;
        uint16_t sets, ways, first;
    } arrays[PMU_GUEST_ARRAYS];
    unsigned count;
    bool awaits_load; /* a handler has been entered for the address `missed` */
    uint64_t missed;
    struct pmu_guest_entry entries[PMU_GUEST_ENTRIES];
    uint8_t hands[PMU_GUEST_ENTRIES]; /* at a set's first entry: the way to replace next */
};

/* `tlb` starts as zeros. */
void pmu_guest_tlb_add_array(struct pmu_guest_tlb *tlb, unsigned sets, unsigned ways,
                             uint64_t page_sizes);

static inline bool pmu_guest_entry_holds(const struct pmu_guest_entry *entry, uint64_t va)
{
    return entry->shift && !((entry->va ^ va) >> entry->shift);
}

/* Null for a miss. */
const struct pmu_guest_entry *pmu_guest_tlb_find(const struct pmu_guest_tlb *tlb, uint64_t va,
                                                 unsigned context);
/* Where a page goes in that array: an empty entry, or else each unlocked one in turn. */
unsigned pmu_guest_tlb_victim(struct pmu_guest_tlb *tlb, unsigned array,
                              const struct pmu_guest_entry *entry);
/* Also drops the entries that could match together with this one. */
void pmu_guest_tlb_put(struct pmu_guest_tlb *tlb, unsigned index, struct pmu_guest_entry entry);
/* In every context, and whether or not it is locked. */
void pmu_guest_tlb_drop_page(struct pmu_guest_tlb *tlb, uint64_t va);
void pmu_guest_tlb_drop_unlocked(struct pmu_guest_tlb *tlb);

#endif
