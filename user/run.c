/* The run loop of a process, and its clock. */
#include <signal.h>

#include "base/bits.h"
#include "user/process.h"

/*
 * Reading the clock waits for the model to catch up, so it is done seldom. A time ahead is
 * approached in ever shorter strides, each of which falls short of it unless its steps are slower
 * on average than a load from memory.
 */
enum { SLOW_STEP_NS = 64, SHORTEST_STRIDE = 1000 };

static uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator, bool round_up)
{
    return ((unsigned __int128)value * numerator + (round_up ? denominator - 1 : 0)) / denominator;
}

static uint64_t to_ns(const struct pmu_process *process, uint64_t ticks)
{
    return scale(ticks, PMU_NS_PER_SECOND, pmu_profile_base_hz(process->parameters.model.profile),
                 false);
}

uint64_t pmu_process_core_ns(struct pmu_process *process)
{
    return to_ns(process, pmu_core_time(pmu_process_core(process)));
}

struct pmu_process_usage pmu_process_usage(struct pmu_process *process)
{
    struct pmu_package *package = pmu_process_package(process);
    uint64_t ticks = 0;

    for (unsigned i = 0; i < process->machine.cores; i++)
        ticks += pmu_core_time(pmu_package_core(package, i));
    return (struct pmu_process_usage){
        .elapsed_ns = to_ns(process, pmu_package_total(package, PMU_SIG_TIME)),
        .running_ns = to_ns(process, ticks - process->slept_ticks),
        .page_faults = process->page_faults,
        .sleeps = process->sleeps,
        .system_calls = process->system_calls,
    };
}

uint64_t pmu_process_deadline_in(struct pmu_process *process, uint64_t nanoseconds)
{
    return pmu_process_steps(process) + pmu_max(nanoseconds / SLOW_STEP_NS, SHORTEST_STRIDE);
}

/* Calls the ticks that are due, and returns the time to the next, or UINT64_MAX. */
static uint64_t tick(struct pmu_process *process)
{
    if (process->tick_step == UINT64_MAX)
        return UINT64_MAX;

    uint64_t now = pmu_process_usage(process).elapsed_ns, next = UINT64_MAX;
    for (unsigned i = 0; i < process->listener_count; i++) {
        const struct pmu_process_listener *listener = &process->listeners[i];

        if (process->tick_due_ns[i] <= now) {
            listener->tick(listener->context, now);
            process->tick_due_ns[i] = (now / listener->tick_ns + 1) * listener->tick_ns;
        }
        next = pmu_min(next, process->tick_due_ns[i] - now);
    }
    process->tick_step = pmu_process_deadline_in(process, next);
    return next;
}

void pmu_process_sleep(struct pmu_process *process, uint64_t nanoseconds)
{
    uint64_t hz = pmu_profile_base_hz(process->parameters.model.profile);

    for (uint64_t left = scale(nanoseconds, hz, PMU_NS_PER_SECOND, true); left;) {
        uint64_t next = pmu_min(tick(process), PMU_PROCESS_END_OF_TIME);
        uint64_t ticks = pmu_min(left, scale(next, hz, PMU_NS_PER_SECOND, true));

        pmu_core_idle(pmu_process_core(process), ticks);
        process->slept_ticks += ticks;
        left -= ticks;
    }
    tick(process);
}

/* Runs to the next thing that is due, or to `end`, and deals with whatever stopped the CPU. */
static enum pmu_exit_reason advance(struct pmu_process *process, uint64_t end)
{
    const struct pmu_process_backend *backend = &process->backend;
    uint64_t now = pmu_process_steps(process);
    uint64_t due = pmu_min(pmu_min(end, backend->deadline(backend->context)),
                           pmu_min(process->tick_step, process->checkpoint_step));
    struct pmu_exit exit = {.reason = PMU_EXIT_LIMIT};
    enum pmu_touch touch = PMU_TOUCH_DONE;

    if (due > now) {
        pmu_process_load_mm(process);
        pmu_cpu_run(process->cpu, pmu_min(due - now, PMU_PROCESS_MAX_SLICE), &exit);
    }
    if (exit.reason == PMU_EXIT_EXCEPTION && exit.fault == PMU_FAULT_PAGE) {
        touch = pmu_space_touch(pmu_process_space(process), exit.address, exit.access);
        if (!touch)
            return exit.reason;
    }
    if (touch == PMU_TOUCH_NO_MEMORY)
        pmu_process_fail_memory(process);
    if (exit.reason == PMU_EXIT_SYSCALL)
        process->system_calls++;

