/*
 * A new x86 part is one data file: CPUID, the registers and the counting all follow from it. The
 * tests use only addresses and bit positions from the vendors' manuals, as a driver would.
 */
#include <string.h>

#include <pmuemu/check.h>

#include "model/x86/amd/amd.h"
#include "model/x86/intel/intel.h"
#include "tests/model/invented.h"

enum { INSTRUCTIONS = 0x4300c0, TAKEN = 0x4320c4, INTERRUPTS = 1 << 20 }; /* usr, os, en */

static struct part part;

static uint32_t cpuid(uint32_t leaf, unsigned reg)
{
    uint32_t values[4];

    pmu_core_cpuid(part.core, leaf, 0, values);
    return values[reg];
}

static bool exists(uint32_t address)
{
    return pmu_core_rdmsr(part.core, address, &(uint64_t){0});
}

static uint64_t get(uint32_t address)
{
    uint64_t value = 0;

    ck_assert_msg(pmu_core_rdmsr(part.core, address, &value), "%#x faults", address);
    return value;
}

static void put(uint32_t address, uint64_t value)
{
    ck_assert_msg(pmu_core_wrmsr(part.core, address, value), "%#x faults", address);
    part.horizon = pmu_core_service(part.core);
}

/* How many registers there are from this address on. */
static unsigned run_length(uint32_t address, unsigned stride)
{
    unsigned count = 0;

    while (exists(address + count * stride))
        count++;
    return count;
}

static unsigned rdpmc_length(uint32_t index)
{
    unsigned count = 0;

    while (pmu_core_rdpmc(part.core, index + count, true, &(uint64_t){0}))
        count++;
    return count;
}

/* The bits that can be written without a fault and, if `kept`, that then read back. */
static uint64_t writable(uint32_t address, bool kept)
{
    uint64_t bits = 0, before = get(address);

    for (uint64_t bit = 1; bit; bit <<= 1)
        if (pmu_core_wrmsr(part.core, address, bit) && (!kept || get(address) == bit))
            bits |= bit;
    put(address, before);
    return bits;
}

static uint64_t low_bits(unsigned count)
{
    return PMU_BIT(count) - 1;
}

/* Branch n, counted from 1, goes to PART_CODE + n * 0x100. */
static void take_branches(unsigned count)
{
    for (unsigned i = 1; i <= count; i++)
        part_branch(&part, PMU_BRANCH_JUMP, PART_CODE + i * 0x100);
}

/* Each of these is an invented part's data with some of it changed. */
static const struct pmu_profile *with_data(const struct pmu_profile *original, const void *data,
                                           const char **refusal)
{
    struct pmu_profile changed = *original;

    changed.data = data;
    return invented_build(&changed, refusal);
}

static struct pmu_intel_part intel_data(void)
{
    return *(const struct pmu_intel_part *)pmu_invented_intel.data;
}

static struct pmu_amd_part amd_data(void)
{
    return *(const struct pmu_amd_part *)pmu_invented_amd.data;
}

/* The first is the data file as it stands. */
static const struct intel_sizes {
    uint8_t general, general_bits, fixed, fixed_bits, depth, pebs, slices;
    bool bts, full_width;
} intel_sizes[] = {
    {7, 40, 3, 40, 32, 0, 2, false, false},
    {8, 48, 2, 36, 8, 1, 0, false, true},
    {2, 33, 1, 63, 0, 0, 1, true, true},
};

static const struct intel_sizes *open_intel(int index)
{
    static struct pmu_intel_part data;
    const struct intel_sizes *sizes = &intel_sizes[index];

    data = intel_data();
    data.general_counters = sizes->general;
    data.general_bits = sizes->general_bits;
    data.fixed_counters = sizes->fixed;
    data.fixed_bits = sizes->fixed_bits;
    data.lbr_depth = sizes->depth;
    data.lbr_format = sizes->depth ? 4 : 0;
    data.pebs_counters = sizes->pebs;
    data.pebs_format = sizes->pebs ? 2 : 0;
    data.l3_slices = sizes->slices;
    data.bts = sizes->bts;
    data.full_width_writes = sizes->full_width;
    invented_open(&part,
                  index ? with_data(&pmu_invented_intel, &data, NULL)
                        : invented_build(&pmu_invented_intel, NULL),
                  0);
    return sizes;
}

