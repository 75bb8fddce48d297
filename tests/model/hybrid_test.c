/* Alder Lake: which core is of which kind, what each says of itself, and PERF_METRICS. */
#include <stdlib.h>
#include <string.h>

#include <pmuemu/explain.h>

#include "model/package.h"
#include "tests/model/part.h"

static struct part part;

static void open_cores(const char *cpu, unsigned cores, struct pmu_config config)
{
    config.cores = cores;
    part_open(&part, cpu, config);
}

static uint32_t cpuid(unsigned core, uint32_t leaf, uint32_t subleaf, unsigned reg)
{
    uint32_t values[4];

    pmu_core_cpuid(pmu_package_core(part.package, core), leaf, subleaf, values);
    return values[reg];
}

START_TEST(the_first_half_rounded_up_are_p_cores)
{
    static const char *const kinds[] = {"",      "P",      "PE",      "PPE",     "PPEE",
                                        "PPPEE", "PPPEEE", "PPPPEEE", "PPPPEEEE"};

    open_cores("alderlake", _i, PMU_CONFIG_INIT);
    for (int core = 0; core < _i; core++) {
        ck_assert_uint_eq(cpuid(core, 0x1a, 0, 0),
                          kinds[_i][core] == 'P' ? 0x40000001 : 0x20000001);
        ck_assert_uint_eq(cpuid(core, 7, 0, 3) >> 15 & 1, _i > 1);
        ck_assert_uint_eq(cpuid(core, 1, 0, 0), 0x90672);
        ck_assert_uint_eq(cpuid(core, 0x80000003, 0, 0), cpuid(0, 0x80000003, 0, 0));
        ck_assert_uint_eq(cpuid(core, 0x1f, 1, 1), _i);
        ck_assert_uint_eq(cpuid(core, 0x1f, 0, 3), core);
    }
    part_close(&part);
}
END_TEST

/* From InstLatx64's dump of a Core i7-12800HX; for one core, from the manual. -1: not compared. */
static const struct {
    unsigned cores, core;
    uint32_t leaf, subleaf;
    int64_t values[4];
} dumped[] = {
    {2, 0, 0xa, 0, {0x07300605, 0, 7, 0x8603}},   {2, 1, 0xa, 0, {0x07300605, 0, 7, 0x8603}},
    {1, 0, 0xa, 0, {0x08300805, 0, 15, 0x8604}},  {2, 0, 2, 0, {0x00feff01, 0xf0, 0, 0}},
    {2, 1, 2, 0, {0x00feff01, 0, 0, 0}},          {2, 0, 4, 0, {-1, 0x02c0003f, 0x3f, 0}},
    {2, 1, 4, 0, {-1, 0x01c0003f, 0x3f, 0}},      {2, 0, 4, 1, {-1, 0x01c0003f, 0x3f, 0}},
    {2, 1, 4, 1, {-1, 0x01c0003f, 0x7f, 0}},      {2, 0, 4, 2, {-1, 0x0240003f, 0x7ff, 0}},
    {2, 1, 4, 2, {-1, 0x03c0003f, 0x7ff, 0}},     {2, 0, 0x18, 1, {0, 0x00080001, 0x20, 0x22}},
    {2, 1, 0x18, 2, {0, 0x00300001, 1, 0x121}},   {2, 1, 0x18, 3, {0, 0x00040003, 0x200, 0x43}},
    {2, 1, 0x18, 4, {0, 0x00080008, 1, 0x143}},   {2, 1, 0x18, 0, {4, 0, 0, 0}},
    {2, 1, 0x80000006, 0, {0, 0, 0x08008040, 0}},
};

START_TEST(cpuid_is_that_of_the_real_core)
{
    open_cores("alderlake", dumped[_i].cores, PMU_CONFIG_INIT);
    for (unsigned reg = 0; reg < 4; reg++)
        if (dumped[_i].values[reg] >= 0)
            ck_assert_uint_eq(cpuid(dumped[_i].core, dumped[_i].leaf, dumped[_i].subleaf, reg),
                              dumped[_i].values[reg]);
    part_close(&part);
}
END_TEST

