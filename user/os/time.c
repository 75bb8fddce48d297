/* Clocks, and the calls that read them and sleep on them. */
#include <sys/time.h>

#include "user/os/os.h"

enum { NS_PER_MS = 1000000, NS_PER_TICK = PMU_NS_PER_SECOND / PMU_OS_USER_HZ };

/* The parts of a negative clock id, as clock_getcpuclockid() and its kin make one. */
enum { ID_SHIFT = 3, OF_THREAD = 4, KIND = 3, SCHEDULED = 2, BY_DESCRIPTOR = 3 };

uint64_t pmu_os_now(struct pmu_os *os)
{
    return os->clock.seen_ns = pmu_max(os->clock.seen_ns, pmu_process_core_ns(os->process));
}

bool pmu_os_counts_cpu(clockid_t clock)
{
    return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

clockid_t pmu_os_pin_clock(const struct pmu_os *os, clockid_t clock)
{
    bool of_thread = clock < 0 ? clock & OF_THREAD : clock == CLOCK_THREAD_CPUTIME_ID;
    unsigned id = of_thread ? os->task->tid : os->group->pid;

    if (!pmu_os_counts_cpu(clock) || (clock < 0 && ~clock >> ID_SHIFT))
        return clock;
    return (clockid_t)(~id << ID_SHIFT | (of_thread ? OF_THREAD : 0) | SCHEDULED);
}

/* What a clock of CPU time counts, or null. */
static const struct pmu_os_usage *usage_of(struct pmu_os *os, clockid_t clock)
{
    clock = pmu_os_pin_clock(os, clock);

    const struct pmu_os_task *task = pmu_os_find_task(os, ~clock >> ID_SHIFT);
    if (!task)
        return NULL;
    if (clock & OF_THREAD)
        return task->group == os->group ? &task->usage : NULL;
    return task == task->group->leader || task == os->task ? &task->group->usage : NULL;
}

static bool is_clock(struct pmu_os *os, clockid_t clock)
{
    enum { RETIRED = 10 };

    if (clock >= 0)
        return clock <= CLOCK_TAI && clock != RETIRED;
    return (clock & KIND) != BY_DESCRIPTOR && usage_of(os, clock);
}

int pmu_os_check_timer_clock(struct pmu_os *os, clockid_t clock)
{
    if (clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_REALTIME_COARSE ||
        clock == CLOCK_MONOTONIC_COARSE)
        return -EOPNOTSUPP;
    return is_clock(os, clock) ? 0 : -EINVAL;
}

static bool is_calendar(clockid_t clock)
{
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
           clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
}

static uint64_t to_ns(struct timespec time)
{
    return time.tv_sec * PMU_NS_PER_SECOND + time.tv_nsec;
}

uint64_t pmu_os_read_clock(struct pmu_os *os, clockid_t clock)
{
    if (pmu_os_counts_cpu(clock)) {
        const struct pmu_os_usage *usage = usage_of(os, clock);

        pmu_os_account(os);
        return usage ? usage->running_ns : 0;
    }
    return pmu_os_now(os) + (is_calendar(clock) ? to_ns(os->date) + os->clock.date_step_ns
                                                : PMU_OS_UPTIME * PMU_NS_PER_SECOND);
}

void pmu_os_catch_up(struct pmu_os *os, struct timespec time)
{
    os->clock.date_step_ns += pmu_os_time_until(os, CLOCK_REALTIME, to_ns(time));
}

/* Reads a clock for the program, whose run then depends on the date if the clock has that. */
static uint64_t read_for_program(struct pmu_os *os, clockid_t clock)
{
    if (is_calendar(clock))
        pmu_os_record_varying(os, PMU_VARYING_DATE);
    return pmu_os_read_clock(os, clock);
}

uint64_t pmu_os_time_until(struct pmu_os *os, clockid_t clock, uint64_t deadline_ns)
{
    return deadline_ns - pmu_min(deadline_ns, pmu_os_read_clock(os, clock));
}

static struct pmu_abi_layout time_layout(const struct pmu_os *os, unsigned unit_ns)
{
    unsigned size = os->time_size;
    unsigned fraction = unit_ns == PMU_NS_PER_US && os->narrow_timeval ? sizeof(int) : size;

    return (struct pmu_abi_layout){2 * size, {{0, size}, {size, fraction}}};
}

int pmu_os_get_time(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t *nanoseconds)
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
    return va ? pmu_os_get_time(os, va, unit_ns, nanoseconds) : 0;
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

static int64_t sys_clock_gettime(struct pmu_os *os, const uint64_t *arg)
{
    return !is_clock(os, (int)arg[0])
               ? -EINVAL
               : pmu_os_put_time(os, arg[1], 1, read_for_program(os, (int)arg[0]));
}

static int64_t sys_clock_getres(struct pmu_os *os, const uint64_t *arg)
{
    return !is_clock(os, (int)arg[0]) ? -EINVAL : arg[1] ? pmu_os_put_time(os, arg[1], 1, 1) : 0;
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
    uint64_t times[4] = {pmu_os_read_clock(os, CLOCK_PROCESS_CPUTIME_ID) / NS_PER_TICK, 0,
                         os->group->children_usage.running_ns / NS_PER_TICK};

    if (arg[0] && pmu_os_put_numbers(os, arg[0], os->abi->word, times, PMU_COUNT(times)))
        return -EFAULT;
    return (int64_t)(pmu_os_read_clock(os, CLOCK_MONOTONIC) / NS_PER_TICK);
}

int pmu_os_put_usage(struct pmu_os *os, uint64_t va, const struct pmu_os_usage *usage)
{
    enum { MAX_RSS = 4, MINOR_FAULTS = 8, VOLUNTARY = 16, INVOLUNTARY, WORDS };
    const uint64_t words[WORDS] = {[MAX_RSS] = usage->peak >> 10,
                                   [MINOR_FAULTS] = usage->page_faults,
                                   [VOLUNTARY] = usage->waits,
                                   [INVOLUNTARY] = usage->preemptions};

    return pmu_os_put_numbers(os, va, os->abi->word, words, WORDS) |
           pmu_os_put_time(os, va, PMU_NS_PER_US, usage->running_ns);
}

static int64_t sys_getrusage(struct pmu_os *os, const uint64_t *arg)
{
    int who = (int)arg[0];

    if (who < RUSAGE_CHILDREN || who > RUSAGE_THREAD)
        return -EINVAL;
    pmu_os_account(os);
    return pmu_os_put_usage(os, arg[1],
                            who == RUSAGE_CHILDREN ? &os->group->children_usage
                            : who == RUSAGE_SELF   ? &os->group->usage
                                                   : &os->task->usage);
}

static int64_t sys_clock_nanosleep(struct pmu_os *os, const uint64_t *arg)
{
    clockid_t clock = (int)arg[0];
    bool absolute = arg[1] & TIMER_ABSTIME;
    uint64_t time_ns;
    int result = pmu_os_counts_cpu(clock) ? -EINVAL : pmu_os_check_timer_clock(os, clock);

    if (result || (result = pmu_os_get_time(os, arg[2], 1, &time_ns)))
        return result;
    result = pmu_os_wait(os, absolute ? pmu_os_time_until(os, clock, time_ns) : time_ns);
    if (result == -EINTR && arg[3] && !absolute)
        pmu_os_put_time(os, arg[3], 1, pmu_os_time_left(os, time_ns));
    return result;
}

PMU_OS_OLDER_FORM(nanosleep, clock_nanosleep, CLOCK_MONOTONIC, 0, arg[0], arg[1])

const struct pmu_os_call pmu_os_time_calls[] = {
    PMU_OS_CALL(clock_gettime),
    PMU_OS_CALL(clock_getres),
    PMU_OS_CALL(gettimeofday),
    PMU_OS_CALL(time),
    PMU_OS_CALL(times),
    PMU_OS_CALL(getrusage),
    PMU_OS_CALL(clock_nanosleep),
    PMU_OS_CALL(nanosleep),
    {"clock_settime", NULL, -EPERM},
    {"settimeofday", NULL, -EPERM},
    {0},
};
