/* One page of a space or of a file, and the word that stands for it in an index. */
#ifndef USER_MEMORY_PAGE_H
#define USER_MEMORY_PAGE_H

#include "base/bits.h"
#include "user/memory/index.h"

enum { PMU_MAX_BASE_PAGE = 64 << 10 };

struct pmu_resident_page {
    uint64_t at;       /* its address in a space, or its offset in a file */
    uint64_t pa, size; /* the size is 0 if there is no page */
    bool shared;       /* it belongs to a file's shared mappings, and not to a space */
};

/* A word is a frame's address, whether the page is shared, and log2 of its size. */
enum { PMU_WORD_SHARED = 64 };

static inline struct pmu_resident_page pmu_page_decode(uint64_t at, uint64_t word)
{
    return (struct pmu_resident_page){at, word & -(uint64_t)(2 * PMU_WORD_SHARED),
                                      word ? PMU_BIT(word % PMU_WORD_SHARED) : 0,
                                      word & PMU_WORD_SHARED};
}

/* False if out of memory. */
static inline bool pmu_page_put(struct pmu_index *index, struct pmu_resident_page page)
{
    return pmu_index_set(
        index, page.at, page.pa | __builtin_ctzll(page.size) | (page.shared ? PMU_WORD_SHARED : 0));
}

/* The page that holds `at`. It has one of `sizes`, a set as in pmu_space.page_sizes. */
static inline struct pmu_resident_page pmu_page_find(const struct pmu_index *index, uint64_t sizes,
                                                     uint64_t at)
{
    for (; sizes; sizes &= sizes - 1) {
        uint64_t start = at & -(sizes & -sizes);
        struct pmu_resident_page page = pmu_page_decode(start, pmu_index_get(index, start));

        if (at - start < page.size)
            return page;
    }
    return (struct pmu_resident_page){0};
}

/* The first page that starts in a range. */
static inline struct pmu_resident_page pmu_page_next(const struct pmu_index *index, uint64_t start,
                                                     uint64_t end)
{
    uint64_t word = pmu_index_next(index, &start, end);

    return pmu_page_decode(start, word);
}

#endif
