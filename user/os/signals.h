/* Signals, by the host's numbers, and the timers that send them. A set has bit n - 1 for n. */
#ifndef USER_OS_SIGNALS_H
#define USER_OS_SIGNALS_H

#include <signal.h>
#include <time.h>

#include "user/abi/abi.h"
#include "user/memory/space.h"

enum { PMU_OS_MAX_PENDING = 256, PMU_OS_INTERVAL_TIMERS = 3, PMU_OS_TIMERS = 64 };

#define PMU_OS_SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define PMU_OS_FOREVER UINT64_MAX

struct pmu_os_timer {
    bool exists, armed;
    clockid_t clock;
    uint64_t expiry_ns, interval_ns, overruns;
    struct pmu_siginfo sends; /* signal 0 for none */
};

struct pmu_os_signals {
    struct pmu_os_action {
        uint64_t handler, restorer, mask;
        uint32_t flags;
    } actions[PMU_ABI_SIGNALS + 1];
    uint64_t blocked;
    /* A call that waits under a mask of its own leaves the old one here, for the handler's end. */
    uint64_t saved;
    bool restore_saved;
    struct pmu_siginfo pending[PMU_OS_MAX_PENDING];
    unsigned pending_count;
    uint64_t stack_start, stack_size;          /* the alternate one */
    bool stack_disarms;                        /* SS_AUTODISARM */
    struct pmu_os_timer timers[PMU_OS_TIMERS]; /* the first three are setitimer's */
    uint64_t timer_step;                       /* the step at which to check them again */
};

/* signals.c */

/* False if the queue is full. */
bool pmu_os_raise(struct pmu_os *os, struct pmu_siginfo signal);
void pmu_os_fault(struct pmu_os *os, const struct pmu_exit *exit, enum pmu_touch touch);
/* The signals that would run a handler or end the process if they came now. */
uint64_t pmu_os_deliverable(const struct pmu_os *os);
/* Drops a signal from the queue, if it is ignored. */
void pmu_os_drop_ignored(struct pmu_os *os, int signal);
/* The set of pending signals, those from pmu_process_signal() included. */
uint64_t pmu_os_pending(struct pmu_os *os);
/* Removes the first pending signal of a set, or returns signal 0. */
struct pmu_siginfo pmu_os_take(struct pmu_os *os, uint64_t set);
/* Whether the call that the next signal interrupts starts again. */
bool pmu_os_restarts(struct pmu_os *os);
void pmu_os_deliver(struct pmu_os *os);
void pmu_os_block(struct pmu_os *os, uint64_t set);
void pmu_os_encode_info(const struct pmu_os *os, struct pmu_siginfo signal,
                        uint8_t info[PMU_ABI_SIGINFO_SIZE]);
void pmu_os_encode_stack(struct pmu_os *os, uint8_t *bytes);
/* Sets the alternate stack from a stack_t, as sigaltstack() and the end of a handler do. */
int pmu_os_set_stack(struct pmu_os *os, const uint8_t *bytes);
void pmu_os_encode_set(const struct pmu_os *os, uint64_t set, uint8_t bytes[8]);
uint64_t pmu_os_decode_set(const struct pmu_os *os, const uint8_t bytes[8]);
/* Kills the process with SIGSEGV, because a signal frame or a ucontext_t is unusable. */
void pmu_os_bad_frame(struct pmu_os *os);
/* The system call rt_sigreturn. */
int64_t pmu_os_leave_handler(struct pmu_os *os, const uint64_t *arg);
void pmu_os_reset_signals(struct pmu_os *os);

/* signal_calls.c */

/* Blocks the set at `va`, unless that is 0, until the call and any handler have ended. */
int pmu_os_block_for_call(struct pmu_os *os, uint64_t va, uint64_t size);
/* Passes on the call's result. Only if that is -EINTR does a handler run under the call's set. */
int64_t pmu_os_unblock_after_call(struct pmu_os *os, int64_t result);

/* time.c */

uint64_t pmu_os_time_until(struct pmu_os *os, clockid_t clock, uint64_t deadline_ns);
void pmu_os_fire_timers(struct pmu_os *os);
/*
 * Sleeps for a time, and returns 0, or until a signal of `wakers` is pending, and returns -EINTR.
 * The run fails if neither can happen.
 */
int pmu_os_wait(struct pmu_os *os, uint64_t nanoseconds, uint64_t wakers);
/* Writes a timespec, or with a `unit_ns` of 1000 a timeval. */
int pmu_os_put_time(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t nanoseconds);
/* Reads one. A null pointer means PMU_OS_FOREVER. */
int pmu_os_get_timeout(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t *nanoseconds);
/* The nanoseconds in a timeout that is an int of milliseconds, as for poll(). */
uint64_t pmu_os_timeout_ms(uint64_t argument);

#endif
