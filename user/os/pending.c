/* Sends signals: queues them, picks the task that is to take each, and stops and continues groups.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <utlist.h>

#include "user/os/os.h"

#define BIT PMU_OS_SIGNAL_BIT
#define HARMLESS (BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH))

/* The first is the kernel's number, which the C library's SIGRTMIN is not. */
enum { FIRST_REALTIME = 32, MOST_QUEUED = 4096, STATUS_CONTINUED = 0xffff };

struct pmu_os_signal {
    struct pmu_os_signal *prev, *next;
    struct pmu_siginfo info;
};

bool pmu_os_ignores(const struct pmu_os *os, const struct pmu_os_group *group, int signal)
{
    uint64_t handler = group->handlers->actions[signal].handler;
    /* With no other process to continue it, the only one cannot be stopped either. */
    uint64_t harmless = HARMLESS | (os->live_groups == 1 ? PMU_OS_STOPS : 0);

    return handler == PMU_OS_IGNORE || (handler == PMU_OS_DEFAULT_ACTION && harmless & BIT(signal));
}

void pmu_os_drop_signals(struct pmu_os_pending *pending, uint64_t set)
{
    struct pmu_os_signal *signal, *next;

    if (!(pending->set & set))
        return;
    DL_FOREACH_SAFE (pending->first, signal, next) {
        if (!(set & BIT(signal->info.signal)))
            continue;
        DL_DELETE(pending->first, signal);
        free(signal);
        pending->count--;
    }
    pending->set &= ~set;
}

void pmu_os_drop_from_group(struct pmu_os_group *group, uint64_t set)
{
    pmu_os_drop_signals(&group->pending, set);
    for (struct pmu_os_task *task = group->tasks; task; task = task->next)
        pmu_os_drop_signals(&task->signals.pending, set);
}

static bool enqueue(struct pmu_os *os, const struct pmu_os_group *group,
                    struct pmu_os_pending *pending, struct pmu_siginfo info)
{
    bool queues = info.signal >= FIRST_REALTIME && info.code != SI_TIMER;
    bool is_pending = pending->set & BIT(info.signal);

    if (!queues && is_pending)
        return true;
    /* Past the limit, a signal from kill() can still be pending once. */
    if (queues && pending->count >= pmu_min(group->limits[RLIMIT_SIGPENDING][0], MOST_QUEUED) &&
        (info.code < 0 || is_pending))
        return info.code >= 0;

    struct pmu_os_signal *signal = pmu_os_allocate(os, sizeof *signal);
    if (!signal)
        return false;
    signal->info = info;
    DL_APPEND(pending->first, signal);
    pending->set |= BIT(info.signal);
    pending->count++;
    return true;
}

static uint64_t accepted_by(const struct pmu_os_task *task)
{
    return ~task->signals.blocked | task->call.signals;
}

void pmu_os_retarget(struct pmu_os *os, struct pmu_os_group *group, uint64_t set)
{
    set &= group->pending.set;
    for (struct pmu_os_task *task = group->tasks; task && set; task = task->next) {
        if (!(accepted_by(task) & set))
            continue;
        set &= ~accepted_by(task);
        task->signals.is_target = true;
        pmu_os_wake(os, task);
    }
}

void pmu_os_stop_group(struct pmu_os *os, struct pmu_os_group *group, int signal)
{
    if (group->stopped || (signal != SIGSTOP && pmu_os_is_orphaned(os, group->pgid)))
        return;
    group->stopped = true;
    /* Its tasks leave their queues, so that they take no wake-up from a task that could run. */
    for (struct pmu_os_task *task = group->tasks; task; task = task->next)
        pmu_os_wake(os, task);
    for (const struct pmu_os_task *task = group->tasks; task; task = task->next)
        if (task->call.file)
            pmu_os_file_changed(task->call.file);
    pmu_os_tell_parent(os, group, W_STOPCODE(signal));
}

static void continue_group(struct pmu_os *os, struct pmu_os_group *group, int signal)
{
    pmu_os_drop_from_group(group, PMU_OS_STOPS);
    if (!group->stopped)
        return;
    group->stopped = group->has_news = false;
    pmu_os_wake_all(os, &group->continued);
    if (signal == SIGCONT)
        pmu_os_tell_parent(os, group, STATUS_CONTINUED);
}

/* As on Linux: the main thread if it will, but for a profiler's signal the one that was running. */
static struct pmu_os_task *choose_target(struct pmu_os *os, struct pmu_os_group *group, int signal)
{
    struct pmu_os_task *task = group->tasks;

    if ((signal == SIGPROF || signal == SIGVTALRM) && os->task && group == os->group &&
        accepted_by(os->task) & BIT(signal))
        return os->task;
    while (task && !(accepted_by(task) & BIT(signal)))
        task = task->next;
    return task;
}

/* Whichever task runs first ends the group, so that none takes another step. */
static void kill_group(struct pmu_os *os, struct pmu_os_group *group, int signal)
{
    group->fatal_signal = signal;
    enqueue(os, group, &group->pending, PMU_OS_KERNEL_SIGNAL(SIGKILL));
    for (struct pmu_os_task *task = group->tasks; task; task = task->next) {
        task->signals.is_target = true;
        pmu_os_wake(os, task);
    }
}

