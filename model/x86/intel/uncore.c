/*
 * The uncore of Intel's client parts: the counters of the L3 slices (CBox), of the arbiters (ARB)
 * and of the uncore's clock, which runs at the base frequency. There is a slice for each core, up
 * to the part's limit, and the slices share the traffic evenly.
 */
#include "model/x86/intel/intel.h"

enum { COUNTER_BITS = 44, CLOCK_BITS = 48, ARB_STRIDE = 8, CBOX_CONFIG = 0x396 };
enum { STATUS_CLOCK = 0, STATUS_ARB = 1, STATUS_CBOX = 3 };

/* Where each generation has its registers. Every box has two selects, and two counters. */
static const struct layout {
    uint32_t control, status, clock_select, clock_counter;
    uint32_t arb_select, arb_counter, cbox_select, cbox_counter;
    uint8_t cbox_stride, arbs;
    bool counts_one_more; /* in UNC_CBO_CONFIG */
} layouts[] = {
    [PMU_INTEL_UNCORE_BROADWELL] = {0x391, 0x392, 0x394, 0x395, 0x3b2, 0x3b0, 0x700, 0x706, 0x10, 1,
                                    true},
    [PMU_INTEL_UNCORE_ALDER_LAKE] = {0x2ff0, 0x2ff2, 0x2fde, 0x2fdf, 0x2fd0, 0x2fd2, 0x2000, 0x2002,
                                     8, 2, false},
};

/* Counters in order: the clock, the arbiters', each slice's first, each one's second, the IMC's. */
enum { CLOCK, FIRST_ARB };

static unsigned first_cbox(const struct pmu_intel_part *part)
{
    return FIRST_ARB + 2 * layouts[part->uncore].arbs;
}

static unsigned first_imc(const struct pmu_intel_part *part)
{
    return first_cbox(part) + 2 * part->l3_slices;
}

static unsigned slices(const struct pmu_core *core)
{
    return pmu_min(core->package->core_count, pmu_intel(core)->l3_slices);
}

static void describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    const struct pmu_intel_part *part = pmu_intel(core);
    const struct layout *at = &layouts[part->uncore];
    const uint64_t *registers = core->package->registers;
    uint64_t select = registers[PMU_STORED_UNCORE_SELECT + counter];

    setup->code = select & PMU_SELECT_CODE;
    setup->width = COUNTER_BITS;
    setup->enabled = select & PMU_SELECT_EN;
    setup->allowed = registers[PMU_STORED_ENABLE] & PMU_INTEL_UNCORE_ENABLE;
    if (counter >= first_imc(part)) {
        pmu_intel_describe_imc(core, counter - first_imc(part), setup);
    } else if (counter >= first_cbox(part)) {
        unsigned number = counter - first_cbox(part);
        unsigned offset = number % part->l3_slices * at->cbox_stride + number / part->l3_slices;

        setup->unit = PMU_INTEL_CBOX_UNIT;
        setup->box = number % part->l3_slices;
        setup->boxes = slices(core);
        setup->allowed &= setup->box < setup->boxes;
        setup->select_address = at->cbox_select + offset;
        setup->address = at->cbox_counter + offset;
        setup->status_bit = STATUS_CBOX;
    } else if (counter >= FIRST_ARB) {
        unsigned number = counter - FIRST_ARB, offset = number / 2 * ARB_STRIDE + number % 2;

        setup->unit = PMU_INTEL_ARB_UNIT;
        setup->box = number / 2;
        setup->boxes = at->arbs > 1 ? at->arbs : 0;
        setup->select_address = at->arb_select + offset;
        setup->address = at->arb_counter + offset;
        setup->status_bit = STATUS_ARB + setup->box;
    } else {
        setup->unit = part->uncore ? PMU_INTEL_CLOCK_UNIT : PMU_INTEL_CBOX_UNIT;
        setup->code = PMU_INTEL_UNCORE_CLOCK;
        setup->select_address = at->clock_select;
        setup->address = at->clock_counter;
        setup->width = CLOCK_BITS;
        setup->status_bit = STATUS_CLOCK;
    }
}

