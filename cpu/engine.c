/* Creates engines and CPUs, and passes the simple calls of cpu/cpu.h on to the architecture. */
#include "cpu/engine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"

enum { EXTRA_ALIGNMENT = 64 }; /* so that no vector register spans two of the host's lines */

static const struct pmu_arch_ops *const architectures[PMU_ARCH_PPC8XX + 1] = {
    [PMU_ARCH_X86_64] = &pmu_x86_ops,
    [PMU_ARCH_ARM64] = &pmu_arm64_ops,
    [PMU_ARCH_SPARC64] = &pmu_sparc64_ops,
    [PMU_ARCH_PPC8XX] = &pmu_ppc_ops,
};

static enum pmu_status start(struct pmu_engine *engine, struct pmu_ram *ram,
                             struct pmu_error *error)
{
    size_t state_size = engine->ops->seam->state_size;
    enum pmu_status status = pmu_seam_open(&engine->seam, error);

    if (status)
        return status;
    engine->reset_state = malloc(state_size);
    if (!engine->reset_state)
        return pmu_fail_memory(error);
    memcpy(engine->reset_state, engine->seam.env, state_size);
    status = pmu_engine_check(engine, error);
    if (status)
        return status;
    engine->ram = ram;
    return pmu_blocks_init(engine) ? PMU_OK : pmu_fail_memory(error);
}

enum pmu_status pmu_engine_new(enum pmu_arch arch, struct pmu_ram *ram, struct pmu_engine **engine,
                               struct pmu_error *error)
{
    *engine = calloc(1, sizeof **engine);
    if (!*engine)
        return pmu_fail_memory(error);
    (*engine)->ops = architectures[arch];
    (*engine)->seam.arch = architectures[arch]->seam;

    enum pmu_status status = start(*engine, ram, error);
    if (status) {
        pmu_engine_free(*engine);
        *engine = NULL;
    }
    return status;
}

static void free_cpu(struct pmu_cpu *cpu)
{
    pmu_log_release(&cpu->log);
    pmu_soft_tlb_release(cpu);
    free(cpu->saved_env);
    free(cpu->extra);
    free(cpu);
}

void pmu_engine_empty(struct pmu_engine *engine)
{
    while (engine->cpus) {
        struct pmu_cpu *cpu = engine->cpus;

        engine->cpus = cpu->next;
        free_cpu(cpu);
    }
    engine->seam.active = NULL;
    if (engine->ram)
        pmu_blocks_release(engine);
    engine->ram = NULL;
}

void pmu_engine_free(struct pmu_engine *engine)
{
    if (!engine)
        return;
    pmu_engine_empty(engine);
    pmu_seam_close(&engine->seam);
    free(engine->reset_state);
    free(engine->waypoints);
    free(engine);
}

static void host_registers(void *context, uint64_t values[18])
{
    for (unsigned reg = 0; reg < 16; reg++)
        values[reg] = pmu_cpu_get(context, reg);
    values[16] = pmu_cpu_get(context, PMU_REG_PC);
    values[17] = pmu_cpu_get(context, PMU_REG_FLAGS);
}

static bool host_copy(void *context, uint64_t va, void *bytes, size_t size, bool write)
{
    return pmu_cpu_copy(context, va, bytes, size, write) == size;
}

enum pmu_status pmu_cpu_new(struct pmu_engine *engine, struct pmu_core *core,
                            const struct pmu_board *board, struct pmu_cpu **cpu,
                            struct pmu_error *error)
{
    const struct pmu_arch_ops *ops = engine->ops;
    size_t extra_size = ops->extra_size + ops->core_size;
    struct pmu_cpu *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->engine = engine;
    made->ops = ops;
    made->core = core;
    made->board = *board;
    made->env = made->saved_env = malloc(ops->seam->state_size);
    made->extra = aligned_alloc(EXTRA_ALIGNMENT, pmu_align_up(extra_size, EXTRA_ALIGNMENT));
    if (!made->saved_env || !made->extra || !pmu_soft_tlb_init(made) ||
        !pmu_log_init(&made->log, core ? pmu_core_pipeline(core) : NULL)) {
        free_cpu(made);
        return pmu_fail_memory(error);
    }
    memcpy(made->env, engine->reset_state, ops->seam->state_size);
    memset(made->extra, 0, extra_size);
    ops->reset(made);
    if (core)
        pmu_core_set_host(core, &(struct pmu_host){made, host_registers, host_copy, ops->vectors,
                                                   ops->system_register});
    made->next = engine->cpus;
    engine->cpus = *cpu = made;
    return PMU_OK;
}

struct pmu_seam *pmu_cpu_activate(struct pmu_cpu *cpu)
{
    struct pmu_seam *seam = &cpu->engine->seam;
    struct pmu_cpu *before = seam->active;

    if (before == cpu)
        return seam;
    if (before) {
        pmu_log_rest(&before->log);
        before->env = memcpy(before->saved_env, seam->env, seam->arch->state_size);
    }
    cpu->env = memcpy(seam->env, cpu->saved_env, seam->arch->state_size);
    pmu_seam_use_tlb(seam, cpu->tlb.tables);
    seam->active = cpu;
    return seam;
}

