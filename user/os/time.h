/* Clocks and timers, all in the model's time. Sleeping takes none of the host's. */
#ifndef USER_OS_TIME_H
#define USER_OS_TIME_H

#include <time.h>

#include "user/abi/abi.h"
#include "user/os/wait.h"

struct pmu_os_group;
struct pmu_os_usage;

/* It has a `sleeper`, a `file` or a `group`, which says what its expiry does. */
struct pmu_os_timer {
    struct pmu_os_task *sleeper;
    struct pmu_os_file *file;
    struct pmu_os_group *group;
    struct pmu_os_timer *prev, *next; /* among the group's */
    int id, tid;                      /* a `tid` of 0 signals the whole group */
    struct pmu_siginfo sends;         /* signal 0 for none */

    clockid_t clock;
    bool armed;
    uint64_t expiry_ns; /* on a clock of CPU time, or else as pmu_os_now() counts */
    uint64_t interval_ns, overruns;
    size_t place; /* in the heap, from 1; 0 if it is not there */
    struct pmu_os_timer *next_aside;
    uint64_t order; /* of timers that expire together, the first to be started fires first */
};

struct pmu_os_clock {
    uint64_t seen_ns;  /* the latest time that any task has seen */
    uint64_t fired_ns; /* the expiry of the timer that fired last */
    uint64_t date_step_ns;
    uint64_t timer_step; /* the step at which to check the running group's timers again */
    struct pmu_os_timer **heap;
    size_t count, capacity;
    uint64_t started;
    unsigned timer_files;
};

/* time.c */

/* The time since the start. It never goes back, though one core may lag behind another. */
uint64_t pmu_os_now(struct pmu_os *os);
bool pmu_os_counts_cpu(clockid_t clock);
/* 0 for a clock that can time a sleep or a timer. */
int pmu_os_check_timer_clock(struct pmu_os *os, clockid_t clock);
/* A name for a clock of CPU time that means the same to every task. Other clocks keep theirs. */
clockid_t pmu_os_pin_clock(const struct pmu_os *os, clockid_t clock);
uint64_t pmu_os_read_clock(struct pmu_os *os, clockid_t clock);
uint64_t pmu_os_time_until(struct pmu_os *os, clockid_t clock, uint64_t deadline_ns);
/* Moves the date forward to a time of the host's, unless it is there already. */
void pmu_os_catch_up(struct pmu_os *os, struct timespec time);
/* These read and write a timespec, or with a `unit_ns` of 1000 a timeval. */
int pmu_os_get_time(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t *nanoseconds);
int pmu_os_put_time(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t nanoseconds);
/* A null pointer means PMU_OS_FOREVER. */
int pmu_os_get_timeout(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t *nanoseconds);
/* The nanoseconds in a timeout that is an int of milliseconds, as for poll(). */
uint64_t pmu_os_timeout_ms(uint64_t argument);
/* Writes a struct rusage. */
int pmu_os_put_usage(struct pmu_os *os, uint64_t va, const struct pmu_os_usage *usage);

/* timers.c */

void pmu_os_start_timer(struct pmu_os *os, struct pmu_os_timer *timer, uint64_t expiry_ns);
void pmu_os_stop_timer(struct pmu_os *os, struct pmu_os_timer *timer);
/* Fires those that are due, and sets `timer_step`. */
void pmu_os_fire_timers(struct pmu_os *os);
/* While no task can run: fires timers in order, up to a time, until one makes a task ready. */
void pmu_os_skip_to_timer(struct pmu_os *os, uint64_t limit_ns);

/* timer_calls.c */

/* Deletes a group's timers, but for those of setitimer() if it is an `exec`. */
void pmu_os_delete_timers(struct pmu_os *os, struct pmu_os_group *group, bool exec);

#endif
