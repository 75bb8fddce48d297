/* madvise, msync, mlock and their kin. Nothing is ever swapped out, and there is one NUMA node. */
#include <linux/membarrier.h>
#include <sys/mman.h>

#include "user/os/memory.h"

enum { ADVICE_DONTNEED_LOCKED = 24, ADVICE_SOFT_OFFLINE = 101 };

static int populate(struct pmu_os *os, uint64_t start, uint64_t end)
{
    return pmu_os_change(os, PMU_JOURNAL_POPULATE, start, end, 0) ? 0 : -EFAULT;
}

static int discard(struct pmu_os *os, uint64_t start, uint64_t end)
{
    pmu_os_change(os, PMU_JOURNAL_DISCARD, start, end, 0);
    return 0;
}

static int set_flags(struct pmu_os *os, uint64_t start, uint64_t end, unsigned cleared,
                     unsigned set)
{
    pmu_os_set_vm_flags(os, start, end, cleared, set);
    return 0;
}

void pmu_os_apply_fork_advice(struct pmu_os *os)
{
    const struct pmu_region *next;

    for (struct pmu_region range = {0}; (next = pmu_tree_next(os->mm->vm_flags, range.end));) {
        range = *next;
        if (range.rights & PMU_OS_NOT_FORKED)
            pmu_os_change(os, PMU_JOURNAL_UNMAP, range.start, range.end, 0);
        else if (range.rights & PMU_OS_WIPED_ON_FORK)
            discard(os, range.start, range.end);
    }
}

/* For the part of a range that lies in one region. */
static int advise(struct pmu_os *os, const struct pmu_region *region, uint64_t start, uint64_t end,
                  int advice)
{
    bool private_anonymous = !region->file && !region->shared;
    bool locked = pmu_tree_bytes(os->mm->vm_flags, start, end, PMU_OS_LOCKED);

    switch (advice) {
    case MADV_DONTNEED:
    case ADVICE_DONTNEED_LOCKED:
        if (locked && advice == MADV_DONTNEED)
            return -EINVAL;
        return region->shared ? 0 : discard(os, start, end);
    case MADV_REMOVE:
        if (locked || private_anonymous)
            return -EINVAL;
        if (!region->shared || pmu_tree_bytes(os->mm->vm_flags, start, end, PMU_OS_NEVER_WRITABLE))
            return -EACCES;
        return pmu_region_has_file(region)
                   ? pmu_os_punch_mapped(os, region->file, pmu_region_offset(region, start),
                                         end - start)
                   : discard(os, start, end);
    case MADV_FREE:
        return locked || !private_anonymous ? -EINVAL : 0;
    case MADV_WIPEONFORK:
        return private_anonymous ? set_flags(os, start, end, 0, PMU_OS_WIPED_ON_FORK) : -EINVAL;
    case MADV_KEEPONFORK:
        return set_flags(os, start, end, PMU_OS_WIPED_ON_FORK, 0);
    case MADV_DONTFORK:
        return set_flags(os, start, end, 0, PMU_OS_NOT_FORKED);
    case MADV_DOFORK:
        return set_flags(os, start, end, PMU_OS_NOT_FORKED, 0);
    case MADV_COLD:
    case MADV_PAGEOUT:
        return locked ? -EINVAL : 0;
    case MADV_POPULATE_READ:
        return region->rights & PROT_READ ? populate(os, start, end) : -EINVAL;
    case MADV_POPULATE_WRITE:
        return region->rights & PROT_WRITE ? populate(os, start, end) : -EINVAL;
    default:
        return 0;
    }
}

static int64_t sys_madvise(struct pmu_os *os, const uint64_t *arg)
{
    int advice = (int)arg[2], result = 0;
    uint64_t start = arg[0], end;

    if (advice == MADV_HWPOISON || advice == ADVICE_SOFT_OFFLINE)
        return -EPERM;
    if (advice < 0 || (advice > MADV_DONTNEED && advice < MADV_FREE) ||
        advice > ADVICE_DONTNEED_LOCKED || !pmu_os_get_range(os, start, arg[1], &end))
        return -EINVAL;

    /* A hole is an error, but what is around it takes the advice. */
    for (const struct pmu_region *region; !result && start < end &&
                                          (region = pmu_space_next(os->space, start)) &&
                                          region->start < end;) {
        uint64_t stop = pmu_min(region->end, end);

        result = advise(os, region, pmu_max(start, region->start), stop, advice);
        start = stop;
    }
    return result || pmu_os_all_mapped(os, arg[0], end) ? result : -ENOMEM;
}

static int64_t sys_msync(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t start = arg[0], end;

    if (start & (os->space->page_size - 1) || (arg[2] & MS_ASYNC && arg[2] & MS_SYNC))
        return -EINVAL;
    if (!pmu_os_get_range(os, start, arg[1], &end))
        return -ENOMEM;
    if (arg[2] & MS_INVALIDATE && pmu_tree_bytes(os->mm->vm_flags, start, end, PMU_OS_LOCKED))
        return -EBUSY;
    for (const struct pmu_region *region;
         arg[2] & MS_SYNC && start < end && (region = pmu_space_next(os->space, start)) &&
         region->start < end;
         start = region->end) {
        int result = pmu_region_has_file(region) && region->shared
                         ? pmu_os_sync_mapped(os, region->file)
                         : 0;

        if (result)
            return result;
    }
    return pmu_os_all_mapped(os, arg[0], end) ? 0 : -ENOMEM;
}

