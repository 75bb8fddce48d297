/* Finds out whether any task waits for input. A pipe or a terminal cannot tell, but /proc can. */
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/bits.h"
#include "linux/agent/agent.h"

enum { MOST_DESCRIPTORS = 1024, PATH_BYTES = 64, LINE_BYTES = 256 };

struct task {
    int id;
    const struct stat *input;
};

static FILE *open_task_file(const struct task *task, const char *name)
{
    char path[2 * PATH_BYTES];

    snprintf(path, sizeof path, "/proc/%d/%s", task->id, name);
    return fopen(path, "r");
}

static bool is_input(const struct task *task, int fd)
{
    const dev_t controlling_terminal = makedev(5, 0);
    char path[PATH_BYTES];
    struct stat info;

    snprintf(path, sizeof path, "/proc/%d/fd/%d", task->id, fd);
    return !stat(path, &info) &&
           ((info.st_dev == task->input->st_dev && info.st_ino == task->input->st_ino) ||
            (info.st_rdev == controlling_terminal && S_ISCHR(task->input->st_mode)));
}

static bool peek(const struct task *task, uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size}, theirs = {(void *)address, size};

    return process_vm_readv(task->id, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static bool polls_input(const struct task *task, uint64_t list, uint64_t count)
{
    struct pollfd watch;

    for (uint64_t i = 0; i < count && peek(task, list + i * sizeof watch, &watch, sizeof watch);
         i++) {
        if (watch.events & POLLIN && is_input(task, watch.fd))
            return true;
    }
    return false;
}

static bool selects_input(const struct task *task, uint64_t count, uint64_t readers)
{
    uint8_t set[MOST_DESCRIPTORS / 8];

    count = pmu_min(count, MOST_DESCRIPTORS);
    if (!peek(task, readers, set, (count + 7) / 8))
        return false;
    for (unsigned fd = 0; fd < count; fd++) {
        if (set[fd / 8] >> fd % 8 & 1 && is_input(task, fd))
            return true;
    }
    return false;
}

static bool epolls_input(const struct task *task, int epoll)
{
    char name[PATH_BYTES], line[LINE_BYTES];
    bool found = false;
    int fd;

    snprintf(name, sizeof name, "fdinfo/%d", epoll);

    FILE *file = open_task_file(task, name);

    if (!file)
        return false;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, "tfd: %d", &fd) == 1 && is_input(task, fd);
    fclose(file);
    return found;
}

static bool waits(const struct task *task)
{
    FILE *file = open_task_file(task, "syscall");
    unsigned long first, second;
    long call;

    if (!file)
        return false;
    if (fscanf(file, "%ld %lx %lx", &call, &first, &second) != 3)
        call = -1;
    fclose(file);
    switch (call) {
    case SYS_read:
    case SYS_readv:
    case SYS_splice:
    case SYS_tee:
        return is_input(task, first);
#ifdef SYS_poll /* arm64 has only the newer form of each call */
    case SYS_poll:
#endif
    case SYS_ppoll:
        return polls_input(task, first, second);
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return selects_input(task, first, second);
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return epolls_input(task, first);
    default:
        return false;
    }
}

/* Ids are handed out in order, and /proc answers for a thread's though it does not list it. */
bool agent_has_waiter(int fd, int first)
{
    FILE *load = fopen("/proc/loadavg", "r");
    struct stat input = {0};
    int last = 0;

    if (!load)
        return false;
    if (fscanf(load, "%*s %*s %*s %*s %d", &last) != 1 || fstat(fd, &input))
        last = 0;
    fclose(load);
    for (int id = last; id >= first; id--) {
        if (waits(&(struct task){id, &input}))
            return true;
    }
    return false;
}
