/*
 * Intel's debug store: two buffers in the guest's memory, one for PEBS records (of format 2) and
 * one for the branch trace store (BTS). DS_AREA points to a management area that describes them.
 * Software changes that area with plain stores, so it is read anew for each record.
 */
#include "model/x86/intel/intel.h"

/* The management area holds two of these, then a reload value for each counter. */
struct buffer {
    uint64_t base, index, maximum, threshold;
};

enum { BTS_BUFFER = 0, PEBS_BUFFER = sizeof(struct buffer), RELOADS = 2 * sizeof(struct buffer) };

struct pebs_record {
    uint64_t flags, ip;
    uint64_t registers[16];
    uint64_t status, address, source, latency, eventing_ip, transactions;
};

struct bts_record {
    uint64_t from, to, flags;
};

enum { HOST_RIP = 16, HOST_FLAGS, HOST_REGISTERS, BTS_PREDICTED = 1 << 4 };
enum { SOURCE_UNCACHED = 0xf, SOURCE_TLB_MISS = 1 << 4, SOURCE_LOCKED = 1 << 5 };
enum { BTINT = 1 << 8, BTS_OFF_OS = 1 << 9, BTS_OFF_USR = 1 << 10 }; /* of DEBUGCTL */
enum { FIRST_MEMORY_EVENT = 0xd0, LAST_MEMORY_EVENT = 0xd3 };

static bool copy(struct pmu_core *core, uint64_t va, void *bytes, size_t size, bool write)
{
    if (core->host.copy && core->host.copy(core->host.context, va, bytes, size, write))
        return true;
    pmu_core_notify(
        core, NULL,
        &(struct pmu_notice){
            .kind = PMU_NOTICE_RECORD, .address = PMU_MSR_DS_AREA, .value = va, .faulted = true});
    return false;
}

/* Returns false if the record was not written. A `ring` wraps around, and raises no PMI. */
static bool append(struct pmu_core *core, unsigned which, void *record, size_t size, bool ring)
{
    uint64_t va = core->registers[PMU_INTEL_STORED_DS_AREA] + which;
    struct buffer buffer;

    if (!copy(core, va, &buffer, sizeof buffer, false))
        return false;
    if (ring && pmu_add_or_never(buffer.index, size) > buffer.maximum)
        buffer.index = buffer.base;
    if (pmu_add_or_never(buffer.index, size) > buffer.maximum ||
        !copy(core, buffer.index, record, size, true))
        return false;
    buffer.index += size;
    if (!copy(core, va + offsetof(struct buffer, index), &buffer.index, sizeof buffer.index, true))
        return false;
    if (!ring && buffer.index >= buffer.threshold) {
        core->registers[PMU_STORED_STATUS] |= PMU_BIT(PMU_INTEL_BUFFER_BIT);
        pmu_core_request(core, PMU_INTERRUPT_OVERFLOW, PMU_BIT(PMU_INTEL_BUFFER_BIT));
    }
    return true;
}

static void copy_registers(const struct pmu_core *core, struct pebs_record *record)
{
    /* RAX, RBX, RCX, RDX, RSI, RDI, RBP and RSP, by their encodings. */
    static const uint8_t order[] = {0, 3, 1, 2, 6, 7, 5, 4};
    uint64_t values[HOST_REGISTERS] = {[HOST_RIP] = pmu_pipeline_pc(core->pipeline)};

    if (core->host.registers)
        core->host.registers(core->host.context, values);
    record->flags = values[HOST_FLAGS];
    record->ip = values[HOST_RIP];
    for (size_t i = 0; i < PMU_COUNT(record->registers); i++)
        record->registers[i] = values[i < PMU_COUNT(order) ? order[i] : i];
}

static void describe_access(const struct pmu_retired *step, const struct pmu_retired_access *access,
                            unsigned event, struct pebs_record *record)
{
    static const uint8_t sources[PMU_SOURCE_KINDS] = {
        [PMU_SOURCE_L1] = 0x1,   [PMU_SOURCE_L2] = 0x3,     [PMU_SOURCE_L3] = 0x4,
        [PMU_SOURCE_PEER] = 0x7, [PMU_SOURCE_MEMORY] = 0xc,
    };

    if (event == PMU_INTEL_LOAD_LATENCY) {
        record->address = access->va;
        record->source = (access->uncached ? SOURCE_UNCACHED : sources[access->source]) |
                         (access->walked ? SOURCE_TLB_MISS : 0) |
                         (step->locked ? SOURCE_LOCKED : 0);
        record->latency = access->latency;
    } else if ((event & UINT8_MAX) >= FIRST_MEMORY_EVENT &&
               (event & UINT8_MAX) <= LAST_MEMORY_EVENT) {
        record->address = access->va;
        record->source = access->kind != PMU_ACCESS_LOAD && access->source == PMU_SOURCE_L1;
    }
}

