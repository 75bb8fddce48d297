/* With pmu_config.mhz, the APIC's timer, the bus ratio and the brand string agree. */
#include <string.h>

#include <pmuemu/registers.h>

#include "base/bits.h"
#include "tests/devices/rig.h"

static const struct {
    unsigned mhz, ratio;
    const char *brand;
} clocks[] = {
    {0, 24, "@ 2.40GHz"},
    {1200, 12, "@ 1.20GHz"},
    {260, 3, "@ 0.26GHz"},
    {15, 1, "@ 15MHz"},
};

START_TEST(the_timer_keeps_to_the_ratio)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct rig rig;
    uint32_t brand[3][4];
    uint64_t info;

    config.mhz = clocks[_i].mhz;
    rig_open_with(&rig, "broadwell", config);

    struct pmu_core *core = pmu_package_core(rig.package, 0);

    rig_write_apic(&rig, 0, APIC_DIVIDE, 0xb); /* by 1 */
    rig_write_apic(&rig, 0, APIC_TIMER, 0x30);
    rig_write_apic(&rig, 0, APIC_INITIAL, 1000);
    ck_assert_uint_eq(pmu_chipset_deadline(rig.chipset, 0), 1000 * clocks[_i].ratio);
    ck_assert(pmu_core_peek(core, 0xce, &info));
    ck_assert_uint_eq(pmu_bits(info, 8, 8), clocks[_i].ratio);
    ck_assert_uint_le(pmu_bits(info, 40, 8), clocks[_i].ratio);
    for (unsigned i = 0; i < PMU_COUNT(brand); i++)
        pmu_core_cpuid(core, 0x80000002 + i, 0, brand[i]);
    ck_assert_str_eq(strchr((const char *)brand, '@'), clocks[_i].brand);
    rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_timer_keeps_to_the_ratio, 0, PMU_COUNT(clocks));
}
