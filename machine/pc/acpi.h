/* The tables that firmware would leave: a hardware-reduced ACPI 6 platform. */
#ifndef MACHINE_PC_ACPI_H
#define MACHINE_PC_ACPI_H

#include <stdint.h>

/* The root pointer comes first, where an operating system's search begins. */
enum { PMU_ACPI_BASE = 0xe0000, PMU_ACPI_BYTES = 0x1000 };

/* Fills in the memory at PMU_ACPI_BASE, which must be zeroed. */
void pmu_acpi_build(uint8_t memory[PMU_ACPI_BYTES], unsigned cores);

#endif