START_TEST(sizes_and_the_clock_apply_to_both_kinds)
{
    struct pmu_config config = PMU_CONFIG_INIT;

    config.resizes[PMU_PART_L1D] = (struct pmu_resize){true, 24 << 10, 0};
    config.resizes[PMU_PART_L2] = (struct pmu_resize){true, 512 << 10, 0};
    config.resizes[PMU_PART_L3] = (struct pmu_resize){true, 4 << 20, 16};
    config.mhz = 500;
    open_cores("alderlake", 2, config);
    for (unsigned core = 0; core < 2; core++) {
        ck_assert_uint_eq(((cpuid(core, 4, 0, 1) >> 22) + 1) * (cpuid(core, 4, 0, 2) + 1), 384);
        ck_assert_uint_eq(((cpuid(core, 4, 2, 1) >> 22) + 1) * (cpuid(core, 4, 2, 2) + 1), 8192);
        ck_assert_uint_eq(cpuid(core, 4, 3, 2) + 1, 4096);
        ck_assert_uint_eq((uint64_t)cpuid(core, 0x15, 0, 2) * cpuid(core, 0x15, 0, 1),
                          500000000 * cpuid(core, 0x15, 0, 0));
    }
    part_close(&part);
}
END_TEST

START_TEST(a_task_takes_its_fixed_counters_to_the_other_kind)
{
    uint64_t values[PMU_MAX_COUNTERS] = {0};

    open_cores("alderlake", 2, PMU_CONFIG_INIT);
    part_put(&part, "PMC3", 10);
    part_put(&part, "FIXED_CTR0", 20);
    part_put(&part, "FIXED_CTR2", 30);
    pmu_core_swap_counts(part.core, values);
    part.core = pmu_package_core(part.package, 1);
    pmu_core_swap_counts(part.core, values);
    ck_assert_uint_eq(part_get(&part, "PMC3"), 10);
    ck_assert_uint_eq(part_get(&part, "FIXED_CTR0"), 20);
    ck_assert_uint_eq(part_get(&part, "FIXED_CTR2"), 30);
    part_close(&part);
}
END_TEST

/* The manual's order, as events that a meter can count. */
static const char *const metric_events[] = {
    "topdown-retiring:u",  "topdown-bad-spec:u",      "topdown-fe-bound:u",  "topdown-be-bound:u",
    "topdown-heavy-ops:u", "topdown-br-mispredict:u", "topdown-fetch-lat:u", "topdown-mem-bound:u",
};

static void start_metrics(const char *control)
{
    part_open_exact(&part, "alderlake");
    part_set(&part, "FIXED_CTR_CTRL", control);
    part_set(&part, "GLOBAL_CTRL", "fixed_enable=8 metrics");
}

static void run(uint64_t seed, unsigned steps)
{
    while (steps--)
        part_random_step(&part, &seed);
}

START_TEST(each_metric_is_its_share_of_the_slots_in_the_chosen_ring)
{
    struct pmu_meter *meters[PMU_COUNT(metric_events)];
    uint64_t sum = 0;

    start_metrics("usr3");
    for (size_t i = 0; i < PMU_COUNT(meters); i++)
        meters[i] = part_meter(&part, metric_events[i]);
    run(_i, 20000);

    uint64_t metrics = part_get(&part, "PERF_METRICS"), slots = 0;

    for (size_t i = 0; i < 4; i++)
        slots += pmu_meter_read(meters[i]);
    for (size_t i = 0; i < PMU_COUNT(meters); i++) {
        ck_assert_double_eq_tol(pmu_bits(metrics, 8 * i, 8),
                                255.0 * pmu_meter_read(meters[i]) / slots, 1.1);
        sum += i < 4 ? pmu_bits(metrics, 8 * i, 8) : 0;
    }
    ck_assert_uint_eq(sum, 255);
    part_close(&part);
}
END_TEST

