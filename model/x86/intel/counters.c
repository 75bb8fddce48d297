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
enum { LOAD_LATENCY_BIT = 32, RDPMC_FIXED = 1 << 30, RDPMC_METRICS = 1 << 29, MOST_COUNTERS = 8 };
enum { PMI_IN_USE_BIT = 63 };

/* Only a part with adaptive PEBS has the last. */
static const struct pmu_field select_fields[] = {
    PMU_FIELD_EVENT,
    PMU_SELECT_FIELDS_LOW,
    PMU_FIELD_INT,
    PMU_FLAG("any", 21, "count the core's other thread too; there is none"),
    PMU_SELECT_FIELDS_HIGH,
    PMU_FLAG("adaptive", 34, "its PEBS records hold the groups that PEBS_DATA_CFG chooses"),
};

static bool is_misplaced(const struct pmu_intel_part *part, unsigned counter, unsigned event)
{
    /* Linux uses event 0, with a unit mask, for the fixed counters and the metrics. */
    if (event && !(event & UINT8_MAX))
        return true;
    for (size_t i = 0; i < PMU_COUNT(part->constraints) && part->constraints[i].mask; i++)
        if ((event & part->constraints[i].mask) == part->constraints[i].code)
            return event && !(part->constraints[i].counters >> counter & 1);
    return false;
}

/* The value of the second register that an event has, if any. */
static uint64_t find_filter(const struct pmu_core *core, unsigned counter, unsigned event)
{
    const struct pmu_intel_part *part = pmu_intel(core);
    const uint64_t *registers = core->registers;

    for (size_t i = 0; i < PMU_COUNT(part->offcore_events); i++)
        if (event == part->offcore_events[i])
            return registers[PMU_INTEL_STORED_OFFCORE + i];
    for (size_t i = 0; i < PMU_COUNT(part->frontend_events); i++)
        if (event == part->frontend_events[i])
            return registers[PMU_INTEL_STORED_FRONTEND];
    if (event != part->latency_event)
        return 0;

    /* Unless PEBS_ENABLE asks for latencies, the threshold is one that no load exceeds. */
    unsigned bit = counter + (part->pebs_format < PMU_INTEL_ADAPTIVE_FORMAT ? LOAD_LATENCY_BIT : 0);

    return registers[PMU_INTEL_STORED_PEBS_ENABLE] >> bit & 1 ? registers[PMU_INTEL_STORED_LATENCY]
                                                              : UINT16_MAX;
}

static void describe_general(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    pmu_x86_describe(core, counter, setup);

    unsigned event = setup->code & UINT16_MAX;

    setup->address = PMC0 + counter;
    setup->select_address = PERFEVTSEL0 + counter;
    setup->width = pmu_intel(core)->general_bits;
    setup->misplaced = is_misplaced(pmu_intel(core), counter, event);
    setup->precise = core->registers[PMU_INTEL_STORED_PEBS_ENABLE] >> counter & 1;
    setup->filter = event ? find_filter(core, counter, event) : 0;
}

static void describe_fixed(const struct pmu_core *core, unsigned number, struct pmu_setup *setup)
{
    static const uint16_t events[] = {PMU_INTEL_INSTRUCTIONS, PMU_INTEL_CYCLES, PMU_INTEL_REFERENCE,
                                      PMU_INTEL_TOPDOWN_SLOTS};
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
    setup->precise = pmu_intel(core)->pebs_format >= PMU_INTEL_ADAPTIVE_FORMAT &&
                     core->registers[PMU_INTEL_STORED_PEBS_ENABLE] >> setup->status_bit & 1;
    if (number == PMU_INTEL_SLOTS)
        setup->wired = (struct pmu_term){PMU_SIG_CYCLES, core->geometry->width};
}

static void describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    unsigned general = pmu_intel(core)->general_counters, visible = core->profile->counters;

    if (counter < general)
        describe_general(core, counter, setup);
    else
        describe_fixed(core, counter < visible ? counter - general : PMU_INTEL_SLOTS, setup);
    if (counter >= visible)
        pmu_intel_describe_metric(core, counter - visible, setup);
    /* Precise distribution does not work with a threshold, an edge or an inversion. */
    setup->records_at_wrap =
        pmu_intel(core)->pebs_at_wrap >> setup->status_bit & 1 && setup->code <= UINT16_MAX;
    setup->frozen = core->registers[PMU_STORED_STATUS] >> PMU_INTEL_FROZEN_BIT & 1;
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

