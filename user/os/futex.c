/*
 * futex. Locks with priority inheritance work as locks, but no task has a priority to inherit. A
 * futex in a file that the host's processes can map too may wake one of those, or be woken by it.
 */
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/os/os.h"

enum { ROBUST_HEAD_WORDS = 3, MOST_ROBUST = 2048 };

/* A futex as one call names it. */
struct futex {
    uint64_t va;
    struct pmu_os_futex key;
    void *on_host; /* null if no process of the host's can reach it */
};

static bool is_open_to_host(struct pmu_os *os, const struct pmu_region *region)
{
    const struct pmu_os_file *file = pmu_os_mapped_file(os, region->file);
    struct stat status;

    return file && (file->inherited || (!fstat(file->host, &status) && status.st_nlink));
}

static int locate(struct pmu_os *os, uint64_t va, bool private, struct futex *futex)
{
    const struct pmu_region *region = private ? NULL : pmu_space_find(os->space, va);

    *futex = (struct futex){.va = va, .key = {.space = os->task->machine->mm->serial, .at = va}};
    if (va % sizeof(uint32_t))
        return -EINVAL;
    if (!private && !region)
        return -EFAULT;
    if (!region || !region->shared || !region->file)
        return 0;
    futex->key = (struct pmu_os_futex){.file = region->file, .at = pmu_region_offset(region, va)};
    if (is_open_to_host(os, region))
        futex->on_host = pmu_os_share_mapped(os, region->file, futex->key.at);
    return 0;
}

static bool is_same(struct pmu_os_futex a, struct pmu_os_futex b)
{
    return a.space == b.space && a.file == b.file && a.at == b.at;
}

static struct pmu_os_queue *queue_of(struct pmu_os *os, struct pmu_os_futex key)
{
    return &os->futexes
                .queues[pmu_hash(key.at ^ (key.space ^ key.file) << 40) % PMU_OS_FUTEX_QUEUES];
}

/* The first that waits on a futex, from `waiter` on in its queue. */
static struct pmu_os_waiter *find_waiter(struct pmu_os_waiter *waiter, struct pmu_os_futex key)
{
    while (waiter && !is_same(waiter->task->call.futex.key, key))
        waiter = waiter->next;
    return waiter;
}

static struct pmu_os_waiter *first_waiter(struct pmu_os *os, const struct futex *futex)
{
    return find_waiter(queue_of(os, futex->key)->first, futex->key);
}

static void grant(struct pmu_os *os, struct pmu_os_task *task)
{
    task->call.futex.woken = true;
    pmu_os_wake(os, task);
}

static int get_word(struct pmu_os *os, uint64_t va, uint32_t *value)
{
    uint64_t word;
    int result = pmu_os_get_numbers(os, va, sizeof *value, &word, 1);

    *value = word;
    return result;
}

/* As on Linux, a `count` of 0 still wakes one. */
static int64_t wake(struct pmu_os *os, const struct futex *futex, int count, uint32_t bits)
{
    int64_t woken = 0, more = 0;

    for (struct pmu_os_waiter *waiter = first_waiter(os, futex), *next;
         waiter && (!woken || woken < count); waiter = next) {
        const struct pmu_os_futex_wait *wait = &waiter->task->call.futex;

        next = find_waiter(waiter->next, futex->key);
        if (wait->is_pi || wait->wants_pi)
            return -EINVAL;
        if (wait->bits & bits) {
            grant(os, waiter->task);
            woken++;
        }
    }
    if (futex->on_host && woken < count)
        more = syscall(SYS_futex, futex->on_host, FUTEX_WAKE_BITSET, count - woken, 0, 0, bits);
    return more < 0 ? -errno : woken + more;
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
        pmu_os_take_sent_signals(os);
        if (pmu_os_is_interrupted(os))
            return -EINTR;
        result = pmu_host_result(syscall(SYS_futex, word, FUTEX_WAIT_BITSET, image,
                                         timeout_ns == PMU_OS_FOREVER ? NULL : &deadline, 0, bits));
    } while (result == -EINTR);
    return (int)result;
}

/* A timeout is relative only for FUTEX_WAIT, and always by the date for FUTEX_LOCK_PI. */
static int get_timeout(struct pmu_os *os, const uint64_t *arg, uint64_t *timeout_ns)
{
    int operation = (int)arg[1] & FUTEX_CMD_MASK;
    bool by_date = arg[1] & FUTEX_CLOCK_REALTIME || operation == FUTEX_LOCK_PI;
    int result = pmu_os_get_timeout(os, arg[3], 1, timeout_ns);

    if (!result && arg[3] && operation != FUTEX_WAIT)
        *timeout_ns =
            pmu_os_time_until(os, by_date ? CLOCK_REALTIME : CLOCK_MONOTONIC, *timeout_ns);
    return result;
}

