/* Zen 4's core counters and LBR. A write drops reserved bits: it never faults on them. */
#include "model/x86/zen4.h"

#define PERF_CTL0 UINT32_C(0xc0010200)
#define IRPERF UINT32_C(0xc00000e9)
#define EVENT_BITS PMU_ZEN4_CODE(0xfff)
#define GUEST_ONLY PMU_BIT(40)
#define HOST_ONLY PMU_BIT(41)

enum {
    LBR_ENABLE = 1 << 6,
    IRPERF_ENABLE_BIT = 30,
    NO_SPEC_LOCK_MAP_BIT = 54,
    MERGED_BITS = 16, /* that the odd counter adds */
};

const struct pmu_field pmu_zen4_select_fields[] = {
    PMU_SPLIT("event", 0, 8, 32, 4, "what to count"),
    PMU_SELECT_FIELDS_LOW,
    PMU_FLAG("pc", 19, "stored, with no effect"),
    PMU_FIELD_INT,
    PMU_SELECT_FIELDS_HIGH,
    PMU_FLAG("guest", 40, "count only in a guest, unless host is set too"),
    PMU_FLAG("host", 41, "count only outside a guest, unless guest is set too"),
};

bool pmu_zen4_merged(const struct pmu_core *core, unsigned counter)
{
    uint64_t merge = PMU_ZEN4_CODE(PMU_ZEN4_MERGE) | PMU_SELECT_EN;

    return counter < PMU_ZEN4_COUNTERS && counter % 2 == 0 &&
           (core->registers[PMU_STORED_SELECT + counter + 1] & merge) == merge;
}

static bool overcounts(const struct pmu_core *core, uint64_t event)
{
    return pmu_core_injects(core, PMU_INJECT_LOCK_OVERCOUNT) &&
           !(core->registers[PMU_ZEN4_STORED_LS_CFG] >> NO_SPEC_LOCK_MAP_BIT & 1) &&
           (event == PMU_ZEN4_INSTRUCTIONS || event == PMU_ZEN4_CONDITIONALS);
}

void pmu_zen4_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    if (counter == PMU_ZEN4_IBS_COUNTER) {
        pmu_zen4_describe_ibs(core, setup);
    } else if (counter == PMU_ZEN4_IRPERF_COUNTER) {
        setup->code = PMU_ZEN4_INSTRUCTIONS;
        setup->address = IRPERF;
        setup->width = PMU_X86_COUNTER_BITS;
        setup->enabled = core->registers[PMU_ZEN4_STORED_HWCR] >> IRPERF_ENABLE_BIT & 1;
        setup->allowed = setup->user = setup->kernel = true;
    } else {
        uint64_t select = core->registers[PMU_STORED_SELECT + counter];

        pmu_x86_describe(core, counter, setup);
        setup->code |= select & EVENT_BITS;
        setup->select_address = PERF_CTL0 + 2 * counter;
        setup->address = setup->select_address + 1;
        setup->frozen = core->registers[PMU_STORED_STATUS] >> PMU_ZEN4_FROZEN_BIT & 1;
        setup->guest_only = (select & (GUEST_ONLY | HOST_ONLY)) == GUEST_ONLY;
        setup->overcount = overcounts(core, select & EVENT_BITS) ? PMU_SIG_LOCKED : 0;
    }
}

static uint64_t merged_bits(const struct pmu_core *core, unsigned even)
{
    return pmu_counter_read(core, even + 1) & PMU_MASK(MERGED_BITS);
}

void pmu_zen4_wrapped(struct pmu_core *core, unsigned counter, const struct pmu_retired *step)
{
    if (pmu_zen4_merged(core, counter)) {
        pmu_counter_write(core, counter + 1, merged_bits(core, counter) + 1);
        if (merged_bits(core, counter))
            return;
    }
    if (counter == PMU_ZEN4_IBS_COUNTER)
        pmu_zen4_sample(core, step);
    else if (counter < PMU_ZEN4_COUNTERS)
        pmu_counter_overflow(core, counter, step);
}

