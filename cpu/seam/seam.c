/* Opens an engine and checks its layouts, runs its generated code, and serves the overrides. */
#include <stdlib.h>
#include <unicorn/unicorn.h>

#include "base/error.h"
#include "base/memory.h"
#include "cpu/seam/overrides.h"

enum { CODE_BUFFER_BYTES = 128 << 20, ROOM_FOR_A_BLOCK = 256 << 10 };

_Thread_local struct pmu_seam *pmu_seam_current;

struct pmu_seam *pmu_seam_enter(struct pmu_seam *seam)
{
    struct pmu_seam *before = pmu_seam_current;

    pmu_seam_current = seam;
    return before;
}

struct pmu_cpu *pmu_seam_running_cpu(void)
{
    return pmu_seam_current ? pmu_seam_current->active : NULL;
}

/* A byte each for the major, minor and patch numbers, and 0xff unless it is a release candidate. */
static unsigned engine_version(void)
{
    unsigned major, minor;

    return uc_version(&major, &minor);
}

enum pmu_status pmu_seam_refuse(struct pmu_error *error, const char *problem, const char *what)
{
    unsigned version = engine_version();

    return pmu_fail(error, PMU_ERR_ENGINE,
                    "Unicorn %u.%u.%u fails the seam check: %s %s. Use the Unicorn that "
                    "scripts/setup fetches, and link pmuemu before Unicorn",
                    version >> 24, version >> 16 & 0xff, version >> 8 & 0xff, problem, what);
}

#define CALL(name) #name, offsetof(struct pmu_seam_calls, name)

static enum pmu_status find_calls(struct pmu_seam *seam, struct pmu_error *error)
{
    static const struct {
        const char *name;
        size_t offset;
    } calls[] = {
        {CALL(tb_gen_code)},           {CALL(tb_set_jmp_target)},
        {CALL(cpu_restore_state)},     {CALL(tcg_region_reset_all)},
        {CALL(tcg_func_start)},        {CALL(tcg_global_mem_new_internal)},
        {CALL(tcg_temp_new_internal)}, {CALL(tcg_temp_free_internal)},
        {CALL(tcg_gen_op1)},           {CALL(tcg_gen_op2)},
        {CALL(tcg_gen_op3)},           {CALL(tcg_gen_op6)},
        {CALL(tcg_emit_op)},
    };

    for (size_t i = 0; i < PMU_COUNT(calls); i++) {
        char symbol[64];

        snprintf(symbol, sizeof symbol, "%s_%s", calls[i].name, seam->arch->suffix);
        void *function = dlsym(RTLD_NEXT, symbol);
        if (!function)
            return pmu_seam_refuse(error, "it does not export", symbol);
        memcpy((uint8_t *)&seam->calls + calls[i].offset, &function, sizeof function);
    }
    return PMU_OK;
}

static struct uc_tlb_head *tlb_heads(const struct pmu_seam *seam)
{
    return (struct uc_tlb_head *)(seam->env - UC_BELOW_ENV) - seam->arch->mmu_modes;
}

static size_t tlb_heads_size(const struct pmu_seam *seam)
{
    return seam->arch->mmu_modes * sizeof(struct uc_tlb_head);
}

static uint8_t *pointer_at(const uint8_t *object, size_t offset)
{
    return *(uint8_t *const *)(object + offset);
}

/* Returns the first layout that is not what we expect, before anything relies on it. */
static const char *check_layouts(struct pmu_seam *seam)
{
    if (pointer_at(seam->cpu, UC_CPU_ENGINE) != (uint8_t *)seam->uc)
        return "CPUState";
    seam->env = pointer_at(seam->cpu, UC_CPU_ENV);
    for (unsigned i = 0; i < seam->arch->mmu_modes; i++)
        if (tlb_heads(seam)[i].mask != (UC_FIRST_TLB_ENTRIES - 1) * PMU_SOFT_ENTRY_BYTES)
            return "CPUTLB";

    uint8_t *prologue = pointer_at(seam->tcg, UC_TCG_PROLOGUE);
    uint8_t *epilogue = pmu_seam_epilogue(seam);
    uint8_t *buffer = pointer_at(seam->tcg, UC_TCG_BUFFER);
    if (!prologue || epilogue <= prologue || buffer <= epilogue ||
        buffer - prologue > ROOM_FOR_A_BLOCK ||
        memcmp(epilogue, "\x33\xc0", UC_EPILOGUE_ZEROING) != 0)
        return "TCGContext";
    return seam->arch->check_mirror(seam->uc, seam->env);
}

