/* Clocks, sleeps and timers, all in the model's time. Sleeping takes none of the host's. */
#include <sys/time.h>

#include "user/os/os.h"

enum { NS_PER_MS = 1000000, NS_PER_TICK = PMU_NS_PER_SECOND / PMU_OS_USER_HZ };

static bool counts_cpu(clockid_t clock)
{
    /* The negative ones are those of clock_getcpuclockid(). */
    return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

static bool is_clock(clockid_t clock)
{
    enum { RETIRED = 10, KIND_BITS = 3, BY_DESCRIPTOR = 3 };
    int pid = ~clock >> KIND_BITS;

    if (clock >= 0)
        return clock <= CLOCK_TAI && clock != RETIRED;
    return (clock & BY_DESCRIPTOR) != BY_DESCRIPTOR && (!pid || pid == PMU_PROCESS_PID);
}

/* 0 for a clock that can time a sleep or a timer. */
static int check_timer_clock(clockid_t clock)
{
    if (clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_REALTIME_COARSE ||
        clock == CLOCK_MONOTONIC_COARSE)
        return -EOPNOTSUPP;
    return is_clock(clock) ? 0 : -EINVAL;
}

static bool is_calendar(clockid_t clock)
{
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
           clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
}

static uint64_t read_clock(struct pmu_os *os, clockid_t clock)
{
    struct pmu_process_usage usage = pmu_process_usage(os->process);

    if (counts_cpu(clock))
        return usage.running_ns;
    if (!is_calendar(clock))
        return usage.elapsed_ns + PMU_OS_UPTIME * PMU_NS_PER_SECOND;
    return usage.elapsed_ns + os->date.tv_sec * PMU_NS_PER_SECOND + os->date.tv_nsec;
}

/* Reads a clock for the program, whose run then depends on the date if the clock has that. */
static uint64_t read_for_program(struct pmu_os *os, clockid_t clock)
{
    if (is_calendar(clock))
        pmu_os_record_varying(os, PMU_VARYING_DATE);
    return read_clock(os, clock);
}

uint64_t pmu_os_time_until(struct pmu_os *os, clockid_t clock, uint64_t deadline_ns)
{
    return deadline_ns - pmu_min(deadline_ns, read_clock(os, clock));
}

static struct pmu_abi_layout time_layout(const struct pmu_os *os, unsigned unit_ns)
{
    unsigned size = os->time_size;
    unsigned fraction = unit_ns == PMU_NS_PER_US && os->abi->narrow_timeval ? sizeof(int) : size;

    return (struct pmu_abi_layout){2 * size, {{0, size}, {size, fraction}}};
}

static int get_time(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t *nanoseconds)
{
    struct pmu_abi_layout layout = time_layout(os, unit_ns);
    uint64_t field[PMU_ABI_MAX_FIELDS];

    *nanoseconds = 0;
    if (pmu_os_get_struct(os, va, &layout, field))
        return -EFAULT;

    uint64_t fraction = field[1] & PMU_MASK(os->abi->word * 8);
    if (field[0] >> (os->time_size * 8 - 1) || fraction >= PMU_NS_PER_SECOND / unit_ns)
        return -EINVAL;
    *nanoseconds =
        pmu_min(field[0], INT64_MAX / PMU_NS_PER_SECOND) * PMU_NS_PER_SECOND + fraction * unit_ns;
    return 0;
}

int pmu_os_get_timeout(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t *nanoseconds)
{
    *nanoseconds = PMU_OS_FOREVER;
    return va ? get_time(os, va, unit_ns, nanoseconds) : 0;
}

uint64_t pmu_os_timeout_ms(uint64_t argument)
{
    return (int)argument < 0 ? PMU_OS_FOREVER : (uint64_t)(int)argument * NS_PER_MS;
}

int pmu_os_put_time(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t nanoseconds)
{
    struct pmu_abi_layout layout = time_layout(os, unit_ns);

    return pmu_os_put_struct(
        os, va, &layout,
        (uint64_t[PMU_ABI_MAX_FIELDS]){nanoseconds / PMU_NS_PER_SECOND,
                                       nanoseconds % PMU_NS_PER_SECOND / unit_ns});
}

/* Sends the signals of RLIMIT_CPU that are due, and returns the time until the next. */
static uint64_t apply_cpu_limit(struct pmu_os *os)
{
    uint64_t *limit = os->limits[RLIMIT_CPU];

    if (limit[0] >= PMU_PROCESS_END_OF_TIME / PMU_NS_PER_SECOND)
        return PMU_OS_FOREVER;

    uint64_t seconds = read_clock(os, CLOCK_PROCESS_CPUTIME_ID) / PMU_NS_PER_SECOND;
    if (seconds >= limit[1]) {
        pmu_os_raise(os, (struct pmu_siginfo){SIGKILL, SI_KERNEL, 0});
    } else if (seconds >= limit[0]) {
        pmu_os_raise(os, (struct pmu_siginfo){SIGXCPU, SI_KERNEL, 0});
        limit[0]++;
    }
    return pmu_os_time_until(os, CLOCK_PROCESS_CPUTIME_ID, limit[0] * PMU_NS_PER_SECOND);
}

static void expire(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t now)
{
    uint64_t missed = timer->interval_ns ? (now - timer->expiry_ns) / timer->interval_ns : 0;

    if (timer->sends.signal) {
        bool waits = pmu_os_pending(os) & PMU_OS_SIGNAL_BIT(timer->sends.signal);

        timer->overruns = missed + (waits ? timer->overruns + 1 : 0);
        pmu_os_raise(os, timer->sends);
    }
    timer->armed = timer->interval_ns;
    timer->expiry_ns += (missed + 1) * timer->interval_ns;
}

void pmu_os_fire_timers(struct pmu_os *os)
{
    uint64_t nearest_ns = apply_cpu_limit(os);

    for (struct pmu_os_timer *timer = os->signals.timers;
         timer < os->signals.timers + PMU_OS_TIMERS; timer++) {
        uint64_t now = timer->armed ? read_clock(os, timer->clock) : 0;

        if (timer->armed && timer->expiry_ns <= now)
            expire(os, timer, now);
        if (timer->armed)
            nearest_ns = pmu_min(nearest_ns, timer->expiry_ns - now);
    }
    os->signals.timer_step = nearest_ns == PMU_OS_FOREVER
                                 ? UINT64_MAX
                                 : pmu_process_deadline_in(os->process, nearest_ns);
}

int pmu_os_wait(struct pmu_os *os, uint64_t nanoseconds, uint64_t wakers)
{
    if (pmu_os_pending(os) & wakers)
        return -EINTR;
    if (!nanoseconds)
        return 0;
    for (struct pmu_os_timer *timer = os->signals.timers;
         timer < os->signals.timers + PMU_OS_TIMERS; timer++)
        if (timer->armed && !counts_cpu(timer->clock) && timer->sends.signal &&
            wakers & PMU_OS_SIGNAL_BIT(timer->sends.signal))
            nanoseconds =
                pmu_min(nanoseconds, pmu_os_time_until(os, timer->clock, timer->expiry_ns));

    uint64_t now = pmu_process_usage(os->process).elapsed_ns;
    if (nanoseconds >= PMU_PROCESS_END_OF_TIME - pmu_min(now, PMU_PROCESS_END_OF_TIME)) {
        pmu_process_fail(os->process, PMU_ERR_UNSUPPORTED,
                         "%s would wait forever in %s at %s: nothing else runs here to wake it",
                         os->name, os->call_name, pmu_process_place(os->process).text);
        return -EINTR;
    }
    PMU_OS_APPLY(os, PMU_JOURNAL_SLEEP, NULL, 0, nanoseconds);
    pmu_os_fire_timers(os);
    return pmu_os_pending(os) & wakers ? -EINTR : 0;
}

static int64_t sys_clock_gettime(struct pmu_os *os, const uint64_t *arg)
{
    return !is_clock((int)arg[0])
               ? -EINVAL
               : pmu_os_put_time(os, arg[1], 1, read_for_program(os, (int)arg[0]));
}

static int64_t sys_clock_getres(struct pmu_os *os, const uint64_t *arg)
{
    return !is_clock((int)arg[0]) ? -EINVAL : arg[1] ? pmu_os_put_time(os, arg[1], 1, 1) : 0;
}

static int64_t sys_gettimeofday(struct pmu_os *os, const uint64_t *arg)
{
    if (arg[1] && pmu_os_put(os, arg[1], &(struct timezone){0}, sizeof(struct timezone)))
        return -EFAULT;
    return arg[0] ? pmu_os_put_time(os, arg[0], PMU_NS_PER_US, read_for_program(os, CLOCK_REALTIME))
                  : 0;
}

static int64_t sys_time(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t seconds = read_for_program(os, CLOCK_REALTIME) / PMU_NS_PER_SECOND;

    return arg[0] && pmu_os_put_numbers(os, arg[0], os->time_size, &seconds, 1) ? -EFAULT
                                                                                : (int64_t)seconds;
}

static int64_t sys_times(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t times[4] = {read_clock(os, CLOCK_PROCESS_CPUTIME_ID) / NS_PER_TICK};

    if (arg[0] && pmu_os_put_numbers(os, arg[0], os->abi->word, times, PMU_COUNT(times)))
        return -EFAULT;
    return (int64_t)(read_clock(os, CLOCK_MONOTONIC) / NS_PER_TICK);
}

static int64_t sys_getrusage(struct pmu_os *os, const uint64_t *arg)
{
    enum { MAX_RSS = 4, MINOR_FAULTS = 8, VOLUNTARY_SWITCHES = 16, WORDS = 18 };
    struct pmu_process_usage usage = {0};
    uint64_t words[WORDS] = {0};

    if ((int)arg[0] < RUSAGE_CHILDREN || (int)arg[0] > RUSAGE_THREAD)
        return -EINVAL;
    if ((int)arg[0] != RUSAGE_CHILDREN) {
        usage = pmu_process_usage(os->process);
        words[MAX_RSS] = os->space->frames.peak >> 10;
        words[MINOR_FAULTS] = usage.page_faults;
        words[VOLUNTARY_SWITCHES] = usage.sleeps;
    }
    return pmu_os_put_numbers(os, arg[1], os->abi->word, words, WORDS) |
           pmu_os_put_time(os, arg[1], PMU_NS_PER_US, usage.running_ns);
}

static int64_t sys_clock_nanosleep(struct pmu_os *os, const uint64_t *arg)
{
    clockid_t clock = (int)arg[0];
    uint64_t deadline_ns;
    int result = counts_cpu(clock) ? -EINVAL : check_timer_clock(clock);

    if (!result)
        result = get_time(os, arg[2], 1, &deadline_ns);
    if (result)
        return result;
    if (!(arg[1] & TIMER_ABSTIME))
        deadline_ns += read_clock(os, clock);
    result = pmu_os_wait(os, pmu_os_time_until(os, clock, deadline_ns), pmu_os_deliverable(os));
    if (result && arg[3] && !(arg[1] & TIMER_ABSTIME))
        pmu_os_put_time(os, arg[3], 1, pmu_os_time_until(os, clock, deadline_ns));
    return result;
}

PMU_OS_OLDER_FORM(nanosleep, clock_nanosleep, CLOCK_MONOTONIC, 0, arg[0], arg[1])

static uint64_t time_left(struct pmu_os *os, const struct pmu_os_timer *timer, unsigned unit_ns)
{
    return timer->armed ? pmu_max(pmu_os_time_until(os, timer->clock, timer->expiry_ns), unit_ns)
                        : 0;
}

static void arm(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t value_ns,
                uint64_t interval_ns, bool absolute)
{
    timer->armed = value_ns;
    timer->expiry_ns = value_ns + (absolute ? 0 : read_clock(os, timer->clock));
    timer->interval_ns = value_ns ? interval_ns : 0;
    timer->overruns = 0;
    pmu_os_fire_timers(os);
}

/* Both addresses, of the new setting and of the old, are optional. */
static int64_t set_timer(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t new_va,
                         uint64_t old_va, unsigned unit_ns, bool absolute)
{
    uint64_t value_offset = 2 * os->time_size, interval_ns = 0, value_ns = 0;
    int result = timer ? 0 : -EINVAL;

    if (!result && new_va)
        result = get_time(os, new_va, unit_ns, &interval_ns);
    if (!result && new_va)
        result = get_time(os, new_va + value_offset, unit_ns, &value_ns);
    if (!result && old_va)
        result = pmu_os_put_time(os, old_va, unit_ns, timer->interval_ns) |
                 pmu_os_put_time(os, old_va + value_offset, unit_ns, time_left(os, timer, unit_ns));
    if (!result && new_va)
        arm(os, timer, value_ns, interval_ns, absolute);
    return result;
}

static struct pmu_os_timer *interval_timer(struct pmu_os *os, uint32_t which)
{
    static const int signals[PMU_OS_INTERVAL_TIMERS] = {SIGALRM, SIGVTALRM, SIGPROF};

    if (which >= PMU_OS_INTERVAL_TIMERS)
        return NULL;

    struct pmu_os_timer *timer = &os->signals.timers[which];
    timer->clock = which == ITIMER_REAL ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
    timer->sends = (struct pmu_siginfo){signals[which], SI_KERNEL, 0};
    return timer;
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
    uint64_t left_ns = time_left(os, timer, PMU_NS_PER_SECOND);

    arm(os, timer, (uint32_t)arg[0] * PMU_NS_PER_SECOND, 0, false);
    return (int64_t)((left_ns + PMU_NS_PER_SECOND / 2) / PMU_NS_PER_SECOND);
}

static struct pmu_os_timer *posix_timer(struct pmu_os *os, uint32_t id)
{
    struct pmu_os_timer *timers = os->signals.timers + PMU_OS_INTERVAL_TIMERS;

    return id < PMU_OS_TIMERS - PMU_OS_INTERVAL_TIMERS && timers[id].exists ? &timers[id] : NULL;
}

static int64_t sys_timer_create(struct pmu_os *os, const uint64_t *arg)
{
    enum { VALUE, SIGNAL, NOTIFY, THREAD };
    unsigned word = os->abi->word;
    struct pmu_abi_layout layout = {word + 12,
                                    {{0, word}, {word, 4}, {word + 4, 4}, {word + 8, 4}}};
    uint64_t id = 0;

    while (posix_timer(os, id))
        id++;

    uint64_t event[PMU_ABI_MAX_FIELDS] = {id, SIGALRM, SIGEV_SIGNAL};
    if (id == PMU_OS_TIMERS - PMU_OS_INTERVAL_TIMERS)
        return -EAGAIN;
    if (arg[1] && pmu_os_get_struct(os, arg[1], &layout, event))
        return -EFAULT;

    uint64_t signal = event[NOTIFY] == SIGEV_NONE ? 0 : event[SIGNAL];
    int result = check_timer_clock((int)arg[0]);
    if (result)
        return result;
    if (signal > PMU_ABI_SIGNALS || (!signal && event[NOTIFY] != SIGEV_NONE) ||
        (event[NOTIFY] == SIGEV_THREAD_ID ? event[THREAD] != PMU_PROCESS_PID
                                          : event[NOTIFY] > SIGEV_THREAD))
        return -EINVAL;
    if (pmu_os_put_int(os, arg[2], id))
        return -EFAULT;
    os->signals.timers[PMU_OS_INTERVAL_TIMERS + id] = (struct pmu_os_timer){
        .exists = true,
        .clock = (int)arg[0],
        .sends = {(int)pmu_abi_to_host(os->abi, PMU_ABI_SIGNAL, signal), SI_TIMER, event[VALUE]}};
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
    *timer = (struct pmu_os_timer){0};
    return 0;
}

const struct pmu_os_call pmu_os_time_calls[] = {
    PMU_OS_CALL(clock_gettime),
    PMU_OS_CALL(clock_getres),
    PMU_OS_CALL(gettimeofday),
    PMU_OS_CALL(time),
    PMU_OS_CALL(times),
    PMU_OS_CALL(getrusage),
    PMU_OS_CALL(clock_nanosleep),
    PMU_OS_CALL(nanosleep),
    PMU_OS_CALL(setitimer),
    PMU_OS_CALL(getitimer),
    PMU_OS_CALL(alarm),
    PMU_OS_CALL(timer_create),
    PMU_OS_CALL(timer_settime),
    PMU_OS_CALL(timer_gettime),
    PMU_OS_CALL(timer_delete),
    PMU_OS_CALL(timer_getoverrun),
    {"clock_settime", NULL, -EPERM},
    {"settimeofday", NULL, -EPERM},
    {0},
};
