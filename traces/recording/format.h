/* The file format of a recording (docs/recordings.md): journal entries in checksummed blocks. */
#ifndef TRACES_RECORDING_FORMAT_H
#define TRACES_RECORDING_FORMAT_H

#include <stdio.h>

#include "traces/input/input.h"
#include "user/journal.h"

enum { PMU_RECORDING_VERSION = 2 };

enum { PMU_RECORDING_MAX_BLOCK = 2 << 20, PMU_CHECKPOINT_PERIOD = 10000000 };

/* The kinds of entry that only recordings have. Each comment gives the fields; then the bytes. */
enum {
    PMU_RECORDING_CHECKPOINT = 5, /* a moment; the bytes are the counts */
    PMU_RECORDING_END = 6,        /* the same, after the program has ended */
    PMU_RECORDING_MACHINE = 64,   /* base page, memory limit, no prefetch, cores - 1, exact only;
 the arch */
    PMU_RECORDING_CPU = 65,
    PMU_RECORDING_RESIZE = 66, /* size, ways; the part's name */
    PMU_RECORDING_TITLE = 67,
    PMU_RECORDING_EVENTS = 68,    /* how many; a letter for each one's fidelity, then the list */
    PMU_RECORDING_CPU_ID = 69,    /* family, model, stepping */
    PMU_RECORDING_OPTIONAL = 128, /* from here up, a reader passes over what it does not know */
};

static inline bool pmu_recording_is_moment(unsigned kind)
{
    return kind >= PMU_JOURNAL_SYSCALL && kind <= PMU_JOURNAL_SHARED_BYTES;
}

/* Names in the file, by enum pmu_part. */
extern const char *const pmu_recording_parts[PMU_PARTS];

struct pmu_recording_writer;

/* Null if out of memory. */
struct pmu_recording_writer *pmu_recording_writer_new(FILE *out);
void pmu_recording_writer_free(struct pmu_recording_writer *writer);
/* Both return 0, or the errno of the first write that failed. */
int pmu_recording_write(struct pmu_recording_writer *writer, const struct pmu_journal_entry *entry);
int pmu_recording_writer_end(struct pmu_recording_writer *writer);

struct pmu_recording_reader {
    struct pmu_input *input;
    uint8_t *block;
    size_t size, used;
    uint32_t version, crc;
    uint64_t blocks, steps;
};

/* Checks the magic number and the version. Close the reader even if this fails. */
enum pmu_status pmu_recording_open(struct pmu_recording_reader *reader, struct pmu_input *input,
                                   struct pmu_error *error);
void pmu_recording_close(struct pmu_recording_reader *reader);
/* The entry's bytes last until the next call. At PMU_RECORDING_END, the file must end too. */
enum pmu_status pmu_recording_read(struct pmu_recording_reader *reader,
                                   struct pmu_journal_entry *entry, struct pmu_error *error);

#endif
