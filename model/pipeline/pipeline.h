/* The inside of the pipeline, shared by the files of this folder. */
#ifndef MODEL_PIPELINE_PIPELINE_H
#define MODEL_PIPELINE_PIPELINE_H

#include "mmu/tlb.h"
#include "model/pipeline/cache.h"
#include "model/pipeline/pages.h"
#include "model/pipeline/predictor.h"
#include "model/pipeline/timing.h"

enum {
    PMU_STREAMS = 32,
    PMU_WALK_CACHE = 64,
    PMU_MOST_WINDOW = 256,     /* in branches */
    PMU_LONGEST_LAP = 1 << 13, /* in steps */
    PMU_MISS_RING = 256,
    PMU_SHARER_LINES = 1 << 20,
    PMU_TRAIL = 1 << 12,
    PMU_LONG_RUN = 16,
    PMU_INSNS_PER_BRANCH = 6, /* turns the window from instructions into branches */
};

#define PMU_NO_LINE UINT64_MAX

struct pmu_shared {
    struct pmu_geometry geometry;
    struct pmu_cache l3;
    uint64_t traffic[PMU_SIG_TIME - PMU_SIG_L3_READ_HITS]; /* see PMU_TRAFFIC */
    struct pmu_pipeline *cores[PMU_MAX_CORES];
    unsigned core_count;
    uint8_t *sharers; /* by line, with several cores: those that may hold it */
};

/* The total of a pmu_package_signal that counts cache lines. */
#define PMU_TRAFFIC(shared, signal) ((shared)->traffic[(signal)-PMU_SIG_L3_READ_HITS])

/* The way to memory for instructions, or for data. */
struct pmu_side {
    struct pmu_tlb tlb;
    struct pmu_tlb *l2_tlb;
    struct pmu_l1 l1;
};

/* A delayed branch whose slot has yet to retire. Both are 4 bytes long. */
struct pmu_delayed {
    uint64_t from;
    uint8_t kind; /* PMU_BRANCH_NONE: there is none */
    bool conditional, annuls;
};

enum { PMU_SLOT_BYTES = 4 };

/* All that changes as the core runs, apart from its tables. It holds no pointers. */
struct pmu_progress {
    struct pmu_flow flow;
    uint64_t epoch; /* in slots, a whole number of cycles */
    uint64_t steps;
    uint64_t pc;
    bool user;
    uint64_t fetch_line;      /* PMU_NO_LINE after a branch */
    uint64_t string_lines[2]; /* where a string instruction has got to */

    /* A branch that waits for its outcome. */
    bool branching, conditional;
    uint8_t branch_length; /* 0: it is `delayed` */
    int32_t branch_done;
    struct pmu_delayed delayed;

    /*
     * Stamps for lines in L1D count uses. Those in L1I count its misses, which is nearly as good,
     * and lets a block that has run since the last one run again without touching its lines.
     */
    uint64_t stamp, code_stamp;
    uint32_t run;          /* instructions since the last branch */
    uint32_t window_start; /* in `branch_retires` */

    struct pmu_miss {
        uint64_t step;
        int32_t done;
    } misses[PMU_MISS_RING];
    uint32_t miss_head, miss_tail;
    int32_t miss_floor; /* no later miss starts before this */
    int32_t memory_free;

    struct pmu_stream {
        uint64_t last, ahead; /* the line last used, and the furthest one asked into L2 */
        int direction;
    } streams[PMU_STREAMS];
    uint64_t walk_cache[PMU_WALK_CACHE]; /* addresses of entries above the leaves */

    uint64_t watch_step, watch_slot;
    bool trace_branches;
    struct pmu_retired step;

    /* By privilege. Slots and cycles are added when it changes, since `level_start`. */
    uint64_t level_start, slots[2];
    uint64_t totals[2][PMU_SIG_COUNT];

    /* The window moves along this, and is put back to the start between laps. */
    int32_t branch_retires[PMU_MOST_WINDOW + 2 * PMU_LONGEST_LAP];
};

/* What compiled code does only once it has been asked for. */
enum { PMU_DEMAND_TIME = 1 << 0, PMU_DEMAND_TRAIL = 1 << 1 };

