/*
 * Cores take turns, and the one that is furthest behind in time goes next. A turn is a number of
 * steps worked out from the guest's own state, so nothing of the host decides where it ends.
 */
#ifndef MACHINE_PC_SCHEDULER_H
#define MACHINE_PC_SCHEDULER_H

#include "machine/system.h"

#define PMU_NEVER UINT64_MAX

enum pmu_core_phase { PMU_CORE_AWAITS_SIPI, PMU_CORE_STARTING, PMU_CORE_ON };

/* Times are in ticks of the base frequency. */
struct pmu_scheduler {
    struct pmu_system *system;
    bool running;      /* within a turn */
    uint64_t horizon;  /* in a turn: the time of the earliest other core */
    uint64_t deadline; /* in a turn: that of the running core's timer */

    struct {
        unsigned current;
        uint64_t published; /* the latest time that the guest may have stored in memory */
        uint64_t lead;      /* steps that a core may run past the horizon */
        bool booting;       /* Linux has yet to reach user mode */
        struct pmu_turns {
            enum pmu_core_phase phase;
            uint8_t start_vector;
            bool halted;
            uint64_t woken_at;
            uint64_t step_ticks; /* what a step cost in its last turn, rounded up */
            uint64_t last_read;  /* the step at which it last read the TSC */
            uint64_t spins;      /* such reads in close succession */
        } cores[PMU_MAX_CORES];
    } state;
};

void pmu_scheduler_init(struct pmu_scheduler *scheduler, struct pmu_system *system);

/* The core whose turn it is, or was last. */
struct pmu_cpu *pmu_scheduler_cpu(const struct pmu_scheduler *scheduler);
/* The time of the core that is furthest ahead. */
uint64_t pmu_scheduler_time(const struct pmu_scheduler *scheduler);
/* The time until any core has work: 0 if one has now, PMU_NEVER if none ever will. */
uint64_t pmu_scheduler_idle_time(const struct pmu_scheduler *scheduler);

/* Gives the next core its turn. False if none will ever have work. */
bool pmu_scheduler_turn(struct pmu_scheduler *scheduler, struct pmu_exit *exit);
/* Ends the turn, if one is under way, after the current instruction. */
void pmu_scheduler_yield(struct pmu_scheduler *scheduler);

void pmu_scheduler_signal(struct pmu_scheduler *scheduler, unsigned core, enum pmu_cpu_line line,
                          unsigned value);
/* Call it when the running core reads the TSC. It skips time in a booting kernel's delay loops. */
void pmu_scheduler_hurry(struct pmu_scheduler *scheduler);
/* Call it whenever the running core reads a clock. Returns the time. */
uint64_t pmu_scheduler_read_clock(struct pmu_scheduler *scheduler);

#endif
