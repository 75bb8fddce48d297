/* Regions that do not overlap, in order. Each call takes a time that is logarithmic in them. */
#ifndef USER_MEMORY_TREE_H
#define USER_MEMORY_TREE_H

#include "user/memory/space.h"

/* The first region that ends above `va`, or null. Its bounds must not be changed. */
struct pmu_region *pmu_tree_next(struct pmu_tree *tree, uint64_t va);
/* False if out of memory. */
bool pmu_tree_insert(struct pmu_tree **tree, const struct pmu_region *region);
/* These two name a region by its start. */
void pmu_tree_erase(struct pmu_tree **tree, uint64_t start);
void pmu_tree_set_end(struct pmu_tree *tree, uint64_t start, uint64_t end);
/* The bytes in all its regions. */
uint64_t pmu_tree_size(const struct pmu_tree *tree);
/* As pmu_space_find_room(). */
uint64_t pmu_tree_find_room(const struct pmu_tree *tree, uint64_t floor, uint64_t ceiling,
                            uint64_t size, uint64_t alignment);

#endif
