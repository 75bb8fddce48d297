/* The bytes of a file or pipe, after any gzip, xz, zstd, bzip2 or lz4 compression is undone. */
#ifndef TRACES_INPUT_INPUT_H
#define TRACES_INPUT_INPUT_H

#include <pmuemu/trace.h>

#include "base/lines.h"

struct pmu_input;

/* Every chunk but the last has this size, a whole number of any format's fixed records. */
enum { PMU_INPUT_CHUNK = 3 << 16 };

struct pmu_chunk {
    const uint8_t *bytes; /* last until the input is next read */
    size_t size;          /* 0 at the end */
};

/* "-" is standard input. No message from an input names its file. */
enum pmu_status pmu_input_open(const char *path, struct pmu_input **input, struct pmu_error *error);
void pmu_input_close(struct pmu_input *input);

/* What is left of the present chunk, or else the next one. A peek leaves it to be read again. */
enum pmu_status pmu_input_peek(struct pmu_input *input, struct pmu_chunk *chunk,
                               struct pmu_error *error);
enum pmu_status pmu_input_next(struct pmu_input *input, struct pmu_chunk *chunk,
                               struct pmu_error *error);

/* Copies `*size` bytes, or fewer at the end. The context is the input. */
pmu_lines_source pmu_input_read;

struct pmu_trace_progress pmu_input_progress(const struct pmu_input *input);

/* How a recording starts, once decompressed. */
#define PMU_RECORDING_MAGIC "pmuemu-recording"

/* The trace owns it. Nothing has been read from it when pmu_trace_open() returns. */
struct pmu_input *pmu_trace_input(struct pmu_trace *trace);

#endif
