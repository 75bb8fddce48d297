/*
 * poll and select. A stream always counts as ready, and the read that follows waits on the host,
 * where the program cannot see it. Only the process itself can change an internal file, so a wait
 * for one is a sleep.
 */
#include <fcntl.h>
#include <poll.h>

#include "user/os/os.h"

enum { READABLE = POLLIN | POLLRDNORM, WRITABLE = POLLOUT | POLLWRNORM };

unsigned pmu_os_readiness(const struct pmu_os_file *file, unsigned events)
{
    struct pollfd host = {file->host, (short)events, 0};
    int mode = file->kind == PMU_OS_FILE_STREAM ? file->flags & O_ACCMODE : O_RDWR;

    if (file->is_epoll)
        return pmu_os_has_events(file) ? events & READABLE : 0;
    if (file->kind == PMU_OS_FILE_INTERNAL)
        return poll(&host, 1, 0) > 0 ? host.revents : 0;
    return events & ((mode != O_WRONLY ? READABLE : 0) | (mode != O_RDONLY ? WRITABLE : 0));
}

static int64_t wait_unless(struct pmu_os *os, int64_t ready, uint64_t timeout_ns)
{
    return ready ? ready : pmu_os_wait(os, timeout_ns, pmu_os_deliverable(os));
}

/* Writes the rest of a timeout back to `va`, unless that is 0. */
static void put_time_left(struct pmu_os *os, uint64_t va, unsigned unit_ns, uint64_t timeout_ns,
                          uint64_t start_ns)
{
    uint64_t waited_ns = pmu_process_usage(os->process).elapsed_ns - start_ns;

    if (va)
        pmu_os_put_time(os, va, unit_ns, timeout_ns - pmu_min(timeout_ns, waited_ns));
}

static int64_t poll_list(struct pmu_os *os, uint64_t va, uint32_t count, uint64_t timeout_ns)
{
    const struct pmu_abi *abi = os->abi;
    struct pollfd *list = (struct pollfd *)os->buffer;
    int64_t ready = 0;

    if (count > pmu_min(os->limits[RLIMIT_NOFILE][0], PMU_OS_MAX_DESCRIPTORS))
        return -EINVAL;
    if (pmu_os_get(os, va, list, count * sizeof *list))
        return -EFAULT;
    for (struct pollfd *entry = list; entry < list + count; entry++) {
        int descriptor = (int)pmu_abi_load(abi, &entry->fd, sizeof entry->fd);
        unsigned events = pmu_abi_to_host(abi, PMU_ABI_POLL_EVENTS,
                                          pmu_abi_load(abi, &entry->events, sizeof entry->events));
        const struct pmu_os_file *file = pmu_os_file(os, descriptor);
        unsigned found = file && !(file->flags & O_PATH) ? pmu_os_readiness(file, events)
                         : descriptor < 0                ? 0
                                                         : POLLNVAL;

        pmu_abi_store(abi, &entry->revents, sizeof entry->revents,
                      pmu_abi_to_guest(abi, PMU_ABI_POLL_EVENTS, found));
        ready += found != 0;
    }
    return pmu_os_put(os, va, list, count * sizeof *list) ? -EFAULT
                                                          : wait_unless(os, ready, timeout_ns);
}

PMU_OS_DEFINE(poll, poll_list(os, arg[0], arg[1], pmu_os_timeout_ms(arg[2])))

static int64_t sys_ppoll(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t timeout_ns;
    uint64_t start_ns = pmu_process_usage(os->process).elapsed_ns;
    int64_t result = pmu_os_get_timeout(os, arg[2], 1, &timeout_ns);

    if (!result)
        result = pmu_os_block_for_call(os, arg[3], arg[4]);
    if (result)
        return result;
    result = poll_list(os, arg[0], arg[1], timeout_ns);
    put_time_left(os, arg[2], 1, timeout_ns, start_ns);
    return pmu_os_unblock_after_call(os, result);
}

/* Keeps the ready descriptors of one set, and counts them. */
static int64_t keep_ready(struct pmu_os *os, uint64_t *words, unsigned count, unsigned events)
{
    unsigned bits = os->abi->word * 8;
    int64_t ready = 0;

    for (unsigned i = 0; i < pmu_align_up(count, bits); i++) {
        const struct pmu_os_file *file = pmu_os_file(os, (int)i);
        bool asked = i < count && words[i / bits] & PMU_BIT(i % bits);

        if (asked && !file)
            return -EBADF;
        if (asked && pmu_os_readiness(file, events) & events)
            ready++;
        else
            words[i / bits] &= ~PMU_BIT(i % bits);
    }
    return ready;
}

static int64_t select_sets(struct pmu_os *os, const uint64_t *arg, unsigned unit_ns)
{
    static const unsigned events[] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
    uint64_t sets[3][PMU_OS_MAX_DESCRIPTORS / 32] = {0}, timeout_ns;
    unsigned word = os->abi->word, count = pmu_min((uint32_t)arg[0], PMU_OS_MAX_DESCRIPTORS);
    unsigned words = pmu_align_up(count, word * 8) / word / 8;
    int64_t ready = 0, result = pmu_os_get_timeout(os, arg[4], unit_ns, &timeout_ns);

    if ((int)arg[0] < 0)
        return -EINVAL;
    for (int i = 0; result >= 0 && i < 3; i++) {
        result = arg[1 + i] ? pmu_os_get_numbers(os, arg[1 + i], word, sets[i], words) : 0;
        if (!result)
            result = keep_ready(os, sets[i], count, events[i]);
        ready += result;
    }
    if (result < 0)
        return result;

    uint64_t start_ns = pmu_process_usage(os->process).elapsed_ns;
    result = wait_unless(os, ready, timeout_ns);
    put_time_left(os, arg[4], unit_ns, timeout_ns, start_ns);
    for (int i = 0; result >= 0 && i < 3; i++)
        if (arg[1 + i] && pmu_os_put_numbers(os, arg[1 + i], word, sets[i], words))
            return -EFAULT;
    return result;
}

PMU_OS_DEFINE(select, select_sets(os, arg, PMU_NS_PER_US))

static int64_t sys_pselect6(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t mask[2] = {0};
    int result = arg[5] ? pmu_os_get_numbers(os, arg[5], os->abi->word, mask, 2) : 0;

    if (!result)
        result = pmu_os_block_for_call(os, mask[0], mask[1]);
    return result ? result : pmu_os_unblock_after_call(os, select_sets(os, arg, 1));
}

const struct pmu_os_call pmu_os_poll_calls[] = {
    PMU_OS_CALL(poll), PMU_OS_CALL(ppoll), PMU_OS_CALL(select), PMU_OS_CALL(pselect6), {0},
};
