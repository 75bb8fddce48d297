/* Emits a block's prologue, counts and memory accesses. Slow paths go to the cold code. */
#include "model/pipeline/jit/following.h"
#include "model/pipeline/stalls.h"

/* Upper bounds on the size of the hot code, and on that of the cold. */
enum {
    BYTES_PER_BLOCK = 2048,
    BYTES_PER_LINE = 32,
    BYTES_PER_INSN = 320,
    BYTES_PER_ACCESS = 480 + 16 * PMU_MOST_UNSTORED
};

enum { HOST_LINE = 64, LOG_AHEAD = 24 * HOST_LINE };

/* Jumps to `if_not` unless the time in `now`, plus `span`, is still before the deadline. */
static void compile_has_time(struct host_code *code, enum host_reg now, int32_t span,
                             const uint8_t *if_not)
{
    emit(code, LEA, RAX, at(now, span));
    emit(code, CMP, RAX, IN_PIPELINE(chain.time_limit));
    emit_branch(code, JUMP_IF + NOT_LESS, if_not);
}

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
        emit_n(hot, CMP_N | BYTE, IN_PIPELINE(variant),
               pmu_variant_of(block->core_kind, block->features));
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
        compile_has_time(hot, RETIRE, compiler->span, compiler->arena->leave);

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

static struct host_operand address_of(struct pmu_site site)
{
    return at(CURSOR, -site.words_left * (int32_t)sizeof(uint64_t));
}

/* As pmu_data_hit(), `offset` bytes into the access. With no shortcut it jumps to `slow`. */
static void compile_shortcut(struct pmu_compiler *compiler, struct pmu_site site, int32_t offset,
                             const uint8_t *slow)
{
    enum { ENTRY_BYTES = sizeof(struct pmu_shortcut) };
    struct host_code *hot = compiler->hot;

    _Static_assert(PMU_SHORTCUT_FOLD == 8, "a load can do the shift");
    emit(hot, LOAD | WIDE, RAX, address_of(site));
    if (offset) {
        emit_n(hot, ADD_N | WIDE, in(RAX), offset);
        emit(hot, LOAD, RCX, in(RAX));
        emit_shift_right(hot, RCX, PMU_SHORTCUT_FOLD);
    } else {
        emit(hot, LOAD, RCX, plus(address_of(site), 1));
    }
    emit(hot, XOR, RCX, in(RAX));
    emit_shift_right(hot, RCX, compiler->pipeline->line_shift - __builtin_ctz(ENTRY_BYTES));
    emit_n(hot, AND_N, in(RCX), (PMU_SHORTCUTS - 1) * ENTRY_BYTES);
    emit(hot, SUB | WIDE, RAX, indexed(IN_PIPELINE(data.l1.shortcuts[0].va), RCX, 1));
    emit_n(hot, CMP_N | WIDE, in(RAX), (int32_t)pmu_last_offset(compiler->pipeline, site.size));
    emit_branch(hot, JUMP_IF + ABOVE, slow);
    if (pmu_access_writes(site.kind)) {
        emit_n(hot, CMP_N | BYTE, indexed(IN_PIPELINE(data.l1.shortcuts[0].dirty), RCX, 1), false);
        emit_branch(hot, JUMP_IF + EQUAL, slow);
    }
    emit(hot, LOAD_WORD, RAX, indexed(IN_PIPELINE(data.l1.shortcuts[0].tlb_entry), RCX, 1));
    emit(hot, LOAD_WORD, RCX, indexed(IN_PIPELINE(data.l1.shortcuts[0].way), RCX, 1));
    emit_store_byte(hot, indexed(IN_PIPELINE(data.tlb.used), RAX, sizeof(bool)), true);
    emit_n(hot, ADD_N | WIDE, in(STAMP), 1);
    emit(hot, STORE | WIDE, STAMP, indexed(IN_PIPELINE(data.l1.stamps), RCX, sizeof(uint64_t)));
}

/*
 * Looks up both the first and the last byte of an access, so that the host need not branch on
 * whether they share a line. Using a line twice is harmless. An access across pages is `slow`.
 */
