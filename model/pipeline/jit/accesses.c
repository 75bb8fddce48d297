/* Emits a block's accesses to memory. A hit is handled inline, and the rest in the cold code. */
#include "model/pipeline/jit/following.h"
#include "model/pipeline/stalls.h"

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

struct pmu_time pmu_compile_access(struct pmu_compiler *compiler, const struct pmu_insn *insn,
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
        pmu_compile_has_time(cold, RCX, compiler->span + flow->costs->longest_wait, bailout);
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

void pmu_compile_forwarding(struct pmu_compiler *compiler, const struct pmu_insn *insn,
                            struct pmu_time done, unsigned words_left)
{
    if (pmu_insn_forwards(insn) && pmu_access_writes(insn->accesses[0].kind)) {
        emit(compiler->hot, LEA, RAX, at(done.reg, done.offset));
        emit(compiler->hot, STORE, RAX, compile_stored(compiler, words_left));
    }
}

void pmu_compile_split(struct pmu_compiler *compiler, struct pmu_site site)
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
