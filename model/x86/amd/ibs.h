/*
 * What the two samplers of instruction-based sampling (IBS) share. Each has a hidden counter, which
 * wraps when its period has passed. The step that ends then is described in the sampler's
 * registers, and an interrupt follows.
 */
#ifndef MODEL_X86_AMD_IBS_H
#define MODEL_X86_AMD_IBS_H

#include "model/x86/amd/amd.h"

#define PMU_IBS_SOURCE "events/amd/ibs.c, include/asm/amd-ibs.h"

/* A control register holds the period without its low bits. */
enum { PMU_IBS_PERIOD_SHIFT = 4 };

/* For the row of a register that a sample fills. */
#define PMU_IBS_SAMPLED(where) .storage = (where), .live = PMU_ALL_BITS

static inline bool pmu_ibs_has(const struct pmu_core *core, uint32_t feature)
{
    return pmu_amd(core)->ibs & feature;
}

/* Sets what all samplers have in common. `control` is the address of that register. */
void pmu_ibs_describe(struct pmu_setup *setup, uint32_t control);
/* Makes the hidden counter wrap when the rest of the period has passed. */
void pmu_ibs_restart(struct pmu_core *core, unsigned counter, uint64_t period, uint64_t passed);
/* How much of the period has passed, or `otherwise` if the counter is stopped or past its end. */
uint64_t pmu_ibs_passed(const struct pmu_core *core, unsigned counter, uint64_t period,
                        uint64_t otherwise);
/* A register with these values in its fields. A value that is too large saturates. */
uint64_t pmu_ibs_pack(const struct pmu_field *fields, const uint64_t *values, size_t count);
/* Tells of a sample that is now in the registers, and requests its interrupt. */
void pmu_ibs_announce(struct pmu_core *core, const struct pmu_retired *step, uint32_t control);

/* Each adds one sampler's registers. */
void pmu_ibs_add_fetches(struct pmu_x86_builder *builder, uint32_t features);
void pmu_ibs_add_ops(struct pmu_x86_builder *builder, uint32_t features);

#endif
