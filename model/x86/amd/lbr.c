/* AMD's DEBUGCTL, and its LBR (LbrExtV2): the latest taken branches. Entry 0 is the newest. */
#include "model/x86/amd/amd.h"

enum { LBR_ENABLE = 1 << 6 }; /* of DBG_EXTN_CFG */

static void describe(const struct pmu_core *core, struct pmu_lbr_setup *setup)
{
    uint64_t debugctl = core->registers[PMU_STORED_DEBUGCTL];

    setup->enabled = core->registers[PMU_AMD_STORED_DEBUG_EXTENSIONS] & LBR_ENABLE;
    setup->traces = pmu_amd_brs_records(core);
    setup->frozen = core->registers[PMU_STORED_STATUS] >> PMU_AMD_LBR_FROZEN_BIT & 1;
    setup->freezes = pmu_amd_can_freeze(core) && debugctl & PMU_DEBUGCTL_FREEZE_LBR;
    setup->keeps_last = debugctl & PMU_DEBUGCTL_LBR;
    setup->filter = pmu_x86_lbr_filter(core);
}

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

void pmu_amd_add_lbr(struct pmu_x86_builder *builder, const struct pmu_amd_part *part)
{
    uint8_t depth = part->lbr_depth;
    const struct pmu_field debugctl_fields[] = {
        PMU_FLAG("lbr", 0, "keep the last branch in LASTBRANCHFROMIP; the LBR does not need it"),
        PMU_DEBUGCTL_BTF_FIELD,
        PMU_FIELD("pins", 2, 4, "stored, with no effect"),
        PMU_DEBUGCTL_FREEZE_FIELDS(part->freezes),
    };
    const struct pmu_row rows[] = {
        {"DEBUGCTL", "DEBUGCTLMSR", PMU_MSR_DEBUGCTL, .storage = PMU_STORED_DEBUGCTL,
         PMU_FIELDS(debugctl_fields), .live = PMU_DEBUGCTL_BTF, .faulting = 1 << 6,
         .doc = "Says what a PMI freezes"},
        {"LBR_SELECT", NULL, 0xc000010e, .absent = !depth, .storage = PMU_STORED_LBR_SELECT,
         .role = PMU_ROLE_LBR_SELECT, .fields = pmu_x86_lbr_select_fields,
         .field_count = PMU_COUNT(pmu_x86_lbr_select_fields) - 1,
         .doc = "The branches that the LBR leaves out"},
        {"DBG_EXTN_CFG", NULL, 0xc000010f, .absent = !depth,
         .storage = PMU_AMD_STORED_DEBUG_EXTENSIONS, PMU_FIELDS(extension_fields),
         .doc = "Turns the LBR on"},
        {"LBR_FROM#", NULL, 0xc0010300, depth, 2, .absent = !depth, .role = PMU_ROLE_LBR_FROM,
         PMU_FIELDS(from_fields), .doc = "A taken branch; entry 0 is always the newest"},
        {"LBR_TO#", NULL, 0xc0010301, depth, 2, .absent = !depth, .role = PMU_ROLE_LBR_TO,
         PMU_FIELDS(to_fields), .doc = "Where that branch went"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_BRANCHES, "events/amd/lbr.c; reset values are assumed");
    pmu_x86_add_last_branches(builder, true);
    /* TO has bit 63 for "valid" and leaves 62 and 61 clear: not speculative, and no erratum. */
    builder->profile.lbr =
        (struct pmu_lbr_format){depth, PMU_MASK(63), PMU_MASK(61), PMU_BIT(63), .shifts = true};
    builder->profile.describe_lbr = describe;
    builder->profile.debug_exception = pmu_x86_debug_exception;
}
