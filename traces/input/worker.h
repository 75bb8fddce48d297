/* Does numbered jobs in order: on a second thread if that is started, or else when awaited. */
#ifndef TRACES_INPUT_WORKER_H
#define TRACES_INPUT_WORKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Set `work` and `context`, and zero the rest. */
struct pmu_worker {
    void (*work)(void *context, uint64_t job);
    void *context;
    uint64_t submitted, awaited; /* how many jobs */
    bool threaded;
    atomic_bool stopping;
    pthread_t thread;
    sem_t to_do, done;
};

/* Before any job. If the host gives no thread, the jobs are done without one. */
void pmu_worker_start(struct pmu_worker *worker);
/* Drops the jobs that have not begun. */
void pmu_worker_stop(struct pmu_worker *worker);

void pmu_worker_submit(struct pmu_worker *worker);
/* Returns the number of the oldest job not yet awaited, once it is done. */
uint64_t pmu_worker_await(struct pmu_worker *worker);

#endif