static void write_pebs(struct pmu_core *core, unsigned counter, const struct pmu_retired *step)
{
    const struct pmu_counter *source = &core->counters[counter];
    uint64_t *status = &core->registers[PMU_STORED_STATUS];
    uint64_t precise = (uint32_t)core->registers[PMU_INTEL_STORED_PEBS_ENABLE];
    uint64_t mask = PMU_MASK(source->setup.width);
    uint64_t later = pmu_max(pmu_counter_read(core, counter), 1) - 1, reload;
    const struct pmu_retired_access *access =
        pmu_accumulator_access(&source->accumulator, core, step, later);

    /* Linux drops a record that names two precise counters, so each names only its own. */
    struct pebs_record record = {
        .status = (*status & ~precise) | PMU_BIT(counter),
        .eventing_ip = step->pc,
    };

    copy_registers(core, &record);
    if (access)
        describe_access(step, access, source->setup.code & UINT16_MAX, &record);
    if (!copy(core, core->registers[PMU_INTEL_STORED_DS_AREA] + RELOADS + counter * sizeof reload,
              &reload, sizeof reload, false) ||
        !append(core, PEBS_BUFFER, &record, sizeof record, false))
        return;

    /* The step may have had `later` events after the recorded one. The next period gets those. */
    reload &= mask;
    pmu_counter_write(core, counter, pmu_min(reload + later, mask));
    *status &= ~PMU_BIT(counter);
    pmu_core_notify(core, step,
                    &(struct pmu_notice){.kind = PMU_NOTICE_RECORD,
                                         .address = source->setup.address,
                                         .value = reload,
                                         .counter = counter});
}

static void write_bts(struct pmu_core *core, const struct pmu_branch *branch)
{
    uint64_t debugctl = core->registers[PMU_STORED_DEBUGCTL];
    struct bts_record record = {branch->from, branch->to, branch->mispredicted ? 0 : BTS_PREDICTED};

    if (!(debugctl & (branch->to_user ? BTS_OFF_USR : BTS_OFF_OS)))
        append(core, BTS_BUFFER, &record, sizeof record, !(debugctl & BTINT));
}

static const struct pmu_field latency_fields[] = {
    PMU_FIELD("threshold", 0, 16, "event 0xcd counts the loads that take more cycles"),
};

void pmu_intel_add_debug_store(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    uint8_t pebs = part->pebs_counters;
    const struct pmu_field enable_fields[] = {
        PMU_FIELD("pebs", 0, pebs, "bit n: counter n writes a record after it wraps"),
        PMU_FIELD("load_latency", 32, pebs, "bit n: counter n measures loads"),
    };
    const struct pmu_row rows[] = {
        {"PEBS_ENABLE", NULL, 0x3f1, .absent = !pebs, .storage = PMU_INTEL_STORED_PEBS_ENABLE,
         PMU_FIELDS(enable_fields), .doc = "Makes counters precise"},
        {"PEBS_LD_LAT", "PEBS_LD_LAT_THRESHOLD", 0x3f6, .absent = !pebs,
         .storage = PMU_INTEL_STORED_LATENCY, .flags = PMU_ROW_LENIENT, PMU_FIELDS(latency_fields),
         .reset = UINT16_MAX, .doc = "How slow a load must be to count"},
        {"DS_AREA", NULL, PMU_MSR_DS_AREA, .absent = !pebs && !part->bts,
         .storage = PMU_INTEL_STORED_DS_AREA, .sign = PMU_X86_SIGN,
         .doc = "The linear address of the area that describes the BTS and PEBS buffers"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_PRECISE, "events/intel/ds.c" PMU_X86_PROBE);
    builder->profile.record = write_pebs;
    builder->profile.trace = write_bts;
}
