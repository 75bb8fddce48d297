/* In every format, a walk must find what the builder mapped, and survive tables of random bytes. */

#include "base/bits.h"
#include "tests/mmu/memory.h"
#include "tests/support/test.h"

enum { X86_CONTROLS = PMU_PAGING_WP | PMU_PAGING_NXE | PMU_PAGING_PSE };

static const struct space {
    struct pmu_paging paging;
    unsigned va_bits;
    const char *sizes;
} spaces[] = {
    {{.format = PMU_PAGING_X86_32, .controls = X86_CONTROLS}, 32, "4K, 4M"},
    {{.format = PMU_PAGING_X86_PAE, .controls = X86_CONTROLS}, 32, "4K, 2M"},
    {{.format = PMU_PAGING_X86_4LEVEL, .controls = X86_CONTROLS}, 48, "4K, 2M, 1G"},
    {{.format = PMU_PAGING_X86_5LEVEL, .controls = X86_CONTROLS}, 57, "4K, 2M, 1G"},
    {{.format = PMU_PAGING_ARM64_4K}, 49, "4K, 64K, 2M, 32M, 1G"},
    {{.format = PMU_PAGING_ARM64_4K, .va_bits = 39}, 40, "4K, 64K, 2M, 32M, 1G"},
    {{.format = PMU_PAGING_ARM64_16K, .va_bits = 48}, 49, "16K, 2M, 32M, 1G"},
    {{.format = PMU_PAGING_ARM64_64K}, 43, "64K, 2M, 512M, 16G"},
    {{.format = PMU_PAGING_SUN4U, .tsb = 0x2000, .huge_tsb = 0x4000}, 53, "8K, 64K, 8M, 256M"},
    {{.format = PMU_PAGING_SUN4V, .tsb = 0x2000, .huge_tsb = 0x4000},
     52,
     "8K, 64K, 8M, 256M, 2G, 16G"},
    {{.format = PMU_PAGING_8XX}, 32, "4K, 16K, 512K, 8M"},
    {{.format = PMU_PAGING_8XX, .base_shift = 14}, 32, "16K, 512K, 8M"},
    {{.format = PMU_PAGING_8XX_HUGEPD}, 32, "4K, 16K, 512K, 8M"},
};

struct page {
    uint64_t va, pa, size;
    unsigned rights;
};

enum { PAGES = 100, TSB_END = 0x6000 };

static uint64_t random_va(const struct space *space, uint64_t *seed)
{
    uint64_t va = test_random(seed);

    return space->va_bits == 32 ? (uint32_t)va : pmu_sign_extend(va, space->va_bits);
}

/* Half of the pages fall near an earlier one, so that they share tables. */
static struct page random_page(const struct space *space, const struct page *earlier,
                               uint64_t *seed)
{
    static const unsigned rights[] = {0, R, R | W, R | X, R | W | X};
    struct page page = {.va = random_va(space, seed)};

    do
        page.size = pmu_mmu_page_sizes(&space->paging) & PMU_BIT(test_random(seed) % 64);
    while (!page.size);
    if (earlier && test_random(seed) % 2)
        page.va = earlier->va ^ (page.va & (8 * pmu_max(page.size, earlier->size) - 1));
    page.va &= -page.size;
    page.pa = test_random(seed) & PMU_MASK(space->va_bits == 32 ? 32 : 40) & -page.size;
    page.rights = rights[test_random(seed) % PMU_COUNT(rights)];
    if (!page.rights || !(page.va & PMU_BIT(31)))
        page.rights |= U;
    return page;
}

static bool fits(const struct space *space, const struct page *pages, unsigned count)
{
    const struct page *page = &pages[count];

    for (unsigned i = 0; i < count; i++)
        if ((pages[i].va ^ page->va) < pmu_max(pages[i].size, page->size))
            return false;
    /* The 8xx gives a whole table to the user or to the kernel. */
    return space->va_bits > 32 || page->rights != U || !(page->va & PMU_BIT(31));
}

static void check_page(struct memory *memory, const struct page *page, uint64_t *seed)
{
    bool no_execute_bit = memory->builder.paging.format != PMU_PAGING_X86_32;

    for (unsigned kind = R; kind <= X; kind <<= 1) {
        uint64_t offset = test_random(seed) & (page->size - 1);
        unsigned access = kind | (page->rights & U);
        bool allowed = page->rights & (kind == X && !no_execute_bit ? R : kind);
        struct pmu_walk walk = memory_walk(memory, page->va + offset, access);

        ck_assert_int_eq(walk.stop == PMU_WALK_OK, allowed);
        if (!allowed)
            continue;
        ck_assert_uint_eq(walk.pa, page->pa + offset);
        ck_assert_uint_eq(walk.leaf_size, page->size);
        ck_assert_uint_eq(walk.perf_size, walk.tlb_size);
        pmu_mmu_mark(&memory->builder.paging, &memory->builder.phys, access, &walk);
    }
    if (!(page->rights & U))
        ck_assert_int_eq(memory_walk(memory, page->va, U | R).stop, PMU_WALK_DENIED);
}

