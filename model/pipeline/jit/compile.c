/* The code for one block: its way in, its counts, its instructions and its branch. */
#include "model/pipeline/jit/dataflow.h"

/* Bounds on the code in either part of an arena. */
enum { BYTES_PER_BLOCK = 1024, BYTES_PER_INSN = 160, BYTES_PER_ACCESS = 256 };

enum { HOST_LINE = 64, LOG_AHEAD = 24 * HOST_LINE };

struct compiler {
    const struct pmu_pipeline *pipeline;
    struct pmu_block *block;
    const struct pmu_arena *arena;
    struct host_code *usual, *seldom;
    struct pmu_dataflow flow;
};

static struct host_operand plus(struct host_operand operand, size_t bytes)
{
    operand.offset += (int32_t)bytes;
    return operand;
}

static void count(struct compiler *compiler, struct host_code *code, unsigned signal, uint64_t n)
{
    struct host_operand totals =
        compiler->block->user ? IN_PIPELINE(now.totals[1]) : IN_PIPELINE(now.totals[0]);

    if (n)
        emit_n(code, ADD_N | WIDE, plus(totals, signal * sizeof(uint64_t)), (int32_t)n);
}

/* Leaves unless the block can surely run to its end. log.c decides the doubtful cases. */
static void compile_way_in(struct compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    struct host_code *usual = compiler->usual, *seldom = compiler->seldom;
    int32_t record_bytes = block->words * (int32_t)sizeof(uint64_t);

    emit(usual, LOAD | WIDE, RAX, IN_PIPELINE(code_version));
    emit(usual, CMP | WIDE, RAX, IN_BLOCK(code_version));
    emit_branch(usual, JUMP_IF + NOT_EQUAL, seldom->next);
    emit_branch(seldom, CALL, compiler->arena->fetch);
    emit_branch(seldom, JUMP_IF + NOT_EQUAL, usual->next);
    emit_bytes(seldom, RETURN, 1);

    emit(usual, LEA, RAX, at(RETIRE, pmu_block_worst_span(block, compiler->pipeline)));
    emit(usual, CMP, RAX, IN_PIPELINE(lap.time_limit));
    emit_branch(usual, JUMP_IF + NOT_LESS, compiler->arena->leave);

    const uint8_t *give_steps_back = seldom->next;
    emit_n(seldom, ADD_N, IN_PIPELINE(lap.steps_left), block->count);
    emit_n(usual, ADD_N | WIDE, in(CURSOR), record_bytes);
    emit(usual, CMP | WIDE, CURSOR, IN_PIPELINE(lap.end));
    emit_branch(usual, JUMP_IF + NOT_BELOW, seldom->next);
    emit_n(seldom, SUB_N | WIDE, in(CURSOR), record_bytes);
    emit_bytes(seldom, RETURN, 1);
    emit_n(usual, SUB_N, IN_PIPELINE(lap.steps_left), block->count);
    emit_branch(usual, JUMP_IF + NOT_GREATER, give_steps_back);
    /* The log comes from another core's cache, or from further still. */
    for (int32_t back = 0; back < record_bytes; back += HOST_LINE)
        emit(usual, PREFETCH, 0, at(CURSOR, LOG_AHEAD - back));
}

/* log.c adds an instruction and a micro-op for each step. */
static void compile_counts(struct compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    const struct pmu_insn *insn = pmu_block_first(block);
    uint64_t totals[PMU_SIG_UOPS + 1] = {0};

    for (unsigned n = 0; n < block->count; n++, insn = pmu_insn_next(insn)) {
        for (unsigned i = 0; i < insn->access_count; i++)
            pmu_count_accesses(totals, insn->accesses[i].kind, 1);
        totals[insn->signal]++;
        totals[PMU_SIG_LOCKED] += (insn->flags & PMU_INSN_LOCKED) != 0;
        totals[PMU_SIG_UOPS] += pmu_insn_uops(insn) - 1;
    }
    for (unsigned signal = PMU_SIG_NONE + 1; signal < PMU_COUNT(totals); signal++)
        count(compiler, compiler->usual, signal, totals[signal]);
    count(compiler, compiler->usual, PMU_SIG_FETCHES + block->page_class,
          pmu_block_lines(block, compiler->pipeline));
}

