#include "cpu/log.h"

#include <signal.h>
#include <string.h>

#include "base/bits.h"
#include "base/memory.h"

enum {
    /* At worst each step is a block with the most accesses, and each page touched adds a marker. */
    BATCH_WORDS = (PMU_BATCH_STEPS + PMU_MAX_BLOCK) * (1 + PMU_MAX_ACCESSES),
    BATCH_MARKERS = PMU_BATCH_MARKERS + 16 * PMU_MAX_BLOCK,
    RING_BYTES = 12 << 20,
    MARKER_BYTES = sizeof(struct pmu_marker) * BATCH_MARKERS * PMU_BATCHES,
};

static void open_batch(struct pmu_log *log, uint64_t *words)
{
    size_t index = log->sent % PMU_BATCHES;

    log->open = &log->batches[index];
    *log->open =
        (struct pmu_batch){.words = words, .markers = log->markers + index * BATCH_MARKERS};
    log->cursor = words;
    log->room = PMU_BATCH_STEPS;
}

bool pmu_log_init(struct pmu_log *log, struct pmu_pipeline *pipeline)
{
    *log = (struct pmu_log){
        .pipeline = pipeline,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .words = pmu_map_zeros(RING_BYTES),
        .markers = pmu_map_zeros(MARKER_BYTES),
    };
    if (!log->words || !log->markers)
        return false;
    open_batch(log, log->words);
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
    pmu_unmap(log->words, RING_BYTES);
    pmu_unmap(log->markers, MARKER_BYTES);
}

struct pmu_marker *pmu_log_marker(struct pmu_log *log, int kind, const uint64_t *place)
{
    struct pmu_marker *marker = &log->open->markers[log->open->marker_count++];

    marker->at = place - log->open->words;
    marker->kind = kind;
    return marker;
}

static void consume(struct pmu_pipeline *pipeline, const struct pmu_batch *batch)
{
    uint32_t at = 0;

    for (const struct pmu_marker *marker = batch->markers;
         marker < batch->markers + batch->marker_count; marker++) {
        if (marker->at > at) {
            pmu_pipeline_run(pipeline, batch->words + at, marker->at - at);
            at = marker->at;
        }
        switch (marker->kind) {
        case PMU_MARKER_MAP:
            pmu_pipeline_map(pipeline, &marker->translation);
            break;
        case PMU_MARKER_FLUSH:
            pmu_pipeline_flush(pipeline, marker->detail, marker->address);
            break;
        case PMU_MARKER_ARRIVE:
            pmu_pipeline_arrive(pipeline, marker->address, marker->detail);
            break;
        case PMU_MARKER_TAKEN:
            pmu_pipeline_resolve(pipeline, marker->address, marker->detail, true);
            break;
        case PMU_MARKER_PART:
            pmu_pipeline_run_part(pipeline, batch->words + at, marker->detail);
            at += marker->words;
            break;
        case PMU_MARKER_STRING:
            pmu_pipeline_string(pipeline, &marker->string);
            break;
        case PMU_MARKER_INTERRUPT:
            pmu_pipeline_interrupt(pipeline, marker->detail, marker->address);
            break;
        case PMU_MARKER_COUNT:
            pmu_pipeline_count(pipeline, marker->detail);
            break;
        case PMU_MARKER_ASID:
            pmu_pipeline_use_asid(pipeline, marker->detail);
            break;
        case PMU_MARKER_TAGGED_FLUSH:
            pmu_pipeline_flush_asid(marker->target, marker->flush);
            break;
        case PMU_MARKER_HELD_DATA:
        case PMU_MARKER_HELD_CODE:
            pmu_pipeline_hold(pipeline, &marker->translation, marker->kind == PMU_MARKER_HELD_CODE);
            break;
        case PMU_MARKER_MISS:
            pmu_pipeline_miss(pipeline, marker->detail);
            break;
        case PMU_MARKER_REFILL:
            pmu_pipeline_refill(pipeline, marker->detail);
            break;
        case PMU_MARKER_LEAVE_SLOT:
            pmu_pipeline_leave_slot(pipeline, marker->address);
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
        if (++log->consumed == log->awaited)
            pthread_cond_broadcast(&log->changed);
    }
    pthread_mutex_unlock(&log->lock);
    return NULL;
}

/* Without the thread the counts are the same, so failing to start it is no error. */
static void start_thread(struct pmu_log *log)
{
    sigset_t all, before;

    pmu_prefer_huge_pages(log->words, RING_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    log->has_thread = !pthread_create(&log->thread, NULL, consume_batches, log);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    log->may_thread = log->has_thread;
}

/* Waits until that many batches have been consumed. The caller holds the lock. */
static void await(struct pmu_log *log, uint64_t consumed)
{
    log->awaited = consumed;
    if (log->consumed < consumed)
        pthread_cond_broadcast(&log->changed);
    while (log->consumed < consumed)
        pthread_cond_wait(&log->changed, &log->lock);
}

/* Whether the longest batch could start at `words`. */
static bool has_room(const struct pmu_log *log, const uint64_t *words)
{
    const uint64_t *oldest = log->batches[log->consumed % PMU_BATCHES].words;
    uint64_t waiting = log->sent - log->consumed;

    return !waiting || (waiting < PMU_BATCHES && (oldest < words || oldest >= words + BATCH_WORDS));
}

void pmu_log_send(struct pmu_log *log)
{
    if (log->may_thread && !log->has_thread)
        start_thread(log);
    if (!log->may_thread || log->discards) {
        pmu_log_drain(log);
        return;
    }

    size_t size = log->open->word_count = log->cursor - log->open->words;
    bool wraps = (log->cursor + BATCH_WORDS - log->words) * sizeof *log->words > RING_BYTES;
    uint64_t *next = wraps ? log->words : log->cursor;

    pthread_mutex_lock(&log->lock);
    log->sent++;
    /* Waking the thread is slow. The longer since a drain, the more batches wait before we do. */
    if (log->sent - log->consumed == pmu_min(1 + log->sent / 16, PMU_BATCHES / 4))
        pthread_cond_broadcast(&log->changed);
    while (!has_room(log, next))
        await(log, log->sent - (log->sent - log->consumed) / 2);
    pthread_mutex_unlock(&log->lock);

    /* Takes the cache lines from the other core all at once, so generated code need not wait. */
    memset(next, 0, size * sizeof *next);
    open_batch(log, next);
}

void pmu_log_drain(struct pmu_log *log)
{
    if (log->sent) {
        pthread_mutex_lock(&log->lock);
        await(log, log->sent);
        log->sent = log->consumed = 0;
        pthread_mutex_unlock(&log->lock);
    }
    log->open->word_count = log->cursor - log->open->words;
    if (!log->discards)
        consume(log->pipeline, log->open);
    open_batch(log, log->words);
}
