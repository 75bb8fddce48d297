/*
 * Broadwell's L3 slices (CBox), its arbiter (ARB) and its uncore clock, which runs at the base
 * frequency. There is a slice for each core, up to four, and they share the traffic evenly.
 */
#include "model/x86/broadwell.h"

enum { ARB_CTR0 = 0x3b0, ARB_SELECT0 = 0x3b2, CBOX_SELECT0 = 0x700, CBOX_CTR0 = 0x706 };
enum { FIXED_CTRL = 0x394, FIXED_CTR = 0x395, CBOX_STRIDE = 0x10 };
enum { BOXES = 4, COUNTER_BITS = 44, CLOCK_EVENT = 0xff };

/* Counter 0 of each slice, counter 1 of each slice, the arbiter's two, the clock. */
enum { FIRST_ARB = 2 * BOXES, CLOCK = FIRST_ARB + 2 };
enum { STATUS_CLOCK = 0, STATUS_ARB = 1, STATUS_CBOX = 3 };

static unsigned slices(const struct pmu_core *core)
{
    return pmu_min(core->package->core_count, BOXES);
}

void pmu_broadwell_describe_uncore(const struct pmu_core *core, unsigned counter,
                                   struct pmu_setup *setup)
{
    const uint64_t *registers = core->package->registers;
    uint64_t select = registers[PMU_STORED_UNCORE_SELECT + counter];

    setup->code = select & PMU_SELECT_CODE;
    setup->unit = PMU_BROADWELL_CBOX_UNIT;
    setup->width = COUNTER_BITS;
    setup->enabled = select & PMU_SELECT_EN;
    setup->allowed = registers[PMU_STORED_ENABLE] & PMU_BROADWELL_UNCORE_ENABLE;
    if (counter < FIRST_ARB) {
        setup->box = counter % BOXES;
        setup->boxes = slices(core);
        setup->allowed &= setup->box < setup->boxes;
        setup->select_address = CBOX_SELECT0 + setup->box * CBOX_STRIDE + counter / BOXES;
        setup->address = setup->select_address + (CBOX_CTR0 - CBOX_SELECT0);
        setup->status_bit = STATUS_CBOX;
    } else if (counter < CLOCK) {
        setup->unit = PMU_BROADWELL_ARB_UNIT;
        setup->select_address = ARB_SELECT0 + counter - FIRST_ARB;
        setup->address = ARB_CTR0 + counter - FIRST_ARB;
        setup->status_bit = STATUS_ARB;
    } else {
        setup->code = CLOCK_EVENT;
        setup->select_address = FIXED_CTRL;
        setup->address = FIXED_CTR;
        setup->width = PMU_X86_COUNTER_BITS;
        setup->status_bit = STATUS_CLOCK;
    }
}

/* Uncore counters keep their carries above their width, which is how a wrap is seen. */
static uint64_t read_status(const struct pmu_core *core, unsigned index)
{
    uint64_t status = core->package->registers[PMU_STORED_STATUS];

    (void)index;
    for (unsigned i = 0; i < PMU_BROADWELL_UNCORE_COUNTERS; i++) {
        const struct pmu_setup *setup = &core->package->uncore[i].setup;

        if (pmu_uncore_read(core, i) >> setup->width)
            status |= PMU_BIT(setup->status_bit);
    }
    return status;
}

static void clear_status(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->package->registers[PMU_STORED_STATUS] = read_status(core, index) & ~value;
    for (unsigned i = 0; i < PMU_BROADWELL_UNCORE_COUNTERS; i++)
        pmu_uncore_write(core, i,
                         pmu_uncore_read(core, i) & PMU_MASK(core->package->uncore[i].setup.width));
}

static void write_counter(struct pmu_core *core, unsigned counter, uint64_t value)
{
    clear_status(core, 0, 0);
    pmu_uncore_write(core, counter, value);
}

static uint64_t read_configuration(const struct pmu_core *core, unsigned index)
{
    (void)index;
    return slices(core) + 1;
}

static const struct pmu_field control_fields[] = {
    PMU_FIELD("pmi_cores", 0, 7, "the cores that get the uncore's PMI (not modelled)"),
    PMU_FLAG("en", 29, "let all uncore counters run"),
    PMU_FLAG("wake_on_pmi", 30, "wake those cores for it (not modelled)"),
    PMU_FLAG("freeze_on_pmi", 31, "stop all uncore counters at it (not modelled)"),
};

static const struct pmu_field status_fields[] = {
    PMU_FLAG("fixed", STATUS_CLOCK, "the clock counter has wrapped"),
    PMU_FIELD("arb", STATUS_ARB, 2, "bit 0: a counter of the arbiter has wrapped"),
    PMU_FLAG("cbox", STATUS_CBOX, "a counter of a slice has wrapped"),
};

