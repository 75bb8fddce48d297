/* What a task can set and read back. The scheduler heeds its affinity, but not its priority. */
#include <sched.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#include "user/os/os.h"

enum { NICEST = 19, LEAST_NICE = -20, HIGHEST_PRIORITY = 99, LAST_CAPABILITY = 40 };
enum { USUAL_SLACK_NS = 50000 };

void pmu_os_rename_task(struct pmu_os *os, const struct pmu_os_task *task, const char *name)
{
    PMU_OS_APPLY(os, PMU_JOURNAL_NAME, name, strnlen(name, PMU_OS_NAME_SIZE - 1),
                 task == os->task ? 0 : (uint64_t)task->tid);
}

static int64_t set_name(struct pmu_os *os, uint64_t va)
{
    char name[PMU_OS_NAME_SIZE] = "";

    if (pmu_os_get_string(os, va, name, sizeof name - 1) == -EFAULT)
        return -EFAULT;
    pmu_os_rename_task(os, os->task, name);
    return 0;
}

static int64_t put_name(struct pmu_os *os, uint64_t va)
{
    char name[PMU_OS_NAME_SIZE] = "";

    stpcpy(name, pmu_os_task_name(os->task));
    return pmu_os_put(os, va, name, sizeof name);
}

static int set_if(bool valid, uint64_t *setting, uint64_t value)
{
    if (valid)
        *setting = value;
    return valid ? 0 : -EINVAL;
}

static int64_t sys_prctl(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_settings *settings = &os->task->settings;
    bool one_argument = !(arg[2] | arg[3] | arg[4]);

    switch ((int)arg[0]) {
    case PR_SET_NAME:
        return set_name(os, arg[1]);
    case PR_GET_NAME:
        return put_name(os, arg[1]);
    case PR_SET_DUMPABLE:
        return set_if(arg[1] <= 1, &settings->undumpable, !arg[1]);
    case PR_GET_DUMPABLE:
        return !settings->undumpable;
    case PR_SET_PDEATHSIG:
        return set_if(arg[1] <= PMU_ABI_SIGNALS, &settings->death_signal, arg[1]);
    case PR_GET_PDEATHSIG:
        return pmu_os_put_int(os, arg[1], settings->death_signal);
    case PR_SET_TIMERSLACK:
        return set_if(true, &settings->slack_ns, arg[1] & INT64_MAX);
    case PR_GET_TIMERSLACK:
        return settings->slack_ns ? (int64_t)settings->slack_ns : USUAL_SLACK_NS;
    case PR_SET_NO_NEW_PRIVS:
        return set_if(arg[1] == 1 && one_argument, &settings->no_new_privileges, true);
    case PR_GET_NO_NEW_PRIVS:
        return !arg[1] && one_argument ? (int64_t)settings->no_new_privileges : -EINVAL;
    case PR_SET_THP_DISABLE:
        return set_if(one_argument, &settings->no_huge_pages, arg[1] != 0);
    case PR_GET_THP_DISABLE:
        return !arg[1] && one_argument ? (int64_t)settings->no_huge_pages : -EINVAL;
    case PR_SET_KEEPCAPS:
        return set_if(arg[1] <= 1, &settings->keeps_capabilities, arg[1]);
    case PR_GET_KEEPCAPS:
        return (int64_t)settings->keeps_capabilities;
    case PR_SET_CHILD_SUBREAPER:
        os->group->is_reaper = arg[1];
        return 0;
    case PR_GET_CHILD_SUBREAPER:
        return pmu_os_put_int(os, arg[1], os->group->is_reaper);
    case PR_CAPBSET_READ:
        return arg[1] > LAST_CAPABILITY ? -EINVAL : 1;
    case PR_TASK_PERF_EVENTS_DISABLE:
    case PR_TASK_PERF_EVENTS_ENABLE:
        PMU_OS_APPLY(os, PMU_JOURNAL_COUNTING, NULL, 0, (int)arg[0] == PR_TASK_PERF_EVENTS_ENABLE);
        return 0;
    case PR_SET_PTRACER:
        return 0;
    case PR_SET_VMA: /* as on a kernel built without names for mappings */
        return -EINVAL;
    default:
        return pmu_os_unsupported(os, "option", arg[0], EINVAL);
    }
}

static int64_t sys_personality(struct pmu_os *os, const uint64_t *arg)
{
    uint32_t old = os->task->settings.personality, wanted = arg[0];

    if (wanted == UINT32_MAX)
        return old;
    if (wanted & ~ADDR_NO_RANDOMIZE)
        return pmu_os_unsupported(os, "personality", wanted, EINVAL);
    os->task->settings.personality = wanted;
    return old;
}

/* Whether a task is of the user or the process group that getpriority() or setpriority() names. */
static bool is_named(const struct pmu_os *os, const uint64_t *arg, const struct pmu_os_task *task)
{
    int id = (int)arg[1];

    if ((uint32_t)arg[0] == PRIO_USER)
        return !id || (uint32_t)id == os->uid.real;
    return task->group->pgid == (id ? id : os->group->pgid);
}

/* The next task that such a call names, starting with null. */
static struct pmu_os_task *next_named(struct pmu_os *os, const uint64_t *arg,
                                      const struct pmu_os_task *after)
{
    struct pmu_os_task *task = after ? after->hh.next : os->tasks;

    if ((uint32_t)arg[0] == PRIO_PROCESS)
        return after ? NULL : pmu_os_find_task(os, (int)arg[1]);
    while (task && !is_named(os, arg, task))
        task = task->hh.next;
    return task;
}

