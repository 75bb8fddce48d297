/*
 * Zen 3's branch sampling (BRS). When the chosen counter overflows, the next taken branches are
 * recorded, at every privilege level, until the 16 entries are full. The PMI is held until then, or
 * until software turns BRS off.
 */
#include "model/x86/amd/amd.h"

#define FROM0 UINT32_C(0xc0010300)

enum { DEPTH = 16, TARGET_BITS = 61 };
enum { CONFIG = PMU_AMD_STORED_DEBUG_EXTENSIONS, RECORDING = PMU_AMD_STORED_BRS, HELD_CAUSES };

enum { ENABLE, ONES, VALID, NEXT_ENTRY, COUNTER };
static const struct pmu_field config_fields[] = {
    [ENABLE] = PMU_FLAG("brs_en", 2, "record after an overflow; cleared when the entries are full"),
    [ONES] = PMU_FIELD("ones", 3, 2, "stored, with no effect; AMD asks for 3"),
    [VALID] = PMU_FLAG("valid", 5, "a branch has been recorded"),
    [NEXT_ENTRY] = PMU_FIELD("msr_offset", 16, 4, "the entry to write next; 0 once they are full"),
    [COUNTER] = PMU_FIELD("pmc", 24, 3, "the counter whose overflow starts the recording"),
};

static uint64_t config(const struct pmu_core *core, unsigned field)
{
    return pmu_field_get(&config_fields[field], core->registers[CONFIG]);
}

static void set_config(struct pmu_core *core, unsigned field, uint64_t value)
{
    pmu_field_set(&config_fields[field], value, &core->registers[CONFIG], NULL);
}

bool pmu_amd_brs_waits_for(const struct pmu_core *core, unsigned counter)
{
    return pmu_amd(core)->brs && config(core, ENABLE) && config(core, COUNTER) == counter;
}

bool pmu_amd_brs_lacks_ones(const struct pmu_core *core)
{
    return pmu_amd(core)->brs && config(core, ENABLE) && config(core, ONES) != 3;
}

void pmu_amd_brs_overflow(struct pmu_core *core, unsigned counter)
{
    struct pmu_flight *flight = &core->flights[PMU_INTERRUPT_OVERFLOW];

    core->registers[RECORDING] |= pmu_amd_brs_waits_for(core, counter);
    if (!core->registers[RECORDING])
        return;
    core->registers[HELD_CAUSES] |= flight->causes;
    *flight = (struct pmu_flight){.step = PMU_NEVER};
}

static void stop(struct pmu_core *core)
{
    if (core->registers[HELD_CAUSES])
        pmu_core_request(core, PMU_INTERRUPT_OVERFLOW, core->registers[HELD_CAUSES]);
    core->registers[RECORDING] = core->registers[HELD_CAUSES] = 0;
}

static void write_config(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    core->registers[CONFIG] = value;
    if (!config(core, ENABLE))
        stop(core);
}

static void store(struct pmu_core *core, uint32_t address, uint64_t value)
{
    struct pmu_location at;

    pmu_register_locate(core->profile, address, &at);
    core->registers[at.storage] = value;
}

static void record(struct pmu_core *core, const struct pmu_branch *branch)
{
    uint32_t entry = config(core, NEXT_ENTRY);

    store(core, FROM0 + 2 * entry, branch->from);
    store(core, FROM0 + 2 * entry + 1, branch->to & PMU_MASK(TARGET_BITS));
    set_config(core, VALID, true);
    set_config(core, NEXT_ENTRY, (entry + 1) % DEPTH);
    if (entry + 1 < DEPTH)
        return;
    set_config(core, ENABLE, false);
    stop(core);
}

bool pmu_amd_brs_records(const struct pmu_core *core)
{
    return core->registers[RECORDING];
}

static const struct pmu_row rows[] = {
    {"DBG_EXTN_CFG", NULL, 0xc000010f, .storage = CONFIG, PMU_FIELDS(config_fields),
     .write = write_config, .live = 1 << 2 | 1 << 5 | 0xf << 16, .doc = "Controls branch sampling"},
    {"SAMP_BR_FROM#", NULL, FROM0, DEPTH, 2, .live = PMU_ALL_BITS,
     .doc = "A taken branch after the overflow; entry 0 is the oldest"},
    {"SAMP_BR_TO#", NULL, FROM0 + 1, DEPTH, 2, .live = PMU_ALL_BITS,
     .doc = "Where that branch went, without bits 63:61"},
};

void pmu_amd_add_brs(struct pmu_x86_builder *builder)
{
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_BRANCHES,
                  "events/amd/brs.c; that other counters' PMIs are held too is assumed");
    builder->profile.trace = record;
}
