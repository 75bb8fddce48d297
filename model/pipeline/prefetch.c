/*
 * The stream prefetcher. Two neighbouring lines used in turn start a stream, up or down. It stays
 * one line ahead in L1D and several ahead in L2, and stops at the end of a 4K frame.
 */
#include "model/pipeline/pipeline.h"

enum { FRAME_SHIFT = 12, L2_DISTANCE = 8, L2_BURST = 2 };

void pmu_prefetch_train(struct pmu_pipeline *pipeline, uint64_t line)
{
    unsigned frame_bits = FRAME_SHIFT - pipeline->line_shift;
    uint64_t frame = line >> frame_bits;
    struct pmu_stream *stream = &pipeline->now.streams[pmu_hash(frame) % PMU_STREAMS];
    int64_t step = (int64_t)(line - stream->last);

    stream->last = line;
    if (step != 1 && step != -1) {
        stream->direction = 0;
        return;
    }
    if (stream->direction != step || (int64_t)(stream->ahead - line) * step < 1) {
        stream->direction = (int)step;
        stream->ahead = line + step;
    }
    if ((line + step) >> frame_bits == frame)
        pmu_line_request(pipeline, PMU_REQUEST_L1_PREFETCH, line + step, false);
    for (int i = 0; i < L2_BURST && pipeline->l2.tags; i++) {
        uint64_t next = stream->ahead + step;

        if ((int64_t)(next - line) * step > L2_DISTANCE || next >> frame_bits != frame)
            break;
        stream->ahead = next;
        pmu_line_request(pipeline, PMU_REQUEST_L2_PREFETCH, next, false);
    }
}
