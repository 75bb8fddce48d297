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
    PMU_STREAMS = 32,
    PMU_WALK_CACHE = 64,
    PMU_BRANCH_RING = 256,
    PMU_MISS_RING = 256,
    PMU_SHARER_LINES = 1 << 20,
    PMU_LONG_RUN = 16,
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
    struct pmu_shown {
        uint8_t page_class, perf_shift;
    } shown[PMU_FRONT_PAGES]; /* beside the TLB's front */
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
    uint32_t branch_count, run; /* `run`: instructions since the last branch */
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
    /* Changes with each miss or flush of L1I or the ITLB. No two pipelines have the same. */
    uint64_t code_version;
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

/* The latest time at which memory may answer a step that begins now. */
static inline int32_t pmu_ceiling(const struct pmu_pipeline *pipeline)
{
    return pipeline->now.flow.retire + pipeline->costs.longest_wait;
}

static inline uint64_t pmu_slots(const struct pmu_pipeline *pipeline)
{
    return pipeline->now.epoch + (uint64_t)pipeline->now.flow.retire;
}

/*
 * The quick way for the usual access: one that lies in a line that L1 has in a high enough state,
 * on a page at the TLB's front. If so, stamps the line and returns true.
 */
PMU_INLINE bool pmu_side_hit(struct pmu_side *side, unsigned line_shift, uint64_t va,
                             uint64_t extent, uint64_t slack, uint64_t stamp)
{
    const struct pmu_tlb_front *front = &side->tlb.front[pmu_tlb_front_index(va)];
    uint64_t pa = va + front->offset;
    size_t way = side->l1.guesses[(pa >> line_shift) % PMU_L1_GUESSES];

    /* The guess lies in the set of the first byte, so it cannot hold a later line of the access. */
    if (PMU_UNLIKELY(front->page != va >> PMU_FRONT_SHIFT) ||
        PMU_UNLIKELY(!pmu_l1_serves(&side->l1, way, (pa + extent) >> line_shift, slack)))
        return false;
    side->l1.stamps[way] = stamp;
    return true;
}

/* Whether pmu_side_hit() can speak for an access. */
static inline bool pmu_access_is_plain(const struct pmu_pipeline *pipeline,
                                       const struct pmu_access *access)
{
    return access->kind != PMU_ACCESS_FLUSH && access->size <= PMU_BIT(pipeline->line_shift);
}

static inline unsigned pmu_access_extent(const struct pmu_access *access)
{
    return access->size - (access->size > 0);
}

static inline unsigned pmu_access_slack(const struct pmu_access *access)
{
    return pmu_line_slack(pmu_access_writes(access->kind) ? PMU_LINE_DIRTY : PMU_LINE_CLEAN);
}

/* translate.c */

struct pmu_lookup {
    uint64_t offset;
    int32_t walk; /* its length in slots */
    struct pmu_shown page;
    bool missed, walked, absent, uncached;
};

/* Brings a page back to the front if the first-level TLB has it. */
bool pmu_translate_again(struct pmu_pipeline *pipeline, struct pmu_side *path, uint64_t va);
void pmu_translate_behind(struct pmu_pipeline *pipeline, struct pmu_side *path,
                          enum pmu_tlb_side side, uint64_t va, struct pmu_lookup *lookup);

static inline struct pmu_lookup pmu_translate(struct pmu_pipeline *pipeline, enum pmu_tlb_side side,
                                              uint64_t va)
{
    struct pmu_side *path = side == PMU_TLB_FETCH ? &pipeline->code : &pipeline->data;
    unsigned index = pmu_tlb_front_index(va);

    if (path->tlb.front[index].page == va >> PMU_FRONT_SHIFT)
        return (struct pmu_lookup){.offset = path->tlb.front[index].offset,
                                   .page = path->shown[index]};

    struct pmu_lookup lookup = {0};
    pmu_translate_behind(pipeline, path, side, va, &lookup);
    return lookup;
}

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

