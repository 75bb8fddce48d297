/* Keeps a meter for each event that `stat` or `replay` counts. */
#include <stdlib.h>

#include <pmuemu/counts.h>

#include "base/bits.h"
#include "base/error.h"
#include "reports/task_counts.h"

static enum pmu_status start_count(struct pmu_count *count, struct pmu_core *core,
                                   const struct pmu_event *event, struct pmu_error *error)
{
    count->event = event;
    count->supported = event->fidelity != PMU_UNMODELLED;
    return pmu_meter_new(core, event, &count->meter, error);
}

enum pmu_status pmu_counts_start(struct pmu_counts *counts, struct pmu_core *core,
                                 const char *const *lists, struct pmu_error *error)
{
    static const char *const defaults[] = {PMU_DEFAULT_EVENTS, NULL};
    struct pmu_package *package = pmu_core_package(core);

    *counts = (struct pmu_counts){.core = core};

    /* The clock takes the first place in the list. */
    enum pmu_status status =
        pmu_package_parse_events(package, "task-clock", &counts->events, error);
    for (lists = lists && *lists ? lists : defaults; !status && *lists; lists++)
        status = pmu_package_parse_events(package, *lists, &counts->events, error);
    if (status)
        return status;
    counts->items = calloc(counts->events.count, sizeof *counts->items);
    if (!counts->items)
        return pmu_fail_memory(error);
    counts->count = counts->events.count - 1;
    status = start_count(&counts->clock, core, counts->events.events, error);
    for (size_t i = 0; !status && i < counts->count; i++)
        status = start_count(&counts->items[i], core, &counts->events.events[i + 1], error);
    return status;
}

void pmu_counts_free(struct pmu_counts *counts)
{
    if (counts->tasks)
        pmu_task_counts_free(counts);
    for (size_t i = 0; i < counts->count; i++)
        pmu_meter_free(counts->items[i].meter);
    pmu_meter_free(counts->clock.meter);
    pmu_event_list_free(&counts->events);
    free(counts->items);
    *counts = (struct pmu_counts){0};
}

void pmu_counts_update(struct pmu_counts *counts)
{
    if (counts->tasks) {
        pmu_task_counts_update(counts);
        return;
    }
    for (size_t i = 0; i < counts->count; i++)
        counts->items[i].value = pmu_meter_read(counts->items[i].meter);
    counts->clock.value = pmu_meter_read(counts->clock.meter);
    counts->elapsed_ns = (unsigned __int128)pmu_core_time(counts->core) * PMU_NS_PER_SECOND /
                         pmu_profile_base_hz(pmu_core_profile(counts->core));
}
