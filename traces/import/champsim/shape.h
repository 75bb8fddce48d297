/* What a run of standard records has in common each time round: all but its data addresses. */
#ifndef TRACES_IMPORT_CHAMPSIM_SHAPE_H
#define TRACES_IMPORT_CHAMPSIM_SHAPE_H

#include "traces/import/champsim/record.h"

typedef uint64_t pmu_two_words __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t pmu_four_words __attribute__((vector_size(32), aligned(1), may_alias));

enum { PMU_SHAPE_MODIFIES = 1 };

struct pmu_shape {
    uint8_t count;
    uint16_t access_count;
    uint16_t zero_words[2]; /* among the even words of the run, and the odd ones */

    /* These are the importer's to fill in. */
    uint8_t branch;
    bool ends_in_store;
    struct pmu_ending {
        struct pmu_block *block;
        uint8_t length; /* of the last instruction; 0 if there is no block */
    } endings[2];       /* by the last record's taken flag */

    /*
     * Each record's address, flags and registers. After them, where each logged address lies in the
     * run, in 16 bits, plus PMU_SHAPE_MODIFIES if its record's first load and store are one.
     */
    pmu_two_words heads[];
};

/* The shape last seen at each address. Zeroed, it is empty. */
struct pmu_shapes {
    uint32_t used;
    uint32_t starts[1 << 16]; /* in `words`, by address; 0 leads to a shape of no records */
    /* Shapes lie in the order of their first runs, which is kind to the host's caches. */
    uint64_t words[1 << 19];
};

PMU_INLINE uint32_t *pmu_shape_start(struct pmu_shapes *shapes, const uint8_t *first)
{
    uint64_t ip = word_at(first + AT_IP);

    return &shapes->starts[(ip >> 1 ^ ip >> 17) % PMU_COUNT(shapes->starts)];
}

PMU_INLINE struct pmu_shape *pmu_shape_at(struct pmu_shapes *shapes, const uint8_t *first)
{
    return (struct pmu_shape *)&shapes->words[*pmu_shape_start(shapes, first)];
}

void pmu_shapes_clear(struct pmu_shapes *shapes);

/* Makes these valid records' shape the one at their address, unless it is already. */
struct pmu_shape *pmu_shape_learn(struct pmu_shapes *shapes, const uint8_t *first, unsigned count);

/* A record's first two words, with its taken flag set. */
PMU_INLINE pmu_two_words pmu_shape_head(const uint8_t *record)
{
    return *(const pmu_two_words *)record | (pmu_two_words){0, TAKEN_BIT};
}

/* Whether the records from `first` on have this shape. If so, `log` has their addresses. */
PMU_INLINE bool pmu_shape_matches(const struct pmu_shape *shape, const uint8_t *first,
                                  uint64_t *log)
{
    const uint16_t *places = (const uint16_t *)&shape->heads[shape->count];
    pmu_two_words differences = {0};
    pmu_four_words zeros = {0};

    for (size_t i = 0, count = shape->count; i < count; i++) {
        const uint8_t *record = first + i * standard.size;
        const pmu_four_words *halves = (const pmu_four_words *)record;

        differences |= pmu_shape_head(record) ^ shape->heads[i];
        zeros -= (pmu_four_words)((halves[0] == 0) + (halves[1] == 0));
    }

    /* With the expected slots in use, the count of zeros shows that no others are. */
    differences |= (__builtin_shufflevector(zeros, zeros, 0, 1) +
                    __builtin_shufflevector(zeros, zeros, 2, 3)) ^
                   (pmu_two_words) { shape->zero_words[0], shape->zero_words[1] };
    size_t wrong = differences[0] | differences[1];
    for (size_t i = 0, count = shape->access_count; i < count; i++) {
        size_t place = places[i];
        const uint8_t *record = first + (place & -(size_t)standard.size);
        bool same = word_at(record + standard.at_loads) == word_at(record + standard.at_stores);

        log[i] = word_at(first + (place & ~(size_t)PMU_SHAPE_MODIFIES));
        wrong |= (log[i] == 0) | (same ^ (place & PMU_SHAPE_MODIFIES));
    }
    return !wrong;
}

#endif