START_TEST(intel_announces_what_its_data_has)
{
    const struct intel_sizes *has = open_intel(_i);
    uint64_t capabilities = get(0x345), misc = get(0x1a0);

    ck_assert_uint_eq(cpuid(1, PMU_EAX), 0x40671);
    ck_assert_uint_eq(cpuid(0xa, PMU_EAX),
                      0x07000003 | has->general << 8 | has->general_bits << 16);
    ck_assert_uint_eq(cpuid(0xa, PMU_EDX), has->fixed | has->fixed_bits << 5);
    ck_assert_uint_eq(cpuid(1, PMU_EDX) >> 21 & 1, has->pebs || has->bts);
    ck_assert_uint_eq(cpuid(0x80000006, PMU_ECX), 0x02008040); /* 512K, 16 ways, 64 bytes */
    ck_assert_uint_eq(capabilities,
                      (has->depth ? 4 : 0) | (has->pebs ? 0x2c0 : 0) | has->full_width << 13);
    ck_assert_uint_eq(misc >> 11 & 3, (has->bts ? 0 : 1) | (has->pebs ? 0 : 2));
    ck_assert_uint_eq(get(0xce) >> 8 & 0xff, 20);
    ck_assert(!pmu_profile_has(pmu_core_profile(part.core), PMU_TRAIT_IMC));
    part_close(&part);
}
END_TEST

START_TEST(intel_has_just_the_registers_and_bits_that_it_announces)
{
    const struct intel_sizes *has = open_intel(_i);
    uint64_t counters = low_bits(has->general) | low_bits(has->fixed) << 32;

    ck_assert_uint_eq(run_length(0x186, 1), has->general);
    ck_assert_uint_eq(run_length(0xc1, 1), has->general);
    ck_assert_uint_eq(run_length(0x4c1, 1), has->full_width ? has->general : 0);
    ck_assert_uint_eq(run_length(0x309, 1), has->fixed);
    ck_assert_uint_eq(rdpmc_length(0), has->general);
    ck_assert_uint_eq(rdpmc_length(1 << 30), has->fixed);
    ck_assert_uint_eq(run_length(0x680, 1), has->depth);
    ck_assert_uint_eq(run_length(0x6c0, 1), has->depth);
    ck_assert_uint_eq(run_length(0x701, 0x10), has->slices);
    ck_assert_uint_eq(exists(0x391), has->slices > 0);
    ck_assert_uint_eq(exists(0x600), has->pebs || has->bts);

    ck_assert_uint_eq(get(0x38f), low_bits(has->general));
    ck_assert_uint_eq(writable(0x38f, false), counters);
    ck_assert_uint_eq(writable(0x390, false) & low_bits(48), counters);
    ck_assert_uint_eq(writable(0x38d, false), low_bits(4 * has->fixed));
    ck_assert_uint_eq(writable(0x309, false), low_bits(has->fixed_bits));
    ck_assert_uint_eq(writable(0x1d9, false) & 0x4780, has->bts ? 0x780 : 0);
    ck_assert(!has->full_width || writable(0x4c1, false) == low_bits(has->general_bits));
    ck_assert(has->depth ? writable(0x1c9, false) == has->depth - 1U : !exists(0x1c9));
    ck_assert(has->pebs ? writable(0x3f1, false) == low_bits(has->pebs) * 0x100000001
                        : !exists(0x3f1));
    part_close(&part);
}
END_TEST

