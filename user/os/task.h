/*
 * Tasks, as Linux has them. A *task* is a thread, and a *group* is a process. What clone() can
 * share lives in an object of its own, which counts its users. docs/tasks.md says how they are
 * scheduled.
 */
#ifndef USER_OS_TASK_H
#define USER_OS_TASK_H

#include <sys/resource.h>

#include "user/os/files.h"
#include "user/os/signals.h"
#include "user/os/time.h"
#include "user/process.h"

enum { PMU_OS_NAME_SIZE = 16 };

/* Strings that each end in a NUL, one after the other. */
struct pmu_os_strings {
    char *text;
    size_t size, count;
};

/* What only system calls need to know of an address space. */
struct pmu_os_mm {
    unsigned users;
    struct pmu_os_strings arguments, environment;
    uint64_t heap_start, brk;
    uint64_t stack_start, stack_end;
    uint64_t image_start, image_end; /* of a program in large pages, whose rights cannot change */
    struct pmu_tree *vm_flags;       /* see memory.h */
    unsigned future_vm_flags;        /* of mlockall() */
    unsigned barriers;               /* the commands of membarrier() that it has registered for */
    bool seeded_malloc;
};

/* What prctl() and the scheduler's calls can set. Each is 0 until the program sets it. */
struct pmu_os_settings {
    uint64_t undumpable, death_signal, slack_ns, no_new_privileges, no_huge_pages;
    uint64_t keeps_capabilities, priority;
    uint32_t personality;
    int nice, policy;
};

struct pmu_os_usage {
    uint64_t running_ns, page_faults, waits, preemptions;
    uint64_t peak; /* of its memory, in bytes */
};

enum pmu_os_state {
    PMU_OS_READY,
    PMU_OS_RUNNING, /* it has a core */
    PMU_OS_WAITING,
    PMU_OS_DEAD, /* a group's leader, which lasts until the group is reaped */
};

struct pmu_os_task {
    int tid;
    UT_hash_handle hh;
    struct pmu_task *machine; /* its name, registers and memory; null once it is dead */
    struct pmu_os_group *group;
    struct pmu_os_task *prev, *next; /* among the group's live tasks */

    struct pmu_os_mm *mm;
    struct pmu_os_table *table;
    struct pmu_os_fs *fs;
    struct pmu_os_task_signals signals;
    struct pmu_os_settings settings;
    struct pmu_os_usage usage;
    uint64_t clear_tid, robust_list;                /* addresses, or 0 */
    struct pmu_os_task *vfork_parent, *vfork_child; /* while one waits for the other */

    /* What a new task has yet to do when it first runs, unless `parent_tid` is 0. */
    struct pmu_os_birth {
        int parent_tid;
        uint64_t flags, stack, tls, tid_va;
    } birth;

    enum pmu_os_state state;
    struct pmu_os_task *prev_ready, *next_ready;
    bool was_woken;
    unsigned affinity; /* a bit for each core that it may use */
    unsigned core;     /* that it has, or had last */
    bool has_stepped;  /* since it got that core */
    uint64_t ready_ns; /* it runs no sooner */

    const char *call_name; /* of its latest system call */
    struct pmu_os_progress call;
    struct pmu_os_waiter *waiters;
    struct pmu_os_timer timeout;
};

struct pmu_os_group {
    int pid, pgid, sid;
    struct pmu_os_task *leader;
    struct pmu_os_task *tasks; /* the live ones; a zombie has none */
    unsigned task_count;
    char name[PMU_OS_NAME_SIZE]; /* the leader's, once that is dead */
    uint64_t start_ns;
    bool has_execed;

    struct pmu_os_group *parent;     /* null if that is outside the run */
    struct pmu_os_task *parent_task; /* the parent's thread that made it, or took it over */
    struct pmu_os_group *children, *prev, *next;
    struct pmu_os_queue child_changed;
    int exit_signal;
    bool is_reaper;
    bool has_news; /* for wait(), in `status` */
    int status;

    int fatal_signal; /* it is being killed by this, and has a SIGKILL pending for it */
    bool stopped;
    struct pmu_os_queue continued;

    struct pmu_os_handlers *handlers;
    struct pmu_os_pending pending;
    struct pmu_os_timer *timers;
    int timers_made, timer_count;
    uint64_t limits[RLIM_NLIMITS][2];
    struct pmu_os_usage usage, children_usage;
};

/* task.c */

/* These give null if there is none. The id 0 means the caller's own. */
struct pmu_os_task *pmu_os_find_task(struct pmu_os *os, int tid);
struct pmu_os_task *pmu_os_find_live_task(struct pmu_os *os, int tid);
struct pmu_os_group *pmu_os_find_group(struct pmu_os *os, int pid);
/* Every group in turn, zombies too. Start with null, which also ends them. */
struct pmu_os_group *pmu_os_next_group(struct pmu_os *os, const struct pmu_os_group *after);
const char *pmu_os_task_name(const struct pmu_os_task *task);
int pmu_os_parent_pid(const struct pmu_os_group *group);

