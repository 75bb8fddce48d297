/*
 * The prefetchers. Using two neighbouring lines in a row starts a stream, up or down. It stays one
 * line ahead in L1D and several ahead in L2, and stops at the end of a 4K frame. The stride
 * prefetcher follows each load instruction by its virtual addresses.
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

/*
 * Learns from the same lines. Returns whether it would have asked for this one, in which case the
 * request is made only now: the page ahead may not have been described earlier.
 */
static inline bool pmu_prefetch_strides(struct pmu_pipeline *pipeline, uint64_t va)
{
    enum { LONGEST_STRIDE = 2048, REPEATS = 2 };
    struct pmu_stride *entry = &pipeline->now.strides[pmu_hash(pipeline->access_pc) % PMU_STRIDES];
    int64_t stride = (int64_t)(va - entry->last), line = (int64_t)PMU_BIT(pipeline->line_shift);
    bool is_short = stride >= -LONGEST_STRIDE && stride <= LONGEST_STRIDE;
    /* A stride that is no multiple of the line enters its lines at uneven distances. */
    bool repeats = is_short && (va ^ entry->last) >> pipeline->line_shift &&
                   stride - entry->stride > -line && stride - entry->stride < line;
    bool foreseen = repeats && entry->repeats == REPEATS;

    *entry = (struct pmu_stride){va, is_short ? (int32_t)stride : INT32_MAX,
                                 repeats ? pmu_min(entry->repeats + 1, REPEATS) : 0};
    return foreseen && pipeline->access_pc && pipeline->geometry->strides_ahead &&
           !(pipeline->now.prefetchers_off & PMU_PREFETCHER_L1_STRIDE);
}

#endif
