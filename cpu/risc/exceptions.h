/* IEEE 754's exceptions, in the order that both SPARC's FSR and PowerPC's FPSCR have them. */
#ifndef CPU_RISC_EXCEPTIONS_H
#define CPU_RISC_EXCEPTIONS_H

enum {
    PMU_IEEE_INEXACT = 1,
    PMU_IEEE_DIVISION = 2,
    PMU_IEEE_UNDERFLOW = 4,
    PMU_IEEE_OVERFLOW = 8,
    PMU_IEEE_INVALID = 16,
};

#endif
