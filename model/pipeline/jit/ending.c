/*
 * The code for a block's branch, and its way to the next block. It follows predictor.h where that
 * is sure and right, and otherwise goes to a judge.
 */
#include "model/pipeline/jit/compiler.h"

/* As pmu_window_turn(). */
static void compile_window_turns(struct pmu_compiler *compiler, unsigned turns)
{
    struct host_code *usual = compiler->usual;
    size_t length = compiler->pipeline->window_branches * sizeof(int32_t);
    struct host_operand last_out = plus(at(WINDOW, 0), (turns - 1) * sizeof(int32_t));

    for (unsigned turn = 0; turn < turns; turn++)
        emit(usual, STORE, RETIRE, plus(at(WINDOW, 0), length + turn * sizeof(int32_t)));
    emit(usual, CMP, DISPATCH, last_out);
    emit(usual, LOAD_IF + LESS, DISPATCH, last_out);
    emit_n(usual, ADD_N | WIDE, in(WINDOW), (int32_t)(turns * sizeof(int32_t)));
}

static void compile_next(struct host_code *code)
{
    emit_indirect(code, JUMP_AT, IN_BLOCK(entry));
}

static const uint8_t *compile_judge(struct pmu_compiler *compiler, struct host_code *code,
                                    unsigned judge, struct pmu_time done)
{
    const uint8_t *start = code->next;

    emit(code, LEA, RDX, at(done.reg, done.offset));
    emit_constant(code, RCX, (uintptr_t)compiler->block);
    emit_branch(code, CALL, compiler->arena->judges[judge]);
    compile_next(code);
    return start;
}

/* Adds the branch to the trail, and goes on. */
static void compile_trace(struct pmu_compiler *compiler, enum pmu_branch_kind kind)
{
    const struct pmu_block *block = compiler->block;
    struct host_code *seldom = compiler->seldom;
    struct pmu_branch branch = {.kind = kind,
                                .length = block->branch_length,
                                .from_user = block->user,
                                .to_user = block->user};
    uint64_t rest;

    _Static_assert(sizeof branch == offsetof(struct pmu_branch, kind) + sizeof rest, "one word");
    memcpy(&rest, (const uint8_t *)&branch + offsetof(struct pmu_branch, kind), sizeof rest);
    emit(seldom, LOAD | WIDE, RAX, IN_PIPELINE(trail_end));
    emit_constant(seldom, RCX, pmu_block_branch_pc(block));
    emit(seldom, STORE | WIDE, RCX, at(RAX, offsetof(struct pmu_branch, from)));
    emit(seldom, LOAD | WIDE, RCX, IN_BLOCK(pc));
    emit(seldom, STORE | WIDE, RCX, at(RAX, offsetof(struct pmu_branch, to)));
    emit_constant(seldom, RCX, rest);
    emit(seldom, STORE | WIDE, RCX, at(RAX, offsetof(struct pmu_branch, kind)));
    emit_n(seldom, ADD_N | WIDE, IN_PIPELINE(trail_end), sizeof branch);
    compile_next(seldom);
}

static void compile_predicted(struct pmu_compiler *compiler, enum pmu_branch_kind kind, bool taken)
{
    pmu_compile_count(compiler, PMU_SIG_BRANCH(kind, taken, false), 1);
    if (taken && compiler->block->demands & PMU_DEMAND_TRAIL) {
        emit_n(compiler->usual, CMP_N | BYTE, IN_PIPELINE(now.trace_branches), false);
        emit_branch(compiler->usual, JUMP_IF + NOT_EQUAL, compiler->seldom->next);
        compile_trace(compiler, kind);
    }
    compile_next(compiler->usual);
}

/* Compares the next block's address with the one after this block, which it leaves in RDX. */
static void compile_falls_through(struct pmu_compiler *compiler)
{
    emit_constant(compiler->usual, RDX, pmu_block_after(compiler->block));
    emit(compiler->usual, CMP | WIDE, RDX, IN_BLOCK(pc));
}

/* Puts the history in EAX, and the number of its counter in RCX. */
static void compile_counter(struct pmu_compiler *compiler)
{
    struct host_code *usual = compiler->usual;

    emit(usual, LOAD, RAX, IN_PIPELINE(predictor.learnt.history));
    emit_constant(usual, RCX, pmu_predictor_mix(pmu_block_branch_pc(compiler->block)));
    emit(usual, XOR, RCX, in(RAX));
    emit_n(usual, AND_N, in(RCX), (int32_t)compiler->pipeline->predictor.direction_mask);
}

static void compile_direction(struct pmu_compiler *compiler, bool taken, struct pmu_time done)
{
    struct host_code *usual = compiler->usual;
    unsigned judge = taken ? PMU_BRANCH_CONDITIONAL : PMU_JUDGE_NOT_TAKEN;

    emit_n(usual, CMP_N | BYTE, indexed(IN_PIPELINE(predictor.by_history), RCX, 1),
           pmu_counter_sure_of(taken));
    emit_branch(usual, JUMP_IF + NOT_EQUAL, compile_judge(compiler, compiler->seldom, judge, done));
    emit(usual, LEA, RAX, indexed(at(RAX, taken), RAX, 1));
    emit(usual, STORE, RAX, IN_PIPELINE(predictor.learnt.history));
    compile_predicted(compiler, PMU_BRANCH_CONDITIONAL, taken);
}

