/* Set-associative LRU caches, addressed by physical line number. They hold tags and no data. */
#ifndef MODEL_PIPELINE_CACHE_H
#define MODEL_PIPELINE_CACHE_H

#include <pmuemu/geometry.h>

#include "base/state.h"
#include "model/pipeline/lanes.h"

/* In rising order: an access goes straight through if its line has at least the state it needs. */
enum pmu_line_state {
    PMU_LINE_ABSENT,
    PMU_LINE_PREFETCHED, /* and not used yet */
    PMU_LINE_CLEAN,
    PMU_LINE_DIRTY,
};

struct pmu_victim {
    uint64_t line;
    enum pmu_line_state state;
};

enum { PMU_MOST_WAYS = 64, PMU_L1_LINES = 1 << 14, PMU_SHORTCUTS = 1 << 12, PMU_NO_WAY = -1 };

/*
 * A shortcut lets one lookup, by virtual address, stand for a hit in both a TLB and an L1 cache. It
 * names the way and the TLB entry to mark as used, and is closed when either of them changes. In
 * L1I, `va` holds a pmu_code_tag() instead.
 */
struct pmu_shortcut {
    uint64_t va; /* of the line; if closed, an address that hashes to another shortcut */
    uint16_t way, tlb_entry;
    bool dirty;
};

/* Higher bits are hashed in, or arrays that lie a power of two apart would collide. */
enum { PMU_SHORTCUT_FOLD = 8 };

static inline size_t pmu_shortcut_of(uint64_t virtual_line)
{
    return (virtual_line ^ virtual_line >> PMU_SHORTCUT_FOLD) % PMU_SHORTCUTS;
}

/* A first-level cache, built for quick hits: a line stays in its way, and has an LRU stamp. */
struct pmu_l1 {
    unsigned set_mask, associativity, line_shift;
    /* By way, set after set. */
    _Alignas(64) uint64_t stamps[PMU_L1_LINES];
    uint32_t keys[PMU_L1_LINES + PMU_LANES]; /* the low half of the line's number */
    struct pmu_way {
        uint32_t line_high;
        uint16_t shortcut; /* the only one that may lead to this way */
        uint8_t state;
    } ways[PMU_L1_LINES + PMU_LANES];
    struct pmu_shortcut shortcuts[PMU_SHORTCUTS + 1]; /* the last is for ways that have none */
};

/* `l1` comes zeroed. */
void pmu_l1_init(struct pmu_l1 *l1, const struct pmu_cache_geometry *geometry, unsigned line_bytes);
void pmu_l1_state(struct pmu_l1 *l1, struct pmu_state *state);
void pmu_l1_close_all(struct pmu_l1 *l1);

static inline void pmu_l1_close(struct pmu_l1 *l1, size_t shortcut)
{
    enum { LONGEST_LINE = 256 };

    l1->shortcuts[shortcut].va = shortcut ? 0 : LONGEST_LINE;
}

static inline void pmu_l1_close_way(struct pmu_l1 *l1, size_t way)
{
    /* Another way may have taken it over, but checking costs more than reopening it. */
    pmu_l1_close(l1, l1->ways[way].shortcut);
    l1->ways[way].shortcut = PMU_SHORTCUTS;
}

/* The way must have no shortcut. */
static inline struct pmu_shortcut *pmu_l1_open(struct pmu_l1 *l1, size_t way, unsigned tlb_entry,
                                               uint64_t va)
{
    unsigned line_shift = l1->line_shift;
    size_t index = pmu_shortcut_of(va >> line_shift);
    struct pmu_shortcut *shortcut = &l1->shortcuts[index];

    l1->ways[way].shortcut = index;
    shortcut->va = va >> line_shift << line_shift;
    shortcut->way = way;
    shortcut->tlb_entry = tlb_entry;
    shortcut->dirty = l1->ways[way].state == PMU_LINE_DIRTY;
    return shortcut;
}

static inline size_t pmu_l1_first_way(const struct pmu_l1 *l1, uint64_t line)
{
    return (line & l1->set_mask) * l1->associativity;
}

/* The way that holds `line`, or PMU_NO_WAY. It does not count as a use. */
PMU_INLINE int pmu_l1_find(const struct pmu_l1 *l1, uint64_t line)
{
    size_t first = pmu_l1_first_way(l1, line), end = first + l1->associativity;

    /* The comparison may reach into the next set, whose keys cannot match. */
    do {
        for (unsigned found = pmu_lanes_equal(&l1->keys[first], 0, line); found;
             found &= found - 1) {
            size_t way = first + __builtin_ctz(found);

            if (l1->ways[way].state && l1->ways[way].line_high == line >> 32)
                return (int)way;
        }
    } while (PMU_UNLIKELY((first += PMU_LANES) < end));
    return PMU_NO_WAY;
}

size_t pmu_l1_oldest_of(const uint64_t *stamps, size_t count);

/* The way that `line` would take. */
PMU_INLINE size_t pmu_l1_oldest(const struct pmu_l1 *l1, uint64_t line)
{
    size_t first = pmu_l1_first_way(l1, line);

    return first + (PMU_LIKELY(l1->associativity == PMU_LANES)
                        ? pmu_lanes_least(&l1->stamps[first])
                        : pmu_l1_oldest_of(&l1->stamps[first], l1->associativity));
}

PMU_INLINE struct pmu_victim pmu_l1_replace(struct pmu_l1 *l1, size_t way, uint64_t line,
                                            enum pmu_line_state state, uint64_t stamp)
{
    struct pmu_victim victim = {(uint64_t)l1->ways[way].line_high << 32 | l1->keys[way],
                                l1->ways[way].state};