static void compile_ends(struct pmu_compiler *compiler, struct pmu_site site, const uint8_t *slow)
{
    const struct pmu_pipeline *pipeline = compiler->pipeline;
    struct host_code *hot = compiler->hot;
    unsigned splits =
        site.kind == PMU_ACCESS_LOAD ? PMU_SIG_LOAD_SPLITS_LINE : PMU_SIG_STORE_SPLITS_LINE;
    struct pmu_site byte = {.size = 1, .kind = site.kind, .words_left = site.words_left};

    emit(hot, LOAD, RAX, address_of(site));
    emit(hot, LEA, RCX, at(RAX, site.size - 1));
    emit(hot, XOR, RCX, in(RAX));
    emit_n(hot, CMP_N, in(RCX), 1 << pipeline->page_shift);
    emit_branch(hot, JUMP_IF + NOT_BELOW, slow);
    compile_shortcut(compiler, byte, 0, slow);
    compile_shortcut(compiler, byte, site.size - 1, slow);
    emit(hot, LOAD, RCX, address_of(site));
    emit_n(hot, AND_N, in(RCX), (int32_t)PMU_MASK(pipeline->line_shift));
    emit_constant(hot, RAX, pmu_last_offset(pipeline, site.size));
    emit(hot, CMP, RAX, in(RCX));
    emit_n(hot, ADD_WITH_CARRY_N | WIDE, pmu_total_of(compiler, splits), 0);
}

/*
 * A wide access that was misaligned in this run will often span lines, so it gets compile_ends().
 * It must be `alone` in its instruction: a second access could bail out with the split counted.
 */
static void compile_hit(struct pmu_compiler *compiler, struct pmu_site site, bool alone,
                        const uint8_t *slow)
{
    enum { WIDE_BYTES = 8 };
    uint64_t last_address = compiler->record[compiler->block->words - site.words_left];

    if (alone && site.size >= WIDE_BYTES && last_address % site.size &&
        (site.kind == PMU_ACCESS_LOAD || site.kind == PMU_ACCESS_STORE))
        compile_ends(compiler, site, slow);
    else
        compile_shortcut(compiler, site, 0, slow);
}

/*
 * A miss might carry the block past the deadline. This exit stores the times as they were before
 * the instruction, with retirement in ECX, and leaves the rest of the block to the interpreter.
 */
static const uint8_t *compile_bailout(struct pmu_compiler *compiler, struct pmu_site site)
{
    struct host_code *cold = compiler->cold;
    const uint8_t *start = cold->next;

    pmu_dataflow_store(&compiler->flow, cold);
    emit(cold, LOAD, RETIRE, in(RCX));
    emit_n(cold, ADD_N, in(DISPATCH), site.dispatched);
    emit_store_byte(cold, IN_PIPELINE(chain.bailout_left), site.steps_left);
    emit_branch(cold, JUMP, compiler->undo_prologue);
    return start;
}

/* Returns the entry of `now.stored` for an access, by way of RCX. */
static struct host_operand compile_stored(struct pmu_compiler *compiler, unsigned words_left)
{
    emit(compiler->hot, LOAD_WORD, RCX, address_of((struct pmu_site){.words_left = words_left}));
    emit_n(compiler->hot, AND_N, in(RCX), -PMU_WORD);
    return indexed(IN_PIPELINE(now.stored), RCX, sizeof(int32_t) / PMU_WORD);
}

/* As pmu_count_hit_wait(). */
static void compile_hit_wait(struct pmu_compiler *compiler, struct pmu_time done)
{
    struct host_code *hot = compiler->hot;

    pmu_dataflow_retirement(&compiler->flow, hot, RCX);
    emit_n(hot, ADD_N, in(RCX), 1);
    pmu_emit_max(hot, RCX, IN_PIPELINE(now.waited_until));
    pmu_emit_max(hot, RCX, in(done.reg));
    emit(hot, LEA, RAX, at(done.reg, done.offset));
    pmu_emit_max(hot, RAX, in(RCX));
    emit(hot, SUB, RAX, in(RCX));
    emit(hot, ADD_TO | WIDE, RAX, pmu_total_of(compiler, PMU_SIG_LOAD_STALL_CYCLES));
}

