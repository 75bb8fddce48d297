/* The calls that set up, send and wait for signals. */
#include "machine/process/os/os.h"

enum { SET_SIZE = 8, MIN_ALTERNATE_STACK = 2048 };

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

int pmu_os_block_for_call(struct pmu_os *os, uint64_t va)
{
    uint64_t set;

    if (!va || get_set(os, va, &set))
        return va ? -EFAULT : 0;
    os->signals.saved = os->signals.blocked;
    os->signals.restore_saved = true;
    pmu_os_block(os, set);
    return 0;
}

static int64_t sys_rt_sigaction(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_abi_layout *layout = &os->abi->sigaction;
    uint64_t mask_offset = layout->size - SET_SIZE, field[PMU_ABI_MAX_FIELDS], mask;
    int signal = host_signal(os, arg[0]);

    if (signal <= 0 || (arg[1] && (signal == SIGKILL || signal == SIGSTOP)))
        return -EINVAL;

    struct pmu_os_action old = os->signals.actions[signal];
    if (arg[1]) {
        if (pmu_os_get_struct(os, arg[1], layout, field) ||
            get_set(os, arg[1] + mask_offset, &mask))
            return -EFAULT;
        os->signals.actions[signal] = (struct pmu_os_action){
            field[PMU_ACTION_HANDLER], field[PMU_ACTION_RESTORER], mask,
            pmu_abi_to_host(os->abi, PMU_ABI_ACTION_FLAGS, field[PMU_ACTION_FLAGS])};
        while (field[PMU_ACTION_HANDLER] == (uintptr_t)SIG_IGN &&
               pmu_os_take(os, PMU_OS_SIGNAL_BIT(signal)).signal)
            continue;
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

    if (arg[1]) {
        if (how > SIG_SETMASK)
            return -EINVAL;
        if (get_set(os, arg[1], &set))
            return -EFAULT;
        pmu_os_block(os, how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set);
    }
    return arg[2] ? put_set(os, arg[2], old) : 0;
}

static int64_t sys_rt_sigpending(struct pmu_os *os, const uint64_t *arg)
{
    return put_set(os, arg[0], pmu_os_pending(os) & os->signals.blocked);
}

static int64_t sys_sigaltstack(struct pmu_os *os, const uint64_t *arg)
{
    unsigned word = os->abi->word;
    struct pmu_abi_layout layout = {3 * word, {{0, word}, {word, sizeof(int)}, {2 * word, word}}};
    uint64_t field[PMU_ABI_MAX_FIELDS];
    uint8_t old[3 * sizeof(uint64_t)];

    pmu_os_encode_stack(os, old);
    if (arg[0]) {
        if (pmu_os_get_struct(os, arg[0], &layout, field))
            return -EFAULT;
        if (pmu_abi_load(os->abi, old + word, sizeof(int)) == SS_ONSTACK)
            return -EPERM;

        bool disable = field[1] & SS_DISABLE;
        if (!disable && field[2] < MIN_ALTERNATE_STACK)
            return -ENOMEM;
        os->signals.stack_start = disable ? 0 : field[0];
        os->signals.stack_size = disable ? 0 : field[2];
    }
    return arg[1] ? pmu_os_put(os, arg[1], old, layout.size) : 0;
}

/* There is no other process to send one to. */
static int64_t send_signal(struct pmu_os *os, int target, uint64_t guest, int code, uint64_t value)
{
    int signal = host_signal(os, guest);

    if (signal < 0)
        return signal;
    if (target != PMU_PROCESS_PID)
        return -ESRCH;
    return !signal || pmu_os_raise(os, (struct pmu_os_pending){signal, code, value}) ? 0 : -EAGAIN;
}

static int64_t sys_kill(struct pmu_os *os, const uint64_t *arg)
{
    bool own_group = (int)arg[0] == 0 || (int)arg[0] == -PMU_PROCESS_PID;

    return send_signal(os, own_group ? PMU_PROCESS_PID : (int)arg[0], arg[1], SI_USER, 0);
}

static int64_t sys_tkill(struct pmu_os *os, const uint64_t *arg)
{
    return send_signal(os, (int)arg[0], arg[1], SI_TKILL, 0);
}

static int64_t sys_rt_sigqueueinfo(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t value, offset = pmu_align_up(3 * sizeof(int), os->abi->word) + 2 * sizeof(int);

    if (pmu_os_get_numbers(os, arg[2] + offset, os->abi->word, &value, 1))
        return -EFAULT;
    return send_signal(os, (int)arg[0], arg[1], SI_QUEUE, value);
}

static int64_t sys_rt_sigsuspend(struct pmu_os *os, const uint64_t *arg)
{
    int result = pmu_os_block_for_call(os, arg[0]);

    return result ? result : pmu_os_wait(os, PMU_OS_FOREVER, pmu_os_heeded(os));
}

PMU_OS_OLDER_FORM(tgkill, tkill, arg[1], arg[2])
PMU_OS_OLDER_FORM(rt_tgsigqueueinfo, rt_sigqueueinfo, arg[1], arg[2], arg[3])
PMU_OS_OLDER_FORM(pause, rt_sigsuspend, 0)

static int64_t sys_rt_sigtimedwait(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t set, timeout_ns;
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
    int result = get_set(os, arg[0], &set);

    if (!result)
        result = pmu_os_get_timeout(os, arg[2], 1, &timeout_ns);
    if (result)
        return result;

    uint64_t blocked = os->signals.blocked;
    pmu_os_block(os, blocked | set);
    result = pmu_os_wait(os, timeout_ns, set | pmu_os_heeded(os));
    pmu_os_block(os, blocked);

    struct pmu_os_pending signal = pmu_os_take(os, set & ~PMU_OS_SIGNAL_BIT(SIGKILL));
    if (!signal.signal)
        return result ? result : -EAGAIN;
    pmu_os_encode_info(os, signal, info);
    if (arg[1] && pmu_os_put(os, arg[1], info, sizeof info))
        return -EFAULT;
    return pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, signal.signal);
}

const struct pmu_os_call pmu_os_signal_calls[] = {
    {"rt_sigaction", sys_rt_sigaction, 0},
    {"rt_sigprocmask", sys_rt_sigprocmask, 0},
    {"rt_sigpending", sys_rt_sigpending, 0},
    {"rt_sigsuspend", sys_rt_sigsuspend, 0},
    {"rt_sigtimedwait", sys_rt_sigtimedwait, 0},
    {"rt_sigqueueinfo", sys_rt_sigqueueinfo, 0},
    {"rt_tgsigqueueinfo", sys_rt_tgsigqueueinfo, 0},
    {"sigaltstack", sys_sigaltstack, 0},
    {"kill", sys_kill, 0},
    {"tkill", sys_tkill, 0},
    {"tgkill", sys_tgkill, 0},
    {"pause", sys_pause, 0},
    {0},
};