START_TEST(random_mappings_come_back)
{
    const struct space *space = &spaces[_i];
    struct memory *memory = memory_new(space->paging, MIB(16));
    struct page pages[PAGES];
    uint64_t seed = _i;

    ck_assert_str_eq(pmu_mmu_sizes_text(pmu_mmu_page_sizes(&space->paging)).text, space->sizes);
    memory->used = TSB_END;
    for (unsigned i = 0; i < PAGES; i++) {
        do
            pages[i] = random_page(space, i ? &pages[test_random(&seed) % i] : NULL, &seed);
        while (!fits(space, pages, i));
        memory_map(memory, pages[i].va, pages[i].pa, pages[i].size, pages[i].rights);
    }
    for (unsigned i = 0; i < PAGES; i++)
        check_page(memory, &pages[i], &seed);
    for (unsigned i = 0; i < PAGES; i += 2) {
        uint64_t last = pages[i].va + pages[i].size - 1;

        ck_assert_uint_eq(pmu_builder_unmap(&memory->builder, last), pages[i].size);
        ck_assert_int_eq(memory_walk(memory, pages[i].va, R).stop, PMU_WALK_NOT_PRESENT);
        ck_assert_uint_eq(memory_walk(memory, last, R).perf_size, 0);
        check_page(memory, &pages[i + 1], &seed);
    }
    ck_assert_str_eq(memory_check(memory, PMU_OK).first.message, "");
    memory_free(memory);
}
END_TEST

/* Most words point back into this small memory, so tables form cycles. */
START_TEST(random_bytes_end_in_a_result_or_a_fault)
{
    const struct space *space = &spaces[_i];
    struct memory *memory = memory_new(space->paging, KIB(256));
    struct pmu_paging *paging = &memory->builder.paging;
    FILE *sink = fopen("/dev/null", "w");
    uint64_t seed = _i;
    unsigned results = 0;

    for (uint64_t pa = 0; pa < memory->size; pa += pmu_mmu_entry_bytes(paging->format)) {
        static const uint64_t masks[] = {UINT64_MAX, 0xfff000000003ffff, 0x3ffff, 0x3f07f};
        uint64_t entry = test_random(&seed);

        pmu_mmu_write_entry(paging->format, &memory->builder.phys, pa,
                            (entry | 1) & masks[entry >> 40 & 3]);
    }
    paging->high_root = KIB(64);
    for (unsigned i = 0; i < 4000; i++) {
        unsigned access = R << i % 3 | (i & U);
        uint64_t va = i % 16 ? random_va(space, &seed) : test_random(&seed);

        paging->root = test_random(&seed) % KIB(256);
        paging->controls = test_random(&seed);

        struct pmu_walk walk = memory_walk(memory, va, access);

        if (walk.step_count > PMU_WALK_MAX_STEPS || (!walk.stop && (walk.pa ^ va) & 0xfff))
            ck_abort_msg("walk %u is impossible", i);
        results += walk.stop == PMU_WALK_OK;
        pmu_mmu_mark(paging, &memory->builder.phys, access, &walk);
        pmu_mmu_explain_walk(sink, paging, &walk);
        if (i % 64 == 0)
            pmu_builder_unmap(&memory->builder, va);
    }
    ck_assert_uint_gt(results, 0);
    fclose(sink);
    memory_free(memory);
}
END_TEST

START_TEST(bad_mappings_are_named)
{
    static const struct {
        struct page page;
        const char *message;
    } cases[] = {
        {{0, 0, MIB(2), R | U}, "8xx has no page of 2097152 bytes (it has 4K, 16K, 512K, 8M)"},
        {{0x1000, 0, KIB(16), R | U}, "a 16K page must be aligned to its size, and 0x1000 is not"},
        {{GIB(4), 0, KIB(4), R | U}, "0x100000000 is outside the 32-bit address space"},
        {{0, GIB(4), KIB(4), R | U}, "0x100000000 is not a 32-bit physical address"},
        {{0x81000, 0, KIB(4), R | U}, "0x81000 is inside a 512K page; unmap that first"},
        {{0, 0, KIB(4), R}, "8xx cannot mix user and kernel pages in the 4M around 0x0"},
        {{MIB(8), 0, MIB(8), R}, "no guest memory is left for page tables"},
    };
    struct memory *memory = memory_new((struct pmu_paging){.format = PMU_PAGING_8XX}, KIB(12));

    memory_map(memory, KIB(512), 0, KIB(512), R | U);
    for (unsigned i = 0; i < PMU_COUNT(cases); i++) {
        const struct page *page = &cases[i].page;
        struct pmu_error error;

        ck_assert(pmu_builder_map(&memory->builder, page->va, page->pa, page->size, page->rights,
                                  &error));
        ck_assert_str_eq(error.message, cases[i].message);
    }
    memory_free(memory);
}
END_TEST

