/* Reads an MSR log that may have come by mail: quoted, wrapped, or with no-break spaces. */
#ifndef TRACES_MSR_READER_H
#define TRACES_MSR_READER_H

#include "base/lines.h"
#include "traces/msr/log.h"

struct pmu_msr_reader;

/* The reader takes over `lines`, even if it fails. */
enum pmu_status pmu_msr_reader_new(struct pmu_lines *lines, struct pmu_msr_reader **reader,
                                   struct pmu_error *error);
void pmu_msr_reader_free(struct pmu_msr_reader *reader);

/* As pmu_lines_next(), with the line as it was before it was mailed. */
enum pmu_status pmu_msr_reader_next(struct pmu_msr_reader *reader, struct pmu_line *line,
                                    struct pmu_error *error);

#endif
