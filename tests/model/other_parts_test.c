/* The counters of the Cortex-A76, the UltraSPARC and the MPC885, and SPARC's delayed branches. */
#include <pmuemu/meter.h>

#include "base/bits.h"
#include "tests/support/test.h"

enum { CODE = 0x10000 };

static struct pmu_package *package;
static struct pmu_core *core;
static unsigned interrupts;

static bool count_interrupt(void *context, enum pmu_interrupt interrupt)
{
    (void)context, (void)interrupt;
    interrupts++;
    return true;
}

static void open_part(const char *name)
{
    struct pmu_config config = PMU_CONFIG_INIT;

    config.skid = 0;
    ck_assert_int_eq(pmu_profile_find(name, &config.profile, NULL), PMU_OK);
    ck_assert_int_eq(pmu_package_new(&config, &package, NULL), PMU_OK);
    core = pmu_package_core(package, 0);
    interrupts = 0;
    pmu_core_set_wire(core, &(struct pmu_wire){.raise = count_interrupt});
}

static void close_part(void)
{
    pmu_package_free(package);
}

static uint32_t address_of(const char *name)
{
    struct pmu_register reg;

    ck_assert_int_eq(pmu_register_find(pmu_core_profile(core), name, &reg, NULL), PMU_OK);
    return reg.address;
}

static void put(const char *name, uint64_t value)
{
    ck_assert(pmu_core_wrmsr(core, address_of(name), value));
    pmu_core_service(core);
}

static uint64_t got(const char *name)
{
    uint64_t value = 0;

    ck_assert(pmu_core_rdmsr(core, address_of(name), &value));
    return value;
}

/* A chain of dependent additions: one cycle each. */
static void retire(unsigned count, bool user)
{
    static const struct pmu_insn add = {
        .length = 4, .unit = PMU_UNIT_ALU, .reads = {1}, .writes = {1}};

    while (count--) {
        pmu_pipeline_retire(pmu_core_pipeline(core), CODE, user, &add, NULL);
        pmu_core_service(core);
    }
}

static void start_arm64(void)
{
    open_part("arm64");
    put("PMEVTYPER0_EL0", 0x08);
    put("PMCNTENSET_EL0", 0x80000003);
    put("PMCR_EL0", 1);
}

START_TEST(pmuv3_overflows_at_32_bits_and_chains)
{
    start_arm64();
    ck_assert_uint_eq(address_of("PMCR_EL0"), 0xd53b9c00 >> 5 & 0xffff); /* mrs x0, pmcr_el0 */
    ck_assert_uint_eq(got("PMCR_EL0"), 0x410b3001);
    put("PMEVTYPER1_EL0", 0x1e);
    put("PMEVCNTR0_EL0", 0xfffffffe);
    retire(1, false);
    ck_assert_uint_eq(got("PMOVSCLR_EL0"), 0);
    retire(3, false);
    ck_assert_uint_eq(got("PMEVCNTR0_EL0"), 2);
    ck_assert_uint_eq(got("PMEVCNTR1_EL0"), 1);
    ck_assert_uint_eq(got("PMOVSSET_EL0"), 1);
    ck_assert_uint_eq(interrupts, 0);
    put("PMINTENSET_EL1", 1); /* the interrupt is a level */
    ck_assert_uint_eq(interrupts, 1);
    put("PMOVSCLR_EL0", 1);
    ck_assert_uint_eq(got("PMOVSCLR_EL0"), 0);
    put("PMCR_EL0", 3);
    ck_assert_uint_eq(got("PMEVCNTR1_EL0"), 0);
    close_part();
}
END_TEST

START_TEST(pmuv3_filters_selects_and_increments)
{
    start_arm64();
    put("PMSELR_EL0", 0);
    put("PMXEVTYPER_EL0", 0x80000008);
    retire(5, true);
    retire(7, false);
    ck_assert_uint_eq(got("PMXEVCNTR_EL0"), 5);
    put("PMSWINC_EL0", 3);
    ck_assert_uint_eq(got("PMEVCNTR0_EL0"), 5);
    ck_assert_uint_eq(got("PMEVCNTR1_EL0"), 1);
    put("PMCNTENCLR_EL0", 1);
    retire(5, true);
    ck_assert_uint_eq(got("PMEVCNTR0_EL0"), 5);
    ck_assert_uint_eq(got("PMCEID0_EL0"), 0x7fff0f3f);

    ck_assert(!pmu_core_user_may(core, address_of("PMCCNTR_EL0"), false));
    put("PMUSERENR_EL0", 4);
    ck_assert(pmu_core_user_may(core, address_of("PMCCNTR_EL0"), false));
    ck_assert(!pmu_core_user_may(core, address_of("PMCCNTR_EL0"), true));
    ck_assert(!pmu_core_user_may(core, address_of("PMEVCNTR0_EL0"), false));
    put("PMUSERENR_EL0", 1);
    ck_assert(pmu_core_user_may(core, address_of("PMCR_EL0"), true));
    ck_assert(!pmu_core_user_may(core, address_of("PMINTENSET_EL1"), true));
    close_part();
}
END_TEST

