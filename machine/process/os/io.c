/* Reading and writing. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "machine/process/os/os.h"

enum { MAX_TRANSFER = 0x7ffff000, MAX_VECTORS = 1024 };

#define AT_POSITION (-1)

/* One direction of traffic with an open file. */
struct channel {
    struct pmu_os_file *file;
    bool writing;
    bool nonblocking;
    int64_t offset; /* or AT_POSITION */
};

static int open_channel(struct pmu_os *os, uint64_t descriptor, bool writing, int64_t offset,
                        struct channel *channel)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)descriptor);

    if (!file || (file->flags & O_ACCMODE) == (writing ? O_RDONLY : O_WRONLY))
        return -EBADF;
    if (offset != AT_POSITION && file->kind == PMU_OS_FILE_STREAM)
        return -ESPIPE;
    *channel = (struct channel){file, writing, file->flags & O_NONBLOCK, offset};
    return 0;
}

static ssize_t host_transfer(const struct channel *channel, uint8_t *bytes, size_t size)
{
    int host = channel->file->host;

    if (channel->offset == AT_POSITION)
        return channel->writing ? write(host, bytes, size) : read(host, bytes, size);
    return channel->writing ? pwrite(host, bytes, size, channel->offset)
                            : pread(host, bytes, size, channel->offset);
}

/* Takes all the bytes, or all that there will be, so the other end's timing does not show. */
static int64_t transfer_stream(struct pmu_os *os, const struct channel *channel, size_t size)
{
    struct pollfd ready = {channel->file->host, channel->writing ? POLLOUT : POLLIN, 0};
    size_t done = 0;

    while (done < size) {
        if (pmu_os_pending(os) & pmu_os_heeded(os))
            return done ? (int64_t)done : PMU_OS_RESTART;

        ssize_t moved = host_transfer(channel, os->buffer + done, size - done);
        if (moved < 0 && errno == EAGAIN)
            poll(&ready, 1, -1);
        else if (moved < 0 && errno != EINTR)
            return done ? (int64_t)done : -errno;
        done += moved > 0 ? moved : 0;
        if (!moved || (done && channel->file->terminal && !channel->writing))
            break;
    }
    return (int64_t)done;
}

static int64_t transfer_private(struct pmu_os *os, const struct channel *channel, size_t size)
{
    int64_t result = pmu_os_result(host_transfer(channel, os->buffer, size));

    if (result != -EAGAIN || channel->nonblocking)
        return result;
    pmu_os_wait(os, PMU_OS_FOREVER, pmu_os_heeded(os));
    return PMU_OS_RESTART;
}

/* Between the file and os->buffer. */
static int64_t transfer_buffer(struct pmu_os *os, struct channel *channel, size_t size)
{
    const struct pmu_os_file *file = channel->file;
    int64_t result = (int64_t)size;

    if (file->kind == PMU_OS_FILE_RANDOM)
        pmu_os_random(os, os->buffer, size);
    else if (file->kind == PMU_OS_FILE_STREAM)
        result = transfer_stream(os, channel, size);
    else if (file->kind == PMU_OS_FILE_PRIVATE)
        result = transfer_private(os, channel, size);
    else
        result = pmu_os_result(host_transfer(channel, os->buffer, size));
    if (result == -EPIPE || result == -EFBIG)
        pmu_os_raise(os, (struct pmu_os_pending){result == -EPIPE ? SIGPIPE : SIGXFSZ, SI_USER, 0});
    if (result > 0 && channel->offset != AT_POSITION)
        channel->offset += result;
    return result;
}

static int64_t transfer(struct pmu_os *os, struct channel *channel, uint64_t va, uint64_t wanted)
{
    unsigned rights = channel->writing ? PMU_PAGE_READ : PMU_PAGE_WRITE;
    uint64_t size = pmu_space_span(os->space, va, pmu_min(wanted, MAX_TRANSFER), rights), done = 0;

    if (wanted && !size)
        return -EFAULT;
    do {
        size_t piece = pmu_min(size - done, PMU_FACT_MAX_BYTES);
        int64_t moved = channel->writing ? pmu_os_get(os, va + done, os->buffer, piece) : 0;

        if (!moved)
            moved = transfer_buffer(os, channel, piece);
        if (moved > 0 && !channel->writing && pmu_os_put(os, va + done, os->buffer, moved))
            moved = -EFAULT;
        if (moved < 0)
            return done ? (int64_t)done : moved;
        done += moved;
        channel->nonblocking = true;
        if ((size_t)moved < piece)
            break;
    } while (done < size);
    return (int64_t)done;
}

