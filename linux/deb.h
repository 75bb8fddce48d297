/* Debian packages of the kernel, unpacked into a folder instead of installed. */
#ifndef LINUX_DEB_H
#define LINUX_DEB_H

#include "base/path.h"

/* What comes before the release in the names of a kernel's packages. Ends with null. */
extern const char *const pmu_deb_kernel_parts[];

bool pmu_deb_recognise(const char *path);

/* A fresh folder inside the cache's `parent`, in which to unpack. */
enum pmu_status pmu_deb_stage(const char *parent, struct pmu_path *staging,
                              struct pmu_error *error);

/* Writes nothing outside `root`, whose own path must hold no link. */
enum pmu_status pmu_deb_unpack(const char *path, const char *root, struct pmu_error *error);

/* Gives a finished folder its name. If another process got there first, that one stays. */
enum pmu_status pmu_deb_publish(const char *root, const char *name, struct pmu_error *error);

/*
 * The folder in the cache that holds the package's files, unpacked at its first use. It also gets
 * the other parts of the same kernel, if they lie beside the package.
 */
enum pmu_status pmu_deb_open(const char *path, struct pmu_path *root, struct pmu_error *error);

#endif
