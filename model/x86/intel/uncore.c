/*
 * The uncore of Intel's client parts: the counters of the L3 slices (CBox), of the arbiter (ARB)
 * and of the uncore's clock, which runs at the base frequency. There is a slice for each core, up
 * to the part's limit, and the slices share the traffic evenly.
 */
#include "model/x86/intel/intel.h"

enum { ARB_CTR0 = 0x3b0, ARB_SELECT0 = 0x3b2, CBOX_SELECT0 = 0x700, CBOX_CTR0 = 0x706 };
enum { FIXED_CTRL = 0x394, FIXED_CTR = 0x395, CBOX_STRIDE = 0x10 };
enum { COUNTER_BITS = 44, CLOCK_BITS = 48 };

/* Counters in order: the clock, the arbiter's two, each slice's first, each one's second. */
enum { CLOCK, FIRST_ARB, FIRST_CBOX = FIRST_ARB + 2 };
enum { STATUS_CLOCK = 0, STATUS_ARB = 1, STATUS_CBOX = 3 };

static unsigned slices(const struct pmu_core *core)
{
    return pmu_min(core->package->core_count, pmu_intel(core)->l3_slices);
}

static void describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    const uint64_t *registers = core->package->registers;
    uint64_t select = registers[PMU_STORED_UNCORE_SELECT + counter];

    setup->code = select & PMU_SELECT_CODE;
    setup->unit = PMU_INTEL_CBOX_UNIT;
    setup->width = COUNTER_BITS;
    setup->enabled = select & PMU_SELECT_EN;
    setup->allowed = registers[PMU_STORED_ENABLE] & PMU_INTEL_UNCORE_ENABLE;
    if (counter >= FIRST_CBOX) {
        unsigned number = counter - FIRST_CBOX, most = pmu_intel(core)->l3_slices;

        setup->box = number % most;
        setup->boxes = slices(core);
        setup->allowed &= setup->box < setup->boxes;
        setup->select_address = CBOX_SELECT0 + setup->box * CBOX_STRIDE + number / most;
        setup->address = setup->select_address + (CBOX_CTR0 - CBOX_SELECT0);
        setup->status_bit = STATUS_CBOX;
    } else if (counter >= FIRST_ARB) {
        setup->unit = PMU_INTEL_ARB_UNIT;
        setup->select_address = ARB_SELECT0 + counter - FIRST_ARB;
        setup->address = ARB_CTR0 + counter - FIRST_ARB;
        setup->status_bit = STATUS_ARB;
    } else {
        setup->code = PMU_INTEL_UNCORE_CLOCK;
        setup->select_address = FIXED_CTRL;
        setup->address = FIXED_CTR;
        setup->width = CLOCK_BITS;
        setup->status_bit = STATUS_CLOCK;
    }
}

/* The model keeps all 64 bits of an uncore counter, so any bit above its width shows a wrap. */
static uint64_t read_status(const struct pmu_core *core, unsigned index)
{
    uint64_t status = core->package->registers[PMU_STORED_STATUS];

    (void)index;
    for (unsigned i = 0; i < core->profile->uncore_counters; i++) {
        const struct pmu_setup *setup = &core->package->uncore[i].setup;

        if (pmu_uncore_read(core, i) >> setup->width)
            status |= PMU_BIT(setup->status_bit);
    }
    return status;
}

static void clear_status(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->package->registers[PMU_STORED_STATUS] = read_status(core, index) & ~value;
    for (unsigned i = 0; i < core->profile->uncore_counters; i++)
        pmu_uncore_write(core, i,
                         pmu_uncore_read(core, i) & PMU_MASK(core->package->uncore[i].setup.width));
}

/* A write would erase the bits that show a wrap, so wraps first go into the stored status. */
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
    PMU_FIELD_EVENT, PMU_FIELD_UMASK,
    PMU_FIELD_EDGE,  PMU_FLAG("pc", 19, "stored, with no effect"),
    FIELD_INT,       PMU_FIELD_EN,
    PMU_FIELD_INV,   PMU_FIELD("cmask", 24, 5, "a threshold (not modelled)"),
};

static const struct pmu_field count_fields[] = {PMU_FIELD_COUNT(COUNTER_BITS)};
static const struct pmu_field clock_count_fields[] = {PMU_FIELD_COUNT(CLOCK_BITS)};

