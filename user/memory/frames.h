/* The allocator of page frames: aligned powers of two of guest RAM, up to a limit on the total. */
#ifndef USER_MEMORY_FRAMES_H
#define USER_MEMORY_FRAMES_H

#include "cpu/ram.h"

struct pmu_frames {
    struct pmu_ram *ram;
    uint64_t end, limit;
    uint64_t used, peak;
    /* Small frames come from below and large ones from above, so alignment wastes little. */
    uint64_t low, high;
    uint64_t freed[64]; /* by log2 of the size: a list linked through the frames, ending in 0 */
};

/* Frees every frame. Call it first, with `ram`, `end` and `limit` set and the rest zero. */
void pmu_frames_reset(struct pmu_frames *frames);

/* A zeroed frame, or 0 if there is none. */
uint64_t pmu_frames_take(struct pmu_frames *frames, uint64_t size);
void pmu_frames_give(struct pmu_frames *frames, uint64_t pa, uint64_t size);

#endif
