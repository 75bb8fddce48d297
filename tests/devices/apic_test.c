/* Tests the local APIC: priorities, IPIs, x2APIC mode, the timer, and delivery of PMIs. */
#include "base/bits.h"
#include "tests/devices/rig.h"

enum { MSR_BASE = 0x1b, MSR_DEADLINE = 0x6e0, MASKED = 0x10000, NMI = 0x400, TO_SELF = 0x40000 };

static struct rig rig;

static void open_broadwell(void)
{
    rig_open(&rig, "broadwell");
}

static void close_rig(void)
{
    rig_close(&rig);
}

static int acknowledge(void)
{
    return pmu_chipset_acknowledge(rig.chipset, 0);
}

static void wait_ticks(uint64_t ticks)
{
    pmu_core_idle(pmu_package_core(rig.package, 0), ticks);
    pmu_chipset_tick(rig.chipset, 0);
}

static bool wrmsr(unsigned core, uint32_t address, uint64_t value)
{
    ck_assert(pmu_chipset_has_msr(address));
    return pmu_chipset_wrmsr(rig.chipset, core, address, value);
}

static uint64_t rdmsr(unsigned core, uint32_t address)
{
    uint64_t value;

    ck_assert(pmu_chipset_rdmsr(rig.chipset, core, address, &value));
    return value;
}

static unsigned interrupted_cores(void)
{
    unsigned mask = 0;

    for (unsigned i = 0; i < RIG_CORES; i++)
        mask |= rig.cores[i].interrupt << i;
    return mask;
}

START_TEST(interrupts_nest_by_priority_class)
{
    rig_write_apic(&rig, 0, APIC_ICR, TO_SELF | 0x41);
    ck_assert_int_eq(acknowledge(), 0x41);
    rig_write_apic(&rig, 0, APIC_ICR, TO_SELF | 0x4f);
    ck_assert(!rig.cores[0].interrupt);
    rig_write_apic(&rig, 0, APIC_ICR, TO_SELF | 0x50);
    ck_assert_int_eq(acknowledge(), 0x50);
    rig_write_apic(&rig, 0, APIC_EOI, 0);
    ck_assert_int_eq(acknowledge(), -1);
    rig_write_apic(&rig, 0, APIC_TPR, 0x40);
    rig_write_apic(&rig, 0, APIC_EOI, 0);
    ck_assert(!rig.cores[0].interrupt);
    rig_write_apic(&rig, 0, APIC_TPR, 0x3f);
    ck_assert(rig.cores[0].interrupt);
    ck_assert_int_eq(acknowledge(), 0x4f);
}
END_TEST

static const struct {
    uint32_t format, command, destination;
    unsigned receivers;
} ipis[] = {
    {0xffffffff, 0x00030, 2, 0x4},                                   /* physical */
    {0xffffffff, 0x00030, 0xff, 0xf},                                /* broadcast */
    {0xffffffff, 0x00030, 9, 0},      {0xffffffff, 0xc0030, 0, 0xe}, /* all but self */
    {0xffffffff, 0x00830, 0x0a, 0xa},                                /* flat */
    {0xffffffff, 0x00930, 0x0c, 0x4},                                /* lowest priority */
    {0x0fffffff, 0x00830, 0x03, 0x3},                                /* cluster 0 */
    {0x0fffffff, 0x00830, 0x13, 0},                                  /* cluster 1 */
    {0xffffffff, 0x0000f, 2, 0},                                     /* an exception's vector */
};

START_TEST(ipis_reach_the_cores_addressed)
{
    for (unsigned core = 0; core < RIG_CORES; core++) {
        rig_write_apic(&rig, core, APIC_DFR, ipis[_i].format);
        rig_write_apic(&rig, core, APIC_LDR, 1 << (24 + core));
    }
    rig_write_apic(&rig, 0, APIC_ICR_HIGH, ipis[_i].destination << 24);
    rig_write_apic(&rig, 0, APIC_ICR, ipis[_i].command);
    ck_assert_uint_eq(interrupted_cores(), ipis[_i].receivers);
}
END_TEST

START_TEST(init_resets_an_apic_and_its_deassert_does_nothing)
{
    rig_write_apic(&rig, 0, APIC_ICR_HIGH, 3 << 24);
    rig_write_apic(&rig, 0, APIC_ICR, 0xc500);
    rig_write_apic(&rig, 0, APIC_ICR, 0x8500);
    rig_write_apic(&rig, 0, APIC_ICR, 0x0699);
    ck_assert_uint_eq(rig.cores[3].inits, 1);
    ck_assert_uint_eq(rig.cores[3].start_vector, 0x99);
    ck_assert_uint_eq(rig_read_apic(&rig, 3, APIC_SVR), 0xff);
    ck_assert_uint_eq(rig_read_apic(&rig, 3, APIC_ID), 3 << 24);
}
END_TEST

START_TEST(disabling_masks_every_entry)
{
    rig_write_apic(&rig, 0, APIC_LVTPC, NMI);
    rig_write_apic(&rig, 0, APIC_SVR, 0xff);
    ck_assert_uint_eq(rig_read_apic(&rig, 0, APIC_LVTPC), MASKED | NMI);
    rig_write_apic(&rig, 0, APIC_LVTPC, 0x20);
    ck_assert_uint_eq(rig_read_apic(&rig, 0, APIC_LVTPC), MASKED | 0x20);
}
END_TEST

