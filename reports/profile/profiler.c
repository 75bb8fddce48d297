/*
 * Follows a process. Whenever a task moves to another location, the one that it leaves is charged
 * with all that has been counted since the last move. So the parts always add up to the whole.
 */
#include "reports/profile/profiler.h"

#include <stdlib.h>

#include <pmuemu/mmu.h>

#include "base/array.h"
#include "base/config.h"
#include "base/error.h"
#include "reports/task_counts.h"
#include "user/debug.h"

void *pmu_profiler_allocate(struct pmu_profiler *profiler, size_t size, size_t arrays)
{
    void *memory = calloc(1, size + arrays * profiler->width * sizeof(uint64_t));

    profiler->lacks_memory |= !memory;
    return memory;
}

static void charge(struct pmu_profiler *profiler, struct pmu_core_readers *core, bool is_up_to_date)
{
    if (!profiler->task->location)
        return;
    if (is_up_to_date)
        pmu_profiler_charge_faults(profiler, UINT64_MAX, 0);
    pmu_profiler_charge(profiler, core, profiler->task->location, is_up_to_date);
}

static struct pmu_location_head *locate(void *context, uint64_t pc)
{
    struct pmu_profiler *profiler = context;

    return &(profiler->is_stopped ? profiler->stub : pmu_profiler_locate(profiler, pc))->head;
}

static void divert_charges(struct pmu_profiler *profiler, bool divert)
{
    profiler->follower.cost_offset = divert * profiler->width * sizeof(uint64_t);
}

static void enter(void *context, struct pmu_location_head *location, uint64_t pc)
{
    struct pmu_profiler *profiler = context;

    if (profiler->is_stopped)
        return;
    /* A stub's costs go to the location that it was entered from, so they can wait. */
    if (!profiler->is_charged && location != &profiler->stub->head)
        charge(profiler, profiler->core, false);
    profiler->is_charged = false;
    if (profiler->queue.taken != profiler->queue.added && profiler->task->location)
        pmu_profiler_charge_faults(profiler, pmu_pipeline_steps(profiler->core->pipeline), pc);

    bool is_first = !profiler->task->location;
    pmu_profiler_move(profiler, (struct pmu_location *)location, pc);
    if (is_first)
        charge(profiler, profiler->core, false);
    divert_charges(profiler, !pmu_profiler_is_counting(profiler, profiler->task));
}

static void resume(void *context, struct pmu_location_head *location, bool is_complete)
{
    struct pmu_profiler *profiler = context;

    if (profiler->is_stopped)
        return;
    pmu_profiler_charge(profiler, profiler->core, NULL, false);
    profiler->task->location = (struct pmu_location *)location;
    profiler->is_charged = is_complete;
}

static void transfer(void *context, bool is_call, uint64_t after, uint64_t to)
{
    ((struct pmu_profiler *)context)->task->transfer =
        (struct pmu_transfer){after, to, true, is_call};
}

/* Waits for the model, whose thread uses the profiler too, and charges all that is due. */
static void catch_up(struct pmu_profiler *profiler)
{
    pmu_process_core(profiler->process);
    charge(profiler, profiler->core, true);
    if (profiler->core != profiler->cores[0] && profiler->counts_kernel_events)
        charge(profiler, profiler->cores[0], true);
    pmu_pipeline_follow(profiler->core->pipeline, &profiler->follower);
}

void pmu_profiler_arrive(struct pmu_profiler *profiler, uint64_t pc)
{
    /* While a program is being loaded there is no `pc`. Its first instruction gets those events. */
    if (!pc || profiler->is_stopped)
        return;
    pmu_process_core(profiler->process);
    enter(profiler, locate(profiler, pc), pc);
    catch_up(profiler);
}

static void on_page_fault(void *context, uint64_t pc, uint64_t address, uint64_t page_size)
{
    struct pmu_profiler *profiler = context;
    struct pmu_fault_queue *queue = &profiler->queue;

    (void)address, (void)page_size;
    if (!profiler->counts_kernel_events)
        return;
    if (!pc || queue->is_bypassed || queue->added - queue->taken == PMU_QUEUED_FAULTS) {
        queue->is_bypassed = !pc;
        pmu_profiler_arrive(profiler, pc);
        return;
    }
    queue->faults[queue->added % PMU_QUEUED_FAULTS] =
        (struct pmu_queued_fault){pmu_process_core_steps(profiler->process), pc};
    queue->added++;
}

static void on_schedule(void *context, enum pmu_package_signal signal, uint64_t pc)
{
    (void)signal;
    if (((struct pmu_profiler *)context)->counts_kernel_events)
        pmu_profiler_arrive(context, pc);
}

static void on_map(void *context, const struct pmu_mapping *mapping)
{
    struct pmu_profiler *profiler = context;

    if (!(mapping->rights & PMU_PAGE_EXECUTE))
        return;
    pmu_process_core(profiler->process);
    pmu_profiler_map(profiler, mapping);
}

