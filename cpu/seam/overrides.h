/*
 * The functions of the engine that we replace, for every target. A target's file expands
 * PMU_SEAM_OVERRIDES with the suffix of its symbols. Each replacement serves only the engine that
 * this thread has entered; a program's own use of Unicorn goes to the original.
 */
#ifndef CPU_SEAM_OVERRIDES_H
#define CPU_SEAM_OVERRIDES_H

#include <dlfcn.h>
#include <stdatomic.h>

#include "cpu/seam/layout.h"
#include "cpu/seam/seam.h"

extern _Thread_local struct pmu_seam *pmu_seam_current __attribute__((tls_model("initial-exec")));

static inline struct uc_block *pmu_seam_tb(const struct pmu_seam *seam, void *tb)
{
    return (struct uc_block *)((uint8_t *)tb + 2 * (size_t)seam->arch->address_bytes);
}

static inline uint8_t *pmu_seam_epilogue(const struct pmu_seam *seam)
{
    return *(uint8_t **)(seam->tcg + UC_TCG_EPILOGUE);
}

/* Null for a field that the engine's code always reads from memory. */
const struct pmu_global *pmu_seam_global(const struct pmu_seam *seam, int offset);
void pmu_seam_add_global(struct pmu_seam *seam, void *tcg, pmu_temp temp, int type, uintptr_t base,
                         intptr_t offset);
void pmu_seam_translate_block(struct pmu_seam *seam, const struct uc_translator *translator,
                              void *context, void *tb, int most);
/* For pmu_seam_arch.translate: calls the instruction's pmu_risc_routine, if it has one. */
void pmu_seam_risc_translate(struct pmu_seam *seam, const struct uc_translator *translator,
                             void *context);
/* Returns the MemOp to use. */
int pmu_seam_emit_access(struct pmu_seam *seam, uintptr_t handle, int op, bool is_store);
void pmu_seam_emit_exit(struct pmu_seam *seam, bool direct, unsigned exit);
uint64_t pmu_seam_fetch(struct pmu_seam *seam, uint64_t va, unsigned size);
uint32_t pmu_seam_helper_op(const struct pmu_seam *seam, uint64_t va, unsigned size, int mmu_index);
uint64_t pmu_seam_load(struct pmu_seam *seam, uint64_t va, uint32_t op, uintptr_t host_pc);
void pmu_seam_store(struct pmu_seam *seam, uint64_t va, uint64_t value, uint32_t op,
                    uintptr_t host_pc);
_Noreturn void pmu_seam_unwind(struct pmu_seam *seam);

#define SEAM_EXPORT __attribute__((visibility("default"), used))
#define SEAM pmu_seam_current
/* Whether the variable `part` (cpu, env or tcg) is that part of our engine. */
#define SEAM_OWNS(part) (SEAM && (void *)SEAM->part == (void *)(part))

static inline void *pmu_seam_original(void *_Atomic *cached, const char *symbol)
{
    void *found = atomic_load_explicit(cached, memory_order_relaxed);

    if (!found)
        *cached = found = dlsym(RTLD_NEXT, symbol);
    return found;
}

