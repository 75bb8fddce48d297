/* The calls that shape the address space. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <pmuemu/text.h>

#include "machine/process/os/os.h"

_Static_assert(PROT_READ == PMU_PAGE_READ && PROT_WRITE == PMU_PAGE_WRITE &&
                   PROT_EXEC == PMU_PAGE_EXECUTE,
               "protections are used as rights");

enum { ALL_RIGHTS = PROT_READ | PROT_WRITE | PROT_EXEC };

#define MAX_STACK (UINT64_C(1) << 30)
#define LOW_CEILING (UINT64_C(1) << 31) /* of MAP_32BIT */
#define DEV_ZERO makedev(1, 5)

const char *pmu_os_region_name(struct pmu_os *os, const struct pmu_region *region)
{
    if (region->file)
        return pmu_os_mapped_path(os, region->file);
    if (region->start < os->stack_end && region->end > os->stack_start)
        return "[stack]";
    return region->start < os->brk && region->end > os->heap_start ? "[heap]" : "";
}

void pmu_os_label(struct pmu_os *os, const struct pmu_region *region, const char *name)
{
    pmu_process_apply(os->process, PMU_FACT(PMU_FACT_LABEL, name, strlen(name), region->start,
                                            region->end - region->start, region->rights,
                                            region->offset, region->shared));
}

bool pmu_os_map(struct pmu_os *os, const struct pmu_region *region, const char *name)
{
    if (!pmu_process_apply(os->process,
                           PMU_FACT(PMU_FACT_MAP, NULL, 0, region->start,
                                    region->end - region->start, region->rights, region->offset,
                                    region->shared, region->file, region->page_size)))
        return false;
    pmu_os_label(os, region, region->file ? pmu_os_mapped_path(os, region->file) : name);
    return true;
}

static void change(struct pmu_os *os, enum pmu_fact_kind kind, uint64_t start, uint64_t end,
                   uint64_t detail)
{
    if (start < end)
        pmu_process_apply(os->process, PMU_FACT(kind, NULL, 0, start, end - start, detail));
}

/* The part of a region that starts at `va`, or what would continue it there. */
static struct pmu_region part_of(const struct pmu_region *region, uint64_t va, uint64_t size)
{
    struct pmu_region part = *region;

    part.offset += part.file ? va - part.start : 0;
    part.start = va;
    part.end = va + size;
    return part;
}

void pmu_os_grow_stack(struct pmu_os *os)
{
    const struct pmu_region *stack = pmu_space_find(os->space, os->stack_start);
    uint64_t size = pmu_min(os->limits[RLIMIT_STACK][0], MAX_STACK);
    uint64_t start = os->stack_end - pmu_align_up(size, os->page_sizes.stack);

    if (!stack || stack->file || start >= os->stack_start ||
        !pmu_space_vacant(os->space, start, os->stack_start))
        return;

    struct pmu_region deeper = part_of(stack, start, os->stack_start - start);
    os->stack_start = start;
    pmu_os_map(os, &deeper, "[stack]");
}

/* As Linux does by default, this refuses only what could never fit. */
static bool overcommits(struct pmu_os *os, uint64_t size)
{
    uint64_t limit = os->process->shape.memory_limit;

    if (size > limit)
        pmu_os_notice(os,
                      "the program asked for more than its memory limit of %s, and was refused; "
                      "raise it with --memory",
                      pmu_format_size(limit).text);
    return size > limit;
}

static bool crowded(const struct pmu_os *os)
{
    return os->space->region_count >= PMU_SPACE_MAX_REGIONS;
}

/* Gives the end of a range that starts on a page and lies in user space. */
static bool get_range(const struct pmu_os *os, uint64_t start, uint64_t size, uint64_t *end)
{
    *end = start + pmu_align_up(size, os->space->page_size);
    return !(start & (os->space->page_size - 1)) && start <= os->abi->user_end &&
           size <= os->abi->user_end - start;
}

static bool all_mapped(const struct pmu_os *os, uint64_t start, uint64_t end)
{
    return pmu_space_span(os->space, start, end - start, 0) == end - start;
}