static void on_name(void *context, const char *name, bool exec)
{
    struct pmu_profiler *profiler = context;

    (void)name;
    if (!exec)
        return;
    catch_up(profiler);
    pmu_profiler_unwind(profiler, profiler->task);
    profiler->task->location = NULL;
    *profiler->task->code = NULL;
}

static void on_switch(void *context, const struct pmu_task_info *task)
{
    struct pmu_profiler *profiler = context;
    const struct pmu_pipeline *pipeline = pmu_core_pipeline(pmu_process_core(profiler->process));

    if (task->index >= profiler->task_count)
        return;
    charge(profiler, profiler->core, true);
    pmu_profiler_switch(profiler, profiler->tasks[task->index]);
    profiler->task->is_excluded = !pmu_task_counts_are_on(profiler->counts->tasks);
    profiler->queue.is_bypassed |= !profiler->task->location;
    for (unsigned i = 0; i < PMU_MAX_CORES && profiler->cores[i]; i++)
        if (profiler->cores[i]->pipeline == pipeline)
            profiler->core = profiler->cores[i];
    pmu_pipeline_follow(profiler->core->pipeline, &profiler->follower);
}

static struct pmu_profiled_task *add_task(struct pmu_profiler *profiler)
{
    void *tasks = pmu_array_grow((void *)profiler->tasks, profiler->task_count,
                                 &profiler->task_capacity, sizeof(void *));

    if (!tasks)
        return NULL;
    profiler->tasks = (struct pmu_profiled_task **)tasks;

    struct pmu_profiled_task *task = pmu_profiler_allocate(profiler, sizeof *task, 1);
    if (task) {
        task->code = &task->own_code;
        profiler->tasks[profiler->task_count++] = task;
    }
    return task;
}

static void on_fork(void *context, const struct pmu_task_info *info)
{
    struct pmu_profiler *profiler = context;
    struct pmu_profiled_task *task = add_task(profiler);

    if (!task) {
        pmu_process_fail(profiler->process, PMU_ERR_MEMORY, "out of memory");
        return;
    }
    if (info->pid == info->creator_pid)
        task->code = profiler->task->code;
    else
        task->own_code = *profiler->task->code;
}

static void on_exit_of(void *context, const struct pmu_task_info *task)
{
    struct pmu_profiler *profiler = context;

    catch_up(profiler);
    if (task->index < profiler->task_count)
        pmu_profiler_unwind(profiler, profiler->tasks[task->index]);
}

/* The counts have heard of the marker already. */
static void on_mark(void *context, enum pmu_mark mark, const char *name)
{
    struct pmu_profiler *profiler = context;
    const struct pmu_task_counts *tasks = profiler->counts->tasks;

    (void)mark, (void)name;
    catch_up(profiler);
    profiler->task->is_excluded = !pmu_task_counts_are_on(tasks);
    if (profiler->zeroings != tasks->zeroings)
        pmu_profiler_zero(profiler);
    profiler->zeroings = tasks->zeroings;
}

static bool set_up(struct pmu_profiler *profiler)
{
    size_t patterns = 0;

    while (profiler->config.functions && profiler->config.functions[patterns])
        patterns++;
    profiler->matched = calloc(patterns + 1, sizeof *profiler->matched);
    profiler->stub = pmu_profiler_allocate(profiler, sizeof *profiler->stub, 0);
    profiler->task = add_task(profiler);
    profiler->follower = (struct pmu_follower){profiler, locate, enter, transfer, resume, NULL, 0};
    if (!(profiler->is_clock = calloc(profiler->width, sizeof *profiler->is_clock)))
        return false;
    for (unsigned i = 0; i < pmu_package_cores(pmu_process_package(profiler->process)); i++)
        if (!pmu_profiler_add_core(profiler, i))
            return false;
    profiler->core = profiler->cores[0];
    if (profiler->task)
        profiler->task->is_excluded = !pmu_task_counts_are_on(profiler->counts->tasks);
    return profiler->matched && profiler->stub && profiler->task &&
           (!profiler->config.lines || pmu_profiler_find_terms(profiler));
}

enum pmu_status pmu_profiler_new(struct pmu_counts *counts,
                                 const struct pmu_profiler_config *config,
                                 struct pmu_profiler **profiler, struct pmu_error *error)
{
    struct pmu_profiler_config known = PMU_PROFILER_CONFIG_INIT;
    enum pmu_status status =
        pmu_config_adopt(&known, config, false, "PMU_PROFILER_CONFIG_INIT", error);

