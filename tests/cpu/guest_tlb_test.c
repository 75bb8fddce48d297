/* Seeded properties of the TLBs that a guest fills, with the arrays of an UltraSPARC's data TLB. */
#include "cpu/risc/tlb.h"
#include "tests/support/test.h"

static const uint8_t shifts[] = {13, 13, 13, 16, 19, 22, 25, 28};

/* Few enough addresses that pages overlap, and crowd into a few sets. */
static uint64_t any_address(uint64_t *seed)
{
    uint64_t bits = test_random(seed);

    return bits & UINT64_C(0x30011e0e0ff) << bits % 3;
}

static const struct pmu_guest_entry *search_all(const struct pmu_guest_tlb *tlb, uint64_t va,
                                                unsigned context)
{
    const struct pmu_guest_entry *found = NULL;

    for (const struct pmu_guest_entry *entry = tlb->entries; entry < tlb->entries + tlb->count;
         entry++) {
        if (!entry->shift || va < entry->va || va - entry->va >= PMU_BIT(entry->shift) ||
            (!entry->global && entry->context != context))
            continue;
        ck_assert_msg(!found, "two entries match");
        found = entry;
    }
    return found;
}

static unsigned count_locked(const struct pmu_guest_tlb *tlb)
{
    unsigned count = 0;

    for (unsigned i = 0; i < tlb->count; i++)
        count += tlb->entries[i].shift && tlb->entries[i].locked;
    return count;
}

static void load_any(struct pmu_guest_tlb *tlb, uint64_t *seed)
{
    uint64_t bits = test_random(seed);
    const struct pmu_guest_entry entry = {.va = any_address(seed),
                                          .pa = test_random(seed),
                                          .context = bits % 3,
                                          .shift = shifts[bits >> 8 & (bits >> 11 & 3 ? 3 : 7)],
                                          .global = bits >> 16 & 1,
                                          .locked = (bits >> 20) % 16 == 0};
    unsigned array = entry.locked ? 0 : entry.shift == 13 ? 1 : entry.shift >= 22 ? 2 : 0;
    unsigned index = pmu_guest_tlb_victim(tlb, array, &entry);
    const struct pmu_guest_entry *old = &tlb->entries[index];

    ck_assert(!old->shift || !old->locked || count_locked(tlb) == 16);
    pmu_guest_tlb_put(tlb, index, entry);
    ck_assert_ptr_eq(pmu_guest_tlb_find(tlb, entry.va, entry.context), old);
    ck_assert_uint_eq(old->pa, entry.pa >> entry.shift << entry.shift);
}

START_TEST(a_look_up_finds_the_one_entry_that_a_search_of_all_does)
{
    static struct pmu_guest_tlb tlb;
    uint64_t seed = _i;
    unsigned hits = 0, rounds = 3000;

    tlb = (struct pmu_guest_tlb){0};
    pmu_guest_tlb_add_array(&tlb, 1, 16, 0);
    pmu_guest_tlb_add_array(&tlb, 256, 2, PMU_BIT(13));
    pmu_guest_tlb_add_array(&tlb, 256, 2, PMU_BIT(22) | PMU_BIT(25) | PMU_BIT(28));
    for (unsigned round = 1; round <= rounds; round++) {
        uint64_t va = any_address(&seed);

        load_any(&tlb, &seed);

        const struct pmu_guest_entry *found = pmu_guest_tlb_find(&tlb, va, round % 3);
        unsigned locked = count_locked(&tlb);

        ck_assert_ptr_eq(found, search_all(&tlb, va, round % 3));
        hits += found != NULL;
        if (round % 500 == 0) {
            pmu_guest_tlb_drop_unlocked(&tlb);
            ck_assert_uint_eq(count_locked(&tlb), locked);
        } else if (round % 7 == 0) {
            pmu_guest_tlb_drop_page(&tlb, va);
            ck_assert_ptr_null(search_all(&tlb, va, round / 7 % 3));
        }
    }
    ck_assert(hits > rounds / 100 && hits < rounds - rounds / 100);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_look_up_finds_the_one_entry_that_a_search_of_all_does, 0,
                        test_full() ? 40 : 4);
}
