/*
 * The inside of a process: a machine with one core, an address space, and the journal of changes to
 * them. It has no kernel of its own. A *backend* plays that part: either the stand-in for Linux in
 * user/os, or the replay of a recording.
 */
#ifndef USER_PROCESS_H
#define USER_PROCESS_H

#include <stdatomic.h>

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
                      bool peek);
    void *(*share_page)(void *context, uint64_t file, uint64_t offset);
    void (*release_file)(void *context, uint64_t file);
    enum pmu_status (*hand_back)(void *context, struct pmu_error *error); /* optional */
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

struct pmu_process {
    struct pmu_machine machine;
    struct pmu_process_parameters
        parameters; /* with the profile, geometry and base page filled in */
    struct pmu_geometry geometry;
    struct pmu_cpu *cpu;
    struct pmu_space space;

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

    /* Kept by user/os for debuggers. */
    char *program;
    uint8_t auxv[512];
    size_t auxv_size;
};

/* The caller then sets `backend`. */
enum pmu_status pmu_process_build(const struct pmu_process_parameters *parameters,
                                  struct pmu_process **process, struct pmu_error *error);

/*
 * Makes a change and journals it. False if the process has failed, as it does on an entry that
 * makes no sense, or if a write ran past the end of a mapped file.
 */
bool pmu_process_apply(struct pmu_process *process, const struct pmu_journal_entry *entry);

/* These only pass on to the recorder: a moment other than a reading, a fault, or any entry. */
void pmu_process_journal_moment(struct pmu_process *process, enum pmu_journal_kind kind);
void pmu_process_journal_fault(struct pmu_process *process, const struct pmu_exit *exit,
                               enum pmu_touch touch);
void pmu_process_journal(struct pmu_process *process, const struct pmu_journal_entry *entry);

/* A hash of the program counter and the general registers. */
uint64_t pmu_process_digest(struct pmu_process *process);

/* Ends the run. The first failure is the one that is kept. */
__attribute__((format(printf, 3, 4))) void
pmu_process_fail(struct pmu_process *process, enum pmu_status status, const char *format, ...);
void pmu_process_fail_memory(struct pmu_process *process);
bool pmu_process_ended(const struct pmu_process *process);

/* The address of the next instruction, and its symbol. */
struct pmu_process_place {
    char text[320];
};
struct pmu_process_place pmu_process_place(struct pmu_process *process);

/* Lets time pass, and calls the ticks that fall in it. */
void pmu_process_sleep(struct pmu_process *process, uint64_t nanoseconds);
/* The count of steps at which to check the clock again, for something `nanoseconds` away. */
uint64_t pmu_process_deadline_in(struct pmu_process *process, uint64_t nanoseconds);

/* Calls `member` of every listener that has it. */
#define PMU_PROCESS_NOTIFY(process, member, ...)                      \
    for (unsigned each = 0; each < (process)->listener_count; each++) \
        if ((process)->listeners[each].member)                        \
    (process)->listeners[each].member((process)->listeners[each].context, __VA_ARGS__)

#endif
