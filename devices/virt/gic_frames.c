/*
 * The GIC's memory-mapped registers. They are words, which any access is split into or is a part
 * of. An offset with no register reads 0 and ignores writes.
 */
#include "devices/virt/gic.h"

#include "base/bits.h"
#include "devices/virt/words.h"

/* In the distributor for SPIs, and at the same offsets in a redistributor's second frame. */
enum {
    IGROUPR = 0x080,
    ISENABLER = 0x100,
    ICENABLER = 0x180,
    ISPENDR = 0x200,
    ICPENDR = 0x280,
    ISACTIVER = 0x300,
    ICACTIVER = 0x380,
    BITMAP_BYTES = 0x80,
    IPRIORITYR = 0x400,
    ICFGR = 0xc00,
};

enum { GICD_CTLR = 0x0, GICD_TYPER = 0x4, GICD_IIDR = 0x8, GICD_IROUTER = 0x6000 };
enum { GICR_IIDR = 0x4, GICR_TYPER = 0x8, GICR_AFFINITY = 0xc, GICR_WAKER = 0x14 };
enum { PIDR2 = 0xffe8, VERSION_3 = 0x3b, MADE_BY_ARM = 0x43b };

enum { CTLR_GROUPS = 3, CTLR_FIXED = 1 << 4 | 1 << 6 }; /* ARE and DS */
enum { TYPER_ID_BITS = 15 << 19, TYPER_A3V = 1 << 24, TYPER_NO_1_OF_N = 1 << 25 };
enum { TYPER_LAST = 1 << 4, TYPER_NUMBER_SHIFT = 8 };
enum { WAKER_SLEEP = 1 << 1, WAKER_ASLEEP = 1 << 2 };
enum { CONFIGS = 16, DISTRIBUTOR = PMU_MAX_CORES }; /* the second stands in for a core */

#define ROUTE_BITS UINT64_C(0xff00ffffff)

/* The first interrupt that a word describes, or PMU_GIC_SPURIOUS if this frame has none there. */
static unsigned first_of(unsigned owner, uint32_t offset)
{
    unsigned id = offset >= ICFGR        ? (offset - ICFGR) / 4 * CONFIGS
                  : offset >= IPRIORITYR ? offset - IPRIORITYR
                  : offset >= IGROUPR    ? offset % BITMAP_BYTES * 8
                                         : PMU_GIC_SPURIOUS;

    return id < PMU_GIC_INTERRUPTS && (id >= PMU_GIC_FIRST_SPI) == (owner == DISTRIBUTOR)
               ? id
               : PMU_GIC_SPURIOUS;
}

static uint32_t *bitmap_at(struct pmu_gic_bank *bank, uint32_t offset)
{
    return offset >= ISACTIVER   ? &bank->active
           : offset >= ISPENDR   ? &bank->latched
           : offset >= ISENABLER ? &bank->enabled
                                 : &bank->group;
}

static uint32_t read_interrupts(struct pmu_gic *gic, unsigned owner, uint32_t offset)
{
    unsigned id = first_of(owner, offset), first = id % PMU_GIC_BANK;
    uint32_t value = 0;

    if (id == PMU_GIC_SPURIOUS)
        return 0;

    struct pmu_gic_bank *bank = pmu_gic_bank(gic, owner, id);

    if (offset >= ICFGR)
        for (unsigned i = 0; i < CONFIGS; i++)
            value |= (bank->edge >> (first + i) & 1) << (2 * i + 1);
    else if (offset >= IPRIORITYR)
        for (unsigned i = 0; i < 4; i++)
            value |= (uint32_t)bank->priority[first + i] << 8 * i;
    else
        value = *bitmap_at(bank, offset);
    return offset >= ISPENDR && offset < ISACTIVER ? pmu_gic_pending(bank) : value;
}

static void write_bitmap(struct pmu_gic_bank *bank, uint32_t offset, uint32_t value, uint32_t lanes)
{
    uint32_t *bitmap = bitmap_at(bank, offset), kind = offset - offset % BITMAP_BYTES;

    if (kind == IGROUPR)
        *bitmap = pmu_merge(*bitmap, value, lanes);
    else if (kind == ICENABLER || kind == ICPENDR || kind == ICACTIVER)
        *bitmap &= ~value;
    else
        *bitmap |= value;
}

static void write_interrupts(struct pmu_gic *gic, unsigned owner, uint32_t offset, uint32_t value,
                             uint32_t lanes)
{
    unsigned id = first_of(owner, offset), first = id % PMU_GIC_BANK;

    if (id == PMU_GIC_SPURIOUS)
        return;

    struct pmu_gic_bank *bank = pmu_gic_bank(gic, owner, id);
    uint32_t merged = pmu_merge(read_interrupts(gic, owner, offset), value, lanes);

    if (offset < IPRIORITYR)
        write_bitmap(bank, offset, value, lanes);
    else if (offset < ICFGR)
        for (unsigned i = 0; i < 4; i++)
            bank->priority[first + i] = merged >> 8 * i & PMU_GIC_PRIORITY_MASK;
    else if (id >= PMU_GIC_SGIS)
        for (unsigned i = 0; i < CONFIGS; i++)
            bank->edge = pmu_merge(bank->edge, -(merged >> (2 * i + 1) & 1), 1U << (first + i));
}

