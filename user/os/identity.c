/* Who the process is, its limits, and its machine. The user is the host's, or root if hermetic. */
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "user/os/memory.h"

enum { SOFT, HARD };
enum { DEFAULT_STACK = 8 << 20, MAX_GROUPS = 1024 };

void pmu_os_set_identity(struct pmu_os *os)
{
    os->date.tv_sec = PMU_VIEW_EPOCH;
    snprintf(os->hostname, sizeof os->hostname, "pmuemu");
    if (!os->files.view) {
        gethostname(os->hostname, sizeof os->hostname - 1);
        clock_gettime(CLOCK_REALTIME, &os->date);
        os->uid = (struct pmu_os_ids){getuid(), geteuid()};
        os->gid = (struct pmu_os_ids){getgid(), getegid()};
    }
    memset(os->group->limits, 0xff, sizeof os->group->limits);
    os->group->limits[RLIMIT_STACK][SOFT] = DEFAULT_STACK;
    os->group->limits[RLIMIT_CORE][SOFT] = 0;
    os->group->limits[RLIMIT_NOFILE][SOFT] = os->group->limits[RLIMIT_NOFILE][HARD] =
        PMU_OS_MAX_DESCRIPTORS;
}

/* A long of all ones means no limit, whatever its size. */
static int64_t exchange_limit(struct pmu_os *os, struct pmu_os_group *group,
                              uint64_t guest_resource, uint64_t new_va, uint64_t old_va,
                              unsigned size)
{
    uint32_t resource = pmu_abi_to_host(os->abi, PMU_ABI_RLIMIT, guest_resource);
    uint64_t wanted[2];

    if (resource >= RLIM_NLIMITS)
        return -EINVAL;

    uint64_t *limit = group->limits[resource];
    if ((new_va && pmu_os_get_numbers(os, new_va, size, wanted, 2)) ||
        (old_va && pmu_os_put_numbers(os, old_va, size, limit, 2)))
        return -EFAULT;
    if (!new_va)
        return 0;
    for (int i = SOFT; i <= HARD; i++)
        wanted[i] = wanted[i] == PMU_MASK(8 * size) ? RLIM_INFINITY : wanted[i];
    if (wanted[SOFT] > wanted[HARD])
        return -EINVAL;
    if (wanted[HARD] > limit[HARD] &&
        (os->uid.effective || (resource == RLIMIT_NOFILE && wanted[HARD] > PMU_OS_MAX_DESCRIPTORS)))
        return -EPERM;
    memcpy(limit, wanted, sizeof wanted);
    pmu_os_grow_stack(os);
    pmu_os_fire_timers(os);
    return 0;
}

static int64_t sys_prlimit64(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_group *group = pmu_os_find_group(os, (int)arg[0]);

    return group ? exchange_limit(os, group, arg[1], arg[2], arg[3], sizeof(uint64_t)) : -ESRCH;
}

PMU_OS_DEFINE(getrlimit, exchange_limit(os, os->group, arg[0], 0, arg[1], os->abi->word))
PMU_OS_DEFINE(setrlimit, exchange_limit(os, os->group, arg[0], arg[1], 0, os->abi->word))

static int64_t sys_uname(struct pmu_os *os, const uint64_t *arg)
{
    struct utsname name = {"Linux", "", PMU_OS_RELEASE, "#1 pmuemu", "", "(none)"};

    snprintf(name.nodename, sizeof name.nodename, "%s", os->hostname);
    snprintf(name.machine, sizeof name.machine, "%s", os->abi->name);
    return pmu_os_put(os, arg[0], &name, sizeof name);
}

static int64_t sys_sysinfo(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_frames *frames = &os->process->pool.frames;
    unsigned word = os->abi->word;
    uint64_t unit = word == sizeof(uint64_t) ? 1 : os->space->page_size;
    /* The uptime, total and free memory, the number of processes, and the unit of memory. */
    struct pmu_abi_layout layout = {
        word == sizeof(uint64_t) ? 112 : 64,
        {{0, word}, {4 * word, word}, {5 * word, word}, {10 * word, 2}, {13 * word, 4}}};
    uint64_t uptime = PMU_OS_UPTIME + pmu_os_now(os) / PMU_NS_PER_SECOND;

    return pmu_os_put_struct(os, arg[0], &layout,
                             (uint64_t[PMU_ABI_MAX_FIELDS]){uptime, frames->limit / unit,
                                                            (frames->limit - frames->used) / unit,
                                                            os->live_tasks, unit});
}

PMU_OS_DEFINE(getuid, os->uid.real)
PMU_OS_DEFINE(geteuid, os->uid.effective)
PMU_OS_DEFINE(getgid, os->gid.real)
PMU_OS_DEFINE(getegid, os->gid.effective)

