/*
 * Opens a file to replay. It may be compressed or come from a pipe, and is read in constant memory.
 *
 *     pmu_trace_open, then by the format:
 *     PMU_TRACE_RECORDING   <pmuemu/recording.h>
 *     PMU_TRACE_MSR         <pmuemu/msrlog.h>
 *     any other             pmu_import_new, pmu_import_run until it is done, pmu_import_free
 */
#ifndef PMUEMU_TRACE_H
#define PMUEMU_TRACE_H

#include <pmuemu/events.h>

struct pmu_trace;
struct pmu_import;

enum pmu_trace_format {
    PMU_TRACE_UNKNOWN,
    PMU_TRACE_RECORDING,
    PMU_TRACE_MSR,
    PMU_TRACE_LACKEY,
    PMU_TRACE_DINERO,
    PMU_TRACE_CHAMPSIM,
    PMU_TRACE_CLOUDSUITE, /* ChampSim's 96-byte records */
    PMU_TRACE_PIN,        /* pinatrace.out */
    PMU_TRACE_FORMATS,
};

const char *pmu_trace_format_name(enum pmu_trace_format format);
enum pmu_status pmu_trace_format_find(const char *name, enum pmu_trace_format *format,
                                      struct pmu_error *error);

/*
 * "-" is standard input. With PMU_TRACE_UNKNOWN the content decides the format. Fails for a file
 * that is empty or of no known format.
 */
enum pmu_status pmu_trace_open(const char *path, enum pmu_trace_format format,
                               struct pmu_trace **trace, struct pmu_error *error);
void pmu_trace_close(struct pmu_trace *trace);

enum pmu_trace_format pmu_trace_format(const struct pmu_trace *trace);
/* The path, or "standard input". */
const char *pmu_trace_name(const struct pmu_trace *trace);

/* In bytes of the file as it is stored. `size` is 0 for a pipe. */
struct pmu_trace_progress {
    uint64_t done, size;
};

struct pmu_trace_progress pmu_trace_progress(const struct pmu_trace *trace);

/*
 * Feeds another tool's trace to a pipeline, as user mode. Both must outlive the import. It may do
 * so from a second thread, so leave the core alone until the import is done or freed.
 */
enum pmu_status pmu_import_new(struct pmu_trace *trace, struct pmu_pipeline *pipeline,
                               struct pmu_import **import, struct pmu_error *error);
void pmu_import_free(struct pmu_import *import);

/* Feeds some thousands of records. A failure names the file and the line or record. */
enum pmu_status pmu_import_run(struct pmu_import *import, bool *done, struct pmu_error *error);

/* Once the import is done: whether the trace held all that is needed to count the event. */
bool pmu_import_can_count(const struct pmu_import *import, const struct pmu_event *event);

#endif
