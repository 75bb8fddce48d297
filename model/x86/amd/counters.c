/* AMD's core counters, and the global control and status that PerfMonV2 adds to them. */
#include "model/x86/amd/amd.h"

#define PERF_CTL0 UINT32_C(0xc0010200)
#define IRPERF UINT32_C(0xc00000e9)
#define EVENT_BITS PMU_AMD_CODE(0xfff)
#define GUEST_ONLY PMU_BIT(40)
#define HOST_ONLY PMU_BIT(41)

enum { IRPERF_ENABLE_BIT = 30, NO_SPEC_LOCK_MAP_BIT = 54, FROZEN_BIT = 59 };
enum { MERGED_BITS = 16 }; /* that the odd counter of a merged pair adds */

const struct pmu_field pmu_amd_count_field[1] = {PMU_FIELD_COUNT(PMU_AMD_COUNTER_BITS)};

static const struct pmu_field select_fields[] = {
    PMU_SPLIT("event", 0, 8, 32, 4, "what to count"),
    PMU_SELECT_FIELDS_LOW,
    PMU_FLAG("pc", 19, "stored, with no effect"),
    PMU_FIELD_INT,
    PMU_SELECT_FIELDS_HIGH,
    PMU_FLAG("guest", 40, "count only in a guest, unless host is set too"),
    PMU_FLAG("host", 41, "count only outside a guest, unless guest is set too"),
};

bool pmu_amd_merged(const struct pmu_core *core, unsigned counter)
{
    uint64_t merge = PMU_AMD_CODE(PMU_AMD_MERGE) | PMU_SELECT_EN;

    return counter < core->profile->counters && counter % 2 == 0 &&
           (core->registers[PMU_STORED_SELECT + counter + 1] & merge) == merge;
}

/*
 * Real parts count too many while they speculate on locks, which LS_CFG can turn off. Software
 * notices that they do from the count of speculated locks.
 */
static bool overcounts(const struct pmu_core *core, uint64_t select)
{
    uint64_t event = select & EVENT_BITS;

    return pmu_core_injects(core, PMU_INJECT_LOCK_OVERCOUNT) &&
           !(core->registers[PMU_AMD_STORED_LS_CFG] >> NO_SPEC_LOCK_MAP_BIT & 1) &&
           (event == PMU_AMD_INSTRUCTIONS || event == PMU_AMD_CONDITIONALS ||
            (event == PMU_AMD_LOCKS && select >> 8 & PMU_AMD_SPECULATED_LOCKS));
}

static void describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    setup->width = PMU_AMD_COUNTER_BITS;
    if (counter == PMU_AMD_IBS_OP_COUNTER(core->profile)) {
        pmu_amd_describe_ibs_op(core, setup);
    } else if (counter == PMU_AMD_IBS_FETCH_COUNTER(core->profile)) {
        pmu_amd_describe_ibs_fetch(core, setup);
    } else if (counter == PMU_AMD_IRPERF_COUNTER(core->profile)) {
        setup->code = PMU_AMD_INSTRUCTIONS;
        setup->address = IRPERF;
        setup->enabled = core->registers[PMU_AMD_STORED_HWCR] >> IRPERF_ENABLE_BIT & 1;
        setup->allowed = setup->user = setup->kernel = true;
    } else {
        uint64_t select = core->registers[PMU_STORED_SELECT + counter];

        pmu_x86_describe(core, counter, setup);
        setup->code |= select & EVENT_BITS;
        setup->select_address = PERF_CTL0 + 2 * counter;
        setup->address = setup->select_address + 1;
        setup->allowed |= !pmu_amd(core)->perfmon_v2;
        setup->frozen = core->registers[PMU_STORED_STATUS] >> FROZEN_BIT & 1;
        setup->guest_only = (select & (GUEST_ONLY | HOST_ONLY)) == GUEST_ONLY;
        setup->overcount = overcounts(core, select) ? PMU_SIG_LOCKED : 0;
        setup->triggers = pmu_amd_brs_waits_for(core, counter);
    }
}

static uint64_t merged_bits(const struct pmu_core *core, unsigned even)
{
    return pmu_counter_read(core, even + 1) & PMU_MASK(MERGED_BITS);
}

static void wrapped(struct pmu_core *core, unsigned counter, const struct pmu_retired *step)
{
    if (pmu_amd_merged(core, counter)) {
        pmu_counter_write(core, counter + 1, merged_bits(core, counter) + 1);
        if (merged_bits(core, counter))
            return;
    }
    if (counter == PMU_AMD_IBS_OP_COUNTER(core->profile)) {
        pmu_amd_sample_op(core, step);
    } else if (counter == PMU_AMD_IBS_FETCH_COUNTER(core->profile)) {
        pmu_amd_sample_fetch(core, step);
    } else if (counter < core->profile->counters) {
        pmu_counter_overflow(core, counter, step);
        pmu_amd_brs_overflow(core, counter);
    }
    /* Without a status register there is nothing for software to acknowledge. */
    if (!pmu_amd(core)->perfmon_v2)
        core->registers[PMU_STORED_STATUS] = 0;
}