static int64_t sys_mincore(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t end;

    if (arg[0] & (os->space->page_size - 1))
        return -EINVAL;
    if (!pmu_os_get_range(os, arg[0], arg[1], &end) || !pmu_os_all_mapped(os, arg[0], end))
        return -ENOMEM;
    for (uint64_t va = arg[0], to = arg[2]; va < end; va += os->space->page_size, to++)
        if (pmu_os_put(os, to, &(uint8_t){pmu_space_resident(os->space, va) != 0}, 1))
            return -EFAULT;
    return 0;
}

static uint64_t lock_limit(const struct pmu_os *os)
{
    return os->uid.effective ? os->group->limits[RLIMIT_MEMLOCK][0] : UINT64_MAX;
}

bool pmu_os_may_lock(const struct pmu_os *os, uint64_t size)
{
    return lock_limit(os) == UINT64_MAX ||
           pmu_tree_bytes(os->mm->vm_flags, 0, UINT64_MAX, PMU_OS_LOCKED) + size <= lock_limit(os);
}

/* With no `vm_flags` it unlocks. The address may lie anywhere in its page. */
static int64_t lock(struct pmu_os *os, const uint64_t *arg, unsigned vm_flags)
{
    uint64_t within = arg[0] & (os->space->page_size - 1), start = arg[0] - within, end;

    if (vm_flags && !lock_limit(os))
        return -EPERM;
    if (arg[1] + within < within || !pmu_os_get_range(os, start, arg[1] + within, &end) ||
        (vm_flags &&
         !pmu_os_may_lock(os, end - start -
                                  pmu_tree_bytes(os->mm->vm_flags, start, end, PMU_OS_LOCKED))))
        return -ENOMEM;
    pmu_os_set_vm_flags(os, start, start + pmu_space_span(os->space, start, end - start, 0),
                        PMU_OS_LOCKS, vm_flags);
    if (!pmu_os_all_mapped(os, start, end))
        return -ENOMEM;
    if (vm_flags == PMU_OS_LOCKED &&
        (populate(os, start, end) ||
         pmu_space_span(os->space, start, end - start, PMU_PAGE_READ) < end - start))
        return -ENOMEM;
    return 0;
}

PMU_OS_DEFINE(mlock2, lock(os, arg, arg[2] & MLOCK_ONFAULT ? PMU_OS_LOCKS : PMU_OS_LOCKED))
PMU_OS_OLDER_FORM(mlock, mlock2, arg[0], arg[1])
PMU_OS_DEFINE(munlock, lock(os, arg, 0))

/* The stack is mapped to its limit here, but Linux's holds only what has been reached. */
static uint64_t used_start(struct pmu_os *os, const struct pmu_region *region)
{
    enum { STACK_AHEAD = 128 << 10 };
    uint64_t reached = (pmu_cpu_get(os->cpu, PMU_REG_SP) - STACK_AHEAD) & -os->space->page_size;

    return region->start == os->mm->stack_start && reached > region->start && reached < region->end
               ? reached
               : region->start;
}

static int64_t sys_mlockall(struct pmu_os *os, const uint64_t *arg)
{
    unsigned flags = pmu_abi_to_host(os->abi, PMU_ABI_LOCK_FLAGS, arg[0]);
    unsigned vm_flags = flags & MCL_ONFAULT ? PMU_OS_LOCKS : PMU_OS_LOCKED;

    if (!(flags & (MCL_CURRENT | MCL_FUTURE)))
        return -EINVAL;
    if (!lock_limit(os))
        return -EPERM;
    if (flags & MCL_CURRENT && pmu_space_size(os->space) > lock_limit(os))
        return -ENOMEM;
    os->mm->future_vm_flags = flags & MCL_FUTURE ? vm_flags : 0;
    for (const struct pmu_region *region = pmu_space_next(os->space, 0);
         region && flags & MCL_CURRENT; region = pmu_space_next(os->space, region->end)) {
        pmu_os_set_vm_flags(os, region->start, region->end, PMU_OS_LOCKS, vm_flags);
        if (vm_flags == PMU_OS_LOCKED)
            populate(os, used_start(os, region), region->end);
    }
    return 0;
}

static int64_t sys_munlockall(struct pmu_os *os, const uint64_t *arg)
{
    (void)arg;
    pmu_os_set_vm_flags(os, 0, UINT64_MAX, PMU_OS_LOCKS, 0);
    os->mm->future_vm_flags = 0;
    return 0;
}

/* Tasks see all stores in order, so the private barriers do nothing. The global ones are left out.
 */
static int64_t sys_membarrier(struct pmu_os *os, const uint64_t *arg)
{
    enum {
        BARRIERS = MEMBARRIER_CMD_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE,
        REGISTRATIONS = BARRIERS << 1,
    };
    uint32_t command = arg[0];

    if ((uint32_t)arg[1] || command & (command - 1) || command & ~(BARRIERS | REGISTRATIONS))
        return -EINVAL;
    if (command == MEMBARRIER_CMD_QUERY)
        return BARRIERS | REGISTRATIONS;
    os->mm->barriers |= (command & REGISTRATIONS) >> 1;
    return command & BARRIERS & ~os->mm->barriers ? -EPERM : 0;
}

const struct pmu_os_call pmu_os_advice_calls[] = {
    PMU_OS_CALL(madvise),
    PMU_OS_CALL(msync),
    PMU_OS_CALL(mincore),
    PMU_OS_CALL(mlock),
    PMU_OS_CALL(mlock2),
    PMU_OS_CALL(munlock),
    PMU_OS_CALL(mlockall),
    PMU_OS_CALL(munlockall),
    PMU_OS_CALL(membarrier),
    /* As on a part with no protection keys. */
    {"pkey_alloc", NULL, -ENOSPC},
    {"mbind", NULL, -ENOSYS},
    {"get_mempolicy", NULL, -ENOSYS},
    {"set_mempolicy", NULL, -ENOSYS},
    {0},
};
