/* A PL011 serial port that sends each byte at once. */
#ifndef DEVICES_VIRT_PL011_H
#define DEVICES_VIRT_PL011_H

#include <pmuemu/chipset.h>

#include "devices/serial.h"

enum { PMU_PL011_FIFO = 16, PMU_PL011_SETTINGS = 11 };

struct pmu_pl011 {
    struct pmu_uart_wires wires;
    struct {
        uint8_t received[PMU_PL011_FIFO];
        uint8_t count;
        uint16_t raised;                       /* the interrupts, masked or not */
        uint16_t settings[PMU_PL011_SETTINGS]; /* the words from UARTILPR to UARTDMACR */
    } state;
};

struct pmu_device pmu_pl011_init(struct pmu_pl011 *uart, uint64_t base,
                                 const struct pmu_uart_wires *wires);

/* True if it receives, RTS is on and there is room. A sender that waits for this loses no input. */
bool pmu_pl011_listening(const struct pmu_pl011 *uart);
void pmu_pl011_receive(struct pmu_pl011 *uart, uint8_t byte);

#endif
