/* The calls that set up signals and wait for them. */
#include <fcntl.h>
#include <string.h>
#include <sys/signalfd.h>

#include "user/os/os.h"

enum { SET_SIZE = 8 };

/* Linux clears other flags. The two numbers are SA_RESTORER and SA_EXPOSE_TAGBITS. */
#define ACTION_FLAGS                                                                   \
    (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | \
     SA_RESETHAND | 0x04000000 | 0x800)

static int get_set(struct pmu_os *os, uint64_t va, uint64_t *set)
{
    uint8_t bytes[SET_SIZE] = {0};
    int result = pmu_os_get(os, va, bytes, sizeof bytes);

    *set = pmu_os_decode_set(os, bytes);
    return result;
}

static int put_set(struct pmu_os *os, uint64_t va, uint64_t set)
{
    uint8_t bytes[SET_SIZE];

    pmu_os_encode_set(os, set, bytes);
    return pmu_os_put(os, va, bytes, sizeof bytes);
}

int pmu_os_block_for_call(struct pmu_os *os, uint64_t va, uint64_t size)
{
    uint64_t set;

    if (os->task->call.has_blocked)
        return 0;
    if (va && size != SET_SIZE)
        return -EINVAL;
    if (!va || get_set(os, va, &set))
        return va ? -EFAULT : 0;
    os->task->signals.saved = os->task->signals.blocked;
    os->task->signals.restore_saved = true;
    pmu_os_block(os, set);
    return 0;
}

int64_t pmu_os_unblock_after_call(struct pmu_os *os, int64_t result)
{
    if (result != -EINTR && result != PMU_OS_BLOCKED && os->task->signals.restore_saved) {
        pmu_os_block(os, os->task->signals.saved);
        os->task->signals.restore_saved = false;
    }
    return result;
}

static int64_t sys_rt_sigaction(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_abi_layout *layout = &os->abi->sigaction;
    uint64_t mask_offset = layout->size - SET_SIZE, field[PMU_ABI_MAX_FIELDS], mask;
    int signal = pmu_os_host_signal(os, arg[0]);

    if (arg[3] != SET_SIZE || signal <= 0 || (arg[1] && (signal == SIGKILL || signal == SIGSTOP)))
        return -EINVAL;

    struct pmu_os_action old = os->group->handlers->actions[signal];
    if (arg[1]) {
        if (pmu_os_get_struct(os, arg[1], layout, field) ||
            get_set(os, arg[1] + mask_offset, &mask))
            return -EFAULT;
        os->group->handlers->actions[signal] = (struct pmu_os_action){
            field[PMU_SIGACTION_HANDLER], field[PMU_SIGACTION_RESTORER], mask & ~PMU_OS_UNBLOCKABLE,
            pmu_abi_to_host(os->abi, PMU_ABI_ACTION_FLAGS, field[PMU_SIGACTION_FLAGS]) &
                ACTION_FLAGS};
        if (pmu_os_ignores(os, os->group, signal))
            pmu_os_drop_from_group(os->group, PMU_OS_SIGNAL_BIT(signal));
    }
    if (!arg[2])
        return 0;

    uint64_t flags = pmu_abi_to_guest(os->abi, PMU_ABI_ACTION_FLAGS, old.flags);
    return pmu_os_put_struct(os, arg[2], layout,
                             (uint64_t[PMU_ABI_MAX_FIELDS]){old.handler, flags, old.restorer}) |
           put_set(os, arg[2] + mask_offset, old.mask);
}

static int64_t sys_rt_sigprocmask(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t old = os->task->signals.blocked, set;
    uint32_t how = pmu_abi_to_host(os->abi, PMU_ABI_MASK_HOW, arg[0]);

    if (arg[3] != SET_SIZE)
        return -EINVAL;
    if (arg[1]) {
        if (how > SIG_SETMASK ||
            pmu_abi_to_guest(os->abi, PMU_ABI_MASK_HOW, how) != (uint32_t)arg[0])
            return -EINVAL;
        if (get_set(os, arg[1], &set))
            return -EFAULT;
        pmu_os_block(os, how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set);
    }
    return arg[2] ? put_set(os, arg[2], old) : 0;
}

static int64_t sys_rt_sigpending(struct pmu_os *os, const uint64_t *arg)
{
    uint8_t bytes[SET_SIZE];

    pmu_os_encode_set(os, pmu_os_pending(os) & os->task->signals.blocked, bytes);
    return arg[1] > SET_SIZE ? -EINVAL : pmu_os_put(os, arg[0], bytes, arg[1]);
}