/* As pmu_data_hit(), going to `slow` where that fails. */
static void compile_shortcut(struct compiler *compiler, struct pmu_site site, const uint8_t *slow)
{
    enum { ENTRY_BYTES = sizeof(struct pmu_shortcut) };
    struct host_code *usual = compiler->usual;
    unsigned line_shift = compiler->pipeline->line_shift;

    emit(usual, LOAD | WIDE, RAX, at(CURSOR, -site.words_left * (int32_t)sizeof(uint64_t)));
    emit(usual, LOAD, RCX, in(RAX));
    emit_shift_right(usual, RCX, line_shift - __builtin_ctz(ENTRY_BYTES));
    emit_n(usual, AND_N, in(RCX), (PMU_SHORTCUTS - 1) * ENTRY_BYTES);
    emit(usual, SUB | WIDE, RAX, indexed(IN_PIPELINE(data.l1.shortcuts[0].va), RCX, 1));
    emit_n(usual, CMP_N | WIDE, in(RAX), (int32_t)pmu_last_offset(compiler->pipeline, site.size));
    emit_branch(usual, JUMP_IF + ABOVE, slow);
    if (pmu_access_writes(site.kind)) {
        emit_n(usual, CMP_N | BYTE, indexed(IN_PIPELINE(data.l1.shortcuts[0].dirty), RCX, 1),
               false);
        emit_branch(usual, JUMP_IF + EQUAL, slow);
    }
    emit(usual, LOAD_WORD, RAX, indexed(IN_PIPELINE(data.l1.shortcuts[0].slot), RCX, 1));
    emit(usual, LOAD_WORD, RCX, indexed(IN_PIPELINE(data.l1.shortcuts[0].way), RCX, 1));
    emit_store_byte(usual, indexed(IN_PIPELINE(data.tlb.used), RAX, sizeof(bool)), true);
    emit_n(usual, ADD_N | WIDE, in(STAMP), 1);
    emit(usual, STORE | WIDE, STAMP, indexed(IN_PIPELINE(data.l1.stamps), RCX, sizeof(uint64_t)));
}

/* Returns when the instruction can go on. */
static struct pmu_time compile_access(struct compiler *compiler, const struct pmu_access *access,
                                      unsigned steps_left, unsigned words_left)
{
    struct pmu_dataflow *flow = &compiler->flow;
    struct host_code *seldom = compiler->seldom;
    struct pmu_site site = {access->size, access->kind, steps_left, words_left, flow->slots};
    struct pmu_time done = {pmu_dataflow_address(flow, access),
                            pmu_hit_latency(flow->costs, access->kind)};
    bool in_order = !compiler->pipeline->geometry->window;
    uint64_t packed;

    if (in_order)
        pmu_dataflow_hold_dispatch(flow, done);
    compile_shortcut(compiler, site, seldom->next);

    memcpy(&packed, &site, sizeof packed);
    pmu_dataflow_retirement(flow, seldom, RCX);
    emit(seldom, LOAD, RDX, in(done.reg));
    emit_constant(seldom, RAX, packed);
    emit_branch(seldom, CALL, compiler->arena->access);
    emit(seldom, ADD, done.reg, in(RAX));
    if (in_order) {
        emit(seldom, LOAD, DISPATCH, IN_PIPELINE(now.flow.dispatch));
        emit_n(seldom, SUB_N, in(DISPATCH), flow->slots);
    }
    emit_branch(seldom, JUMP, compiler->usual->next);
    return done;
}

/* Returns when the last result is ready. */
static struct pmu_time compile_insns(struct compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    const struct pmu_insn *insn = pmu_block_first(block);
    unsigned words_left = block->words - 1;
    struct pmu_time done = {0};

    pmu_dataflow_begin(&compiler->flow, compiler->usual, &compiler->pipeline->costs);
    for (unsigned left = block->count; left; left--, insn = pmu_insn_next(insn)) {
        struct pmu_time ends[PMU_MAX_ACCESSES];

        for (unsigned i = 0; i < insn->access_count; i++)
            ends[i] = compile_access(compiler, &insn->accesses[i], left, words_left--);
        done = pmu_dataflow_execute(&compiler->flow, insn, ends);
    }
    pmu_dataflow_end(&compiler->flow);
    return done;
}

