/*
 * Intel's DEBUGCTL, and the LBR of parts before the architectural one: a ring of the latest taken
 * branches, in which LBR_TOS is the newest.
 */
#include "model/x86/intel/intel.h"

enum { TRACE_TO_STORE = 1 << 6 | 1 << 7 }; /* of DEBUGCTL */

static void describe(const struct pmu_core *core, struct pmu_lbr_setup *setup)
{
    uint64_t debugctl = core->registers[PMU_STORED_DEBUGCTL];

    setup->freezes = debugctl & PMU_DEBUGCTL_FREEZE_LBR;
    setup->frozen = core->registers[PMU_STORED_STATUS] >> PMU_INTEL_LBR_FROZEN_BIT & 1;
    setup->traces = (debugctl & TRACE_TO_STORE) == TRACE_TO_STORE;
    if (core->profile->lbr.architectural) {
        pmu_intel_describe_arch_lbr(core, setup);
        return;
    }
    setup->keeps_last = debugctl & PMU_DEBUGCTL_LBR;
    setup->enabled = setup->keeps_last && core->profile->lbr.depth;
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

static const struct pmu_field from_fields[] = {
    PMU_FIELD("ip", 0, 48, "the branch's address"),
    PMU_FIELD("sign", 48, 13, "copies of its top bit"),
    PMU_FIELD("tsx", 61, 2, "recorded as 0, but a write must make them copies of that bit too"),
    PMU_FLAG("mispredict", 63, "it was mispredicted"),
};

void pmu_intel_add_lbr(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    bool architectural = part->lbr_format == PMU_INTEL_ARCH_LBR_FORMAT;
    uint8_t depth = architectural ? 0 : part->lbr_depth,
            top_bits = depth ? __builtin_ctz(depth) : 0;
    const struct pmu_field top_fields[] = {PMU_FIELD("tos", 0, top_bits, "the newest entry")};
    const struct pmu_field debugctl_fields[] = {
        PMU_FIELD("lbr", 0, !architectural, "record branches in the LBR"),
        PMU_COMMAND("lbr", 0, architectural, "ignored, and reads 0: LBR_CTL turns the LBR on"),
        PMU_DEBUGCTL_BTF_FIELD,
        PMU_FLAG("tr", 6, "send a message for each taken branch"),
        PMU_FIELD("bts", 7, part->bts, "store those messages in the debug store"),
        PMU_FIELD("btint", 8, part->bts,
                  "raise a PMI at that buffer's threshold; otherwise it is a ring"),
        PMU_FIELD("bts_off_os", 9, part->bts, "store no branches that end at CPL 0"),
        PMU_FIELD("bts_off_usr", 10, part->bts, "store no branches that end above CPL 0"),
        PMU_DEBUGCTL_FREEZE_FIELDS(true),
        PMU_FLAG("uncore_pmi", 13, "take the uncore's PMIs (not modelled)"),
        PMU_FIELD("freeze_smm", 14, part->freezes_in_smm,
                  "stop counting in system management mode, which never runs"),
        PMU_FLAG("rtm", 15, "stored, with no effect"),
    };
    const struct pmu_row rows[] = {
        {"DEBUGCTL", "DEBUGCTLMSR", PMU_MSR_DEBUGCTL, .storage = PMU_STORED_DEBUGCTL,
         PMU_FIELDS(debugctl_fields), .live = PMU_DEBUGCTL_BTF,
         .doc = "Controls the tracing of branches, and says what a PMI freezes"},
        {"LBR_SELECT", NULL, 0x1c8, .absent = !depth, .storage = PMU_STORED_LBR_SELECT,
         .role = PMU_ROLE_LBR_SELECT, PMU_FIELDS(pmu_x86_lbr_select_fields),
         .doc = "The branches that the LBR leaves out"},
        {"LBR_TOS", "LASTBRANCH_TOS", 0x1c9, .absent = !depth, PMU_FIELDS(top_fields),
         .live = PMU_ALL_BITS, .read = read_top, .write = write_top,
         .doc = "Where the LBR's ring has got to"},
        {"LBR_FROM#", "LASTBRANCH_#_FROM_IP", 0x680, depth, .absent = !depth,
         .role = PMU_ROLE_LBR_FROM, PMU_FIELDS(from_fields), .sign = PMU_X86_SIGN & PMU_MASK(63),
         .doc = "A taken branch"},
        {"LBR_TO#", "LASTBRANCH_#_TO_IP", 0x6c0, depth, .absent = !depth, .role = PMU_ROLE_LBR_TO,
         .sign = PMU_X86_SIGN, .doc = "Where that branch went"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_BRANCHES, "events/intel/lbr.c" PMU_X86_PROBE);
    builder->profile.describe_lbr = describe;
    if (architectural) {
        pmu_intel_add_arch_lbr(builder, part);
        return;
    }
    pmu_x86_add_last_branches(builder, false);
    /* In format 4, bits 62 and 61 of FROM are for transactions, which never run here. */
    builder->profile.lbr =
        (struct pmu_lbr_format){.depth = depth, .from_mask = PMU_MASK(61), .to_mask = PMU_ALL_BITS};
    builder->profile.debug_exception = pmu_x86_debug_exception;
}