static uint64_t *route_at(struct pmu_gic *gic, uint32_t offset)
{
    uint32_t id = (offset - GICD_IROUTER) / sizeof(uint64_t);

    return id >= PMU_GIC_FIRST_SPI && id < PMU_GIC_INTERRUPTS ? &gic->state.routes[id] : NULL;
}

static uint32_t read_distributor_word(void *context, uint32_t offset)
{
    struct pmu_gic *gic = context;
    const uint64_t *route = route_at(gic, offset);

    switch (offset) {
    case GICD_CTLR:
        return CTLR_FIXED | gic->state.groups;
    case GICD_TYPER:
        return TYPER_NO_1_OF_N | TYPER_A3V | TYPER_ID_BITS |
               (PMU_GIC_INTERRUPTS / PMU_GIC_BANK - 1);
    case GICD_IIDR:
        return MADE_BY_ARM;
    case PIDR2:
        return VERSION_3;
    default:
        return route ? *route >> offset % 8 * 8 : read_interrupts(gic, DISTRIBUTOR, offset);
    }
}

static void write_distributor_word(void *context, uint32_t offset, uint32_t value, uint32_t lanes)
{
    struct pmu_gic *gic = context;
    uint64_t *route = route_at(gic, offset);
    unsigned shift = offset % 8 * 8;

    if (offset == GICD_CTLR)
        gic->state.groups = pmu_merge(gic->state.groups, value, lanes & CTLR_GROUPS);
    else if (route)
        *route = pmu_merge(*route, (uint64_t)value << shift, (uint64_t)lanes << shift & ROUTE_BITS);
    else
        write_interrupts(gic, DISTRIBUTOR, offset, value, lanes);
}

static uint32_t read_redistributor_word(void *context, uint32_t address)
{
    struct pmu_gic *gic = context;
    unsigned core = address / PMU_GIC_REDISTRIBUTOR, offset = address % PMU_GIC_REDISTRIBUTOR;

    if (core >= gic->cores)
        return 0;
    switch (offset) {
    case GICR_IIDR:
        return MADE_BY_ARM;
    case GICR_TYPER:
        return core << TYPER_NUMBER_SHIFT | (core == gic->cores - 1 ? TYPER_LAST : 0);
    case GICR_AFFINITY:
        return core;
    case GICR_WAKER:
        return gic->state.cores[core].asleep ? WAKER_SLEEP | WAKER_ASLEEP : 0;
    case PIDR2:
        return VERSION_3;
    default:
        return offset >= PMU_GIC_FRAME ? read_interrupts(gic, core, offset - PMU_GIC_FRAME) : 0;
    }
}

static void write_redistributor_word(void *context, uint32_t address, uint32_t value,
                                     uint32_t lanes)
{
    struct pmu_gic *gic = context;
    unsigned core = address / PMU_GIC_REDISTRIBUTOR, offset = address % PMU_GIC_REDISTRIBUTOR;

    if (core >= gic->cores)
        return;
    if (offset == GICR_WAKER && lanes & WAKER_SLEEP)
        gic->state.cores[core].asleep = value & WAKER_SLEEP;
    else if (offset >= PMU_GIC_FRAME)
        write_interrupts(gic, core, offset - PMU_GIC_FRAME, value, lanes);
}

static uint64_t read_distributor(void *gic, uint64_t offset, unsigned wide)
{
    return pmu_words_read(read_distributor_word, gic, offset, wide);
}

static void write_distributor(void *gic, uint64_t offset, unsigned wide, uint64_t value)
{
    pmu_words_write(write_distributor_word, gic, offset, wide, value);
    pmu_gic_update(gic);
}

static uint64_t read_redistributor(void *gic, uint64_t offset, unsigned wide)
{
    return pmu_words_read(read_redistributor_word, gic, offset, wide);
}

static void write_redistributor(void *gic, uint64_t offset, unsigned wide, uint64_t value)
{
    pmu_words_write(write_redistributor_word, gic, offset, wide, value);
    pmu_gic_update(gic);
}

struct pmu_device pmu_gic_distributor(struct pmu_gic *gic, uint64_t base)
{
    return (struct pmu_device){base, PMU_GIC_FRAME, gic, read_distributor, write_distributor};
}

struct pmu_device pmu_gic_redistributors(struct pmu_gic *gic, uint64_t base)
{
    return (struct pmu_device){base, (uint64_t)gic->cores * PMU_GIC_REDISTRIBUTOR, gic,
                               read_redistributor, write_redistributor};
}