static uc_err start_engine(struct pmu_seam *seam)
{
    struct pmu_seam *outer = pmu_seam_enter(seam);
    uc_err failure = uc_open(seam->arch->uc_arch, seam->arch->uc_mode, &seam->uc);

    seam->opening = true;
    if (!failure && seam->arch->prepare)
        seam->arch->prepare(seam->uc);
    if (!failure)
        failure = uc_ctl_set_cpu_model(seam->uc, seam->arch->uc_model);
    if (!failure)
        failure = uc_ctl_set_tcg_buffer_size(seam->uc, CODE_BUFFER_BYTES);
    /* Without a list of exits the engine would stop at some address. Ours stays empty. */
    if (!failure)
        failure = uc_ctl_exits_enable(seam->uc);
    /* The engine sets itself up at the first call that needs it. */
    if (!failure)
        failure = uc_ctl_set_exits(seam->uc, NULL, 0);
    seam->opening = false;
    pmu_seam_enter(outer);
    return failure;
}

enum pmu_status pmu_seam_open(struct pmu_seam *seam, struct pmu_error *error)
{
    /* Any release may move a private field, so only those that the tests have run will do. */
    if (engine_version() != 0x020102ff && engine_version() != 0x020104ff)
        return pmu_seam_refuse(error, "pmuemu knows the inside of", "2.1.2 and 2.1.4 only");

    enum pmu_status status = find_calls(seam, error);
    if (status)
        return status;
    uc_err failure = start_engine(seam);
    if (failure)
        return pmu_seam_refuse(error, "it does not open:", uc_strerror(failure));
    if (!seam->cpu || !seam->tcg)
        return pmu_seam_refuse(error, "pmuemu cannot replace",
                               seam->cpu ? "tcg_global_mem_new_internal" : "tlb_init");
    const char *layout = check_layouts(seam);
    if (layout)
        return pmu_seam_refuse(error, "it has another layout of", layout);

    seam->jumps = pmu_map_zeros(PMU_JUMPS * sizeof *seam->jumps);
    seam->original_tlb = seam->jumps ? malloc(tlb_heads_size(seam)) : NULL;
    if (!seam->original_tlb)
        return pmu_fail_memory(error);
    pmu_prefer_huge_pages(seam->jumps, PMU_JUMPS * sizeof *seam->jumps);
    memcpy(seam->original_tlb, tlb_heads(seam), tlb_heads_size(seam));
    seam->scratch = (struct pmu_scratch *)((uint8_t *)tlb_heads(seam) - UC_SCRATCH_BELOW_HEADS);
    seam->cursor_temp = seam->calls.tcg_global_mem_new_internal(
        seam->tcg, UC_TYPE_I64, seam->env_temp - (uintptr_t)seam->tcg,
        (uint8_t *)&seam->scratch->cursor - seam->env, "cursor");
    return PMU_OK;
}

/* Leaves null pointers, in case a later engine does free them. */
static void free_engine_tlb(struct pmu_seam *seam)
{
    for (size_t i = 0; i < seam->arch->mmu_modes; i++) {
        void **iotlb = (void **)((uint8_t *)tlb_heads(seam) - i * UC_TLB_DESCRIPTOR_BYTES) - 1;

        free(*iotlb);
        free(tlb_heads(seam)[i].table);
        *iotlb = tlb_heads(seam)[i].table = NULL;
    }
}

void pmu_seam_close(struct pmu_seam *seam)
{
    if (seam->original_tlb)
        memcpy(tlb_heads(seam), seam->original_tlb, tlb_heads_size(seam));
    if (seam->original_tlb && seam->arch->leaks_tlb)
        free_engine_tlb(seam);
    if (seam->uc)
        uc_close(seam->uc);
    free(seam->original_tlb);
    pmu_unmap(seam->jumps, PMU_JUMPS * sizeof *seam->jumps);
}

