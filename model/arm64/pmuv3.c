/* Arm's PMU (PMUv3) as of Armv8.2: 32-bit event counters, and a 64-bit cycle counter. */
#include "model/arm64/cortex_a76.h"

enum { CYCLES = PMU_ARM64_EVENT_COUNTERS, CYCLES_BIT = 31, COUNTER_BITS = 32, DIVISOR = 64 };

enum {
    STORED_CONTROL = PMU_STORED_PROFILE,
    STORED_INTERRUPTS,
    STORED_SELECTED,
    STORED_USER,
    STORED_UPPER_CYCLES, /* bits 63:32 of PMCCNTR, while PMCR.lc has it overflow at 32 bits */
    STORED_TYPE,         /* one for each counter; the last is PMCCFILTR */
};

enum { CONTROL_E = 1 << 0, CONTROL_P = 1 << 1, CONTROL_C = 1 << 2 };
enum { CONTROL_D = 1 << 3, CONTROL_LC = 1 << 6 };
enum { CONTROL_IDENTITY = 0x410b0000 | PMU_ARM64_EVENT_COUNTERS << 11 };
enum { TYPE_NSU = 28, TYPE_NSK, TYPE_U, TYPE_P };
enum { USER_ALL = 1 << 0, USER_INCREMENTS = 1 << 1, USER_CYCLES = 1 << 2, USER_EVENTS = 1 << 3 };

enum {
    PMSWINC = PMU_ARM64_REGISTER(3, 9, 12, 4),
    PMCCNTR = PMU_ARM64_REGISTER(3, 9, 13, 0),
    PMUSERENR = PMU_ARM64_REGISTER(3, 9, 14, 0),
    PMEVCNTR0 = PMU_ARM64_PMEVCNTR0,
    PMEVTYPER0 = PMU_ARM64_REGISTER(3, 14, 12, 0),
    PMCCFILTR = PMEVTYPER0 + CYCLES_BIT,
};

#define FILTER_FIELDS                                                                     \
    PMU_FLAG("m", 26, "stored, with no effect: there is no EL3"),                         \
        PMU_FLAG("nsh", 27, "stored, with no effect: there is no EL2"),                   \
        PMU_FLAG("nsu", TYPE_NSU, "reverses u"), PMU_FLAG("nsk", TYPE_NSK, "reverses p"), \
        PMU_FLAG("u", TYPE_U, "do not count at EL0"), PMU_FLAG("p", TYPE_P, "do not count at EL1")

const struct pmu_field pmu_arm64_type_fields[] = {PMU_FIELD("event", 0, 16, "what to count"),
                                                  FILTER_FIELDS};
static const struct pmu_field filter_fields[] = {FILTER_FIELDS};

void pmu_arm64_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    uint64_t control = core->registers[STORED_CONTROL];
    uint64_t type = core->registers[STORED_TYPE + counter];
    bool cycles = counter == CYCLES;

    setup->status_bit = cycles ? CYCLES_BIT : counter;
    setup->code = cycles ? PMU_ARM64_CPU_CYCLES : pmu_field_get(pmu_arm64_type_fields, type);
    setup->address = cycles ? PMCCNTR : PMEVCNTR0 + counter;
    setup->select_address = PMEVTYPER0 + setup->status_bit;
    setup->width = cycles && control & CONTROL_LC ? 64 : COUNTER_BITS;
    setup->enabled = pmu_bits(core->registers[PMU_STORED_ENABLE], setup->status_bit, 1);
    setup->allowed = control & CONTROL_E;
    setup->user = pmu_bits(type, TYPE_U, 1) == pmu_bits(type, TYPE_NSU, 1);
    setup->kernel = pmu_bits(type, TYPE_P, 1) == pmu_bits(type, TYPE_NSK, 1);
    setup->interrupts = pmu_bits(core->registers[STORED_INTERRUPTS], setup->status_bit, 1);
    setup->chained = setup->code == PMU_ARM64_CHAIN;
    setup->misplaced = setup->chained && counter % 2 == 0;
    setup->carries = !cycles && counter % 2 == 0 &&
                     pmu_bits(core->registers[PMU_STORED_ENABLE], counter + 1, 1) &&
                     pmu_field_get(pmu_arm64_type_fields,
                                   core->registers[STORED_TYPE + counter + 1]) == PMU_ARM64_CHAIN;
    if (cycles && (control & (CONTROL_D | CONTROL_LC)) == CONTROL_D)
        setup->boxes = DIVISOR;
}

