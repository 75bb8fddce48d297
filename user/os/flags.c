/* The flags that each system call accepts. Linux refuses any other with EINVAL, before all else. */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "user/os/os.h"

#define PLAIN PMU_ABI_FAMILIES

enum {
    BY_NAME = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
    FOR_STATUS = BY_NAME | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE,
    RIGHTS = R_OK | W_OK | X_OK,
    ON_DESCRIPTOR = O_CLOEXEC | O_NONBLOCK,
    SOCKET_TYPES = 0xf,
    TIMER_FLAGS = TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
    PROT_ATOMICS = 8, /* PROT_SEM */
};

static const struct rule {
    const char *call;
    unsigned argument;
    enum pmu_abi_family family;
    uint32_t known;
} rules[] = {
    {"accept4", 3, PMU_ABI_OPEN_FLAGS, ON_DESCRIPTOR},
    {"access", 1, PLAIN, RIGHTS},
    {"close_range", 2, PLAIN, CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC},
    {"copy_file_range", 5, PLAIN, 0},
    {"dup3", 2, PMU_ABI_OPEN_FLAGS, O_CLOEXEC},
    {"epoll_create1", 0, PMU_ABI_OPEN_FLAGS, O_CLOEXEC},
    {"eventfd2", 1, PMU_ABI_OPEN_FLAGS, ON_DESCRIPTOR | EFD_SEMAPHORE},
    {"execveat", 4, PLAIN, BY_NAME},
    {"faccessat", 2, PLAIN, RIGHTS},
    {"faccessat2", 2, PLAIN, RIGHTS},
    {"faccessat2", 3, PLAIN, BY_NAME | AT_EACCESS},
    {"fchmodat2", 3, PLAIN, BY_NAME},
    {"fchownat", 4, PLAIN, BY_NAME},
    {"getrandom", 2, PLAIN, GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE},
    {"linkat", 4, PLAIN, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH},
    {"mlock2", 2, PLAIN, MLOCK_ONFAULT},
    {"mlockall", 0, PMU_ABI_LOCK_FLAGS, MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT},
    {"mprotect", 2, PLAIN, PROT_READ | PROT_WRITE | PROT_EXEC | PROT_ATOMICS | PROT_GROWSDOWN},
    {"mremap", 3, PLAIN, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP},
    {"msync", 2, PLAIN, MS_ASYNC | MS_INVALIDATE | MS_SYNC},
    {"newfstatat", 3, PLAIN, FOR_STATUS},
    {"pidfd_open", 1, PMU_ABI_OPEN_FLAGS, O_NONBLOCK},
    {"pidfd_send_signal", 3, PLAIN, 0},
    {"pipe2", 1, PMU_ABI_OPEN_FLAGS, ON_DESCRIPTOR | O_DIRECT},
    {"renameat2", 4, PLAIN, RENAME_NOREPLACE | RENAME_EXCHANGE | RENAME_WHITEOUT},
    {"signalfd4", 3, PMU_ABI_OPEN_FLAGS, ON_DESCRIPTOR},
    {"socket", 1, PMU_ABI_OPEN_FLAGS, ON_DESCRIPTOR | SOCKET_TYPES},
    {"socketpair", 1, PMU_ABI_OPEN_FLAGS, ON_DESCRIPTOR | SOCKET_TYPES},
    {"statx", 2, PLAIN, FOR_STATUS},
    {"statx", 3, PLAIN, ~STATX__RESERVED},
    {"timerfd_create", 1, PMU_ABI_OPEN_FLAGS, ON_DESCRIPTOR},
    {"timerfd_settime", 1, PLAIN, TIMER_FLAGS},
    {"timerfd_settime64", 1, PLAIN, TIMER_FLAGS},
    {"unlinkat", 2, PLAIN, AT_REMOVEDIR},
    {"utimensat", 3, PLAIN, BY_NAME},
    {"utimensat_time64", 3, PLAIN, BY_NAME},
};

bool pmu_os_takes_flags(const char *call)
{
    for (const struct rule *rule = rules; rule < rules + PMU_COUNT(rules); rule++)
        if (!strcmp(rule->call, call))
            return true;
    return false;
}

bool pmu_os_flags_are_known(const struct pmu_os *os, const uint64_t *arg)
{
    for (const struct rule *rule = rules; rule < rules + PMU_COUNT(rules); rule++) {
        if (*rule->call != *os->task->call_name || strcmp(rule->call, os->task->call_name) != 0)
            continue;

        uint32_t known = rule->family == PLAIN
                             ? rule->known
                             : pmu_abi_to_guest(os->abi, rule->family, rule->known);
        if ((uint32_t)arg[rule->argument] & ~known)
            return false;
    }
    return true;
}
