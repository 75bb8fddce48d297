/* The profile. CPUID is that of a Core i7-5500U, less what pmuemu does not run or model. */
#include "model/x86/broadwell.h"

#include <stdio.h>

#include "model/x86/features.h"

enum {
    FEATURES_ECX = CPUID_COMMON_1_ECX | CPUID_DEBUG_STORE_64 | CPUID_DEBUG_STORE_FILTERS |
                   CPUID_PERF_CAPABILITIES | CPUID_TSC_DEADLINE,
    FEATURES_EDX = CPUID_COMMON_1_EDX | CPUID_DEBUG_STORE | CPUID_SELF_SNOOP,
    /* Version 3, with all 7 architectural events */
    GENERAL_COUNTERS = 3 | PMU_BROADWELL_GENERAL << 8 | PMU_X86_COUNTER_BITS << 16 | 7 << 24,
    FIXED_COUNTERS = PMU_BROADWELL_FIXED | PMU_X86_COUNTER_BITS << 5,
    RDPMC_FIXED = 1 << 30,
    MHZ = 1000000,
};

static const struct pmu_cpuid_leaf leaves[] = {
    {0, {0x14, 0, 0, 0}},
    {1, {0x000306d4, 0, FEATURES_ECX, FEATURES_EDX}},
    {2, {0x76036301, 0x00f0b5ff, 0, 0x00c30000}},
    {6, {CPUID_ALWAYS_RUNNING_TIMER, 0, CPUID_APERF_MPERF, 0}},
    {7, {0, CPUID_COMMON_7_EBX | CPUID_TSC_ADJUST, 0, 0}},
    {0xa, {GENERAL_COUNTERS, 0, 0, FIXED_COUNTERS}},
    {0x80000000, {0x80000008, 0, 0, 0}},
    {0x80000001, {0, 0, CPUID_COMMON_EXTENDED_ECX, CPUID_COMMON_EXTENDED_EDX}},
    {0x80000006, {0, 0, 0x01006040, 0}},
    {0x80000007, {0, 0, 0, CPUID_INVARIANT_TSC}},
};

static const struct pmu_cpuid part = {
    .vendor = "GenuineIntel",
    .brand = "Intel(R) Core(TM) i7-5500U CPU",
    .cache_leaf = 4,
    .xsave_forms = CPUID_XSAVEOPT,
    .leaves = leaves,
    .leaf_count = PMU_COUNT(leaves),
};

/* The brand string ends with the base frequency, and software takes the TSC's rate from it. */
static void write_brand(unsigned mhz, char brand[PMU_X86_BRAND_BYTES])
{
    if (mhz % 10)
        snprintf(brand, PMU_X86_BRAND_BYTES, "%s @ %uMHz", part.brand, mhz);
    else
        snprintf(brand, PMU_X86_BRAND_BYTES, "%s @ %u.%02uGHz", part.brand, mhz / 1000,
                 mhz % 1000 / 10);
}

static void cpuid(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    struct pmu_cpuid named = part;
    char brand[PMU_X86_BRAND_BYTES];

    if (pmu_x86_is_brand_leaf(leaf)) {
        write_brand(core->profile->base_hz / MHZ, brand);
        named.brand = brand;
    }
    pmu_x86_cpuid(core, &named, leaf, subleaf, out);
    if (leaf == part.cache_leaf && out[PMU_EAX])
        out[PMU_EAX] |= ((1U << pmu_x86_core_bits(core)) - 1) << 26;
}

static bool rdpmc_address(uint32_t index, uint32_t *address)
{
    bool fixed = index & RDPMC_FIXED;
    uint32_t number = index & ~(uint32_t)RDPMC_FIXED;

    *address = (fixed ? PMU_MSR_FIXED_CTR0 : PMU_MSR_PMC0) + number;
    return number < (fixed ? PMU_BROADWELL_FIXED : PMU_BROADWELL_GENERAL);
}

