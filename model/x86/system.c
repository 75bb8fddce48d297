/* The system registers of both vendors, and what the controls of either have in common. */
#include "model/x86/x86.h"

void pmu_x86_scale_clock(struct pmu_core *core, unsigned times, unsigned over)
{
    uint64_t hz = core->profile->base_hz * times / over;

    if (hz != core->clock.hz)
        pmu_core_set_clock(core, hz, NULL);
}

void pmu_x86_control_prefetchers(struct pmu_core *core, uint64_t value, const uint8_t bits[3])
{
    core->registers[PMU_STORED_PREFETCH] = value;
    pmu_pipeline_disable_prefetchers(core->pipeline,
                                     (value >> bits[0] & 1 ? PMU_PREFETCHER_L1_STREAM : 0) |
                                         (value >> bits[1] & 1 ? PMU_PREFETCHER_L1_STRIDE : 0) |
                                         (value >> bits[2] & 1 ? PMU_PREFETCHER_L2_STREAM : 0));
}

const struct pmu_field pmu_x86_rapl_unit_fields[] = {
    PMU_FIXED("power", 0, 4, "power is in 2^-n watts"),
    PMU_FIXED("energy", 8, 5, "energy is in 2^-n joules"),
    PMU_FIXED("time", 16, 4, "time is in 2^-n seconds"),
};

enum { UNCACHEABLE, WRITE_COMBINING, WRITE_BACK = 6, WEAKLY_UNCACHEABLE };
enum { FIXED_ENABLED = 1 << 10, RANGES_ENABLED = 1 << 11, RANGE_VALID = 1 << 11 };

static bool bypasses_caches(uint8_t type)
{
    return type == UNCACHEABLE || type == WRITE_COMBINING || type == WEAKLY_UNCACHEABLE;
}

/* The first megabyte has a byte for each range: 8 of 64K, then 16 of 16K, then 64 of 4K. */
static uint8_t fixed_type(const struct pmu_core *core, uint64_t pa)
{
    unsigned range = pa < 0x80000   ? pa >> 16
                     : pa < 0xc0000 ? 8 + ((pa - 0x80000) >> 14)
                                    : 24 + ((pa - 0xc0000) >> 12);

    return core->registers[PMU_STORED_FIXED_TYPES + range / 8] >> range % 8 * 8;
}

/* The model has no write-through cache, so every type either is cached or is not. */
static bool is_uncached(const struct pmu_core *core, uint64_t pa, unsigned attribute)
{
    const uint64_t *registers = core->registers;
    uint64_t usual = registers[PMU_STORED_DEFAULT_TYPE];
    bool matched = false;

    if (!(usual & RANGES_ENABLED) || bypasses_caches(registers[PMU_STORED_PAT] >> attribute * 8))
        return true;
    if (usual & FIXED_ENABLED && pa < 1 << 20)
        return bypasses_caches(fixed_type(core, pa));
    for (unsigned i = 0; i < PMU_X86_RANGES; i++) {
        uint64_t base = registers[PMU_STORED_RANGE_BASE + i];
        uint64_t mask = registers[PMU_STORED_RANGE_MASK + i];

        if (!(mask & RANGE_VALID) || ((pa ^ base) & mask) >> 12)
            continue;
        if (bypasses_caches(base))
            return true;
        matched = true;
    }
    return !matched && bypasses_caches(usual);
}

static const struct pmu_field prediction_fields[] = {
    PMU_COMMAND("ibpb", 0, 1, "forget all predictions"),
};

static void write_prediction_command(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    if (value)
        pmu_pipeline_flush(core->pipeline, PMU_FLUSH_PREDICTOR, 0);
}

#define MTRR(name, address, place, ...)                             \
    PMU_ENTRY(name, NULL, address, __VA_ARGS__, .storage = (place), \
              .doc = "A range's memory type. Types 0 and 1 pass the caches by")

/* Firmware has left the variable ranges unused, and made write-back the default type. */
void pmu_x86_add_system(struct pmu_x86_builder *builder)
{
    const struct pmu_x86_part *part = builder->profile.data;
    bool barriers = part->extended_8_ebx & CPUID_IBPB || part->leaf_7_edx & CPUID_IBRS_AND_IBPB;
    const struct pmu_row rows[] = {
        {"SPEC_CTRL", NULL, 0x48, .absent = !barriers,
         .doc = "Limits on speculation, which always hold: no wrong path is ever run"},
        {"PRED_CMD", NULL, 0x49, .absent = !barriers, .flags = PMU_ROW_WRITE_ONLY,
         PMU_FIELDS(prediction_fields), .faulting = ~UINT64_C(1), .write = write_prediction_command,
         .doc = "Clears the branch predictor"},
        PMU_CONSTANT("MTRRCAP", 0xfe, 0x500 | PMU_X86_RANGES, "The memory type ranges that exist"),
        MTRR("MTRR_PHYSBASE#", 0x200, PMU_STORED_RANGE_BASE, PMU_X86_RANGES, .stride = 2),
        MTRR("MTRR_PHYSMASK#", 0x201, PMU_STORED_RANGE_MASK, PMU_X86_RANGES, .stride = 2),
        MTRR("MTRR_FIX64K", 0x250, PMU_STORED_FIXED_TYPES, .count = 1),
        MTRR("MTRR_FIX16K_#", 0x258, PMU_STORED_FIXED_TYPES + 1, .count = 2),
        MTRR("MTRR_FIX4K_#", 0x268, PMU_STORED_FIXED_TYPES + 3, .count = 8),
        MTRR("MTRR_DEF_TYPE", 0x2ff, PMU_STORED_DEFAULT_TYPE, .reset = RANGES_ENABLED | WRITE_BACK),
        {"PAT", "CR_PAT", 0x277, .storage = PMU_STORED_PAT, .reset = 0x0007040600070406,
         .faulting = 0xf8f8f8f8f8f8f8f8,
         .doc = "The memory types that pages choose from. Types 0, 1 and 7 pass the caches by"},
        {"MCG_CAP", NULL, 0x179, .flags = PMU_ROW_READ_ONLY,
         .doc = "There are no machine-check banks"},
        {"MCG_STATUS", NULL, 0x17a, .doc = "No machine check is ever raised"},
    };

    builder->profile.is_uncached = is_uncached;
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_SYSTEM, PMU_X86_SYSTEM_SOURCE);
}
