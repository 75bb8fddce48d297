/* epoll. A *watch* is one file in an instance's interest list. It lasts until the file closes. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

#include "user/os/os.h"

enum { MAX_NESTING = 4 };

#define MODES (EPOLLET | EPOLLONESHOT | EPOLLWAKEUP | EPOLLEXCLUSIVE)

struct pmu_os_watch {
    struct pmu_os_watch *prev, *next;
    struct pmu_os_watch *next_on_file;
    struct pmu_os_file *epoll, *file;
    int descriptor;
    uint32_t events;
    uint64_t data;
    bool spent; /* by EPOLLONESHOT */
    bool quiet; /* it had no events, and its file has not changed since */

    /* For EPOLLET. The host's epoll finds a pipe's edges. Other files count theirs. */
    int edges;
    bool has_edge;
    uint64_t transfers;
};

static void remove_watch(struct pmu_os_watch *watch)
{
    DL_DELETE(watch->epoll->watches, watch);
    LL_DELETE2(watch->file->watchers, watch, next_on_file);
    if (watch->edges >= 0)
        close(watch->edges);
    free(watch);
}

void pmu_os_end_watches(struct pmu_os_file *file)
{
    struct pmu_os_watch *watch, *next;

    DL_FOREACH_SAFE (file->watches, watch, next)
        remove_watch(watch);
    LL_FOREACH_SAFE2(file->watchers, watch, next, next_on_file)
    remove_watch(watch);
}

void pmu_os_tell_watchers(struct pmu_os_file *file)
{
    for (struct pmu_os_watch *watch = file->watchers; watch; watch = watch->next_on_file) {
        watch->quiet = false;
        watch->epoll->transfers++;
        pmu_os_file_changed(watch->epoll);
    }
}

static bool is_host_pipe(const struct pmu_os_file *file)
{
    return file->kind == PMU_OS_FILE_INTERNAL && file->type < PMU_OS_EPOLL &&
           !pmu_os_is_listening(file, &(unsigned){0});
}

static uint32_t check_events(struct pmu_os_watch *watch)
{
    uint32_t events = watch->spent ? 0 : pmu_os_readiness(watch->file, watch->events & ~MODES);

    /* An instance cannot count the edges that a process of the host's makes. */
    if (!(watch->events & EPOLLET) ||
        (watch->file->type == PMU_OS_EPOLL && watch->file->is_open_to_host))
        return events;
    if (watch->edges >= 0 ? epoll_wait(watch->edges, &(struct epoll_event){0}, 1, 0) > 0
                          : watch->transfers != watch->file->transfers)
        watch->has_edge = true;
    watch->transfers = watch->file->transfers;
    return watch->has_edge ? events : 0;
}

static uint32_t events_of(struct pmu_os_watch *watch)
{
    uint32_t events = watch->quiet ? 0 : check_events(watch);

    watch->quiet = !events && is_host_pipe(watch->file) && !watch->file->is_open_to_host;
    return events;
}

bool pmu_os_has_events(const struct pmu_os_file *epoll)
{
    for (struct pmu_os_watch *watch = epoll->watches; watch; watch = watch->next)
        if (events_of(watch))
            return true;
    return false;
}

PMU_OS_DEFINE(epoll_create1,
              pmu_os_install_own(os, PMU_OS_EPOLL,
                                 (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, arg[0])))

PMU_OS_DEFINE(epoll_create, (int)arg[0] > 0 ? sys_epoll_create1(os, PMU_OS_ARGS(0)) : -EINVAL)

/* The longest chain of instances from this one down, which is too long if it holds `avoided`. */
static unsigned depth_below(const struct pmu_os_file *file, const struct pmu_os_file *avoided)
{
    unsigned depth = file == avoided ? MAX_NESTING : 0;

    for (const struct pmu_os_watch *watch = file->watches; watch; watch = watch->next) {
        unsigned below = depth_below(watch->file, avoided);

        depth = pmu_max(depth, below);
    }
    return depth + (file->type == PMU_OS_EPOLL);
}

static unsigned depth_above(const struct pmu_os_file *file)
{
    unsigned depth = 0;

    for (const struct pmu_os_watch *watch = file->watchers; watch; watch = watch->next_on_file) {
        unsigned above = 1 + depth_above(watch->epoll);

        depth = pmu_max(depth, above);
    }
    return depth;
}

static int arm(struct pmu_os_watch *watch, uint32_t events, uint64_t data)
{
    if (watch->edges >= 0)
        close(watch->edges);
    watch->edges = -1;
    watch->events = events;
    watch->data = data;
    watch->spent = watch->quiet = false;
    watch->epoll->transfers++;
    pmu_os_file_changed(watch->epoll);
    watch->epoll->is_open_to_host |= watch->file->is_open_to_host;
    watch->has_edge = true;
    if (!(events & EPOLLET) || !is_host_pipe(watch->file))
        return 0;
    watch->edges = epoll_create1(EPOLL_CLOEXEC);
    if (watch->edges < 0 || epoll_ctl(watch->edges, EPOLL_CTL_ADD, watch->file->host,
                                      &(struct epoll_event){.events = (events & ~MODES) | EPOLLET}))
        return -ENOMEM;
    return 0;
}

void pmu_os_renew_watches(struct pmu_os_file *file)
{
    for (struct pmu_os_watch *watch = file->watchers; watch; watch = watch->next_on_file)
        if (!watch->spent)
            arm(watch, watch->events, watch->data);
}

