/*
 * The run loop. Generated code runs from block to block until its budget of steps is spent, and
 * comes back here for anything else: system instructions, exceptions, interrupts, and the PMU.
 */
#include <fpu_control.h>
#include <xmmintrin.h>

#include <utlist.h>

#include "cpu/engine.h"
#include "model/early.h"

void pmu_cpu_leave(struct pmu_cpu *cpu, enum pmu_exit_reason reason)
{
    cpu->exit->reason = reason;
    cpu->leaving = true;
}

void pmu_cpu_stop(struct pmu_cpu *cpu)
{
    cpu->stopping = true;
}

void pmu_cpu_end_chain(struct pmu_cpu *cpu)
{
    struct pmu_scratch *scratch = cpu->engine->seam.scratch;

    /* Taking it from both leaves the count of steps as it is. */
    cpu->budget -= scratch->budget;
    scratch->budget = 0;
}

struct pmu_marker *pmu_cpu_marker(struct pmu_cpu *cpu, int kind, uint64_t steps)
{
    if (pmu_log_markers_full(&cpu->log))
        pmu_log_send(&cpu->log);
    cpu->state.steps += steps;
    return pmu_log_marker(&cpu->log, kind, cpu->log.cursor);
}

void pmu_cpu_arrive(struct pmu_cpu *cpu, int kind)
{
    struct pmu_key key = cpu->ops->key(cpu);
    struct pmu_marker *marker = pmu_cpu_marker(cpu, kind, 0);

    marker->address = key.pc;
    marker->detail = key.user;
}

/* For the last block in the log, if it ran to its end and did not jump straight into another. */
static void predict(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct pmu_predictor *predictor = cpu->engine->seam.predictor;

    if (predictor && pmu_early_matters(code->block))
        pmu_early_predict(cpu->ops->key(cpu).pc, code->block, predictor, cpu->log.cursor);
}

void pmu_cpu_predict_early(struct pmu_cpu *cpu)
{
    struct pmu_seam *seam = &cpu->engine->seam;

    if (!seam->arch->next_pc_offset && !cpu->engine->cpus->next) {
        pmu_blocks_reset(cpu->engine);
        seam->predictor = pmu_pipeline_lend_predictor(cpu->log.pipeline);
    }
}

static void log_operation(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t address)
{
    cpu->log.cursor[0] = (uintptr_t)code->block;
    cpu->log.cursor[1] = address;
    cpu->log.cursor += code->words;
    cpu->log.room--;
    cpu->state.steps++;
}

void pmu_cpu_retire(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t address)
{
    log_operation(cpu, code, address);
    predict(cpu, code);
}

void pmu_cpu_retire_taken(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    log_operation(cpu, code, 0);
    if (cpu->engine->seam.predictor)
        pmu_early_predict_taken(code->block, cpu->engine->seam.predictor, cpu->log.cursor);
    pmu_cpu_arrive(cpu, PMU_MARKER_TAKEN);
}

void pmu_cpu_client_request(struct pmu_cpu *cpu, const struct pmu_code *code, const void *preamble,
                            uint64_t va)
{
    uint8_t before[PMU_PREAMBLE_BYTES];

    if (cpu->board.client_request &&
        pmu_cpu_copy(cpu, code->key.pc - sizeof before, before, sizeof before, false) ==
            sizeof before &&
        !memcmp(before, preamble, sizeof before))
        cpu->board.client_request(cpu->board.context, va);
}

struct pmu_core *pmu_cpu_core(struct pmu_cpu *cpu)
{
    struct pmu_cpu *active = cpu->engine->seam.active;

    /* The cores share L3 and memory, and only the active one can have work outstanding. */
    if (active && active != cpu && !active->budget)
        pmu_cpu_core(active);
    /* Generated code gets here only when isolated, and the model was brought up to date first. */
    if (!cpu->budget) {
        struct pmu_key key = cpu->ops->key(cpu);

        pmu_log_drain(&cpu->log);
        if (cpu->log.discards) {
            pmu_pipeline_skip(cpu->log.pipeline,
                              cpu->state.steps - pmu_pipeline_steps(cpu->log.pipeline));
            pmu_pipeline_use_asid(cpu->log.pipeline, cpu->state.asid);
        }
        pmu_pipeline_arrive(cpu->log.pipeline, key.pc, key.user);
    }
    cpu->service_at = 0;
    return cpu->core;
}