/* Each case maps one page at 16M and flips bits in one of its entries. */
static const struct damage {
    enum pmu_paging_format format;
    uint64_t size;
    unsigned step, index;
    uint64_t flip;
    const char *message;
} damages[] = {
    {PMU_PAGING_8XX, KIB(16), 1, 3, 0x1, "the 16K page at 0x1000000 is stored 3 times, not 4"},
    {PMU_PAGING_8XX, KIB(512), 1, 5, 0x1000,
     "entry 5 of the 512K page at 0x1000000 holds the address 0x4000, not 0x5000"},
    {PMU_PAGING_8XX, MIB(8), 1, 2, 0x100,
     "cell 2 of the 8M page at 0x1000000 is 0x2829, not 0x2929"},
    {PMU_PAGING_8XX_HUGEPD, MIB(8), 0, 1, 0x1000,
     "the two top entries of the 8M page at 0x1000000 disagree: 0x204d and 0x304d"},
    {PMU_PAGING_ARM64_4K, KIB(64), 3, 7, 0x40,
     "the 64K page at 0x1000000 has mixed attributes: entries 0 and 7 disagree in bits 0x40"},
    {PMU_PAGING_ARM64_4K, KIB(64), 3, 7, 0x480, ""}, /* accessed and dirty are each entry's own */
    {PMU_PAGING_SUN4V, MIB(8), 2, 0, 0x3, "the 8K page at 0x1000000 cannot be stored in a PMD"},
    {PMU_PAGING_X86_4LEVEL, KIB(4), 2, 0, 0x10000000,
     "the PT table at 0x10004000, for 0x1000000, is outside RAM"},
};

START_TEST(inconsistent_runs_are_named)
{
    const struct damage *damage = &damages[_i];
    struct memory *memory = memory_new((struct pmu_paging){.format = damage->format}, KIB(64));

    memory_map(memory, MIB(16), 0, damage->size, R | W | U);

    uint64_t pa = memory_walk(memory, MIB(16), R).steps[damage->step].entry_pa +
                  damage->index * pmu_mmu_entry_bytes(damage->format);

    memory_put(memory, pa, memory_get(memory, pa) ^ damage->flip);

    struct problems problems = memory_check(memory, PMU_OK);

    ck_assert_str_eq(problems.first.message, damage->message);
    ck_assert_uint_le(problems.count, 1);
    memory_free(memory);
}
END_TEST

START_TEST(a_check_of_cyclic_tables_ends)
{
    struct memory *memory =
        memory_new((struct pmu_paging){.format = PMU_PAGING_X86_5LEVEL}, KIB(4));

    for (uint64_t pa = 0; pa < memory->size; pa += 8)
        memory_put(memory, pa, 0x7);
    memory_check(memory, PMU_ERR_LIMIT);
    memory_free(memory);
}
END_TEST

START_TEST(formats_and_levels_have_names)
{
    struct pmu_paging paging = {0};
    struct pmu_error error;
    unsigned level;

    ck_assert_int_eq(pmu_mmu_find_format("ARM64-64K", &paging.format, NULL), PMU_OK);
    ck_assert_int_eq(pmu_mmu_find_level(&paging, "l2", &level, NULL), PMU_OK);
    ck_assert_uint_eq(level, 2);
    ck_assert_int_eq(pmu_mmu_find_level(&paging, "L1", &level, &error), PMU_ERR_INPUT);
    ck_assert_str_eq(error.message, "arm64-64k has no level \"L1\" (it has L2, L3)");
    paging.va_bits = 52;
    ck_assert_int_eq(pmu_mmu_validate(&paging, NULL), PMU_ERR_INPUT);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_mappings_come_back, 0, PMU_COUNT(spaces));
    tcase_add_loop_test(tests, random_bytes_end_in_a_result_or_a_fault, 0, PMU_COUNT(spaces));
    tcase_add_test(tests, bad_mappings_are_named);
    tcase_add_loop_test(tests, inconsistent_runs_are_named, 0, PMU_COUNT(damages));
    tcase_add_test(tests, a_check_of_cyclic_tables_ends);
    tcase_add_test(tests, formats_and_levels_have_names);
}