static int64_t transfer_plain(struct pmu_os *os, const uint64_t *arg, bool writing, int64_t offset)
{
    struct channel channel;
    int result = open_channel(os, arg[0], writing, offset, &channel);

    return result ? result : transfer(os, &channel, arg[1], arg[2]);
}

static int64_t transfer_vectors(struct pmu_os *os, const uint64_t *arg, bool writing,
                                int64_t offset)
{
    unsigned word = os->abi->word;
    struct channel channel;
    int64_t done = 0, result = open_channel(os, arg[0], writing, offset, &channel);

    if (!result && arg[2] > MAX_VECTORS)
        return -EINVAL;
    for (uint64_t i = 0, vector[2]; result >= 0 && i < arg[2]; i++) {
        result = pmu_os_get_numbers(os, arg[1] + i * 2 * word, word, vector, 2);
        if (!result && vector[1])
            result = transfer(os, &channel, vector[0], vector[1]);
        done += result > 0 ? result : 0;
        if ((uint64_t)result != vector[1])
            break;
    }
    return done || result >= 0 ? done : result;
}

static int64_t sys_read(struct pmu_os *os, const uint64_t *arg)
{
    return transfer_plain(os, arg, false, AT_POSITION);
}

static int64_t sys_write(struct pmu_os *os, const uint64_t *arg)
{
    return transfer_plain(os, arg, true, AT_POSITION);
}

static int64_t sys_pread(struct pmu_os *os, const uint64_t *arg)
{
    return (int64_t)arg[3] < 0 ? -EINVAL : transfer_plain(os, arg, false, (int64_t)arg[3]);
}

static int64_t sys_pwrite(struct pmu_os *os, const uint64_t *arg)
{
    return (int64_t)arg[3] < 0 ? -EINVAL : transfer_plain(os, arg, true, (int64_t)arg[3]);
}

static int64_t sys_readv(struct pmu_os *os, const uint64_t *arg)
{
    return transfer_vectors(os, arg, false, AT_POSITION);
}

static int64_t sys_writev(struct pmu_os *os, const uint64_t *arg)
{
    return transfer_vectors(os, arg, true, AT_POSITION);
}

/* The offset comes as a low and a high word on every architecture. */
static int64_t vector_offset(const struct pmu_os *os, const uint64_t *arg)
{
    return (int64_t)(os->abi->word == sizeof(uint64_t) ? arg[3] : arg[4] << 32 | arg[3]);
}

static int64_t sys_preadv(struct pmu_os *os, const uint64_t *arg)
{
    return transfer_vectors(os, arg, false, vector_offset(os, arg));
}

static int64_t sys_pwritev(struct pmu_os *os, const uint64_t *arg)
{
    return transfer_vectors(os, arg, true, vector_offset(os, arg));
}

/* The only sockets are the guest's own pairs. */
static int64_t socket_refusal(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);
    struct stat status;

    if (!file || fstat(file->host, &status))
        return -EBADF;
    return file->kind == PMU_OS_FILE_PRIVATE && S_ISSOCK(status.st_mode) ? -EOPNOTSUPP : -ENOTSOCK;
}

static int64_t transfer_message(struct pmu_os *os, const uint64_t *arg, bool writing)
{
    struct channel channel;
    int64_t refusal = socket_refusal(os, arg);

    if (refusal != -EOPNOTSUPP || open_channel(os, arg[0], writing, AT_POSITION, &channel))
        return refusal;
    if (arg[3] & ~(uint64_t)(MSG_DONTWAIT | MSG_NOSIGNAL))
        return pmu_os_unsupported(os, "flags", arg[3], EOPNOTSUPP);
    channel.nonblocking |= (arg[3] & MSG_DONTWAIT) != 0;

    int64_t result = transfer(os, &channel, arg[1], arg[2]);
    if (result == -EPIPE && arg[3] & MSG_NOSIGNAL)
        pmu_os_take(os, PMU_OS_SIGNAL_BIT(SIGPIPE));
    return result;
}

static int64_t sys_sendto(struct pmu_os *os, const uint64_t *arg)
{
    return transfer_message(os, arg, true);
}

static int64_t sys_recvfrom(struct pmu_os *os, const uint64_t *arg)
{
    return transfer_message(os, arg, false);
}

static int64_t sys_lseek(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);

    if (!file)
        return -EBADF;
    if (file->kind == PMU_OS_FILE_STREAM)
        return -ESPIPE;
    return pmu_os_result(lseek(file->host, (off_t)arg[1], (int)arg[2]));
}

