#include "machine/scheduler.h"

#include "base/bits.h"
#include "machine/machine.h"

enum {
    /*
     * In steps. A timer is late by at most the shortest turn; the longest bounds the host's wait.
     */
    SHORTEST_TURN = 200,
    LONGEST_TURN = 250000,
    /*
     * A core's lead is short after an interrupt between cores, which may be waiting for each other.
     */
    SHORTEST_LEAD = 500,
    LONGEST_LEAD = 32000,

    /* In ticks: about two microseconds. */
    CLOCK_SLACK = 6000,
    SPIN_SKIP = 6000,

    /* A delay loop is this many reads of the clock in a row, each within so many steps of the last.
     */
    SPIN_READS = 16,
    SPIN_STEPS = 64,
};

void pmu_scheduler_init(struct pmu_scheduler *scheduler, struct pmu_machine *machine)
{
    *scheduler = (struct pmu_scheduler){.machine = machine, .state.lead = SHORTEST_LEAD};
    scheduler->state.cores[0].phase = PMU_CORE_ON;
}

static struct pmu_cpu *cpu_of(const struct pmu_scheduler *scheduler, unsigned core)
{
    return scheduler->machine->cpus[core];
}

static uint64_t time_of(const struct pmu_scheduler *scheduler, unsigned core)
{
    return pmu_core_time(pmu_cpu_core(cpu_of(scheduler, core)));
}

struct pmu_cpu *pmu_scheduler_cpu(const struct pmu_scheduler *scheduler)
{
    return cpu_of(scheduler, scheduler->state.current);
}

uint64_t pmu_scheduler_time(const struct pmu_scheduler *scheduler)
{
    uint64_t latest = 0;

    for (unsigned i = 0; i < scheduler->machine->cores; i++)
        latest = pmu_max(latest, time_of(scheduler, i));
    return latest;
}

/* When the core will next execute an instruction. */
static uint64_t ready_at(const struct pmu_scheduler *scheduler, unsigned core)
{
    const struct pmu_turns *turns = &scheduler->state.cores[core];

    if (turns->phase == PMU_CORE_OFF)
        return UINT64_MAX;

    uint64_t ready = pmu_max(time_of(scheduler, core), turns->woken_at);

    if (turns->phase == PMU_CORE_ON && pmu_cpu_idle(cpu_of(scheduler, core)))
        ready = pmu_max(ready, pmu_machine_deadline(scheduler->machine, core));
    return ready;
}

struct choice {
    unsigned core;
    uint64_t ready, horizon;
};

static struct choice choose(const struct pmu_scheduler *scheduler)
{
    struct choice choice = {0, UINT64_MAX, UINT64_MAX};

    for (unsigned i = 0; i < scheduler->machine->cores; i++) {
        uint64_t ready = ready_at(scheduler, i);

        if (ready < choice.ready)
            choice = (struct choice){i, ready, choice.ready};
        else
            choice.horizon = pmu_min(choice.horizon, ready);
    }
    return choice;
}

static uint64_t until(uint64_t then, uint64_t now)
{
    return then > now ? then - now : 0;
}

uint64_t pmu_scheduler_idle_time(const struct pmu_scheduler *scheduler)
{
    uint64_t ready = choose(scheduler).ready;

    return ready == UINT64_MAX ? UINT64_MAX : until(ready, pmu_scheduler_time(scheduler));
}

/*
 * How long a step will take is not known beforehand. So a turn covers half the way to the timer at
 * the last turn's pace, and the turns shrink as the timer nears.
 */
static uint64_t turn_steps(const struct pmu_scheduler *scheduler, uint64_t now)
{
    uint64_t pace = pmu_max(scheduler->state.cores[scheduler->state.current].step_ticks, 1);
    uint64_t to_timer = until(scheduler->deadline, now) / (2 * pace);
    uint64_t to_horizon = pmu_min(until(scheduler->horizon, now) / pace, LONGEST_TURN);
    uint64_t steps = pmu_min(to_timer, to_horizon + scheduler->state.lead);

    return pmu_min(pmu_max(steps, SHORTEST_TURN), LONGEST_TURN);
}

/* Brings the chosen core up to the time at which its turn starts, and returns that. */
static uint64_t begin_turn(struct pmu_scheduler *scheduler, struct choice choice)
{
    struct pmu_turns *turns = &scheduler->state.cores[choice.core];
    struct pmu_cpu *cpu = cpu_of(scheduler, choice.core);
    uint64_t start = pmu_max(choice.ready, scheduler->state.published);
    uint64_t wait = until(start, time_of(scheduler, choice.core));

    /* It may have stopped just after reading the clock, and will now store what it read. */
    scheduler->state.published = start;
    scheduler->state.current = choice.core;
    if (wait)
        pmu_core_idle(pmu_cpu_core(cpu), wait);
    if (turns->phase == PMU_CORE_STARTING && scheduler->machine->controller_ops->start)
        scheduler->machine->controller_ops->start(cpu, turns->entry);
    turns->phase = PMU_CORE_ON;
    pmu_machine_tick(scheduler->machine, choice.core);
    scheduler->horizon = choice.horizon;
    scheduler->deadline = pmu_machine_deadline(scheduler->machine, choice.core);
    return start;
}

