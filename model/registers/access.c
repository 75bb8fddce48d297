/*
 * Reads and writes registers, for the guest (RDMSR, WRMSR, RDPMC and their like on other
 * architectures) and for debuggers. All go through load() and store(), which follow the register's
 * row.
 */
#include "model/core.h"

/* Finds a register for the guest, which cannot reach the entries past the LBR's present depth. */
static bool locate(const struct pmu_core *core, uint32_t address, struct pmu_location *at)
{
    return pmu_register_locate(core->profile, address, at) &&
           !(pmu_row_is_lbr_entry(at->row) && at->index >= core->lbr.stack.depth);
}

static uint64_t *storage(struct pmu_core *core, const struct pmu_location *at)
{
    if (pmu_row_is_lbr_entry(at->row)) {
        unsigned slot = pmu_lbr_slot(core, at->index);
        struct pmu_branch_entry *entry = &core->lbr.stack.entries[slot];

        return at->row->role == PMU_ROLE_LBR_INFO ? &core->lbr.info[slot]
               : at->row->role == PMU_ROLE_LBR_TO ? &entry->to
                                                  : &entry->from;
    }
    return (pmu_row_is_shared(at->table, at->row) ? core->package->registers : core->registers) +
           at->storage;
}

static bool ask_host(struct pmu_core *core, const struct pmu_location *at, uint64_t *value,
                     bool write)
{
    uint32_t address = at->row->address + at->index * pmu_max(at->row->stride, 1);

    return at->row->flags & PMU_ROW_IN_HOST && core->host.system_register &&
           core->host.system_register(core->host.context, address, value, write);
}

static uint64_t load(struct pmu_core *core, const struct pmu_location *at)
{
    const struct pmu_row *row = at->row;
    unsigned index = row->first + at->index;
    uint64_t value = 0;

    if (ask_host(core, at, &value, false))
        return value;
    if (row->read)
        return row->read(core, index);
    if (row->role != PMU_ROLE_COUNTER)
        return *storage(core, at);
    if (at->table->group == PMU_GROUP_UNCORE)
        return pmu_uncore_read(core, index) & ~pmu_register_masks(at).reserved;
    return pmu_counter_read(core, index);
}

/* Bits in `kept` stay as they are. */
static void store(struct pmu_core *core, const struct pmu_location *at, uint64_t value,
                  uint64_t kept)
{
    const struct pmu_row *row = at->row;
    bool uncore = at->table->group == PMU_GROUP_UNCORE;
    unsigned index = row->first + at->index;
    uint64_t *stored = storage(core, at);

    if (ask_host(core, at, &(uint64_t){value & ~kept}, true))
        return;
    if (row->write)
        row->write(core, index, value & ~kept);
    else if (row->role == PMU_ROLE_COUNTER)
        (uncore ? pmu_uncore_write : pmu_counter_write)(core, index, value & ~kept);
    else if (row->role == PMU_ROLE_STATUS_CLEAR)
        core->registers[PMU_STORED_STATUS] &= ~(value & ~kept);
    else if (row->role == PMU_ROLE_STATUS_SET)
        core->registers[PMU_STORED_STATUS] |= value & ~kept;
    else
        *stored = (*stored & kept) | (value & ~kept & ~pmu_register_masks(at).command);

    if (uncore)
        pmu_uncore_refresh(core);
    else if (!pmu_row_is_lbr_entry(row))
        pmu_core_refresh(core, NULL);
}

const char *pmu_register_refusal(const struct pmu_location *location, uint64_t value)
{
    const struct pmu_row *row = location->row;

    if (row->flags & PMU_ROW_READ_ONLY)
        return "the register is read-only";
    if (value & pmu_register_masks(location).faulting)
        return "it sets reserved bits";
    if (value & row->sign && ~value & row->sign)
        return "the bits above the address are not all copies of its top bit";
    return row->refuses ? row->refuses(value) : NULL;
}

static void report(struct pmu_core *core, enum pmu_notice_kind kind, uint32_t address,
                   uint64_t value, bool done)
{
    pmu_core_notify(
        core, NULL,
        &(struct pmu_notice){.kind = kind, .address = address, .value = value, .faulted = !done});
}

bool pmu_core_rdmsr(struct pmu_core *core, uint32_t address, uint64_t *value)
{
    struct pmu_location at;
    bool done = locate(core, address, &at) && !(at.row->flags & PMU_ROW_WRITE_ONLY);

    if (done)
        *value = load(core, &at);
    report(core, PMU_NOTICE_READ, address, done ? *value : 0, done);
    return done;
}

bool pmu_core_wrmsr(struct pmu_core *core, uint32_t address, uint64_t value)
{
    struct pmu_location at;
    bool done = locate(core, address, &at) && !pmu_register_refusal(&at, value);

    if (done && !(at.row->lock && load(core, &at) & at.row->lock)) {
        struct pmu_masks masks = pmu_register_masks(&at);

        store(core, &at, at.row->flags & PMU_ROW_SIGN_EXTENDS ? pmu_sign_extend(value, 32) : value,
              masks.reserved | masks.read_only);
    }
    report(core, PMU_NOTICE_WRITE, address, value, done);
    return done;
}

bool pmu_core_user_may(const struct pmu_core *core, uint32_t address, bool write)
{
    struct pmu_location at;

    return core->profile->user_may && pmu_register_locate(core->profile, address, &at) &&
           core->profile->user_may(core, &at, write);
}

bool pmu_core_rdpmc(struct pmu_core *core, uint32_t index, bool pce, uint64_t *value)
{
    struct pmu_notice notice = {.kind = PMU_NOTICE_RDPMC, .address = index, .faulted = true};
    struct pmu_location at;
    uint32_t address;

    if ((pce || !pmu_pipeline_user(core->pipeline)) && core->profile->rdpmc_address &&
        core->profile->rdpmc_address(index, &address) &&
        pmu_register_locate(core->profile, address, &at)) {
        if (at.table->group != PMU_GROUP_UNCORE && at.row->role == PMU_ROLE_COUNTER)
            notice.early = pmu_counter_read_early(core, at.row->first + at.index);
        notice.value = *value = load(core, &at) - notice.early;
        notice.faulted = false;
    }
    pmu_core_notify(core, NULL, &notice);
    return !notice.faulted;
}

bool pmu_core_peek(struct pmu_core *core, uint32_t address, uint64_t *value)
{
    struct pmu_location at;

    if (!pmu_register_locate(core->profile, address, &at))
        return false;
    *value = load(core, &at);
    return true;
}

bool pmu_core_poke(struct pmu_core *core, uint32_t address, uint64_t value)
{
    struct pmu_location at;

    if (!pmu_register_locate(core->profile, address, &at))
        return false;
    store(core, &at, value, pmu_register_masks(&at).reserved);
    return true;
}

uint64_t pmu_core_live_bits(struct pmu_core *core, uint32_t address)
{
    const struct pmu_profile *profile = core->profile;
    struct pmu_location at;

    if (!pmu_register_locate(profile, address, &at))
        return 0;
    if (at.row->role == PMU_ROLE_COUNTER || at.row->role == PMU_ROLE_STATUS ||
        pmu_row_is_lbr_entry(at.row))
        return PMU_ALL_BITS;
    return at.row->live | (profile->frozen_bits ? profile->frozen_bits(core, address) : 0);
}

void pmu_registers_reset(struct pmu_core *core)
{
    for (struct pmu_location at = {0}; pmu_register_next(core->profile, &at);)
        *storage(core, &at) = at.row->reset;
    pmu_core_refresh(core, NULL);
    pmu_uncore_refresh(core);
}