static int64_t sys_brk(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t page = os->page_sizes.heap;
    struct pmu_region added = {.start = pmu_align_up(os->brk, page),
                               .end = pmu_align_up(arg[0], page),
                               .page_size = page,
                               .rights = PROT_READ | PROT_WRITE};

    if (arg[0] < os->heap_start || arg[0] > os->stack_start || added.end > os->stack_start)
        return (int64_t)os->brk;
    if (added.end > added.start &&
        (crowded(os) || overcommits(os, added.end - added.start) ||
         !pmu_space_vacant(os->space, added.start, added.end) || !pmu_os_map(os, &added, "[heap]")))
        return (int64_t)os->brk;
    change(os, PMU_FACT_UNMAP, added.end, added.start, 0);
    os->brk = arg[0];
    return (int64_t)os->brk;
}

/* Aligned so that the largest page that the region wants, and can hold, fits. */
static uint64_t find_room(struct pmu_os *os, uint64_t size, uint64_t page_size, uint64_t ceiling)
{
    while (page_size > size || !(page_size & os->space->page_sizes))
        page_size /= 2;
    return pmu_space_find_room(os->space, PMU_OS_LOWEST_MAP, ceiling, size, page_size);
}

static int64_t place(struct pmu_os *os, uint64_t hint, uint64_t size, uint64_t page_size, int flags)
{
    uint64_t alignment = flags & MAP_HUGETLB ? page_size : os->space->page_size, end;
    bool fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);

    if (fixed && hint & (alignment - 1))
        return -EINVAL;
    hint &= -alignment;
    if (fixed && hint < PMU_OS_LOWEST_MAP)
        return -EPERM;
    if (hint >= PMU_OS_LOWEST_MAP && get_range(os, hint, size, &end)) {
        if (pmu_space_vacant(os->space, hint, end) || (fixed && !(flags & MAP_FIXED_NOREPLACE)))
            return (int64_t)hint;
        if (fixed)
            return -EEXIST;
    }

    uint64_t ceiling = pmu_min(flags & MAP_32BIT ? LOW_CEILING : UINT64_MAX, os->abi->mmap_top);
    uint64_t start = fixed ? 0 : find_room(os, size, page_size, ceiling);
    return start ? (int64_t)start : -ENOMEM;
}

/* Sets the region's file, or leaves it anonymous for /dev/zero. */
static int back_with_file(struct pmu_os *os, int descriptor, struct pmu_region *region)
{
    struct pmu_os_file *file = pmu_os_file(os, descriptor);
    struct stat status;

    if (!file || file->flags & O_PATH || fstat(file->host, &status))
        return -EBADF;

    int mode = file->flags & O_ACCMODE;
    if (mode == O_WRONLY || (region->shared && region->rights & PROT_WRITE && mode != O_RDWR))
        return -EACCES;
    if (S_ISCHR(status.st_mode) && status.st_rdev == DEV_ZERO)
        return 0;
    if (file->kind != PMU_OS_FILE_HOST || !S_ISREG(status.st_mode))
        return -ENODEV;

    region->file = file->number;

    bool was_held = pmu_os_mapped_path(os, file->number);
    if (!pmu_os_hold_mapped(os, file, region->shared))
        return -ENOMEM;

    int result = region->shared ? pmu_os_allow_shared(os, region) : 0;
    if (result && !was_held)
        pmu_os_release_mapped(os, file->number);
    return result;
}

static void populate(struct pmu_os *os, const struct pmu_region *region)
{
    for (uint64_t va = region->start; va < region->end; va += os->space->page_size)
        if (!pmu_space_resident(os->space, va) && pmu_os_put(os, va, "", 1))
            break;
}

