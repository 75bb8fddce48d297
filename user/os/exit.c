/* How threads and processes end, and what becomes of those that outlive the first. */
#include <string.h>
#include <sys/wait.h>
#include <utlist.h>

#include "user/os/os.h"

/* How long orphans may go on, and then how long they have to act on SIGTERM. */
enum { ORPHAN_STEPS = 1000000000, ORPHAN_SECONDS = 60, GRACE_DIVISOR = 20 };
/* What a system call and a new task count as, in steps, since they take the host about as long. */
enum { STEPS_PER_CALL = 500, STEPS_PER_TASK = 500000 };

/* Passes a task's children to another of its group, and signals those that have asked for that. */
static void leave_children(struct pmu_os *os, struct pmu_os_task *task)
{
    struct pmu_os_group *group = task->group;

    for (struct pmu_os_group *child = group->children; child; child = child->next) {
        if (child->parent_task != task)
            continue;
        child->parent_task = task == group->tasks ? task->next : group->tasks;
        for (const struct pmu_os_task *asker = child->tasks; asker; asker = asker->next)
            if (asker->settings.death_signal)
                pmu_os_send(
                    os, child, NULL,
                    (struct pmu_siginfo){pmu_os_host_signal(os, asker->settings.death_signal),
                                         SI_USER, 0, group->pid});
    }
}

/* The task is in the running one's group, so its memory can still be written. */
static void end_task(struct pmu_os *os, struct pmu_os_task *task)
{
    pmu_os_release_futexes(os, task);
    leave_children(os, task);
    if (task == os->task)
        pmu_os_account(os);
    if (task == task->group->leader)
        memcpy(task->group->name, pmu_os_task_name(task), sizeof task->group->name);
    PMU_OS_APPLY(os, PMU_JOURNAL_END_TASK, NULL, 0, (uint64_t)task->tid);
    pmu_os_remove_task(os, task);
    pmu_os_wake_all(os, &os->futexes.owner_ended);
}

void pmu_os_end_other_threads(struct pmu_os *os)
{
    struct pmu_os_task *task, *next;

    DL_FOREACH_SAFE (os->group->tasks, task, next)
        if (task != os->task)
            end_task(os, task);
}

struct pmu_siginfo pmu_os_child_signal(const struct pmu_os_group *child, int signal)
{
    int status = child->status;

    if (WIFCONTINUED(status))
        return (struct pmu_siginfo){signal, CLD_CONTINUED, SIGCONT, child->pid};
    if (WIFSTOPPED(status))
        return (struct pmu_siginfo){signal, CLD_STOPPED, WSTOPSIG(status), child->pid};
    return WIFEXITED(status)
               ? (struct pmu_siginfo){signal, CLD_EXITED, WEXITSTATUS(status), child->pid}
               : (struct pmu_siginfo){signal, CLD_KILLED, WTERMSIG(status), child->pid};
}

void pmu_os_tell_parent(struct pmu_os *os, struct pmu_os_group *group, int status)
{
    struct pmu_os_group *parent = group->parent;
    bool ended = !group->tasks, reaps = ended && !parent;

    group->status = status;
    group->has_news = true;
    if (parent) {
        const struct pmu_os_action *action = &parent->handlers->actions[SIGCHLD];
        int signal = ended ? group->exit_signal : action->flags & SA_NOCLDSTOP ? 0 : SIGCHLD;
        bool ignores = signal == SIGCHLD && action->handler == PMU_OS_IGNORE;

        reaps = ended && signal == SIGCHLD && (ignores || action->flags & SA_NOCLDWAIT);
        if (signal && !ignores)
            pmu_os_send(os, parent, NULL, pmu_os_child_signal(group, signal));
        pmu_os_wake_all(os, &parent->child_changed);
    }
    if (reaps)
        pmu_os_remove_group(os, group);
}

