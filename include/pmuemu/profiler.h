/*
 * A profiler divides the counts of a process, exactly, among its functions, source lines and calls.
 * It changes no count. See docs/profiles.md.
 *
 *     pmu_counts_start_process, pmu_profiler_new, pmu_process_start, pmu_process_run,
 *     pmu_profiler_stop, any of the calls that read it, pmu_profiler_free, pmu_counts_free
 */
#ifndef PMUEMU_PROFILER_H
#define PMUEMU_PROFILER_H

#include <pmuemu/counts.h>

struct pmu_profiler;

/* Start from PMU_PROFILER_CONFIG_INIT. */
struct pmu_profiler_config {
    size_t size;
    bool lines; /* tell source lines apart, which takes longer */
    /*
     * If not null, only what happens while one of these functions is on the call stack is counted.
     * They are shell patterns, end with a null pointer, and must outlive the profiler.
     */
    const char *const *functions;
};

#define PMU_PROFILER_CONFIG_INIT \
    ((struct pmu_profiler_config){.size = sizeof(struct pmu_profiler_config)})

/* `counts` must be those of a process that has not started, and must outlive the profiler. */
enum pmu_status pmu_profiler_new(struct pmu_counts *counts,
                                 const struct pmu_profiler_config *config,
                                 struct pmu_profiler **profiler, struct pmu_error *error);
void pmu_profiler_free(struct pmu_profiler *profiler);

/* Call it after pmu_counts_update(). With `functions`, it cuts the counts down to theirs. */
void pmu_profiler_update(struct pmu_profiler *profiler);
/* Ends every call that is in progress. What runs afterwards is left out. */
void pmu_profiler_stop(struct pmu_profiler *profiler);
/* Fails if memory ran out, or if one of `functions` matched none that ran. */
enum pmu_status pmu_profiler_check(const struct pmu_profiler *profiler, struct pmu_error *error);

/*
 * For a meter's sample callback: copies up to `most` return addresses of the running task,
 * innermost first, and returns how many. One that lies past its function's end is moved back a
 * byte.
 */
size_t pmu_profiler_callers(struct pmu_profiler *profiler, uint64_t *addresses, size_t most);
/* For a process's listener, before it asks for those: says that the task has got to `pc`. */
void pmu_profiler_arrive(struct pmu_profiler *profiler, uint64_t pc);

/* The arrays have a value for each of pmu_counts.items. */
struct pmu_function_counts {
    const char *name;   /* demangled. One with no symbol is called as in "libc.so.6+0x27180" */
    const char *object; /* the path of its program or library */
    bool has_symbol;
    uint64_t calls;
    const uint64_t *own, *inclusive;
};

/* Each function that has a count, in the order in which they first ran, and then null. */
const struct pmu_function_counts *pmu_profiler_next(const struct pmu_profiler *profiler,
                                                    const struct pmu_function_counts *after);

/* A table of the functions that have most of the first hardware event. */
void pmu_profiler_write_top(const struct pmu_profiler *profiler, FILE *out);
/* All of it, in Callgrind's format. */
void pmu_profiler_write(struct pmu_profiler *profiler, const char *command, FILE *out);

#endif
