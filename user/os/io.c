/* The calls that read and write files and pipes. */
#include <fcntl.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "user/os/socket.h"

enum { MAX_TRANSFER = 0x7ffff000, PIPE_PIECE = 128 << 10, INPUT_PATIENCE_MS = 100 };

/* RWF_NOAPPEND is the last. */
enum { VECTOR_FLAGS = RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | 0x20 };

int pmu_os_open_channel(struct pmu_os *os, uint64_t descriptor, bool writing, int64_t offset,
                        struct pmu_os_channel *channel)
{
    struct pmu_os_file *file = pmu_os_file_of_call(os, (int)descriptor);

    if (offset < PMU_OS_AT_POSITION)
        return -EINVAL;
    if (!file || file->flags & O_PATH)
        return -EBADF;
    if (offset != PMU_OS_AT_POSITION && pmu_os_is_pipe(file))
        return -ESPIPE;
    if ((file->flags & O_ACCMODE) == (writing ? O_RDONLY : O_WRONLY))
        return -EBADF;
    *channel = (struct pmu_os_channel){.file = file,
                                       .descriptor = (int)descriptor,
                                       .writing = writing,
                                       .nonblocking = file->flags & O_NONBLOCK,
                                       .offset = offset};
    return file->type == PMU_OS_EPOLL || file->type == PMU_OS_PIDFD ||
                   (writing && file->type > PMU_OS_EPOLL)
               ? -EINVAL
               : 0;
}

int pmu_os_wait_for_file(struct pmu_os *os, const struct pmu_os_channel *channel)
{
    struct pmu_os_file *file = channel->file;

    pmu_os_hold_file(os, file, channel->descriptor);
    /* What a signalfd has to read depends on who asks. */
    if (channel->writing || file->is_open_to_host || file->type == PMU_OS_SIGNALFD)
        pmu_os_join_file(os, file);
    else
        pmu_os_join(os, &file->readers);
    if (!file->socket || !file->socket->timeout_ns[channel->writing])
        return pmu_os_wait_restartably(os);

    int result = pmu_os_wait(os, file->socket->timeout_ns[channel->writing]);
    return result ? result : -EAGAIN;
}

static ssize_t host_transfer(const struct pmu_os_channel *channel, uint8_t *bytes, size_t size)
{
    int host = channel->file->host;

    if (channel->flags)
        return (channel->writing ? pwritev2 : preadv2)(host, &(struct iovec){bytes, size}, 1,
                                                       channel->offset, channel->flags);
    if (channel->offset == PMU_OS_AT_POSITION)
        return channel->writing ? write(host, bytes, size) : read(host, bytes, size);
    return channel->writing ? pwrite(host, bytes, size, channel->offset)
                            : pread(host, bytes, size, channel->offset);
}

/* While other tasks could run, input is waited for only so long, unless the run has to repeat. */
static bool is_late(struct pmu_os *os, const struct pmu_os_channel *channel)
{
    struct pollfd input = {channel->file->host, POLLIN, 0};

    return !channel->writing && os->live_tasks > 1 && !os->files.view &&
           poll(&input, 1, os->task->call.has_blocked ? 0 : INPUT_PATIENCE_MS) <= 0;
}

/* Waits for all the bytes or the stream's end, so that the other end's timing does not show. */
static int64_t transfer_stream(struct pmu_os *os, const struct pmu_os_channel *channel, size_t size)
{
    struct pollfd ready = {channel->file->host, channel->writing ? POLLOUT : POLLIN, 0};
    size_t done = 0;

    while (done < size) {
        /* A signal from outside may be for another task, which must get to run. */
        bool is_signalled = os->process->sent_signals;

        pmu_os_take_sent_signals(os);
        if (pmu_os_is_interrupted(os))
            return done ? (int64_t)done : PMU_OS_RESTART;
        if (is_signalled ? os->live_tasks > 1 : is_late(os, channel)) {
            if (done)
                pmu_os_record_varying(os, PMU_VARYING_INPUT_TIMING);
            pmu_os_join_outside(os);
            return done ? (int64_t)done : pmu_os_wait_restartably(os);
        }

        ssize_t moved = host_transfer(channel, os->buffer + done, size - done);
        if (moved < 0 && errno == EAGAIN)
            poll(&ready, 1, -1);
        else if (moved < 0 && errno != EINTR)
            return done ? (int64_t)done : -errno;
        done += moved > 0 ? moved : 0;
        if (!moved || (done && channel->file->terminal && !channel->writing))
            break;
    }
    if (os->task->call.has_blocked)
        pmu_os_record_varying(os, PMU_VARYING_INPUT_TIMING);
    return (int64_t)done;
}

