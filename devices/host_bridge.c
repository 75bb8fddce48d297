#include "devices/host_bridge.h"

#include <string.h>

#include <pmuemu/listener.h>

#include "base/bits.h"

enum {
    MCHBAR = 0x48,
    MCHBAR_ENABLE = 1,
    MCHBAR_WINDOW = 0x8000,
    NEAR_WRAP_LINES = 256,
};

/* clang-format off */
#define INTEL_REGISTERS(device, revision, mchbar, window) {                                     \
    {0x00, 4, .reset = (device) << 16 | 0x8086},    /* and the vendor */                        \
    {0x04, 2, .reset = 0x0006, .writable = 0x0140}, /* command */                               \
    {0x06, 2, .reset = 0x2090},                     /* status */                                \
    {0x08, 1, .reset = (revision)},                                                             \
    {0x09, 3, .reset = 0x060000},                   /* class */                                 \
    {0x2c, 4, .reset = (device) << 16 | 0x8086},    /* subsystem */                             \
    {0x34, 1, .reset = 0xe0},                       /* first capability */                      \
    {MCHBAR, 8, .reset = (mchbar) | MCHBAR_ENABLE,                                              \
     .writable = (PMU_BIT(39) - (window)) | MCHBAR_ENABLE},                                     \
    {0xe0, 4, .reset = 0x010c0009},                 /* vendor-specific capability, the last */  \
    {0}}
/* clang-format on */

static const struct pmu_pci_register broadwell_registers[] =
    INTEL_REGISTERS(0x1604, 0x09, PMU_MCHBAR_BASE, MCHBAR_WINDOW);
static const struct pmu_pci_register alderlake_registers[] =
    INTEL_REGISTERS(0x4648, 0x02, PMU_TWO_IMCS_BASE, PMU_TWO_IMCS_BYTES);

/* Raphael's root complex. Zen 4's memory counters are MSRs. */
static const struct pmu_pci_register zen4_registers[] = {
    {0x00, 2, .reset = 0x1022},     /* vendor */
    {0x02, 2, .reset = 0x14d8},     /* device */
    {0x09, 3, .reset = 0x060000},   /* class */
    {0x2c, 4, .reset = 0x14d81022}, /* subsystem */
    {0},
};

static const unsigned imc_counters[PMU_IMC_COUNTERS] = {
    PMU_IMC_GT_REQUESTS, PMU_IMC_IA_REQUESTS, PMU_IMC_IO_REQUESTS,
    PMU_IMC_DATA_READS,  PMU_IMC_DATA_WRITES,
};

void pmu_host_bridge_init(struct pmu_host_bridge *bridge, struct pmu_package *package)
{
    const struct pmu_profile *profile = pmu_core_profile(pmu_package_core(package, 0));

    *bridge =
        (struct pmu_host_bridge){package, .has_imc = pmu_profile_has(profile, PMU_TRAIT_IMC),
                                 .has_two_imcs = pmu_profile_has(profile, PMU_TRAIT_TWO_IMCS)};
    pmu_pci_function_reset(&bridge->function, bridge->has_imc        ? broadwell_registers
                                              : bridge->has_two_imcs ? alderlake_registers
                                                                     : zen4_registers);
    for (unsigned i = 0; i < PMU_IMC_COUNTERS; i++)
        if (pmu_package_injects(package, PMU_INJECT_NEAR_WRAP))
            bridge->imc_offsets[i] = UINT32_MAX - NEAR_WRAP_LINES + 1;
}

void pmu_host_bridge_state(struct pmu_host_bridge *bridge, struct pmu_state *state)
{
    PMU_STATE(state, bridge->function);
    PMU_STATE(state, bridge->imc_offsets);
}

/* There is no graphics unit and no DMA, so every request comes from a core. */
static uint64_t lines_counted(const struct pmu_package *package, unsigned counter)
{
    uint64_t reads = pmu_package_total(package, PMU_SIG_MEMORY_READS);
    uint64_t writes = pmu_package_total(package, PMU_SIG_MEMORY_WRITES);

    switch (counter) {
    case PMU_IMC_DATA_READS:
        return reads;
    case PMU_IMC_DATA_WRITES:
        return writes;
    case PMU_IMC_IA_REQUESTS:
        return reads + writes;
    default:
        return 0;
    }
}

/* The register shows the low 32 bits. The rest lets the checker find a wrap that was missed. */
static uint64_t imc_count(const struct pmu_host_bridge *bridge, unsigned index)
{
    return lines_counted(bridge->package, imc_counters[index]) + bridge->imc_offsets[index];
}

static uint8_t imc_byte(const struct pmu_host_bridge *bridge, uint64_t offset)
{
    if (bridge->has_two_imcs && offset < PMU_TWO_IMCS_BYTES)
        return pmu_package_read_imc(bridge->package, offset & -4) >> offset % 4 * 8;
    for (unsigned i = 0; i < PMU_IMC_COUNTERS; i++)
        if (offset - imc_counters[i] < sizeof(uint32_t))
            return pmu_bits(imc_count(bridge, i), 8 * (offset - imc_counters[i]), 8);
    return 0;
}

static bool find_offset(const struct pmu_host_bridge *bridge, uint64_t pa, uint64_t *offset)
{
    uint64_t mchbar;

    memcpy(&mchbar, &bridge->function.bytes[MCHBAR], sizeof mchbar);
    *offset = pa - (mchbar & ~(uint64_t)MCHBAR_ENABLE);
    return mchbar & MCHBAR_ENABLE &&
           *offset < (bridge->has_two_imcs ? PMU_TWO_IMCS_BYTES : MCHBAR_WINDOW);
}

bool pmu_host_bridge_read(struct pmu_host_bridge *bridge, uint64_t pa, unsigned size,
                          uint64_t *value)
{
    uint64_t offset;

    if (!find_offset(bridge, pa, &offset))
        return false;
    *value = 0;
    for (unsigned i = 0; i < size; i++)
        *value |= (uint64_t)imc_byte(bridge, offset + i) << 8 * i;
    for (unsigned i = 0; bridge->has_imc && i < PMU_IMC_COUNTERS; i++)
        if (offset == imc_counters[i])
            pmu_package_notify_imc_read(bridge->package, offset, size, imc_count(bridge, i));
    return true;
}

/* Only Alder Lake's controllers take writes, and only of whole words. */
bool pmu_host_bridge_write(struct pmu_host_bridge *bridge, uint64_t pa, unsigned size,
                           uint64_t value)
{
    uint64_t offset;

    if (!bridge->has_two_imcs || !find_offset(bridge, pa, &offset))
        return false;
    for (unsigned i = 0; offset % 4 == 0 && i + 4 <= size && offset + i < PMU_TWO_IMCS_BYTES;
         i += 4)
        pmu_package_write_imc(bridge->package, offset + i, value >> 8 * i);
    return true;
}

bool pmu_host_bridge_preset(struct pmu_host_bridge *bridge, unsigned offset, uint32_t value)
{
    for (unsigned i = 0; bridge->has_imc && i < PMU_IMC_COUNTERS; i++)
        if (imc_counters[i] == offset) {
            bridge->imc_offsets[i] += value - (imc_count(bridge, i) & UINT32_MAX);
            return true;
        }
    return false;
}
