/* The calls that make and set timers: setitimer(), timer_create() and timerfd_create(). */
#include <stdlib.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <utlist.h>

#include "user/os/os.h"

enum { INTERVAL_TIMERS = 3, MOST_TIMERS = PMU_PROCESS_MAX_TASKS };

/* On the timer's own scale. */
static uint64_t time_now(struct pmu_os *os, const struct pmu_os_timer *timer)
{
    return pmu_os_counts_cpu(timer->clock) ? pmu_os_read_clock(os, timer->clock) : pmu_os_now(os);
}

static uint64_t time_left(struct pmu_os *os, const struct pmu_os_timer *timer, unsigned unit_ns)
{
    if (!timer->armed)
        return 0;
    return pmu_max(timer->expiry_ns - pmu_min(timer->expiry_ns, time_now(os, timer)), unit_ns);
}

static void arm(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t value_ns,
                uint64_t interval_ns, bool absolute)
{
    pmu_os_stop_timer(os, timer);
    timer->interval_ns = value_ns || timer->file ? interval_ns : 0;
    timer->overruns = 0;
    if (value_ns)
        pmu_os_start_timer(
            os, timer,
            time_now(os, timer) +
                (absolute ? pmu_os_time_until(os, timer->clock, value_ns) : value_ns));
    pmu_os_fire_timers(os);
}

/* Both addresses, of the new setting and of the old, are optional. */
static int64_t set_timer(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t new_va,
                         uint64_t old_va, unsigned unit_ns, bool absolute)
{
    uint64_t value_offset = 2 * os->time_size, interval_ns = 0, value_ns = 0;
    int result = timer ? 0 : -EINVAL;

    if (!result && new_va)
        result = pmu_os_get_time(os, new_va, unit_ns, &interval_ns);
    if (!result && new_va)
        result = pmu_os_get_time(os, new_va + value_offset, unit_ns, &value_ns);
    if (!result && old_va)
        result = pmu_os_put_time(os, old_va, unit_ns, timer->interval_ns) |
                 pmu_os_put_time(os, old_va + value_offset, unit_ns, time_left(os, timer, unit_ns));
    if (!result && new_va)
        arm(os, timer, value_ns, interval_ns, absolute);
    return result;
}

/* Those of setitimer() have negative ids. */
static struct pmu_os_timer *find_timer(const struct pmu_os *os, int id)
{
    struct pmu_os_timer *timer;

    LL_SEARCH_SCALAR(os->group->timers, timer, id, id);
    return timer;
}

static struct pmu_os_timer *add_timer(struct pmu_os *os, int id, clockid_t clock,
                                      struct pmu_siginfo sends)
{
    struct pmu_os_timer *timer = pmu_os_allocate(os, sizeof *timer);

    if (!timer)
        return NULL;
    *timer = (struct pmu_os_timer){
        .group = os->group, .id = id, .clock = pmu_os_pin_clock(os, clock), .sends = sends};
    DL_APPEND(os->group->timers, timer);
    os->group->timer_count++;
    return timer;
}

static void delete_timer(struct pmu_os *os, struct pmu_os_timer *timer)
{
    pmu_os_stop_timer(os, timer);
    DL_DELETE(timer->group->timers, timer);
    timer->group->timer_count--;
    free(timer);
}

void pmu_os_delete_timers(struct pmu_os *os, struct pmu_os_group *group, bool exec)
{
    struct pmu_os_timer *timer, *next;

    DL_FOREACH_SAFE (group->timers, timer, next)
        if (!exec || timer->id >= 0)
            delete_timer(os, timer);
}

static struct pmu_os_timer *interval_timer(struct pmu_os *os, uint32_t which)
{
    static const int signals[INTERVAL_TIMERS] = {SIGALRM, SIGVTALRM, SIGPROF};

    if (which >= INTERVAL_TIMERS)
        return NULL;

    struct pmu_os_timer *timer = find_timer(os, ~(int)which);
    return timer ? timer
                 : add_timer(os, ~(int)which,
                             which == ITIMER_REAL ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID,
                             PMU_OS_KERNEL_SIGNAL(signals[which]));
}

static int64_t sys_setitimer(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_timer *timer = interval_timer(os, arg[0]);
    int64_t result = set_timer(os, timer, arg[1], arg[2], PMU_NS_PER_US, false);

    if (!result && !arg[1])
        arm(os, timer, 0, 0, false);
    return result;
}

static int64_t get_timer(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t va,
                         unsigned unit_ns)
{
    return timer && !va ? -EFAULT : set_timer(os, timer, 0, va, unit_ns, false);
}

PMU_OS_DEFINE(getitimer, get_timer(os, interval_timer(os, arg[0]), arg[1], PMU_NS_PER_US))

static int64_t sys_alarm(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_timer *timer = interval_timer(os, ITIMER_REAL);

    if (!timer)
        return 0;

    uint64_t left_ns = time_left(os, timer, PMU_NS_PER_SECOND);

    arm(os, timer, (uint32_t)arg[0] * PMU_NS_PER_SECOND, 0, false);
    return (int64_t)((left_ns + PMU_NS_PER_SECOND / 2) / PMU_NS_PER_SECOND);
}