bool pmu_os_send(struct pmu_os *os, struct pmu_os_group *group, struct pmu_os_task *task,
                 struct pmu_siginfo signal)
{
    uint64_t bit = BIT(signal.signal);

    if (!group->tasks || group->fatal_signal || (task && task->state == PMU_OS_DEAD))
        return true;
    if (signal.signal == SIGCONT || signal.signal == SIGKILL)
        continue_group(os, group, signal.signal);
    else if (bit & PMU_OS_STOPS)
        pmu_os_drop_from_group(group, BIT(SIGCONT));

    const struct pmu_os_task *first = task ? task : group->tasks;
    if (pmu_os_ignores(os, group, signal.signal) &&
        !((first->signals.blocked | first->call.signals) & bit))
        return true;

    struct pmu_os_task *target = !task                     ? choose_target(os, group, signal.signal)
                                 : accepted_by(task) & bit ? task
                                                           : NULL;
    /* The default action comes at once. So a stop interrupts no call that is waiting. */
    if (target && !group->stopped && bit & ~HARMLESS & ~target->call.signals &&
        group->handlers->actions[signal.signal].handler == PMU_OS_DEFAULT_ACTION) {
        (bit & PMU_OS_STOPS ? pmu_os_stop_group : kill_group)(os, group, signal.signal);
        return true;
    }
    if (!enqueue(os, group, task ? &task->signals.pending : &group->pending, signal))
        return false;
    if (target) {
        target->signals.is_target |= !task;
        pmu_os_wake(os, target);
    } else {
        pmu_os_task_files_changed(os);
    }
    return true;
}

void pmu_os_raise(struct pmu_os *os, int signal)
{
    pmu_os_send(os, os->group, os->task, (struct pmu_siginfo){signal, SI_USER, 0, os->group->pid});
}

/* A terminal sends its signals to a whole process group. Orphans take the first process's place. */
void pmu_os_take_sent_signals(struct pmu_os *os)
{
    if (!os->process->sent_signals)
        return;
    for (uint64_t sent = atomic_exchange(&os->process->sent_signals, 0); sent; sent &= sent - 1) {
        int signal = __builtin_ctzll(sent) + 1;
        bool of_terminal = signal == SIGINT || signal == SIGQUIT || signal == SIGHUP;

        for (struct pmu_os_group *group = NULL; (group = pmu_os_next_group(os, group));)
            if (!os->root || group == os->root || (of_terminal && group->pgid == os->foreground))
                pmu_os_send(os, group, NULL, PMU_OS_KERNEL_SIGNAL(signal));
    }
}

uint64_t pmu_os_pending(const struct pmu_os *os)
{
    return os->task->signals.pending.set | os->group->pending.set;
}

uint64_t pmu_os_due_signals(const struct pmu_os *os)
{
    const struct pmu_os_task_signals *signals = &os->task->signals;

    return (signals->pending.set | (signals->is_target ? os->group->pending.set : 0)) &
           ~signals->blocked;
}

static int first_interrupter(const struct pmu_os *os)
{
    for (uint64_t set = pmu_os_due_signals(os); set; set &= set - 1)
        if (!pmu_os_ignores(os, os->group, __builtin_ctzll(set) + 1))
            return __builtin_ctzll(set) + 1;
    return 0;
}

bool pmu_os_is_interrupted(struct pmu_os *os)
{
    return first_interrupter(os);
}

bool pmu_os_restarts(struct pmu_os *os)
{
    const struct pmu_os_action *action = &os->group->handlers->actions[first_interrupter(os)];

    return action->handler == PMU_OS_DEFAULT_ACTION || action->flags & SA_RESTART;
}

static struct pmu_siginfo take_from(struct pmu_os_pending *pending, int number)
{
    struct pmu_os_signal *signal = pending->first, *later;

    while (signal->info.signal != number)
        signal = signal->next;
    DL_DELETE(pending->first, signal);
    LL_SEARCH_SCALAR(signal->next, later, info.signal, number);
    if (!later)
        pending->set &= ~BIT(number);

    struct pmu_siginfo info = signal->info;
    free(signal);
    pending->count--;
    return info;
}

struct pmu_siginfo pmu_os_take(struct pmu_os *os, uint64_t set)
{
    struct pmu_os_pending *own = &os->task->signals.pending;

    if (set & pmu_os_pending(os) & BIT(SIGKILL))
        set = BIT(SIGKILL);

    struct pmu_os_pending *pending = own->set & set ? own : &os->group->pending;
    set &= pending->set;
    return set ? take_from(pending, __builtin_ctzll(set) + 1) : (struct pmu_siginfo){0};
}

void pmu_os_block(struct pmu_os *os, uint64_t set)
{
    struct pmu_os_task_signals *signals = &os->task->signals;
    uint64_t added = set & ~signals->blocked;

    signals->blocked = set & ~PMU_OS_UNBLOCKABLE;
    signals->is_target = os->group->pending.set & ~signals->blocked;
    pmu_os_retarget(os, os->group, added);
}
