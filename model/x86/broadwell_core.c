/* Broadwell's core counters and LBR. A write that sets a reserved bit faults. */
#include "model/x86/broadwell.h"

enum { PERFEVTSEL0 = 0x186, FIXED_CTR_CTRL = 0x38d, GLOBAL_CTRL = 0x38f, A_PMC0 = 0x4c1 };
enum { FIXED_OS = 1 << 0, FIXED_USR = 1 << 1, FIXED_PMI = 1 << 3, FIXED_CONTROL_BITS = 4 };
enum { PENDING_COUNTER = 2, LOAD_LATENCY_BIT = 32 };

const struct pmu_field pmu_broadwell_select_fields[] = {
    PMU_FIELD("event", 0, 8, "what to count"),
    PMU_SELECT_FIELDS_LOW,
    PMU_FIELD_INT,
    PMU_FLAG("any", 21, "count the core's other thread too; there is none"),
    PMU_SELECT_FIELDS_HIGH,
};

/* Only one counter is wired to the L1D's outstanding misses. */
static bool is_misplaced(unsigned counter, unsigned event)
{
    bool counts_pending = (event & 0x1ff) == 0x148 || (event & 0x8ff) == 0x8a3;

    return event == PMU_BROADWELL_REFERENCE || (counts_pending && counter != PENDING_COUNTER);
}

static void describe_general(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    uint64_t pebs = core->registers[PMU_BROADWELL_STORED_PEBS_ENABLE] >> counter;

    pmu_x86_describe(core, counter, setup);

    unsigned event = setup->code & UINT16_MAX;

    setup->address = PMU_MSR_PMC0 + counter;
    setup->select_address = PERFEVTSEL0 + counter;
    setup->misplaced = is_misplaced(counter, event);
    setup->precise = pebs & 1;
    if (event == PMU_BROADWELL_OFFCORE0 || event == PMU_BROADWELL_OFFCORE1)
        setup->filter =
            core->registers[PMU_BROADWELL_STORED_OFFCORE + (event == PMU_BROADWELL_OFFCORE1)];
    /* Latencies are measured only on request; no load is slower than the largest threshold. */
    if (event == PMU_BROADWELL_LOAD_LATENCY)
        setup->filter = pebs >> LOAD_LATENCY_BIT & 1 ? core->registers[PMU_BROADWELL_STORED_LATENCY]
                                                     : UINT16_MAX;
}

static void describe_fixed(const struct pmu_core *core, unsigned number, struct pmu_setup *setup)
{
    static const uint16_t events[PMU_BROADWELL_FIXED] = {
        PMU_BROADWELL_INSTRUCTIONS, PMU_BROADWELL_CYCLES, PMU_BROADWELL_REFERENCE};
    uint64_t control =
        core->registers[PMU_BROADWELL_STORED_FIXED_CONTROL] >> number * FIXED_CONTROL_BITS;

    setup->code = events[number];
    setup->address = PMU_MSR_FIXED_CTR0 + number;
    setup->select_address = FIXED_CTR_CTRL;
    setup->width = PMU_X86_COUNTER_BITS;
    setup->status_bit = PMU_BROADWELL_FIXED_BIT + number;
    setup->enabled = control & PMU_MASK(FIXED_CONTROL_BITS);
    setup->allowed = core->registers[PMU_STORED_ENABLE] >> setup->status_bit & 1;
    setup->user = control & FIXED_USR;
    setup->kernel = control & FIXED_OS;
    setup->interrupts = control & FIXED_PMI;
}

void pmu_broadwell_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    if (counter < PMU_BROADWELL_GENERAL)
        describe_general(core, counter, setup);
    else
        describe_fixed(core, counter - PMU_BROADWELL_GENERAL, setup);
}

