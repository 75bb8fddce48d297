/*
 * Intel's general and fixed counters, with their global control and status. The model numbers the
 * general counters first and the fixed ones after them.
 */
#include <stdio.h>

#include "model/x86/intel/intel.h"

enum { PMC0 = 0xc1, PERFEVTSEL0 = 0x186, FIXED_CTR0 = 0x309, A_PMC0 = 0x4c1 };
enum { FIXED_CTR_CTRL = 0x38d, GLOBAL_CTRL = 0x38f };
enum { FIXED_OS = 1 << 0, FIXED_USR = 1 << 1, FIXED_PMI = 1 << 3, FIXED_CONTROL_BITS = 4 };
enum { FIXED_BIT = 32 }; /* of the first fixed counter, in the global registers */
enum { LOAD_LATENCY_BIT = 32, RDPMC_FIXED = 1 << 30, MOST_COUNTERS = 8 };

static const struct pmu_field select_fields[] = {
    PMU_FIELD_EVENT,        PMU_SELECT_FIELDS_LOW,
    PMU_FIELD_INT,          PMU_FLAG("any", 21, "count the core's other thread too; there is none"),
    PMU_SELECT_FIELDS_HIGH,
};

static bool is_misplaced(const struct pmu_intel_part *part, unsigned counter, unsigned event)
{
    for (size_t i = 0; i < PMU_COUNT(part->constraints) && part->constraints[i].mask; i++)
        if ((event & part->constraints[i].mask) == part->constraints[i].code)
            return !(part->constraints[i].counters >> counter & 1);
    return event == PMU_INTEL_REFERENCE;
}

static void describe_general(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    uint64_t pebs = core->registers[PMU_INTEL_STORED_PEBS_ENABLE] >> counter;

    pmu_x86_describe(core, counter, setup);

    unsigned event = setup->code & UINT16_MAX;

    setup->address = PMC0 + counter;
    setup->select_address = PERFEVTSEL0 + counter;
    setup->width = pmu_intel(core)->general_bits;
    setup->misplaced = is_misplaced(pmu_intel(core), counter, event);
    setup->precise = pebs & 1;
    if (event == PMU_INTEL_OFFCORE0 || event == PMU_INTEL_OFFCORE1)
        setup->filter = core->registers[PMU_INTEL_STORED_OFFCORE + (event == PMU_INTEL_OFFCORE1)];
    /* Unless PEBS_ENABLE asks for latencies, the threshold is one that no load exceeds. */
    if (event == PMU_INTEL_LOAD_LATENCY)
        setup->filter =
            pebs >> LOAD_LATENCY_BIT & 1 ? core->registers[PMU_INTEL_STORED_LATENCY] : UINT16_MAX;
}

static void describe_fixed(const struct pmu_core *core, unsigned number, struct pmu_setup *setup)
{
    static const uint16_t events[] = {PMU_INTEL_INSTRUCTIONS, PMU_INTEL_CYCLES,
                                      PMU_INTEL_REFERENCE};
    uint64_t control =
        core->registers[PMU_INTEL_STORED_FIXED_CONTROL] >> number * FIXED_CONTROL_BITS;

    setup->code = events[number];
    setup->address = FIXED_CTR0 + number;
    setup->select_address = FIXED_CTR_CTRL;
    setup->width = pmu_intel(core)->fixed_bits;
    setup->status_bit = FIXED_BIT + number;
    setup->enabled = control & PMU_MASK(FIXED_CONTROL_BITS);
    setup->allowed = core->registers[PMU_STORED_ENABLE] >> setup->status_bit & 1;
    setup->user = control & FIXED_USR;
    setup->kernel = control & FIXED_OS;
    setup->interrupts = control & FIXED_PMI;
}

static void describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    if (counter < pmu_intel(core)->general_counters)
        describe_general(core, counter, setup);
    else
        describe_fixed(core, counter - pmu_intel(core)->general_counters, setup);
}

static uint64_t frozen_bits(const struct pmu_core *core, uint32_t address)
{
    uint64_t debugctl = core->registers[PMU_STORED_DEBUGCTL];

    if (address == PMU_MSR_DEBUGCTL && debugctl & PMU_DEBUGCTL_FREEZE_LBR)
        return PMU_DEBUGCTL_LBR;
    return address == GLOBAL_CTRL && debugctl & PMU_DEBUGCTL_FREEZE_COUNTERS ? PMU_ALL_BITS : 0;
}

