/* Zen 4's L3, data fabric and memory controller counters. Two channels share the traffic evenly. */
#include "model/x86/zen4.h"

#define L3_CTL0 UINT32_C(0xc0010230)
#define DF_CTL0 UINT32_C(0xc0010240)
#define UMC_CTL0 UINT32_C(0xc0010800)

enum {
    FIRST_DF = PMU_ZEN4_L3_COUNTERS,
    FIRST_UMC = FIRST_DF + PMU_ZEN4_DF_COUNTERS,
    UMC_ENABLE_BIT = 31,
    UMC_CLOCKS = 0x00,
    L3_SLICES = 8,
};

enum { L3_EVENT, L3_UMASK, L3_ENABLE, CORE_ID, ALL_SLICES, ALL_CORES, SLICE_ID, THREAD_MASK };
static const struct pmu_field l3_fields[] = {
    [L3_EVENT] = PMU_FIELD("event", 0, 8, "what to count"),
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

static const struct pmu_field umc_fields[] = {
    PMU_FIELD("event", 0, 8, "what to count"),
    PMU_FIELD("rdwrmask", 8, 2, "0 all, 1 only reads, 2 only writes"),
    PMU_FLAG("en", UMC_ENABLE_BIT, "enable the counter"),
};

static uint64_t l3_field(uint64_t select, unsigned field)
{
    return pmu_field_get(&l3_fields[field], select);
}

bool pmu_zen4_l3_unselected(uint64_t select)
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
    setup->boxes = cores * slices;
    setup->box = chosen * slices + l3_field(select, SLICE_ID) % slices;
}

void pmu_zen4_describe_uncore(const struct pmu_core *core, unsigned counter,
                              struct pmu_setup *setup)
{
    uint64_t select = core->package->registers[PMU_STORED_UNCORE_SELECT + counter];

    setup->enabled = select & PMU_SELECT_EN;
    setup->allowed = true;
    setup->width = PMU_X86_COUNTER_BITS;
    if (counter < FIRST_DF) {
        setup->unit = PMU_ZEN4_L3_UNIT;
        setup->select_address = L3_CTL0 + 2 * counter;
        describe_l3(core, select, setup);
    } else if (counter < FIRST_UMC) {
        setup->unit = PMU_ZEN4_DF_UNIT;
        setup->select_address = DF_CTL0 + 2 * (counter - FIRST_DF);
    } else {
        setup->unit = PMU_ZEN4_UMC_UNIT;
        setup->select_address = UMC_CTL0 + 2 * (counter - FIRST_UMC);
        setup->enabled = select >> UMC_ENABLE_BIT & 1;
        setup->box = (counter - FIRST_UMC) * PMU_ZEN4_UMCS / PMU_ZEN4_UMC_COUNTERS;
        setup->boxes = (select & UINT8_MAX) == UMC_CLOCKS ? 0 : PMU_ZEN4_UMCS;
    }
    setup->address = setup->select_address + 1;
    setup->code = select ? pmu_event_code(core->profile->units[setup->unit], select) : 0;
}

static uint64_t read_saturating(const struct pmu_core *core, unsigned counter)
{
    uint64_t value = pmu_uncore_read(core, counter);

    return value >> PMU_X86_COUNTER_BITS ? PMU_MASK(PMU_X86_COUNTER_BITS + 1) : value;
}

static const struct pmu_field umc_count_fields[] = {
    PMU_FIELD("count", 0, PMU_X86_COUNTER_BITS, "events so far; it stops at all ones"),
    PMU_FIXED("saturated", PMU_X86_COUNTER_BITS, 1, "it has stopped"),
};

#define SELECTS(counter, which, format)                                                    \
    .stride = 2, .storage = PMU_STORED_UNCORE_SELECT + (counter), .role = PMU_ROLE_SELECT, \
    .first = (counter), .unit = (which), PMU_FIELDS(format)
#define COUNTERS(counter, format) \
    .stride = 2, .role = PMU_ROLE_COUNTER, .first = (counter), PMU_FIELDS(format)

static const struct pmu_row rows[] = {
    {"L3_PERF_CTL#", NULL, L3_CTL0, PMU_ZEN4_L3_COUNTERS, SELECTS(0, PMU_ZEN4_L3_UNIT, l3_fields),
     .doc = "Chooses what an L3 counter counts"},
    {"L3_PERF_CTR#", NULL, L3_CTL0 + 1, PMU_ZEN4_L3_COUNTERS, COUNTERS(0, pmu_x86_count_field),
     .doc = "An L3 counter"},
    {"DF_PERF_CTL#", "NB_PERF_CTL#", DF_CTL0, PMU_ZEN4_DF_COUNTERS,
     SELECTS(FIRST_DF, PMU_ZEN4_DF_UNIT, df_fields),
     .doc = "Chooses what a data fabric counter counts"},
    {"DF_PERF_CTR#", "NB_PERF_CTR#", DF_CTL0 + 1, PMU_ZEN4_DF_COUNTERS,
     COUNTERS(FIRST_DF, pmu_x86_count_field), .doc = "A data fabric counter"},
    {"UMC_PERF_CTL#", NULL, UMC_CTL0, PMU_ZEN4_UMC_COUNTERS,
     SELECTS(FIRST_UMC, PMU_ZEN4_UMC_UNIT, umc_fields),
     .doc = "Chooses what a memory controller's counter counts; each controller has four"},
    {"UMC_PERF_CTR#", NULL, UMC_CTL0 + 1, PMU_ZEN4_UMC_COUNTERS,
     COUNTERS(FIRST_UMC, umc_count_fields), .read = read_saturating,
     .doc = "A memory controller's counter"},
};

