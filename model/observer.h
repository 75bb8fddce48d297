/* How the PMU creates a pipeline and observes it, beyond the public <pmuemu/pipeline.h>. */
#ifndef MODEL_OBSERVER_H
#define MODEL_OBSERVER_H

#include <pmuemu/pipeline.h>

#include "base/bits.h"
#include "model/package.h"

/* What the cores of a package share: L3 and memory. */
struct pmu_shared;

/*
 * The geometry must have passed pmu_geometry_check(). Of the config, only `no_jit` and `exact_only`
 * matter here. Returns null if out of memory.
 */
struct pmu_shared *pmu_shared_new(const struct pmu_geometry *geometry,
                                  const struct pmu_config *config);
void pmu_shared_free(struct pmu_shared *shared);
uint64_t pmu_shared_total(const struct pmu_shared *shared, enum pmu_package_signal signal);
void pmu_shared_state(struct pmu_shared *shared, struct pmu_state *state);

struct pmu_branch {
    uint64_t from, to;
    uint64_t time;  /* when it retired: see pmu_pipeline_cycle_of() */
    uint8_t kind;   /* enum pmu_branch_kind */
    uint8_t length; /* of the instruction at `from`; 0 for an interrupt or exception */
    bool mispredicted;
    bool from_user, to_user;
};

static inline bool pmu_access_reads(enum pmu_access_kind kind)
{
    return kind == PMU_ACCESS_LOAD || kind == PMU_ACCESS_MODIFY;
}

static inline bool pmu_access_writes(enum pmu_access_kind kind)
{
    return kind == PMU_ACCESS_STORE || kind == PMU_ACCESS_MODIFY;
}

/* Whether an access crosses from one line or page into the next. `unit` is the size of those. */
static inline bool pmu_access_splits(uint64_t va, unsigned size, uint64_t unit)
{
    return (va & (unit - 1)) + size > unit;
}

/* The step that has just ended. */
struct pmu_retired {
    uint64_t pc;
    bool user;
    uint8_t branch; /* enum pmu_branch_kind */
    bool taken, mispredicted;
    bool in_delay_slot; /* `pc` is a delay slot, and the branch is the instruction before it */
    uint64_t target;
    uint8_t code_shift; /* log2 of the page size that perf reports */
    bool locked, microcoded;
    uint64_t fused_branch; /* the last that shared a comparison's micro-op: is it at `pc`? */
    uint32_t since_dispatch, since_done; /* in cycles, when it retired */
    /* The last line of code that the step fetched. Stale if it fetched none. */
    struct pmu_retired_fetch {
        uint64_t va, pa;
        uint16_t delay, walk_latency; /* in cycles; the first is all beyond a hit's latency */
        uint8_t source;               /* enum pmu_source */
        uint8_t page_class;           /* enum pmu_page_class */
        bool tlb_miss, walked;
    } fetch;
    uint8_t access_count;
    struct pmu_retired_access {
        uint64_t va, pa;
        uint16_t size;
        uint16_t latency, walk_latency; /* the first includes the second */
        uint8_t kind;                   /* enum pmu_access_kind */
        uint8_t source;                 /* enum pmu_source */
        uint8_t page_shift;
        bool tlb_miss, walked, uncached;
    } accesses[PMU_MAX_ACCESSES];
};

#define PMU_NEVER UINT64_MAX

/*
 * A deadline is reached as soon as one of these counts, over both privilege levels, gets to its
 * value. The misses are the requests for lines, the TLB misses and the uncached accesses.
 */
struct pmu_deadline {
    uint64_t step, cycle, loads, stores, misses;
    bool shows_steps; /* until then, the observer's steps() is called */
};

#define PMU_NO_DEADLINE \
    ((struct pmu_deadline){PMU_NEVER, PMU_NEVER, PMU_NEVER, PMU_NEVER, PMU_NEVER, false})

static inline bool pmu_deadline_reached(const struct pmu_deadline *due,
                                        const struct pmu_deadline *now)
{
    return now->step >= due->step || now->cycle >= due->cycle || now->loads >= due->loads ||
           now->stores >= due->stores || now->misses >= due->misses;
}

static inline void pmu_deadline_merge(struct pmu_deadline *due, const struct pmu_deadline *other)
{
    due->step = pmu_min(due->step, other->step);
    due->cycle = pmu_min(due->cycle, other->cycle);
    due->loads = pmu_min(due->loads, other->loads);
    due->stores = pmu_min(due->stores, other->stores);
    due->misses = pmu_min(due->misses, other->misses);
    due->shows_steps |= other->shows_steps;
}

/* Where a step's counts lie in one word. Each signal up to PMU_SIG_LOCKED has four bits. */
enum { PMU_STEP_UOPS = 32, PMU_STEP_CLASS = 40, PMU_STEP_BRANCH = 48, PMU_STEP_BITS = 4 };

/* Steps that have just ended, newest first, all at the present privilege level. */
struct pmu_steps {
    size_t count;
    const uint64_t *counts; /* with the signals of its class and of its branch, or 0 for none */
    const int32_t *times;   /* when each retired; see pmu_steps_cycle() */
    uint64_t per_cycle;
};

/* Up to this width, a multiplication finds the cycle of every time in an epoch. */
enum { PMU_EXACT_WIDTH = 8 };

/* Only differences between these cycles mean anything. */
static inline uint32_t pmu_steps_cycle(const struct pmu_steps *steps, size_t age)
{
    return steps->times[age] * steps->per_cycle >> 32;
}

