/* What lies beside the core counters: call stacks, the debug store, IBS and the uncore. */
#include <string.h>

#include "tests/model/part.h"

static struct part part;

/* A debug store at address 0, by quadwords. */
enum {
    BTS_BASE,
    BTS_INDEX,
    BTS_MAXIMUM,
    BTS_THRESHOLD,
    PEBS_BASE,
    PEBS_INDEX,
    PEBS_MAXIMUM,
    PEBS_THRESHOLD,
    RELOAD
};
enum { BUFFER = 16, PEBS_WORDS = 24, BTS_WORDS = 3 };

static uint64_t store[BUFFER + 4 * PEBS_WORDS];

static bool copy_store(void *context, uint64_t va, void *bytes, size_t size, bool write)
{
    (void)context;
    if (va > sizeof store - size)
        return false;
    memcpy(write ? (char *)store + va : bytes, write ? bytes : (char *)store + va, size);
    return true;
}

static void number_registers(void *context, uint64_t values[18])
{
    (void)context;
    for (unsigned i = 0; i < 18; i++)
        values[i] = 100 + i;
}

/* With room for `records` records of `words` each, and an interrupt at the last of them. */
static void open_store(unsigned first, unsigned records, unsigned words)
{
    part_open_exact(&part, "broadwell");
    pmu_core_set_host(part.core,
                      &(struct pmu_host){.registers = number_registers, .copy = copy_store});
    memset(store, 0, sizeof store);
    store[first + BTS_BASE] = store[first + BTS_INDEX] = 8 * BUFFER;
    store[first + BTS_MAXIMUM] = store[first + BTS_THRESHOLD] = 8 * (BUFFER + records * words);
}

START_TEST(pebs_records_slow_loads_until_its_buffer_is_full)
{
    const uint64_t *second = &store[BUFFER + PEBS_WORDS];

    open_store(PEBS_BASE, 2, PEBS_WORDS);
    store[RELOAD + 3] = -2;
    part_put(&part, "PEBS_LD_LAT", 50);
    part_set(&part, "PEBS_ENABLE", "pebs=8 load_latency=8");
    part_put(&part, "PMC3", -2);
    part_set(&part, "PERFEVTSEL3", "event=0xcd umask=1 os en");
    for (uint64_t line = 1; line <= 12; line++) {
        part_access(&part, PMU_ACCESS_LOAD, PART_DATA + 64 * line);
        part_access(&part, PMU_ACCESS_LOAD, PART_DATA + 64 * line + 8);
        ck_assert_uint_eq(part.interrupts, line >= 6);
    }
    ck_assert_uint_eq(store[PEBS_INDEX], store[PEBS_MAXIMUM]);
    ck_assert_uint_eq(store[BUFFER + 0x98 / 8], PART_DATA + 64 * 3);
    ck_assert_uint_eq(second[0x18 / 8], 103); /* RBX comes second, and has encoding 3 */
    ck_assert_uint_eq(second[0x90 / 8], 8);
    ck_assert_uint_eq(second[0x98 / 8], PART_DATA + 64 * 6);
    ck_assert_uint_eq(second[0xa0 / 8], 0xc);
    ck_assert_uint_ge(second[0xa8 / 8], 190);
    ck_assert_uint_eq(second[0xb0 / 8], PART_CODE);
    ck_assert_uint_eq(part_get(&part, "GLOBAL_STATUS"), PMU_BIT(62) | 8);
    part_close(&part);
}
END_TEST

START_TEST(the_branch_trace_store_interrupts_or_starts_over)
{
    open_store(BTS_BASE, 3, BTS_WORDS);
    part_set(&part, "DEBUGCTL", _i ? "tr bts btint" : "tr bts");
    for (uint64_t i = 1; i <= 4; i++)
        part_branch(&part, PMU_BRANCH_JUMP, PART_CODE + 0x100 * i);
    ck_assert_uint_eq(part.interrupts, _i);
    ck_assert_uint_eq(store[BUFFER + 1], PART_CODE + (_i ? 0x100 : 0x400));
    ck_assert_uint_eq(store[BUFFER + 2 * BTS_WORDS], PART_CODE + 0x200);
    part_close(&part);
}
END_TEST