static int add_watch(struct pmu_os_file *epoll, struct pmu_os_file *file, int descriptor,
                     const uint64_t *event)
{
    enum { WITH_EXCLUSIVE = EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP };
    uint32_t events = event[PMU_EPOLL_EVENTS];

    if (events & EPOLLEXCLUSIVE &&
        (file->type == PMU_OS_EPOLL || events & ~(WITH_EXCLUSIVE | (MODES & ~EPOLLONESHOT))))
        return -EINVAL;
    if (depth_above(epoll) + depth_below(file, epoll) > MAX_NESTING)
        return -ELOOP;

    struct pmu_os_watch *watch = malloc(sizeof *watch);
    if (!watch)
        return -ENOMEM;
    *watch =
        (struct pmu_os_watch){.epoll = epoll, .file = file, .descriptor = descriptor, .edges = -1};
    DL_APPEND(epoll->watches, watch);
    LL_PREPEND2(file->watchers, watch, next_on_file);

    int result = arm(watch, events, event[PMU_EPOLL_DATA]);
    if (result)
        remove_watch(watch);
    return result;
}

static int64_t sys_epoll_ctl(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *epoll = pmu_os_file(os, (int)arg[0]), *file = pmu_os_file(os, (int)arg[2]);
    uint64_t event[PMU_ABI_MAX_FIELDS];
    int operation = (int)arg[1];

    if (operation != EPOLL_CTL_DEL && pmu_os_get_struct(os, arg[3], &os->abi->epoll_event, event))
        return -EFAULT;
    if (!epoll || !file || file->flags & O_PATH)
        return -EBADF;
    if (!pmu_os_is_pipe(file))
        return -EPERM;
    if (epoll->type != PMU_OS_EPOLL || file == epoll)
        return -EINVAL;

    struct pmu_os_watch *watch = file->watchers;
    while (watch && (watch->epoll != epoll || watch->descriptor != (int)arg[2]))
        watch = watch->next_on_file;
    switch (operation) {
    case EPOLL_CTL_ADD:
        return watch ? -EEXIST : add_watch(epoll, file, (int)arg[2], event);
    case EPOLL_CTL_MOD:
        if ((event[PMU_EPOLL_EVENTS] | (watch ? watch->events : 0)) & EPOLLEXCLUSIVE)
            return -EINVAL;
        return watch ? arm(watch, event[PMU_EPOLL_EVENTS], event[PMU_EPOLL_DATA]) : -ENOENT;
    case EPOLL_CTL_DEL:
        if (!watch)
            return -ENOENT;
        remove_watch(watch);
        return 0;
    default:
        return -EINVAL;
    }
}

/* A watch that reports goes to the back, so that each gets its turn. */
static int64_t report(struct pmu_os *os, struct pmu_os_file *epoll, uint64_t va, int most)
{
    const struct pmu_abi_layout *layout = &os->abi->epoll_event;
    struct pmu_os_watch *last = epoll->watches ? epoll->watches->prev : NULL, *next;
    int64_t ready = 0;

    for (struct pmu_os_watch *watch = epoll->watches; watch && ready < most; watch = next) {
        uint64_t event[PMU_ABI_MAX_FIELDS] = {events_of(watch), watch->data};

        next = watch == last ? NULL : watch->next;
        if (!event[PMU_EPOLL_EVENTS])
            continue;
        if (pmu_os_put_struct(os, va + ready * layout->size, layout, event))
            return ready ? ready : -EFAULT;
        ready++;
        watch->has_edge = false;
        watch->spent = watch->events & EPOLLONESHOT;
        DL_DELETE(epoll->watches, watch);
        DL_APPEND(epoll->watches, watch);
    }
    return ready;
}

static int64_t wait_for_events(struct pmu_os *os, const uint64_t *arg, uint64_t timeout_ns)
{
    struct pmu_os_file *epoll = pmu_os_file_of_call(os, (int)arg[0]);
    int64_t result = pmu_os_block_for_call(os, arg[4], arg[5]);

    if (os->clock.timer_files)
        pmu_os_fire_timers(os);
    if (!result)
        result = !epoll ? -EBADF
                 : epoll->type != PMU_OS_EPOLL || (int)arg[2] <= 0
                     ? -EINVAL
                     : report(os, epoll, arg[1], (int)arg[2]);
    if (!result && timeout_ns) {
        pmu_os_hold_file(os, epoll, (int)arg[0]);
        pmu_os_join_file(os, epoll);
        result = pmu_os_wait(os, timeout_ns);
    }
    return pmu_os_unblock_after_call(os, result);
}

PMU_OS_DEFINE(epoll_pwait, wait_for_events(os, arg, pmu_os_timeout_ms(arg[3])))

static int64_t sys_epoll_pwait2(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t timeout_ns;

    os->time_size = sizeof(uint64_t);

    int result = pmu_os_get_timeout(os, arg[3], 1, &timeout_ns);
    return result ? result : wait_for_events(os, arg, timeout_ns);
}

PMU_OS_OLDER_FORM(epoll_wait, epoll_pwait, arg[0], arg[1], arg[2], arg[3])

const struct pmu_os_call pmu_os_epoll_calls[] = {
    PMU_OS_CALL(epoll_create),
    PMU_OS_CALL(epoll_create1),
    PMU_OS_CALL(epoll_ctl),
    PMU_OS_CALL(epoll_wait),
    PMU_OS_CALL(epoll_pwait),
    PMU_OS_CALL(epoll_pwait2),
    {0},
};
