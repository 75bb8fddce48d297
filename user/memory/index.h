/* A radix tree that holds a word for each 4K of a 64-bit range. A word is zero until it is set. */
#ifndef USER_MEMORY_INDEX_H
#define USER_MEMORY_INDEX_H

#include <stdbool.h>
#include <stdint.h>

struct pmu_index {
    struct pmu_index_node *root;
};

uint64_t pmu_index_get(const struct pmu_index *index, uint64_t address);

/* False if out of memory, which cannot happen where a word was set before. */
bool pmu_index_set(struct pmu_index *index, uint64_t address, uint64_t word);

/* Advances `address` to the first word below `end` that is not zero and returns it, or else 0. */
uint64_t pmu_index_next(const struct pmu_index *index, uint64_t *address, uint64_t end);

void pmu_index_clear(struct pmu_index *index);

#endif
