#ifndef CPU_SEAM_RISC_H
#define CPU_SEAM_RISC_H

#include "cpu/seam/seam.h"

/* For pmu_seam_arch.translate, where the decoder uses pmu_risc_use_routine(). */
void pmu_seam_risc_translate(struct pmu_seam *seam, const struct uc_translator *translator,
                             void *context);

#endif
