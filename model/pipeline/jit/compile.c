/* The code for a block's way in, its counts and its instructions. */
#include "model/pipeline/jit/compiler.h"

/* Bounds on the code in either part of an arena. */
enum {
    BYTES_PER_BLOCK = 2048,
    BYTES_PER_INSN = 160,
    BYTES_PER_ACCESS = 384 + 16 * PMU_MOST_UNSTORED
};

enum { HOST_LINE = 64, LOG_AHEAD = 24 * HOST_LINE };

static void compile_has_time(struct host_code *code, enum host_reg now, int32_t span,
                             const uint8_t *if_not)
{
    emit(code, LEA, RAX, at(now, span));
    emit(code, CMP, RAX, IN_PIPELINE(lap.time_limit));
    emit_branch(code, JUMP_IF + NOT_LESS, if_not);
}

/* Leaves unless the block can run to its end with no miss, and the next record tells where it went.
 */
static void compile_way_in(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    struct host_code *usual = compiler->usual, *seldom = compiler->seldom;
    int32_t record_bytes = block->words * (int32_t)sizeof(uint64_t);

    if (block->slot_turns) {
        emit_n(usual, CMP_N | WIDE, IN_PIPELINE(lap.unfinished), 0);
        emit_branch(usual, JUMP_IF + EQUAL, compiler->arena->leave);
    }
    emit(usual, LOAD | WIDE, RAX, IN_PIPELINE(code_version));
    emit(usual, CMP | WIDE, RAX, IN_BLOCK(code_version));
    emit_branch(usual, JUMP_IF + NOT_EQUAL, seldom->next);
    emit_branch(seldom, CALL, compiler->arena->fetch);
    emit_branch(seldom, JUMP_IF + NOT_EQUAL, usual->next);
    emit_bytes(seldom, RETURN, 1);

    if (block->demands & PMU_DEMAND_TIME)
        compile_has_time(usual, RETIRE, compiler->span, compiler->arena->leave);

    compiler->back_out = seldom->next;
    emit_n(seldom, ADD_N, IN_PIPELINE(lap.steps_left), block->count);
    emit_n(usual, ADD_N | WIDE, in(CURSOR), record_bytes);
    emit(usual, CMP | WIDE, CURSOR, IN_PIPELINE(lap.end));
    emit_branch(usual, JUMP_IF + NOT_BELOW, seldom->next);
    emit_n(seldom, SUB_N | WIDE, in(CURSOR), record_bytes);
    emit_bytes(seldom, RETURN, 1);
    emit_n(usual, SUB_N, IN_PIPELINE(lap.steps_left), block->count);
    emit_branch(usual, JUMP_IF + NOT_GREATER, compiler->back_out);
    /* The log comes from another core's cache, or from further still. */
    for (int32_t back = 0; back < record_bytes; back += HOST_LINE)
        emit(usual, PREFETCH, 0, at(CURSOR, LOG_AHEAD - back));
}

