/* Builds a process from its parameters, and answers questions about it. */
#include "user/process.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/error.h"

#define MIN_MEMORY (UINT64_C(1) << 20)
#define MAX_MEMORY (UINT64_C(256) << 30)
#define LARGEST_PAGE (UINT64_C(1) << 30)

static bool read_page(void *context, const struct pmu_region *region, uint64_t va, void *page,
                      const void *cached, bool peek)
{
    struct pmu_process *process = context;
    uint64_t size = process->parameters.base_page;

    if (!process->backend.read_page(process->backend.context, region, va, page, cached, peek))
        return false;
    if (!peek && process->journal.write)
        pmu_process_journal(process,
                            PMU_ENTRY(PMU_JOURNAL_PAGE, page,
                                      cached && !memcmp(page, cached, size) ? 0 : size, va));
    return true;
}

static void *share_page(void *context, uint64_t file, uint64_t offset)
{
    const struct pmu_process_backend *backend = &((struct pmu_process *)context)->backend;

    return backend->share_page ? backend->share_page(backend->context, file, offset) : NULL;
}

static void release_file(void *context, uint64_t file)
{
    struct pmu_process *process = context;

    if (process->backend.release_file)
        process->backend.release_file(process->backend.context, file);
}

static void on_page_fault(void *context, uint64_t va, uint64_t page_size)
{
    struct pmu_process *process = context;

    process->page_faults++;
    pmu_package_count_page_fault(process->machine.package);
    PMU_PROCESS_NOTIFY(process, page_fault, pmu_cpu_get(process->cpu, PMU_REG_PC), va, page_size);
}

static void flush(void *context, const struct pmu_space *space, enum pmu_flush what, uint64_t va)
{
    struct pmu_process *process = context;
    uint64_t serial = ((const struct pmu_mm *)space)->serial;

    for (unsigned i = 0; i < process->machine.cores; i++)
        if (process->cores[i].mm_serial == serial)
            (i == process->core ? pmu_cpu_flush : pmu_cpu_shoot_down)(process->machine.cpus[i],
                                                                      what, va);
}

static bool name_address(void *context, uint64_t va, char *text, size_t size)
{
    const struct pmu_task *task = ((struct pmu_process *)context)->task;

    return task && pmu_symbols_name(task->mm->symbols, va, text, size);
}

static void counter_read(void *context, uint64_t *value)
{
    struct pmu_process *process = context;

    if (process->backend.reading)
        process->backend.reading(process->backend.context, value);
    pmu_process_journal(
        process, PMU_ENTRY(PMU_JOURNAL_READING, NULL, 0, pmu_process_steps(process), *value));
}

static enum pmu_status choose_paging(struct pmu_process *process, struct pmu_error *error)
{
    struct pmu_process_parameters *parameters = &process->parameters;
    uint64_t offered = 0;

    for (const struct pmu_paging *paging = parameters->abi->pagings; paging->format; paging++) {
        uint64_t base = PMU_BIT(__builtin_ctzll(pmu_mmu_page_sizes(paging)));

        if (!parameters->base_page || parameters->base_page == base) {
            parameters->base_page = base;
            process->pool.paging = *paging;
            process->huge_page = parameters->abi->huge_pages[paging - parameters->abi->pagings];
            return PMU_OK;
        }
        offered |= base;
    }
    return pmu_fail(error, PMU_ERR_INPUT, "%s has no base page of %s (it has %s)",
                    parameters->abi->name, pmu_format_size(parameters->base_page).text,
                    pmu_mmu_sizes_text(offered).text);
}

static enum pmu_status choose_model(struct pmu_process *process, struct pmu_error *error)
{
    const struct pmu_abi *abi = process->parameters.abi;
    struct pmu_config *model = &process->parameters.model;

    if (!model->profile)
        model->profile = pmu_profile_default(abi->arch);
    if (!model->profile)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED, "no CPU runs %s programs", abi->name);
    if (pmu_profile_arch(model->profile) != abi->arch)
        return pmu_fail(error, PMU_ERR_INPUT, "%s cannot run %s programs; use --cpu %s",
                        pmu_profile_name(model->profile), abi->name,
                        pmu_profile_name(pmu_profile_default(abi->arch)));
    process->geometry = *(model->geometry ? model->geometry : pmu_profile_geometry(model->profile));
    process->geometry.page_shift = __builtin_ctzll(process->parameters.base_page);
    model->geometry = &process->geometry;
    return PMU_OK;
}

