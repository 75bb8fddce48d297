/* As much of QEMU's firmware configuration ports as bare-metal test suites read. */
#ifndef DEVICES_PC_FW_CFG_H
#define DEVICES_PC_FW_CFG_H

#include <pmuemu/chipset.h>

struct pmu_fw_cfg {
    uint64_t memory;
    unsigned cores;
    uint64_t unread; /* what is left of the selected item */
};

struct pmu_device pmu_fw_cfg_init(struct pmu_fw_cfg *fw_cfg, uint64_t memory, unsigned cores);

#endif
