/*
 * The state of one core's pipeline, and the rules that the interpreter (retire.c) shares with the
 * JIT (jit.h). log.c picks one of the two for each block. Times are as timing.h defines them.
 */
#ifndef MODEL_PIPELINE_PIPELINE_H
#define MODEL_PIPELINE_PIPELINE_H

#include <string.h>

#include "mmu/tlb.h"
#include "model/pipeline/cache.h"
#include "model/pipeline/pages.h"
#include "model/pipeline/predictor.h"
#include "model/pipeline/timing.h"

enum {
    PMU_STREAMS = 32,
    PMU_STRIDES = 64,
    PMU_FILL_SETS = 256,
    PMU_WALK_CACHE = 64,
    PMU_MOST_WINDOW = 256,       /* the largest reorder window, in branches */
    PMU_LONGEST_CHAIN = 1 << 13, /* in steps */
    PMU_MISS_RING = 256,
    PMU_SHARER_LINES = 1 << 20,
    PMU_BRANCH_BUFFER = 1 << 12,
    PMU_SHOWN_STEPS = 1 << 10, /* at once */
    PMU_LONG_RUN = 16,         /* instructions with no branch; see pmu_window_weight() */
    PMU_INSNS_PER_BRANCH = 6,  /* converts the window from instructions into branches */
};

#define PMU_NO_LINE UINT64_MAX

struct pmu_shared {
    struct pmu_geometry geometry;
    struct pmu_cache l3;
    uint64_t traffic[PMU_SIG_TIME - PMU_SIG_L3_READ_HITS]; /* see PMU_TRAFFIC */
    struct pmu_pipeline *cores[PMU_MAX_CORES];
    unsigned core_count;
    struct pmu_pipeline *holding; /* the one whose feed holds instructions back, or null */
    bool jit;                     /* hot blocks may be compiled */
    uint8_t features;             /* the PMU_JIT_ bits that have been needed so far */
    uint8_t *sharers; /* by line, a bit for each core that may hold it; null with one core */
    struct pmu_contended *contended; /* see contention.h; the same */
};

/* The total of a pmu_package_signal that counts cache lines. */
#define PMU_TRAFFIC(shared, signal) ((shared)->traffic[(signal)-PMU_SIG_L3_READ_HITS])

/* The TLBs and L1 cache for instructions, or those for data. */
struct pmu_side {
    struct pmu_tlb tlb;
    struct pmu_tlb *l2_tlb;
    struct pmu_l1 l1;
};

/* A SPARC branch whose delay slot has yet to retire. Each is PMU_DELAY_BYTES long. */
struct pmu_delayed {
    uint64_t from;
    uint8_t kind; /* PMU_BRANCH_NONE: there is none */
    bool conditional, annuls;
};

enum { PMU_DELAY_BYTES = 4 };

enum pmu_stage { PMU_AT_DISPATCH, PMU_AT_RETIREMENT, PMU_STAGES };

/* The total that is kept in place of this computed one: the slots lost to bubbles and decoders. */
#define PMU_BANDWIDTH_SLOTS PMU_SIG_FETCH_SLOTS

/* All that changes as the core runs, apart from its tables. It holds no pointers. */
struct pmu_progress {
    struct pmu_flow flow;
    uint64_t epoch; /* where the 32-bit times start; a whole number of cycles */
    uint64_t steps;
    uint64_t pc;
    bool user;
    uint64_t stint;           /* counts the calls of pmu_pipeline_leave() */
    int32_t redirected;       /* when fetch last had to start again */
    uint64_t missed_line;     /* the last one that missed L1I */
    bool decoding;            /* `fetch_line` missed L1I, and so is not in the op cache either */
    uint64_t fetch_line;      /* the line that the front end holds; PMU_NO_LINE after a branch */
    uint64_t string_lines[2]; /* the lines that a string instruction's operands have reached */

    /* While `branching`, the last step was a branch and the next address will tell its outcome. */
    bool branching, conditional;
    bool was_wrong;        /* as its record says: see model/early.h */
    uint8_t branch_length; /* 0 if the branch is the one in `delayed` */
    int32_t branch_done;
    struct pmu_delayed delayed;

