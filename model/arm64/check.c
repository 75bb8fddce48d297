/* The checker's rules for mistakes that are possible only with Arm's PMU. */
#include "model/arm64/cortex_a76.h"
#include "model/check/checker.h"

/* Further from a write than this many steps, an access is not taken to rely on it in haste. */
enum { NEARBY_STEPS = 64 };

/* How often the core has synchronized its context, by an ISB or by an exception or its return. */
static uint64_t synchronizations(const struct pmu_core *core)
{
    static const enum pmu_signal signals[] = {PMU_SIG_ISB, PMU_SIG_EXCEPTION_RETURNS,
                                              PMU_SIG_BRANCH(PMU_BRANCH_INTERRUPT, true, false),
                                              PMU_SIG_BRANCH(PMU_BRANCH_EXCEPTION, true, false),
                                              PMU_SIG_BRANCH(PMU_BRANCH_FAR, true, false)};
    uint64_t sum = 0;

    for (size_t i = 0; i < PMU_COUNT(signals); i++)
        sum += pmu_core_total(core, signals[i], false) + pmu_core_total(core, signals[i], true);
    return sum;
}

static void check_selected(const struct pmu_case *found)
{
    const struct pmu_notice *notice = found->notice;
    uint64_t selected = pmu_case_peek(found, PMU_ARM64_PMSELR);
    uint64_t since = notice->step - found->history->selection.step;

    if (pmu_arm64_selected(found->core, notice->address) == notice->address)
        PMU_REPORT(found, PMU_CHECK_ABSENT_REGISTER,
                   "PMSELR_EL0 selects %u, and there is no such event counter", (unsigned)selected);
    else if (found->history->selection.step && since && since <= NEARBY_STEPS &&
             found->history->selection.synchronizations == synchronizations(found->core))
        PMU_REPORT(found, PMU_CHECK_UNSYNCHRONIZED,
                   "this may still reach the counter that was selected before counter %u",
                   (unsigned)selected);
}

/* The shared check knows an array's next two addresses, and the architecture has more. */
static void check_numbered(const struct pmu_case *found)
{
    enum { SLOTS = 32, SHARED_CHECK = 2 };
    uint32_t slot = found->notice->address - PMU_ARM64_PMEVCNTR0;

    if (slot < 2 * SLOTS && slot % SLOTS >= PMU_ARM64_EVENT_COUNTERS + SHARED_CHECK)
        PMU_REPORT(found, PMU_CHECK_ABSENT_REGISTER,
                   "the access to PMEV%s%u_EL0 is undefined: there are only %d event counters",
                   slot < SLOTS ? "CNTR" : "TYPER", slot % SLOTS, PMU_ARM64_EVENT_COUNTERS);
}

/* Setting every bit is the way to reach all the counters that there are. */
static void check_enables(const struct pmu_case *found)
{
    const uint64_t absent = PMU_MASK(31) & ~PMU_MASK(PMU_ARM64_EVENT_COUNTERS);
    uint64_t named = found->notice->value & absent;

    if (named && named != absent)
        PMU_REPORT(found, PMU_CHECK_RESERVED_BITS,
                   "bit %d is dropped: there are only %d event counters", __builtin_ctzll(named),
                   PMU_ARM64_EVENT_COUNTERS);
}

static void check_carry(const struct pmu_case *found, unsigned counter)
{
    const struct pmu_setup *next = &found->core->counters[counter + 1].setup;
    bool user = found->notice->user;

    if (found->core->counters[counter].setup.carries && !(user ? next->user : next->kernel))
        PMU_REPORT_SELECT(found, PMU_CHECK_CARRY_LOST, next,
                          "counter %u overflows at EL%d, where counter %u does not count", counter,
                          !user, counter + 1);
}

/*
 * A driver that stops the PMU to add a group, and finds no room for it, disables those counters
 * again and reads them. That is no sign that it has forgotten PMCR_EL0.e, if it has set that
 * before.
 */
static void excuse_withdrawn(const struct pmu_case *found)
{
    const struct pmu_core *core = found->core;

    found->history->ever_allowed |= core->counters[0].setup.allowed ? PMU_BIT(63) : 0;
    for (unsigned i = 0; found->history->ever_allowed >> 63 && i < core->profile->counters; i++) {
        const struct pmu_setup *setup = &core->counters[i].setup;
        struct pmu_counter_history *history = &found->history->counters[i];

        history->excused |= history->setup.enabled && !setup->enabled && setup->interrupts;
    }
}

void pmu_arm64_check(const struct pmu_case *found)
{
    const struct pmu_notice *notice = found->notice;

    if (notice->kind == PMU_NOTICE_OVERFLOW && notice->counter < PMU_ARM64_EVENT_COUNTERS)
        check_carry(found, notice->counter);
    if (found->accessing && !found->at.row)
        check_numbered(found);
    if (!pmu_case_wrote(found) && !pmu_case_read(found))
        return;
    excuse_withdrawn(found);
    if (pmu_case_wrote(found) &&
        (notice->address == PMU_ARM64_PMCNTENSET || notice->address == PMU_ARM64_PMINTENSET))
        check_enables(found);
    if (notice->address == PMU_ARM64_PMXEVTYPER || notice->address == PMU_ARM64_PMXEVCNTR) {
        check_selected(found);
    } else if (notice->address == PMU_ARM64_PMSELR && pmu_case_wrote(found)) {
        found->history->selection.step = notice->step;
        found->history->selection.synchronizations = synchronizations(found->core);
    }
}
