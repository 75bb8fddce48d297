/* brk, mmap, munmap, mprotect and mremap: the calls that add, remove and change regions. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <pmuemu/text.h>

#include "user/os/memory.h"

_Static_assert(PROT_READ == PMU_PAGE_READ && PROT_WRITE == PMU_PAGE_WRITE &&
                   PROT_EXEC == PMU_PAGE_EXECUTE,
               "protections are used as rights");

/* What MAP_SHARED_VALIDATE accepts. No file here is on persistent memory, for MAP_SYNC. */
#define KNOWN_FLAGS                                                                          \
    (MAP_TYPE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | MAP_GROWSDOWN | MAP_DENYWRITE |      \
     MAP_EXECUTABLE | MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_STACK | \
     MAP_HUGETLB | 0x1f << MAP_HUGE_SHIFT)

#define MAX_STACK (UINT64_C(1) << 30)
#define LOW_CEILING (UINT64_C(1) << 31) /* of MAP_32BIT */
#define DEV_ZERO makedev(1, 5)

const char *pmu_os_region_name(struct pmu_os *os, const struct pmu_os_mm *mm,
                               const struct pmu_region *region)
{
    if (region->file)
        return pmu_region_has_file(region) ? pmu_os_mapped_path(os, region->file) : "";
    if (region->start < mm->stack_end && region->end > mm->stack_start)
        return "[stack]";
    return region->start < mm->brk && region->end > mm->heap_start ? "[heap]" : "";
}

void pmu_os_announce(struct pmu_os *os, const struct pmu_region *region, const char *name)
{
    const struct pmu_os_file *code =
        region->rights & PMU_PAGE_EXECUTE && pmu_region_has_file(region)
            ? pmu_os_mapped_file(os, region->file)
            : NULL;

    os->process->labelled_file = code ? code->host : -1;
    PMU_OS_APPLY(os, PMU_JOURNAL_LABEL, name, strlen(name), region->start,
                 region->end - region->start, region->rights, region->offset, region->shared,
                 code ? pmu_fingerprint(code->host) : 0);
}

bool pmu_os_map(struct pmu_os *os, const struct pmu_region *region, const char *name)
{
    if (!PMU_OS_APPLY(os, PMU_JOURNAL_MAP, NULL, 0, region->start, region->end - region->start,
                      region->rights, region->offset, region->shared, region->file,
                      region->page_size))
        return false;
    pmu_os_announce(os, region,
                    pmu_region_has_file(region) ? pmu_os_mapped_path(os, region->file) : name);
    return true;
}

bool pmu_os_change(struct pmu_os *os, enum pmu_journal_kind kind, uint64_t start, uint64_t end,
                   uint64_t detail)
{
    if (kind == PMU_JOURNAL_UNMAP)
        pmu_os_set_vm_flags(os, start, end, PMU_OS_VM_FLAGS, 0);
    return start >= end || PMU_OS_APPLY(os, kind, NULL, 0, start, end - start, detail);
}

/* Sets the flags of a range that has just been mapped, and brings in its pages if it is locked. */
static void give_vm_flags(struct pmu_os *os, uint64_t start, uint64_t end, unsigned vm_flags)
{
    pmu_os_set_vm_flags(os, start, end, PMU_OS_VM_FLAGS, vm_flags);
    if ((vm_flags & PMU_OS_LOCKS) == PMU_OS_LOCKED)
        pmu_os_change(os, PMU_JOURNAL_POPULATE, start, end, 0);
}

void pmu_os_grow_stack(struct pmu_os *os)
{
    const struct pmu_region *stack = pmu_space_find(os->space, os->mm->stack_start);
    uint64_t size = pmu_min(os->group->limits[RLIMIT_STACK][0], MAX_STACK);
    uint64_t start = os->mm->stack_end - pmu_align_up(size, os->page_sizes.stack);

    if (!stack || stack->file || start >= os->mm->stack_start ||
        !pmu_space_vacant(os->space, start, os->mm->stack_start))
        return;

    struct pmu_region deeper = pmu_region_part(stack, start, os->mm->stack_start - start);
    os->mm->stack_start = start;
    pmu_os_map(os, &deeper, "[stack]");
}

/* As Linux does by default, this refuses only what could never fit. */
static bool overcommits(struct pmu_os *os, uint64_t size)
{
    uint64_t limit = os->process->parameters.memory_limit;

    if (size > limit)
        pmu_os_notice(os,
                      "the program asked for more than its memory limit of %s, and was refused; "
                      "raise it with --memory",
                      pmu_format_size(limit).text);
    return size > limit;
}

static bool too_many_regions(const struct pmu_os *os)
{
    return os->space->region_count >= PMU_SPACE_MAX_REGIONS;
}

