/* Each architecture's registers, under the names and in the byte order that gdb expects. */
#ifndef DEBUG_REGISTERS_H
#define DEBUG_REGISTERS_H

#include "cpu/cpu.h"

enum { PMU_GDB_REGISTER_BYTES = 16 };

/* Writes target.xml, which gives the registers their numbers. */
void pmu_gdb_describe(FILE *out, enum pmu_arch arch, bool linux_process);

/* Returns the register's size, or 0 if there is none of that number. */
size_t pmu_gdb_get_register(struct pmu_cpu *cpu, enum pmu_arch arch, uint64_t number,
                            uint8_t bytes[PMU_GDB_REGISTER_BYTES]);
/* False if it cannot take that value. */
bool pmu_gdb_set_register(struct pmu_cpu *cpu, enum pmu_arch arch, uint64_t number,
                          const uint8_t bytes[PMU_GDB_REGISTER_BYTES]);

/*
 * gdb finds a SPARC caller's registers on the stack, where a kernel would have spilled them. This
 * lays those that are still in windows over a copy of memory.
 */
void pmu_gdb_show_windows(struct pmu_cpu *cpu, uint64_t va, uint8_t *bytes, size_t size);

#endif
