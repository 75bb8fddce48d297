/* Runs apt, which knows the host's mirrors and checks their signatures. It needs no root. */
#ifndef LINUX_APT_H
#define LINUX_APT_H

#include <signal.h>

#include "linux/arch.h"

enum { PMU_APT_MAX_WORDS = 16 };

struct pmu_apt {
    struct pmu_path folder;            /* all that apt writes goes here, downloads too */
    const volatile sig_atomic_t *stop; /* optional: once it is set, nothing more is run */
    const struct pmu_linux_arch *arch; /* of the packages; a foreign one needs lists of our own */
    bool own_lists, own_sources;
};

/* Unless `output` is null, the caller frees it. */
enum pmu_status pmu_apt_run(const struct pmu_apt *apt, const char *const *words, char **output,
                            struct pmu_error *error);

/* Gives apt a folder in the cache, which the caller removes. Call it first. */
enum pmu_status pmu_apt_start(struct pmu_apt *apt, struct pmu_error *error);

/* The system's lists may be stale or absent, and only root can update them. */
void pmu_apt_use_own_lists(struct pmu_apt *apt);

/* Names the backports to the host's suite. False if no source is a mirror of Debian. */
bool pmu_apt_find_backports(struct pmu_apt *apt, struct pmu_path *suite);

/* From now on the only source is this suite, on the host's mirror of Debian. */
enum pmu_status pmu_apt_use_suite(struct pmu_apt *apt, const char *suite, struct pmu_error *error);

#endif
