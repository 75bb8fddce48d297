#include "devices/pc/ioapic.h"

#include "base/bits.h"

enum { SELECT = 0x00, WINDOW = 0x10, END_OF_INTERRUPT = 0x40, SIZE = 0x1000 };
enum { ID, VERSION, FIRST_ENTRY = 0x10 };
enum { ID_BITS = 0x0f000000, VERSION_VALUE = (PMU_IOAPIC_PINS - 1) << 16 | 0x20 };
enum { REMOTE_IRR = 1 << 14, LEVEL_TRIGGERED = 1 << 15, MASKED = 1 << 16 };

#define ENTRY_WRITABLE UINT64_C(0xff0000000001afff)

static void deliver(struct pmu_ioapic *ioapic, unsigned pin)
{
    uint64_t *entry = &ioapic->state.entries[pin];
    struct pmu_apic_message message = pmu_apic_message(*entry, *entry >> 56);

    if (*entry & (MASKED | REMOTE_IRR))
        return;
    if (*entry & LEVEL_TRIGGERED)
        *entry |= REMOTE_IRR;
    pmu_chipset_send(ioapic->chipset, &message);
}

static void update_level(struct pmu_ioapic *ioapic, unsigned pin)
{
    if (!(ioapic->state.entries[pin] & LEVEL_TRIGGERED))
        ioapic->state.entries[pin] &= ~(uint64_t)REMOTE_IRR;
    else if (pmu_bits(ioapic->state.asserted, pin, 1))
        deliver(ioapic, pin);
}

void pmu_ioapic_set(struct pmu_ioapic *ioapic, unsigned pin, bool asserted)
{
    if (asserted == pmu_bits(ioapic->state.asserted, pin, 1))
        return;
    ioapic->state.asserted ^= PMU_BIT(pin);
    if (asserted)
        deliver(ioapic, pin);
}

static void end_of_interrupt(void *context, uint8_t vector)
{
    struct pmu_ioapic *ioapic = context;

    for (unsigned pin = 0; pin < PMU_IOAPIC_PINS; pin++)
        if ((uint8_t)ioapic->state.entries[pin] == vector) {
            ioapic->state.entries[pin] &= ~(uint64_t)REMOTE_IRR;
            update_level(ioapic, pin);
        }
}

static unsigned selected_pin(const struct pmu_ioapic *ioapic)
{
    return (unsigned)(ioapic->state.select - FIRST_ENTRY) / 2;
}

static uint64_t ioapic_read(void *context, uint64_t offset, unsigned wide)
{
    const struct pmu_ioapic *ioapic = context;
    unsigned select = ioapic->state.select, pin = selected_pin(ioapic);

    (void)wide;
    if (offset != WINDOW)
        return offset == SELECT ? select : 0;
    if (pin < PMU_IOAPIC_PINS)
        return pmu_bits(ioapic->state.entries[pin], select % 2 * 32, 32);
    return select == VERSION ? VERSION_VALUE : select == ID ? ioapic->state.id : 0;
}

static void write_window(struct pmu_ioapic *ioapic, uint64_t value)
{
    unsigned pin = selected_pin(ioapic), shift = ioapic->state.select % 2 * 32;

    if (ioapic->state.select == ID) {
        ioapic->state.id = value & ID_BITS;
    } else if (pin < PMU_IOAPIC_PINS) {
        uint64_t *entry = &ioapic->state.entries[pin];

        *entry ^= (*entry ^ value << shift) & ENTRY_WRITABLE & PMU_MASK(32) << shift;
        update_level(ioapic, pin);
    }
}

static void ioapic_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    struct pmu_ioapic *ioapic = context;

    (void)wide;
    if (offset == SELECT)
        ioapic->state.select = value;
    else if (offset == WINDOW)
        write_window(ioapic, value);
    else if (offset == END_OF_INTERRUPT)
        end_of_interrupt(ioapic, value);
}

struct pmu_device pmu_ioapic_init(struct pmu_ioapic *ioapic, struct pmu_chipset *chipset)
{
    *ioapic = (struct pmu_ioapic){.chipset = chipset};
    for (unsigned pin = 0; pin < PMU_IOAPIC_PINS; pin++)
        ioapic->state.entries[pin] = MASKED;
    pmu_chipset_on_end_of_interrupt(chipset, ioapic, end_of_interrupt);
    return (struct pmu_device){PMU_IOAPIC_BASE, SIZE, ioapic, ioapic_read, ioapic_write};
}
