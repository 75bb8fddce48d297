/* The calls that work on descriptors: close, dup, fcntl and ioctl. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/os/os.h"

enum {
    SETTABLE_FLAGS = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME,
    PIPE_CAPACITY = 64 << 10,
    KERNEL_TERMIOS_SIZE = 36,
};

static int open_flags(const struct pmu_os *os, uint64_t guest)
{
    return (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, guest);
}

PMU_OS_DEFINE(close, pmu_os_close(os, (int)arg[0]))

static int64_t sys_close_range(struct pmu_os *os, const uint64_t *arg)
{
    if ((uint32_t)arg[0] > (uint32_t)arg[1])
        return -EINVAL;
    if (arg[2] & CLOSE_RANGE_UNSHARE && !pmu_os_unshare(os, CLONE_FILES))
        return -ENOMEM;
    for (uint32_t i = arg[0]; i <= (uint32_t)arg[1] && i < (uint32_t)os->task->table->size; i++) {
        if (arg[2] & CLOSE_RANGE_CLOEXEC)
            os->task->table->entries[i].close_on_exec = true;
        else
            pmu_os_close(os, (int)i);
    }
    return 0;
}

static int64_t sys_dup(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);

    return file ? pmu_os_duplicate(os, file, 0, false) : -EBADF;
}

static int64_t sys_dup3(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);
    int target = (int)arg[1];

    if (target == (int)arg[0])
        return -EINVAL;
    if (!file || target < 0 || target >= pmu_os_descriptor_limit(os))
        return -EBADF;
    pmu_os_close(os, target);
    return pmu_os_duplicate(os, file, target, open_flags(os, arg[2]) & O_CLOEXEC);
}

static int64_t sys_dup2(struct pmu_os *os, const uint64_t *arg)
{
    if ((int)arg[0] == (int)arg[1])
        return pmu_os_file(os, (int)arg[0]) ? (int)arg[0] : -EBADF;
    return sys_dup3(os, PMU_OS_ARGS(arg[0], arg[1]));
}

/* O_DIRECT makes packets in a pipe. On a file it is kept but unused, as buffers are not aligned. */
static int set_flags(struct pmu_os_file *file, int flags)
{
    int wanted = (file->flags & ~SETTABLE_FLAGS) | (flags & SETTABLE_FLAGS);

    if ((file->kind == PMU_OS_FILE_HOST && fcntl(file->host, F_SETFL, wanted & ~O_DIRECT)) ||
        (file->kind == PMU_OS_FILE_INTERNAL && fcntl(file->host, F_SETFL, wanted | O_NONBLOCK)))
        return -errno;
    file->flags = wanted;
    return 0;
}

static int64_t sys_fcntl(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);
    int command = (int)pmu_abi_to_host(os->abi, PMU_ABI_FCNTL, arg[1]);

    if (!file)
        return -EBADF;
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        if ((uint32_t)arg[2] >= (uint32_t)pmu_os_descriptor_limit(os))
            return -EINVAL;
        return pmu_os_duplicate(os, file, (int)arg[2], command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return os->task->table->entries[(int)arg[0]].close_on_exec;
    case F_SETFD:
        os->task->table->entries[(int)arg[0]].close_on_exec = arg[2] & FD_CLOEXEC;
        return 0;
    case F_GETFL:
        return pmu_abi_to_guest(os->abi, PMU_ABI_OPEN_FLAGS, file->flags);
    case F_SETFL:
        if (open_flags(os, arg[2]) & O_ASYNC && file->kind != PMU_OS_FILE_HOST)
            return pmu_os_unsupported(os, "flags", arg[2], EINVAL);
        return file->flags & O_PATH ? -EBADF : set_flags(file, open_flags(os, arg[2]));
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return pmu_os_lock_range(os, file, command,
                                 os->abi->narrow_flock.size && arg[1] <= F_SETLKW, arg[2]);
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
    case F_ADD_SEALS:
    case F_GET_SEALS:
        if (file->kind == PMU_OS_FILE_STREAM)
            return command <= F_GETPIPE_SZ ? PIPE_CAPACITY : -EINVAL;
        pmu_os_file_changed(file);
        return pmu_host_result(fcntl(file->host, command, (int)arg[2]));
    default:
        return pmu_os_unsupported(os, "command", arg[1], EINVAL);
    }
}

/* Terminal settings pass through as they are, so only for the host's own architecture. */
static int64_t terminal_control(struct pmu_os *os, int host, unsigned request, uint64_t va)
{
    uint8_t data[KERNEL_TERMIOS_SIZE] = {0};
    size_t size = request == TIOCGWINSZ ? sizeof(struct winsize) : sizeof data;

    switch (request) {
    case TCGETS:
    case TIOCGWINSZ:
        return ioctl(host, request, data) ? -errno : pmu_os_put(os, va, data, size);
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
        return pmu_os_get(os, va, data, size) ? -EFAULT
                                              : pmu_host_result(ioctl(host, request, data));
    case TIOCGPGRP:
        return pmu_os_put_int(os, va, os->foreground);
    case TIOCSPGRP:
        return pmu_os_get(os, va, &os->foreground, sizeof os->foreground);
    case TIOCSWINSZ:
        return 0;
    default:
        return -ENOTTY;
    }
}

static int64_t sys_ioctl(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);
    unsigned request = pmu_abi_to_host(os->abi, PMU_ABI_IOCTL, arg[1]);
    uint64_t value;
    int waiting = 0;

    if (!file || file->flags & O_PATH)
        return -EBADF;
    switch (request) {
    case FIOCLEX:
    case FIONCLEX:
        os->task->table->entries[(int)arg[0]].close_on_exec = request == FIOCLEX;
        return 0;
    case FIONBIO:
        if (pmu_os_get_numbers(os, arg[2], sizeof(int), &value, 1))
            return -EFAULT;
        return set_flags(file, value ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK);
    case FIONREAD:
        if (file->kind != PMU_OS_FILE_STREAM && ioctl(file->host, FIONREAD, &waiting))
            return -errno;
        return pmu_os_put_int(os, arg[2], waiting);
    default:
        return os->tty && file->terminal && !os->abi->big_endian
                   ? terminal_control(os, file->host, request, arg[2])
                   : -ENOTTY;
    }
}

static int64_t sys_memfd_create(struct pmu_os *os, const uint64_t *arg)
{
    char name[NAME_MAX];
    int64_t length = pmu_os_get_string(os, arg[0], name, sizeof name);

    if (length < 0)
        return length == -EFAULT ? -EFAULT : -EINVAL;
    if (arg[1] & MFD_HUGETLB)
        return pmu_os_unsupported(os, "flags", arg[1], EINVAL);
    return pmu_os_install(os, memfd_create(name, MFD_CLOEXEC | (uint32_t)arg[1]), PMU_OS_FILE_HOST,
                          O_RDWR | O_EXCL | (arg[1] & MFD_CLOEXEC ? O_CLOEXEC : 0));
}

const struct pmu_os_call pmu_os_descriptor_calls[] = {
    PMU_OS_CALL(close), PMU_OS_CALL(close_range),  PMU_OS_CALL(dup),
    PMU_OS_CALL(dup2),  PMU_OS_CALL(dup3),         PMU_OS_CALL(fcntl),
    PMU_OS_CALL(ioctl), PMU_OS_CALL(memfd_create), {0},
};
