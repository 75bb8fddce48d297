/*
 * Writes the files that the command left. The guest is not trusted: each name is one component,
 * is made relative to an open folder, follows no link and replaces nothing.
 */
#ifndef MACHINE_LINUX_RESULTS_H
#define MACHINE_LINUX_RESULTS_H

#include <sys/types.h>

#include <pmuemu/linux.h>

#include "base/path.h"
#include "machine/linux/agent/protocol.h"

/* Start from zero, and call pmu_results_init(). */
struct pmu_results {
    const struct pmu_linux_listener *listener;
    struct pmu_path path; /* of the innermost folder */
    unsigned depth;       /* 0 until there is a folder */
    int folders[PMU_AGENT_MAX_DEPTH + 1];
    bool writing; /* `file`, under the name `draft` until it is whole */
    int file;
    char name[NAME_MAX + 1], draft[NAME_MAX + 1];
};

/* Creates `out` at once. If it is null, a new folder is made when the first entry comes. */
enum pmu_status pmu_results_init(struct pmu_results *results, const char *out,
                                 const struct pmu_linux_listener *listener,
                                 struct pmu_error *error);
/* Removes a file that is not whole. */
void pmu_results_release(struct pmu_results *results);

/* These answer the agent's calls of the same names. */
enum pmu_status pmu_results_entry(struct pmu_results *results, const char *name, mode_t mode,
                                  const char *target, struct pmu_error *error);
enum pmu_status pmu_results_data(struct pmu_results *results, const void *bytes, size_t size,
                                 uint64_t offset, struct pmu_error *error);
enum pmu_status pmu_results_end(struct pmu_results *results, uint64_t size,
                                struct pmu_error *error);

#endif