/* As pmu_window_turn(). */
static void compile_window_turn(struct compiler *compiler)
{
    _Static_assert(PMU_BRANCH_RING == 1 << 8, "a byte wraps with the ring");
    struct host_code *usual = compiler->usual;
    struct host_operand ring = IN_PIPELINE(now.branch_retires);

    emit(usual, LOAD_BYTE, RAX, IN_PIPELINE(now.branch_count));
    emit(usual, LEA, RCX, at(RAX, (int32_t)compiler->pipeline->window_branches));
    emit(usual, LOAD_BYTE, RCX, in(RCX));
    emit(usual, STORE, RETIRE, indexed(ring, RCX, sizeof(int32_t)));
    emit(usual, CMP, DISPATCH, indexed(ring, RAX, sizeof(int32_t)));
    emit(usual, LOAD_IF + LESS, DISPATCH, indexed(ring, RAX, sizeof(int32_t)));
    emit_n(usual, ADD_N, IN_PIPELINE(now.branch_count), 1);
}

static void compile_unless_traced(struct compiler *compiler, const uint8_t *judge)
{
    emit_n(compiler->usual, CMP_N | BYTE, IN_PIPELINE(now.trace_branches), false);
    emit_branch(compiler->usual, JUMP_IF + NOT_EQUAL, judge);
}

/* Compares the next block's address with the one after this block, which it leaves in RDX. */
static void compile_falls_through(struct compiler *compiler)
{
    emit_constant(compiler->usual, RDX, pmu_block_after(compiler->block));
    emit(compiler->usual, CMP | WIDE, RDX, IN_BLOCK(pc));
}

static void compile_way_out(struct compiler *compiler, bool taken)
{
    count(compiler, compiler->usual, PMU_SIG_BRANCH(compiler->block->branch, taken, false), 1);
    emit_indirect(compiler->usual, JUMP_AT, IN_BLOCK(entry));
}

static const uint8_t *compile_judge(struct compiler *compiler, struct host_code *code,
                                    unsigned judge, struct pmu_time done)
{
    const uint8_t *start = code->next;

    emit(code, LEA, RDX, at(done.reg, done.offset));
    emit_constant(code, RCX, (uintptr_t)compiler->block);
    emit_branch(code, CALL, compiler->arena->judges[judge]);
    emit_indirect(code, JUMP_AT, IN_BLOCK(entry));
    return start;
}

/* These follow predictor.h where it is sure and right, and otherwise go to a judge. */

/* With the history in EAX and its counter's address in RCX. */
static void compile_direction(struct compiler *compiler, bool taken, struct pmu_time done)
{
    struct host_code *usual = compiler->usual;
    const uint8_t *judge = compile_judge(
        compiler, compiler->seldom, taken ? PMU_BRANCH_CONDITIONAL : PMU_JUDGE_NOT_TAKEN, done);

    if (taken)
        compile_unless_traced(compiler, judge);
    emit_n(usual, CMP_N | BYTE, at(RCX, 0), pmu_counter_sure_of(taken));
    emit_branch(usual, JUMP_IF + NOT_EQUAL, judge);
    emit(usual, LEA, RAX, indexed(at(RAX, taken), RAX, 1));
    emit(usual, STORE, RAX, IN_PIPELINE(predictor.learnt.history));
    compile_way_out(compiler, taken);
}

static void compile_conditional(struct compiler *compiler, struct pmu_time done)
{
    struct host_code *usual = compiler->usual;

    emit(usual, LOAD, RAX, IN_PIPELINE(predictor.learnt.history));
    emit_constant(usual, RCX, pmu_predictor_mix(pmu_block_branch_pc(compiler->block)));
    emit(usual, XOR, RCX, in(RAX));
    emit_n(usual, AND_N, in(RCX), (int32_t)compiler->pipeline->predictor.direction_mask);
    emit(usual, ADD | WIDE, RCX, IN_PIPELINE(predictor.by_history));
    compile_falls_through(compiler);

    uint8_t *if_taken = emit_branch(usual, JUMP_IF + NOT_EQUAL, usual->next);
    compile_direction(compiler, false, done);
    aim(if_taken, usual->next);
    compile_direction(compiler, true, done);
}

static void compile_call(struct compiler *compiler, const uint8_t *judge)
{
    struct host_code *usual = compiler->usual;

    compile_falls_through(compiler);
    emit_branch(usual, JUMP_IF + EQUAL, judge);
    emit(usual, LOAD, RAX, IN_PIPELINE(predictor.learnt.top));
    emit_n(usual, ADD_N, in(RAX), 1);
    emit_constant(usual, RCX, 0);
    emit_n(usual, CMP_N, in(RAX), (int32_t)compiler->pipeline->predictor.return_depth);
    emit(usual, LOAD_IF + EQUAL, RAX, in(RCX));
    emit(usual, STORE, RAX, IN_PIPELINE(predictor.learnt.top));
    emit(usual, STORE | WIDE, RDX,
         indexed(IN_PIPELINE(predictor.learnt.returns), RAX, sizeof(uint64_t)));
}

