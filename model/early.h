/*
 * Early prediction. Predicting branches needs nothing else of the pipeline, so a source whose log
 * goes to another thread can do that part itself, as it runs each branch. A mispredict sets the
 * lowest bit of the branch's record in the log. The counts are the same either way.
 */
#ifndef MODEL_EARLY_H
#define MODEL_EARLY_H

#include <pmuemu/pipeline.h>

#include "base/assembler.h"

struct pmu_predictor;

/*
 * Before the first instruction: leaves the predictor to the source, which must then show it every
 * block of the log, in order, and have no delayed branch. Null if the pipeline predicts nothing.
 */
struct pmu_predictor *pmu_pipeline_lend_predictor(struct pmu_pipeline *pipeline);

/* Whether the predictor has to be shown the block at all. */
bool pmu_early_matters(const struct pmu_block *block);

/* Shows it a block that has run to its end, and gone on to `to`. Its record ends at `cursor`. */
void pmu_early_predict(uint64_t to, const struct pmu_block *block, struct pmu_predictor *predictor,
                       uint64_t *cursor);

/* The same for a conditional jump that is known to have been taken. */
void pmu_early_predict_taken(const struct pmu_block *block, struct pmu_predictor *predictor,
                             uint64_t *cursor);

/*
 * Emits code that does as pmu_early_predict(), and jumps to `next`. It finds the cursor in
 * `cursor`, needs the stack aligned for a call, and may overwrite what a C function may.
 */
void pmu_early_emit(struct host_code *code, uint64_t to, const struct pmu_block *block,
                    struct pmu_predictor *predictor, struct host_operand cursor,
                    const uint8_t *next);

#endif
