/*
 * The bytes pass through zlib and then libarchive, each of which hands on what it does not know.
 * libarchive reads gzip too, but without checking its CRC, so damage would go unnoticed.
 */
#include "traces/input.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/bits.h"
#include "base/error.h"

enum { SLOTS = 8, ZLIB_BUFFER = 1 << 15 };

struct slot {
    _Alignas(uint64_t) uint8_t bytes[PMU_INPUT_CHUNK];
    size_t size;
    uint64_t offset; /* in the stored file, once this was read */
    bool failed;
};

struct pmu_input {
    /* The side that fills slots, which has a thread of its own for a large file. */
    gzFile gzip;
    struct archive *archive;
    bool exhausted;
    struct pmu_error failure; /* the first is the cause */

    pthread_t thread;
    bool threaded;
    atomic_bool closing;
    sem_t filled, emptied;

    /* The side that takes them. */
    struct slot *current;
    size_t used;    /* bytes of the current slot */
    uint64_t taken; /* slots */
    uint64_t file_size;

    uint8_t *stored; /* between zlib and libarchive */
    struct slot *slots;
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

static void note_failure(struct pmu_input *input)
{
    const char *cause = archive_error_string(input->archive);

    if (!input->failure.message[0])
        pmu_error_set(&input->failure, "the compressed data is truncated or damaged (%s)",
                      cause ? cause : "it ends early");
}

static void fill(struct pmu_input *input, struct slot *slot)
{
    la_ssize_t size =
        input->exhausted ? 0 : archive_read_data(input->archive, slot->bytes, sizeof slot->bytes);

    slot->failed = size < 0;
    slot->size = size < 0 ? 0 : size;
    slot->offset = input->file_size ? (uint64_t)gzoffset(input->gzip)
                                    : (uint64_t)archive_filter_bytes(input->archive, -1);
    input->exhausted = slot->size < sizeof slot->bytes;
    if (slot->failed)
        note_failure(input);
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) && errno == EINTR)
        continue;
}

static void *read_ahead(void *context)
{
    struct pmu_input *input = context;

    for (uint64_t count = 0; !input->exhausted; count++) {
        await(&input->emptied);
        if (input->closing)
            break;
        fill(input, &input->slots[count % SLOTS]);
        sem_post(&input->filled);
    }
    return NULL;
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
        note_failure(input);
        return pmu_fail(error, PMU_ERR_INPUT, "%s", input->failure.message);
    }
    input->exhausted = result == ARCHIVE_EOF;
    /* A pipe's writer works in parallel already, and a thread could wait on it for ever. */
    if (input->file_size > PMU_INPUT_CHUNK && !input->exhausted)
        input->threaded = pthread_create(&input->thread, NULL, read_ahead, input) == 0;
    return PMU_OK;
}

enum pmu_status pmu_input_open(const char *path, struct pmu_input **result, struct pmu_error *error)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;

    if (fd < 0)
        return pmu_fail(error, PMU_ERR_INPUT, "cannot read: %s", strerror(errno));

    struct pmu_input *input = calloc(1, sizeof *input);
    if (!input || !(input->gzip = gzdopen(fd, "r"))) {
        close(fd);
        free(input);
        return pmu_fail_memory(error);
    }
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode))
        input->file_size = file.st_size;
    sem_init(&input->filled, 0, 0);
    sem_init(&input->emptied, 0, SLOTS);
    input->archive = archive_read_new();
    input->stored = malloc(PMU_INPUT_CHUNK);
    input->slots = malloc(SLOTS * sizeof *input->slots);

    enum pmu_status status = input->archive && input->stored && input->slots
                                 ? start(input, error)
                                 : pmu_fail_memory(error);
    if (status)
        pmu_input_close(input);
    else
        *result = input;
    return status;
}

void pmu_input_close(struct pmu_input *input)
{
    if (!input)
        return;
    if (input->threaded) {
        input->closing = true;
        sem_post(&input->emptied);
        pthread_join(input->thread, NULL);
    }
    sem_destroy(&input->filled);
    sem_destroy(&input->emptied);
    archive_read_free(input->archive);
    gzclose(input->gzip);
    free(input->stored);
    free(input->slots);
    free(input);
}

static void take_slot(struct pmu_input *input)
{
    if (input->threaded) {
        if (input->current)
            sem_post(&input->emptied);
        await(&input->filled);
        input->current = &input->slots[input->taken++ % SLOTS];
    } else {
        input->current = input->slots;
        fill(input, input->current);
    }
    input->used = 0;
}

enum pmu_status pmu_input_peek(struct pmu_input *input, struct pmu_chunk *chunk,
                               struct pmu_error *error)
{
    /* A short slot is the last, and stays. */
    if (!input->current || input->used == PMU_INPUT_CHUNK)
        take_slot(input);
    if (input->current->failed)
        return pmu_fail(error, PMU_ERR_INPUT, "%s", input->failure.message);
    chunk->bytes = input->current->bytes + input->used;
    chunk->size = input->current->size - input->used;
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
