/*
 * What a PEBS record holds. Format 2 has one layout. An adaptive record (format 4) is a basic group
 * followed by those that PEBS_DATA_CFG chooses, and one record serves all the counters of its step.
 */
#include <string.h>

#include "model/x86/intel/intel.h"

struct memory_group {
    uint64_t address, source, latency, transactions;
};

struct register_group {
    uint64_t flags, ip, general[16];
};

struct fixed_record {
    struct register_group registers;
    uint64_t status, address, source, latency, eventing_ip, transactions;
};

struct basic_group {
    uint64_t format; /* the groups, and the record's size above them */
    uint64_t eventing_ip, counters, tsc;
};

struct branch {
    uint64_t from, to, info;
};

/* Of PEBS_DATA_CFG. */
enum {
    MEMORY = PMU_INTEL_MEMORY_GROUP,
    REGISTERS = 1 << 1,
    VECTORS = 1 << 2,
    BRANCHES = 1 << 3,
    BRANCH_COUNT = 24
};
enum { VECTOR_BYTES = 16 * 16, MOST_BRANCHES = 256, SIZE_SHIFT = 48, CACHE_LATENCY_SHIFT = 32 };
enum { SELECT_ADAPTIVE_BIT = 34, FIXED_ADAPTIVE_BIT = 32, FIXED_CONTROL_BITS = 4 };
enum { SOURCE_UNCACHED = 0xf, FIRST_MEMORY_EVENT = 0xd0, LAST_MEMORY_EVENT = 0xd4 };

static bool is_adaptive(const struct pmu_core *core)
{
    return pmu_intel(core)->pebs_format >= PMU_INTEL_ADAPTIVE_FORMAT;
}

/* A step may have had more events after the recorded one. The next period gets those. */
static uint64_t later_events(const struct pmu_core *core, unsigned counter)
{
    uint64_t value = pmu_counter_read(core, counter);

    return value - (value && !core->counters[counter].setup.records_at_wrap);
}

static struct register_group read_registers(const struct pmu_core *core)
{
    enum { RIP = 16, FLAGS, COUNT };
    uint64_t values[COUNT] = {[RIP] = pmu_pipeline_pc(core->pipeline)};

    if (core->host.registers)
        core->host.registers(core->host.context, values);

    struct register_group group = {.flags = values[FLAGS], .ip = values[RIP]};

    memcpy(group.general, values, sizeof group.general);
    return group;
}

/* No instruction waits for a store, so its latency is that of the level that had its line. */
static uint64_t store_latency(const struct pmu_geometry *geometry, enum pmu_source source)
{
    return source == PMU_SOURCE_L1       ? 0
           : source == PMU_SOURCE_L2     ? geometry->l2.latency
           : source == PMU_SOURCE_MEMORY ? geometry->memory_latency
                                         : geometry->l3.latency;
}

static uint64_t latency_of(const struct pmu_core *core, const struct pmu_retired_access *access,
                           bool is_load)
{
    if (!is_load)
        return store_latency(core->geometry, access->source) << CACHE_LATENCY_SHIFT;
    if (!pmu_intel(core)->splits_latency)
        return access->latency;

    uint64_t in_caches = access->latency - pmu_min(access->latency, access->walk_latency);

    return in_caches << CACHE_LATENCY_SHIFT | access->latency;
}

