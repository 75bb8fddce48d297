#include "linux/streams.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <paths.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <pmuemu/clock.h>

#include "base/bits.h"
#include "linux/agent/protocol.h"

/* In guest time. The idle time before a probe doubles from the first to the longest. */
enum { FIRST_PROBE_NS = 5000000, LONGEST_PROBE_NS = 500000000, BUSY_PROBE_NS = 2000000000 };

/* In host seconds. A reader that has stalled holds up a signal only so long. */
static const double longest_wait = 3600, reader_grace = 1;

static bool has_no_input(int fd)
{
    struct stat input, null;

    return fstat(fd, &input) ||
           (S_ISCHR(input.st_mode) && !stat(_PATH_DEVNULL, &null) && input.st_rdev == null.st_rdev);
}

static bool names_stdout(const char *const *arguments)
{
    for (; *arguments; arguments++) {
        if (strstr(*arguments, "/dev/stdout") || strstr(*arguments, "/fd/1"))
            return true;
    }
    return false;
}

void pmu_streams_init(struct pmu_streams *streams, const struct pmu_linux_config *config,
                      const double *deadline, const atomic_int *signal)
{
    const int *stdio = config->stdio;

    *streams = (struct pmu_streams){.config = config,
                                    .deadline = deadline,
                                    .signal = signal,
                                    .live = isatty(stdio[0]),
                                    .probe_after_ns = FIRST_PROBE_NS};
    if (streams->live && isatty(stdio[1])) {
        streams->flags = PMU_RUN_TERMINAL | (isatty(stdio[2]) ? PMU_RUN_TERMINAL_ERRORS : 0);
        ioctl(stdio[1], TIOCGWINSZ, &streams->window);
    } else if (!streams->live) {
        streams->flags = has_no_input(stdio[0]) ? PMU_RUN_NO_INPUT : PMU_RUN_INPUT_PIPE;
    }
    if (!config->isolated)
        streams->flags |= PMU_RUN_OUTPUT_FILE;
    else if (names_stdout(config->arguments))
        streams->flags |= PMU_RUN_OUTPUT_PIPE;
}

/* False if `seconds` or the deadline passed first, or a signal came. */
static bool await(const struct pmu_streams *streams, int fd, short events, double seconds)
{
    struct pollfd wanted = {fd, events, 0};
    double until = fmin(pmu_host_seconds() + seconds, *streams->deadline);
    int ready;

    do {
        double left = fmin(fmax(until - pmu_host_seconds(), 0), longest_wait);

        ready = ppoll(&wanted, 1, &(struct timespec){left, fmod(left, 1) * 1e9}, NULL);
    } while (!ready && pmu_host_seconds() < until);
    return ready > 0;
}

int64_t pmu_streams_input(struct pmu_streams *streams, char *bytes, size_t size)
{
    const struct pmu_linux_listener *listener = &streams->config->listener;
    int fd = streams->config->stdio[0];
    size_t filled = 0;

    if (!streams->wanted && streams->flags & PMU_RUN_TERMINAL && listener->keyboard)
        listener->keyboard(listener->context);
    streams->wanted = true;
    if (fd < 0)
        return 0;
    while (filled < size && await(streams, fd, POLLIN, streams->live ? 0 : INFINITY)) {
        ssize_t got = read(fd, bytes + filled, size - filled);

        if (got > 0)
            filled += got;
        else if (!got || (errno != EAGAIN && errno != EINTR))
            return filled;
    }
    streams->waiting = !filled;
    return filled ? (int64_t)filled : PMU_INPUT_LATER;
}

/* The host's terminal adds carriage returns of its own. */
static size_t drop_returns(char *bytes, size_t size)
{
    size_t kept = 0;

    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    }
    return kept;
}

bool pmu_streams_output(const struct pmu_streams *streams, unsigned stream, char *bytes,
                        size_t size)
{
    int fd = streams->config->stdio[stream == STDERR_FILENO ? STDERR_FILENO : STDOUT_FILENO];

    if (stream == PMU_STREAM_TERMINAL)
        size = drop_returns(bytes, size);
    while (size && fd >= 0) {
        /* A pipe that polls as ready takes this much without blocking past the deadline. */
        size_t most = isinf(*streams->deadline) ? size : pmu_min(size, PIPE_BUF);
        bool signalled = *streams->signal;

        if (!await(streams, fd, POLLOUT, signalled ? reader_grace : INFINITY)) {
            errno = EPIPE;
            if (signalled || pmu_host_seconds() >= *streams->deadline)
                return false;
            continue;
        }

        ssize_t written = write(fd, bytes, most);

        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return false;
        if (written > 0)
            bytes += written, size -= written;
    }
    return true;
}

static bool probe_is_due(struct pmu_streams *streams, uint64_t now_ns, uint64_t idle_ns)
{
    if (!streams->probed_at_ns)
        streams->probed_at_ns = now_ns;
    streams->idle_ns += pmu_min(idle_ns, LONGEST_PROBE_NS);
    if (streams->idle_ns < streams->probe_after_ns &&
        now_ns - streams->probed_at_ns < BUSY_PROBE_NS)
        return false;
    streams->idle_ns = 0;
    streams->probe_after_ns = pmu_min(2 * streams->probe_after_ns, LONGEST_PROBE_NS);
    streams->probed_at_ns = now_ns;
    return true;
}

static bool window_changed(struct pmu_streams *streams)
{
    struct winsize before = streams->window;

    return streams->flags & PMU_RUN_TERMINAL &&
           !ioctl(streams->config->stdio[1], TIOCGWINSZ, &streams->window) &&
           memcmp(&before, &streams->window, sizeof before) != 0;
}

char pmu_streams_poll(struct pmu_streams *streams, uint64_t now_ns, uint64_t idle_ns)
{
    if (!streams->wanted)
        return !(streams->flags & PMU_RUN_NO_INPUT) && probe_is_due(streams, now_ns, idle_ns)
                   ? PMU_NOTIFY_PROBE
                   : 0;
    if (window_changed(streams))
        return PMU_NOTIFY_WINDOW;
    if (!streams->waiting ||
        !await(streams, streams->config->stdio[0], POLLIN, streams->live ? idle_ns * 1e-9 : 0))
        return 0;
    streams->waiting = false;
    return PMU_NOTIFY_INPUT;
}