/* The limits of a stretch of compiled code, and how it ended. */
struct pmu_lap {
    const uint64_t *end; /* of the log */
    uint64_t step_limit;
    int32_t steps_left; /* to that, after the running block */
    int32_t time_limit;
    int32_t start;                      /* of the access that is on its way to a helper */
    const struct pmu_block *unfinished; /* the last block, if it has left its end to C */
    uint32_t run;                       /* instructions in the straight blocks that led to it */
    uint8_t broken_off; /* instructions left of the next block, if a miss in it found no time */
};

struct pmu_pipeline {
    /* Compiled code reaches what lies just before `now` with short instructions. */
    struct pmu_lap lap;
    struct pmu_branch *trail_end;
    /* Changes with each miss or flush of L1I or the ITLB. No two pipelines have the same. */
    uint64_t code_version;
    struct pmu_progress now;
    uint64_t *totals; /* those of the present privilege level */
    struct pmu_costs costs;
    unsigned line_shift, page_shift, window_branches, index;
    struct pmu_side code, data;
    struct pmu_predictor predictor;
    struct pmu_cache l2;
    struct pmu_tlb l2_itlb, l2_dtlb;
    struct pmu_pages pages;
    struct pmu_shared *shared;
    const struct pmu_geometry *geometry;
    struct pmu_observer observer;
    uint8_t demands;         /* the PMU_DEMAND_ bits that have ever been made of it */
    struct pmu_arena *arena; /* for the next block that it compiles */
    bool holds_trail;        /* within a log, near branches wait there for a look or for its end */
    struct pmu_branch trail[PMU_TRAIL]; /* taken branches that the observer has yet to see */
};

/* Takes a user from an arena, which may be null. */
void pmu_arena_release(struct pmu_arena *arena);

/* The latest time at which memory may answer a step that begins now. */
static inline int32_t pmu_ceiling(const struct pmu_pipeline *pipeline)
{
    return pipeline->now.flow.retire + pipeline->costs.longest_wait;
}

static inline uint64_t pmu_slots(const struct pmu_pipeline *pipeline)
{
    return pipeline->now.epoch + (uint64_t)pipeline->now.flow.retire;
}

/* Whether an access is of the kind that a shortcut can serve. */
static inline bool pmu_access_is_plain(const struct pmu_pipeline *pipeline,
                                       const struct pmu_access *access)
{
    return access->kind != PMU_ACCESS_FLUSH && access->size <= PMU_BIT(pipeline->line_shift);
}

/* The highest offset in a line at which a plain access lies within it. */
static inline uint64_t pmu_last_offset(const struct pmu_pipeline *pipeline, unsigned size)
{
    return PMU_BIT(pipeline->line_shift) - pmu_max(size, 1);
}

/* Makes a plain access by its shortcut and returns that, or null if it has none. */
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
    data->tlb.used[shortcut->slot] = true;
    return shortcut;
}

/* If L1I has the line, marks it as used. */
PMU_INLINE bool pmu_code_hit(struct pmu_pipeline *pipeline, uint64_t line)
{
    int way = pmu_l1_find(&pipeline->code.l1, line);

    if (way != PMU_NO_WAY)
        pipeline->code.l1.stamps[way] = pipeline->now.code_stamp;
    return way != PMU_NO_WAY;
}

/* Fetches what the front end lacks of an instruction. Memory may delay it until `ceiling`. */
void pmu_fetch(struct pmu_pipeline *pipeline, uint64_t pc, unsigned length, int32_t ceiling);

static inline void pmu_count_accesses(uint64_t *totals, enum pmu_access_kind kind, uint64_t count)
{
    totals[PMU_SIG_LOADS] += pmu_access_reads(kind) * count;
    totals[PMU_SIG_STORES] += pmu_access_writes(kind) * count;
    totals[PMU_SIG_MODIFIES] += (kind == PMU_ACCESS_MODIFY) * count;
}

/* What an instruction counts as, wherever and whenever it runs. `times` may be -1. */
PMU_INLINE void pmu_count_insn(uint64_t *totals, const struct pmu_insn *insn, uint64_t times)
{
    for (unsigned i = 0; i < insn->access_count; i++)
        pmu_count_accesses(totals, insn->accesses[i].kind, times);
    totals[PMU_SIG_INSTRUCTIONS] += times;
    totals[PMU_SIG_UOPS] += pmu_insn_uops(insn) * times;
    totals[PMU_SIG_LOCKED] += insn->flags & PMU_INSN_LOCKED ? times : 0;
    totals[insn->signal] += times;
}

