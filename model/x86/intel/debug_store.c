/*
 * Intel's debug store: two buffers in the guest's memory, one for PEBS records and one for the
 * branch trace store (BTS). DS_AREA points to a management area that describes them. Software
 * changes that area with plain stores, so it is read anew for each record.
 */
#include "model/x86/intel/intel.h"

/* The management area holds two of these, then a reload value for each counter. */
struct buffer {
    uint64_t base, index, maximum, threshold;
};

enum { BTS_BUFFER = 0, PEBS_BUFFER = sizeof(struct buffer), RELOADS = 2 * sizeof(struct buffer) };
enum { GENERAL_RELOADS = 8 }; /* those of the fixed counters follow */

struct bts_record {
    uint64_t from, to, flags;
};

enum { BTS_PREDICTED = 1 << 4 };
enum { BTINT = 1 << 8, BTS_OFF_OS = 1 << 9, BTS_OFF_USR = 1 << 10 }; /* of DEBUGCTL */

static bool copy_quietly(const struct pmu_core *core, uint64_t va, void *bytes, size_t size,
                         bool write)
{
    return core->host.copy && core->host.copy(core->host.context, va, bytes, size, write);
}

static bool copy(struct pmu_core *core, uint64_t va, void *bytes, size_t size, bool write)
{
    if (copy_quietly(core, va, bytes, size, write))
        return true;
    pmu_core_notify(
        core, NULL,
        &(struct pmu_notice){
            .kind = PMU_NOTICE_RECORD, .address = PMU_MSR_DS_AREA, .value = va, .faulted = true});
    return false;
}

static bool has_room(const struct buffer *buffer, size_t size)
{
    return pmu_add_or_never(buffer->index, size) <= buffer->maximum;
}

/* Returns false if the record was not written. A `ring` wraps around, and raises no PMI. */
static bool append(struct pmu_core *core, unsigned which, void *record, size_t size, bool ring)
{
    uint64_t va = core->registers[PMU_INTEL_STORED_DS_AREA] + which;
    struct buffer buffer;

    if (!copy(core, va, &buffer, sizeof buffer, false))
        return false;
    if (ring && !has_room(&buffer, size))
        buffer.index = buffer.base;
    if (!has_room(&buffer, size) && which == PEBS_BUFFER)
        pmu_core_notify(core, NULL,
                        &(struct pmu_notice){.kind = PMU_NOTICE_RECORD,
                                             .address = PMU_MSR_PEBS_ENABLE,
                                             .value = size,
                                             .faulted = true});
    if (!has_room(&buffer, size) || !copy(core, buffer.index, record, size, true))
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

bool pmu_intel_append_pebs(struct pmu_core *core, void *record, size_t size)
{
    return append(core, PEBS_BUFFER, record, size, false);
}

bool pmu_intel_read_reload(struct pmu_core *core, unsigned counter, uint64_t *value)
{
    unsigned general = pmu_intel(core)->general_counters;
    unsigned slot = counter < general ? counter : GENERAL_RELOADS + counter - general;

    return copy(core, core->registers[PMU_INTEL_STORED_DS_AREA] + RELOADS + slot * sizeof *value,
                value, sizeof *value, false);
}

const char *pmu_intel_pebs_obstacle(const struct pmu_core *core, size_t size)
{
    struct buffer buffer;
    uint8_t byte;

    if (!copy_quietly(core, core->registers[PMU_INTEL_STORED_DS_AREA] + PEBS_BUFFER, &buffer,
                      sizeof buffer, false))
        return "it can write no record, because DS_AREA points to nothing that is mapped";
    if (!has_room(&buffer, size))
        return "it can write no record, because the PEBS buffer has no room";
    if (!copy_quietly(core, buffer.index, &byte, 1, false))
        return "it can write no record, because the PEBS buffer is not mapped";
    return NULL;
}

static void write_bts(struct pmu_core *core, const struct pmu_branch *branch)
{
    uint64_t debugctl = core->registers[PMU_STORED_DEBUGCTL];
    struct bts_record record = {branch->from, branch->to, branch->mispredicted ? 0 : BTS_PREDICTED};

    if (!(debugctl & (branch->to_user ? BTS_OFF_USR : BTS_OFF_OS)))
        append(core, BTS_BUFFER, &record, sizeof record, !(debugctl & BTINT));
}

static const struct pmu_field latency_fields[] = {
    PMU_FIELD("threshold", 0, 16, "the load latency event counts the loads that take more cycles"),
};

static const struct pmu_field group_fields[] = {
    PMU_FLAG("memory", 0, "an access's address, data source and latency: 32 bytes"),
    PMU_FLAG("gprs", 1, "RFLAGS, RIP and the general registers: 144 bytes"),
    PMU_FLAG("xmms", 2, "XMM0 to XMM15: 256 bytes"),
    PMU_FLAG("lbrs", 3, "LBR entries, newest first: 24 bytes each"),
    PMU_FIELD("lbr_entries", 24, 8, "how many of those, less one"),
};

void pmu_intel_add_debug_store(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    uint8_t pebs = part->pebs_counters;
    bool adaptive = part->pebs_format >= PMU_INTEL_ADAPTIVE_FORMAT;
    const struct pmu_field enable_fields[] = {
        PMU_FIELD("pebs", 0, pebs, "bit n: counter n writes a record after it wraps"),
        PMU_FIELD("load_latency", 32, adaptive ? 0 : pebs, "bit n: counter n measures loads"),
        PMU_FIELD("fixed_pebs", 32, adaptive ? part->fixed_counters : 0,
                  "bit n: fixed counter n writes a record after it wraps"),
    };
    const struct pmu_row rows[] = {
        {"PEBS_ENABLE", NULL, PMU_MSR_PEBS_ENABLE, .absent = !pebs,
         .storage = PMU_INTEL_STORED_PEBS_ENABLE, PMU_FIELDS(enable_fields),
         .doc = "Makes counters precise"},
        {"PEBS_DATA_CFG", NULL, 0x3f2, .absent = !adaptive, .storage = PMU_INTEL_STORED_PEBS_GROUPS,
         PMU_FIELDS(group_fields),
         .doc = "The groups that follow the basic 32 bytes in an adaptive counter's records"},
        {"PEBS_LD_LAT", "PEBS_LD_LAT_THRESHOLD", 0x3f6, .absent = !pebs,
         .storage = PMU_INTEL_STORED_LATENCY, .flags = PMU_ROW_LENIENT, PMU_FIELDS(latency_fields),
         .reset = UINT16_MAX, .doc = "How slow a load must be to count"},
        {"DS_AREA", NULL, PMU_MSR_DS_AREA, .absent = !pebs && !part->bts,
         .storage = PMU_INTEL_STORED_DS_AREA, .sign = PMU_X86_SIGN,
         .doc = "The linear address of the area that describes the BTS and PEBS buffers"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_PRECISE, "events/intel/ds.c" PMU_X86_PROBE);
    builder->profile.record = pmu_intel_write_pebs;
    builder->profile.record_obstacle = pmu_intel_record_obstacle;
    builder->profile.trace = write_bts;
}
