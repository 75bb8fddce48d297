/* Tests PCI configuration space, and the memory controller's counters behind the host bridge. */
#include "tests/devices/rig.h"

static struct rig rig;

static void select_register(uint32_t address)
{
    pmu_chipset_write(rig.chipset, 0, PMU_SPACE_PORTS, 0xcf8, 4, 0x80000000 | (address & ~3));
}

static uint32_t read_config(uint32_t address, unsigned size)
{
    select_register(address);
    return pmu_chipset_read(rig.chipset, 0, PMU_SPACE_PORTS, 0xcfc + address % 4, size);
}

static void write_config(uint32_t address, uint32_t value)
{
    select_register(address);
    pmu_chipset_write(rig.chipset, 0, PMU_SPACE_PORTS, 0xcfc, 4, value);
}

static uint64_t read_memory(uint64_t pa, unsigned size)
{
    return pmu_chipset_read(rig.chipset, 0, PMU_SPACE_MEMORY, pa, size);
}

START_TEST(the_bridge_is_the_only_function)
{
    rig_open(&rig, "broadwell");
    write_config(0, 0);
    write_config(0x10, UINT32_MAX);
    ck_assert_uint_eq(read_config(0, 4), 0x16048086);
    ck_assert_uint_eq(read_config(0x0a, 2), 0x0600);
    ck_assert_uint_eq(read_config(0x10, 4), 0);
    ck_assert_uint_eq(read_config(read_config(0x34, 1), 2), 0x0009);
    ck_assert_uint_eq(read_config(PMU_PCI_ADDRESS(0, 0, 1, 0), 2), 0xffff);
    ck_assert_uint_eq(read_config(PMU_PCI_ADDRESS(1, 0, 0, 0), 4), UINT32_MAX);
    ck_assert_uint_eq(read_memory(0xf8000002, 2), 0x1604);
    ck_assert_uint_eq(read_memory(0xf8000100, 4), UINT32_MAX);
    ck_assert_uint_eq(read_memory(0xf8001000, 4), UINT32_MAX);
    rig_close(&rig);
}
END_TEST

START_TEST(a_preset_counter_wraps)
{
    enum { PAGE = 0x200000 };

    rig_open(&rig, "broadwell");
    rig_retire(&rig, PAGE + 63 * 64);
    ck_assert(!pmu_chipset_preset_imc(rig.chipset, PMU_IMC_DATA_READS, 0xfffffff0, NULL));
    for (int line = 0; line < 32; line++)
        rig_retire(&rig, PAGE + line * 64);
    ck_assert_uint_eq(read_memory(0xfed15050, 4), 0x10);
    rig_close(&rig);
}
END_TEST

START_TEST(the_window_follows_mchbar)
{
    rig_open(&rig, "broadwell");
    ck_assert(!pmu_chipset_preset_imc(rig.chipset, PMU_IMC_DATA_READS, 1, NULL));
    ck_assert(!pmu_chipset_preset_imc(rig.chipset, PMU_IMC_DATA_WRITES, 2, NULL));
    ck_assert_uint_eq(read_config(0x48, 4), 0xfed10001);
    write_config(0x48, 0xe0007fff);
    ck_assert_uint_eq(read_config(0x48, 4), 0xe0000001);
    pmu_chipset_write(rig.chipset, 0, PMU_SPACE_MEMORY, 0xe0005050, 4, 9);
    ck_assert_uint_eq(read_memory(0xe0005050, 8), 0x200000001);
    ck_assert_uint_eq(read_memory(0xfed15050, 4), UINT32_MAX);
    write_config(0x48, 0xe0000000);
    ck_assert_uint_eq(read_memory(0xe0005050, 4), UINT32_MAX);
    rig_close(&rig);
}
END_TEST

static void write_memory(uint64_t pa, unsigned size, uint64_t value)
{
    pmu_chipset_write(rig.chipset, 0, PMU_SPACE_MEMORY, pa, size, value);
}

/* A register of Alder Lake's two controllers, summed. */
static uint64_t read_both(uint32_t offset)
{
    return read_memory(0xfedc0000 + offset, 8) + read_memory(0xfedd0000 + offset, 8);
}