    /*
     * The clocks for LRU stamps. L1D's ticks at every use. L1I's ticks only at a miss, so all lines
     * used between two misses look equally recent.
     */
    uint64_t stamp, code_stamp;
    uint32_t since_branch; /* instructions since the last branch */
    uint32_t window_start; /* the index of the oldest branch in `branch_retires` */

    struct pmu_miss {
        uint64_t step;
        int32_t done;
    } misses[PMU_MISS_RING]; /* loads that missed L1D and may still be in flight */
    uint32_t miss_head, miss_tail;
    int32_t miss_floor;               /* no later miss starts before this */
    int32_t outer_free;               /* when L3 or memory can deliver the next line */
    uint32_t outer_lines;             /* how many they have delivered */
    int32_t sets_free[PMU_FILL_SETS]; /* when each set of L1D can take its next line */
    /* Retirement's waits for accesses, and the flight of misses, have been counted up to here. */
    int32_t waited_until, flew_until;
    bool watched; /* see pmu_pipeline_watch() */

    struct pmu_stream {
        uint64_t last, ahead; /* the line last used, and the furthest one asked into L2 */
        int direction;
    } streams[PMU_STREAMS];
    struct pmu_stride {
        uint64_t last; /* the address with which the instruction last entered a line */
        int32_t stride;
        uint8_t repeats;
    } strides[PMU_STRIDES];
    uint8_t prefetchers_off;             /* enum pmu_prefetcher */
    uint64_t walk_cache[PMU_WALK_CACHE]; /* addresses of the page directory entries seen lately */

    struct pmu_deadline deadline;
    uint64_t deadline_time;  /* its `cycle`, in slots */
    bool looks_closely;      /* it is about more than steps and time */
    uint64_t miss_count;     /* as a deadline counts them */
    bool trace_branches;     /* taken branches go to `branch_buffer` */
    struct pmu_retired step; /* the latest one */

    /* Indexed by `user`. The time since `level_start` is added when the privilege level changes. */
    uint64_t level_start[PMU_STAGES], level_time[2][PMU_STAGES];
    uint64_t core_slots[2], hidden_waits[2]; /* see pmu_settle_slots() */
    uint64_t totals[2][PMU_SIG_COUNT];

    /* When each branch in the reorder window retires. The window slides along this array. */
    int32_t branch_retires[PMU_MOST_WINDOW + 2 * PMU_LONGEST_CHAIN];
    int32_t stored[PMU_STORED_WORDS]; /* when the last store to each word had its data */
};

/* Features that slow compiled code down, and so are left out until the PMU first needs them. */
enum {
    PMU_JIT_BAILS_OUT = 1 << 0, /* before a deadline in time or in misses */
    PMU_JIT_TRACES = 1 << 1,
    PMU_JIT_COUNTS_HITS = 1 << 2,
    PMU_JIT_SHOWS_STEPS = 1 << 3,
    /* These two are there from the start or never. */
    PMU_JIT_EXACT_ONLY = 1 << 4,
    PMU_JIT_IS_TOLD = 1 << 5,
};

/* Compiled code fits only pipelines of its variant: one kind of core, with certain features. */
static inline unsigned pmu_variant_of(unsigned kind, unsigned features)
{
    return kind << 6 | features;
}

/* A chain is a run of compiled blocks with no return to C. Here are its limits and outcome. */
struct pmu_chain {
    const uint64_t *end; /* of the log */
    uint64_t step_limit;
    int32_t steps_left; /* until `step_limit`, counted from the end of the running block */
    int32_t steps;      /* what that was at the start; after the end, the two are equal */
    int32_t time_limit;
    int32_t start;       /* a time that compiled code passes to a helper */
    int32_t missed_step; /* the `steps_left` of the last instruction that left an access to C */
    const struct pmu_block *unfinished; /* the last block, if it resolved no branch */
    /* With a follower, blocks run only in this location, or only in this function. */
    const void *location, *function;
    /* The rest of these is set only with `function`. */
    const struct pmu_cost_terms *cost_terms;
    size_t cost_offset;
    uint64_t charged_recovery; /* of PMU_SIG_RECOVERY_SLOTS */
    int32_t charged_cycle;     /* up to which the locations of `function` have been charged */
    const struct pmu_block *transfer; /* the last block, if a follower must see its branch */
    uint32_t since_branch; /* instructions in the straight blocks just before `unfinished` */
    uint8_t bailout_left;  /* instructions of the next block that the interpreter must finish */
};

