/* pmu_process_new(): makes a process whose backend is the stand-in for Linux. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pmuemu/text.h>

#include "base/config.h"
#include "base/error.h"
#include "user/os/hermetic.h"
#include "user/os/memory.h"
#include "user/os/program.h"

static void start(void *context)
{
    struct pmu_os *os = context;
    struct pmu_os_path path = {.directory = os->task->fs->directory->host};
    char name[PATH_MAX];
    struct pmu_os_request request = {name,        &path,          &os->mm->arguments,
                                     os->sysroot, path.directory, NULL};
    struct pmu_error error;

    snprintf(path.name, sizeof path.name, "%s", os->first_program);
    snprintf(name, sizeof name, "%s", os->first_program);
    pmu_os_to_guest(os, name);
    if (pmu_os_exec(os, &request, &os->mm->environment, &error))
        pmu_process_fail(os->process, PMU_ERR_INPUT, "%s", error.message);
}

static uint64_t deadline(void *context)
{
    const struct pmu_os *os = context;

    return pmu_min(os->clock.timer_step, os->scheduler.turn_end);
}

static void handle_exit(void *context, const struct pmu_exit *exit, enum pmu_touch touch)
{
    struct pmu_os *os = context;
    uint64_t steps = pmu_process_steps(os->process);

    if (steps >= os->clock.timer_step)
        pmu_os_fire_timers(os);
    pmu_os_take_sent_signals(os);
    if (exit->reason == PMU_EXIT_SYSCALL) {
        pmu_process_journal_moment(os->process, PMU_JOURNAL_SYSCALL);
        pmu_os_system_call(os);
    } else if (exit->reason == PMU_EXIT_EXCEPTION) {
        pmu_process_journal_fault(os->process, exit, touch);
        if (!(touch == PMU_TOUCH_UNMAPPED && pmu_os_grow_down(os, exit->address)) &&
            !(os->abi->serve_trap && os->abi->serve_trap(&os->thread, exit)))
            pmu_os_fault(os, exit, touch);
    } else if (steps >= os->scheduler.turn_end || pmu_os_due_signals(os) || os->group->stopped) {
        pmu_process_journal_moment(os->process, PMU_JOURNAL_INTERRUPT);
    }
    pmu_os_schedule(os);
}

static enum pmu_status hand_back(void *context, struct pmu_error *error)
{
    struct pmu_os *os = context;
    struct pmu_os_files *files = &os->files;

    for (struct pmu_os_task *task = os->tasks; task; task = task->hh.next)
        if (task->state != PMU_OS_DEAD)
            pmu_os_close_files(os, task->table, false);
    return pmu_view_hand_back(files->view, files->start, PMU_PROCESS_HERMETIC_HOME, &files->results,
                              error);
}

static void free_os(void *context)
{
    struct pmu_os *os = context;

    pmu_os_remove_all(os);
    while (os->files.mapped)
        pmu_os_release_mapped(os, 0);
    pmu_os_forget_inodes(os);
    pmu_os_close_view(os);
    free((void *)os->clock.heap);
    for (size_t i = 0; i < PMU_OS_MAX_NOTICES; i++)
        free(os->notices[i]);
    free(os->sysroot);
    free(os->first_program);
    free(os->calls);
    free(os->buffer);
    free(os);
}

static bool copy_strings(struct pmu_os *os, const struct pmu_process_config *config)
{
    char name[PATH_MAX];

    snprintf(name, sizeof name, "%s", config->arguments[0]);
    pmu_os_to_guest(os, name);

    bool done = pmu_os_strings_add(&os->mm->arguments, name);
    for (const char *const *word = config->arguments + 1; done && *word; word++)
        done = pmu_os_strings_add(&os->mm->arguments, *word);
    for (const char *const *word = config->environment; done && word && *word; word++)
        done = pmu_os_add_variable(os, *word);
    return done;
}

/* Finds the program, and checks that it can be loaded. */
static enum pmu_status find_program(const struct pmu_process_config *config,
                                    struct pmu_os_path *path, const struct pmu_abi **abi,
                                    struct pmu_error *error)
{
    struct pmu_os_strings no_name = {(char[]){""}, 1, 1};
    struct pmu_os_request request = {path->name, path, &no_name, config->sysroot, AT_FDCWD, NULL};
    struct pmu_os_program program;

    if (!config->arguments || !config->arguments[0])
        return pmu_fail(error, PMU_ERR_INPUT, "the config names no program");
    if (config->sysroot && access(config->sysroot, X_OK))
        return pmu_fail(error, PMU_ERR_INPUT, "sysroot %s: %s", config->sysroot, strerror(errno));
    path->directory = AT_FDCWD;
    if (pmu_os_search_path(config->arguments[0], config->environment, path->name, error))
        return PMU_ERR_INPUT;

