/*
 * The inside of a process: a machine, the tasks that run on it, their address spaces, and the
 * journal of changes to them. It has no kernel of its own. A *backend* plays that part: either the
 * stand-in for Linux in user/os, or the replay of a recording. One task runs at a time, and the
 * backend says which.
 */
#ifndef USER_PROCESS_H
#define USER_PROCESS_H

#include <stdatomic.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "machine/machine.h"
#include "user/abi/abi.h"
#include "user/debug.h"
#include "user/journal.h"
#include "user/memory/space.h"

/* 36 years. The model's time stops short of it, so its ticks fit 64 bits. */
#define PMU_PROCESS_END_OF_TIME (UINT64_C(1) << 60)

enum { PMU_PROCESS_MAX_LISTENERS = 8, PMU_PROCESS_MAX_SLICE = 1000000 };

/* Each call changes the process through pmu_process_apply(), or ends it by pmu_process_fail(). */
struct pmu_process_backend {
    void *context;
    void (*start)(void *context);
    /* The count of steps by which the CPU must stop, so that `handle_exit` is called. */
    uint64_t (*deadline)(void *context);
    /* Called whenever the CPU stops. For a page fault, `touch` says why it was not handled. */
    void (*handle_exit)(void *context, const struct pmu_exit *exit, enum pmu_touch touch);
    /* Optional: may replace the value that an instruction read from a counter or a clock. */
    void (*reading)(void *context, uint64_t *value);
    /* As in struct pmu_space_owner. All but the first are optional. */
    bool (*read_page)(void *context, const struct pmu_region *region, uint64_t va, void *page,
                      const void *cached, bool peek);
    void *(*share_page)(void *context, uint64_t file, uint64_t offset);
    void (*release_file)(void *context, uint64_t file);
    /* Optional: goes on after the first process's end. False if no other is left. */
    bool (*adopt_orphans)(void *context);
    enum pmu_status (*hand_back)(void *context, struct pmu_error *error); /* optional */
    int (*open_proc)(void *context, const char *path); /* only if the process is live */
    void (*free)(void *context);
};

/* A recorder. It gets each entry, and a call of `checkpoint` at each multiple of `period` steps. */
struct pmu_journal {
    void *context;
    void (*write)(void *context, const struct pmu_journal_entry *entry);
    void (*checkpoint)(void *context);
    uint64_t period;
};

/* All that a process is built from, and that a recording must therefore hold. */
struct pmu_process_parameters {
    const struct pmu_abi *abi;
    struct pmu_config model;
    uint64_t base_page; /* 0: the usual one */
    uint64_t memory_limit;
};

/* An address space, and the program in it. */
struct pmu_mm {
    struct pmu_space space;
    unsigned users;
    uint64_t serial; /* which no other has had */
    struct pmu_symbols *symbols;

    /* Set by user/os. */
    char *program;
    uint8_t auxv[512];
    size_t auxv_size;
};

struct pmu_task {
    struct pmu_task_info info;
    UT_hash_handle hh;
    struct pmu_mm *mm;
    unsigned core;  /* that it is on, or was last */
    bool has_run;   /* on any core */
    uint64_t steps; /* up to the last switch away from it */
    /* While it is on no core. */
    uint64_t counters[PMU_MAX_COUNTERS];
    uint8_t registers[];
};

struct pmu_process {
    struct pmu_machine machine;
    struct pmu_process_parameters
        parameters; /* with the profile, geometry and base page filled in */
    struct pmu_geometry geometry;
    uint64_t huge_page; /* the usual size, for this base page */
    struct pmu_pool pool;

    struct pmu_task *tasks; /* by id, and in the order in which they were made */
    size_t tasks_made;
    uint64_t mms_made;
    struct pmu_process_core {
        struct pmu_task *task; /* or null */
        uint64_t mm_serial;    /* of the address space that its TLBs hold */
    } cores[PMU_MAX_CORES];

    /* The running task, or null, and its core. */
    struct pmu_task *task;
    unsigned core;
    struct pmu_cpu *cpu;
    uint64_t other_steps; /* taken by the other cores */
    uint64_t switch_step; /* pmu_process_steps() at the last switch */

    void *spare_registers;

