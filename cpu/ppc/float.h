#ifndef CPU_PPC_FLOAT_H
#define CPU_PPC_FLOAT_H

#include "cpu/risc/risc.h"

/* For an instruction that reads or writes FPSCR, and else null. */
pmu_risc_routine *pmu_ppc_float_routine(uint32_t word);

#endif
