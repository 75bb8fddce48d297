/* What the calls that shape the address space share. Ranges are whole pages. */
#ifndef USER_OS_MEMORY_H
#define USER_OS_MEMORY_H

#include "user/os/os.h"

/* mmap.c */

/* Gives the end of a range that starts on a page and lies in user space. */
bool pmu_os_get_range(const struct pmu_os *os, uint64_t start, uint64_t size, uint64_t *end);
bool pmu_os_all_mapped(const struct pmu_os *os, uint64_t start, uint64_t end);
/* Applies a journal entry about a range, unless that is empty. */
bool pmu_os_change(struct pmu_os *os, enum pmu_journal_kind kind, uint64_t start, uint64_t end,
                   uint64_t detail);

/* marks.c: what Linux knows of a mapping but a replay does not need. */

enum {
    PMU_OS_LOCKED = 1 << 0,
    PMU_OS_LOCKED_ON_FAULT = 1 << 1, /* beside the first */
    PMU_OS_GROWS_DOWN = 1 << 2,
    PMU_OS_NEVER_WRITABLE = 1 << 3,
    PMU_OS_LOCKS = PMU_OS_LOCKED | PMU_OS_LOCKED_ON_FAULT,
    PMU_OS_ALL_MARKS = (1 << 4) - 1,
};

/* Takes the marks of `cleared` off a range, and then puts those of `set` on it. */
void pmu_os_mark(struct pmu_os *os, uint64_t start, uint64_t end, unsigned cleared, unsigned set);
unsigned pmu_os_marks_at(const struct pmu_os *os, uint64_t va);
/* How many bytes of a range have a mark. */
uint64_t pmu_os_marked(const struct pmu_os *os, uint64_t start, uint64_t end, unsigned mark);

/* advice.c */

/* Whether RLIMIT_MEMLOCK allows so many more bytes. */
bool pmu_os_may_lock(const struct pmu_os *os, uint64_t size);

#endif
