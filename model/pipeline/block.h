/* A block as the pipeline keeps it: its instructions, and the state of its compiled code. */
#ifndef MODEL_PIPELINE_BLOCK_H
#define MODEL_PIPELINE_BLOCK_H

#include "model/pipeline/pipeline.h"

struct pmu_block {
    /* Compiled code jumps here to run the block. If that is not compiled, this just returns. */
    void (*entry)(void);
    uint64_t pc;
    uint64_t tag;            /* the pmu_code_tag() that its code was made for */
    struct pmu_arena *arena; /* that holds its code, or null */
    /* Of each instruction, once a follower has been asked; or null. */
    struct pmu_location_head **locations;
    uint16_t words; /* the length of its record in the log */
    uint16_t bytes;
    uint8_t count;
    uint8_t runs, period; /* how often it has run, and in which period; see log.c */
    uint8_t delay_weight; /* if compiled as a delay slot, its branch's window weight; else 0 */
    uint8_t page_class;
    uint8_t core_kind, stray_runs; /* the kind that its code is for, and its runs on others */
    uint8_t features;              /* the PMU_JIT_ bits that its code has */
    bool outdated;                 /* its code assumes another page class, or other features */
    bool user, conditional;
    bool is_straight; /* it has no branch, and is too long to be a delay slot */
    /* The kind of branch that is resolved at its end, and the bytes from that branch to the end. */
    uint8_t branch, branch_length;
    /* The same for a delayed branch, resolved here or not. Both are 0 if it has none. */
    uint8_t delayed_kind, delayed_bytes;
    bool annuls; /* that branch has PMU_INSN_ANNULS */
    /* Its instructions, each cut short after the last access that it has. */
    _Alignas(struct pmu_insn) uint8_t insns[];
};

static inline struct pmu_block *pmu_block_of(const uint64_t *record)
{
    return (struct pmu_block *)(uintptr_t)(record[0] & ~UINT64_C(1));
}

/* Whether the source says that the branch was mispredicted. See model/early.h. */
static inline bool pmu_was_wrong(const uint64_t *record)
{
    return record[0] & 1;
}

static inline uint64_t pmu_block_after(const struct pmu_block *block)
{
    return block->pc + block->bytes;
}

static inline uint64_t pmu_block_branch_pc(const struct pmu_block *block)
{
    return pmu_block_after(block) - block->branch_length;
}

/* One instruction, and no branch. */
static inline bool pmu_block_is_lone(const struct pmu_block *block)
{
    return block->count == 1 && !block->branch && !block->delayed_bytes;
}

static inline unsigned pmu_block_lines(const struct pmu_block *block,
                                       const struct pmu_pipeline *pipeline)
{
    unsigned shift = pipeline->line_shift;

    return ((pmu_block_after(block) - 1) >> shift) - (block->pc >> shift) + 1;
}

/* The L1I lookups that its code counts. A delay slot in its branch's line needs none. */
static inline unsigned pmu_block_fetches(const struct pmu_block *block,
                                         const struct pmu_pipeline *pipeline)
{
    return pmu_block_lines(block, pipeline) -
           (block->delay_weight && block->pc & PMU_MASK(pipeline->line_shift));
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

/* Interprets the instructions of the block in `record`, from `first` to just before `end`. */
void pmu_block_retire(struct pmu_pipeline *pipeline, const uint64_t *record, unsigned first,
                      unsigned end);

/* Asks the follower for the block's locations. They stay null if memory has run out. */
void pmu_block_locate(struct pmu_block *block, const struct pmu_follower *follower);

/* Discards its compiled code, and forgets that it has run. */
void pmu_block_drop_code(struct pmu_block *block);

#endif