uint64_t pmu_broadwell_frozen_bits(const struct pmu_core *core, uint32_t address)
{
    uint64_t debugctl = core->registers[PMU_STORED_DEBUGCTL];

    if (address == PMU_MSR_DEBUGCTL && debugctl & PMU_DEBUGCTL_FREEZE_LBR)
        return PMU_DEBUGCTL_LBR;
    return address == GLOBAL_CTRL && debugctl & PMU_DEBUGCTL_FREEZE_COUNTERS ? PMU_ALL_BITS : 0;
}

/* Before version 4, a freeze clears the enable bits themselves, and software sets them again. */
void pmu_broadwell_requested(struct pmu_core *core)
{
    core->registers[PMU_STORED_ENABLE] &= ~pmu_broadwell_frozen_bits(core, GLOBAL_CTRL);
    core->registers[PMU_STORED_DEBUGCTL] &= ~pmu_broadwell_frozen_bits(core, PMU_MSR_DEBUGCTL);
}

/* So a debugger finds the branches that led to its breakpoint, and none of its own. */
void pmu_broadwell_debug_exception(struct pmu_core *core)
{
    core->registers[PMU_STORED_DEBUGCTL] &= ~(uint64_t)(PMU_DEBUGCTL_LBR | PMU_DEBUGCTL_BTF);
}

