/* A 16550A serial port that sends each byte at once. */
#ifndef DEVICES_PC_UART_H
#define DEVICES_PC_UART_H

#include <pmuemu/chipset.h>

#include "devices/serial.h"

enum { PMU_UART_PORT = 0x3f8, PMU_UART_PORTS = 8, PMU_UART_IRQ = 4, PMU_UART_FIFO = 16 };

struct pmu_uart {
    struct pmu_uart_wires wires;
    struct {
        uint8_t received[PMU_UART_FIFO];
        uint8_t count;
        uint8_t divisor[2];
        uint8_t ier, lcr, mcr, scratch;
        bool fifo_enabled;
        bool transmit_pending; /* the "transmitter empty" interrupt */
    } state;
};

struct pmu_device pmu_uart_init(struct pmu_uart *uart, const struct pmu_uart_wires *wires);

/* True if RTS is on and there is room. A sender that waits for this loses no input. */
bool pmu_uart_listening(const struct pmu_uart *uart);
void pmu_uart_receive(struct pmu_uart *uart, uint8_t byte);

#endif
