/* The profile. CPUID is that of an EPYC 4124P, less what pmuemu does not run or model. */
#include "model/x86/zen4.h"

#include "model/x86/features.h"

enum {
    SIGNATURE = 0x00a60f12,
    FEATURES_7_EBX = CPUID_COMMON_7_EBX | CPUID_CLFLUSHOPT | CPUID_CLWB | CPUID_SHA,
    FEATURES_7_ECX = CPUID_VAES | CPUID_VPCLMULQDQ | CPUID_RDPID,
    EXTENDED_ECX = CPUID_COMMON_EXTENDED_ECX | CPUID_CMP_LEGACY | CPUID_EXTENDED_APIC |
                   CPUID_LOCK_MOV_CR8 | CPUID_SSE4A | CPUID_IBS | CPUID_TOPOLOGY_EXTENSIONS |
                   CPUID_CORE_COUNTERS | CPUID_DF_COUNTERS | CPUID_L3_COUNTERS,
    /* AMD gives the first leaf's older bits over again. */
    REPEATED_EDX = CPUID_COMMON_1_EDX & ~(CPUID_SYSENTER | CPUID_CLFLUSH | CPUID_SSE | CPUID_SSE2),
    EXTENDED_EDX = CPUID_COMMON_EXTENDED_EDX | REPEATED_EDX | CPUID_MMX_EXTENSIONS,
    FEATURES_8_EBX = CPUID_IRPERF | CPUID_SAVES_ERROR_POINTERS | CPUID_IBPB | CPUID_IBRS |
                     CPUID_STIBP | CPUID_SSBD,
    /*
     * LFENCE serialises, and a null selector clears the base. The rest say that return and
     * scheduler speculation leak nothing, which is true here and keeps thunks out of the LBR.
     */
    FEATURES_21_EAX = 0x20000044,
    FEATURES_21_ECX = 0x00000006,
    IBS_CAPABILITIES = 0xbff,
    PERFMON_V2_AND_LBR = 3,
    LBR_FREEZE = 1 << 2,
    PERFMON_SIZES = PMU_ZEN4_COUNTERS | PMU_X86_LBR_DEPTH << 4 | PMU_ZEN4_DF_COUNTERS << 10 |
                    PMU_ZEN4_UMC_COUNTERS << 16,
};

static const struct pmu_cpuid_leaf leaves[] = {
    {0, {0x10, 0, 0, 0}},
    {1, {SIGNATURE, 0, CPUID_COMMON_1_ECX, CPUID_COMMON_1_EDX}},
    {6, {CPUID_ALWAYS_RUNNING_TIMER, 0, CPUID_APERF_MPERF, 0}},
    {7, {0, FEATURES_7_EBX, FEATURES_7_ECX, 0}},
    {0x80000001, {SIGNATURE, 0, EXTENDED_ECX, EXTENDED_EDX}},
    {0x80000005, {0xff48ff40, 0xff48ff40, 0x20080140, 0x20080140}},
    {0x80000006, {0x5c002200, 0x6c004200, 0x04006140, 0x00809140}},
    {0x80000007, {0, 0, 0, CPUID_INVARIANT_TSC}},
    {0x80000008, {0, FEATURES_8_EBX, 0, 0}},
    {0x80000019, {0xf048f040, 0xf0400000, 0, 0}},
    {0x8000001b, {IBS_CAPABILITIES, 0, 0, 0}},
    {0x80000021, {FEATURES_21_EAX, 0, FEATURES_21_ECX, 0}},
    {0x80000022, {PERFMON_V2_AND_LBR, PERFMON_SIZES, PMU_MASK(PMU_ZEN4_UMCS), 0}},
};

static const struct pmu_cpuid part = {
    .vendor = "AuthenticAMD",
    .brand = "AMD EPYC 4124P 4-Core Processor",
    .cache_leaf = 0x8000001d,
    .xsave_forms = CPUID_XSAVEOPT | CPUID_XSAVEC | CPUID_XGETBV1,
    .leaves = leaves,
    .leaf_count = PMU_COUNT(leaves),
};

static void cpuid(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    pmu_x86_cpuid(core, &part, leaf == 0x80000000 ? 0 : leaf, subleaf, out);
    if (leaf == 0x80000000)
        out[PMU_EAX] = 0x80000028;
    else if (leaf == 0x80000008)
        out[PMU_ECX] = pmu_x86_core_bits(core) << 12 | (core->package->core_count - 1);
    else if (leaf == 0x8000001e)
        out[PMU_EAX] = out[PMU_EBX] = core->index;
    else if (leaf == 0x80000022 && !pmu_core_injects(core, PMU_INJECT_NO_LBR_FREEZE))
        out[PMU_EAX] |= LBR_FREEZE;
}