/* Queues the running task on the futex that its call's progress names. */
static int sleep_on(struct pmu_os *os, uint64_t timeout_ns)
{
    const struct pmu_os_futex_wait *wait = &os->task->call.futex;
    int result = pmu_os_wait(os, timeout_ns);

    pmu_os_join(os, queue_of(os, wait->key));
    if (wait->is_pi)
        pmu_os_join(os, &os->futexes.owner_ended);
    if (result != -EINTR)
        return result ? result : -ETIMEDOUT;
    if (wait->is_pi || wait->wants_pi)
        return wait->is_pi && wait->wants_pi ? -EAGAIN : PMU_OS_RESTART_ALWAYS;
    return timeout_ns == PMU_OS_FOREVER ? PMU_OS_RESTART : -EINTR;
}

static int64_t wait_on(struct pmu_os *os, const uint64_t *arg, const struct futex *futex,
                       uint32_t bits)
{
    struct pmu_os_progress *call = &os->task->call;
    uint64_t timeout_ns;
    uint32_t value;
    int result = get_timeout(os, arg, &timeout_ns);

    if (result || (result = get_word(os, futex->va, &value)))
        return result;
    /* A task that was woken for another reason may have missed a wake-up meanwhile. */
    if (call->has_blocked && (value != (uint32_t)arg[2] || !is_same(call->futex.key, futex->key))) {
        result = sleep_on(os, timeout_ns);
        return result != PMU_OS_BLOCKED ? result : call->futex.wants_pi ? -EAGAIN : 0;
    }
    if (value != (uint32_t)arg[2])
        return -EAGAIN;
    call->futex.key = futex->key;
    call->futex.bits = bits;
    if (futex->on_host && os->live_tasks > 1) {
        pmu_os_join_outside(os);
    } else if (futex->on_host && !call->has_deadline) {
        result = wait_on_host(os, futex->on_host, value, bits, timeout_ns);
        if (result != -ETIMEDOUT && result != -EINTR)
            return result;
    }
    return sleep_on(os, timeout_ns);
}

/*
 * Tries to give a lock with priority inheritance to a task. Gives 0, -EAGAIN if it must wait, or
 * another error. A task that `has_waited` inherits the lock of an owner that has ended.
 */
static int take_lock(struct pmu_os *os, uint64_t va, int tid, bool has_waited, bool contended)
{
    uint32_t value;

    if (get_word(os, va, &value))
        return -EFAULT;

    int owner = (int)(value & FUTEX_TID_MASK);
    if (owner == tid)
        return -EDEADLK;
    if (owner && pmu_os_find_live_task(os, owner))
        return pmu_os_put_int(os, va, value | FUTEX_WAITERS) ? -EFAULT : -EAGAIN;
    if (owner && !has_waited)
        return -ESRCH;
    return pmu_os_put_int(os, va,
                          tid | (value & FUTEX_OWNER_DIED) | (owner ? FUTEX_OWNER_DIED : 0) |
                              (contended || has_waited ? FUTEX_WAITERS : 0));
}

static int64_t lock(struct pmu_os *os, const uint64_t *arg, const struct futex *futex,
                    bool may_wait)
{
    struct pmu_os_progress *call = &os->task->call;
    uint64_t timeout_ns = 0;
    int result = may_wait ? get_timeout(os, arg, &timeout_ns) : 0;

    if (!result)
        result =
            take_lock(os, futex->va, os->task->tid, call->has_blocked, first_waiter(os, futex));
    if (result != -EAGAIN || !may_wait)
        return result;
    call->futex.key = futex->key;
    call->futex.is_pi = true;
    return sleep_on(os, timeout_ns);
}

static int64_t unlock(struct pmu_os *os, const struct futex *futex)
{
    struct pmu_os_waiter *waiter = first_waiter(os, futex);
    uint32_t value;

    if (get_word(os, futex->va, &value))
        return -EFAULT;
    if ((int)(value & FUTEX_TID_MASK) != os->task->tid)
        return -EPERM;
    if (waiter && !waiter->task->call.futex.is_pi)
        return -EINVAL;
    if (pmu_os_put_int(os, futex->va, waiter ? waiter->task->tid | FUTEX_WAITERS : 0))
        return -EFAULT;
    if (waiter)
        grant(os, waiter->task);
    return 0;
}