#define SEAM_ORIGINAL(symbol)                                      \
    ({                                                             \
        static void *_Atomic cached;                               \
        (__typeof__(symbol) *)pmu_seam_original(&cached, #symbol); \
    })

/* Defines a function that evaluates `ours` if `part` is ours, and else calls the original. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SEAM_VALUE(type, symbol, parameters, arguments, part, ours)              \
    SEAM_EXPORT type symbol parameters                                           \
    {                                                                            \
        return SEAM_OWNS(part) ? (type)(ours) : SEAM_ORIGINAL(symbol) arguments; \
    }

#define SEAM_VOID(symbol, parameters, arguments, part, ours) \
    SEAM_EXPORT void symbol parameters                       \
    {                                                        \
        if (SEAM_OWNS(part))                                 \
            (void)(ours);                                    \
        else                                                 \
            SEAM_ORIGINAL(symbol) arguments;                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define SEAM_EMITS_ACCESS(symbol, is_store)                                                 \
    SEAM_EXPORT void symbol(void *tcg, uintptr_t value, uintptr_t address, uintptr_t index, \
                            int op)                                                         \
    {                                                                                       \
        if (SEAM_OWNS(tcg))                                                                 \
            op = pmu_seam_emit_access(SEAM, address, op, is_store);                         \
        SEAM_ORIGINAL(symbol)(tcg, value, address, index, op);                              \
    }

#define SEAM_LOAD(symbol)                                                             \
    SEAM_VALUE(uint64_t, symbol, (void *env, uint64_t va, uint32_t op, uintptr_t pc), \
               (env, va, op, pc), env, pmu_seam_load(SEAM, va, op, pc))

#define SEAM_STORE(symbol)                                                                 \
    SEAM_VOID(symbol, (void *env, uint64_t va, uint64_t value, uint32_t op, uintptr_t pc), \
              (env, va, value, op, pc), env, pmu_seam_store(SEAM, va, value, op, pc))

#define SEAM_HELPER_LOAD(symbol, type)                                                             \
    SEAM_VALUE(                                                                                    \
        uint64_t, symbol, (void *env, uint64_t va, int index, uintptr_t pc), (env, va, index, pc), \
        env, (type)pmu_seam_load(SEAM, va, pmu_seam_helper_op(SEAM, va, sizeof(type), index), pc))

#define SEAM_HELPER_STORE(symbol, size)                                                  \
    SEAM_VOID(symbol, (void *env, uint64_t va, uint64_t value, int index, uintptr_t pc), \
              (env, va, value, index, pc), env,                                          \
              pmu_seam_store(SEAM, va, value, pmu_seam_helper_op(SEAM, va, size, index), pc))

#define SEAM_FETCH(symbol, size)                                           \
    SEAM_VALUE(uint64_t, symbol, (void *env, uint64_t va), (env, va), env, \
               pmu_seam_fetch(SEAM, va, size))

/* While the engine opens, these two tell us where its CPU, translator and registers are. */
#define SEAM_OPENING(T)                                                                       \
    SEAM_EXPORT void tlb_init_##T(void *cpu)                                                  \
    {                                                                                         \
        if (SEAM && SEAM->opening)                                                            \
            SEAM->cpu = cpu;                                                                  \
        SEAM_ORIGINAL(tlb_init_##T)(cpu);                                                     \
    }                                                                                         \
    SEAM_EXPORT pmu_temp tcg_global_mem_new_internal_##T(void *tcg, int type, uintptr_t base, \
                                                         intptr_t offset, const char *name)   \
    {                                                                                         \
        if (SEAM && SEAM->opening && SEAM->global_count && offset < SEAM->arch->unused_bytes) \
            return SEAM->globals[0].temp;                                                     \
        pmu_temp temp =                                                                       \
            SEAM_ORIGINAL(tcg_global_mem_new_internal_##T)(tcg, type, base, offset, name);    \
        if (SEAM && SEAM->opening)                                                            \
            pmu_seam_add_global(SEAM, tcg, temp, type, base, offset);                         \
        return temp;                                                                          \
    }

/*
 * The engine translates the bytes that we decoded, and we add the logging. A block's code follows
 * its TranslationBlock, and we leave room between them for its entry. The engine's test for a stop
 * request after each access is dropped, as only the budget stops a run.
 */
#define SEAM_TRANSLATING(T)                                                                    \
    SEAM_EXPORT void *tcg_tb_alloc_##T(void *tcg)                                              \
    {                                                                                          \
        void *tb = SEAM_ORIGINAL(tcg_tb_alloc_##T)(tcg);                                       \
        if (SEAM_OWNS(tcg))                                                                    \
            *pmu_seam_next_code(SEAM) += UC_ENTRY_ROOM;                                        \
        return tb;                                                                             \
    }                                                                                          \
    SEAM_VOID(translator_loop_##T,                                                             \
              (const struct uc_translator *ops, void *context, void *cpu, void *tb, int most), \
              (ops, context, cpu, tb, most), cpu,                                              \
              pmu_seam_translate_block(SEAM, ops, context, tb, most))                          \
    SEAM_FETCH(cpu_ldub_code_##T, 1)                                                           \
    SEAM_FETCH(cpu_lduw_code_##T, 2)                                                           \
    SEAM_FETCH(cpu_ldl_code_##T, 4)                                                            \
    SEAM_FETCH(cpu_ldq_code_##T, 8)                                                            \
    SEAM_EMITS_ACCESS(tcg_gen_qemu_ld_i32_##T, false)                                          \
    SEAM_EMITS_ACCESS(tcg_gen_qemu_ld_i64_##T, false)                                          \
    SEAM_EMITS_ACCESS(tcg_gen_qemu_st_i32_##T, true)                                           \
    SEAM_EMITS_ACCESS(tcg_gen_qemu_st_i64_##T, true)                                           \
    SEAM_VOID(check_exit_request_##T, (void *tcg), (tcg), tcg, 0)                              \
    SEAM_VOID(tcg_gen_exit_tb_##T, (void *tcg, void *tb, unsigned exit), (tcg, tb, exit), tcg, \
              pmu_seam_emit_exit(SEAM, tb, exit))                                              \
    SEAM_VOID(tcg_gen_lookup_and_goto_ptr_##T, (void *tcg), (tcg), tcg,                        \
              pmu_seam_emit_exit(SEAM, false, 0))

/*
 * The cache of blocks is ours. Told that code has no physical address, the engine keeps no record
 * of a block; when it looks for one by a host address, that can only be the one that is running.
 */
#define SEAM_CACHING(T)                                                                    \
    SEAM_VALUE(uint64_t, get_page_addr_code_##T, (void *env, uint64_t va), (env, va), env, \
               UINT64_MAX)                                                                 \
    SEAM_VOID(tlb_reset_dirty_by_vaddr_##T, (void *cpu, uint64_t va, uint64_t size),       \
              (cpu, va, size), cpu, 0)                                                     \
    SEAM_VOID(tcg_tb_insert_##T, (void *tcg, void *tb), (tcg, tb), tcg, 0)                 \
    SEAM_VALUE(void *, tcg_tb_lookup_##T, (void *tcg, uintptr_t pc), (tcg, pc), tcg,       \
               pmu_cpu_running_tb(SEAM->active))

/* Exceptions unwind to our run loop. So does a guest state that the engine would abort on. */
#define SEAM_UNWINDING(T)                                                              \
    SEAM_VALUE(bool, cpu_restore_state_##T, (void *cpu, uintptr_t pc, bool will_exit), \
               (cpu, pc, will_exit), cpu, pmu_cpu_restore(SEAM->active, pc))           \
    SEAM_VOID(cpu_loop_exit_##T, (void *cpu), (cpu), cpu, pmu_seam_unwind(SEAM))       \
    SEAM_VOID(cpu_abort_##T, (void *cpu, const char *format), (cpu, format), cpu,      \
              pmu_cpu_raise(SEAM->active, PMU_RAISED_SHUTDOWN, 0))

/* Memory is ours: the slow paths of generated code, the accesses inside helpers, and flushes. */
#define SEAM_MEMORY(T)                                                                       \
    SEAM_LOAD(helper_ret_ldub_mmu_##T)                                                       \
    SEAM_LOAD(helper_le_lduw_mmu_##T)                                                        \
    SEAM_LOAD(helper_le_ldul_mmu_##T)                                                        \
    SEAM_LOAD(helper_le_ldq_mmu_##T)                                                         \
    SEAM_LOAD(helper_be_lduw_mmu_##T)                                                        \
    SEAM_LOAD(helper_be_ldul_mmu_##T)                                                        \
    SEAM_LOAD(helper_be_ldq_mmu_##T)                                                         \
    SEAM_STORE(helper_ret_stb_mmu_##T)                                                       \
    SEAM_STORE(helper_le_stw_mmu_##T)                                                        \
    SEAM_STORE(helper_le_stl_mmu_##T)                                                        \
    SEAM_STORE(helper_le_stq_mmu_##T)                                                        \
    SEAM_STORE(helper_be_stw_mmu_##T)                                                        \
    SEAM_STORE(helper_be_stl_mmu_##T)                                                        \
    SEAM_STORE(helper_be_stq_mmu_##T)                                                        \
    SEAM_HELPER_LOAD(cpu_ldub_mmuidx_ra_##T, uint8_t)                                        \
    SEAM_HELPER_LOAD(cpu_ldsb_mmuidx_ra_##T, int8_t)                                         \
    SEAM_HELPER_LOAD(cpu_lduw_mmuidx_ra_##T, uint16_t)                                       \
    SEAM_HELPER_LOAD(cpu_ldsw_mmuidx_ra_##T, int16_t)                                        \
    SEAM_HELPER_LOAD(cpu_ldl_mmuidx_ra_##T, uint32_t)                                        \
    SEAM_HELPER_LOAD(cpu_ldq_mmuidx_ra_##T, uint64_t)                                        \
    SEAM_HELPER_STORE(cpu_stb_mmuidx_ra_##T, 1)                                              \
    SEAM_HELPER_STORE(cpu_stw_mmuidx_ra_##T, 2)                                              \
    SEAM_HELPER_STORE(cpu_stl_mmuidx_ra_##T, 4)                                              \
    SEAM_HELPER_STORE(cpu_stq_mmuidx_ra_##T, 8)                                              \
    SEAM_VOID(tlb_flush_by_mmuidx_##T, (void *cpu, uint16_t set), (cpu, set), cpu,           \
              SEAM->opening ? (void)0 : pmu_cpu_defer_flush(SEAM->active, PMU_FLUSH_ALL, 0)) \
    SEAM_VOID(tlb_flush_page_by_mmuidx_##T, (void *cpu, uint64_t va, uint16_t set),          \
              (cpu, va, set), cpu, pmu_cpu_defer_flush(SEAM->active, PMU_FLUSH_PAGE, va))

#define PMU_SEAM_OVERRIDES(T) \
    SEAM_OPENING(T) SEAM_TRANSLATING(T) SEAM_CACHING(T) SEAM_UNWINDING(T) SEAM_MEMORY(T)

#endif
