/* Signals, by the host's numbers. A set has bit n - 1 for signal n. */
#ifndef USER_OS_SIGNALS_H
#define USER_OS_SIGNALS_H

#include <signal.h>

#include "user/abi/abi.h"
#include "user/memory/space.h"

struct pmu_os;
struct pmu_os_task;
struct pmu_os_group;

enum { PMU_OS_DEFAULT_ACTION, PMU_OS_IGNORE };

#define PMU_OS_SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define PMU_OS_UNBLOCKABLE (PMU_OS_SIGNAL_BIT(SIGKILL) | PMU_OS_SIGNAL_BIT(SIGSTOP))
#define PMU_OS_STOPS                                                                        \
    (PMU_OS_SIGNAL_BIT(SIGSTOP) | PMU_OS_SIGNAL_BIT(SIGTSTP) | PMU_OS_SIGNAL_BIT(SIGTTIN) | \
     PMU_OS_SIGNAL_BIT(SIGTTOU))
#define PMU_OS_KERNEL_SIGNAL(signal) ((struct pmu_siginfo){signal, SI_KERNEL, 0, 0})

struct pmu_os_handlers {
    unsigned users;
    struct pmu_os_action {
        uint64_t handler, restorer, mask;
        uint32_t flags;
    } actions[PMU_ABI_SIGNALS + 1];
};

/* Signals that have been sent to a task or to a group, the earliest first. */
struct pmu_os_pending {
    struct pmu_os_signal *first;
    uint64_t set;
    unsigned count;
};

struct pmu_os_task_signals {
    uint64_t blocked;
    /* A call that waits under a mask of its own leaves the old one here, for the handler's end. */
    uint64_t saved;
    bool restore_saved;
    struct pmu_os_pending pending;
    bool is_target; /* it has been chosen to take what is pending for its group */
    struct pmu_os_signal_stack {
        uint64_t start, size;
        bool disarms; /* SS_AUTODISARM */
    } stack;
};

/* pending.c */

/* Sends a signal to a task, or to its group if `task` is null. False if the queue is full. */
bool pmu_os_send(struct pmu_os *os, struct pmu_os_group *group, struct pmu_os_task *task,
                 struct pmu_siginfo signal);
/* Sends the running task a signal for what its call did, such as SIGPIPE. */
void pmu_os_raise(struct pmu_os *os, int signal);
/* Sends those of pmu_process_signal(). */
void pmu_os_take_sent_signals(struct pmu_os *os);
/* Finds tasks to take these signals, as far as they are pending for the group. */
void pmu_os_retarget(struct pmu_os *os, struct pmu_os_group *group, uint64_t set);
bool pmu_os_ignores(const struct pmu_os *os, const struct pmu_os_group *group, int signal);
void pmu_os_stop_group(struct pmu_os *os, struct pmu_os_group *group, int signal);
void pmu_os_drop_signals(struct pmu_os_pending *pending, uint64_t set);
void pmu_os_drop_from_group(struct pmu_os_group *group, uint64_t set);

/* The rest of these are about the running task. */

/* The signals that are pending for it or its group. */
uint64_t pmu_os_pending(const struct pmu_os *os);
/* Those of them that it is to take now. */
uint64_t pmu_os_due_signals(const struct pmu_os *os);
/* Whether a signal is about to run a handler, or to end the process. */
bool pmu_os_is_interrupted(struct pmu_os *os);
/* Whether the call that it interrupts starts again. */
bool pmu_os_restarts(struct pmu_os *os);
/* Removes the first pending signal of a set, or returns signal 0. */
struct pmu_siginfo pmu_os_take(struct pmu_os *os, uint64_t set);
void pmu_os_block(struct pmu_os *os, uint64_t set);

/* signals.c */

void pmu_os_fault(struct pmu_os *os, const struct pmu_exit *exit, enum pmu_touch touch);
void pmu_os_deliver(struct pmu_os *os);
void pmu_os_encode_info(const struct pmu_os *os, struct pmu_siginfo signal,
                        uint8_t info[PMU_ABI_SIGINFO_SIZE]);
/* The value of a signal as the guest knows it, which for a child's status may be a signal. */
uint64_t pmu_os_signal_value(const struct pmu_os *os, struct pmu_siginfo signal);
void pmu_os_encode_stack(struct pmu_os *os, uint8_t *bytes);
/* Sets the alternate stack from a stack_t, as sigaltstack() and the end of a handler do. */
int pmu_os_set_stack(struct pmu_os *os, const uint8_t *bytes);
void pmu_os_encode_set(const struct pmu_os *os, uint64_t set, uint8_t bytes[8]);
uint64_t pmu_os_decode_set(const struct pmu_os *os, const uint8_t bytes[8]);
/* Kills the process with SIGSEGV, because a signal frame or a ucontext_t is unusable. */
void pmu_os_bad_frame(struct pmu_os *os);
/* The system call rt_sigreturn. */
int64_t pmu_os_leave_handler(struct pmu_os *os, const uint64_t *arg);
/* Null if out of memory. */
struct pmu_os_handlers *pmu_os_copy_handlers(struct pmu_os *os, const struct pmu_os_handlers *old);
/* As an exec does: only what is ignored stays so. */
void pmu_os_reset_handlers(struct pmu_os_handlers *handlers);

/* signal_calls.c */

/* Blocks the set at `va`, unless that is 0, until the call and any handler have ended. */
int pmu_os_block_for_call(struct pmu_os *os, uint64_t va, uint64_t size);
/* Passes on the call's result. Only if that is -EINTR does a handler run under the call's set. */
int64_t pmu_os_unblock_after_call(struct pmu_os *os, int64_t result);
/* Reads from a signalfd into os->buffer. */
int64_t pmu_os_read_signals(struct pmu_os *os, uint64_t set, size_t size);

/* kill.c */

/* A signal's number on the host, 0 included, or -EINVAL. */
int pmu_os_host_signal(const struct pmu_os *os, uint64_t guest);
/* Returns a descriptor. */
int pmu_os_open_pidfd(struct pmu_os *os, int pid, int flags);

#endif