static int64_t sys_mmap(struct pmu_os *os, const uint64_t *arg)
{
    int flags = (int)pmu_abi_to_host(os->abi, PMU_ABI_MAP_FLAGS, arg[3]);
    unsigned huge_shift = (unsigned)flags >> MAP_HUGE_SHIFT;
    bool anonymous = flags & MAP_ANONYMOUS;
    uint64_t unit = os->space->page_size;
    struct pmu_region region = {.page_size = anonymous ? os->page_sizes.heap : unit,
                                .offset = anonymous ? 0 : arg[5],
                                .rights = arg[2] & ALL_RIGHTS,
                                .shared = flags & MAP_SHARED};

    if (flags & MAP_HUGETLB) {
        unit = region.page_size = huge_shift ? PMU_BIT(huge_shift) : os->abi->huge_page;
        if (!anonymous || !(unit & os->space->page_sizes) || unit == os->space->page_size)
            return -EINVAL;
    }
    if (!arg[1] || !(flags & (MAP_SHARED | MAP_PRIVATE)) || region.offset & (unit - 1))
        return -EINVAL;
    if (arg[1] > os->abi->user_end || crowded(os))
        return -ENOMEM;
    if (region.offset > INT64_MAX - 2 * os->abi->user_end)
        return -EOVERFLOW;

    uint64_t size = pmu_align_up(arg[1], unit);
    if (anonymous && region.rights & PROT_WRITE && !(flags & MAP_NORESERVE) &&
        overcommits(os, size))
        return -ENOMEM;

    int64_t start = place(os, arg[0], size, region.page_size, flags);
    int result = start < 0 || anonymous ? 0 : back_with_file(os, (int)arg[4], &region);
    if (start < 0 || result)
        return result ? result : start;
    region.start = start;
    region.end = start + size;
    if (pmu_os_map(os, &region, "") && anonymous && flags & MAP_POPULATE)
        populate(os, &region);
    return start;
}

static int64_t sys_munmap(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_region *region = pmu_space_find(os->space, arg[0]);
    uint64_t end;

    if (!arg[1] || !get_range(os, arg[0], arg[1], &end))
        return -EINVAL;
    if (crowded(os) && region && region->start < arg[0] && end < region->end)
        return -ENOMEM;
    change(os, PMU_FACT_UNMAP, arg[0], end, 0);
    return 0;
}

static int64_t sys_mprotect(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t start = arg[0], end;
    unsigned rights = arg[2] & ALL_RIGHTS;

    if (start & (os->space->page_size - 1))
        return -EINVAL;
    if (!get_range(os, start, arg[1], &end) || !all_mapped(os, start, end) || crowded(os))
        return -ENOMEM;
    if (start >= os->image_start && end <= os->image_end)
        return 0;
    if (arg[2] & PROT_GROWSDOWN && start >= os->stack_start)
        start = os->stack_start;
    while (start < end && !pmu_process_ended(os->process)) {
        const struct pmu_region *region = pmu_space_find(os->space, start);
        struct pmu_region part = part_of(region, start, pmu_min(region->end, end) - start);
        bool becomes_code = rights & ~part.rights & PROT_EXEC;

        part.rights = rights;
        if (part.shared && part.file && pmu_os_allow_shared(os, &part))
            return -EACCES;
        change(os, PMU_FACT_PROTECT, part.start, part.end, rights);
        if (becomes_code)
            pmu_os_label(os, &part, pmu_os_region_name(os, &part));
        start = part.end;
    }
    return 0;
}

/* Returns where a mapping goes as it becomes `size` bytes long. */
static int64_t remap_target(struct pmu_os *os, const struct pmu_region *old, uint64_t size,
                            const uint64_t *arg)
{
    uint64_t end;

    if (arg[3] & MREMAP_FIXED)
        return arg[4] < old->end && old->start < arg[4] + size
                   ? -EINVAL
                   : place(os, arg[4], size, old->page_size, MAP_FIXED);
    if (get_range(os, old->start, size, &end) &&
        (end <= old->end || pmu_space_vacant(os->space, old->end, end)))
        return (int64_t)old->start;
    return arg[3] & MREMAP_MAYMOVE ? place(os, 0, size, old->page_size, 0) : -ENOMEM;
}