/* They go to the nearest ancestor that has asked for such, or else out of the run, as to init. */
static void hand_on_children(struct pmu_os *os, struct pmu_os_group *group)
{
    struct pmu_os_group *reaper = group->parent;

    while (reaper && !reaper->is_reaper)
        reaper = reaper->parent;
    for (struct pmu_os_group *child; (child = group->children);) {
        DL_DELETE(group->children, child);
        child->parent = reaper;
        child->parent_task = reaper ? reaper->tasks : NULL;
        child->exit_signal = SIGCHLD;
        if (reaper)
            DL_APPEND(reaper->children, child);
        pmu_os_check_job(os, child, group);
        if (!child->tasks)
            pmu_os_tell_parent(os, child, child->status);
    }
}

void pmu_os_exit_group(struct pmu_os *os, int status, const char *cause)
{
    struct pmu_os_group *group = os->group;

    /* The first process stays as it is, for a debugger to look at. */
    if (group == os->root || (!os->root && os->live_groups == 1)) {
        if (WIFEXITED(status))
            PMU_OS_APPLY(os, PMU_JOURNAL_EXIT, NULL, 0, WEXITSTATUS(status));
        else
            PMU_OS_APPLY(os, PMU_JOURNAL_KILL, cause, strlen(cause), WTERMSIG(status));
        if (os->live_groups == 1)
            pmu_os_close_files(os, os->task->table, false);
        return;
    }
    pmu_os_end_other_threads(os);
    end_task(os, os->task);
    hand_on_children(os, group);
    pmu_os_check_job(os, group, group->parent);
    pmu_os_task_files_changed(os);
    pmu_os_tell_parent(os, group, status);
}

static int64_t sys_exit_group(struct pmu_os *os, const uint64_t *arg)
{
    pmu_os_exit_group(os, W_EXITCODE((uint8_t)arg[0], 0), "");
    return PMU_OS_NO_RESULT;
}

static int64_t sys_exit(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_group *group = os->group;

    if (group->task_count == 1)
        return sys_exit_group(os, arg);
    end_task(os, os->task);
    pmu_os_retarget(os, group, group->pending.set);
    return PMU_OS_NO_RESULT;
}

static uint64_t work_done(const struct pmu_process *process)
{
    return pmu_process_steps(process) + process->system_calls * STEPS_PER_CALL +
           process->tasks_made * STEPS_PER_TASK;
}

bool pmu_os_orphans_are_overdue(const struct pmu_os *os)
{
    return work_done(os->process) >= os->orphans.end_work;
}

static void allow_orphans(struct pmu_os *os, unsigned divisor)
{
    os->orphans.end_work = work_done(os->process) + ORPHAN_STEPS / divisor;
    os->orphans.end_ns = pmu_os_now(os) + ORPHAN_SECONDS * PMU_NS_PER_SECOND / divisor;
}

bool pmu_os_adopt_orphans(void *context)
{
    struct pmu_os *os = context;

    if (!os->root || os->live_groups <= 1)
        return false;
    os->root = NULL;
    allow_orphans(os, 1);
    pmu_os_exit_group(os, 0, "");
    pmu_os_schedule(os);
    return true;
}

void pmu_os_end_orphans(struct pmu_os *os)
{
    bool is_first = true;

    if (os->orphans.were_asked) {
        PMU_OS_APPLY(os, PMU_JOURNAL_EXIT, NULL, 0, 0);
        return;
    }
    os->orphans.were_asked = true;
    allow_orphans(os, GRACE_DIVISOR);
    for (struct pmu_os_group *group = NULL; (group = pmu_os_next_group(os, group));) {
        if (!group->tasks)
            continue;
        if (is_first)
            pmu_os_notice(os,
                          "killed %s%s, which went on long after the program had ended; to let "
                          "such a process finish, and count it, wait for it",
                          pmu_os_task_name(group->tasks), os->live_groups > 1 ? " and others" : "");
        is_first = false;
        pmu_os_send(os, group, NULL, PMU_OS_KERNEL_SIGNAL(SIGTERM));
        pmu_os_send(os, group, NULL, PMU_OS_KERNEL_SIGNAL(SIGCONT));
    }
}

const struct pmu_os_call pmu_os_exit_calls[] = {PMU_OS_CALL(exit), PMU_OS_CALL(exit_group), {0}};
