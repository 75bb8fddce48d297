/*
 * Intel Alder Lake-S, a hybrid part: Golden Cove P-cores and Gracemont E-cores. Each kind of core
 * has a profile. CPUID is that of a Core i5-12600K, less what pmuemu does not run or model.
 */
#include "model/parts/parts.h"
#include "model/x86/intel/intel.h"

/* Software must see one instruction set on both kinds. */
#define BOTH_CPUID                                                                         \
    .family = 6, .microcode = 0x3e, .last_leaf = 0x20, .last_extended_leaf = 0x80000008,   \
    .leaf_1_ecx = CPUID_COMMON_1_ECX | CPUID_TSC_DEADLINE,                                 \
    .leaf_1_edx = CPUID_COMMON_1_EDX | CPUID_SELF_SNOOP,                                   \
    .leaf_7_ebx =                                                                          \
        CPUID_COMMON_7_EBX | CPUID_TSC_ADJUST | CPUID_CLFLUSHOPT | CPUID_CLWB | CPUID_SHA, \
    .leaf_7_ecx = CPUID_VAES | CPUID_VPCLMULQDQ | CPUID_RDPID,                             \
    .leaf_7_edx = CPUID_SPECULATION_CONTROLS,                                              \
    .xsave_forms = CPUID_XSAVEOPT | CPUID_XSAVEC | CPUID_XGETBV1 | CPUID_XSAVES,           \
    .extended_1_ecx = CPUID_COMMON_EXTENDED_ECX, .extended_1_edx = CPUID_COMMON_EXTENDED_EDX

#define BOTH_DATA                                                                               \
    .platform_id = 1, .lowest_ratio = 8, .limit_reasons = 0x64f, .states_immunities = true,     \
    .version = 5, .general_bits = 48, .fixed_bits = 48, .full_width_writes = true,              \
    .freezes_in_smm = true, .uncore = PMU_INTEL_UNCORE_ALDER_LAKE, .l3_slices = 8, .imc = true, \
    .lbr_depth = 32, .lbr_format = PMU_INTEL_ARCH_LBR_FORMAT,                                   \
    .pebs_format = PMU_INTEL_ADAPTIVE_FORMAT, .splits_latency = true, .bts = true, .tdp = 125,  \
    .platform_energy = true, .core_states = PMU_C(1) | PMU_C(6) | PMU_C(7),                     \
    .package_states =                                                                           \
        PMU_C(0) | PMU_C(2) | PMU_C(3) | PMU_C(6) | PMU_C(7) | PMU_C(8) | PMU_C(9) | PMU_C(10)

#define BOTH_PROFILE                                                                               \
    .source = "CPUID and sizes: InstLatx64's dump of a Core i7-12800HX, with the L3 and clock of " \
              "a Core i5-12600K. Widths and windows: Intel's optimization manual. Constraints: "   \
              "Linux 6.12, arch/x86/events/intel/core.c. The rest: assumed",                       \
    .build = pmu_intel_build, .base_hz = 3700000000, .bus_hz = 100000000, .pa_bits = 39

