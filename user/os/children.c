/* The calls that wait for children, and those on process groups and sessions. */
#include <fcntl.h>
#include <sys/wait.h>

#include "user/os/os.h"

enum { BY_PIDFD = 3, OF_KERNEL = __WNOTHREAD | __WCLONE | __WALL };

/* Which children a call asks about, and what it found. */
struct query {
    int type, id; /* as waitid() takes them */
    uint32_t options;
    int status;
    struct pmu_siginfo info;
    struct pmu_os_usage usage;
};

void pmu_os_add_usage(struct pmu_os_usage *sum, const struct pmu_os_usage *usage)
{
    sum->running_ns += usage->running_ns;
    sum->page_faults += usage->page_faults;
    sum->waits += usage->waits;
    sum->preemptions += usage->preemptions;
    sum->peak = pmu_max(sum->peak, usage->peak);
}

static bool matches(const struct query *query, const struct pmu_os_group *child)
{
    return (query->type == P_ALL ||
            query->id == (query->type == P_PID ? child->pid : child->pgid)) &&
           (query->options & __WALL ||
            (child->exit_signal != SIGCHLD) == ((query->options & __WCLONE) != 0));
}

static bool has_news(const struct query *query, const struct pmu_os_group *child)
{
    unsigned kind = !child->tasks ? WEXITED : WIFSTOPPED(child->status) ? WSTOPPED : WCONTINUED;

    return child->has_news && query->options & kind;
}

static int take_news(struct pmu_os *os, struct query *query, struct pmu_os_group *child)
{
    query->status = child->status;
    query->info = pmu_os_child_signal(child, SIGCHLD);
    query->usage = child->usage;
    pmu_os_add_usage(&query->usage, &child->children_usage);
    if (query->options & WNOWAIT)
        return child->pid;
    child->has_news = false;
    if (!child->tasks) {
        pmu_os_add_usage(&os->group->children_usage, &query->usage);
        pmu_os_remove_group(os, child);
    }
    return query->info.sender;
}

/* Returns a child's id, or 0 for none yet. */
static int wait_for_child(struct pmu_os *os, struct query *query)
{
    bool by_id = query->type == P_PID, any = false;
    struct pmu_os_group *child = by_id ? pmu_os_find_group(os, query->id) : os->group->children;

    for (; child && child->parent == os->group; child = by_id ? NULL : child->next) {
        if (!matches(query, child) ||
            (query->options & __WNOTHREAD && child->parent_task != os->task))
            continue;
        if (has_news(query, child))
            return take_news(os, query, child);
        any |= child->tasks || query->options & WEXITED;
    }
    if (!any || query->options & WNOHANG)
        return any ? 0 : -ECHILD;
    pmu_os_join(os, &os->group->child_changed);
    return pmu_os_wait_restartably(os);
}

static int guest_status(const struct pmu_os *os, int status)
{
    if (WIFSTOPPED(status))
        return W_STOPCODE((int)pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, WSTOPSIG(status)));
    return WIFEXITED(status) || WIFCONTINUED(status)
               ? status
               : (int)pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, WTERMSIG(status));
}

static int64_t sys_wait4(struct pmu_os *os, const uint64_t *arg)
{
    int pid = (int)arg[0];

    if ((uint32_t)arg[2] & ~(WNOHANG | WUNTRACED | WCONTINUED | OF_KERNEL))
        return -EINVAL;
    if (pid == INT_MIN)
        return -ESRCH;

    struct query query = {
        .type = pid == -1 ? P_ALL
                : pid > 0 ? P_PID
                          : P_PGID,
        .id = pid > 0 ? pid
              : pid   ? -pid
                      : os->group->pgid,
        .options = arg[2] | WEXITED,
    };
    int result = wait_for_child(os, &query);
    if (result > 0 && ((arg[1] && pmu_os_put_int(os, arg[1], guest_status(os, query.status))) ||
                       (arg[3] && pmu_os_put_usage(os, arg[3], &query.usage))))
        return -EFAULT;
    return result;
}

PMU_OS_OLDER_FORM(waitpid, wait4, arg[0], arg[1], arg[2])

