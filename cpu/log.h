/*
 * The way from a CPU to its pipeline. Generated code appends a record per block to a batch; what
 * happens between blocks goes beside them as notes. Full batches may go to a second thread.
 */
#ifndef CPU_LOG_H
#define CPU_LOG_H

#include <pmuemu/pipeline.h>
#include <pthread.h>

enum {
    PMU_BATCH_STEPS = 1 << 15,
    PMU_BATCH_NOTES = 1 << 10,
    PMU_BATCHES = 64, /* milliseconds of work: a busy host can be that slow to wake a thread */
};

struct pmu_note {
    uint32_t at; /* it comes before the record at this word */
    enum {
        PMU_NOTE_MAP,
        PMU_NOTE_FLUSH,
        PMU_NOTE_ARRIVE,
        PMU_NOTE_TAKEN, /* arrives by a branch that is known to be taken */
        PMU_NOTE_PART,  /* only so many instructions of the next record retired */
        PMU_NOTE_STRING,
        PMU_NOTE_INTERRUPT,
    } kind;
    union {
        struct pmu_translation translation;
        struct pmu_string string;
        struct {
            uint64_t address;
            unsigned detail; /* the kind of flush or interrupt, the privilege, or the count */
            unsigned words;
        };
    };
};

struct pmu_batch {
    uint64_t *words;
    struct pmu_note *notes;
    uint32_t word_count, note_count;
};

struct pmu_log {
    struct pmu_pipeline *pipeline;
    struct pmu_batch *open;
    uint64_t *cursor;
    uint64_t room; /* the steps that the open batch can still take */
    struct pmu_batch batches[PMU_BATCHES];
    uint64_t *words; /* a ring, in which each batch starts where the last one ended */
    struct pmu_note *notes;

    bool discards; /* nothing reaches the pipeline */
    bool may_thread, has_thread, closing;
    uint64_t sent, consumed, awaited; /* batches since the last drain */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

bool pmu_log_init(struct pmu_log *log, struct pmu_pipeline *pipeline);
/* Drops whatever the pipeline has not consumed. */
void pmu_log_release(struct pmu_log *log);

/* Adds a note before the record at `place`. A batch takes a block's worth of them once full. */
struct pmu_note *pmu_log_note(struct pmu_log *log, int kind, const uint64_t *place);

static inline bool pmu_log_notes_full(const struct pmu_log *log)
{
    return log->open->note_count >= PMU_BATCH_NOTES;
}

/* Sends the open batch on its way, and opens another. */
void pmu_log_send(struct pmu_log *log);
/* Returns once the pipeline has consumed everything. */
void pmu_log_drain(struct pmu_log *log);

#endif
