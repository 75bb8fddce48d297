/* The checker's rules for mistakes that are possible only with AMD's PMU. */
#include "model/check/checker.h"
#include "model/x86/amd/amd.h"

static void check_pair(const struct pmu_case *found, unsigned counter)
{
    const struct pmu_core *core = found->core;
    const struct pmu_setup *setup = &core->counters[counter].setup;
    uint64_t value = pmu_case_peek(found, setup->address);

    if (!pmu_amd_merged(core, counter)) {
        if ((setup->code & PMU_AMD_CODE(0xfff)) == PMU_AMD_FLOPS)
            PMU_REPORT_SELECT(found, PMU_CHECK_UNPAIRED, setup,
                              "counter %u %s, so silicon adds at most 15 a cycle and falls short",
                              counter, counter % 2 ? "is odd" : "has no partner");
    } else if (setup->interrupts && value >> (PMU_AMD_COUNTER_BITS - 1) == 1) {
        pmu_case_report(
            found, PMU_CHECK_PAIR_TOP, setup->address, value,
            "bits 63:48 of counter %u are 0, so it will carry into them and not overflow", counter);
    }
}

static void check_write(const struct pmu_case *found)
{
    const struct pmu_core *core = found->core;
    const struct pmu_row *row = found->at.row;
    uint64_t value = found->notice->value;

    for (unsigned i = 0; i < core->profile->counters; i++)
        if (pmu_case_started(found, i))
            check_pair(found, i);
    if (row->address == PMU_MSR_DEBUGCTL && !pmu_amd_can_freeze(core) &&
        value & (PMU_DEBUGCTL_FREEZE_LBR | PMU_DEBUGCTL_FREEZE_COUNTERS))
        PMU_REPORT(found, PMU_CHECK_NO_FREEZE,
                   "CPUID offers no freeze, so nothing will stop at a PMI");
    if (row->storage == PMU_AMD_STORED_DEBUG_EXTENSIONS && pmu_amd_brs_lacks_ones(core))
        PMU_REPORT(found, PMU_CHECK_BRS_ONES, "bits 4:3 are not both set");
    if (row->role == PMU_ROLE_SELECT && row->unit == PMU_AMD_L3_UNIT && value & PMU_SELECT_EN &&
        pmu_amd_l3_unselected(value))
        PMU_REPORT(found, PMU_CHECK_L3_UNSELECTED,
                   "this counts one slice for one core at most, a fraction of the events");
}

static void check_read(const struct pmu_case *found)
{
    const struct pmu_core *core = found->core;
    const struct pmu_row *row = found->at.row;
    unsigned sampler = row->storage < PMU_AMD_STORED_IBS_OP
                           ? PMU_AMD_IBS_FETCH_COUNTER(core->profile)
                           : PMU_AMD_IBS_OP_COUNTER(core->profile);

    if (row->role == PMU_ROLE_COUNTER &&
        found->notice->value & pmu_register_masks(&found->at).read_only)
        PMU_REPORT(found, PMU_CHECK_SATURATED, "the events since it filled up are lost");
    if (found->at.table->group == PMU_GROUP_PRECISE && row->live == PMU_ALL_BITS &&
        core->counters[sampler].running)
        PMU_REPORT(found, PMU_CHECK_IBS_NO_SAMPLE,
                   "the valid bit is clear and the sampler runs, so this may be of another sample");
}

void pmu_amd_check(const struct pmu_case *found)
{
    if (pmu_case_wrote(found))
        check_write(found);
    else if (pmu_case_read(found))
        check_read(found);
}
