/* Large tables that start as zeros, and take up memory only where they are used. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <sys/mman.h>

#include "base/bits.h"

/* Replaces whatever is mapped at `at`, unless that is null. Null on failure, with errno set. */
static inline void *pmu_map_zeros_at(void *at, size_t size)
{
    void *bytes = mmap(at, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);

    return bytes == MAP_FAILED ? NULL : bytes;
}

static inline void *pmu_map_zeros(size_t size)
{
    return pmu_map_zeros_at(NULL, size);
}

/* For memory that will all be used: fewer faults, and fewer misses in the host's TLB. */
static inline void pmu_prefer_huge_pages(void *bytes, size_t size)
{
    size_t lead = pmu_min(-(uintptr_t)bytes % PMU_BIT(21), size);

    madvise((char *)bytes + lead, size - lead, MADV_HUGEPAGE);
}

static inline void pmu_unmap(void *bytes, size_t size)
{
    if (bytes)
        munmap(bytes, size);
}

#endif