static int64_t put_ids(struct pmu_os *os, const uint64_t *arg, struct pmu_os_ids ids)
{
    return pmu_os_put_int(os, arg[0], ids.real) | pmu_os_put_int(os, arg[1], ids.effective) |
           pmu_os_put_int(os, arg[2], ids.effective);
}

PMU_OS_DEFINE(getresuid, put_ids(os, arg, os->uid))
PMU_OS_DEFINE(getresgid, put_ids(os, arg, os->gid))

/* Setting an id to what it is already is all that is allowed. */
static int64_t keep_ids(const uint64_t *ids, int count, uint32_t current)
{
    for (int i = 0; i < count; i++)
        if ((uint32_t)ids[i] != current && (uint32_t)ids[i] != UINT32_MAX)
            return -EPERM;
    return 0;
}

PMU_OS_DEFINE(setresuid, keep_ids(arg, 3, os->uid.effective))
PMU_OS_DEFINE(setresgid, keep_ids(arg, 3, os->gid.effective))
PMU_OS_OLDER_FORM(setuid, setresuid, arg[0], arg[0], arg[0])
PMU_OS_OLDER_FORM(setgid, setresgid, arg[0], arg[0], arg[0])
PMU_OS_OLDER_FORM(setreuid, setresuid, arg[0], arg[1], arg[1])
PMU_OS_OLDER_FORM(setregid, setresgid, arg[0], arg[1], arg[1])

static int64_t sys_getgroups(struct pmu_os *os, const uint64_t *arg)
{
    gid_t groups[MAX_GROUPS];

    if ((int)arg[0] < 0)
        return -EINVAL;

    int count = os->files.view ? 0 : getgroups((int)pmu_min((uint32_t)arg[0], MAX_GROUPS), groups);

    for (int i = 0; (int)arg[0] && i < count; i++)
        if (pmu_os_put_int(os, arg[1] + i * sizeof(gid_t), groups[i]))
            return -EFAULT;
    return pmu_host_result(count);
}

/* Root has every capability, and no other user has any. */
static int64_t sys_capget(struct pmu_os *os, const uint64_t *arg)
{
    enum { VERSION_1 = 0x19980330, VERSION_2 = 0x20071026, VERSION_3 = 0x20080522 };
    uint64_t header[2], low = os->uid.effective ? 0 : UINT32_MAX, high = low & 0x1ff;

    if (pmu_os_get_numbers(os, arg[0], sizeof(int), header, 2))
        return -EFAULT;
    if (header[0] != VERSION_1 && header[0] != VERSION_2 && header[0] != VERSION_3)
        return pmu_os_put_int(os, arg[0], VERSION_3) ? -EFAULT : arg[1] ? -EINVAL : 0;
    if (!arg[1] || !pmu_os_find_task(os, (int)header[1]))
        return !arg[1] ? 0 : (int)header[1] < 0 ? -EINVAL : -ESRCH;
    return pmu_os_put_numbers(os, arg[1], sizeof(int), (uint64_t[]){low, low, 0, high, high, 0},
                              header[0] == VERSION_1 ? 3 : 6);
}

static int64_t sys_perf_event_open(struct pmu_os *os, const uint64_t *arg)
{
    (void)arg;
    pmu_os_notice(os, "perf_event_open needs a kernel, so the program gets ENOSYS; to give it one, "
                      "use 'pmuemu linux'");
    return -ENOSYS;
}

static int64_t sys_getcpu(struct pmu_os *os, const uint64_t *arg)
{
    return (arg[0] ? pmu_os_put_int(os, arg[0], os->task->core) : 0) |
           (arg[1] ? pmu_os_put_int(os, arg[1], 0) : 0);
}

const struct pmu_os_call pmu_os_identity_calls[] = {
    PMU_OS_CALL(prlimit64),
    PMU_OS_CALL(getrlimit),
    PMU_OS_CALL(setrlimit),
    PMU_OS_CALL(uname),
    PMU_OS_CALL(sysinfo),
    PMU_OS_CALL(getuid),
    PMU_OS_CALL(geteuid),
    PMU_OS_CALL(getgid),
    PMU_OS_CALL(getegid),
    PMU_OS_CALL(getresuid),
    PMU_OS_CALL(getresgid),
    PMU_OS_CALL(setresuid),
    PMU_OS_CALL(setresgid),
    PMU_OS_CALL(setuid),
    PMU_OS_CALL(setgid),
    PMU_OS_CALL(setreuid),
    PMU_OS_CALL(setregid),
    PMU_OS_CALL(getgroups),
    PMU_OS_CALL(getcpu),
    PMU_OS_CALL(capget),
    PMU_OS_CALL(perf_event_open),
    {"setgroups", NULL, -EPERM},
    /* Every C library tries this, and does without it. */
    {"rseq", NULL, -ENOSYS},
    /* xz and others ask whether the kernel can sandbox them, and do without it. */
    {"landlock_create_ruleset", NULL, -ENOSYS},
    {0},
};
