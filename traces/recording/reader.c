/* Reads the entries of a recording, and checks each block before any of it is used. */
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/error.h"
#include "traces/recording/format.h"

static enum pmu_status take(struct pmu_recording_reader *reader, void *bytes, size_t size,
                            struct pmu_error *error)
{
    size_t got = size;
    enum pmu_status status = pmu_input_read(reader->input, bytes, &got, error);

    if (status)
        return status;
    if (got < size)
        return pmu_fail(error, PMU_ERR_INPUT, "the recording is truncated");
    reader->crc = crc32(reader->crc, bytes, size);
    return PMU_OK;
}

static enum pmu_status take_word(struct pmu_recording_reader *reader, uint32_t *value,
                                 struct pmu_error *error)
{
    uint32_t stored = 0;
    enum pmu_status status = take(reader, &stored, sizeof stored, error);

    *value = le32toh(stored);
    return status;
}

static enum pmu_status damaged(const struct pmu_recording_reader *reader, const char *how,
                               struct pmu_error *error)
{
    return pmu_fail(error, PMU_ERR_INPUT, "the recording is damaged: block %" PRIu64 " %s",
                    reader->blocks, how);
}

enum pmu_status pmu_recording_open(struct pmu_recording_reader *reader, struct pmu_input *input,
                                   struct pmu_error *error)
{
    char magic[sizeof PMU_RECORDING_MAGIC] = "";

    *reader = (struct pmu_recording_reader){input, .block = malloc(PMU_RECORDING_MAX_BLOCK)};
    if (!reader->block)
        return pmu_fail_memory(error);

    enum pmu_status status = take(reader, magic, sizeof magic - 1, error);
    if (!status && strcmp(magic, PMU_RECORDING_MAGIC) != 0)
        return pmu_fail(error, PMU_ERR_INPUT, "not a recording; make one with --save");
    if (!status)
        status = take_word(reader, &reader->version, error);
    if (!status && reader->version > PMU_RECORDING_VERSION)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "a recording of version %" PRIu32 ", but this pmuemu reads up to version "
                        "%d; use a newer release",
                        reader->version, PMU_RECORDING_VERSION);
    return status;
}

void pmu_recording_close(struct pmu_recording_reader *reader)
{
    free(reader->block);
}

static enum pmu_status take_block(struct pmu_recording_reader *reader, struct pmu_error *error)
{
    uint32_t size, stored;
    enum pmu_status status = take_word(reader, &size, error);

    reader->blocks++;
    if (!status && (!size || size > PMU_RECORDING_MAX_BLOCK))
        return damaged(reader, "has an impossible size", error);
    if (!status)
        status = take(reader, reader->block, size, error);

    uint32_t crc = reader->crc;
    if (!status)
        status = take_word(reader, &stored, error);
    if (status)
        return status;
    if (stored != crc)
        return damaged(reader, "fails its checksum", error);
    reader->crc = crc;
    reader->size = size;
    reader->used = 0;
    return PMU_OK;
}

static bool parse_number(struct pmu_recording_reader *reader, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && reader->used < reader->size; shift += 7) {
        uint8_t byte = reader->block[reader->used++];

        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

/* Fields past the last that this release knows are passed over. */
static bool parse_entry(struct pmu_recording_reader *reader, struct pmu_journal_entry *entry)
{
    uint64_t kind, count, size, extra;

    if (!parse_number(reader, &kind) || kind > UINT16_MAX || !parse_number(reader, &count))
        return false;
    *entry = *PMU_ENTRY(kind, NULL, 0, 0);
    for (uint64_t i = 0; i < count; i++)
        if (!parse_number(reader, i < PMU_JOURNAL_FIELDS ? &entry->fields[i] : &extra))
            return false;
    if (!parse_number(reader, &size) || size > reader->size - reader->used)
        return false;
    entry->bytes = reader->block + reader->used;
    entry->size = size;
    reader->used += size;
    if (!pmu_recording_is_moment(kind))
        return true;
    /* This bounds the work that one entry can ask for. */
    if (entry->moment.steps > PMU_CHECKPOINT_PERIOD)
        return false;
    entry->moment.steps = reader->steps += entry->moment.steps;
    return true;
}

static enum pmu_status check_end(struct pmu_recording_reader *reader, struct pmu_error *error)
{
    struct pmu_chunk rest;
    enum pmu_status status = pmu_input_peek(reader->input, &rest, error);

    if (!status && (rest.size || reader->used < reader->size))
        return damaged(reader, "goes on past the end", error);
    return status;
}

enum pmu_status pmu_recording_read(struct pmu_recording_reader *reader,
                                   struct pmu_journal_entry *entry, struct pmu_error *error)
{
    do {
        enum pmu_status status = reader->used < reader->size ? PMU_OK : take_block(reader, error);

        if (status)
            return status;
        if (!parse_entry(reader, entry))
            return damaged(reader, "holds a malformed entry", error);
    } while ((unsigned)entry->kind >= PMU_RECORDING_OPTIONAL);
    return (unsigned)entry->kind == PMU_RECORDING_END ? check_end(reader, error) : PMU_OK;
}