/* One end of a copy: a descriptor, and the address of an offset or else 0. */
static int open_end(struct pmu_os *os, const uint64_t end[2], bool writing, struct channel *channel)
{
    uint64_t offset = AT_POSITION;

    if (end[1] && pmu_os_get_numbers(os, end[1], sizeof offset, &offset, 1))
        return -EFAULT;
    return open_channel(os, end[0], writing, (int64_t)offset, channel);
}

static int64_t sys_copy_file_range(struct pmu_os *os, const uint64_t *arg)
{
    struct channel from, to;
    int64_t result = open_end(os, arg, false, &from);

    if (!result)
        result = open_end(os, arg + 2, true, &to);
    if (result)
        return result;
    if (from.file->kind != PMU_OS_FILE_HOST)
        return -EINVAL;

    int64_t size = transfer_buffer(os, &from, pmu_min(arg[4], PMU_FACT_MAX_BYTES));
    if (size <= 0)
        return size;
    result = transfer_buffer(os, &to, size);

    int64_t unwritten = result < 0 ? size : size - result;
    if (arg[1])
        pmu_os_put_numbers(os, arg[1], sizeof(off_t), &(uint64_t){from.offset - unwritten}, 1);
    else if (unwritten)
        lseek(from.file->host, -unwritten, SEEK_CUR);
    if (arg[3])
        pmu_os_put_numbers(os, arg[3], sizeof(off_t), &(uint64_t){to.offset}, 1);
    return result;
}

static int64_t sys_sendfile(struct pmu_os *os, const uint64_t *arg)
{
    return sys_copy_file_range(os, PMU_OS_ARGS(arg[1], arg[2], arg[0], 0, arg[3]));
}

/* The host's descriptor for a file that has a size. */
static int sized_file(struct pmu_os *os, uint64_t descriptor)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)descriptor);

    if (!file)
        return -EBADF;
    return file->kind == PMU_OS_FILE_HOST ? file->host : -EINVAL;
}

static int64_t sys_ftruncate(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0]);

    return host < 0 ? host : pmu_os_result(ftruncate(host, (off_t)arg[1]));
}

static int64_t sys_fallocate(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0]);

    return host < 0 ? host
                    : pmu_os_result(fallocate(host, (int)arg[1], (off_t)arg[2], (off_t)arg[3]));
}

static int64_t sys_fsync(struct pmu_os *os, const uint64_t *arg)
{
    int host = sized_file(os, arg[0]);

    return host < 0 ? host : pmu_os_result(fsync(host));
}

static int64_t sys_getrandom(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file source = {.kind = PMU_OS_FILE_RANDOM};

    return transfer(os, &(struct channel){.file = &source, .offset = AT_POSITION}, arg[0], arg[1]);
}

const struct pmu_os_call pmu_os_io_calls[] = {
    {"read", sys_read, 0},
    {"write", sys_write, 0},
    {"pread64", sys_pread, 0},
    {"pwrite64", sys_pwrite, 0},
    {"readv", sys_readv, 0},
    {"writev", sys_writev, 0},
    {"preadv", sys_preadv, 0},
    {"pwritev", sys_pwritev, 0},
    {"preadv2", sys_preadv, 0},
    {"pwritev2", sys_pwritev, 0},
    {"send", sys_sendto, 0},
    {"recv", sys_recvfrom, 0},
    {"sendto", sys_sendto, 0},
    {"recvfrom", sys_recvfrom, 0},
    {"getsockname", socket_refusal, 0},
    {"getpeername", socket_refusal, 0},
    {"getsockopt", socket_refusal, 0},
    {"setsockopt", socket_refusal, 0},
    {"lseek", sys_lseek, 0},
    {"copy_file_range", sys_copy_file_range, 0},
    {"sendfile", sys_sendfile, 0},
    {"ftruncate", sys_ftruncate, 0},
    {"fallocate", sys_fallocate, 0},
    {"fsync", sys_fsync, 0},
    {"fdatasync", sys_fsync, 0},
    {"syncfs", sys_fsync, 0},
    {"getrandom", sys_getrandom, 0},
    /* Hints, and a shortcut whose callers all know another way. */
    {"sync", NULL, 0},
    {"sync_file_range", NULL, 0},
    {"fadvise64", NULL, 0},
    {"readahead", NULL, 0},
    {"splice", NULL, -EINVAL},
    {0},
};