struct pmu_pipeline {
    /* Compiled code reaches what lies just before `now` with short instructions. */
    struct pmu_chain chain;
    struct pmu_location_head *location; /* where a follower knows it to be, or null */
    struct pmu_branch *next_branch;     /* the first free entry of `branch_buffer` */
    /* Steps before this one are *quiet*: they can reach no deadline, and nothing looks at them. */
    uint64_t quiet_until;
    uint32_t access_pc; /* the low bits of the address of the instruction whose access missed */
    struct pmu_progress now;
    uint64_t *totals; /* those of the present privilege level */
    struct pmu_costs costs;
    unsigned line_shift, page_shift, window_branches, index;
    struct pmu_side code, data;
    _Alignas(128) struct pmu_predictor predictor; /* another thread may use it */
    _Alignas(128) struct pmu_cache l2;
    struct pmu_tlb l2_itlb, l2_dtlb;
    struct pmu_pages pages;
    struct pmu_pages code_pages; /* from pmu_pipeline_hold(), which puts only data in `pages` */
    bool source_has_tlbs;
    bool is_told;    /* of mispredicts, by a source that has borrowed the predictor */
    bool exact_only; /* each step takes a cycle, and only the exact signals are kept */
    struct pmu_shared *shared;
    const struct pmu_geometry *geometry;
    struct pmu_observer observer;
    struct pmu_feed *feed;               /* or null */
    const struct pmu_follower *follower; /* or null */
    uint8_t kind;                        /* the index of the first core with this geometry */
    unsigned variant;                    /* see pmu_variant_of() */
    struct pmu_arena *arena;             /* where the next block that it compiles will go */
    uint8_t taken_by_peer;               /* a pmu_line_state: see pmu_contend() */
    bool buffers_branches; /* near branches may wait for a deadline or the end of the log */
    struct pmu_branch branch_buffer[PMU_BRANCH_BUFFER]; /* taken, and not yet reported */
    /* Of the running chain's steps, by how many it has left after each. See struct pmu_steps. */
    uint64_t step_counts[PMU_SHOWN_STEPS];
    int32_t step_times[PMU_SHOWN_STEPS];
};

/* Whether a signal has a total with `exact_only`. */
static inline bool pmu_is_kept_exactly(unsigned signal)
{
    return signal <= PMU_SIG_CYCLES || signal >= PMU_SIG_BRANCHES;
}

/* Drops a reference to an arena, which may be null. */
void pmu_arena_release(struct pmu_arena *arena);

/* The cap on when a step that begins now gets its data. It bounds the cycles of one step. */
static inline int32_t pmu_ceiling(const struct pmu_pipeline *pipeline)
{
    return pipeline->now.flow.retire + pipeline->costs.longest_wait;
}

static inline uint64_t pmu_time_now(const struct pmu_pipeline *pipeline)
{
    return pipeline->now.epoch + (uint64_t)pipeline->now.flow.retire;
}

static inline uint64_t pmu_both_totals(const struct pmu_progress *now, enum pmu_signal signal)
{
    return now->totals[0][signal] + now->totals[1][signal];
}

/* How many more accesses might reach the deadline. */
static inline uint64_t pmu_accesses_left(const struct pmu_progress *now)
{
    uint64_t loads = now->deadline.loads, stores = now->deadline.stores;

    return pmu_min(loads - pmu_min(loads, pmu_both_totals(now, PMU_SIG_LOADS)),
                   stores - pmu_min(stores, pmu_both_totals(now, PMU_SIG_STORES)));
}

/* Whether a shortcut (see cache.h) can serve an access of this kind and size. */
static inline bool pmu_access_is_plain(const struct pmu_pipeline *pipeline,
                                       const struct pmu_access *access)
{
    return access->kind != PMU_ACCESS_FLUSH && access->size <= PMU_BIT(pipeline->line_shift);
}

