/* A sorted set of regions that do not overlap. Finding or changing one takes logarithmic time. */
#ifndef USER_MEMORY_TREE_H
#define USER_MEMORY_TREE_H

#include "user/memory/space.h"

/* The first region that ends above `va`, or null. Its bounds must not be changed. */
struct pmu_region *pmu_tree_next(struct pmu_tree *tree, uint64_t va);
/* The region that holds `va`, or null. */
const struct pmu_region *pmu_tree_find(struct pmu_tree *tree, uint64_t va);
/* How many bytes of a range lie in regions that have all of `rights`. */
uint64_t pmu_tree_bytes(struct pmu_tree *tree, uint64_t start, uint64_t end, unsigned rights);
/* False if out of memory. */
bool pmu_tree_insert(struct pmu_tree **tree, const struct pmu_region *region);
/* These two name a region by its start. */
void pmu_tree_erase(struct pmu_tree **tree, uint64_t start);
void pmu_tree_set_end(struct pmu_tree *tree, uint64_t start, uint64_t end);
/* The bytes in all its regions. */
uint64_t pmu_tree_size(const struct pmu_tree *tree);
/* The highest aligned address with `size` free bytes, between two bounds, or 0. */
uint64_t pmu_tree_find_room(const struct pmu_tree *tree, uint64_t floor, uint64_t ceiling,
                            uint64_t size, uint64_t alignment);

#endif