static inline struct pmu_delayed pmu_delayed_of(uint64_t pc, const struct pmu_insn *insn)
{
    return (struct pmu_delayed){pc, insn->branch, pmu_insn_conditional(insn),
                                insn->flags & PMU_INSN_ANNULS};
}

/* Execution goes on at `pc` after a delayed branch or its slot, which ended at `after`. */
void pmu_delayed_arrive(struct pmu_pipeline *pipeline, uint64_t after, uint64_t pc, bool user);

/* Holds the front end until `time`, and returns the slots that retirement loses by it. */
static inline int32_t pmu_stall(struct pmu_flow *flow, int32_t time)
{
    int32_t lost = pmu_later(time - flow->retire, 0);

    flow->dispatch = pmu_later(flow->dispatch, time);
    flow->retire += lost;
    return lost;
}

/* The window is kept in branches. One that ends a long run of instructions stands for several. */
static inline unsigned pmu_window_turns(uint32_t run)
{
    return run < PMU_LONG_RUN ? 1 : pmu_min(run / PMU_INSNS_PER_BRANCH, PMU_MOST_WINDOW);
}

/* Makes room for the turns of a whole lap. */
static inline void pmu_window_rewind(struct pmu_pipeline *pipeline)
{
    struct pmu_progress *now = &pipeline->now;

    if (PMU_LIKELY(now->window_start < PMU_LONGEST_LAP))
        return;
    memcpy(now->branch_retires, &now->branch_retires[now->window_start],
           pipeline->window_branches * sizeof *now->branch_retires);
    now->window_start = 0;
}

/*
 * Puts a branch in the window, `turns` times. Dispatch waits for those that make room for it to
 * retire, and they do so in order.
 */
static inline void pmu_window_turn(struct pmu_pipeline *pipeline, int32_t retire, size_t turns)
{
    struct pmu_progress *now = &pipeline->now;

    pmu_window_rewind(pipeline);

    int32_t *window = &now->branch_retires[now->window_start],
            *end = window + pipeline->window_branches;
    for (size_t turn = 0; turn < turns; turn++)
        end[turn] = retire;
    now->window_start += turns;
    now->flow.dispatch = pmu_later(now->flow.dispatch, window[turns - 1]);
}

/* A branch whose outcome is known. `done` is when the core knew. */
struct pmu_outcome {
    uint64_t from, to;
    int32_t done;
    uint8_t kind, length;
    bool conditional, taken, to_user;
};

/* Counts a branch, and if it was mispredicted holds the front end. That takes no host branch. */
PMU_INLINE void pmu_branch_count(struct pmu_pipeline *pipeline, size_t kind, size_t taken,
                                 bool wrong, int32_t done)
{
    uint64_t *totals = pipeline->totals;

    totals[PMU_SIG_BRANCH(kind, taken, wrong)]++;
    totals[PMU_SIG_RECOVERY_SLOTS] +=
        pmu_stall(&pipeline->now.flow, (done + pipeline->costs.mispredict) & -(int32_t)wrong);
}

/* Predicts, counts and traces a branch. Returns whether it was mispredicted. */
PMU_INLINE bool pmu_branch_judge(struct pmu_pipeline *pipeline, struct pmu_outcome branch)
{
    struct pmu_progress *now = &pipeline->now;
    bool wrong =
        branch.conditional &&
        pmu_predict_direction(&pipeline->predictor, pmu_predictor_mix(branch.from), branch.taken);

    if (branch.kind != PMU_BRANCH_CONDITIONAL && branch.taken)
        wrong |= pmu_predict_target(&pipeline->predictor, branch.kind, branch.from,
                                    branch.from + branch.length, branch.to);
    pmu_branch_count(pipeline, branch.kind, branch.taken, wrong, branch.done);
    if (now->trace_branches && branch.taken)
        *pipeline->trail_end++ = (struct pmu_branch){
            branch.from, branch.to, branch.kind, branch.length, wrong, now->user, branch.to_user};
    return wrong;
}

/* Hands the observer the branches that have been traced. */
static inline void pmu_trail_show(struct pmu_pipeline *pipeline)
{
    if (pipeline->trail_end != pipeline->trail)
        pipeline->observer.branches(pipeline->observer.context, pipeline->trail,
                                    pipeline->trail_end - pipeline->trail);
    pipeline->trail_end = pipeline->trail;
}

#endif
