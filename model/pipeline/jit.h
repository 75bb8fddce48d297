/*
 * The JIT compiles the model's work for a hot block, not the guest's code, into x86-64 code. That
 * code adds the block's counts, computes its times, handles L1 hits and correct predictions, calls
 * helpers in C for the rest, and jumps straight to the block of the next record.
 *
 * In jit/, compile.c emits a block's prologue, accesses.c its accesses, dataflow.c its timing and
 * ending.c its branch. helpers.c has the helpers, and arena.c the memory. chain.c enters the code,
 * and after it returns makes the state what the interpreter would have left. following.c serves a
 * profiler.
 */
#ifndef MODEL_PIPELINE_JIT_H
#define MODEL_PIPELINE_JIT_H

#include "base/assembler.h"
#include "model/pipeline/block.h"

/* What compiled code keeps in host registers. RAX and RCX are scratch; the rest hold times. */
#define NOW RBX    /* &pipeline->now */
#define CURSOR RBP /* the block's record in the log; after the prologue, the next record */
#define DISPATCH R12
#define RETIRE R13
#define WINDOW R14 /* &now.branch_retires[now.window_start] */
#define STAMP R15
#define BLOCK RDI /* the block being entered; holds times in between */

#define IN_PIPELINE(member) \
    at(NOW, (int32_t)(offsetof(struct pmu_pipeline, member) - offsetof(struct pmu_pipeline, now)))
#define IN_BLOCK(member) at(BLOCK, offsetof(struct pmu_block, member))

static const uint8_t time_regs[] = {RSI, RDI, R8, R9, R10, R11, RDX};

/* Where an access lies in its block. It is passed in one register. */
struct pmu_site {
    uint16_t size;
    uint8_t kind;
    uint8_t steps_left;  /* of the block, from its instruction on */
    uint16_t words_left; /* of the record, from its address on */
    uint16_t dispatched; /* issue slots since the start of the block */
};

/* The block's entry in the ITLB, provided that its page is at the front. */
static inline const struct pmu_tlb_entry *pmu_code_page(const struct pmu_pipeline *pipeline,
                                                        const struct pmu_block *block)
{
    const struct pmu_tlb *itlb = &pipeline->code.tlb;

    return &itlb->entries[itlb->front[pmu_tlb_front_index(block->pc)].slot];
}

/* Whether the block's code fits, and the ITLB and L1I hold all of it. If so, opens its shortcuts.
 */
bool pmu_jit_fetch(struct pmu_pipeline *pipeline, struct pmu_block *block);

/* The most misses that one instruction's accesses can have, with their walks and prefetches. */
enum { PMU_MOST_MISSES = 16 * PMU_MAX_ACCESSES };

/*
 * Makes an access that has no shortcut. Returns how much longer it takes than a hit, or -1 with
 * nothing done if the instruction might reach a deadline in misses.
 */
int32_t pmu_jit_access(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t start,
                       int32_t retire, struct pmu_site site, int32_t dispatch);

/*
 * These resolve the branch of `block`, which is in the window already and was done at
 * `chain.start`. The second is for one that the predictor has seen, and got wrong.
 */
void pmu_jit_resolve(struct pmu_pipeline *pipeline, const uint64_t *cursor,
                     const struct pmu_block *block);
void pmu_jit_mispredict(struct pmu_pipeline *pipeline, const uint64_t *cursor,
                        const struct pmu_block *block, bool taken);

/* Executable memory for many blocks. Its users are those blocks and the pipeline that fills it. */
struct pmu_arena {
    _Atomic unsigned users;
    /* Slow paths lie apart, so that the hot code is dense in the host's caches. */
    struct host_code hot, cold;

    /* Runs a chain of blocks. Returns the first record that has not run. */
    const uint64_t *(*enter)(struct pmu_pipeline *pipeline, const uint64_t *record);
    /* Shared code: a return to C, and calls of the helpers that save the registers in use. */
    const uint8_t *leave;
    const uint8_t *fetch;  /* takes BLOCK and preserves it; sets the zero flag on a miss */
    const uint8_t *access; /* takes chain.start, the retire time in ECX and the pmu_site in RAX */
    const uint8_t *resolve, *mispredict; /* take `block` in RDX, and `taken` in ECX */
};

/* Loads BLOCK from the record at CURSOR, as pmu_block_of() does. */
static inline void pmu_emit_next_block(struct host_code *code, bool is_told)
{
    emit(code, LOAD | WIDE, BLOCK, at(CURSOR, 0));
    if (is_told)
        emit_n(code, AND_N | WIDE, in(BLOCK), ~1);
}

/* Emits a call of a function whose first argument is the place `first`. It uses RAX. */
static inline void pmu_emit_call(struct host_code *code, uintptr_t function,
                                 struct host_operand first)
{
    emit(code, LEA | WIDE, RDI, first);
    emit_constant(code, RAX, function);
    emit_indirect(code, CALL_AT, in(RAX));
}

/* Adds a user to an arena with `bytes` free for hot and for cold code. Null if the host refuses. */
struct pmu_arena *pmu_jit_reserve(struct pmu_pipeline *pipeline, size_t bytes);

/* Runs compiled blocks, stopping before any deadline. Returns the first record that has not run. */
const uint64_t *pmu_jit_run(struct pmu_pipeline *pipeline, const uint64_t *record,
                            const uint64_t *end);

/* Compiles the block that has just run, unless it needs the interpreter, as a fence does. */
void pmu_jit_compile(struct pmu_pipeline *pipeline, const uint64_t *record);

#endif