static int64_t read_timer(struct pmu_os *os, struct pmu_os_timer *timer, size_t size)
{
    if (size < sizeof timer->overruns)
        return -EINVAL;
    pmu_os_fire_timers(os);
    if (!timer->overruns)
        return -EAGAIN;
    pmu_abi_store(os->abi, os->buffer, sizeof timer->overruns, timer->overruns);
    timer->overruns = 0;
    return sizeof timer->overruns;
}

static int64_t try_internal(struct pmu_os *os, struct pmu_os_channel *channel, size_t size)
{
    struct pmu_os_file *file = channel->file;
    bool swaps = file->type == PMU_OS_EVENTFD && os->abi->big_endian;

    if (file->type == PMU_OS_SOCKET)
        return pmu_os_transfer_message(os, channel, size);
    if (file->type == PMU_OS_TIMERFD)
        return read_timer(os, &file->timer, size);
    if (file->type == PMU_OS_SIGNALFD)
        return pmu_os_read_signals(os, file->signals, size);
    if (swaps && channel->writing)
        pmu_abi_swap_words(os->buffer, os->buffer, sizeof(uint64_t));

    int64_t result = pmu_host_result(host_transfer(channel, os->buffer, size));
    if (swaps && !channel->writing)
        pmu_abi_swap_words(os->buffer, os->buffer, sizeof(uint64_t));
    return result;
}

static int64_t transfer_internal(struct pmu_os *os, struct pmu_os_channel *channel, size_t size)
{
    int64_t result = try_internal(os, channel, size);

    if (result >= 0 && channel->file->type < PMU_OS_EPOLL)
        pmu_os_file_changed(channel->file);
    return result != -EAGAIN || channel->nonblocking ? result : pmu_os_wait_for_file(os, channel);
}

int pmu_os_too_large(struct pmu_os *os)
{
    pmu_os_raise(os, SIGXFSZ);
    return -EFBIG;
}

/* How much of a write RLIMIT_FSIZE leaves room for. */
static size_t within_limit(const struct pmu_os *os, const struct pmu_os_channel *channel,
                           size_t size)
{
    const struct pmu_os_file *file = channel->file;
    uint64_t limit = os->group->limits[RLIMIT_FSIZE][0];
    struct stat status;

    if (limit == RLIM_INFINITY || !channel->writing || file->kind != PMU_OS_FILE_HOST ||
        fstat(file->host, &status) || !S_ISREG(status.st_mode))
        return size;

    uint64_t start = file->flags & O_APPEND || channel->flags & RWF_APPEND ? status.st_size
                     : channel->offset == PMU_OS_AT_POSITION ? lseek(file->host, 0, SEEK_CUR)
                                                             : channel->offset;
    return pmu_min(size, limit - pmu_min(start, limit));
}

int64_t pmu_os_transfer(struct pmu_os *os, struct pmu_os_channel *channel, size_t size)
{
    struct pmu_os_file *file = channel->file;
    size_t allowed = within_limit(os, channel, size);
    int64_t result = (int64_t)size;

    if (file->kind == PMU_OS_FILE_STREAM) {
        file->transfers++;
        pmu_os_tell_watchers(file);
    }
    if (file->kind == PMU_OS_FILE_RANDOM)
        pmu_os_random(os, os->buffer, size);
    else if (file->kind == PMU_OS_FILE_STREAM)
        result = transfer_stream(os, channel, size);
    else if (file->kind == PMU_OS_FILE_INTERNAL)
        result = transfer_internal(os, channel, size);
    else if (file->virtual_path && channel->writing)
        result = pmu_os_write_virtual(os, file, size);
    else
        result = size && !allowed ? -EFBIG
                                  : pmu_host_result(host_transfer(channel, os->buffer, allowed));
    if (result == -EPIPE && !(channel->message_flags & MSG_NOSIGNAL))
        pmu_os_raise(os, SIGPIPE);
    if (result > 0 && channel->offset != PMU_OS_AT_POSITION)
        channel->offset += result;
    return result == -EFBIG ? pmu_os_too_large(os) : result;
}

