/* Tests imc_driver.c on the model alone, across a wrap of the counter. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <pmuemu/chipset.h>

#include "imc_driver.h"
#include "kernel.h"

enum { LINE = 64, LINES = 32, PAGE = 0x100000 };

static struct pmu_chipset *chipset;

uint32_t host_bridge_read32(unsigned offset)
{
    return (uint32_t)pmu_chipset_read(chipset, 0, PMU_SPACE_PCI, PMU_PCI_ADDRESS(0, 0, 0, offset),
                                      4);
}

uint32_t mmio_read32(uint64_t pa)
{
    return (uint32_t)pmu_chipset_read(chipset, 0, PMU_SPACE_MEMORY, pa, 4);
}

static void ignore_line(void *context, unsigned core, enum pmu_cpu_line line, unsigned value)
{
    (void)context, (void)core, (void)line, (void)value;
}

int main(void)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_package *package;
    struct pmu_error error;
    struct imc imc;

    config.no_prefetch = true;
    if (pmu_profile_find("broadwell", &config.profile, &error) ||
        pmu_package_new(&config, &package, &error) ||
        pmu_chipset_new(package, &(struct pmu_cpu_lines){NULL, ignore_line}, &chipset, &error)) {
        fprintf(stderr, "failed: %s\n", error.message);
        return EXIT_FAILURE;
    }

    /* This load takes the page walk, so that the later loads read nothing but their data. */
    struct pmu_pipeline *pipeline = pmu_core_pipeline(pmu_package_core(package, 0));

    pmu_pipeline_access(pipeline, PMU_ACCESS_LOAD, PAGE, 8);
    pmu_chipset_preset_imc(chipset, PMU_IMC_DATA_READS, 0xfffffff0, NULL);

    bool bound = imc_probe(&imc);

    for (unsigned line = 1; line <= LINES; line++)
        pmu_pipeline_access(pipeline, PMU_ACCESS_LOAD, PAGE + line * LINE, 8);

    uint64_t bytes = bound ? imc_poll(&imc) : 0;

    pmu_chipset_free(chipset);
    pmu_package_free(package);
    if (bytes != LINES * LINE) {
        fprintf(stderr, "failed: the driver saw %" PRIu64 " bytes, not %d\n", bytes, LINES * LINE);
        return EXIT_FAILURE;
    }
    puts("passed");
}
