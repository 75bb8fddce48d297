/*
 * The page cache: frames that belong to a file, and that every address space which maps the file
 * uses. It holds the pages of shared mappings, and pages of code. Those outlast the program that
 * read them, so that the next run of it finds them in the caches, and already translated.
 */
#ifndef USER_MEMORY_CACHE_H
#define USER_MEMORY_CACHE_H

#include "user/memory/page.h"
#include "user/memory/space.h"

/* These count the regions that map a file, whose shared pages go with the last. Both accept 0. */
bool pmu_pool_hold_file(struct pmu_pool *pool, uint64_t file);
void pmu_pool_release_file(struct pmu_pool *pool, uint64_t file);
/* Frees the pages of code that no space has mapped. */
void pmu_pool_trim(struct pmu_pool *pool);
/* As pmu_frames_take(), but it trims the cache before it gives up. */
uint64_t pmu_pool_take_frame(struct pmu_pool *pool, uint64_t size);

/* Gives a frame to `page`, which is in a region with a `file`. It may make the page smaller. */
enum pmu_touch pmu_pool_fill(struct pmu_space *space, const struct pmu_region *region, uint64_t va,
                             struct pmu_resident_page *page);
/* Where the shared mappings of a file hold the byte at an offset, or 0 if they have yet to. */
uint64_t pmu_pool_shared_pa(const struct pmu_space *space, uint64_t file, uint64_t offset);
/* Whether stores to a file's shared pages reach the host's file. */
bool pmu_pool_is_on_host(const struct pmu_pool *pool, uint64_t file);

#endif
