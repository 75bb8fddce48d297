#include "devices/pc/pit.h"

#include "base/bits.h"

enum { COUNT_PORT = 0x42, MODE_OFFSET = 1, CONTROL_B_PORT = 0x61, CHANNEL = 2, HZ = 1193182 };
enum { ACCESS_LATCH, ACCESS_LOW, ACCESS_HIGH, ACCESS_BOTH };
enum { CONTROL_GATE = 1 << 0, CONTROL_WRITABLE = 0x0f, CONTROL_OUTPUT = 1 << 5 };

static uint64_t elapsed(const struct pmu_pit *pit)
{
    if (!(pit->state.control_b & CONTROL_GATE))
        return 0;
    return pmu_guest_clock_read(&pit->clock, HZ) - pit->state.loaded_at;
}

static uint16_t count(const struct pmu_pit *pit)
{
    return pit->state.latched ? pit->state.latch : pit->state.initial - elapsed(pit);
}

/* Says which byte this access carries, and moves on to the next. */
static bool next_is_high(struct pmu_pit *pit)
{
    bool high = pit->state.access == ACCESS_HIGH || pit->state.high_next;

    pit->state.high_next = pit->state.access == ACCESS_BOTH && !high;
    return high;
}

static uint64_t pit_read(void *context, uint64_t offset, unsigned wide)
{
    struct pmu_pit *pit = context;

    (void)wide;
    if (offset == MODE_OFFSET)
        return UINT64_MAX;

    uint8_t byte = count(pit) >> (next_is_high(pit) ? 8 : 0);

    pit->state.latched &= pit->state.high_next;
    return byte;
}

static void write_mode(struct pmu_pit *pit, uint8_t value)
{
    unsigned access = pmu_bits(value, 4, 2);

    if (pmu_bits(value, 6, 2) != CHANNEL)
        return;
    pit->state.latch = count(pit);
    pit->state.latched = access == ACCESS_LATCH;
    if (access != ACCESS_LATCH) {
        pit->state.access = access;
        pit->state.high_next = false;
    }
}

static void pit_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    struct pmu_pit *pit = context;
    uint8_t byte = value, low = pit->state.high_next ? pit->state.initial : 0;

    (void)wide;
    if (offset == MODE_OFFSET) {
        write_mode(pit, byte);
        return;
    }
    pit->state.initial = next_is_high(pit) ? byte << 8 | low : byte;
    pit->state.loaded_at = pmu_guest_clock_read(&pit->clock, HZ);
}

static uint64_t control_read(void *context, uint64_t offset, unsigned wide)
{
    const struct pmu_pit *pit = context;
    bool expired = elapsed(pit) > (uint16_t)(pit->state.initial - 1);

    (void)offset, (void)wide;
    return pit->state.control_b | (expired ? CONTROL_OUTPUT : 0);
}

static void control_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    struct pmu_pit *pit = context;

    (void)offset, (void)wide;
    if (value & ~pit->state.control_b & CONTROL_GATE)
        pit->state.loaded_at = pmu_guest_clock_read(&pit->clock, HZ);
    pit->state.control_b = value & CONTROL_WRITABLE;
}

struct pmu_device pmu_pit_init(struct pmu_pit *pit, const struct pmu_guest_clock *clock)
{
    *pit = (struct pmu_pit){*clock, .state.access = ACCESS_BOTH};
    return (struct pmu_device){COUNT_PORT, 2, pit, pit_read, pit_write};
}

struct pmu_device pmu_pit_control_port(struct pmu_pit *pit)
{
    return (struct pmu_device){CONTROL_B_PORT, 1, pit, control_read, control_write};
}
