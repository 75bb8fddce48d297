/* The state of compiling one block. Its functions emit code, to be run later. */
#ifndef MODEL_PIPELINE_JIT_COMPILER_H
#define MODEL_PIPELINE_JIT_COMPILER_H

#include "model/pipeline/jit/dataflow.h"

struct pmu_compiler {
    const struct pmu_pipeline *pipeline;
    struct pmu_block *block;
    const uint64_t *record; /* in the log, from the run that made it hot */
    uint64_t pc;            /* of the instruction being compiled */
    const struct pmu_arena *arena;
    struct host_code *hot, *cold;
    int32_t span; /* the most that the block can add to the time, if its accesses hit */
    const uint8_t *undo_prologue; /* code that returns to C as if the block had not been entered */
    struct pmu_dataflow flow;
    unsigned weight;                   /* of its branch, in the window */
    bool charges;                      /* the code charges a follower's locations */
    const struct pmu_insn *line_start; /* the first instruction that it has yet to charge */
};

static inline struct host_operand pmu_total_of(const struct pmu_compiler *compiler, unsigned signal)
{
    return plus(compiler->block->user ? IN_PIPELINE(now.totals[1]) : IN_PIPELINE(now.totals[0]),
                signal * sizeof(uint64_t));
}

static inline void pmu_compile_count(struct pmu_compiler *compiler, unsigned signal, uint64_t n)
{
    if (n && (!compiler->pipeline->exact_only || pmu_is_kept_exactly(signal)))
        emit_n(compiler->hot, ADD_N | WIDE, pmu_total_of(compiler, signal), (int32_t)n);
}

/* Jumps to `if_not` unless the time in `now`, plus `span`, is still before the deadline. */
static inline void pmu_compile_has_time(struct host_code *code, enum host_reg now, int32_t span,
                                        const uint8_t *if_not)
{
    emit(code, LEA, RAX, at(now, span));
    emit(code, CMP, RAX, IN_PIPELINE(chain.time_limit));
    emit_branch(code, JUMP_IF + NOT_LESS, if_not);
}

/* Emits an access, with its call to pmu_jit_access() in the cold code. Returns when it ends. */
struct pmu_time pmu_compile_access(struct pmu_compiler *compiler, const struct pmu_insn *insn,
                                   const struct pmu_access *access, unsigned steps_left,
                                   unsigned words_left);
/* After an instruction whose result is ready at `done`: keeps that time if it stores it. */
void pmu_compile_forwarding(struct pmu_compiler *compiler, const struct pmu_insn *insn,
                            struct pmu_time done, unsigned words_left);
/* With `exact_only`, only an access that spans two lines has more to count. */
void pmu_compile_split(struct pmu_compiler *compiler, struct pmu_site site);

/* Emits the block's branch and the jump to the next block. Its last result is ready at `done`. */
void pmu_compile_ending(struct pmu_compiler *compiler, struct pmu_time done);

#endif
