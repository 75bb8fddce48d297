/*
 * The bytes pass through zlib and then libarchive, each of which hands on what it does not know.
 * libarchive reads gzip too, but without checking its CRC, so damage would go unnoticed.
 */
#include "traces/input/input.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/bits.h"
#include "base/error.h"
#include "traces/input/worker.h"

enum { BUFFERS = 32, ZLIB_BUFFER = 1 << 15, PIPE_BYTES = 1 << 20 };

struct buffer {
    struct pmu_chunk chunk;
    uint64_t offset; /* in the stored file, once this was read */
    bool failed;
};

struct pmu_input {
    uint64_t file_size;
    struct pmu_worker worker;
    struct buffer buffers[BUFFERS];

    /* The worker's side, which fills buffers. */
    gzFile gzip;
    struct archive *archive;
    uint8_t *stored;                      /* between zlib and libarchive */
    uint8_t (*unpacked)[PMU_INPUT_CHUNK]; /* one for each buffer; null if nothing is compressed */
    bool exhausted;
    struct pmu_error failure; /* the first is the cause */

    /* The caller's side. */
    const struct buffer *current;
    size_t used; /* bytes of it */
};

static la_ssize_t read_stored(struct archive *archive, void *context, const void **bytes)
{
    struct pmu_input *input = context;
    int size = gzread(input->gzip, input->stored, PMU_INPUT_CHUNK), code;

    (void)archive;
    gzerror(input->gzip, &code);
    *bytes = input->stored;
    if (code == Z_OK)
        return size;
    if (code == Z_ERRNO)
        pmu_error_set(&input->failure, "cannot read: %s", strerror(errno));
    else
        pmu_error_set(&input->failure, "the gzip data is %s",
                      code == Z_BUF_ERROR ? "truncated" : "damaged");
    return ARCHIVE_FATAL;
}

static void record_failure(struct pmu_input *input)
{
    const char *cause = archive_error_string(input->archive);

    if (!input->failure.message[0])
        pmu_error_set(&input->failure, "the compressed data is truncated or damaged (%s)",
                      cause ? cause : "it ends early");
}

static void fill_buffer(void *context, uint64_t job)
{
    struct pmu_input *input = context;
    struct buffer *buffer = &input->buffers[job % BUFFERS];
    const void *bytes = input->stored;
    size_t size = 0;
    la_ssize_t result = 0;

    if (!input->exhausted && input->unpacked) {
        bytes = input->unpacked[job % BUFFERS];
        result = archive_read_data(input->archive, input->unpacked[job % BUFFERS], PMU_INPUT_CHUNK);
        size = result < 0 ? 0 : result;
    } else if (!input->exhausted) { /* libarchive hands back `stored`, with no copy */
        result = archive_read_data_block(input->archive, &bytes, &size, &(la_int64_t){0});
    }
    *buffer = (struct buffer){
        .chunk = {size ? bytes : input->stored, size},
        .offset = input->file_size ? (uint64_t)gzoffset(input->gzip)
                                   : (uint64_t)archive_filter_bytes(input->archive, -1),
        .failed = result < 0,
    };
    input->exhausted = size < PMU_INPUT_CHUNK;
    if (buffer->failed)
        record_failure(input);
}

static enum pmu_status start(struct pmu_input *input, struct pmu_error *error)
{
    struct archive_entry *entry;

    gzbuffer(input->gzip, ZLIB_BUFFER);
    archive_read_support_filter_bzip2(input->archive);
    archive_read_support_filter_lz4(input->archive);
    archive_read_support_filter_xz(input->archive);
    archive_read_support_filter_zstd(input->archive);
    archive_read_support_format_empty(input->archive);
    archive_read_support_format_raw(input->archive);

    int result = archive_read_open(input->archive, input, NULL, read_stored, NULL);
    if (result == ARCHIVE_OK)
        result = archive_read_next_header(input->archive, &entry);
    if (result < ARCHIVE_OK || input->failure.message[0]) {
        record_failure(input);
        return pmu_fail(error, PMU_ERR_INPUT, "%s", input->failure.message);
    }
    input->exhausted = result == ARCHIVE_EOF;
    if (!gzdirect(input->gzip) || archive_filter_code(input->archive, 0) != ARCHIVE_FILTER_NONE) {
        input->unpacked = calloc(BUFFERS, sizeof *input->unpacked);
        if (!input->unpacked)
            return pmu_fail_memory(error);
        /* Not for a pipe, on which the thread could wait for ever. */
        if (input->file_size)
            pmu_worker_start(&input->worker);
    }
    while (input->worker.submitted < BUFFERS - 1)
        pmu_worker_submit(&input->worker);
    return PMU_OK;
}

enum pmu_status pmu_input_open(const char *path, struct pmu_input **input, struct pmu_error *error)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;

    if (fd < 0)
        return pmu_fail(error, PMU_ERR_INPUT, "cannot read: %s", strerror(errno));

    struct pmu_input *made = calloc(1, sizeof *made);
    if (!made || !(made->gzip = gzdopen(fd, "r"))) {
        close(fd);
        free(made);
        return pmu_fail_memory(error);
    }
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode))
        made->file_size = file.st_size;
    else
        fcntl(fd, F_SETPIPE_SZ, PIPE_BYTES); /* only so that the writer waits less often */
    made->worker.work = fill_buffer;
    made->worker.context = made;
    made->archive = archive_read_new();
    made->stored = malloc(PMU_INPUT_CHUNK);

    enum pmu_status status =
        made->archive && made->stored ? start(made, error) : pmu_fail_memory(error);
    if (status)
        pmu_input_close(made);
    else
        *input = made;
    return status;
}

void pmu_input_close(struct pmu_input *input)
{
    if (!input)
        return;
    pmu_worker_stop(&input->worker);
    archive_read_free(input->archive);
    gzclose(input->gzip);
    free(input->stored);
    free(input->unpacked);
    free(input);
}

enum pmu_status pmu_input_peek(struct pmu_input *input, struct pmu_chunk *chunk,
                               struct pmu_error *error)
{
    /* A short buffer is the last, and stays. */
    if (!input->current || input->used == PMU_INPUT_CHUNK) {
        pmu_worker_submit(&input->worker);
        input->current = &input->buffers[pmu_worker_await(&input->worker) % BUFFERS];
        input->used = 0;
    }
    if (input->current->failed)
        return pmu_fail(error, PMU_ERR_INPUT, "%s", input->failure.message);
    chunk->bytes = input->current->chunk.bytes + input->used;
    chunk->size = input->current->chunk.size - input->used;
    return PMU_OK;
}

enum pmu_status pmu_input_next(struct pmu_input *input, struct pmu_chunk *chunk,
                               struct pmu_error *error)
{
    enum pmu_status status = pmu_input_peek(input, chunk, error);

    if (!status)
        input->used += chunk->size;
    return status;
}

enum pmu_status pmu_input_read(void *context, void *bytes, size_t *size, struct pmu_error *error)
{
    struct pmu_input *input = context;
    size_t wanted = *size;

    for (*size = 0; *size < wanted;) {
        struct pmu_chunk chunk;
        enum pmu_status status = pmu_input_peek(input, &chunk, error);

        if (status || !chunk.size)
            return status;
        size_t part = pmu_min(chunk.size, wanted - *size);
        memcpy((uint8_t *)bytes + *size, chunk.bytes, part);
        input->used += part;
        *size += part;
    }
    return PMU_OK;
}

struct pmu_trace_progress pmu_input_progress(const struct pmu_input *input)
{
    return (struct pmu_trace_progress){input->current ? input->current->offset : 0,
                                       input->file_size};
}
