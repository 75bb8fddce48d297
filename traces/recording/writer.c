/* Writes the entries of a recording, in blocks that are compressed with zstd. */
#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "traces/recording/format.h"

enum { FULL_BLOCK = 256 << 10 };

const char *const pmu_recording_parts[PMU_PARTS] = {
    [PMU_PART_LINE] = "line-size",  [PMU_PART_L1I] = "l1i",
    [PMU_PART_L1D] = "l1d",         [PMU_PART_L2] = "l2",
    [PMU_PART_L3] = "l3",           [PMU_PART_ITLB] = "itlb",
    [PMU_PART_DTLB] = "dtlb",       [PMU_PART_L2_ITLB] = "l2-itlb",
    [PMU_PART_L2_DTLB] = "l2-dtlb", [PMU_PART_DIRECTIONS] = "predictor",
    [PMU_PART_TARGETS] = "targets", [PMU_PART_RETURN_STACK] = "return-stack",
};

struct pmu_recording_writer {
    struct archive *archive;
    int failure;
    uint32_t crc;
    uint64_t steps;
    size_t used;
    uint8_t block[PMU_RECORDING_MAX_BLOCK];
};

static void check(struct pmu_recording_writer *writer, bool done)
{
    if (!done && !writer->failure)
        writer->failure = archive_errno(writer->archive) > 0 ? archive_errno(writer->archive) : EIO;
}

static void emit(struct pmu_recording_writer *writer, const void *bytes, size_t size)
{
    writer->crc = crc32(writer->crc, bytes, size);
    check(writer, !writer->failure && archive_write_data(writer->archive, bytes, size) >= 0);
}

static void emit_word(struct pmu_recording_writer *writer, uint32_t value)
{
    emit(writer, &(uint32_t){htole32(value)}, sizeof value);
}

static void emit_block(struct pmu_recording_writer *writer)
{
    emit_word(writer, writer->used);
    emit(writer, writer->block, writer->used);

    /* A CRC taken over itself would leave the same state after every block. */
    uint32_t crc = writer->crc;
    emit_word(writer, crc);
    writer->crc = crc;
    writer->used = 0;
}

struct pmu_recording_writer *pmu_recording_writer_new(FILE *out)
{
    struct pmu_recording_writer *writer = calloc(1, sizeof *writer);
    struct archive_entry *entry = archive_entry_new();
    struct archive *archive = archive_write_new();

    if (writer && entry && archive) {
        writer->archive = archive;
        archive_entry_set_filetype(entry, AE_IFREG);
        check(writer,
              !archive_write_add_filter_zstd(archive) && !archive_write_set_format_raw(archive) &&
                  !archive_write_set_bytes_in_last_block(archive, 1) &&
                  !archive_write_open_FILE(archive, out) && !archive_write_header(archive, entry));
        emit(writer, PMU_RECORDING_MAGIC, strlen(PMU_RECORDING_MAGIC));
        emit_word(writer, PMU_RECORDING_VERSION);
    } else {
        archive_write_free(archive);
        free(writer);
        writer = NULL;
    }
    archive_entry_free(entry);
    return writer;
}

void pmu_recording_writer_free(struct pmu_recording_writer *writer)
{
    if (writer)
        archive_write_free(writer->archive);
    free(writer);
}

static void add_number(struct pmu_recording_writer *writer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        writer->block[writer->used++] = value | 0x80;
    writer->block[writer->used++] = value;
}

int pmu_recording_write(struct pmu_recording_writer *writer, const struct pmu_journal_entry *entry)
{
    struct pmu_journal_entry stored = *entry;
    unsigned count = PMU_JOURNAL_FIELDS;

    if (writer->used >= FULL_BLOCK)
        emit_block(writer);
    if (pmu_recording_is_moment(entry->kind)) {
        stored.moment.steps -= writer->steps;
        writer->steps = entry->moment.steps;
    }
    while (count && !stored.fields[count - 1])
        count--;
    add_number(writer, stored.kind);
    add_number(writer, count);
    for (unsigned i = 0; i < count; i++)
        add_number(writer, stored.fields[i]);
    add_number(writer, stored.size);
    if (stored.size)
        memcpy(writer->block + writer->used, stored.bytes, stored.size);
    writer->used += stored.size;
    return writer->failure;
}

int pmu_recording_writer_end(struct pmu_recording_writer *writer)
{
    emit_block(writer);
    check(writer, !archive_write_close(writer->archive));
    return writer->failure;
}
