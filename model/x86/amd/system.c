/* AMD's system registers: those that a kernel expects, and those that control the core. */
#include "model/x86/amd/amd.h"

enum { CPUID_FAULTS_BIT = 35 };

static bool cpuid_faults(const struct pmu_core *core)
{
    return core->registers[PMU_AMD_STORED_HWCR] >> CPUID_FAULTS_BIT & 1;
}

static const struct pmu_field load_store_fields[] = {
    PMU_FIELD("low", 0, 54, "stored, with no effect"),
    PMU_FLAG("no_spec_lock_map", 54, "do not speculate on locks, which makes counts too high"),
    PMU_FIELD("high", 55, 9, "stored, with no effect"),
};

static const struct pmu_field prefetch_fields[] = {
    PMU_FLAG("no_l1_stream", 0, "turn off L1D's prefetcher of streams"),
    PMU_FLAG("no_l1_stride", 1, "and the one that follows each load's stride"),
    PMU_FLAG("no_l1_region", 2, "and that of patterns in a region, which the model lacks"),
    PMU_FLAG("no_l2_stream", 3, "turn off L2's prefetcher of streams"),
    PMU_FLAG("no_up_down", 5, "and that of a line's neighbour, which the model lacks"),
};

static void write_prefetch_control(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    pmu_x86_control_prefetchers(core, value, (const uint8_t[]){0, 1, 3});
}

#define STORED(name, address, value, what) \
    PMU_ENTRY(name, NULL, address, .reset = (value), .doc = what ", stored but with no effect")

void pmu_amd_add_system(struct pmu_x86_builder *builder, const struct pmu_amd_part *part)
{
    uint32_t offered = part->x86.extended_21_eax;
    const struct pmu_field hwcr_fields[] = {
        PMU_FIELD("low", 0, 24,
                  "stored, with no effect; bit 4: INVD writes back, as it always does"),
        PMU_FIXED("tsc_at_p0", 24, 1, "the TSC runs at the frequency of P-state 0"),
        PMU_FIELD("middle", 25, 5, "stored, with no effect"),
        PMU_FLAG("irperf_en", 30, "IRPERF counts"),
        PMU_FIELD("high", 31, 4, "stored, with no effect"),
        PMU_FIELD("cpuid_faults", CPUID_FAULTS_BIT, !!(offered & CPUID_USER_CPUID_FAULTS),
                  "CPUID raises #GP above CPL 0"),
    };
    const struct pmu_row rows[] = {
        {"PATCH_LEVEL", NULL, 0x8b, .reset = part->x86.microcode, .write = pmu_x86_ignore_write,
         .doc = "The microcode's revision"},
        {"PREFETCH_CONTROL", NULL, 0xc0000108, .absent = !(offered & CPUID_PREFETCH_CONTROL),
         .storage = PMU_STORED_PREFETCH, PMU_FIELDS(prefetch_fields),
         .write = write_prefetch_control, .doc = "Turns this core's hardware prefetchers off"},
        STORED("SYSCFG", 0xc0010010, 0, "System configuration"),
        {"HWCR", NULL, 0xc0010015, .storage = PMU_AMD_STORED_HWCR, PMU_FIELDS(hwcr_fields),
         .reset = 0x189006011, .doc = "Hardware configuration"},
        STORED("TOP_MEM", 0xc001001a, 0, "The end of RAM below 4G"),
        STORED("TOP_MEM2", 0xc001001d, 0, "The end of RAM above 4G"),
        STORED("NB_CFG", 0xc001001f, 0, "North bridge configuration"),
        STORED("MMIO_CONF_BASE", 0xc0010058, 0, "The place of memory-mapped PCI configuration"),
        {"LS_CFG", NULL, 0xc0011020, .storage = PMU_AMD_STORED_LS_CFG,
         PMU_FIELDS(load_store_fields), .doc = "Load and store configuration"},
        STORED("DE_CFG", 0xc0011029, 0x2, "Decoder configuration"),
        STORED("BP_CFG", 0xc001102e, 0, "Branch predictor configuration"),
    };

    builder->profile.cpuid_faults = cpuid_faults;
    pmu_x86_add_system(builder);
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_SYSTEM, PMU_X86_SYSTEM_SOURCE);
}