/* lap.c adds an instruction and a micro-op for each step. */
static void compile_counts(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    const struct pmu_insn *insn = pmu_block_first(block);
    uint64_t totals[PMU_SIG_UOPS + 1] = {0};

    for (unsigned n = 0; n < block->count; n++, insn = pmu_insn_next(insn))
        pmu_count_insn(totals, insn, 1);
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

/* As pmu_data_hit(), `offset` bytes into the access. It goes to `slow` where that fails. */
static void compile_shortcut(struct pmu_compiler *compiler, struct pmu_site site, int32_t offset,
                             const uint8_t *slow)
{
    enum { ENTRY_BYTES = sizeof(struct pmu_shortcut) };
    struct host_code *usual = compiler->usual;

    _Static_assert(PMU_SHORTCUT_FOLD == 8, "a load can do the shift");
    emit(usual, LOAD | WIDE, RAX, address_of(site));
    if (offset) {
        emit_n(usual, ADD_N | WIDE, in(RAX), offset);
        emit(usual, LOAD, RCX, in(RAX));
        emit_shift_right(usual, RCX, PMU_SHORTCUT_FOLD);
    } else {
        emit(usual, LOAD, RCX, plus(address_of(site), 1));
    }
    emit(usual, XOR, RCX, in(RAX));
    emit_shift_right(usual, RCX, compiler->pipeline->line_shift - __builtin_ctz(ENTRY_BYTES));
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

/*
 * Makes an access by its first byte and then its last, with no branch on whether their lines
 * differ. Using a line twice changes nothing. An access across pages goes to `slow`.
 */
static void compile_ends(struct pmu_compiler *compiler, struct pmu_site site, const uint8_t *slow)
{
    const struct pmu_pipeline *pipeline = compiler->pipeline;
    struct host_code *usual = compiler->usual;
    unsigned splits =
        site.kind == PMU_ACCESS_LOAD ? PMU_SIG_LOAD_SPLITS_LINE : PMU_SIG_STORE_SPLITS_LINE;
    struct pmu_site byte = {.size = 1, .kind = site.kind, .words_left = site.words_left};

    emit(usual, LOAD, RAX, address_of(site));
    emit(usual, LEA, RCX, at(RAX, site.size - 1));
    emit(usual, XOR, RCX, in(RAX));
    emit_n(usual, CMP_N, in(RCX), 1 << pipeline->page_shift);
    emit_branch(usual, JUMP_IF + NOT_BELOW, slow);
    compile_shortcut(compiler, byte, 0, slow);
    compile_shortcut(compiler, byte, site.size - 1, slow);
    emit(usual, LOAD, RCX, address_of(site));
    emit_n(usual, AND_N, in(RCX), (int32_t)PMU_MASK(pipeline->line_shift));
    emit_constant(usual, RAX, pmu_last_offset(pipeline, site.size));
    emit(usual, CMP, RAX, in(RCX));
    emit_n(usual, ADD_WITH_CARRY_N | WIDE, pmu_total_of(compiler, splits), 0);
}

/*
 * A wide access that was misaligned once will often span lines, and the host cannot guess when. It
 * must be `alone` in its instruction, which could otherwise break off after the split was counted.
 */
static void compile_hit(struct pmu_compiler *compiler, struct pmu_site site, bool alone,
                        const uint8_t *slow)
{
    enum { WIDE_BYTES = 8 };
    uint64_t last_time = compiler->record[compiler->block->words - site.words_left];

    if (alone && site.size >= WIDE_BYTES && last_time % site.size &&
        (site.kind == PMU_ACCESS_LOAD || site.kind == PMU_ACCESS_STORE))
        compile_ends(compiler, site, slow);
    else
        compile_shortcut(compiler, site, 0, slow);
}

/* Leaves with all as it was before an instruction, whose time of retirement is in ECX. */
static const uint8_t *compile_break(struct pmu_compiler *compiler, struct pmu_site site)
{
    struct host_code *seldom = compiler->seldom;
    const uint8_t *start = seldom->next;

    pmu_dataflow_store(&compiler->flow, seldom);
    emit(seldom, LOAD, RETIRE, in(RCX));
    emit_n(seldom, ADD_N, in(DISPATCH), site.slots);
    emit_store_byte(seldom, IN_PIPELINE(lap.broken_off), site.steps_left);
    emit_branch(seldom, JUMP, compiler->back_out);
    return start;
}

/* Returns when the instruction can go on. */
static struct pmu_time compile_access(struct pmu_compiler *compiler, const struct pmu_insn *insn,
                                      const struct pmu_access *access, unsigned steps_left,
                                      unsigned words_left)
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

    const uint8_t *if_no_time =
        compiler->block->demands & PMU_DEMAND_TIME ? compile_break(compiler, site) : NULL;
    compile_hit(compiler, site, insn->access_count == 1, seldom->next);

    /* An instruction's accesses have one ceiling, so only its first miss can fail this test. */
    pmu_dataflow_retirement(flow, seldom, RCX);
    if (if_no_time)
        compile_has_time(seldom, RCX, compiler->span + flow->costs->longest_wait, if_no_time);
    memcpy(&packed, &site, sizeof packed);
    emit(seldom, STORE, done.reg, IN_PIPELINE(lap.start));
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
static struct pmu_time compile_insns(struct pmu_compiler *compiler)
{
    const struct pmu_block *block = compiler->block;
    const struct pmu_insn *insn = pmu_block_first(block);
    unsigned words_left = block->words - 1;
    struct pmu_time done = {0};

    pmu_dataflow_begin(&compiler->flow, compiler->usual, &compiler->pipeline->costs);
    for (unsigned left = block->count; left; left--, insn = pmu_insn_next(insn)) {
        struct pmu_time ends[PMU_MOST_ENDS];
        size_t held = 0;

        for (unsigned i = 0; i < insn->access_count; i++) {
            if (held == PMU_MOST_ENDS) {
                ends[0] = pmu_dataflow_join(&compiler->flow, ends, held);
                held = 1;
            }
            ends[held++] = compile_access(compiler, insn, &insn->accesses[i], left, words_left--);
        }
        done = pmu_dataflow_execute(&compiler->flow, insn, ends, held);
    }
    pmu_dataflow_end(&compiler->flow);
    return done;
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

/* Whether the block has just run as the slot of an annulling conditional branch. */
static bool is_slot(const struct pmu_block *block, const struct pmu_progress *now)
{
    return now->delayed.kind == PMU_BRANCH_CONDITIONAL && now->delayed.annuls &&
           block->pc == now->delayed.from + PMU_SLOT_BYTES && block->bytes == PMU_SLOT_BYTES &&
           pmu_block_is_lone(block) && now->run <= PMU_MAX_BLOCK + 1;
}

void pmu_jit_compile(struct pmu_pipeline *pipeline, const uint64_t *record)
{
    struct pmu_block *block = pmu_block_of(record);
    const struct pmu_tlb *itlb = &pipeline->code.tlb;
    int32_t span = span_of(block, pipeline);

    if (!span)
        return;
    block->arena = pmu_jit_reserve(pipeline, BYTES_PER_BLOCK + block->count * BYTES_PER_INSN +
                                                 (block->words - 1) * BYTES_PER_ACCESS);
    if (!block->arena)
        return;
    /* If the front has another page there by now, pmu_jit_fetch() will see. */
    block->page_class = itlb->entries[itlb->front[pmu_tlb_front_index(block->pc)].slot].page_class;
    block->demands = pipeline->demands;
    if (is_slot(block, &pipeline->now)) {
        block->slot_turns = pmu_window_turns(pipeline->now.run);
        block->branch_length = 2 * PMU_SLOT_BYTES;
    }

    struct pmu_compiler compiler;
    compiler.pipeline = pipeline;
    compiler.block = block;
    compiler.record = record;
    compiler.span = span;
    compiler.arena = block->arena;
    compiler.usual = &block->arena->usual;
    compiler.seldom = &block->arena->seldom;

    block->entry = (void (*)(void))compiler.usual->next;
    compile_way_in(&compiler);
    compile_counts(&compiler);
    pmu_compile_ending(&compiler, compile_insns(&compiler));
}