/* Copies between os->buffer and the vectors, from `skipped` bytes into them. */
static int copy_vectors(struct pmu_os *os, const struct pmu_os_vector *vectors, size_t count,
                        uint64_t skipped, size_t size, bool to_buffer)
{
    size_t done = 0;

    for (const struct pmu_os_vector *vector = vectors; vector < vectors + count && done < size;
         vector++) {
        uint64_t within = pmu_min(skipped, vector->size), va = vector->va + within;
        size_t part = pmu_min(size - done, vector->size - within);

        if (to_buffer ? pmu_os_get(os, va, os->buffer + done, part)
                      : pmu_os_put(os, va, os->buffer + done, part))
            return -EFAULT;
        skipped -= within;
        done += part;
    }
    return 0;
}

/* As much as fits os->buffer goes in one call to the host, so that the transfer stays atomic. */
int64_t pmu_os_transfer_vectors(struct pmu_os *os, struct pmu_os_channel *channel,
                                const struct pmu_os_vector *vectors, size_t count)
{
    unsigned rights = channel->writing ? PMU_PAGE_READ : PMU_PAGE_WRITE;
    bool wants_all = channel->file->kind == PMU_OS_FILE_INTERNAL && !channel->nonblocking &&
                     channel->file->type != PMU_OS_EVENTFD &&
                     (channel->writing || channel->message_flags & MSG_WAITALL);
    uint64_t size = 0, done = os->task->call.done;
    bool usable = true;

    for (size_t i = 0; usable && i < count; i++) {
        uint64_t wanted = pmu_min(vectors[i].size, MAX_TRANSFER - size);
        uint64_t span = pmu_space_span(os->space, vectors[i].va, wanted, rights);

        usable = span == wanted;
        size += span;
    }
    if (done ? size <= done : !usable && !size)
        return done ? (int64_t)done : -EFAULT;
    do {
        size_t piece = pmu_min(size - done, done && wants_all ? PIPE_PIECE : PMU_JOURNAL_MAX_BYTES);
        int64_t moved = channel->writing ? copy_vectors(os, vectors, count, done, piece, true) : 0;

        if (!moved)
            moved = pmu_os_transfer(os, channel, piece);
        /* With MSG_TRUNC, the length is that of the whole message. */
        if (moved > 0 && !channel->writing &&
            copy_vectors(os, vectors, count, done, pmu_min(moved, piece), false))
            moved = -EFAULT;
        os->task->call.done = done;
        if (moved < 0)
            return done && moved != PMU_OS_BLOCKED ? (int64_t)done : moved;
        done += moved;
        channel->nonblocking |= !wants_all;
        if (wants_all ? !moved : (size_t)moved < piece)
            break;
    } while (done < size);
    return (int64_t)done;
}

static int64_t transfer_plain(struct pmu_os *os, const uint64_t *arg, bool writing, int64_t offset)
{
    struct pmu_os_channel channel;
    int result = pmu_os_open_channel(os, arg[0], writing, offset, &channel);

    return result
               ? result
               : pmu_os_transfer_vectors(os, &channel, &(struct pmu_os_vector){arg[1], arg[2]}, 1);
}

int pmu_os_get_vectors(struct pmu_os *os, uint64_t va, uint64_t count,
                       struct pmu_os_vector vectors[PMU_OS_MAX_VECTORS])
{
    unsigned word = os->abi->word;
    bool any = false;

    if (count > PMU_OS_MAX_VECTORS)
        return -EINVAL;
    for (uint64_t i = 0, fields[2]; i < count; i++) {
        if (pmu_os_get_numbers(os, va + i * 2 * word, word, fields, 2))
            return -EFAULT;
        if (pmu_os_signed(os, fields[1]) < 0)
            return -EINVAL;
        vectors[i] = (struct pmu_os_vector){fields[0], fields[1]};
        any |= fields[1] != 0;
    }
    return any;
}

