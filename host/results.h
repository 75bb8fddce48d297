/*
 * Writes the files that a command left into the output folder, given a depth-first list of them.
 * The guest is not trusted: each name is one part of a path, is created relative to an open folder,
 * follows no link and replaces nothing.
 */
#ifndef HOST_RESULTS_H
#define HOST_RESULTS_H

#include <stdint.h>
#include <sys/types.h>

#include "base/path.h"

#define PMU_RESULTS_FOLDER "pmuemu-out"

enum { PMU_RESULTS_MAX_DEPTH = 256 };

/* Tells the user something. */
struct pmu_notifier {
    void *context;
    void (*notice)(void *context, const char *message); /* may be null */
};

/* Start from zero, and call pmu_results_init(). */
struct pmu_results {
    struct pmu_notifier notifier;
    struct pmu_path path; /* of the innermost folder */
    unsigned depth;       /* 0 until there is a folder */
    int folders[PMU_RESULTS_MAX_DEPTH + 1];
    bool writing; /* `file`, under the name `draft` until it is whole */
    int file;
    char name[NAME_MAX + 1], draft[NAME_MAX + 1];
};

/* Creates `out` at once. If it is null, a new folder is made when the first entry comes. */
enum pmu_status pmu_results_init(struct pmu_results *results, const char *out,
                                 struct pmu_notifier notifier, struct pmu_error *error);
/* Removes a file that is not whole, and leaves every folder that was entered. */
void pmu_results_unwind(struct pmu_results *results);
/* The same, and closes the top. */
void pmu_results_release(struct pmu_results *results);

/* Tells the user something. Control characters, which a guest may have put in, become '?'. */
void pmu_results_notify(const struct pmu_results *results, struct pmu_path message);

/* An entry starts a file or a folder, or is a whole link. An end closes the innermost one. */
enum pmu_status pmu_results_entry(struct pmu_results *results, const char *name, mode_t mode,
                                  const char *target, struct pmu_error *error);
enum pmu_status pmu_results_data(struct pmu_results *results, const void *bytes, size_t size,
                                 uint64_t offset, struct pmu_error *error);
enum pmu_status pmu_results_end(struct pmu_results *results, uint64_t size,
                                struct pmu_error *error);

#endif
