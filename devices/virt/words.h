/* For devices whose registers are 32-bit words: turns any access into accesses of whole words. */
#ifndef DEVICES_VIRT_WORDS_H
#define DEVICES_VIRT_WORDS_H

#include <stdint.h>

uint64_t pmu_words_read(uint32_t (*read)(void *context, uint32_t offset), void *context,
                        uint64_t offset, unsigned wide);
/* `lanes` has the bits of the word that the access covers. The others of `value` are 0. */
void pmu_words_write(void (*write)(void *context, uint32_t offset, uint32_t value, uint32_t lanes),
                     void *context, uint64_t offset, unsigned wide, uint64_t value);

static inline uint64_t pmu_merge(uint64_t old, uint64_t value, uint64_t lanes)
{
    return (old & ~lanes) | (value & lanes);
}

enum { PMU_PRIMECELL_BYTES = 0x1000 };

/* The last eight words of an Arm PrimeCell say what it is, a byte in each. Others read 0. */
uint32_t pmu_primecell_word(uint32_t peripheral_id, uint32_t offset);

#endif