#define FIELD_INT PMU_FLAG("int", 20, "raise a PMI on overflow (not modelled)")

static const struct pmu_field clock_fields[] = {FIELD_INT, PMU_FIELD_EN};

static const struct pmu_field select_fields[] = {
    PMU_FIELD("event", 0, 8, "what to count"),
    PMU_FIELD_UMASK,
    PMU_FIELD_EDGE,
    PMU_FLAG("pc", 19, "stored, with no effect"),
    FIELD_INT,
    PMU_FIELD_EN,
    PMU_FIELD_INV,
    PMU_FIELD("cmask", 24, 5, "a threshold (not modelled)"),
};

static const struct pmu_field count_fields[] = {
    PMU_FIELD("count", 0, COUNTER_BITS, "events so far; it wraps and goes on counting"),
};

#define SELECTS(counter, which)                                                                   \
    .storage = PMU_STORED_UNCORE_SELECT + (counter), .role = PMU_ROLE_SELECT, .first = (counter), \
    .unit = (which), PMU_FIELDS(select_fields), .doc = "Chooses what that counter counts"
#define COUNTERS(counter, format) \
    .role = PMU_ROLE_COUNTER, .first = (counter), PMU_FIELDS(format), .write = write_counter

static const struct pmu_row rows[] = {
    {"UNC_PERF_GLOBAL_CTRL", NULL, 0x391, .storage = PMU_STORED_ENABLE, PMU_FIELDS(control_fields),
     .doc = "Starts and stops all uncore counters at once"},
    {"UNC_PERF_GLOBAL_STATUS", NULL, 0x392, PMU_FIELDS(status_fields), .live = PMU_ALL_BITS,
     .read = read_status, .write = clear_status, .doc = "Uncore overflows; a 1 clears that bit"},
    {"UNC_PERF_FIXED_CTRL", NULL, FIXED_CTRL, .storage = PMU_STORED_UNCORE_SELECT + CLOCK,
     PMU_FIELDS(clock_fields), .doc = "Enables the uncore's clock counter"},
    {"UNC_PERF_FIXED_CTR", NULL, FIXED_CTR, COUNTERS(CLOCK, pmu_x86_count_field),
     .doc = "Cycles of the uncore's clock"},
    {"UNC_CBO_CONFIG", NULL, 0x396, .flags = PMU_ROW_READ_ONLY, .read = read_configuration,
     .doc = "One more than the number of L3 slices"},
    {"UNC_ARB_PERFCTR#", NULL, ARB_CTR0, 2, COUNTERS(FIRST_ARB, count_fields),
     .doc = "A counter of the arbiter"},
    {"UNC_ARB_PERFEVTSEL#", NULL, ARB_SELECT0, 2, SELECTS(FIRST_ARB, PMU_BROADWELL_ARB_UNIT)},
    {"UNC_CBO_#_PERFCTR0", NULL, CBOX_CTR0, BOXES, CBOX_STRIDE, COUNTERS(0, count_fields),
     .doc = "The first counter of an L3 slice"},
    {"UNC_CBO_#_PERFEVTSEL0", NULL, CBOX_SELECT0, BOXES, CBOX_STRIDE,
     SELECTS(0, PMU_BROADWELL_CBOX_UNIT)},
    {"UNC_CBO_#_PERFCTR1", NULL, CBOX_CTR0 + 1, BOXES, CBOX_STRIDE, COUNTERS(BOXES, count_fields),
     .doc = "The second counter of an L3 slice"},
    {"UNC_CBO_#_PERFEVTSEL1", NULL, CBOX_SELECT0 + 1, BOXES, CBOX_STRIDE,
     SELECTS(BOXES, PMU_BROADWELL_CBOX_UNIT)},
};

const struct pmu_table pmu_broadwell_uncore = {PMU_ROWS(rows), PMU_GROUP_UNCORE, true};

/* A lookup's unit mask is a type and states. L3 keeps no states, so a hit needs all of M, E and S.
 */
#define LOOKUPS(types, state, signal)                              \
    {                                                              \
        0x34, PMU_UMASK_HAS((types) | (state)), PMU_SIGNAL(signal) \
    }
#define READ_OR_ANY(state, signal)                                               \
    LOOKUPS(0x80, state, signal),                                                \
    {                                                                            \
        0x34, .care = 0x90 | (state), .want = 0x10 | (state), PMU_SIGNAL(signal) \
    }
