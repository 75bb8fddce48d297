#include "model/pipeline/cache.h"

#include "base/memory.h"

static unsigned set_count(const struct pmu_cache_geometry *geometry, unsigned line_bytes)
{
    return geometry->bytes / line_bytes / geometry->ways;
}

static size_t l1_size(const struct pmu_l1 *l1)
{
    return (size_t)(l1->set_mask + 1) * l1->associativity;
}

void pmu_l1_close_all(struct pmu_l1 *l1)
{
    for (size_t way = 0; way < l1_size(l1); way++)
        pmu_l1_close_way(l1, way);
}

void pmu_l1_init(struct pmu_l1 *l1, const struct pmu_cache_geometry *geometry, unsigned line_bytes)
{
    l1->set_mask = set_count(geometry, line_bytes) - 1;
    l1->associativity = geometry->ways;
    l1->line_shift = __builtin_ctz(line_bytes);
    pmu_l1_close_all(l1);
}

void pmu_l1_state(struct pmu_l1 *l1, struct pmu_state *state)
{
    pmu_l1_close_all(l1);
    pmu_state_bytes(state, l1->stamps, l1_size(l1) * sizeof *l1->stamps);
    pmu_state_bytes(state, l1->keys, l1_size(l1) * sizeof *l1->keys);
    pmu_state_bytes(state, l1->ways, l1_size(l1) * sizeof *l1->ways);
}

/* Each stamp carries its index in the low bits, so finding the oldest takes no branch. */
size_t pmu_l1_oldest_of(const uint64_t *stamps, size_t count)
{
    uint64_t oldest = UINT64_MAX;

    for (size_t i = 0; i < count; i++)
        oldest = pmu_min(oldest, stamps[i] * PMU_MOST_WAYS + i);
    return oldest % PMU_MOST_WAYS;
}

enum pmu_line_state pmu_l1_lower(struct pmu_l1 *l1, uint64_t line, enum pmu_line_state ceiling)
{
    int way = pmu_l1_find(l1, line);

    if (way == PMU_NO_WAY)
        return PMU_LINE_ABSENT;

    enum pmu_line_state state = l1->ways[way].state;
    pmu_l1_close_way(l1, way);
    l1->ways[way].state = pmu_min(state, ceiling);
    if (ceiling == PMU_LINE_ABSENT)
        l1->stamps[way] = 0;
    return state;
}

uint64_t pmu_l1_clear(struct pmu_l1 *l1)
{
    uint64_t dirty = 0;

    pmu_l1_close_all(l1);
    for (size_t way = 0; way < l1_size(l1); way++) {
        dirty += l1->ways[way].state == PMU_LINE_DIRTY;
        l1->stamps[way] = l1->ways[way].state = PMU_LINE_ABSENT;
    }
    return dirty;
}

static size_t cache_size(const struct pmu_cache *cache)
{
    return (size_t)cache->stride << cache->set_bits;
}

bool pmu_cache_init(struct pmu_cache *cache, const struct pmu_cache_geometry *geometry,
                    unsigned line_bytes)
{
    if (!geometry->bytes)
        return true;
    cache->set_mask = set_count(geometry, line_bytes) - 1;
    cache->set_bits = __builtin_ctz(set_count(geometry, line_bytes));
    cache->associativity = geometry->ways;
    cache->stride = pmu_align_up(geometry->ways, PMU_LANES);
    cache->tags = pmu_map_zeros(cache_size(cache) * sizeof *cache->tags);
    return cache->tags;
}

unsigned pmu_cache_pa_bits(const struct pmu_cache_geometry *geometry)
{
    enum { TAG_BITS = 30, WIDEST = 52 };

    return geometry->bytes ? TAG_BITS + __builtin_ctz(geometry->bytes / geometry->ways) : WIDEST;
}

void pmu_cache_release(struct pmu_cache *cache)
{
    pmu_unmap(cache->tags, cache_size(cache) * sizeof *cache->tags);
}

void pmu_cache_state(struct pmu_cache *cache, struct pmu_state *state)
{
    pmu_state_bytes(state, cache->tags, cache_size(cache) * sizeof *cache->tags);
}

uint64_t pmu_cache_clear(struct pmu_cache *cache)
{
    uint64_t dirty = 0;

    for (size_t i = 0; i < cache_size(cache); i++) {
        dirty += (cache->tags[i] & 3) == PMU_LINE_DIRTY;
        cache->tags[i] = 0;
    }
    return dirty;
}
