/* The calls that copy, resize and flush files. None of them moves data through the program. */
#include <fcntl.h>
#include <unistd.h>

#include "user/os/os.h"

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

PMU_OS_DEFINE(copy_file_range, copy(os, arg, true))
PMU_OS_DEFINE(sendfile, copy(os, PMU_OS_ARGS(arg[1], arg[2], arg[0], 0, arg[3]), false))

/* The host's descriptor for a file that has a size, or else -`error`. */
static int sized_file(struct pmu_os *os, uint64_t descriptor, int error)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)descriptor);

    if (!file || file->flags & O_PATH)
        return -EBADF;
    if (pmu_os_is_pipe(file))
        return -error;
    return file->host;
}

static bool grows_past_limit(const struct pmu_os *os, int host, uint64_t size)
{
    struct stat status;

    return (int64_t)size > 0 && size > os->group->limits[RLIMIT_FSIZE][0] &&
           !fstat(host, &status) && size > (uint64_t)status.st_size;
}

static int64_t sys_ftruncate(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], EINVAL);

    if (host < 0 || pmu_os_file(os, (int)arg[0])->virtual_path)
        return host < 0 ? host : -EINVAL;
    return grows_past_limit(os, host, arg[1]) ? pmu_os_too_large(os)
                                              : pmu_host_result(ftruncate(host, (off_t)arg[1]));
}

static int64_t sys_fallocate(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], ESPIPE);

    if (host < 0 || pmu_os_file(os, (int)arg[0])->virtual_path)
        return host < 0 ? host : -EBADF;
    if (!(arg[1] & FALLOC_FL_KEEP_SIZE) && grows_past_limit(os, host, arg[2] + arg[3]))
        return pmu_os_too_large(os);
    return pmu_host_result(fallocate(host, (int)arg[1], (off_t)arg[2], (off_t)arg[3]));
}

static int64_t sys_fsync(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], EINVAL);

    return host < 0 ? host : pmu_host_result(fsync(host));
}

static int64_t sys_syncfs(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);

    if (!file)
        return -EBADF;
    return os->files.view ? 0 : pmu_host_result(syncfs(file->host));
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
                    : pmu_host_result(sync_file_range(host, (off_t)arg[1], (off_t)arg[2], arg[3]));
}

static int64_t sys_fadvise64(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], ESPIPE);

    return host < 0 ? host : -posix_fadvise(host, (off_t)arg[1], (off_t)arg[2], (int)arg[3]);
}

/* Only a hint, so all that matters is whether the file allows it. */
static int64_t sys_readahead(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0], EINVAL);

    return host < 0 ? host : pmu_host_result(readahead(host, 0, 1));
}

const struct pmu_os_call pmu_os_copy_calls[] = {
    PMU_OS_CALL(copy_file_range),
    PMU_OS_CALL(sendfile),
    PMU_OS_CALL(ftruncate),
    PMU_OS_CALL(fallocate),
    PMU_OS_CALL(fsync),
    {"fdatasync", sys_fsync, 0},
    PMU_OS_CALL(syncfs),
    PMU_OS_CALL(sync),
    PMU_OS_CALL(sync_file_range),
    PMU_OS_CALL(fadvise64),
    PMU_OS_CALL(readahead),
    /* Programs fall back on read() and write(). */
    {"splice", NULL, -EINVAL},
    {0},
};
