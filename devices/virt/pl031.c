#include "devices/virt/pl031.h"

#include "devices/virt/words.h"

enum {
    DR = 0x00,
    MR = 0x04,
    LR = 0x08,
    CR = 0x0c,
    IMSC = 0x10,
    RIS = 0x14,
    MIS = 0x18,
    ICR = 0x1c
};
enum { IDENTITY = 0x00141031, CR_STARTED = 1 };

static void update_interrupt(const struct pmu_pl031 *rtc)
{
    rtc->wires.interrupt(rtc->wires.context, rtc->state.raised && rtc->state.unmasked);
}

uint64_t pmu_pl031_deadline(const struct pmu_pl031 *rtc)
{
    return rtc->state.unmasked && !rtc->state.raised ? rtc->state.alarm : UINT64_MAX;
}

void pmu_pl031_tick(struct pmu_pl031 *rtc, uint64_t seconds)
{
    if (seconds < rtc->state.alarm)
        return;
    rtc->state.alarm = UINT64_MAX; /* the date comes round again only after 136 years */
    rtc->state.raised = true;
    update_interrupt(rtc);
}

static uint64_t catch_up(struct pmu_pl031 *rtc)
{
    uint64_t seconds = pmu_guest_clock_read(&rtc->clock, 1);

    pmu_pl031_tick(rtc, seconds);
    return seconds;
}

static uint32_t read_word(void *context, uint32_t offset)
{
    struct pmu_pl031 *rtc = context;
    uint64_t seconds = catch_up(rtc);

    switch (offset) {
    case DR:
        return rtc->state.offset + seconds;
    case MR:
        return rtc->state.match;
    case LR:
        return rtc->state.loaded;
    case CR:
        return CR_STARTED;
    case IMSC:
        return rtc->state.unmasked;
    case RIS:
        return rtc->state.raised;
    case MIS:
        return rtc->state.raised && rtc->state.unmasked;
    default:
        return pmu_primecell_word(IDENTITY, offset);
    }
}

static void write_word(void *context, uint32_t offset, uint32_t value, uint32_t lanes)
{
    struct pmu_pl031 *rtc = context;
    uint64_t seconds = catch_up(rtc);

    if (offset == MR) {
        rtc->state.match = pmu_merge(rtc->state.match, value, lanes);
    } else if (offset == LR) {
        rtc->state.loaded = pmu_merge(rtc->state.loaded, value, lanes);
        rtc->state.offset = rtc->state.loaded - seconds;
    } else if (offset == IMSC && lanes & 1) {
        rtc->state.unmasked = value & 1;
    } else if (offset == ICR && value & 1) {
        rtc->state.raised = false;
    }
    if (offset == MR || offset == LR)
        rtc->state.alarm = seconds + (uint32_t)(rtc->state.match - rtc->state.offset - seconds);
    pmu_pl031_tick(rtc, seconds);
    update_interrupt(rtc);
}

static uint64_t rtc_read(void *rtc, uint64_t offset, unsigned wide)
{
    return pmu_words_read(read_word, rtc, offset, wide);
}

static void rtc_write(void *rtc, uint64_t offset, unsigned wide, uint64_t value)
{
    pmu_words_write(write_word, rtc, offset, wide, value);
}

struct pmu_device pmu_pl031_init(struct pmu_pl031 *rtc, uint64_t base,
                                 const struct pmu_guest_clock *clock,
                                 const struct pmu_pl031_wires *wires)
{
    *rtc = (struct pmu_pl031){*clock, *wires, {.offset = PMU_POWER_ON_DATE, .alarm = UINT64_MAX}};
    return (struct pmu_device){base, PMU_PRIMECELL_BYTES, rtc, rtc_read, rtc_write};
}
