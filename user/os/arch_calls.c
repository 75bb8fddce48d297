/* The system calls that only some architectures have, or that take other arguments on one. */
#include <string.h>
#include <sys/prctl.h>

#include "cpu/x86.h"
#include "user/os/os.h"

/* Defines sys_NAME as the common call of that name, with the given arguments. */
#define REARRANGED(name, common, ...) \
    PMU_OS_DEFINE(name, pmu_os_invoke(os, #common, PMU_OS_ARGS(__VA_ARGS__)))

static int64_t sys_llseek(struct pmu_os *os, const uint64_t *arg)
{
    int64_t result = pmu_os_invoke(os, "lseek", PMU_OS_ARGS(arg[0], arg[1] << 32 | arg[2], arg[4]));

    return result < 0 ? result
                      : pmu_os_put_numbers(os, arg[3], sizeof result, &(uint64_t){result}, 1);
}

static int save_context(struct pmu_os *os, uint64_t va)
{
    uint8_t mask[8];

    pmu_os_encode_set(os, os->task->signals.blocked, mask);
    return os->abi->save_context(&os->thread, va, mask);
}

static int64_t load_context(struct pmu_os *os, uint64_t va, bool with_mask)
{
    uint8_t mask[8];

    if (os->abi->load_context(&os->thread, va, mask))
        pmu_os_bad_frame(os);
    else if (with_mask)
        pmu_os_block(os, pmu_os_decode_set(os, mask));
    return PMU_OS_NO_RESULT;
}

/* The socket calls by number, with their arguments in memory. */
static int64_t sys_socketcall(struct pmu_os *os, const uint64_t *arg)
{
    static const struct {
        const char *name;
        unsigned arguments;
    } calls[] = {{"socket", 3},   {"bind", 3},        {"connect", 3},     {"listen", 2},
                 {"accept", 3},   {"getsockname", 3}, {"getpeername", 3}, {"socketpair", 4},
                 {"send", 4},     {"recv", 4},        {"sendto", 6},      {"recvfrom", 6},
                 {"shutdown", 2}, {"setsockopt", 5},  {"getsockopt", 5},  {"sendmsg", 3},
                 {"recvmsg", 3},  {"accept4", 4},     {"recvmmsg", 5},    {"sendmmsg", 4}};
    uint32_t index = arg[0] - 1;
    uint64_t own[PMU_ABI_ARGUMENTS] = {0};

    if (index >= PMU_COUNT(calls))
        return -EINVAL;
    if (pmu_os_get_numbers(os, arg[1], os->abi->word, own, calls[index].arguments))
        return -EFAULT;
    os->task->call_name = calls[index].name;
    return pmu_os_flags_are_known(os, own) ? pmu_os_invoke(os, calls[index].name, own) : -EINVAL;
}

/* x86-64 */

static int64_t sys_arch_prctl(struct pmu_os *os, const uint64_t *arg)
{
    enum { SET_GS = 0x1001, SET_FS, GET_FS, GET_GS, GET_CPUID = 0x1011, SET_CPUID };
    enum { GET_SUPPORTED_STATE = 0x1021, GET_PERMITTED_STATE, REQUEST_STATE, KINDS_OF_STATE = 19 };
    enum { STATE = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE | PMU_X86_STATE_AVX };
    unsigned base = arg[0] == SET_FS || arg[0] == GET_FS ? PMU_X86_FS_BASE : PMU_X86_GS_BASE;

    switch (arg[0]) {
    case GET_FS:
    case GET_GS:
        return pmu_os_put_numbers(os, arg[1], 8, &(uint64_t){pmu_cpu_get(os->cpu, base)}, 1);
    case SET_FS:
    case SET_GS:
        if (arg[1] >= os->abi->user_end)
            return -EPERM;
        os->thread.set_register(&os->thread, base, arg[1]);
        return 0;
    case GET_CPUID:
        return 1;
    case SET_CPUID: /* as from a kernel that cannot make CPUID fault */
        return -ENODEV;
    case GET_SUPPORTED_STATE:
    case GET_PERMITTED_STATE:
        return pmu_os_put_numbers(os, arg[1], 8, &(uint64_t){STATE}, 1);
    case REQUEST_STATE: /* only AMX's can be asked for */
        return arg[1] < KINDS_OF_STATE ? -EOPNOTSUPP : -EINVAL;
    default:
        return -EINVAL;
    }
}

static const struct pmu_os_call x86_64_calls[] = {PMU_OS_CALL(arch_prctl), {0}};

/* sparc64 */

static int64_t sys_getcontext(struct pmu_os *os, const uint64_t *arg)
{
    if (save_context(os, arg[0]))
        pmu_os_bad_frame(os);
    return PMU_OS_NO_RESULT;
}

PMU_OS_DEFINE(setcontext, load_context(os, arg[0], arg[1]))
PMU_OS_DEFINE(getpagesize, (int64_t)os->space->page_size)
/* A restorer comes before the size of the mask. */
REARRANGED(rt_sigaction, rt_sigaction, arg[0], arg[1], arg[2], arg[4])

static const struct pmu_os_call sparc64_calls[] = {
    PMU_OS_CALL(rt_sigaction),
    PMU_OS_CALL(getcontext),
    PMU_OS_CALL(setcontext),
    PMU_OS_CALL(getpagesize),
    PMU_OS_CALL(socketcall),
    {"_llseek", sys_llseek, 0},
    {0},
};

/* 32-bit PowerPC */

static int64_t sys_swapcontext(struct pmu_os *os, const uint64_t *arg)
{
    if (arg[0] && save_context(os, arg[0]))
        return -EFAULT;
    return arg[1] ? load_context(os, arg[1], true) : 0;
}

static int64_t sys_lseek(struct pmu_os *os, const uint64_t *arg)
{
    int64_t result = pmu_os_invoke(os, "lseek", PMU_OS_ARGS(arg[0], (int32_t)arg[1], arg[2]));

    return result > INT32_MAX ? -EOVERFLOW : result;
}

enum { MMAP2_UNIT = 4096 };

/* A 64-bit argument takes two registers, of which the first has an odd number. */
#define PAIR(first) (arg[first] << 32 | arg[(first) + 1])

REARRANGED(mmap2, mmap, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5] * MMAP2_UNIT)
REARRANGED(pread64, pread64, arg[0], arg[1], arg[2], PAIR(4))
REARRANGED(pwrite64, pwrite64, arg[0], arg[1], arg[2], PAIR(4))
REARRANGED(truncate64, truncate, arg[0], PAIR(2))
REARRANGED(ftruncate64, ftruncate, arg[0], PAIR(2))
REARRANGED(fallocate, fallocate, arg[0], arg[1], PAIR(2), PAIR(4))
REARRANGED(fadvise64, fadvise64, arg[0], PAIR(2), (int32_t)arg[4], arg[5])
REARRANGED(fadvise64_64, fadvise64, arg[0], PAIR(2), PAIR(4), arg[1])
REARRANGED(sync_file_range2, sync_file_range, arg[0], PAIR(2), PAIR(4), arg[1])
REARRANGED(ftruncate, ftruncate, arg[0], (int32_t)arg[1])
REARRANGED(truncate, truncate, arg[0], (int32_t)arg[1])

/* Makes the common call that this one is named after, but with 64-bit times. */
static int64_t widen_time(struct pmu_os *os, const uint64_t *arg)
{
    const char *suffix = strstr(os->task->call_name, "_time64");
    char name[32];

    snprintf(name, sizeof name, "%.*s",
             (int)((suffix ? suffix : strstr(os->task->call_name, "64")) - os->task->call_name),
             os->task->call_name);
    os->time_size = sizeof(uint64_t);
    return pmu_os_invoke(os, name, arg);
}

/* The mode makes no difference, since Linux's emulation of an FPU traps in all of them. */
static int64_t sys_prctl(struct pmu_os *os, const uint64_t *arg)
{
    if (arg[0] == PR_SET_FPEXC)
        return arg[1] > PR_FP_EXC_PRECISE ? -EINVAL : 0;
    if (arg[0] == PR_GET_FPEXC)
        return pmu_os_put_int(os, arg[1], PR_FP_EXC_PRECISE);
    return pmu_os_invoke(os, "prctl", arg);
}

static const struct pmu_os_call ppc_calls[] = {
    PMU_OS_CALL(prctl),
    PMU_OS_CALL(swapcontext),
    PMU_OS_CALL(socketcall),
    PMU_OS_CALL(lseek),
    {"_llseek", sys_llseek, 0},
    PMU_OS_CALL(mmap2),
    PMU_OS_CALL(pread64),
    PMU_OS_CALL(pwrite64),
    PMU_OS_CALL(truncate64),
    PMU_OS_CALL(ftruncate64),
    PMU_OS_CALL(fallocate),
    PMU_OS_CALL(fadvise64),
    PMU_OS_CALL(fadvise64_64),
    PMU_OS_CALL(sync_file_range2),
    PMU_OS_CALL(ftruncate),
    PMU_OS_CALL(truncate),
    {"clock_gettime64", widen_time, 0},
    {"clock_getres_time64", widen_time, 0},
    {"clock_nanosleep_time64", widen_time, 0},
    {"timer_gettime64", widen_time, 0},
    {"timer_settime64", widen_time, 0},
    {"timerfd_gettime64", widen_time, 0},
    {"timerfd_settime64", widen_time, 0},
    {"utimensat_time64", widen_time, 0},
    {"pselect6_time64", widen_time, 0},
    {"ppoll_time64", widen_time, 0},
    {"rt_sigtimedwait_time64", widen_time, 0},
    {"futex_time64", widen_time, 0},
    {0},
};

const struct pmu_os_call *pmu_os_arch_calls(enum pmu_arch arch)
{
    return arch == PMU_ARCH_X86_64    ? x86_64_calls
           : arch == PMU_ARCH_SPARC64 ? sparc64_calls
           : arch == PMU_ARCH_PPC8XX  ? ppc_calls
                                      : NULL;
}