    int result = pmu_os_open_program(&request, &program, error);
    pmu_os_close_program(&program);
    if (result)
        return PMU_ERR_INPUT;
    *abi = program.main.abi;
    return PMU_OK;
}

static enum pmu_status choose_page_sizes(struct pmu_os *os, struct pmu_error *error)
{
    uint64_t *sizes[] = {&os->page_sizes.text, &os->page_sizes.heap, &os->page_sizes.stack};
    uint64_t usable = os->space->page_sizes & PMU_MASK(31);

    for (size_t i = 0; i < PMU_COUNT(sizes); i++) {
        uint64_t size = *sizes[i] ? *sizes[i] : os->space->page_size;

        if (size & (size - 1) || !(size & usable))
            return pmu_fail(error, PMU_ERR_INPUT, "%s programs have no page of %s (they have %s)",
                            os->abi->name, pmu_format_size(size).text,
                            pmu_mmu_sizes_text(usable).text);
        *sizes[i] = size;
    }
    return PMU_OK;
}

static bool add_first_task(struct pmu_os *os)
{
    struct pmu_os_task *task = pmu_os_add_task(os, PMU_PROCESS_PID, NULL);

    if (!task)
        return false;
    task->mm = pmu_os_copy_mm(os, &(struct pmu_os_mm){0});
    task->table = pmu_os_copy_table(os, &(struct pmu_os_table){0});
    task->fs = pmu_os_copy_fs(os, &(struct pmu_os_fs){0});
    task->group->handlers = pmu_os_copy_handlers(os, &(struct pmu_os_handlers){0});
    os->root = task->group;
    os->foreground = task->group->pgid;
    pmu_os_start_scheduler(os, task);
    return !os->process->failure;
}

static enum pmu_status attach(struct pmu_process *process, const struct pmu_process_config *config,
                              const char *program, struct pmu_error *error)
{
    struct pmu_os *os = calloc(1, sizeof *os);

    if (!os)
        return pmu_fail_memory(error);
    process->backend =
        (struct pmu_process_backend){.context = os,
                                     .start = start,
                                     .deadline = deadline,
                                     .handle_exit = handle_exit,
                                     .read_page = pmu_os_read_mapped,
                                     .share_page = pmu_os_share_mapped,
                                     .release_file = pmu_os_release_mapped,
                                     .adopt_orphans = pmu_os_adopt_orphans,
                                     .hand_back = config->hermetic ? hand_back : NULL,
                                     .open_proc = pmu_os_open_proc,
                                     .free = free_os};
    os->process = process;
    os->abi = process->parameters.abi;
    process->live = true;
    os->thread = pmu_os_thread(process->cpu);
    os->page_sizes = config->page_sizes;
    os->tty = config->tty;
    os->random = process->parameters.model.seed;
    if (!add_first_task(os))
        return pmu_fail_memory(error);

    enum pmu_status status = config->hermetic ? pmu_os_open_view(os, config->out, error) : PMU_OK;
    pmu_os_set_identity(os);
    if (status || (status = pmu_os_open_files(os, config, error)))
        return status;
    os->sysroot = config->sysroot ? realpath(config->sysroot, NULL) : NULL;
    os->first_program = strdup(program);
    os->calls = calloc(os->abi->call_count, sizeof *os->calls);
    os->buffer = malloc(PMU_JOURNAL_MAX_BYTES);
    if ((config->sysroot && !os->sysroot) || !os->first_program || !os->calls || !os->buffer ||
        !copy_strings(os, config))
        return pmu_fail_memory(error);
    return choose_page_sizes(os, error);
}

enum pmu_status pmu_process_new(const struct pmu_process_config *config,
                                struct pmu_process **process, struct pmu_error *error)
{
    struct pmu_process_config own = PMU_PROCESS_CONFIG_INIT;
    enum pmu_status status =
        pmu_config_adopt(&own, config, false, "PMU_PROCESS_CONFIG_INIT", error);
    struct pmu_process_parameters parameters = {.model = PMU_CONFIG_INIT,
                                                .base_page = own.page_sizes.base,
                                                .memory_limit = own.memory_limit};
    struct pmu_process *built = NULL;
    struct pmu_os_path path;

    if (!status && own.model)
        status = pmu_config_adopt(&parameters.model, own.model, false, "PMU_CONFIG_INIT", error);
    if (!status)
        status = find_program(&own, &path, &parameters.abi, error);
    if (!status)
        status = pmu_process_build(&parameters, &built, error);
    if (!status)
        status = attach(built, &own, path.name, error);
    if (status)
        pmu_process_free(built);
    else
        *process = built;
    return status;
}
