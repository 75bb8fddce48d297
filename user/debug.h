/* What debuggers, samplers and reports need of a process beyond <pmuemu/process.h>. */
#ifndef USER_DEBUG_H
#define USER_DEBUG_H

#include <pmuemu/process.h>

/*
 * Memory as a debugger sees it: any rights will do, and so will pages not yet touched. Reading
 * changes no count. Both return the bytes copied.
 */
size_t pmu_process_peek(struct pmu_process *process, uint64_t va, void *bytes, size_t size);
size_t pmu_process_poke(struct pmu_process *process, uint64_t va, const void *bytes, size_t size);

/* The architecture, as `uname -m` names it. */
const char *pmu_process_arch_name(const struct pmu_process *process);

/* Whether the run is being recorded, or is the replay of a recording. */
bool pmu_process_uses_recording(const struct pmu_process *process);

/* The running program's host path, and its auxiliary vector. Null in a replay. */
const char *pmu_process_program(const struct pmu_process *process);
const void *pmu_process_auxv(const struct pmu_process *process, size_t *size);

#endif