static struct pmu_os_timer *posix_timer(struct pmu_os *os, uint64_t id)
{
    return (int)id < 0 ? NULL : find_timer(os, (int)id);
}

static int64_t sys_timer_create(struct pmu_os *os, const uint64_t *arg)
{
    enum { VALUE, SIGNAL, NOTIFY, THREAD };
    unsigned word = os->abi->word;
    struct pmu_abi_layout layout = {word + 12,
                                    {{0, word}, {word, 4}, {word + 4, 4}, {word + 8, 4}}};
    int id = os->group->timers_made;
    uint64_t event[PMU_ABI_MAX_FIELDS] = {id, SIGALRM, SIGEV_SIGNAL};

    if (os->group->timer_count >= MOST_TIMERS || id == INT_MAX)
        return -EAGAIN;
    if (arg[1] && pmu_os_get_struct(os, arg[1], &layout, event))
        return -EFAULT;

    uint64_t signal = event[NOTIFY] == SIGEV_NONE ? 0 : event[SIGNAL];
    int tid = event[NOTIFY] == SIGEV_THREAD_ID ? (int)event[THREAD] : 0;
    int result = pmu_os_check_timer_clock(os, (int)arg[0]);
    if (result)
        return result;
    if (signal > PMU_ABI_SIGNALS || (!signal && event[NOTIFY] != SIGEV_NONE) ||
        (event[NOTIFY] == SIGEV_THREAD_ID ? !tid || pmu_os_find_group(os, tid) != os->group
                                          : event[NOTIFY] > SIGEV_THREAD))
        return -EINVAL;
    if (pmu_os_put_int(os, arg[2], id))
        return -EFAULT;

    struct pmu_os_timer *timer =
        add_timer(os, id, (int)arg[0],
                  (struct pmu_siginfo){(int)pmu_abi_to_host(os->abi, PMU_ABI_SIGNAL, signal),
                                       SI_TIMER, event[VALUE], 0});
    if (!timer)
        return -ENOMEM;
    timer->tid = tid;
    os->group->timers_made++;
    return 0;
}

static int64_t sys_timer_settime(struct pmu_os *os, const uint64_t *arg)
{
    if (!arg[2])
        return -EINVAL;
    return set_timer(os, posix_timer(os, arg[0]), arg[2], arg[3], 1, arg[1] & TIMER_ABSTIME);
}

PMU_OS_DEFINE(timer_gettime, get_timer(os, posix_timer(os, arg[0]), arg[1], 1))

static int64_t sys_timer_getoverrun(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_os_timer *timer = posix_timer(os, arg[0]);

    return timer ? (int64_t)pmu_min(timer->overruns, INT_MAX) : -EINVAL;
}

static int64_t sys_timer_delete(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_timer *timer = posix_timer(os, arg[0]);

    if (!timer)
        return -EINVAL;
    delete_timer(os, timer);
    return 0;
}

static int64_t sys_timerfd_create(struct pmu_os *os, const uint64_t *arg)
{
    clockid_t clock = (int)arg[0];

    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME)
        return clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM ? -EPERM : -EINVAL;

    int descriptor = pmu_os_install_own(os, PMU_OS_TIMERFD,
                                        (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, arg[1]));
    struct pmu_os_file *file = pmu_os_file(os, descriptor);
    if (file) {
        file->timer = (struct pmu_os_timer){.file = file, .clock = clock};
        os->clock.timer_files++;
    }
    return descriptor;
}

static struct pmu_os_timer *file_timer(struct pmu_os *os, uint64_t descriptor)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)descriptor);

    pmu_os_fire_timers(os);
    return file && file->type == PMU_OS_TIMERFD ? &file->timer : NULL;
}

static int64_t sys_timerfd_settime(struct pmu_os *os, const uint64_t *arg)
{
    if (!arg[2] || !pmu_os_file(os, (int)arg[0]))
        return arg[2] ? -EBADF : -EFAULT;
    return set_timer(os, file_timer(os, arg[0]), arg[2], arg[3], 1, arg[1] & TFD_TIMER_ABSTIME);
}

PMU_OS_DEFINE(timerfd_gettime, pmu_os_file(os, (int)arg[0])
                                   ? get_timer(os, file_timer(os, arg[0]), arg[1], 1)
                                   : -EBADF)

const struct pmu_os_call pmu_os_timer_calls[] = {
    PMU_OS_CALL(setitimer),       PMU_OS_CALL(getitimer),        PMU_OS_CALL(alarm),
    PMU_OS_CALL(timer_create),    PMU_OS_CALL(timer_settime),    PMU_OS_CALL(timer_gettime),
    PMU_OS_CALL(timer_delete),    PMU_OS_CALL(timer_getoverrun), PMU_OS_CALL(timerfd_create),
    PMU_OS_CALL(timerfd_settime), PMU_OS_CALL(timerfd_gettime),  {0},
};
