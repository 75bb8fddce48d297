/* The interpreters and shared libraries that a program of the host's needs in order to start. */
#ifndef LINUX_DEPENDENCIES_H
#define LINUX_DEPENDENCIES_H

#include "base/path.h"

/* `complete` is false for a script's interpreter, whose own dependencies are not visited. */
typedef enum pmu_status pmu_dependencies_visitor(void *context, const char *path, bool complete,
                                                 struct pmu_error *error);

/*
 * Visits those of a file's interpreters and shared libraries that the host has; the guest will
 * name any others. `libraries` is the guest's "LD_LIBRARY_PATH=...", or null.
 */
enum pmu_status pmu_dependencies_visit(const char *path, const char *libraries,
                                       pmu_dependencies_visitor *visit, void *context,
                                       struct pmu_error *error);

/* Explains the failures to start a program that the guest could only call "not found". */
enum pmu_status pmu_dependencies_check(const char *path, struct pmu_error *error);

#endif