static int64_t transfer_vectors(struct pmu_os *os, const uint64_t *arg, bool writing,
                                int64_t offset, int flags)
{
    struct pmu_os_vector vectors[PMU_OS_MAX_VECTORS];
    struct pmu_os_channel channel;
    int result = pmu_os_open_channel(os, arg[0], writing, offset, &channel);

    if (result || (result = pmu_os_get_vectors(os, arg[1], arg[2], vectors)) <= 0)
        return result;
    if (flags & ~VECTOR_FLAGS)
        return -EOPNOTSUPP;
    channel.nonblocking |= (flags & RWF_NOWAIT) != 0;
    /* A read drops the flags, as if every file were in the page cache. */
    if (channel.file->kind == PMU_OS_FILE_HOST && writing)
        channel.flags = flags;
    return pmu_os_transfer_vectors(os, &channel, vectors, arg[2]);
}

/* For the calls to which -1 does not mean the file's position, but is as wrong as -2. */
static int64_t at(uint64_t offset)
{
    return (int64_t)offset < 0 ? INT64_MIN : (int64_t)offset;
}

/* The offset comes as a low and a high word on every architecture. */
static int64_t vector_offset(const struct pmu_os *os, const uint64_t *arg)
{
    return (int64_t)(os->abi->word == sizeof(uint64_t) ? arg[3] : arg[4] << 32 | arg[3]);
}

PMU_OS_DEFINE(read, transfer_plain(os, arg, false, PMU_OS_AT_POSITION))
PMU_OS_DEFINE(write, transfer_plain(os, arg, true, PMU_OS_AT_POSITION))
PMU_OS_DEFINE(pread64, transfer_plain(os, arg, false, at(arg[3])))
PMU_OS_DEFINE(pwrite64, transfer_plain(os, arg, true, at(arg[3])))
PMU_OS_DEFINE(readv, transfer_vectors(os, arg, false, PMU_OS_AT_POSITION, 0))
PMU_OS_DEFINE(writev, transfer_vectors(os, arg, true, PMU_OS_AT_POSITION, 0))
PMU_OS_DEFINE(preadv, transfer_vectors(os, arg, false, at(vector_offset(os, arg)), 0))
PMU_OS_DEFINE(pwritev, transfer_vectors(os, arg, true, at(vector_offset(os, arg)), 0))
PMU_OS_DEFINE(preadv2, transfer_vectors(os, arg, false, vector_offset(os, arg), (int)arg[5]))
PMU_OS_DEFINE(pwritev2, transfer_vectors(os, arg, true, vector_offset(os, arg), (int)arg[5]))

static int64_t sys_lseek(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);

    if (!file)
        return -EBADF;
    if (file->kind == PMU_OS_FILE_STREAM)
        return -ESPIPE;
    return pmu_host_result(lseek(file->host, (off_t)arg[1], (int)arg[2]));
}

static int64_t sys_getrandom(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file source = {.kind = PMU_OS_FILE_RANDOM};

    if (arg[2] & GRND_INSECURE && arg[2] & GRND_RANDOM)
        return -EINVAL;
    return pmu_os_transfer_vectors(
        os, &(struct pmu_os_channel){.file = &source, .offset = PMU_OS_AT_POSITION},
        &(struct pmu_os_vector){arg[0], arg[1]}, 1);
}

const struct pmu_os_call pmu_os_io_calls[] = {
    PMU_OS_CALL(read),
    PMU_OS_CALL(write),
    PMU_OS_CALL(pread64),
    PMU_OS_CALL(pwrite64),
    PMU_OS_CALL(readv),
    PMU_OS_CALL(writev),
    PMU_OS_CALL(preadv),
    PMU_OS_CALL(pwritev),
    PMU_OS_CALL(preadv2),
    PMU_OS_CALL(pwritev2),
    PMU_OS_CALL(lseek),
    PMU_OS_CALL(getrandom),
    {0},
};