/* The model keeps all 64 bits of an uncore counter, so any bit above its width shows a wrap. */
static uint64_t read_status(const struct pmu_core *core, unsigned index)
{
    uint64_t status = core->package->registers[PMU_STORED_STATUS];

    (void)index;
    for (unsigned i = 0; i < first_imc(pmu_intel(core)); i++) {
        const struct pmu_setup *setup = &core->package->uncore[i].setup;

        if (pmu_uncore_read(core, i) >> setup->width)
            status |= PMU_BIT(setup->status_bit);
    }
    return status;
}

static void clear_status(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->package->registers[PMU_STORED_STATUS] = read_status(core, index) & ~value;
    for (unsigned i = 0; i < first_imc(pmu_intel(core)); i++)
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
    return slices(core) + layouts[pmu_intel(core)->uncore].counts_one_more;
}

static const struct pmu_field control_fields[] = {
    PMU_FIELD("pmi_cores", 0, 7, "the cores that get the uncore's PMI (not modelled)"),
    PMU_FLAG("en", 29, "let all uncore counters run"),
    PMU_FLAG("wake_on_pmi", 30, "wake those cores for it (not modelled)"),
    PMU_FLAG("freeze_on_pmi", 31, "stop all uncore counters at it (not modelled)"),
};

static const struct pmu_field status_fields[] = {
    PMU_FLAG("fixed", STATUS_CLOCK, "the clock counter has wrapped"),
    PMU_FIELD("arb", STATUS_ARB, 2, "bit n: a counter of arbiter n has wrapped"),
    PMU_FLAG("cbox", STATUS_CBOX, "a counter of a slice has wrapped"),
};

#define FIELD_INT PMU_FLAG("int", 20, "raise a PMI on overflow (not modelled)")

static const struct pmu_field clock_fields[] = {FIELD_INT, PMU_FIELD_EN};

#define SELECT_FIELDS(threshold_bits)                                                \
    PMU_ENTRY(PMU_FIELD_EVENT, PMU_FIELD_UMASK, PMU_FIELD_EDGE,                      \
              PMU_FLAG("pc", 19, "stored, with no effect"), FIELD_INT, PMU_FIELD_EN, \
              PMU_FIELD_INV, PMU_FIELD("cmask", 24, threshold_bits, "a threshold (not modelled)"))

/* Indexed as the layouts are. */
static const struct pmu_field select_formats[][8] = {SELECT_FIELDS(5), SELECT_FIELDS(6)};

static const struct pmu_field count_fields[] = {PMU_FIELD_COUNT(COUNTER_BITS)};
static const struct pmu_field clock_count_fields[] = {PMU_FIELD_COUNT(CLOCK_BITS)};

#define SELECTS(counter, which)                                                                   \
    .storage = PMU_STORED_UNCORE_SELECT + (counter), .role = PMU_ROLE_SELECT, .first = (counter), \
    .unit = (which), PMU_FIELDS(select_formats[part->uncore]),                                    \
    .doc = "Chooses what that counter counts"
#define COUNTERS(counter, format) \
    .role = PMU_ROLE_COUNTER, .first = (counter), PMU_FIELDS(format), .write = write_counter

static const struct pmu_field clock_format[] = {PMU_FIELD_EVENT};
static const struct pmu_rule clock_rules[] = {
    {PMU_INTEL_UNCORE_CLOCK, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_TIME)},
};
static const struct pmu_event_family clock_events[] = {
    PMU_EVENT("clockticks", PMU_INTEL_UNCORE_CLOCK, "cycles of the uncore's clock"),
    PMU_EVENT("unc_clock.socket", PMU_INTEL_UNCORE_CLOCK, "cycles of the uncore's clock"),
    {0},
};