static int64_t sys_mremap(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_region *region = pmu_space_find(os->space, arg[0]);
    uint64_t size = pmu_align_up(arg[2], os->space->page_size), end;

    if (arg[3] & ~(uint64_t)(MREMAP_MAYMOVE | MREMAP_FIXED))
        return pmu_os_unsupported(os, "flags", arg[3], EINVAL);
    if (!arg[1] || !size || size > os->abi->user_end || arg[3] == MREMAP_FIXED ||
        !get_range(os, arg[0], arg[1], &end))
        return -EINVAL;
    if (!region || end > region->end)
        return -EFAULT;

    struct pmu_region old = part_of(region, arg[0], end - arg[0]);
    uint64_t kept = pmu_min(size, end - old.start);
    if (crowded(os) || (!old.file && old.rights & PROT_WRITE && overcommits(os, size - kept)))
        return -ENOMEM;

    int64_t to = remap_target(os, &old, size, arg);
    if (to < 0)
        return to;
    change(os, PMU_FACT_UNMAP, old.start + kept, old.end, 0);
    if ((uint64_t)to != old.start) {
        change(os, PMU_FACT_MOVE, old.start, old.start + kept, to);
        old.start = to;
        old.end = to + kept;
        pmu_os_label(os, &old, pmu_os_region_name(os, &old));
    }
    if (size > kept) {
        struct pmu_region added = part_of(&old, to + kept, size - kept);

        pmu_os_map(os, &added, "");
    }
    return to;
}

static int64_t sys_madvise(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t start = arg[0], end;

    if (!get_range(os, start, arg[1], &end))
        return -EINVAL;
    if (!all_mapped(os, start, end))
        return -ENOMEM;
    if ((int)arg[2] == MADV_REMOVE)
        return pmu_os_unsupported(os, "advice", arg[2], EINVAL);
    while ((int)arg[2] == MADV_DONTNEED && start < end) {
        const struct pmu_region *region = pmu_space_find(os->space, start);
        uint64_t stop = pmu_min(region->end, end);

        if (!region->shared)
            change(os, PMU_FACT_DISCARD, start, stop, 0);
        start = stop;
    }
    return 0;
}

static int64_t sys_msync(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t start = arg[0], end;

    if (!get_range(os, start, arg[1], &end))
        return -EINVAL;
    for (const struct pmu_region *region; start < end; start = region->end) {
        region = pmu_space_find(os->space, start);
        if (!region)
            return -ENOMEM;

        int result = region->file && region->shared && arg[2] & MS_SYNC
                         ? pmu_os_sync_mapped(os, region->file)
                         : 0;
        if (result)
            return result;
    }
    return 0;
}

static int64_t sys_mincore(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t end;

    if (!get_range(os, arg[0], arg[1], &end))
        return -EINVAL;
    if (!all_mapped(os, arg[0], end))
        return -ENOMEM;
    for (uint64_t va = arg[0], to = arg[2]; va < end; va += os->space->page_size, to++)
        if (pmu_os_put(os, to, &(uint8_t){pmu_space_resident(os->space, va) != 0}, 1))
            return -EFAULT;
    return 0;
}

const struct pmu_os_call pmu_os_memory_calls[] = {
    {"brk", sys_brk, 0},
    {"mmap", sys_mmap, 0},
    {"munmap", sys_munmap, 0},
    {"mprotect", sys_mprotect, 0},
    {"mremap", sys_mremap, 0},
    {"madvise", sys_madvise, 0},
    {"msync", sys_msync, 0},
    {"mincore", sys_mincore, 0},
    /* Nothing is ever swapped out, and there is one thread and one node. */
    {"mlock", NULL, 0},
    {"mlock2", NULL, 0},
    {"munlock", NULL, 0},
    {"mlockall", NULL, 0},
    {"munlockall", NULL, 0},
    {"membarrier", NULL, 0},
    {"mbind", NULL, -ENOSYS},
    {"get_mempolicy", NULL, -ENOSYS},
    {"set_mempolicy", NULL, -ENOSYS},
    {0},
};
