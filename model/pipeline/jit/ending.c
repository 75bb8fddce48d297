/*
 * Emits the end of a block: its branch, and the jump to the next block. Biased branches and the
 * return stack are handled inline, as in predictor.h. Others call the predictor.
 */
#include "model/pipeline/jit/following.h"

/* As pmu_window_push(), but the next two functions make dispatch wait. */
static void compile_window_push(struct pmu_compiler *compiler, unsigned weight)
{
    struct host_code *hot = compiler->hot;
    size_t length = compiler->pipeline->window_branches * sizeof(int32_t);

    if (compiler->pipeline->exact_only)
        return;
    for (unsigned i = 0; i < weight; i++)
        emit(hot, STORE, RETIRE, plus(at(WINDOW, 0), length + i * sizeof(int32_t)));
    emit_n(hot, ADD_N | WIDE, in(WINDOW), (int32_t)(weight * sizeof(int32_t)));
    compiler->weight = weight;
}

/* Before the branch is resolved: its bubble, and the wait for the first entry that it pushed out.
 */
static void compile_bubble(struct pmu_compiler *compiler, enum pmu_branch_kind kind, bool taken)
{
    struct host_code *hot = compiler->hot;
    struct host_operand first_out = at(WINDOW, -(int32_t)(compiler->weight * sizeof(int32_t)));
    int32_t bubble = pmu_bubble(&compiler->pipeline->costs, kind, taken);

    if (compiler->pipeline->exact_only)
        return;
    if (bubble)
        emit_n(hot, ADD_N, in(DISPATCH), bubble);
    emit(hot, CMP_TO, DISPATCH, first_out);
    emit(hot, LOAD_IF + NOT_BELOW, DISPATCH, first_out);
    if (!bubble)
        return;
    emit(hot, SUB_WITH_BORROW, RAX, in(RAX));
    emit_n(hot, AND_N, in(RAX), bubble);
    emit(hot, ADD_TO | WIDE, RAX, pmu_total_of(compiler, PMU_BANDWIDTH_SLOTS));
}

/* Jumps to the block of the next record, which is in BLOCK, after the wait for the other entries.
 */
static void compile_next(struct pmu_compiler *compiler, struct host_code *code)
{
    if (compiler->weight > 1)
        pmu_emit_max(code, DISPATCH, at(WINDOW, -(int32_t)sizeof(int32_t)));
    emit_indirect(code, JUMP_AT, IN_BLOCK(entry));
}

static void compile_done(struct host_code *code, struct pmu_time done)
{
    emit(code, LEA, RAX, at(done.reg, done.offset));
    emit(code, STORE, RAX, IN_PIPELINE(chain.start));
}

/* Leaves the whole branch to C. */
static const uint8_t *compile_resolve(struct pmu_compiler *compiler, struct host_code *code,
                                      struct pmu_time done)
{
    const uint8_t *start = code->next;

    compile_done(code, done);
    emit_constant(code, RDX, (uintptr_t)compiler->block);
    emit_branch(code, CALL, compiler->arena->resolve);
    compile_next(compiler, code);
    return start;
}

static void compile_mispredict(struct pmu_compiler *compiler, bool taken)
{
    struct host_code *cold = compiler->cold;

    emit_constant(cold, RDX, (uintptr_t)compiler->block);
    emit_constant(cold, RCX, taken);
    emit_branch(cold, CALL, compiler->arena->mispredict);
    compile_next(compiler, cold);
}

/* In place of any prediction, if the source has made that. */
static void compile_told(struct pmu_compiler *compiler, bool taken, struct pmu_time done)
{
    emit_test_byte(compiler->hot, at(CURSOR, -compiler->block->words * (int32_t)sizeof(uint64_t)),
                   1);
    emit_branch(compiler->hot, JUMP_IF + NOT_EQUAL, compiler->cold->next);
    compile_done(compiler->cold, done);
    compile_mispredict(compiler, taken);
}

/* Calls the predictor, whose other arguments are in place. Goes on in the hot code if it is right.
 */
static void compile_prediction(struct pmu_compiler *compiler, struct host_code *code,
                               uintptr_t predict, bool taken)
{
    struct host_code *cold = compiler->cold;

    pmu_emit_call(code, predict, IN_PIPELINE(predictor));
    emit(code, LOAD | WIDE, BLOCK, at(CURSOR, 0));
    emit_n(code, CMP_N | BYTE, in(RAX), false);
    if (code == cold)
        emit_branch(cold, JUMP_IF + EQUAL, compiler->hot->next);
    else
        emit_branch(code, JUMP_IF + NOT_EQUAL, cold->next);
    compile_mispredict(compiler, taken);
}

