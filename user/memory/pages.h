/* The pages of an address space, as regions.c needs to change them. */
#ifndef USER_MEMORY_PAGES_H
#define USER_MEMORY_PAGES_H

#include "user/memory/space.h"

/* Starts afresh with no pages and empty tables. */
bool pmu_pages_reset(struct pmu_space *space);

/* Breaks up a large page that straddles `va`. None may straddle the ends of the ranges below. */
bool pmu_pages_split(struct pmu_space *space, uint64_t va);
void pmu_pages_drop(struct pmu_space *space, uint64_t start, uint64_t end);
/* Moves pages, perhaps to where they are, and gives them new rights. */
bool pmu_pages_remap(struct pmu_space *space, uint64_t start, uint64_t end, uint64_t to,
                     unsigned rights);

/* These count the regions that map a file, whose shared pages go with the last. Both accept 0. */
bool pmu_pages_hold_file(struct pmu_space *space, uint64_t file);
void pmu_pages_release_file(struct pmu_space *space, uint64_t file);

#endif