/* The streamlined freeze leaves the controls alone. Clearing its bits in the status ends it. */
static void freeze_by_status(struct pmu_core *core)
{
    uint64_t debugctl = core->registers[PMU_STORED_DEBUGCTL];

    if (debugctl & PMU_DEBUGCTL_FREEZE_LBR)
        core->registers[PMU_STORED_STATUS] |= PMU_BIT(PMU_INTEL_LBR_FROZEN_BIT);
    if (debugctl & PMU_DEBUGCTL_FREEZE_COUNTERS)
        core->registers[PMU_STORED_STATUS] |= PMU_BIT(PMU_INTEL_FROZEN_BIT);
}

static uint64_t read_in_use(const struct pmu_core *core, unsigned index)
{
    bool interrupts = core->registers[PMU_INTEL_STORED_PEBS_ENABLE];
    uint64_t used = 0;

    (void)index;
    for (unsigned i = 0; i < core->profile->counters; i++) {
        const struct pmu_setup *setup = &core->counters[i].setup;
        bool fixed = setup->status_bit >= FIXED_BIT;

        if (fixed ? setup->user || setup->kernel : setup->code & UINT8_MAX)
            used |= PMU_BIT(setup->status_bit);
        interrupts |= setup->interrupts;
    }
    return used | (uint64_t)interrupts << PMI_IN_USE_BIT;
}

static bool rdpmc_address(uint32_t index, uint32_t *address)
{
    uint32_t number = index & ~(uint32_t)RDPMC_FIXED;

    *address = (index & RDPMC_FIXED ? FIXED_CTR0 : PMC0) + number;
    if (index == RDPMC_METRICS)
        *address = PMU_MSR_PERF_METRICS;
    return number < MOST_COUNTERS || index == RDPMC_METRICS;
}

