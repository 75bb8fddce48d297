/* Energy, C-states and model numbers, on every x86 part. The rules are those of docs/platform.md.
 */
#include <stdio.h>
#include <string.h>

#include "model/core.h"
#include "tests/model/part.h"

static const char *const cpus[] = {"broadwell", "alderlake", "zen3", "zen4", "zen5"};
enum { INTEL_CPUS = 2 };

static uint64_t read_on(struct part *part, unsigned core, const char *name)
{
    uint64_t value;

    ck_assert(
        pmu_core_rdmsr(pmu_package_core(part->package, core), part_address(part, name), &value));
    return value;
}

static uint64_t hz_of(const struct part *part)
{
    return pmu_profile_base_hz(pmu_core_profile(part->core));
}

static double units_per_joule(struct part *part)
{
    return (double)PMU_BIT(pmu_bits(part_get(part, "RAPL_POWER_UNIT"), 8, 5));
}

START_TEST(energy_is_the_sum_of_its_terms)
{
    struct part part;
    uint64_t seed = 1;

    part_open_exact(&part, cpus[_i]);
    for (unsigned i = 0; i < 200000; i++)
        part_random_step(&part, &seed);
    for (unsigned i = 0; i < 100000; i++)
        part_access(&part, PMU_ACCESS_STORE, PART_DATA + 4096 * (uint64_t)i);

    double busy = (double)pmu_core_time(part.core) / (double)hz_of(&part);
    double lines = (double)(pmu_package_total(part.package, PMU_SIG_MEMORY_READS) +
                            pmu_package_total(part.package, PMU_SIG_MEMORY_WRITES));
    double core = (double)pmu_core_both_totals(part.core, PMU_SIG_CYCLES) * 1e-9 +
                  (double)pmu_core_both_totals(part.core, PMU_SIG_UOPS) * 0.5e-9;
    double unit = units_per_joule(&part);

    pmu_core_idle(part.core, hz_of(&part));
    ck_assert_double_eq_tol(part_get(&part, "PKG_ENERGY_STATUS") + 0.5,
                            (core + (busy + 1) + 2 * (busy + 100e-6) + lines * 2e-9) * unit, 0.51);
    ck_assert_double_eq_tol(
        part_get(&part, _i < INTEL_CPUS ? "PP0_ENERGY_STATUS" : "CORE_ENERGY_STATUS") + 0.5,
        core * unit, 0.51);
    if (_i < INTEL_CPUS)
        ck_assert_double_eq_tol(part_get(&part, "DRAM_ENERGY_STATUS") + 0.5,
                                ((busy + 1) / 2 + lines * 10e-9) * unit, 0.51);
    if (!strcmp(cpus[_i], "alderlake"))
        ck_assert_uint_le(part_get(&part, "PLATFORM_ENERGY_STATUS") -
                              part_get(&part, "PKG_ENERGY_STATUS") -
                              part_get(&part, "DRAM_ENERGY_STATUS"),
                          1);
    part_close(&part);
}
END_TEST

/* Asleep, the package takes one watt. */
START_TEST(energy_wraps_at_32_bits)
{
    struct part part;

    part_open_exact(&part, cpus[_i]);
    pmu_core_idle(part.core, hz_of(&part));

    uint64_t unit = (uint64_t)units_per_joule(&part), before = part_get(&part, "PKG_ENERGY_STATUS");

    pmu_core_idle(part.core, hz_of(&part) * (PMU_BIT(32) / unit + 3));
    ck_assert_uint_eq(part_get(&part, "PKG_ENERGY_STATUS"), before + 3 * unit);
    part_close(&part);
}
END_TEST

/* Core 0 works and sleeps at random. Core 1 is brought up to date now and then, in pieces. */
START_TEST(a_halt_turns_into_c6_after_100_microseconds_however_it_is_cut)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct part part;
    uint64_t seed = 2, asleep = 0, energy = 0;

    config.cores = 2;
    part_open(&part, cpus[_i], config);

    struct pmu_core *other = pmu_package_core(part.package, 1);
    uint64_t delay = hz_of(&part) / 10000;

    for (unsigned round = 0; round < 500; round++) {
        uint64_t ticks = test_random(&seed) % (3 * delay), first = test_random(&seed) % (ticks + 1);

        part_nops(&part, 1 + test_random(&seed) % 100);
        pmu_core_idle(part.core, first);
        if (round % 3 == 0)
            pmu_core_idle(other, pmu_core_time(part.core) - pmu_core_time(other));
        pmu_core_idle(part.core, ticks - first);
        asleep += ticks > delay ? ticks - delay : 0;
        ck_assert_uint_eq(read_on(&part, 0, "CORE_C6_RESIDENCY"), asleep);
        ck_assert_uint_eq(read_on(&part, 1, "PKG_C6_RESIDENCY"), asleep);
        ck_assert_uint_ge(read_on(&part, round % 2, "PKG_ENERGY_STATUS"), energy);
        energy = read_on(&part, 0, "PKG_ENERGY_STATUS");
    }
    ck_assert_uint_eq(read_on(&part, 1, "CORE_C6_RESIDENCY"), pmu_core_time(other) - delay);
    part_close(&part);
}
END_TEST

