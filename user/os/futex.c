/* futex. With one thread, only a futex in a shared file can wake another process or be woken. */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/os/os.h"

/* Where the host has the word, or null if no other process can. */
static void *host_word(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_region *region = pmu_space_find(os->space, arg[0]);

    if (arg[1] & FUTEX_PRIVATE_FLAG || !region || !region->shared || !region->file)
        return NULL;
    return pmu_os_share_mapped(os, region->file, pmu_region_offset(region, arg[0]));
}

/* Waits in the host's time, as the waker runs in it. The model's time passes only at a timeout. */
static int wait_on_host(struct pmu_os *os, void *word, uint32_t value, uint32_t bits,
                        uint64_t timeout_ns)
{
    struct timespec deadline;
    uint32_t image;
    long result;

    pmu_abi_store(os->abi, &image, sizeof image, value);
    clock_gettime(CLOCK_MONOTONIC, &deadline);

    uint64_t ns = deadline.tv_nsec + timeout_ns % PMU_NS_PER_SECOND;
    deadline.tv_sec += (time_t)(timeout_ns / PMU_NS_PER_SECOND + ns / PMU_NS_PER_SECOND);
    deadline.tv_nsec = (long)(ns % PMU_NS_PER_SECOND);
    do {
        if (pmu_os_pending(os) & pmu_os_deliverable(os))
            return -EINTR;
        result = pmu_host_result(syscall(SYS_futex, word, FUTEX_WAIT_BITSET, image,
                                         timeout_ns == PMU_OS_FOREVER ? NULL : &deadline, 0, bits));
    } while (result == -EINTR);
    if (result == -ETIMEDOUT)
        pmu_os_wait(os, timeout_ns, 0);
    return (int)result;
}

static int64_t wait_on(struct pmu_os *os, const uint64_t *arg, bool absolute, uint32_t bits)
{
    uint64_t value, timeout_ns;
    int result = pmu_os_get_timeout(os, arg[3], 1, &timeout_ns);

    if (!result)
        result = pmu_os_get_numbers(os, arg[0], sizeof(uint32_t), &value, 1);
    if (result || value != (uint32_t)arg[2])
        return result ? result : -EAGAIN;
    if (absolute && arg[3])
        timeout_ns = pmu_os_time_until(
            os, arg[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC, timeout_ns);

    void *word = host_word(os, arg);
    if (word)
        result = wait_on_host(os, word, value, bits, timeout_ns);
    else
        result = pmu_os_wait(os, timeout_ns, pmu_os_deliverable(os)) ? -EINTR : -ETIMEDOUT;
    return result == -EINTR && !arg[3] ? PMU_OS_RESTART : result;
}

static int64_t wake(struct pmu_os *os, const uint64_t *arg, int count, uint32_t bits)
{
    void *word = host_word(os, arg);

    return word ? pmu_host_result(syscall(SYS_futex, word, FUTEX_WAKE_BITSET, count, 0, 0, bits))
                : 0;
}

/* Waiters that would be moved to the second futex are woken instead, as any waiter must allow. */
static int64_t requeue(struct pmu_os *os, const uint64_t *arg, bool compares)
{
    uint64_t value, count = (uint64_t)(uint32_t)arg[2] + (uint32_t)arg[3];

    if ((int)arg[2] < 0 || (int)arg[3] < 0 || arg[4] % sizeof(uint32_t))
        return -EINVAL;
    if (compares && pmu_os_get_numbers(os, arg[0], sizeof(uint32_t), &value, 1))
        return -EFAULT;
    if (compares && value != (uint32_t)arg[5])
        return -EAGAIN;
    return wake(os, arg, (int)pmu_min(count, INT_MAX), FUTEX_BITSET_MATCH_ANY);
}

static int64_t sys_futex(struct pmu_os *os, const uint64_t *arg)
{
    int operation = (int)arg[1] & FUTEX_CMD_MASK;
    bool has_bits = operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAKE_BITSET;
    uint32_t bits = has_bits ? arg[5] : FUTEX_BITSET_MATCH_ANY;

    if (arg[1] & FUTEX_CLOCK_REALTIME && operation != FUTEX_WAIT_BITSET &&
        operation < FUTEX_WAIT_REQUEUE_PI)
        return -ENOSYS;
    if (!bits || arg[0] % sizeof(uint32_t))
        return -EINVAL;
    switch (operation) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return wait_on(os, arg, has_bits, bits);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return wake(os, arg, (int)arg[2], bits);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        return requeue(os, arg, operation == FUTEX_CMP_REQUEUE);
    default:
        return pmu_os_unsupported(os, "operation", operation, ENOSYS);
    }
}

const struct pmu_os_call pmu_os_futex_calls[] = {
    PMU_OS_CALL(futex),
    {0},
};
