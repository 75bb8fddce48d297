/* How a serial port reaches the console and the interrupt controller. */
#ifndef DEVICES_SERIAL_H
#define DEVICES_SERIAL_H

#include <stdbool.h>
#include <stdint.h>

struct pmu_uart_wires {
    void *context;
    void (*transmit)(void *context, uint8_t byte);
    void (*interrupt)(void *context, bool asserted);
};

#endif
