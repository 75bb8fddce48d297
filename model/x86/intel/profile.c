/*
 * Puts together the profile of an Intel part from its data. This file also has what belongs to no
 * one feature of the PMU: the system registers that a kernel expects.
 */
#include "model/x86/intel/intel.h"

static const struct pmu_field misc_fields[] = {
    PMU_FIELD("low", 0, 7, "stored, with no effect"),
    PMU_FIXED("perfmon", 7, 1, "there is a PMU"),
    PMU_FIXED("no_bts", 11, 1, "there is no branch trace store"),
    PMU_FIXED("no_pebs", 12, 1, "there is no PEBS"),
    PMU_FIELD("high", 16, 24, "stored, with no effect"),
};

enum { PLATFORM_INFO = 0xce, PERF_STATUS = 0x198, PERF_CTL = 0x199, TURBO_RATIO_LIMIT = 0x1ad };
enum { MISC_USUAL = 0x850089, NO_BTS = 1 << 11, NO_PEBS = 1 << 12 }; /* of MISC_ENABLE */

/* The flags between the ratios are those of a real part. They have no effect. */
static uint64_t platform_info(const struct pmu_profile *profile)
{
    const struct pmu_intel_part *part = profile->data;
    uint64_t ratio = pmu_profile_bus_ratio(profile), lowest = pmu_min(ratio, part->lowest_ratio);

    return 0x3bf3010000 | ratio << 8 | lowest << 40 | lowest << 48;
}

/* Every frequency ratio is that of the base frequency: software cannot move the clock. */
static void add_system(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    uint64_t ratio = pmu_profile_bus_ratio(&builder->profile);
    const struct pmu_row rows[] = {
        PMU_CONSTANT("PLATFORM_ID", 0x17, (uint64_t)part->platform_id << 50,
                     "Which microcode fits"),
        PMU_CONSTANT("SMI_COUNT", 0x34, 0, "System management interrupts, of which there are none"),
        PMU_CONSTANT("FEATURE_CONTROL", 0x3a, 1, "Locked, with VMX off"),
        {"BIOS_SIGN_ID", "UCODE_REV", 0x8b, .reset = (uint64_t)part->x86.microcode << 32,
         .write = pmu_x86_ignore_write, .doc = "The microcode's revision, in the upper half"},
        PMU_CONSTANT("PLATFORM_INFO", PLATFORM_INFO, platform_info(&builder->profile),
                     "Bits 15:8: the base frequency / 100 MHz"),
        {"ARCH_CAPABILITIES", NULL, 0x10a, .absent = !part->states_immunities,
         .flags = PMU_ROW_READ_ONLY, .reset = 0x400000000d10e169,
         .doc = "The leaks through speculation that the core lacks; nothing here speculates"},
        PMU_CONSTANT("PERF_STATUS", PERF_STATUS, ratio << 8, "The frequency ratio in force"),
        {"PERF_CTL", NULL, PERF_CTL, .reset = ratio << 8,
         .doc = "The frequency ratio that software asks for, stored but with no effect"},
        {"MISC_ENABLE", NULL, 0x1a0, PMU_FIELDS(misc_fields),
         .reset = MISC_USUAL | (part->bts ? 0 : NO_BTS) | (part->pebs_counters ? 0 : NO_PEBS),
         .doc = "Features that are present or enabled"},
        PMU_CONSTANT("TURBO_RATIO_LIMIT", TURBO_RATIO_LIMIT, ratio * 0x01010101,
                     "The highest frequency ratios"),
        {"CORE_PERF_LIMIT_REASONS", NULL, part->limit_reasons, .absent = !part->limit_reasons,
         .doc = "Why the clock was held down, stored but with no effect"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_SYSTEM, PMU_X86_SYSTEM_SOURCE);
}

/* The rows give the ratios of the real part, which pmu_config.mhz lowers. */
static void reset(struct pmu_core *core)
{
    uint64_t ratio = pmu_profile_bus_ratio(core->profile);

    pmu_core_poke(core, PLATFORM_INFO, platform_info(core->profile));
    pmu_core_poke(core, PERF_STATUS, ratio << 8);
    pmu_core_poke(core, PERF_CTL, ratio << 8);
    pmu_core_poke(core, TURBO_RATIO_LIMIT, ratio * 0x01010101);
}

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
    if (part->lbr_format != (depth ? 4 : 0) || depth == 1 || depth > PMU_MAX_BRANCHES ||
        depth & (depth - 1))
        return "an LBR other than one of format 4 with 2, 4, 8, 16 or 32 entries";
    if (part->pebs_format != (part->pebs_counters ? 2 : 0) ||
        part->pebs_counters > pmu_min(general, 4))
        return "PEBS other than of format 2 on up to 4 of the general counters";
    return part->l3_slices > 4 ? "counters in more than 4 slices of L3" : NULL;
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
    profile->reset = reset;
    profile->cpuid = pmu_intel_cpuid;
    profile->check = pmu_intel_check;
    pmu_intel_add_counters(builder, part);
    pmu_intel_add_metrics(builder, part);
    pmu_intel_add_lbr(builder, part);
    pmu_intel_add_debug_store(builder, part);
    pmu_intel_add_uncore(builder, part);
    pmu_x86_add_clocks(builder);
    pmu_x86_add_system(builder);
    add_system(builder, part);
}