START_TEST(x2apic_mode_is_left_only_by_switching_off)
{
    ck_assert_uint_eq(rdmsr(0, MSR_BASE), 0xfee00900);
    ck_assert(!wrmsr(2, 0x808, 0));
    ck_assert(wrmsr(2, MSR_BASE, 0xfee00c00));
    ck_assert_uint_eq(rig_read_apic(&rig, 2, APIC_ID), UINT32_MAX);
    ck_assert_uint_eq(rdmsr(2, 0x802), 2);
    ck_assert_uint_eq(rdmsr(2, 0x80d), 4);
    ck_assert(!wrmsr(2, 0x802, 0));
    ck_assert(!wrmsr(2, 0x80b, 1));
    ck_assert(!wrmsr(2, 0x808, 0x100));
    ck_assert(wrmsr(2, 0x830, UINT64_C(1) << 32 | 0x30));
    ck_assert(wrmsr(2, 0x83f, 0x30));
    ck_assert_uint_eq(interrupted_cores(), 0x6);
    ck_assert(!wrmsr(2, MSR_BASE, 0xfee00800));
    ck_assert(wrmsr(2, MSR_BASE, 0xfee00000));
    ck_assert(!wrmsr(2, MSR_BASE, 0xfee00c00));
    ck_assert_uint_eq(interrupted_cores(), 0x2);
}
END_TEST

/* At 2.4 GHz a cycle of the 100 MHz bus is 24 ticks. */
START_TEST(the_timer_counts_bus_cycles)
{
    rig_write_apic(&rig, 0, APIC_DIVIDE, 3); /* by 16 */
    rig_write_apic(&rig, 0, APIC_TIMER, 0x20030);
    rig_write_apic(&rig, 0, APIC_INITIAL, 1000);
    wait_ticks(1000 * 16 * 24 - 1);
    ck_assert_uint_eq(rig_read_apic(&rig, 0, APIC_CURRENT), 1);
    ck_assert_int_eq(acknowledge(), -1);
    wait_ticks(1 + 250 * 16 * 24);
    ck_assert_int_eq(acknowledge(), 0x30);
    ck_assert_uint_eq(rig_read_apic(&rig, 0, APIC_CURRENT), 750);
    ck_assert_uint_eq(pmu_chipset_deadline(rig.chipset, 0), 2000 * 16 * 24);
}
END_TEST

START_TEST(the_deadline_follows_the_tsc)
{
    ck_assert(pmu_core_wrmsr(pmu_package_core(rig.package, 0), 0x10, 1000000));
    rig_write_apic(&rig, 0, APIC_TIMER, 0x40030);
    ck_assert(wrmsr(0, MSR_DEADLINE, 1000500));
    wait_ticks(499);
    ck_assert_uint_eq(rdmsr(0, MSR_DEADLINE), 1000500);
    wait_ticks(1);
    ck_assert_int_eq(acknowledge(), 0x30);
    ck_assert_uint_eq(rdmsr(0, MSR_DEADLINE), 0);
}
END_TEST

static const struct {
    const char *cpu;
    uint32_t select, counter, lvtpc, extended_lvt;
} vendors[] = {
    {"broadwell", 0x186, 0x4c1, MASKED | NMI, 0},
    {"zen4", 0xc0010200, 0xc0010201, NMI, MASKED},
};

START_TEST(only_intel_masks_lvtpc_on_delivery)
{
    rig_close(&rig);
    rig_open(&rig, vendors[_i].cpu);

    struct pmu_core *core = pmu_package_core(rig.package, 0);

    rig_write_apic(&rig, 0, APIC_LVTPC, NMI);
    ck_assert(pmu_core_wrmsr(core, vendors[_i].counter, PMU_MASK(48) - 2));
    ck_assert(pmu_core_wrmsr(core, vendors[_i].select, 0x5300c0));
    for (int i = 0; i < 5; i++)
        rig_retire(&rig, 0);
    ck_assert_uint_eq(rig.cores[0].nmis, 1);
    ck_assert_uint_eq(rig_read_apic(&rig, 0, APIC_LVTPC), vendors[_i].lvtpc);
    ck_assert_uint_eq(rig_read_apic(&rig, 0, 0x500), vendors[_i].extended_lvt);
}
END_TEST

START_TEST(the_line_is_up_exactly_when_there_is_a_vector)
{
    uint64_t seed = 1;
    unsigned taken = 0;

    for (int i = 0; i < 50000; i++) {
        uint64_t random = test_random(&seed);
        unsigned core = random % RIG_CORES, index = (random >> 8) % 0x60;
        uint32_t value = random >> 32;

        rig_write_apic(&rig, core, index * 16, value);
        rig_write_apic(&rig, core, random & 4 ? APIC_SVR : APIC_EOI, 0x1ff);
        rig_read_apic(&rig, core, value % 0x1000);
        wait_ticks(value % 100000);

        bool line = rig.cores[0].interrupt;

        if (line != (acknowledge() >= 0))
            ck_abort_msg("the line is wrong in round %d", i);
        taken += line;
    }
    ck_assert_uint_gt(taken, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_broadwell, close_rig);
    tcase_add_test(tests, interrupts_nest_by_priority_class);
    tcase_add_loop_test(tests, ipis_reach_the_cores_addressed, 0, PMU_COUNT(ipis));
    tcase_add_test(tests, init_resets_an_apic_and_its_deassert_does_nothing);
    tcase_add_test(tests, disabling_masks_every_entry);
    tcase_add_test(tests, x2apic_mode_is_left_only_by_switching_off);
    tcase_add_test(tests, the_timer_counts_bus_cycles);
    tcase_add_test(tests, the_deadline_follows_the_tsc);
    tcase_add_loop_test(tests, only_intel_masks_lvtpc_on_delivery, 0, PMU_COUNT(vendors));
    tcase_add_test(tests, the_line_is_up_exactly_when_there_is_a_vector);
}
