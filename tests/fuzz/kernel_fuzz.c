/* Loads a kernel or a bare-metal image into the PC and the arm64 board, and does not run it. */
#include <pmuemu/pc.h>

#include "tests/fuzz/fuzz.h"

static void load(const char *cpu, const uint8_t *bytes, size_t size)
{
    struct pmu_pc_config config = PMU_PC_CONFIG_INIT;
    struct pmu_pc *pc;
    struct pmu_error error;

    config.model = fuzz_config();
    fuzz_require(!pmu_profile_find(cpu, &config.model.profile, &error));
    config.memory = 4 * PMU_PC_MIN_MEMORY;
    fuzz_require(!pmu_pc_new(&config, &pc, &error));
    pmu_pc_load(pc, &(struct pmu_pc_image){bytes, size, "initrd", 6, "quiet"}, &error);
    pmu_pc_free(pc);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    load("zen4", bytes, size);
    load("cortex-a76", bytes, size);
    return 0;
}