/* Appends the branch to the branch buffer, and jumps to the next block. */
static void compile_trace(struct pmu_compiler *compiler, enum pmu_branch_kind kind)
{
    const struct pmu_block *block = compiler->block;
    struct host_code *cold = compiler->cold;
    struct pmu_branch branch = {.kind = kind,
                                .length = block->branch_length,
                                .from_user = block->user,
                                .to_user = block->user};
    uint64_t rest;

    _Static_assert(sizeof branch == offsetof(struct pmu_branch, kind) + sizeof rest, "one word");
    memcpy(&rest, (const uint8_t *)&branch + offsetof(struct pmu_branch, kind), sizeof rest);
    emit(cold, LOAD | WIDE, RAX, IN_PIPELINE(next_branch));
    emit_constant(cold, RCX, pmu_block_branch_pc(block));
    emit(cold, STORE | WIDE, RCX, at(RAX, offsetof(struct pmu_branch, from)));
    emit(cold, LOAD | WIDE, RCX, IN_BLOCK(pc));
    emit(cold, STORE | WIDE, RCX, at(RAX, offsetof(struct pmu_branch, to)));
    emit(cold, LOAD, RCX, in(RETIRE));
    emit(cold, ADD | WIDE, RCX, IN_PIPELINE(now.epoch));
    emit(cold, STORE | WIDE, RCX, at(RAX, offsetof(struct pmu_branch, time)));
    emit_constant(cold, RCX, rest);
    emit(cold, STORE | WIDE, RCX, at(RAX, offsetof(struct pmu_branch, kind)));
    emit_n(cold, ADD_N | WIDE, IN_PIPELINE(next_branch), sizeof branch);
    compile_next(compiler, cold);
}

static void compile_predicted(struct pmu_compiler *compiler, enum pmu_branch_kind kind, bool taken)
{
    pmu_compile_count(compiler, PMU_SIG_BRANCH(kind, taken, false), 1);
    pmu_compile_branch_charge(compiler, PMU_SIG_BRANCH(kind, taken, false));
    if (compiler->block->features & PMU_JIT_SHOWS_STEPS) {
        emit(compiler->hot, LOAD, RAX, IN_PIPELINE(chain.steps_left));
        emit_store_byte(
            compiler->hot,
            indexed(plus(IN_PIPELINE(step_counts), PMU_STEP_BRANCH / 8), RAX, sizeof(uint64_t)),
            PMU_SIG_BRANCH(kind, taken, false));
    }
    if (taken && compiler->block->features & PMU_JIT_TRACES) {
        emit_n(compiler->hot, CMP_N | BYTE, IN_PIPELINE(now.trace_branches), false);
        emit_branch(compiler->hot, JUMP_IF + NOT_EQUAL, compiler->cold->next);
        compile_trace(compiler, kind);
    }
    compile_next(compiler, compiler->hot);
}

/* Compares the next block's address with the one after this block. */
static void compile_falls_through(struct pmu_compiler *compiler)
{
    emit_constant(compiler->hot, RDX, pmu_block_after(compiler->block));
    emit(compiler->hot, CMP | WIDE, RDX, IN_BLOCK(pc));
}

static void compile_direction(struct pmu_compiler *compiler, bool taken, struct pmu_time done)
{
    uint32_t hash = pmu_branch_hash(pmu_block_branch_pc(compiler->block));
    size_t site = hash % PMU_PREDICTOR_SITES;
    struct host_code *hot = compiler->hot, *cold = compiler->cold;

    compile_bubble(compiler, PMU_BRANCH_CONDITIONAL, taken);
    if (compiler->pipeline->is_told) {
        compile_told(compiler, taken, done);
    } else if (!compiler->pipeline->exact_only) {
        emit_n(hot, CMP_N | BYTE,
               plus(IN_PIPELINE(predictor.learnt.sites[0].bias),
                    site * sizeof(struct pmu_branch_site)),
               pmu_bias_of(taken));
        emit_branch(hot, JUMP_IF + NOT_EQUAL, cold->next);
        compile_done(cold, done);
        emit_constant(cold, RSI, hash);
        compile_prediction(compiler, cold,
                           (uintptr_t)(taken ? pmu_predict_taken : pmu_predict_not_taken), taken);
    }
    compile_predicted(compiler, PMU_BRANCH_CONDITIONAL, taken);
}

