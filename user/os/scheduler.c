/*
 * Decides which task runs, from nothing but the model's own state. A task keeps its core for a
 * *slice* of steps. The cores take *turns* on the one host thread, and the one that is furthest
 * behind in time goes next.
 */
#include <utlist.h>

#include "base/error.h"
#include "user/os/hermetic.h"

enum {
    SLICE_BITS = 20,
    /* With a seed, the longest slice of a run has from this many bits up to SLICE_BITS. */
    FEWEST_SLICE_BITS = 5,
    /* Each so many preemptions make slices a step longer, so that no seed makes a run crawl. */
    PREEMPTIONS_PER_STEP = 16,
    /* After so many steps, a task gives way at its next system call to one that has been woken. */
    SHORTEST_RUN = 1 << 17,
    /* The bits of the longest slice that a seed may give just after one task has woken another. */
    FEWEST_BRIEF_BITS = 5,
    MOST_BRIEF_BITS = 10,
    TURN = 10000,
    /* A core that has made a system call lets those go first that are less than this ahead. */
    CALL_NS = 5000,
    MOST_OVERTIME = 4,
    OUTSIDE_POLL_NS = 2000000,
    MOST_LISTED = 64,
};

static unsigned core_count(const struct pmu_os *os)
{
    return os->process->machine.cores;
}

static uint64_t draw(struct pmu_os_scheduler *scheduler, uint64_t limit)
{
    return pmu_random(&scheduler->random) % limit;
}

/* With a seed, each power of two is as likely as any other. */
static uint64_t new_slice(struct pmu_os_scheduler *scheduler)
{
    if (!scheduler->slice_bits)
        return PMU_BIT(SLICE_BITS);
    return 1 + draw(scheduler, PMU_BIT(1 + draw(scheduler, scheduler->slice_bits))) +
           scheduler->preemptions / PREEMPTIONS_PER_STEP;
}

/*
 * Most races lie just after a task has started, woken, or woken another. So a seed often ends the
 * slice soon after that. Returns the steps until then, or 0 to leave the slice as it is.
 */
static uint64_t brief_slice(struct pmu_os_scheduler *scheduler)
{
    if (!scheduler->slice_bits || !draw(scheduler, 4))
        return 0;

    unsigned bits = FEWEST_BRIEF_BITS + draw(scheduler, MOST_BRIEF_BITS - FEWEST_BRIEF_BITS + 1);
    return 1 + draw(scheduler, PMU_BIT(bits));
}

void pmu_os_select(struct pmu_os *os, struct pmu_os_task *task)
{
    os->task = task;
    os->group = task ? task->group : NULL;
    os->mm = task ? task->mm : NULL;
    os->space = task ? &task->machine->mm->space : NULL;
    os->cpu = os->thread.cpu = os->process->cpu;
}

void pmu_os_start_scheduler(struct pmu_os *os, struct pmu_os_task *first)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;
    uint64_t seed = os->process->parameters.model.seed;

    scheduler->random = ~seed;
    if (seed)
        scheduler->slice_bits =
            FEWEST_SLICE_BITS + draw(scheduler, SLICE_BITS - FEWEST_SLICE_BITS + 1);
    scheduler->cores[0].task = first;
    scheduler->turn_end = os->clock.timer_step = UINT64_MAX;
    first->state = PMU_OS_RUNNING;
    first->affinity = PMU_MASK(core_count(os));
    pmu_os_select(os, first);
}

static void enqueue(struct pmu_os_scheduler *scheduler, struct pmu_os_task *task)
{
    task->state = PMU_OS_READY;
    if (scheduler->slice_bits && draw(scheduler, 2))
        DL_PREPEND2(scheduler->ready, task, prev_ready, next_ready);
    else
        DL_APPEND2(scheduler->ready, task, prev_ready, next_ready);
}

static void dequeue(struct pmu_os_scheduler *scheduler, struct pmu_os_task *task)
{
    DL_DELETE2(scheduler->ready, task, prev_ready, next_ready);
    scheduler->woken -= task->was_woken;
    task->was_woken = false;
}

/* A bit for each. */
static unsigned idle_cores(const struct pmu_os *os)
{
    unsigned idle = 0;

    for (unsigned i = 0; i < core_count(os); i++)
        idle |= (unsigned)!os->scheduler.cores[i].task << i;
    return idle;
}