START_TEST(intel_s_last_counters_overflow_at_their_widths)
{
    const struct intel_sizes *has = open_intel(_i);
    unsigned general = has->general - 1, fixed = has->fixed - 1;

    put(0xc1 + general, (uint32_t)-3);
    ck_assert_uint_eq(get(0xc1 + general), low_bits(has->general_bits) - 2);
    put(0x186 + general, INSTRUCTIONS | INTERRUPTS);
    part_nops(&part, 2);
    ck_assert(get(0x38e) == 0 && part.interrupts == 0);
    part_nops(&part, 1);
    ck_assert(get(0x38e) == PMU_BIT(general) && part.interrupts == 1);
    ck_assert_uint_eq(get(0xc1 + general), 0);

    put(0x390, PMU_BIT(general));
    put(0x309 + fixed, low_bits(has->fixed_bits));
    put(0x38d, UINT64_C(0xb) << 4 * fixed);
    put(0x38f, PMU_BIT(32 + fixed));
    part_nops(&part, 20);
    ck_assert(get(0x38e) == PMU_BIT(32 + fixed) && part.interrupts == 2);
    ck_assert_uint_lt(get(0x309 + fixed), 1000);
    ck_assert_uint_eq(get(0xc1 + general), 0);
    part_close(&part);
}
END_TEST

START_TEST(intel_s_lbr_is_a_ring_of_its_depth)
{
    unsigned depth = open_intel(_i)->depth;

    put(0x1d9, 1);
    take_branches(depth + 3);
    ck_assert_uint_eq(get(0x1dc), PART_CODE + (depth + 3) * 0x100);
    ck_assert(!depth || get(0x1c9) == 3);
    for (unsigned i = 0; i < depth; i++)
        ck_assert_uint_eq(get(0x6c0 + i), PART_CODE + (i <= 3 ? depth + i : i) * 0x100);
    part_close(&part);
}
END_TEST

START_TEST(an_intel_event_counts_only_where_its_constraint_allows)
{
    open_intel(0);
    for (unsigned i = 0; i < 7; i++)
        put(0x186 + i, TAKEN);
    take_branches(9);
    for (unsigned i = 0; i < 7; i++)
        ck_assert_uint_eq(get(0xc1 + i), i >= 5 ? 9 : 0);
    part_close(&part);
}
END_TEST

/* The first is the data file as it stands. */
static const struct amd_sizes {
    uint8_t counters, depth, df, umcs;
    bool v2, freezes;
} amd_sizes[] = {
    {6, 0, 4, 0, false, false},
    {4, 8, 7, 1, true, false},
    {5, 32, 16, 0, true, true},
};

static const struct amd_sizes *open_amd(int index)
{
    static struct pmu_amd_part data;
    const struct amd_sizes *sizes = &amd_sizes[index];

    data = amd_data();
    data.x86.last_extended_leaf = 0x80000022;
    data.counters = sizes->counters;
    data.lbr_depth = sizes->depth;
    data.df_counters = sizes->df;
    data.umcs = sizes->umcs;
    data.perfmon_v2 = sizes->v2;
    data.freezes = sizes->freezes;
    invented_open(&part,
                  index ? with_data(&pmu_invented_amd, &data, NULL)
                        : invented_build(&pmu_invented_amd, NULL),
                  0);
    return sizes;
}

START_TEST(amd_announces_what_its_data_has)
{
    const struct amd_sizes *has = open_amd(_i);
    uint32_t sizes = has->counters | has->depth << 4 | has->df << 10 | 4 * has->umcs << 16;

    ck_assert_uint_eq(cpuid(0x80000001, PMU_EAX), 0xa20f10);
    ck_assert_uint_eq(cpuid(0x80000001, PMU_ECX) >> 10 & 1, 0); /* IBS */
    ck_assert_uint_eq(cpuid(0x8000001b, PMU_EAX), 0);
    ck_assert_uint_eq(cpuid(0x80000022, PMU_EAX),
                      has->v2 | (has->depth > 0) << 1 | has->freezes << 2);
    ck_assert_uint_eq(cpuid(0x80000022, PMU_EBX), has->v2 ? sizes : 0);
    ck_assert_uint_eq(cpuid(0x80000022, PMU_ECX), low_bits(has->umcs));
    ck_assert_uint_eq(cpuid(0x80000005, PMU_EAX), 0xff10ff20); /* 16 and 32 entries, one set each */
    ck_assert_uint_eq(cpuid(0x80000005, PMU_EBX), 0x0440ff20);
    ck_assert_uint_eq(cpuid(0x80000005, PMU_ECX), 0x10040140); /* 16K, 4 ways, 64 bytes */
    ck_assert_uint_eq(pmu_profile_can_inject(pmu_core_profile(part.core), PMU_INJECT_NO_LBR_FREEZE),
                      has->freezes);
    part_close(&part);
}
END_TEST

