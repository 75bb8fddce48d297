/* Set-associative caches with true LRU, addressed by physical line number. They hold no data. */
#ifndef MODEL_PIPELINE_CACHE_H
#define MODEL_PIPELINE_CACHE_H

#include <pmuemu/geometry.h>

#include "base/state.h"

/* In rising order: an access goes straight through when the line is in at least the state it needs.
 */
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

enum { PMU_L1_LINES = 1 << 14, PMU_L1_GUESSES = 1 << 13, PMU_NO_WAY = -1 };

/* A first-level cache, built for quick hits: a line stays in its way, which has a time stamp. */
struct pmu_l1 {
    unsigned set_mask, associativity;
    /* By line, in groups: the way last filled for the group, and how many lines it has here. */
    uint16_t guesses[PMU_L1_GUESSES];
    uint8_t residents[PMU_L1_GUESSES];
    /* By way, set after set. A tag is the line number above the two bits of its state. */
    uint64_t tags[PMU_L1_LINES], stamps[PMU_L1_LINES];
};

/* `l1` comes zeroed. */
void pmu_l1_init(struct pmu_l1 *l1, const struct pmu_cache_geometry *geometry, unsigned line_bytes);
void pmu_l1_state(struct pmu_l1 *l1, struct pmu_state *state);

/* How many states lie above `need`. */
static inline unsigned pmu_line_slack(enum pmu_line_state need)
{
    return PMU_LINE_DIRTY - need;
}

/* Whether a way holds `line`, in a state no further than `slack` below dirty. */
static inline bool pmu_l1_serves(const struct pmu_l1 *l1, size_t way, uint64_t line, uint64_t slack)
{
    return (l1->tags[way] ^ (line << 2 | PMU_LINE_DIRTY)) <= slack;
}

int pmu_l1_search(struct pmu_l1 *l1, uint64_t line);

/* The way that holds `line`, or PMU_NO_WAY. It does not count as a use. */
static inline int pmu_l1_find(struct pmu_l1 *l1, uint64_t line)
{
    unsigned guess = l1->guesses[line % PMU_L1_GUESSES];

    if (!l1->residents[line % PMU_L1_GUESSES])
        return PMU_NO_WAY;
    return pmu_l1_serves(l1, guess, line, pmu_line_slack(PMU_LINE_PREFETCHED))
               ? (int)guess
               : pmu_l1_search(l1, line);
}

struct pmu_victim pmu_l1_insert(struct pmu_l1 *l1, uint64_t line, enum pmu_line_state state,
                                uint64_t stamp);
/* Lowers a line's state to at most `ceiling`, and returns what it was. */
enum pmu_line_state pmu_l1_lower(struct pmu_l1 *l1, uint64_t line, enum pmu_line_state ceiling);

/* An outer cache, built to be small: each set is a row of tags, most recently used first. */
struct pmu_cache {
    uint32_t *tags; /* null if the level is absent */
    unsigned set_bits, associativity;
    unsigned stride; /* of the sets: whole vectors */
};

bool pmu_cache_init(struct pmu_cache *cache, const struct pmu_cache_geometry *geometry,
                    unsigned line_bytes);
void pmu_cache_release(struct pmu_cache *cache);
void pmu_cache_state(struct pmu_cache *cache, struct pmu_state *state);

static inline uint32_t *pmu_cache_set(const struct pmu_cache *cache, uint64_t line)
{
    return &cache->tags[(line & (((uint64_t)1 << cache->set_bits) - 1)) * cache->stride];
}

/* Gets the host's own cache ready for a lookup. */
static inline void pmu_cache_expect(const struct pmu_cache *cache, uint64_t line)
{
    if (cache->tags)
        __builtin_prefetch(pmu_cache_set(cache, line));
}

/* If the line is there, makes it the most recent and raises it to at least `state`. */
bool pmu_cache_use(struct pmu_cache *cache, uint64_t line, enum pmu_line_state state);
/* The line must not be there. */
struct pmu_victim pmu_cache_insert(struct pmu_cache *cache, uint64_t line,
                                   enum pmu_line_state state);
enum pmu_line_state pmu_cache_lower(struct pmu_cache *cache, uint64_t line,
                                    enum pmu_line_state ceiling);

/* These empty a cache and return how many of its lines were dirty. */
uint64_t pmu_l1_clear(struct pmu_l1 *l1);
uint64_t pmu_cache_clear(struct pmu_cache *cache);

#endif