#define FIXED_FIELDS(n)                                                                   \
    PMU_FLAG("os" #n, 4 * (n), "fixed counter " #n " counts in the kernel"),              \
        PMU_FLAG("usr" #n, 4 * (n) + 1, "it counts in user mode"),                        \
        PMU_FLAG("any" #n, 4 * (n) + 2, "it counts the other thread too; there is none"), \
        PMU_FLAG("int" #n, 4 * (n) + 3, "it raises a PMI on overflow")

static const struct pmu_field fixed_control_fields[] = {FIXED_FIELDS(0), FIXED_FIELDS(1),
                                                        FIXED_FIELDS(2)};

#define STATUS_FIELDS(FIELD)                                                                      \
    FIELD("overflow", 0, PMU_BROADWELL_GENERAL, "bit n: general counter n has wrapped"),          \
        FIELD("fixed_overflow", PMU_BROADWELL_FIXED_BIT, PMU_BROADWELL_FIXED,                     \
              "bit n: fixed counter n has wrapped"),                                              \
        FIELD("trace", 55, 1, "the processor trace buffer is full; never set by the model"),      \
        FIELD("uncore", 61, 1, "an uncore counter has wrapped; never set by the model"),          \
        FIELD("buffer", PMU_BROADWELL_BUFFER_BIT, 1, "a debug store buffer is at its threshold"), \
        FIELD("cond_chgd", 63, 1, "the PMU's state has changed; never set by the model")

static const struct pmu_field status_fields[] = {STATUS_FIELDS(PMU_FIXED)};
static const struct pmu_field status_commands[] = {STATUS_FIELDS(PMU_COMMAND)};

static const struct pmu_field enable_fields[] = {
    PMU_FIELD("enable", 0, PMU_BROADWELL_GENERAL, "bit n: general counter n may run"),
    PMU_FIELD("fixed_enable", PMU_BROADWELL_FIXED_BIT, PMU_BROADWELL_FIXED,
              "bit n: fixed counter n may run"),
};

static const struct pmu_field capability_fields[] = {
    PMU_FIXED("lbr_format", 0, 6, "the layout of an LBR entry"),
    PMU_FIXED("pebs_trap", 6, 1, "a PEBS record shows the state after its instruction"),
    PMU_FIXED("pebs_regs", 7, 1, "a PEBS record holds the general registers"),
    PMU_FIXED("pebs_format", 8, 4, "the layout of a PEBS record"),
    PMU_FIXED("smm_freeze", 12, 1, "counters can stop in system management mode"),
    PMU_FIXED("full_width", 13, 1, "the A_PMC aliases exist"),
};

static const struct pmu_field offcore_fields[] = {
    PMU_FIELD("request", 0, 12, "bit 0 reads, 1 ownership, 2 code, 3 write-backs, 4 prefetches"),
    PMU_FLAG("other", 15, "other requests"),
    PMU_FLAG("any_response", 16, "whoever answers"),
    PMU_FIELD("supplier", 17, 14, "otherwise who must answer: bits 4:1 L3, bit 9 local DRAM"),
    PMU_FIELD("snoop", 31, 7, "and after what snoop: bit 1 none needed, bit 5 a modified line"),
};

#define COUNTER .role = PMU_ROLE_COUNTER, PMU_FIELDS(pmu_x86_count_field)

static const struct pmu_row counter_rows[] = {
    {"PERFEVTSEL#", NULL, PERFEVTSEL0, PMU_BROADWELL_GENERAL, .storage = PMU_STORED_SELECT,
     .role = PMU_ROLE_SELECT, PMU_FIELDS(pmu_broadwell_select_fields),
     .doc = "Chooses what a general counter counts, and when"},
    {"PMC#", "PERFCTR#", PMU_MSR_PMC0, PMU_BROADWELL_GENERAL,
     .flags = PMU_ROW_LENIENT | PMU_ROW_SIGN_EXTENDS, COUNTER,
     .doc = "A general counter; a write takes 32 bits and extends their sign"},
    {"A_PMC#", NULL, A_PMC0, PMU_BROADWELL_GENERAL, COUNTER,
     .doc = "The same counter; a write takes all 48 bits"},
    {"FIXED_CTR#", "CORE_PERF_FIXED_CTR#", PMU_MSR_FIXED_CTR0, PMU_BROADWELL_FIXED,
     .first = PMU_BROADWELL_GENERAL, COUNTER,
     .doc = "A fixed counter: 0 instructions, 1 core cycles, 2 cycles at the base frequency"},
    {"FIXED_CTR_CTRL", "CORE_PERF_FIXED_CTR_CTRL", FIXED_CTR_CTRL,
     .storage = PMU_BROADWELL_STORED_FIXED_CONTROL, PMU_FIELDS(fixed_control_fields),
     .doc = "Says when the fixed counters count"},
    {"PERF_GLOBAL_STATUS", "GLOBAL_STATUS", 0x38e, .storage = PMU_STORED_STATUS,
     .flags = PMU_ROW_READ_ONLY, .role = PMU_ROLE_STATUS, PMU_FIELDS(status_fields),
     .doc = "Overflows"},
    {"PERF_GLOBAL_CTRL", "GLOBAL_CTRL", GLOBAL_CTRL, .storage = PMU_STORED_ENABLE,
     .role = PMU_ROLE_ENABLE, PMU_FIELDS(enable_fields), .reset = PMU_MASK(PMU_BROADWELL_GENERAL),
     .doc = "Starts and stops all counters at once"},
    {"PERF_GLOBAL_OVF_CTRL", "GLOBAL_OVF_CTRL", 0x390, .role = PMU_ROLE_STATUS_CLEAR,
     PMU_FIELDS(status_commands), .doc = "A 1 clears that bit of the status"},
    {"PERF_CAPABILITIES", NULL, 0x345, .flags = PMU_ROW_READ_ONLY, PMU_FIELDS(capability_fields),
     .reset = 0x32c4, .doc = "The formats and features of this PMU"},
    {"OFFCORE_RSP#", NULL, 0x1a6, 2, .storage = PMU_BROADWELL_STORED_OFFCORE,
     PMU_FIELDS(offcore_fields),
     .doc = "The requests past L2 that event 0xb7 (register 0) or 0xbb (register 1) counts"},
};

const struct pmu_table pmu_broadwell_counters = {PMU_ROWS(counter_rows), PMU_GROUP_COUNTERS, true};

void pmu_broadwell_describe_lbr(const struct pmu_core *core, struct pmu_lbr_setup *setup)
{
    uint64_t debugctl = core->registers[PMU_STORED_DEBUGCTL];

    setup->enabled = setup->keeps_last = debugctl & PMU_DEBUGCTL_LBR;
    setup->freezes = debugctl & PMU_DEBUGCTL_FREEZE_LBR;
    setup->traces = (debugctl & PMU_DEBUGCTL_TRACE) == PMU_DEBUGCTL_TRACE;
    setup->filter = pmu_x86_lbr_filter(core);
}

static uint64_t read_top(const struct pmu_core *core, unsigned index)
{
    (void)index;
    return core->lbr.stack.top;
}

static void write_top(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    core->lbr.stack.top = (unsigned)value;
}

static const struct pmu_field debugctl_fields[] = {
    PMU_FLAG("lbr", 0, "record branches in the LBR"),
    PMU_FLAG("btf", 1, "single-step by branches (not modelled)"),
    PMU_FLAG("tr", 6, "send a message for each taken branch"),
    PMU_FLAG("bts", 7, "store those messages in the debug store"),
    PMU_FLAG("btint", 8, "raise a PMI at that buffer's threshold; otherwise it is a ring"),
    PMU_FLAG("bts_off_os", 9, "store no branches that end at CPL 0"),
    PMU_FLAG("bts_off_usr", 10, "store no branches that end above CPL 0"),
    PMU_DEBUGCTL_FREEZE_FIELDS,
    PMU_FLAG("uncore_pmi", 13, "take the uncore's PMIs (not modelled)"),
    PMU_FLAG("freeze_smm", 14, "stop counting in system management mode, which never runs"),
    PMU_FLAG("rtm", 15, "stored, with no effect"),
};

static const struct pmu_field lbr_select_fields[] = {
    PMU_LBR_SELECT_FIELDS,
    PMU_FLAG("call_stack", 9, "a return removes the newest entry"),
};

static const struct pmu_field top_fields[] = {PMU_FIELD("tos", 0, 4, "the newest entry")};

static const struct pmu_field from_fields[] = {
    PMU_FIELD("ip", 0, 48, "the branch's address"),
    PMU_FIELD("sign", 48, 13, "copies of its top bit"),
    PMU_FIELD("tsx", 61, 2, "recorded as 0, but a write must make them copies of that bit too"),
    PMU_FLAG("mispredict", 63, "it was mispredicted"),
};

static const struct pmu_row branch_rows[] = {
    {"DEBUGCTL", "DEBUGCTLMSR", PMU_MSR_DEBUGCTL, .storage = PMU_STORED_DEBUGCTL,
     PMU_FIELDS(debugctl_fields), .write = pmu_x86_write_debugctl,
     .doc = "Turns on the LBR and the branch trace store, and says what a PMI freezes"},
    {"LBR_SELECT", NULL, 0x1c8, .storage = PMU_STORED_LBR_SELECT, .role = PMU_ROLE_LBR_SELECT,
     PMU_FIELDS(lbr_select_fields), .doc = "The branches that the LBR leaves out"},
    {"LBR_TOS", "LASTBRANCH_TOS", 0x1c9, PMU_FIELDS(top_fields), .live = PMU_ALL_BITS,
     .read = read_top, .write = write_top, .doc = "Where the LBR's ring has got to"},
    {"LBR_FROM#", "LASTBRANCH_#_FROM_IP", 0x680, PMU_X86_LBR_DEPTH, .role = PMU_ROLE_LBR_FROM,
     PMU_FIELDS(from_fields), .sign = PMU_X86_SIGN & PMU_MASK(63), .doc = "A taken branch"},
    {"LBR_TO#", "LASTBRANCH_#_TO_IP", 0x6c0, PMU_X86_LBR_DEPTH, .role = PMU_ROLE_LBR_TO,
     .sign = PMU_X86_SIGN, .doc = "Where that branch went"},
};

const struct pmu_table pmu_broadwell_branches = {PMU_ROWS(branch_rows), PMU_GROUP_BRANCHES, true};