/* Counts one SW_INCR or CHAIN event. These come from the PMU itself, not from the pipeline. */
static void increment(struct pmu_core *core, unsigned counter, unsigned event,
                      const struct pmu_retired *step)
{
    const struct pmu_setup *setup = &core->counters[counter].setup;
    bool user = step ? step->user : pmu_pipeline_user(core->pipeline);

    if (!core->counters[counter].running || setup->code != event ||
        !(user ? setup->user : setup->kernel))
        return;
    pmu_counter_write(core, counter, pmu_counter_read(core, counter) + 1);
    core->counters[counter].counted++;
    if (!pmu_counter_read(core, counter))
        core->wrapped |= 1U << counter;
}

/* A write to the PMU waits for what came before it, so an interrupt that it causes has no skid. */
static void cancel_skid(struct pmu_core *core)
{
    struct pmu_flight *flight = &core->flights[PMU_INTERRUPT_OVERFLOW];

    if (flight->step != PMU_NEVER && !flight->waits)
        flight->step = pmu_pipeline_steps(core->pipeline);
}

void pmu_arm64_wrapped(struct pmu_core *core, unsigned counter, const struct pmu_retired *step)
{
    pmu_counter_overflow(core, counter, step);
    if (!step && core->counters[counter].setup.interrupts)
        cancel_skid(core);
    if (counter == CYCLES)
        core->registers[STORED_UPPER_CYCLES] +=
            core->registers[STORED_CONTROL] & CONTROL_LC ? 0 : PMU_BIT(COUNTER_BITS);
    else if (counter % 2 == 0)
        increment(core, counter + 1, PMU_ARM64_CHAIN, step);
}

static void write_increments(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    for (unsigned counter = 0; counter < PMU_ARM64_EVENT_COUNTERS; counter++)
        if (pmu_bits(value, counter, 1))
            increment(core, counter, PMU_ARM64_SW_INCR, NULL);
}

static uint64_t read_cycles(const struct pmu_core *core, unsigned index)
{
    return core->registers[STORED_UPPER_CYCLES] | pmu_counter_read(core, index);
}

static void write_cycles(struct pmu_core *core, unsigned index, uint64_t value)
{
    pmu_counter_write(core, index, value);
    core->registers[STORED_UPPER_CYCLES] = value & ~PMU_MASK(core->counters[index].setup.width);
}

/* The interrupt is level-triggered, so a write can raise it just as an overflow can. */
static uint64_t asserted(const struct pmu_core *core)
{
    const uint64_t *registers = core->registers;

    return registers[STORED_CONTROL] & CONTROL_E
               ? registers[PMU_STORED_STATUS] & registers[STORED_INTERRUPTS]
               : 0;
}

static void change(struct pmu_core *core, unsigned storage, uint64_t value)
{
    bool before = asserted(core);

    core->registers[storage] = value;
    if (!before && asserted(core)) {
        pmu_core_request(core, PMU_INTERRUPT_OVERFLOW, asserted(core));
        cancel_skid(core);
    } else if (before && !asserted(core)) {
        pmu_core_withdraw(core);
    }
}

/* The rows that use these two hooks pass their storage as the index. */
static void set_bits(struct pmu_core *core, unsigned storage, uint64_t value)
{
    change(core, storage, core->registers[storage] | value);
}

static void clear_bits(struct pmu_core *core, unsigned storage, uint64_t value)
{
    change(core, storage, core->registers[storage] & ~value);
}

static void write_control(struct pmu_core *core, unsigned index, uint64_t value)
{
    uint64_t cycles = value & CONTROL_C ? 0 : read_cycles(core, CYCLES);

    (void)index;
    for (unsigned counter = 0; value & CONTROL_P && counter < PMU_ARM64_EVENT_COUNTERS; counter++)
        pmu_counter_write(core, counter, 0);
    change(core, STORED_CONTROL, CONTROL_IDENTITY | (value & ~(uint64_t)(CONTROL_P | CONTROL_C)));
    /* LC moves the boundary between the counter and its upper half. */
    pmu_core_refresh(core, NULL);
    write_cycles(core, CYCLES, cycles);
}

/*
 * PMXEVTYPER (index 0) and PMXEVCNTR (index 1) stand for the registers of the counter that PMSELR
 * selects. If it does not exist they read 0 and ignore writes, as the architecture allows.
 */
uint32_t pmu_arm64_selected(const struct pmu_core *core, uint32_t address)
{
    uint64_t selected = core->registers[STORED_SELECTED];
    bool exists = selected < PMU_ARM64_EVENT_COUNTERS;

    if (address == PMU_ARM64_PMXEVTYPER && (exists || selected == CYCLES_BIT))
        return PMEVTYPER0 + selected;
    return address == PMU_ARM64_PMXEVCNTR && exists ? PMEVCNTR0 + selected : address;
}

