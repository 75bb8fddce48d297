/* Puts together the profile of an Intel part from its data. */
#include "model/x86/intel/intel.h"

/* What the data asks for that is not implemented, or null. */
static const char *refusal(const struct pmu_intel_part *part)
{
    uint8_t general = part->general_counters, fixed = part->fixed_counters, depth = part->lbr_depth;

    if (part->version < 3 || part->version > 5 || part->x86.last_leaf < 0xd)
        return "a perfmon version other than 3 to 5, or a CPUID that ends before leaf 0xd";
    if (general < 1 || general > 8 || fixed < 1 || fixed > 4)
        return "other than 1 to 8 general and 1 to 4 fixed counters";
    if (part->perf_metrics && fixed <= PMU_INTEL_SLOTS)
        return "PERF_METRICS without fixed counter 3";
    if (pmu_min(part->general_bits, part->fixed_bits) < 32 ||
        pmu_max(part->general_bits, part->fixed_bits) > 63)
        return "counters with other than 32 to 63 bits";
    if (part->lbr_format == PMU_INTEL_ARCH_LBR_FORMAT) {
        if (depth != PMU_MAX_BRANCHES || part->version < 4 || part->x86.last_leaf < 0x1c ||
            !(part->x86.xsave_forms & CPUID_XSAVES))
            return "an architectural LBR without 32 entries, perfmon 4, leaf 0x1c and XSAVES";
    } else if (part->lbr_format != (depth ? 4 : 0) || depth == 1 || depth > PMU_MAX_BRANCHES ||
               depth & (depth - 1)) {
        return "an LBR other than an architectural one, or one of format 4 with 2 to 32 entries, a "
               "power of 2";
    }
    if (part->pebs_format == PMU_INTEL_ADAPTIVE_FORMAT
            ? part->pebs_counters != general
            : part->pebs_format != (part->pebs_counters ? 2 : 0) ||
                  part->pebs_counters > pmu_min(general, 4))
        return "PEBS other than of format 2 on up to 4 general counters, or of format 4 on all";
    if (part->uncore == PMU_INTEL_UNCORE_BROADWELL)
        return part->l3_slices > 4 ? "counters in more than 4 slices of L3" : NULL;
    return part->uncore != PMU_INTEL_UNCORE_ALDER_LAKE || part->l3_slices < 1 || part->l3_slices > 8
               ? "a later uncore other than Alder Lake's, with 1 to 8 slices of L3"
               : NULL;
}

void pmu_intel_build(struct pmu_x86_builder *builder)
{
    struct pmu_profile *profile = &builder->profile;
    const struct pmu_intel_part *part = profile->data;

    builder->refusal = refusal(part);
    if (builder->refusal)
        return;
    builder->strict = true;
    profile->traits |= PMU_TRAIT_MASKS_LVTPC;
    profile->holds_masked_interrupt = true;
    profile->reset = pmu_intel_reset_ratios;
    profile->cpuid = pmu_intel_cpuid;
    profile->check = pmu_intel_check;
    pmu_intel_add_counters(builder, part);
    pmu_intel_add_metrics(builder, part);
    pmu_intel_add_lbr(builder, part);
    pmu_intel_add_debug_store(builder, part);
    pmu_intel_add_uncore(builder, part);
    pmu_x86_add_clocks(builder);
    pmu_intel_add_power(builder, part);
    pmu_intel_add_system(builder, part);
}