static void freeze(struct pmu_core *core)
{
    uint64_t debugctl = pmu_amd_can_freeze(core) ? core->registers[PMU_STORED_DEBUGCTL] : 0;

    if (debugctl & PMU_DEBUGCTL_FREEZE_LBR)
        core->registers[PMU_STORED_STATUS] |= PMU_BIT(PMU_AMD_LBR_FROZEN_BIT);
    if (debugctl & PMU_DEBUGCTL_FREEZE_COUNTERS)
        core->registers[PMU_STORED_STATUS] |= PMU_BIT(FROZEN_BIT);
}

static uint64_t read_counter(const struct pmu_core *core, unsigned counter)
{
    if (!pmu_amd_merged(core, counter & ~1U))
        return pmu_counter_read(core, counter);
    if (counter % 2)
        return 0;
    return merged_bits(core, counter) << PMU_AMD_COUNTER_BITS | pmu_counter_read(core, counter);
}

/* RDPMC numbers the core's counters, four of the data fabric's, L3's, then the fabric's others. */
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

#define STATUS_FIELDS(FIELD)                                                                     \
    FIELD("overflow", 0, part->counters, "bit n: counter n has wrapped"),                        \
        FIELD("lbr_frozen", PMU_AMD_LBR_FROZEN_BIT, part->freezes, "a PMI has stopped the LBR"), \
        FIELD("counters_frozen", FROZEN_BIT, part->freezes, "a PMI has stopped all counters")

#define SELECT .storage = PMU_STORED_SELECT, .role = PMU_ROLE_SELECT, PMU_FIELDS(select_fields)
#define COUNTER .role = PMU_ROLE_COUNTER, PMU_FIELDS(pmu_amd_count_field), .read = read_counter

void pmu_amd_add_counters(struct pmu_x86_builder *builder, const struct pmu_amd_part *part)
{
    struct pmu_profile *profile = &builder->profile;
    bool v2 = part->perfmon_v2;
    const struct pmu_field status_fields[] = {STATUS_FIELDS(PMU_FIXED)};
    const struct pmu_field status_commands[] = {STATUS_FIELDS(PMU_COMMAND)};
    const struct pmu_field enable_fields[] = {
        PMU_FIELD("enable", 0, part->counters, "bit n: counter n may run"),
    };
    const struct pmu_row rows[] = {
        {"PERF_CTL#", NULL, PERF_CTL0, part->counters, 2, SELECT,
         .doc = "Chooses what a counter counts, and when"},
        {"PERF_CTR#", NULL, PERF_CTL0 + 1, part->counters, 2, COUNTER,
         .doc = "A counter; while the next one selects event 0xfff, an even one has 64 bits"},
        {"PERF_LEGACY_CTL#", "EVNTSEL#", 0xc0010000, 4, SELECT,
         .doc = "PERF_CTL at its older address"},
        {"PERF_LEGACY_CTR#", "PERFCTR#", 0xc0010004, 4, COUNTER,
         .doc = "PERF_CTR at its older address"},
        {"PERF_CNTR_GLOBAL_STATUS", "GLOBAL_STATUS", 0xc0000300, .absent = !v2,
         .storage = PMU_STORED_STATUS, .role = PMU_ROLE_STATUS, PMU_FIELDS(status_fields),
         .doc = "Overflows and freezes; writes are dropped"},
        {"PERF_CNTR_GLOBAL_CTL", "GLOBAL_CTL", 0xc0000301, .absent = !v2,
         .storage = PMU_STORED_ENABLE, .role = PMU_ROLE_ENABLE, PMU_FIELDS(enable_fields),
         .reset = PMU_MASK(part->counters), .doc = "Starts and stops all counters at once"},
        {"PERF_CNTR_GLOBAL_STATUS_CLR", "GLOBAL_STATUS_CLR", 0xc0000302, .absent = !v2,
         .role = PMU_ROLE_STATUS_CLEAR, PMU_FIELDS(status_commands),
         .doc = "A 1 clears that bit of the status"},
        {"PERF_CNTR_GLOBAL_STATUS_SET", "GLOBAL_STATUS_SET", 0xc0000303, .absent = !v2,
         .role = PMU_ROLE_STATUS_SET, PMU_FIELDS(status_commands),
         .doc = "A 1 sets that bit of the status, and raises no PMI",
         .source = "Linux 6.12, msr-index.h; that it raises no PMI is assumed"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_COUNTERS,
                  "events/amd/core.c, kvm/svm/pmu.c" PMU_X86_PROBE);
    PMU_ADD_UNIT(builder, "cpu", PMU_FIELDS(select_fields));
    profile->counters = part->counters;
    profile->hidden_counters = 3;
    profile->injections =
        PMU_INJECT_LOCK_OVERCOUNT | (part->freezes ? PMU_INJECT_NO_LBR_FREEZE : 0);
    profile->firmware_select = PMU_SELECT_CYCLES | PMU_AMD_CYCLES;
    profile->describe = describe;
    profile->wrapped = wrapped;
    profile->requested = freeze;
    profile->rdpmc_address = rdpmc_address;
}
