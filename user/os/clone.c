/* The calls that make tasks: clone, clone3, fork and vfork. */
#include <string.h>
#include <utlist.h>

#include "user/os/memory.h"

#define CLEAR_HANDLERS (UINT64_C(1) << 32) /* CLONE_CLEAR_SIGHAND */
#define INTO_CGROUP (UINT64_C(1) << 33)
#define NAMESPACES                                                                                \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET | CLONE_NEWTIME)

enum { LAST_TID = 4194303 };

/* The first fields of struct clone_args, but that `stack` is the new stack pointer. */
struct request {
    uint64_t flags, pidfd_va, child_tid_va, parent_tid_va, exit_signal, stack, stack_size, tls;
};

static int check_flags(struct pmu_os *os, uint64_t flags)
{
    if ((flags & CLONE_THREAD && !(flags & CLONE_SIGHAND)) ||
        (flags & CLONE_SIGHAND && (!(flags & CLONE_VM) || flags & CLEAR_HANDLERS)) ||
        (flags & CLONE_PIDFD && flags & (CLONE_THREAD | CLONE_DETACHED)) ||
        flags >= 2 * INTO_CGROUP)
        return -EINVAL;
    if (flags & (NAMESPACES | INTO_CGROUP))
        return (int)pmu_os_unsupported(os, "flags", flags, EPERM);
    if (os->uid.effective && HASH_COUNT(os->tasks) >= os->group->limits[RLIMIT_NPROC][0])
        return -EAGAIN;
    /* Given an error, a fork loop would only try again. */
    if (HASH_COUNT(os->tasks) >= PMU_PROCESS_MAX_TASKS) {
        pmu_process_fail(os->process, PMU_ERR_LIMIT,
                         "%s tried to go past the limit of %d threads and processes, at %s; is it "
                         "a fork loop, or does it never wait for its children?",
                         pmu_os_task_name(os->task), PMU_PROCESS_MAX_TASKS,
                         pmu_process_place(os->process).text);
        return -EAGAIN;
    }
    return 0;
}

static int next_tid(struct pmu_os *os)
{
    int tid = os->last_tid;

    do
        tid = tid == LAST_TID ? PMU_PROCESS_PID + 1 : tid + 1;
    while (pmu_os_find_task(os, tid));
    return tid;
}

#define SHARE(object) ((object)->users++, (object))

static bool set_up_group(struct pmu_os *os, struct pmu_os_group *group,
                         const struct request *request)
{
    struct pmu_os_group *maker = os->group;
    bool is_sibling = request->flags & CLONE_PARENT;

    group->pgid = maker->pgid;
    group->sid = maker->sid;
    group->start_ns = os->clock.seen_ns;
    group->exit_signal = is_sibling ? maker->exit_signal : (int)request->exit_signal;
    memcpy(group->limits, maker->limits, sizeof group->limits);
    group->parent = is_sibling ? maker->parent : maker;
    group->parent_task = is_sibling ? maker->parent_task : os->task;
    if (group->parent)
        DL_APPEND(group->parent->children, group);
    group->handlers = request->flags & CLONE_SIGHAND ? SHARE(maker->handlers)
                                                     : pmu_os_copy_handlers(os, maker->handlers);
    if (group->handlers && request->flags & CLEAR_HANDLERS)
        pmu_os_reset_handlers(group->handlers);
    return group->handlers;
}

