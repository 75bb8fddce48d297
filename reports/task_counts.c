/* One task runs at a time, so all that is counted between two switches is that task's. */
#include "reports/task_counts.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "user/debug.h"

/* Such an event is the same on every core, and must be counted once. */
static bool is_of_package(const struct pmu_event *event)
{
    return event->formula.term_count && event->formula.terms[0].signal >= PMU_SIG_COUNT;
}

static bool is_duration(const struct pmu_event *event)
{
    return is_of_package(event) && event->formula.terms[0].signal == PMU_SIG_TIME;
}

/* Null if it is not followed. */
static struct pmu_thread_counts *running_thread(const struct pmu_task_counts *tasks)
{
    return tasks->running < tasks->thread_count ? tasks->threads[tasks->running] : NULL;
}

bool pmu_task_counts_are_on(const struct pmu_task_counts *tasks)
{
    const struct pmu_thread_counts *thread = running_thread(tasks);

    return thread ? !*thread->is_stopped && !thread->is_toggled_off : !tasks->options;
}

void pmu_task_counts_divide(struct pmu_counts *counts)
{
    struct pmu_task_counts *tasks = counts->tasks;
    struct pmu_thread_counts *thread = running_thread(tasks);
    bool is_on = pmu_task_counts_are_on(tasks);

    for (size_t i = 0; i < counts->events.count; i++) {
        struct pmu_event_sum *sum = &tasks->sums[i];
        uint64_t total = pmu_meter_read(pmu_count_at(counts, i)->meter);

        for (unsigned core = 1; core < PMU_MAX_CORES && sum->meters[core]; core++)
            total += pmu_meter_read(sum->meters[core]);

        uint64_t added = total - sum->total;

        sum->total = total;
        sum->counted += is_on ? added : 0;
        if (thread && is_on)
            thread->events[i].value += added;
        /* A region that has been entered again, by recursion, counts once. */
        for (unsigned n = 0; thread && n < thread->depth; n++)
            if (!memchr(thread->regions, thread->regions[n], n))
                tasks->regions[thread->regions[n]]->values[i] += added;
    }
}

void pmu_task_counts_update(struct pmu_counts *counts)
{
    struct pmu_task_counts *tasks = counts->tasks;

    pmu_task_counts_divide(counts);
    for (size_t i = 0; i < counts->events.count; i++) {
        struct pmu_count *count = pmu_count_at(counts, i);

        for (size_t j = 0; is_duration(count->event) && j < tasks->thread_count; j++)
            tasks->threads[j]->events[i].value = tasks->sums[i].total;
        count->value = is_duration(count->event) ? tasks->sums[i].total : tasks->sums[i].counted;
    }
    counts->elapsed_ns = pmu_process_usage(tasks->process).elapsed_ns;
}

static bool add_thread(struct pmu_counts *counts, const struct pmu_task_info *task)
{
    struct pmu_task_counts *tasks = counts->tasks;

    struct pmu_thread_counts **threads = (struct pmu_thread_counts **)pmu_array_grow(
        (void *)tasks->threads, tasks->thread_count, &tasks->capacity, sizeof(void *));

    if (!threads)
        return false;
    tasks->threads = threads;

    struct pmu_thread_counts *thread =
        calloc(1, sizeof *thread + counts->events.count * sizeof *thread->events);
    if (!thread)
        return false;

    const struct pmu_thread_counts *creator = running_thread(tasks);

    thread->task = *task;
    thread->own_is_stopped = creator && *creator->is_stopped;
    thread->is_stopped =
        creator && task->pid == task->creator_pid ? creator->is_stopped : &thread->own_is_stopped;
    thread->is_toggled_off = tasks->options & PMU_COUNT_TOGGLED_OFF;
    tasks->threads[tasks->thread_count++] = thread;
    return true;
}

static void on_switch(void *context, const struct pmu_task_info *task)
{
    struct pmu_counts *counts = context;

    /* Until a marker comes, it need not matter whose the counts are. */
    if (counts->tasks->options != PMU_COUNT_MARKERS || counts->tasks->has_markers)
        pmu_task_counts_divide(counts);
    counts->tasks->running = task->index;
}

static void on_fork(void *context, const struct pmu_task_info *task)
{
    struct pmu_counts *counts = context;

    if (!(counts->tasks->options & PMU_COUNT_NO_INHERIT) && !add_thread(counts, task))
        pmu_process_fail(counts->tasks->process, PMU_ERR_MEMORY, "out of memory");
}

static void on_rename(void *context, const struct pmu_task_info *task, bool exec)
{
    const struct pmu_task_counts *tasks = ((struct pmu_counts *)context)->tasks;

    (void)exec;
    if (task->index < tasks->thread_count)
        tasks->threads[task->index]->task = *task;
}

static void on_end(void *context, const struct pmu_task_info *task)
{
    const struct pmu_task_counts *tasks = ((struct pmu_counts *)context)->tasks;

    if (task->index < tasks->thread_count)
        tasks->threads[task->index]->has_ended = true;
}

enum pmu_status pmu_counts_start_process(struct pmu_counts *counts, struct pmu_process *process,
                                         const char *const *lists, unsigned options,
                                         struct pmu_error *error)
{
    struct pmu_package *package = pmu_process_package(process);
    enum pmu_status status = pmu_counts_start(counts, pmu_package_core(package, 0), lists, error);

    if (status)
        return status;

    struct pmu_task_counts *tasks = counts->tasks =
        calloc(1, sizeof *tasks + counts->events.count * sizeof *tasks->sums);
    if (!tasks)
        return pmu_fail_memory(error);
    tasks->process = process;
    tasks->options = options;
    for (size_t i = 0; i < counts->events.count; i++) {
        const struct pmu_event *event = &counts->events.events[i];

        for (unsigned core = 1;
             !status && core < pmu_package_cores(package) && !is_of_package(event); core++)
            status = pmu_meter_new(pmu_package_core(package, core), event,
                                   &tasks->sums[i].meters[core], error);
    }
    if (status || !options)
        return status;
    if (!add_thread(counts, pmu_process_next_task(process, NULL)))
        return pmu_fail_memory(error);
    return pmu_process_listen(process,
                              &(struct pmu_process_listener){.context = counts,
                                                             .switched = on_switch,
                                                             .forked = on_fork,
                                                             .renamed = on_rename,
                                                             .exited = on_end,
                                                             .marked = options & PMU_COUNT_MARKERS
                                                                           ? pmu_task_counts_mark
                                                                           : NULL},
                              error);
}

void pmu_task_counts_free(struct pmu_counts *counts)
{
    struct pmu_task_counts *tasks = counts->tasks;

    pmu_process_unlisten(tasks->process, counts);
    for (size_t i = 0; i < counts->events.count; i++)
        for (unsigned core = 1; core < PMU_MAX_CORES; core++)
            pmu_meter_free(tasks->sums[i].meters[core]);
    for (size_t i = 0; i < tasks->thread_count; i++)
        free(tasks->threads[i]);
    for (size_t i = 0; i < tasks->region_count; i++)
        free(tasks->regions[i]);
    free((void *)tasks->threads);
    free(tasks);
}
