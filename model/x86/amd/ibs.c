/* The periods and the interrupt of IBS. ibs_fetch.c and ibs_op.c have its two samplers. */
#include "model/x86/amd/ibs.h"

enum { HIDDEN_BITS = 32 };

void pmu_ibs_describe(struct pmu_setup *setup, uint32_t control)
{
    setup->address = setup->select_address = control;
    setup->width = HIDDEN_BITS;
    setup->allowed = setup->user = setup->kernel = setup->interrupts = true;
}

void pmu_ibs_restart(struct pmu_core *core, unsigned counter, uint64_t period, uint64_t passed)
{
    pmu_counter_write(core, counter, passed < period ? passed - period : UINT64_MAX);
}

uint64_t pmu_ibs_passed(const struct pmu_core *core, unsigned counter, uint64_t period,
                        uint64_t otherwise)
{
    uint64_t left = PMU_BIT(HIDDEN_BITS) - pmu_counter_read(core, counter);

    return core->counters[counter].running && left <= period ? period - left : otherwise;
}

uint64_t pmu_ibs_pack(const struct pmu_field *fields, const uint64_t *values, size_t count)
{
    uint64_t value = 0;

    for (size_t i = 0; i < count; i++)
        value |=
            pmu_field_put(&fields[i], pmu_min(values[i], pmu_field_get(&fields[i], UINT64_MAX)));
    return value;
}

void pmu_ibs_announce(struct pmu_core *core, const struct pmu_retired *step, uint32_t control)
{
    pmu_core_notify(core, step,
                    &(struct pmu_notice){.kind = PMU_NOTICE_RECORD, .address = control});
    pmu_core_request(core, PMU_INTERRUPT_IBS, 0);
}

static const struct pmu_field interrupt_fields[] = {
    PMU_FIXED("lvt_offset", 0, 4, "the extended LVT entry that IBS interrupts through"),
    PMU_FIXED("lvt_valid", 8, 1, "firmware has chosen that entry"),
};

static const struct pmu_row rows[] = {
    {"IBS_CTL", NULL, 0xc001103a, PMU_FIELDS(interrupt_fields), .reset = 0x100,
     .doc = "How IBS interrupts"},
};

void pmu_amd_add_ibs(struct pmu_x86_builder *builder, const struct pmu_amd_part *part)
{
    pmu_ibs_add_fetches(builder, part->ibs);
    pmu_ibs_add_ops(builder, part->ibs);
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_PRECISE, PMU_IBS_SOURCE);
}
