/* The GICv3, against Arm's specification of it. commands/virt also compares it with QEMU's. */
#include "base/bits.h"
#include "devices/virt/gic.h"
#include "tests/support/test.h"

#define ICC(crn, crm, op2) (3 << 14 | (crn) << 7 | (crm) << 3 | (op2))

enum { PMR = ICC(4, 6, 0), DIR = ICC(12, 11, 1), RPR = ICC(12, 11, 3), SGI1R = ICC(12, 11, 5) };
enum { IAR1 = ICC(12, 12, 0), EOIR1, HPPIR1, BPR1, CTLR, SRE, IGRPEN0, IGRPEN1 };
enum { IGROUPR = 0x80, ISENABLER = 0x100, ISPENDR = 0x200 };
enum { IPRIORITYR = 0x400, ICFGR = 0xc00, IROUTER = 0x6000, WAKER = 0x14 };
enum { CORES = 8, PPI = 23, SPI = 77 };

static struct pmu_gic gic;
static struct pmu_device distributor, redistributors;
static enum pmu_gic_signal signals[CORES];
static unsigned acknowledged;

static void on_signal(void *context, unsigned core, enum pmu_gic_signal signal)
{
    (void)context;
    ck_assert_int_ne(signal, signals[core]);
    signals[core] = signal;
}

static void on_acknowledged(void *context, unsigned core, unsigned id)
{
    (void)context, (void)core;
    acknowledged = id;
}

static void store(const struct pmu_device *device, uint64_t offset, unsigned size, uint64_t value)
{
    device->write(device->context, offset, size, value);
}

static uint64_t load(const struct pmu_device *device, uint64_t offset, unsigned size)
{
    return device->read(device->context, offset, size);
}

/* At that offset in whichever frame holds the interrupt. */
static void store_for(unsigned core, unsigned id, unsigned offset, unsigned size, uint32_t value)
{
    if (id < 32)
        store(&redistributors, core * 0x20000 + 0x10000 + offset, size, value);
    else
        store(&distributor, offset, size, value);
}

static void set_bit(unsigned core, unsigned id, unsigned bitmap)
{
    store_for(core, id, bitmap + id / 32 * 4, 4, 1U << id % 32);
}

static void put(unsigned core, uint32_t address, uint64_t value)
{
    ck_assert(pmu_gic_write(&gic, core, address, value));
}

static uint64_t got(unsigned core, uint32_t address)
{
    uint64_t value = 0;

    ck_assert(pmu_gic_read(&gic, core, address, &value));
    return value;
}

static void reset(void)
{
    memset(signals, 0, sizeof signals);
    pmu_gic_init(&gic, CORES, &(struct pmu_gic_wires){NULL, on_signal, on_acknowledged});
    distributor = pmu_gic_distributor(&gic, 0);
    redistributors = pmu_gic_redistributors(&gic, 0);
}

/* Every interrupt is enabled, in group 1, with priority 0. */
static void open_all(void)
{
    reset();
    store(&distributor, 0, 4, 0x12);
    for (unsigned core = 0; core < CORES; core++) {
        pmu_gic_power(&gic, core, true);
        put(core, PMR, 0xff);
        put(core, IGRPEN1, 1);
        for (unsigned id = 0; id < PMU_GIC_INTERRUPTS; id += 32) {
            store_for(core, id, IGROUPR + id / 8, 4, UINT32_MAX);
            store_for(core, id, ISENABLER + id / 8, 4, UINT32_MAX);
        }
    }
}