const struct pmu_table pmu_zen4_uncore = {PMU_ROWS(rows), .group = PMU_GROUP_UNCORE};

static const struct pmu_rule l3_rules[] = {
    {0x04, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_L3_READ_MISSES)},
    {0x04, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_L3_WRITE_MISSES)},
    {0x04, PMU_UMASK_HAS(0xfe), PMU_SIGNAL(PMU_SIG_L3_READ_HITS)},
    {0x04, PMU_UMASK_HAS(0xfe), PMU_SIGNAL(PMU_SIG_L3_WRITE_HITS)},
};

static const struct pmu_event_family l3_events[] = {
    PMU_FAMILY("l3_lookup_state", 0x04, "lookups in L3", {"l3_miss", 0x01}, {"l3_hit", 0xfe},
               {"all_coherent_accesses_to_l3", 0xff}),
    {0},
};

const struct pmu_event_unit pmu_zen4_l3_unit = {
    .name = "amd_l3", PMU_FIELDS(l3_fields), PMU_RULES(l3_rules), .families = l3_events};

static const struct pmu_rule df_rules[] = {
    {0x1f, PMU_UMASK_IS(0x7fe), PMU_SIGNAL(PMU_SIG_MEMORY_READS), 0, PMU_ZEN4_UMCS},
    {0x5f, PMU_UMASK_IS(0x7fe), PMU_SIGNAL(PMU_SIG_MEMORY_READS), 1, PMU_ZEN4_UMCS},
    {0x1f, PMU_UMASK_IS(0x7ff), PMU_SIGNAL(PMU_SIG_MEMORY_WRITES), 0, PMU_ZEN4_UMCS},
    {0x5f, PMU_UMASK_IS(0x7ff), PMU_SIGNAL(PMU_SIG_MEMORY_WRITES), 1, PMU_ZEN4_UMCS},
};

static const struct pmu_event_family df_events[] = {
    PMU_EVENT("local_processor_read_data_beats_cs0", 0x700fe1f, "lines read from channel 0"),
    PMU_EVENT("local_processor_read_data_beats_cs1", 0x700fe5f, "lines read from channel 1"),
    PMU_EVENT("local_processor_write_data_beats_cs0", 0x700ff1f, "lines written to channel 0"),
    PMU_EVENT("local_processor_write_data_beats_cs1", 0x700ff5f, "lines written to channel 1"),
    {0},
};

const struct pmu_event_unit pmu_zen4_df_unit = {
    .name = "amd_df", PMU_FIELDS(df_fields), PMU_RULES(df_rules), .families = df_events};

/* DDR5-5200 has a clock of 2.6 GHz, 13/19 of the base frequency, and moves a line in 8 of them. */
static const struct pmu_rule umc_rules[] = {
    {UMC_CLOCKS, PMU_ANY_UMASK, PMU_TIMES(13, PMU_SIG_TIME), 0, 19},
    {0x0a, .care = 2, PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {0x0a, .care = 1, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
    {0x14, .care = 2, PMU_TIMES(8, PMU_SIG_MEMORY_READS)},
    {0x14, .care = 1, PMU_TIMES(8, PMU_SIG_MEMORY_WRITES)},
};

#define BY_DIRECTION       \
    {"all", 0}, {"rd", 1}, \
    {                      \
        "wr", 2            \
    }

static const struct pmu_event_family umc_events[] = {
    PMU_EVENT("umc_mem_clk", UMC_CLOCKS, "cycles of the memory clock"),
    PMU_FAMILY("umc_act_cmd", 0x05, "rows opened", BY_DIRECTION),
    PMU_FAMILY("umc_pchg_cmd", 0x06, "rows closed", BY_DIRECTION),
    PMU_FAMILY("umc_cas_cmd", 0x0a, "lines moved to or from DRAM", BY_DIRECTION),
    PMU_FAMILY("umc_data_slot_clks", 0x14, "memory clocks with data on the bus", BY_DIRECTION),
    {0},
};

const struct pmu_event_unit pmu_zen4_umc_unit = {.name = "amd_umc",
                                                 PMU_FIELDS(umc_fields),
                                                 .umask_name = "rdwrmask",
                                                 PMU_RULES(umc_rules),
                                                 .families = umc_events};
