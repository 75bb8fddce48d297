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

/*
 * A guest that has just read the clock or a counter is likely to do so again soon, and each time
 * the log is drained. So that the threads overlap all the same, the batches after a drain start
 * short and grow, and the model's thread spins between them.
 */
enum {
    FIRST_STEPS = 4096,
    MORE_STEPS = 1024,
    SHORT_BATCHES = (PMU_BATCH_STEPS - FIRST_STEPS) / MORE_STEPS
};

static void open_batch(struct pmu_log *log, uint64_t *words)
{
    size_t index = log->sent.value % PMU_BATCHES;

    log->open = &log->batches[index];
    *log->open =
        (struct pmu_batch){.words = words, .markers = log->markers + index * BATCH_MARKERS};
    log->cursor = words;
    log->room = log->may_thread && !log->discards && log->age < SHORT_BATCHES
                    ? FIRST_STEPS + log->age * MORE_STEPS
                    : PMU_BATCH_STEPS;
}

bool pmu_log_init(struct pmu_log *log, struct pmu_pipeline *pipeline)
{
    *log = (struct pmu_log){
        .pipeline = pipeline,
        .words = pmu_map_zeros(RING_BYTES),
        .markers = pmu_map_zeros(MARKER_BYTES),
    };
    pmu_sequence_init(&log->sent);
    pmu_sequence_init(&log->consumed);
    if (!log->words || !log->markers)
        return false;
    open_batch(log, log->words);
    return true;
}

void pmu_log_release(struct pmu_log *log)
{
    if (log->has_thread) {
        log->closing = true;
        log->sent.value++;
        pmu_sequence_wake(&log->sent, 0);
        pthread_join(log->thread, NULL);
    }
    pmu_sequence_release(&log->sent);
    pmu_sequence_release(&log->consumed);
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

    for (uint64_t next = 0;; next++) {
        pmu_sequence_await(&log->sent, next + 1);
        if (log->closing)
            return NULL;

        struct pmu_batch batch = log->batches[next % PMU_BATCHES];
        consume(pipeline, &batch);
        log->consumed.value = next + 1;
        pmu_sequence_wake(&log->consumed, 0);
    }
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

/* Waits until no more than that many batches are left to be consumed. */
static void await(struct pmu_log *log, uint64_t left)
{
    pmu_sequence_wake(&log->sent, 0);
    log->consumed.rises_soon = log->age <= SHORT_BATCHES;
    pmu_sequence_await(&log->consumed, log->sent.value - left);
}

/* Whether the longest batch could start at `words`. */
static bool has_room(const struct pmu_log *log, const uint64_t *words)
{
    uint64_t consumed = log->consumed.value, waiting = log->sent.value - consumed;
    const uint64_t *oldest = log->batches[consumed % PMU_BATCHES].words;

    return !waiting || (waiting < PMU_BATCHES && (oldest < words || oldest >= words + BATCH_WORDS));
}

static void hand_over(struct pmu_log *log)
{
    log->sent.rises_soon = log->age++ < SHORT_BATCHES;
    log->sent.value++;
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

    hand_over(log);
    /* Waking the thread is slow. The longer since a drain, the more batches wait before we do. */
    pmu_sequence_wake(&log->sent, pmu_min(log->age / SHORT_BATCHES, PMU_BATCHES / 4));
    while (!has_room(log, next))
        await(log, (log->sent.value - log->consumed.value) / 2);

    /* Takes the cache lines from the other core all at once, so generated code need not wait. */
    memset(next, 0, size * sizeof *next);
    open_batch(log, next);
}

void pmu_log_drain(struct pmu_log *log)
{
    log->open->word_count = log->cursor - log->open->words;
    if (log->age) {
        /* The model's tables are in the other core's caches. */
        hand_over(log);
        await(log, 0);
        log->age = 0;
    } else if (!log->discards) {
        consume(log->pipeline, log->open);
    }
    open_batch(log, log->words);
}

void pmu_log_rest(struct pmu_log *log)
{
    pmu_log_drain(log);
    log->sent.rises_soon = false;
    log->room = PMU_BATCH_STEPS;
}
