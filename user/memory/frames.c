#include "user/memory/frames.h"

#include <string.h>

#include "base/memory.h"

enum { FIRST_FRAME = 1 << 20, LARGEST_SMALL_FRAME = 64 << 10, HUGE_STRETCH = 8 << 20 };

void pmu_frames_reset(struct pmu_frames *frames)
{
    if (frames->low) {
        pmu_ram_discard(frames->ram, 0, frames->low);
        if (frames->high < frames->end)
            pmu_ram_discard(frames->ram, frames->high, frames->end - frames->high);
    }
    frames->used = 0;
    frames->low = FIRST_FRAME;
    frames->high = frames->end;
    memset(frames->freed, 0, sizeof frames->freed);
}

static uint64_t take_fresh(struct pmu_frames *frames, uint64_t size)
{
    bool small = size <= LARGEST_SMALL_FRAME;
    uint64_t pa = small ? pmu_align_up(frames->low, size) : (frames->high - size) & -size;

    if (size > frames->high || pa < frames->low || pa + size > frames->high)
        return 0;
    /* Small frames are taken in order, so a program that has used this many will use the next. */
    if (small && pa % HUGE_STRETCH == 0 && pa + HUGE_STRETCH <= frames->high)
        pmu_prefer_huge_pages(pmu_ram_at(frames->ram, pa, HUGE_STRETCH, false), HUGE_STRETCH);
    if (small)
        frames->low = pa + size;
    else
        frames->high = pa;
    return pa;
}

uint64_t pmu_frames_take(struct pmu_frames *frames, uint64_t size)
{
    uint64_t *list = &frames->freed[__builtin_ctzll(size)];

    if (size > frames->limit - frames->used)
        return 0;

    uint64_t pa = *list;
    if (pa) {
        /* A large frame went back to the host, and holds nothing but the link. */
        size_t dirty = size <= LARGEST_SMALL_FRAME ? size : sizeof *list;
        void *bytes = pmu_ram_at(frames->ram, pa, dirty, true);

        memcpy(list, bytes, sizeof *list);
        memset(bytes, 0, dirty);
    } else {
        pa = take_fresh(frames, size);
    }
    if (pa)
        frames->used += size;
    return pa;
}

bool pmu_frames_share(struct pmu_frames *frames, uint64_t pa)
{
    return pmu_index_set(&frames->sharers, pa, pmu_index_get(&frames->sharers, pa) + 1);
}

bool pmu_frames_is_shared(const struct pmu_frames *frames, uint64_t pa)
{
    return pmu_index_get(&frames->sharers, pa);
}

void pmu_frames_give(struct pmu_frames *frames, uint64_t pa, uint64_t size)
{
    uint64_t *list = &frames->freed[__builtin_ctzll(size)];
    uint64_t sharers = pmu_index_get(&frames->sharers, pa);

    if (sharers) {
        pmu_index_set(&frames->sharers, pa, sharers - 1);
        return;
    }
    if (size > LARGEST_SMALL_FRAME)
        pmu_ram_discard(frames->ram, pa, size);
    memcpy(pmu_ram_at(frames->ram, pa, sizeof *list, true), list, sizeof *list);
    *list = pa;
    frames->used -= size;
}
