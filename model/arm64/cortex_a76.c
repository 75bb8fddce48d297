/* The profile of the Arm Cortex-A76, with its timer and the system registers outside the PMU. */
#include "model/arm64/cortex_a76.h"

enum { TIMER_HZ = 50000000, OP1_EL0 = 3 };

static uint64_t read_timer(const struct pmu_core *core, unsigned index)
{
    (void)index;
    return (unsigned __int128)pmu_core_time(core) * TIMER_HZ / core->profile->base_hz;
}

#define TIMER .flags = PMU_ROW_READ_ONLY, .read = read_timer, .live = PMU_ALL_BITS

static const struct pmu_row clock_rows[] = {
    PMU_CONSTANT("CNTFRQ_EL0", PMU_ARM64_REGISTER(3, 14, 0, 0), TIMER_HZ,
                 "The generic timer's frequency"),
    {"CNTPCT_EL0", NULL, PMU_ARM64_REGISTER(3, 14, 0, 1), TIMER, .doc = "The generic timer"},
    {"CNTVCT_EL0", NULL, PMU_ARM64_REGISTER(3, 14, 0, 2), TIMER,
     .doc = "The generic timer, with no offset"},
};

static const struct pmu_row system_rows[] = {
    PMU_CONSTANT("MIDR_EL1", PMU_ARM64_REGISTER(0, 0, 0, 0), 0x414fd0b1,
                 "The part: a Cortex-A76 r4p1"),
    PMU_CONSTANT("MPIDR_EL1", PMU_ARM64_REGISTER(0, 0, 0, 5), 0x81000000, "The core's place"),
    PMU_CONSTANT("ID_AA64DFR0_EL1", PMU_ARM64_REGISTER(0, 0, 5, 0), 0x10305408,
                 "Debug features: PMUv3 of Armv8.1"),
    PMU_CONSTANT("CurrentEL", PMU_ARM64_REGISTER(0, 4, 2, 2), 1 << 2,
                 "The exception level of whoever can read it"),
    PMU_CONSTANT("CTR_EL0", PMU_ARM64_REGISTER(3, 0, 0, 1), 0x9444c004, "Cache lines are 64 bytes"),
    {"TPIDRRO_EL0", NULL, PMU_ARM64_REGISTER(3, 13, 0, 3), .flags = PMU_ROW_IN_HOST,
     .doc = "Software's own, which EL0 can read"},
    {"TPIDR_EL1", NULL, PMU_ARM64_REGISTER(0, 13, 0, 4), .flags = PMU_ROW_IN_HOST,
     .doc = "Software's own"},
};

static bool user_may(const struct pmu_core *core, const struct pmu_location *location, bool write)
{
    uint32_t address = location->row->address + location->index;

    if (pmu_bits(address, 11, 3) != OP1_EL0)
        return false;
    return location->table->group == PMU_GROUP_COUNTERS
               ? pmu_arm64_user_may_count(core, address, write)
               : !write;
}

#define SYSREG_SOURCE "Linux 6.12, arch/arm64: asm/sysreg.h, tools/sysreg. Values are assumed"
#define PAGES_TO_2M (PMU_BIT(12) | PMU_BIT(14) | PMU_BIT(16) | PMU_BIT(21))
#define PAGES_32M PMU_BIT(25)
#define PAGES_512M PMU_BIT(29)

const struct pmu_profile pmu_cortex_a76 = {
    .name = "cortex-a76",
    .aliases = {"arm64", "aarch64"},
    .title = "Arm Cortex-A76: PMUv3",
    .source =
        "TLBs: Arm's manual for the core. Caches and clock: a Raspberry Pi 5. The rest: assumed",
    .arch = PMU_ARCH_ARM64,
    .base_hz = 2400000000,
    .bus_hz = 1200000000,
    .pa_bits = 40,
    .geometry = {.line_bytes = 64,
                 .l1i = {64 << 10, 4, 4},
                 .l1d = {64 << 10, 4, 4},
                 .l2 = {512 << 10, 8, 11},
                 .l3 = {2 << 20, 16, 35},
                 .l2_inclusive = true,
                 .prefetch = true,
                 .strides_ahead = 4,
                 .memory_latency = 250,
                 .memory_line_cycles = 14,
                 .l3_line_cycles = 2,
                 .miss_buffers = 20,
                 .page_shift = 12,
                 .itlb = {{48, 48, PAGES_TO_2M | PAGES_32M}},
                 .dtlb = {{48, 48, PAGES_TO_2M | PAGES_512M}},
                 .l2_dtlb = {{1280, 5, PAGES_TO_2M | PAGES_32M | PAGES_512M | PMU_BIT(30)}},
                 .l2_tlb_shared = true,
                 .ignores_tags = true,
                 .l2_tlb_latency = 5,
                 .walk_latency = 8,
                 .width = 4,
                 .window = 128,
                 .mispredict_penalty = 11,
                 .forward_latency = 4,
                 .direction_bits = 14,
                 .history_bits = 32,
                 .target_bits = 11,
                 .return_stack = 16,
                 .latency = {[PMU_UNIT_ALU] = 1,
                             [PMU_UNIT_MULTIPLY] = 3,
                             [PMU_UNIT_DIVIDE] = 12,
                             [PMU_UNIT_VECTOR] = 2,
                             [PMU_UNIT_FLOAT_ADD] = 2,
                             [PMU_UNIT_FLOAT_MULTIPLY] = 3,
                             [PMU_UNIT_FLOAT_DIVIDE] = 12,
                             [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 3,
                             [PMU_UNIT_LOCKED] = 10,
                             [PMU_UNIT_MICROCODE] = 12,
                             [PMU_UNIT_SYSTEM] = 50},
                 .port_slots = {[PMU_UNIT_MULTIPLY] = 4,
                                [PMU_UNIT_DIVIDE] = 48,
                                [PMU_UNIT_VECTOR] = 2,
                                [PMU_UNIT_FLOAT_ADD] = 2,
                                [PMU_UNIT_FLOAT_MULTIPLY] = 2,
                                [PMU_UNIT_FLOAT_DIVIDE] = 28,
                                [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 2}},
    .tables = {{PMU_ROWS(pmu_arm64_counter_rows), PMU_GROUP_COUNTERS,
                .source = "Linux 6.12: asm/sysreg.h, linux/perf/arm_pmuv3.h, arm_pmuv3.c"},
               {PMU_ROWS(clock_rows), PMU_GROUP_CLOCKS, .source = SYSREG_SOURCE},
               {PMU_ROWS(system_rows), PMU_GROUP_SYSTEM, .source = SYSREG_SOURCE}},
    .units = {&pmu_cortex_a76_unit},
    .generics = &pmu_cortex_a76_generics,
    .counters = PMU_ARM64_EVENT_COUNTERS + 1,
    .describe = pmu_arm64_describe,
    .wrapped = pmu_arm64_wrapped,
    .user_may = user_may,
    .selected = pmu_arm64_selected,
    .switches = {"PMCNTENSET_EL0", "PMCR_EL0.e", "PMINTENSET_EL1"},
    .check = pmu_arm64_check,
};
