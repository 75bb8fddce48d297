/* Mistakes in the life of a counter: from its enabling, through an overflow, to the unmask. */
#include "model/check/checker.h"

/* A reload this soon after the unmask is taken to be in the same handler. */
enum { HANDLER_STEPS = 2000 };

static uint64_t status(const struct pmu_case *found)
{
    return found->core->registers[PMU_STORED_STATUS];
}

static bool in_flight(const struct pmu_case *found, const struct pmu_setup *setup)
{
    return found->core->flights[PMU_INTERRUPT_OVERFLOW].causes >> setup->status_bit & 1;
}

/* Whether the status bit is left from an earlier use. A handler may restart, then clear it. */
static bool is_stale(const struct pmu_case *found, const struct pmu_setup *setup,
                     const struct pmu_counter_history *history)
{
    if (!(status(found) >> setup->status_bit & 1) || in_flight(found, setup))
        return false;
    if (!history->overflowed)
        return true;
    return !history->overflowed_as.precise &&
           (!history->overflowed_as.interrupts || history->overflowed_as.code != setup->code);
}

/*
 * Event 0 is none, and perf passes it on if it is asked to. It is a mistake only where a fixed
 * counter goes by that code and could have served, which with older PEBS it cannot.
 */
static bool takes_fixed_code(const struct pmu_core *core, const struct pmu_setup *setup)
{
    if (!setup->misplaced || setup->precise || setup->code & UINT8_MAX)
        return false;
    for (unsigned i = 0; i < core->profile->counters; i++)
        if (core->counters[i].setup.code == setup->code && !core->counters[i].setup.misplaced)
            return true;
    return false;
}

static void after_write(const struct pmu_case *found, unsigned index)
{
    const struct pmu_counter *counter = &found->core->counters[index];
    const struct pmu_setup *setup = &counter->setup;
    struct pmu_counter_history *history = &found->history->counters[index];
    bool chosen = setup->code != history->setup.code;

    if (chosen)
        history->idled.enabled = history->excused = false;
    if (setup->enabled && !counter->running)
        history->idled = *setup;
    /* perf passes on a request for no privilege level, in a counter that is ready to sample. */
    history->excused |= setup->enabled && setup->allowed && !setup->frozen &&
                        (setup->user || setup->kernel || setup->interrupts || setup->precise);
    if (!setup->enabled || chosen)
        history->unmasked_step = 0;
    if (!(status(found) >> setup->status_bit & 1))
        history->overflowed = false;
    if (setup->enabled && setup->allowed && takes_fixed_code(found->core, setup) &&
        (chosen || !history->setup.enabled || !history->setup.allowed))
        PMU_REPORT_SELECT(found, PMU_CHECK_WRONG_COUNTER, setup,
                          "that is Linux's name for a fixed counter, so counter %u stays as it is",
                          index);
    if (!setup->enabled || (history->setup.enabled && !chosen))
        return;
    if (setup->misplaced && setup->code & UINT8_MAX)
        PMU_REPORT_SELECT(found, PMU_CHECK_WRONG_COUNTER, setup,
                          "counter %u is not wired to this event, and stays as it is", index);
    if (setup->interrupts && is_stale(found, setup, history))
        PMU_REPORT_SELECT(found, PMU_CHECK_STALE_OVERFLOW, setup,
                          "status bit %u is still set, so the next PMI will seem to be counter "
                          "%u's, whatever caused it",
                          setup->status_bit, index);
}

/*
 * A driver that is asked to count only in virtual machines sets every bit of the global control but
 * that counter's. One that has forgotten the control leaves it as it was at reset, or clear.
 */
static void control_written(const struct pmu_case *found)
{
    const struct pmu_core *core = found->core;
    uint64_t value = found->notice->value;

    found->history->ever_allowed |= value;
    for (unsigned i = 0; i < core->profile->counters; i++)
        if (!value || (!core->counters[i].setup.enabled && !core->counters[i].setup.allowed))
            return;
    for (unsigned i = 0; i < core->profile->counters; i++) {
        const struct pmu_setup *setup = &core->counters[i].setup;

        found->history->counters[i].excused |=
            !setup->allowed && (value != found->at.row->reset ||
                                found->history->ever_allowed >> setup->status_bit & 1);
    }
}

