#include "devices/virt/words.h"

#include "base/bits.h"

enum { WORD = sizeof(uint32_t) };

uint64_t pmu_words_read(uint32_t (*read)(void *context, uint32_t offset), void *context,
                        uint64_t offset, unsigned wide)
{
    unsigned skipped = offset % WORD;
    unsigned __int128 words = 0;

    for (unsigned at = 0; at < skipped + wide; at += WORD)
        words |= (unsigned __int128)read(context, offset - skipped + at) << 8 * at;
    return (uint64_t)(words >> 8 * skipped) & PMU_MASK(8 * wide);
}

void pmu_words_write(void (*write)(void *context, uint32_t offset, uint32_t value, uint32_t lanes),
                     void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    unsigned skipped = offset % WORD;
    unsigned __int128 lanes = (unsigned __int128)PMU_MASK(8 * wide) << 8 * skipped;
    unsigned __int128 words = (unsigned __int128)value << 8 * skipped & lanes;

    for (unsigned at = 0; at < skipped + wide; at += WORD)
        write(context, offset - skipped + at, words >> 8 * at, lanes >> 8 * at);
}

uint32_t pmu_primecell_word(uint32_t peripheral_id, uint32_t offset)
{
    uint64_t identity = UINT64_C(0xb105f00d) << 32 | peripheral_id;
    uint64_t index = offset / WORD - (PMU_PRIMECELL_BYTES / WORD - sizeof identity);

    return index < sizeof identity ? pmu_bits(identity, 8 * index, 8) : 0;
}
