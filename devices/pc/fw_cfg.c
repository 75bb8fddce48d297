#include "devices/pc/fw_cfg.h"

enum { SELECTOR_PORT = 0x510, DATA_OFFSET = 1 };
enum { KEY_SIGNATURE, KEY_FEATURES, KEY_RAM_SIZE = 3, KEY_CPUS = 5, KEY_MAX_CPUS = 0xf };
enum { SIGNATURE = 'Q' | 'E' << 8 | 'M' << 16 | 'U' << 24, FEATURE_PORTS = 1 };

/* Any other item reads as zeroes, which also makes the directory of files empty. */
static uint64_t item(const struct pmu_fw_cfg *fw_cfg, uint16_t key)
{
    switch (key) {
    case KEY_SIGNATURE:
        return SIGNATURE;
    case KEY_FEATURES:
        return FEATURE_PORTS;
    case KEY_RAM_SIZE:
        return fw_cfg->memory;
    case KEY_CPUS:
    case KEY_MAX_CPUS:
        return fw_cfg->cores;
    default:
        return 0;
    }
}

static uint64_t fw_cfg_read(void *context, uint64_t offset, unsigned wide)
{
    struct pmu_fw_cfg *fw_cfg = context;
    uint8_t byte = fw_cfg->unread;

    (void)wide;
    if (offset != DATA_OFFSET)
        return 0;
    fw_cfg->unread >>= 8;
    return byte;
}

static void fw_cfg_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    struct pmu_fw_cfg *fw_cfg = context;

    (void)wide;
    if (offset != DATA_OFFSET)
        fw_cfg->unread = item(fw_cfg, value);
}

struct pmu_device pmu_fw_cfg_init(struct pmu_fw_cfg *fw_cfg, uint64_t memory, unsigned cores)
{
    *fw_cfg = (struct pmu_fw_cfg){.memory = memory, .cores = cores};
    return (struct pmu_device){SELECTOR_PORT, 2, fw_cfg, fw_cfg_read, fw_cfg_write};
}
