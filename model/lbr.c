/* The last branch record. The profile says which branches are recorded, and in what format. */
#include <string.h>

#include "model/core.h"

enum { MISPREDICTED_BIT = 63, ADDRESS_BITS = 48 };
enum { INFO_TYPE_SHIFT = 56, INFO_TIMED_BIT = 60, OTHER_TYPE = 8 };

void pmu_lbr_refresh(struct pmu_core *core)
{
    struct pmu_lbr_setup *setup = &core->lbr.setup;

    *setup = (struct pmu_lbr_setup){0};
    if (core->profile->describe_lbr)
        core->profile->describe_lbr(core, setup);
    core->lbr.timing &= pmu_lbr_records(setup);
    pmu_pipeline_trace_branches(core->pipeline, pmu_lbr_records(setup) || setup->keeps_last ||
                                                    setup->traces || core->meters_want_branches);
}

void pmu_lbr_clear(struct pmu_core *core, unsigned depth)
{
    core->lbr.stack = (struct pmu_branch_stack){.depth = depth};
    memset(core->lbr.info, 0, sizeof core->lbr.info);
    core->lbr.timing = false;
}

unsigned pmu_lbr_slot(const struct pmu_core *core, unsigned index)
{
    const struct pmu_branch_stack *stack = &core->lbr.stack;

    return core->profile->lbr.shifts && index < stack->depth ? pmu_branch_stack_slot(stack, index)
                                                             : index;
}

static void keep_last(struct pmu_lbr *lbr, const struct pmu_branch *branch)
{
    if (branch->kind >= PMU_BRANCH_INTERRUPT) {
        lbr->last[PMU_LAST_EVENT_FROM] = lbr->last[0];
        lbr->last[PMU_LAST_EVENT_TO] = lbr->last[1];
    }
    lbr->last[0] = branch->from;
    lbr->last[1] = branch->to;
}

/* An architectural LBR takes its last event record from its entries, and so from its filters. */
static void keep_newest(struct pmu_lbr *lbr)
{
    unsigned top = lbr->stack.top;

    lbr->last[PMU_LAST_EVENT_FROM] = lbr->stack.entries[top].from;
    lbr->last[PMU_LAST_EVENT_TO] = lbr->stack.entries[top].to;
    lbr->last[PMU_LAST_EVENT_INFO] =
        lbr->info[top] & ~(PMU_BIT(INFO_TIMED_BIT) | PMU_MASK(INFO_TYPE_SHIFT));
}

/* Restarts the timer at this branch, and returns the bits of INFO for the cycles up to it. */
static uint64_t time_branch(struct pmu_core *core, const struct pmu_branch *branch)
{
    struct pmu_lbr *lbr = &core->lbr;
    uint64_t cycle = pmu_pipeline_cycle_of(core->pipeline, branch->time);
    uint64_t bits = PMU_BIT(INFO_TIMED_BIT) | pmu_min(cycle - lbr->inserted_cycle, UINT16_MAX);
    bool valid = lbr->timing;

    lbr->inserted_cycle = cycle;
    lbr->timing = true;
    return valid ? bits : 0;
}

static uint64_t type_of(enum pmu_branch_kind kind)
{
    static const uint8_t types[PMU_BRANCH_FAR] = {
        [PMU_BRANCH_CONDITIONAL] = 0,   [PMU_BRANCH_INDIRECT_JUMP] = 1, [PMU_BRANCH_JUMP] = 2,
        [PMU_BRANCH_INDIRECT_CALL] = 3, [PMU_BRANCH_CALL] = 4,          [PMU_BRANCH_RETURN] = 5,
    };

    return kind < PMU_BRANCH_FAR ? types[kind] : OTHER_TYPE;
}

static void insert(struct pmu_core *core, const struct pmu_branch *branch)
{
    const struct pmu_lbr_format *format = &core->profile->lbr;
    struct pmu_lbr *lbr = &core->lbr;
    const struct pmu_branch_filter *filter = &lbr->setup.filter;
    unsigned top = lbr->stack.top;
    struct pmu_branch_entry *entry = pmu_branch_stack_offer(&lbr->stack, filter, branch);
    uint64_t mispredicted = (uint64_t)branch->mispredicted << MISPREDICTED_BIT;

    if (!entry) {
        /* A return may have removed an entry. */
        if (lbr->stack.top != top)
            lbr->info[top] = 0;
        return;
    }
    lbr->inserts[branch->from_user]++;
    if (!format->architectural) {
        entry->from = (entry->from & format->from_mask) | mispredicted;
        entry->to = (entry->to & format->to_mask) | format->to_flags;
        return;
    }
    /* The entry must not show an address from a privilege level that is not recorded. */
    if (!(branch->from_user ? filter->user : filter->kernel))
        entry->from = UINT64_MAX;
    lbr->info[lbr->stack.top] =
        mispredicted | type_of(branch->kind) << INFO_TYPE_SHIFT | time_branch(core, branch);
}

/* For branches that later ones overwrite: just moves the stack's top and counts the inserts. */
static void skip_overwritten(struct pmu_core *core, const struct pmu_branch *branches, size_t count)
{
    struct pmu_lbr *lbr = &core->lbr;
    size_t inserts = 0;

    for (size_t i = 0; i < count; i++)
        inserts += pmu_branch_is_wanted(&lbr->setup.filter, &branches[i]);
    lbr->inserts[branches->from_user] += inserts;
    lbr->stack.top = (lbr->stack.top + inserts) % lbr->stack.depth;
    if (!inserts)
        return;
    while (!pmu_branch_is_wanted(&lbr->setup.filter, &branches[--count]))
        continue;
    time_branch(core, &branches[count]);
}

void pmu_lbr_branches(struct pmu_core *core, const struct pmu_branch *branches, size_t count)
{
    struct pmu_lbr *lbr = &core->lbr;

    if (lbr->setup.traces)
        lbr->traced = branches[count - 1];
    if (lbr->setup.keeps_last)
        keep_last(lbr, &branches[count - 1]);
    if (!pmu_lbr_records(&lbr->setup))
        return;
    if (core->profile->lbr.architectural && branches->kind >= PMU_BRANCH_INTERRUPT)
        keep_newest(lbr);

    size_t first = pmu_branch_stack_overwritten(&lbr->stack, &lbr->setup.filter, branches, count);
    if (first)
        skip_overwritten(core, branches, first);
    for (size_t i = first; i < count; i++)
        insert(core, &branches[i]);
}

unsigned pmu_core_lbr(struct pmu_core *core, struct pmu_branch_entry entries[PMU_MAX_BRANCHES])
{
    unsigned count = pmu_branch_stack_copy(&core->lbr.stack, entries);

    for (unsigned i = 0; i < count; i++) {
        uint64_t info = core->lbr.info[pmu_branch_stack_slot(&core->lbr.stack, i)];

        entries[i].mispredicted =
            (core->profile->lbr.architectural ? info : entries[i].from) >> MISPREDICTED_BIT;
        entries[i].from = pmu_sign_extend(entries[i].from, ADDRESS_BITS);
        entries[i].to = pmu_sign_extend(entries[i].to, ADDRESS_BITS);
    }
    return count;
}

bool pmu_core_records_branches(const struct pmu_core *core)
{
    return pmu_lbr_records(&core->lbr.setup);
}

unsigned pmu_profile_lbr_depth(const struct pmu_profile *profile)
{
    return profile->lbr.depth;
}