static uint64_t freezes(const struct pmu_core *core)
{
    return pmu_core_injects(core, PMU_INJECT_NO_LBR_FREEZE) ? 0
                                                            : core->registers[PMU_STORED_DEBUGCTL];
}

void pmu_zen4_requested(struct pmu_core *core)
{
    if (freezes(core) & PMU_DEBUGCTL_FREEZE_LBR)
        core->registers[PMU_STORED_STATUS] |= PMU_BIT(PMU_ZEN4_LBR_FROZEN_BIT);
    if (freezes(core) & PMU_DEBUGCTL_FREEZE_COUNTERS)
        core->registers[PMU_STORED_STATUS] |= PMU_BIT(PMU_ZEN4_FROZEN_BIT);
}

static uint64_t read_counter(const struct pmu_core *core, unsigned counter)
{
    if (!pmu_zen4_merged(core, counter & ~1U))
        return pmu_counter_read(core, counter);
    if (counter % 2)
        return 0;
    return merged_bits(core, counter) << PMU_X86_COUNTER_BITS | pmu_counter_read(core, counter);
}

#define STATUS_FIELDS(FIELD)                                                          \
    FIELD("overflow", 0, PMU_ZEN4_COUNTERS, "bit n: counter n has wrapped"),          \
        FIELD("lbr_frozen", PMU_ZEN4_LBR_FROZEN_BIT, 1, "a PMI has stopped the LBR"), \
        FIELD("counters_frozen", PMU_ZEN4_FROZEN_BIT, 1, "a PMI has stopped all counters")

static const struct pmu_field status_fields[] = {STATUS_FIELDS(PMU_FIXED)};
static const struct pmu_field status_commands[] = {STATUS_FIELDS(PMU_COMMAND)};
static const struct pmu_field enable_fields[] = {
    PMU_FIELD("enable", 0, PMU_ZEN4_COUNTERS, "bit n: counter n may run"),
};

#define SELECT \
    .storage = PMU_STORED_SELECT, .role = PMU_ROLE_SELECT, PMU_FIELDS(pmu_zen4_select_fields)
#define COUNTER .role = PMU_ROLE_COUNTER, PMU_FIELDS(pmu_x86_count_field), .read = read_counter

static const struct pmu_row counter_rows[] = {
    {"PERF_CTL#", NULL, PERF_CTL0, PMU_ZEN4_COUNTERS, 2, SELECT,
     .doc = "Chooses what a counter counts, and when"},
    {"PERF_CTR#", NULL, PERF_CTL0 + 1, PMU_ZEN4_COUNTERS, 2, COUNTER,
     .doc = "A counter; while the next one selects event 0xfff, an even one has 64 bits"},
    {"PERF_LEGACY_CTL#", "EVNTSEL#", 0xc0010000, 4, SELECT, .doc = "PERF_CTL at its older address"},
    {"PERF_LEGACY_CTR#", "PERFCTR#", 0xc0010004, 4, COUNTER,
     .doc = "PERF_CTR at its older address"},
    {"PERF_CNTR_GLOBAL_STATUS", "GLOBAL_STATUS", 0xc0000300, .storage = PMU_STORED_STATUS,
     .role = PMU_ROLE_STATUS, PMU_FIELDS(status_fields),
     .doc = "Overflows and freezes; writes are dropped"},
    {"PERF_CNTR_GLOBAL_CTL", "GLOBAL_CTL", 0xc0000301, .storage = PMU_STORED_ENABLE,
     .role = PMU_ROLE_ENABLE, PMU_FIELDS(enable_fields), .reset = PMU_MASK(PMU_ZEN4_COUNTERS),
     .doc = "Starts and stops all counters at once"},
    {"PERF_CNTR_GLOBAL_STATUS_CLR", "GLOBAL_STATUS_CLR", 0xc0000302, .role = PMU_ROLE_STATUS_CLEAR,
     PMU_FIELDS(status_commands), .doc = "A 1 clears that bit of the status"},
    {"PERF_CNTR_GLOBAL_STATUS_SET", "GLOBAL_STATUS_SET", 0xc0000303, .role = PMU_ROLE_STATUS_SET,
     PMU_FIELDS(status_commands), .doc = "A 1 sets that bit of the status, and raises no PMI"},
};