static void counter_written(const struct pmu_case *found, unsigned index)
{
    struct pmu_counter_history *history = &found->history->counters[index];

    if (history->unmasked_step && found->notice->step - history->unmasked_step < HANDLER_STEPS)
        PMU_REPORT(found, PMU_CHECK_EARLY_UNMASK,
                   "counter %u is reloaded after LVTPC has been unmasked", index);
    history->unmasked_step = 0;
    history->written = true;
    history->delivered = false;
}

static void counter_read(const struct pmu_case *found, unsigned index)
{
    const struct pmu_counter_history *history = &found->history->counters[index];
    const struct pmu_setup *idled = &history->idled;
    const struct pmu_counter *counter = &found->core->counters[index];
    const char *global = found->core->profile->switches.global;

    /* A handler may read a counter that is half set up, and a pair's odd half counts nothing. */
    if (counter->has_run || history->excused || !idled->enabled || found->history->handling ||
        !counter->formula.term_count)
        return;
    if (!idled->user && !idled->kernel)
        PMU_REPORT_SELECT(found, PMU_CHECK_NEVER_RAN, idled,
                          "counter %u is read, but it counts at no privilege level", index);
    else if (!idled->allowed && global)
        PMU_REPORT_SELECT(found, PMU_CHECK_NEVER_RAN, idled,
                          "counter %u is read, but %s has been clear since it was enabled", index,
                          global);
    else if (!idled->allowed)
        PMU_REPORT_SELECT(found, PMU_CHECK_NEVER_RAN, idled,
                          "counter %u is read, but bit %u of the global control has been clear "
                          "since it was enabled",
                          index, idled->status_bit);
    else if (idled->frozen)
        PMU_REPORT_SELECT(found, PMU_CHECK_NEVER_RAN, idled,
                          "counter %u is read, but it has been frozen since it was enabled", index);
}

static void report_overflow(const struct pmu_case *found, unsigned index, const char *until)
{
    const struct pmu_counter_history *history = &found->history->counters[index];
    const struct pmu_setup *setup = &history->overflowed_as;
    struct pmu_case then = pmu_case_earlier(found, &history->overflow);
    const struct pmu_core *core = found->core;
    const char *obstacle =
        core->level && setup->interrupts ? core->level->obstacle(core->wire.context) : NULL;

    PMU_REPORT_SELECT(&then, setup->interrupts ? PMU_CHECK_UNACKNOWLEDGED : PMU_CHECK_UNNOTICED,
                      setup, "counter %u overflows here, and status bit %u is still set %s%s%s",
                      index, setup->status_bit, until, obstacle ? ", when " : "",
                      obstacle ? obstacle : "");
}

static void overflowed(const struct pmu_case *found, unsigned index)
{
    struct pmu_counter_history *history = &found->history->counters[index];
    const struct pmu_setup *setup = &found->core->counters[index].setup;

    if (history->overflowed && found->history->handling >> setup->status_bit & 1)
        report_overflow(found, index, "when it overflows again");
    history->overflow = *found->notice;
    history->overflowed_as = *setup;
    history->overflowed = true;
}

static void report_masked(const struct pmu_case *found, const char *outcome)
{
    const struct pmu_notice *notice = found->notice;

    pmu_case_report(found, PMU_CHECK_PMI_MASKED, UINT32_MAX, 0, "%s is masked when %s is due, %s",
                    notice->interrupt == PMU_INTERRUPT_IBS ? "extended LVT entry 0" : "LVTPC",
                    notice->interrupt == PMU_INTERRUPT_IBS ? "an IBS interrupt" : "a PMI", outcome);
}

