/*
 * Keeps a task's call stack from the calls and returns that it runs, so it needs neither frame
 * pointers nor unwind tables. Any other way into a function counts as a jump. That covers tail
 * calls, signals, longjmp and exceptions:
 *
 * - A jump into the middle of a function that is on the stack goes back to its latest frame.
 * - Any other jump is a call that ends when the one below it does.
 */
#include <stdlib.h>

#include "base/array.h"
#include "reports/profile/profiler.h"

static size_t frame_size(const struct pmu_profiler *profiler)
{
    return sizeof(struct pmu_call_frame) + profiler->width * sizeof(uint64_t);
}

static struct pmu_call_frame *frame_at(const struct pmu_profiler *profiler,
                                       const struct pmu_profiled_task *task, size_t index)
{
    return (struct pmu_call_frame *)(task->frames + index * frame_size(profiler));
}

/* The latest call moves to the head of the list. Null if out of memory. */
static struct pmu_call *find_call(struct pmu_profiler *profiler, struct pmu_location *from,
                                  struct pmu_function *callee)
{
    struct pmu_call **link = &from->calls, *call;

    while (*link && (*link)->callee != callee)
        link = &(*link)->next;
    if ((call = *link))
        *link = call->next;
    else if (!(call = pmu_profiler_allocate(profiler, sizeof *call, 1)))
        return NULL;
    call->callee = callee;
    call->next = from->calls;
    return from->calls = call;
}

/* `from` is null if nothing called it. */
static void push(struct pmu_profiler *profiler, struct pmu_location *from,
                 struct pmu_function *function, uint64_t return_to)
{
    struct pmu_profiled_task *task = profiler->task;

    uint8_t *frames =
        pmu_array_grow(task->frames, task->depth, &task->capacity, frame_size(profiler));

    if (!frames) {
        profiler->lacks_memory = true;
        return;
    }
    task->frames = frames;

    struct pmu_call_frame *frame = frame_at(profiler, task, task->depth++);

    task->selected_frames += function->is_selected;
    *frame = (struct pmu_call_frame){function, from, NULL, return_to, !function->frames++};
    memcpy(frame->start, task->costs, profiler->width * sizeof *task->costs);
    frame->call = from ? find_call(profiler, from, function) : NULL;
    if (frame->call && pmu_profiler_is_counting(profiler, task)) {
        frame->call->count++;
        function->counts.calls++;
    }
}

/* A recursive call gets no cost of its own: the outermost one includes it. */
static void pop_to(struct pmu_profiler *profiler, struct pmu_profiled_task *task, size_t depth)
{
    while (task->depth > depth) {
        const struct pmu_call_frame *frame = frame_at(profiler, task, --task->depth);
        struct pmu_function *function = frame->function;

        task->selected_frames -= function->is_selected;
        function->frames -= task == profiler->task;
        for (size_t i = 0; frame->is_outermost && i < profiler->width; i++) {
            uint64_t cost = task->costs[i] - frame->start[i];

            function->costs[i] += cost;
            if (frame->call)
                frame->call->costs[i] += cost;
        }
    }
}

/* False if no call in progress returns to `pc`. */
static bool return_to(struct pmu_profiler *profiler, uint64_t pc)
{
    struct pmu_profiled_task *task = profiler->task;

    for (size_t i = task->depth; i--;)
        if (frame_at(profiler, task, i)->return_to == pc) {
            pop_to(profiler, task, i);
            return true;
        }
    return false;
}

static void jump(struct pmu_profiler *profiler, struct pmu_function *function, uint64_t pc)
{
    struct pmu_profiled_task *task = profiler->task;
    size_t depth = task->depth;

    /* The first call of a library's function is to be like any other. */
    if (depth && frame_at(profiler, task, depth - 1)->function->binds_lazily) {
        struct pmu_call_frame binder = *frame_at(profiler, task, depth - 1);

        pop_to(profiler, task, depth - 1);
        push(profiler, binder.from, function, binder.return_to);
        return;
    }
    if (!function->frames) {
        push(profiler, task->location, function, 0);
        return;
    }

    bool crosses_call = false;
    for (; frame_at(profiler, task, depth - 1)->function != function; depth--)
        crosses_call |= frame_at(profiler, task, depth - 1)->return_to != 0;
    if (!pmu_profiler_starts_function(profiler, pc)) {
        pop_to(profiler, task, depth);
        return;
    }
    /* Functions that jump to one another in a ring must not deepen the stack. */
    push(profiler, task->location, function, 0);
    if (!crosses_call)
        pop_to(profiler, task, depth);
}