static bool is_alone(const struct pmu_os *os)
{
    return (idle_cores(os) | PMU_BIT(os->task->core)) == PMU_MASK(core_count(os));
}

static void end_turn(struct pmu_os *os)
{
    os->scheduler.turn_end = pmu_min(os->scheduler.turn_end, pmu_process_steps(os->process));
}

void pmu_os_make_ready(struct pmu_os *os, struct pmu_os_task *task)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;

    /* It has only just begun to wait, and still has its core. */
    if (scheduler->cores[task->core].task == task) {
        task->state = PMU_OS_RUNNING;
        return;
    }
    task->ready_ns =
        pmu_max(os->clock.fired_ns, core_count(os) > 1 ? pmu_process_core_ns(os->process) : 0);
    enqueue(scheduler, task);
    task->was_woken = true;
    scheduler->woken++;
    if (scheduler->turn_end == UINT64_MAX) {
        /* The running task was the only one, and had no slice. */
        scheduler->turn_start = pmu_process_steps(os->process);
        scheduler->cores[os->process->core].slice = new_slice(scheduler);
        scheduler->cores[os->process->core].used = 0;
        end_turn(os);
    } else if (idle_cores(os) & task->affinity) {
        end_turn(os);
    }

    uint64_t brief = os->task ? brief_slice(scheduler) : 0;
    if (brief) {
        scheduler->cores[os->task->core].slice =
            pmu_process_steps(os->process) - scheduler->turn_start + brief;
        end_turn(os);
    }
}

void pmu_os_yield(struct pmu_os *os)
{
    os->scheduler.cores[os->task->core].slice = 0;
    if (os->scheduler.ready || core_count(os) > 1)
        end_turn(os);
}

/*
 * On Linux a task that wakes soon gets the core, and other cores run during a system call. Without
 * that, a task that polls, or that drops a lock only around its system calls as Python's threads
 * do, would starve the one that it waits for.
 */
void pmu_os_give_way(struct pmu_os *os)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;
    struct pmu_os_core *core = &scheduler->cores[os->task->core];
    uint64_t used = core->used + pmu_process_steps(os->process) - scheduler->turn_start;

    if (scheduler->woken && used >= SHORTEST_RUN)
        pmu_os_yield(os);
    if (core_count(os) > 1 && (scheduler->woken || !is_alone(os))) {
        scheduler->calling = core;
        end_turn(os);
    }
}

void pmu_os_account(struct pmu_os *os)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;
    struct pmu_process_usage now = pmu_process_usage(os->process);
    struct pmu_os_usage used = {.running_ns = now.running_ns - scheduler->accounted.running_ns,
                                .page_faults = now.page_faults - scheduler->accounted.page_faults,
                                .peak = os->space->peak};

    pmu_os_add_usage(&os->task->usage, &used);
    pmu_os_add_usage(&os->group->usage, &used);
    scheduler->accounted = now;
    scheduler->cores[os->task->core].time_ns = pmu_process_core_ns(os->process);
}

void pmu_os_unschedule(struct pmu_os *os, struct pmu_os_task *task)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;

    if (task->state == PMU_OS_READY)
        dequeue(scheduler, task);
    if (scheduler->cores[task->core].task == task)
        scheduler->cores[task->core].task = NULL;
    task->state = PMU_OS_DEAD;
    if (task == os->task)
        pmu_os_select(os, NULL);
}

/* Gives idle cores to the tasks that are ready. Each gets its last core, if that is free. */
static void assign_cores(struct pmu_os *os)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;
    struct pmu_os_task *next;
    unsigned idle = idle_cores(os);

    for (struct pmu_os_task *task = scheduler->ready; task && idle; task = next) {
        unsigned usable = idle & task->affinity;

        next = task->next_ready;
        if (!usable)
            continue;
        if (!(usable & PMU_BIT(task->core)))
            task->core = __builtin_ctz(usable);
        idle &= ~PMU_BIT(task->core);
        dequeue(scheduler, task);
        task->state = PMU_OS_RUNNING;
        task->has_stepped = false;
        scheduler->cores[task->core].task = task;
        scheduler->cores[task->core].slice = scheduler->cores[task->core].used = 0;
    }
}

