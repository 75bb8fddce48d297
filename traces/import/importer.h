/* An *importer* turns another tool's trace into instructions and accesses for the pipeline. */
#ifndef TRACES_IMPORT_IMPORTER_H
#define TRACES_IMPORT_IMPORTER_H

#include "traces/input/input.h"

/* No instruction touches more at once: XSAVE comes nearest. */
enum { PMU_IMPORT_MAX_SIZE = 4096 };

struct pmu_import {
    const struct pmu_importer *importer;
    struct pmu_trace *trace;
    struct pmu_pipeline *pipeline;
    struct pmu_lines *lines; /* of a text format */
    void *state;             /* the importer's own, at first zeroes */
    unsigned provides;       /* what the trace tells, as enum pmu_need; 0 before any record */
};

/* Messages leave the file and line to the caller. */
struct pmu_importer {
    size_t state_size;
    const char *if_empty; /* the likely cause of a trace with no records */
    /* One of these two. Blank lines and leading blanks never reach the first. */
    enum pmu_status (*line)(struct pmu_import *import, const char *text, struct pmu_error *error);
    enum pmu_status (*chunk)(struct pmu_import *import, const struct pmu_chunk *chunk,
                             struct pmu_error *error);
    /* Optional: after the last record, and when the import is freed. */
    enum pmu_status (*finish)(struct pmu_import *import, struct pmu_error *error);
    void (*release)(void *state);
};

extern const struct pmu_importer pmu_champsim_importer, pmu_cloudsuite_importer;
extern const struct pmu_importer pmu_dinero_importer, pmu_lackey_importer, pmu_pin_importer;

/* Whether the start of a file, or one of its lines, is in the format. */
bool pmu_champsim_matches(const struct pmu_chunk *start);
bool pmu_cloudsuite_matches(const struct pmu_chunk *start);
bool pmu_dinero_matches(const char *line);
bool pmu_lackey_matches(const char *line);
bool pmu_pin_matches(const char *line);

#endif