/* Adds a task to a group, or as the leader of a new one if that is null. Null if out of memory. */
struct pmu_os_task *pmu_os_add_task(struct pmu_os *os, int tid, struct pmu_os_group *group);
/* Gives the running task its process's id, for an exec. The leader must be dead. */
void pmu_os_become_leader(struct pmu_os *os);
/* Lets go of all that a live task has, and frees it unless it is a leader. */
void pmu_os_remove_task(struct pmu_os *os, struct pmu_os_task *task);
void pmu_os_remove_group(struct pmu_os *os, struct pmu_os_group *group);
void pmu_os_remove_all(struct pmu_os *os);

/* Null if out of memory. */
struct pmu_os_mm *pmu_os_copy_mm(struct pmu_os *os, const struct pmu_os_mm *mm);
void pmu_os_release_mm(struct pmu_os_mm *mm);
/* Gives the running task its own copy of each thing that these flags of clone() would share. */
bool pmu_os_unshare(struct pmu_os *os, uint64_t flags);

/* clone.c */

/* Finishes, in the new task, the call that made it. */
void pmu_os_start_task(struct pmu_os *os);
/* Lets the parent that made this task with vfork() go on. */
void pmu_os_end_vfork(struct pmu_os *os, struct pmu_os_task *task);

/* exit.c */

/* Ends the running task's process. `status` is as wait() gives it; `cause` explains a signal. */
void pmu_os_exit_group(struct pmu_os *os, int status, const char *cause);
void pmu_os_end_other_threads(struct pmu_os *os);
/* Tells a group's parent that it has ended, stopped or been continued. */
void pmu_os_tell_parent(struct pmu_os *os, struct pmu_os_group *group, int status);
/* What siginfo_t says of a child with this status. */
struct pmu_siginfo pmu_os_child_signal(const struct pmu_os_group *child, int signal);
bool pmu_os_adopt_orphans(void *context);
bool pmu_os_orphans_are_overdue(const struct pmu_os *os);
/* Asks the orphans to end, or ends the run if they have been asked before. */
void pmu_os_end_orphans(struct pmu_os *os);

/* children.c */

void pmu_os_add_usage(struct pmu_os_usage *sum, const struct pmu_os_usage *usage);
/* Whether a process group is orphaned: no member has a parent that could continue it. */
bool pmu_os_is_orphaned(struct pmu_os *os, int pgid);
/* After a member or its parent has ended: hangs up on a stopped process group that this orphans. */
void pmu_os_check_job(struct pmu_os *os, const struct pmu_os_group *member,
                      const struct pmu_os_group *parent);

/* futex.c */

/* For a task of the running one's group that ends or execs: frees its locks, and wakes a joiner. */
void pmu_os_release_futexes(struct pmu_os *os, struct pmu_os_task *task);

/* scheduler.c */

struct pmu_os_scheduler {
    struct pmu_os_task *ready;
    unsigned woken; /* how many of those were woken, and not preempted */
    struct pmu_os_queue outside;
    struct pmu_os_core {
        struct pmu_os_task *task;
        uint64_t time_ns; /* at the end of its last turn */
        uint64_t slice;   /* the steps that its task has left */
        uint64_t used;    /* and has taken since it got the core, up to its last turn */
    } cores[PMU_MAX_CORES];
    struct pmu_os_core *calling;   /* the core whose turn a system call has ended */
    uint64_t turn_start, turn_end; /* as pmu_process_steps() counts */
    unsigned overtime;             /* steps by which the turn has been stretched */
    struct pmu_process_usage accounted;
    uint64_t random, preemptions;
    unsigned slice_bits; /* with a seed, log2 of the longest slice; else 0 */
};

/* Makes the first task the running one. */
void pmu_os_start_scheduler(struct pmu_os *os, struct pmu_os_task *first);
void pmu_os_make_ready(struct pmu_os *os, struct pmu_os_task *task);
/* Forgets a task that is ending. */
void pmu_os_unschedule(struct pmu_os *os, struct pmu_os_task *task);
/* Gives up the rest of the running task's slice. */
void pmu_os_yield(struct pmu_os *os);
/* After a system call: lets other cores go first, and a woken task if this one has run a while. */
void pmu_os_give_way(struct pmu_os *os);
/* Brings the usage of the running task and its group up to date. */
void pmu_os_account(struct pmu_os *os);
/* Delivers signals, and switches tasks if that is due, until one can run its next instruction. */
void pmu_os_schedule(struct pmu_os *os);
/* Points `os` at the parts of a task, or at none. */
void pmu_os_select(struct pmu_os *os, struct pmu_os_task *task);

#endif
