/* IBS, BRS and the uncore of the Zen parts, driven an instruction at a time. */
#include "model/profile.h"
#include "tests/model/part.h"

static const char *const zens[] = {"zen3", "zen4", "zen5"};
enum { ZEN3, ZEN4, ZEN5, LINE = 64 };

static struct part part;

static const struct pmu_geometry *geometry(void)
{
    return &pmu_core_profile(part.core)->geometry;
}

static uint64_t bits(const char *name, unsigned lsb, unsigned width)
{
    return part_get(&part, name) >> lsb & PMU_MASK(width);
}

static void jump(uint64_t target)
{
    part_branch(&part, PMU_BRANCH_JUMP, target);
}

/* The bit numbers in these tests are those of Linux's amd-ibs.h. */
START_TEST(ibs_describes_a_fetch_that_hits_and_one_that_misses)
{
    const uint64_t near = PART_CODE + 8, far = PART_CODE + 0x200000 + 20;

    part_open_exact(&part, zens[_i]);
    jump(near);
    part_set(&part, "IBS_FETCH_CTL", "max_cnt=2 en");
    for (int i = 0; i < 31; i++)
        jump(near);
    ck_assert_uint_eq(part_get(&part, "IBS_FETCH_CTL"), 0x0001000000010002);
    jump(near);
    ck_assert_uint_eq(part.interrupts, 1);
    ck_assert_int_eq(part.last_interrupt, PMU_INTERRUPT_IBS);
    ck_assert_uint_eq(part_get(&part, "IBS_FETCH_CTL"),
                      0x0017000000020002 | (uint64_t)geometry()->l1i.latency << 32);
    for (int i = 0; i < 100; i++)
        jump(far - 0x100000);
    ck_assert_uint_eq(part.interrupts, 1);
    ck_assert_uint_eq(part_get(&part, "IBS_FETCH_LINADDR"), near);
    ck_assert_uint_eq(part_get(&part, "IC_IBS_EXTD_CTL"), 0);

    part_set(&part, "IBS_FETCH_CTL", "max_cnt=2 cur_cnt=1 en");
    for (int i = 0; i < 15; i++)
        jump(i < 14 ? near : far);
    part_nops(&part, 1);
    ck_assert_uint_eq(part_get(&part, "IBS_FETCH_LINADDR"), far);
    ck_assert_uint_eq(part_get(&part, "IBS_FETCH_PHYSADDR") % 4096, far % 4096);
    /* It missed L1I, both TLBs and L2. Zen 3 does not tell of the op cache or L3. */
    ck_assert_uint_eq(bits("IBS_FETCH_CTL", 48, 16), _i == ZEN3 ? 0x059f : 0x359f);
    ck_assert_uint_gt(part_get(&part, "IC_IBS_EXTD_CTL"), geometry()->l2_tlb_latency);
    ck_assert_uint_eq(bits("IBS_FETCH_CTL", 32, 16),
                      geometry()->memory_latency + part_get(&part, "IC_IBS_EXTD_CTL"));
    part_close(&part);
}
END_TEST

START_TEST(ibs_can_keep_only_the_fetches_that_miss_l3)
{
    part_open_exact(&part, zens[_i]);
    jump(PART_CODE);
    part_set(&part, "IBS_FETCH_CTL", "max_cnt=1 en l3_miss_only");
    for (int i = 0; i < 200; i++)
        jump(PART_CODE);
    ck_assert_uint_eq(part.interrupts, 0);
    for (int i = 1; i <= 17; i++)
        jump(PART_CODE + i * LINE);
    ck_assert_uint_eq(part.interrupts, 1);
    ck_assert(bits("IBS_FETCH_CTL", 61, 1));
    part_close(&part);
}
END_TEST

/* With rand_en a period of 64 lasts 49 to 64 fetches, and each length comes up. */
START_TEST(ibs_varies_the_period_of_fetches)
{
    unsigned seen = 0;

    part_open_exact(&part, "zen3");
    for (unsigned sample = 0; sample < 200; sample++) {
        unsigned fetches = 0;

        part_set(&part, "IBS_FETCH_CTL", "max_cnt=4 en rand_en");
        for (; part.interrupts == sample && fetches < 100; fetches++)
            jump(PART_CODE);
        ck_assert(fetches >= 49 && fetches <= 64);
        seen |= 1U << (fetches - 49);
    }
    ck_assert_uint_eq(seen, 0xffff);
    part_close(&part);
}
END_TEST

static void sample_a_load(uint64_t address, const char *control)
{
    part_set(&part, "IBS_OP_CTL", control);
    part_access(&part, PMU_ACCESS_LOAD, address);
}

#define NEXT_OP "max_cnt=1 cur_cnt=15 cnt_ctl en"

