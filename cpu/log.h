/*
 * The log carries what a CPU has run to its pipeline, in batches. Generated code appends a record
 * for each block: the block, then the address of each access. Anything else, such as a fault or a
 * flush, is a marker that is kept beside the records. Full batches may go to a second thread.
 */
#ifndef CPU_LOG_H
#define CPU_LOG_H

#include <pmuemu/pipeline.h>
#include <pthread.h>

#include "cpu/sequence.h"

enum {
    PMU_BATCH_STEPS = 1 << 15,
    PMU_BATCH_MARKERS = 1 << 10,
    PMU_BATCHES = 64, /* a few milliseconds of work: a busy host may wake a thread that late */
};

struct pmu_marker {
    uint32_t at; /* it comes before the record at this word */
    enum {
        PMU_MARKER_MAP, /* what a page walk found */
        PMU_MARKER_FLUSH,
        PMU_MARKER_ARRIVE, /* where execution goes on, which resolves the last branch */
        PMU_MARKER_TAKEN,  /* the same, after a branch that is known to be taken */
        PMU_MARKER_PART,   /* only so many instructions of the next record retired */
        PMU_MARKER_STRING, /* elements of a string instruction */
        PMU_MARKER_INTERRUPT,
        PMU_MARKER_COUNT, /* `detail` is the signal */
        PMU_MARKER_ASID,
        PMU_MARKER_TAGGED_FLUSH,
        PMU_MARKER_HELD_DATA, /* in place of PMU_MARKER_MAP: what a guest TLB holds */
        PMU_MARKER_HELD_CODE,
        PMU_MARKER_MISS, /* of a guest TLB; `detail` is the side */
        PMU_MARKER_REFILL,
        PMU_MARKER_LEAVE_SLOT,
    } kind;
    union {
        struct pmu_translation translation;
        struct pmu_string string;
        struct {
            struct pmu_pipeline *target; /* this CPU's, or that of one whose turn it is not */
            struct pmu_tagged_flush flush;
        };
        struct {
            uint64_t address;
            unsigned detail; /* the kind of flush or interrupt, the privilege, count or ASID */
            unsigned words;  /* of the record that retired in part */
        };
    };
};

struct pmu_batch {
    uint64_t *words;
    struct pmu_marker *markers;
    uint32_t word_count, marker_count;
};

struct pmu_log {
    struct pmu_pipeline *pipeline;
    struct pmu_batch *open;
    uint64_t *cursor;
    uint64_t room; /* the steps that the open batch can still take */
    struct pmu_batch batches[PMU_BATCHES];
    uint64_t *words; /* a ring, in which each batch starts where the last one ended */
    struct pmu_marker *markers;

    bool discards; /* nothing reaches the pipeline */
    bool may_thread, has_thread;
    _Atomic bool closing;
    uint64_t age; /* the batches sent since the last drain */
    pthread_t thread;
    struct pmu_sequence sent, consumed; /* batches */
};

bool pmu_log_init(struct pmu_log *log, struct pmu_pipeline *pipeline);
/* Drops whatever the pipeline has not consumed. */
void pmu_log_release(struct pmu_log *log);

/* Adds a marker before the record at `place`. A full batch still has room for one block's. */
struct pmu_marker *pmu_log_marker(struct pmu_log *log, int kind, const uint64_t *place);

static inline bool pmu_log_markers_full(const struct pmu_log *log)
{
    return log->open->marker_count >= PMU_BATCH_MARKERS;
}

/* Sends the open batch on its way, and opens another. */
void pmu_log_send(struct pmu_log *log);
/* Returns once the pipeline has consumed everything. */
void pmu_log_drain(struct pmu_log *log);
/* Drains it as another CPU takes over. The thread goes to sleep, and a short turn will not wake it.
 */
void pmu_log_rest(struct pmu_log *log);

#endif