    pmu_l1_close_way(l1, way);
    l1->keys[way] = line;
    l1->ways[way].line_high = line >> 32;
    l1->ways[way].state = state;
    l1->stamps[way] = stamp;
    return victim;
}

/* Lowers a line's state to at most `ceiling`, and returns what it was. */
enum pmu_line_state pmu_l1_lower(struct pmu_l1 *l1, uint64_t line, enum pmu_line_state ceiling);

/*
 * An outer cache, built to be small: each set is a row of tags, most recently used first. A tag is
 * the line number less its set, above the two bits of its state.
 */
struct pmu_cache {
    uint32_t *tags; /* null if the level is absent */
    uint64_t set_mask;
    unsigned set_bits, associativity;
    unsigned stride; /* of the sets: a multiple of PMU_LANES */
};

bool pmu_cache_init(struct pmu_cache *cache, const struct pmu_cache_geometry *geometry,
                    unsigned line_bytes);
/* The bits of a physical address that its tags tell apart. */
unsigned pmu_cache_pa_bits(const struct pmu_cache_geometry *geometry);
void pmu_cache_release(struct pmu_cache *cache);
void pmu_cache_state(struct pmu_cache *cache, struct pmu_state *state);

static inline uint32_t *pmu_cache_set(const struct pmu_cache *cache, uint64_t line)
{
    return &cache->tags[(line & cache->set_mask) * cache->stride];
}

static inline uint32_t pmu_cache_tag(const struct pmu_cache *cache, uint64_t line,
                                     enum pmu_line_state state)
{
    return (uint32_t)(line >> cache->set_bits) << 2 | state;
}

/* The line's place in its set, or -1. */
PMU_INLINE int pmu_cache_rank(const struct pmu_cache *cache, uint64_t line)
{
    if (PMU_UNLIKELY(!cache->tags))
        return -1;

    const uint32_t *set = pmu_cache_set(cache, line);
    uint32_t dirty = pmu_cache_tag(cache, line, PMU_LINE_DIRTY);
    uint32_t either = PMU_LINE_DIRTY - PMU_LINE_CLEAN;
    uint64_t found = pmu_lanes_equal(set, either, dirty);

    for (unsigned first = PMU_LANES; first < cache->stride; first += PMU_LANES)
        found |= (uint64_t)pmu_lanes_equal(set + first, either, dirty) << first;
    return found ? __builtin_ctzll(found) : -1;
}

/* Moves the tags before `rank` back by one, over it, and puts `tag` first. */
PMU_INLINE void pmu_cache_push(const struct pmu_cache *cache, uint32_t *set, int rank, uint32_t tag)
{
    for (int first = (int)cache->stride - PMU_LANES; first; first -= PMU_LANES)
        pmu_lanes_push(set + first, rank - first, set[first - 1]);
    pmu_lanes_push(set, rank, tag);
}

/* If the line is there, makes it the most recent and raises it to at least `state`. */
PMU_INLINE bool pmu_cache_use(struct pmu_cache *cache, uint64_t line, enum pmu_line_state state)
{
    int rank = pmu_cache_rank(cache, line);

    if (rank < 0)
        return false;

    uint32_t *set = pmu_cache_set(cache, line);
    pmu_cache_push(cache, set, rank, set[rank] | state);
    return true;
}

/* The same, but quicker if the line is the most recent already. */
PMU_INLINE bool pmu_cache_use_again(struct pmu_cache *cache, uint64_t line,
                                    enum pmu_line_state state)
{
    uint32_t either = PMU_LINE_DIRTY - PMU_LINE_CLEAN;

    if (!cache->tags ||
        (*pmu_cache_set(cache, line) | either) != pmu_cache_tag(cache, line, PMU_LINE_DIRTY))
        return pmu_cache_use(cache, line, state);
    *pmu_cache_set(cache, line) |= state;
    return true;
}

/* What `line` would push out of a cache that is present. */
PMU_INLINE struct pmu_victim pmu_cache_oldest(const struct pmu_cache *cache, uint64_t line)
{
    uint32_t last = pmu_cache_set(cache, line)[cache->associativity - 1];

    return (struct pmu_victim){(uint64_t)(last >> 2) << cache->set_bits | (line & cache->set_mask),
                               last & 3};
}

/* The line must not be there. */
PMU_INLINE struct pmu_victim pmu_cache_insert(struct pmu_cache *cache, uint64_t line,
                                              enum pmu_line_state state)
{
    if (PMU_UNLIKELY(!cache->tags))
        return (struct pmu_victim){line, state};

    struct pmu_victim victim = pmu_cache_oldest(cache, line);
    pmu_cache_push(cache, pmu_cache_set(cache, line), (int)cache->associativity - 1,
                   pmu_cache_tag(cache, line, state));
    return victim;
}

PMU_INLINE enum pmu_line_state pmu_cache_lower(struct pmu_cache *cache, uint64_t line,
                                               enum pmu_line_state ceiling)
{
    int rank = pmu_cache_rank(cache, line);

    if (rank < 0)
        return PMU_LINE_ABSENT;

    uint32_t *set = pmu_cache_set(cache, line);
    enum pmu_line_state state = set[rank] & 3;
    if (ceiling != PMU_LINE_ABSENT) {
        set[rank] = pmu_cache_tag(cache, line, pmu_min(state, ceiling));
        return state;
    }
    /* A set's spare lanes are 0. */
    for (int first = 0, stride = (int)cache->stride; first < stride; first += PMU_LANES)
        pmu_lanes_pull(set + first, rank - first,
                       first + PMU_LANES < stride ? set[first + PMU_LANES] : 0);
    return state;
}

/* These empty a cache and return how many of its lines were dirty. */
uint64_t pmu_l1_clear(struct pmu_l1 *l1);
uint64_t pmu_cache_clear(struct pmu_cache *cache);

#endif