static enum pmu_status build_machine(struct pmu_process *process, struct pmu_error *error)
{
    const struct pmu_process_parameters *parameters = &process->parameters;
    const struct pmu_machine_config config = {
        .model = &parameters->model,
        /* Freed frames keep their size, so allow for the limit in small and in large ones. */
        .ram.end = pmu_min(2 * pmu_align_up(parameters->memory_limit, LARGEST_PAGE),
                           PMU_BIT(pmu_profile_pa_bits(parameters->model.profile))),
        .board = {.counter_read = counter_read,
                  .client_request = pmu_process_client_request,
                  .takes_exceptions = true,
                  .takes_syscalls = true,
                  .has_handler = parameters->abi->has_handler},
    };
    enum pmu_status status = pmu_machine_init(&process->machine, &config, error);

    if (status)
        return status;
    process->cpu = process->machine.cpus[0];
    for (unsigned i = 0; i < process->machine.cores; i++) {
        if (parameters->abi->start_counters)
            parameters->abi->start_counters(pmu_package_core(process->machine.package, i));
        pmu_cpu_allow_thread(process->machine.cpus[i], true);
    }
    pmu_cpu_predict_early(process->cpu);
    process->pool.kernel_page = parameters->abi->kernel_page;
    process->pool.frames = (struct pmu_frames){
        .ram = process->machine.ram, .end = config.ram.end, .limit = parameters->memory_limit};
    process->pool.owner = (struct pmu_space_owner){process,      read_page,     share_page,
                                                   release_file, on_page_fault, flush};
    pmu_package_set_symbolizer(process->machine.package,
                               &(struct pmu_symbolizer){process, name_address});
    process->spare_registers = malloc(pmu_cpu_thread_size(process->cpu));
    return process->spare_registers && pmu_process_add_first_task(process) ? PMU_OK
                                                                           : pmu_fail_memory(error);
}

enum pmu_status pmu_process_build(const struct pmu_process_parameters *parameters,
                                  struct pmu_process **process, struct pmu_error *error)
{
    if (parameters->memory_limit < MIN_MEMORY || parameters->memory_limit > MAX_MEMORY)
        return pmu_fail(error, PMU_ERR_INPUT, "a memory limit of %s is outside %s to %s",
                        pmu_format_size(parameters->memory_limit).text,
                        pmu_format_size(MIN_MEMORY).text, pmu_format_size(MAX_MEMORY).text);

    struct pmu_process *built = calloc(1, sizeof *built);
    if (!built)
        return pmu_fail_memory(error);
    built->parameters = *parameters;
    built->tick_step = UINT64_MAX;

    enum pmu_status status = choose_paging(built, error);
    if (!status)
        status = choose_model(built, error);
    if (!status)
        status = build_machine(built, error);
    if (status)
        pmu_process_free(built);
    else
        *process = built;
    return status;
}

void pmu_process_free(struct pmu_process *process)
{
    if (!process)
        return;
    pmu_process_free_tasks(process);
    if (process->backend.free)
        process->backend.free(process->backend.context);
    pmu_machine_release(&process->machine);
    free(process->spare_registers);
    free(process);
}

enum pmu_status pmu_process_listen(struct pmu_process *process,
                                   const struct pmu_process_listener *listener,
                                   struct pmu_error *error)
{
    if (process->listener_count == PMU_PROCESS_MAX_LISTENERS)
        return pmu_fail(error, PMU_ERR_LIMIT, "a process takes at most %d listeners",
                        PMU_PROCESS_MAX_LISTENERS);

    bool ticks = listener->tick && listener->tick_ns;
    process->tick_due_ns[process->listener_count] = ticks ? listener->tick_ns : UINT64_MAX;
    process->listeners[process->listener_count++] = *listener;
    if (ticks)
        process->tick_step = 0;
    return PMU_OK;
}

void pmu_process_unlisten(struct pmu_process *process, const void *context)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < process->listener_count; i++) {
        process->listeners[kept] = process->listeners[i];
        process->tick_due_ns[kept] = process->tick_due_ns[i];
        kept += process->listeners[i].context != context;
    }
    process->listener_count = kept;
}