static bool rdpmc_address(uint32_t index, uint32_t *address)
{
    static const struct {
        uint32_t count, first;
    } runs[] = {{6, 0xc0010201}, {4, 0xc0010241}, {6, 0xc0010231}, {12, 0xc0010249}};

    for (size_t i = 0; i < PMU_COUNT(runs); index -= runs[i++].count) {
        if (index < runs[i].count) {
            *address = runs[i].first + 2 * index;
            return true;
        }
    }
    return false;
}

static const struct pmu_row clock_rows[] = {
    {"MPERF_RO", NULL, 0xc00000e7, .first = 1, .read = pmu_x86_read_perf,
     .write = pmu_x86_ignore_write, .live = PMU_ALL_BITS, .doc = "MPERF, with writes dropped"},
    {"APERF_RO", NULL, 0xc00000e8, .read = pmu_x86_read_perf, .write = pmu_x86_ignore_write,
     .live = PMU_ALL_BITS, .doc = "APERF, with writes dropped"},
    {"IRPERF", "F17H_IRPERF", 0xc00000e9, .role = PMU_ROLE_COUNTER,
     .first = PMU_ZEN4_IRPERF_COUNTER, PMU_FIELDS(pmu_x86_count_field),
     .doc = "Retired instructions, while HWCR.irperf_en is set"},
};

static const struct pmu_table clocks = {PMU_ROWS(clock_rows), .group = PMU_GROUP_CLOCKS};

static const struct pmu_field prediction_fields[] = {
    PMU_COMMAND("ibpb", 0, 1, "forget all predictions"),
};

static void write_prediction_command(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    if (value)
        pmu_pipeline_flush(core->pipeline, PMU_FLUSH_PREDICTOR, 0);
}

static const struct pmu_field hwcr_fields[] = {
    PMU_FIELD("low", 0, 30, "stored, with no effect"),
    PMU_FLAG("irperf_en", 30, "IRPERF counts"),
    PMU_FIELD("high", 31, 33, "stored, with no effect"),
};

static const struct pmu_field load_store_fields[] = {
    PMU_FIELD("low", 0, 54, "stored, with no effect"),
    PMU_FLAG("no_spec_lock_map", 54, "do not speculate on locks, which makes counts too high"),
    PMU_FIELD("high", 55, 9, "stored, with no effect"),
};

#define STORED(name, address, value, what)                                               \
    {                                                                                    \
        name, NULL, address, .reset = (value), .doc = what ", stored but with no effect" \
    }

static const struct pmu_row system_rows[] = {
    STORED("SPEC_CTRL", 0x48, 0, "Limits on speculation"),
    {"PRED_CMD", NULL, 0x49, .flags = PMU_ROW_WRITE_ONLY, PMU_FIELDS(prediction_fields),
     .faulting = ~UINT64_C(1), .write = write_prediction_command,
     .doc = "Clears the branch predictor"},
    {"PATCH_LEVEL", NULL, 0x8b, .reset = 0x0a60120c, .write = pmu_x86_ignore_write,
     .doc = "The microcode's revision"},
    STORED("SYSCFG", 0xc0010010, 0, "System configuration"),
    {"HWCR", NULL, 0xc0010015, .storage = PMU_ZEN4_STORED_HWCR, PMU_FIELDS(hwcr_fields),
     .reset = 0x189006011, .doc = "Hardware configuration"},
    STORED("TOP_MEM", 0xc001001a, 0, "The end of RAM below 4G"),
    STORED("TOP_MEM2", 0xc001001d, 0, "The end of RAM above 4G"),
    STORED("NB_CFG", 0xc001001f, 0, "North bridge configuration"),
    STORED("MMIO_CONF_BASE", 0xc0010058, 0, "The place of memory-mapped PCI configuration"),
    {"LS_CFG", NULL, 0xc0011020, .storage = PMU_ZEN4_STORED_LS_CFG, PMU_FIELDS(load_store_fields),
     .doc = "Load and store configuration"},
    STORED("DE_CFG", 0xc0011029, 0x2, "Decoder configuration"),
    STORED("BP_CFG", 0xc001102e, 0, "Branch predictor configuration"),
};