static uint64_t read_selected(const struct pmu_core *core, unsigned index)
{
    uint64_t selected = core->registers[STORED_SELECTED];

    if (selected < PMU_ARM64_EVENT_COUNTERS)
        return index ? pmu_counter_read(core, selected) : core->registers[STORED_TYPE + selected];
    return !index && selected == CYCLES_BIT ? core->registers[STORED_TYPE + CYCLES] : 0;
}

static void write_selected(struct pmu_core *core, unsigned index, uint64_t value)
{
    uint64_t selected = core->registers[STORED_SELECTED];

    if (selected < PMU_ARM64_EVENT_COUNTERS && index)
        pmu_counter_write(core, selected, value);
    else if (selected < PMU_ARM64_EVENT_COUNTERS)
        core->registers[STORED_TYPE + selected] = value;
    else if (selected == CYCLES_BIT && !index)
        core->registers[STORED_TYPE + CYCLES] = value & ~pmu_field_mask(pmu_arm64_type_fields);
}

/*
 * The events below 0x40 in perf's tables for the part, which come from Arm's own data, and CHAIN.
 * The model also counts three that the part lacks, and does not offer those.
 */
static uint64_t read_common_events(const struct pmu_core *core, unsigned index)
{
    (void)core;
    return index ? 0x00f2ae7f : 0x7fff0f3f;
}

bool pmu_arm64_user_may_count(const struct pmu_core *core, uint32_t address, bool write)
{
    bool is_event_count =
        address == PMU_ARM64_PMXEVCNTR || (address >= PMEVCNTR0 && address < PMEVTYPER0);
    uint64_t suffices =
        USER_ALL | (address == PMSWINC ? USER_INCREMENTS : 0) |
        (address == PMCCNTR && !write ? USER_CYCLES : 0) |
        (address == PMU_ARM64_PMSELR || (is_event_count && !write) ? USER_EVENTS : 0);

    return address == PMUSERENR ? !write : core->registers[STORED_USER] & suffices;
}

static const struct pmu_field control_fields[] = {
    PMU_FLAG("e", 0, "the counters may run and interrupt"),
    PMU_COMMAND("p", 1, 1, "zero the event counters"),
    PMU_COMMAND("c", 2, 1, "zero the cycle counter"),
    PMU_FLAG("d", 3, "the cycle counter counts every 64th cycle, unless lc is set"),
    PMU_FLAG("x", 4, "stored, with no effect"),
    PMU_FLAG("dp", 5, "stored, with no effect"),
    PMU_FLAG("lc", 6, "the cycle counter overflows at 64 bits, not 32"),
    PMU_FIXED("n", 11, 5, "how many event counters there are"),
    PMU_FIXED("idcode", 16, 8, "the part"),
    PMU_FIXED("imp", 24, 8, "its maker"),
};

static const struct pmu_field counter_bits[] = {
    PMU_FIELD("p", 0, PMU_ARM64_EVENT_COUNTERS, "bit n: event counter n"),
    PMU_FLAG("c", CYCLES_BIT, "the cycle counter"),
};

static const struct pmu_field increment_fields[] = {
    PMU_COMMAND("p", 0, PMU_ARM64_EVENT_COUNTERS,
                "bit n: add 1 to counter n, if it counts sw_incr"),
};
static const struct pmu_field selector_fields[] = {
    PMU_FIELD("sel", 0, 5, "an event counter, or 31 for PMCCFILTR_EL0")};
static const struct pmu_field count_fields[] = {
    PMU_FIELD("count", 0, COUNTER_BITS, "events so far")};

static const struct pmu_field user_fields[] = {
    PMU_FLAG("en", 0, "EL0 may use every _EL0 register of the PMU"),
    PMU_FLAG("sw", 1, "EL0 may write PMSWINC_EL0"),
    PMU_FLAG("cr", 2, "EL0 may read the cycle counter"),
    PMU_FLAG("er", 3, "EL0 may select and read the event counters"),
};

/* The bits of counters that do not exist ignore writes. check.c tells which are mistakes. */
#define BITS(where, how)                                                            \
    .storage = (where), .first = (where), .write = (how), PMU_FIELDS(counter_bits), \
    .flags = PMU_ROW_IGNORES_RESERVED

