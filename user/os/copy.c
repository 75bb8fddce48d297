/* The calls that copy, resize and flush a file with no buffer of the program's. */
#include <fcntl.h>
#include <unistd.h>

#include "user/os/channel.h"

/* One end of a copy: a descriptor, and the address of an offset or else 0. */
static int open_end(struct pmu_os *os, const uint64_t end[2], bool writing,
                    struct pmu_os_channel *channel)
{
    uint64_t offset = PMU_OS_AT_POSITION;

    if (end[1] && pmu_os_get_numbers(os, end[1], sizeof offset, &offset, 1))
        return -EFAULT;
    if (end[1] && (int64_t)offset < 0)
        return -EINVAL;
    return pmu_os_open_channel(os, end[0], writing, (int64_t)offset, channel);
}

static uint64_t start_of(const struct pmu_os_channel *channel)
{
    return channel->offset == PMU_OS_AT_POSITION ? lseek(channel->file->host, 0, SEEK_CUR)
                                                 : channel->offset;
}

/* What copy_file_range() asks of its files. */
static int check_ranges(const struct pmu_os_channel *from, const struct pmu_os_channel *to,
                        uint64_t size)
{
    struct stat source, target;

    if (fstat(from->file->host, &source) || fstat(to->file->host, &target))
        return -errno;
    if (S_ISDIR(source.st_mode))
        return -EISDIR;
    if (to->file->kind != PMU_OS_FILE_HOST || !S_ISREG(source.st_mode) || !S_ISREG(target.st_mode))
        return -EINVAL;
    if (to->file->flags & O_APPEND)
        return -EBADF;

    uint64_t in = start_of(from), out = start_of(to);
    size = pmu_min(size, source.st_size - pmu_min(in, source.st_size));
    return from->file->number == to->file->number && in < out + size && out < in + size ? -EINVAL
                                                                                        : 0;
}

/* With the arguments of copy_file_range(). */
static int64_t copy(struct pmu_os *os, const uint64_t *arg, bool between_files)
{
    struct pmu_os_channel from, to;
    int64_t result = open_end(os, arg, false, &from);

    if (!result)
        result = open_end(os, arg + 2, true, &to);
    if (!result && between_files)
        result = check_ranges(&from, &to, arg[4]);
    if (result)
        return result;
    if (from.file->kind != PMU_OS_FILE_HOST || to.file->flags & O_APPEND)
        return -EINVAL;

    int64_t size = pmu_os_transfer(os, &from, pmu_min(arg[4], PMU_JOURNAL_MAX_BYTES));
    if (size <= 0)
        return size;
    result = pmu_os_transfer(os, &to, size);

    int64_t unwritten = result < 0 ? size : size - result;
    if (arg[1])
        pmu_os_put_numbers(os, arg[1], sizeof(off_t), &(uint64_t){from.offset - unwritten}, 1);
    else if (unwritten)
        lseek(from.file->host, -unwritten, SEEK_CUR);
    if (arg[3])
        pmu_os_put_numbers(os, arg[3], sizeof(off_t), &(uint64_t){to.offset}, 1);
    return result;
}

static int64_t sys_copy_file_range(struct pmu_os *os, const uint64_t *arg)
{
    return copy(os, arg, true);
}

static int64_t sys_sendfile(struct pmu_os *os, const uint64_t *arg)
{
    return copy(os, PMU_OS_ARGS(arg[1], arg[2], arg[0], 0, arg[3]), false);
}

/* The host's descriptor for a file that has a size, or else -`error`. */
static int sized_file(struct pmu_os *os, uint64_t descriptor, int error)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)descriptor);

    if (!file || file->flags & O_PATH)
        return -EBADF;
    if (file->kind == PMU_OS_FILE_STREAM || file->kind == PMU_OS_FILE_PRIVATE)
        return -error;
    return file->host;
}

static bool grows_past_limit(const struct pmu_os *os, int host, uint64_t size)
{
    struct stat status;

    return (int64_t)size > 0 && size > os->limits[RLIMIT_FSIZE][0] && !fstat(host, &status) &&
           size > (uint64_t)status.st_size;
}

static int64_t sys_ftruncate(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], EINVAL);

    if (host < 0 || pmu_os_file(os, (int)arg[0])->virtual_path)
        return host < 0 ? host : -EINVAL;
    return grows_past_limit(os, host, arg[1]) ? pmu_os_too_large(os)
                                              : pmu_os_result(ftruncate(host, (off_t)arg[1]));
}

static int64_t sys_fallocate(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], ESPIPE);

    if (host < 0 || pmu_os_file(os, (int)arg[0])->virtual_path)
        return host < 0 ? host : -EBADF;
    if (!(arg[1] & FALLOC_FL_KEEP_SIZE) && grows_past_limit(os, host, arg[2] + arg[3]))
        return pmu_os_too_large(os);
    return pmu_os_result(fallocate(host, (int)arg[1], (off_t)arg[2], (off_t)arg[3]));
}

static int64_t sys_fsync(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], EINVAL);

    return host < 0 ? host : pmu_os_result(fsync(host));
}

static int64_t sys_syncfs(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);

    if (!file)
        return -EBADF;
    return os->files.view ? 0 : pmu_os_result(syncfs(file->host));
}

static int64_t sys_sync(struct pmu_os *os, const uint64_t *arg)
{
    (void)arg;
    if (!os->files.view)
        sync();
    return 0;
}

static int64_t sys_sync_file_range(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], ESPIPE);

    return host < 0 ? host
                    : pmu_os_result(sync_file_range(host, (off_t)arg[1], (off_t)arg[2], arg[3]));
}

static int64_t sys_fadvise64(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], ESPIPE);

    return host < 0 ? host : -posix_fadvise(host, (off_t)arg[1], (off_t)arg[2], (int)arg[3]);
}

/* A hint, which only the file can make wrong. */
static int64_t sys_readahead(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], EINVAL);

    return host < 0 ? host : pmu_os_result(readahead(host, 0, 1));
}

const struct pmu_os_call pmu_os_copy_calls[] = {
    {"copy_file_range", sys_copy_file_range, 0},
    {"sendfile", sys_sendfile, 0},
    {"ftruncate", sys_ftruncate, 0},
    {"fallocate", sys_fallocate, 0},
    {"fsync", sys_fsync, 0},
    {"fdatasync", sys_fsync, 0},
    {"syncfs", sys_syncfs, 0},
    {"sync", sys_sync, 0},
    {"sync_file_range", sys_sync_file_range, 0},
    {"fadvise64", sys_fadvise64, 0},
    {"readahead", sys_readahead, 0},
    /* A shortcut whose callers all know another way. */
    {"splice", NULL, -EINVAL},
    {0},
};