START_TEST(amd_has_just_the_registers_and_bits_that_it_announces)
{
    const struct amd_sizes *has = open_amd(_i);

    ck_assert_uint_eq(run_length(0xc0010200, 1), 2 * has->counters);
    ck_assert_uint_eq(run_length(0xc0000300, 1), has->v2 ? 4 : 0);
    ck_assert_uint_eq(run_length(0xc0010300, 1), 2 * has->depth);
    ck_assert_uint_eq(run_length(0xc000010e, 1), has->depth ? 2 : 0);
    ck_assert_uint_eq(run_length(0xc0010240, 1), 2 * has->df);
    ck_assert_uint_eq(run_length(0xc0010800, 1), 8 * has->umcs);
    ck_assert_uint_eq(run_length(0xc0011030, 1), 0); /* IBS */
    ck_assert_uint_eq(rdpmc_length(0), has->counters < 6 ? has->counters : 12 + has->df);
    ck_assert_uint_eq(rdpmc_length(6), 6 + has->df);
    ck_assert_uint_eq(writable(0x1d9, true) & 0x1800, has->freezes ? 0x1800 : 0);
    ck_assert(!has->v2 || get(0xc0000301) == low_bits(has->counters));
    ck_assert(!has->v2 || writable(0xc0000301, true) == low_bits(has->counters));
    part_close(&part);
}
END_TEST

START_TEST(amd_s_last_counter_overflows_and_freezes_the_lbr_if_it_can)
{
    const struct amd_sizes *has = open_amd(_i);
    uint32_t select = 0xc0010200 + 2 * (has->counters - 1);
    unsigned period = has->depth + 3, recorded = has->freezes ? period : period + 2;

    if (has->depth)
        put(0xc000010f, 1 << 6);
    put(0x1d9, 1 << 11);
    put(select + 1, -(uint64_t)period);
    put(select, INSTRUCTIONS | INTERRUPTS);
    take_branches(period + 2);
    ck_assert(get(select + 1) == 2 && part.interrupts == 1);
    ck_assert(!has->v2 ||
              get(0xc0000300) == (PMU_BIT(has->counters - 1) | (uint64_t)has->freezes << 58));
    for (unsigned i = 0; i < has->depth; i++)
        ck_assert_uint_eq((uint32_t)get(0xc0010301 + 2 * i), PART_CODE + (recorded - i) * 0x100);
    part_close(&part);
}
END_TEST

/* Without PerfMonV2 there is no status to clear, so only with it is this handler at fault. */
START_TEST(the_checker_wants_an_overflow_acknowledged_only_if_it_can_be)
{
    const struct amd_sizes *has = open_amd(_i);
    struct pmu_checker *checker;

    ck_assert_int_eq(pmu_checker_new(part.package, 0, &checker, NULL), PMU_OK);
    put(0xc0010200, INSTRUCTIONS | INTERRUPTS);
    for (unsigned i = 1; i <= 2; i++) {
        put(0xc0010201, -UINT64_C(3));
        part_nops(&part, 5);
        ck_assert_uint_eq(part.interrupts, i);
    }
    pmu_checker_finish(checker);
    ck_assert_uint_eq(pmu_checker_failed(checker), has->v2);
    pmu_checker_free(checker);
    part_close(&part);
}
END_TEST