static void compile_conditional(struct pmu_compiler *compiler, struct pmu_time done)
{
    struct host_code *usual = compiler->usual;

    compile_counter(compiler);
    compile_falls_through(compiler);

    uint8_t *if_taken = emit_branch(usual, JUMP_IF + NOT_EQUAL, usual->next);
    compile_direction(compiler, false, done);
    aim(if_taken, usual->next);
    compile_direction(compiler, true, done);
}

static void compile_call(struct pmu_compiler *compiler, const uint8_t *judge)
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

static void compile_return(struct pmu_compiler *compiler, const uint8_t *judge)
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

static void compile_branch(struct pmu_compiler *compiler, struct pmu_time done)
{
    enum pmu_branch_kind kind = compiler->block->branch;

    compile_window_turns(compiler, pmu_window_turns(compiler->block->count));
    if (kind == PMU_BRANCH_CONDITIONAL) {
        compile_conditional(compiler, done);
    } else if (compiler->block->conditional) {
        compile_judge(compiler, compiler->usual, PMU_JUDGE_ANY, done);
    } else if (kind == PMU_BRANCH_INDIRECT_JUMP || kind == PMU_BRANCH_INDIRECT_CALL) {
        compile_judge(compiler, compiler->usual, kind, done);
    } else {
        if (kind == PMU_BRANCH_CALL)
            compile_call(compiler, compile_judge(compiler, compiler->seldom, kind, done));
        else if (kind == PMU_BRANCH_RETURN)
            compile_return(compiler, compile_judge(compiler, compiler->seldom, kind, done));
        compile_predicted(compiler, kind, true);
    }
}

static void compile_unfinished(struct pmu_compiler *compiler, const struct pmu_block *block)
{
    emit_constant(compiler->usual, RAX, (uintptr_t)block);
    emit(compiler->usual, STORE | WIDE, RAX, IN_PIPELINE(lap.unfinished));
}

/* A straight block may lead into another, which then finishes it. */
static void compile_straight(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    struct host_code *usual = compiler->usual;
    bool had_line = block->pc & PMU_MASK(compiler->pipeline->line_shift);

    emit(usual, LOAD | WIDE, RAX, IN_PIPELINE(lap.unfinished));
    emit_n(usual, CMP_N | WIDE, in(RAX), 0);
    uint8_t *if_first = emit_branch(usual, JUMP_IF + EQUAL, usual->next);
    emit(usual, LOAD_BYTE, RAX, at(RAX, offsetof(struct pmu_block, count)));
    emit(usual, ADD, RAX, IN_PIPELINE(lap.run));
    emit(usual, STORE, RAX, IN_PIPELINE(lap.run));
    pmu_compile_count(compiler, PMU_SIG_FETCHES + block->page_class, -(uint64_t)had_line);

    aim(if_first, usual->next);
    compile_unfinished(compiler, block);
    compile_falls_through(compiler);
    emit_branch(usual, JUMP_IF + NOT_EQUAL, compiler->arena->leave);
    emit_n(usual, CMP_N | BYTE, IN_BLOCK(is_straight), false);
    emit_branch(usual, JUMP_IF + EQUAL, compiler->arena->leave);
    compile_next(usual);
}

/* A delayed branch is settled as the last of it retires. Returns that time. */
static struct pmu_time compile_delay_ends(struct pmu_compiler *compiler)
{
    emit_store_byte(compiler->usual, IN_PIPELINE(now.delayed.kind), PMU_BRANCH_NONE);
    return (struct pmu_time){RETIRE, 0};
}

/* An annulling branch that is taken goes on to its slot, which is a block of its own. */

static void compile_annulling(struct pmu_compiler *compiler)
{
    struct host_code *usual = compiler->usual;
    unsigned count = compiler->block->count;

    compile_falls_through(compiler);
    uint8_t *if_annulled = emit_branch(usual, JUMP_IF + NOT_EQUAL, usual->next);
    compile_unfinished(compiler, compiler->block);
    emit_n(usual, CMP_N | BYTE, IN_BLOCK(slot_turns), (int32_t)pmu_window_turns(count + 1));
    emit_branch(usual, JUMP_IF + NOT_EQUAL, compiler->arena->leave);
    compile_next(usual);

    aim(if_annulled, usual->next);
    compile_window_turns(compiler, pmu_window_turns(count));
    compile_counter(compiler);
    compile_direction(compiler, false, compile_delay_ends(compiler));
}

static void compile_slot(struct pmu_compiler *compiler)
{
    compile_unfinished(compiler, NULL);
    compile_window_turns(compiler, compiler->block->slot_turns);
    compile_counter(compiler);
    compile_direction(compiler, true, compile_delay_ends(compiler));
}

void pmu_compile_ending(struct pmu_compiler *compiler, struct pmu_time done)
{
    const struct pmu_block *block = compiler->block;

    if (done.reg == BLOCK || done.reg == RDX) {
        emit(compiler->usual, LOAD, RSI, in(done.reg));
        done.reg = RSI;
    }
    emit(compiler->usual, LOAD | WIDE, BLOCK, at(CURSOR, 0));
    if (block->slot_turns) {
        compile_slot(compiler);
    } else if (block->branch) {
        compile_branch(compiler, block->delayed_bytes ? compile_delay_ends(compiler) : done);
    } else if (block->annuls && block->delayed_bytes == PMU_SLOT_BYTES &&
               block->delayed_kind == PMU_BRANCH_CONDITIONAL) {
        compile_annulling(compiler);
    } else if (block->is_straight) {
        compile_straight(compiler);
    } else {
        compile_unfinished(compiler, block);
        emit_bytes(compiler->usual, RETURN, 1);
    }
}