static const struct pmu_field misc_fields[] = {
    PMU_FIELD("low", 0, 7, "stored, with no effect"),
    PMU_FIXED("perfmon", 7, 1, "there is a PMU"),
    PMU_FIXED("no_bts", 11, 1, "there is no branch trace store"),
    PMU_FIXED("no_pebs", 12, 1, "there is no PEBS"),
    PMU_FIELD("high", 16, 24, "stored, with no effect"),
};

#define CONSTANT(name, address, value, what)                                             \
    {                                                                                    \
        name, NULL, address, .flags = PMU_ROW_READ_ONLY, .reset = (value), .doc = (what) \
    }

enum { PLATFORM_INFO = 0xce, PERF_STATUS = 0x198, PERF_CTL = 0x199, TURBO_RATIO_LIMIT = 0x1ad };
enum { BASE_RATIO = 24, LOWEST_RATIO = 5 };

#define PLATFORM_INFO_FOR(base, lowest) \
    (0x3bf3010000 | (base) << 8 | (uint64_t)(lowest) << 40 | (uint64_t)(lowest) << 48)

/* Every frequency ratio is that of the base frequency: software cannot move the clock. */
static const struct pmu_row system_rows[] = {
    CONSTANT("PLATFORM_ID", 0x17, UINT64_C(6) << 50, "Which microcode fits"),
    CONSTANT("SMI_COUNT", 0x34, 0, "System management interrupts, of which there are none"),
    CONSTANT("FEATURE_CONTROL", 0x3a, 1, "Locked, with VMX off"),
    {"BIOS_SIGN_ID", "UCODE_REV", 0x8b, .reset = UINT64_C(0x2f) << 32,
     .write = pmu_x86_ignore_write, .doc = "The microcode's revision, in the upper half"},
    CONSTANT("PLATFORM_INFO", PLATFORM_INFO, PLATFORM_INFO_FOR(BASE_RATIO, LOWEST_RATIO),
             "Bits 15:8: the base frequency / 100 MHz"),
    CONSTANT("PERF_STATUS", PERF_STATUS, BASE_RATIO << 8, "The frequency ratio in force"),
    {"PERF_CTL", NULL, PERF_CTL, .reset = BASE_RATIO << 8,
     .doc = "The frequency ratio that software asks for, stored but with no effect"},
    {"MISC_ENABLE", NULL, 0x1a0, PMU_FIELDS(misc_fields), .reset = 0x850089,
     .doc = "Features that are present or enabled"},
    CONSTANT("TURBO_RATIO_LIMIT", TURBO_RATIO_LIMIT, BASE_RATIO * 0x01010101,
             "The highest frequency ratios"),
    {"CORE_PERF_LIMIT_REASONS", NULL, 0x690,
     .doc = "Why the clock was held down, stored but with no effect"},
};

static const struct pmu_table system_table = {PMU_ROWS(system_rows), .group = PMU_GROUP_SYSTEM};

/* The rows give the ratios of the real part, which pmu_config.mhz lowers. */
static void reset(struct pmu_core *core)
{
    uint64_t ratio = pmu_profile_bus_ratio(core->profile), lowest = pmu_min(ratio, LOWEST_RATIO);

    pmu_core_poke(core, PLATFORM_INFO, PLATFORM_INFO_FOR(ratio, lowest));
    pmu_core_poke(core, PERF_STATUS, ratio << 8);
    pmu_core_poke(core, PERF_CTL, ratio << 8);
    pmu_core_poke(core, TURBO_RATIO_LIMIT, ratio * 0x01010101);
}

#define PAGES_4K PMU_BIT(12)
#define PAGES_2M PMU_BIT(21)
#define PAGES_1G PMU_BIT(30)

/*
 * Sizes are CPUID's, and the latencies of the caches and memory are measurements of a Core
 * i5-5250U. The rest is assumed.
 */
