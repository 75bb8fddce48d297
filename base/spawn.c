#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

/* Returns an errno value. */
static int run(struct pmu_spawn *spawn, int output)
{
    posix_spawn_file_actions_t actions;
    pid_t child;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (spawn->folder)
        posix_spawn_file_actions_addchdir_np(&actions, spawn->folder);

    int cause = posix_spawnp(&child, spawn->arguments[0], &actions, NULL, (char **)spawn->arguments,
                             spawn->environment ? (char **)spawn->environment : environ);

    posix_spawn_file_actions_destroy(&actions);
    if (!cause && TEMP_FAILURE_RETRY(waitpid(child, &spawn->status, 0)) < 0)
        return errno;
    return cause;
}

static int collect(struct pmu_spawn *spawn, int output)
{
    off_t size = lseek(output, 0, SEEK_END);

    spawn->output = size < 0 ? NULL : calloc(size + 1, 1);
    return !spawn->output || pread(output, spawn->output, size, 0) < 0 ? errno : 0;
}

enum pmu_status pmu_spawn(struct pmu_spawn *spawn, struct pmu_error *error)
{
    int output = memfd_create("output", MFD_CLOEXEC);
    int cause = output < 0 ? errno : run(spawn, output);

    spawn->output = NULL;
    if (!cause)
        cause = collect(spawn, output);
    if (output >= 0)
        close(output);
    if (!cause && spawn->output)
        return PMU_OK;
    free(spawn->output);
    spawn->output = NULL;
    return pmu_fail(error, PMU_ERR_SYSTEM, "cannot run %s: %s", spawn->arguments[0],
                    strerror(cause));
}