static const struct pmu_intel_part golden_cove = {
    .x86 = {BOTH_CPUID, .brand = "12th Gen Intel(R) Core(TM) i5-12600K", .model = 0x97,
            .stepping = 2, .names = &pmu_golden_cove_names, .signals = pmu_golden_cove_signals},
    BOTH_DATA,
    .descriptors = {CPUID_CACHES_IN_LEAF_4, CPUID_TLBS_IN_LEAF_18, 0, CPUID_PREFETCH_64},
    .core_type = PMU_INTEL_P_CORE,

    .general_counters = 8,
    .fixed_counters = 4,
    .perf_metrics = true,
    /* Of the events below 0x90, only two are wired to the upper four counters. */
    .constraints = {{0x2e, 0xff, 0xff},
                    {0x3c, 0xff, 0xff},
                    {0x00, 0x80, 0x0f},
                    {0x80, 0xf0, 0x0f},
                    {0xd0, 0xf0, 0x0f},
                    {0x01a3, 0xffff, 0x0f},
                    {0x02a3, 0xffff, 0x0f},
                    {0x08a3, 0xffff, 0x0f},
                    {0x04a4, 0xffff, 0x01},
                    {0x08a4, 0xffff, 0x01},
                    {0x02cd, 0xffff, 0x01},
                    {0xce, 0xff, 0x01}},
    .offcore_events = {0x012a, 0x012b},
    .latency_event = PMU_INTEL_LOAD_LATENCY,
    .frontend_events = {0x01c6, 0x40ad, 0x04c2},

    .pebs_counters = 8,
    .pebs_at_wrap = 1,
    .store_latency_event = 0x02cd,
    .auxiliary_event = 0x8203,
    .data_sources = {{0x1, 0x3, 0x4, 0x7, 0xa}, .tlb_miss = 1 << 4, .locked = 1 << 5},
};

/* Beside P-cores, E-cores give their brand and model. Alone they are an Alder Lake-N. */
static const struct pmu_intel_part gracemont = {
    .x86 = {BOTH_CPUID, .brand = "Intel(R) Core(TM) i3-N305", .model = 0xbe,
            .names = &pmu_gracemont_names, .signals = pmu_gracemont_signals},
    BOTH_DATA,
    .descriptors = {CPUID_CACHES_IN_LEAF_4, CPUID_TLBS_IN_LEAF_18},
    .core_type = PMU_INTEL_E_CORE,

    .general_counters = 6,
    .fixed_counters = 3,
    .offcore_events = {0x01b7, 0x02b7},
    .latency_event = 0x05d0,

    .pebs_counters = 6,
    .pebs_at_wrap = PMU_BIT(32) | 1,
    .store_latency_event = 0x06d0,
    .data_sources = {{0x1, 0x3, 0x4, 0x6, 0xa}, .tlb_miss = 1 << 5, .locked = 1 << 4},
};

