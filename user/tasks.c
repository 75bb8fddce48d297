/* The tasks of a process and their address spaces: makes them, ends them, and switches among them.
 */
#include <stdlib.h>
#include <string.h>

#include "user/process.h"

struct pmu_task *pmu_process_find_task(const struct pmu_process *process, uint64_t tid)
{
    uint32_t key = tid;
    struct pmu_task *task;

    HASH_FIND(hh, process->tasks, &key, sizeof key, task);
    return key == tid ? task : NULL;
}

static void release_mm(struct pmu_mm *mm)
{
    if (!mm || --mm->users)
        return;
    pmu_space_close(&mm->space);
    pmu_symbols_free(mm->symbols);
    free(mm->program);
    free(mm);
}

/* Gives a task an address space: a copy of `parent`, or an empty one if that is null. */
static bool new_mm(struct pmu_process *process, struct pmu_task *task, struct pmu_mm *parent)
{
    struct pmu_mm *mm = calloc(1, sizeof *mm);

    if (!mm)
        return false;
    release_mm(task->mm);
    task->mm = mm;
    mm->users = 1;
    mm->serial = ++process->mms_made;
    mm->symbols = parent ? pmu_symbols_copy_mappings(parent->symbols) : pmu_symbols_new();
    if (!pmu_space_open(&mm->space, &process->pool) || !mm->symbols)
        return false;
    if (!parent)
        return true;
    mm->auxv_size = parent->auxv_size;
    memcpy(mm->auxv, parent->auxv, sizeof mm->auxv);
    return (!parent->program || (mm->program = strdup(parent->program))) &&
           pmu_space_fork(&mm->space, &parent->space);
}

static bool add_to_table(struct pmu_process *process, struct pmu_task *task)
{
    HASH_ADD(hh, process->tasks, info.tid, sizeof task->info.tid, task);
    return task->hh.tbl;
}

static struct pmu_task *new_task(struct pmu_process *process, uint32_t pid, uint32_t tid)
{
    struct pmu_task *task = calloc(1, sizeof *task + pmu_cpu_thread_size(process->cpu));

    if (!task)
        return NULL;
    task->info = (struct pmu_task_info){.pid = pid, .tid = tid, .index = process->tasks_made++};
    if (add_to_table(process, task))
        return task;
    free(task);
    return NULL;
}

bool pmu_process_add_first_task(struct pmu_process *process)
{
    struct pmu_task *task = new_task(process, PMU_PROCESS_PID, PMU_PROCESS_PID);

    process->task = process->cores[0].task = task;
    if (!task || !new_mm(process, task, NULL))
        return false;
    task->has_run = true;
    pmu_process_load_mm(process);
    return true;
}

static void free_task(struct pmu_process *process, struct pmu_task *task)
{
    if (task->hh.tbl)
        HASH_DEL(process->tasks, task);
    release_mm(task->mm);
    free(task);
}

void pmu_process_free_tasks(struct pmu_process *process)
{
    struct pmu_task *task, *next;

    HASH_ITER (hh, process->tasks, task, next)
        free_task(process, task);
    process->task = NULL;
}

void pmu_process_load_mm(struct pmu_process *process)
{
    struct pmu_mm *mm = process->task->mm;

    if (process->cores[process->core].mm_serial == mm->serial)
        return;
    process->cores[process->core].mm_serial = mm->serial;
    pmu_cpu_set_paging(process->cpu, &mm->space.builder.paging);
}

bool pmu_process_exec(struct pmu_process *process)
{
    struct pmu_task *task = process->task;

    /* The model may be naming an address, with the symbols that are about to go. */
    pmu_process_core(process);
    if (task->info.tid != task->info.pid) {
        HASH_DEL(process->tasks, task);
        task->info.tid = task->info.pid;
        if (!add_to_table(process, task))
            return false;
    }
    if (!new_mm(process, task, NULL))
        return false;
    pmu_process_load_mm(process);
    pmu_cpu_enter(process->cpu, true);
    process->parameters.abi->reset(process->cpu);
    return true;
}

bool pmu_process_clone(struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    struct pmu_task *parent = process->task;
    struct pmu_task *task = new_task(
        process, entry->clone.is_thread ? parent->info.pid : entry->clone.tid, entry->clone.tid);

    if (!task)
        return false;
    task->info.creator_pid = parent->info.pid;
    task->info.creator_tid = parent->info.tid;
    memcpy(task->info.name, parent->info.name, sizeof task->info.name);
    pmu_cpu_save_thread(process->cpu, task->registers);
    if (entry->clone.shares_memory) {
        task->mm = parent->mm;
        task->mm->users++;
    } else if (!new_mm(process, task, parent->mm)) {
        return false;
    }
    PMU_PROCESS_NOTIFY(process, forked, &task->info);
    return true;
}