static void arrive(struct pmu_profiler *profiler, struct pmu_location *location, uint64_t pc)
{
    struct pmu_profiled_task *task = profiler->task;
    struct pmu_function *function = location->function;
    struct pmu_transfer transfer = task->transfer;

    task->transfer.is_pending = false;
    if (transfer.is_pending && transfer.is_call) {
        push(profiler, task->location, function, transfer.after);
    } else if (transfer.is_pending && return_to(profiler, pc)) {
        task->location = NULL;
    } else if (transfer.is_pending && task->depth == 1 && !function->frames) {
        /* A new process returns from calls that its parent made. */
        pop_to(profiler, task, 0);
        task->location = NULL;
    }
    if (!task->depth || frame_at(profiler, task, task->depth - 1)->function != function)
        jump(profiler, function, pc);
    task->location = location;
}

void pmu_profiler_move(struct pmu_profiler *profiler, struct pmu_location *location, uint64_t pc)
{
    struct pmu_profiled_task *task = profiler->task;
    struct pmu_transfer *transfer = &task->transfer;

    /* A signal came between a call or return and the instruction that it led to. */
    if (transfer->is_pending && transfer->to && transfer->to != pc) {
        struct pmu_location *target = pmu_profiler_locate(profiler, transfer->to);

        if (target != profiler->stub)
            arrive(profiler, target, transfer->to);
    }
    if (location == profiler->stub)
        transfer->to = 0;
    else if (transfer->is_pending || !task->location ||
             task->location->function != location->function)
        arrive(profiler, location, pc);
    else
        task->location = location;
}

void pmu_profiler_switch(struct pmu_profiler *profiler, struct pmu_profiled_task *task)
{
    if (task == profiler->task)
        return;
    for (size_t i = 0; i < profiler->task->depth; i++)
        frame_at(profiler, profiler->task, i)->function->frames = 0;
    profiler->task = task;
    for (size_t i = 0; i < task->depth; i++)
        frame_at(profiler, task, i)->function->frames++;
}

void pmu_profiler_zero(struct pmu_profiler *profiler)
{
    size_t size = profiler->width * sizeof(uint64_t);

    for (struct pmu_function *function = profiler->functions; function;
         function = function->hh.next) {
        function->counts.calls = 0;
        memset(function->costs, 0, size);
        for (struct pmu_location *location = function->locations; location;
             location = location->hh.next) {
            memset(location->costs, 0, size);
            for (struct pmu_call *call = location->calls; call; call = call->next) {
                call->count = 0;
                memset(call->costs, 0, size);
            }
        }
    }
    for (size_t i = 0; i < profiler->task_count; i++) {
        memset(profiler->tasks[i]->costs, 0, size);
        for (size_t j = 0; j < profiler->tasks[i]->depth; j++)
            memset(frame_at(profiler, profiler->tasks[i], j)->start, 0, size);
    }
}

void pmu_profiler_unwind(struct pmu_profiler *profiler, struct pmu_profiled_task *task)
{
    pop_to(profiler, task, 0);
    free(task->frames);
    task->frames = NULL;
    task->capacity = 0;
    task->transfer.is_pending = false;
}

/* A call that never returns may be its function's last instruction. */
static uint64_t within_caller(struct pmu_profiler *profiler, uint64_t address)
{
    return address - pmu_profiler_ends_function(profiler, address);
}

size_t pmu_profiler_callers(struct pmu_profiler *profiler, uint64_t *addresses, size_t most)
{
    const struct pmu_profiled_task *task = profiler->task;
    const struct pmu_transfer *transfer = &task->transfer;
    size_t count = 0;

    /* A call that has got as far as a stub has no frame yet. */
    if (most && transfer->is_pending && transfer->is_call && !transfer->to)
        addresses[count++] = within_caller(profiler, transfer->after);
    for (size_t i = task->depth; i-- && count < most;) {
        uint64_t address = frame_at(profiler, task, i)->return_to;

        if (address)
            addresses[count++] = within_caller(profiler, address);
    }
    return count;
}