static void read_lines(unsigned first, unsigned count)
{
    while (count--)
        rig_retire(&rig, 0x200000 + first++ * 64);
}

START_TEST(alder_lake_s_controllers_share_the_lines)
{
    enum { TOTAL = 0xd840, READS = 0xd858, WRITES = 0xd8a0, SELECT4 = 0xd9e0, COUNTER4 = 0xda08 };

    rig_open(&rig, "alderlake");
    ck_assert_uint_eq(read_config(0, 4), 0x46488086);
    ck_assert_uint_eq(read_config(0x48, 4), 0xfedc0001);
    read_lines(63, 1);

    uint64_t before = read_both(READS);

    write_memory(0xfedc0000 + SELECT4, 4, 0x22);
    write_memory(0xfedd0000 + SELECT4, 4, 0x22);
    write_memory(0xfedc0000 + COUNTER4, 8, UINT32_MAX);
    write_memory(0xfedc0000 + READS, 8, 0);
    read_lines(0, 20);
    ck_assert_uint_eq(read_both(READS), before + 20);
    ck_assert_uint_eq(read_both(TOTAL), before + 20);
    ck_assert_uint_eq(read_both(WRITES), 0);
    ck_assert_uint_eq(read_both(COUNTER4), UINT32_MAX + UINT64_C(20));

    /* One box is frozen, and then the global control resets both. */
    write_memory(0xfedcd9c4, 4, 1);
    read_lines(20, 20);
    ck_assert_uint_eq(read_both(COUNTER4), UINT32_MAX + UINT64_C(30));
    write_memory(0xfeddd9c0, 4, 6);
    ck_assert_uint_eq(read_both(COUNTER4) | read_both(SELECT4), 0);
    ck_assert_uint_eq(read_both(READS), before + 40);
    rig_close(&rig);
}
END_TEST

START_TEST(no_access_to_those_controllers_sets_a_free_running_counter)
{
    uint64_t seed = 1;

    rig_open(&rig, "alderlake");
    for (int round = 0; round < 20000; round++) {
        uint64_t random = test_random(&seed), size = 1 << random % 4;
        uint64_t offset = round % 8 ? 0xd800 + (random >> 8) % 0x300 : 0xfff0 + (random >> 8) % 32;

        offset += random & 0x100000000 ? 0x10000 : 0;
        write_memory(0xfedc0000 + offset, size, test_random(&seed));
        read_memory(0xfedc0000 + offset, size);
    }
    ck_assert_uint_eq(read_both(0xd840), 0);
    rig_close(&rig);
}
END_TEST

START_TEST(zen4_has_no_imc)
{
    struct pmu_error error;

    rig_open(&rig, "zen4");
    ck_assert_uint_eq(read_config(0, 2), 0x1022);
    ck_assert_uint_eq(read_memory(0xfed15050, 4), UINT32_MAX);
    ck_assert(pmu_chipset_preset_imc(rig.chipset, PMU_IMC_DATA_READS, 0, &error));
    ck_assert_str_eq(error.message, "zen4 has no IMC counter at MCHBAR + 0x5050");
    rig_close(&rig);
}
END_TEST

START_TEST(devices_may_touch_but_not_overlap)
{
    rig_open(&rig, "zen4");
    for (unsigned size = 9; size >= 8; size--) {
        const struct pmu_device device = {.base = 0xcf0, .size = size};

        ck_assert_int_eq(pmu_chipset_add(rig.chipset, PMU_SPACE_PORTS, &device, NULL),
                         size == 8 ? PMU_OK : PMU_ERR_INPUT);
    }
    rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_bridge_is_the_only_function);
    tcase_add_test(tests, a_preset_counter_wraps);
    tcase_add_test(tests, the_window_follows_mchbar);
    tcase_add_test(tests, alder_lake_s_controllers_share_the_lines);
    tcase_add_test(tests, no_access_to_those_controllers_sets_a_free_running_counter);
    tcase_add_test(tests, zen4_has_no_imc);
    tcase_add_test(tests, devices_may_touch_but_not_overlap);
}
