/*
 * The inside of a profiler. locations.c turns addresses into functions and lines, stack.c keeps
 * each task's calls, readers.c charges them with what the model counts, and profiler.c drives
 * these.
 *
 * Every array of costs is indexed by place in pmu_counts.events, where the clock comes first.
 */
#ifndef REPORTS_PROFILE_PROFILER_H
#define REPORTS_PROFILE_PROFILER_H

#include <stdatomic.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include <pmuemu/profiler.h>

#include "model/observer.h"
#include "reports/profile/object.h"

struct pmu_module {
    struct pmu_module *next;
    struct pmu_object *object;
    uint64_t version[3]; /* tells it from another file of the same path */
    bool has_changed;    /* the file is not the one that was recorded, so it was not read */
    unsigned id;         /* for callgrind.c */
    char path[];
};

/* An executable mapping. They form lists, newest first, whose tails forked processes share. */
struct pmu_code_range {
    const struct pmu_code_range *older;
    struct pmu_code_range *next; /* of all */
    uint64_t start, size, offset;
    struct pmu_module *module;
};

struct pmu_function {
    struct pmu_function_counts counts;
    UT_hash_handle hh;
    struct pmu_function_key {
        struct pmu_module *module;
        uint64_t start;
    } key;
    struct pmu_source_line line; /* of its start */
    struct pmu_location *locations;
    unsigned frames; /* on the running task's stack */
    unsigned id;     /* for callgrind.c */
    bool is_selected, has_counts;
    bool binds_lazily; /* it is the dynamic loader's, and ends by jumping to what was called */
    uint64_t costs[];  /* inclusive, and then its own */
};

/* The calls from one location to one function. */
struct pmu_call {
    struct pmu_call *next;
    struct pmu_function *callee;
    uint64_t count;
    uint64_t costs[];
};

/* A source line within one function, or all of the function if lines are not known. */
struct pmu_location {
    struct pmu_location_head head;
    UT_hash_handle hh;
    struct pmu_source_line line;
    struct pmu_function *function;
    struct pmu_call *calls;
    uint64_t costs[]; /* and then as many again, where compiled code puts what is not counted */
};

struct pmu_call_frame {
    struct pmu_function *function;
    struct pmu_location *from; /* this and the next are null if nothing called it */
    struct pmu_call *call;
    uint64_t return_to; /* 0 if it was reached by a jump */
    bool is_outermost;  /* of its function's frames */
    uint64_t start[];   /* the task's costs when it began */
};

struct pmu_profiled_task {
    const struct pmu_code_range **code; /* its process's: `own_code`, or that of another task */
    const struct pmu_code_range *own_code;
    struct pmu_location *location; /* null before its first instruction */
    struct pmu_transfer {
        uint64_t after, to;
        bool is_pending, is_call;
    } transfer;
    uint8_t *frames;
    size_t depth, capacity;
    size_t selected_frames;
    bool is_excluded;
    uint64_t costs[];
};

enum { PMU_BRANCH_SIGNALS = PMU_SIG_REFERENCE_CYCLES - PMU_SIG_BRANCHES };

/* Reads one event on one core. */
struct pmu_event_reader {
    size_t place;
    uint64_t last;
    struct pmu_meter *meter;
    enum pmu_reading {
        PMU_READS_SUM, /* of `terms`, which is several times quicker than the meter */
        PMU_READS_CYCLES,
        PMU_READS_METER,
        PMU_READS_KERNEL_EVENT, /* such as page faults, which are counted ahead of the model */
    } reading;
    bool counts_faults;
    unsigned term_count;
    unsigned scattered_count; /* the first terms; `branch_masks` selects the rest */
    struct {
        const uint64_t *total;
        int64_t weight;
    } terms[PMU_MAX_TERMS];
    uint64_t branch_masks[PMU_BRANCH_SIGNALS];
};

struct pmu_core_readers {
    struct pmu_pipeline *pipeline;
    const uint64_t *branches; /* its totals of those */
    size_t count;
    struct pmu_event_reader readers[];
};

enum { PMU_QUEUED_FAULTS = 1024 };