/* Emits an access, with its call to pmu_jit_access() in the cold code. Returns when it ends. */
static struct pmu_time compile_access(struct pmu_compiler *compiler, const struct pmu_insn *insn,
                                      const struct pmu_access *access, unsigned steps_left,
                                      unsigned words_left)
{
    struct pmu_dataflow *flow = &compiler->flow;
    struct host_code *cold = compiler->cold;
    struct pmu_site site = {access->size, access->kind, steps_left, words_left, flow->dispatched};
    struct pmu_time done = {pmu_dataflow_address(flow, access, pmu_lock_of(insn)),
                            pmu_hit_latency(flow->costs, access->kind)};
    bool in_order = !compiler->pipeline->geometry->window;
    uint64_t packed;

    if (in_order)
        pmu_dataflow_hold_dispatch(flow, done);

    const uint8_t *bailout =
        compiler->block->features & PMU_JIT_BAILS_OUT ? compile_bailout(compiler, site) : NULL;
    compile_hit(compiler, site, insn->access_count == 1, cold->next);

    /* An instruction's accesses share one ceiling, so only its first miss can fail this test. */
    pmu_dataflow_retirement(flow, cold, RCX);
    pmu_compile_location(compiler, cold, compiler->block->count - steps_left);
    if (bailout)
        compile_has_time(cold, RCX, compiler->span + flow->costs->longest_wait, bailout);
    memcpy(&packed, &site, sizeof packed);
    emit(cold, STORE, done.reg, IN_PIPELINE(chain.start));
    emit_constant(cold, RAX, (uint32_t)compiler->pc);
    emit(cold, STORE, RAX, IN_PIPELINE(access_pc));
    emit_constant(cold, RAX, packed);
    emit_branch(cold, CALL, compiler->arena->access);
    if (bailout) {
        emit(cold, LOAD, RCX, IN_PIPELINE(now.flow.retire));
        emit_n(cold, CMP_N, in(RAX), 0);
        emit_branch(cold, JUMP_IF + LESS, bailout);
    }
    emit(cold, ADD, done.reg, in(RAX));
    if (in_order) {
        emit(cold, LOAD, DISPATCH, IN_PIPELINE(now.flow.dispatch));
        emit_n(cold, SUB_N, in(DISPATCH), flow->dispatched);
    }
    emit_branch(cold, JUMP, compiler->hot->next);
    if (pmu_insn_forwards(insn) && pmu_access_reads(access->kind)) {
        emit(compiler->hot, LOAD, RAX, compile_stored(compiler, words_left));
        emit_n(compiler->hot, ADD_N, in(RAX), pmu_forward_latency(flow->costs, insn) - done.offset);
        pmu_emit_max(compiler->hot, done.reg, in(RAX));
    }
    if (compiler->block->features & PMU_JIT_COUNTS_HITS && pmu_is_lone_load(insn))
        compile_hit_wait(compiler, done);
    return done;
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
            ends[held++] = compile_access(compiler, insn, &insn->accesses[i], left, words_left--);
        }
        done = pmu_dataflow_execute(&compiler->flow, insn, ends, held);
        if (pmu_insn_forwards(insn) && pmu_access_writes(insn->accesses[0].kind)) {
            emit(compiler->hot, LEA, RAX, at(done.reg, done.offset));
            emit(compiler->hot, STORE, RAX, compile_stored(compiler, words_left + 1));
        }
        compiler->pc += insn->length;
        compile_show(compiler, insn, left - 1);
        pmu_compile_charge(compiler, insn, block->count - left);
    }
    pmu_dataflow_end(&compiler->flow);
    return done;
}

/* With `exact_only`, only an access that spans two lines has more to count. */
static void compile_split(struct pmu_compiler *compiler, struct pmu_site site)
{
    struct host_code *hot = compiler->hot, *cold = compiler->cold;
    uint64_t packed;

    memcpy(&packed, &site, sizeof packed);
    emit(hot, LOAD, RAX, address_of(site));
    emit_n(hot, AND_N, in(RAX), (int32_t)PMU_MASK(compiler->pipeline->line_shift));
    emit_n(hot, CMP_N, in(RAX), (int32_t)pmu_last_offset(compiler->pipeline, site.size));
    emit_branch(hot, JUMP_IF + ABOVE, cold->next);
    emit_constant(cold, RAX, packed);
    emit_branch(cold, CALL, compiler->arena->access);
    emit_branch(cold, JUMP, hot->next);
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
                compile_split(compiler, (struct pmu_site){access->size, access->kind,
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