/* After a turn that has left the core halted. */
static void rest(struct pmu_scheduler *scheduler)
{
    struct pmu_core *core = pmu_cpu_core(pmu_scheduler_cpu(scheduler));

    scheduler->state.cores[scheduler->state.current].halted = true;
    pmu_core_idle(core, 0);
    pmu_pipeline_leave(pmu_core_pipeline(core));
}

void pmu_scheduler_halt(struct pmu_scheduler *scheduler)
{
    pmu_cpu_halt(pmu_scheduler_cpu(scheduler));
    rest(scheduler);
}

bool pmu_scheduler_turn(struct pmu_scheduler *scheduler, struct pmu_exit *exit)
{
    struct choice choice = choose(scheduler);

    if (choice.ready == UINT64_MAX)
        return false;

    uint64_t start = begin_turn(scheduler, choice);
    struct pmu_turns *turns = &scheduler->state.cores[choice.core];
    struct pmu_cpu *cpu = pmu_scheduler_cpu(scheduler);
    uint64_t steps = turn_steps(scheduler, start), first_step = pmu_cpu_steps(cpu);

    scheduler->state.lead = pmu_min(scheduler->state.lead * 5 / 4, LONGEST_LEAD);
    scheduler->running = true;
    pmu_cpu_run(cpu, steps, exit);
    scheduler->running = false;

    struct pmu_core *core = pmu_cpu_core(cpu);
    uint64_t taken = pmu_cpu_steps(cpu) - first_step;

    if (taken >= SHORTEST_TURN)
        turns->step_ticks = (pmu_core_time(core) - start + taken - 1) / taken;
    turns->halted = false;
    if (exit->reason == PMU_EXIT_HALTED)
        rest(scheduler);
    if (scheduler->state.booting && pmu_cpu_user(cpu))
        scheduler->state.booting = false;
    return true;
}

void pmu_scheduler_yield(struct pmu_scheduler *scheduler)
{
    if (scheduler->running)
        pmu_cpu_stop(pmu_scheduler_cpu(scheduler));
}

/* An interrupt cannot arrive before it was sent. */
static void wake(struct pmu_scheduler *scheduler, unsigned core)
{
    struct pmu_turns *turns = &scheduler->state.cores[core];
    uint64_t now = scheduler->running ? time_of(scheduler, scheduler->state.current)
                                      : pmu_scheduler_time(scheduler);

    if (turns->phase != PMU_CORE_ON || turns->halted)
        turns->woken_at = now;
    turns->halted = false;
    scheduler->state.lead = SHORTEST_LEAD;
    pmu_scheduler_yield(scheduler);
}

void pmu_scheduler_stop(struct pmu_scheduler *scheduler, unsigned core)
{
    scheduler->state.cores[core].phase = PMU_CORE_OFF;
    pmu_scheduler_yield(scheduler);
}

void pmu_scheduler_start(struct pmu_scheduler *scheduler, unsigned core, uint64_t entry)
{
    struct pmu_turns *turns = &scheduler->state.cores[core];

    if (turns->phase == PMU_CORE_OFF) {
        turns->phase = PMU_CORE_STARTING;
        turns->entry = entry;
        wake(scheduler, core);
    }
}

void pmu_scheduler_interrupt(struct pmu_scheduler *scheduler, unsigned core)
{
    if (core != scheduler->state.current)
        wake(scheduler, core);
}

void pmu_scheduler_timer_changed(struct pmu_scheduler *scheduler, unsigned core)
{
    if (pmu_machine_deadline(scheduler->machine, core) < scheduler->deadline)
        pmu_scheduler_yield(scheduler);
}

void pmu_scheduler_skip_delay(struct pmu_scheduler *scheduler)
{
    if (!scheduler->state.booting)
        return;

    struct pmu_turns *turns = &scheduler->state.cores[scheduler->state.current];
    struct pmu_cpu *cpu = pmu_scheduler_cpu(scheduler);
    uint64_t step = pmu_cpu_steps(cpu);

    turns->spins = step - turns->last_read <= SPIN_STEPS ? turns->spins + 1 : 0;
    turns->last_read = step;
    if (pmu_cpu_user(cpu))
        scheduler->state.booting = false;
    else if (turns->spins >= SPIN_READS)
        pmu_core_idle(pmu_cpu_core(cpu), SPIN_SKIP);
}

/*
 * No core may see a time earlier than one that another has stored. A core that reads a clock well
 * ahead of the others therefore stops before it can store what it read, and goes on when they
 * have caught up. One that is only a little ahead carries on, and they are moved forward instead.
 */
uint64_t pmu_scheduler_read_clock(struct pmu_scheduler *scheduler)
{
    uint64_t now = time_of(scheduler, scheduler->state.current);

    if (until(now, scheduler->horizon) > CLOCK_SLACK || now >= scheduler->deadline)
        pmu_scheduler_yield(scheduler);
    else
        scheduler->state.published = now;
    return now;
}