static void compile_return(struct compiler *compiler, const uint8_t *judge)
{
    struct host_code *usual = compiler->usual;

    emit(usual, LOAD, RAX, IN_PIPELINE(predictor.learnt.top));
    emit(usual, LOAD | WIDE, RDX,
         indexed(IN_PIPELINE(predictor.learnt.returns), RAX, sizeof(uint64_t)));
    emit(usual, CMP | WIDE, RDX, IN_BLOCK(pc));
    emit_branch(usual, JUMP_IF + NOT_EQUAL, judge);
    emit_constant(usual, RCX, compiler->pipeline->predictor.return_depth - 1);
    emit_n(usual, SUB_N, in(RAX), 1);
    emit(usual, LOAD_IF + BELOW, RAX, in(RCX));
    emit(usual, STORE, RAX, IN_PIPELINE(predictor.learnt.top));
}

static void compile_branch(struct compiler *compiler, struct pmu_time done)
{
    const struct pmu_block *block = compiler->block;
    struct host_code *usual = compiler->usual;

    if (block->delayed_bytes) {
        done = (struct pmu_time){RETIRE, 0};
        emit_store_byte(usual, IN_PIPELINE(now.delayed.kind), PMU_BRANCH_NONE);
    } else if (done.reg == BLOCK) {
        emit(usual, LOAD, RSI, in(BLOCK));
        done.reg = RSI;
    }
    for (unsigned turns = pmu_window_turns(block->count); turns; turns--)
        compile_window_turn(compiler);
    emit(usual, LOAD | WIDE, BLOCK, at(CURSOR, 0));

    if (block->branch == PMU_BRANCH_CONDITIONAL) {
        compile_conditional(compiler, done);
    } else if (block->conditional) {
        compile_judge(compiler, usual, PMU_JUDGE_ANY, done);
    } else if (block->branch == PMU_BRANCH_INDIRECT_JUMP ||
               block->branch == PMU_BRANCH_INDIRECT_CALL) {
        compile_judge(compiler, usual, block->branch, done);
    } else {
        const uint8_t *judge = compile_judge(compiler, compiler->seldom, block->branch, done);

        compile_unless_traced(compiler, judge);
        if (block->branch == PMU_BRANCH_CALL)
            compile_call(compiler, judge);
        else if (block->branch == PMU_BRANCH_RETURN)
            compile_return(compiler, judge);
        compile_way_out(compiler, true);
    }
}

static void compile_unfinished(struct compiler *compiler)
{
    emit_constant(compiler->usual, RAX, (uintptr_t)compiler->block);
    emit(compiler->usual, STORE | WIDE, RAX, IN_PIPELINE(lap.unfinished));
    emit_bytes(compiler->usual, RETURN, 1);
}

/* The most that the block can add to the time if all its accesses hit; 0 if it cannot be compiled.
 */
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
        span +=
            pmu_insn_slots(insn, costs) + costs->units[insn->unit] + costs->sources[PMU_SOURCE_L1];
    }
    return span;
}

void pmu_jit_compile(struct pmu_pipeline *pipeline, struct pmu_block *block)
{
    block->span = span_of(block, pipeline);
    if (!block->span)
        return;
    block->arena = pmu_jit_reserve(pipeline, BYTES_PER_BLOCK + block->count * BYTES_PER_INSN +
                                                 (block->words - 1) * BYTES_PER_ACCESS);
    if (!block->arena)
        return;

    /* If the front has another page there by now, pmu_jit_fetch() will see. */
    const struct pmu_tlb *itlb = &pipeline->code.tlb;
    block->page_class = itlb->entries[itlb->front[pmu_tlb_front_index(block->pc)].slot].page_class;

    struct compiler compiler;
    compiler.pipeline = pipeline;
    compiler.block = block;
    compiler.arena = block->arena;
    compiler.usual = &block->arena->usual;
    compiler.seldom = &block->arena->seldom;

    const uint8_t *entry = compiler.usual->next;
    compile_way_in(&compiler);
    block->entry = (void (*)(void))entry;
    block->body_offset = compiler.usual->next - entry;
    compile_counts(&compiler);

    struct pmu_time done = compile_insns(&compiler);
    if (block->branch)
        compile_branch(&compiler, done);
    else
        compile_unfinished(&compiler);
}
