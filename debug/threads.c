/* What gdb takes for threads: those of a program, or the cores of a machine. */
#include "debug/debugger.h"
#include "debug/registers.h"
#include "user/debug.h"

static unsigned id_of(const struct pmu_task_info *task)
{
    return task && task->pid == PMU_PROCESS_PID ? task->tid : 0;
}

unsigned pmu_gdb_thread_on(const struct pmu_debugger *debugger, unsigned core)
{
    const struct pmu_process *process = debugger->target.process;

    return process ? id_of(pmu_process_running(process)) : core + 1;
}

unsigned pmu_gdb_core_of(const struct pmu_debugger *debugger, unsigned thread)
{
    struct pmu_process *process = debugger->target.process;

    return process ? pmu_core_index(pmu_process_core(process)) : thread - 1;
}

unsigned pmu_gdb_next_thread(const struct pmu_debugger *debugger, unsigned thread)
{
    const struct pmu_process *process = debugger->target.process;

    if (!process)
        return thread < debugger->machine->cores ? thread + 1 : 0;

    const struct pmu_task_info *task = pmu_process_task(process, thread);
    do
        task = pmu_process_next_task(process, task);
    while (task && !id_of(task));
    return id_of(task);
}

uint64_t pmu_gdb_steps(const struct pmu_debugger *debugger, uint64_t thread)
{
    const struct pmu_process *process = debugger->target.process;

    if (process)
        return id_of(pmu_process_task(process, thread)) ? pmu_process_task_steps(process, thread)
                                                        : UINT64_MAX;
    return thread - 1 < debugger->machine->cores
               ? pmu_cpu_steps(debugger->machine->cpus[thread - 1])
               : UINT64_MAX;
}

void pmu_gdb_visit(struct pmu_debugger *debugger, unsigned thread,
                   void (*visit)(void *context, struct pmu_cpu *cpu), void *context)
{
    if (debugger->target.process)
        pmu_process_visit_cpu(debugger->target.process, thread, visit, context);
    else
        visit(context, debugger->machine->cpus[thread - 1]);
}

int pmu_gdb_describe_thread(const struct pmu_debugger *debugger, unsigned thread, char text[32])
{
    const struct pmu_process *process = debugger->target.process;
    const struct pmu_task_info *task = process ? pmu_process_task(process, thread) : NULL;

    if (process)
        return snprintf(text, 32, "%s", task ? task->name : "");
    return snprintf(text, 32, "core %u%s", thread - 1,
                    pmu_cpu_idle(debugger->machine->cpus[thread - 1]) ? ", halted" : "");
}

struct reading {
    uint64_t va;
    uint8_t *bytes;
    size_t size;
};

static void show_windows(void *context, struct pmu_cpu *cpu)
{
    const struct reading *reading = context;

    pmu_gdb_show_windows(cpu, reading->va, reading->bytes, reading->size);
}

size_t pmu_gdb_read(struct pmu_debugger *debugger, unsigned thread, uint64_t va, uint8_t *bytes,
                    size_t size)
{
    struct pmu_process *process = debugger->target.process;

    size = process ? pmu_process_peek(process, va, bytes, size)
                   : pmu_cpu_copy(debugger->machine->cpus[thread - 1], va, bytes, size, false);
    if (debugger->arch == PMU_ARCH_SPARC64)
        pmu_gdb_visit(debugger, thread, show_windows, &(struct reading){va, bytes, size});
    return size;
}
