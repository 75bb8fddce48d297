/* The calls that send signals, and pidfds. No signal ever leaves the run. */
#include <fcntl.h>

#include "user/os/os.h"

int pmu_os_host_signal(const struct pmu_os *os, uint64_t guest)
{
    return (uint32_t)guest <= PMU_ABI_SIGNALS ? (int)pmu_abi_to_host(os->abi, PMU_ABI_SIGNAL, guest)
                                              : -EINVAL;
}

/* Sends `signal`, whose number is the guest's, to a task or else to its whole group. */
static int send_to(struct pmu_os *os, struct pmu_os_task *task, bool to_group,
                   struct pmu_siginfo signal)
{
    signal.signal = pmu_os_host_signal(os, signal.signal);
    if (!task)
        return -ESRCH;
    if (signal.signal <= 0)
        return signal.signal;
    return pmu_os_send(os, task->group, to_group ? NULL : task, signal) ? 0 : -EAGAIN;
}

static struct pmu_siginfo from_caller(const struct pmu_os *os, uint64_t signal, int code)
{
    return (struct pmu_siginfo){(int)signal, code, 0, os->group->pid};
}

/*
 * A program asks this to learn whether a lock file is stale, and must not take a live process of
 * the host's for a dead one. Signal 0 is not sent: it only probes.
 */
static bool is_on_host(const struct pmu_os *os, int pid)
{
    return !os->files.view && (pid < PMU_PROCESS_PID || pid > os->last_tid) &&
           (!kill(pid, 0) || errno == EPERM);
}

static int64_t sys_kill(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_siginfo signal = from_caller(os, arg[1], SI_USER);
    int64_t pid = (int)arg[0], pgid = pid ? -pid : os->group->pgid, result = -ESRCH;

    if (pid > 0) {
        result = send_to(os, pmu_os_find_task(os, (int)pid), true, signal);
        return result == -ESRCH && is_on_host(os, (int)pid) ? -EPERM : result;
    }
    for (struct pmu_os_group *group = NULL; (group = pmu_os_next_group(os, group));)
        if (pid == -1 ? group != os->group : group->pgid == pgid)
            result = send_to(os, group->leader, true, signal);
    return result;
}

static int send_to_thread(struct pmu_os *os, int pid, int tid, struct pmu_siginfo signal)
{
    struct pmu_os_task *task = pmu_os_find_task(os, tid);

    if (pid <= 0 || tid <= 0)
        return -EINVAL;
    return send_to(os, task && task->group->pid == pid ? task : NULL, false, signal);
}

PMU_OS_DEFINE(tgkill,
              send_to_thread(os, (int)arg[0], (int)arg[1], from_caller(os, arg[2], SI_TKILL)))

static int64_t sys_tkill(struct pmu_os *os, const uint64_t *arg)
{
    return (int)arg[0] <= 0 ? -EINVAL
                            : send_to(os, pmu_os_find_task(os, (int)arg[0]), false,
                                      from_caller(os, arg[1], SI_TKILL));
}

/* Reads a siginfo_t. Only to itself may a task claim to be the kernel, or kill(). */
static int get_info(struct pmu_os *os, uint64_t va, int target, struct pmu_siginfo *signal)
{
    uint64_t code, details = va + pmu_align_up(3 * sizeof(int), os->abi->word);

    if (pmu_os_get_numbers(os, va + 2 * sizeof(int), sizeof(int), &code, 1) ||
        pmu_os_get_numbers(os, details + ((int)code > 0 ? 0 : 2 * sizeof(int)), os->abi->word,
                           &signal->value, 1))
        return -EFAULT;
    signal->code = (int)code;
    signal->sender = signal->code > 0 ? 0 : signal->sender;
    return (signal->code >= 0 || signal->code == SI_TKILL) && target != os->task->tid ? -EPERM : 0;
}

static int64_t sys_rt_sigqueueinfo(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_siginfo signal = from_caller(os, arg[1], SI_QUEUE);
    int pid = (int)arg[0], result = get_info(os, arg[2], pid, &signal);

    return result ? result : send_to(os, pid ? pmu_os_find_task(os, pid) : NULL, true, signal);
}

static int64_t sys_rt_tgsigqueueinfo(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_siginfo signal = from_caller(os, arg[2], SI_QUEUE);
    int result =
        (int)arg[0] > 0 && (int)arg[1] > 0 ? get_info(os, arg[3], (int)arg[1], &signal) : 0;

    return result ? result : send_to_thread(os, (int)arg[0], (int)arg[1], signal);
}

int pmu_os_open_pidfd(struct pmu_os *os, int pid, int flags)
{
    int descriptor = pmu_os_install_own(os, PMU_OS_PIDFD, flags | O_CLOEXEC);

    if (descriptor >= 0)
        pmu_os_file(os, descriptor)->pid = pid;
    return descriptor;
}

static int64_t sys_pidfd_open(struct pmu_os *os, const uint64_t *arg)
{
    int pid = (int)arg[0];
    const struct pmu_os_group *group = pmu_os_find_group(os, pid);

    if (pid <= 0 || (group && group->pid != pid))
        return -EINVAL;
    return group ? pmu_os_open_pidfd(os, pid,
                                     (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, arg[1]))
                 : -ESRCH;
}

static int64_t sys_pidfd_send_signal(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);

    if (!file || file->type != PMU_OS_PIDFD)
        return -EBADF;
    return arg[2] ? sys_rt_sigqueueinfo(os, PMU_OS_ARGS(file->pid, arg[1], arg[2]))
                  : sys_kill(os, PMU_OS_ARGS(file->pid, arg[1]));
}

const struct pmu_os_call pmu_os_kill_calls[] = {
    PMU_OS_CALL(kill),
    PMU_OS_CALL(tkill),
    PMU_OS_CALL(tgkill),
    PMU_OS_CALL(rt_sigqueueinfo),
    PMU_OS_CALL(rt_tgsigqueueinfo),
    PMU_OS_CALL(pidfd_open),
    PMU_OS_CALL(pidfd_send_signal),
    {0},
};
