/* The allocator of page frames: aligned powers of two of guest RAM, up to a limit on the total. */
#ifndef USER_MEMORY_FRAMES_H
#define USER_MEMORY_FRAMES_H

#include "cpu/ram.h"
#include "user/memory/index.h"

struct pmu_frames {
    struct pmu_ram *ram;
    uint64_t end, limit;
    uint64_t used;
    struct pmu_index sharers; /* by address: how many users a frame has besides its first */
    /* Small frames come from below and large ones from above, so alignment wastes little. */
    uint64_t low, high;
    uint64_t freed[64]; /* by log2 of the size: a list linked through the frames, ending in 0 */
};

/* Frees every frame. Call it first, with `ram`, `end` and `limit` set and the rest zero. */
void pmu_frames_reset(struct pmu_frames *frames);

/* A zeroed frame, or 0 if there is none. */
uint64_t pmu_frames_take(struct pmu_frames *frames, uint64_t size);
/* Adds a user to a frame. False if the host is out of memory. */
bool pmu_frames_share(struct pmu_frames *frames, uint64_t pa);
bool pmu_frames_is_shared(const struct pmu_frames *frames, uint64_t pa);
/* Takes a user away. The frame is freed with its last. */
void pmu_frames_give(struct pmu_frames *frames, uint64_t pa, uint64_t size);

#endif
