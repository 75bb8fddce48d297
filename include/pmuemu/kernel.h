/*
 * Linux kernels for <pmuemu/linux.h>. Fetched ones live in the user's cache, which is
 * $XDG_CACHE_HOME/pmuemu or ~/.cache/pmuemu; none is ever installed on the host.
 */
#ifndef PMUEMU_KERNEL_H
#define PMUEMU_KERNEL_H

#include <signal.h>
#include <stdbool.h>

#include <pmuemu/mmu.h>
#include <pmuemu/status.h>

enum { PMU_KERNEL_PATH_MAX = 4097 };

struct pmu_kernel {
    char release[65];                  /* as uname -r gives it */
    char image[PMU_KERNEL_PATH_MAX];   /* a bzImage, a vmlinux or an arm64 Image */
    char modules[PMU_KERNEL_PATH_MAX]; /* the folder that holds modules.order, or "" */
    char build[PMU_KERNEL_PATH_MAX];   /* where `make -C` builds a module for it, or "" */
};

/*
 * `name` is an image, a build tree, a Debian package (packed or not) or a fetched version such as
 * "6.12" or "6.12-arm64". Null means the newest fetched x86 version, or with none, the host's own
 * kernel. Modules in the cache get the index that modprobe needs, which takes some seconds once.
 */
enum pmu_status pmu_kernel_find(const char *name, struct pmu_kernel *kernel,
                                struct pmu_error *error);
/* The same, but a version or null means one of this architecture, and any other is refused. */
enum pmu_status pmu_kernel_find_for(enum pmu_arch arch, const char *name, struct pmu_kernel *kernel,
                                    struct pmu_error *error);

/*
 * Has apt download the distribution's newest amd64 kernel of a version such as "6.12", with its
 * headers, and unpacks it into the cache. It needs no root. A version that is there stays.
 */
enum pmu_status pmu_kernel_fetch(const char *version, struct pmu_error *error);

struct pmu_kernel_request {
    const char *version; /* null: 6.12, or the newest if there is none or `suite` is given */
    const char *suite;   /* of Debian, such as "unstable"; null: the host's own sources */
    /* Both optional. Setting `stop` fails the fetch once its current stage is over. */
    const volatile sig_atomic_t *stop;
    void (*starting)(const struct pmu_kernel_request *request); /* before apt first runs */
    enum pmu_arch arch; /* arm64 also gets busybox and perf, with their libraries */
};

struct pmu_kernel_outcome {
    char version[8];
    bool kept; /* it was in the cache already */
};

/* The same, with more to choose. A fetch that fails leaves the cache as it was. */
enum pmu_status pmu_kernel_fetch_request(const struct pmu_kernel_request *request,
                                         struct pmu_kernel_outcome *outcome,
                                         struct pmu_error *error);

/* Visits the fetched versions for x86, or for any architecture, oldest first. */
void pmu_kernel_list(void (*visit)(void *context, const char *version), void *context);
void pmu_kernel_list_for(enum pmu_arch arch, void (*visit)(void *context, const char *version),
                         void *context);

#endif
