/* Loads a bzImage, a vmlinux or a Multiboot image into a PC, and does not run it. */
#include <pmuemu/pc.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct pmu_pc_config config = PMU_PC_CONFIG_INIT;
    struct pmu_pc *pc;
    struct pmu_error error;

    config.model = fuzz_config();
    config.memory = 4 * PMU_PC_MIN_MEMORY;
    fuzz_require(!pmu_pc_new(&config, &pc, &error));
    pmu_pc_load(pc, &(struct pmu_pc_image){bytes, size, "initrd", 6, "quiet"}, &error);
    pmu_pc_free(pc);
    return 0;
}