START_TEST(it_describes_itself)
{
    reset();
    ck_assert_uint_eq(load(&distributor, 0xffe8, 4) >> 4 & 15, 3);
    ck_assert_uint_eq((load(&distributor, 4, 4) % 32 + 1) * 32, 256);
    ck_assert_uint_eq(load(&distributor, 0, 4), 0x50); /* ARE and DS */
    for (uint64_t core = 0; core < CORES; core++) {
        ck_assert_uint_eq(load(&redistributors, core * 0x20000 + 8, 8),
                          core << 32 | core << 8 | (core == CORES - 1) << 4);
        ck_assert_uint_eq(load(&redistributors, core * 0x20000 + WAKER, 4), 6);
        ck_assert_uint_eq(load(&redistributors, core * 0x20000 + 0x10000 + ICFGR, 4), 0xaaaaaaaa);
    }
    store(&distributor, IPRIORITYR + SPI, 1, 0xff);
    ck_assert_uint_eq(load(&distributor, IPRIORITYR + SPI - 1, 4), 0xf800);
    ck_assert_uint_eq((got(0, CTLR) >> 8 & 7) + 1, 5);
    ck_assert(!pmu_gic_read(&gic, 0, EOIR1, &(uint64_t){0}));
    ck_assert(!pmu_gic_write(&gic, 0, IAR1, 0));
}
END_TEST

static void expect_obstacle(enum pmu_gic_obstacle obstacle)
{
    ck_assert_int_eq(pmu_gic_obstacle(&gic, 2, SPI), obstacle);
    ck_assert_int_eq(signals[2], obstacle == PMU_GIC_NO_OBSTACLE ? PMU_GIC_IRQ : PMU_GIC_QUIET);
}

START_TEST(each_step_of_the_setup_removes_one_obstacle)
{
    reset();
    set_bit(2, SPI, IGROUPR);
    pmu_gic_set(&gic, 0, SPI, true);
    expect_obstacle(PMU_GIC_ASLEEP);
    store(&redistributors, 2 * 0x20000 + WAKER, 4, 0);
    expect_obstacle(PMU_GIC_DISABLED);
    set_bit(2, SPI, ISENABLER);
    expect_obstacle(PMU_GIC_ROUTED_AWAY);
    store(&distributor, IROUTER + 8 * SPI, 8, 2);
    expect_obstacle(PMU_GIC_DISTRIBUTOR_OFF);
    store(&distributor, 0, 4, 0x12);
    expect_obstacle(PMU_GIC_INTERFACE_OFF);
    put(2, IGRPEN1, 1);
    expect_obstacle(PMU_GIC_PRIORITY_MASKED);
    put(2, PMR, 8);
    expect_obstacle(PMU_GIC_NO_OBSTACLE);
    ck_assert_uint_eq(got(2, IAR1), SPI);
    ck_assert_uint_eq(acknowledged, SPI);
    expect_obstacle(PMU_GIC_ACTIVE);
    store(&distributor, 0x380 + SPI / 32 * 4, 4, UINT32_MAX);
    expect_obstacle(PMU_GIC_OUTRANKED);
    put(2, EOIR1, SPI);
    expect_obstacle(PMU_GIC_NO_OBSTACLE);
}
END_TEST

START_TEST(an_edge_is_remembered_and_a_level_is_not)
{
    bool edge = _i;

    open_all();
    store_for(3, PPI, ICFGR + 4, 4, edge << (2 * (PPI - 16) + 1));
    pmu_gic_set(&gic, 3, PPI, true);
    pmu_gic_set(&gic, 3, PPI, false);
    ck_assert_uint_eq(got(3, HPPIR1), edge ? PPI : PMU_GIC_SPURIOUS);
    pmu_gic_set(&gic, 3, PPI, true);
    ck_assert_uint_eq(got(2, IAR1), PMU_GIC_SPURIOUS);
    ck_assert_uint_eq(got(3, IAR1), PPI);
    put(3, EOIR1, PPI);
    ck_assert_uint_eq(got(3, HPPIR1), edge ? PMU_GIC_SPURIOUS : PPI);
}
END_TEST

START_TEST(a_split_eoi_drops_the_priority_and_leaves_it_active)
{
    open_all();
    put(0, CTLR, 2);
    pmu_gic_set(&gic, 0, PPI, true);
    ck_assert_uint_eq(got(0, IAR1), PPI);
    put(0, EOIR1, PPI);
    ck_assert_uint_eq(got(0, RPR), 0xff);
    ck_assert_int_eq(signals[0], PMU_GIC_QUIET);
    put(0, DIR, PPI);
    ck_assert_int_eq(signals[0], PMU_GIC_IRQ);
}
END_TEST