    bool live;         /* it is no replay */
    int labelled_file; /* if live, pmu_mapping.descriptor for the next PMU_JOURNAL_LABEL */
    struct pmu_process_backend backend;
    struct pmu_journal journal;
    uint64_t checkpoint_step;
    struct pmu_process_listener listeners[PMU_PROCESS_MAX_LISTENERS];
    uint64_t tick_due_ns[PMU_PROCESS_MAX_LISTENERS];
    unsigned listener_count;
    uint64_t tick_step;

    bool started;
    struct pmu_process_stop stop;
    enum pmu_status failure; /* the first one, which ends the run */
    struct pmu_error error;
    uint64_t slept_ticks, sleeps, page_faults, system_calls;
    unsigned varying;              /* enum pmu_process_varying */
    _Atomic uint64_t sent_signals; /* bit n - 1 for signal n */
};

/* The caller then sets `backend`. */
enum pmu_status pmu_process_build(const struct pmu_process_parameters *parameters,
                                  struct pmu_process **process, struct pmu_error *error);

/*
 * Makes a change and journals it. False if the process has failed, as it does on an entry that
 * makes no sense, or if a write ran past the end of a mapped file.
 */
bool pmu_process_apply(struct pmu_process *process, const struct pmu_journal_entry *entry);

/* The steps that all cores have taken. It does not wait for the model. */
static inline uint64_t pmu_process_steps(const struct pmu_process *process)
{
    return process->other_steps + pmu_cpu_steps(process->cpu);
}

/* That of the running task. */
static inline struct pmu_space *pmu_process_space(const struct pmu_process *process)
{
    return &process->task->mm->space;
}

/* tasks.c. The calls that return a bool give false when memory has run out. */

/* Null if there is none. */
struct pmu_task *pmu_process_find_task(const struct pmu_process *process, uint64_t tid);
bool pmu_process_add_first_task(struct pmu_process *process);
void pmu_process_free_tasks(struct pmu_process *process);
/* These carry out the journal entries of the same names, which have been found valid. */
bool pmu_process_exec(struct pmu_process *process);
bool pmu_process_clone(struct pmu_process *process, const struct pmu_journal_entry *entry);
void pmu_process_end_task(struct pmu_process *process, struct pmu_task *task);
void pmu_process_leave(struct pmu_process *process, enum pmu_leaving how);
void pmu_process_switch(struct pmu_process *process, struct pmu_task *task, unsigned core);
/* Points the CPU at the running task's page tables. That flushes its TLBs, if they had others. */
void pmu_process_load_mm(struct pmu_process *process);

/* markers.c: the call of the same name in struct pmu_board, whose context is a process. */
void pmu_process_client_request(void *context, uint64_t va);

/* These only pass on to the recorder: a moment other than a reading, a fault, or any entry. */
void pmu_process_journal_moment(struct pmu_process *process, enum pmu_journal_kind kind);
void pmu_process_journal_fault(struct pmu_process *process, const struct pmu_exit *exit,
                               enum pmu_touch touch);
void pmu_process_journal(struct pmu_process *process, const struct pmu_journal_entry *entry);

/* A hash of the program counter and the general registers. */
uint64_t pmu_process_digest(struct pmu_process *process);

void pmu_process_fail_memory(struct pmu_process *process);
bool pmu_process_ended(const struct pmu_process *process);

/* The address of a task's next instruction, and its symbol. */
struct pmu_process_place {
    char text[320];
};
struct pmu_process_place pmu_process_place_of(struct pmu_process *process, struct pmu_task *task);
/* The same for the running task. */
struct pmu_process_place pmu_process_place(struct pmu_process *process);

/* The time on the running core, which may be behind that of another. */
uint64_t pmu_process_core_ns(struct pmu_process *process);
/* Lets time pass on that core, and calls the ticks that fall in it. */
void pmu_process_sleep(struct pmu_process *process, uint64_t nanoseconds);
/* The count of steps at which to check the clock again, for something `nanoseconds` away. */
uint64_t pmu_process_deadline_in(struct pmu_process *process, uint64_t nanoseconds);

/* Calls `member` of every listener that has it. */
#define PMU_PROCESS_NOTIFY(process, member, ...)                      \
    for (unsigned each = 0; each < (process)->listener_count; each++) \
        if ((process)->listeners[each].member)                        \
    (process)->listeners[each].member((process)->listeners[each].context, __VA_ARGS__)

#endif
