/* A number that one thread raises and one other waits for, by spinning briefly or by sleeping. */
#ifndef CPU_SEQUENCE_H
#define CPU_SEQUENCE_H

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct pmu_sequence {
    _Atomic uint64_t value;
    _Atomic uint64_t awaited; /* by a sleeper, or 0 */
    _Atomic bool rises_soon;  /* so it is worth spinning for */
    unsigned vain_spins;      /* in a row */
    sem_t woken;
    char padding[64]; /* keeps what follows out of these cache lines */
};

void pmu_sequence_init(struct pmu_sequence *sequence);
void pmu_sequence_release(struct pmu_sequence *sequence);

/* Wakes a sleeper if the value is at least `surplus` past what that waits for. */
void pmu_sequence_wake(struct pmu_sequence *sequence, uint64_t surplus);

/* Returns once the value has reached `target`. */
void pmu_sequence_await(struct pmu_sequence *sequence, uint64_t target);

#endif
