#include "cpu/sequence.h"

#include <x86intrin.h>

enum {
    SPIN_TICKS = 200000, /* about what it costs a virtual machine to sleep and be woken */
    MOST_VAIN_SPINS = 8,
    RETRY_PERIOD = 64,
};

void pmu_sequence_init(struct pmu_sequence *sequence)
{
    *sequence = (struct pmu_sequence){0};
    sem_init(&sequence->woken, 0, 0);
}

void pmu_sequence_release(struct pmu_sequence *sequence)
{
    sem_destroy(&sequence->woken);
}

void pmu_sequence_wake(struct pmu_sequence *sequence, uint64_t surplus)
{
    uint64_t awaited = sequence->awaited;

    if (awaited && sequence->value >= awaited + surplus &&
        atomic_compare_exchange_strong(&sequence->awaited, &awaited, 0))
        sem_post(&sequence->woken);
}

/* On a busy host the other thread may not be running at all. So spins that keep failing grow rare.
 */
static bool spin(struct pmu_sequence *sequence, uint64_t target)
{
    if (!sequence->rises_soon ||
        (++sequence->vain_spins > MOST_VAIN_SPINS && sequence->vain_spins % RETRY_PERIOD))
        return false;
    for (uint64_t start = __rdtsc(); sequence->rises_soon && __rdtsc() - start < SPIN_TICKS;) {
        if (sequence->value >= target) {
            sequence->vain_spins = 0;
            return true;
        }
        _mm_pause();
    }
    return false;
}

void pmu_sequence_await(struct pmu_sequence *sequence, uint64_t target)
{
    if (sequence->value >= target || spin(sequence, target))
        return;
    sequence->awaited = target;
    /* Whoever clears `awaited` decides whether there is a post to take. */
    if (sequence->value < target || !atomic_exchange(&sequence->awaited, 0))
        while (sem_wait(&sequence->woken))
            continue;
}
