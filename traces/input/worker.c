#include "traces/input/worker.h"

#include <errno.h>

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore) && errno == EINTR)
        continue;
}

static void *serve(void *context)
{
    struct pmu_worker *worker = context;

    for (uint64_t job = 0;; job++) {
        take(&worker->to_do);
        if (worker->stopping)
            return NULL;
        worker->work(worker->context, job);
        sem_post(&worker->done);
    }
}

void pmu_worker_start(struct pmu_worker *worker)
{
    sem_init(&worker->to_do, 0, 0);
    sem_init(&worker->done, 0, 0);
    worker->threaded = pthread_create(&worker->thread, NULL, serve, worker) == 0;
}

void pmu_worker_stop(struct pmu_worker *worker)
{
    if (!worker->threaded)
        return;
    worker->stopping = true;
    sem_post(&worker->to_do);
    pthread_join(worker->thread, NULL);
    sem_destroy(&worker->to_do);
    sem_destroy(&worker->done);
    worker->threaded = false;
}

void pmu_worker_submit(struct pmu_worker *worker)
{
    worker->submitted++;
    if (worker->threaded)
        sem_post(&worker->to_do);
}

uint64_t pmu_worker_await(struct pmu_worker *worker)
{
    if (worker->threaded)
        take(&worker->done);
    else
        worker->work(worker->context, worker->awaited);
    return worker->awaited++;
}
