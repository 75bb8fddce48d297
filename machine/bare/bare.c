#include "machine/bare/bare.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "cpu/sparc64.h"
#include "cpu/x86.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define LOW_END (4 * GIB)
#define RAM_END (64 * GIB)
/* The APICs and MCHBAR. A PC's hole is far larger, but here the rest of it is plain memory. */
#define X86_DEVICES UINT64_C(0xfec00000)

enum { EVERY_RIGHT = PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE | PMU_PAGE_USER };
enum { SPARC_STACK_BIAS = 2047 };

/* Code runs in slices of steps. They start short, so that a lost guest is soon noticed. */
enum { FIRST_SLICE = 1 << 10, LONGEST_SLICE = 1 << 22 };
/* Near a timer's deadline, slices assume that no step is slower than this. */
enum { TICKS_PER_STEP = 512 };

uint64_t pmu_bare_instructions(struct pmu_bare *bare)
{
    const struct pmu_pipeline *pipeline = pmu_core_pipeline(pmu_cpu_core(bare->cpu));

    return pmu_pipeline_total(pipeline, PMU_SIG_INSTRUCTIONS, false) +
           pmu_pipeline_total(pipeline, PMU_SIG_INSTRUCTIONS, true);
}

void pmu_bare_record_landing(struct pmu_bare *bare, unsigned vector)
{
    bare->landings[bare->interrupts++ % PMU_BARE_LANDINGS] = (struct pmu_landing){
        .pc = pmu_cpu_get(bare->cpu, PMU_REG_PC),
        .instructions = pmu_bare_instructions(bare),
        .vector = vector,
    };
}

static bool on_x86_interrupt(void *context, unsigned vector)
{
    struct pmu_bare *bare = context;

    pmu_bare_record_landing(bare, vector);
    if (pmu_bare_x86_has_handler(bare, vector))
        return true;
    if (vector != PMU_BARE_NMI)
        pmu_bare_x86_end_interrupt(bare);
    return false;
}

static bool has_x86_handler(void *context, unsigned vector)
{
    return pmu_bare_x86_has_handler(context, vector);
}

static void on_x86_line(void *machine, unsigned core, enum pmu_cpu_line line, unsigned value)
{
    const struct pmu_bare *bare = machine;

    pmu_x86_drive_line(machine, core, line, value);
    if (line == PMU_LINE_TIMER)
        pmu_cpu_stop(bare->cpu);
}

static enum pmu_status init_x86(struct pmu_bare *bare, const struct pmu_config *model,
                                struct pmu_error *error)
{
    const struct pmu_machine_config config = {
        .model = model,
        .ram = {.end = RAM_END, .hole_start = X86_DEVICES, .hole_end = LOW_END},
        .board = {.takes_exceptions = true,
                  .interrupt = on_x86_interrupt,
                  .has_handler = has_x86_handler},
    };

    return pmu_x86_machine_init(&bare->machine, config, on_x86_line, error);
}

static uint64_t ram_end(enum pmu_arch arch)
{
    return arch == PMU_ARCH_PPC8XX ? LOW_END : RAM_END;
}

/* The other architectures have no interrupt controller: their PMU is wired to the board itself. */
static enum pmu_status init_other(struct pmu_bare *bare, const struct pmu_config *model,
                                  struct pmu_error *error)
{
    const struct pmu_machine_config config = {
        .model = model,
        .ram.end = ram_end(bare->arch),
        .board = {.takes_exceptions = true,
                  .takes_syscalls = true,
                  .msr = pmu_bare_acknowledge,
                  .route = pmu_bare_route,
                  .tlb_loaded = pmu_bare_check_load},
    };
    enum pmu_status status = pmu_machine_init(&bare->machine, &config, error);

    if (!status)
        pmu_bare_wire_pmu(bare);
    return status;
}

static void *ram_at(void *context, uint64_t pa, uint64_t size, bool write)
{
    const struct pmu_bare *bare = context;

    return pmu_ram_at(bare->machine.ram, pa, size, write);
}

/* With the smallest pages of at least `least` bytes, or failing that the largest. */
static enum pmu_status map_to_itself(struct pmu_bare *bare, struct pmu_paging *paging,
                                     uint64_t start, uint64_t end, uint64_t least,
                                     struct pmu_error *error)
{
    uint64_t sizes = pmu_mmu_page_sizes(paging) & (2 * GIB - 1);

    while ((sizes & (least - 1)) && (sizes & (sizes - 1)))
        sizes &= sizes - 1;

    const struct pmu_bare_mapping mapping = {start, start, end - start, sizes & -sizes,
                                             EVERY_RIGHT};

    return pmu_bare_map(bare, paging, &mapping, error);
}

static enum pmu_status start_core(struct pmu_bare *bare, struct pmu_paging paging,
                                  struct pmu_error *error)
{
    enum pmu_status status = pmu_bare_new_tables(bare, &paging, error);