static int64_t sys_sigaltstack(struct pmu_os *os, const uint64_t *arg)
{
    uint8_t old[3 * sizeof(uint64_t)], wanted[sizeof old];
    size_t size = 3 * (size_t)os->abi->word;
    int result = arg[0] ? pmu_os_get(os, arg[0], wanted, size) : 0;

    pmu_os_encode_stack(os, old);
    if (!result && arg[0])
        result = pmu_os_set_stack(os, wanted);
    return !result && arg[1] ? pmu_os_put(os, arg[1], old, size) : result;
}

PMU_OS_DEFINE(pause, pmu_os_wait(os, PMU_OS_FOREVER))

static int64_t sys_rt_sigsuspend(struct pmu_os *os, const uint64_t *arg)
{
    int result = arg[0] ? pmu_os_block_for_call(os, arg[0], arg[1]) : -EFAULT;

    return result ? result : sys_pause(os, arg);
}

static int64_t sys_rt_sigtimedwait(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t set, timeout_ns;
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
    int result = arg[3] == SET_SIZE ? get_set(os, arg[0], &set) : -EINVAL;

    if (!result)
        result = pmu_os_get_timeout(os, arg[2], 1, &timeout_ns);
    if (result)
        return result;

    os->task->call.signals = set & ~PMU_OS_UNBLOCKABLE;

    struct pmu_siginfo signal = pmu_os_take(os, os->task->call.signals);
    if (!signal.signal)
        return (result = pmu_os_wait(os, timeout_ns)) ? result : -EAGAIN;
    /* It may have been chosen for more signals than the one that it takes. */
    os->task->call.signals = 0;
    pmu_os_retarget(os, os->group, set);
    pmu_os_encode_info(os, signal, info);
    if (arg[1] && pmu_os_put(os, arg[1], info, sizeof info))
        return -EFAULT;
    return pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, signal.signal);
}

static int64_t sys_signalfd4(struct pmu_os *os, const uint64_t *arg)
{
    int descriptor = (int)arg[0];
    uint64_t set;

    if (arg[2] != SET_SIZE)
        return -EINVAL;
    if (get_set(os, arg[1], &set))
        return -EFAULT;
    if (descriptor == -1 &&
        (descriptor = pmu_os_install_own(
             os, PMU_OS_SIGNALFD, (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, arg[3]))) < 0)
        return descriptor;

    struct pmu_os_file *file = pmu_os_file(os, descriptor);
    if (!file || file->type != PMU_OS_SIGNALFD)
        return file ? -EINVAL : -EBADF;
    file->signals = set & ~PMU_OS_UNBLOCKABLE;
    pmu_os_file_changed(file);
    return descriptor;
}

PMU_OS_OLDER_FORM(signalfd, signalfd4, arg[0], arg[1], arg[2])

int64_t pmu_os_read_signals(struct pmu_os *os, uint64_t set, size_t size)
{
    struct signalfd_siginfo *next = (struct signalfd_siginfo *)os->buffer;
    int64_t done = 0;

    if (size < sizeof *next)
        return -EINVAL;
    for (struct pmu_siginfo signal;
         size - done >= sizeof *next && (signal = pmu_os_take(os, set)).signal;
         next++, done += sizeof *next) {
        uint64_t value = pmu_os_signal_value(os, signal);
#define STORE(member, value) pmu_abi_store(os->abi, &next->member, sizeof next->member, value)
        memset(next, 0, sizeof *next);
        STORE(ssi_signo, pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, signal.signal));
        STORE(ssi_code, signal.code);
        STORE(ssi_pid, signal.sender);
        STORE(ssi_uid, signal.sender ? os->uid.real : 0);
        if (signal.code > 0) {
            STORE(ssi_status, value);
        } else {
            /* The int of a union sigval is its first bytes. */
            STORE(ssi_ptr, value);
            STORE(ssi_int, os->abi->big_endian ? value >> (8 * os->abi->word - 32) : value);
        }
#undef STORE
    }
    return done ? done : -EAGAIN;
}

const struct pmu_os_call pmu_os_signal_calls[] = {
    PMU_OS_CALL(rt_sigaction),
    PMU_OS_CALL(rt_sigprocmask),
    PMU_OS_CALL(rt_sigpending),
    PMU_OS_CALL(rt_sigsuspend),
    PMU_OS_CALL(rt_sigtimedwait),
    {"rt_sigreturn", pmu_os_leave_handler, 0},
    PMU_OS_CALL(sigaltstack),
    PMU_OS_CALL(pause),
    PMU_OS_CALL(signalfd),
    PMU_OS_CALL(signalfd4),
    {0},
};
