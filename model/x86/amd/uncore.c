/*
 * AMD's uncore: the counters of L3, of the data fabric (DF) and of the memory controllers (UMC),
 * which share the traffic evenly. None of them interrupts.
 */
#include "model/x86/amd/amd.h"

#define L3_CTL0 UINT32_C(0xc0010230)
#define DF_CTL0 UINT32_C(0xc0010240)
#define UMC_CTL0 UINT32_C(0xc0010800)

/* The model numbers L3's counters first, then room for 16 of the DF's, then the UMCs'. */
enum { L3_COUNTERS = 6, FIRST_DF = L3_COUNTERS, FIRST_UMC = FIRST_DF + 16 };
enum { UMC_ENABLE_BIT = 31, L3_SLICES = 8, FIRST_EVENT_OF_EXIT = 0x90 };

enum { L3_EVENT, L3_UMASK, L3_ENABLE, CORE_ID, ALL_SLICES, ALL_CORES, SLICE_ID, THREAD_MASK };
static const struct pmu_field l3_fields[] = {
    [L3_EVENT] = PMU_FIELD_EVENT,
    [L3_UMASK] = PMU_FIELD_UMASK,
    [L3_ENABLE] = PMU_FIELD_EN,
    [CORE_ID] = PMU_FIELD("coreid", 42, 3, "count this core, which the model gives an even share"),
    [ALL_SLICES] = PMU_FLAG("enallslices", 46, "count all slices"),
    [ALL_CORES] = PMU_FLAG("enallcores", 47, "count all cores"),
    [SLICE_ID] = PMU_FIELD("sliceid", 48, 3, "count this slice, an even eighth"),
    [THREAD_MASK] = PMU_FIELD("threadmask", 56, 2, "bit n: count thread n; only thread 0 exists"),
};

static const struct pmu_field df_fields[] = {
    PMU_SPLIT("event", 0, 8, 32, 6, "what to count"),
    PMU_SPLIT("umask", 8, 8, 24, 4, "which kinds of that event"),
    PMU_FIELD_EN,
};

enum { EVENT_HIGH = 3 };
static const struct pmu_field older_df_fields[] = {
    PMU_SPLIT("event", 0, 8, 32, 4, "what to count"),
    PMU_FIELD_UMASK,
    PMU_FIELD_EN,
    [EVENT_HIGH] =
        PMU_FIELD("event_high", 59, 2, "bits 13:12 of the event; with these, nothing counts"),
};

static const struct pmu_field umc_fields[] = {
    PMU_FIELD_EVENT,
    PMU_FIELD("rdwrmask", 8, 2, "0 all, 1 only reads, 2 only writes"),
    PMU_FLAG("en", UMC_ENABLE_BIT, "enable the counter"),
};

static uint64_t l3_field(uint64_t select, unsigned field)
{
    return pmu_field_get(&l3_fields[field], select);
}

bool pmu_amd_l3_unselected(uint64_t select)
{
    return !l3_field(select, THREAD_MASK) ||
           !(l3_field(select, ALL_SLICES) | l3_field(select, SLICE_ID) |
             l3_field(select, ALL_CORES) | l3_field(select, CORE_ID));
}

static void describe_l3(const struct pmu_core *core, uint64_t select, struct pmu_setup *setup)
{
    unsigned cores = l3_field(select, ALL_CORES) ? 1 : core->package->core_count;
    unsigned slices = l3_field(select, ALL_SLICES) ? 1 : L3_SLICES;
    unsigned chosen = l3_field(select, ALL_CORES) ? 0 : l3_field(select, CORE_ID);

    setup->allowed = (l3_field(select, THREAD_MASK) & 1) && chosen < cores;
    /* The misses are timed as they leave L3, which has one way out for all slices and cores. */
    setup->boxes = l3_field(select, L3_EVENT) >= FIRST_EVENT_OF_EXIT ? 0 : cores * slices;
    setup->box = chosen * slices + l3_field(select, SLICE_ID) % slices;
}

