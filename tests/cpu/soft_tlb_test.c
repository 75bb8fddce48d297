/* When the software TLB keeps a page. A change to its entry shows only once it is walked again. */
#include <string.h>

#include "tests/cpu/rig.h"

enum { PAGE = 0x1000, RIGHTS = PMU_PAGE_READ | PMU_PAGE_EXECUTE };

static void map(struct rig *rig, uint64_t va, uint64_t pa, unsigned rights)
{
    ck_assert_int_eq(pmu_builder_map(&rig->builder, va, pa, PAGE, rights, NULL), PMU_OK);
}

static uint8_t run_to_halt(struct rig *rig)
{
    pmu_cpu_wake(rig->cpu);
    ck_assert_int_eq(rig_run(rig, UINT64_MAX).reason, PMU_EXIT_HALTED);
    return pmu_cpu_get(rig->cpu, PMU_X86_RAX);
}

/* With page table isolation the tables share nothing, and the model must hear of the other walk. */
START_TEST(a_page_outlasts_cr3_if_it_is_global_and_the_tables_share_it)
{
    bool global = _i & 1, shared = _i & 2;
    unsigned rights = RIGHTS | (global ? PMU_PAGE_GLOBAL : 0);
    struct rig *rig = rig_new("zen4", 0);
    uint64_t first_root = rig->builder.paging.root;

    rig->memory[RIG_DATA] = 1;
    rig->memory[RIG_DATA + PAGE] = 2;
    map(rig, RIG_DATA, RIG_DATA, rights);
    /* mov RIG_DATA, %al; hlt; mov %rbx, %cr3; mov RIG_DATA, %al; hlt */
    rig_emit(rig, "8a 04 25 00 00 10 00 f4 0f 22 db 8a 04 25 00 00 10 00 f4");
    ck_assert_uint_eq(run_to_halt(rig), 1);

    ck_assert_int_eq(pmu_builder_start(&rig->builder, NULL), PMU_OK);
    if (shared)
        memcpy(rig->memory + rig->builder.paging.root, rig->memory + first_root, PAGE);
    map(rig, RIG_CODE, RIG_CODE, RIGHTS);
    map(rig, RIG_DATA, RIG_DATA + PAGE, rights);
    pmu_cpu_set(rig->cpu, PMU_X86_RBX, rig->builder.paging.root);
    ck_assert_uint_eq(run_to_halt(rig), global && shared ? 1 : 2);
    rig_free(rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_page_outlasts_cr3_if_it_is_global_and_the_tables_share_it, 0, 4);
}
