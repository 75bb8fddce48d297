/* A *plan* is the list of actions that the agent will be given, such as to copy in a file. */
#ifndef LINUX_PLAN_H
#define LINUX_PLAN_H

#include <sys/stat.h>

#include "base/path.h"
#include "linux/agent/protocol.h"
#include "linux/cache.h"
#include "linux/dependencies.h"

struct pmu_action {
    struct pmu_action *prev, *next;
    enum pmu_action_kind kind;
    uint32_t mode, argument_count;
    struct timespec time;
    char *path;
    char *source;  /* of a file: the host's path, if the guest has it elsewhere; or null */
    char *label;   /* for messages; null: the path */
    char *payload; /* null for a file, which is read when its turn comes */
    uint64_t size;
};

/* Start from zero, and set `room`. */
struct pmu_plan {
    struct pmu_action *actions;
    void *paths;   /* a search tree of the paths that the guest will have */
    uint64_t room; /* bytes of guest memory that files may still take */
    struct pmu_dependencies_search search;
    struct pmu_cache_key content; /* of the files, folders and links so far */
};

void pmu_plan_release(struct pmu_plan *plan);

/* Appends an action, with copies of `path` and `payload`. Null if out of memory. */
struct pmu_action *pmu_plan_add(struct pmu_plan *plan, enum pmu_action_kind kind, const char *path,
                                const void *payload, size_t size);

/*
 * Gives the guest a host path, with the folders and links on the way to it, but nothing that is
 * inside a folder or that a program needs. `real` receives the path with its links resolved.
 */
enum pmu_status pmu_plan_mirror(struct pmu_plan *plan, const char *path, struct pmu_path *real,
                                struct pmu_error *error);

/* The same, with all that a folder holds, and the libraries and interpreters of programs. */
enum pmu_status pmu_plan_bring(struct pmu_plan *plan, const char *path, struct pmu_error *error);

/*
 * These two give the guest something at an absolute path of its own, with any folders that lead
 * there, unless it has that path already: a program of the host's with what it needs, or a link.
 */
enum pmu_status pmu_plan_place(struct pmu_plan *plan, const char *path, const char *source,
                               struct pmu_error *error);
enum pmu_status pmu_plan_link(struct pmu_plan *plan, const char *path, const char *target,
                              struct pmu_error *error);

/* `real` is absolute, with its links resolved. */
bool pmu_plan_has(const struct pmu_plan *plan, const char *real);

#endif