static inline void pmu_count_accesses(uint64_t *totals, enum pmu_access_kind kind, uint64_t count)
{
    totals[PMU_SIG_LOADS] += pmu_access_reads(kind) * count;
    totals[PMU_SIG_STORES] += pmu_access_writes(kind) * count;
    totals[PMU_SIG_MODIFIES] += (kind == PMU_ACCESS_MODIFY) * count;
}

static inline struct pmu_delayed pmu_delayed_of(uint64_t pc, const struct pmu_insn *insn)
{
    return (struct pmu_delayed){pc, insn->branch, pmu_insn_conditional(insn),
                                insn->flags & PMU_INSN_ANNULS};
}

/* Execution goes on at `pc` after a delayed branch or its slot, which ended at `after`. */
void pmu_delayed_arrive(struct pmu_pipeline *pipeline, uint64_t after, uint64_t pc, bool user);

/* Holds the front end until `time`, and returns the slots that retirement loses by it. */
static inline int32_t pmu_stall(int32_t *dispatch, int32_t *retire, int32_t time)
{
    int32_t lost = pmu_later(time - *retire, 0);

    *dispatch = pmu_later(*dispatch, time);
    *retire += lost;
    return lost;
}

/* Puts a branch in the window, and returns when the one that makes room for it retired. */
PMU_INLINE int32_t pmu_window_turn(struct pmu_pipeline *pipeline, int32_t retire)
{
    struct pmu_progress *now = &pipeline->now;
    uint32_t count = now->branch_count++;

    now->branch_retires[(count + pipeline->window_branches) % PMU_BRANCH_RING] = retire;
    return now->branch_retires[count % PMU_BRANCH_RING];
}

/* A branch whose outcome is known. `done` is when the core knew. */
struct pmu_outcome {
    uint64_t from, to;
    uint32_t site;
    uint32_t run; /* instructions since the last branch, this one included */
    int32_t done;
    uint8_t kind, length;
    bool conditional, taken, to_user, traced;
};

void pmu_branch_trace(struct pmu_pipeline *pipeline, uint64_t from, uint64_t to, unsigned kind,
                      unsigned length, bool wrong, bool to_user);

/*
 * All that follows from a branch's outcome, on times and totals that the caller may be keeping in
 * registers. Returns whether it was mispredicted.
 */
PMU_INLINE bool pmu_branch_settle(struct pmu_pipeline *pipeline, struct pmu_outcome branch,
                                  int32_t *dispatch, int32_t *retire, uint64_t *totals)
{
    bool wrong = branch.conditional &&
                 pmu_predict_direction(&pipeline->predictor, branch.site, branch.taken);

    if (branch.kind != PMU_BRANCH_CONDITIONAL && branch.taken)
        wrong |= pmu_predict_target(&pipeline->predictor, branch.kind, branch.from,
                                    branch.from + branch.length, branch.to);

    /* The window is kept in branches. One that ends a long run stands for several. */
    if (PMU_UNLIKELY(branch.run >= PMU_LONG_RUN))
        for (uint64_t n = pmu_min(branch.run / PMU_INSNS_PER_BRANCH, PMU_BRANCH_RING); --n;)
            *dispatch = pmu_later(*dispatch, pmu_window_turn(pipeline, *retire));
    *dispatch = pmu_later(*dispatch, pmu_window_turn(pipeline, *retire));

    if (PMU_UNLIKELY(wrong)) {
        totals[PMU_SIG_BRANCH(branch.kind, branch.taken, true)]++;
        totals[PMU_SIG_RECOVERY_SLOTS] +=
            pmu_stall(dispatch, retire, branch.done + pipeline->costs.mispredict);
    } else {
        totals[PMU_SIG_BRANCH((size_t)branch.kind, (size_t)branch.taken, false)]++;
    }
    if (branch.traced && branch.taken)
        pmu_branch_trace(pipeline, branch.from, branch.to, branch.kind, branch.length, wrong,
                         branch.to_user);
    return wrong;
}

#endif
