/* Keeps a 64-bit total from the 32-bit count of lines that Broadwell's IMC has read. */
#ifndef IMC_DRIVER_H
#define IMC_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

struct imc {
    uint64_t data_reads; /* the register's physical address */
    uint32_t last;
    uint64_t lines;
};

/* False if the host bridge is not a Broadwell's. */
bool imc_probe(struct imc *imc);
/* The bytes read from DRAM since the probe. */
uint64_t imc_poll(struct imc *imc);

#endif
