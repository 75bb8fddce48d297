#include "user/memory/index.h"

#include <stdlib.h>

#include "base/bits.h"

enum { LEAF_SHIFT = 12, FANOUT_BITS = 9, FANOUT = 1 << FANOUT_BITS };
enum { ROOT_SHIFT = LEAF_SHIFT + 5 * FANOUT_BITS };

struct pmu_index_node {
    union {
        struct pmu_index_node *children[FANOUT];
        uint64_t words[FANOUT];
    };
};

static unsigned child_index(uint64_t address, unsigned shift)
{
    return pmu_bits(address, shift, FANOUT_BITS);
}

/* The leaf for an address. If there is none, `shift` gives the size of the empty stretch. */
static const struct pmu_index_node *find_leaf(const struct pmu_index *index, uint64_t address,
                                              unsigned *shift)
{
    const struct pmu_index_node *node = index->root;

    for (*shift = ROOT_SHIFT; node && *shift > LEAF_SHIFT; *shift -= FANOUT_BITS) {
        node = node->children[child_index(address, *shift)];
        if (!node)
            break;
    }
    return node;
}

uint64_t pmu_index_get(const struct pmu_index *index, uint64_t address)
{
    unsigned shift;
    const struct pmu_index_node *leaf = find_leaf(index, address, &shift);

    return leaf ? leaf->words[child_index(address, LEAF_SHIFT)] : 0;
}

bool pmu_index_set(struct pmu_index *index, uint64_t address, uint64_t word)
{
    struct pmu_index_node **link = &index->root;

    for (unsigned shift = ROOT_SHIFT;; shift -= FANOUT_BITS) {
        if (!*link)
            *link = calloc(1, sizeof **link);
        if (!*link)
            return false;
        if (shift == LEAF_SHIFT)
            break;
        link = &(*link)->children[child_index(address, shift)];
    }
    (*link)->words[child_index(address, LEAF_SHIFT)] = word;
    return true;
}

uint64_t pmu_index_next(const struct pmu_index *index, uint64_t *address, uint64_t end)
{
    for (uint64_t at = *address; at < end;) {
        unsigned shift;
        const struct pmu_index_node *leaf = find_leaf(index, at, &shift);
        uint64_t word = leaf ? leaf->words[child_index(at, LEAF_SHIFT)] : 0;

        if (word) {
            *address = at;
            return word;
        }
        at = (at | PMU_MASK(shift)) + 1;
        if (!at)
            break;
    }
    return 0;
}

static void free_node(struct pmu_index_node *node, unsigned shift)
{
    for (unsigned i = 0; node && shift > LEAF_SHIFT && i < FANOUT; i++)
        free_node(node->children[i], shift - FANOUT_BITS);
    free(node);
}

void pmu_index_clear(struct pmu_index *index)
{
    free_node(index->root, ROOT_SHIFT);
    index->root = NULL;
}
