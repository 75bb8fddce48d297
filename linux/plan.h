/* The orders that the agent will be given, and the host's files that go with them. */
#ifndef LINUX_PLAN_H
#define LINUX_PLAN_H

#include <sys/stat.h>

#include "base/path.h"
#include "linux/agent/protocol.h"
#include "linux/cache.h"

struct pmu_order {
    struct pmu_order *prev, *next;
    enum pmu_order_kind kind;
    uint32_t mode, argument_count;
    struct timespec time;
    char *path;
    char *label;   /* for messages; null: the path */
    char *payload; /* null for a file, which is read when its turn comes */
    uint64_t size;
};

/* Start from zero, and set `room`. */
struct pmu_plan {
    struct pmu_order *orders;
    void *paths;                  /* a search tree of those that the guest will have */
    uint64_t room;                /* bytes of guest memory that files may still take */
    const char *libraries;        /* the guest's "LD_LIBRARY_PATH=...", or null */
    struct pmu_cache_key content; /* of the files, folders and links so far */
};

void pmu_plan_release(struct pmu_plan *plan);

/* Appends an order, with copies of `path` and `payload`. Null if out of memory. */
struct pmu_order *pmu_plan_order(struct pmu_plan *plan, enum pmu_order_kind kind, const char *path,
                                 const void *payload, size_t size);

/*
 * Gives the guest a host path, with the folders and links on the way to it, but nothing that is
 * inside a folder or that a program needs. `real` receives the path with its links resolved.
 */
enum pmu_status pmu_plan_mirror(struct pmu_plan *plan, const char *path, struct pmu_path *real,
                                struct pmu_error *error);

/* The same, with all that a folder holds, and the libraries and interpreters of programs. */
enum pmu_status pmu_plan_bring(struct pmu_plan *plan, const char *path, struct pmu_error *error);

/* `real` is absolute, with its links resolved. */
bool pmu_plan_has(const struct pmu_plan *plan, const char *real);

#endif
