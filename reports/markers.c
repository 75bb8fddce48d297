/* Applies a program's markers to its counts: turns them on and off, and keeps those of regions. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "reports/task_counts.h"
#include "user/debug.h"

_Static_assert(PMU_MAX_REGIONS - 1 <= UINT8_MAX, "a thread holds its regions in bytes");

/* Bytes that are not text become question marks, and so do blanks at the end. */
static void clean_name(char name[PMU_REGION_NAME_SIZE], const char *given)
{
    json_t *text = json_string(given);

    snprintf(name, PMU_REGION_NAME_SIZE, "%s", *given ? given : "unnamed");
    for (unsigned char *byte = (unsigned char *)name; *byte; byte++)
        if (*byte < ' ' || *byte == 0x7f || (*byte > 0x7f && !text) || (*byte == ' ' && !byte[1]))
            *byte = '?';
    json_decref(text);
}

/* Its index, or -1 after failing the run. */
static int find_region(struct pmu_counts *counts, const char *given)
{
    struct pmu_task_counts *tasks = counts->tasks;
    char name[PMU_REGION_NAME_SIZE];

    clean_name(name, given);
    for (size_t i = 0; i < tasks->region_count; i++)
        if (!strcmp(tasks->regions[i]->name, name))
            return (int)i;
    if (tasks->region_count == PMU_MAX_REGIONS) {
        pmu_process_fail(tasks->process, PMU_ERR_LIMIT,
                         "the region \"%s\" is past the limit of %d names", name, PMU_MAX_REGIONS);
        return -1;
    }

    struct pmu_region_counts *region =
        calloc(1, sizeof *region + counts->events.count * sizeof *region->values);
    if (!region) {
        pmu_process_fail(tasks->process, PMU_ERR_MEMORY, "out of memory");
        return -1;
    }
    memcpy(region->name, name, sizeof name);
    tasks->regions[tasks->region_count] = region;
    return (int)tasks->region_count++;
}

static void begin_region(struct pmu_counts *counts, struct pmu_thread_counts *thread,
                         const char *name)
{
    int region = find_region(counts, name);

    if (region >= 0 && thread->depth == PMU_MAX_REGION_DEPTH)
        pmu_process_fail(counts->tasks->process, PMU_ERR_LIMIT,
                         "regions nest past the limit of %d at \"%s\"; each needs an end",
                         PMU_MAX_REGION_DEPTH, counts->tasks->regions[region]->name);
    else if (region >= 0)
        thread->regions[thread->depth++] = region;
}

static void dump(struct pmu_counts *counts, const char *name)
{
    struct pmu_task_counts *tasks = counts->tasks;
    int region = find_region(counts, name);

    tasks->has_dumped = true;
    for (size_t i = 0; region >= 0 && i < counts->events.count; i++) {
        tasks->regions[region]->values[i] += tasks->sums[i].counted - tasks->sums[i].dumped;
        tasks->sums[i].dumped = tasks->sums[i].counted;
    }
}

/* What has been dumped stays, so after a dump this only starts the next one afresh. */
static void zero(struct pmu_counts *counts)
{
    struct pmu_task_counts *tasks = counts->tasks;

    for (size_t i = 0; i < counts->events.count; i++) {
        tasks->sums[i].dumped = tasks->sums[i].counted;
        if (tasks->has_dumped)
            continue;
        tasks->sums[i].counted = tasks->sums[i].dumped = pmu_count_at(counts, i)->written = 0;
        for (size_t j = 0; j < tasks->thread_count; j++)
            tasks->threads[j]->events[i] = (struct pmu_thread_count){0};
    }
    tasks->zeroings += !tasks->has_dumped;
}

void pmu_task_counts_mark(void *context, enum pmu_mark mark, const char *name)
{
    struct pmu_counts *counts = context;
    struct pmu_task_counts *tasks = counts->tasks;

    if (tasks->running >= tasks->thread_count)
        return;

    struct pmu_thread_counts *thread = tasks->threads[tasks->running];

    pmu_process_core(tasks->process);
    pmu_task_counts_divide(counts);
    tasks->has_markers = true;
    switch (mark) {
    case PMU_MARK_START:
    case PMU_MARK_STOP:
        /* A program that begins by starting the counts takes them to have been stopped. */
        if (mark == PMU_MARK_START && !tasks->has_switched)
            zero(counts);
        tasks->has_switched = true;
        *thread->is_stopped = mark == PMU_MARK_STOP;
        break;
    case PMU_MARK_TOGGLE:
        thread->is_toggled_off = !thread->is_toggled_off;
        break;
    case PMU_MARK_ZERO:
        zero(counts);
        break;
    case PMU_MARK_DUMP:
        dump(counts, name);
        break;
    case PMU_MARK_BEGIN:
        begin_region(counts, thread, name);
        break;
    case PMU_MARK_END:
        thread->depth -= thread->depth != 0;
    }
}

const char *pmu_counts_region(const struct pmu_counts *counts, size_t region, size_t item,
                              uint64_t *value)
{
    if (!counts->tasks || region >= counts->tasks->region_count)
        return NULL;
    *value = counts->tasks->regions[region]->values[item + 1];
    return counts->tasks->regions[region]->name;
}
