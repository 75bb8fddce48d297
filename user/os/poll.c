/*
 * poll and select. A stream always counts as ready, and the read that follows waits on the host,
 * where the program cannot see it.
 */
#include <fcntl.h>
#include <poll.h>
#include <utlist.h>

#include "user/os/os.h"

enum { READABLE = POLLIN | POLLRDNORM, WRITABLE = POLLOUT | POLLWRNORM };

/* For the files in which the host has no part. */
static bool is_readable(const struct pmu_os_file *file)
{
    struct pmu_os *os = file->os;

    if (file->type == PMU_OS_EPOLL)
        return pmu_os_has_events(file);
    if (file->type == PMU_OS_TIMERFD)
        return file->timer.overruns;
    if (file->type == PMU_OS_SIGNALFD)
        return pmu_os_pending(os) & file->signals;

    const struct pmu_os_group *group = pmu_os_find_group(os, file->pid);
    return !group || !group->tasks;
}

unsigned pmu_os_readiness(const struct pmu_os_file *file, unsigned events)
{
    struct pollfd host = {file->host, (short)events, 0};
    int mode = file->kind == PMU_OS_FILE_STREAM ? file->flags & O_ACCMODE : O_RDWR;

    if (file->type >= PMU_OS_EPOLL)
        return is_readable(file) ? events & READABLE : 0;
    if (pmu_os_is_listening(file, &events))
        return events;
    if (file->kind == PMU_OS_FILE_INTERNAL)
        return poll(&host, 1, 0) > 0 ? host.revents : 0;
    return events & ((mode != O_WRONLY ? READABLE : 0) | (mode != O_RDONLY ? WRITABLE : 0));
}

void pmu_os_join_file(struct pmu_os *os, struct pmu_os_file *file)
{
    pmu_os_join(os, &file->waiters);
    if (file->is_open_to_host)
        pmu_os_join_outside(os);
}

static void wake_for(struct pmu_os_file *file)
{
    pmu_os_wake_all(file->os, &file->waiters);
    /* That reader's own transfer is a change too, and wakes the next. */
    if (file->readers.first && pmu_os_readiness(file, POLLIN))
        pmu_os_wake(file->os, file->readers.first->task);
    pmu_os_tell_watchers(file);
}

void pmu_os_file_changed(struct pmu_os_file *file)
{
    wake_for(file);
    for (struct pmu_os_file *other = file->next; file->type < PMU_OS_EPOLL && other != file;
         other = other->next)
        wake_for(other);
}

void pmu_os_task_files_changed(struct pmu_os *os)
{
    struct pmu_os_file *file;

    CDL_FOREACH(os->files.task_files, file)
    {
        if (file->type == PMU_OS_PIDFD && (file->transfers || !is_readable(file)))
            continue;
        file->transfers++;
        wake_for(file);
    }
}

/* Writes the rest of a timeout back to `va`, unless that is 0 or the call goes on. */
static int64_t put_time_left(struct pmu_os *os, int64_t result, uint64_t va, unsigned unit_ns,
                             uint64_t timeout_ns)
{
    if (va && result != PMU_OS_BLOCKED)
        pmu_os_put_time(os, va, unit_ns, pmu_os_time_left(os, timeout_ns));
    return result;
}

static int64_t poll_list(struct pmu_os *os, uint64_t va, uint32_t count, uint64_t timeout_ns)
{
    const struct pmu_abi *abi = os->abi;
    struct pollfd *list = (struct pollfd *)os->buffer;
    int64_t ready = 0;

    if (count > pmu_min(os->group->limits[RLIMIT_NOFILE][0], PMU_OS_MAX_DESCRIPTORS))
        return -EINVAL;
    if (pmu_os_get(os, va, list, count * sizeof *list))
        return -EFAULT;
    if (os->clock.timer_files)
        pmu_os_fire_timers(os);
    for (struct pollfd *entry = list; entry < list + count; entry++) {
        int descriptor = (int)pmu_abi_load(abi, &entry->fd, sizeof entry->fd);
        unsigned events = pmu_abi_to_host(abi, PMU_ABI_POLL_EVENTS,
                                          pmu_abi_load(abi, &entry->events, sizeof entry->events));
        struct pmu_os_file *file = pmu_os_file(os, descriptor);
        unsigned found = file && !(file->flags & O_PATH) ? pmu_os_readiness(file, events)
                         : descriptor < 0                ? 0
                                                         : POLLNVAL;

        pmu_abi_store(abi, &entry->revents, sizeof entry->revents,
                      pmu_abi_to_guest(abi, PMU_ABI_POLL_EVENTS, found));
        ready += found != 0;
        if (file && !ready && timeout_ns)
            pmu_os_join_file(os, file);
    }

    int64_t result = ready ? ready : pmu_os_wait(os, timeout_ns);
    return result != PMU_OS_BLOCKED && pmu_os_put(os, va, list, count * sizeof *list) ? -EFAULT
                                                                                      : result;
}

PMU_OS_DEFINE(poll, poll_list(os, arg[0], arg[1], pmu_os_timeout_ms(arg[2])))

static int64_t sys_ppoll(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t timeout_ns;
    int64_t result = pmu_os_get_timeout(os, arg[2], 1, &timeout_ns);

    if (!result)
        result = pmu_os_block_for_call(os, arg[3], arg[4]);
    if (result)
        return result;
    result = poll_list(os, arg[0], arg[1], timeout_ns);
    return pmu_os_unblock_after_call(os, put_time_left(os, result, arg[2], 1, timeout_ns));
}

/* Keeps the ready descriptors of one set, and counts them. */
static int64_t keep_ready(struct pmu_os *os, uint64_t *words, unsigned count, unsigned events)
{
    unsigned bits = os->abi->word * 8;
    int64_t ready = 0;

    for (unsigned i = 0; i < pmu_align_up(count, bits); i++) {
        struct pmu_os_file *file = pmu_os_file(os, (int)i);
        bool asked = i < count && words[i / bits] & PMU_BIT(i % bits);

        if (asked && !file)
            return -EBADF;
        if (asked)
            pmu_os_join_file(os, file);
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
    if (os->clock.timer_files)
        pmu_os_fire_timers(os);
    for (int i = 0; result >= 0 && i < 3; i++) {
        result = arg[1 + i] ? pmu_os_get_numbers(os, arg[1 + i], word, sets[i], words) : 0;
        if (!result)
            result = keep_ready(os, sets[i], count, events[i]);
        ready += result;
    }
    if (result < 0)
        return result;
    result =
        put_time_left(os, ready ? ready : pmu_os_wait(os, timeout_ns), arg[4], unit_ns, timeout_ns);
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