    struct pmu_error error;
    enum pmu_status status = pmu_cpu_check_host(process->cpu, &exit, &error);
    if (status)
        pmu_process_fail(process, status, "%s", error.message);
    if (exit.reason == PMU_EXIT_HALTED || exit.reason == PMU_EXIT_SHUTDOWN)
        pmu_process_fail(process, PMU_ERR_ENGINE, "the CPU stopped at %s",
                         pmu_process_place(process).text);
    if (!process->failure)
        backend->handle_exit(backend->context, &exit, touch);
    return exit.reason;
}

static void run_steps(struct pmu_process *process, uint64_t steps)
{
    uint64_t now = pmu_process_steps(process);
    uint64_t end = now + pmu_min(steps, UINT64_MAX - now);

    while (now < end && !pmu_process_ended(process)) {
        enum pmu_exit_reason reason = advance(process, end);

        now = pmu_process_steps(process);
        if (pmu_process_ended(process))
            break;
        if (now >= process->checkpoint_step) {
            process->journal.checkpoint(process->journal.context);
            process->checkpoint_step += process->journal.period;
        }
        if (now >= process->tick_step)
            tick(process);
        if (reason == PMU_EXIT_STOPPED)
            break;
    }
}

static enum pmu_status report(const struct pmu_process *process, struct pmu_error *error)
{
    if (process->failure && error)
        *error = process->error;
    return process->failure;
}

static void journal_shared_bytes(void *context, uint64_t va, const void *bytes, size_t size,
                                 bool timed)
{
    struct pmu_process *process = context;

    if (!timed && process->journal.write)
        pmu_process_fail(process, PMU_ERR_UNSUPPORTED,
                         "cannot record the instruction near %s, which read a shared mapping that "
                         "had been changed from outside; run it without --save",
                         pmu_process_place(process).text);
    pmu_process_journal(
        process, PMU_ENTRY(PMU_JOURNAL_SHARED_BYTES, bytes, size, pmu_process_steps(process), va));
}

enum pmu_status pmu_process_start(struct pmu_process *process, struct pmu_error *error)
{
    if (!process->started) {
        process->started = true;
        process->checkpoint_step = process->journal.period ? process->journal.period : UINT64_MAX;
        if (process->journal.write)
            pmu_ram_observe(process->machine.ram,
                            &(struct pmu_ram_observer){process, journal_shared_bytes});
        process->backend.start(process->backend.context);
    }
    return report(process, error);
}

enum pmu_status pmu_process_run(struct pmu_process *process, uint64_t steps,
                                struct pmu_process_stop *stop, struct pmu_error *error)
{
    sigset_t ours, bus_errors, before;

    /* A write made for the program must fail with an error, and not kill pmuemu by a signal. */
    sigemptyset(&ours);
    sigaddset(&ours, SIGPIPE);
    sigaddset(&ours, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &ours, &before);
    sigemptyset(&bus_errors);
    sigaddset(&bus_errors, SIGBUS);
    if (sigismember(&before, SIGBUS))
        pthread_sigmask(SIG_UNBLOCK, &bus_errors, NULL);
    if (!pmu_process_start(process, error))
        run_steps(process, steps);
    while (sigtimedwait(&ours, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    *stop = process->stop;
    return report(process, error);
}

enum pmu_status pmu_process_run_orphans(struct pmu_process *process, struct pmu_error *error)
{
    const struct pmu_process_backend *backend = &process->backend;
    const struct pmu_process_stop stop = process->stop;

    if (process->failure || stop.state < PMU_PROCESS_EXITED || !backend->adopt_orphans)
        return PMU_OK;
    /* To the recorder, and to listeners but for notices, the run is over. */
    const struct pmu_journal journal = process->journal;
    process->journal.write = NULL;
    process->checkpoint_step = process->tick_step = UINT64_MAX;
    for (unsigned i = 0; i < process->listener_count; i++)
        process->listeners[i] = (struct pmu_process_listener){
            .context = process->listeners[i].context, .notice = process->listeners[i].notice};
    process->stop.state = PMU_PROCESS_PAUSED;
    if (backend->adopt_orphans(backend->context))
        while (!pmu_process_ended(process))
            pmu_process_run(process, UINT64_MAX, &(struct pmu_process_stop){0}, NULL);
    process->stop = stop;
    process->journal = journal;
    return report(process, error);
}
