/* The interpreters and shared libraries that a program of the host's needs in order to start. */
#ifndef LINUX_DEPENDENCIES_H
#define LINUX_DEPENDENCIES_H

#include "linux/arch.h"

struct pmu_dependencies_search {
    const char *libraries; /* the guest's "LD_LIBRARY_PATH=...", or null */
    /* For a guest with a system of its own, its architecture and any sysroot. Otherwise null. */
    const struct pmu_linux_arch *arch;
    const char *sysroot;
};

struct pmu_dependency {
    const char *path;   /* in the guest */
    const char *source; /* on the host; null if that has it at `path`, through the same links */
    bool complete;      /* false if what it needs in turn is not visited */
};

typedef enum pmu_status pmu_dependencies_visitor(void *context, const struct pmu_dependency *needed,
                                                 struct pmu_error *error);

/*
 * Visits those of a file's interpreters and shared libraries that the host has, and that a sysroot
 * lacks; the guest will name any others.
 */
enum pmu_status pmu_dependencies_visit(const char *path,
                                       const struct pmu_dependencies_search *search,
                                       pmu_dependencies_visitor *visitor, void *context,
                                       struct pmu_error *error);

/* Whether a file is an ELF program or library that the architecture runs. */
bool pmu_dependencies_is_for(const struct pmu_linux_arch *arch, const char *path);

/* Explains the failures to start a program that the guest could only call "not found". */
enum pmu_status pmu_dependencies_check(const struct pmu_linux_arch *arch, const char *path,
                                       struct pmu_error *error);

#endif
