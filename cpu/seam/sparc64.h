/* The engine's sparc64 target: our mirror of its CPUSPARCState, and its translation flags. */
#ifndef CPU_SEAM_SPARC64_H
#define CPU_SEAM_SPARC64_H

#include "cpu/seam/seam.h"

enum { PMU_SPARC_GLOBALS = 8, PMU_SPARC_WINDOWS = 8, PMU_SPARC_FILE = PMU_SPARC_WINDOWS * 16 };

struct pmu_sparc64_env {
    uint64_t globals[PMU_SPARC_GLOBALS];
    uint64_t *window; /* its outs, locals and ins */
    uint64_t pc, npc, y;
    uint8_t lazy_flags[48];
    uint64_t fsr;
    uint64_t doubles[32];
    uint32_t cwp; /* counts down with each SAVE */
    uint8_t before_file[28];
    /* While the last window is current, its ins are past the end and not at the start. */
    uint64_t file[PMU_SPARC_FILE + 8];
    uint8_t before_window_count[3080];
    uint32_t window_count;
    uint8_t before_asi[2624];
    uint32_t asi, pstate, tl, maxtl;
    uint32_t cansave, canrestore, otherwin, wstate, cleanwin;
    uint8_t before_fprs[768];
    uint64_t fprs;
    uint8_t timers[32];
    uint64_t gsr;
};

enum {
    PMU_SPARC_FPU_ON = 1 << 4,
    PMU_SPARC_SPARE_FLAG = 1 << 8, /* the engine reads neither this nor the next three */
    PMU_SPARC_ASI_FLAG_LSB = 16,   /* nor these eight, where we keep the true ASI */
    PMU_SPARC_ASI_SHIFT = 24,
};

enum { PMU_SPARC_FSR_TRAP_TYPE = 7 << 14 };

extern const struct pmu_seam_arch pmu_sparc64_seam;

/* An integer register as a field of struct pmu_address. */
static inline int16_t pmu_seam_sparc64_field(unsigned reg)
{
    if (reg >= PMU_SPARC_GLOBALS)
        return PMU_WINDOW_FIELDS + (reg - PMU_SPARC_GLOBALS) * sizeof(uint64_t);
    return reg ? (int)(reg * sizeof(uint64_t)) : PMU_NO_FIELD;
}

/* The value that the last JMPL's destination register had before the JMPL. */
uint64_t pmu_seam_sparc64_before_link(const struct pmu_seam *seam);
/* Sets FSR as LDXFSR does, and clears its trap type. */
void pmu_seam_sparc64_set_fsr(struct pmu_sparc64_env *env, uint64_t fsr);
/* Moves to the next window, which must be free. */
void pmu_seam_sparc64_save(struct pmu_sparc64_env *env);
/* Makes any window the current one. `cwp` is as the engine counts. */
void pmu_seam_sparc64_set_window(struct pmu_sparc64_env *env, unsigned cwp);

/* The condition codes are lazy, and only the engine can work them out. */
uint64_t pmu_seam_get_ccr(struct pmu_sparc64_env *env);
void pmu_seam_set_ccr(struct pmu_sparc64_env *env, uint64_t ccr);

#endif
