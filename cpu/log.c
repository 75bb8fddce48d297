#include "cpu/log.h"

#include <signal.h>
#include <stdlib.h>

#include "base/bits.h"

enum {
    /* A record can be as long as this for each step, and a block can need a note per page touched.
     */
    BATCH_WORDS = (PMU_BATCH_STEPS + PMU_MAX_BLOCK) * (1 + PMU_MAX_ACCESSES),
    BATCH_NOTES = PMU_BATCH_NOTES + 16 * PMU_MAX_BLOCK,
};

static void open_batch(struct pmu_log *log)
{
    log->open = &log->batches[log->sent % PMU_BATCHES];
    log->open->note_count = 0;
    log->cursor = log->open->words;
    log->room = PMU_BATCH_STEPS;
}

static bool allocate(struct pmu_batch *batch)
{
    batch->words = malloc(BATCH_WORDS * sizeof *batch->words);
    batch->notes = malloc(BATCH_NOTES * sizeof *batch->notes);
    return batch->words && batch->notes;
}

bool pmu_log_init(struct pmu_log *log, struct pmu_pipeline *pipeline)
{
    *log = (struct pmu_log){
        .pipeline = pipeline,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (!allocate(&log->batches[0]))
        return false;
    open_batch(log);
    return true;
}

void pmu_log_release(struct pmu_log *log)
{
    if (log->has_thread) {
        pthread_mutex_lock(&log->lock);
        log->closing = true;
        pthread_cond_broadcast(&log->changed);
        pthread_mutex_unlock(&log->lock);
        pthread_join(log->thread, NULL);
    }
    for (int i = 0; i < PMU_BATCHES; i++) {
        free(log->batches[i].words);
        free(log->batches[i].notes);
    }
}

struct pmu_note *pmu_log_note(struct pmu_log *log, int kind, const uint64_t *place)
{
    struct pmu_note *note = &log->open->notes[log->open->note_count++];

    note->at = place - log->open->words;
    note->kind = kind;
    return note;
}

static void consume(struct pmu_pipeline *pipeline, const struct pmu_batch *batch)
{
    uint32_t at = 0;

    for (const struct pmu_note *note = batch->notes; note < batch->notes + batch->note_count;
         note++) {
        if (note->at > at) {
            pmu_pipeline_run(pipeline, batch->words + at, note->at - at);
            at = note->at;
        }
        switch (note->kind) {
        case PMU_NOTE_MAP:
            pmu_pipeline_map(pipeline, &note->translation);
            break;
        case PMU_NOTE_FLUSH:
            pmu_pipeline_flush(pipeline, note->detail, note->address);
            break;
        case PMU_NOTE_ARRIVE:
            pmu_pipeline_arrive(pipeline, note->address, note->detail);
            break;
        case PMU_NOTE_TAKEN:
            pmu_pipeline_resolve(pipeline, note->address, note->detail, true);
            break;
        case PMU_NOTE_PART:
            pmu_pipeline_run_part(pipeline, batch->words + at, note->detail);
            at += note->words;
            break;
        case PMU_NOTE_STRING:
            pmu_pipeline_string(pipeline, &note->string);
            break;
        case PMU_NOTE_INTERRUPT:
            pmu_pipeline_interrupt(pipeline, note->detail, note->address);
            break;
        }
    }
    pmu_pipeline_run(pipeline, batch->words + at, batch->word_count - at);
}

static void *consume_batches(void *context)
{
    struct pmu_log *log = context;
    struct pmu_pipeline *pipeline = log->pipeline;

    pthread_mutex_lock(&log->lock);
    while (!log->closing) {
        if (log->consumed == log->sent) {
            pthread_cond_wait(&log->changed, &log->lock);
            continue;
        }
        struct pmu_batch batch = log->batches[log->consumed % PMU_BATCHES];
        pthread_mutex_unlock(&log->lock);
        consume(pipeline, &batch);
        pthread_mutex_lock(&log->lock);

        /* The producer waits for half of the ring, or all of it. */
        uint64_t waiting = log->sent - ++log->consumed;
        if (waiting == 0 || waiting == PMU_BATCHES / 2)
            pthread_cond_broadcast(&log->changed);
    }
    pthread_mutex_unlock(&log->lock);
    return NULL;
}

/* Without the thread the counts are the same, so failing to start it is no error. */
static void start_thread(struct pmu_log *log)
{
    sigset_t all, before;
    bool ready = true;

    for (int i = 1; i < PMU_BATCHES; i++)
        ready &= log->batches[i].words || allocate(&log->batches[i]);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    log->has_thread = ready && !pthread_create(&log->thread, NULL, consume_batches, log);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    log->may_thread = log->has_thread;
}

static void wait_until_waiting(struct pmu_log *log, uint64_t most)
{
    if (log->sent - log->consumed > most)
        pthread_cond_broadcast(&log->changed);
    while (log->sent - log->consumed > most)
        pthread_cond_wait(&log->changed, &log->lock);
}

void pmu_log_send(struct pmu_log *log)
{
    if (log->may_thread && !log->has_thread)
        start_thread(log);
    if (!log->may_thread || log->discards) {
        pmu_log_drain(log);
        return;
    }
    log->open->word_count = log->cursor - log->open->words;
    pthread_mutex_lock(&log->lock);
    uint64_t waiting = ++log->sent - log->consumed;
    /* Waking the thread is dear. The longer since a drain, the more it may fall behind first. */
    if (waiting == pmu_min(1 + log->sent / 16, PMU_BATCHES / 4))
        pthread_cond_broadcast(&log->changed);
    if (waiting == PMU_BATCHES)
        wait_until_waiting(log, PMU_BATCHES / 2);
    pthread_mutex_unlock(&log->lock);
    open_batch(log);
}

void pmu_log_drain(struct pmu_log *log)
{
    if (log->sent) {
        pthread_mutex_lock(&log->lock);
        wait_until_waiting(log, 0);
        log->sent = log->consumed = 0; /* so that short runs touch few of the batches */
        pthread_mutex_unlock(&log->lock);
    }
    log->open->word_count = log->cursor - log->open->words;
    if (!log->discards)
        consume(log->pipeline, log->open);
    open_batch(log);
}
