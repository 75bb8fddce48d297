/*
 * Runs a machine's cores one at a time, on one thread. Each runs for a turn, and the core that is
 * furthest behind in time goes next. The length of a turn is worked out from the guest's own state,
 * so the host has no say in how the cores interleave.
 */
#ifndef MACHINE_SCHEDULER_H
#define MACHINE_SCHEDULER_H

#include "cpu/cpu.h"
#include "model/package.h"

enum pmu_core_phase { PMU_CORE_OFF, PMU_CORE_STARTING, PMU_CORE_ON };

/* Times are in ticks of the base frequency. */
struct pmu_scheduler {
    struct pmu_machine *machine;
    bool running;      /* within a turn */
    uint64_t horizon;  /* in a turn: the time at which the next other core is ready */
    uint64_t deadline; /* in a turn: when the running core's timer fires */

    struct {
        unsigned current;
        uint64_t published; /* the latest time that the guest may have stored in memory */
        uint64_t lead;      /* steps that a core may run past the horizon */
        bool booting;       /* Linux has yet to reach user mode */
        struct pmu_turns {
            enum pmu_core_phase phase;
            bool halted;
            uint64_t entry; /* where it is to start */
            uint64_t woken_at;
            uint64_t step_ticks; /* what a step cost in its last turn, rounded up */
            uint64_t last_read;  /* the step at which it last read its cycle counter */
            uint64_t spins;      /* such reads in close succession */
        } cores[PMU_MAX_CORES];
    } state;
};

void pmu_scheduler_init(struct pmu_scheduler *scheduler, struct pmu_machine *machine);

/* The core whose turn it is, or was last. */
struct pmu_cpu *pmu_scheduler_cpu(const struct pmu_scheduler *scheduler);
/* The time of the core that is furthest ahead. */
uint64_t pmu_scheduler_time(const struct pmu_scheduler *scheduler);
/* The time until any core has work: 0 if one has now, UINT64_MAX if none ever will. */
uint64_t pmu_scheduler_idle_time(const struct pmu_scheduler *scheduler);

/* Gives the next core its turn. False if none will ever have work. */
bool pmu_scheduler_turn(struct pmu_scheduler *scheduler, struct pmu_exit *exit);
/* Between turns: halts the core that ran last, until it has an interrupt. */
void pmu_scheduler_halt(struct pmu_scheduler *scheduler);
/* Ends the turn, if one is under way, after the current instruction. */
void pmu_scheduler_yield(struct pmu_scheduler *scheduler);

/* The board passes on what the interrupt controller does to a core. Only core 0 starts on. */
void pmu_scheduler_stop(struct pmu_scheduler *scheduler, unsigned core);
void pmu_scheduler_start(struct pmu_scheduler *scheduler, unsigned core, uint64_t entry);
void pmu_scheduler_interrupt(struct pmu_scheduler *scheduler, unsigned core);
void pmu_scheduler_timer_changed(struct pmu_scheduler *scheduler, unsigned core);

/* For each read of the cycle counter: skips time in a booting kernel's delay loops. */
void pmu_scheduler_skip_delay(struct pmu_scheduler *scheduler);
/* Call it whenever the running core reads a clock. Returns the time. */
uint64_t pmu_scheduler_read_clock(struct pmu_scheduler *scheduler);

#endif