/* The highest offset at which an access of this size still fits in one line. */
static inline uint64_t pmu_last_offset(const struct pmu_pipeline *pipeline, unsigned size)
{
    return PMU_BIT(pipeline->line_shift) - pmu_max(size, 1);
}

/* If the access has a shortcut, marks its line and TLB entry as used and returns the shortcut. */
PMU_INLINE const struct pmu_shortcut *pmu_data_hit(struct pmu_pipeline *pipeline,
                                                   const struct pmu_access *access, uint64_t va)
{
    struct pmu_side *data = &pipeline->data;
    const struct pmu_shortcut *shortcut =
        &data->l1.shortcuts[pmu_shortcut_of(va >> pipeline->line_shift)];

    if (va - shortcut->va > pmu_last_offset(pipeline, access->size) ||
        pmu_access_writes(access->kind) > shortcut->dirty)
        return NULL;
    data->l1.stamps[shortcut->way] = ++pipeline->now.stamp;
    data->tlb.used[shortcut->tlb_entry] = true;
    return shortcut;
}

/* What a shortcut into L1I holds: the page, its class, and the variant. No line starts there. */
static inline uint64_t pmu_code_tag(uint64_t va, unsigned page_class, unsigned variant)
{
    return (va & -PMU_BIT(PMU_FRONT_SHIFT)) | variant << 3 | page_class << 1 | 1;
}

/* As pmu_fetch() for one line, if that has a shortcut. It leaves `step.fetch` stale. */
PMU_INLINE bool pmu_code_hit(struct pmu_pipeline *pipeline, uint64_t va)
{
    struct pmu_progress *now = &pipeline->now;
    struct pmu_side *code = &pipeline->code;
    uint64_t line = va >> pipeline->line_shift;
    const struct pmu_shortcut *shortcut = &code->l1.shortcuts[pmu_shortcut_of(line)];

    if ((shortcut->va ^ va) >> PMU_FRONT_SHIFT || !(shortcut->va & 1))
        return false;

    const struct pmu_tlb_entry *page = &code->tlb.entries[shortcut->tlb_entry];
    code->l1.stamps[shortcut->way] = now->code_stamp;
    code->tlb.used[shortcut->tlb_entry] = true;
    pipeline->totals[PMU_SIG_FETCHES + page->page_class]++;
    now->step.code_shift = page->perf_shift;
    now->fetch_line = line;
    now->decoding = false;
    return true;
}

/* Fetches the lines of an instruction that the front end lacks. A stall ends by `ceiling`. */
void pmu_fetch(struct pmu_pipeline *pipeline, uint64_t pc, unsigned length, int32_t ceiling);

/* Accounts for micro-ops that did not come from the op cache. */
void pmu_decode(struct pmu_pipeline *pipeline, int32_t uops);

static inline void pmu_count_accesses(uint64_t *totals, enum pmu_access_kind kind, uint64_t count)
{
    totals[PMU_SIG_LOADS] += pmu_access_reads(kind) * count;
    totals[PMU_SIG_STORES] += pmu_access_writes(kind) * count;
    totals[PMU_SIG_MODIFIES] += (kind == PMU_ACCESS_MODIFY) * count;
}

/* Counts `times` rounds of these accesses as extra, less one of each sort for `retires`. */
static inline void pmu_count_extras(uint64_t *totals, const struct pmu_access *accesses,
                                    unsigned count, uint64_t times, uint64_t retires)
{
    unsigned loads = 0, stores = 0;

    for (unsigned i = 0; i < count; i++) {
        loads += pmu_access_reads(accesses[i].kind);
        stores += pmu_access_writes(accesses[i].kind);
    }
    totals[PMU_SIG_EXTRA_LOADS] += loads ? loads * times - retires : 0;
    totals[PMU_SIG_EXTRA_STORES] += stores ? stores * times - retires : 0;
    totals[PMU_SIG_EXTRA_ACCESSES] += count ? count * times - retires : 0;
}

