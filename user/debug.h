/* What debuggers, samplers and reports need of a process beyond <pmuemu/process.h>. */
#ifndef USER_DEBUG_H
#define USER_DEBUG_H

#include <pmuemu/process.h>

struct pmu_cpu;

/* Ends the run. The first failure is the one that is kept. */
__attribute__((format(printf, 3, 4))) void
pmu_process_fail(struct pmu_process *process, enum pmu_status status, const char *format, ...);

/* Null while no task runs. */
const struct pmu_task_info *pmu_process_running(const struct pmu_process *process);
/* Null if there is none of that id. */
const struct pmu_task_info *pmu_process_task(const struct pmu_process *process, uint64_t tid);
/* The tasks that exist, in the order in which they were made. Start with null, which also ends. */
const struct pmu_task_info *pmu_process_next_task(const struct pmu_process *process,
                                                  const struct pmu_task_info *after);
/* The steps of the running task's core, as its pipeline will count them once it has caught up. */
uint64_t pmu_process_core_steps(const struct pmu_process *process);
/* The steps that a task has taken, or UINT64_MAX if there is none of that id. */
uint64_t pmu_process_task_steps(const struct pmu_process *process, uint32_t tid);
/* If there is such a task, calls `visit` with a CPU that holds its registers, to read or change. */
void pmu_process_visit_cpu(struct pmu_process *process, uint32_t tid,
                           void (*visit)(void *context, struct pmu_cpu *cpu), void *context);

/*
 * The first process's memory as a debugger sees it: any rights will do, and so will pages not yet
 * touched. Reading changes no count. Both return the bytes copied.
 */
size_t pmu_process_peek(struct pmu_process *process, uint64_t va, void *bytes, size_t size);
size_t pmu_process_poke(struct pmu_process *process, uint64_t va, const void *bytes, size_t size);

/* The architecture, as `uname -m` names it. */
const char *pmu_process_arch_name(const struct pmu_process *process);

/* Whether the run is being recorded, or is the replay of a recording. */
bool pmu_process_uses_recording(const struct pmu_process *process);

/* The first process's program, as a path of the host's, and its auxiliary vector. Null in a replay.
 */
const char *pmu_process_program(const struct pmu_process *process);
const void *pmu_process_auxv(const struct pmu_process *process, size_t *size);
/*
 * A descriptor of the host's for a copy of a file in the first process's folder of /proc, or -1
 * with errno set. It changes no count. Not for a replay.
 */
int pmu_process_open_proc(const struct pmu_process *process, const char *path);

#endif