static bool is_on_core(const struct pmu_process *process, const struct pmu_task *task)
{
    return process->cores[task->core].task == task;
}

/* Waits for the model, so that all that it has counted so far goes to the task that ran. */
static void stop_running(struct pmu_process *process)
{
    uint64_t steps = pmu_process_steps(process);

    pmu_process_core(process);
    if (process->task)
        process->task->steps += steps - process->switch_step;
    process->switch_step = steps;
    process->task = NULL;
}

static void take_off_core(struct pmu_process *process, struct pmu_task *task)
{
    struct pmu_core *core = pmu_machine_core(&process->machine, task->core);

    if (task == process->task)
        stop_running(process);
    pmu_cpu_save_thread(process->machine.cpus[task->core], task->registers);
    pmu_core_swap_counts(core, task->counters);
    pmu_pipeline_leave(pmu_core_pipeline(core));
    process->cores[task->core].task = NULL;
}

void pmu_process_end_task(struct pmu_process *process, struct pmu_task *task)
{
    PMU_PROCESS_NOTIFY(process, exited, &task->info);
    if (is_on_core(process, task))
        take_off_core(process, task);
    free_task(process, task);
}

static void count(struct pmu_process *process, enum pmu_package_signal signal)
{
    pmu_package_count(process->machine.package, signal);
    PMU_PROCESS_NOTIFY(process, scheduled, signal, pmu_cpu_get(process->cpu, PMU_REG_PC));
}

void pmu_process_leave(struct pmu_process *process, enum pmu_leaving how)
{
    process->sleeps += how == PMU_LEAVES_TO_WAIT;
    if (how != PMU_LEAVES_UNCOUNTED)
        count(process, PMU_SIG_CONTEXT_SWITCHES);
    take_off_core(process, process->task);
}

void pmu_process_switch(struct pmu_process *process, struct pmu_task *task, unsigned core)
{
    bool migrates = task->has_run && task->core != core;

    stop_running(process);
    process->core = core;
    process->cpu = process->machine.cpus[core];
    process->other_steps = process->switch_step - pmu_cpu_steps(process->cpu);
    if (!is_on_core(process, task)) {
        pmu_core_swap_counts(pmu_process_core(process), task->counters);
        pmu_cpu_load_thread(process->cpu, task->registers);
    }
    pmu_cpu_resume_thread(process->cpu);
    process->task = process->cores[core].task = task;
    task->core = core;
    task->has_run = true;
    PMU_PROCESS_NOTIFY(process, switched, &task->info);
    if (migrates)
        count(process, PMU_SIG_MIGRATIONS);
}

/* Exchanges the registers in the running CPU with those that a task has saved. */
static void exchange(struct pmu_process *process, struct pmu_task *task)
{
    pmu_cpu_save_thread(process->cpu, process->spare_registers);
    pmu_cpu_load_thread(process->cpu, task->registers);
    memcpy(task->registers, process->spare_registers, pmu_cpu_thread_size(process->cpu));
}

void pmu_process_visit_cpu(struct pmu_process *process, uint32_t tid,
                           void (*visit)(void *context, struct pmu_cpu *cpu), void *context)
{
    struct pmu_task *task = pmu_process_find_task(process, tid);

    if (!task)
        return;
    /* The model must see where the last branch went before the PC changes. */
    pmu_process_core(process);
    if (is_on_core(process, task)) {
        visit(context, process->machine.cpus[task->core]);
        return;
    }
    exchange(process, task);
    visit(context, process->cpu);
    exchange(process, task);
}

const struct pmu_task_info *pmu_process_running(const struct pmu_process *process)
{
    return process->task ? &process->task->info : NULL;
}

const struct pmu_task_info *pmu_process_task(const struct pmu_process *process, uint64_t tid)
{
    const struct pmu_task *task = pmu_process_find_task(process, tid);

    return task ? &task->info : NULL;
}

const struct pmu_task_info *pmu_process_next_task(const struct pmu_process *process,
                                                  const struct pmu_task_info *after)
{
    const struct pmu_task *next =
        after ? ((const struct pmu_task *)after)->hh.next : process->tasks;

    return next ? &next->info : NULL;
}

uint64_t pmu_process_core_steps(const struct pmu_process *process)
{
    return pmu_cpu_steps(process->cpu);
}

uint64_t pmu_process_task_steps(const struct pmu_process *process, uint32_t tid)
{
    const struct pmu_task *task = pmu_process_find_task(process, tid);

    if (!task)
        return UINT64_MAX;
    return task->steps +
           (task == process->task ? pmu_process_steps(process) - process->switch_step : 0);
}
