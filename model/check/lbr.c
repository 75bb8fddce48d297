/* Checks of the LBR's use, and of how many entries a driver's own code uses up to stop it. */
#include <inttypes.h>

#include "model/check/checker.h"

/* Reads of entries this close together are taken to be one pass over the stack. */
enum { PASS_STEPS = 200 };

static uint64_t inserts(const struct pmu_case *found)
{
    return pmu_core_both_totals(found->core, PMU_SIG_LBR_INSERTS);
}

/* The entries since the innermost call that has not returned, with that call; 0 if none. */
static unsigned entries_since_call(struct pmu_core *core)
{
    struct pmu_branch_entry entries[PMU_MAX_BRANCHES];
    unsigned count = pmu_core_lbr(core, entries), returns = 0;

    for (unsigned i = 0; i < count; i++) {
        bool call =
            entries[i].kind == PMU_BRANCH_CALL || entries[i].kind == PMU_BRANCH_INDIRECT_CALL;

        if (call && !returns)
            return i + 1;
        returns += (entries[i].kind == PMU_BRANCH_RETURN) - call;
    }
    return 0;
}

/*
 * A driver's snapshot of the LBR starts where it stops the counters or, if it leaves them running,
 * with the call of the function that stops the LBR. Every entry since then is part of its cost.
 */
static void after_write(const struct pmu_case *found, enum pmu_role role)
{
    struct pmu_lbr_history *history = &found->history->lbr;
    const struct pmu_lbr_setup *setup = &found->core->lbr.setup;

    if (role == PMU_ROLE_ENABLE) {
        if (!history->disabled)
            history->inserts_at_disable = inserts(found);
        history->disabled = !found->notice->value;
    }
    /* If another PMI is on its way, the freeze is for that one's handler to clear. */
    if (role == PMU_ROLE_ENABLE && found->notice->value && setup->frozen && setup->enabled &&
        found->core->flights[PMU_INTERRUPT_OVERFLOW].step == PMU_NEVER && !found->core->held)
        PMU_REPORT(found, PMU_CHECK_LBR_LEFT_FROZEN,
                   "status bit 58 is still set, so later samples will all get the same branches");
    if (pmu_lbr_records(setup) || setup->filter.call_stack) {
        history->cost = 0;
    } else if (pmu_lbr_records(&history->setup)) {
        history->stop = *found->notice;
        history->cost = history->disabled ? inserts(found) - history->inserts_at_disable
                                          : entries_since_call(found->core);
    }
    if (setup->enabled && setup->freezes && setup->filter.call_stack &&
        !(history->setup.enabled && history->setup.freezes && history->setup.filter.call_stack))
        PMU_REPORT(found, PMU_CHECK_CALL_STACK_FREEZE,
                   "calls and returns between a PMI and the end of its handler will be missed, "
                   "so the stack will drift");
}

/* A driver stops the LBR for many reasons; only a stop that is followed by a read is a snapshot. */
static void report_cost(const struct pmu_case *found)
{
    struct pmu_lbr_history *history = &found->history->lbr;
    struct pmu_case then = pmu_case_earlier(found, &history->stop);
    struct pmu_branch_entry entries[PMU_MAX_BRANCHES];
    unsigned lost = pmu_min(history->cost, pmu_core_lbr(found->core, entries));

    if (lost) {
        PMU_REPORT(&then, PMU_CHECK_LBR_COST,
                   "the way to this stop took %u of the %u entries, newest first:", lost,
                   found->core->lbr.stack.depth);
        pmu_case_attach(found, entries, lost);
    }
    history->cost = 0;
}

static void entry_read(const struct pmu_case *found)
{
    struct pmu_lbr_history *history = &found->history->lbr;
    uint64_t moved = inserts(found) - history->read_inserts;

    if (history->cost)
        report_cost(found);
    if (moved && history->read_step && found->notice->step - history->read_step < PASS_STEPS &&
        pmu_lbr_records(&found->core->lbr.setup))
        PMU_REPORT(found, PMU_CHECK_LBR_MOVING,
                   "the LBR has recorded %" PRIu64 " more since the entry before this was read",
                   moved);
    history->read_step = found->notice->step;
    history->read_inserts = inserts(found);
}

void pmu_check_lbr(const struct pmu_case *found)
{
    if (pmu_case_wrote(found))
        after_write(found, found->at.row->role);
    else if (pmu_case_read(found) && pmu_row_is_lbr_entry(found->at.row))
        entry_read(found);
}