const struct pmu_table pmu_zen4_counters = {PMU_ROWS(counter_rows), .group = PMU_GROUP_COUNTERS};

void pmu_zen4_describe_lbr(const struct pmu_core *core, struct pmu_lbr_setup *setup)
{
    setup->enabled = core->registers[PMU_ZEN4_STORED_DEBUG_EXTENSIONS] & LBR_ENABLE;
    setup->frozen = core->registers[PMU_STORED_STATUS] >> PMU_ZEN4_LBR_FROZEN_BIT & 1;
    setup->freezes = freezes(core) & PMU_DEBUGCTL_FREEZE_LBR;
    setup->keeps_last = core->registers[PMU_STORED_DEBUGCTL] & PMU_DEBUGCTL_LBR;
    setup->filter = pmu_x86_lbr_filter(core);
}

static const struct pmu_field debugctl_fields[] = {
    PMU_FLAG("lbr", 0, "keep the last branch in LASTBRANCHFROMIP; the LBR does not need it"),
    PMU_FLAG("btf", 1, "single-step by branches (not modelled)"),
    PMU_FIELD("pins", 2, 4, "stored, with no effect"),
    PMU_DEBUGCTL_FREEZE_FIELDS,
};

static const struct pmu_field lbr_select_fields[] = {PMU_LBR_SELECT_FIELDS};
static const struct pmu_field extension_fields[] = {PMU_FLAG("lbr_en", 6, "record branches")};

static const struct pmu_field from_fields[] = {
    PMU_FIELD("ip", 0, 58, "the branch's address"),
    PMU_FIELD("sign", 58, 5, "copies of its top bit"),
    PMU_FLAG("mispredict", 63, "it was mispredicted"),
};

static const struct pmu_field to_fields[] = {
    PMU_FIELD("ip", 0, 58, "the target"),
    PMU_FIELD("sign", 58, 3, "copies of its top bit"),
    PMU_FLAG("erratum", 61, "Linux discards the entry; never set by the model"),
    PMU_FLAG("spec", 62, "recorded speculatively; never set by the model"),
    PMU_FLAG("valid", 63, "the entry holds a branch"),
};

static const struct pmu_row branch_rows[] = {
    {"DEBUGCTL", "DEBUGCTLMSR", PMU_MSR_DEBUGCTL, .storage = PMU_STORED_DEBUGCTL,
     PMU_FIELDS(debugctl_fields), .faulting = 1 << 6, .write = pmu_x86_write_debugctl,
     .doc = "Says what a PMI freezes"},
    {"LBR_SELECT", NULL, 0xc000010e, .storage = PMU_STORED_LBR_SELECT, .role = PMU_ROLE_LBR_SELECT,
     PMU_FIELDS(lbr_select_fields), .doc = "The branches that the LBR leaves out"},
    {"DBG_EXTN_CFG", NULL, 0xc000010f, .storage = PMU_ZEN4_STORED_DEBUG_EXTENSIONS,
     PMU_FIELDS(extension_fields), .doc = "Turns the LBR on"},
    {"LBR_FROM#", NULL, 0xc0010300, PMU_X86_LBR_DEPTH, 2, .role = PMU_ROLE_LBR_FROM,
     PMU_FIELDS(from_fields), .doc = "A taken branch; entry 0 is always the newest"},
    {"LBR_TO#", NULL, 0xc0010301, PMU_X86_LBR_DEPTH, 2, .role = PMU_ROLE_LBR_TO,
     PMU_FIELDS(to_fields), .doc = "Where that branch went"},
};

const struct pmu_table pmu_zen4_branches = {PMU_ROWS(branch_rows), .group = PMU_GROUP_BRANCHES};
