/* The last branch record. The profile says which branches are recorded, and in what format. */
#include "model/core.h"

enum { MISPREDICTED_BIT = 63, ADDRESS_BITS = 48 };

void pmu_lbr_refresh(struct pmu_core *core)
{
    struct pmu_lbr_setup *setup = &core->lbr.setup;

    *setup = (struct pmu_lbr_setup){0};
    if (core->profile->describe_lbr)
        core->profile->describe_lbr(core, setup);
    pmu_pipeline_trace_branches(core->pipeline, pmu_lbr_records(setup) || setup->keeps_last ||
                                                    setup->traces || core->meters_want_branches);
}

static void keep_last(struct pmu_lbr *lbr, const struct pmu_branch *branch)
{
    if (branch->kind >= PMU_BRANCH_INTERRUPT) {
        lbr->last[2] = lbr->last[0];
        lbr->last[3] = lbr->last[1];
    }
    lbr->last[0] = branch->from;
    lbr->last[1] = branch->to;
}

static void insert(struct pmu_lbr *lbr, const struct pmu_lbr_format *format,
                   const struct pmu_branch *branch)
{
    struct pmu_branch_entry *entry =
        pmu_branch_stack_offer(&lbr->stack, &lbr->setup.filter, branch);

    if (!entry)
        return;
    entry->from &= format->from_mask;
    entry->from |= (uint64_t)branch->mispredicted << MISPREDICTED_BIT;
    entry->to = (entry->to & format->to_mask) | format->to_flags;
    lbr->inserts[branch->from_user]++;
}

/* For branches that later ones overwrite: just moves the stack's top and counts the inserts. */
static void skip_overwritten(struct pmu_lbr *lbr, const struct pmu_branch *branches, size_t count)
{
    size_t inserts = 0;

    for (size_t i = 0; i < count; i++)
        inserts += pmu_branch_is_wanted(&lbr->setup.filter, &branches[i]);
    lbr->inserts[branches->from_user] += inserts;
    lbr->stack.top = (lbr->stack.top + inserts) % lbr->stack.depth;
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

    size_t first = pmu_branch_stack_overwritten(&lbr->stack, &lbr->setup.filter, branches, count);
    if (first)
        skip_overwritten(lbr, branches, first);
    for (size_t i = first; i < count; i++)
        insert(lbr, &core->profile->lbr, &branches[i]);
}

unsigned pmu_core_lbr(struct pmu_core *core, struct pmu_branch_entry entries[PMU_MAX_BRANCHES])
{
    unsigned count = pmu_branch_stack_copy(&core->lbr.stack, entries);

    for (unsigned i = 0; i < count; i++) {
        entries[i].mispredicted = entries[i].from >> MISPREDICTED_BIT;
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