/* Page faults that the model has yet to reach. To wait for it at each would slow a run down. */
struct pmu_fault_queue {
    struct pmu_queued_fault {
        uint64_t step, pc;
    } faults[PMU_QUEUED_FAULTS];
    _Atomic size_t added, taken;
    bool is_bypassed; /* by the next fault, since the task has no location yet */
};

struct pmu_profiler {
    struct pmu_counts *counts;
    struct pmu_process *process;
    struct pmu_profiler_config config;
    size_t width;      /* of an array of costs */
    uint64_t zeroings; /* as in pmu_task_counts */
    bool is_stopped, lacks_memory;
    bool is_charged; /* nothing has been counted since the last charge */

    struct pmu_module *modules;
    struct pmu_code_range *ranges;
    struct pmu_function *functions;
    bool *matched; /* by pattern */
    /* Code that belongs to whoever called it. It also stands in when memory has run out. */
    struct pmu_location *stub;

    struct pmu_profiled_task **tasks; /* by pmu_task_info.index */
    size_t task_count, task_capacity;
    struct pmu_profiled_task *task; /* the one that runs, or ran last */

    struct pmu_follower follower;
    struct pmu_core_readers *cores[PMU_MAX_CORES], *core;
    bool counts_kernel_events;
    bool cores_differ; /* in what an event counts, so that one set of terms cannot serve them all */
    /* For an event that only measures time: until the end, its costs are held in cycles. */
    bool *is_clock;
    struct pmu_fault_queue queue;
    uint64_t totals[];
};

/* Zeroed memory for a structure that ends in that many arrays of costs. Null if there is none. */
void *pmu_profiler_allocate(struct pmu_profiler *profiler, size_t size, size_t arrays);

static inline bool pmu_profiler_is_counting(const struct pmu_profiler *profiler,
                                            const struct pmu_profiled_task *task)
{
    return !task->is_excluded && (task->selected_frames || !profiler->config.functions);
}

/* locations.c. Addresses are the running task's. */

/* Takes note of an executable mapping. */
void pmu_profiler_map(struct pmu_profiler *profiler, const struct pmu_mapping *mapping);
struct pmu_location *pmu_profiler_locate(struct pmu_profiler *profiler, uint64_t pc);
bool pmu_profiler_starts_function(struct pmu_profiler *profiler, uint64_t pc);
/* Whether the byte before `pc` is a function's last. */
bool pmu_profiler_ends_function(struct pmu_profiler *profiler, uint64_t pc);
void pmu_profiler_free_locations(struct pmu_profiler *profiler);

/* readers.c */

/* Adds a core's readers, and makes its pipeline call the follower. False if out of memory. */
bool pmu_profiler_add_core(struct pmu_profiler *profiler, unsigned index);
/* Sets `follower.terms`, if all events can be put that way. False if out of memory. */
bool pmu_profiler_find_terms(struct pmu_profiler *profiler);
/*
 * Charges the running task, and `location` unless that is null, with all that a core has counted
 * since the last call. A kernel's events are left for later unless the model `is_up_to_date`.
 */
void pmu_profiler_charge(struct pmu_profiler *profiler, struct pmu_core_readers *core,
                         struct pmu_location *location, bool is_up_to_date);
/* Charges the page faults in the queue that came before that step, which is at `pc`. */
void pmu_profiler_charge_faults(struct pmu_profiler *profiler, uint64_t step, uint64_t pc);
/* Turns cycles into the unit of an event that `is_clock`. */
uint64_t pmu_profiler_convert(const struct pmu_profiler *profiler, size_t place, uint64_t cycles);

/* stack.c */

/* Moves the running task to a location, and brings its stack up to date. */
void pmu_profiler_move(struct pmu_profiler *profiler, struct pmu_location *location, uint64_t pc);
/* Makes another task the running one. */
void pmu_profiler_switch(struct pmu_profiler *profiler, struct pmu_profiled_task *task);
/* Drops all that has been counted. The calls in progress go on. */
void pmu_profiler_zero(struct pmu_profiler *profiler);
/* Ends all the calls of a task. */
void pmu_profiler_unwind(struct pmu_profiler *profiler, struct pmu_profiled_task *task);

#endif
