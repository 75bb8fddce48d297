/* The pages of an address space, as regions.c needs to change them. */
#ifndef USER_MEMORY_PAGES_H
#define USER_MEMORY_PAGES_H

#include "user/memory/space.h"

/* Starts with no pages and empty tables. */
bool pmu_pages_open(struct pmu_space *space);
/* Frees the pages and the tables, and flushes no TLB. */
void pmu_pages_close(struct pmu_space *space);
/* Gives a space the pages of `parent`, whose regions it has already. */
bool pmu_pages_fork(struct pmu_space *space, struct pmu_space *parent);

/* Breaks up a large page that straddles `va`. None may straddle the ends of the ranges below. */
bool pmu_pages_split(struct pmu_space *space, uint64_t va);
void pmu_pages_drop(struct pmu_space *space, uint64_t start, uint64_t end);
/* Moves pages, perhaps to where they are, and gives them new rights. */
bool pmu_pages_remap(struct pmu_space *space, uint64_t start, uint64_t end, uint64_t to,
                     unsigned rights);
/* Clears part of a region of shared anonymous memory, for every space that has it. */
void pmu_pages_zero_shared(struct pmu_space *space, const struct pmu_region *part);

#endif