void pmu_seam_use_tlb(struct pmu_seam *seam, void *tables)
{
    for (size_t i = 0; i < seam->arch->mmu_modes; i++)
        tlb_heads(seam)[i] = (struct uc_tlb_head){
            (PMU_SOFT_TLB_ENTRIES - 1) * (uintptr_t)PMU_SOFT_ENTRY_BYTES,
            (uint8_t *)tables + i * PMU_SOFT_TLB_ENTRIES * (uintptr_t)PMU_SOFT_ENTRY_BYTES,
        };
}

int32_t pmu_seam_tlb_field(const struct pmu_seam *seam, unsigned mmu_index)
{
    return (int32_t)((uint8_t *)&tlb_heads(seam)[mmu_index].table - seam->env);
}

uint8_t **pmu_seam_next_code(struct pmu_seam *seam)
{
    return (uint8_t **)(seam->tcg + UC_TCG_NEXT_CODE);
}

bool pmu_seam_holds_code(const struct pmu_seam *seam, uintptr_t host_pc)
{
    return host_pc >= (uintptr_t)pointer_at(seam->tcg, UC_TCG_BUFFER) &&
           host_pc < (uintptr_t)pointer_at(seam->tcg, UC_TCG_NEXT_CODE);
}

/* We make room before the engine would have to, so that it never drops code by itself. */
bool pmu_seam_code_is_full(const struct pmu_seam *seam)
{
    return pointer_at(seam->tcg, UC_TCG_HIGH_WATER) - pointer_at(seam->tcg, UC_TCG_NEXT_CODE) <
           ROOM_FOR_A_BLOCK;
}

void pmu_seam_drop_code(struct pmu_seam *seam)
{
    seam->calls.tcg_region_reset_all(seam->tcg);
    seam->look_up = NULL;
}

void pmu_seam_link(struct pmu_seam *seam, void *tb, unsigned exit, void *entry)
{
    uint8_t **code = &pmu_seam_tb(seam, tb)->code;
    const uint16_t *reset_offsets = (uint16_t *)((uint8_t *)code + UC_TB_RESET_OFFSETS);

    seam->calls.tb_set_jmp_target(tb, (int)exit,
                                  (uintptr_t)(entry ? entry : *code + reset_offsets[exit]));
}

/* UBSan would look for a type signature before the generated code. */
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
struct pmu_code *
pmu_seam_execute(struct pmu_seam *seam, void *entry, unsigned *exit_index)
{
    uintptr_t (*prologue)(void *env, void *entry);

    memcpy(&prologue, seam->tcg + UC_TCG_PROLOGUE, sizeof prologue);
    uintptr_t result = prologue(seam->env, entry);
    *exit_index = result & PMU_OUT_MASK;
    return (struct pmu_code *)(result - *exit_index);
}

bool pmu_seam_restore(struct pmu_seam *seam, uintptr_t host_pc)
{
    return seam->calls.cpu_restore_state(seam->cpu, host_pc, true);
}

void pmu_seam_rewind(struct pmu_seam *seam, const struct pmu_key *key)
{
    const struct pmu_seam_arch *arch = seam->arch;
    uint64_t pc = key->pc - (arch->pc_is_relative ? key->base : 0);

    memcpy(seam->env + arch->pc_offset, &pc, arch->address_bytes);
    if (arch->next_pc_offset)
        memcpy(seam->env + arch->next_pc_offset, &key->base, sizeof key->base);
}

const struct pmu_global *pmu_seam_global(const struct pmu_seam *seam, int offset)
{
    for (unsigned i = 0; i < seam->global_count; i++)
        if (seam->globals[i].offset == offset)
            return &seam->globals[i];
    return NULL;
}

void pmu_seam_restore_flags(struct pmu_seam *seam)
{
    for (unsigned i = 0; i < seam->arch->flag_count; i++) {
        int offset = seam->arch->flag_offsets[i];

        memcpy(seam->env + offset, &seam->scratch->flags[i],
               pmu_seam_global(seam, offset)->wide ? sizeof(uint64_t) : sizeof(uint32_t));
    }
}

