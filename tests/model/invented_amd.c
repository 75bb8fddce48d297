/* An AMD part that does not exist. The file would work unchanged in model/parts/. */
#include "model/parts/parts.h"
#include "model/x86/amd/amd.h"

static const struct pmu_amd_part data = {
    .x86 = {.brand = "Invented AMD Processor",
            .family = 0x19,
            .model = 0x21,
            .microcode = 0x0a201210,
            .last_leaf = 0xd,
            .last_extended_leaf = 0x80000020,
            .leaf_1_ecx = CPUID_COMMON_1_ECX,
            .leaf_1_edx = CPUID_COMMON_1_EDX,
            .leaf_7_ebx = CPUID_COMMON_7_EBX,
            .extended_1_ecx = CPUID_COMMON_EXTENDED_ECX,
            .extended_1_edx = CPUID_COMMON_EXTENDED_EDX,
            .names = &pmu_zen4_names,
            .signals = pmu_zen_signals},

    .counters = 6,
    .df_counters = 4,
};

const struct pmu_profile pmu_invented_amd = {
    .name = "invented-amd",
    .title = "No PerfMonV2, LBR or IBS",
    .source = "Invented",
    .build = pmu_amd_build,
    .data = &data,
    .base_hz = 2000000000,
    .bus_hz = 100000000,
    .pa_bits = 40,
    .geometry = {.line_bytes = 64,
                 .l1i = {64 << 10, 4, 4},
                 .l1d = {16 << 10, 4, 4},
                 .l2 = {512 << 10, 16, 12},
                 .l3 = {8 << 20, 16, 40},
                 .memory_latency = 200,
                 .memory_line_cycles = 10,
                 .miss_buffers = 8,
                 .page_shift = 12,
                 .itlb = {{32, 32, PMU_PAGES_4K | PMU_PAGES_2M}},
                 .dtlb = {{64, 4, PMU_PAGES_4K}, {16, 16, PMU_PAGES_2M | PMU_PAGES_1G}},
                 .walk_latency = 8,
                 .width = 4,
                 .window = 128,
                 .mispredict_penalty = 14,
                 .direction_bits = 12,
                 .target_bits = 10,
                 .return_stack = 16,
                 .latency = {[PMU_UNIT_ALU] = 1, [PMU_UNIT_MULTIPLY] = 3, [PMU_UNIT_SYSTEM] = 100}},
};
