/* Memory for compiled blocks. Each arena starts with the glue code between those blocks and C. */
#include "base/memory.h"
#include "model/pipeline/jit/following.h"

enum { PART_BYTES = 1 << 20, ARENA_BYTES = 2 * PART_BYTES, PAGE_BYTES = 1 << 12 };

static void push_all(struct host_code *code, const uint8_t *regs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        emit_stack(code, PUSH, regs[i]);
}

static void pop_all(struct host_code *code, const uint8_t *regs, size_t count)
{
    while (count--)
        emit_stack(code, POP, regs[count]);
}

/* Loads or stores the two times that compiled code keeps in registers. */
static void move_times(struct host_code *code, unsigned op)
{
    emit(code, op, DISPATCH, IN_PIPELINE(now.flow.dispatch));
    emit(code, op, RETIRE, IN_PIPELINE(now.flow.retire));
}

static void call_helper(struct host_code *code, uintptr_t helper)
{
    pmu_emit_call(code, helper, at(NOW, -(int32_t)offsetof(struct pmu_pipeline, now)));
}

/* Blocks keep the stack aligned for a call, so the glue must push an odd number of words. */

static void write_enter(struct pmu_arena *arena, struct host_code *code)
{
    static const uint8_t saved[] = {RBX, RBP, R12, R13, R14, R15};

    arena->enter = (__typeof__(arena->enter))code->next;
    push_all(code, saved, PMU_COUNT(saved));
    emit(code, LEA | WIDE, NOW, at(RDI, offsetof(struct pmu_pipeline, now)));
    emit(code, LOAD | WIDE, CURSOR, in(RSI));
    emit(code, LOAD | WIDE, STAMP, IN_PIPELINE(now.stamp));
    move_times(code, LOAD);
    emit(code, LOAD, RAX, IN_PIPELINE(now.window_start));
    emit(code, LEA | WIDE, WINDOW, indexed(IN_PIPELINE(now.branch_retires), RAX, sizeof(int32_t)));
    pmu_emit_next_block(code, true);
    emit_indirect(code, CALL_AT, IN_BLOCK(entry));
    move_times(code, STORE);
    emit(code, LEA | WIDE, RAX, IN_PIPELINE(now.branch_retires));
    emit(code, SUB, WINDOW, in(RAX));
    emit_shift_right(code, WINDOW, __builtin_ctz(sizeof(int32_t)));
    emit(code, STORE, WINDOW, IN_PIPELINE(now.window_start));
    emit(code, STORE | WIDE, STAMP, IN_PIPELINE(now.stamp));
    emit(code, LOAD | WIDE, RAX, in(CURSOR));
    pop_all(code, saved, PMU_COUNT(saved));
    arena->leave = code->next;
    emit_bytes(code, RETURN, 1);
}

static void write_fetch(struct pmu_arena *arena, struct host_code *code)
{
    arena->fetch = code->next;
    emit_stack(code, PUSH, BLOCK);
    emit(code, LOAD | WIDE, RSI, in(BLOCK));
    call_helper(code, (uintptr_t)pmu_jit_fetch);
    emit_stack(code, POP, BLOCK);
    emit_n(code, CMP_N | BYTE, in(RAX), false);
    emit_bytes(code, RETURN, 1);
}

static void write_access(struct pmu_arena *arena, struct host_code *code, bool is_followed)
{
    _Static_assert(PMU_COUNT(time_regs) % 2, "the stack must stay aligned");
    arena->access = code->next;
    push_all(code, time_regs, PMU_COUNT(time_regs));
    emit(code, STORE | WIDE, STAMP, IN_PIPELINE(now.stamp));
    emit(code, LOAD | WIDE, RSI, in(CURSOR));
    emit(code, LOAD, RDX, IN_PIPELINE(chain.start));
    emit(code, LOAD | WIDE, R8, in(RAX));
    emit(code, LOAD, R9, in(DISPATCH));
    call_helper(code, is_followed ? (uintptr_t)pmu_jit_charged_access : (uintptr_t)pmu_jit_access);
    emit(code, LOAD | WIDE, STAMP, IN_PIPELINE(now.stamp));
    pop_all(code, time_regs, PMU_COUNT(time_regs));
    emit_bytes(code, RETURN, 1);
}

static const uint8_t *write_resolver(struct host_code *code, uintptr_t resolver)
{
    const uint8_t *start = code->next;

    emit_stack(code, PUSH, BLOCK);
    move_times(code, STORE);
    emit(code, LOAD | WIDE, RSI, in(CURSOR));
    call_helper(code, resolver);
    move_times(code, LOAD);
    emit_stack(code, POP, BLOCK);
    emit_bytes(code, RETURN, 1);
    return start;
}

static struct pmu_arena *new_arena(const struct pmu_pipeline *pipeline, bool for_much_code)
{
    uint8_t *memory = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    if (for_much_code)
        pmu_prefer_huge_pages(memory, ARENA_BYTES);

    /* A write to a page of code stalls the host, so the header has a page to itself. */
    struct pmu_arena *arena = (struct pmu_arena *)memory;
    arena->users = 1;
    arena->hot.next = memory + PAGE_BYTES;
    arena->cold.next = memory + PART_BYTES;
    write_enter(arena, &arena->hot);
    write_fetch(arena, &arena->hot);
    write_access(arena, &arena->hot, pipeline->follower);
    arena->resolve = write_resolver(&arena->hot, (uintptr_t)pmu_jit_resolve);
    arena->mispredict = write_resolver(&arena->hot, (uintptr_t)pmu_jit_mispredict);
    return arena;
}

static bool has_room(const struct pmu_arena *arena, size_t bytes)
{
    const uint8_t *memory = (const uint8_t *)arena;

    return arena->hot.next + bytes <= memory + PART_BYTES &&
           arena->cold.next + bytes <= memory + ARENA_BYTES;
}

struct pmu_arena *pmu_jit_reserve(struct pmu_pipeline *pipeline, size_t bytes)
{
    if (!pipeline->arena || !has_room(pipeline->arena, bytes)) {
        struct pmu_arena *full = pipeline->arena;

        pipeline->arena = new_arena(pipeline, full != NULL);
        pmu_arena_release(full);
    }
    if (pipeline->arena)
        pipeline->arena->users++;
    return pipeline->arena;
}

void pmu_arena_release(struct pmu_arena *arena)
{
    if (arena && !--arena->users)
        munmap(arena, ARENA_BYTES);
}
