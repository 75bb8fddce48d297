/*
 * Snapshots. Each component has one function that passes every piece of its state through a
 * pmu_state, which saves or restores it, so the two directions cannot disagree. The bytes have the
 * host's own layout, and only the build that wrote them can read them.
 */
#ifndef BASE_STATE_H
#define BASE_STATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct pmu_state {
    FILE *file;
    bool restoring;
    bool failed; /* sticks: check it once, at the end */
};

static inline void pmu_state_bytes(struct pmu_state *state, void *bytes, size_t size)
{
    if (state->failed || !size)
        return;
    state->failed = (state->restoring ? fread(bytes, size, 1, state->file)
                                      : fwrite(bytes, size, 1, state->file)) != 1;
}

/* For an object that holds no pointers. */
#define PMU_STATE(state, object) pmu_state_bytes(state, &(object), sizeof(object))

#endif