#define REFUSES(vendor, change, words)                                          \
    do {                                                                        \
        struct pmu_##vendor##_part data = vendor##_data();                      \
        const char *refusal;                                                    \
                                                                                \
        change;                                                                 \
        ck_assert_ptr_null(with_data(&pmu_invented_##vendor, &data, &refusal)); \
        ck_assert_msg(strstr(refusal, words), "%s", refusal);                   \
    } while (0)

START_TEST(intel_data_that_is_not_implemented_is_refused)
{
    struct pmu_x86_names core_only = {.units = {intel_data().x86.names->units[0]}};

    REFUSES(intel, data.version = 2, "version");
    REFUSES(intel, data.version = 6, "version");
    REFUSES(intel, data.x86.last_leaf = 9, "CPUID");
    REFUSES(intel, data.general_counters = 0, "general");
    REFUSES(intel, data.general_counters = 9, "general");
    REFUSES(intel, data.fixed_counters = 5, "fixed");
    REFUSES(intel, data.perf_metrics = true, "PERF_METRICS");
    REFUSES(intel, data.general_bits = 31, "bits");
    REFUSES(intel, data.fixed_bits = 64, "bits");
    REFUSES(intel, data.lbr_format = 5, "LBR");
    REFUSES(intel, data.lbr_depth = 24, "LBR");
    REFUSES(intel, data.lbr_depth = 64, "LBR");
    REFUSES(intel, data.pebs_format = 2, "PEBS");
    REFUSES(intel, (data.pebs_counters = 4, data.pebs_format = 3), "PEBS");
    REFUSES(intel, (data.pebs_counters = 5, data.pebs_format = 2), "PEBS");
    REFUSES(intel, data.l3_slices = 5, "slices");
    REFUSES(intel, data.x86.brand = "Thirty-nine characters, and then an at @", "brand");
    REFUSES(intel, data.x86.names = &core_only, "names");
}
END_TEST

START_TEST(amd_data_that_is_not_implemented_is_refused)
{
    REFUSES(amd, data.perfmon_v2 = true, "CPUID");
    REFUSES(amd, data.counters = 8, "counters");
    REFUSES(amd, data.counters = 4, "PerfMonV2");
    REFUSES(amd, data.df_counters = 16, "PerfMonV2");
    REFUSES(amd, data.lbr_depth = 16, "PerfMonV2");
    REFUSES(amd, data.freezes = true, "PerfMonV2");
    REFUSES(amd, data.umcs = 1, "PerfMonV2");
    REFUSES(amd, data.ibs = CPUID_IBS_ZEN4_EXTENSIONS, "IBS");
}
END_TEST

void add_tests(TCase *tests)
{
    int intel = PMU_COUNT(intel_sizes), amd = PMU_COUNT(amd_sizes);

    tcase_add_loop_test(tests, intel_announces_what_its_data_has, 0, intel);
    tcase_add_loop_test(tests, intel_has_just_the_registers_and_bits_that_it_announces, 0, intel);
    tcase_add_loop_test(tests, intel_s_last_counters_overflow_at_their_widths, 0, intel);
    tcase_add_loop_test(tests, intel_s_lbr_is_a_ring_of_its_depth, 0, intel);
    tcase_add_test(tests, an_intel_event_counts_only_where_its_constraint_allows);
    tcase_add_loop_test(tests, amd_announces_what_its_data_has, 0, amd);
    tcase_add_loop_test(tests, amd_has_just_the_registers_and_bits_that_it_announces, 0, amd);
    tcase_add_loop_test(tests, amd_s_last_counter_overflows_and_freezes_the_lbr_if_it_can, 0, amd);
    tcase_add_loop_test(tests, the_checker_wants_an_overflow_acknowledged_only_if_it_can_be, 0,
                        amd);
    tcase_add_test(tests, intel_data_that_is_not_implemented_is_refused);
    tcase_add_test(tests, amd_data_that_is_not_implemented_is_refused);
}