START_TEST(a_restored_value_reads_back_and_weighs_as_much_as_its_slots)
{
    uint64_t seed = 1;

    start_metrics("usr3 os3");
    for (unsigned round = 0; round < 1000; round++) {
        uint64_t value = 0, left = 255;

        for (unsigned i = 0; i < 4; i++) {
            uint64_t share = i < 3 ? test_random(&seed) % (left + 1) : left;

            value |= (share | test_random(&seed) % (share + 1) << 32) << 8 * i;
            left -= share;
        }
        part_put(&part, "FIXED_CTR3", 10000 + (test_random(&seed) >> (17 + round % 40)));
        part_put(&part, "PERF_METRICS", value);
        ck_assert_uint_eq(part_get(&part, "PERF_METRICS"), value);
    }

    /* No branch runs, so a past of only bad speculation keeps just the slots that it had. */
    part_put(&part, "FIXED_CTR3", 6000);
    part_set(&part, "PERF_METRICS", "bad_speculation=255");
    part_nops(&part, 5000);
    ck_assert_double_eq_tol(pmu_bits(part_get(&part, "PERF_METRICS"), 8, 8),
                            255.0 * 6000 / part_get(&part, "FIXED_CTR3"), 1.1);
    part_close(&part);
}
END_TEST

START_TEST(a_wrap_behind_the_metrics_sets_bit_48)
{
    start_metrics("usr3 os3 int3");
    part_put(&part, "FIXED_CTR3", PMU_MASK(48) - 10);
    part_set(&part, "PERF_METRICS", "retiring=255");
    part_put(&part, "FIXED_CTR3", 0);
    part_nops(&part, 10);
    ck_assert_uint_eq(part_get(&part, "GLOBAL_STATUS"), 0);
    part_nops(&part, 1);
    ck_assert_uint_eq(part_get(&part, "GLOBAL_STATUS"), PMU_BIT(48));
    ck_assert_uint_eq(part.interrupts, 1);
    part_close(&part);
}
END_TEST

START_TEST(why_knows_what_holds_the_metrics_back)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    start_metrics("usr3");
    part_set(&part, "GLOBAL_CTRL", "fixed_enable=8");
    ck_assert_int_eq(pmu_explain_why(out, part.core, "PERF_METRICS", NULL), PMU_OK);
    fclose(out);
    ck_assert_ptr_nonnull(strstr(text, "yes  bit 35 of"));
    ck_assert_ptr_nonnull(strstr(text, "NO   bit 48 of"));
    free(text);
    part_close(&part);
}
END_TEST

/* As Linux's tables of constraints have them. */
static const struct {
    const char *cpu;
    uint16_t code;
    uint8_t counters;
} constrained[] = {
    {"alderlake", 0x81d0, 0x0f}, {"alderlake", 0x0151, 0x0f},   {"alderlake", 0x412e, 0xff},
    {"alderlake", 0x003c, 0xff}, {"alderlake", 0x08a4, 0x01},   {"alderlake", 0x02a4, 0xff},
    {"alderlake", 0x0400, 0x00}, {"alderlake-e", 0x81d0, 0x3f}, {"alderlake", 0x00c5, 0xff},
};

START_TEST(an_event_counts_only_on_the_counters_that_it_is_wired_to)
{
    struct pmu_counter_view view;
    unsigned counting = 0, general = 0;

    part_open_exact(&part, constrained[_i].cpu);
    while (pmu_core_wrmsr(part.core, 0x186 + general, 0x430000 | constrained[_i].code))
        general++;
    run(1, 5000);
    for (unsigned i = 0; i < general && pmu_core_counter(part.core, i, &view); i++)
        counting |= (view.value > 0) << i;
    ck_assert_uint_eq(counting, constrained[_i].counters);
    part_close(&part);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_first_half_rounded_up_are_p_cores, 1, PMU_MAX_CORES + 1);
    tcase_add_loop_test(tests, cpuid_is_that_of_the_real_core, 0, PMU_COUNT(dumped));
    tcase_add_test(tests, sizes_and_the_clock_apply_to_both_kinds);
    tcase_add_loop_test(tests, each_metric_is_its_share_of_the_slots_in_the_chosen_ring, 1, 6);
    tcase_add_test(tests, a_task_takes_its_fixed_counters_to_the_other_kind);
    tcase_add_test(tests, a_restored_value_reads_back_and_weighs_as_much_as_its_slots);
    tcase_add_test(tests, a_wrap_behind_the_metrics_sets_bit_48);
    tcase_add_test(tests, why_knows_what_holds_the_metrics_back);
    tcase_add_loop_test(tests, an_event_counts_only_on_the_counters_that_it_is_wired_to, 0,
                        PMU_COUNT(constrained));
}
