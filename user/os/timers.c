/*
 * Keeps timers and fires them. Those on the wall clock are in one binary heap. Those on CPU time
 * move only while their own group runs, so they are checked then.
 */
#include <stdlib.h>
#include <utlist.h>

#include "user/os/os.h"

static bool is_earlier(const struct pmu_os_timer *a, const struct pmu_os_timer *b)
{
    return a->expiry_ns != b->expiry_ns ? a->expiry_ns < b->expiry_ns : a->order < b->order;
}

static void put(struct pmu_os_clock *clock, size_t place, struct pmu_os_timer *timer)
{
    clock->heap[place] = timer;
    timer->place = place;
}

/* Puts a timer in the heap, as near to a vacant place as its expiry allows. */
static void settle(struct pmu_os_clock *clock, size_t place, struct pmu_os_timer *timer)
{
    struct pmu_os_timer **heap = clock->heap;

    for (; place > 1 && is_earlier(timer, heap[place / 2]); place /= 2)
        put(clock, place, heap[place / 2]);
    for (size_t child; (child = 2 * place) <= clock->count; place = child) {
        child += child < clock->count && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], timer))
            break;
        put(clock, place, heap[child]);
    }
    put(clock, place, timer);
}

void pmu_os_stop_timer(struct pmu_os *os, struct pmu_os_timer *timer)
{
    struct pmu_os_clock *clock = &os->clock;

    timer->armed = false;
    if (!timer->place)
        return;

    struct pmu_os_timer *last = clock->heap[clock->count--];
    if (last != timer)
        settle(clock, timer->place, last);
    timer->place = 0;
}

void pmu_os_start_timer(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t expiry_ns)
{
    struct pmu_os_clock *clock = &os->clock;

    pmu_os_stop_timer(os, timer);
    timer->armed = true;
    timer->expiry_ns = expiry_ns;
    timer->order = clock->started++;
    if (pmu_os_counts_cpu(timer->clock))
        return;
    if (clock->count + 1 >= clock->capacity) {
        size_t capacity = 2 * clock->capacity + 16;
        struct pmu_os_timer **heap = reallocarray(clock->heap, capacity, sizeof(void *));

        if (!heap) {
            pmu_os_fail_memory(os);
            return;
        }
        clock->heap = heap;
        clock->capacity = capacity;
    }
    settle(clock, ++clock->count, timer);
}

static void send_signal(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t missed)
{
    struct pmu_os_task *task = timer->tid ? pmu_os_find_live_task(os, timer->tid) : NULL;

    if (timer->tid && !task)
        return;

    const struct pmu_os_pending *pending = task ? &task->signals.pending : &timer->group->pending;
    timer->overruns =
        missed + (pending->set & PMU_OS_SIGNAL_BIT(timer->sends.signal) ? timer->overruns + 1 : 0);
    pmu_os_send(os, timer->group, task, timer->sends);
}

static void expire(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t now)
{
    uint64_t missed = timer->interval_ns ? (now - timer->expiry_ns) / timer->interval_ns : 0;

    if (timer->place) {
        os->clock.fired_ns = pmu_max(os->clock.fired_ns, timer->expiry_ns);
        os->clock.seen_ns = pmu_max(os->clock.seen_ns, timer->expiry_ns);
    }
    pmu_os_stop_timer(os, timer);
    if (timer->interval_ns)
        pmu_os_start_timer(os, timer, timer->expiry_ns + (missed + 1) * timer->interval_ns);
    if (timer->sleeper) {
        pmu_os_wake(os, timer->sleeper);
    } else if (timer->file) {
        timer->overruns += missed + 1;
        timer->file->transfers++;
        pmu_os_file_changed(timer->file);
    } else if (timer->sends.signal) {
        send_signal(os, timer, missed);
    }
}

static struct pmu_os_timer *first_due(const struct pmu_os_clock *clock, uint64_t now)
{
    return clock->count && clock->heap[1]->expiry_ns <= now ? clock->heap[1] : NULL;
}

/* Sends the signals of RLIMIT_CPU that are due, and returns the time until the next. */
static uint64_t apply_cpu_limit(struct pmu_os *os)
{
    uint64_t *limit = os->group->limits[RLIMIT_CPU];

    if (limit[0] >= PMU_PROCESS_END_OF_TIME / PMU_NS_PER_SECOND)
        return PMU_OS_FOREVER;

    uint64_t seconds = pmu_os_read_clock(os, CLOCK_PROCESS_CPUTIME_ID) / PMU_NS_PER_SECOND;
    if (seconds >= limit[1]) {
        pmu_os_send(os, os->group, NULL, PMU_OS_KERNEL_SIGNAL(SIGKILL));
    } else if (seconds >= limit[0]) {
        pmu_os_send(os, os->group, NULL, PMU_OS_KERNEL_SIGNAL(SIGXCPU));
        limit[0]++;
    }
    return pmu_os_time_until(os, CLOCK_PROCESS_CPUTIME_ID, limit[0] * PMU_NS_PER_SECOND);
}

/* Fires the running group's timers of CPU time. Returns the time until any of its timers is due. */
static uint64_t check_group(struct pmu_os *os, uint64_t wall_ns)
{
    uint64_t nearest_ns = apply_cpu_limit(os);
    struct pmu_os_timer *timer;

    DL_FOREACH (os->group->timers, timer) {
        if (!timer->armed)
            continue;

        uint64_t now = timer->place ? wall_ns : pmu_os_read_clock(os, timer->clock);
        if (timer->expiry_ns <= now)
            expire(os, timer, now);
        if (timer->armed)
            nearest_ns = pmu_min(nearest_ns, timer->expiry_ns - now);
    }
    return nearest_ns;
}

void pmu_os_fire_timers(struct pmu_os *os)
{
    struct pmu_os_clock *clock = &os->clock;
    uint64_t now = clock->count ? pmu_max(pmu_process_core_ns(os->process), clock->seen_ns) : 0;

    for (struct pmu_os_timer *timer; (timer = first_due(clock, now));)
        expire(os, timer, now);

    uint64_t nearest_ns = os->group ? check_group(os, now) : PMU_OS_FOREVER;
    clock->timer_step = nearest_ns == PMU_OS_FOREVER
                            ? UINT64_MAX
                            : pmu_process_deadline_in(os->process, nearest_ns);
}

void pmu_os_skip_to_timer(struct pmu_os *os, uint64_t limit_ns)
{
    struct pmu_os_clock *clock = &os->clock;
    struct pmu_os_timer *aside = NULL, *timer;

    /* A repeating timer that wakes no task would fire for ever, so each fires only once here. */
    while (!os->scheduler.ready && (timer = first_due(clock, limit_ns))) {
        expire(os, timer, pmu_max(timer->expiry_ns, clock->seen_ns));
        if (timer->armed) {
            pmu_os_stop_timer(os, timer);
            LL_PREPEND2(aside, timer, next_aside);
        }
    }
    LL_FOREACH2(aside, timer, next_aside)
    pmu_os_start_timer(os, timer, timer->expiry_ns);
}
