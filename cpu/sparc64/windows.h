/* Register windows, with the work of Linux's spill and fill handlers. */
#ifndef CPU_SPARC64_WINDOWS_H
#define CPU_SPARC64_WINDOWS_H

#include "cpu/risc/risc.h"
#include "cpu/seam/sparc64.h"
#include "cpu/sparc64.h"

/* Register `reg`, from 0 to 31, as the window `depth` calls up sees it. */
uint64_t *pmu_sparc64_register(struct pmu_cpu *cpu, unsigned depth, unsigned reg);

/* Saves the oldest window on its stack, or brings back the caller's. Either may raise a fault. */
void pmu_sparc64_spill(struct pmu_cpu *cpu);
void pmu_sparc64_fill(struct pmu_cpu *cpu);
void pmu_sparc64_keep_windows(struct pmu_cpu *cpu, unsigned count);

enum { PMU_SPARC_MISALIGNED = 0x34 };

#endif