void pmu_cpu_fast_forward(struct pmu_cpu *cpu, bool on)
{
    pmu_cpu_core(cpu);
    cpu->log.discards = on;
    /* The model learns of a page only when it enters the software TLB, so start that afresh. */
    pmu_soft_tlb_flush(cpu, true, 0);
}

static uint64_t field(struct pmu_cpu *cpu, int offset)
{
    uint64_t value = 0;

    if (offset != PMU_NO_FIELD)
        memcpy(&value, (uint8_t *)cpu->env + offset, cpu->ops->seam->address_bytes);
    return value;
}

uint64_t pmu_cpu_address(struct pmu_cpu *cpu, const struct pmu_address *address)
{
    uint64_t sum = field(cpu, address->base) + (field(cpu, address->index) << address->shift) +
                   address->displacement;

    return (sum & PMU_MASK(address->bits)) + field(cpu, address->segment);
}

static void flush_now(struct pmu_cpu *cpu, enum pmu_flush what, uint64_t va)
{
    /* A branch must retire under the TLBs and predictor that it ran with. */
    pmu_cpu_arrive(cpu, PMU_MARKER_ARRIVE);

    struct pmu_marker *marker = pmu_cpu_marker(cpu, PMU_MARKER_FLUSH, 0);
    marker->address = va;
    marker->detail = what;
    if (what == PMU_FLUSH_LOCAL)
        pmu_soft_tlb_change_tables(cpu);
    else if (what <= PMU_FLUSH_ALL)
        pmu_soft_tlb_flush(cpu, what != PMU_FLUSH_PAGE, va);
    cpu->pending_link = NULL;
}

void pmu_cpu_flush(struct pmu_cpu *cpu, enum pmu_flush what, uint64_t va)
{
    (cpu->exit ? pmu_cpu_defer_flush : flush_now)(cpu, what, va);
}

void pmu_cpu_shoot_down(struct pmu_cpu *cpu, enum pmu_flush what, uint64_t va)
{
    pmu_cpu_defer_flush(cpu, what, va);
}

void pmu_cpu_defer_flush(struct pmu_cpu *cpu, enum pmu_flush what, uint64_t va)
{
    cpu->flush_what = cpu->flush_pending ? PMU_FLUSH_ALL : what;
    cpu->flush_va = va;
    cpu->flush_pending = true;
}

/* Which of the block's instructions the PC is at, or the count if none. */
static unsigned index_of_pc(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    uint64_t pc = cpu->ops->key(cpu).pc;
    unsigned index = 0;

    for (uint64_t at = code->key.pc; index < code->count && at != pc; index++)
        at += code->lengths[index];
    return index;
}

void *pmu_cpu_running_tb(const struct pmu_cpu *cpu)
{
    return cpu->budget ? cpu->engine->seam.scratch->running->tb : NULL;
}

bool pmu_cpu_restore(struct pmu_cpu *cpu, uintptr_t host_pc)
{
    struct pmu_seam *seam = &cpu->engine->seam;

    if (!cpu->budget || !pmu_seam_restore(seam, host_pc))
        return false;

    const struct pmu_code *code = seam->scratch->running;
    if (code->saves_flags && pmu_bits(code->saves_flags, index_of_pc(cpu, code), 1)) {
        pmu_seam_restore_flags(seam);
        pmu_seam_restore(seam, host_pc);
    }
    return true;
}

void pmu_cpu_raise(struct pmu_cpu *cpu, int index, uintptr_t host_pc)
{
    if (host_pc)
        pmu_cpu_restore(cpu, host_pc);
    cpu->raised = index;
    _longjmp(cpu->unwind, 1);
}

void pmu_cpu_isolate(struct pmu_cpu *cpu, uintptr_t host_pc)
{
    if (!cpu->isolated && pmu_cpu_restore(cpu, host_pc))
        pmu_cpu_raise(cpu, PMU_RAISED_RESTART, 0);
}

/* Takes over from generated code, whose last block did not run `unspent` of its instructions. */
static void take_over(struct pmu_cpu *cpu, unsigned unspent)
{
    struct pmu_scratch *scratch = cpu->engine->seam.scratch;
    uint64_t steps = cpu->budget - scratch->budget - unspent;

    pmu_cpu_lend_fpu(cpu, false);
    cpu->state.steps += steps;
    cpu->log.room -= steps;
    cpu->log.cursor = scratch->cursor;
    cpu->budget = 0;
}