/* Before version 4, a freeze clears the enable bits themselves, and software sets them again. */
static void freeze(struct pmu_core *core)
{
    core->registers[PMU_STORED_ENABLE] &= ~frozen_bits(core, GLOBAL_CTRL);
    core->registers[PMU_STORED_DEBUGCTL] &= ~frozen_bits(core, PMU_MSR_DEBUGCTL);
}

static bool rdpmc_address(uint32_t index, uint32_t *address)
{
    uint32_t number = index & ~(uint32_t)RDPMC_FIXED;

    *address = (index & RDPMC_FIXED ? FIXED_CTR0 : PMC0) + number;
    return number < MOST_COUNTERS;
}

#define FIXED_FIELDS(n)                                                                   \
    PMU_FLAG("os" #n, 4 * (n), "fixed counter " #n " counts in the kernel"),              \
        PMU_FLAG("usr" #n, 4 * (n) + 1, "it counts in user mode"),                        \
        PMU_FLAG("any" #n, 4 * (n) + 2, "it counts the other thread too; there is none"), \
        PMU_FLAG("int" #n, 4 * (n) + 3, "it raises a PMI on overflow")

static const struct pmu_field fixed_control_fields[] = {FIXED_FIELDS(0), FIXED_FIELDS(1),
                                                        FIXED_FIELDS(2)};

#define STATUS_FIELDS(FIELD)                                                                  \
    FIELD("overflow", 0, general, "bit n: general counter n has wrapped"),                    \
        FIELD("fixed_overflow", FIXED_BIT, fixed, "bit n: fixed counter n has wrapped"),      \
        FIELD("trace", 55, 1, "the processor trace buffer is full; never set by the model"),  \
        FIELD("uncore", 61, 1, "an uncore counter has wrapped; never set by the model"),      \
        FIELD("buffer", PMU_INTEL_BUFFER_BIT, 1, "a debug store buffer is at its threshold"), \
        FIELD("cond_chgd", 63, 1, "the PMU's state has changed; never set by the model")

enum { LBR_FORMAT, PEBS_TRAP, PEBS_REGS, PEBS_FORMAT, SMM_FREEZE, FULL_WIDTH };
static const struct pmu_field capability_fields[] = {
    PMU_FIXED("lbr_format", 0, 6, "the layout of an LBR entry"),
    PMU_FIXED("pebs_trap", 6, 1, "a PEBS record shows the state after its instruction"),
    PMU_FIXED("pebs_regs", 7, 1, "a PEBS record holds the general registers"),
    PMU_FIXED("pebs_format", 8, 4, "the layout of a PEBS record"),
    PMU_FIXED("smm_freeze", 12, 1, "counters can stop in system management mode"),
    PMU_FIXED("full_width", 13, 1, "the A_PMC aliases exist"),
};

static uint64_t capabilities(const struct pmu_intel_part *part)
{
    return pmu_field_put(&capability_fields[LBR_FORMAT], part->lbr_format) |
           pmu_field_put(&capability_fields[PEBS_TRAP], part->pebs_counters > 0) |
           pmu_field_put(&capability_fields[PEBS_REGS], part->pebs_counters > 0) |
           pmu_field_put(&capability_fields[PEBS_FORMAT], part->pebs_format) |
           pmu_field_put(&capability_fields[SMM_FREEZE], part->freezes_in_smm) |
           pmu_field_put(&capability_fields[FULL_WIDTH], part->full_width_writes);
}

static const struct pmu_field offcore_fields[] = {
    PMU_FIELD("request", 0, 12, "bit 0 reads, 1 ownership, 2 code, 3 write-backs, 4 prefetches"),
    PMU_FLAG("other", 15, "other requests"),
    PMU_FLAG("any_response", 16, "whoever answers"),
    PMU_FIELD("supplier", 17, 14, "otherwise who must answer: bits 4:1 L3, bit 9 local DRAM"),
    PMU_FIELD("snoop", 31, 7, "and after what snoop: bit 1 none needed, bit 5 a modified line"),
};

void pmu_intel_add_counters(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    struct pmu_profile *profile = &builder->profile;
    uint8_t general = part->general_counters, fixed = part->fixed_counters;
    const struct pmu_field general_fields[] = {PMU_FIELD_COUNT(part->general_bits)};
    const struct pmu_field fixed_fields[] = {PMU_FIELD_COUNT(part->fixed_bits)};
    const struct pmu_field status_fields[] = {STATUS_FIELDS(PMU_FIXED)};
    const struct pmu_field status_commands[] = {STATUS_FIELDS(PMU_COMMAND)};
    const struct pmu_field enable_fields[] = {
        PMU_FIELD("enable", 0, general, "bit n: general counter n may run"),
        PMU_FIELD("fixed_enable", FIXED_BIT, fixed, "bit n: fixed counter n may run"),
    };
    const struct pmu_row rows[] = {
        {"PERFEVTSEL#", NULL, PERFEVTSEL0, general, .storage = PMU_STORED_SELECT,
         .role = PMU_ROLE_SELECT, PMU_FIELDS(select_fields),
         .doc = "Chooses what a general counter counts, and when"},
        {"PMC#", "PERFCTR#", PMC0, general, .flags = PMU_ROW_LENIENT | PMU_ROW_SIGN_EXTENDS,
         .role = PMU_ROLE_COUNTER, PMU_FIELDS(general_fields),
         .doc = "A general counter; a write takes 32 bits and extends their sign"},
        {"A_PMC#", NULL, A_PMC0, general, .absent = !part->full_width_writes,
         .role = PMU_ROLE_COUNTER, PMU_FIELDS(general_fields), .doc = builder->doc},
        {"FIXED_CTR#", "CORE_PERF_FIXED_CTR#", FIXED_CTR0, fixed, .first = general,
         .role = PMU_ROLE_COUNTER, PMU_FIELDS(fixed_fields),
         .doc = "A fixed counter: 0 instructions, 1 core cycles, 2 cycles at the base frequency"},
        {"FIXED_CTR_CTRL", "CORE_PERF_FIXED_CTR_CTRL", FIXED_CTR_CTRL,
         .storage = PMU_INTEL_STORED_FIXED_CONTROL, .fields = fixed_control_fields,
         .field_count = fixed * FIXED_CONTROL_BITS, .doc = "Says when the fixed counters count"},
        {"PERF_GLOBAL_STATUS", "GLOBAL_STATUS", 0x38e, .storage = PMU_STORED_STATUS,
         .flags = PMU_ROW_READ_ONLY, .role = PMU_ROLE_STATUS, PMU_FIELDS(status_fields),
         .doc = "Overflows"},
        {"PERF_GLOBAL_CTRL", "GLOBAL_CTRL", GLOBAL_CTRL, .storage = PMU_STORED_ENABLE,
         .role = PMU_ROLE_ENABLE, PMU_FIELDS(enable_fields), .reset = PMU_MASK(general),
         .doc = "Starts and stops all counters at once"},
        {"PERF_GLOBAL_OVF_CTRL", "GLOBAL_OVF_CTRL", 0x390, .role = PMU_ROLE_STATUS_CLEAR,
         PMU_FIELDS(status_commands), .doc = "A 1 clears that bit of the status"},
        {"PERF_CAPABILITIES", NULL, 0x345, .flags = PMU_ROW_READ_ONLY,
         PMU_FIELDS(capability_fields), .reset = capabilities(part),
         .doc = "The formats and features of this PMU"},
        {"OFFCORE_RSP#", NULL, 0x1a6, 2, .storage = PMU_INTEL_STORED_OFFCORE,
         PMU_FIELDS(offcore_fields),
         .doc = "The requests past L2 that event 0xb7 (register 0) or 0xbb (register 1) counts"},
    };

    snprintf(builder->doc, sizeof builder->doc, "The same counter; a write takes all %u bits",
             part->general_bits);
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_COUNTERS,
                  "events/intel/core.c, kvm/vmx/pmu_intel.c" PMU_X86_PROBE);
    PMU_ADD_UNIT(builder, "cpu", PMU_FIELDS(select_fields),
                 .filter_names = {"offcore_rsp", "ldlat"});
    profile->counters = general + fixed;
    profile->firmware_select = PMU_SELECT_CYCLES | PMU_INTEL_CYCLES;
    profile->describe = describe;
    profile->requested = freeze;
    profile->frozen_bits = frozen_bits;
    profile->rdpmc_address = rdpmc_address;
}