/* Linux reports a HITM for a load from a cache whose bit 5 is clear. */
START_TEST(ibs_tells_a_hit_in_l3_from_a_line_that_another_core_modified)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    unsigned cache = _i == ZEN3 ? 2 : 1;

    config.cores = 2;
    config.no_prefetch = true;
    part_open(&part, zens[_i], config);
    part.pipeline = pmu_core_pipeline(pmu_package_core(part.package, 1));
    part_access(&part, PMU_ACCESS_STORE, PART_DATA);
    part.pipeline = pmu_core_pipeline(part.core);
    sample_a_load(PART_DATA, NEXT_OP);
    ck_assert_uint_eq(part_get(&part, "IBS_OP_DATA2"), cache);

    sample_a_load(PART_DATA + LINE, NEXT_OP);
    ck_assert_uint_eq(part_get(&part, "IBS_OP_DATA2"), 3);
    for (uint64_t offset = 2 * LINE; offset < UINT64_C(4) * geometry()->l2.bytes; offset += LINE)
        part_access(&part, PMU_ACCESS_LOAD, PART_DATA + offset);
    sample_a_load(PART_DATA + LINE, NEXT_OP);
    ck_assert_uint_eq(part_get(&part, "IBS_OP_DATA2"), cache | 1 << 5);
    ck_assert_uint_eq(bits("IBS_OP_DATA3", 32, 16), geometry()->l3.latency);
    ck_assert_uint_ge(bits("IBS_OP_DATA3", 48, 16), geometry()->l2_tlb_latency);
    ck_assert_uint_eq(bits("IBS_OP_DATA3", 26, 6), 1); /* each load waits for the one before */
    ck_assert_uint_gt(bits("IBS_OP_DATA", 16, 16), geometry()->l3.latency);
    part_close(&part);
}
END_TEST

START_TEST(zen5_can_keep_only_slow_loads)
{
    part_open_exact(&part, "zen5");
    for (uint64_t threshold = 0; threshold < 16; threshold++) {
        part_put(&part, "IBS_OP_CTL", PMU_BIT(63) | threshold << 59 | 0xf000a0001);
        part_access(&part, PMU_ACCESS_LOAD, PART_DATA + threshold * LINE);
        ck_assert_uint_eq(bits("IBS_OP_CTL", 18, 1),
                          geometry()->memory_latency > (threshold + 1) * 128);
    }
    sample_a_load(PART_DATA, NEXT_OP " ldlat_en");
    ck_assert(!bits("IBS_OP_CTL", 18, 1));
    part_close(&part);
}
END_TEST

START_TEST(ibs_has_only_the_filters_that_cpuid_offers)
{
    uint32_t leaf[4];

    part_open_exact(&part, zens[_i]);
    pmu_core_cpuid(part.core, 0x8000001b, 0, leaf);
    part_put(&part, "IBS_OP_CTL", UINT64_MAX);
    part_put(&part, "IBS_FETCH_CTL", UINT64_MAX);
    ck_assert_uint_eq(bits("IBS_OP_CTL", 16, 1), leaf[0] >> 11 & 1);
    ck_assert_uint_eq(bits("IBS_FETCH_CTL", 59, 1), leaf[0] >> 11 & 1);
    ck_assert_uint_eq(bits("IBS_OP_CTL", 59, 5), (leaf[0] >> 12 & 1) * 31);
    part_close(&part);
}
END_TEST

/* Samples random code as a driver would, and returns a hash of all that it saw. */
static uint64_t sample_everything(const char *cpu, uint64_t seed, bool lazy)
{
    static const char *const seen[] = {"IBS_FETCH_CTL", "IBS_FETCH_LINADDR", "IBS_OP_RIP",
                                       "IBS_OP_DATA",   "IBS_OP_DATA3",      "PERF_CTR0"};
    struct pmu_config config = PMU_CONFIG_INIT;
    bool has_brs = cpu == zens[ZEN3];
    uint64_t hash = 0;

    part_open(&part, cpu, config);
    part.lazy = lazy;
    part_set(&part, "PERF_CTL0", "event=0xc4 usr os int en");
    for (unsigned round = 0; round < 40; round++) {
        part_set(&part, "IBS_FETCH_CTL", "max_cnt=3 en rand_en");
        part_set(&part, "IBS_OP_CTL", round % 2 ? "max_cnt=9 en" : "max_cnt=9 cnt_ctl en");
        part_put(&part, "PERF_CTR0", -(test_random(&seed) % 20 + 1));
        if (has_brs)
            part_set(&part, "DBG_EXTN_CFG", "brs_en ones=3");
        for (unsigned step = 0; step < 600; step++)
            part_random_step(&part, &seed);
        ck_assert(bits("IBS_FETCH_CTL", 49, 1) && bits("IBS_OP_CTL", 18, 1));
        for (size_t i = 0; i < PMU_COUNT(seen); i++)
            hash = pmu_random(&hash) + part_get(&part, seen[i]);
        if (has_brs) {
            ck_assert_uint_eq(part_get(&part, "DBG_EXTN_CFG"), 0x38);
            hash += part_get(&part, "SAMP_BR_FROM0") + part_get(&part, "SAMP_BR_TO15");
        }
    }
    part_close(&part);
    return hash + part.interrupt_hash;
}

