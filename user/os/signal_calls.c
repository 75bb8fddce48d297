/* The calls that set up, send and wait for signals. */
#include "user/os/os.h"

enum { SET_SIZE = 8 };

#define UNBLOCKABLE (PMU_OS_SIGNAL_BIT(SIGKILL) | PMU_OS_SIGNAL_BIT(SIGSTOP))
/* Linux clears other flags. The two numbers are SA_RESTORER and SA_EXPOSE_TAGBITS. */
#define ACTION_FLAGS                                                                   \
    (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | \
     SA_RESETHAND | 0x04000000 | 0x800)

/* Returns the host's number, 0 included, or -EINVAL. */
static int host_signal(const struct pmu_os *os, uint64_t guest)
{
    return (uint32_t)guest <= PMU_ABI_SIGNALS ? (int)pmu_abi_to_host(os->abi, PMU_ABI_SIGNAL, guest)
                                              : -EINVAL;
}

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

    if (va && size != SET_SIZE)
        return -EINVAL;
    if (!va || get_set(os, va, &set))
        return va ? -EFAULT : 0;
    os->signals.saved = os->signals.blocked;
    os->signals.restore_saved = true;
    pmu_os_block(os, set);
    return 0;
}

int64_t pmu_os_unblock_after_call(struct pmu_os *os, int64_t result)
{
    if (result != -EINTR && os->signals.restore_saved) {
        os->signals.blocked = os->signals.saved;
        os->signals.restore_saved = false;
    }
    return result;
}

static int64_t sys_rt_sigaction(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_abi_layout *layout = &os->abi->sigaction;
    uint64_t mask_offset = layout->size - SET_SIZE, field[PMU_ABI_MAX_FIELDS], mask;
    int signal = host_signal(os, arg[0]);

    if (arg[3] != SET_SIZE || signal <= 0 || (arg[1] && (signal == SIGKILL || signal == SIGSTOP)))
        return -EINVAL;

    struct pmu_os_action old = os->signals.actions[signal];
    if (arg[1]) {
        if (pmu_os_get_struct(os, arg[1], layout, field) ||
            get_set(os, arg[1] + mask_offset, &mask))
            return -EFAULT;
        os->signals.actions[signal] = (struct pmu_os_action){
            field[PMU_SIGACTION_HANDLER], field[PMU_SIGACTION_RESTORER], mask & ~UNBLOCKABLE,
            pmu_abi_to_host(os->abi, PMU_ABI_ACTION_FLAGS, field[PMU_SIGACTION_FLAGS]) &
                ACTION_FLAGS};
        pmu_os_drop_ignored(os, signal);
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
    uint64_t old = os->signals.blocked, set;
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

    pmu_os_encode_set(os, pmu_os_pending(os) & os->signals.blocked, bytes);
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

/* There is no other process to send one to. */
static int64_t send_signal(struct pmu_os *os, int target, uint64_t guest, int code, uint64_t value)
{
    int signal = host_signal(os, guest);

    if (signal < 0)
        return signal;
    if (target != PMU_PROCESS_PID)
        return -ESRCH;
    return !signal || pmu_os_raise(os, (struct pmu_siginfo){signal, code, value}) ? 0 : -EAGAIN;
}

static int64_t sys_kill(struct pmu_os *os, const uint64_t *arg)
{
    bool own_group = (int)arg[0] == 0 || (int)arg[0] == -PMU_PROCESS_PID;

    return send_signal(os, own_group ? PMU_PROCESS_PID : (int)arg[0], arg[1], SI_USER, 0);
}

/* Takes a process's and a thread's id, which must be equal here. Returns the id, or an error. */
static int find_thread(const uint64_t *ids)
{
    if ((int)ids[0] <= 0 || (int)ids[1] <= 0)
        return -EINVAL;
    return (int)ids[0] == (int)ids[1] ? (int)ids[0] : -ESRCH;
}

static int64_t sys_tgkill(struct pmu_os *os, const uint64_t *arg)
{
    int thread = find_thread(arg);

    return thread < 0 ? thread : send_signal(os, thread, arg[2], SI_TKILL, 0);
}

static int64_t sys_rt_sigqueueinfo(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t code, value, details = arg[2] + pmu_align_up(3 * sizeof(int), os->abi->word);

    if (pmu_os_get_numbers(os, arg[2] + 2 * sizeof(int), sizeof(int), &code, 1) ||
        pmu_os_get_numbers(os, details + ((int)code > 0 ? 0 : 2 * sizeof(int)), os->abi->word,
                           &value, 1))
        return -EFAULT;
    return send_signal(os, (int)arg[0], arg[1], (int)code, value);
}

static int64_t sys_rt_tgsigqueueinfo(struct pmu_os *os, const uint64_t *arg)
{
    int thread = find_thread(arg);

    return thread < 0 ? thread : sys_rt_sigqueueinfo(os, PMU_OS_ARGS(thread, arg[2], arg[3]));
}

PMU_OS_DEFINE(pause, pmu_os_wait(os, PMU_OS_FOREVER, pmu_os_deliverable(os)))

static int64_t sys_rt_sigsuspend(struct pmu_os *os, const uint64_t *arg)
{
    int result = arg[0] ? pmu_os_block_for_call(os, arg[0], arg[1]) : -EFAULT;

    return result ? result : sys_pause(os, arg);
}

PMU_OS_OLDER_FORM(tkill, tgkill, arg[0], arg[0], arg[1])

static int64_t sys_rt_sigtimedwait(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t set, timeout_ns;
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
    int result = arg[3] == SET_SIZE ? get_set(os, arg[0], &set) : -EINVAL;

    if (!result)
        result = pmu_os_get_timeout(os, arg[2], 1, &timeout_ns);
    if (result)
        return result;

    uint64_t blocked = os->signals.blocked;
    pmu_os_block(os, blocked | set);
    result = pmu_os_wait(os, timeout_ns, set | pmu_os_deliverable(os));
    pmu_os_block(os, blocked);

    struct pmu_siginfo signal = pmu_os_take(os, set & ~PMU_OS_SIGNAL_BIT(SIGKILL));
    if (!signal.signal)
        return result ? result : -EAGAIN;
    pmu_os_encode_info(os, signal, info);
    if (arg[1] && pmu_os_put(os, arg[1], info, sizeof info))
        return -EFAULT;
    return pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, signal.signal);
}

const struct pmu_os_call pmu_os_signal_calls[] = {
    PMU_OS_CALL(rt_sigaction),
    PMU_OS_CALL(rt_sigprocmask),
    PMU_OS_CALL(rt_sigpending),
    PMU_OS_CALL(rt_sigsuspend),
    PMU_OS_CALL(rt_sigtimedwait),
    PMU_OS_CALL(rt_sigqueueinfo),
    PMU_OS_CALL(rt_tgsigqueueinfo),
    {"rt_sigreturn", pmu_os_leave_handler, 0},
    PMU_OS_CALL(sigaltstack),
    PMU_OS_CALL(kill),
    PMU_OS_CALL(tkill),
    PMU_OS_CALL(tgkill),
    PMU_OS_CALL(pause),
    {0},
};
