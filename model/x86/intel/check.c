/* The checker's rules for mistakes that are possible only with Intel's PMU. */
#include <inttypes.h>

#include "model/check/checker.h"
#include "model/x86/intel/intel.h"

/* Errata BDM11 and BDM55, as Linux's bdw_limit_period() describes them. */
enum { SHORTEST_PERIOD = 100, PERIOD_STEP = 64 };
/* inst_retired.prec_dist, and the counter that it needs with PEBS format 2. */
enum { PRECISE_INSTRUCTIONS = 0x01c0, PRECISE_COUNTER = 1 };

static bool samples_precise_instructions(const struct pmu_setup *setup)
{
    return (setup->code & UINT16_MAX) == PRECISE_INSTRUCTIONS &&
           (setup->interrupts || setup->precise);
}

static void check_period(const struct pmu_case *found, enum pmu_check_id id, unsigned counter,
                         uint64_t value)
{
    const struct pmu_setup *setup = &found->core->counters[counter].setup;
    uint64_t period = -value & PMU_MASK(setup->width);

    if (pmu_intel(found->core)->period_errata && samples_precise_instructions(setup) && period &&
        (period < SHORTEST_PERIOD || period % PERIOD_STEP))
        PMU_REPORT_SELECT(
            found, id, setup, "counter %u has a period of %" PRIu64 ", which %s", counter, period,
            period < SHORTEST_PERIOD ? "is below 100" : "has some of its low 6 bits set");
}

/* Linux may start the two events in either order, so this waits for a record. */
static void check_record(const struct pmu_case *found)
{
    const struct pmu_core *core = found->core;
    const struct pmu_intel_part *part = pmu_intel(core);
    const struct pmu_setup *setup = &core->counters[found->notice->counter].setup;
    bool alone = part->auxiliary_event && (setup->code & UINT16_MAX) == part->latency_event &&
                 core->registers[PMU_INTEL_STORED_PEBS_GROUPS] & PMU_INTEL_MEMORY_GROUP;

    check_period(found, PMU_CHECK_BAD_RELOAD, found->notice->counter, found->notice->value);
    for (unsigned i = 0; i < part->general_counters; i++)
        if (core->counters[i].setup.enabled &&
            core->counters[i].setup.code == part->auxiliary_event)
            alone = false;
    if (alone)
        PMU_REPORT_SELECT(found, PMU_CHECK_LATENCY_ALONE, setup,
                          "no counter has event %#x, so silicon's data source would be unreliable",
                          part->auxiliary_event);
}

static void check_write(const struct pmu_case *found, unsigned index)
{
    const struct pmu_counter *counter = &found->core->counters[index];
    const struct pmu_counter_history *history = &found->history->counters[index];
    bool started = pmu_case_started(found, index);

    if ((started && history->written) ||
        (counter->running && pmu_case_counter(found) == (int)index))
        check_period(found, PMU_CHECK_BAD_PERIOD, index, pmu_counter_read(found->core, index));
    if (started && pmu_intel(found->core)->pebs_format < PMU_INTEL_ADAPTIVE_FORMAT &&
        index != PRECISE_COUNTER && counter->setup.precise &&
        samples_precise_instructions(&counter->setup))
        PMU_REPORT_SELECT(found, PMU_CHECK_WRONG_COUNTER, &counter->setup,
                          "only counter %d spreads this event's PEBS records evenly",
                          PRECISE_COUNTER);
    if (counter->running && history->running && history->setup.precise && !counter->setup.precise)
        PMU_REPORT(found, PMU_CHECK_PEBS_ORDER,
                   "counter %u is still running, and may have a record armed", index);
}

static void check_uncore_read(const struct pmu_case *found)
{
    const struct pmu_package *package = found->core->package;
    const struct pmu_counter *counter = &package->uncore[found->at.row->first + found->at.index];
    const struct pmu_setup *setup = &counter->setup;

    if (setup->enabled && !counter->has_run &&
        !(package->registers[PMU_STORED_ENABLE] & PMU_INTEL_UNCORE_ENABLE))
        PMU_REPORT_SELECT(found, PMU_CHECK_NEVER_RAN, setup,
                          "its counter is read, but UNC_PERF_GLOBAL_CTRL.en has never let it run");
}

/* The metrics are shares of the slots, so the two must run, and start over, together. */
static void check_metrics(const struct pmu_case *found)
{
    const struct pmu_core *core = found->core;
    unsigned slots = pmu_intel(core)->general_counters + PMU_INTEL_SLOTS;
    bool are_metrics = found->at.row->address == PMU_MSR_PERF_METRICS;
    uint64_t metrics = are_metrics || pmu_case_counter(found) == (int)slots
                           ? pmu_case_peek(found, PMU_MSR_PERF_METRICS)
                           : 0;

    /* A negative value is the period of slots that are counted alone, and starts no top-down. */
    bool is_period = found->notice->value >> (pmu_intel(core)->fixed_bits - 1);

    if (pmu_case_wrote(found) && (are_metrics || pmu_case_counter(found) == (int)slots))
        found->history->stale_metrics = !are_metrics && !is_period && metrics;
    if (!pmu_case_read(found) || !are_metrics)
        return;
    if (found->history->stale_metrics)
        pmu_case_report(found, PMU_CHECK_STALE_METRICS, PMU_MSR_PERF_METRICS, metrics,
                        "these shares include slots from before fixed counter 3 was written");
    else if (core->counters[slots].has_run && !core->counters[core->profile->counters].has_run)
        pmu_case_report(found, PMU_CHECK_NEVER_RAN, PMU_MSR_PERF_METRICS, metrics,
                        "PERF_METRICS is read, but bit %d of the global control has been clear "
                        "whenever fixed counter 3 ran",
                        PMU_INTEL_METRICS_BIT);
}

void pmu_intel_check(const struct pmu_case *found)
{
    const struct pmu_notice *notice = found->notice;

    if ((pmu_case_read(found) || pmu_case_wrote(found)) && pmu_intel(found->core)->perf_metrics)
        check_metrics(found);
    if (notice->kind == PMU_NOTICE_RECORD && notice->address == PMU_MSR_PEBS_ENABLE)
        pmu_case_report(found, PMU_CHECK_PEBS_FULL, PMU_MSR_DS_AREA,
                        pmu_case_peek(found, PMU_MSR_DS_AREA),
                        "the buffer has no room for %" PRIu64
                        " more bytes, so a record is lost and its counter is not reloaded",
                        notice->value);
    else if (notice->kind == PMU_NOTICE_RECORD && notice->faulted)
        pmu_case_report(found, PMU_CHECK_DS_UNMAPPED, PMU_MSR_DS_AREA,
                        pmu_case_peek(found, PMU_MSR_DS_AREA),
                        "%#" PRIx64 " is not mapped, so a record is lost", notice->value);
    else if (notice->kind == PMU_NOTICE_RECORD)
        check_record(found);
    else if (pmu_case_read(found) && found->at.row->role == PMU_ROLE_COUNTER &&
             found->at.table->group == PMU_GROUP_UNCORE)
        check_uncore_read(found);
    else if (pmu_case_wrote(found))
        for (unsigned i = 0; i < found->core->profile->counters; i++)
            check_write(found, i);
}
