/*
 * The feed serves a source that retires one instruction at a time. It recognises blocks that have
 * come before, and holds them back in a log, which compiled code then runs. It does so only for
 * quiet steps, and every other call first catches up, so no source can tell.
 */
#ifndef MODEL_PIPELINE_FEED_H
#define MODEL_PIPELINE_FEED_H

#include "model/pipeline/pipeline.h"

void pmu_feed_free(struct pmu_feed *feed);
void pmu_feed_flush(struct pmu_shared *shared);

/* Retires all that a feed of the package holds back. Each entry to a pipeline starts with this. */
static inline void pmu_catch_up(const struct pmu_pipeline *pipeline)
{
    if (PMU_UNLIKELY(pipeline->shared->holding))
        pmu_feed_flush(pipeline->shared);
}

/* As pmu_pipeline_retire(), but at once. */
void pmu_interpret(struct pmu_pipeline *pipeline, uint64_t pc, bool user,
                   const struct pmu_insn *insn, const uint64_t *addresses);

/* How many of the next steps are quiet. */
uint64_t pmu_quiet_steps(struct pmu_pipeline *pipeline);

#endif