/* Fills in the group if the counter's event is one of memory, and says whether it is. */
static bool describe_access(const struct pmu_core *core, unsigned counter,
                            const struct pmu_retired *step, struct memory_group *group)
{
    const struct pmu_intel_part *part = pmu_intel(core);
    const struct pmu_intel_sources *sources = &part->data_sources;
    const struct pmu_retired_access *access = pmu_accumulator_access(
        &core->counters[counter].accumulator, core, step, later_events(core, counter));
    unsigned event = core->counters[counter].setup.code & UINT16_MAX;

    if (!access || !event)
        return false;
    if (event == part->latency_event || event == part->store_latency_event) {
        group->source = (access->uncached ? SOURCE_UNCACHED : sources->codes[access->source]) |
                        (access->walked ? sources->tlb_miss : 0) |
                        (step->locked ? sources->locked : 0);
        group->latency = latency_of(core, access, event == part->latency_event);
    } else if ((event & UINT8_MAX) >= FIRST_MEMORY_EVENT &&
               (event & UINT8_MAX) <= LAST_MEMORY_EVENT) {
        group->source = access->kind != PMU_ACCESS_LOAD && access->source == PMU_SOURCE_L1;
    } else {
        return false;
    }
    group->address = access->va;
    return true;
}

/* Writes the record of these counters, and if that succeeds starts their next periods. */
static void store(struct pmu_core *core, unsigned counters, const struct pmu_retired *step,
                  void *record, size_t size)
{
    uint64_t reloads[PMU_MAX_COUNTERS];

    for (unsigned i = 0; i < core->profile->counters; i++)
        if (counters >> i & 1 && !pmu_intel_read_reload(core, i, &reloads[i]))
            return;
    if (!pmu_intel_append_pebs(core, record, size))
        return;
    for (unsigned i = 0; i < core->profile->counters; i++) {
        const struct pmu_setup *setup = &core->counters[i].setup;
        uint64_t mask = PMU_MASK(setup->width);

        if (!(counters >> i & 1))
            continue;
        pmu_counter_write(core, i, pmu_min((reloads[i] & mask) + later_events(core, i), mask));
        core->registers[PMU_STORED_STATUS] &= ~PMU_BIT(setup->status_bit);
        pmu_core_notify(core, step,
                        &(struct pmu_notice){.kind = PMU_NOTICE_RECORD,
                                             .address = setup->address,
                                             .value = reloads[i] & mask,
                                             .counter = i});
    }
}

static void write_fixed(struct pmu_core *core, unsigned counter, const struct pmu_retired *step)
{
    /* RAX, RBX, RCX, RDX, RSI, RDI, RBP and RSP, by their encodings. */
    static const uint8_t order[] = {0, 3, 1, 2, 6, 7, 5, 4};
    uint64_t precise = (uint32_t)core->registers[PMU_INTEL_STORED_PEBS_ENABLE];
    struct register_group registers = read_registers(core);
    struct memory_group memory = {0};

    describe_access(core, counter, step, &memory);

    /* Linux drops a record that names two precise counters, so each names only its own. */
    struct fixed_record record = {
        .registers = registers,
        .status = (core->registers[PMU_STORED_STATUS] & ~precise) | PMU_BIT(counter),
        .address = memory.address,
        .source = memory.source,
        .latency = memory.latency,
        .eventing_ip = step->pc,
    };

    for (size_t i = 0; i < PMU_COUNT(order); i++)
        record.registers.general[i] = registers.general[order[i]];
    store(core, 1U << counter, step, &record, sizeof record);
}

/* The groups of that counter's records: PEBS_DATA_CFG if its adaptive bit is set, or else none. */
static uint64_t groups_of(const struct pmu_core *core, unsigned counter)
{
    unsigned general = pmu_intel(core)->general_counters;
    uint64_t control = counter < general
                           ? core->registers[PMU_STORED_SELECT + counter] >> SELECT_ADAPTIVE_BIT
                           : core->registers[PMU_INTEL_STORED_FIXED_CONTROL] >>
                                 (FIXED_ADAPTIVE_BIT + (counter - general) * FIXED_CONTROL_BITS);

    return control & 1 ? core->registers[PMU_INTEL_STORED_PEBS_GROUPS] : 0;
}

static unsigned branch_count(uint64_t groups)
{
    return groups & BRANCHES ? pmu_bits(groups, BRANCH_COUNT, 8) + 1 : 0;
}