static void leave_core(struct pmu_os *os, enum pmu_leaving how)
{
    struct pmu_os_task *task = os->task;
    struct pmu_os_usage used = {.waits = how == PMU_LEAVES_TO_WAIT,
                                .preemptions = how == PMU_LEAVES_PREEMPTED};

    if (task->has_stepped) {
        pmu_os_add_usage(&task->usage, &used);
        pmu_os_add_usage(&os->group->usage, &used);
    }
    PMU_OS_APPLY(os, PMU_JOURNAL_LEAVE, NULL, 0, task->has_stepped ? how : PMU_LEAVES_UNCOUNTED);
    os->scheduler.cores[task->core].task = NULL;
    pmu_os_select(os, NULL);
}

static bool is_wanted(const struct pmu_os_scheduler *scheduler, unsigned core)
{
    for (const struct pmu_os_task *task = scheduler->ready; task; task = task->next_ready)
        if (task->affinity & PMU_BIT(core))
            return true;
    return false;
}

/* Takes the running task off its core if it waits, or if its slice is over and another is ready. */
static void finish_turn(struct pmu_os *os)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;
    struct pmu_os_task *task = os->task;
    struct pmu_os_core *core = &scheduler->cores[task->core];
    uint64_t taken = pmu_process_steps(os->process) - scheduler->turn_start;

    pmu_os_account(os);
    task->has_stepped |= taken != 0;
    core->slice -= pmu_min(core->slice, taken);
    core->used += taken;
    pmu_os_fire_timers(os);
    if (task->state == PMU_OS_WAITING) {
        leave_core(os, PMU_LEAVES_TO_WAIT);
        return;
    }
    if (!core->slice)
        pmu_os_wake_all(os, &scheduler->outside);
    assign_cores(os);
    if (task->affinity & PMU_BIT(task->core) && (core->slice || !is_wanted(scheduler, task->core)))
        return;
    leave_core(os, PMU_LEAVES_PREEMPTED);
    assign_cores(os);
    scheduler->preemptions++;
    task->ready_ns = core->time_ns;
    enqueue(scheduler, task);
}

static void describe_wait(struct pmu_os *os, const struct pmu_os_task *task, struct pmu_error *line)
{
    pmu_error_set(line, "%s (process %d, thread %d) %s %s at %s", pmu_os_task_name(task),
                  task->group->pid, task->tid,
                  task->group->stopped ? "is stopped after" : "waits in",
                  task->call_name ? task->call_name : "its start",
                  pmu_process_place_of(os->process, task->machine).text);
}

static void report_deadlock(struct pmu_os *os)
{
    const struct pmu_os_task *only = os->live_tasks == 1 ? os->root->tasks : NULL;
    unsigned listed = 0;
    struct pmu_error line;

    if (only) {
        pmu_process_fail(os->process, PMU_ERR_UNSUPPORTED,
                         "%s would wait forever in %s at %s: nothing else runs here to wake it",
                         pmu_os_task_name(only), only->call_name,
                         pmu_process_place_of(os->process, only->machine).text);
        return;
    }
    for (const struct pmu_os_task *task = os->tasks; task && listed < MOST_LISTED;
         task = task->hh.next) {
        if (task->state == PMU_OS_DEAD)
            continue;
        describe_wait(os, task, &line);
        PMU_PROCESS_NOTIFY(os->process, notice, line.message);
        listed++;
    }
    pmu_process_fail(os->process, PMU_ERR_UNSUPPORTED,
                     "deadlock: all %u tasks would wait forever%s", os->live_tasks,
                     listed < os->live_tasks ? "; the first of them are above" : "");
}

/* Lets time pass until a task is ready. It is the host's time only if the host could wake one. */
static void idle(struct pmu_os *os)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;
    uint64_t limit_ns = os->orphans.end_ns ? os->orphans.end_ns : PMU_PROCESS_END_OF_TIME;

    pmu_os_take_sent_signals(os);
    if (scheduler->ready)
        return;
    if (scheduler->outside.first && !os->orphans.end_ns) {
        nanosleep(&(struct timespec){0, OUTSIDE_POLL_NS}, NULL);
        limit_ns = pmu_os_now(os) + OUTSIDE_POLL_NS;
        pmu_os_skip_to_timer(os, limit_ns);
        if (!scheduler->ready && os->clock.count)
            os->clock.fired_ns = os->clock.seen_ns = limit_ns;
        pmu_os_wake_all(os, &scheduler->outside);
        return;
    }
    pmu_os_skip_to_timer(os, limit_ns);
    if (!scheduler->ready)
        (os->orphans.end_ns ? pmu_os_end_orphans : report_deadlock)(os);
}