static void interrupted(const struct pmu_case *found)
{
    const struct pmu_notice *notice = found->notice;
    const struct pmu_core *core = found->core;
    struct pmu_core_history *history = found->history;

    if (notice->masked && !core->profile->holds_masked_interrupt && !core->level) {
        report_masked(found, "so it is lost");
    } else if (notice->masked && !history->masked.masked) {
        history->masked = *notice;
        history->obstacle = core->level ? core->level->obstacle(core->wire.context) : NULL;
    }
    if (notice->masked)
        return;
    history->handling |= notice->value & status(found);
    for (unsigned i = 0; i < found->core->profile->counters; i++)
        history->counters[i].delivered |=
            notice->value >> found->core->counters[i].setup.status_bit & 1;
}

static void unmasked(const struct pmu_case *found)
{
    found->history->masked.masked = false;
    for (unsigned i = 0; i < found->core->profile->counters; i++) {
        struct pmu_counter_history *history = &found->history->counters[i];

        if (history->delivered && history->setup.enabled &&
            pmu_profile_has(found->core->profile, PMU_TRAIT_MASKS_LVTPC))
            history->unmasked_step = found->notice->step;
        history->delivered = false;
    }
}

/* A handler may end a freeze by a later write, so only the end of the run shows that none came. */
static void status_cleared(const struct pmu_case *found)
{
    if (!found->core->counters[0].setup.frozen)
        found->history->left_frozen.value = 0;
    else if (!found->history->left_frozen.value && !found->history->handling)
        found->history->left_frozen = *found->notice;
}

void pmu_check_counters(const struct pmu_case *found)
{
    enum pmu_notice_kind kind = found->notice->kind;
    int accessed = pmu_case_counter(found);

    found->history->handling &= status(found);
    if (pmu_case_wrote(found) && accessed >= 0)
        counter_written(found, (unsigned)accessed);
    else if (pmu_case_wrote(found))
        for (unsigned i = 0; i < found->core->profile->counters; i++)
            after_write(found, i);
    else if (pmu_case_read(found) && accessed >= 0)
        counter_read(found, (unsigned)accessed);
    else if (kind == PMU_NOTICE_OVERFLOW)
        overflowed(found, found->notice->counter);
    else if (kind == PMU_NOTICE_INTERRUPT)
        interrupted(found);
    else if (kind == PMU_NOTICE_UNMASK)
        unmasked(found);
    if (accessed >= 0)
        found->history->counters[accessed].seen = pmu_counter_read(found->core, (unsigned)accessed);
    if (pmu_case_wrote(found) && found->at.table->group == PMU_GROUP_COUNTERS) {
        if (found->at.row->role == PMU_ROLE_ENABLE)
            control_written(found);
        else if (found->at.row->role == PMU_ROLE_STATUS_CLEAR)
            status_cleared(found);
    }
}

void pmu_check_counters_at_end(const struct pmu_case *found)
{
    struct pmu_core_history *history = found->history;

    if (history->masked.masked) {
        struct pmu_case then = pmu_case_earlier(found, &history->masked);

        if (history->obstacle)
            pmu_case_report(&then, PMU_CHECK_PMI_MASKED, UINT32_MAX, 0,
                            "the core never takes this PMI, because %s", history->obstacle);
        else
            report_masked(&then, "and is never unmasked");
    }
    if (history->left_frozen.value && found->core->counters[0].setup.frozen) {
        struct pmu_case then = pmu_case_earlier(found, &history->left_frozen);

        PMU_REPORT(&then, PMU_CHECK_LEFT_FROZEN,
                   "status bit 59 stays set, so no counter ever counts again");
    }
    for (unsigned i = 0; i < found->core->profile->counters; i++) {
        const struct pmu_setup *setup = &history->counters[i].overflowed_as;

        /* An interrupt that the GIC has kept out has had its finding. */
        if (setup->interrupts && history->masked.masked && history->obstacle)
            continue;
        if (history->counters[i].overflowed && status(found) >> setup->status_bit & 1 &&
            !setup->precise && (setup->interrupts || !setup->carries) && !in_flight(found, setup))
            report_overflow(found, i, "at the end");
    }
}
