/* The marked ranges are a tree of regions, with their marks in place of rights. */
#include "user/memory/tree.h"
#include "user/os/memory.h"

static void add(struct pmu_os *os, uint64_t start, uint64_t end, unsigned marks)
{
    const struct pmu_region *lower = start ? pmu_tree_next(os->marks, start - 1) : NULL;

    if (start >= end || !marks)
        return;
    if (lower && lower->end == start && lower->rights == marks)
        pmu_tree_set_end(os->marks, lower->start, end);
    else if (!pmu_tree_insert(&os->marks,
                              &(struct pmu_region){.start = start, .end = end, .rights = marks}))
        pmu_process_fail(os->process, PMU_ERR_MEMORY, "out of memory");
}

void pmu_os_mark(struct pmu_os *os, uint64_t start, uint64_t end, unsigned cleared, unsigned set)
{
    for (uint64_t stop; start < end; start = stop) {
        const struct pmu_region *next = pmu_tree_next(os->marks, start);

        if (!next || next->start > start) {
            stop = next ? pmu_min(next->start, end) : end;
            add(os, start, stop, set);
            continue;
        }

        struct pmu_region old = *next;
        stop = pmu_min(old.end, end);
        pmu_tree_erase(&os->marks, old.start);
        add(os, old.start, start, old.rights);
        add(os, start, stop, (old.rights & ~cleared) | set);
        add(os, stop, old.end, old.rights);
    }
}

unsigned pmu_os_marks_at(const struct pmu_os *os, uint64_t va)
{
    const struct pmu_region *range = pmu_tree_next(os->marks, va);

    return range && range->start <= va ? range->rights : 0;
}

uint64_t pmu_os_marked(const struct pmu_os *os, uint64_t start, uint64_t end, unsigned mark)
{
    uint64_t size = 0;

    for (const struct pmu_region *range;
         start < end && (range = pmu_tree_next(os->marks, start)) && range->start < end;
         start = range->end)
        if (range->rights & mark)
            size += pmu_min(range->end, end) - pmu_max(range->start, start);
    return size;
}

void pmu_os_forget_marks(struct pmu_os *os)
{
    pmu_os_mark(os, 0, UINT64_MAX, PMU_OS_ALL_MARKS, 0);
    os->future_marks = 0;
    os->barriers = 0;
}