void pmu_cpu_state(struct pmu_cpu *cpu, struct pmu_state *state)
{
    pmu_cpu_core(cpu);
    pmu_state_bytes(state, cpu->env, cpu->ops->seam->state_size);
    pmu_state_bytes(state, cpu->extra, cpu->ops->extra_size + cpu->ops->core_size);
    PMU_STATE(state, cpu->state);
    /* Also when saving, so that the machine goes on as one restored from here would. */
    pmu_soft_tlb_flush(cpu, true, 0);
}

size_t pmu_cpu_thread_size(const struct pmu_cpu *cpu)
{
    return cpu->ops->seam->state_size + cpu->ops->extra_size;
}

void pmu_cpu_save_thread(const struct pmu_cpu *cpu, void *thread)
{
    memcpy(mempcpy(thread, cpu->env, cpu->ops->seam->state_size), cpu->extra, cpu->ops->extra_size);
}

void pmu_cpu_load_thread(struct pmu_cpu *cpu, const void *thread)
{
    size_t state_size = cpu->ops->seam->state_size;

    memcpy(cpu->env, thread, state_size);
    memcpy(cpu->extra, (const uint8_t *)thread + state_size, cpu->ops->extra_size);
}

void pmu_cpu_resume_thread(struct pmu_cpu *cpu)
{
    if (cpu->ops->resume_thread)
        cpu->ops->resume_thread(cpu);
}

enum pmu_status pmu_cpu_check_host(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                                   struct pmu_error *error)
{
    char text[96];

    if (exit->reason != PMU_EXIT_OLD_HOST)
        return exit->reason == PMU_EXIT_NO_MEMORY ? pmu_fail_memory(error) : PMU_OK;

    uint64_t pc = cpu->ops->key(cpu).pc;
    pmu_cpu_disassemble(cpu, pc, text, sizeof text);
    return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                    "this computer's processor cannot carry out the guest's \"%s\" at 0x%" PRIx64
                    ". --cpu broadwell needs a host with AVX2, FMA, F16C, BMI2 and AES; zen4 also "
                    "needs SHA, VAES and VPCLMULQDQ if the guest uses them",
                    text, pc);
}

uint64_t pmu_cpu_steps(const struct pmu_cpu *cpu)
{
    return cpu->state.steps;
}

void pmu_cpu_allow_thread(struct pmu_cpu *cpu, bool allow)
{
    cpu->log.may_thread = allow;
}

void pmu_cpu_run_as_recording_1(struct pmu_cpu *cpu)
{
    cpu->as_recording_1 = PMU_AS_RECORDING_1;
}

void pmu_cpu_single_step(struct pmu_cpu *cpu, bool on)
{
    cpu->single_step = on;
}

void pmu_cpu_set_interrupt(struct pmu_cpu *cpu, bool pending)
{
    cpu->state.interrupt = pending;
}

void pmu_cpu_raise_nmi(struct pmu_cpu *cpu)
{
    cpu->state.nmi = true;
}

bool pmu_cpu_idle(struct pmu_cpu *cpu)
{
    return cpu->state.halted && cpu->ops->idle(cpu);
}

void pmu_cpu_halt(struct pmu_cpu *cpu)
{
    cpu->state.halted = true;
}

void pmu_cpu_wake(struct pmu_cpu *cpu)
{
    cpu->state.halted = false;
}

uint64_t pmu_cpu_get(struct pmu_cpu *cpu, unsigned reg)
{
    return cpu->ops->get(cpu, reg);
}

void pmu_cpu_set(struct pmu_cpu *cpu, unsigned reg, uint64_t value)
{
    cpu->ops->set(cpu, reg, value);
}

const char *pmu_cpu_register_name(enum pmu_arch arch, unsigned reg)
{
    return reg < PMU_REG_LIMIT ? architectures[arch]->register_names[reg] : NULL;
}

bool pmu_cpu_find_register(enum pmu_arch arch, const char *name, unsigned *reg)
{
    for (*reg = 0; *reg < PMU_REG_LIMIT; ++*reg) {
        const char *known = pmu_cpu_register_name(arch, *reg);

        if (known && !strcasecmp(known, name))
            return true;
    }
    return false;
}

bool pmu_cpu_user(struct pmu_cpu *cpu)
{
    return cpu->ops->key(cpu).user;
}

void pmu_cpu_set_paging(struct pmu_cpu *cpu, const struct pmu_paging *paging)
{
    cpu->ops->set_paging(cpu, paging);
    pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
}

struct pmu_paging pmu_cpu_paging(struct pmu_cpu *cpu)
{
    struct pmu_paging paging;

    cpu->ops->paging(cpu, cpu->ops->key(cpu).mmu_index, &paging);
    return paging;
}

void pmu_cpu_enter(struct pmu_cpu *cpu, bool user)
{
    cpu->ops->enter(cpu, user);
}

void pmu_cpu_disassemble(struct pmu_cpu *cpu, uint64_t va, char *text, size_t size)
{
    uint8_t bytes[16];

    cpu->ops->disassemble(cpu, va, bytes, pmu_cpu_copy(cpu, va, bytes, sizeof bytes, false), text,
                          size);
}
