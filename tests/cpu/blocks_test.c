/* When translated code is kept. A write behind the engine's back shows only once it is dropped. */
#include "tests/cpu/rig.h"

static uint64_t run_with(struct rig *rig, uint64_t extensions)
{
    rig_restart(rig);
    pmu_cpu_set(rig->cpu, PMU_X86_EXTENSIONS, extensions);
    ck_assert_int_eq(rig_run(rig, UINT64_MAX).reason, PMU_EXIT_HALTED);
    return pmu_cpu_get(rig->cpu, PMU_X86_RAX);
}

/* Every exec sets the extensions. */
START_TEST(only_a_change_of_extensions_drops_translations)
{
    struct rig *rig = rig_new("zen4", 0);
    uint64_t extensions = pmu_cpu_get(rig->cpu, PMU_X86_EXTENSIONS);

    rig_emit(rig, "b8 01 00 00 00 f4"); /* mov $1, %eax; hlt */
    ck_assert_uint_eq(run_with(rig, extensions), 1);
    rig->memory[RIG_CODE + 1] = 2;
    ck_assert_uint_eq(run_with(rig, extensions), 1);
    ck_assert_uint_eq(run_with(rig, extensions ^ PMU_X86_AVX), 2);
    rig_free(rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_a_change_of_extensions_drops_translations);
}
