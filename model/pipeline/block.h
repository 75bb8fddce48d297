/*
 * A block that has run a few times gets a summary: what its instructions do to the pipeline, all
 * at once, provided that every access hits in L1 and its TLB.
 */
#ifndef MODEL_PIPELINE_BLOCK_H
#define MODEL_PIPELINE_BLOCK_H

#include "model/pipeline/pipeline.h"

enum {
    PMU_TILE_INPUTS = 5,
    PMU_TILE_OUTPUTS = 6,
    PMU_TILE_NARROW = 3, /* most tiles have no more of either */
    PMU_LANE_RETIRE = PMU_TILE_OUTPUTS,
    PMU_LANE_DONE, /* the last instruction's result */
    PMU_LANES,
};

/*
 * The timing of a run of instructions, as a matrix in the algebra of maxima and sums: each lane
 * is the latest, over the dispatch time and the input registers, of that time plus its delay.
 */
struct pmu_tile {
    int32_t delays[1 + PMU_TILE_INPUTS][PMU_LANES];
    uint8_t inputs[PMU_TILE_INPUTS], outputs[PMU_TILE_OUTPUTS];
    bool is_narrow;
    int16_t uops, slots;
};

/* The totals that most blocks add to, as the lanes of one vector. Fetches come last, by page class.
 */
enum { PMU_SUMMED = 8, PMU_SUMMED_FETCHES = PMU_SUMMED - PMU_PAGE_CLASSES };

static const uint8_t pmu_summed_signals[PMU_SUMMED] = {
    PMU_SIG_INSTRUCTIONS, PMU_SIG_LOADS,       PMU_SIG_STORES,      PMU_SIG_MODIFIES,
    PMU_SIG_UOPS,         PMU_SIG_FETCHES + 0, PMU_SIG_FETCHES + 1, PMU_SIG_FETCHES + 2,
};

/* After its tiles come its accesses, and after those the signals that have no lane. */
struct pmu_summary {
    uint64_t code_version; /* at which its fetch was last found to hit */
    struct pmu_shown page;

    uint64_t after; /* the address that follows it */
    int32_t span;   /* the most that it can add to the time */
    uint32_t site;  /* of its branch, for the predictor */
    uint8_t line_count, tile_count, signal_count;
    struct pmu_summary_access {
        uint8_t extent; /* size less one */
        uint8_t slack;
    } * accesses;
    uint32_t counts[PMU_SUMMED];
    struct pmu_summary_signal {
        uint8_t signal, count;
    } * signals;
    struct pmu_tile tiles[];
};

struct pmu_block {
    uint64_t pc;
    struct pmu_summary *summary;
    uint16_t words; /* of its record in the log */
    uint16_t bytes;
    uint8_t count, runs;
    uint8_t branch, branch_length;
    bool user, conditional;
    /* A delayed branch: how far before the end it starts, or 0, and what struct pmu_delayed needs.
     */
    uint8_t delayed_bytes, delayed_kind;
    bool annuls;
    /* Its instructions, each without the accesses that it does not have. */
    _Alignas(struct pmu_insn) uint8_t insns[];
};

static inline struct pmu_block *pmu_block_of(const uint64_t *record)
{
    return (struct pmu_block *)(uintptr_t)record[0];
}

static inline size_t pmu_insn_packed_size(const struct pmu_insn *insn)
{
    return offsetof(struct pmu_insn, accesses) + insn->access_count * sizeof *insn->accesses;
}

static inline const struct pmu_insn *pmu_block_first(const struct pmu_block *block)
{
    return (const struct pmu_insn *)block->insns;
}

static inline const struct pmu_insn *pmu_insn_next(const struct pmu_insn *insn)
{
    return (const struct pmu_insn *)((const uint8_t *)insn + pmu_insn_packed_size(insn));
}

/* Gives the block a summary, unless it has an instruction that needs more than one can say. */
void pmu_block_summarize(struct pmu_block *block, const struct pmu_pipeline *pipeline);

/*
 * Makes a block's accesses from `missed` on, and passes its instructions and steps. Its fetch has
 * hit, and no look may be due. Returns when its last result is ready.
 */
int32_t pmu_block_time(struct pmu_pipeline *pipeline, const uint64_t *record,
                       const uint64_t *missed);

#endif