static bool is_data(const struct pmu_os *os, const struct pmu_region *region)
{
    return region->rights & PROT_WRITE && !region->shared && region->start != os->mm->stack_start;
}

static bool exceeds_data_limit(const struct pmu_os *os, uint64_t more)
{
    uint64_t limit = os->group->limits[RLIMIT_DATA][0];

    if (pmu_space_size(os->space) + more <= limit)
        return false;
    for (const struct pmu_region *region = pmu_space_next(os->space, 0); region;
         region = pmu_space_next(os->space, region->end))
        more += is_data(os, region) ? region->end - region->start : 0;
    return more > limit;
}

/* Whether `more` bytes of the region's kind would pass RLIMIT_AS or RLIMIT_DATA. */
static bool exceeds_limits(const struct pmu_os *os, const struct pmu_region *region, uint64_t more)
{
    return more && (pmu_space_size(os->space) + more > os->group->limits[RLIMIT_AS][0] ||
                    (is_data(os, region) && exceeds_data_limit(os, more)));
}

bool pmu_os_grow_down(struct pmu_os *os, uint64_t va)
{
    enum { GUARD_PAGES = 256 };
    const struct pmu_region *above = pmu_space_next(os->space, va);
    uint64_t start = va & -os->space->page_size, guard = GUARD_PAGES * os->space->page_size;
    unsigned vm_flags = above ? pmu_os_vm_flags_at(os, above->start) : 0;

    if (!(vm_flags & PMU_OS_GROWS_DOWN) || start < PMU_OS_LOWEST_MAP + guard ||
        above->end - start > os->group->limits[RLIMIT_STACK][0] ||
        !pmu_space_vacant(os->space, start - guard, start) ||
        exceeds_limits(os, above, above->start - start))
        return false;

    struct pmu_region deeper = pmu_region_part(above, start, above->start - start);
    pmu_os_set_vm_flags(os, deeper.start, deeper.end, 0, vm_flags);
    return pmu_os_map(os, &deeper, "");
}

bool pmu_os_get_range(const struct pmu_os *os, uint64_t start, uint64_t size, uint64_t *end)
{
    *end = start + pmu_align_up(size, os->space->page_size);
    return !(start & (os->space->page_size - 1)) && start <= os->abi->user_end &&
           size <= os->abi->user_end - start;
}

bool pmu_os_all_mapped(const struct pmu_os *os, uint64_t start, uint64_t end)
{
    return pmu_space_span(os->space, start, end - start, 0) == end - start;
}

static int64_t sys_brk(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t page = os->page_sizes.heap;
    struct pmu_region added = {.start = pmu_align_up(os->mm->brk, page),
                               .end = pmu_align_up(arg[0], page),
                               .page_size = page,
                               .rights = PROT_READ | PROT_WRITE};

    if (arg[0] < os->mm->heap_start || arg[0] > os->mm->stack_start ||
        added.end > os->mm->stack_start)
        return (int64_t)os->mm->brk;
    if (added.end > added.start &&
        (too_many_regions(os) || exceeds_limits(os, &added, added.end - added.start) ||
         overcommits(os, added.end - added.start) ||
         (os->mm->future_vm_flags && !pmu_os_may_lock(os, added.end - added.start)) ||
         !pmu_space_vacant(os->space, added.start, added.end) || !pmu_os_map(os, &added, "[heap]")))
        return (int64_t)os->mm->brk;
    give_vm_flags(os, added.start, added.end, os->mm->future_vm_flags);
    pmu_os_change(os, PMU_JOURNAL_UNMAP, added.end, added.start, 0);
    os->mm->brk = arg[0];
    return (int64_t)os->mm->brk;
}

/* Aligned so that the largest page that the region wants, and can hold, fits. */
static uint64_t find_room(struct pmu_os *os, uint64_t size, uint64_t page_size, uint64_t ceiling)
{
    while (page_size > size || !(page_size & os->space->page_sizes))
        page_size /= 2;
    return pmu_tree_find_room(os->space->regions, PMU_OS_LOWEST_MAP, ceiling, size, page_size);
}

