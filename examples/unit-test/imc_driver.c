#include "imc_driver.h"

#include "kernel.h"

enum { IDS = 0x00, MCHBAR = 0x48, BROADWELL = 0x16048086, DATA_READS = 0x5050, LINE_BYTES = 64 };

bool imc_probe(struct imc *imc)
{
    if (host_bridge_read32(IDS) != BROADWELL)
        return false;

    uint64_t mchbar = (uint64_t)host_bridge_read32(MCHBAR + 4) << 32 | host_bridge_read32(MCHBAR);

    *imc = (struct imc){.data_reads = (mchbar & ~UINT64_C(0xfff)) + DATA_READS};
    imc->last = mmio_read32(imc->data_reads);
    return true;
}

uint64_t imc_poll(struct imc *imc)
{
    uint32_t now = mmio_read32(imc->data_reads);

    imc->lines += (uint32_t)(now - imc->last);
    imc->last = now;
    return imc->lines * LINE_BYTES;
}