static uint64_t start_of(const struct pmu_os_core *core)
{
    return pmu_max(core->time_ns, core->task->ready_ns);
}

/* Null if all are idle. */
static struct pmu_os_core *choose_core(struct pmu_os *os)
{
    struct pmu_os_core *cores = os->scheduler.cores, *chosen = NULL;
    uint64_t first_ns = 0;

    assign_cores(os);
    for (struct pmu_os_core *core = cores; core < cores + core_count(os); core++) {
        if (!core->task)
            continue;
        uint64_t due_ns = start_of(core) + (core == os->scheduler.calling ? CALL_NS : 0);

        if (!chosen || due_ns < first_ns) {
            chosen = core;
            first_ns = due_ns;
        }
    }
    os->scheduler.calling = NULL;
    return chosen;
}

static void begin_turn(struct pmu_os *os, struct pmu_os_core *core)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;
    struct pmu_os_task *task = core->task;

    if (task != os->task &&
        !PMU_OS_APPLY(os, PMU_JOURNAL_SWITCH, NULL, 0, (uint64_t)task->tid, task->core))
        return;
    pmu_os_select(os, task);
    if (task->ready_ns > core->time_ns)
        PMU_OS_APPLY(os, PMU_JOURNAL_SLEEP, NULL, 0, task->ready_ns - core->time_ns);
    if (!core->slice && (task->call.has_blocked || task->birth.parent_tid))
        core->slice = brief_slice(scheduler);
    if (!core->slice)
        core->slice = new_slice(scheduler);
    scheduler->overtime = 0;
    scheduler->turn_start = pmu_process_steps(os->process);
    scheduler->turn_end =
        os->live_tasks == 1 && !os->orphans.end_ns
            ? UINT64_MAX
            : scheduler->turn_start + pmu_min(core->slice, is_alone(os) ? UINT64_MAX : TURN);
    pmu_os_date_files(os, start_of(core));
    pmu_os_fire_timers(os);
}

static void switch_tasks(struct pmu_os *os)
{
    struct pmu_os_core *core;

    if (os->task)
        finish_turn(os);
    else
        pmu_os_fire_timers(os);
    if (os->orphans.end_ns && pmu_os_orphans_are_overdue(os))
        pmu_os_end_orphans(os);
    while (!pmu_process_ended(os->process)) {
        if ((core = choose_core(os))) {
            begin_turn(os, core);
            return;
        }
        idle(os);
    }
}

static bool turn_is_over(struct pmu_os *os)
{
    struct pmu_os_scheduler *scheduler = &os->scheduler;
    uint64_t steps = pmu_process_steps(os->process);

    if (steps < scheduler->turn_end)
        return false;
    if (scheduler->overtime == MOST_OVERTIME || !os->abi->in_delay_slot ||
        !os->abi->in_delay_slot(&os->thread))
        return true;
    scheduler->overtime++;
    scheduler->turn_end = steps + 1;
    return false;
}

/* Does what must come before the running task's next instruction. False if it cannot go on. */
static bool resume(struct pmu_os *os)
{
    struct pmu_os_task *task = os->task;

    if (task->birth.parent_tid)
        pmu_os_start_task(os);
    if (task->call.has_blocked && !os->group->stopped)
        pmu_os_system_call(os);
    if (os->task && !task->call.has_blocked && !os->group->stopped)
        pmu_os_deliver(os);
    if (os->task && os->group->stopped && task->state == PMU_OS_RUNNING) {
        pmu_os_join(os, &os->group->continued);
        task->state = PMU_OS_WAITING;
    }
    return os->task && task->state == PMU_OS_RUNNING;
}

void pmu_os_schedule(struct pmu_os *os)
{
    while (!pmu_process_ended(os->process)) {
        if (os->task && os->task->state == PMU_OS_RUNNING && resume(os) && !turn_is_over(os))
            return;
        if (!pmu_process_ended(os->process))
            switch_tasks(os);
    }
}
