/* Runs one of the host's programs and collects what it prints. */
#ifndef BASE_SPAWN_H
#define BASE_SPAWN_H

#include <pmuemu/status.h>

struct pmu_spawn {
    const char *const *arguments;   /* the first is looked up in PATH */
    const char *const *environment; /* null: ours */
    const char *folder;             /* null: ours */
    /* Results: */
    char *output; /* stdout and stderr together, null-terminated; the caller frees it */
    int status;   /* 0 if it succeeded */
};

/* Fails only if the program could not be run. Its stdin is empty. */
enum pmu_status pmu_spawn(struct pmu_spawn *spawn, struct pmu_error *error);

#endif
