/* An AVL tree, in which each node also knows the widest gap between the regions below it. */
#include "user/memory/tree.h"

#include <stdlib.h>

#include "base/bits.h"

enum { LOWER, HIGHER };

struct pmu_tree {
    struct pmu_region region;
    struct pmu_tree *sides[2];
    uint64_t start, end, size, widest_gap; /* of the subtree */
    unsigned height;
};

static unsigned height(const struct pmu_tree *tree)
{
    return tree ? tree->height : 0;
}

uint64_t pmu_tree_size(const struct pmu_tree *tree)
{
    return tree ? tree->size : 0;
}

static struct pmu_tree *update_totals(struct pmu_tree *tree)
{
    const struct pmu_tree *lower = tree->sides[LOWER], *higher = tree->sides[HIGHER];
    uint64_t below = lower ? pmu_max(lower->widest_gap, tree->region.start - lower->end) : 0;
    uint64_t above = higher ? pmu_max(higher->widest_gap, higher->start - tree->region.end) : 0;

    tree->start = lower ? lower->start : tree->region.start;
    tree->end = higher ? higher->end : tree->region.end;
    tree->size =
        tree->region.end - tree->region.start + pmu_tree_size(lower) + pmu_tree_size(higher);
    tree->widest_gap = pmu_max(below, above);
    tree->height = 1 + pmu_max(height(lower), height(higher));
    return tree;
}

/* Puts the child on one side in its parent's place. */
static struct pmu_tree *rotate(struct pmu_tree *tree, bool side)
{
    struct pmu_tree *child = tree->sides[side];

    tree->sides[side] = child->sides[!side];
    child->sides[!side] = update_totals(tree);
    return update_totals(child);
}

static struct pmu_tree *balance(struct pmu_tree *tree)
{
    bool tall = height(tree->sides[HIGHER]) > height(tree->sides[LOWER]);
    struct pmu_tree *child = tree->sides[tall];

    if (!child || child->height <= height(tree->sides[!tall]) + 1)
        return update_totals(tree);
    if (height(child->sides[!tall]) > height(child->sides[tall]))
        tree->sides[tall] = rotate(child, !tall);
    return rotate(tree, tall);
}

struct pmu_region *pmu_tree_next(struct pmu_tree *tree, uint64_t va)
{
    struct pmu_region *found = NULL;

    for (; tree; tree = tree->sides[tree->region.end <= va])
        if (tree->region.end > va)
            found = &tree->region;
    return found;
}

const struct pmu_region *pmu_tree_find(struct pmu_tree *tree, uint64_t va)
{
    const struct pmu_region *region = pmu_tree_next(tree, va);

    return region && region->start <= va ? region : NULL;
}

uint64_t pmu_tree_bytes(struct pmu_tree *tree, uint64_t start, uint64_t end, unsigned rights)
{
    uint64_t size = 0;

    for (const struct pmu_region *region;
         start < end && (region = pmu_tree_next(tree, start)) && region->start < end;
         start = region->end)
        if ((region->rights & rights) == rights)
            size += pmu_min(region->end, end) - pmu_max(region->start, start);
    return size;
}

static struct pmu_tree *attach(struct pmu_tree *tree, struct pmu_tree *node)
{
    if (!tree)
        return update_totals(node);

    struct pmu_tree **side = &tree->sides[node->region.start > tree->region.start];
    *side = attach(*side, node);
    return balance(tree);
}

bool pmu_tree_insert(struct pmu_tree **tree, const struct pmu_region *region)
{
    struct pmu_tree *node = calloc(1, sizeof *node);

    if (!node)
        return false;
    node->region = *region;
    *tree = attach(*tree, node);
    return true;
}

void pmu_tree_erase(struct pmu_tree **tree, uint64_t start)
{
    struct pmu_tree *node = *tree;

    if (start != node->region.start) {
        pmu_tree_erase(&node->sides[start > node->region.start], start);
    } else if (node->sides[HIGHER]) {
        node->region = *pmu_tree_next(node->sides[HIGHER], 0);
        pmu_tree_erase(&node->sides[HIGHER], node->region.start);
    } else {
        *tree = node->sides[LOWER];
        free(node);
        return;
    }
    *tree = balance(node);
}

void pmu_tree_set_end(struct pmu_tree *tree, uint64_t start, uint64_t end)
{
    if (start == tree->region.start)
        tree->region.end = end;
    else
        pmu_tree_set_end(tree->sides[start > tree->region.start], start, end);
    update_totals(tree);
}

uint64_t pmu_tree_find_room(const struct pmu_tree *tree, uint64_t floor, uint64_t ceiling,
                            uint64_t size, uint64_t alignment)
{
    if (ceiling < floor || ceiling - floor < size)
        return 0;

    uint64_t start = (ceiling - size) & -alignment;
    if (!tree)
        return start >= floor ? start : 0;
    if (tree->widest_gap < size && floor + size > tree->start && start < tree->end)
        return 0;
    start = pmu_tree_find_room(tree->sides[HIGHER], pmu_max(floor, tree->region.end), ceiling, size,
                               alignment);
    return start ? start
                 : pmu_tree_find_room(tree->sides[LOWER], floor,
                                      pmu_min(ceiling, tree->region.start), size, alignment);
}