/* The bytes up to that group, given as a bit of PEBS_DATA_CFG. */
static size_t offset_of(uint64_t groups, unsigned group)
{
    uint64_t before = groups & (group - 1);

    return sizeof(struct basic_group) + (before & MEMORY ? sizeof(struct memory_group) : 0) +
           (before & REGISTERS ? sizeof(struct register_group) : 0) +
           (before & VECTORS ? VECTOR_BYTES : 0);
}

static size_t adaptive_size(uint64_t groups)
{
    return offset_of(groups, BRANCHES) + branch_count(groups) * sizeof(struct branch);
}

/* Where several events of memory share a record, one that gives a data source and latency wins. */
static struct memory_group read_memory(const struct pmu_core *core, unsigned counters,
                                       const struct pmu_retired *step)
{
    struct memory_group best = {0};

    for (; counters; counters &= counters - 1) {
        unsigned counter = __builtin_ctz(counters);
        unsigned event = core->counters[counter].setup.code & UINT16_MAX;
        struct memory_group group = {0};

        if (!describe_access(core, counter, step, &group))
            continue;
        best = group;
        if (event == pmu_intel(core)->latency_event ||
            event == pmu_intel(core)->store_latency_event)
            break;
    }
    return best;
}

/* Entries past the LBR's depth stay 0. */
static void read_branches(const struct pmu_lbr *lbr, unsigned count, uint8_t *out)
{
    for (unsigned age = 0; age < pmu_min(count, lbr->stack.depth); age++) {
        unsigned slot = pmu_branch_stack_slot(&lbr->stack, age);
        struct branch branch = {lbr->stack.entries[slot].from, lbr->stack.entries[slot].to,
                                lbr->info[slot]};

        memcpy(out + age * sizeof branch, &branch, sizeof branch);
    }
}

static void write_adaptive(struct pmu_core *core, unsigned counters, const struct pmu_retired *step)
{
    uint8_t record[sizeof(struct basic_group) + sizeof(struct memory_group) +
                   sizeof(struct register_group) + VECTOR_BYTES +
                   MOST_BRANCHES * sizeof(struct branch)];
    struct basic_group basic = {.eventing_ip = step->pc,
                                .tsc = pmu_core_time(core) + pmu_core_tsc_offset(core)};
    uint64_t groups = 0;

    for (unsigned left = counters; left; left &= left - 1) {
        groups |= groups_of(core, __builtin_ctz(left));
        basic.counters |= PMU_BIT(core->counters[__builtin_ctz(left)].setup.status_bit);
    }

    size_t size = adaptive_size(groups);

    basic.format = groups | size << SIZE_SHIFT;
    memset(record, 0, size);
    memcpy(record, &basic, sizeof basic);
    if (groups & MEMORY) {
        struct memory_group memory = read_memory(core, counters, step);

        memcpy(record + offset_of(groups, MEMORY), &memory, sizeof memory);
    }
    if (groups & REGISTERS) {
        struct register_group registers = read_registers(core);

        memcpy(record + offset_of(groups, REGISTERS), &registers, sizeof registers);
    }
    if (groups & VECTORS && core->host.vectors)
        core->host.vectors(core->host.context, record + offset_of(groups, VECTORS));
    read_branches(&core->lbr, branch_count(groups), record + offset_of(groups, BRANCHES));
    store(core, counters, step, record, size);
}

void pmu_intel_write_pebs(struct pmu_core *core, unsigned counters, const struct pmu_retired *step)
{
    if (is_adaptive(core))
        write_adaptive(core, counters, step);
    else
        for (; counters; counters &= counters - 1)
            write_fixed(core, __builtin_ctz(counters), step);
}

const char *pmu_intel_record_obstacle(const struct pmu_core *core, unsigned counter)
{
    return pmu_intel_pebs_obstacle(core, is_adaptive(core) ? adaptive_size(groups_of(core, counter))
                                                           : sizeof(struct fixed_record));
}