static void add_boxes(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    const struct layout *at = &layouts[part->uncore];
    uint8_t boxes = part->l3_slices, cbox = first_cbox(part);
    const struct pmu_row rows[] = {
        {"UNC_PERF_GLOBAL_CTRL", NULL, at->control, .storage = PMU_STORED_ENABLE,
         PMU_FIELDS(control_fields), .doc = "Starts and stops all uncore counters at once"},
        {"UNC_PERF_GLOBAL_STATUS", NULL, at->status, PMU_FIELDS(status_fields),
         .live = PMU_ALL_BITS, .read = read_status, .write = clear_status,
         .doc = "Uncore overflows; a 1 clears that bit"},
        {"UNC_PERF_FIXED_CTRL", NULL, at->clock_select, .storage = PMU_STORED_UNCORE_SELECT + CLOCK,
         PMU_FIELDS(clock_fields), .doc = "Enables the uncore's clock counter"},
        {"UNC_PERF_FIXED_CTR", NULL, at->clock_counter, COUNTERS(CLOCK, clock_count_fields),
         .doc = "Cycles of the uncore's clock"},
        {"UNC_CBO_CONFIG", NULL, CBOX_CONFIG, .flags = PMU_ROW_READ_ONLY,
         .read = read_configuration,
         .doc = at->counts_one_more ? "One more than the number of L3 slices"
                                    : "The number of L3 slices"},
        {"UNC_ARB_PERFCTR#", NULL, at->arb_counter, 2, COUNTERS(FIRST_ARB, count_fields),
         .doc = "A counter of the arbiter"},
        {"UNC_ARB_PERFEVTSEL#", NULL, at->arb_select, 2, SELECTS(FIRST_ARB, PMU_INTEL_ARB_UNIT)},
        {"UNC_ARB_1_PERFCTR#", NULL, at->arb_counter + ARB_STRIDE, 2, .absent = at->arbs < 2,
         COUNTERS(FIRST_ARB + 2, count_fields), .doc = "A counter of the second arbiter"},
        {"UNC_ARB_1_PERFEVTSEL#", NULL, at->arb_select + ARB_STRIDE, 2, .absent = at->arbs < 2,
         SELECTS(FIRST_ARB + 2, PMU_INTEL_ARB_UNIT)},
        {"UNC_CBO_#_PERFCTR0", NULL, at->cbox_counter, boxes, at->cbox_stride,
         COUNTERS(cbox, count_fields), .doc = "The first counter of an L3 slice"},
        {"UNC_CBO_#_PERFEVTSEL0", NULL, at->cbox_select, boxes, at->cbox_stride,
         SELECTS(cbox, PMU_INTEL_CBOX_UNIT)},
        {"UNC_CBO_#_PERFCTR1", NULL, at->cbox_counter + 1, boxes, at->cbox_stride,
         COUNTERS(cbox + boxes, count_fields), .doc = "The second counter of an L3 slice"},
        {"UNC_CBO_#_PERFEVTSEL1", NULL, at->cbox_select + 1, boxes, at->cbox_stride,
         SELECTS(cbox + boxes, PMU_INTEL_CBOX_UNIT)},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_UNCORE, "events/intel/uncore_snb.c" PMU_X86_PROBE);
    PMU_ADD_UNIT(builder, "uncore_cbox", "uncore_cbox_0", PMU_FIELDS(select_formats[part->uncore]));
    PMU_ADD_UNIT(builder, "uncore_arb", PMU_FIELDS(select_formats[part->uncore]));
    if (part->uncore != PMU_INTEL_UNCORE_BROADWELL)
        PMU_ADD_UNIT(builder, "uncore_clock", PMU_FIELDS(clock_format), PMU_RULES(clock_rules),
                     .families = clock_events);
    builder->profile.uncore_counters = first_imc(part);
    builder->profile.describe_uncore = describe;
}

void pmu_intel_add_uncore(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    if (part->l3_slices)
        add_boxes(builder, part);
    if (part->imc)
        pmu_intel_add_imc(builder, part);
}