static void describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    uint64_t select = core->package->registers[PMU_STORED_UNCORE_SELECT + counter];

    setup->enabled = select & PMU_SELECT_EN;
    setup->allowed = true;
    setup->width = PMU_AMD_COUNTER_BITS;
    if (counter < FIRST_DF) {
        setup->unit = PMU_AMD_L3_UNIT;
        setup->select_address = L3_CTL0 + 2 * counter;
        describe_l3(core, select, setup);
    } else if (counter < FIRST_UMC) {
        setup->unit = PMU_AMD_DF_UNIT;
        setup->select_address = DF_CTL0 + 2 * (counter - FIRST_DF);
        setup->allowed = !pmu_field_get(&older_df_fields[EVENT_HIGH], select);
    } else {
        setup->unit = PMU_AMD_UMC_UNIT;
        setup->select_address = UMC_CTL0 + 2 * (counter - FIRST_UMC);
        setup->enabled = select >> UMC_ENABLE_BIT & 1;
        setup->box = (counter - FIRST_UMC) / PMU_AMD_COUNTERS_PER_UMC;
        setup->boxes = (select & UINT8_MAX) == PMU_AMD_UMC_CLOCKS ? 0 : pmu_amd(core)->umcs;
    }
    setup->address = setup->select_address + 1;
    setup->code = select ? pmu_event_code(core->profile->units[setup->unit], select) : 0;
}

static uint64_t read_saturating(const struct pmu_core *core, unsigned counter)
{
    uint64_t value = pmu_uncore_read(core, counter);

    return value >> PMU_AMD_COUNTER_BITS ? PMU_MASK(PMU_AMD_COUNTER_BITS + 1) : value;
}

static const struct pmu_field umc_count_fields[] = {
    PMU_FIELD("count", 0, PMU_AMD_COUNTER_BITS, "events so far; it stops at all ones"),
    PMU_FIXED("saturated", PMU_AMD_COUNTER_BITS, 1, "it has stopped"),
};

#define SELECTS(counter, which)                                                            \
    .stride = 2, .storage = PMU_STORED_UNCORE_SELECT + (counter), .role = PMU_ROLE_SELECT, \
    .first = (counter), .unit = (which)
#define COUNTERS(counter, format) \
    .stride = 2, .role = PMU_ROLE_COUNTER, .first = (counter), PMU_FIELDS(format)

void pmu_amd_add_uncore(struct pmu_x86_builder *builder, const struct pmu_amd_part *part)
{
    uint8_t umc_counters = part->umcs * PMU_AMD_COUNTERS_PER_UMC;
    const struct pmu_field *df = part->perfmon_v2 ? df_fields : older_df_fields;
    uint8_t df_count = part->perfmon_v2 ? PMU_COUNT(df_fields) : PMU_COUNT(older_df_fields);
    const struct pmu_row rows[] = {
        {"L3_PERF_CTL#", NULL, L3_CTL0, L3_COUNTERS, SELECTS(0, PMU_AMD_L3_UNIT),
         PMU_FIELDS(l3_fields), .doc = "Chooses what an L3 counter counts"},
        {"L3_PERF_CTR#", NULL, L3_CTL0 + 1, L3_COUNTERS, COUNTERS(0, pmu_amd_count_field),
         .doc = "An L3 counter"},
        {"DF_PERF_CTL#", "NB_PERF_CTL#", DF_CTL0, part->df_counters,
         SELECTS(FIRST_DF, PMU_AMD_DF_UNIT), .fields = df, .field_count = df_count,
         .doc = "Chooses what a data fabric counter counts"},
        {"DF_PERF_CTR#", "NB_PERF_CTR#", DF_CTL0 + 1, part->df_counters,
         COUNTERS(FIRST_DF, pmu_amd_count_field), .doc = "A data fabric counter"},
        {"UMC_PERF_CTL#", NULL, UMC_CTL0, umc_counters, .absent = !umc_counters,
         SELECTS(FIRST_UMC, PMU_AMD_UMC_UNIT), PMU_FIELDS(umc_fields),
         .doc = "Chooses what a memory controller's counter counts; each controller has four"},
        {"UMC_PERF_CTR#", NULL, UMC_CTL0 + 1, umc_counters, .absent = !umc_counters,
         COUNTERS(FIRST_UMC, umc_count_fields), .read = read_saturating,
         .doc = "A memory controller's counter"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_UNCORE, "events/amd/uncore.c, include/asm/perf_event.h");
    PMU_ADD_UNIT(builder, "amd_l3", PMU_FIELDS(l3_fields));
    PMU_ADD_UNIT(builder, "amd_df", .fields = df, .field_count = df_count);
    if (umc_counters)
        PMU_ADD_UNIT(builder, "amd_umc", PMU_FIELDS(umc_fields), .umask_name = "rdwrmask");
    builder->profile.uncore_counters = FIRST_UMC + umc_counters;
    builder->profile.describe_uncore = describe;
}
