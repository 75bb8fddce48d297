/*
 * Intel's memory controller (IMC), whose counters are not MSRs but lie behind the host bridge.
 * Broadwell's are in devices/host_bridge.c. Alder Lake has two controllers, which share the traffic
 * evenly. Each has three free-running counters and five programmable ones, all of 64 bits.
 */
#include "model/x86/intel/intel.h"

#define READS PMU_SIGNAL(PMU_SIG_MEMORY_READS)
#define WRITES PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)
#define IN_MIB .qualified = true, .scale_unit = "MiB", .scale = 64.0 / (1 << 20)

/* The codes of counters that have no select are Linux's. */
static const struct pmu_field broadwell_format[] = {PMU_FIELD("event", 0, 8, "the register")};

static const struct pmu_rule broadwell_rules[] = {
    {1, PMU_ANY_UMASK, READS},       {2, PMU_ANY_UMASK, WRITES},
    {3, PMU_ANY_UMASK, PMU_NOTHING}, {4, PMU_ANY_UMASK, READS, PMU_PLUS(PMU_SIG_MEMORY_WRITES)},
    {5, PMU_ANY_UMASK, PMU_NOTHING},
};

static const struct pmu_event_family broadwell_events[] = {
    PMU_EVENT("data_reads", 1, "lines read from DRAM"),
    PMU_EVENT("data_writes", 2, "lines written to DRAM"),
    PMU_EVENT("gt_requests", 3, "requests from graphics"),
    PMU_EVENT("ia_requests", 4, "requests from the cores"),
    PMU_EVENT("io_requests", 5, "requests from devices"),
    {0},
};

enum { CONTROLLERS = 2, PROGRAMMABLE = PMU_INTEL_IMC_COUNTERS / CONTROLLERS, CLOCK_EVENT = 0x01 };
/* Offsets from MCHBAR. */
enum { STRIDE = 0x10000, TOTAL = 0xd840, DATA_READ = 0xd858, DATA_WRITE = 0xd8a0 };
enum { GLOBAL_CONTROL = 0xd9c0, BOX_CONTROL = 0xd9c4, SELECT0 = 0xd9d0, COUNTER0 = 0xd9e8 };
enum { FREEZE = 1 << 0, RESET_SELECTS = 1 << 1, RESET_COUNTERS = 1 << 2 }; /* of those controls */
enum { SELECT_BITS = 0x40fff, NEAR_WRAP_LINES = 256 };
/* The index of uncore_imc among the units, after the core's, the boxes' and the clock's. */
enum { IMC_UNIT = PMU_INTEL_CLOCK_UNIT + 1 };

static const struct pmu_field free_running_format[] = {PMU_FIELD_EVENT, PMU_FIELD_UMASK};

#define FREE_RUNNING_RULES(...)                                                                   \
    PMU_ENTRY(                                                                                    \
        PMU_ENTRY(0xff, PMU_UMASK_IS(0x10), READS, PMU_PLUS(PMU_SIG_MEMORY_WRITES), __VA_ARGS__), \
        PMU_ENTRY(0xff, PMU_UMASK_IS(0x20), READS, __VA_ARGS__),                                  \
        PMU_ENTRY(0xff, PMU_UMASK_IS(0x30), WRITES, __VA_ARGS__))

/* Of both controllers together, and then of each. */
static const struct pmu_rule free_running_rules[][3] = {
    FREE_RUNNING_RULES(.divisor = 0),
    FREE_RUNNING_RULES(.addend = 0, .divisor = CONTROLLERS),
    FREE_RUNNING_RULES(.addend = 1, .divisor = CONTROLLERS),
};

static const struct pmu_event_family free_running_events[] = {
    PMU_EVENT("data_total", 0x10ff, "lines read from or written to DRAM"),
    PMU_EVENT("data_read", 0x20ff, "lines read from DRAM"),
    PMU_EVENT("data_write", 0x30ff, "lines written to DRAM"),
    {0},
};

static const struct pmu_field select_fields[] = {
    PMU_FIELD_EVENT,
    PMU_FIELD("chmask", 8, 4, "stored, with no effect"),
    PMU_FIELD_EDGE,
};

/* Virtual channel 0 is the cores'. The model has no DRAM pages, so their events have no rule. */
static const struct pmu_rule rules[] = {
    {CLOCK_EVENT, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_TIME)},
    {0x02, PMU_ANY_UMASK, READS},
    {0x03, PMU_ANY_UMASK, WRITES},
    {0x04, PMU_ANY_UMASK, PMU_NOTHING},
    {0x05, PMU_ANY_UMASK, PMU_NOTHING},
    {0x22, PMU_ANY_UMASK, READS},
    {0x23, PMU_ANY_UMASK, WRITES},
};

static const struct pmu_event_family events[] = {
    PMU_EVENT("unc_m_clockticks", CLOCK_EVENT, "cycles of a controller, at the base frequency"),
    PMU_EVENT("unc_m_vc0_requests_rd", 0x02, "lines that the cores read"),
    PMU_EVENT("unc_m_vc0_requests_wr", 0x03, "lines that the cores write"),
    PMU_EVENT("unc_m_vc1_requests_rd", 0x04, "lines that the display reads"),
    PMU_EVENT("unc_m_vc1_requests_wr", 0x05, "lines that the display writes"),
    PMU_EVENT("unc_m_cas_count_rd", 0x22, "lines read from DRAM"),
    PMU_EVENT("unc_m_cas_count_wr", 0x23, "lines written to DRAM"),
    {0},
};

