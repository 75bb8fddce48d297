#include "devices/virt/pl011.h"

#include <string.h>

#include "devices/virt/words.h"

enum { DR = 0x00, FR = 0x18, FIRST_SETTING = 0x20, RIS = 0x3c, MIS = 0x40, ICR = 0x44 };
enum { ILPR, IBRD, FBRD, LCR, CR, IFLS, IMSC, DMACR = 10 }; /* the settings */
enum { IDENTITY = 0x00141011 };                             /* r1p3, whose FIFOs hold 16 bytes */

enum { FR_MODEM = 7, FR_RX_EMPTY = 1 << 4, FR_RX_FULL = 1 << 6, FR_TX_EMPTY = 1 << 7 };
enum { LCR_FIFO = 1 << 4, IFLS_HALF = 0x12 };
enum { CR_ON = 1 << 0, CR_LOOP = 1 << 7, CR_TX = 1 << 8, CR_RX = 1 << 9 };
enum { CR_RTS = 1 << 11, CR_AUTO_RTS = 1 << 14 };
enum { INT_RX = 1 << 4, INT_TX = 1 << 5, INT_RX_TIMEOUT = 1 << 6 };

static const uint16_t setting_bits[PMU_PL011_SETTINGS] = {
    [ILPR] = 0xff, [IBRD] = 0xffff, [FBRD] = 0x3f,  [LCR] = 0xff,
    [CR] = 0xff87, [IFLS] = 0x3f,   [IMSC] = 0x7ff, [DMACR] = 7,
};

static uint16_t unmasked(const struct pmu_pl011 *uart)
{
    return uart->state.raised & uart->state.settings[IMSC];
}

static void update_interrupt(const struct pmu_pl011 *uart)
{
    uart->wires.interrupt(uart->wires.context, unmasked(uart));
}

static bool is_full(const struct pmu_pl011 *uart)
{
    return uart->state.count >= (uart->state.settings[LCR] & LCR_FIFO ? PMU_PL011_FIFO : 1);
}

/* How many bytes raise the receive interrupt. */
static unsigned trigger_level(const struct pmu_pl011 *uart)
{
    static const uint8_t eighths[8] = {1, 2, 4, 6, 7, 7, 7, 7};

    if (!(uart->state.settings[LCR] & LCR_FIFO))
        return 1;
    return eighths[uart->state.settings[IFLS] >> 3] * PMU_PL011_FIFO / 8;
}

bool pmu_pl011_listening(const struct pmu_pl011 *uart)
{
    uint16_t control = uart->state.settings[CR];

    return (control & (CR_ON | CR_RX | CR_LOOP)) == (CR_ON | CR_RX) &&
           control & (CR_RTS | CR_AUTO_RTS) && !is_full(uart);
}

/* The line has no speed, so it has fallen silent as soon as the byte is there. */
void pmu_pl011_receive(struct pmu_pl011 *uart, uint8_t byte)
{
    if (!is_full(uart))
        uart->state.received[uart->state.count++] = byte;
    uart->state.raised |= INT_RX_TIMEOUT | (uart->state.count >= trigger_level(uart) ? INT_RX : 0);
    update_interrupt(uart);
}

static uint8_t take(struct pmu_pl011 *uart)
{
    uint8_t byte = uart->state.received[0];

    if (uart->state.count)
        memmove(uart->state.received, uart->state.received + 1, --uart->state.count);
    if (uart->state.count < trigger_level(uart))
        uart->state.raised &= ~(INT_RX | (uart->state.count ? 0 : INT_RX_TIMEOUT));
    update_interrupt(uart);
    return byte;
}

static uint32_t read_word(void *context, uint32_t offset)
{
    struct pmu_pl011 *uart = context;
    uint32_t setting = (offset - FIRST_SETTING) / 4;

    switch (offset) {
    case DR:
        return take(uart);
    case FR:
        return FR_MODEM | FR_TX_EMPTY | (uart->state.count ? 0 : FR_RX_EMPTY) |
               (is_full(uart) ? FR_RX_FULL : 0);
    case RIS:
        return uart->state.raised;
    case MIS:
        return unmasked(uart);
    default:
        return setting < PMU_PL011_SETTINGS ? uart->state.settings[setting]
                                            : pmu_primecell_word(IDENTITY, offset);
    }
}

/* It sends even while disabled, as guests expect firmware to have enabled it. */
static void transmit(struct pmu_pl011 *uart, uint8_t byte)
{
    if (uart->state.settings[CR] & CR_LOOP)
        pmu_pl011_receive(uart, byte);
    else
        uart->wires.transmit(uart->wires.context, byte);
    uart->state.raised |= INT_TX;
}

static void write_word(void *context, uint32_t offset, uint32_t value, uint32_t lanes)
{
    struct pmu_pl011 *uart = context;
    uint32_t setting = (offset - FIRST_SETTING) / 4;

    if (offset == DR && lanes & UINT8_MAX)
        transmit(uart, value);
    else if (offset == ICR)
        uart->state.raised &= ~value;
    else if (setting < PMU_PL011_SETTINGS)
        uart->state.settings[setting] =
            pmu_merge(uart->state.settings[setting], value, lanes & setting_bits[setting]);
    update_interrupt(uart);
}

static uint64_t uart_read(void *uart, uint64_t offset, unsigned wide)
{
    return pmu_words_read(read_word, uart, offset, wide);
}

static void uart_write(void *uart, uint64_t offset, unsigned wide, uint64_t value)
{
    pmu_words_write(write_word, uart, offset, wide, value);
}

struct pmu_device pmu_pl011_init(struct pmu_pl011 *uart, uint64_t base,
                                 const struct pmu_uart_wires *wires)
{
    *uart =
        (struct pmu_pl011){*wires, .state.settings = {[CR] = CR_TX | CR_RX, [IFLS] = IFLS_HALF}};
    return (struct pmu_device){base, PMU_PRIMECELL_BYTES, uart, uart_read, uart_write};
}