void pmu_process_fail(struct pmu_process *process, enum pmu_status status, const char *format, ...)
{
    va_list arguments;

    if (process->failure)
        return;
    process->failure = status;
    va_start(arguments, format);
    vsnprintf(process->error.message, sizeof process->error.message, format, arguments);
    va_end(arguments);
}

void pmu_process_fail_memory(struct pmu_process *process)
{
    pmu_process_fail(process, PMU_ERR_LIMIT,
                     "the program outgrew its memory limit of %s at %s; raise it with --memory",
                     pmu_format_size(process->parameters.memory_limit).text,
                     pmu_process_place(process).text);
}

bool pmu_process_ended(const struct pmu_process *process)
{
    return process->failure || process->stop.state >= PMU_PROCESS_EXITED;
}

static void read_pc(void *pc, struct pmu_cpu *cpu)
{
    *(uint64_t *)pc = pmu_cpu_get(cpu, PMU_REG_PC);
}

struct pmu_process_place pmu_process_place_of(struct pmu_process *process, struct pmu_task *task)
{
    struct pmu_process_place place;
    uint64_t pc = pmu_cpu_get(process->cpu, PMU_REG_PC);

    if (task != process->task)
        pmu_process_visit_cpu(process, task->info.tid, read_pc, &pc);
    pmu_symbols_describe(task ? task->mm->symbols : NULL, pc, place.text, sizeof place.text);
    return place;
}

struct pmu_process_place pmu_process_place(struct pmu_process *process)
{
    return pmu_process_place_of(process, process->task);
}

enum pmu_status pmu_process_hand_back(struct pmu_process *process, struct pmu_error *error)
{
    const struct pmu_process_backend *backend = &process->backend;

    return backend->hand_back ? backend->hand_back(backend->context, error) : PMU_OK;
}

unsigned pmu_process_varying(const struct pmu_process *process)
{
    return process->varying;
}

void pmu_process_signal(struct pmu_process *process, int signal)
{
    if (signal >= 1 && signal <= PMU_ABI_SIGNALS)
        atomic_fetch_or(&process->sent_signals, PMU_BIT(signal - 1));
}

struct pmu_core *pmu_process_core(struct pmu_process *process)
{
    return pmu_cpu_core(process->cpu);
}

struct pmu_package *pmu_process_package(struct pmu_process *process)
{
    pmu_cpu_core(process->cpu);
    return process->machine.package;
}

/* Null once it has no threads. */
static struct pmu_mm *first_mm(const struct pmu_process *process)
{
    const struct pmu_task *task = process->tasks;

    while (task && task->info.pid != PMU_PROCESS_PID)
        task = task->hh.next;
    return task ? task->mm : NULL;
}

size_t pmu_process_peek(struct pmu_process *process, uint64_t va, void *bytes, size_t size)
{
    struct pmu_mm *mm = first_mm(process);

    return mm ? pmu_space_read(&mm->space, va, bytes, size) : 0;
}

size_t pmu_process_poke(struct pmu_process *process, uint64_t va, const void *bytes, size_t size)
{
    if (!process->task || process->task->mm != first_mm(process))
        return 0;
    size = pmu_space_span(pmu_process_space(process), va, pmu_min(size, PMU_JOURNAL_MAX_BYTES), 0);
    pmu_process_journal_moment(process, PMU_JOURNAL_INTERRUPT);
    return pmu_process_apply(process, PMU_ENTRY(PMU_JOURNAL_WRITE, bytes, size, va)) ? size : 0;
}

const char *pmu_process_arch_name(const struct pmu_process *process)
{
    return process->parameters.abi->name;
}

bool pmu_process_uses_recording(const struct pmu_process *process)
{
    return process->journal.write || !process->live;
}

const char *pmu_process_program(const struct pmu_process *process)
{
    const struct pmu_mm *mm = first_mm(process);

    return mm ? mm->program : NULL;
}

int pmu_process_open_proc(const struct pmu_process *process, const char *path)
{
    return process->backend.open_proc(process->backend.context, path);
}

const void *pmu_process_auxv(const struct pmu_process *process, size_t *size)
{
    const struct pmu_mm *mm = first_mm(process);

    *size = mm ? mm->auxv_size : 0;
    return *size ? mm->auxv : NULL;
}