static int64_t sys_getpriority(struct pmu_os *os, const uint64_t *arg)
{
    int64_t highest = -ESRCH;

    if ((uint32_t)arg[0] > PRIO_USER)
        return -EINVAL;
    for (const struct pmu_os_task *task = NULL; (task = next_named(os, arg, task));)
        if (NICEST + 1 - task->settings.nice > highest)
            highest = NICEST + 1 - task->settings.nice;
    return highest;
}

static int64_t sys_setpriority(struct pmu_os *os, const uint64_t *arg)
{
    int wanted = (int)arg[2], result = -ESRCH;
    int nice = wanted > NICEST ? NICEST : wanted < LEAST_NICE ? LEAST_NICE : wanted;

    if ((uint32_t)arg[0] > PRIO_USER)
        return -EINVAL;
    for (struct pmu_os_task *task = NULL; (task = next_named(os, arg, task)); result = 0) {
        if (nice < task->settings.nice && os->uid.effective &&
            (uint64_t)(NICEST + 1 - nice) > task->group->limits[RLIMIT_NICE][0])
            return -EACCES;
        task->settings.nice = nice;
    }
    return result;
}

static bool is_real_time(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

static bool is_policy(int policy)
{
    return policy >= SCHED_OTHER && policy <= SCHED_DEADLINE && policy != SCHED_ISO;
}

PMU_OS_DEFINE(sched_get_priority_min, is_policy((int)arg[0]) ? is_real_time((int)arg[0]) : -EINVAL)

static int64_t sys_sched_get_priority_max(struct pmu_os *os, const uint64_t *arg)
{
    int64_t least = sys_sched_get_priority_min(os, arg);

    return least > 0 ? HIGHEST_PRIORITY : least;
}

static int find_task(struct pmu_os *os, uint64_t tid, struct pmu_os_task **task)
{
    *task = pmu_os_find_task(os, (int)tid);
    return (int)tid < 0 ? -EINVAL : *task ? 0 : -ESRCH;
}

static int64_t sys_sched_setscheduler(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_task *task;
    int policy = (int)arg[1] & ~SCHED_RESET_ON_FORK;
    int result = arg[2] ? find_task(os, arg[0], &task) : -EINVAL;
    uint64_t priority;

    if (result || pmu_os_get_numbers(os, arg[2], sizeof(int), &priority, 1))
        return result ? result : -EFAULT;
    if (!is_policy(policy) || policy == SCHED_DEADLINE || priority > HIGHEST_PRIORITY ||
        is_real_time(policy) != (priority > 0))
        return -EINVAL;
    if (os->uid.effective &&
        priority > pmu_max(task->group->limits[RLIMIT_RTPRIO][0], task->settings.priority))
        return -EPERM;
    task->settings.policy = (int)arg[1];
    task->settings.priority = priority;
    return 0;
}

static int64_t sys_sched_getscheduler(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_task *task;
    int result = find_task(os, arg[0], &task);

    return result ? result : task->settings.policy;
}

PMU_OS_OLDER_FORM(sched_setparam, sched_setscheduler, arg[0], sys_sched_getscheduler(os, arg),
                  arg[1])

static int64_t sys_sched_getparam(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_task *task;
    int result = arg[1] ? find_task(os, arg[0], &task) : -EINVAL;

    return result ? result : pmu_os_put_int(os, arg[1], task->settings.priority);
}

static int64_t sys_sched_getaffinity(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_os_task *task = pmu_os_find_task(os, (int)arg[0]);

    if (!(uint32_t)arg[1] || arg[1] % os->abi->word)
        return -EINVAL;
    if (!task)
        return -ESRCH;
    return pmu_os_put_numbers(os, arg[2], os->abi->word, &(uint64_t){task->affinity}, 1)
               ? -EFAULT
               : os->abi->word;
}

static int64_t sys_sched_setaffinity(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_task *task = pmu_os_find_task(os, (int)arg[0]);
    uint8_t cpus[sizeof(uint64_t)] = {0};

    if (pmu_os_get(os, arg[2], cpus, pmu_min((uint32_t)arg[1], os->abi->word)))
        return -EFAULT;

    unsigned affinity =
        pmu_abi_load(os->abi, cpus, os->abi->word) & PMU_MASK(os->process->machine.cores);
    if (!task || !affinity)
        return task ? -EINVAL : -ESRCH;
    task->affinity = affinity;
    if (!(os->task->affinity & PMU_BIT(os->task->core)))
        pmu_os_yield(os);
    return 0;
}

PMU_OS_DEFINE(sched_yield, (pmu_os_yield(os), 0))

const struct pmu_os_call pmu_os_setting_calls[] = {
    PMU_OS_CALL(prctl),
    PMU_OS_CALL(personality),
    PMU_OS_CALL(getpriority),
    PMU_OS_CALL(setpriority),
    PMU_OS_CALL(sched_get_priority_min),
    PMU_OS_CALL(sched_get_priority_max),
    PMU_OS_CALL(sched_setscheduler),
    PMU_OS_CALL(sched_getscheduler),
    PMU_OS_CALL(sched_setparam),
    PMU_OS_CALL(sched_getparam),
    PMU_OS_CALL(sched_getaffinity),
    PMU_OS_CALL(sched_setaffinity),
    PMU_OS_CALL(sched_yield),
    {0},
};
