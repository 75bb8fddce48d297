#include "traces/import/champsim/shape.h"

enum { FIRST_START = sizeof(struct pmu_shape) / sizeof(uint64_t) };

void pmu_shapes_clear(struct pmu_shapes *shapes)
{
    if (shapes->used)
        memset(shapes->starts, 0, sizeof shapes->starts);
    shapes->used = 0;
}

static struct pmu_shape *make_room(struct pmu_shapes *shapes, const uint8_t *first, size_t bytes)
{
    size_t words = pmu_align_up(bytes, sizeof(uint64_t)) / sizeof(uint64_t);

    if (FIRST_START + shapes->used + words > PMU_COUNT(shapes->words))
        pmu_shapes_clear(shapes);
    *pmu_shape_start(shapes, first) = FIRST_START + shapes->used;
    shapes->used += words;
    return pmu_shape_at(shapes, first);
}

static struct pmu_shape *add_shape(struct pmu_shapes *shapes, const uint8_t *first, unsigned count)
{
    uint16_t places[PMU_MAX_BLOCK * PMU_MAX_ACCESSES];
    unsigned access_count = 0;

    for (unsigned at = 0; at < count * standard.size; at += standard.size) {
        uint64_t addresses[INPUTS + MAX_OUTPUTS], *end = addresses;
        unsigned slots = log_accesses(&end, first + at, &standard);

        for (unsigned i = 0; i < INPUTS + standard.outputs; i++)
            if (slots & 1U << i)
                places[access_count++] = at +
                                         (i < INPUTS ? standard.at_loads + 8 * i
                                                     : standard.at_stores + 8 * (i - INPUTS)) +
                                         (slots & MODIFIES ? PMU_SHAPE_MODIFIES : 0);
    }

    struct pmu_shape *shape =
        make_room(shapes, first,
                  sizeof *shape + count * sizeof *shape->heads + access_count * sizeof *places);
    *shape = (struct pmu_shape){.count = count, .access_count = access_count};
    for (size_t word = 0; word < count * standard.size / sizeof(uint64_t); word++)
        shape->zero_words[word % 2] += !word_at(first + word * sizeof(uint64_t));
    for (unsigned i = 0; i < count; i++)
        shape->heads[i] = pmu_shape_head(first + i * standard.size);
    memcpy(&shape->heads[count], places, access_count * sizeof *places);
    return shape;
}

struct pmu_shape *pmu_shape_learn(struct pmu_shapes *shapes, const uint8_t *first, unsigned count)
{
    struct pmu_shape *shape = pmu_shape_at(shapes, first);
    uint64_t unused[PMU_MAX_BLOCK * PMU_MAX_ACCESSES];

    return shape->count == count && pmu_shape_matches(shape, first, unused)
               ? shape
               : add_shape(shapes, first, count);
}