const struct pmu_row pmu_arm64_counter_rows[] = {
    {"PMCR_EL0", "PMCR", PMU_ARM64_REGISTER(3, 9, 12, 0), .storage = STORED_CONTROL,
     PMU_FIELDS(control_fields), .reset = CONTROL_IDENTITY, .write = write_control,
     .doc = "Controls all counters"},
    {"PMCNTENSET_EL0", "PMCNTENSET", PMU_ARM64_PMCNTENSET, BITS(PMU_STORED_ENABLE, set_bits),
     .doc = "Which counters are enabled; a 1 enables"},
    {"PMCNTENCLR_EL0", "PMCNTENCLR", PMU_ARM64_REGISTER(3, 9, 12, 2),
     BITS(PMU_STORED_ENABLE, clear_bits), .doc = "Which counters are enabled; a 1 disables"},
    {"PMOVSCLR_EL0", "PMOVSCLR", PMU_ARM64_REGISTER(3, 9, 12, 3),
     BITS(PMU_STORED_STATUS, clear_bits), .live = PMU_ALL_BITS,
     .doc = "Which counters have overflowed; a 1 clears"},
    {"PMOVSSET_EL0", "PMOVSSET", PMU_ARM64_REGISTER(3, 9, 14, 3), BITS(PMU_STORED_STATUS, set_bits),
     .live = PMU_ALL_BITS, .doc = "Which counters have overflowed; a 1 sets"},
    {"PMINTENSET_EL1", "PMINTENSET", PMU_ARM64_PMINTENSET, BITS(STORED_INTERRUPTS, set_bits),
     .doc = "Which overflows interrupt; a 1 enables"},
    {"PMINTENCLR_EL1", "PMINTENCLR", PMU_ARM64_REGISTER(0, 9, 14, 2),
     BITS(STORED_INTERRUPTS, clear_bits), .doc = "Which overflows interrupt; a 1 disables"},
    {"PMSWINC_EL0", "PMSWINC", PMSWINC, .flags = PMU_ROW_WRITE_ONLY, PMU_FIELDS(increment_fields),
     .write = write_increments, .doc = "Counts an event of software's"},
    {"PMSELR_EL0", "PMSELR", PMU_ARM64_PMSELR, .storage = STORED_SELECTED,
     PMU_FIELDS(selector_fields),
     .doc = "Chooses the counter behind PMXEVTYPER_EL0 and PMXEVCNTR_EL0"},
    {"PMCEID#_EL0", NULL, PMU_ARM64_REGISTER(3, 9, 12, 6), .count = 2, .flags = PMU_ROW_READ_ONLY,
     .read = read_common_events,
     .doc = "Which of the events 0 to 0x1f, and 0x20 to 0x3f, the part has"},
    {"PMCCNTR_EL0", "PMCCNTR", PMCCNTR, .role = PMU_ROLE_COUNTER, .first = CYCLES,
     .read = read_cycles, .write = write_cycles, .doc = "The cycle counter"},
    {"PMCCFILTR_EL0", "PMCCFILTR", PMCCFILTR, .storage = STORED_TYPE + CYCLES,
     PMU_FIELDS(filter_fields), .flags = PMU_ROW_IGNORES_RESERVED,
     .doc = "Where the cycle counter counts"},
    {"PMXEVTYPER_EL0", "PMXEVTYPER", PMU_ARM64_PMXEVTYPER, PMU_FIELDS(pmu_arm64_type_fields),
     .read = read_selected, .write = write_selected, .doc = "What the selected counter counts"},
    {"PMXEVCNTR_EL0", "PMXEVCNTR", PMU_ARM64_PMXEVCNTR, PMU_FIELDS(count_fields), .first = 1,
     .read = read_selected, .write = write_selected, .live = PMU_ALL_BITS,
     .doc = "The selected counter"},
    {"PMUSERENR_EL0", "PMUSERENR", PMUSERENR, .storage = STORED_USER, PMU_FIELDS(user_fields),
     .doc = "What EL0 may do"},
    {"PMEVCNTR#_EL0", "PMEVCNTR#", PMEVCNTR0, .count = PMU_ARM64_EVENT_COUNTERS,
     .role = PMU_ROLE_COUNTER, PMU_FIELDS(count_fields), .doc = "An event counter"},
    {"PMEVTYPER#_EL0", "PMEVTYPER#", PMEVTYPER0, .count = PMU_ARM64_EVENT_COUNTERS,
     .storage = STORED_TYPE, .role = PMU_ROLE_SELECT, PMU_FIELDS(pmu_arm64_type_fields),
     .doc = "What an event counter counts"},
};
