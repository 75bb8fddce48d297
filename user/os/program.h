/* Finding, checking and loading programs. Calls return a negated errno, and say why in `error`. */
#ifndef USER_OS_PROGRAM_H
#define USER_OS_PROGRAM_H

#include <gelf.h>

#include "user/os/os.h"

enum { PMU_OS_MAX_SEGMENTS = 128 };

struct pmu_os_image {
    int host;              /* -1 if there is no image */
    struct pmu_node *node; /* if it was found in a hermetic run's view */
    const struct pmu_abi *abi;
    GElf_Ehdr header;
    GElf_Phdr segments[PMU_OS_MAX_SEGMENTS];
    uint64_t low, high; /* the addresses that it spans */
    uint64_t alignment;
};

struct pmu_os_program {
    struct pmu_os_image main, loader;
    struct pmu_os_strings arguments; /* with those that #! lines added */
};

/* What to run, and where to look for it and its interpreters. */
struct pmu_os_request {
    const char *name; /* as the guest knows it */
    const struct pmu_os_path *path;
    const struct pmu_os_strings *arguments;
    const char *sysroot;
    int directory;
    struct pmu_os *hermetic; /* if set, files are looked up in its view */
};

/* Looks in the PATH of `environment` as execvp() does. */
int pmu_os_search_path(const char *name, const char *const *environment, char path[PATH_MAX],
                       struct pmu_error *error);

/* Follows #! lines to an ELF file. Close the program even if this fails. */
int pmu_os_open_program(const struct pmu_os_request *request, struct pmu_os_program *program,
                        struct pmu_error *error);
void pmu_os_close_program(struct pmu_os_program *program);

/* Replaces the running program. There is no way back: if this fails, so does the process. */
void pmu_os_load(struct pmu_os *os, const struct pmu_os_program *program, const char *name);

/* Opens and loads, taking over `environment`. */
int pmu_os_exec(struct pmu_os *os, const struct pmu_os_request *request,
                struct pmu_os_strings *environment, struct pmu_error *error);

#endif