/* Counts the signals that depend only on the instruction itself. `times` may be -1, to undo it. */
PMU_INLINE void pmu_count_insn(uint64_t *totals, const struct pmu_costs *costs,
                               const struct pmu_insn *insn, uint64_t times)
{
    for (unsigned i = 0; i < insn->access_count; i++)
        pmu_count_accesses(totals, insn->accesses[i].kind, times);
    if (insn->access_count > 1)
        pmu_count_extras(totals, insn->accesses, insn->access_count, times, times);
    totals[PMU_SIG_INSTRUCTIONS] += times;
    totals[PMU_SIG_UOPS] += pmu_insn_uops(insn) * times;
    totals[PMU_SIG_LOCKED] += insn->flags & PMU_INSN_LOCKED ? times : 0;
    totals[PMU_SIG_FUSED] += pmu_insn_uops(insn) ? 0 : times;
    totals[insn->signal] += times;
    if (PMU_UNLIKELY(insn->unit >= PMU_UNIT_MICROCODE)) {
        totals[PMU_SIG_MICROCODED] += times;
        totals[PMU_SIG_MICROCODE_UOPS] += pmu_insn_uops(insn) * times;
    } else if (PMU_UNLIKELY(pmu_unit_divides(insn->unit))) {
        totals[PMU_SIG_DIVIDER_CYCLES] += costs->ports[insn->unit] * times;
    }
}

static inline struct pmu_delayed pmu_delayed_of(uint64_t pc, const struct pmu_insn *insn)
{
    return (struct pmu_delayed){pc, insn->branch, pmu_insn_conditional(insn),
                                insn->flags & PMU_INSN_ANNULS};
}

/* Resolves `now.delayed` if it is complete. The last instruction ended at `after`; `pc` is next. */
void pmu_delayed_arrive(struct pmu_pipeline *pipeline, uint64_t after, uint64_t pc, bool user);

/*
 * Divides the back end's lost slots so far between memory and the core, for good. Waits for memory
 * that dispatch can no longer come to feel are hidden. It is due whenever the window empties.
 */
void pmu_settle_slots(struct pmu_pipeline *pipeline);
/* Adds the time since the privilege level last changed to that level's totals. */
void pmu_end_level(struct pmu_pipeline *pipeline);

/* The front end delivers nothing until `time`. At most `most` of the slots lost go to `total`. */
PMU_INLINE void pmu_stall(struct pmu_pipeline *pipeline, int32_t time, unsigned total, int32_t most)
{
    struct pmu_flow *flow = &pipeline->now.flow;
    int32_t lost = pmu_later(time - flow->dispatch, 0), empty = pmu_later(time - flow->retire, 0);

    flow->dispatch += lost;
    flow->retire += empty;
    pipeline->totals[total] += pmu_earlier(lost, most);
    pipeline->totals[PMU_SIG_EMPTY_CYCLES] += empty;
    if (PMU_UNLIKELY(pipeline->now.watched) && lost)
        pmu_settle_slots(pipeline);
}

/*
 * To be cheap, the reorder window holds only branches. One that ends a long run of instructions
 * takes several entries, its weight, so that the window still spans about as many instructions.
 */
static inline unsigned pmu_window_weight(uint32_t insns)
{
    return insns < PMU_LONG_RUN ? 1 : pmu_min(insns / PMU_INSNS_PER_BRANCH, PMU_MOST_WINDOW);
}

/* Moves the window back to the start of its array if a whole chain might not fit after it. */
static inline void pmu_window_rewind(struct pmu_pipeline *pipeline)
{
    struct pmu_progress *now = &pipeline->now;

    if (PMU_LIKELY(now->window_start < PMU_LONGEST_CHAIN))
        return;
    memcpy(now->branch_retires, &now->branch_retires[now->window_start],
           pipeline->window_branches * sizeof *now->branch_retires);
    now->window_start = 0;
}

/*
 * Adds a branch to the window. Dispatch waits until the entries that it pushes out have retired.
 * Returns whether they all had.
 */
