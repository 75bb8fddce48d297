#include "model/pipeline/predictor.h"

#include <stdlib.h>
#include <string.h>

static size_t target_bytes(const struct pmu_predictor *predictor)
{
    return 2 * ((size_t)predictor->target_mask + 1) * sizeof *predictor->targets;
}

static unsigned saturate(unsigned counter, bool taken)
{
    return taken ? counter + (counter < 3) : counter - (counter > 0);
}

static struct pmu_training train(unsigned by_history, unsigned by_address, bool taken)
{
    /* A new history starts out weakly agreeing with the counter by address. */
    unsigned counter = by_history ? by_history - 1 : 1 + by_address / 2;

    return (struct pmu_training){
        .by_history = saturate(counter, taken) + 1,
        .by_address = saturate(by_address, taken),
        .wrong = (counter >= 2) != taken,
    };
}

bool pmu_predictor_init(struct pmu_predictor *predictor, const struct pmu_geometry *geometry)
{
    predictor->direction_mask = (1U << geometry->direction_bits) - 1;
    predictor->target_mask = (1U << geometry->target_bits) - 1;
    predictor->return_depth = geometry->return_stack ? geometry->return_stack : 1;
    for (unsigned state = 0; state < PMU_PREDICTOR_STATES; state++)
        predictor->training[state] = train(state / 8, state / 2 % 4, state % 2);
    predictor->targets = calloc(target_bytes(predictor), 1);
    return predictor->targets;
}

void pmu_predictor_release(struct pmu_predictor *predictor)
{
    free(predictor->targets);
}

void pmu_predictor_state(struct pmu_predictor *predictor, struct pmu_state *state)
{
    pmu_state_bytes(state, predictor->by_history, (size_t)predictor->direction_mask + 1);
    pmu_state_bytes(state, predictor->targets, target_bytes(predictor));
    PMU_STATE(state, predictor->learnt);
}

void pmu_predictor_forget(struct pmu_predictor *predictor)
{
    memset(predictor->by_history, 0, (size_t)predictor->direction_mask + 1);
    memset(predictor->targets, 0, target_bytes(predictor));
    memset(&predictor->learnt, 0, sizeof predictor->learnt);
}
