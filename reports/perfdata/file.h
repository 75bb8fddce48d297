/*
 * Writes perf.data, in the host's byte order, as tools/perf/Documentation/perf.data-file-format.txt
 * in Linux 6.12 describes it.
 */
#ifndef REPORTS_PERFDATA_FILE_H
#define REPORTS_PERFDATA_FILE_H

#include <linux/perf_event.h>
#include <stdio.h>

#include <pmuemu/meter.h>
#include <pmuemu/process.h>
#include <pmuemu/profiler.h>

#include "machine/symbols.h"

struct pmu_perf_event {
    struct perf_event_attr attr; /* the events of a file have one sample_type */
    const char *name;
};

/* A file that was mapped as code. */
struct pmu_perf_object {
    struct pmu_perf_object *next;
    uint8_t id[PMU_BUILD_ID_MAX], id_size;
    char path[];
};

/* The caller sets the first group and zeroes the rest. */
struct pmu_perf_file {
    FILE *out;
    const struct pmu_core *core; /* this and the next change as the process switches tasks */
    struct pmu_task_info task;
    unsigned cores;
    const char *arch; /* as uname gives it */
    const char *const *command;
    const struct pmu_perf_event *events;
    size_t event_count;
    struct pmu_profiler *profiler; /* keeps the call stacks, if samples have call chains */

    uint64_t samples, first_ns, last_ns;
    uint64_t change_ns; /* the time of the latest record that is no sample */
    struct pmu_perf_object *objects;
    bool out_of_memory;
};

/* Enough for all that is set, and no more than older readers know. */
enum { PMU_PERF_ATTR_SIZE = PERF_ATTR_SIZE_VER5 };

/* Fails if the stream cannot seek. */
enum pmu_status pmu_perf_begin(struct pmu_perf_file *file, struct pmu_error *error);
enum pmu_status pmu_perf_end(struct pmu_perf_file *file, struct pmu_error *error);
void pmu_perf_release(struct pmu_perf_file *file);
/* Reads the build id that the file has now, for the list at the end of perf.data. */
void pmu_perf_add_object(struct pmu_perf_file *file, const char *path);

/* cache.c */
enum pmu_status pmu_perf_cache(const struct pmu_perf_file *file, const char *cache,
                               struct pmu_error *error);

/* records.c. All but samples happen at the core's present time. */
void pmu_perf_comm(struct pmu_perf_file *file, const struct pmu_task_info *task, bool exec);
void pmu_perf_mmap(struct pmu_perf_file *file, const struct pmu_mapping *mapping);
/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void pmu_perf_task(struct pmu_perf_file *file, uint32_t type, const struct pmu_task_info *task);
void pmu_perf_sample(struct pmu_perf_file *file, size_t event, const struct pmu_sample *sample);

/* Writes `text` with its terminator, and zeros up to `size`. */
void pmu_perf_put_padded(FILE *out, const char *text, size_t size);

/* 0 would mean "none" to perf. */
static inline uint64_t pmu_perf_id(size_t event)
{
    return event + 1;
}

#endif