    if (status)
        return status;
    if (!counts->tasks)
        return pmu_fail(error, PMU_ERR_INPUT, "a profiler needs the counts of a process");
    if (known.functions && counts->tasks->options & PMU_COUNT_PER_THREAD)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "a function's counts cannot be given for each thread");

    struct pmu_profiler *made = calloc(1, sizeof *made + counts->events.count * sizeof(uint64_t));
    if (!made)
        return pmu_fail_memory(error);
    made->counts = counts;
    made->process = counts->tasks->process;
    made->config = known;
    made->width = counts->events.count;
    status = !set_up(made) ? pmu_fail_memory(error)
                           : pmu_process_listen(made->process,
                                                &(struct pmu_process_listener){
                                                    .context = made,
                                                    .named = on_name,
                                                    .mapped = on_map,
                                                    .page_fault = on_page_fault,
                                                    .switched = on_switch,
                                                    .forked = on_fork,
                                                    .exited = on_exit_of,
                                                    .scheduled = on_schedule,
                                                    .marked = on_mark,
                                                },
                                                error);
    if (status)
        pmu_profiler_free(made);
    else
        *profiler = made;
    return status;
}

void pmu_profiler_free(struct pmu_profiler *profiler)
{
    if (!profiler)
        return;
    pmu_process_core(profiler->process);
    pmu_process_unlisten(profiler->process, profiler);
    for (unsigned i = 0; i < PMU_MAX_CORES && profiler->cores[i]; i++) {
        pmu_pipeline_follow(profiler->cores[i]->pipeline, NULL);
        free(profiler->cores[i]);
    }
    for (size_t i = 0; i < profiler->task_count; i++) {
        free(profiler->tasks[i]->frames);
        free(profiler->tasks[i]);
    }
    pmu_profiler_free_locations(profiler);
    free((void *)profiler->tasks);
    free((void *)profiler->follower.terms);
    free(profiler->is_clock);
    free(profiler->matched);
    free(profiler->stub);
    free(profiler);
}

static void add_up(struct pmu_profiler *profiler)
{
    pmu_process_core(profiler->process);
    for (unsigned i = 0; i < PMU_MAX_CORES && profiler->cores[i]; i++)
        charge(profiler, profiler->cores[i], true);
    for (size_t place = 0; place < profiler->width; place++) {
        profiler->totals[place] = 0;
        for (size_t i = 0; i < profiler->task_count; i++)
            profiler->totals[place] += profiler->tasks[i]->costs[place];
        profiler->totals[place] = pmu_profiler_convert(profiler, place, profiler->totals[place]);
    }
}

void pmu_profiler_update(struct pmu_profiler *profiler)
{
    if (!profiler->config.functions)
        return;
    if (!profiler->is_stopped)
        add_up(profiler);
    for (size_t place = 0; place < profiler->width; place++)
        pmu_count_at(profiler->counts, place)->value = profiler->totals[place];
}

/* Rounds a running sum of the locations' costs, so that they still add up to the total. */
static void convert_costs(struct pmu_profiler *profiler, size_t place)
{
    uint64_t cycles = 0, converted = 0;

    for (struct pmu_function *function = profiler->functions; function;
         function = function->hh.next) {
        function->costs[place] = pmu_profiler_convert(profiler, place, function->costs[place]);
        for (struct pmu_location *location = function->locations; location;
             location = location->hh.next) {
            cycles += location->costs[place];
            location->costs[place] = pmu_profiler_convert(profiler, place, cycles) - converted;
            converted += location->costs[place];
            for (struct pmu_call *call = location->calls; call; call = call->next)
                call->costs[place] = pmu_profiler_convert(profiler, place, call->costs[place]);
        }
    }
}

void pmu_profiler_stop(struct pmu_profiler *profiler)
{
    size_t width = profiler->width;

    if (profiler->is_stopped)
        return;
    add_up(profiler);
    profiler->is_stopped = true;
    pmu_process_unlisten(profiler->process, profiler);
    for (size_t i = 0; i < profiler->task_count; i++)
        pmu_profiler_unwind(profiler, profiler->tasks[i]);
    divert_charges(profiler, true);
    for (size_t place = 0; place < width; place++)
        if (profiler->is_clock[place])
            convert_costs(profiler, place);
    for (struct pmu_function *function = profiler->functions; function;
         function = function->hh.next) {
        for (struct pmu_location *location = function->locations; location;
             location = location->hh.next)
            for (size_t i = 0; i < width; i++)
                function->costs[width + i] += location->costs[i];
        for (size_t i = 0; i < 2 * width; i++)
            function->has_counts |= function->costs[i] || function->counts.calls;
    }
}

enum pmu_status pmu_profiler_check(const struct pmu_profiler *profiler, struct pmu_error *error)
{
    const char *const *patterns = profiler->config.functions;

    if (profiler->lacks_memory)
        return pmu_fail_memory(error);
    for (size_t i = 0; patterns && patterns[i]; i++)
        if (!profiler->matched[i])
            return pmu_fail(error, PMU_ERR_INPUT,
                            "no function named %.200s ran; it may have been inlined, or the "
                            "program stripped",
                            patterns[i]);
    return PMU_OK;
}

const struct pmu_function_counts *pmu_profiler_next(const struct pmu_profiler *profiler,
                                                    const struct pmu_function_counts *after)
{
    const struct pmu_function *function =
        after ? ((const struct pmu_function *)after)->hh.next : profiler->functions;

    while (function && !function->has_counts)
        function = function->hh.next;
    return function ? &function->counts : NULL;
}
