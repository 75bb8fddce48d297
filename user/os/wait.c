#include <stdlib.h>
#include <utlist.h>

#include "user/os/os.h"

void pmu_os_join(struct pmu_os *os, struct pmu_os_queue *queue)
{
    struct pmu_os_waiter *waiter = pmu_os_allocate(os, sizeof *waiter);

    if (!waiter)
        return;
    waiter->queue = queue;
    waiter->task = os->task;
    DL_APPEND(queue->first, waiter);
    LL_PREPEND2(os->task->waiters, waiter, next_of_task);
}

void pmu_os_requeue(struct pmu_os_waiter *waiter, struct pmu_os_queue *queue)
{
    DL_DELETE(waiter->queue->first, waiter);
    waiter->queue = queue;
    DL_APPEND(queue->first, waiter);
}

void pmu_os_join_outside(struct pmu_os *os)
{
    os->task->call.polls = true;
    pmu_os_join(os, &os->scheduler.outside);
}

uint64_t pmu_os_time_left(struct pmu_os *os, uint64_t nanoseconds)
{
    const struct pmu_os_progress *call = &os->task->call;

    return call->has_deadline ? call->deadline_ns - pmu_min(call->deadline_ns, pmu_os_now(os))
                              : nanoseconds;
}

int pmu_os_wait(struct pmu_os *os, uint64_t nanoseconds)
{
    struct pmu_os_task *task = os->task;
    struct pmu_os_progress *call = &task->call;

    if (!pmu_os_time_left(os, nanoseconds))
        return 0;
    if (pmu_os_is_interrupted(os))
        return -EINTR;
    if (!call->has_blocked && nanoseconds != PMU_OS_FOREVER) {
        call->has_deadline = true;
        call->deadline_ns = pmu_os_now(os) + nanoseconds;
    }
    if (call->has_deadline) {
        task->timeout.sleeper = task;
        pmu_os_start_timer(os, &task->timeout, call->deadline_ns);
    }
    return PMU_OS_BLOCKED;
}

int pmu_os_wait_restartably(struct pmu_os *os)
{
    int result = pmu_os_wait(os, PMU_OS_FOREVER);

    return result == -EINTR ? PMU_OS_RESTART : result;
}

static void leave_queues(struct pmu_os *os, struct pmu_os_task *task)
{
    struct pmu_os_waiter *waiter, *next;

    LL_FOREACH_SAFE2(task->waiters, waiter, next, next_of_task)
    {
        DL_DELETE(waiter->queue->first, waiter);
        free(waiter);
    }
    task->waiters = NULL;
    pmu_os_stop_timer(os, &task->timeout);
}

void pmu_os_wake(struct pmu_os *os, struct pmu_os_task *task)
{
    leave_queues(os, task);
    if (task->state == PMU_OS_WAITING)
        pmu_os_make_ready(os, task);
}

void pmu_os_wake_all(struct pmu_os *os, struct pmu_os_queue *queue)
{
    while (queue->first)
        pmu_os_wake(os, queue->first->task);
}

void pmu_os_hold_file(struct pmu_os *os, struct pmu_os_file *file, int descriptor)
{
    struct pmu_os_progress *call = &os->task->call;

    if (call->file)
        return;
    call->file = file;
    call->descriptor = descriptor;
    file->references++;
}

struct pmu_os_file *pmu_os_file_of_call(struct pmu_os *os, int descriptor)
{
    const struct pmu_os_progress *call = &os->task->call;

    return call->file && call->descriptor == descriptor ? call->file : pmu_os_file(os, descriptor);
}

void pmu_os_end_call(struct pmu_os *os, struct pmu_os_task *task)
{
    struct pmu_os_file *file = task->call.file;

    leave_queues(os, task);
    task->call = (struct pmu_os_progress){0};
    if (!file)
        return;
    /* It may have been the one reader that was woken, and have left the data there. */
    if (file->type != PMU_OS_EPOLL)
        pmu_os_file_changed(file);
    pmu_os_file_release(file);
}