static const struct pmu_table system_table = {PMU_ROWS(system_rows), .group = PMU_GROUP_SYSTEM};

#define PAGES_4K_2M (PMU_BIT(12) | PMU_BIT(21))
#define PAGES_1G PMU_BIT(30)

/*
 * Sizes are CPUID's, and the latencies of the caches and memory are measurements of a Ryzen 9
 * 7950X. The rest is assumed.
 */
const struct pmu_profile pmu_zen4 = {
    .name = "zen4",
    .title = "AMD Zen 4 (EPYC 4124P): PerfMonV2, LbrExtV2, IBS",
    .arch = PMU_ARCH_X86_64,
    .traits = PMU_TRAIT_EXTENDED_APIC,
    .base_hz = 3800000000,
    .bus_hz = 100000000,
    .pa_bits = 48,
    .geometry =
        {
            .line_bytes = 64,
            .l1i = {32 << 10, 8, 4},
            .l1d = {32 << 10, 8, 4},
            .l2 = {1 << 20, 8, 14},
            .l3 = {16 << 20, 16, 50},
            .l2_inclusive = true,
            .prefetch = true,
            .memory_latency = 360,
            .memory_line_cycles = 8,
            .miss_buffers = 24,
            .page_shift = 12,
            .itlb = {{64, 64, PAGES_4K_2M | PAGES_1G}},
            .dtlb = {{72, 72, PAGES_4K_2M | PAGES_1G}},
            .l2_itlb = {{512, 4, PAGES_4K_2M}},
            .l2_dtlb = {{3072, 8, PAGES_4K_2M}, {64, 64, PAGES_1G}},
            .l2_tlb_latency = 7,
            .walk_latency = 8,
            .width = 6,
            .window = 320,
            .mispredict_penalty = 13,
            .direction_bits = 15,
            .target_bits = 12,
            .return_stack = 32,
            .latency = {[PMU_UNIT_ALU] = 1,
                        [PMU_UNIT_MULTIPLY] = 3,
                        [PMU_UNIT_DIVIDE] = 14,
                        [PMU_UNIT_VECTOR] = 1,
                        [PMU_UNIT_FLOAT_ADD] = 3,
                        [PMU_UNIT_FLOAT_MULTIPLY] = 3,
                        [PMU_UNIT_FLOAT_DIVIDE] = 13,
                        [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 4,
                        [PMU_UNIT_LOCKED] = 8,
                        [PMU_UNIT_MICROCODE] = 30,
                        [PMU_UNIT_SYSTEM] = 100},
        },
    .tables = (const struct pmu_table *const[]){&pmu_zen4_counters, &pmu_zen4_branches,
                                                &pmu_amd_last_branches, &pmu_zen4_ibs,
                                                &pmu_zen4_uncore, &pmu_x86_clocks, &clocks,
                                                &pmu_x86_system, &system_table, NULL},
    .units = (const struct pmu_event_unit *const[]){&pmu_zen4_core_unit, &pmu_zen4_l3_unit,
                                                    &pmu_zen4_df_unit, &pmu_zen4_umc_unit,
                                                    &pmu_x86_msr_unit, NULL},
    .generics = pmu_zen4_generics,
    .counters = PMU_ZEN4_COUNTERS,
    .hidden_counters = 2,
    .uncore_counters = PMU_ZEN4_L3_COUNTERS + PMU_ZEN4_DF_COUNTERS + PMU_ZEN4_UMC_COUNTERS,
    /* TO has bit 63 for "valid" and leaves 62 and 61 clear: not speculative, and no erratum. */
    .lbr = {PMU_X86_LBR_DEPTH, PMU_MASK(63), PMU_MASK(61), PMU_BIT(63), true},
    .injections = PMU_INJECT_NO_LBR_FREEZE | PMU_INJECT_LOCK_OVERCOUNT,
    .firmware_select = PMU_SELECT_CYCLES | PMU_ZEN4_CYCLES,
    .describe = pmu_zen4_describe,
    .describe_uncore = pmu_zen4_describe_uncore,
    .describe_lbr = pmu_zen4_describe_lbr,
    .wrapped = pmu_zen4_wrapped,
    .requested = pmu_zen4_requested,
    .rdpmc_address = rdpmc_address,
    .cpuid = cpuid,
    .check = pmu_zen4_check,
};
