/*
 * What the two drivers use of a kernel. In a kernel these come from its headers; here each test
 * maps them onto the model, so that a driver's own file builds unchanged.
 */
#ifndef KERNEL_H
#define KERNEL_H

#include <stdint.h>

uint64_t rdmsr(uint32_t address);
void wrmsr(uint32_t address, uint64_t value);
uint32_t host_bridge_read32(unsigned offset);
uint32_t mmio_read32(uint64_t pa);

#endif
