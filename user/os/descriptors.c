/* The descriptor table, and the calls that work on it. The program never sees a host descriptor. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "user/os/hermetic.h"

enum {
    STATUS_FLAGS = O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_PATH | O_DIRECT | O_NOATIME |
                   O_NOFOLLOW | O_TMPFILE, /* which has O_DIRECTORY in it */
    SETTABLE_FLAGS = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME,
    PATH_FLAGS = O_PATH | O_NOFOLLOW | O_DIRECTORY,
    SOCKET_TYPE_MASK = 0xf,
    PIPE_CAPACITY = 64 << 10,
    KERNEL_TERMIOS_SIZE = 36,
};

struct pmu_os_file *pmu_os_file(struct pmu_os *os, int descriptor)
{
    return (unsigned)descriptor < PMU_OS_MAX_DESCRIPTORS ? os->files.table[descriptor].file : NULL;
}

enum pmu_os_file_kind pmu_os_kind_of(const struct stat *status)
{
    if (S_ISCHR(status->st_mode) &&
        (status->st_rdev == makedev(1, 8) || status->st_rdev == makedev(1, 9)))
        return PMU_OS_FILE_RANDOM;
    return S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode) ? PMU_OS_FILE_STREAM
                                                                  : PMU_OS_FILE_HOST;
}

int pmu_os_file_release(struct pmu_os_file *file)
{
    if (--file->references)
        return 0;

    pmu_os_end_watches(file);
    if (file->node)
        pmu_os_layer_close(file);

    int result = pmu_host_result(close(file->host));
    free(file->virtual_path);
    free(file);
    return result;
}

static int close_descriptor(struct pmu_os *os, int descriptor)
{
    struct pmu_os_file *file = pmu_os_file(os, descriptor);

    if (!file)
        return -EBADF;
    os->files.table[descriptor] = (struct pmu_os_descriptor){0};
    return pmu_os_file_release(file);
}

static int descriptor_limit(const struct pmu_os *os)
{
    return (int)pmu_min(os->limits[RLIMIT_NOFILE][0], PMU_OS_MAX_DESCRIPTORS);
}

int pmu_os_duplicate(struct pmu_os *os, struct pmu_os_file *file, int lowest, bool close_on_exec)
{
    for (int descriptor = lowest; descriptor < descriptor_limit(os); descriptor++)
        if (!os->files.table[descriptor].file) {
            os->files.table[descriptor] = (struct pmu_os_descriptor){file, close_on_exec};
            file->references++;
            return descriptor;
        }
    return -EMFILE;
}

struct pmu_os_file *pmu_os_file_new(struct pmu_os *os, int host, enum pmu_os_file_kind kind,
                                    int flags)
{
    struct pmu_os_file *file = host < 0 ? NULL : calloc(1, sizeof *file);
    struct stat status;

    if (!file) {
        if (host >= 0)
            close(host);
        return NULL;
    }
    *file = (struct pmu_os_file){.kind = kind,
                                 .host = host,
                                 .references = 1,
                                 .flags = flags & (flags & O_PATH ? PATH_FLAGS : STATUS_FLAGS)};
    if (!fstat(host, &status) && S_ISCHR(status.st_mode))
        file->terminal = isatty(host);
    if (file->terminal)
        file->kind = PMU_OS_FILE_STREAM;
    file->number = file->kind == PMU_OS_FILE_HOST || file->kind == PMU_OS_FILE_RANDOM
                       ? pmu_os_inode_number(os, status.st_dev, status.st_ino, flags & O_EXCL)
                       : ++os->files.last_inode;
    return file;
}

static int install_from(struct pmu_os *os, int host, enum pmu_os_file_kind kind, int flags,
                        int lowest)
{
    struct pmu_os_file *file = pmu_os_file_new(os, host, kind, flags);

    if (!file)
        return -errno;

    int descriptor = pmu_os_duplicate(os, file, lowest, flags & O_CLOEXEC);
    pmu_os_file_release(file);
    return descriptor;
}

int pmu_os_install(struct pmu_os *os, int host, enum pmu_os_file_kind kind, int flags)
{
    return install_from(os, host, kind, flags, 0);
}

/*
 * Programs do different work for a file, a pipe and a terminal. What is not a file looks like a
 * pipe. So does all output of a hermetic run, whose counts must not depend on where that goes.
 */
