#ifndef MODEL_PIPELINE_BLOCK_H
#define MODEL_PIPELINE_BLOCK_H

#include "model/pipeline/pipeline.h"

struct pmu_block {
    /* Compiled code jumps here to run the block. Until it has code of its own, this only returns.
     */
    void (*entry)(void);
    uint64_t pc;
    uint64_t code_version;   /* at which its fetch was last found to hit */
    struct pmu_arena *arena; /* that holds its code, or null */
    uint16_t words;          /* of its record in the log */
    uint16_t bytes;
    uint8_t count;
    uint8_t runs, period; /* on its way to being compiled */
    uint8_t slot_turns;   /* if its code is for an annulling branch's slot: those of the window */
    uint8_t page_class, perf_shift; /* of its page */
    uint8_t demands;                /* that its code meets */
    bool outdated; /* its code is for another class of page, or for fewer demands */
    bool user, conditional;
    bool is_straight; /* it has no branch, and is too long to be a slot */
    /* The kind of branch that its end settles, and how far before the end that starts. */
    uint8_t branch, branch_length;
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

/* Those that its code counts. A slot comes after its branch, whose line the front end still has. */
static inline unsigned pmu_block_fetches(const struct pmu_block *block,
                                         const struct pmu_pipeline *pipeline)
{
    return pmu_block_lines(block, pipeline) -
           (block->slot_turns && block->pc & PMU_MASK(pipeline->line_shift));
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

/* Retires the instructions of the block in `record` from `first` up to `end`, one at a time. */
void pmu_block_retire(struct pmu_pipeline *pipeline, const uint64_t *record, unsigned first,
                      unsigned end);

/* Makes it a block that has never run. */
void pmu_block_drop_code(struct pmu_block *block);

#endif
