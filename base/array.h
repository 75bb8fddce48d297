/* Arrays that grow by one item at a time. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stdlib.h>

/*
 * Makes room for an item after the first `count`, and returns the array, which may have moved. If
 * memory has run out it returns null, and leaves the array and `*capacity` as they were.
 */
static inline void *pmu_array_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    enum { FEWEST = 16 };
    size_t larger = 2 * *capacity + FEWEST;

    if (count < *capacity)
        return items;
    if ((items = reallocarray(items, larger, item_size)))
        *capacity = larger;
    return items;
}

#endif