/* After pmu_cpu_raise(): logs how much of the running block retired, and acts on the cause. */
static void recover(struct pmu_cpu *cpu)
{
    if (cpu->budget) {
        const struct pmu_code *code = cpu->engine->seam.scratch->running;
        unsigned retired = index_of_pc(cpu, code);

        take_over(cpu, code->count - retired);
        if (retired == code->count)
            predict(cpu, code);
        struct pmu_marker *marker =
            pmu_log_marker(&cpu->log, PMU_MARKER_PART, cpu->log.cursor - code->words);
        marker->detail = retired;
        marker->words = code->words;
        /* The record is as long as if the whole block had run. */
        cpu->log.room -= pmu_min(cpu->log.room, code->count - retired);
    }
    cpu->pending_link = NULL;
    cpu->isolated = cpu->raised == PMU_RAISED_RESTART;
    cpu->hit_guard = cpu->raised == PMU_RAISED_GUARD;
    if (cpu->raised == PMU_RAISED_SHUTDOWN)
        pmu_cpu_leave(cpu, PMU_EXIT_SHUTDOWN);
    else if (!cpu->isolated && !cpu->hit_guard)
        cpu->ops->exception(cpu, cpu->raised);
}

/* Lets generated code jump straight to this block from now on, under these mappings and mode. */
static void chain(struct pmu_cpu *cpu, struct pmu_code *code, uint64_t stamp)
{
    struct pmu_link *link = cpu->pending_link;
    unsigned page_shift = cpu->ops->seam->page_shift;

    /* Code in a shared frame is compared with its file each time that it is looked up. */
    if (code->single || code->at_waypoint || pmu_is_shared(cpu->engine, code->pas[0]) ||
        pmu_is_shared(cpu->engine, code->pas[code->straddles]))
        return;
    *pmu_seam_jump(&cpu->engine->seam, code->key.pc) =
        (struct pmu_jump){code->key.pc, stamp, code->entry, code->key.base};
    /* A link is followed in every address space, so it must stay within one page. */
    if (link && !code->straddles && !link->from->straddles &&
        !((link->from->key.pc ^ code->key.pc) >> page_shift) &&
        !((link->from->pas[0] ^ code->pas[0]) >> page_shift))
        pmu_blocks_link(cpu->engine, link, code);
}

static void execute(struct pmu_cpu *cpu, struct pmu_code *code, uint64_t budget)
{
    struct pmu_seam *seam = &cpu->engine->seam;

    /* The jump table's entries do not say which code segment they were made for. */
    if (seam->arch->pc_is_relative && code->key.base != cpu->generation_base) {
        cpu->generation_base = code->key.base;
        pmu_soft_tlb_forget_jumps(cpu);
    }
    seam->scratch->stamp = cpu->tlb.generations[code->key.mmu_index] << 32 ^ code->key.flags;
    seam->scratch->cursor = cpu->log.cursor;
    seam->scratch->budget = cpu->budget = (int64_t)budget;
    seam->scratch->extra = cpu->extra;
    chain(cpu, code, seam->scratch->stamp);
    pmu_cpu_lend_fpu(cpu, true);

    unsigned exit_index;
    struct pmu_code *last = pmu_seam_execute(seam, code->entry, &exit_index);
    bool refused = exit_index == PMU_OUT_BUDGET;

    if (!refused && cpu->ops->check_target)
        cpu->ops->check_target(cpu, seam->scratch->running);
    take_over(cpu, refused ? last->count : 0);
    if (refused)
        pmu_seam_rewind(seam, &last->key);
    else
        predict(cpu, seam->scratch->running);
    cpu->pending_link = last && !refused ? &last->links[exit_index] : NULL;
}

void pmu_engine_watch(struct pmu_engine *engine, struct pmu_watcher *watcher)
{
    LL_APPEND(engine->watchers, watcher);
}

void pmu_engine_unwatch(struct pmu_engine *engine, struct pmu_watcher *watcher)
{
    if (engine->watchers)
        LL_DELETE(engine->watchers, watcher);
}

/* Returns how many of `steps` the watchers allow. */
static uint64_t call_watchers(struct pmu_cpu *cpu, uint64_t steps)
{
    uint64_t pc = cpu->ops->key(cpu).pc;

    for (struct pmu_watcher *watcher = cpu->engine->watchers; watcher; watcher = watcher->next)
        steps = pmu_min(steps, watcher->inspect(watcher->context, cpu));
    pmu_cpu_activate(cpu); /* a watcher may have reached into another core's registers */
    if (cpu->ops->key(cpu).pc != pc)
        cpu->pending_link = NULL;
    return steps;
}

