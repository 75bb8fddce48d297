/*
 * The stream prefetcher. Using two neighbouring lines in a row starts a stream, up or down. It
 * stays one line ahead in L1D and several ahead in L2, and stops at the end of a 4K frame.
 */
#ifndef MODEL_PIPELINE_PREFETCH_H
#define MODEL_PIPELINE_PREFETCH_H

#include "model/pipeline/pipeline.h"

enum { PMU_STREAM_SHIFT = 12 };

void pmu_prefetch_follow(struct pmu_pipeline *pipeline, struct pmu_stream *stream, int step,
                         bool stores);

/* Learns from a line that missed L1D, or that was prefetched and is now used. */
static inline void pmu_prefetch_train(struct pmu_pipeline *pipeline, uint64_t line, bool stores)
{
    uint64_t frame = line >> (PMU_STREAM_SHIFT - pipeline->line_shift);
    struct pmu_stream *stream = &pipeline->now.streams[pmu_hash(frame) % PMU_STREAMS];
    int64_t step = (int64_t)(line - stream->last);

    stream->last = line;
    if (step == 1 || step == -1)
        pmu_prefetch_follow(pipeline, stream, (int)step, stores);
    else
        stream->direction = 0;
}

#endif
