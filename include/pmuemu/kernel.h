/*
 * Linux kernels for <pmuemu/linux.h>. Fetched ones live in the user's cache, which is
 * $XDG_CACHE_HOME/pmuemu or ~/.cache/pmuemu; none is ever installed on the host.
 */
#ifndef PMUEMU_KERNEL_H
#define PMUEMU_KERNEL_H

#include <pmuemu/status.h>

enum { PMU_KERNEL_PATH_MAX = 4097 };

struct pmu_kernel {
    char release[65];                  /* as uname -r gives it */
    char image[PMU_KERNEL_PATH_MAX];   /* a bzImage or a vmlinux */
    char modules[PMU_KERNEL_PATH_MAX]; /* the folder that holds modules.order, or "" */
    char build[PMU_KERNEL_PATH_MAX];   /* where `make -C` builds a module for it, or "" */
};

/*
 * `name` is a bzImage, a vmlinux, a build tree, a Debian package (packed or not) or a fetched
 * version such as "6.12". Null means the newest fetched version.
 */
enum pmu_status pmu_kernel_find(const char *name, struct pmu_kernel *kernel,
                                struct pmu_error *error);

/*
 * Has apt download the distribution's newest amd64 kernel of a version such as "6.12", with its
 * headers, and unpacks it into the cache. It needs no root. A version that is there stays.
 */
enum pmu_status pmu_kernel_fetch(const char *version, struct pmu_error *error);

/* Visits the fetched versions, oldest first. */
void pmu_kernel_list(void (*visit)(void *context, const char *version), void *context);

#endif