/* Runs the block at the PC, and any that it is chained to, or else one operation. */
static void advance(struct pmu_cpu *cpu)
{
    uint64_t steps = pmu_min(cpu->end, cpu->service_at) - cpu->state.steps;

    if (PMU_UNLIKELY(cpu->engine->watchers))
        steps = call_watchers(cpu, steps);

    struct pmu_key key = cpu->ops->key(cpu);
    bool single = cpu->checking || cpu->isolated || cpu->single_step;

    if (cpu->log.room < PMU_MAX_BLOCK || pmu_log_markers_full(&cpu->log))
        pmu_log_send(&cpu->log);

    struct pmu_code *code = pmu_blocks_find(cpu, &key, single || steps == 1);
    if (code && code->count > steps)
        code = pmu_blocks_find(cpu, &key, true);
    if (!code) {
        pmu_cpu_leave(cpu, PMU_EXIT_NO_MEMORY);
        return;
    }
    if (cpu->isolated)
        pmu_cpu_core(cpu);
    /* An operation cannot be undone if it touches a guarded page, so it is always checked. */
    if (cpu->guarding && !code->entry)
        single = cpu->checking = true;

    const uint64_t *record = cpu->log.cursor;
    if (code->entry) {
        execute(cpu, code, pmu_min(steps, cpu->log.room));
    } else {
        cpu->pending_link = NULL;
        cpu->ops->emulate(cpu, code, single ? 1 : steps);
    }
    cpu->isolated = cpu->hit_guard = false;
    if (cpu->checking && cpu->ops->after_step)
        cpu->ops->after_step(cpu, code, code->entry ? record + 1 : NULL);
}

static void commit_flush(struct pmu_cpu *cpu)
{
    if (cpu->flush_pending)
        flush_now(cpu, cpu->flush_what, cpu->flush_va);
    cpu->flush_pending = false;
}

static void iterate(struct pmu_cpu *cpu)
{
    commit_flush(cpu);
    if (cpu->state.steps >= cpu->service_at) {
        if (cpu->log.discards && pmu_core_needs_pipeline(cpu->core))
            pmu_cpu_fast_forward(cpu, false);

        uint64_t quiet = pmu_core_service(pmu_cpu_core(cpu));

        cpu->service_at = cpu->state.steps + pmu_min(quiet, UINT64_MAX - cpu->state.steps);
    }
    cpu->checking = false;
    if (cpu->stopping)
        pmu_cpu_leave(cpu, PMU_EXIT_STOPPED);
    else if (cpu->state.steps >= cpu->end)
        pmu_cpu_leave(cpu, PMU_EXIT_LIMIT);
    else if (cpu->ops->before_resume(cpu))
        cpu->pending_link = NULL;
    else if (cpu->state.steps < cpu->service_at)
        advance(cpu);
}

/* Not inlined, because _longjmp() would leave the caller's variables undefined. */
static __attribute__((noinline)) void run_loop(struct pmu_cpu *cpu)
{
    if (_setjmp(cpu->unwind))
        recover(cpu);
    while (!cpu->leaving)
        iterate(cpu);
}

void pmu_cpu_run(struct pmu_cpu *cpu, uint64_t steps, struct pmu_exit *exit)
{
    struct pmu_seam *outer = pmu_seam_enter(&cpu->engine->seam);
    unsigned caller_modes = _mm_getcsr();
    fpu_control_t caller_x87, x87;

    /* The host does some of the guest's arithmetic, which the caller's modes must not change. */
    _mm_setcsr(_MM_MASK_MASK);
    _FPU_GETCW(caller_x87);
    pmu_cpu_activate(cpu);
    *exit = (struct pmu_exit){0};
    cpu->exit = exit;
    cpu->end = cpu->state.steps + pmu_min(steps, UINT64_MAX - cpu->state.steps);
    cpu->leaving = cpu->stopping = cpu->isolated = cpu->hit_guard = cpu->catches_traps = false;
    cpu->pending_link = NULL;
    if (cpu->ops->begin_run)
        cpu->ops->begin_run(cpu);
    run_loop(cpu);
    commit_flush(cpu);
    /* The machine may move the PC, so the model must resolve the last branch now. */
    pmu_cpu_arrive(cpu, PMU_MARKER_ARRIVE);
    cpu->exit = NULL;
    _mm_setcsr(caller_modes);
    _FPU_GETCW(x87);
    if (x87 != caller_x87)
        _FPU_SETCW(caller_x87);
    pmu_seam_enter(outer);
}
