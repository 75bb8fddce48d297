/* Emits a block's prologue, its counts and its instructions. Slow paths go to the cold code. */
#include "model/pipeline/jit/following.h"

/* Upper bounds on the size of the hot code, and on that of the cold. */
enum {
    BYTES_PER_BLOCK = 2048,
    BYTES_PER_LINE = 32,
    BYTES_PER_INSN = 320,
    BYTES_PER_ACCESS = 480 + 16 * PMU_MOST_UNSTORED
};

enum { HOST_LINE = 64, LOG_AHEAD = 24 * HOST_LINE };

/*
 * As pmu_fetch() where all hits. If a shortcut is closed, pmu_jit_fetch() may open it for another
 * try. Failing that, the interpreter will mark the same lines as used, in the same order.
 */
static void compile_fetch(struct pmu_compiler *compiler)
{
    const uint8_t *start = compiler->hot->next;
    const struct pmu_block *block = compiler->block;
    struct host_code *hot = compiler->hot, *cold = compiler->cold;
    uint64_t line = block->pc >> compiler->pipeline->line_shift;
    size_t shortcut = 0;

    if (compiler->pipeline->exact_only) {
        emit_n(hot, CMP_N, IN_PIPELINE(variant),
               (int32_t)pmu_variant_of(block->core_kind, block->features));
        emit_branch(hot, JUMP_IF + NOT_EQUAL, cold->next);
    } else {
        emit(hot, LOAD | WIDE, RDX, IN_BLOCK(tag));
        emit(hot, LOAD | WIDE, RCX, IN_PIPELINE(now.code_stamp));
        for (unsigned left = pmu_block_lines(block, compiler->pipeline); left--; line++) {
            shortcut = pmu_shortcut_of(line) * sizeof(struct pmu_shortcut);
            emit(hot, CMP | WIDE, RDX, plus(IN_PIPELINE(code.l1.shortcuts[0].va), shortcut));
            emit_branch(hot, JUMP_IF + NOT_EQUAL, cold->next);
            emit(hot, LOAD_WORD, RAX, plus(IN_PIPELINE(code.l1.shortcuts[0].way), shortcut));
            emit(hot, STORE | WIDE, RCX,
                 indexed(IN_PIPELINE(code.l1.stamps), RAX, sizeof(uint64_t)));
        }
        emit(hot, LOAD_WORD, RAX, plus(IN_PIPELINE(code.l1.shortcuts[0].tlb_entry), shortcut));
        emit_store_byte(hot, indexed(IN_PIPELINE(code.tlb.used), RAX, sizeof(bool)), true);
    }
    emit_branch(cold, CALL, compiler->arena->fetch);
    emit_branch(cold, JUMP_IF + NOT_EQUAL, start);
    emit_bytes(cold, RETURN, 1);
}

/*
 * Returns to C, so that the block is interpreted, unless: L1I and the ITLB hold all of it; the log
 * has a record after it; it will end before the deadline, provided that its accesses hit; and any
 * follower is in its location already.
 */
static void compile_prologue(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    struct host_code *hot = compiler->hot, *cold = compiler->cold;
    int32_t record_bytes = block->words * (int32_t)sizeof(uint64_t);

    pmu_compile_location_check(compiler);
    if (block->delay_weight) {
        emit_n(hot, CMP_N | WIDE, IN_PIPELINE(chain.unfinished), 0);
        emit_branch(hot, JUMP_IF + EQUAL, compiler->arena->leave);
    }
    compile_fetch(compiler);
    if (block->features & PMU_JIT_BAILS_OUT)
        pmu_compile_has_time(hot, RETIRE, compiler->span, compiler->arena->leave);

    compiler->undo_prologue = cold->next;
    emit_n(cold, ADD_N, IN_PIPELINE(chain.steps_left), block->count);
    emit_n(hot, ADD_N | WIDE, in(CURSOR), record_bytes);
    emit(hot, CMP | WIDE, CURSOR, IN_PIPELINE(chain.end));
    emit_branch(hot, JUMP_IF + NOT_BELOW, cold->next);
    emit_n(cold, SUB_N | WIDE, in(CURSOR), record_bytes);
    emit_bytes(cold, RETURN, 1);
    emit_n(hot, SUB_N, IN_PIPELINE(chain.steps_left), block->count);
    emit_branch(hot, JUMP_IF + NOT_GREATER, compiler->undo_prologue);
    /* Another thread wrote the log, so it is not in this host core's cache. */
    for (int32_t back = 0; back < record_bytes; back += HOST_LINE)
        emit(hot, PREFETCH, 0, at(CURSOR, LOG_AHEAD - back));
}