#define WRITE_OR_ANY(state, signal)                                              \
    LOOKUPS(0x80, state, signal),                                                \
    {                                                                            \
        0x34, .care = 0xa0 | (state), .want = 0x20 | (state), PMU_SIGNAL(signal) \
    }

static const struct pmu_rule cbox_rules[] = {
    {CLOCK_EVENT, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_TIME)},
    READ_OR_ANY(0x07, PMU_SIG_L3_READ_HITS),
    READ_OR_ANY(0x08, PMU_SIG_L3_READ_MISSES),
    WRITE_OR_ANY(0x07, PMU_SIG_L3_WRITE_HITS),
    WRITE_OR_ANY(0x08, PMU_SIG_L3_WRITE_MISSES),
    {0x22, PMU_UMASK_HAS(0x41), PMU_SIGNAL(PMU_SIG_SNOOP_MISSES)},
    {0x22, PMU_UMASK_HAS(0x44), PMU_SIGNAL(PMU_SIG_SNOOP_CLEAN_HITS)},
    {0x22, PMU_UMASK_HAS(0x48), PMU_SIGNAL(PMU_SIG_SNOOP_DIRTY_HITS)},
};

static const struct pmu_event_family cbox_events[] = {
    PMU_EVENT("clockticks", CLOCK_EVENT, "cycles of the uncore's clock"),
    PMU_FAMILY("unc_clock", CLOCK_EVENT, "cycles of the uncore's clock", {"socket", 0}),
    PMU_FAMILY("unc_cbo_cache_lookup", 0x34, "lookups in L3, by type and by the line's state",
               {"any_es", 0x86}, {"any_i", 0x88}, {"any_m", 0x81}, {"any_mesi", 0x8f},
               {"read_es", 0x16}, {"read_i", 0x18}, {"read_m", 0x11}, {"read_mesi", 0x1f},
               {"write_es", 0x26}, {"write_m", 0x21}, {"write_mesi", 0x2f}),
    PMU_FAMILY("unc_cbo_xsnp_response", 0x22, "snoops of another core, by what they found",
               {"hitm_xcore", 0x48}, {"hit_xcore", 0x44}, {"miss_eviction", 0x81},
               {"miss_xcore", 0x41}),
    {0},
};

const struct pmu_event_unit pmu_broadwell_cbox_unit = {.name = "uncore_cbox",
                                                       .alias = "uncore_cbox_0",
                                                       PMU_FIELDS(select_fields),
                                                       PMU_RULES(cbox_rules),
                                                       .families = cbox_events};

static const struct pmu_rule arb_rules[] = {
    {0x81, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {0x81, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
    {0x81, .care = 0x03, .want = 0x02, PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {0x81, .care = 0x21, .want = 0x20, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
};

static const struct pmu_event_family arb_events[] = {
    PMU_FAMILY("unc_arb_trk_occupancy", 0x80, "requests to memory in flight, summed over cycles",
               {"all", 0x01}, {"drd_direct", 0x02}),
    PMU_FAMILY("unc_arb_trk_requests", 0x81, "requests to memory", {"all", 0x01},
               {"drd_direct", 0x02}, {"writes", 0x20}),
    PMU_FAMILY("unc_arb_coh_trk_requests", 0x84, "coherency requests", {"all", 0x01}),
    {0},
};

const struct pmu_event_unit pmu_broadwell_arb_unit = {
    .name = "uncore_arb", PMU_FIELDS(select_fields), PMU_RULES(arb_rules), .families = arb_events};

/* The memory controller's registers are a device's. These are Linux's numbers for them. */
static const struct pmu_field imc_format[] = {PMU_FIELD("event", 0, 8, "the register")};

static const struct pmu_rule imc_rules[] = {
    {1, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {2, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
    {3, PMU_ANY_UMASK, PMU_NOTHING},
    {4, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {4, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
    {5, PMU_ANY_UMASK, PMU_NOTHING},
};

static const struct pmu_event_family imc_events[] = {
    PMU_EVENT("data_reads", 1, "lines read from DRAM"),
    PMU_EVENT("data_writes", 2, "lines written to DRAM"),
    PMU_EVENT("gt_requests", 3, "requests from graphics"),
    PMU_EVENT("ia_requests", 4, "requests from the cores"),
    PMU_EVENT("io_requests", 5, "requests from devices"),
    {0},
};

const struct pmu_event_unit pmu_broadwell_imc_unit = {.name = "uncore_imc",
                                                      .qualified = true,
                                                      .scale_unit = "MiB",
                                                      .scale = 64.0 / (1 << 20),
                                                      PMU_FIELDS(imc_format),
                                                      PMU_RULES(imc_rules),
                                                      .families = imc_events};
