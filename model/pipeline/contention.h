/*
 * Cores that use one line at the same time, while at least one of them writes it. Cores run in
 * turns, so the line itself changes hands only once a turn. From then on each core's pace on that
 * line is measured. A core that was still using it when its turn ended is taken to go on at that
 * pace, and the running core loses the line to it as often.
 */
#ifndef MODEL_PIPELINE_CONTENTION_H
#define MODEL_PIPELINE_CONTENTION_H

#include "model/pipeline/pipeline.h"

enum { PMU_CONTENDED_LINES = 256 };

/* A contended line has no shortcuts, so that every access to it is seen. */
struct pmu_contended {
    uint64_t line;
    uint32_t handovers; /* that really happened */
    uint8_t lives;      /* 0: the entry is free. Other lines that want it take one each */
    struct pmu_use {
        struct pmu_pace {
            uint64_t last; /* the core's time when it last had the line */
            int32_t gap;   /* the usual time from then to its next access; 0 if unknown */
        } accesses, writes;
        uint64_t stint;     /* the core's, when all this was measured */
        uint64_t seen_step; /* its step when it first saw the present count of hand-overs */
        uint32_t handovers; /* that count */
        int32_t elapsed;    /* towards the next hand-over; negative if the last one came early */
        bool user;
    } uses[PMU_MAX_CORES];
};

static inline struct pmu_contended *pmu_contended_slot(const struct pmu_shared *shared,
                                                       uint64_t line)
{
    return &shared->contended[pmu_hash(line) % PMU_CONTENDED_LINES];
}

static inline bool pmu_is_contended(const struct pmu_shared *shared, uint64_t line)
{
    return PMU_UNLIKELY(shared->contended) && pmu_contended_slot(shared, line)->line == line &&
           pmu_contended_slot(shared, line)->lives;
}

/* This core has taken a line from another, or read it while it was modified there. */
void pmu_note_handover(struct pmu_pipeline *pipeline, uint64_t line, bool write);

/*
 * Before an access to a contended line. If another core would have taken the line by `start`, this
 * takes it out of the core's caches, and sets `taken_by_peer` for the snoop that will follow.
 * Returns when the line will be back, or 0 if the core has it.
 */
int32_t pmu_contend(struct pmu_pipeline *pipeline, uint64_t line, bool write, int32_t start);

#endif