START_TEST(in_call_stack_mode_a_return_pops_and_a_call_to_the_next_instruction_is_ignored)
{
    struct pmu_branch_entry entries[PMU_MAX_BRANCHES];

    part_open_exact(&part, "broadwell");
    part.user = true;
    part_put(&part, "LBR_SELECT", 0x3c5);
    part_set(&part, "DEBUGCTL", "lbr");
    part_branch(&part, PMU_BRANCH_CALL, 0x20000);
    part_branch(&part, PMU_BRANCH_CALL, 0x20004);
    part_branch(&part, PMU_BRANCH_INDIRECT_CALL, 0x30000);
    part_branch(&part, PMU_BRANCH_JUMP, 0x30100);
    ck_assert_uint_eq(pmu_core_lbr(part.core, entries), 2);
    part_branch(&part, PMU_BRANCH_RETURN, 0x20008);
    ck_assert_uint_eq(part_get(&part, "LBR_TOS"), 1);
    ck_assert_uint_eq(part_get(&part, "LBR_TO1"), 0x20000);
    ck_assert_uint_eq(part_get(&part, "LBR_FROM2"), 0);
    part_close(&part);
}
END_TEST

START_TEST(ibs_describes_one_op_and_waits_for_software)
{
    part_open_exact(&part, "zen4");
    part_set(&part, "IBS_OP_CTL", "max_cnt=2 cnt_ctl en");
    part_nops(&part, 31);
    ck_assert_uint_eq(part_get(&part, "IBS_OP_CTL") >> 32, 31);

    uint64_t pc = part.pc;

    part_access(&part, PMU_ACCESS_LOAD, PART_DATA + 8);
    part_nops(&part, 500);
    ck_assert_uint_eq(part.interrupts, 1);
    ck_assert_int_eq(part.last_interrupt, PMU_INTERRUPT_IBS);
    ck_assert(part_get(&part, "IBS_OP_CTL") >> 18 & 1);
    ck_assert_uint_eq(part_get(&part, "IBS_OP_RIP"), pc);
    ck_assert_uint_eq(part_get(&part, "IBS_DC_LINADDR"), PART_DATA + 8);
    ck_assert_uint_eq(part_get(&part, "IBS_OP_DATA2"), 3);
    /* The one miss in flight: 8 bytes that missed both TLBs, L1D and L2, with both addresses. */
    ck_assert_uint_eq((uint32_t)part_get(&part, "IBS_OP_DATA3"), 0x0516008d);
    ck_assert_uint_ge(part_get(&part, "IBS_OP_DATA3") >> 32, 360);
    ck_assert_uint_eq(part_get(&part, "GLOBAL_STATUS"), 0);

    part_set(&part, "IBS_OP_CTL", "max_cnt=2 cnt_ctl en cur_cnt=30");
    part_nops(&part, 1);
    part_branch(&part, PMU_BRANCH_RETURN, 0x20000);
    ck_assert_uint_eq(part.interrupts, 2);
    ck_assert_uint_eq(part_get(&part, "IBS_OP_DATA") >> 34, 0xf); /* a mispredicted return */
    ck_assert_uint_eq(part_get(&part, "IBS_BR_TARGET"), 0x20000);
    part_close(&part);
}
END_TEST

/* Reads that many lines from memory, and nothing else: the code and the page are warm. */
static void read_lines(unsigned count)
{
    for (unsigned line = 1; line <= count; line++)
        part_access(&part, PMU_ACCESS_LOAD, PART_DATA + 64 * line);
}

static void open_warm(const char *cpu)
{
    struct pmu_config config = PMU_CONFIG_INIT;

    config.cores = 2;
    config.no_prefetch = true;
    part_open(&part, cpu, config);
    part_access(&part, PMU_ACCESS_LOAD, PART_DATA);
}

