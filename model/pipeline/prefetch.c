#include "model/pipeline/prefetch.h"

#include "model/pipeline/hierarchy.h"

enum { L2_DISTANCE = 8, L2_BURST = 2 };

PMU_VECTOR_CLONES void pmu_prefetch_follow(struct pmu_pipeline *pipeline, struct pmu_stream *stream,
                                           int step, bool stores)
{
    unsigned frame_bits = PMU_STREAM_SHIFT - pipeline->line_shift;
    uint64_t line = stream->last, frame = line >> frame_bits, next = line + step;
    unsigned off = pipeline->now.prefetchers_off | (stores ? PMU_PREFETCHER_L1_STREAM : 0);
    int way;

    if (stream->direction != step || (int64_t)(stream->ahead - line) * step < 1) {
        stream->direction = step;
        stream->ahead = off & PMU_PREFETCHER_L1_STREAM ? line : next;
    }
    if (!(off & PMU_PREFETCHER_L1_STREAM) && next >> frame_bits == frame &&
        pmu_l1_find(&pipeline->data.l1, next) == PMU_NO_WAY)
        pmu_request_l1d(pipeline, PMU_REQUEST_L1_PREFETCH, next, PMU_LINE_PREFETCHED, &way);
    for (int i = 0; i < L2_BURST && pipeline->l2.tags && !(off & PMU_PREFETCHER_L2_STREAM); i++) {
        next = stream->ahead + step;
        if ((int64_t)(next - line) * step > L2_DISTANCE || next >> frame_bits != frame)
            break;
        stream->ahead = next;
        pmu_request_l2(pipeline, stores ? PMU_REQUEST_L2_STORE_PREFETCH : PMU_REQUEST_L2_PREFETCH,
                       next, stores);
    }
}