/* One instruction and one micro-op for each step are left out: pmu_jit_run() adds those in bulk. */
static void compile_counts(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    const struct pmu_insn *insn = pmu_block_first(block);
    uint64_t totals[PMU_SIG_UOPS + 1] = {0};

    for (unsigned n = 0; n < block->count; n++, insn = pmu_insn_next(insn))
        pmu_count_insn(totals, &compiler->pipeline->costs, insn, 1);
    totals[PMU_SIG_UOPS] -= block->count;
    for (unsigned signal = PMU_SIG_INSTRUCTIONS + 1; signal < PMU_COUNT(totals); signal++)
        pmu_compile_count(compiler, signal, totals[signal]);
    pmu_compile_count(compiler, PMU_SIG_FETCHES + block->page_class,
                      pmu_block_fetches(block, compiler->pipeline));
}

/* Notes the counts and the time of a step that has `left` more after it in its block. */
static void compile_show(struct pmu_compiler *compiler, const struct pmu_insn *insn, unsigned left)
{
    struct host_code *hot = compiler->hot;
    uint64_t totals[PMU_SIG_UOPS + 1] = {0};

    if (!(compiler->block->features & PMU_JIT_SHOWS_STEPS))
        return;
    pmu_count_insn(totals, &compiler->pipeline->costs, insn, 1);

    uint64_t counts = totals[PMU_SIG_UOPS] << PMU_STEP_UOPS | (uint64_t)insn->signal
                                                                  << PMU_STEP_CLASS;
    for (unsigned signal = PMU_SIG_INSTRUCTIONS; signal <= PMU_SIG_LOCKED; signal++)
        counts |= totals[signal] << PMU_STEP_BITS * (signal - PMU_SIG_INSTRUCTIONS);
    pmu_dataflow_retire(&compiler->flow);
    emit(hot, LOAD, RAX, IN_PIPELINE(chain.steps_left));
    emit(hot, STORE, RETIRE,
         indexed(plus(IN_PIPELINE(step_times), left * sizeof(int32_t)), RAX, sizeof(int32_t)));
    emit_constant(hot, RCX, counts);
    emit(hot, STORE | WIDE, RCX,
         indexed(plus(IN_PIPELINE(step_counts), left * sizeof counts), RAX, sizeof counts));
}

/* Returns when the last result is ready. */
static struct pmu_time compile_insns(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    const struct pmu_insn *insn = pmu_block_first(block);
    unsigned words_left = block->words - 1;
    struct pmu_time done = {0};

    pmu_dataflow_begin(&compiler->flow, compiler->hot, &compiler->pipeline->costs);
    for (unsigned left = block->count; left; left--, insn = pmu_insn_next(insn)) {
        struct pmu_time ends[PMU_MOST_ENDS];
        size_t held = 0;

        for (unsigned i = 0; i < insn->access_count; i++) {
            if (held == PMU_MOST_ENDS) {
                ends[0] = pmu_dataflow_latest(&compiler->flow, NULL, 0, ends, held);
                held = 1;
            }
            ends[held++] =
                pmu_compile_access(compiler, insn, &insn->accesses[i], left, words_left--);
        }
        done = pmu_dataflow_execute(&compiler->flow, insn, ends, held);
        pmu_compile_forwarding(compiler, insn, done, words_left + 1);
        compiler->pc += insn->length;
        compile_show(compiler, insn, left - 1);
        pmu_compile_charge(compiler, insn, block->count - left);
    }
    pmu_dataflow_end(&compiler->flow);
    return done;
}

