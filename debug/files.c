/*
 * The files that gdb may read: the host's, and the process's own folder in /proc. Once a stub
 * serves any file, gdb asks it for the program and its libraries too.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "debug/debugger.h"
#include "user/debug.h"

int pmu_gdb_open_file(struct pmu_debugger *debugger, const char *path)
{
    int *files = debugger->requests.files;
    int number = 0;

    while (number < PMU_GDB_MAX_FILES && files[number])
        number++;
    if (number == PMU_GDB_MAX_FILES)
        return -EMFILE;

    int host = strncmp(path, "/proc/", strlen("/proc/")) == 0
                   ? pmu_process_open_proc(debugger->target.process, path)
                   : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (host < 0)
        return -errno;
    files[number] = host + 1;
    return number;
}

static int host_descriptor(const struct pmu_debugger *debugger, uint64_t number)
{
    return number < PMU_GDB_MAX_FILES ? debugger->requests.files[number] - 1 : -1;
}

ssize_t pmu_gdb_read_file(struct pmu_debugger *debugger, uint64_t number, void *bytes, size_t size,
                          uint64_t offset)
{
    ssize_t done = pread(host_descriptor(debugger, number), bytes, size, (off_t)offset);

    return done < 0 ? -errno : done;
}

int pmu_gdb_close_file(struct pmu_debugger *debugger, uint64_t number)
{
    int host = host_descriptor(debugger, number);

    if (host < 0)
        return -EBADF;
    close(host);
    debugger->requests.files[number] = 0;
    return 0;
}