void pmu_intel_describe_imc(const struct pmu_core *core, unsigned number, struct pmu_setup *setup)
{
    const uint64_t *controls = &core->package->registers[PMU_INTEL_STORED_IMC_CONTROL];
    unsigned controller = number / PROGRAMMABLE;

    setup->unit = IMC_UNIT;
    setup->width = 64;
    setup->code &= UINT8_MAX | PMU_SELECT_EDGE;
    setup->enabled = setup->code & UINT8_MAX;
    setup->allowed = !((controls[controller] | controls[CONTROLLERS]) & FREEZE);
    setup->box = controller;
    setup->boxes = setup->code == CLOCK_EVENT ? 0 : CONTROLLERS;
    setup->select_address = controller * STRIDE + SELECT0 + number % PROGRAMMABLE * 4;
    setup->address = controller * STRIDE + COUNTER0 + number % PROGRAMMABLE * 8;
}

/* They come after the uncore's other counters. */
static unsigned first_counter(const struct pmu_core *core, unsigned controller)
{
    return core->profile->uncore_counters - PMU_INTEL_IMC_COUNTERS + controller * PROGRAMMABLE;
}

static uint64_t read_free_running(const struct pmu_core *core, unsigned controller, unsigned offset)
{
    uint64_t lines = 0;

    if (offset != DATA_WRITE)
        lines += pmu_package_total(core->package, PMU_SIG_MEMORY_READS);
    if (offset != DATA_READ)
        lines += pmu_package_total(core->package, PMU_SIG_MEMORY_WRITES);
    return (lines + controller) / CONTROLLERS -
           (pmu_core_injects(core, PMU_INJECT_NEAR_WRAP) ? NEAR_WRAP_LINES : 0);
}

/* The second controller has the control of both. Null if there is none at that offset. */
static uint64_t *find_control(const struct pmu_core *core, unsigned controller, unsigned offset)
{
    uint64_t *controls = &core->package->registers[PMU_INTEL_STORED_IMC_CONTROL];

    if (offset == BOX_CONTROL)
        return &controls[controller];
    return offset == GLOBAL_CONTROL && controller ? &controls[CONTROLLERS] : NULL;
}

static uint32_t read_word(const struct pmu_core *core, uint32_t address)
{
    unsigned controller = address / STRIDE, offset = address % STRIDE, whole = offset & ~7U;
    unsigned first = first_counter(core, controller), shift = 8 * (offset - whole);
    const uint64_t *control = find_control(core, controller, offset);

    if (whole == TOTAL || whole == DATA_READ || whole == DATA_WRITE)
        return read_free_running(core, controller, whole) >> shift;
    if (offset - SELECT0 < 4 * PROGRAMMABLE)
        return core->package->registers[PMU_STORED_UNCORE_SELECT + first + (offset - SELECT0) / 4];
    if (offset - COUNTER0 < 8 * PROGRAMMABLE)
        return pmu_uncore_read(core, first + (offset - COUNTER0) / 8) >> shift;
    return control ? *control : 0;
}

static void write_word(struct pmu_core *core, uint32_t address, uint32_t value)
{
    unsigned controller = address / STRIDE, offset = address % STRIDE;
    unsigned first = first_counter(core, controller), end = first + PROGRAMMABLE;
    uint64_t *selects = &core->package->registers[PMU_STORED_UNCORE_SELECT];
    uint64_t *control = find_control(core, controller, offset);

    if (offset - SELECT0 < 4 * PROGRAMMABLE) {
        selects[first + (offset - SELECT0) / 4] = value & SELECT_BITS;
    } else if (offset - COUNTER0 < 8 * PROGRAMMABLE) {
        unsigned counter = first + (offset - COUNTER0) / 8, shift = offset % 8 * 8;
        uint64_t kept = pmu_uncore_read(core, counter) & ~((uint64_t)UINT32_MAX << shift);

        pmu_uncore_write(core, counter, kept | (uint64_t)value << shift);
    } else if (control) {
        *control = value & FREEZE;
        for (unsigned i = offset == BOX_CONTROL ? first : first_counter(core, 0); i < end; i++) {
            if (value & RESET_SELECTS)
                selects[i] = 0;
            if (value & RESET_COUNTERS)
                pmu_uncore_write(core, i, 0);
        }
    }
    pmu_uncore_refresh(core);
}

void pmu_intel_add_imc(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    static const char *const names[] = {"uncore_imc_free_running", "uncore_imc_free_running_0",
                                        "uncore_imc_free_running_1"};

    if (part->uncore == PMU_INTEL_UNCORE_BROADWELL) {
        builder->profile.traits |= PMU_TRAIT_IMC;
        PMU_ADD_UNIT(builder, "uncore_imc", IN_MIB, PMU_FIELDS(broadwell_format),
                     PMU_RULES(broadwell_rules), .families = broadwell_events);
        return;
    }
    builder->profile.traits |= PMU_TRAIT_TWO_IMCS;
    builder->profile.uncore_counters += PMU_INTEL_IMC_COUNTERS;
    builder->profile.read_imc = read_word;
    builder->profile.write_imc = write_word;
    PMU_ADD_UNIT(builder, "uncore_imc", PMU_FIELDS(select_fields), PMU_RULES(rules),
                 .families = events);
    for (size_t i = 0; i < PMU_COUNT(names); i++)
        PMU_ADD_UNIT(builder, names[i], IN_MIB, PMU_FIELDS(free_running_format),
                     PMU_RULES(free_running_rules[i]), .families = free_running_events);
}
