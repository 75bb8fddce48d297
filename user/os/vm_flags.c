/* The flagged ranges are kept in a tree of regions, whose `rights` hold the flags. */
#include "user/os/memory.h"

static void add(struct pmu_os *os, uint64_t start, uint64_t end, unsigned vm_flags)
{
    const struct pmu_region *lower = start ? pmu_tree_next(os->mm->vm_flags, start - 1) : NULL;

    if (start >= end || !vm_flags)
        return;
    if (lower && lower->end == start && lower->rights == vm_flags)
        pmu_tree_set_end(os->mm->vm_flags, lower->start, end);
    else if (!pmu_tree_insert(&os->mm->vm_flags,
                              &(struct pmu_region){.start = start, .end = end, .rights = vm_flags}))
        pmu_os_fail_memory(os);
}

void pmu_os_set_vm_flags(struct pmu_os *os, uint64_t start, uint64_t end, unsigned cleared,
                         unsigned set)
{
    for (uint64_t stop; start < end; start = stop) {
        const struct pmu_region *next = pmu_tree_next(os->mm->vm_flags, start);

        if (!next || next->start > start) {
            stop = next ? pmu_min(next->start, end) : end;
            add(os, start, stop, set);
            continue;
        }

        struct pmu_region old = *next;
        stop = pmu_min(old.end, end);
        pmu_tree_erase(&os->mm->vm_flags, old.start);
        add(os, old.start, start, old.rights);
        add(os, start, stop, (old.rights & ~cleared) | set);
        add(os, stop, old.end, old.rights);
    }
}

unsigned pmu_os_vm_flags_at(const struct pmu_os *os, uint64_t va)
{
    const struct pmu_region *range = pmu_tree_find(os->mm->vm_flags, va);

    return range ? range->rights : 0;
}