void pmu_seam_add_global(struct pmu_seam *seam, void *tcg, pmu_temp temp, int type, uintptr_t base,
                         intptr_t offset)
{
    /* The first global's base is `env`. Those with another base are SPARC's windowed registers. */
    if (!seam->tcg) {
        seam->tcg = tcg;
        seam->env_temp = (uintptr_t)tcg + base;
    }
    if ((uintptr_t)tcg + base != seam->env_temp)
        offset += PMU_WINDOW_FIELDS;
    if (seam->global_count < PMU_GLOBALS)
        seam->globals[seam->global_count++] =
            (struct pmu_global){temp, offset, type == UC_TYPE_I64};
}

void pmu_seam_unwind(struct pmu_seam *seam)
{
    int index = *(int *)(seam->cpu + UC_CPU_EXCEPTION);

    pmu_cpu_raise(seam->active,
                  index < 0 || index >= UC_FIRST_EXIT_INDEX ? PMU_RAISED_SHUTDOWN : index, 0);
}

static uint64_t guest_address(const struct pmu_seam *seam, uint64_t va)
{
    return va & PMU_MASK(8 * seam->arch->address_bytes);
}

static struct pmu_memory_op memory_op(const struct pmu_seam *seam, uint32_t op_and_index,
                                      uintptr_t host_pc)
{
    unsigned op = op_and_index >> UC_MEMORY_INDEX_BITS, size_bits = op & UC_MEMORY_SIZE;
    unsigned rule = op & UC_MEMORY_ALIGN;
    unsigned natural = seam->arch->aligned_only ? 0 : UC_MEMORY_ALIGN;

    return (struct pmu_memory_op){
        .size = 1 << size_bits,
        .mmu_index = op_and_index & PMU_MASK(UC_MEMORY_INDEX_BITS),
        .alignment_bits = rule == natural                       ? size_bits
                          : rule == (natural ^ UC_MEMORY_ALIGN) ? 0
                                                                : rule >> UC_MEMORY_ALIGN_SHIFT,
        .swapped = op & UC_MEMORY_SWAPPED,
        .probe = op == UC_MEMORY_PROBE,
        .host_pc = host_pc,
    };
}

uint64_t pmu_seam_load(struct pmu_seam *seam, uint64_t va, uint32_t op, uintptr_t host_pc)
{
    struct pmu_memory_op decoded = memory_op(seam, op, host_pc);

    return pmu_memory_load(seam->active, guest_address(seam, va), &decoded);
}

void pmu_seam_store(struct pmu_seam *seam, uint64_t va, uint64_t value, uint32_t op,
                    uintptr_t host_pc)
{
    struct pmu_memory_op decoded = memory_op(seam, op, host_pc);

    pmu_memory_store(seam->active, guest_address(seam, va), value, &decoded);
}

uint32_t pmu_seam_helper_op(const struct pmu_seam *seam, uint64_t va, unsigned size, int mmu_index)
{
    unsigned op = __builtin_ctz(size) | (seam->arch->big_endian ? UC_MEMORY_SWAPPED : 0);

    if (seam->arch->helper_index)
        mmu_index = seam->arch->helper_index(seam, va, mmu_index);
    return op << UC_MEMORY_INDEX_BITS | mmu_index;
}

uint64_t pmu_seam_fetch(struct pmu_seam *seam, uint64_t va, unsigned size)
{
    const struct pmu_draft *draft = seam->draft;
    uint64_t at = guest_address(seam, va) - draft->key->pc, value = 0;

    if (seam->decoded->replacement)
        return seam->decoded->replacement;
    if (size == 1 && at < draft->size && !seam->decoded->rewritten[0])
        return draft->bytes[at];
    uint64_t within = guest_address(seam, va) - seam->pc;
    if (seam->decoded->rewritten[0] && within + size <= seam->decoded->insn.length)
        memcpy(&value, seam->decoded->rewritten + within, size);
    /* A fetch past the end means that the engine disagrees with our decoder. It reads 0. */
    else if (at < draft->size && size <= draft->size - at)
        memcpy(&value, draft->bytes + at, size);
    return seam->arch->big_endian ? pmu_swap_bytes(value, size) : value;
}
