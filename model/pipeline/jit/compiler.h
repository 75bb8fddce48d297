/* What the files that write a block's code share. */
#ifndef MODEL_PIPELINE_JIT_COMPILER_H
#define MODEL_PIPELINE_JIT_COMPILER_H

#include "model/pipeline/jit/dataflow.h"

struct pmu_compiler {
    const struct pmu_pipeline *pipeline;
    struct pmu_block *block;
    const uint64_t *record; /* of its last run */
    const struct pmu_arena *arena;
    struct host_code *usual, *seldom;
    int32_t span;            /* the most that the block can add to the time, if its accesses hit */
    const uint8_t *back_out; /* undoes the way in, and leaves */
    struct pmu_dataflow flow;
};

static inline struct host_operand pmu_total_of(const struct pmu_compiler *compiler, unsigned signal)
{
    return plus(compiler->block->user ? IN_PIPELINE(now.totals[1]) : IN_PIPELINE(now.totals[0]),
                signal * sizeof(uint64_t));
}

static inline void pmu_compile_count(struct pmu_compiler *compiler, unsigned signal, uint64_t n)
{
    if (n)
        emit_n(compiler->usual, ADD_N | WIDE, pmu_total_of(compiler, signal), (int32_t)n);
}

/* All that follows the block's instructions, the last of which has its result at `done`. */
void pmu_compile_ending(struct pmu_compiler *compiler, struct pmu_time done);

#endif