static void compile_conditional(struct pmu_compiler *compiler, struct pmu_time done)
{
    struct host_code *hot = compiler->hot;

    compile_falls_through(compiler);

    uint8_t *if_taken = emit_branch(hot, JUMP_IF + NOT_EQUAL, hot->next);
    compile_direction(compiler, false, done);
    aim(if_taken, hot->next);
    compile_direction(compiler, true, done);
}

/* Moves the top of the return stack, which is in EAX, by 1 or -1. */
static void compile_move_top(struct pmu_compiler *compiler, int by)
{
    struct host_code *hot = compiler->hot;
    int32_t depth = (int32_t)compiler->pipeline->predictor.return_depth;

    emit_n(hot, ADD_N, in(RAX), by);
    if (depth & (depth - 1)) {
        emit_constant(hot, RCX, by > 0 ? 0 : depth - 1);
        emit_n(hot, CMP_N, in(RAX), depth);
        emit(hot, LOAD_IF + NOT_BELOW, RAX, in(RCX));
    } else {
        emit_n(hot, AND_N, in(RAX), depth - 1);
    }
    emit(hot, STORE, RAX, IN_PIPELINE(predictor.learnt.top));
}

static void compile_call(struct pmu_compiler *compiler, struct pmu_time done)
{
    struct host_code *hot = compiler->hot;

    emit_constant(hot, RDX, pmu_block_after(compiler->block));
    if (compiler->block->branch == PMU_BRANCH_CALL) {
        emit(hot, CMP | WIDE, RDX, IN_BLOCK(pc));
        emit_branch(hot, JUMP_IF + EQUAL, compile_resolve(compiler, compiler->cold, done));
    }
    emit(hot, LOAD, RAX, IN_PIPELINE(predictor.learnt.top));
    compile_move_top(compiler, 1);
    emit(hot, STORE | WIDE, RDX,
         indexed(IN_PIPELINE(predictor.learnt.returns), RAX, sizeof(uint64_t)));
}

static void compile_return(struct pmu_compiler *compiler, struct pmu_time done)
{
    struct host_code *hot = compiler->hot;

    emit(hot, LOAD, RAX, IN_PIPELINE(predictor.learnt.top));
    emit(hot, LOAD | WIDE, RDX,
         indexed(IN_PIPELINE(predictor.learnt.returns), RAX, sizeof(uint64_t)));
    emit(hot, CMP | WIDE, RDX, IN_BLOCK(pc));
    emit_branch(hot, JUMP_IF + NOT_EQUAL, compile_resolve(compiler, compiler->cold, done));
    compile_move_top(compiler, -1);
}

static void compile_indirect(struct pmu_compiler *compiler, struct pmu_time done)
{
    struct host_code *hot = compiler->hot;

    compile_done(hot, done);
    emit_constant(hot, RSI, pmu_block_branch_pc(compiler->block));
    emit(hot, LOAD | WIDE, RDX, IN_BLOCK(pc));
    compile_prediction(compiler, hot, (uintptr_t)pmu_predict_indirect, true);
}

static void compile_target(struct pmu_compiler *compiler, enum pmu_branch_kind kind,
                           struct pmu_time done)
{
    if (kind == PMU_BRANCH_CALL || kind == PMU_BRANCH_INDIRECT_CALL)
        compile_call(compiler, done);
    else if (kind == PMU_BRANCH_RETURN)
        compile_return(compiler, done);
    if (pmu_is_indirect(kind) && !compiler->pipeline->exact_only)
        compile_indirect(compiler, done);
}

static void compile_branch(struct pmu_compiler *compiler, struct pmu_time done)
{
    enum pmu_branch_kind kind = compiler->block->branch;

    pmu_compile_transfer(compiler);
    compile_window_push(compiler, pmu_window_weight(compiler->block->count));
    if (kind == PMU_BRANCH_CONDITIONAL) {
        compile_conditional(compiler, done);
        return;
    }
    compile_bubble(compiler, kind, true);
    if (compiler->block->conditional) {
        compile_resolve(compiler, compiler->hot, done);
        return;
    }
    if (!compiler->pipeline->is_told)
        compile_target(compiler, kind, done);
    else if (kind == PMU_BRANCH_RETURN || pmu_is_indirect(kind))
        compile_told(compiler, true, done);
    compile_predicted(compiler, kind, true);
}

