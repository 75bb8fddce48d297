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

/* The running program's host path, and its auxiliary vector. Null in a replay. */
const char *pmu_process_program(const struct pmu_process *process);
const void *pmu_process_auxv(const struct pmu_process *process, size_t *size);

#endif
