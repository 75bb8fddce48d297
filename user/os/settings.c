/* What a process can set and read back. With nothing else to run, most of it has no effect. */
#include <sched.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#include "user/os/os.h"

enum { NICEST = 19, LEAST_NICE = -20, HIGHEST_PRIORITY = 99, LAST_CAPABILITY = 40 };
enum { USUAL_SLACK_NS = 50000, ROBUST_HEAD_WORDS = 3 };

int pmu_os_check_self(uint64_t pid)
{
    return (int)pid < 0 ? -EINVAL : !(int)pid || (int)pid == PMU_PROCESS_PID ? 0 : -ESRCH;
}

static int64_t set_name(struct pmu_os *os, uint64_t va)
{
    char name[PMU_OS_NAME_SIZE] = "";

    if (pmu_os_get_string(os, va, name, sizeof name - 1) == -EFAULT)
        return -EFAULT;
    strncpy(os->name, name, sizeof os->name);
    PMU_OS_APPLY(os, PMU_JOURNAL_NAME, name, strlen(name), 0);
    return 0;
}

static int set_if(bool valid, uint64_t *setting, uint64_t value)
{
    if (valid)
        *setting = value;
    return valid ? 0 : -EINVAL;
}

static int64_t sys_prctl(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_settings *settings = &os->settings;
    bool one_argument = !(arg[2] | arg[3] | arg[4]);

    switch ((int)arg[0]) {
    case PR_SET_NAME:
        return set_name(os, arg[1]);
    case PR_GET_NAME:
        return pmu_os_put(os, arg[1], os->name, sizeof os->name);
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
        return set_if(true, &settings->reaper, arg[1] != 0);
    case PR_GET_CHILD_SUBREAPER:
        return pmu_os_put_int(os, arg[1], settings->reaper);
    case PR_CAPBSET_READ:
        return arg[1] > LAST_CAPABILITY ? -EINVAL : 1;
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
    uint32_t old = os->settings.personality, wanted = arg[0];

    if (wanted == UINT32_MAX)
        return old;
    if (wanted & ~ADDR_NO_RANDOMIZE)
        return pmu_os_unsupported(os, "personality", wanted, EINVAL);
    os->settings.personality = wanted;
    return old;
}

PMU_OS_DEFINE(set_robust_list, arg[1] == ROBUST_HEAD_WORDS * (uint64_t)os->abi->word ? 0 : -EINVAL)

static int check_target(const struct pmu_os *os, const uint64_t *arg)
{
    if ((uint32_t)arg[0] > PRIO_USER)
        return -EINVAL;
    if ((uint32_t)arg[0] == PRIO_USER)
        return !(uint32_t)arg[1] || (uint32_t)arg[1] == os->user.real ? 0 : -ESRCH;
    return pmu_os_check_self(arg[1]) ? -ESRCH : 0;
}

static int64_t sys_getpriority(struct pmu_os *os, const uint64_t *arg)
{
    int result = check_target(os, arg);

    return result ? result : NICEST + 1 - os->settings.nice;
}

static int64_t sys_setpriority(struct pmu_os *os, const uint64_t *arg)
{
    int wanted = (int)arg[2], result = check_target(os, arg);
    int nice = wanted > NICEST ? NICEST : wanted < LEAST_NICE ? LEAST_NICE : wanted;

    if (!result && nice < os->settings.nice && os->user.effective &&
        (uint64_t)(NICEST + 1 - nice) > os->limits[RLIMIT_NICE][0])
        return -EACCES;
    if (!result)
        os->settings.nice = nice;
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

static int64_t sys_sched_setscheduler(struct pmu_os *os, const uint64_t *arg)
{
    int policy = (int)arg[1] & ~SCHED_RESET_ON_FORK,
        result = arg[2] ? pmu_os_check_self(arg[0]) : -EINVAL;
    uint64_t priority;

    if (result || pmu_os_get_numbers(os, arg[2], sizeof(int), &priority, 1))
        return result ? result : -EFAULT;
    if (!is_policy(policy) || policy == SCHED_DEADLINE || priority > HIGHEST_PRIORITY ||
        is_real_time(policy) != (priority > 0))
        return -EINVAL;
    if (os->user.effective &&
        priority > pmu_max(os->limits[RLIMIT_RTPRIO][0], os->settings.priority))
        return -EPERM;
    os->settings.policy = (int)arg[1];
    os->settings.priority = priority;
    return 0;
}

PMU_OS_OLDER_FORM(sched_setparam, sched_setscheduler, arg[0], os->settings.policy, arg[1])

static int64_t sys_sched_getscheduler(struct pmu_os *os, const uint64_t *arg)
{
    int result = pmu_os_check_self(arg[0]);

    return result ? result : os->settings.policy;
}

static int64_t sys_sched_getparam(struct pmu_os *os, const uint64_t *arg)
{
    int result = arg[1] ? pmu_os_check_self(arg[0]) : -EINVAL;

    return result ? result : pmu_os_put_int(os, arg[1], os->settings.priority);
}

static int64_t sys_sched_getaffinity(struct pmu_os *os, const uint64_t *arg)
{
    if (!(uint32_t)arg[1] || arg[1] % os->abi->word)
        return -EINVAL;
    if (pmu_os_check_self(arg[0]))
        return -ESRCH;
    return pmu_os_put_numbers(os, arg[2], os->abi->word, &(uint64_t){1}, 1) ? -EFAULT
                                                                            : os->abi->word;
}

static int64_t sys_sched_setaffinity(struct pmu_os *os, const uint64_t *arg)
{
    uint8_t cpus[sizeof(uint64_t)] = {0};

    if (pmu_os_get(os, arg[2], cpus, pmu_min((uint32_t)arg[1], os->abi->word)))
        return -EFAULT;
    if (pmu_os_check_self(arg[0]))
        return -ESRCH;
    return pmu_abi_load(os->abi, cpus, os->abi->word) & 1 ? 0 : -EINVAL;
}

/* The process leads its own group and session. */
PMU_OS_DEFINE(getpgid, pmu_os_check_self(arg[0]) ? -ESRCH : PMU_PROCESS_PID)

static int64_t sys_setpgid(struct pmu_os *os, const uint64_t *arg)
{
    (void)os;
    return (int)arg[1] < 0             ? -EINVAL
           : pmu_os_check_self(arg[0]) ? -ESRCH
           : pmu_os_check_self(arg[1]) ? -EPERM
                                       : 0;
}

const struct pmu_os_call pmu_os_setting_calls[] = {
    PMU_OS_CALL(prctl),
    PMU_OS_CALL(personality),
    PMU_OS_CALL(set_robust_list),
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
    {"sched_yield", NULL, 0},
    PMU_OS_CALL(getpgid),
    {"getsid", sys_getpgid, 0},
    PMU_OS_CALL(setpgid),
    {0},
};
