/*
 * Follows a process. Whenever a task moves to another location, the one that it leaves is charged
 * with all that has been counted since the last move. So the parts always add up to the whole.
 */
#include "reports/profile/profiler.h"

#include <stdlib.h>

#include <pmuemu/mmu.h>

#include "base/bits.h"
#include "base/config.h"
#include "base/error.h"
#include "reports/task_counts.h"
#include "user/debug.h"

/* Reads one event on one core. */
struct reader {
    size_t place;
    uint64_t last;
    struct pmu_meter *meter;
    /* A kernel's events, such as page faults, are counted ahead of the model, which may lag. */
    bool is_kernel_event;
    /* A plain sum of totals is read from those, which is several times quicker than its meter. */
    unsigned term_count;
    const uint64_t *terms[PMU_MAX_TERMS];
};

struct pmu_core_readers {
    struct pmu_pipeline *pipeline;
    const uint64_t *kernel_entries;
    size_t count;
    struct reader readers[];
};

void *pmu_profiler_allocate(struct pmu_profiler *profiler, size_t size, size_t arrays)
{
    void *memory = calloc(1, size + arrays * profiler->width * sizeof(uint64_t));

    profiler->lacks_memory |= !memory;
    return memory;
}

static uint64_t read_event(const struct reader *reader, bool has_left_user_mode)
{
    uint64_t sum = 0;

    if (!reader->term_count || has_left_user_mode)
        return pmu_meter_read(reader->meter);
    for (unsigned i = 0; i < reader->term_count; i++)
        sum += *reader->terms[i];
    return sum;
}

static void charge(struct pmu_profiler *profiler, struct pmu_core_readers *core, bool is_up_to_date)
{
    struct pmu_profiled_task *task = profiler->task;
    struct pmu_location *location = task->location;
    bool counts = pmu_profiler_is_counting(profiler, task);

    if (!location)
        return;
    for (struct reader *reader = core->readers; reader < core->readers + core->count; reader++) {
        if (reader->is_kernel_event && !is_up_to_date)
            continue;

        uint64_t now = pmu_max(read_event(reader, *core->kernel_entries), reader->last);
        uint64_t cost = counts ? now - reader->last : 0;

        reader->last = now;
        location->costs[reader->place] += cost;
        task->costs[reader->place] += cost;
    }
}

static void *locate(void *context, uint64_t pc)
{
    struct pmu_profiler *profiler = context;

    return profiler->is_stopped ? profiler->stub : pmu_profiler_locate(profiler, pc);
}

static void enter(void *context, void *location, uint64_t pc)
{
    struct pmu_profiler *profiler = context;

    if (profiler->is_stopped)
        return;
    charge(profiler, profiler->core, false);
    pmu_profiler_move(profiler, location, pc);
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

static void on_kernel_event(struct pmu_profiler *profiler, uint64_t pc)
{
    /* While a program is being loaded there is no `pc`. Its first instruction gets those events. */
    if (!profiler->counts_kernel_events || !pc)
        return;
    pmu_process_core(profiler->process);
    enter(profiler, pmu_profiler_locate(profiler, pc), pc);
    catch_up(profiler);
}

static void on_page_fault(void *context, uint64_t pc, uint64_t address, uint64_t page_size)
{
    (void)address, (void)page_size;
    on_kernel_event(context, pc);
}

static void on_schedule(void *context, enum pmu_package_signal signal, uint64_t pc)
{
    (void)signal;
    on_kernel_event(context, pc);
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
    for (unsigned i = 0; i < PMU_MAX_CORES && profiler->cores[i]; i++)
        if (profiler->cores[i]->pipeline == pipeline)
            profiler->core = profiler->cores[i];
    pmu_pipeline_follow(profiler->core->pipeline, &profiler->follower);
}

static struct pmu_profiled_task *add_task(struct pmu_profiler *profiler)
{
    if (profiler->task_count == profiler->task_capacity) {
        size_t capacity = 2 * profiler->task_capacity + 1;
        void *tasks = reallocarray((void *)profiler->tasks, capacity, sizeof(void *));

        if (!tasks)
            return NULL;
        profiler->tasks = (struct pmu_profiled_task **)tasks;
        profiler->task_capacity = capacity;
    }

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
    task->is_excluded = profiler->counts->tasks->options & PMU_COUNT_NO_INHERIT;
}

static void on_exit_of(void *context, const struct pmu_task_info *task)
{
    struct pmu_profiler *profiler = context;

    catch_up(profiler);
    if (task->index < profiler->task_count)
        pmu_profiler_unwind(profiler, profiler->tasks[task->index]);
}

static void find_terms(struct reader *reader, const struct pmu_formula *formula,
                       const struct pmu_pipeline *pipeline)
{
    if (!formula->user || formula->threshold || formula->min_latency || formula->divisor)
        return;
    for (unsigned i = 0; i < formula->term_count; i++) {
        reader->terms[i] = pmu_pipeline_total_at(pipeline, formula->terms[i].signal, true);
        if (!reader->terms[i] || formula->terms[i].weight != 1)
            return;
    }
    reader->term_count = formula->term_count;
}

static bool add_core(struct pmu_profiler *profiler, unsigned index)
{
    struct pmu_counts *counts = profiler->counts;
    struct pmu_core_readers *core = profiler->cores[index] =
        calloc(1, sizeof *core + profiler->width * sizeof *core->readers);

    if (!core)
        return false;
    core->pipeline =
        pmu_core_pipeline(pmu_package_core(pmu_process_package(profiler->process), index));
    core->kernel_entries = pmu_pipeline_total_at(core->pipeline, PMU_SIG_KERNEL_ENTRIES, false);
    /* The clock is needed only to cut it down. */
    for (size_t place = !profiler->config.functions; place < profiler->width; place++) {
        const struct pmu_count *count = pmu_count_at(counts, place);
        const struct pmu_formula *formula = &count->event->formula;
        struct pmu_meter *meter = index ? counts->tasks->sums[place].meters[index] : count->meter;

        if (!count->supported || !meter)
            continue;

        struct reader *reader = &core->readers[core->count++];
        reader->place = place;
        reader->meter = meter;
        reader->is_kernel_event = formula->term_count && formula->terms[0].signal >= PMU_SIG_TIME;
        profiler->counts_kernel_events |= reader->is_kernel_event;
        find_terms(reader, formula, core->pipeline);
    }
    pmu_pipeline_follow(core->pipeline, &profiler->follower);
    return true;
}

static bool set_up(struct pmu_profiler *profiler)
{
    size_t patterns = 0;

    while (profiler->config.functions && profiler->config.functions[patterns])
        patterns++;
    profiler->matched = calloc(patterns + 1, sizeof *profiler->matched);
    profiler->stub = pmu_profiler_allocate(profiler, sizeof *profiler->stub, 0);
    profiler->task = add_task(profiler);
    profiler->follower = (struct pmu_follower){profiler, locate, enter, transfer};
    for (unsigned i = 0; i < pmu_package_cores(pmu_process_package(profiler->process)); i++)
        if (!add_core(profiler, i))
            return false;
    profiler->core = profiler->cores[0];
    return profiler->matched && profiler->stub && profiler->task;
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