static inline bool pmu_window_push(struct pmu_pipeline *pipeline, int32_t retire, size_t weight)
{
    struct pmu_progress *now = &pipeline->now;

    pmu_window_rewind(pipeline);

    int32_t *window = &now->branch_retires[now->window_start],
            *end = window + pipeline->window_branches;
    for (size_t i = 0; i < weight; i++)
        end[i] = retire;
    now->window_start += weight;
    now->flow.dispatch = pmu_later(now->flow.dispatch, window[weight - 1]);
    return window[weight - 1] < now->flow.dispatch;
}

/* A branch whose outcome is known. `done` is when it finished executing. */
struct pmu_outcome {
    uint64_t from, to;
    int32_t done;
    uint8_t kind, length;
    bool conditional, taken, to_user;
};

/*
 * Trains the predictor on a branch. True if it was mispredicted. Unless it `predicts`, it only
 * keeps the return stack, in which the checker finds callers.
 */
PMU_INLINE bool pmu_predict(struct pmu_predictor *predictor, struct pmu_outcome branch,
                            bool predicts)
{
    bool wrong = branch.conditional && predicts &&
                 pmu_predict_direction(predictor, branch.from, branch.taken);

    if (branch.kind != PMU_BRANCH_CONDITIONAL && branch.taken)
        wrong |= pmu_predict_return(predictor, branch.kind, branch.from + branch.length, branch.to);
    if (pmu_is_indirect(branch.kind) && branch.taken && predicts)
        wrong |= pmu_predict_indirect(predictor, branch.from, branch.to);
    return wrong && predicts;
}

/* The same, unless the source has done that and said whether it `was_wrong`. */
PMU_INLINE bool pmu_predict_branch(struct pmu_pipeline *pipeline, struct pmu_outcome branch,
                                   bool was_wrong)
{
    return pipeline->is_told ? was_wrong
                             : pmu_predict(&pipeline->predictor, branch, !pipeline->exact_only);
}

/* Counts and buffers a branch, and stalls if it was mispredicted. */
PMU_INLINE void pmu_resolve_branch(struct pmu_pipeline *pipeline, struct pmu_outcome branch,
                                   bool wrong)
{
    struct pmu_progress *now = &pipeline->now;
    uint64_t time = pmu_time_now(pipeline);

    pipeline->totals[PMU_SIG_BRANCH((size_t)branch.kind, (size_t)branch.taken, wrong)]++;
    if (wrong) {
        /* The wrong path can fill the window at most; after that the back end holds up dispatch. */
        pmu_stall(pipeline, branch.done + pipeline->costs.mispredict, PMU_SIG_RECOVERY_SLOTS,
                  pipeline->geometry->window + pipeline->costs.mispredict);
        now->redirected = now->flow.dispatch;
    }
    if (now->trace_branches && branch.taken)
        *pipeline->next_branch++ =
            (struct pmu_branch){branch.from,   branch.to, time,      branch.kind,
                                branch.length, wrong,     now->user, branch.to_user};
}

static inline bool pmu_is_call_or_return(enum pmu_branch_kind kind)
{
    return kind >= PMU_BRANCH_CALL && kind <= PMU_BRANCH_RETURN;
}

/* These two need a follower. */

static inline void pmu_follow_to(struct pmu_pipeline *pipeline, struct pmu_location_head *location,
                                 uint64_t pc)
{
    if (location != pipeline->location)
        pipeline->follower->enter(pipeline->follower->context, pipeline->location = location, pc);
}

static inline void pmu_follow_transfer(struct pmu_pipeline *pipeline, enum pmu_branch_kind kind,
                                       uint64_t after, uint64_t to)
{
    pipeline->location = NULL;
    if (to != after)
        pipeline->follower->transfer(pipeline->follower->context, kind != PMU_BRANCH_RETURN, after,
                                     to);
}

/* Reports the buffered branches to the observer. */
static inline void pmu_flush_branches(struct pmu_pipeline *pipeline)
{
    if (pipeline->next_branch != pipeline->branch_buffer)
        pipeline->observer.branches(pipeline->observer.context, pipeline->branch_buffer,
                                    pipeline->next_branch - pipeline->branch_buffer);
    pipeline->next_branch = pipeline->branch_buffer;
}

#endif