#define FIXED_FIELDS(n)                                                                    \
    PMU_FIELD("os" #n, 4 * (n), (n) < fixed, "fixed counter " #n " counts in the kernel"), \
        PMU_FIELD("usr" #n, 4 * (n) + 1, (n) < fixed, "it counts in user mode"),           \
        PMU_FIELD("any" #n, 4 * (n) + 2, (n) < pmu_min(fixed, PMU_INTEL_SLOTS),            \
                  "it counts the other thread too; there is none"),                        \
        PMU_FIELD("int" #n, 4 * (n) + 3, (n) < fixed, "it raises a PMI on overflow"),      \
        PMU_FIELD("adaptive" #n, 32 + 4 * (n), (n) < fixed && adaptive,                    \
                  "its PEBS records hold the groups that PEBS_DATA_CFG chooses")

#define STATUS_FIELDS(FIELD)                                                                    \
    FIELD("overflow", 0, general, "bit n: general counter n has wrapped"),                      \
        FIELD("fixed_overflow", FIXED_BIT, fixed, "bit n: fixed counter n has wrapped"),        \
        FIELD("metrics", PMU_INTEL_METRICS_BIT, part->perf_metrics,                             \
              "a count behind PERF_METRICS has wrapped"),                                       \
        FIELD("trace", 55, 1, "the processor trace buffer is full; never set by the model"),    \
        FIELD("lbr_frz", PMU_INTEL_LBR_FROZEN_BIT, streamlined, "the LBR is frozen"),           \
        FIELD("ctr_frz", PMU_INTEL_FROZEN_BIT, streamlined, "all counters are frozen"),         \
        FIELD("asci", 60, streamlined, "an enclave has hidden events; never set by the model"), \
        FIELD("uncore", 61, 1, "an uncore counter has wrapped; never set by the model"),        \
        FIELD("buffer", PMU_INTEL_BUFFER_BIT, 1, "a debug store buffer is at its threshold"),   \
        FIELD("cond_chgd", 63, 1, "the PMU's state has changed; never set by the model")

enum { LBR_FORMAT, PEBS_TRAP, PEBS_REGS, PEBS_FORMAT, SMM_FREEZE, FULL_WIDTH, BASELINE, METRICS };
static const struct pmu_field capability_fields[] = {
    PMU_FIXED("lbr_format", 0, 6, "the layout of an LBR entry"),
    PMU_FIXED("pebs_trap", 6, 1, "a PEBS record shows the state after its instruction"),
    PMU_FIXED("pebs_regs", 7, 1, "a PEBS record holds the general registers"),
    PMU_FIXED("pebs_format", 8, 4, "the layout of a PEBS record"),
    PMU_FIXED("smm_freeze", 12, 1, "counters can stop in system management mode"),
    PMU_FIXED("full_width", 13, 1, "the A_PMC aliases exist"),
    PMU_FIXED("pebs_baseline", 14, 1, "PEBS is adaptive, and works on every counter"),
    PMU_FIXED("perf_metrics", 15, 1, "PERF_METRICS exists"),
};

static uint64_t capabilities(const struct pmu_intel_part *part)
{
    return pmu_field_put(&capability_fields[LBR_FORMAT], part->lbr_format) |
           pmu_field_put(&capability_fields[PEBS_TRAP], part->pebs_counters > 0) |
           pmu_field_put(&capability_fields[PEBS_REGS], part->pebs_counters > 0) |
           pmu_field_put(&capability_fields[PEBS_FORMAT], part->pebs_format) |
           pmu_field_put(&capability_fields[SMM_FREEZE], part->freezes_in_smm) |
           pmu_field_put(&capability_fields[FULL_WIDTH], part->full_width_writes) |
           pmu_field_put(&capability_fields[BASELINE],
                         part->pebs_format >= PMU_INTEL_ADAPTIVE_FORMAT) |
           pmu_field_put(&capability_fields[METRICS], part->perf_metrics);
}

static const struct pmu_field offcore_fields[] = {
    PMU_FIELD("request", 0, 12, "bit 0 reads, 1 ownership, 2 code, 3 write-backs, 4 prefetches"),
    PMU_FLAG("other", 15, "other requests"),
    PMU_FLAG("any_response", 16, "whoever answers"),
    PMU_FIELD("supplier", 17, 14, "otherwise who must answer: bits 4:1 L3, bit 9 local DRAM"),
    PMU_FIELD("snoop", 31, 7, "and after what snoop: bit 1 none needed, bit 5 a modified line"),
};

static const struct pmu_field later_offcore_fields[] = {
    PMU_FIELD("request", 0, 16, "bit 0 reads, 1 ownership, 2 code; the rest depend on the core"),
    PMU_FLAG("any_response", 16, "whoever answers"),
    PMU_FIELD("response", 17, 21, "otherwise who must answer, and after what snoop"),
};

static const struct pmu_field frontend_fields[] = {
    PMU_FIELD("event", 0, 5, "which delay in the front end marks an instruction"),
    PMU_FIELD("bubble_cycles", 8, 12, "the fewest cycles in a row that a bubble must last"),
    PMU_FIELD("bubble_width", 20, 3, "the fewest empty slots that make a cycle a bubble"),
};

static void add_counters(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    uint8_t general = part->general_counters, fixed = part->fixed_counters;
    bool adaptive = part->pebs_format >= PMU_INTEL_ADAPTIVE_FORMAT,
         streamlined = part->version >= 4;
    const struct pmu_field general_fields[] = {PMU_FIELD_COUNT(part->general_bits)};
    const struct pmu_field fixed_fields[] = {PMU_FIELD_COUNT(part->fixed_bits)};
    const struct pmu_field fixed_control_fields[] = {FIXED_FIELDS(0), FIXED_FIELDS(1),
                                                     FIXED_FIELDS(2), FIXED_FIELDS(3)};
    const struct pmu_field status_fields[] = {STATUS_FIELDS(PMU_FIXED)};
    const struct pmu_field status_commands[] = {STATUS_FIELDS(PMU_COMMAND)};
    const struct pmu_field enable_fields[] = {
        PMU_FIELD("enable", 0, general, "bit n: general counter n may run"),
        PMU_FIELD("fixed_enable", FIXED_BIT, fixed, "bit n: fixed counter n may run"),
        PMU_FIELD("metrics", PMU_INTEL_METRICS_BIT, part->perf_metrics,
                  "PERF_METRICS follows fixed counter 3"),
    };
    const struct pmu_field in_use_fields[] = {
        PMU_FIXED("in_use", 0, general, "bit n: select n names an event"),
        PMU_FIXED("fixed_in_use", FIXED_BIT, fixed, "bit n: fixed counter n is set to count"),
        PMU_FIXED("pmi", PMI_IN_USE_BIT, 1, "some counter is set to interrupt, or is precise"),
    };
    const struct pmu_row rows[] = {
        {"PERFEVTSEL#", NULL, PERFEVTSEL0, general, .storage = PMU_STORED_SELECT,
         .role = PMU_ROLE_SELECT, .fields = select_fields,
         .field_count = PMU_COUNT(select_fields) - !adaptive,
         .doc = "Chooses what a general counter counts, and when"},
        {"PMC#", "PERFCTR#", PMC0, general, .flags = PMU_ROW_LENIENT | PMU_ROW_SIGN_EXTENDS,
         .role = PMU_ROLE_COUNTER, PMU_FIELDS(general_fields),
         .doc = "A general counter; a write takes 32 bits and extends their sign"},
        {"A_PMC#", NULL, A_PMC0, general, .absent = !part->full_width_writes,
         .role = PMU_ROLE_COUNTER, PMU_FIELDS(general_fields), .doc = builder->doc},
        {"FIXED_CTR#", "CORE_PERF_FIXED_CTR#", FIXED_CTR0, fixed, .first = general,
         .role = PMU_ROLE_COUNTER, PMU_FIELDS(fixed_fields),
         .doc = fixed > PMU_INTEL_SLOTS
                    ? "A fixed counter: 0 instructions, 1 core cycles, 2 cycles at the base "
                      "frequency, 3 slots"
                    : "A fixed counter: 0 instructions, 1 core cycles, 2 cycles at the base "
                      "frequency"},
        {"FIXED_CTR_CTRL", "CORE_PERF_FIXED_CTR_CTRL", FIXED_CTR_CTRL,
         .storage = PMU_INTEL_STORED_FIXED_CONTROL, PMU_FIELDS(fixed_control_fields),
         .doc = "Says when the fixed counters count"},
        {"PERF_GLOBAL_STATUS", "GLOBAL_STATUS", 0x38e, .storage = PMU_STORED_STATUS,
         .flags = PMU_ROW_READ_ONLY, .role = PMU_ROLE_STATUS, PMU_FIELDS(status_fields),
         .doc = "Overflows"},
        {"PERF_GLOBAL_CTRL", "GLOBAL_CTRL", GLOBAL_CTRL, .storage = PMU_STORED_ENABLE,
         .role = PMU_ROLE_ENABLE, PMU_FIELDS(enable_fields), .reset = PMU_MASK(general),
         .doc = "Starts and stops all counters at once"},
        {streamlined ? "PERF_GLOBAL_STATUS_RESET" : "PERF_GLOBAL_OVF_CTRL", "GLOBAL_OVF_CTRL",
         0x390, .role = PMU_ROLE_STATUS_CLEAR, PMU_FIELDS(status_commands),
         .doc = "A 1 clears that bit of the status"},
        {"PERF_GLOBAL_STATUS_SET", "GLOBAL_STATUS_SET", 0x391, .absent = !streamlined,
         .role = PMU_ROLE_STATUS_SET, .fields = status_commands,
         .field_count = PMU_COUNT(status_commands) - 1,
         .doc = "A 1 sets that bit of the status, and raises no PMI"},
        {"PERF_GLOBAL_INUSE", "GLOBAL_INUSE", 0x392, .absent = !streamlined,
         .flags = PMU_ROW_READ_ONLY, PMU_FIELDS(in_use_fields), .read = read_in_use,
         .live = PMU_ALL_BITS, .doc = "What has been programmed, so that agents can share the PMU"},
        {"PERF_CAPABILITIES", NULL, 0x345, .flags = PMU_ROW_READ_ONLY,
         PMU_FIELDS(capability_fields), .reset = capabilities(part),
         .doc = "The formats and features of this PMU"},
        {"OFFCORE_RSP#", NULL, 0x1a6, 2, .storage = PMU_INTEL_STORED_OFFCORE, .absent = streamlined,
         PMU_FIELDS(offcore_fields),
         .doc = "The requests past L2 that event 0xb7 (register 0) or 0xbb (register 1) counts"},
        {"OFFCORE_RSP#", NULL, 0x1a6, 2, .storage = PMU_INTEL_STORED_OFFCORE,
         .absent = !streamlined, PMU_FIELDS(later_offcore_fields),
         .doc = "The requests past L2 that the first or the second offcore response event counts"},
        {"PEBS_FRONTEND", NULL, 0x3f7, .absent = !part->frontend_events[0],
         .storage = PMU_INTEL_STORED_FRONTEND, PMU_FIELDS(frontend_fields),
         .doc = "The instructions that event 0xc6 counts"},
    };

    snprintf(builder->doc, sizeof builder->doc, "The same counter; a write takes all %u bits",
             part->general_bits);
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_COUNTERS,
                  "events/intel/core.c, kvm/vmx/pmu_intel.c" PMU_X86_PROBE);
}

void pmu_intel_add_counters(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    struct pmu_profile *profile = &builder->profile;
    const char *kind = part->core_type == PMU_INTEL_E_CORE ? "cpu_atom" : "cpu_core";

    add_counters(builder, part);
    PMU_ADD_UNIT(
        builder, part->core_type ? kind : "cpu", part->core_type ? "cpu" : NULL,
        .fields = select_fields, .field_count = PMU_COUNT(select_fields) - 1,
        .filter_names = {"offcore_rsp", "ldlat", part->frontend_events[0] ? "frontend" : NULL});
    profile->counters = part->general_counters + part->fixed_counters;
    profile->firmware_select = PMU_SELECT_CYCLES | PMU_INTEL_CYCLES;
    profile->describe = describe;
    profile->requested = part->version >= 4 ? freeze_by_status : freeze;
    profile->frozen_bits = part->version >= 4 ? NULL : frozen_bits;
    profile->rdpmc_address = rdpmc_address;
}
