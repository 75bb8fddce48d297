/* Intel's system registers: those that a kernel expects, and those that control the core. */
#include "model/x86/intel/intel.h"

enum { FAST_STRINGS = 1 << 0, THERMAL_CONTROL = 1 << 3, PERFMON = 1 << 7, NO_BTS = 1 << 11 };
enum { NO_PEBS = 1 << 12, LIMIT_CPUID = 1 << 22, NO_TPR_MESSAGES = 1 << 23, NO_NX_BIT = 34 };

static const struct pmu_field misc_fields[] = {
    PMU_FLAG("fast_strings", 0, "stored, with no effect"),
    PMU_FLAG("thermal_control", 3, "slow a hot core down; none gets hot"),
    PMU_FIXED("perfmon", 7, 1, "there is a PMU"),
    PMU_FIXED("no_bts", 11, 1, "there is no branch trace store"),
    PMU_FIXED("no_pebs", 12, 1, "there is no PEBS"),
    PMU_FLAG("speedstep", 16, "PERF_CTL sets the clock"),
    PMU_FIXED("monitor", 18, 1, "there is a MONITOR instruction"),
    PMU_FLAG("limit_cpuid", 22, "CPUID says that leaf 2 is its last"),
    PMU_FLAG("no_tpr_messages", 23, "do not tell the chipset the task priority; it is never told"),
    PMU_FLAG("no_nx", NO_NX_BIT, "CPUID does not offer the no-execute bit"),
    PMU_FLAG("no_turbo", 38, "stay at or below the base ratio, as the clock always does"),
};

void pmu_intel_cpuid_controls(const struct pmu_core *core, uint32_t leaf, uint32_t out[4])
{
    enum { SPEEDSTEP = 1 << 7 };
    uint64_t misc = core->registers[PMU_STORED_MISC_ENABLE];

    if (leaf == 0 && misc & LIMIT_CPUID)
        out[PMU_EAX] = 2;
    else if (leaf == 1)
        out[PMU_ECX] |= SPEEDSTEP;
    else if (leaf == 0x80000001 && misc >> NO_NX_BIT & 1)
        out[PMU_EDX] &= ~CPUID_NX;
}

static const struct pmu_field prefetch_fields[] = {
    PMU_FLAG("no_l2_stream", 0, "turn off L2's prefetcher of streams"),
    PMU_FLAG("no_l2_adjacent", 1, "and that of a line's neighbour, which the model lacks"),
    PMU_FLAG("no_l1_stream", 2, "turn off L1D's prefetcher of the next line"),
    PMU_FLAG("no_l1_stride", 3, "and the one that follows each load's stride"),
    PMU_FIELD("no_others", 4, 2, "and two of later cores, which the model lacks"),
};

static void write_prefetch_control(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    pmu_x86_control_prefetchers(core, value, (const uint8_t[]){2, 3, 0});
}

static const struct pmu_field feature_fields[] = {
    PMU_FLAG("cpuid_faults", 0, "CPUID raises #GP above CPL 0"),
};

static bool cpuid_faults(const struct pmu_core *core)
{
    return core->registers[PMU_STORED_FEATURE_ENABLES];
}

void pmu_intel_add_system(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    const struct pmu_row rows[] = {
        PMU_CONSTANT("PLATFORM_ID", 0x17, (uint64_t)part->platform_id << 50,
                     "Which microcode fits"),
        PMU_CONSTANT("SMI_COUNT", 0x34, 0, "System management interrupts, of which there are none"),
        PMU_CONSTANT("FEATURE_CONTROL", 0x3a, 1, "Locked, with VMX off"),
        {"BIOS_SIGN_ID", "UCODE_REV", 0x8b, .reset = (uint64_t)part->x86.microcode << 32,
         .write = pmu_x86_ignore_write, .doc = "The microcode's revision, in the upper half"},
        {"ARCH_CAPABILITIES", NULL, 0x10a, .absent = !part->states_immunities,
         .flags = PMU_ROW_READ_ONLY, .reset = 0x400000000d10e169,
         .doc = "The leaks through speculation that the core lacks; nothing here speculates"},
        {"MISC_FEATURES_ENABLES", NULL, 0x140, .storage = PMU_STORED_FEATURE_ENABLES,
         PMU_FIELDS(feature_fields), .faulting = ~UINT64_C(1),
         .doc = "Lets a kernel trap a program's CPUID"},
        {"MISC_ENABLE", NULL, 0x1a0, .storage = PMU_STORED_MISC_ENABLE, PMU_FIELDS(misc_fields),
         .reset = FAST_STRINGS | THERMAL_CONTROL | PERFMON | PMU_INTEL_SPEEDSTEP | NO_TPR_MESSAGES |
                  (part->bts ? 0 : NO_BTS) | (part->pebs_counters ? 0 : NO_PEBS),
         .doc = "Features that are present or enabled"},
        {"MISC_FEATURE_CONTROL", "PREFETCH_CONTROL", 0x1a4, .storage = PMU_STORED_PREFETCH,
         PMU_FIELDS(prefetch_fields), .write = write_prefetch_control,
         .doc = "Turns this core's hardware prefetchers off"},
    };

    builder->profile.cpuid_faults = cpuid_faults;
    pmu_x86_add_system(builder);
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_SYSTEM, PMU_X86_SYSTEM_SOURCE);
}
