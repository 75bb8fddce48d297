#include "devices/pc/uart.h"

#include <string.h>

enum { DATA, IER, IIR, FCR = IIR, LCR, MCR, LSR, MSR, SCRATCH };
enum { IER_RECEIVE = 1 << 0, IER_TRANSMIT = 1 << 1, IER_BITS = 0x0f };
enum { IIR_NONE = 1, IIR_TRANSMIT = 2, IIR_RECEIVE = 4, IIR_FIFO = 0xc0 };
enum { FCR_ENABLE = 1 << 0, FCR_CLEAR_RECEIVER = 1 << 1 };
enum { LCR_DIVISOR = 1 << 7 };
enum { MCR_DTR = 1, MCR_RTS = 2, MCR_OUTPUTS = 0xc, MCR_LOOP = 1 << 4, MCR_BITS = 0x1f };
enum { LSR_READY = 1 << 0, LSR_TRANSMITTER_EMPTY = 0x60 };
enum { MSR_CTS = 1 << 4, MSR_DSR = 1 << 5, MSR_DCD = 1 << 7 };

static uint8_t cause(const struct pmu_uart *uart)
{
    if (uart->state.ier & IER_RECEIVE && uart->state.count)
        return IIR_RECEIVE;
    return uart->state.ier & IER_TRANSMIT && uart->state.transmit_pending ? IIR_TRANSMIT : IIR_NONE;
}

static void update_interrupt(const struct pmu_uart *uart)
{
    uart->wires.interrupt(uart->wires.context, cause(uart) != IIR_NONE);
}

void pmu_uart_receive(struct pmu_uart *uart, uint8_t byte)
{
    if (uart->state.count < PMU_UART_FIFO)
        uart->state.received[uart->state.count++] = byte;
    update_interrupt(uart);
}

static uint8_t take(struct pmu_uart *uart)
{
    uint8_t byte = uart->state.received[0];

    if (uart->state.count)
        memmove(uart->state.received, uart->state.received + 1, --uart->state.count);
    return byte;
}

bool pmu_uart_listening(const struct pmu_uart *uart)
{
    return (uart->state.mcr & (MCR_RTS | MCR_LOOP)) == MCR_RTS && uart->state.count < PMU_UART_FIFO;
}

static uint8_t identify(struct pmu_uart *uart)
{
    uint8_t reported = cause(uart);

    if (reported == IIR_TRANSMIT)
        uart->state.transmit_pending = false;
    return reported | (uart->state.fifo_enabled ? IIR_FIFO : 0);
}

static uint8_t modem_status(uint8_t mcr)
{
    if (!(mcr & MCR_LOOP))
        return MSR_CTS | MSR_DSR | MSR_DCD;
    return (mcr & MCR_RTS ? MSR_CTS : 0) | (mcr & MCR_DTR ? MSR_DSR : 0) | (mcr & MCR_OUTPUTS) << 4;
}

static uint8_t read_register(struct pmu_uart *uart, unsigned offset)
{
    switch (offset) {
    case DATA:
        return take(uart);
    case IER:
        return uart->state.ier;
    case IIR:
        return identify(uart);
    case LCR:
        return uart->state.lcr;
    case MCR:
        return uart->state.mcr;
    case LSR:
        return LSR_TRANSMITTER_EMPTY | (uart->state.count ? LSR_READY : 0);
    case MSR:
        return modem_status(uart->state.mcr);
    default:
        return uart->state.scratch;
    }
}

static void transmit(struct pmu_uart *uart, uint8_t byte)
{
    /* The line drops while the byte is on its way, so that it can make a new edge. */
    uart->state.transmit_pending = false;
    update_interrupt(uart);
    if (uart->state.mcr & MCR_LOOP)
        pmu_uart_receive(uart, byte);
    else
        uart->wires.transmit(uart->wires.context, byte);
    uart->state.transmit_pending = true;
}

static void write_register(struct pmu_uart *uart, unsigned offset, uint8_t value)
{
    switch (offset) {
    case DATA:
        transmit(uart, value);
        break;
    case IER:
        uart->state.transmit_pending |= value & ~uart->state.ier & IER_TRANSMIT;
        uart->state.ier = value & IER_BITS;
        break;
    case FCR:
        uart->state.fifo_enabled = value & FCR_ENABLE;
        if (value & FCR_CLEAR_RECEIVER)
            uart->state.count = 0;
        break;
    case LCR:
        uart->state.lcr = value;
        break;
    case MCR:
        uart->state.mcr = value & MCR_BITS;
        break;
    case SCRATCH:
        uart->state.scratch = value;
        break;
    default:
        break;
    }
}

static bool is_divisor(const struct pmu_uart *uart, uint64_t offset)
{
    return uart->state.lcr & LCR_DIVISOR && offset < sizeof uart->state.divisor;
}

static uint64_t uart_read(void *context, uint64_t offset, unsigned wide)
{
    struct pmu_uart *uart = context;
    uint8_t value =
        is_divisor(uart, offset) ? uart->state.divisor[offset] : read_register(uart, offset);

    (void)wide;
    update_interrupt(uart);
    return value;
}

static void uart_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    struct pmu_uart *uart = context;

    (void)wide;
    if (is_divisor(uart, offset))
        uart->state.divisor[offset] = value;
    else
        write_register(uart, offset, value);
    update_interrupt(uart);
}

struct pmu_device pmu_uart_init(struct pmu_uart *uart, const struct pmu_uart_wires *wires)
{
    *uart = (struct pmu_uart){*wires, .state.divisor = {1, 0}};
    return (struct pmu_device){PMU_UART_PORT, PMU_UART_PORTS, uart, uart_read, uart_write};
}