const struct pmu_profile pmu_broadwell = {
    .name = "broadwell",
    .title = "Intel Broadwell-U (Core i7-5500U): fixed counters, LBR, PEBS, IMC",
    .arch = PMU_ARCH_X86_64,
    .traits = PMU_TRAIT_MASKS_LVTPC | PMU_TRAIT_IMC,
    .base_hz = 2400000000,
    .bus_hz = 100000000,
    .pa_bits = 39,
    .geometry =
        {
            .line_bytes = 64,
            .l1i = {32 << 10, 8, 4},
            .l1d = {32 << 10, 8, 4},
            .l2 = {256 << 10, 8, 12},
            .l3 = {4 << 20, 16, 35},
            .l3_inclusive = true,
            .prefetch = true,
            .memory_latency = 190,
            .memory_line_cycles = 10,
            .miss_buffers = 10,
            .page_shift = 12,
            .itlb = {{64, 8, PAGES_4K}, {8, 8, PAGES_2M}},
            .dtlb = {{64, 4, PAGES_4K}, {32, 4, PAGES_2M}, {4, 4, PAGES_1G}},
            .l2_dtlb = {{1536, 6, PAGES_4K | PAGES_2M}, {16, 4, PAGES_1G}},
            .l2_tlb_shared = true,
            .l2_tlb_latency = 7,
            .walk_latency = 8,
            .width = 4,
            .window = 192,
            .mispredict_penalty = 16,
            .direction_bits = 14,
            .target_bits = 11,
            .return_stack = 16,
            .latency = {[PMU_UNIT_ALU] = 1,
                        [PMU_UNIT_MULTIPLY] = 3,
                        [PMU_UNIT_DIVIDE] = 26,
                        [PMU_UNIT_VECTOR] = 1,
                        [PMU_UNIT_FLOAT_ADD] = 3,
                        [PMU_UNIT_FLOAT_MULTIPLY] = 3,
                        [PMU_UNIT_FLOAT_DIVIDE] = 14,
                        [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 5,
                        [PMU_UNIT_LOCKED] = 18,
                        [PMU_UNIT_MICROCODE] = 24,
                        [PMU_UNIT_SYSTEM] = 100},
        },
    .tables =
        (const struct pmu_table *const[]){&pmu_broadwell_counters, &pmu_broadwell_branches,
                                          &pmu_intel_last_branches, &pmu_broadwell_debug_store,
                                          &pmu_broadwell_uncore, &pmu_x86_clocks, &pmu_x86_system,
                                          &system_table, NULL},
    .units =
        (const struct pmu_event_unit *const[]){&pmu_broadwell_core_unit, &pmu_broadwell_cbox_unit,
                                               &pmu_broadwell_arb_unit, &pmu_broadwell_imc_unit,
                                               &pmu_x86_msr_unit, NULL},
    .generics = pmu_broadwell_generics,
    .counters = PMU_BROADWELL_GENERAL + PMU_BROADWELL_FIXED,
    .uncore_counters = PMU_BROADWELL_UNCORE_COUNTERS,
    /* FROM leaves bits 62 and 61 clear: they are for transactions, which this part lacks. */
    .lbr = {PMU_X86_LBR_DEPTH, PMU_MASK(61), PMU_ALL_BITS, 0, false},
    .holds_masked_interrupt = true,
    .firmware_select = PMU_SELECT_CYCLES | PMU_BROADWELL_CYCLES,
    .describe = pmu_broadwell_describe,
    .describe_uncore = pmu_broadwell_describe_uncore,
    .describe_lbr = pmu_broadwell_describe_lbr,
    .reset = reset,
    .requested = pmu_broadwell_requested,
    .frozen_bits = pmu_broadwell_frozen_bits,
    .debug_exception = pmu_broadwell_debug_exception,
    .record = pmu_broadwell_record,
    .trace = pmu_broadwell_trace,
    .rdpmc_address = rdpmc_address,
    .cpuid = cpuid,
    .check = pmu_broadwell_check,
};
