/* The inside of the pipeline, shared by the files of this folder. */
#ifndef MODEL_PIPELINE_PIPELINE_H
#define MODEL_PIPELINE_PIPELINE_H

#include "base/bits.h"
#include "mmu/tlb.h"
#include "model/observer.h"
#include "model/pipeline/cache.h"
#include "model/pipeline/pages.h"
#include "model/pipeline/predictor.h"
#include "model/pipeline/timing.h"

enum {
    PMU_TLB_GUESSES = 1024,
    PMU_GUESS_SHIFT = 12,
    PMU_STREAMS = 32,
    PMU_WALK_CACHE = 64,
    PMU_BRANCH_RING = 256,
    PMU_MISS_RING = 256,
    PMU_SHARER_LINES = 1 << 20,
    PMU_INSNS_PER_BRANCH = 6, /* turns the window from instructions into branches */
};

#define PMU_NO_LINE UINT64_MAX

struct pmu_shared {
    struct pmu_geometry geometry;
    struct pmu_cache l3;
    struct pmu_traffic traffic;
    struct pmu_pipeline *cores[PMU_MAX_CORES];
    unsigned core_count;
    uint8_t *sharers; /* by line, with several cores: those that may hold it */
};

/* The way to memory for instructions, or for data. */
struct pmu_side {
    struct pmu_tlb tlb;
    struct pmu_tlb *l2_tlb;
    uint16_t guesses[PMU_TLB_GUESSES]; /* by page: the TLB slot it was last seen in */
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
    uint64_t fetch_line;      /* PMU_NO_LINE after a taken branch */
    uint64_t string_lines[2]; /* where a string instruction has got to */

    /* A branch that waits for its outcome. */
    bool branching, conditional;
    uint8_t branch_length; /* 0: it is `delayed` */
    int32_t branch_done;
    struct pmu_delayed delayed;

    int32_t last_taken;
    uint32_t branch_count;
    int32_t branch_retires[PMU_BRANCH_RING];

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
};

struct pmu_pipeline {
    struct pmu_progress now;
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
};

static inline uint64_t *pmu_totals(struct pmu_pipeline *pipeline)
{
    return pipeline->now.totals[pipeline->now.user];
}

static inline uint64_t pmu_slots(const struct pmu_pipeline *pipeline)
{
    return pipeline->now.epoch + (uint64_t)pipeline->now.flow.retire;
}

static inline enum pmu_page_class pmu_page_class(const struct pmu_pipeline *pipeline,
                                                 unsigned shift)
{
    return (shift > pipeline->page_shift) + (shift >= 30);
}

static inline struct pmu_tlb_entry *pmu_side_guess(struct pmu_side *side, uint64_t va)
{
    return &side->tlb.entries[side->guesses[(va >> PMU_GUESS_SHIFT) % PMU_TLB_GUESSES]];
}

/* translate.c */

struct pmu_lookup {
    struct pmu_tlb_entry page;
    int32_t walk; /* its length in slots */
    bool missed, walked, absent;
};

void pmu_translate(struct pmu_pipeline *pipeline, enum pmu_tlb_side side, uint64_t va,
                   struct pmu_lookup *lookup);
void pmu_translate_flush(struct pmu_pipeline *pipeline, enum pmu_flush what, uint64_t va);

/* hierarchy.c */

/* Gets a line into L1, or for a walk or the L2 prefetcher into L2, and says where it was. */
enum pmu_source pmu_line_request(struct pmu_pipeline *pipeline, enum pmu_request request,
                                 uint64_t line, bool write);
void pmu_line_flush(struct pmu_pipeline *pipeline, uint64_t line);
void pmu_hierarchy_flush(struct pmu_pipeline *pipeline);

/* prefetch.c */

/* Learns from a line that missed L1D, or that was prefetched and is now used. */
void pmu_prefetch_train(struct pmu_pipeline *pipeline, uint64_t line);

/* access.c */

/* Fetches what the front end lacks of an instruction. Memory may delay it until `ceiling`. */
void pmu_fetch(struct pmu_pipeline *pipeline, uint64_t pc, unsigned length, int32_t ceiling);

/* Makes a data access, without counting it, and returns when its instruction can go on. */
int32_t pmu_access(struct pmu_pipeline *pipeline, const struct pmu_access *access, uint64_t va,
                   int32_t ceiling, struct pmu_retired_access *record);

/* retire.c */

void pmu_count_accesses(uint64_t *totals, enum pmu_access_kind kind, uint64_t count);

static inline struct pmu_delayed pmu_delayed_of(uint64_t pc, const struct pmu_insn *insn)
{
    return (struct pmu_delayed){pc, insn->branch, pmu_insn_conditional(insn),
                                insn->flags & PMU_INSN_ANNULS};
}

/* Execution goes on at `pc` after a delayed branch or its slot, which ended at `after`. */
void pmu_delayed_arrive(struct pmu_pipeline *pipeline, uint64_t after, uint64_t pc, bool user);

/* Holds the front end until `time`, and charges the slots that retirement loses to `signal`. */
static inline void pmu_stall(struct pmu_pipeline *pipeline, int32_t time, enum pmu_signal signal)
{
    struct pmu_flow *flow = &pipeline->now.flow;

    flow->dispatch = pmu_later(flow->dispatch, time);
    pmu_totals(pipeline)[signal] += pmu_later(time - flow->retire, 0);
    flow->retire = pmu_later(flow->retire, time);
}

/*
 * All that follows from a branch's outcome. `branch` comes with everything but `mispredicted`;
 * `done` is when the core knew.
 */
static inline __attribute__((always_inline)) void pmu_branch_outcome(struct pmu_pipeline *pipeline,
                                                                     struct pmu_branch *branch,
                                                                     bool conditional, bool taken,
                                                                     int32_t done)
{
    struct pmu_progress *now = &pipeline->now;
    struct pmu_flow *flow = &now->flow;
    bool wrong = conditional && pmu_predict_direction(&pipeline->predictor, branch->from, taken);

    if (branch->kind != PMU_BRANCH_CONDITIONAL && taken)
        wrong |= pmu_predict_target(&pipeline->predictor, branch->kind, branch->from,
                                    branch->from + branch->length, branch->to);
    pmu_totals(pipeline)[PMU_SIG_BRANCH(branch->kind, taken, wrong)]++;

    /* The window holds so many branches, and the front end follows one taken branch a cycle. */
    now->branch_retires[++now->branch_count % PMU_BRANCH_RING] = flow->retire;
    int32_t room =
        now->branch_retires[(now->branch_count - pipeline->window_branches) % PMU_BRANCH_RING];
    int32_t dispatch = pmu_later(pmu_later(flow->dispatch, room),
                                 now->last_taken + (pipeline->costs.cycle & -(int32_t)taken));
    now->last_taken = pmu_later(now->last_taken, dispatch & -(int32_t)taken);
    now->fetch_line |= -(uint64_t)taken;
    flow->dispatch = dispatch;
    flow->retire = pmu_later(flow->retire, dispatch);

    if (PMU_UNLIKELY(wrong))
        pmu_stall(pipeline, done + pipeline->costs.mispredict, PMU_SIG_RECOVERY_SLOTS);
    branch->mispredicted = wrong;
    if (now->trace_branches && taken) {
        struct pmu_branch copy = *branch; /* lets the caller's stay in registers */

        pipeline->observer.branch(pipeline->observer.context, &copy);
    }
}

#endif