static void compile_unfinished(struct pmu_compiler *compiler, const struct pmu_block *block)
{
    emit_constant(compiler->hot, RAX, (uintptr_t)block);
    emit(compiler->hot, STORE | WIDE, RAX, IN_PIPELINE(chain.unfinished));
}

/*
 * A block with no branch. It chains only to a straight block at the next address, which adds it to
 * `since_branch` and takes back the L1I lookup of any line that the two share.
 */
static void compile_straight(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    struct host_code *hot = compiler->hot;
    bool had_line = block->pc & PMU_MASK(compiler->pipeline->line_shift);

    emit(hot, LOAD | WIDE, RAX, IN_PIPELINE(chain.unfinished));
    emit_n(hot, CMP_N | WIDE, in(RAX), 0);
    uint8_t *if_first = emit_branch(hot, JUMP_IF + EQUAL, hot->next);
    emit(hot, LOAD_BYTE, RAX, at(RAX, offsetof(struct pmu_block, count)));
    emit(hot, ADD, RAX, IN_PIPELINE(chain.since_branch));
    emit(hot, STORE, RAX, IN_PIPELINE(chain.since_branch));
    pmu_compile_count(compiler, PMU_SIG_FETCHES + block->page_class, -(uint64_t)had_line);

    aim(if_first, hot->next);
    compile_unfinished(compiler, block);
    compile_falls_through(compiler);
    emit_branch(hot, JUMP_IF + NOT_EQUAL, compiler->arena->leave);
    emit_n(hot, CMP_N | BYTE, IN_BLOCK(is_straight), false);
    emit_branch(hot, JUMP_IF + EQUAL, compiler->arena->leave);
    compile_next(compiler, hot);
}

/* A delayed branch is resolved when its last instruction retires. Returns that time. */
static struct pmu_time compile_delay_ends(struct pmu_compiler *compiler)
{
    emit_store_byte(compiler->hot, IN_PIPELINE(now.delayed.kind), PMU_BRANCH_NONE);
    return (struct pmu_time){RETIRE, 0};
}

/* If an annulling branch is taken, its delay slot runs as a block of its own and resolves it. */

static void compile_annulling(struct pmu_compiler *compiler)
{
    struct host_code *hot = compiler->hot;
    unsigned count = compiler->block->count;

    compile_falls_through(compiler);
    uint8_t *if_annulled = emit_branch(hot, JUMP_IF + NOT_EQUAL, hot->next);
    compile_unfinished(compiler, compiler->block);
    emit_n(hot, CMP_N | BYTE, IN_BLOCK(delay_weight), (int32_t)pmu_window_weight(count + 1));
    emit_branch(hot, JUMP_IF + NOT_EQUAL, compiler->arena->leave);
    compile_next(compiler, hot);

    aim(if_annulled, hot->next);
    compile_window_push(compiler, pmu_window_weight(count));
    compile_direction(compiler, false, compile_delay_ends(compiler));
}

static void compile_delay_slot(struct pmu_compiler *compiler)
{
    compile_unfinished(compiler, NULL);
    compile_window_push(compiler, compiler->block->delay_weight);
    compile_direction(compiler, true, compile_delay_ends(compiler));
}

void pmu_compile_ending(struct pmu_compiler *compiler, struct pmu_time done)
{
    const struct pmu_block *block = compiler->block;

    compiler->weight = 0;
    if (done.reg == BLOCK || done.reg == RDX) {
        emit(compiler->hot, LOAD, RSI, in(done.reg));
        done.reg = RSI;
    }
    pmu_emit_next_block(compiler->hot, compiler->pipeline->is_told);
    if (block->delay_weight) {
        compile_delay_slot(compiler);
    } else if (block->branch) {
        compile_branch(compiler, block->delayed_bytes ? compile_delay_ends(compiler) : done);
    } else if (block->annuls && block->delayed_bytes == PMU_DELAY_BYTES &&
               block->delayed_kind == PMU_BRANCH_CONDITIONAL) {
        compile_annulling(compiler);
    } else if (block->is_straight) {
        compile_straight(compiler);
    } else {
        compile_unfinished(compiler, block);
        emit_bytes(compiler->hot, RETURN, 1);
    }
}