static int inherit(struct pmu_os *os, int host, int descriptor)
{
    int flags = fcntl(host, F_GETFL) & ~O_NONBLOCK;
    struct stat status;

    if (fstat(host, &status))
        return 0;

    bool output = descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO;
    bool stream =
        (output && os->files.view) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    if (stream && descriptor <= STDERR_FILENO && !(os->tty && isatty(host)))
        flags = output ? O_WRONLY : O_RDONLY;
    descriptor = install_from(os, fcntl(host, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                              stream ? PMU_OS_FILE_STREAM : PMU_OS_FILE_HOST, flags, descriptor);
    if (descriptor >= 0)
        pmu_os_file(os, descriptor)->inherited = true;
    return descriptor;
}

enum pmu_status pmu_os_open_files(struct pmu_os *os, const struct pmu_process_config *config,
                                  struct pmu_error *error)
{
    int result = 0;

    os->files.host_umask = umask(S_IRWXG | S_IRWXO);
    umask(os->files.host_umask);
    os->files.umask = os->files.view ? S_IWGRP | S_IWOTH : os->files.host_umask;
    os->files.directory = open(".", O_PATH | O_CLOEXEC);
    if (os->files.directory < 0)
        return pmu_fail(error, PMU_ERR_SYSTEM, "the working directory: %s", strerror(errno));
    for (int i = 0; result >= 0 && i <= STDERR_FILENO; i++)
        if (config->stdio[i] >= 0 && !(config->inherit && fcntl(config->stdio[i], F_GETFD)))
            result = inherit(os, config->stdio[i], i);
    for (int i = STDERR_FILENO + 1; config->inherit && i < PMU_OS_MAX_DESCRIPTORS; i++)
        if (result >= 0 && fcntl(i, F_GETFD) == 0)
            result = inherit(os, i, i);
    if (result < 0)
        return pmu_fail(error, PMU_ERR_SYSTEM, "cannot pass on descriptors: %s", strerror(-result));
    /* However many descriptors a shell left open, other files get the same numbers. */
    os->files.last_inode = PMU_OS_MAX_DESCRIPTORS;
    return PMU_OK;
}

void pmu_os_close_files(struct pmu_os *os, bool exec)
{
    for (int i = 0; i < PMU_OS_MAX_DESCRIPTORS; i++)
        if (!exec || os->files.table[i].close_on_exec)
            close_descriptor(os, i);
}

static int open_flags(const struct pmu_os *os, uint64_t guest)
{
    return (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, guest);
}

PMU_OS_DEFINE(close, close_descriptor(os, (int)arg[0]))

static int64_t sys_close_range(struct pmu_os *os, const uint64_t *arg)
{
    if ((uint32_t)arg[0] > (uint32_t)arg[1])
        return -EINVAL;
    for (uint32_t i = arg[0]; i <= (uint32_t)arg[1] && i < PMU_OS_MAX_DESCRIPTORS; i++) {
        if (arg[2] & CLOSE_RANGE_CLOEXEC)
            os->files.table[i].close_on_exec = true;
        else
            close_descriptor(os, (int)i);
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
    if (!file || target < 0 || target >= descriptor_limit(os))
        return -EBADF;
    close_descriptor(os, target);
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

static int64_t lock(struct pmu_os *os, int host, int command, bool narrow, uint64_t va)
{
    static const struct pmu_abi_layout wide = {32, {{0, 2}, {2, 2}, {8, 8}, {16, 8}, {24, 4}}};
    const struct pmu_abi_layout *layout = narrow ? &os->abi->narrow_flock : &wide;
    uint64_t field[PMU_ABI_MAX_FIELDS];

    if (pmu_os_get_struct(os, va, layout, field))
        return -EFAULT;

    unsigned bits = 8 * layout->fields[PMU_FLOCK_START].size;
    struct flock range = {
        .l_type = (short)pmu_abi_to_host(os->abi, PMU_ABI_LOCK_TYPE, field[PMU_FLOCK_TYPE]),
        .l_whence = (short)field[PMU_FLOCK_WHENCE],
        .l_start = (off_t)pmu_sign_extend(field[PMU_FLOCK_START], bits),
        .l_len = (off_t)pmu_sign_extend(field[PMU_FLOCK_LENGTH], bits),
        .l_pid = (pid_t)field[PMU_FLOCK_PID]};
    if (fcntl(host, command, &range))
        return -errno;
    if (command != F_GETLK && command != F_OFD_GETLK)
        return 0;
    field[PMU_FLOCK_TYPE] = pmu_abi_to_guest(os->abi, PMU_ABI_LOCK_TYPE, range.l_type);
    field[PMU_FLOCK_WHENCE] = range.l_whence;
    field[PMU_FLOCK_START] = range.l_start;
    field[PMU_FLOCK_LENGTH] = range.l_len;
    field[PMU_FLOCK_PID] = range.l_pid < 0 ? UINT32_MAX : 0;
    return pmu_os_put_struct(os, va, layout, field);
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
        if ((uint32_t)arg[2] >= (uint32_t)descriptor_limit(os))
            return -EINVAL;
        return pmu_os_duplicate(os, file, (int)arg[2], command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return os->files.table[(int)arg[0]].close_on_exec;
    case F_SETFD:
        os->files.table[(int)arg[0]].close_on_exec = arg[2] & FD_CLOEXEC;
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
        return lock(os, file->host, command, os->abi->narrow_flock.size && arg[1] <= F_SETLKW,
                    arg[2]);
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
    case F_ADD_SEALS:
    case F_GET_SEALS:
        if (file->kind == PMU_OS_FILE_STREAM)
            return command <= F_GETPIPE_SZ ? PIPE_CAPACITY : -EINVAL;
        return pmu_host_result(fcntl(file->host, command, (int)arg[2]));
    default:
        return pmu_os_unsupported(os, "command", arg[1], EINVAL);
    }
}

static int64_t sys_flock(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);

    return file ? pmu_host_result(flock(file->host, (int)arg[1])) : -EBADF;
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
        return pmu_os_put_int(os, va, PMU_PROCESS_PID);
    case TIOCSPGRP:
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
        os->files.table[(int)arg[0]].close_on_exec = request == FIOCLEX;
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

static int64_t install_pair(struct pmu_os *os, const int host[2], const int flags[2], uint64_t va)
{
    int first = pmu_os_install(os, host[0], PMU_OS_FILE_INTERNAL, flags[0]);
    int second = pmu_os_install(os, host[1], PMU_OS_FILE_INTERNAL, flags[1]);
    int result = second < 0
                     ? second
                     : pmu_os_put_numbers(os, va, sizeof(int), (uint64_t[]){first, second}, 2);

    if (result) {
        close_descriptor(os, first);
        close_descriptor(os, second);
    }
    return result;
}

/* Internal files never block on the host, where nothing could wake them. */
static int64_t sys_pipe2(struct pmu_os *os, const uint64_t *arg)
{
    int flags = open_flags(os, arg[1]), host[2];

    if (pipe2(host, O_CLOEXEC | O_NONBLOCK | (flags & O_DIRECT)))
        return -errno;
    return install_pair(os, host, (int[]){(flags & ~O_DIRECT) | O_RDONLY, flags | O_WRONLY},
                        arg[0]);
}

PMU_OS_OLDER_FORM(pipe, pipe2, arg[0])

static int64_t sys_socketpair(struct pmu_os *os, const uint64_t *arg)
{
    int flags = open_flags(os, arg[1] & ~(uint64_t)SOCKET_TYPE_MASK) | O_RDWR, host[2];

    if (arg[0] != AF_UNIX)
        return -EOPNOTSUPP;
    if (socketpair(AF_UNIX, (int)(arg[1] & SOCKET_TYPE_MASK) | SOCK_CLOEXEC | SOCK_NONBLOCK,
                   (int)arg[2], host))
        return -errno;
    return install_pair(os, host, (int[]){flags, flags}, arg[3]);
}

/* glibc asks for a local socket to look for its name cache, and does without in silence. */
static int64_t sys_socket(struct pmu_os *os, const uint64_t *arg)
{
    return arg[0] == AF_UNIX ? -EAFNOSUPPORT
                             : pmu_os_unsupported(os, "address family", arg[0], EAFNOSUPPORT);
}

static int64_t sys_eventfd2(struct pmu_os *os, const uint64_t *arg)
{
    int host = eventfd(arg[0], EFD_CLOEXEC | EFD_NONBLOCK | (int)(arg[1] & EFD_SEMAPHORE));
    int descriptor = pmu_os_install(os, host, PMU_OS_FILE_INTERNAL,
                                    (open_flags(os, arg[1]) & ~O_ACCMODE) | O_RDWR);

    if (descriptor >= 0)
        pmu_os_file(os, descriptor)->is_counter = true;
    return descriptor;
}

PMU_OS_OLDER_FORM(eventfd, eventfd2, arg[0])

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
    PMU_OS_CALL(close),   PMU_OS_CALL(close_range), PMU_OS_CALL(dup),          PMU_OS_CALL(dup2),
    PMU_OS_CALL(dup3),    PMU_OS_CALL(fcntl),       PMU_OS_CALL(flock),        PMU_OS_CALL(ioctl),
    PMU_OS_CALL(pipe),    PMU_OS_CALL(pipe2),       PMU_OS_CALL(socketpair),   PMU_OS_CALL(socket),
    PMU_OS_CALL(eventfd), PMU_OS_CALL(eventfd2),    PMU_OS_CALL(memfd_create), {0},
};