    if (!status)
        status = map_to_itself(bare, &paging, 0, LOW_END, 2 * MIB, error);
    if (!status)
        status = map_to_itself(bare, &paging, LOW_END, ram_end(bare->arch), GIB, error);
    if (status)
        return status;
    bare->traps.first_tables_end = bare->free_table;
    pmu_cpu_set_paging(bare->cpu, &paging);
    pmu_cpu_enter(bare->cpu, false);
    pmu_cpu_set(bare->cpu, PMU_REG_SP,
                PMU_BARE_STACK - (bare->arch == PMU_ARCH_SPARC64 ? SPARC_STACK_BIAS : 0));
    if (bare->arch == PMU_ARCH_X86_64)
        pmu_bare_x86_start(bare);
    return PMU_OK;
}

enum pmu_status pmu_bare_new(const struct pmu_config *model, const struct pmu_paging *paging,
                             struct pmu_bare **bare, struct pmu_error *error)
{
    struct pmu_bare *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->arch = pmu_profile_arch(model->profile);
    made->phys = (struct pmu_phys){made, ram_at};
    made->free_table = PMU_BARE_TABLES;

    enum pmu_status status = made->arch == PMU_ARCH_X86_64 ? init_x86(made, model, error)
                                                           : init_other(made, model, error);

    if (!status) {
        made->cpu = made->machine.cpus[0];
        status = start_core(made, *paging, error);
    }
    if (status) {
        pmu_bare_free(made);
        return status;
    }
    *bare = made;
    return PMU_OK;
}

void pmu_bare_free(struct pmu_bare *bare)
{
    if (bare)
        pmu_machine_release(&bare->machine);
    free(bare);
}

bool pmu_bare_read_msr(struct pmu_bare *bare, uint32_t address, uint64_t *value)
{
    return bare->arch == PMU_ARCH_X86_64 ? pmu_x86_read_msr(bare->cpu, address, value)
                                         : pmu_core_rdmsr(pmu_cpu_core(bare->cpu), address, value);
}

bool pmu_bare_write_msr(struct pmu_bare *bare, uint32_t address, uint64_t value)
{
    if (bare->arch == PMU_ARCH_X86_64)
        return pmu_x86_write_msr(bare->cpu, address, value);
    /* The CPU finds the other levels by itself, but this one may be an overflow in its skid. */
    if (bare->arch == PMU_ARCH_SPARC64 && pmu_sparc64_asks_for_top_level(address, value))
        pmu_cpu_set_interrupt(bare->cpu, true);
    return pmu_core_wrmsr(pmu_cpu_core(bare->cpu), address, value);
}

/* Fires the core's timer if it is due. Returns the ticks until it next is, or UINT64_MAX. */
static uint64_t serve_timer(struct pmu_bare *bare)
{
    if (pmu_machine_deadline(&bare->machine, 0) == UINT64_MAX)
        return UINT64_MAX;

    uint64_t now = pmu_core_time(pmu_cpu_core(bare->cpu));

    pmu_machine_tick(&bare->machine, 0);

    uint64_t deadline = pmu_machine_deadline(&bare->machine, 0);

    return deadline == UINT64_MAX ? deadline : pmu_max(deadline, now) - now;
}

void pmu_bare_idle(struct pmu_bare *bare, uint64_t ticks)
{
    pmu_core_idle(pmu_cpu_core(bare->cpu), ticks);
    serve_timer(bare);
}

/* False if no interrupt will come. */
static bool sleep_until_interrupt(struct pmu_bare *bare)
{
    pmu_bare_idle(bare, 0);

    uint64_t ticks = serve_timer(bare);

    if (pmu_cpu_idle(bare->cpu) && ticks != UINT64_MAX)
        pmu_bare_idle(bare, ticks);
    return !pmu_cpu_idle(bare->cpu);
}

static bool is_lost(struct pmu_bare *bare, uint64_t pc)
{
    static const uint8_t zeros[32];
    uint8_t bytes[sizeof zeros];

    return pmu_cpu_copy_code(bare->cpu, pc, bytes, sizeof bytes) == sizeof bytes &&
           !memcmp(bytes, zeros, sizeof zeros);
}

void pmu_bare_write_guard(const struct pmu_bare *bare, uint8_t bytes[PMU_BARE_GUARD])
{
    /* UD2, then opcodes that 64-bit mode lacks. Elsewhere a word of zeros is no instruction. */
    static const uint8_t ud2[] = {0x0f, 0x0b}, push_es = 0x06;

    memset(bytes, bare->arch == PMU_ARCH_X86_64 ? push_es : 0, PMU_BARE_GUARD);
    if (bare->arch == PMU_ARCH_X86_64)
        memcpy(bytes, ud2, sizeof ud2);
}