static int64_t sys_waitid(struct pmu_os *os, const uint64_t *arg)
{
    enum { KINDS = WEXITED | WSTOPPED | WCONTINUED };
    struct query query = {.type = (int)arg[0], .id = (int)arg[1], .options = arg[3]};
    uint8_t info[PMU_ABI_SIGINFO_SIZE] = {0};
    bool nonblocking = false;

    if (query.options & ~(KINDS | WNOHANG | WNOWAIT | OF_KERNEL) || !(query.options & KINDS) ||
        (unsigned)query.type > BY_PIDFD ||
        (query.type != P_ALL && query.id < (query.type == P_PID)))
        return -EINVAL;
    if (query.type == BY_PIDFD) {
        const struct pmu_os_file *file = pmu_os_file(os, query.id);

        if (!file || file->type != PMU_OS_PIDFD)
            return -EBADF;
        nonblocking = file->flags & O_NONBLOCK && !(query.options & WNOHANG);
        query = (struct query){
            .type = P_PID, .id = file->pid, .options = query.options | (nonblocking ? WNOHANG : 0)};
    }
    if (!query.id)
        query.id = os->group->pgid;

    int result = wait_for_child(os, &query);
    if (result < 0 || (!result && nonblocking))
        return result ? result : -EAGAIN;
    if (result)
        pmu_os_encode_info(os, query.info, info);
    if ((result && arg[4] && pmu_os_put_usage(os, arg[4], &query.usage)) ||
        (arg[2] && pmu_os_put(os, arg[2], info, sizeof info)))
        return -EFAULT;
    return 0;
}

/* Any member of a process group, or null. */
static const struct pmu_os_group *find_member(struct pmu_os *os, int pgid)
{
    const struct pmu_os_group *group = NULL;

    while ((group = pmu_os_next_group(os, group)) && group->pgid != pgid)
        continue;
    return group;
}

static bool controls(const struct pmu_os_group *parent, const struct pmu_os_group *child)
{
    return parent && parent->pgid != child->pgid && parent->sid == child->sid;
}

/* The first process stands for a shell's job. */
bool pmu_os_is_orphaned(struct pmu_os *os, int pgid)
{
    for (const struct pmu_os_group *group = NULL; (group = pmu_os_next_group(os, group));)
        if (group->pgid == pgid && group->tasks &&
            (group == os->root || controls(group->parent, group)))
            return false;
    return true;
}

void pmu_os_check_job(struct pmu_os *os, const struct pmu_os_group *member,
                      const struct pmu_os_group *parent)
{
    struct pmu_os_group *group = NULL;
    bool has_stopped = false;

    if (!controls(parent, member) || !pmu_os_is_orphaned(os, member->pgid))
        return;
    while ((group = pmu_os_next_group(os, group)))
        has_stopped |= group->pgid == member->pgid && group->stopped;
    while (has_stopped && (group = pmu_os_next_group(os, group))) {
        if (group->pgid != member->pgid)
            continue;
        pmu_os_send(os, group, NULL, PMU_OS_KERNEL_SIGNAL(SIGHUP));
        pmu_os_send(os, group, NULL, PMU_OS_KERNEL_SIGNAL(SIGCONT));
    }
}

static int64_t sys_setpgid(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_group *group = pmu_os_find_group(os, (int)arg[0]);
    int pgid = (int)arg[1];

    if (pgid < 0 || (!pgid && (int)arg[0] < 0) ||
        (group && (int)arg[0] && (int)arg[0] != group->pid))
        return -EINVAL;
    if (!group || (group != os->group && group->parent != os->group))
        return -ESRCH;
    if (group->sid != os->group->sid)
        return -EPERM;
    if (group != os->group && group->has_execed)
        return -EACCES;
    pgid = pgid ? pgid : group->pid;
    /* The first process leads its session here, but under a shell it would be free to do this. */
    if (group->sid == group->pid)
        return group == os->root && pgid == group->pid ? 0 : -EPERM;

    const struct pmu_os_group *member = pgid == group->pid ? group : find_member(os, pgid);
    if (!member || member->sid != group->sid)
        return -EPERM;
    group->pgid = pgid;
    return 0;
}

static int64_t sys_setsid(struct pmu_os *os, const uint64_t *arg)
{
    (void)arg;
    if (find_member(os, os->group->pid))
        return -EPERM;
    return os->group->sid = os->group->pgid = os->group->pid;
}

static int64_t sys_getpgid(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_os_group *group = pmu_os_find_group(os, (int)arg[0]);

    return group ? group->pgid : -ESRCH;
}

static int64_t sys_getsid(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_os_group *group = pmu_os_find_group(os, (int)arg[0]);

    return group ? group->sid : -ESRCH;
}

PMU_OS_DEFINE(getpgrp, os->group->pgid)
PMU_OS_DEFINE(getpid, os->group->pid)
PMU_OS_DEFINE(getppid, pmu_os_parent_pid(os->group))
PMU_OS_DEFINE(gettid, os->task->tid)

const struct pmu_os_call pmu_os_child_calls[] = {
    PMU_OS_CALL(wait4),  PMU_OS_CALL(waitpid), PMU_OS_CALL(waitid), PMU_OS_CALL(setpgid),
    PMU_OS_CALL(setsid), PMU_OS_CALL(getpgid), PMU_OS_CALL(getsid), PMU_OS_CALL(getpgrp),
    PMU_OS_CALL(getpid), PMU_OS_CALL(getppid), PMU_OS_CALL(gettid), {0},
};