/* In place of compile_insns(), with `exact_only`. */
static struct pmu_time compile_steps(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    const struct pmu_insn *insn = pmu_block_first(block);
    struct pmu_dataflow *flow = &compiler->flow;
    unsigned words_left = block->words - 1;

    pmu_dataflow_begin(flow, compiler->hot, &compiler->pipeline->costs);
    for (unsigned n = 0; n < block->count; n++, insn = pmu_insn_next(insn)) {
        for (const struct pmu_access *access = insn->accesses;
             access < insn->accesses + insn->access_count; access++, words_left--)
            if (access->size > 1)
                pmu_compile_split(compiler, (struct pmu_site){access->size, access->kind,
                                                              .words_left = words_left});
        flow->dispatched += flow->costs->cycle;
        flow->uops += flow->costs->cycle;
        compile_show(compiler, insn, block->count - 1 - n);
        pmu_compile_charge(compiler, insn, n);
    }
    pmu_dataflow_end(flow);
    return (struct pmu_time){RETIRE, 0};
}

/* The most time that the block can take if all its accesses hit; 0 if it cannot be compiled. */
static int32_t span_of(const struct pmu_block *block, const struct pmu_pipeline *pipeline)
{
    const struct pmu_costs *costs = &pipeline->costs;
    const struct pmu_insn *insn = pmu_block_first(block);
    int32_t span = costs->mispredict;

    if (!block->bytes || (block->pc ^ (pmu_block_after(block) - 1)) >> PMU_FRONT_SHIFT)
        return 0;
    for (unsigned n = 0; n < block->count; n++, insn = pmu_insn_next(insn)) {
        if (insn->flags & PMU_INSN_FENCE || insn->branch >= PMU_BRANCH_FAR)
            return 0;
        for (unsigned i = 0; i < insn->access_count; i++)
            if (!pmu_access_is_plain(pipeline, &insn->accesses[i]))
                return 0;
        span += pmu_insn_uops(insn) + costs->units[insn->unit] + costs->ports[insn->unit] +
                costs->sources[PMU_SOURCE_L1] + costs->forward;
    }
    return pipeline->exact_only ? block->count * costs->cycle : span;
}

/* Whether the block has just run as the delay slot of an annulling conditional branch. */
static bool is_delay_slot(const struct pmu_block *block, const struct pmu_progress *now)
{
    return now->delayed.kind == PMU_BRANCH_CONDITIONAL && now->delayed.annuls &&
           block->pc == now->delayed.from + PMU_DELAY_BYTES && block->bytes == PMU_DELAY_BYTES &&
           pmu_block_is_lone(block) && now->since_branch <= PMU_MAX_BLOCK + 1;
}

void pmu_jit_compile(struct pmu_pipeline *pipeline, const uint64_t *record)
{
    struct pmu_block *block = pmu_block_of(record);
    int32_t span = span_of(block, pipeline);

    if (!span || (pipeline->follower && !pmu_can_follow(block)))
        return;
    block->arena = pmu_jit_reserve(pipeline, BYTES_PER_BLOCK + block->count * BYTES_PER_INSN +
                                                 pmu_block_lines(block, pipeline) * BYTES_PER_LINE +
                                                 pmu_following_bytes(pipeline, block) +
                                                 (block->words - 1) * BYTES_PER_ACCESS);
    if (!block->arena)
        return;
    /* If the ITLB's front holds another page by now, pmu_jit_fetch() will outdate this code. */
    block->page_class = pmu_code_page(pipeline, block)->page_class;
    block->features = pipeline->shared->features;
    block->core_kind = pipeline->kind;
    block->tag =
        pmu_code_tag(block->pc, block->page_class, pmu_variant_of(pipeline->kind, block->features));
    if (is_delay_slot(block, &pipeline->now)) {
        block->delay_weight = pmu_window_weight(pipeline->now.since_branch);
        block->branch_length = 2 * PMU_DELAY_BYTES;
    }

    struct pmu_compiler compiler;
    compiler.pipeline = pipeline;
    compiler.block = block;
    compiler.record = record;
    compiler.pc = block->pc;
    compiler.span = span;
    compiler.charges = pipeline->follower && block->locations[0]->costs;
    compiler.line_start = pmu_block_first(block);
    compiler.arena = block->arena;
    compiler.hot = &block->arena->hot;
    compiler.cold = &block->arena->cold;

    block->entry = (void (*)(void))compiler.hot->next;
    compile_prologue(&compiler);
    compile_counts(&compiler);
    pmu_compile_ending(&compiler,
                       pipeline->exact_only ? compile_steps(&compiler) : compile_insns(&compiler));
}