START_TEST(an_sgi_reaches_exactly_its_targets)
{
    uint64_t seed = 1;

    open_all();
    for (unsigned round = 0; round < 300; round++) {
        uint64_t sender = test_random(&seed) % CORES, id = round % 16;
        uint64_t list = test_random(&seed) & 0xffff, cluster = round % 7 == 0;
        bool to_others = round % 5 == 0;

        put(sender, SGI1R, (uint64_t)to_others << 40 | id << 24 | cluster << 16 | list);
        for (unsigned core = 0; core < CORES; core++) {
            bool wanted = to_others ? core != sender : !cluster && list >> core & 1;

            ck_assert_uint_eq(got(core, IAR1), wanted ? id : PMU_GIC_SPURIOUS);
            put(core, EOIR1, wanted ? id : PMU_GIC_SPURIOUS);
        }
    }
}
END_TEST

START_TEST(interrupts_are_taken_once_each_in_order_of_priority)
{
    uint64_t seed = _i;
    unsigned core = _i % CORES, left = 0, last = 0;
    int priorities[PMU_GIC_INTERRUPTS]; /* -1 unless it is pending */

    open_all();
    for (unsigned id = 0; id < PMU_GIC_INTERRUPTS; id++) {
        priorities[id] = test_random(&seed) % 3 ? -1 : (int)(test_random(&seed) % 31 * 8);
        if (priorities[id] < 0)
            continue;
        store(&distributor, IROUTER + 8 * id, 8, core);
        store_for(core, id, IPRIORITYR + id, 1, priorities[id]);
        set_bit(core, id, ISPENDR);
        left++;
    }
    while (left--) {
        unsigned id = got(core, IAR1);

        ck_assert_uint_lt(id, PMU_GIC_INTERRUPTS);
        ck_assert_int_ge(priorities[id], (int)last);
        ck_assert_uint_eq(got(core, RPR), last = priorities[id]);
        ck_assert_int_eq(signals[core], PMU_GIC_QUIET);
        priorities[id] = -1;
        put(core, EOIR1, id);
    }
    ck_assert_uint_eq(got(core, IAR1), PMU_GIC_SPURIOUS);
}
END_TEST

/* Whatever was done to it, the core is signalled if and only if it can acknowledge something. */
START_TEST(any_access_leaves_the_signals_true)
{
    uint64_t seed = _i;

    open_all();
    for (unsigned step = 0; step < 3000; step++) {
        const struct pmu_device *device = step % 2 ? &distributor : &redistributors;
        uint64_t value = test_random(&seed) >> test_random(&seed) % 64, place = test_random(&seed);
        uint64_t offset = (place % 4 ? place >> 8 & 0xf0fff : place >> 8) % device->size;
        unsigned core = (place >> 40) % CORES, size = 1 << (place >> 48) % 4;
        uint32_t address = ICC(12, 8, 0) + (place >> 52) % 48;

        store(device, offset, size, value);
        load(device, offset, size);
        pmu_gic_set(&gic, core, 16 + value % (PMU_GIC_INTERRUPTS - 16), step & 4);
        pmu_gic_write(&gic, core, address, value);
        pmu_gic_read(&gic, core, address, &value);

        struct pmu_gic before = gic;
        enum pmu_gic_signal signal = signals[core];

        ck_assert_int_eq(got(core, IAR1) != PMU_GIC_SPURIOUS, signal == PMU_GIC_IRQ);
        gic = before;
        signals[core] = signal;
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, it_describes_itself);
    tcase_add_test(tests, each_step_of_the_setup_removes_one_obstacle);
    tcase_add_loop_test(tests, an_edge_is_remembered_and_a_level_is_not, 0, 2);
    tcase_add_test(tests, a_split_eoi_drops_the_priority_and_leaves_it_active);
    tcase_add_test(tests, an_sgi_reaches_exactly_its_targets);
    tcase_add_loop_test(tests, interrupts_are_taken_once_each_in_order_of_priority, 0, 8);
    tcase_add_loop_test(tests, any_access_leaves_the_signals_true, 0, 4);
}