START_TEST(the_cycle_counter_has_64_bits_wherever_it_overflows)
{
    start_arm64();
    retire(10, false);
    put("PMCCNTR_EL0", 0x1fffffff6);
    retire(100, false);
    ck_assert_uint_eq(got("PMCCNTR_EL0"), 0x1fffffff6 + 100);
    ck_assert_uint_eq(got("PMOVSCLR_EL0"), 0x80000000);
    put("PMOVSCLR_EL0", 0x80000000);
    put("PMCR_EL0", 0x41);
    ck_assert_uint_eq(got("PMCCNTR_EL0"), 0x1fffffff6 + 100);
    put("PMCCNTR_EL0", 0xfffffff6);
    retire(100, false);
    ck_assert_uint_eq(got("PMCCNTR_EL0"), UINT64_C(0xfffffff6) + 100);
    ck_assert_uint_eq(got("PMOVSCLR_EL0"), 0);
    put("PMCR_EL0", 0xd);
    retire(640, false);
    ck_assert_uint_eq(got("PMCCNTR_EL0"), 10);
    close_part();
}
END_TEST

START_TEST(the_halves_of_pic_wrap_apart)
{
    open_part("sparc64");
    put("PIC", 0x5fffffffe);
    put("PCR", 1 << 11 | 1 << 4 | 4);
    retire(9, false);
    retire(3, true);
    ck_assert_uint_eq(got("PIC"), 0x800000001);
    ck_assert_uint_eq(got("SOFTINT"), 0x8000);
    ck_assert_uint_eq(interrupts, 1);
    put("CLEAR_SOFTINT", 0x8000);
    ck_assert_uint_eq(got("SOFTINT"), 0);
    ck_assert(pmu_core_user_may(core, address_of("PIC"), false));
    put("PCR", 1);
    ck_assert(!pmu_core_user_may(core, address_of("PIC"), false));
    close_part();
}
END_TEST

START_TEST(counta_counts_down_and_waits_for_its_reload)
{
    open_part("8xx");
    put("COUNTA", 0x00050001);
    retire(3, true);
    put("ICTRL", 0xc0080007);
    retire(3, true);
    ck_assert_uint_eq(got("COUNTA"), 0x00020001);
    retire(4, true);
    ck_assert_uint_eq(got("COUNTA"), 0x00000001);
    ck_assert_uint_eq(interrupts, 1);
    put("COUNTA", 0xffff0001);
    put("TBWL", 7);
    retire(160, true);
    ck_assert_uint_eq(got("COUNTA"), (0xffff - 160U) << 16 | 1);
    ck_assert_uint_eq(got("TBL"), 17);
    ck_assert_uint_eq(got("ITLB_MISS_COUNTER"), 1);
    close_part();
}
END_TEST

static void keep_sample(void *context, const struct pmu_sample *sample)
{
    *(struct pmu_sample *)context = *sample;
}

/* Branch kinds: plain, annulling; outcomes: not taken, taken. A taken one goes to CODE. */
START_TEST(a_delayed_branch_counts_with_its_slot)
{
    bool annuls = _i & 2, taken = _i & 1;
    const struct pmu_insn nop = {.length = 4};
    const struct pmu_insn branch = {.length = 4,
                                    .branch = PMU_BRANCH_CONDITIONAL,
                                    .flags = PMU_INSN_DELAYED | (annuls ? PMU_INSN_ANNULS : 0)};
    struct pmu_sample sample = {0};
    struct pmu_sampling sampling = {1, 1, {.kinds = ~0U, .user = true}, &sample, keep_sample};
    struct pmu_event event;
    struct pmu_meter *meter;

    open_part("ultrasparc-iv+");
    ck_assert_int_eq(pmu_event_parse(pmu_core_profile(core), "branches", &event, NULL), PMU_OK);
    ck_assert_int_eq(pmu_meter_new(core, &event, &meter, NULL), PMU_OK);
    ck_assert_int_eq(pmu_meter_sample(meter, &sampling, NULL), PMU_OK);

    struct pmu_pipeline *pipeline = pmu_core_pipeline(core);

    pmu_pipeline_retire(pipeline, CODE + 0x40, true, &branch, NULL);
    if (taken || !annuls)
        pmu_pipeline_retire(pipeline, CODE + 0x44, true, &nop, NULL);
    pmu_pipeline_arrive(pipeline, taken ? CODE : CODE + 0x48, true);
    ck_assert_uint_eq(pmu_meter_read(meter), 1);
    ck_assert_uint_eq(sample.pc, CODE + 0x40);
    ck_assert_uint_eq(sample.branch_count, taken);
    ck_assert_uint_eq(sample.branches[0].from, taken ? CODE + 0x40 : 0);
    ck_assert_uint_eq(sample.branches[0].to, taken ? CODE : 0);
    close_part();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, pmuv3_overflows_at_32_bits_and_chains);
    tcase_add_test(tests, pmuv3_filters_selects_and_increments);
    tcase_add_test(tests, the_cycle_counter_has_64_bits_wherever_it_overflows);
    tcase_add_test(tests, the_halves_of_pic_wrap_apart);
    tcase_add_test(tests, counta_counts_down_and_waits_for_its_reload);
    tcase_add_loop_test(tests, a_delayed_branch_counts_with_its_slot, 0, 4);
}