START_TEST(zen4_s_uncore_sees_every_line_once_from_any_core)
{
    uint64_t value;

    open_warm("zen4");
    part_set(&part, "L3_PERF_CTL1", "event=4 umask=1 en enallslices enallcores threadmask=3");
    part_put(&part, "DF_PERF_CTL0", 0x740fe1f);
    part_put(&part, "DF_PERF_CTL4", 0x740fe5f);
    part_set(&part, "UMC_PERF_CTL0", "event=0xa rdwrmask=1 en");
    part_set(&part, "UMC_PERF_CTL1", "event=0xa rdwrmask=2 en");
    part_set(&part, "UMC_PERF_CTL4", "event=0xa en");
    read_lines(41);
    ck_assert(pmu_core_rdpmc(pmu_package_core(part.package, 1), 11, false, &value));
    ck_assert_uint_eq(value, 41);
    ck_assert(pmu_core_rdpmc(part.core, 16, false, &value));
    ck_assert_uint_eq(part_get(&part, "DF_PERF_CTR0") + value, 41);
    ck_assert_uint_eq(part_get(&part, "UMC_PERF_CTR0") + part_get(&part, "UMC_PERF_CTR4"), 41);
    ck_assert_uint_eq(part_get(&part, "UMC_PERF_CTR1"), 0);
    ck_assert(!pmu_core_rdpmc(part.core, 28, false, &value));
    part_close(&part);
}
END_TEST

START_TEST(broadwell_s_uncore_needs_its_global_enable_and_wraps_at_44_bits)
{
    open_warm("broadwell");
    part_set(&part, "UNC_CBO_0_PERFEVTSEL0", "event=0x34 umask=0x18 en");
    part_set(&part, "UNC_CBO_1_PERFEVTSEL1", "event=0x34 umask=0x88 en");
    part_set(&part, "UNC_ARB_PERFEVTSEL0", "event=0x81 umask=2 en");
    part_put(&part, "UNC_ARB_PERFCTR0", PMU_BIT(44) - 10);
    read_lines(4);
    part_put(&part, "UNC_PERF_GLOBAL_CTRL", 0x2000000f);
    read_lines(4 + 25);
    ck_assert_uint_eq(part_get(&part, "UNC_CBO_CONFIG"), 3);
    ck_assert_uint_eq(part_get(&part, "0x706") + part_get(&part, "0x717"), 25);
    ck_assert_uint_eq(part_get(&part, "UNC_ARB_PERFCTR0"), 15);
    ck_assert_uint_eq(part_get(&part, "UNC_PERF_GLOBAL_STATUS"), 2);
    part_put(&part, "UNC_PERF_GLOBAL_STATUS", 2);
    ck_assert_uint_eq(part_get(&part, "UNC_PERF_GLOBAL_STATUS"), 0);
    ck_assert_uint_eq(part_get(&part, "UNC_ARB_PERFCTR0"), 15);
    part_close(&part);
}
END_TEST

START_TEST(each_offcore_event_follows_its_own_filter)
{
    open_warm("broadwell");
    part_put(&part, "OFFCORE_RSP0", 0x1fbc000001);
    part_put(&part, "OFFCORE_RSP1", 0x10002);
    part_set(&part, "PERFEVTSEL0", "event=0xb7 umask=1 os en");
    part_set(&part, "PERFEVTSEL1", "event=0xbb umask=1 os en");
    read_lines(10);
    part_access(&part, PMU_ACCESS_STORE, PART_DATA + 64 * 20);
    ck_assert_uint_eq(part_get(&part, "PMC0"), 10);
    ck_assert_uint_eq(part_get(&part, "PMC1"), 1);
    part_close(&part);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, pebs_records_slow_loads_until_its_buffer_is_full);
    tcase_add_loop_test(tests, the_branch_trace_store_interrupts_or_starts_over, 0, 2);
    tcase_add_test(tests,
                   in_call_stack_mode_a_return_pops_and_a_call_to_the_next_instruction_is_ignored);
    tcase_add_test(tests, ibs_describes_one_op_and_waits_for_software);
    tcase_add_test(tests, zen4_s_uncore_sees_every_line_once_from_any_core);
    tcase_add_test(tests, broadwell_s_uncore_needs_its_global_enable_and_wraps_at_44_bits);
    tcase_add_test(tests, each_offcore_event_follows_its_own_filter);
}