static void inherit_settings(struct pmu_os_task *task, const struct pmu_os_task *parent,
                             uint64_t flags)
{
    task->settings = parent->settings;
    task->settings.death_signal = 0;
    if (task->settings.policy & SCHED_RESET_ON_FORK) {
        task->settings.policy = SCHED_OTHER;
        task->settings.priority = 0;
        task->settings.nice = task->settings.nice < 0 ? 0 : task->settings.nice;
    }
    task->affinity = parent->affinity;
    task->signals.blocked = parent->signals.blocked;
    /* Two tasks that run at once in one memory cannot have one stack for signals. */
    if ((flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
        task->signals.stack = parent->signals.stack;
}

static struct pmu_os_task *make_task(struct pmu_os *os, int tid, const struct request *request)
{
    struct pmu_os_task *parent = os->task, *task;
    uint64_t flags = request->flags;
    bool is_thread = flags & CLONE_THREAD;

    if (os->abi->before_clone)
        os->abi->before_clone(&os->thread);
    if (!PMU_OS_APPLY(os, PMU_JOURNAL_CLONE, NULL, 0, (uint64_t)tid, is_thread,
                      (flags & CLONE_VM) != 0) ||
        !(task = pmu_os_add_task(os, tid, is_thread ? os->group : NULL)))
        return NULL;
    task->mm = flags & CLONE_VM ? SHARE(parent->mm) : pmu_os_copy_mm(os, parent->mm);
    task->fs = flags & CLONE_FS ? SHARE(parent->fs) : pmu_os_copy_fs(os, parent->fs);
    task->table = flags & CLONE_FILES ? SHARE(parent->table) : pmu_os_copy_table(os, parent->table);
    task->clear_tid = flags & CLONE_CHILD_CLEARTID ? request->child_tid_va : 0;
    task->birth = (struct pmu_os_birth){parent->tid, flags, request->stack, request->tls,
                                        request->child_tid_va};
    inherit_settings(task, parent, flags);
    return task->mm && task->fs && task->table &&
                   (is_thread || set_up_group(os, task->group, request))
               ? task
               : NULL;
}

void pmu_os_start_task(struct pmu_os *os)
{
    struct pmu_os_birth birth = os->task->birth;

    os->task->birth.parent_tid = 0;
    os->abi->finish_call(&os->thread, 0, false);
    if (os->abi->after_clone)
        os->abi->after_clone(&os->thread, birth.parent_tid);
    if (birth.stack)
        os->thread.set_register(&os->thread, os->abi->stack_pointer, birth.stack);
    if (birth.flags & CLONE_SETTLS)
        os->thread.set_register(&os->thread, os->abi->thread_pointer, birth.tls);
    if (!(birth.flags & CLONE_VM))
        pmu_os_apply_fork_advice(os);
    if (birth.flags & CLONE_CHILD_SETTID)
        pmu_os_put_int(os, birth.tid_va, os->task->tid);
}

void pmu_os_end_vfork(struct pmu_os *os, struct pmu_os_task *task)
{
    if (!task->vfork_parent)
        return;
    task->vfork_parent->vfork_child = NULL;
    pmu_os_wake(os, task->vfork_parent);
    task->vfork_parent = NULL;
}

/* The child of a vfork is on its parent's stack, so no handler may run there: only SIGKILL acts. */
static int64_t finish_in_parent(struct pmu_os *os)
{
    if (os->task->vfork_child && !(pmu_os_pending(os) & PMU_OS_SIGNAL_BIT(SIGKILL)))
        return PMU_OS_BLOCKED;
    if (os->abi->after_clone)
        os->abi->after_clone(&os->thread, 0);
    return (int64_t)os->task->call.done;
}

static int64_t make_clone(struct pmu_os *os, const struct request *request)
{
    int result = check_flags(os, request->flags), tid = next_tid(os);

    if (!result && request->flags & CLONE_PIDFD &&
        !(result = pmu_os_put_int(os, request->pidfd_va, 0)))
        result = pmu_os_has_free_descriptor(os) ? 0 : -EMFILE;
    if (result)
        return result;

    struct pmu_os_task *task = make_task(os, tid, request);
    if (!task)
        return -ENOMEM;
    if (request->flags & CLONE_PIDFD)
        pmu_os_put_int(os, request->pidfd_va, pmu_os_open_pidfd(os, tid, 0));
    if (request->flags & CLONE_PARENT_SETTID)
        pmu_os_put_int(os, request->parent_tid_va, tid);
    if (request->flags & CLONE_VFORK) {
        task->vfork_parent = os->task;
        os->task->vfork_child = task;
    }
    pmu_os_make_ready(os, task);
    os->task->call.done = tid;
    return finish_in_parent(os);
}

static int64_t sys_clone(struct pmu_os *os, const uint64_t *arg)
{
    bool tls_last = os->abi->tls_comes_last;
    struct request request = {
        .flags = (uint32_t)arg[0] & ~CSIGNAL,
        .exit_signal = pmu_abi_to_host(os->abi, PMU_ABI_SIGNAL, arg[0] & CSIGNAL),
        .stack = arg[1],
        .pidfd_va = arg[2],
        .parent_tid_va = arg[2],
        .child_tid_va = arg[tls_last ? 3 : 4],
        .tls = arg[tls_last ? 4 : 3],
    };

    if (os->task->call.has_blocked)
        return finish_in_parent(os);
    if (request.flags & CLONE_PIDFD && request.flags & CLONE_PARENT_SETTID)
        return -EINVAL;
    if (request.exit_signal > PMU_ABI_SIGNALS)
        request.exit_signal = 0;
    return make_clone(os, &request);
}

static int64_t sys_clone3(struct pmu_os *os, const uint64_t *arg)
{
    enum { KNOWN_WORDS = 11, SET_TID = 8, LARGEST = 4096 };
    uint64_t words[KNOWN_WORDS] = {0}, size = arg[1];
    struct request request;

    if (os->task->call.has_blocked)
        return finish_in_parent(os);
    if (size < sizeof request || size > LARGEST)
        return size > LARGEST ? -E2BIG : -EINVAL;
    if (pmu_os_get(os, arg[0], os->buffer, size))
        return -EFAULT;
    for (size_t at = sizeof words; at < size; at++)
        if (os->buffer[at])
            return -E2BIG;
    pmu_os_get_numbers(os, arg[0], sizeof *words, words,
                       pmu_min(size, sizeof words) / sizeof *words);
    memcpy(&request, words, sizeof request);
    if (request.exit_signal > PMU_ABI_SIGNALS || !request.stack != !request.stack_size ||
        request.flags & (CLONE_DETACHED | (CSIGNAL & ~CLONE_NEWTIME)) ||
        (request.exit_signal && request.flags & (CLONE_THREAD | CLONE_PARENT)) ||
        !words[SET_TID] != !words[SET_TID + 1])
        return -EINVAL;
    if (words[SET_TID])
        return -EPERM;
    request.stack += request.stack_size;
    request.exit_signal = pmu_abi_to_host(os->abi, PMU_ABI_SIGNAL, request.exit_signal);
    return make_clone(os, &request);
}

#define GUEST_SIGCHLD pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, SIGCHLD)

PMU_OS_OLDER_FORM(fork, clone, GUEST_SIGCHLD)
PMU_OS_OLDER_FORM(vfork, clone, CLONE_VM | CLONE_VFORK | GUEST_SIGCHLD)

static int64_t sys_unshare(struct pmu_os *os, const uint64_t *arg)
{
    enum { OF_THREADS = CLONE_THREAD | CLONE_SIGHAND | CLONE_VM };

    if (arg[0] & ~(uint64_t)(NAMESPACES | OF_THREADS | CLONE_FILES | CLONE_FS | CLONE_SYSVSEM) ||
        (arg[0] & OF_THREADS && os->mm->users > 1))
        return -EINVAL;
    if (arg[0] & NAMESPACES)
        return pmu_os_unsupported(os, "flags", arg[0], EPERM);
    return pmu_os_unshare(os, arg[0]) ? 0 : -ENOMEM;
}

static int64_t sys_set_tid_address(struct pmu_os *os, const uint64_t *arg)
{
    os->task->clear_tid = arg[0];
    return os->task->tid;
}

const struct pmu_os_call pmu_os_clone_calls[] = {
    PMU_OS_CALL(clone),
    PMU_OS_CALL(clone3),
    PMU_OS_CALL(fork),
    PMU_OS_CALL(vfork),
    PMU_OS_CALL(unshare),
    PMU_OS_CALL(set_tid_address),
    {0},
};
