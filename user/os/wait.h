/*
 * How a system call waits. It never does so on the C stack. It joins the queues of the things that
 * could let it go on, and returns PMU_OS_BLOCKED. When its task is woken the call is made again
 * from the top, with no instruction run in between, so it must be ready to find nothing changed.
 */
#ifndef USER_OS_WAIT_H
#define USER_OS_WAIT_H

#include <stdbool.h>
#include <stdint.h>

struct pmu_os;
struct pmu_os_task;

#define PMU_OS_FOREVER UINT64_MAX

/* Tasks that wait for one thing, the earliest first. All zeros is an empty one. */
struct pmu_os_queue {
    struct pmu_os_waiter {
        struct pmu_os_waiter *prev, *next, *next_of_task;
        struct pmu_os_queue *queue;
        struct pmu_os_task *task;
    } * first;
};

/* What a call keeps from one attempt to the next. It starts as zeros. */
struct pmu_os_progress {
    bool has_blocked;
    bool polls; /* it is tried again now and then, so being woken means nothing */
    bool has_deadline;
    uint64_t deadline_ns;
    uint64_t done;            /* the call's own measure, such as the bytes written so far */
    struct pmu_os_file *file; /* held open, though another thread may close `descriptor` */
    int descriptor;
    int lock_holder;  /* the process whose record lock it waits for, or 0 */
    uint64_t signals; /* those that sigtimedwait() wants */
    struct pmu_os_futex_wait {
        /* A futex is an address in a space, or an offset in a file. */
        struct pmu_os_futex {
            uint64_t space, file, at;
        } key, requeue_to;
        uint32_t bits;
        bool is_pi, wants_pi; /* it waits for a lock with priority inheritance, or will */
        bool woken;
    } futex;
};

/* Puts the running task in a queue, until it is woken or its call ends. */
void pmu_os_join(struct pmu_os *os, struct pmu_os_queue *queue);
/* Moves a task that waits in one queue to the end of another. */
void pmu_os_requeue(struct pmu_os_waiter *waiter, struct pmu_os_queue *queue);
/* For a wait that a process of the host's could end: has the call tried again now and then. */
void pmu_os_join_outside(struct pmu_os *os);
/*
 * Gives 0 once that time has passed since the call first waited, or -EINTR if a signal has come,
 * or else PMU_OS_BLOCKED.
 */
int pmu_os_wait(struct pmu_os *os, uint64_t nanoseconds);
/* The same with no timeout, for a call that SA_RESTART restarts. */
int pmu_os_wait_restartably(struct pmu_os *os);
/* How much is left of the call's timeout, which was `nanoseconds` at its start. */
uint64_t pmu_os_time_left(struct pmu_os *os, uint64_t nanoseconds);
/* Keeps a file open until the call ends. */
void pmu_os_hold_file(struct pmu_os *os, struct pmu_os_file *file, int descriptor);
/* As pmu_os_file(), but gives the file that the call holds if the descriptor was that one's. */
struct pmu_os_file *pmu_os_file_of_call(struct pmu_os *os, int descriptor);

/* Does nothing to a task that is not waiting. */
void pmu_os_wake(struct pmu_os *os, struct pmu_os_task *task);
void pmu_os_wake_all(struct pmu_os *os, struct pmu_os_queue *queue);
/* Takes a task out of its queues, and forgets its call's progress. */
void pmu_os_end_call(struct pmu_os *os, struct pmu_os_task *task);

#endif