START_TEST(samples_do_not_depend_on_how_often_the_core_is_serviced)
{
    ck_assert_uint_eq(sample_everything(zens[_i % 3], _i + 1, true),
                      sample_everything(zens[_i % 3], _i + 1, false));
}
END_TEST

enum { LINES = 1000 };

/* Counts an uncore event in a real counter, while that many lines are read from memory. */
static uint64_t count_misses(const char *cpu, const char *select, const char *counter,
                             uint64_t value)
{
    part_open_exact(&part, cpu);
    part_access(&part, PMU_ACCESS_LOAD, PART_DATA);
    part_put(&part, select, value | PMU_BIT(22));
    for (unsigned i = 1; i <= LINES; i++) {
        part_access(&part, PMU_ACCESS_FLUSH, PART_DATA);
        part_access(&part, PMU_ACCESS_LOAD, PART_DATA);
    }
    return part_get(&part, counter);
}

/* The codes are those of perf's lists. Those of Zen 5 are from Linux 7.2. */
static const struct {
    const char *cpu;
    uint64_t code, count;
} fabric[] = {
    {"zen3", 0x3807, LINES / 2},
    {"zen3", 0x3847, LINES / 2},
    {"zen3", 0x3887, 0},
    {"zen3", 0x3807 | PMU_BIT(59), 0},
    {"zen4", 0x700fe5f, LINES / 2},
    {"zen4", 0xb00fe1f, 0},
    {"zen4", 0x40700fe1e, 2 * LINES},
    {"zen4", 0x40700ff1e, 0},
    {"zen5", 0xf00fe1f, LINES / 2},
    {"zen5", 0x40f00fe5e, 0},
};

START_TEST(the_data_fabric_sees_each_line_at_its_port)
{
    ck_assert_uint_eq(count_misses(fabric[_i].cpu, "DF_PERF_CTL3", "DF_PERF_CTR3", fabric[_i].code),
                      fabric[_i].count);
    part_close(&part);
}
END_TEST

/* Zen 3 counts in 16 cycles, and the others in 10 ns. */
START_TEST(l3_times_its_misses_in_the_vendor_s_unit)
{
    uint64_t everywhere = UINT64_C(0x0300c00000000000);
    uint64_t count = count_misses(zens[_i], "L3_PERF_CTL0", "L3_PERF_CTR0",
                                  everywhere | (_i == ZEN3 ? 0x90 : 0x3fac));
    double unit = _i == ZEN3 ? 16 : 1e-8 * (double)pmu_core_profile(part.core)->base_hz;

    ck_assert_double_eq_tol((double)count * unit / LINES,
                            geometry()->memory_latency - geometry()->l3.latency, 0.1);
    part_close(&part);
}
END_TEST

/* rr looks for speculated locks in this way, and sets the bit to stop them. */
START_TEST(speculated_locks_show_only_while_counts_are_too_high)
{
    const struct pmu_insn locked = {.length = 4, .flags = PMU_INSN_LOCKED};
    struct pmu_config config = PMU_CONFIG_INIT;

    config.inject = _i % 2 ? PMU_INJECT_LOCK_OVERCOUNT : 0;
    part_open(&part, zens[_i / 2], config);
    part_set(&part, "PERF_CTL0", "event=0x25 umask=8 os en");
    part_set(&part, "PERF_CTL1", "event=0xd1 os en");
    part_retire(&part, &locked, 0, PART_CODE);
    part_put(&part, "LS_CFG", PMU_BIT(54));
    part_retire(&part, &locked, 0, PART_CODE);
    ck_assert_uint_eq(part_get(&part, "PERF_CTR0"), _i % 2);
    ck_assert_uint_eq(part_get(&part, "PERF_CTR1"), _i % 2);
    part_close(&part);
}
END_TEST

void add_tests(TCase *tests)
{
    int parts = PMU_COUNT(zens);

    tcase_add_loop_test(tests, ibs_describes_a_fetch_that_hits_and_one_that_misses, 0, parts);
    tcase_add_loop_test(tests, ibs_can_keep_only_the_fetches_that_miss_l3, ZEN4, parts);
    tcase_add_test(tests, ibs_varies_the_period_of_fetches);
    tcase_add_loop_test(tests, ibs_tells_a_hit_in_l3_from_a_line_that_another_core_modified, 0,
                        parts);
    tcase_add_test(tests, zen5_can_keep_only_slow_loads);
    tcase_add_loop_test(tests, ibs_has_only_the_filters_that_cpuid_offers, 0, parts);
    tcase_add_loop_test(tests, samples_do_not_depend_on_how_often_the_core_is_serviced, 0, 12);
    tcase_add_loop_test(tests, the_data_fabric_sees_each_line_at_its_port, 0, PMU_COUNT(fabric));
    tcase_add_loop_test(tests, l3_times_its_misses_in_the_vendor_s_unit, 0, parts);
    tcase_add_loop_test(tests, speculated_locks_show_only_while_counts_are_too_high, 0, 2 * parts);
}
