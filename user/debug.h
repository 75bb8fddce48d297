/* What debuggers, samplers and reports need of a process beyond <pmuemu/process.h>. */
#ifndef USER_DEBUG_H
#define USER_DEBUG_H

#include <pmuemu/process.h>

#include "cpu/cpu.h"
#include "machine/symbols.h"

/* All three live as long as the process, across exec. */
struct pmu_cpu *pmu_process_cpu(struct pmu_process *process);
struct pmu_engine *pmu_process_engine(struct pmu_process *process);
struct pmu_ram *pmu_process_ram(struct pmu_process *process);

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
