/* What the files that change the address space share. Ranges are whole pages. */
#ifndef USER_OS_MEMORY_H
#define USER_OS_MEMORY_H

#include "user/memory/tree.h"
#include "user/os/os.h"

/* mmap.c */

/* Maps a region and announces it. `name` is used if it is anonymous. */
bool pmu_os_map(struct pmu_os *os, const struct pmu_region *region, const char *name);
/* Tells the process's listeners what a region holds, as perf's MMAP record does. */
void pmu_os_announce(struct pmu_os *os, const struct pmu_region *region, const char *name);
const char *pmu_os_region_name(struct pmu_os *os, const struct pmu_os_mm *mm,
                               const struct pmu_region *region);
/* Makes the stack as deep as its limit, if there is room. */
void pmu_os_grow_stack(struct pmu_os *os);
/* Extends a mapping with MAP_GROWSDOWN to an address below it. False if there is none that can. */
bool pmu_os_grow_down(struct pmu_os *os, uint64_t va);
/* Gives the end of a range that starts on a page and lies in user space. */
bool pmu_os_get_range(const struct pmu_os *os, uint64_t start, uint64_t size, uint64_t *end);
bool pmu_os_all_mapped(const struct pmu_os *os, uint64_t start, uint64_t end);
/* Applies a journal entry about a range, unless that is empty. */
bool pmu_os_change(struct pmu_os *os, enum pmu_journal_kind kind, uint64_t start, uint64_t end,
                   uint64_t detail);

/* vm_flags.c: the flags of mappings that only system calls care about, and so no replay needs. */

enum {
    PMU_OS_LOCKED = 1 << 0,
    PMU_OS_LOCKED_ON_FAULT = 1 << 1, /* only with PMU_OS_LOCKED */
    PMU_OS_GROWS_DOWN = 1 << 2,
    PMU_OS_NEVER_WRITABLE = 1 << 3,
    PMU_OS_NOT_FORKED = 1 << 4,
    PMU_OS_WIPED_ON_FORK = 1 << 5,
    PMU_OS_LOCKS = PMU_OS_LOCKED | PMU_OS_LOCKED_ON_FAULT,
    PMU_OS_VM_FLAGS = (1 << 6) - 1,
};

/* Takes the flags of `cleared` off a range, and then puts those of `set` on it. */
void pmu_os_set_vm_flags(struct pmu_os *os, uint64_t start, uint64_t end, unsigned cleared,
                         unsigned set);
unsigned pmu_os_vm_flags_at(const struct pmu_os *os, uint64_t va);

/* advice.c */

/* Whether RLIMIT_MEMLOCK allows so many more bytes. */
bool pmu_os_may_lock(const struct pmu_os *os, uint64_t size);
/* In the child of a fork: drops what MADV_DONTFORK and MADV_WIPEONFORK said it should not get. */
void pmu_os_apply_fork_advice(struct pmu_os *os);

#endif