static int64_t wait_for_requeue(struct pmu_os *os, const uint64_t *arg, const struct futex *futex,
                                const struct futex *second)
{
    struct pmu_os_futex_wait *wait = &os->task->call.futex;

    if (is_same(futex->key, second->key))
        return -EINVAL;
    if (wait->is_pi)
        return lock(os, arg, second, true);
    wait->wants_pi = true;
    wait->requeue_to = second->key;
    return wait_on(os, arg, futex, FUTEX_BITSET_MATCH_ANY);
}

/* Moves a waiter to a lock with priority inheritance, or gives it that. Returns 0 or an error. */
static int move_to_lock(struct pmu_os *os, struct pmu_os_waiter *waiter, const struct futex *lock)
{
    struct pmu_os_task *task = waiter->task;

    if (!is_same(task->call.futex.requeue_to, lock->key))
        return -EINVAL;

    int result = take_lock(os, lock->va, task->tid, false, true);
    if (result && result != -EAGAIN)
        return result;
    task->call.futex.is_pi = true;
    task->call.futex.woken = !result;
    /* If the lock is taken, the task finds that when it runs, and waits for it. */
    pmu_os_wake(os, task);
    return 0;
}

static int64_t requeue(struct pmu_os *os, const uint64_t *arg, const struct futex *futex,
                       const struct futex *second)
{
    int operation = (int)arg[1] & FUTEX_CMD_MASK;
    bool to_lock = operation == FUTEX_CMP_REQUEUE_PI;
    int64_t wakes = (int)arg[2], most = wakes + (int)arg[3], done = 0;
    uint32_t value = arg[5];

    if (wakes < 0 || (int)arg[3] < 0 ||
        (to_lock && (wakes != 1 || is_same(futex->key, second->key))))
        return -EINVAL;
    if (operation != FUTEX_REQUEUE && get_word(os, futex->va, &value))
        return -EFAULT;
    if (value != (uint32_t)arg[5])
        return -EAGAIN;
    /* The host's waiters cannot be moved, but any waiter must allow for being woken. */
    if (futex->on_host && !to_lock)
        return wake(os, futex, (int)pmu_min(most, INT_MAX), FUTEX_BITSET_MATCH_ANY);
    for (struct pmu_os_waiter *waiter = first_waiter(os, futex), *next; waiter && done < most;
         waiter = next, done++) {
        struct pmu_os_futex_wait *wait = &waiter->task->call.futex;
        int result = wait->wants_pi == to_lock && !wait->is_pi ? 0 : -EINVAL;

        next = find_waiter(waiter->next, futex->key);
        if (result || (to_lock && (result = move_to_lock(os, waiter, second))))
            return result;
        if (!to_lock && done < wakes) {
            grant(os, waiter->task);
        } else if (!to_lock && !is_same(futex->key, second->key)) {
            wait->key = second->key;
            pmu_os_requeue(waiter, queue_of(os, second->key));
        }
    }
    return done;
}

static int64_t wake_after_operation(struct pmu_os *os, const uint64_t *arg,
                                    const struct futex *futex, const struct futex *second)
{
    unsigned operation = pmu_bits(arg[5], 28, 3), test = pmu_bits(arg[5], 24, 4);
    int32_t operand = (int32_t)pmu_sign_extend(pmu_bits(arg[5], 12, 12), 12);
    int32_t limit = (int32_t)pmu_sign_extend(pmu_bits(arg[5], 0, 12), 12);
    uint32_t old, with = pmu_bits(arg[5], 31, 1) ? PMU_BIT(operand & 31) : (uint32_t)operand;

    if (operation > FUTEX_OP_XOR || test > FUTEX_OP_CMP_GE)
        return -ENOSYS;
    if (get_word(os, second->va, &old))
        return -EFAULT;

    int32_t was = (int32_t)old;
    const uint32_t results[] = {with, old + with, old | with, old & ~with, old ^ with};
    const bool passes[] = {was == limit, was != limit, was<limit, was <= limit, was> limit,
                           was >= limit};
    if (pmu_os_put_int(os, second->va, results[operation]))
        return -EFAULT;

    int64_t first = wake(os, futex, (int)arg[2], FUTEX_BITSET_MATCH_ANY);
    int64_t more = passes[test] ? wake(os, second, (int)arg[3], FUTEX_BITSET_MATCH_ANY) : 0;
    return first < 0 || more < 0 ? -EINVAL : first + more;
}