/* False if the run is over, with the reason in `result`. */
static bool go_on(struct pmu_bare *bare, const struct pmu_bare_run *run,
                  const struct pmu_exit *exit, struct pmu_bare_result *result)
{
    if (exit->reason == PMU_EXIT_EXCEPTION && exit->fault != PMU_FAULT_TRAP &&
        result->pc == run->end) {
        result->ending = PMU_BARE_FINISHED;
        return false;
    }
    if (bare->traps.is_stuck) {
        result->ending = PMU_BARE_RETRAPS;
        return false;
    }
    switch (exit->reason) {
    case PMU_EXIT_EXCEPTION:
    case PMU_EXIT_SYSCALL:
        result->exception = *exit;
        result->ending = PMU_BARE_FAULTED;
        if (bare->arch != PMU_ARCH_X86_64 || !pmu_bare_x86_has_handler(bare, exit->vector))
            return false;
        pmu_x86_deliver(bare->cpu, exit);
        return true;
    case PMU_EXIT_SHUTDOWN:
        if (bare->arch == PMU_ARCH_SPARC64)
            result->exception = *exit;
        result->ending = PMU_BARE_SHUT_DOWN;
        return false;
    case PMU_EXIT_HALTED:
        result->ending = result->pc == run->end ? PMU_BARE_FINISHED : PMU_BARE_HALTED;
        return sleep_until_interrupt(bare);
    default:
        result->ending = PMU_BARE_LOST;
        return result->pc == run->end || !is_lost(bare, result->pc);
    }
}

/* arm64 and the 8xx never run privileged code from a user's page, so the page follows the mode. */
static enum pmu_status allow_fetch(struct pmu_bare *bare, uint64_t va, bool user,
                                   struct pmu_error *error)
{
    struct pmu_paging paging = pmu_cpu_paging(bare->cpu);

    if (pmu_bare_try_fetch(bare, va, user) != PMU_WALK_DENIED)
        return PMU_OK;

    uint64_t size = pmu_mmu_perf_size(&paging, &bare->phys, va), page = va & -size;
    const struct pmu_bare_mapping mapping = {page, page, size, size,
                                             user ? EVERY_RIGHT : EVERY_RIGHT & ~PMU_PAGE_USER};

    pmu_cpu_drop_guest_page(bare->cpu, va);
    return pmu_bare_map(bare, &paging, &mapping, error);
}

static enum pmu_status prepare(struct pmu_bare *bare, const struct pmu_bare_run *run,
                               struct pmu_error *error)
{
    if (pmu_cpu_user(bare->cpu) != run->user)
        pmu_cpu_enter(bare->cpu, run->user);
    pmu_cpu_wake(bare->cpu);
    pmu_cpu_set(bare->cpu, PMU_REG_PC, run->start);
    pmu_bare_begin_traps(bare, run);
    return bare->arch == PMU_ARCH_X86_64 ? PMU_OK : allow_fetch(bare, run->start, run->user, error);
}

enum pmu_status pmu_bare_run(struct pmu_bare *bare, const struct pmu_bare_run *run,
                             struct pmu_bare_result *result, struct pmu_error *error)
{
    enum pmu_status status = prepare(bare, run, error);
    uint64_t first_step = pmu_cpu_steps(bare->cpu), slice = FIRST_SLICE;
    struct pmu_exit exit = {0};

    *result = (struct pmu_bare_result){.ending = PMU_BARE_FINISHED, .pc = run->start};
    if (status || run->start == run->end)
        return status;
    do {
        uint64_t taken = pmu_cpu_steps(bare->cpu) - first_step;

        if (taken >= run->steps || (run->cancel && *run->cancel)) {
            result->ending = taken >= run->steps ? PMU_BARE_OUT_OF_STEPS : PMU_BARE_CANCELLED;
            if (result->pc == run->end && exit.reason == PMU_EXIT_LIMIT)
                result->ending = PMU_BARE_FINISHED;
            break;
        }
        slice = pmu_min(2 * slice, pmu_min(serve_timer(bare) / TICKS_PER_STEP + 1, LONGEST_SLICE));
        pmu_cpu_allow_thread(bare->cpu, slice == LONGEST_SLICE);
        pmu_cpu_run(bare->cpu, pmu_min(slice, run->steps - taken), &exit);
        result->pc = pmu_cpu_get(bare->cpu, PMU_REG_PC);
        status = pmu_cpu_check_host(bare->cpu, &exit, error);
        if (exit.access & PMU_PAGE_EXECUTE && pmu_bare_fetch_follows_mode(bare, result->pc)) {
            status = allow_fetch(bare, result->pc, pmu_cpu_user(bare->cpu), error);
            exit = (struct pmu_exit){.reason = PMU_EXIT_STOPPED};
        }
        if (status)
            return status;
    } while (go_on(bare, run, &exit, result));
    pmu_pipeline_drain(pmu_core_pipeline(pmu_cpu_core(bare->cpu)));
    return PMU_OK;
}