const struct pmu_profile pmu_alderlake = {
    .name = "alderlake",
    .title = "Intel Alder Lake (Core i5-12600K): P- and E-cores, top-down metrics",
    BOTH_PROFILE,
    .data = &golden_cove,
    .e_core = &pmu_alderlake_e,
    .geometry = {.line_bytes = 64,
                 .l1i = {32 << 10, 8, 5},
                 .l1d = {48 << 10, 12, 5},
                 .l2 = {1280 << 10, 10, 15},
                 .l3 = {20 << 20, 10, 60},
                 .prefetch = true,
                 .strides_ahead = 8,
                 .memory_latency = 290,
                 .memory_line_cycles = 8,
                 .l3_line_cycles = 4,
                 .miss_buffers = 16,
                 .page_shift = 12,
                 .itlb = {{256, 8, PMU_PAGES_4K}, {32, 8, PMU_PAGES_2M}},
                 .dtlb = {{96, 6, PMU_PAGES_4K}, {32, 4, PMU_PAGES_2M}, {8, 8, PMU_PAGES_1G}},
                 .l2_dtlb = {{2048, 16, PMU_PAGES_4K | PMU_PAGES_2M | PMU_PAGES_1G}},
                 .l2_tlb_shared = true,
                 .l2_tlb_latency = 7,
                 .walk_latency = 8,
                 .width = 6,
                 .window = 512,
                 .mispredict_penalty = 17,
                 .fetches_ahead = true,
                 .forward_latency = 5,
                 .renames_memory = true,
                 .direction_bits = 15,
                 .history_bits = 64,
                 .target_bits = 12,
                 .return_stack = 32,
                 .latency = {[PMU_UNIT_ALU] = 1,
                             [PMU_UNIT_MULTIPLY] = 3,
                             [PMU_UNIT_DIVIDE] = 14,
                             [PMU_UNIT_VECTOR] = 1,
                             [PMU_UNIT_FLOAT_ADD] = 2,
                             [PMU_UNIT_FLOAT_MULTIPLY] = 4,
                             [PMU_UNIT_FLOAT_DIVIDE] = 14,
                             [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 4,
                             [PMU_UNIT_FLOAT_ROOT] = 18,
                             [PMU_UNIT_TRANSFER] = 3,
                             [PMU_UNIT_LOCKED] = 14,
                             [PMU_UNIT_MICROCODE] = 28,
                             [PMU_UNIT_SYSTEM] = 100},
                 .port_slots = {[PMU_UNIT_MULTIPLY] = 6,
                                [PMU_UNIT_DIVIDE] = 42,
                                [PMU_UNIT_VECTOR] = 2,
                                [PMU_UNIT_FLOAT_ADD] = 3,
                                [PMU_UNIT_FLOAT_MULTIPLY] = 3,
                                [PMU_UNIT_FLOAT_DIVIDE] = 24,
                                [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 3,
                                [PMU_UNIT_FLOAT_ROOT] = 36}},
};

/* Four real E-cores share an L2. Here each has one of that size. */
const struct pmu_profile pmu_alderlake_e = {
    .name = "alderlake-e",
    .aliases = {"gracemont"},
    .title = "The E-cores of alderlake by themselves, as in an Alder Lake-N",
    BOTH_PROFILE,
    .data = &gracemont,
    .geometry = {.line_bytes = 64,
                 .l1i = {64 << 10, 8, 3},
                 .l1d = {32 << 10, 8, 3},
                 .l2 = {2 << 20, 16, 20},
                 .l3 = {20 << 20, 10, 70},
                 .prefetch = true,
                 .strides_ahead = 4,
                 .memory_latency = 320,
                 .memory_line_cycles = 14,
                 .l3_line_cycles = 6,
                 .miss_buffers = 8,
                 .page_shift = 12,
                 .itlb = {{64, 64, PMU_PAGES_4K}},
                 .dtlb = {{48, 48, PMU_PAGES_4K}},
                 .l2_dtlb = {{2048, 4, PMU_PAGES_4K | PMU_PAGES_2M}, {8, 8, PMU_PAGES_1G}},
                 .l2_tlb_shared = true,
                 .l2_tlb_latency = 9,
                 .walk_latency = 8,
                 .width = 5,
                 .window = 256,
                 .mispredict_penalty = 13,
                 .fetches_ahead = true,
                 .forward_latency = 4,
                 .renames_memory = true,
                 .direction_bits = 14,
                 .history_bits = 64,
                 .target_bits = 11,
                 .return_stack = 32,
                 .latency = {[PMU_UNIT_ALU] = 1,
                             [PMU_UNIT_MULTIPLY] = 4,
                             [PMU_UNIT_DIVIDE] = 18,
                             [PMU_UNIT_VECTOR] = 1,
                             [PMU_UNIT_FLOAT_ADD] = 3,
                             [PMU_UNIT_FLOAT_MULTIPLY] = 4,
                             [PMU_UNIT_FLOAT_DIVIDE] = 16,
                             [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 6,
                             [PMU_UNIT_FLOAT_ROOT] = 19,
                             [PMU_UNIT_TRANSFER] = 4,
                             [PMU_UNIT_LOCKED] = 13,
                             [PMU_UNIT_MICROCODE] = 24,
                             [PMU_UNIT_SYSTEM] = 100},
                 .port_slots = {[PMU_UNIT_MULTIPLY] = 3,
                                [PMU_UNIT_DIVIDE] = 40,
                                [PMU_UNIT_VECTOR] = 2,
                                [PMU_UNIT_FLOAT_ADD] = 3,
                                [PMU_UNIT_FLOAT_MULTIPLY] = 3,
                                [PMU_UNIT_FLOAT_DIVIDE] = 40,
                                [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 3,
                                [PMU_UNIT_FLOAT_ROOT] = 60}},
};