static int64_t sys_futex(struct pmu_os *os, const uint64_t *arg)
{
    int operation = (int)arg[1] & FUTEX_CMD_MASK;
    bool has_bits = operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAKE_BITSET;
    bool has_second = (operation >= FUTEX_REQUEUE && operation <= FUTEX_WAKE_OP) ||
                      operation == FUTEX_WAIT_REQUEUE_PI || operation == FUTEX_CMP_REQUEUE_PI;
    uint32_t bits = has_bits ? arg[5] : FUTEX_BITSET_MATCH_ANY;
    struct futex futex, second = {0};

    if (os->task->call.futex.woken)
        return 0;
    if (arg[1] & FUTEX_CLOCK_REALTIME && operation != FUTEX_WAIT_BITSET &&
        operation != FUTEX_WAIT_REQUEUE_PI && operation != FUTEX_LOCK_PI2)
        return -ENOSYS;

    int result = bits ? locate(os, arg[0], arg[1] & FUTEX_PRIVATE_FLAG, &futex) : -EINVAL;
    if (result ||
        (has_second && (result = locate(os, arg[4], arg[1] & FUTEX_PRIVATE_FLAG, &second))))
        return result;
    switch (operation) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return wait_on(os, arg, &futex, bits);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return wake(os, &futex, (int)arg[2], bits);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_CMP_REQUEUE_PI:
        return requeue(os, arg, &futex, &second);
    case FUTEX_WAKE_OP:
        return wake_after_operation(os, arg, &futex, &second);
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
    case FUTEX_TRYLOCK_PI:
        return lock(os, arg, &futex, operation != FUTEX_TRYLOCK_PI);
    case FUTEX_UNLOCK_PI:
        return unlock(os, &futex);
    case FUTEX_WAIT_REQUEUE_PI:
        return wait_for_requeue(os, arg, &futex, &second);
    default:
        return -ENOSYS;
    }
}

static void wake_one(struct pmu_os *os, uint64_t va)
{
    struct futex futex;

    if (!locate(os, va, false, &futex))
        wake(os, &futex, 1, FUTEX_BITSET_MATCH_ANY);
}

/* The low bit of an entry of a robust list marks a lock with priority inheritance. */
static void abandon(struct pmu_os *os, int tid, uint64_t entry, int64_t offset, bool is_pending)
{
    uint64_t va = (entry & ~UINT64_C(1)) + offset;
    uint32_t value;

    if (va % sizeof value || get_word(os, va, &value))
        return;

    int owner = (int)(value & FUTEX_TID_MASK);
    if (owner == tid)
        pmu_os_put_int(os, va, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
    if (!(entry & 1) && (owner == tid ? value & FUTEX_WAITERS : is_pending && !owner))
        wake_one(os, va);
}

void pmu_os_release_futexes(struct pmu_os *os, struct pmu_os_task *task)
{
    enum { FIRST, OFFSET, PENDING };
    unsigned word = os->abi->word;
    uint64_t head[ROBUST_HEAD_WORDS];

    if (task->robust_list &&
        !pmu_os_get_numbers(os, task->robust_list, word, head, ROBUST_HEAD_WORDS)) {
        int64_t offset = pmu_os_signed(os, head[OFFSET]);
        uint64_t entry = head[FIRST], next;

        for (unsigned i = 0; i < MOST_ROBUST && entry != task->robust_list &&
                             !pmu_os_get_numbers(os, entry & ~UINT64_C(1), word, &next, 1);
             i++, entry = next)
            if (entry != head[PENDING])
                abandon(os, task->tid, entry, offset, false);
        if (head[PENDING])
            abandon(os, task->tid, head[PENDING], offset, true);
    }
    if (task->clear_tid && task->mm->users > 1) {
        pmu_os_put_int(os, task->clear_tid, 0);
        wake_one(os, task->clear_tid);
    }
    task->robust_list = task->clear_tid = 0;
}

static int64_t sys_set_robust_list(struct pmu_os *os, const uint64_t *arg)
{
    if (arg[1] != ROBUST_HEAD_WORDS * (uint64_t)os->abi->word)
        return -EINVAL;
    os->task->robust_list = arg[0];
    return 0;
}

static int64_t sys_get_robust_list(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_os_task *task = pmu_os_find_task(os, (int)arg[0]);
    unsigned word = os->abi->word;

    return !task
               ? -ESRCH
               : pmu_os_put_numbers(os, arg[1], word, &task->robust_list, 1) |
                     pmu_os_put_numbers(os, arg[2], word, &(uint64_t){ROBUST_HEAD_WORDS * word}, 1);
}

const struct pmu_os_call pmu_os_futex_calls[] = {
    PMU_OS_CALL(futex),
    PMU_OS_CALL(set_robust_list),
    PMU_OS_CALL(get_robust_list),
    {0},
};
