/*
 * Reads every text input, a line at a time. A UTF-8 byte order mark and any usual line ending are
 * dropped; UTF-16, binary data and an overlong line fail with that as the cause.
 */
#ifndef BASE_LINES_H
#define BASE_LINES_H

#include <stddef.h>
#include <stdint.h>

#include <pmuemu/status.h>

enum { PMU_MAX_LINE = 1 << 20 };

struct pmu_lines;

/* Supplies up to `*size` bytes and says how many in `*size`: 0 at the end. */
typedef enum pmu_status pmu_lines_source(void *context, void *bytes, size_t *size,
                                         struct pmu_error *error);

/* The source for a FILE *. */
pmu_lines_source pmu_lines_from_file;

/* `name` is for messages, and must outlive the reader. */
enum pmu_status pmu_lines_new(const char *name, pmu_lines_source *source, void *context,
                              struct pmu_lines **lines, struct pmu_error *error);
void pmu_lines_free(struct pmu_lines *lines);

struct pmu_line {
    char *text; /* null at the end; the caller may change it, and it lasts until the next call */
    size_t length;
    uint64_t number; /* from 1 */
};

/* The message of a failure starts with "NAME:LINE: ". */
enum pmu_status pmu_lines_next(struct pmu_lines *lines, struct pmu_line *line,
                               struct pmu_error *error);

/* Puts "NAME:LINE: " before a message about the line last read. */
void pmu_lines_blame(const struct pmu_lines *lines, struct pmu_error *error);

#endif
