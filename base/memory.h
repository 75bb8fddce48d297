/* Large tables that start as zeros, and take up memory only where they are used. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stddef.h>
#include <sys/mman.h>

/* Null on failure, with errno set. */
static inline void *pmu_map_zeros(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return bytes == MAP_FAILED ? NULL : bytes;
}

static inline void pmu_unmap(void *bytes, size_t size)
{
    if (bytes)
        munmap(bytes, size);
}

#endif