#define SELECTS(counter, which)                                                                   \
    .storage = PMU_STORED_UNCORE_SELECT + (counter), .role = PMU_ROLE_SELECT, .first = (counter), \
    .unit = (which), PMU_FIELDS(select_fields), .doc = "Chooses what that counter counts"
#define COUNTERS(counter, format) \
    .role = PMU_ROLE_COUNTER, .first = (counter), PMU_FIELDS(format), .write = write_counter

static void add_boxes(struct pmu_x86_builder *builder, uint8_t boxes)
{
    const struct pmu_row rows[] = {
        {"UNC_PERF_GLOBAL_CTRL", NULL, 0x391, .storage = PMU_STORED_ENABLE,
         PMU_FIELDS(control_fields), .doc = "Starts and stops all uncore counters at once"},
        {"UNC_PERF_GLOBAL_STATUS", NULL, 0x392, PMU_FIELDS(status_fields), .live = PMU_ALL_BITS,
         .read = read_status, .write = clear_status,
         .doc = "Uncore overflows; a 1 clears that bit"},
        {"UNC_PERF_FIXED_CTRL", NULL, FIXED_CTRL, .storage = PMU_STORED_UNCORE_SELECT + CLOCK,
         PMU_FIELDS(clock_fields), .doc = "Enables the uncore's clock counter"},
        {"UNC_PERF_FIXED_CTR", NULL, FIXED_CTR, COUNTERS(CLOCK, clock_count_fields),
         .doc = "Cycles of the uncore's clock"},
        {"UNC_CBO_CONFIG", NULL, 0x396, .flags = PMU_ROW_READ_ONLY, .read = read_configuration,
         .doc = "One more than the number of L3 slices"},
        {"UNC_ARB_PERFCTR#", NULL, ARB_CTR0, 2, COUNTERS(FIRST_ARB, count_fields),
         .doc = "A counter of the arbiter"},
        {"UNC_ARB_PERFEVTSEL#", NULL, ARB_SELECT0, 2, SELECTS(FIRST_ARB, PMU_INTEL_ARB_UNIT)},
        {"UNC_CBO_#_PERFCTR0", NULL, CBOX_CTR0, boxes, CBOX_STRIDE,
         COUNTERS(FIRST_CBOX, count_fields), .doc = "The first counter of an L3 slice"},
        {"UNC_CBO_#_PERFEVTSEL0", NULL, CBOX_SELECT0, boxes, CBOX_STRIDE,
         SELECTS(FIRST_CBOX, PMU_INTEL_CBOX_UNIT)},
        {"UNC_CBO_#_PERFCTR1", NULL, CBOX_CTR0 + 1, boxes, CBOX_STRIDE,
         COUNTERS(FIRST_CBOX + boxes, count_fields), .doc = "The second counter of an L3 slice"},
        {"UNC_CBO_#_PERFEVTSEL1", NULL, CBOX_SELECT0 + 1, boxes, CBOX_STRIDE,
         SELECTS(FIRST_CBOX + boxes, PMU_INTEL_CBOX_UNIT)},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_UNCORE, "events/intel/uncore_snb.c" PMU_X86_PROBE);
    PMU_ADD_UNIT(builder, "uncore_cbox", "uncore_cbox_0", PMU_FIELDS(select_fields));
    PMU_ADD_UNIT(builder, "uncore_arb", PMU_FIELDS(select_fields));
    builder->profile.uncore_counters = FIRST_CBOX + 2 * boxes;
    builder->profile.describe_uncore = describe;
}

/* The memory controller's counters are not MSRs: see devices/. The codes are Linux's. */
static const struct pmu_field imc_format[] = {PMU_FIELD("event", 0, 8, "the register")};

static const struct pmu_rule imc_rules[] = {
    {1, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {2, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
    {3, PMU_ANY_UMASK, PMU_NOTHING},
    {4, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MEMORY_READS), PMU_PLUS(PMU_SIG_MEMORY_WRITES)},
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

void pmu_intel_add_uncore(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    if (part->l3_slices)
        add_boxes(builder, part->l3_slices);
    if (part->imc) {
        builder->profile.traits |= PMU_TRAIT_IMC;
        PMU_ADD_UNIT(builder, "uncore_imc", .qualified = true, .scale_unit = "MiB",
                     .scale = 64.0 / (1 << 20), PMU_FIELDS(imc_format), PMU_RULES(imc_rules),
                     .families = imc_events);
    }
}