/* All calls run on whichever thread feeds the pipeline. */
struct pmu_observer {
    void *context;
    /* Called after the first step that reaches the deadline. */
    void (*on_deadline)(void *context, const struct pmu_retired *step);
    /*
     * Reports taken branches, oldest first, while pmu_pipeline_trace_branches() is on. All are
     * reported before the next on_deadline(). A call with several has only near ones, of one level.
     */
    void (*branches)(void *context, const struct pmu_branch *branches, size_t count);
    /* Reports steps from compiled code, or with null one step that only the totals tell of. */
    void (*steps)(void *context, const struct pmu_steps *steps);
};

/* The start of a follower's record of a location. */
struct pmu_location_head {
    const void *function;
    uint64_t *costs; /* in the same record; null unless compiled code may add to them */
};

/* A location's costs as weighted sums of signals. */
struct pmu_cost_terms {
    uint32_t first[PMU_SIG_COUNT + 1]; /* the terms of a signal reach up to the next one's first */
    struct pmu_cost_term {
        uint16_t place; /* in the array of costs */
        uint8_t signal;
        int8_t weight;
    } terms[];
};

/* Whether compiled code can tell which instruction a signal belongs to. */
bool pmu_pipeline_can_charge(const struct pmu_pipeline *pipeline, enum pmu_signal signal);

/*
 * How a profiler follows the code. It divides code into locations, such as functions or source
 * lines, and reads the totals whenever the pipeline moves from one to another: at those moments
 * they are exact. All calls run on whichever thread feeds the pipeline.
 *
 * Source lines change too often for that. So where a location has `costs`, compiled code charges it
 * directly, and runs on for as long as it stays in one function.
 */
struct pmu_follower {
    void *context;
    /* The location of an instruction, never null. Blocks keep the answer. */
    struct pmu_location_head *(*locate)(void *context, uint64_t pc);
    /* Called before the first instruction in another location, or after a call or return. */
    void (*enter)(void *context, struct pmu_location_head *location, uint64_t pc);
    /* A call or return went to `to`, and not to `after`, the address that follows it. */
    void (*transfer)(void *context, bool is_call, uint64_t after, uint64_t to);
    /*
     * Compiled code has charged all that was counted since enter(), and ended in `location`. If
     * `is_complete`, nothing more will be counted before the next enter().
     */
    void (*resume)(void *context, struct pmu_location_head *location, bool is_complete);
    const struct pmu_cost_terms *terms; /* needed if any location has `costs` */
    size_t cost_offset; /* bytes added to every `costs`, to divert charges that are not wanted */
};

/*
 * Sets the follower, or none, and makes the next instruction enter its location anew. A follower
 * must be there before the first block runs.
 */
void pmu_pipeline_follow(struct pmu_pipeline *pipeline, const struct pmu_follower *follower);
/* Where a total is kept. Null for a signal that pmu_pipeline_total() has to compute. */
const uint64_t *pmu_pipeline_total_at(const struct pmu_pipeline *pipeline, enum pmu_signal signal,
                                      bool user);

/*
 * Adds a core to `shared`, which must outlive it. Null if out of memory or past PMU_MAX_CORES. The
 * geometry is null, or that of a hybrid part's second kind of core: its line size, base page, L3
 * and inclusion must be those of `shared`, and it must outlive the core.
 */
struct pmu_pipeline *pmu_pipeline_new(struct pmu_shared *shared,
                                      const struct pmu_geometry *geometry,
                                      const struct pmu_observer *observer);
void pmu_pipeline_free(struct pmu_pipeline *pipeline);
void pmu_pipeline_state(struct pmu_pipeline *pipeline, struct pmu_state *state);

/* Asks for one call of on_deadline(), in place of any earlier deadline. */
void pmu_pipeline_set_deadline(struct pmu_pipeline *pipeline, const struct pmu_deadline *due);
/* The counts that deadlines are compared with. */
struct pmu_deadline pmu_pipeline_now(const struct pmu_pipeline *pipeline);
void pmu_pipeline_trace_branches(struct pmu_pipeline *pipeline, bool on);

/* The hardware prefetchers, which a part's control register can turn off one by one. */
enum pmu_prefetcher {
    PMU_PREFETCHER_L1_STREAM = 1 << 0,
    PMU_PREFETCHER_L1_STRIDE = 1 << 1,
    PMU_PREFETCHER_L2_STREAM = 1 << 2,
};

/* Turns these off, and the others on if the geometry has prefetching. */
void pmu_pipeline_disable_prefetchers(struct pmu_pipeline *pipeline, unsigned prefetchers);

/* The most that one step can add to a signal, on average if that counts lost issue slots. */
uint32_t pmu_pipeline_step_limit(const struct pmu_pipeline *pipeline, enum pmu_signal signal);
/* The issue slots that have passed but are not classed yet. One step may add them to any class. */
uint32_t pmu_pipeline_backlog(const struct pmu_pipeline *pipeline);

/* Cycles over both privilege levels. */
uint64_t pmu_pipeline_cycles(const struct pmu_pipeline *pipeline);

/* The value that those had at a pmu_branch's `time`. */
uint64_t pmu_pipeline_cycle_of(const struct pmu_pipeline *pipeline, uint64_t time);

/* How many cycles dispatch is ahead of retirement. An unfenced read does not see these yet. */
uint64_t pmu_pipeline_lead(const struct pmu_pipeline *pipeline);

/* How many misses were in flight with the latest load that missed L1D, if it took that long. */
unsigned pmu_pipeline_open_misses(const struct pmu_pipeline *pipeline, unsigned cycles);

/* The address and privilege level of the next instruction, as far as the pipeline knows. */
uint64_t pmu_pipeline_pc(const struct pmu_pipeline *pipeline);
bool pmu_pipeline_user(const struct pmu_pipeline *pipeline);
/* Where the predictor expects the next return to go. */
uint64_t pmu_pipeline_expected_return(const struct pmu_pipeline *pipeline);

#endif