START_TEST(a_busy_core_keeps_the_package_awake)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct part part;

    config.cores = 2;
    part_open(&part, "alderlake", config);
    pmu_pipeline_skip(part.pipeline, 1000000);
    pmu_core_idle(pmu_package_core(part.package, 1), 1000000);
    ck_assert_uint_eq(read_on(&part, 1, "CORE_C1_RESIDENCY"), 370000);
    ck_assert_uint_eq(read_on(&part, 1, "CORE_C6_RESIDENCY"), 630000);
    ck_assert_uint_eq(read_on(&part, 1, "PKG_C6_RESIDENCY"), 0);
    ck_assert_uint_eq(read_on(&part, 1, "PKG_ANY_CORE_C0_RES"), 1000000);
    ck_assert_uint_eq(read_on(&part, 1, "PKG_WEIGHTED_CORE_C0_RES"), 1000000);
    part_close(&part);
}
END_TEST

START_TEST(both_kinds_of_core_share_a_limit_and_its_lock)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct part part;

    config.cores = 2;
    part_open(&part, "alderlake", config);
    part_set(&part, "PP0_POWER_LIMIT", "power=80 enable lock");
    part_put(&part, "PP0_POWER_LIMIT", 0);
    ck_assert_uint_eq(read_on(&part, 1, "PP0_POWER_LIMIT"), 0x80008050);
    part_close(&part);
}
END_TEST

/* Decoded as Linux's x86_family() and x86_model() do it. */
START_TEST(cpuid_gives_any_model_that_it_can_hold)
{
    uint64_t seed = 3 + _i;

    for (unsigned round = 0; round < 200; round++) {
        unsigned family = test_random(&seed) % (round % 2 ? 300 : 20),
                 model = test_random(&seed) % 280, stepping = test_random(&seed) % 18;
        bool fits = family && family <= 270 && model <= (family < 6 ? 15 : 255) && stepping < 16;
        struct pmu_config config = PMU_CONFIG_INIT;
        struct part part;
        uint32_t out[4];
        char text[32];

        snprintf(text, sizeof text, round % 3 ? "%u:%#x:%u" : "%#x:%03u:%u", family, model,
                 stepping);
        ck_assert_msg(!pmu_cpu_id_parse(text, &config.cpu_id, NULL) == fits, "%s", text);
        if (!fits || round % 8 > 1)
            continue;
        config.cores = 2;
        part_open(&part, cpus[_i], config);
        pmu_core_cpuid(pmu_package_core(part.package, 1), 1, 0, out);

        uint64_t base = pmu_bits(out[0], 8, 4);

        ck_assert_uint_eq(base + (base == 15 ? pmu_bits(out[0], 20, 8) : 0), family);
        ck_assert_uint_eq(pmu_bits(out[0], 4, 4) | pmu_bits(out[0], 16, 4) << 4, model);
        ck_assert_uint_eq(pmu_bits(out[0], 0, 4), stepping);
        part_close(&part);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, energy_is_the_sum_of_its_terms, 0, PMU_COUNT(cpus));
    tcase_add_loop_test(tests, energy_wraps_at_32_bits, 0, PMU_COUNT(cpus));
    tcase_add_loop_test(tests, a_halt_turns_into_c6_after_100_microseconds_however_it_is_cut, 0,
                        INTEL_CPUS);
    tcase_add_test(tests, a_busy_core_keeps_the_package_awake);
    tcase_add_test(tests, both_kinds_of_core_share_a_limit_and_its_lock);
    tcase_add_loop_test(tests, cpuid_gives_any_model_that_it_can_hold, 0, PMU_COUNT(cpus));
}