static int64_t choose_address(struct pmu_os *os, uint64_t hint, uint64_t size, uint64_t page_size,
                              int flags)
{
    uint64_t alignment = flags & MAP_HUGETLB ? page_size : os->space->page_size, end;
    bool fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);

    if (fixed && hint & (alignment - 1))
        return -EINVAL;
    hint &= -alignment;
    if (fixed && hint < PMU_OS_LOWEST_MAP)
        return -EPERM;
    if (hint >= PMU_OS_LOWEST_MAP && pmu_os_get_range(os, hint, size, &end)) {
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

static int check_flags(struct pmu_os *os, int flags, const uint64_t *arg)
{
    bool anonymous = flags & MAP_ANONYMOUS;
    int type = flags & MAP_TYPE;

    if (arg[5] & (os->space->page_size - 1))
        return -EINVAL;
    if (!anonymous && !pmu_os_file(os, (int)arg[4]))
        return -EBADF;
    if (!arg[1] || !type || type > (anonymous ? MAP_PRIVATE : MAP_SHARED_VALIDATE) ||
        (flags & MAP_GROWSDOWN && (!anonymous || type != MAP_PRIVATE)))
        return -EINVAL;
    return type == MAP_SHARED_VALIDATE && flags & ~KNOWN_FLAGS ? -EOPNOTSUPP : 0;
}

static unsigned vm_flags_for(struct pmu_os *os, int flags, int descriptor)
{
    bool read_only = (flags & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED &&
                     (pmu_os_file(os, descriptor)->flags & O_ACCMODE) != O_RDWR;

    return os->mm->future_vm_flags | (flags & MAP_LOCKED ? PMU_OS_LOCKED : 0) |
           (flags & MAP_GROWSDOWN ? PMU_OS_GROWS_DOWN : 0) |
           (read_only ? PMU_OS_NEVER_WRITABLE : 0);
}

static int64_t sys_mmap(struct pmu_os *os, const uint64_t *arg)
{
    int flags = (int)pmu_abi_to_host(os->abi, PMU_ABI_MAP_FLAGS, arg[3]);
    unsigned huge_shift = (unsigned)flags >> MAP_HUGE_SHIFT;
    bool anonymous = flags & MAP_ANONYMOUS;
    uint64_t unit = os->space->page_size;
    struct pmu_region region = {.page_size = anonymous ? os->page_sizes.heap : unit,
                                .offset = anonymous ? 0 : arg[5],
                                .rights = arg[2] & PMU_ALL_RIGHTS,
                                .shared = flags & MAP_SHARED};
    int result = check_flags(os, flags, arg);

    if (result)
        return result;
    if (flags & MAP_HUGETLB) {
        unit = region.page_size = huge_shift ? PMU_BIT(huge_shift) : os->process->huge_page;
        if (!anonymous || !(unit & os->space->page_sizes) || unit == os->space->page_size)
            return -EINVAL;
    }
    if (arg[1] > os->abi->user_end || too_many_regions(os))
        return -ENOMEM;
    if (region.offset > INT64_MAX - 2 * os->abi->user_end)
        return -EOVERFLOW;

    uint64_t size = pmu_align_up(arg[1], unit);
    if (anonymous && region.rights & PROT_WRITE && !(flags & MAP_NORESERVE) &&
        overcommits(os, size))
        return -ENOMEM;

    unsigned vm_flags = vm_flags_for(os, flags, (int)arg[4]);
    if (vm_flags & PMU_OS_LOCKED && !pmu_os_may_lock(os, size))
        return os->group->limits[RLIMIT_MEMLOCK][0] ? -EAGAIN : -EPERM;

    int64_t start = choose_address(os, arg[0], size, region.page_size, flags);
    if (start < 0)
        return start;
    region.start = start;
    region.end = start + size;
    if (exceeds_limits(os, &region,
                       size - pmu_tree_bytes(os->space->regions, region.start, region.end, 0)))
        return -ENOMEM;
    if (!anonymous && (result = back_with_file(os, (int)arg[4], &region)))
        return result;
    /* Its offsets are its first addresses, so that large pages are aligned in both. */
    if (region.shared && !region.file) {
        region.file = PMU_ANONYMOUS_FILE | ++os->files.last_anonymous;
        region.offset = region.start;
    }
    pmu_os_map(os, &region, "");
    give_vm_flags(os, region.start, region.end, vm_flags);
    if ((flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE)
        pmu_os_change(os, PMU_JOURNAL_POPULATE, region.start, region.end, 0);
    return start;
}

static int64_t sys_munmap(struct pmu_os *os, const uint64_t *arg)
{
    const struct pmu_region *region = pmu_space_find(os->space, arg[0]);
    uint64_t end;

    if (!arg[1] || !pmu_os_get_range(os, arg[0], arg[1], &end))
        return -EINVAL;
    if (too_many_regions(os) && region && region->start < arg[0] && end < region->end)
        return -ENOMEM;
    pmu_os_change(os, PMU_JOURNAL_UNMAP, arg[0], end, 0);
    return 0;
}

static int64_t sys_mprotect(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t start = arg[0], end;
    unsigned rights = arg[2] & PMU_ALL_RIGHTS;

    if (start & (os->space->page_size - 1))
        return -EINVAL;
    if (!pmu_os_get_range(os, start, arg[1], &end) || !pmu_os_all_mapped(os, start, end) ||
        too_many_regions(os))
        return -ENOMEM;
    if (start >= os->mm->image_start && end <= os->mm->image_end)
        return 0;
    if (arg[2] & PROT_GROWSDOWN && start < end) {
        if (start >= os->mm->stack_start)
            start = os->mm->stack_start;
        else if (pmu_os_vm_flags_at(os, start) & PMU_OS_GROWS_DOWN)
            start = pmu_space_find(os->space, start)->start;
        else
            return -EINVAL;
    }
    while (start < end && !pmu_process_ended(os->process)) {
        const struct pmu_region *region = pmu_space_find(os->space, start);
        struct pmu_region part = pmu_region_part(region, start, pmu_min(region->end, end) - start);
        bool becomes_code = rights & ~part.rights & PROT_EXEC;

        part.rights = rights;
        if (is_data(os, &part) && !is_data(os, region) && exceeds_data_limit(os, part.end - start))
            return -ENOMEM;
        if (rights & PROT_WRITE &&
            pmu_tree_bytes(os->mm->vm_flags, start, part.end, PMU_OS_NEVER_WRITABLE))
            return -EACCES;
        if (part.shared && pmu_region_has_file(&part) && pmu_os_allow_shared(os, &part))
            return -EACCES;
        pmu_os_change(os, PMU_JOURNAL_PROTECT, part.start, part.end, rights);
        if (becomes_code)
            pmu_os_announce(os, &part, pmu_os_region_name(os, os->mm, &part));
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
                   : choose_address(os, arg[4], size, old->page_size, MAP_FIXED);
    if (!(arg[3] & MREMAP_DONTUNMAP) && old->start < old->end &&
        pmu_os_get_range(os, old->start, size, &end) &&
        (end <= old->end || pmu_space_vacant(os->space, old->end, end)))
        return (int64_t)old->start;
    return arg[3] & MREMAP_MAYMOVE ? choose_address(os, 0, size, old->page_size, 0) : -ENOMEM;
}

static int check_remap(struct pmu_os *os, const uint64_t *arg, uint64_t size, uint64_t *end)
{
    const struct pmu_region *region = pmu_space_find(os->space, arg[0]);

    if (!size || size > os->abi->user_end || (arg[3] && !(arg[3] & MREMAP_MAYMOVE)) ||
        !pmu_os_get_range(os, arg[0], arg[1], end) ||
        (arg[3] & MREMAP_DONTUNMAP && size != *end - arg[0]))
        return -EINVAL;
    if (!region || pmu_min(*end, arg[0] + size) > region->end)
        return -EFAULT;
    /* An old size of 0 asks for a second mapping of the same pages. */
    return arg[1] || region->shared ? 0 : -EINVAL;
}

static int64_t sys_mremap(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t size = pmu_align_up(arg[2], os->space->page_size), end;
    int result = check_remap(os, arg, size, &end);

    if (result)
        return result;

    struct pmu_region old =
        pmu_region_part(pmu_space_find(os->space, arg[0]), arg[0], end - arg[0]);
    uint64_t kept = pmu_min(size, end - old.start);
    unsigned vm_flags = pmu_os_vm_flags_at(os, old.start);
    bool stays = arg[3] & MREMAP_DONTUNMAP;
    if (vm_flags & PMU_OS_LOCKED && size > kept && !pmu_os_may_lock(os, size - kept))
        return -EAGAIN;
    if (too_many_regions(os) || exceeds_limits(os, &old, stays ? size : size - kept) ||
        (!pmu_region_has_file(&old) && old.rights & PROT_WRITE && overcommits(os, size - kept)))
        return -ENOMEM;

    int64_t to = remap_target(os, &old, size, arg);
    if (to < 0)
        return to;

    struct pmu_region moved = old;
    moved.start = to;
    moved.end = to + kept;
    pmu_os_change(os, PMU_JOURNAL_UNMAP, old.start + kept, old.end, 0);
    if (moved.start != old.start && kept) {
        pmu_os_change(os, PMU_JOURNAL_MOVE, old.start, old.start + kept, to);
        pmu_os_set_vm_flags(os, old.start, old.end, stays ? PMU_OS_LOCKS : PMU_OS_VM_FLAGS, 0);
        pmu_os_set_vm_flags(os, moved.start, moved.end, PMU_OS_VM_FLAGS, vm_flags);
        pmu_os_announce(os, &moved, pmu_os_region_name(os, os->mm, &moved));
    }
    if (stays)
        pmu_os_map(os, &old, "");
    if (size > kept) {
        struct pmu_region added = pmu_region_part(&moved, moved.end, size - kept);

        pmu_os_map(os, &added, "");
        give_vm_flags(os, added.start, added.end, vm_flags);
    }
    return to;
}

const struct pmu_os_call pmu_os_memory_calls[] = {
    PMU_OS_CALL(brk),      PMU_OS_CALL(mmap),   PMU_OS_CALL(munmap),
    PMU_OS_CALL(mprotect), PMU_OS_CALL(mremap), {0},
};
